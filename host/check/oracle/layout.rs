//! Faults that show in which files the diffs and the overlay touch, before anything runs.

use super::reason::{Code, Reason};
use crate::base::text::some_of;
use crate::corpus::oracle_spec::{OracleSpec, Runtime, test_path};
use crate::corpus::path::{file_name, is_within, normalize};
use crate::corpus::tree::Tree;
use crate::corpus::{Case, Patched, States};
use crate::runner::test_files::{PYTEST_FILES, looks_like_test, pytest_sections};

/// Files of which only pytest's own sections configure the oracle.
const SHARED_FILES: [&str; 3] = ["pyproject.toml", "setup.cfg", "tox.ini"];

pub fn reasons(case: &Case, spec: &OracleSpec, states: &States) -> Vec<Reason> {
    let mut reasons = Vec::new();
    let fixes = || states.fixed.iter().chain(states.partly_fixed.values());
    let edited = fixes().flat_map(|fix| {
        let touched = fix.patch.touched().into_iter();
        touched.filter(move |path| is_oracles(path, case, spec, &states.candidate, fix))
    });
    let edited: std::collections::BTreeSet<_> = edited.collect();
    if !edited.is_empty() {
        let message = format!("the fix changes the oracle's own {}", some_of(&edited));
        reasons.push(Code::FixEditsOracle.because(message));
    }
    let by_change = states.change.iter().flat_map(|change| change.touched());
    let by_fixes = fixes().flat_map(|fix| fix.patch.touched());
    let touched = by_change.chain(by_fixes.filter(|path| !edited.contains(path)));
    let hidden: std::collections::BTreeSet<_> = touched
        .filter(|path| case.overlay.get(path).is_some())
        .collect();
    if !hidden.is_empty() {
        let message = format!("private/oracle/ replaces the changed {}", some_of(hidden));
        reasons.push(Code::OverlayHidesChange.because(message));
    }
    reasons
}

/// Whether a file that `fix` touches is one of the oracle's tests, or configures them.
fn is_oracles(path: &str, case: &Case, spec: &OracleSpec, before: &Tree, fix: &Patched) -> bool {
    let name = file_name(path);
    let tests = || spec.tests.iter().map(|test| normalize(test_path(test)));
    let commands = spec.command.iter().chain(&spec.build);
    let words: Vec<String> = commands.flat_map(|command| command.words()).collect();
    let is_program = spec.command.as_ref().is_some_and(|command| {
        let words = command.words();
        words.first().is_some_and(|word| normalize(word) == path)
    });
    let names_files = spec.runtime != Runtime::Wasm && !spec.tests.is_empty();
    let reaches_test = !names_files
        || case.overlay.get(path).is_some()
        || tests().any(|test| is_within(path, test))
        || words.iter().any(|word| word == path);
    let uses_pytest = matches!(spec.runtime, Runtime::Python | Runtime::Process);
    let section = |tree: &Tree| pytest_sections(tree.get(path).map_or(&[], |entry| entry.bytes()));
    is_program
        || (names_files && tests().any(|test| test == path))
        || (spec.build.is_none() && spec.component.as_deref() == Some(path))
        || (reaches_test && looks_like_test(path, &[before, &fix.tree]))
        || (uses_pytest && PYTEST_FILES.contains(&name))
        || (uses_pytest && SHARED_FILES.contains(&name) && section(before) != section(&fix.tree))
}
