//! Generated suites under the real pytest, unittest, Node, Go, Cargo, Mocha, Vitest and Jest.
//!
//! `EVALBOX_TEST_SEEDS="2 3"` chooses other suites than the usual one.

use std::process::Command;

use crate::support::*;
use crate::tool;

/// Checks that each test of the runner's suite is read with its known name and status.
fn assert_read_as_meant(runner: &str, oracle: &str, toolchain: &str) {
    let seeds = std::env::var("EVALBOX_TEST_SEEDS").unwrap_or_else(|_| "1".into());
    for seed in seeds.split_whitespace() {
        let project = Project::new();
        let config = format!("[toolchains.runner]\n{toolchain}");
        write(project.path("evalbox.toml"), config);
        let case = project.case("a");
        case.oracle(oracle).remove("private/oracle/test_it.py");
        let mut generate = Command::new("python3");
        generate.arg(repository("tests/full/suites.py"));
        generate
            .args([runner, seed])
            .arg(case.0.join("private/oracle"));
        let expected = CommandOutput::of(&mut generate).exits(0).json();

        let run = project.evalbox("oracle run corpus/cases/a --json --config evalbox.toml");
        let run = run.exits(1).json();
        let mut missing = expected["checks"].as_array().unwrap().clone();
        let mut misread = Vec::new();
        for check in run["checks"].as_array().unwrap() {
            let result = json!([check["name"], check["status"]]);
            match missing.iter().position(|known| *known == result) {
                Some(place) => drop(missing.remove(place)),
                None => misread.push(check),
            }
        }
        assert!(
            missing.is_empty() && misread.is_empty(),
            "{runner}, seed {seed}\nmissing: {}\nmisread: {}\nerror: {}",
            json!(missing),
            json!(misread),
            run["state"]["error"]
        );
        for (status, total) in expected["totals"].as_object().unwrap() {
            assert_eq!(run["state"][status], *total, "{status}, seed {seed}");
        }
    }
}

fn native(command: &str) -> String {
    format!("runtime = 'process'\ntoolchain = 'runner'\ncommand = '{command}'")
}

fn javascript_runners() -> String {
    let modules = tool("test-runners/node_modules");
    let path = format!("{}/.bin:/usr/local/bin:/usr/bin:/bin", modules.display());
    format!("expose = [{modules:?}]\nenv = {{ PATH = {path:?} }}")
}

#[test]
fn pytest_in_wasm() {
    let oracle = "runtime = 'python'\ntests = ['test_it.py']";
    assert_read_as_meant("pytest-wasm", oracle, "");
}

#[test]
fn pytest() {
    assert_read_as_meant("pytest", "runtime = 'process'\ntests = ['test_it.py']", "");
}

#[test]
fn unittest() {
    assert_read_as_meant("unittest", &native("PYTHONPATH=. python3 -m unittest"), "");
}

#[test]
fn node() {
    assert_read_as_meant("node", &native("node --test"), "");
}

#[test]
fn mocha() {
    assert_read_as_meant("mocha", &native("mocha a.test.js"), &javascript_runners());
}

#[test]
fn jest_through_npm() {
    assert_read_as_meant("jest", &native("npm test"), &javascript_runners());
}

#[test]
fn vitest() {
    assert_read_as_meant("vitest", &native("vitest run"), &javascript_runners());
}

#[test]
fn go() {
    let toolchain = format!("expose = [{:?}]", tool("go"));
    assert_read_as_meant("go", &native("go test -vet=off ./..."), &toolchain);
}

#[test]
fn cargo() {
    let sysroot = CommandOutput::of(Command::new("rustc").args(["--print", "sysroot"])).text();
    let toolchain = format!("expose = [{:?}]", sysroot.trim());
    let command = native("cargo test --quiet --offline --no-fail-fast");
    assert_read_as_meant("cargo", &command, &toolchain);
}

#[test]
fn go_names_its_tests_among_other_commands() {
    let project = Project::new();
    let config = format!("[toolchains.runner]\nexpose = [{:?}]", tool("go"));
    write(project.path("evalbox.toml"), config);
    let test = r#"package a
import ("fmt"; "testing")
func TestA(t *testing.T) { fmt.Print("working...") }
"#;
    project
        .case("a")
        .oracle(&native("go version && go test -vet=off ."))
        .file("base/go.mod", "module a\ngo 1.21\n")
        .file("private/oracle/a_test.go", test);
    let run = project.evalbox("oracle run corpus/cases/a --json --config evalbox.toml");
    assert_eq!(run.exits(0).json()["checks"][0]["name"], "TestA");
}
