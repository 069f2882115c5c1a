//! The JavaScript runtime.

use crate::support::*;

#[test]
fn javascript_faults_are_told_apart() {
    let project = Project::new();
    let table = [
        (
            "process",
            "import { execSync } from 'node:child_process'; execSync('true');",
            "unsupported",
            "child_process",
        ),
        (
            "fetch",
            "test('x', () => { try { fetch(); } catch {} throw 1; });",
            "unsupported",
            "fetch",
        ),
        (
            "caught",
            "test('x', () => { try { new Intl.Collator(); } catch {} });",
            "unsupported",
            "Intl.Collator",
        ),
        (
            "absent",
            "import './absent.mjs';",
            "does-not-hold",
            "Cannot find module",
        ),
        (
            "pending",
            "test('x', () => new Promise(() => {}));",
            "does-not-hold",
            "nothing will settle",
        ),
        (
            "loops",
            "test('x', () => { for (;;); });",
            "does-not-hold",
            "fuel",
        ),
        (
            "writes",
            "import fs from 'fs'; test('x', () => fs.writeFileSync('a', ''));",
            "does-not-hold",
            "read-only",
        ),
        ("none", "", "no-checks", ""),
    ];
    for (id, code, ..) in table {
        let case = project.case(id);
        case.oracle("runtime = 'javascript'\ntests = ['a.mjs']\nlimits.fuel = 2_000_000_000");
        case.file(
            "private/oracle/a.mjs",
            format!("import test from 'node:test'; {code}"),
        );
    }
    let cases = project.check("");
    table
        .iter()
        .for_each(|(id, _, code, part)| assert_reason(&cases[id], code, part));
}

/// The error of a trial of `command`, in a tree that has these files.
fn error_of(command: &str, files: &[(&str, &str)]) -> Value {
    let project = Project::new();
    let case = project.case("a");
    case.oracle(&format!("runtime = 'javascript'\ncommand = '{command}'"));
    for (path, text) in files {
        case.file(&format!("private/oracle/{path}"), text);
    }
    project.evalbox("oracle run corpus/cases/a --json").json()["state"]["error"].take()
}

#[test]
fn a_command_that_cannot_be_followed_is_unsupported_by_name() {
    let deep = format!("{}1{}", "(".repeat(20_000), ")".repeat(20_000));
    let unclosed = "[\")]\",".repeat(20_000);
    let caught = "try { require('zlib').gzipSync(''); } catch {} console.log('1..1\\nok 1');";
    for (command, code, name) in [
        ("node a.js | cat", "", "`|`"),
        ("node a.js && node a.js", "", "several programs"),
        ("make test", "", "`make`"),
        ("node --expose-gc a.js", "", "--expose-gc"),
        ("TZ=Asia/Tokyo node a.js", "", "Asia/Tokyo"),
        ("node a.js", caught, "zlib.gzipSync"),
        ("node a.js", "/(?i:a)/;", "Node 23"),
        ("node a.js", "eval('import(\"fs\")');", "`import()`"),
        ("node a.js", &deep, "nested"),
        ("node a.js", &unclosed, "nested"),
    ] {
        let error = error_of(command, &[("a.js", code)]);
        assert_eq!(error["cause"], "unsupported", "{command}: {error}");
        assert!(error["message"].as_str().unwrap().contains(name), "{error}");
    }
}

#[test]
fn a_program_that_prints_tap_is_read_as_it_is_natively() {
    // This is nearly as deep as is allowed, so it shows that the parser's stack is large enough.
    let deep = format!("{}1{};", "[{a:".repeat(1200), "}]".repeat(1200));
    let code =
        "console.log('1..1'); console.log(process.argv[2] == 'b.txt' ? 'ok 1' : 'not ok 1');";
    let files = [("t/a.js", &*(deep + code)), ("t/b.txt", "")];
    assert_eq!(error_of("cd t && A=1 node a.js *.txt", &files), Value::Null);
    let stopped = error_of("node a.js", &[("a.js", "console.log('1..2\\nok 1');")]);
    assert_eq!(stopped["cause"], "crash");
}
