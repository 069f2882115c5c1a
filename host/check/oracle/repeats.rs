//! Runs each state again, to find an oracle whose results vary.

use std::collections::BTreeSet;

use anyhow::Result;

use super::case_oracle::CaseOracle;
use super::proof::Proof;
use super::reason::{Code, Reason};
use crate::base::parallel::try_map;
use crate::base::text::list_first_few;
use crate::runner::{Cause, Trial};

/// Runs each state until it has run `repeat` times, counting the trial in `proof`, and reports the
/// first run that differs.
pub fn unstable(oracle: &CaseOracle, proof: &Proof, repeat: u64) -> Result<Option<Reason>> {
    let seeds: Vec<u64> = (1..repeat).collect();
    let messages = try_map(&seeds, oracle.jobs(), |&seed| {
        for (state, trial) in oracle.run_all_states(seed)? {
            if let Some(difference) = difference(&proof.trials[&state], &trial) {
                let run = seed + 1;
                return anyhow::Ok(Some(format!(
                    "on the {state} state, run {run} differs from the first in {difference}"
                )));
            }
        }
        Ok(None)
    })?;
    let first = messages.into_iter().flatten().next();
    Ok(first.map(|message| Code::Unstable.because(message)))
}

/// Describes how two trials of one state differ, if they do.
fn difference(first: &Trial, again: &Trial) -> Option<String> {
    if first.cause() != again.cause() {
        return Some(format!("how it ended: {}", again.explanation()));
    }
    // Which tests end before a crash or a timeout is a matter of timing.
    if matches!(first.cause(), Some(Cause::Crash | Cause::Time)) {
        return None;
    }
    let before = check_results(first);
    let after = check_results(again);
    let names: BTreeSet<&str> = before
        .symmetric_difference(&after)
        .map(|(name, _)| *name)
        .collect();
    (!names.is_empty()).then(|| list_first_few(names))
}

fn check_results(trial: &Trial) -> BTreeSet<(&str, u8)> {
    let checks = trial.checks.iter();
    checks
        .map(|check| (check.name.as_str(), check.status as u8))
        .collect()
}
