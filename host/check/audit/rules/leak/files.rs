//! Finds whole files that must not be in a payload: the oracle's tests, and version history.

use std::collections::BTreeMap;

use super::{Finding, RULE, Subject};
use crate::corpus::oracle_spec::test_path;
use crate::corpus::path::file_name;
use crate::corpus::tree::Entry;
use crate::corpus::{Case, TreePath};
use crate::runner::test_files::looks_like_test;

const BUNDLE_HEADERS: [&[u8]; 2] = [b"# v2 git bundle", b"# v3 git bundle"];

/// Finds tests of the oracle that the candidate has too.
///
/// An author may put a copy of a visible test in `private/oracle/` only to guard it against edits.
/// So a copy leaks only if it shows the defect, if it is a listed test under another name, or if a
/// review case hides no test at all.
pub fn copied_tests(subject: &Subject) -> Vec<Finding> {
    let case = subject.case;
    let visible: BTreeMap<_, &TreePath> = subject
        .states
        .candidate
        .iter()
        .map(|(path, entry)| (entry.digest(), path))
        .collect();
    let visible_copy = |entry: &Entry| visible.get(&entry.digest()).copied();
    let tests: Vec<_> = case
        .overlay
        .iter()
        .filter(|(path, entry)| is_test(case, path, entry))
        .collect();
    let hides_no_test = case.expect.expected().is_review()
        && tests.iter().all(|(_, entry)| visible_copy(entry).is_some());

    let mut leaks = Vec::new();
    for (path, entry) in tests {
        let Some(copy) = visible_copy(entry) else {
            continue;
        };
        if hides_no_test || shows_defect(case, entry) || (copy != path && is_listed(case, path)) {
            let message = format!("the oracle's {path} is in the payload, as {copy}");
            leaks.push(RULE.at(subject.in_candidate(copy, None), message));
        }
    }
    leaks
}

/// Whether a file of the overlay holds tests, and does not just support them.
fn is_test(case: &Case, path: &str, entry: &Entry) -> bool {
    !entry.bytes().trim_ascii().is_empty()
        && !matches!(file_name(path), "conftest.py" | "__init__.py")
        && (is_listed(case, path) || looks_like_test(path, &[&case.overlay]))
}

/// Whether the oracle's `tests` name this file.
fn is_listed(case: &Case, path: &str) -> bool {
    let mut tests = case.expect.oracle.iter().flat_map(|spec| &spec.tests);
    tests.any(|test| test_path(test) == path)
}

/// Whether the file holds a check that a root cause names.
fn shows_defect(case: &Case, entry: &Entry) -> bool {
    let Some(text) = entry.text() else {
        return false;
    };
    let causes = case.expect.root_causes.iter();
    causes
        .flat_map(|cause| &cause.checks)
        // The function's name, without its parameters, file or class.
        .filter_map(|check| check.split('[').next()?.rsplit("::").next())
        .any(|function| text.contains(function))
}

/// Finds bare repositories and git bundles which, unlike a `.git` folder, do reach a payload.
pub fn packed_history(subject: &Subject) -> Vec<Finding> {
    let tree = &subject.states.candidate;
    let mut leaks = Vec::new();
    for folder in tree.paths().filter_map(|path| path.strip_suffix("/HEAD")) {
        if tree.is_dir(&format!("{folder}/objects")) {
            leaks.push(history_leak(subject, folder));
        }
    }
    for (path, entry) in tree.iter() {
        let bytes = entry.load();
        if BUNDLE_HEADERS
            .iter()
            .any(|header| bytes.starts_with(header))
        {
            leaks.push(history_leak(subject, path));
        }
    }
    leaks
}

/// A finding that this path of the candidate is version history.
pub fn history_leak(subject: &Subject, path: &str) -> Finding {
    let message = format!("{path} is version history, which may hold the fix");
    RULE.at(subject.in_candidate(path, None), message)
}
