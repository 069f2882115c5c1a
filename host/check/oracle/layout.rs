//! Finds what is wrong with a case from which files its diffs and its overlay touch, before
//! anything runs.

use std::collections::BTreeSet;

use super::files::{OracleFiles, Role};
use super::reason::{Code, Reason};
use crate::base::text::list_first_few;
use crate::corpus::oracle_spec::{OracleSpec, support_globs};
use crate::corpus::path::file_name;
use crate::corpus::{Case, Patched, States};
use crate::runner::test_files::{PYTEST_FILES, is_test_file, looks_like_test};

/// Reports a wrong `support`, a fix that edits the oracle, and an overlay that replaces a changed
/// file.
pub fn reasons(case: &Case, spec: &OracleSpec, states: &States) -> Vec<Reason> {
    let files = OracleFiles::of_case(case, spec, states, &states.candidate);
    let mut oracle_files = BTreeSet::new();
    let mut fixed_files = BTreeSet::new();
    for fix in states.fixed.iter().chain(states.partly_fixed.values()) {
        for path in fix.patch.touched() {
            if belongs_to_oracle(path, &files, case, fix) {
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

    let mut reasons = Vec::from_iter(unmatched_support(case, spec, states));
    reasons.extend(support_covers_code(case, &files, states));
    if !oracle_files.is_empty() {
        let message = format!(
            "the fix changes the oracle's own {}",
            list_first_few(&oracle_files)
        );
        let mut reason = Code::FixEditsOracle.because(message);
        if oracle_files.iter().any(|path| files.is_declared(path)) {
            reason.hint += "; if that is the code under test, narrow `support`";
        }
        reasons.push(reason);
    }
    if !hidden.is_empty() {
        let message = format!(
            "private/oracle/ replaces the changed {}",
            list_first_few(hidden)
        );
        reasons.push(Code::OverlayHidesChange.because(message));
    }
    reasons
}

/// Whether a file that a fix touches is known to be the oracle's. Experiments decide the rest.
fn belongs_to_oracle(path: &str, files: &OracleFiles, case: &Case, fix: &Patched) -> bool {
    if files.is_declared(path) {
        return true;
    }
    // Source that the overlay replaces has a reason of its own.
    if case.overlay.get(path).is_some() {
        let trees = [&fix.tree, &case.overlay];
        return looks_like_test(path, &trees)
            || is_test_file(path, &case.overlay)
            || files.role(path) == Role::Hook;
    }
    let name = file_name(path);
    // Other manifests also say how to build the code, which a fix may have to change.
    let is_shared_with_pytest = ["pyproject.toml", "setup.cfg", "tox.ini"].contains(&name);
    let role = files.role(path);
    role == Role::Oracle
        || (role == Role::Support && files.is_in_reach(path) && looks_like_test(path, &[&fix.tree]))
        || PYTEST_FILES.contains(&name)
        || (is_shared_with_pytest && files.test_settings_differ(path, &fix.tree))
}

fn unmatched_support(case: &Case, spec: &OracleSpec, states: &States) -> Option<Reason> {
    let fixed = states.fixed.iter().map(|fix| &fix.tree);
    let trees = Vec::from_iter(fixed.chain([&states.candidate, &case.overlay]));
    let matches = |entry: &String| {
        let mut paths = trees.iter().flat_map(|tree| tree.paths());
        support_globs([entry]).is_ok_and(|globs| paths.any(|path| globs.is_match(path.as_str())))
    };
    let unmatched = list_first_few(spec.support.iter().filter(|entry| !matches(entry)));
    let message = format!("`support` lists {unmatched}, which matches no file");
    (!unmatched.is_empty()).then(|| Code::BadSupport.because(message))
}

/// The code under test is what `editable` names, or what a change and its fix both edit.
fn support_covers_code(case: &Case, files: &OracleFiles, states: &States) -> Option<Reason> {
    let is_covered = |path: &&str| files.is_declared(path);
    let editable = case.brief.editable.iter().map(|path| path.normalized());
    let mut covered: BTreeSet<&str> = editable.filter(is_covered).collect();
    let changed = states.change.iter().flat_map(|change| change.touched());
    let changed: BTreeSet<&str> = changed.map(|path| path.as_str()).collect();
    if states.fixed.is_some() && changed.iter().all(is_covered) {
        covered.extend(changed);
    }
    let mut all = states.candidate.paths().map(|path| path.as_str());
    if states.fixed.is_some() && all.all(|path| is_covered(&path)) {
        covered.extend(states.candidate.paths().map(|path| path.as_str()));
    }
    let message = format!(
        "`support` covers the code under test: {}",
        list_first_few(&covered)
    );
    (!covered.is_empty()).then(|| Code::BadSupport.because(message))
}
