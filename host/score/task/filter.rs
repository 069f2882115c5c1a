//! Which of an agent's changes count.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::corpus::path::{file_name, is_within, normalize};
use crate::corpus::tree::{Entry, Mode, Tree};
use crate::corpus::{Case, States, TreePath};
use crate::ledger::LeftOut;
use crate::runner::test_files::{PYTEST_FILES, looks_like_test, pytest_sections};

/// A file or package of one of these names would be imported in place of the runner's own, or before it.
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
const SETTINGS: [&str; 6] = [
    "jest.config.",
    "babel.config.",
    ".babelrc",
    ".mocharc",
    ".npmrc",
    "rust-toolchain",
];

/// The seed with the changes that count, and why each of the others does not.
pub fn admit(case: &Case, states: &States, left: &Tree) -> (Tree, BTreeMap<TreePath, LeftOut>) {
    let seed = &states.candidate;
    let (mut tree, mut left_out) = (seed.clone(), BTreeMap::new());
    let mut paths = Vec::from_iter(seed.differences(left));
    // Removals come first, as a file may take the place of a directory.
    paths.sort_by_key(|path| left.get(path).is_some());
    for path in paths {
        let refusal = refusal(case, states, path, left).or_else(|| match left.get(path) {
            // It may lie where a file that had to stay does.
            Some(entry) => tree
                .insert(path.to_owned(), entry.clone())
                .err()
                .map(|_| LeftOut::NotEditable),
            None => tree.remove(path).and(None),
        });
        left_out.extend(refusal.map(|why| (path.to_owned(), why)));
    }
    (tree, left_out)
}

fn refusal(case: &Case, states: &States, path: &str, left: &Tree) -> Option<LeftOut> {
    let (old, new) = (states.candidate.get(path), left.get(path));
    let reference = states
        .fixed
        .as_ref()
        .map(|fix| fix.tree.get(path))
        .filter(|reference| *reference != old);
    // The case's author has shown that this file is the agent's, by naming it or by changing it.
    let is_meant = reference.is_some()
        || case
            .brief
            .editable
            .iter()
            .any(|named| normalize(named) == path);
    let results = case.expect.oracle.iter().flat_map(|spec| &spec.results);
    let settings =
        |entry: Option<&Entry>| test_settings(path, entry.map_or(&[], |entry| entry.bytes()));
    if !case.brief.may_edit(path) {
        Some(LeftOut::NotEditable)
    } else if case
        .overlay
        .paths()
        .any(|hidden| is_within(hidden, path) || is_within(path, hidden))
    {
        Some(LeftOut::Test)
    } else if new.is_some_and(|entry| entry.mode() == Mode::Symlink) && reference != Some(new) {
        Some(LeftOut::Symlink)
    } else if (!is_meant
        && (is_hook(path)
            || results
                .into_iter()
                .any(|results| results != "." && is_within(path, results))))
        || (settings(new) != settings(old)
            && reference.is_none_or(|reference| settings(new) != settings(reference)))
    {
        Some(LeftOut::TestSettings)
    } else {
        (!is_meant && looks_like_test(path, &[&states.candidate, left])).then_some(LeftOut::Test)
    }
}

fn is_hook(path: &str) -> bool {
    let name = file_name(path);
    let is_module = |part: &str| PYTHON_HOOKS.contains(&part.trim_end_matches(".py"));
    PYTEST_FILES.contains(&name)
        || SETTINGS.iter().any(|start| name.starts_with(start))
        || [".pth", ".pyc", ".so"]
            .iter()
            .any(|end| name.ends_with(end))
        || (name.ends_with(".py")
            && (is_module(name)
                || (name == "__init__.py" && path.rsplit('/').nth(1).is_some_and(is_module))))
        || path.split('/').any(|part| {
            part == ".cargo" || part.ends_with(".dist-info") || part.ends_with(".egg-info")
        })
}

/// The parts of a build file that decide which tests run, and how.
fn test_settings(path: &str, bytes: &[u8]) -> Value {
    let picked = |document: Option<Value>, pointers: &[&str]| {
        pointers
            .iter()
            .map(|pointer| document.as_ref()?.pointer(pointer).cloned())
            .collect::<Vec<_>>()
    };
    match file_name(path) {
        "Cargo.toml" => json!(picked(
            toml::from_slice(bytes).ok(),
            &[
                "/package/autotests",
                "/package/build",
                "/lib/test",
                "/lib/harness",
                "/lib/doctest",
                "/test",
                "/profile",
                "/patch"
            ]
        )),
        "package.json" => json!(picked(
            serde_json::from_slice(bytes).ok(),
            &["/scripts", "/jest", "/mocha", "/babel"]
        )),
        "pyproject.toml" => json!(picked(toml::from_slice(bytes).ok(), &["/tool/pytest"])),
        "setup.cfg" | "tox.ini" => json!(pytest_sections(bytes)),
        _ => Value::Null,
    }
}
