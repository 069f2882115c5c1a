//! Finds what is wrong with a case from which files its diffs and its overlay touch, before
//! anything runs.

use std::collections::BTreeSet;

use super::reason::{Code, Reason};
use crate::base::text::some_of;
use crate::corpus::oracle_spec::{OracleSpec, Runtime, test_path};
use crate::corpus::path::{file_name, is_within, normalize};
use crate::corpus::tree::Tree;
use crate::corpus::{Case, Patched, States};
use crate::runner::test_files::{PYTEST_FILES, looks_like_test, pytest_sections};

/// Files in which only pytest's own sections configure the oracle.
const SHARED_FILES: [&str; 3] = ["pyproject.toml", "setup.cfg", "tox.ini"];

/// Reports a fix that edits the oracle, and an overlay that replaces a changed file.
pub fn reasons(case: &Case, spec: &OracleSpec, states: &States) -> Vec<Reason> {
    let mut oracle_files = BTreeSet::new();
    let mut fixed_files = BTreeSet::new();
    for fix in states.fixed.iter().chain(states.partly_fixed.values()) {
        for path in fix.patch.touched() {
            if belongs_to_oracle(path, spec, &case.overlay, &states.candidate, fix) {
                oracle_files.insert(path);
            }
            fixed_files.insert(path);
        }
    }
    let changed_files = states.change.iter().flat_map(|change| change.touched());
    let hidden: BTreeSet<_> = changed_files
        .chain(fixed_files.difference(&oracle_files).copied())
        .filter(|path| case.overlay.get(path).is_some())
        .collect();

    let mut reasons = Vec::new();
    if !oracle_files.is_empty() {
        let message = format!("the fix changes the oracle's own {}", some_of(oracle_files));
        reasons.push(Code::FixEditsOracle.because(message));
    }
    if !hidden.is_empty() {
        let message = format!("private/oracle/ replaces the changed {}", some_of(hidden));
        reasons.push(Code::OverlayHidesChange.because(message));
    }
    reasons
}

/// Whether a file that a fix touches is one of the oracle's tests, or configures them.
fn belongs_to_oracle(
    path: &str,
    spec: &OracleSpec,
    overlay: &Tree,
    candidate: &Tree,
    fix: &Patched,
) -> bool {
    let trees = [candidate, &fix.tree];
    is_named_by_oracle(path, spec)
        || is_reachable_test(path, spec, overlay, trees)
        || changes_pytest_settings(path, spec, trees)
}

/// The files and folders that `tests` lists. For a WebAssembly guest it holds arguments instead.
fn listed_tests(spec: &OracleSpec) -> Vec<&str> {
    if spec.runtime == Runtime::Wasm {
        return Vec::new();
    }
    let tests = spec.tests.iter();
    tests.map(|test| normalize(test_path(test))).collect()
}

/// Whether the file is the oracle's program, its prebuilt guest, or a test that it lists.
fn is_named_by_oracle(path: &str, spec: &OracleSpec) -> bool {
    let is_program = spec.command.as_ref().is_some_and(|command| {
        let words = command.words();
        words.first().is_some_and(|word| normalize(word) == path)
    });
    let is_guest = spec.build.is_none() && spec.component.as_deref() == Some(path);
    is_program || is_guest || listed_tests(spec).contains(&path)
}

/// Whether the file looks like a test in one of the trees, and the oracle may run it.
fn is_reachable_test(path: &str, spec: &OracleSpec, overlay: &Tree, trees: [&Tree; 2]) -> bool {
    let listed = listed_tests(spec);
    let commands = spec.command.iter().chain(&spec.build);
    let mut words = commands.flat_map(|command| command.words());
    let is_reachable = listed.is_empty()
        || overlay.get(path).is_some()
        || listed.iter().any(|test| is_within(path, test))
        || words.any(|word| word == path);
    is_reachable && looks_like_test(path, &trees)
}

/// Whether the file is one of pytest's own, or says something else to pytest after the fix.
fn changes_pytest_settings(path: &str, spec: &OracleSpec, [before, after]: [&Tree; 2]) -> bool {
    if !matches!(spec.runtime, Runtime::Python | Runtime::Process) {
        return false;
    }
    let name = file_name(path);
    let settings = |tree: &Tree| pytest_sections(tree.get(path).map_or(&[], |entry| entry.bytes()));
    PYTEST_FILES.contains(&name)
        || (SHARED_FILES.contains(&name) && settings(before) != settings(after))
}
