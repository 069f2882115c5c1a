//! Guests that are given as WebAssembly.

use crate::support::*;

fn command(body: &str) -> Vec<u8> {
    let import = r#"(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))"#;
    wat::parse_str(format!(
        r#"(module {import} (memory (export "memory") 1) (func $start (export "_start") {body}))"#
    ))
    .unwrap()
}

#[test]
fn only_an_exit_status_or_an_assertion_is_a_result() {
    let project = Project::new();
    let p2 = r#"(component
        (core module $m (func (export "run") (result i32) i32.const 1))
        (core instance $i (instantiate $m))
        (func $run (result (result)) (canon lift (core func $i "run")))
        (instance $cli (export "run" (func $run)))
        (export "wasi:cli/run@0.2.0" (instance $cli)))"#;
    let table = [
        (
            "exits",
            command("(call $exit (i32.const 3))"),
            "fails",
            "exit status 3",
        ),
        ("p2", wat::parse_str(p2).unwrap(), "fails", "exit status 1"),
        ("traps", command("unreachable"), "error", "unreachable"),
        (
            "strays",
            command("(drop (i32.load (i32.const -4)))"),
            "error",
            "out of bounds",
        ),
        ("recurses", command("(call $start)"), "error", "stack"),
        (
            "grows",
            command("(loop (drop (memory.grow (i32.const 100))) (br 0))"),
            "error",
            "memory",
        ),
        (
            "copies",
            command(
                "(drop (memory.grow (i32.const 4000))) (loop (memory.fill (i32.const 0) (i32.const 1) (i32.const 250000000)) (br 0))",
            ),
            "error",
            "it ran out of fuel",
        ),
        (
            "imports",
            wat::parse_str(r#"(component (import "x" (func)))"#).unwrap(),
            "error",
            "not granted",
        ),
        (
            "library",
            wat::parse_str("(component)").unwrap(),
            "error",
            "neither",
        ),
        (
            "garbage",
            b"not wasm".to_vec(),
            "error",
            "not valid WebAssembly",
        ),
    ];
    // Filling memory costs fuel by the byte, so `copies` reaches this limit in a few rounds.
    for (id, wasm, ..) in &table {
        project
            .case(id)
            .oracle("runtime = 'wasm'\ncomponent = 'o.wasm'\nlimits.fuel = 1_000_000_000")
            .file("private/oracle/o.wasm", wasm);
    }
    let cases = project.check("");
    for (id, _, outcome, words) in table {
        assert_eq!(
            cases[id]["states"]["fixed"]["outcome"], outcome,
            "{:#}",
            cases[id]
        );
        assert_reason(&cases[id], "does-not-hold", words);
    }
}
