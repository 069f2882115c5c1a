//! A task's agent must not be able to edit the tests that judge it, or the files that choose them.

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};
use crate::base::text::list_first_few;
use crate::check::audit::test_markers::{command_text, test_files};
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::path::{file_name, normalize};
use crate::corpus::public::Kind;
use crate::corpus::tree::Tree;
use crate::corpus::{Case, TreePath, WrittenPath};
use crate::runner::test_files::looks_like_test;

pub const RULE: Rule = Rule {
    code: Code("editable-tests"),
    level: RuleLevel::Error,
    hint: "narrow `editable`, or put a copy of the file in private/oracle/",
    check: Check::PatchedCase(check),
};

/// Files that can decide which tests run.
const BUILD_FILES: [&str; 19] = [
    "Cargo.toml",
    "build.rs",
    "CMakeLists.txt",
    "Makefile",
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "gradlew",
    "pom.xml",
    "package.json",
    "jest.config.js",
    "babel.config.js",
    "conftest.py",
    "pytest.ini",
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "sitecustomize.py",
    "go.mod",
];

fn check(subject: &Subject) -> Vec<Finding> {
    let case = subject.case;
    let Some((spec, tree)) = subject.oracle() else {
        return Vec::new();
    };
    if case.brief.kind != Kind::Task {
        return Vec::new();
    }
    let tests = list_first_few(editable_tests(case, spec, tree));
    let build_files = list_first_few(editable_build_files(case, spec, tree));
    let message = if !tests.is_empty() {
        format!("the agent may edit {tests}, which holds tests that judge it")
    } else if !build_files.is_empty() {
        format!("the agent may edit {build_files}, which decides what tests run")
    } else {
        return Vec::new();
    };
    vec![RULE.at(subject.file("case.toml"), message)]
}

/// The overlay replaces whatever an agent leaves at its paths, so those files are safe.
fn is_editable(case: &Case, path: &str) -> bool {
    case.brief.may_edit(path) && case.overlay.get(path).is_none()
}

/// The editable files that declare a test, or that the command runs as one.
fn editable_tests<'a>(case: &Case, spec: &OracleSpec, tree: &'a Tree) -> Vec<&'a TreePath> {
    let command = command_text(spec);
    let is_run_as_test = |path: &str| {
        command.split(' ').any(|word| normalize(word) == path) && looks_like_test(path, &[tree])
    };
    test_files(spec, tree)
        .into_iter()
        .filter(|file| is_editable(case, file.path))
        .filter(|file| file.declares_tests() || is_run_as_test(file.path))
        .map(|file| file.path)
        .collect()
}

/// The build files that the agent may edit or create. Only a native command reads them.
fn editable_build_files<'a>(case: &'a Case, spec: &OracleSpec, tree: &'a Tree) -> Vec<&'a str> {
    if spec.command.is_none() && spec.build.is_none() {
        return Vec::new();
    }
    let listed = case.brief.editable.iter().map(WrittenPath::as_str);
    let creatable = listed.filter(|path| tree.get(path).is_none());
    tree.paths()
        .map(TreePath::as_str)
        .chain(creatable)
        .filter(|path| is_editable(case, path) && BUILD_FILES.contains(&file_name(path)))
        .collect()
}
