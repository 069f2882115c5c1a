use super::*;
use crate::runner::environment::python::{CONSTRAINTS, WANTED};

const PYTHON_TEST: (&str, &str) = ("tests/test_a.py", "import trio\ndef test_a(): pass");
const NODE_TEST: (&str, &str) = ("test/a.js", "it('a', () => {})");

/// The ways to run the tests of a fix that edits the first file, on a day in 2023.
fn suites_with(files: &[(&str, &str)], installed: Option<&str>) -> Vec<Suite> {
    let tree = Tree::of(files);
    let project = Project {
        tree: &tree,
        time: "2023-06-01T12:00:00Z".parse().unwrap(),
        version: Some("3.1.0".into()),
    };
    let changed = [TreePath::new(files[0].0).unwrap()];
    project.suites(&project.tests_among(&changed).unwrap(), installed)
}

fn first(files: &[(&str, &str)]) -> Suite {
    suites_with(files, None).remove(0)
}

fn line(suite: &Suite) -> String {
    suite.command.argv()[2].clone()
}

fn request_file(suite: &Suite, name: &str) -> String {
    suite
        .request
        .tree
        .get(name)
        .unwrap()
        .text()
        .unwrap()
        .replace('\n', " ")
}

#[test]
fn pythons_test_requirements_are_found_wherever_projects_keep_them() {
    let project = "[project]\nname = 'own'\n";
    for (path, text, expected) in [
        (
            "requirements.txt",
            "-e .[http2]\r\n# tools\r\nruff==1\r\npytest==7 # old\r\n",
            ". .[http2] pytest==7",
        ),
        (
            "requirements/tests.txt",
            "-r base.txt\npytest==6 \\\n  --hash=sha256:0\n",
            ". pytest==6 six",
        ),
        (
            "tox.ini",
            "[testenv]\nextras = cli\ndeps =\n  pytest<8\n  py27: mock\n",
            ". .[cli] pytest<8",
        ),
        (
            "setup.cfg",
            "[options.extras_require]\ntesting =\n  mock\nio = trio>=1\n",
            ". mock pytest trio>=1",
        ),
        (
            "pytest.ini",
            "[pytest]\naddopts = --cov=own\n",
            ". pytest pytest-cov",
        ),
        (
            "pyproject.toml",
            "[dependency-groups]\na = ['own[x]']\ntests = [{include-group = 'a'}, 'b']",
            ". .[x] b pytest",
        ),
        (
            "pyproject.toml",
            "[tool.poetry.group.test.dependencies]\npytest = '^6.2'",
            ". pytest>=6.2,==6.*",
        ),
    ] {
        let text = if path == "pyproject.toml" {
            format!("{project}{text}")
        } else {
            text.into()
        };
        let files = [
            PYTHON_TEST,
            ("requirements/base.txt", "six"),
            ("pyproject.toml", project),
            (path, &text),
        ];
        assert_eq!(request_file(&first(&files), WANTED), expected, "{text}");
    }
}

#[test]
fn a_lock_file_pins_what_it_has_in_one_version() {
    let package = |name, version| format!("[[package]]\nname = '{name}'\nversion = '{version}'\n");
    let lock = [("own", 1), ("a", 1), ("b", 1), ("b", 2)]
        .map(|(name, version)| package(name, version))
        .concat();
    let suite = first(&[
        PYTHON_TEST,
        ("pyproject.toml", "project.name = 'own'"),
        ("uv.lock", &lock),
    ]);
    assert_eq!(request_file(&suite, CONSTRAINTS), "a==1");
}

#[test]
fn the_python_is_one_that_the_project_supported_at_the_time() {
    for (settings, installed, expected) in [
        ("", Some("3.9"), "3.9"),
        ("", Some("3.13"), "3.11"),
        ("requires-python = '>=3.10'", Some("3.9"), "3.11"),
        ("requires-python = '>=3.12'", None, "3.12"),
        (
            "classifiers = ['Programming Language :: Python :: 3.9']",
            Some("3.11"),
            "3.9",
        ),
    ] {
        let suites = suites_with(
            &[
                PYTHON_TEST,
                ("pyproject.toml", &format!("[project]\n{settings}")),
            ],
            installed,
        );
        assert_eq!(suites[0].request.spec.version, expected, "{settings}");
    }
}

#[test]
fn a_project_that_never_names_pytest_is_run_by_unittest() {
    let suite = first(&[
        ("lib/tests/test_a.py", "import unittest\ndef test_a(): pass"),
        ("lib/setup.py", ""),
    ]);
    assert_eq!(
        line(&suite),
        "cd ./lib && python -m unittest tests/test_a.py"
    );
}

