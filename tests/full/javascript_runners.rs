//! Suites for Mocha, Jest, Vitest and `node --test`, both in WebAssembly and under the real Node.

use std::collections::BTreeMap;
use std::fs;

use crate::support::*;
use crate::tool;

/// A case in an environment that has the three runners. In `files`, each file follows `=== PATH`.
fn case_with(project: &Project, files: &str) -> Case {
    let folder = project.path("corpus/environments/runners");
    let spec = "ecosystem = 'node'\nversion = '20'\n";
    write(folder.join("environment.toml"), spec);
    for name in ["package.json", "package-lock.json"] {
        let pins = fs::read(tool("test-runners").join(name)).unwrap();
        write(folder.join(name), pins);
    }
    let case = project.case("a");
    case.remove("private/oracle/test_it.py");
    for file in format!("\n{files}\n").split("\n=== ").skip(1) {
        let (path, text) = file.split_once('\n').unwrap_or((file, ""));
        case.file(&format!("private/oracle/{path}"), text);
    }
    case
}

fn run(project: &Project, case: &Case, runtime: &str, command: &str) -> Value {
    let keys = format!("runtime = '{runtime}'\nenvironment = 'runners'\ncommand = '{command}'");
    case.oracle(&keys);
    project.evalbox("oracle run corpus/cases/a --json").json()
}

fn statuses(run: &Value) -> BTreeMap<&str, &str> {
    let checks = run["checks"].as_array().unwrap().iter();
    let pairs = checks.map(|it| (it["name"].as_str().unwrap(), it["status"].as_str().unwrap()));
    pairs.collect()
}

/// Each test has its native name and status, unless its name says that it is unsupported.
fn assert_agrees(files: &str, command: &str, tests: usize) {
    let project = Project::new();
    let case = case_with(&project, files);
    let [native, guest] = ["process", "javascript"].map(|it| run(&project, &case, it, command));
    let (mut expected, mut found) = (statuses(&native), statuses(&guest));
    assert_eq!(expected.len(), tests, "{native}");
    for results in [&mut expected, &mut found] {
        results.retain(|name, _| !name.contains("unsupported"));
    }
    assert_eq!(found, expected);

    // The host tells a test that lacked something from one that failed.
    let report = &project.check("--against-native")["a"]["against_native"]["states"]["candidate"];
    let differences = report["differences"].as_array().unwrap();
    assert_eq!(differences.len(), tests - expected.len(), "{report}");
    for difference in differences {
        assert_eq!(difference["webassembly"], "unsupported", "{difference}");
    }
}

#[test]
fn mocha() {
    assert_agrees(
        include_str!("../programs/javascript/mocha.txt"),
        "mocha",
        56,
    );
}

#[test]
fn jest() {
    assert_agrees(
        include_str!("../programs/javascript/jest.txt"),
        "npm test",
        23,
    );
}

#[test]
fn vitest() {
    let files = include_str!("../programs/javascript/vitest.txt");
    assert_agrees(files, "vitest run", 29);
}

#[test]
fn node() {
    let files = include_str!("../programs/javascript/node.txt");
    assert_agrees(files, "node --test", 16);
}

#[test]
fn an_exit_between_tests_is_a_crash() {
    let exits = "it('a', () => {}); describe('b', () => { (global.before ?? beforeAll)(() => process.exit(0)); it('c', () => {}); });";
    for command in ["mocha a.test.js", "jest"] {
        let project = Project::new();
        let case = case_with(
            &project,
            &format!("=== package.json\n{{}}\n=== a.test.js\n{exits}"),
        );
        let error = &run(&project, &case, "javascript", command)["state"]["error"];
        assert_eq!(error["cause"], "crash", "{command}: {error}");
    }
}

#[test]
fn an_option_or_setting_that_is_not_followed_is_unsupported_by_name() {
    let vitest = |config| format!("=== vitest.config.mjs\nexport default {config}\n");
    let jest = |config| format!("=== jest.config.js\nmodule.exports = {config}\n");
    for (command, config, name) in [
        ("mocha --expose-gc a.test.js", String::new(), "--expose-gc"),
        ("mocha -R tap a.test.js", String::new(), "reporter"),
        ("vitest run --shard=1/2", String::new(), "--shard"),
        (
            "vitest run",
            vitest("{ test: { isolate: false } }"),
            "isolate",
        ),
        ("vitest run", vitest("{ test: { runner: 'a' } }"), "runner"),
        (
            "vitest run",
            vitest("{ plugins: [{ name: 'own' }] }"),
            "plugin own",
        ),
        (
            "vitest run",
            vitest("{ test: { environment: 'jsdom' } }"),
            "jsdom",
        ),
        (
            "vitest run --globals --typecheck",
            String::new(),
            "typecheck",
        ),
        ("jest --randomize", String::new(), "--randomize"),
        ("jest", jest("{ globalSetup: './a' }"), "globalSetup"),
        ("jest", jest("{ transform: { js: './own' } }"), "./own"),
        ("jest", jest("{ transform: { js: 'ts-jest' } }"), "types"),
    ] {
        let project = Project::new();
        let case = case_with(
            &project,
            &format!("=== package.json\n{{}}\n=== a.test.js\nit('a', () => {{}});\n{config}"),
        );
        let error = &run(&project, &case, "javascript", command)["state"]["error"];
        assert_eq!(error["cause"], "unsupported", "{command} {config}: {error}");
        assert!(error["message"].as_str().unwrap().contains(name), "{error}");
    }
}
