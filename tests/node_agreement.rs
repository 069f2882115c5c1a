//! The JavaScript runtime holds exactly where the real `node --test` passes.

use std::process::Command;

use crate::support::*;

const SUITES: &str = include_str!("programs/node_suites.txt");
const REQUIRES: &str = "const assert = require('node:assert'), api = require('node:test');";
const IMPORTS: &str = "import assert from 'node:assert'; import api from 'node:test';";
const PRELUDE: &str = "const { test, it, describe, before, after, beforeEach, afterEach } = api;
const no = () => assert.fail('no'), sleep = (ms) => new Promise((done) => setTimeout(done, ms));
test('first', () => {});";

#[test]
fn a_suite_holds_exactly_where_node_passes_it() {
    let project = Project::new();
    let mut suites = Vec::new();
    for line in SUITES.lines().filter(|line| !line.starts_with('#')) {
        let (expected, rest) = line.split_once(' ').unwrap();
        let (id, code) = rest.split_once(' ').unwrap();
        let (file, header) = if id.starts_with("module-") {
            ("a.test.mjs", IMPORTS)
        } else {
            ("a.test.cjs", REQUIRES)
        };
        let case = project.case(id);
        case.oracle(&format!("runtime = 'javascript'\ntests = ['{file}']"));
        let path = format!("private/oracle/{file}");
        case.file(&path, format!("{header}\n{PRELUDE}\n{code}\n"));
        suites.push((id, expected, case.0.join(path)));
    }
    let cases = project.check("");
    let mut disagreements = Vec::new();
    for (id, expected, path) in suites {
        let node = CommandOutput::of(Command::new("node").arg("--test").arg(path));
        if node.0.status.success() != (expected == "holds") {
            disagreements.push(format!("{id}, under Node: {}", node.text()));
        }
        let trial = &cases[id]["states"]["candidate"];
        if trial["error"]["cause"]
            .as_str()
            .or(trial["outcome"].as_str())
            != Some(expected)
        {
            disagreements.push(format!("{id}: expected {expected}, got {trial}"));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