#[test]
fn the_javascript_runner_keeps_the_projects_options_but_not_its_files() {
    for (scripts, expected) in [
        (
            r#""test": "nyc -r text mocha --require env --bail -R dot test/""#,
            "mocha --require env test/a.js --exit",
        ),
        (
            r#""test": "tsc && npm run mocha", "mocha": "cross-env TZ=UTC mocha -u tdd""#,
            "env TZ=UTC mocha -u tdd test/a.js --exit",
        ),
        (
            r#""test": "vitest --coverage -c v.ts""#,
            "vitest run --coverage.enabled=false -c v.ts test/a.js",
        ),
        (
            r#""test": "node --import tsx --test 'test/*'""#,
            "node --test --import tsx test/a.js",
        ),
        (
            r#""test": "node --experimental-vm-modules node_modules/jest/bin/jest.js""#,
            "env NODE_OPTIONS=--experimental-vm-modules jest --ci --coverage=false --bail=0 --runTestsByPath test/a.js",
        ),
    ] {
        let suite = first(&[
            NODE_TEST,
            ("package.json", &format!(r#"{{"scripts": {{{scripts}}}}}"#)),
        ]);
        assert_eq!(line(&suite), expected);
    }
}

#[test]
fn a_script_whose_config_is_nearest_to_the_tests_is_tried_second() {
    let manifest = r#"{"scripts": {"test": "vitest", "other": "vitest -c e2e/web/v.ts",
        "all": "vitest -c e2e/v.ts", "lint": "eslint -c e2e/api/v.ts",
        "api": "tsc && vitest --config=./e2e/api/v.ts"}}"#;
    let files = [
        ("e2e/api/a.test.js", NODE_TEST.1),
        ("package.json", manifest),
    ];
    let expected = [
        "vitest run --coverage.enabled=false e2e/api/a.test.js",
        "vitest run --coverage.enabled=false --config=./e2e/api/v.ts e2e/api/a.test.js",
    ];
    let suites = suites_with(&files, None);
    assert_eq!(Vec::from_iter(suites.iter().map(line)), expected);
}

#[test]
fn direct_dependencies_get_the_versions_of_any_lock_file() {
    let manifest = r#"{"devDependencies": {"mocha": "^9", "eslint": "^8", "far": "github:a/b"}}"#;
    for (path, lock) in [
        (
            "yarn.lock",
            "\nnot-mocha@^9:\n  version \"1.0.0\"\n\nmocha@^9, mocha@^9.1:\n  version \"9.1.3\"\n",
        ),
        ("yarn.lock", "\n\"mocha@npm:^9\":\n  version: 9.1.3\n"),
        (
            "pnpm-lock.yaml",
            "importers:\n  .:\n    mocha:\n      specifier: ^9\n      version: 9.1.3(a@1)\n",
        ),
        (
            "bun.lock",
            "{\"packages\": {\n  \"mocha\": [\"mocha@9.1.3\", \"\"]}}",
        ),
    ] {
        let suite = first(&[NODE_TEST, ("package.json", manifest), (path, lock)]);
        let reduced: serde_json::Value = request_file(&suite, "package.json").parse().unwrap();
        assert_eq!(
            reduced["devDependencies"].to_string(),
            r#"{"mocha":"9.1.3"}"#,
            "{lock}"
        );
    }
}

#[test]
fn cargo_builds_only_the_target_of_the_tests_and_then_tries_features() {
    let files = [
        (
            "a/tests/it/b.rs",
            "#[cfg(feature = \"x\")]\n#[test]\nfn b() {}",
        ),
        ("a/tests/it/main.rs", "mod b;"),
        (
            "a/Cargo.toml",
            "package.name = 'a'\nfeatures = { x = [], y = [] }",
        ),
        ("Cargo.toml", "[workspace]"),
    ];
    let lines = Vec::from_iter(suites_with(&files, None).iter().map(line));
    let expected = ["", " --features x", " --all-features"];
    assert_eq!(
        lines,
        expected.map(|more| format!("cargo test --no-fail-fast --package a --test it{more}"))
    );
}

#[test]
fn new_data_is_tested_by_the_tests_that_name_it() {
    let suite = first(&[
        ("p/testdata/inputs/new.txt", ""),
        (
            "p/a_test.go",
            "func TestA(t *T) { read(\"testdata/inputs\") }",
        ),
        ("p/b_test.go", "func TestB(t *T) {}"),
        ("c_test.go", "func TestC(t *T) { inputs() }"),
        ("go.mod", "module a.test/m\ngo 1.30\n"),
    ]);
    assert_eq!(
        line(&suite),
        "go test -count=1 -vet=off -run '^(TestA)$' ./p"
    );
    assert_eq!(suite.request.spec.version, "1.30");
}

#[test]
fn cases_that_suites_share_are_run_through_those_suites() {
    let suite = first(&[
        ("src/common.test.ts", "export const run = () => it('a', f)"),
        (
            "src/fast/a.test.ts",
            "import { run } from '../common.test.js'\ndescribe('a', run)",
        ),
        ("src/b.test.ts", "import './common'\nit('b', f)"),
        ("package.json", r#"{"scripts": {"test": "vitest"}}"#),
    ]);
    assert_eq!(suite.tests, ["src/common.test.ts", "src/fast/a.test.ts"]);
}

#[test]
fn a_build_is_tried_with_the_script_that_precedes_the_tests() {
    let manifest = r#"{"name": "own", "version": "3.1.0", "scripts":
        {"pretest": "tsc -p test.json", "test": "mocha", "compile": "tsc", "prepare": "husky"}}"#;
    let suites = suites_with(&[NODE_TEST, ("package.json", manifest)], None);
    let step = |suite: &Suite| Some(suite.request.spec.install.as_ref()?.argv()[2].clone());
    let steps = Vec::from_iter(suites.iter().map(|suite| step(suite).unwrap_or_default()));
    assert_eq!(steps, ["", "npm run pretest", "npm run compile"]);
    assert_eq!(suites[0].request.spec.keep_below["own"], "3.1.1");
}

#[test]
fn a_rust_test_may_bring_its_own_harness() {
    let suite = first(&[
        ("tests/urls.json", "[]"),
        ("tests/wpt.rs", "fn main() { run(\"urls.json\") }"),
        ("tests/ui/example.rs", "fn main() { run(\"urls.json\") }"),
        ("Cargo.toml", "[package]\nname = 'own'"),
    ]);
    assert_eq!(line(&suite), "cargo test --no-fail-fast --test wpt");
}
