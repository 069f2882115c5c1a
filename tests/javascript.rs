//! The JavaScript runtime.

use crate::support::*;

#[test]
fn javascript_faults_are_told_apart() {
    let project = Project::new();
    let table = [
        (
            "process",
            "import 'node:child_process';",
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
