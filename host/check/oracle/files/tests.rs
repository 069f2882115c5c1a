//! Tables of trees, and the roles of their files.

use super::Role::{Hook, Oracle, Source, Support, Unsure};
use super::*;

const PYTEST: &str = "runtime = 'python'\ntests = ['tests/test_it.py']";
const TEST: &str = "import json, cap, same\nfrom helpers import near\nfrom web.test.client import get\n\
    def test_it():\n    assert open('rates.csv') and open('expected.txt')\n";
const PROJECT: &[(&str, &str)] = &[
    (
        "cap.py",
        "import t_test\nfrom spec import rules\nopen('limits.json')\n",
    ),
    ("limits.json", "{}"),
    ("rates.csv", ""),
    ("expected.txt", ""),
    ("same.py", "def same(a, b):\n    assert a == b\n"),
    (
        "t_test.py",
        "def test_statistic(a):\n    assert a\n    return a\n",
    ),
    ("py.py", ""),
    ("web/tests/engine.py", ""),
    ("spec/rules.py", ""),
    ("web/helpers.py", ""),
    ("web/views.py", "from .helpers import page\n"),
    (
        "web/test/client.py",
        "def get(a):\n    assert a\n    return a\n",
    ),
    ("tests/test_it.py", TEST),
    ("tests/helpers.py", "def near(a, b):\n    return a == b\n"),
    ("tests/data/a.txt", ""),
];

#[track_caller]
fn assert_roles(table: &str, files: &[(&str, &str)], expected: &[(&str, Role)]) {
    let spec = toml::from_str(table).unwrap();
    let overlay = Tree::default();
    let files = OracleFiles::new(&spec, &overlay, &Tree::of(files));
    let found = expected.iter().map(|(path, _)| (*path, files.role(path)));
    assert_eq!(Vec::from_iter(found), expected, "{table}");
}

#[test]
fn with_no_declaration_use_decides_and_not_the_name() {
    let expected = [
        ("cap.py", Source),
        ("limits.json", Source),
        ("t_test.py", Source),
        ("py.py", Source),
        ("web/tests/engine.py", Source),
        ("spec/rules.py", Source),
        ("web/helpers.py", Source),
        ("web/test/client.py", Source),
        ("rates.csv", Unsure),
        ("expected.txt", Support),
        ("same.py", Support),
        ("tests/helpers.py", Support),
        ("tests/data/a.txt", Support),
        ("tests/test_it.py", Oracle),
    ];
    assert_roles(PYTEST, PROJECT, &expected);
}

#[test]
fn a_declaration_is_taken_at_its_word() {
    let expected = [
        ("tests/helpers.py", Source),
        ("tests/data/a.txt", Oracle),
        ("rates.csv", Oracle),
        ("web/rates.csv", Source),
        ("expected.txt", Source),
        ("tests/test_it.py", Oracle),
    ];
    let table = format!("{PYTEST}\nsupport = ['./tests/data/', '*.csv']");
    assert_roles(&table, PROJECT, &expected);
}

#[test]
fn source_may_share_a_folder_with_its_tests() {
    for dir in ["src", "spec"] {
        let code = format!("{dir}/cap.js");
        let test = format!("{dir}/cap.test.js");
        let files = [(&*code, ""), (&*test, "require('./cap');\ntest('a', f);")];
        let table = format!("runtime = 'javascript'\ntests = ['{dir}']");
        assert_roles(&table, &files, &[(&code, Source), (&test, Oracle)]);
    }
}

#[test]
fn what_a_command_runs_is_the_oracles_unless_its_output_is_checked() {
    let files = [
        ("app.py", ""),
        ("ci/all.sh", "X=1 exec python3 -u drive.py\n"),
        ("ci/drive.py", ""),
        ("package.json", r#"{"scripts": {"test": "node go.js"}}"#),
        ("go.js", ""),
    ];
    for (command, path, role) in [
        ("cd ci && sh -e all.sh", "ci/all.sh", Oracle),
        ("cd ci && ./all.sh | tee log", "ci/drive.py", Oracle),
        (
            "sh -c 'timeout 5 python3 -m ci.drive'",
            "ci/drive.py",
            Oracle,
        ),
        ("npm test", "go.js", Oracle),
        ("make check", "GNUmakefile", Unsure),
        ("python3 app.py | diff - out", "app.py", Source),
    ] {
        let table = format!("runtime = 'process'\ncommand = {command:?}");
        assert_roles(&table, &files, &[(path, role)]);
    }
}

#[test]
fn a_new_file_may_not_shadow_what_the_tests_or_the_runner_import() {
    let spec = toml::from_str(PYTEST).unwrap();
    let overlay = Tree::default();
    let before = OracleFiles::new(&spec, &overlay, &Tree::of(PROJECT));
    for (path, import, role) in [
        ("json.py", "import json", Hook),
        ("pytest/__init__.py", "import pytest", Hook),
        ("argparse.py", "", Hook),
        ("same/__init__.py", "", Hook),
        ("helpers.py", "", Hook),
        ("web/conftest.py", "", Hook),
        ("vitest.config.mjs", "", Hook),
        ("tests/__init__.py", "", Support),
        ("statistics.py", "import statistics", Source),
        ("web/json.py", "", Source),
        ("lib/py.py", "import lib.py", Source),
        ("spec/rounding.py", "import spec.rounding", Source),
    ] {
        let tree = Tree::of(&[PROJECT, &[(path, ""), ("new.py", import)]].concat());
        let after = OracleFiles::new(&spec, &overlay, &tree);
        assert_eq!(after.role_of_added(path, &before), role, "{path}");
    }
}

#[test]
fn a_manifest_may_change_except_in_what_it_says_of_tests() {
    let old = r#"{"scripts": {"test": "jest"}}"#;
    for (new, differs) in [
        (
            r#"{"type": "module", "scripts": {"test": "jest", "start": "a"}}"#,
            false,
        ),
        (r#"{"scripts": {"test": "true"}}"#, true),
        (r#"{"scripts": {"test": "jest", "pretest": "a"}}"#, true),
    ] {
        assert_eq!(
            hooks::test_settings_differ("package.json", old, new),
            differs,
            "{new}"
        );
    }
}

#[test]
fn a_test_beside_its_module_is_not_imported_with_it() {
    let test = "import { get } from './client'\nit('gets', () => get())\n";
    let files = [
        ("src/index.ts", "import './client'\nimport './self.test'\n"),
        ("src/client.ts", "export const get = () => 1\n"),
        ("src/client.test.ts", test),
        ("src/index.spec.ts", test),
        ("src/self.test.ts", test),
    ];
    let expected = [
        ("src/client.ts", Source),
        ("src/client.test.ts", Oracle),
        ("src/index.spec.ts", Oracle),
        ("src/self.test.ts", Source),
    ];
    assert_roles("runtime = 'process'\ncommand = 'vitest'", &files, &expected);
}
