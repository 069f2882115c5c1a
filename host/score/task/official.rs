//! Gives the verdict of the benchmark that a task comes from, beside evalbox's own.
//!
//! The oracle reads its log by that benchmark's rules, so the verdict is whether it holds on all of
//! the agent's changes.

use std::collections::BTreeSet;

use super::{MAX_REASON_BYTES, MAX_WATCHED, WorkTrees};
use crate::base::text::head;
use crate::corpus::tree::Mode;
use crate::corpus::{Case, TreePath};
use crate::ledger::{Difference, OfficialVerdict};
use crate::runner::Trial;

/// The paths at which the oracle would see something else if no change were left out.
pub fn extra_changes(case: &Case, work: &WorkTrees) -> BTreeSet<TreePath> {
    let paths = work.counted.differences(work.whole).into_iter();
    let is_seen = |path: &&TreePath| case.overlay.get(path).is_none();
    paths.filter(is_seen).cloned().collect()
}

/// Whether a trial of the whole work stands for one without its `extra` changes too, because those
/// are files that nothing opened. Many agents leave a script with which they tried their work.
pub fn is_unaffected(trial: &Trial, work: &WorkTrees, extra: &BTreeSet<TreePath>) -> bool {
    let is_unopened_file = |path: &TreePath| {
        let entry = work.whole.get(path);
        entry.is_some_and(|it| it.mode() != Mode::Symlink) && !trial.opened.contains(path.as_str())
    };
    extra.len() <= MAX_WATCHED && extra.iter().all(is_unopened_file)
}

/// What the oracle did with an agent's work.
pub struct Trials<'a> {
    pub on_whole: &'a Trial,
    pub on_counted: &'a Trial,
    /// Whether the latter's log shows passes that the reference had confirmed, and it has not.
    pub has_unconfirmed: bool,
}

/// `is_solved` is evalbox's own verdict.
pub fn verdict(trials: &Trials, is_empty: bool, is_solved: bool) -> OfficialVerdict {
    let trial = trials.on_whole;
    let solved = trial.holds() && !is_empty;
    let difference = if is_empty {
        Difference::EmptyPatch
    } else if trial.holds() != trials.on_counted.holds() {
        Difference::ChangesLeftOut
    } else if trials.has_unconfirmed {
        Difference::UnconfirmedPasses
    } else {
        Difference::BrokenRule
    };
    OfficialVerdict {
        solved,
        reason: match is_empty {
            true => "the patch is empty".into(),
            false => head(&trial.explanation(), MAX_REASON_BYTES),
        },
        is_empty,
        has_log: trial.error.is_none(),
        failed: trial.failed().map(|check| check.name.clone()).collect(),
        difference: (solved != is_solved).then_some(difference),
    }
}
