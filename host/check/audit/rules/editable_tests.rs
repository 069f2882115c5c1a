//! A task's agent must not be able to edit the tests that judge it, or the files that choose them.

use std::collections::HashSet;

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};
use crate::base::text::list_first_few;
use crate::check::audit::test_command::TestCommand;
use crate::check::audit::test_markers::{command_text, test_files};
use crate::check::oracle::check_ids::test_name;
use crate::check::oracle::{OracleFiles, Role};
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
    let files = OracleFiles::of_case(case, spec, &subject.states, &subject.states.candidate);
    if spec.has_lists() {
        return Vec::from_iter(check_listed(subject, spec, tree, &files));
    }
    // An agent's edits to what `support` covers are always left out.
    let mut tests = editable_tests(case, spec, tree);
    tests.retain(|path| !files.is_declared(path));
    let mut build_files = editable_build_files(case, spec, tree);
    build_files.retain(|path| spec.support.is_empty() || !is_guarded(case, &files, path));
    let (tests, build_files) = (list_first_few(tests), list_first_few(build_files));
    let message = if !tests.is_empty() {
        format!("the agent may edit {tests}, which holds tests that judge it")
    } else if !build_files.is_empty() {
        format!("the agent may edit {build_files}, which decides what tests run")
    } else {
        return Vec::new();
    };
    vec![RULE.at(subject.file("case.toml"), message)]
}

/// Each listed test must be seen to pass, so no build file can switch it off. What is left is a
/// listed test in a file whose edits count, such as a unit test in Rust source. That is an error
/// if it shows the defect.
fn check_listed(
    subject: &Subject,
    spec: &OracleSpec,
    tree: &Tree,
    files: &OracleFiles,
) -> Option<Finding> {
    let case = subject.case;
    let mut open = test_files(spec, tree);
    open.retain(|file| {
        let is_left_out = files.is_declared(file.path)
            || (!is_named_as_editable(case, file.path)
                && matches!(files.role(file.path), Role::Oracle | Role::Support));
        file.declares_tests() && is_editable(case, file.path) && !is_left_out
    });
    let holders = |ids: &[String]| {
        let names: HashSet<&str> = ids.iter().flat_map(|id| possible_names(id)).collect();
        let holding = open
            .iter()
            .filter(|file| file.test_names().any(|name| names.contains(name)));
        Some(list_first_few(holding.map(|file| file.path))).filter(|paths| !paths.is_empty())
    };
    let of_defect = holders(&spec.fail_to_pass);
    let is_certain = of_defect.is_some() || spec.fail_to_pass.is_empty();
    let paths = of_defect.or_else(|| holders(&spec.pass_to_pass))?;
    let message = format!("the agent may edit {paths}, which holds tests that judge it");
    Some(
        RULE.at(subject.file("case.toml"), message)
            .warning_unless(is_certain),
    )
}

/// What the source may call the test with this id. Mocha joins the titles of suites to it.
fn possible_names(id: &str) -> impl Iterator<Item = &str> {
    let name = test_name(id);
    let endings = name
        .match_indices([' ', '.'])
        .map(|(at, _)| &name[at + 1..]);
    [name]
        .into_iter()
        .chain(name.split('/').next())
        .chain(endings)
}

fn is_named_as_editable(case: &Case, path: &str) -> bool {
    case.brief
        .editable
        .iter()
        .any(|named| named.normalized() == path)
}

/// Whether scoring leaves out the edits to a build file that would change which tests run.
fn is_guarded(case: &Case, files: &OracleFiles, path: &str) -> bool {
    const MANIFESTS: [&str; 6] = [
        "Cargo.toml",
        "package.json",
        "pyproject.toml",
        "setup.cfg",
        "tox.ini",
        "go.mod",
    ];
    files.is_declared(path)
        || MANIFESTS.contains(&file_name(path))
        || (files.role(path) == Role::Hook && !is_named_as_editable(case, path))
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
    let command = TestCommand::of(spec, tree);
    let listed = case.brief.editable.iter().map(WrittenPath::as_str);
    let creatable = listed.filter(|path| tree.get(path).is_none());
    tree.paths()
        .map(TreePath::as_str)
        .chain(creatable)
        .filter(|path| is_editable(case, path) && BUILD_FILES.contains(&file_name(path)))
        .filter(|path| {
            command
                .as_ref()
                .is_none_or(|command| command.may_read(path))
        })
        .collect()
}
