//! Finds the proxy's journals in a run directory, and recovers what a killed try had spent.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::digest::Digest;
use crate::executor::{Executor, journalled_spend};
use crate::isolate::sandbox::interrupted;
use crate::ledger::{AttemptId, AttemptStatus, Ended, History, RunDir};

const REPLIES: &str = "replies";

/// Where the replies that an attempt has bought are kept, until it has a result.
fn journal_path(run: &RunDir, attempt: &AttemptId) -> PathBuf {
    let name = Digest::of_json(attempt);
    run.path.join(REPLIES).join(format!("{name}.jsonl"))
}

/// The executor for the try whose record is `ended`.
pub(super) fn with_journal(executor: &Executor, run: &RunDir, ended: &Ended) -> Executor {
    executor.with_journal(journal_path(run, &ended.attempt), ended.try_number)
}

/// Removes the journal of a try that is on record, unless a signal cut it short. A try that follows
/// a failure must ask the model afresh, since a reply may have been the cause.
pub(super) fn remove_unless_stopped(run: &RunDir, ended: &Ended) {
    if !(ended.status == AttemptStatus::Interrupted && interrupted()) {
        let _ = fs::remove_file(journal_path(run, &ended.attempt));
    }
}

/// Adds what its journal shows to the record of a try that a kill left open. The try is still
/// charged at least its reservation.
pub(super) fn recover_spend(run: &RunDir, ended: &mut Ended) {
    let path = journal_path(run, &ended.attempt);
    let Some(mut spend) = journalled_spend(&path, ended.try_number) else {
        return;
    };
    spend.charged_usd = spend.charged_usd.max(ended.spend.charged_usd);
    // A simulated developer's calls are in no journal.
    if run.lock.developer.is_some() {
        spend.cost_usd = None;
        spend.cold_cost_usd = None;
    }
    ended.spend = spend;
}

/// Removes the journals of attempts that were not interrupted. A kill can leave one behind.
pub(super) fn remove_stale(run: &RunDir, history: &History) {
    let Ok(entries) = run.path.join(REPLIES).read_dir() else {
        return;
    };
    let needed: BTreeSet<_> = history
        .attempt_states()
        .filter(|(.., state)| {
            state.open_reservation.is_some() || state.status == Some(AttemptStatus::Interrupted)
        })
        .map(|(attempt, ..)| journal_path(run, &attempt))
        .collect();
    for path in entries.flatten().map(|entry| entry.path()) {
        if !needed.contains(&path) {
            let _ = fs::remove_file(path);
        }
    }
}

/// Removes the folder of journals if it is empty.
pub(super) fn remove_folder(run: &Path) {
    let _ = fs::remove_dir(run.join(REPLIES));
}
