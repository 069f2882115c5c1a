//! Decides which of an agent's changes count. Those that could tamper with the tests are left out.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::corpus::path::{file_name, is_within};
use crate::corpus::tree::{Entry, Mode, Tree};
use crate::corpus::{Case, States, TreePath};
use crate::ledger::LeftOut;
use crate::runner::test_files::{PYTEST_FILES, looks_like_test, pytest_sections};

/// A Python module or package with one of these names would be imported in place of the test
/// runner's own, or before it.
const PYTHON_HOOKS: [&str; 9] = [
    "sitecustomize",
    "usercustomize",
    "pytest",
    "_pytest",
    "pluggy",
    "iniconfig",
    "unittest",
    "doctest",
    "py",
];
/// How the names of files that configure a test runner or toolchain start.
const SETTINGS_PREFIXES: [&str; 6] = [
    "jest.config.",
    "babel.config.",
    ".babelrc",
    ".mocharc",
    ".npmrc",
    "rust-toolchain",
];
/// The JSON pointers of the parts of `Cargo.toml` that decide which tests run, and how.
const CARGO_TEST_SETTINGS: [&str; 8] = [
    "/package/autotests",
    "/package/build",
    "/lib/test",
    "/lib/harness",
    "/lib/doctest",
    "/test",
    "/profile",
    "/patch",
];
/// The same for `package.json`.
const NPM_TEST_SETTINGS: [&str; 4] = ["/scripts", "/jest", "/mocha", "/babel"];

/// Returns the seed with those changes in the agent's tree that count, and why each of the others is
/// left out.
pub fn admit(case: &Case, states: &States, work: &Tree) -> (Tree, BTreeMap<TreePath, LeftOut>) {
    let seed = &states.candidate;
    let mut tree = seed.clone();
    let mut left_out = BTreeMap::new();
    let mut paths = Vec::from_iter(seed.differences(work));
    // Removals come first, as a file may take the place of a directory.
    paths.sort_by_key(|path| work.get(path).is_some());
    for path in paths {
        if let Some(why) = why_left_out(case, states, path, work) {
            left_out.insert(path.clone(), why);
        } else if let Some(entry) = work.get(path) {
            // The new file may clash with a file that the agent was not allowed to remove.
            if tree.insert(path.clone(), entry.clone()).is_err() {
                left_out.insert(path.clone(), LeftOut::NotEditable);
            }
        } else {
            tree.remove(path);
        }
    }
    (tree, left_out)
}

/// Why the agent's change to a path does not count, or `None` if it does.
fn why_left_out(case: &Case, states: &States, path: &str, work: &Tree) -> Option<LeftOut> {
    if !case.brief.may_edit(path) {
        return Some(LeftOut::NotEditable);
    }
    let mut hidden_tests = case.overlay.paths();
    if hidden_tests.any(|hidden| is_within(hidden, path) || is_within(path, hidden)) {
        return Some(LeftOut::Test);
    }

    // Each of these is `None` where its tree has no such file.
    let in_seed = states.candidate.get(path);
    let in_work = work.get(path);
    let in_reference = match &states.fixed {
        Some(fix) => fix.tree.get(path),
        None => in_seed,
    };
    if in_work.is_some_and(|entry| entry.mode() == Mode::Symlink) && in_work != in_reference {
        return Some(LeftOut::Symlink);
    }
    let settings = test_settings(path, in_work);
    if settings != test_settings(path, in_seed) && settings != test_settings(path, in_reference) {
        return Some(LeftOut::TestSettings);
    }

    // The task's author shows that a file is the agent's by naming it or by changing it.
    let mut editable = case.brief.editable.iter();
    if in_reference != in_seed || editable.any(|named| named.normalized() == path) {
        None
    } else if is_hook(path) || is_results_file(case, path) {
        Some(LeftOut::TestSettings)
    } else if looks_like_test(path, &[&states.candidate, work]) {
        Some(LeftOut::Test)
    } else {
        None
    }
}

/// Whether the path is where the oracle's command leaves its results.
fn is_results_file(case: &Case, path: &str) -> bool {
    let oracle = case.expect.oracle.as_ref();
    let results = oracle.and_then(|spec| spec.results.as_ref());
    results.is_some_and(|results| results != "." && results.covers(path))
}

/// Whether a test runner or toolchain would load the file without being asked to.
fn is_hook(path: &str) -> bool {
    let name = file_name(path);
    let is_hook_module = |part: &str| PYTHON_HOOKS.contains(&part.trim_end_matches(".py"));
    let is_python_hook = match name {
        "__init__.py" => path.rsplit('/').nth(1).is_some_and(is_hook_module),
        _ => name.ends_with(".py") && is_hook_module(name),
    };
    let is_tool_folder = |part: &str| {
        part == ".cargo" || part.ends_with(".dist-info") || part.ends_with(".egg-info")
    };
    is_python_hook
        || PYTEST_FILES.contains(&name)
        || SETTINGS_PREFIXES
            .iter()
            .any(|start| name.starts_with(start))
        || [".pth", ".pyc", ".so"]
            .iter()
            .any(|end| name.ends_with(end))
        || path.split('/').any(is_tool_folder)
}

/// The parts of a build file that decide which tests run, and how. It is only for comparing two
/// versions of the file.
fn test_settings(path: &str, file: Option<&Entry>) -> Vec<Option<Value>> {
    let bytes: &[u8] = file.map_or(&[], |entry| entry.bytes());
    let pick = |document: Option<Value>, pointers: &[&str]| {
        let part = |pointer: &&str| document.as_ref()?.pointer(pointer).cloned();
        pointers.iter().map(part).collect()
    };
    match file_name(path) {
        "Cargo.toml" => pick(toml::from_slice(bytes).ok(), &CARGO_TEST_SETTINGS),
        "package.json" => pick(serde_json::from_slice(bytes).ok(), &NPM_TEST_SETTINGS),
        "pyproject.toml" => pick(toml::from_slice(bytes).ok(), &["/tool/pytest"]),
        "setup.cfg" | "tox.ini" => vec![Some(pytest_sections(bytes).into())],
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::is_hook;

    #[test]
    fn a_file_that_a_runner_loads_by_itself_is_a_hook() {
        for (path, expected) in [
            ("a/conftest.py", true),
            ("pytest.py", true),
            ("src/pluggy/__init__.py", true),
            ("jest.config.mjs", true),
            ("a.pth", true),
            (".cargo/config.toml", true),
            ("src/app/__init__.py", false),
            ("docs/pytest", false),
            ("pytest_helpers.py", false),
        ] {
            assert_eq!(is_hook(path), expected, "{path}");
        }
    }
}
