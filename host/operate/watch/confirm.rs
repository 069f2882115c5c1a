//! Runs drifting cases again, to tell a real change from chance.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use tracing::info;

use super::Watch;
use super::drift::{Drift, Observations, Observed, drifts};
use super::record::{DriftStatus, Record, Sighting};
use super::store::Confirmation;
use crate::base::error::InputError;
use crate::base::money::Usd;
use crate::corpus::{CaseId, Selection};
use crate::isolate::sandbox::interrupted;
use crate::ledger::lock::Ceiling;
use crate::ledger::{RunDir, Verification};
use crate::run::{RunRequest, read};

/// The evidence for one drift so far, including the first run.
#[derive(Clone, Copy)]
struct Tally {
    /// How many runs showed the drift.
    seen: u32,
    /// How many runs gave a result for its case.
    observations: u32,
    /// False if more cases drifted than are rerun, and this one is beyond that limit.
    may_be_rerun: bool,
}

impl Tally {
    /// Whether the drift is not confirmed yet, but could be by the reruns that are left.
    fn is_undecided(self, reruns_left: u32, threshold: u32) -> bool {
        self.may_be_rerun && self.seen < threshold && self.seen + reruns_left >= threshold
    }

    fn standing(self, reruns: u32, threshold: u32) -> DriftStatus {
        let reruns_without_result = reruns + 1 - self.observations;
        if self.seen >= threshold {
            DriftStatus::Confirmed
        } else if !self.may_be_rerun {
            DriftStatus::NotRerun
        } else if self.seen + reruns_without_result >= threshold {
            DriftStatus::RerunsGaveNoResult
        } else {
            DriftStatus::NotReproduced
        }
    }
}

impl Watch<'_> {
    /// Reruns the drifting cases until each drift is confirmed or cannot be, and notes the results
    /// in `record`. The reruns may spend only what is left of the ceilings.
    pub(super) fn confirm_drift(
        &self,
        record: &mut Record,
        baseline: &Observations,
        mut request: RunRequest,
        first_run: &RunDir,
    ) -> Result<()> {
        let Confirmation {
            reruns,
            threshold,
            max_cases,
        } = self.store.settings.confirmation;
        let mut tallies = first_tallies(baseline, &record.cases, max_cases);
        record.systemic = tallies.values().any(|tally| !tally.may_be_rerun);
        let mut charged = deduct_charges(&mut request.ceiling, first_run)?;
        for round in 1..=reruns {
            let undecided: BTreeSet<_> = tallies
                .iter()
                .filter(|(_, tally)| tally.is_undecided(reruns - round + 1, threshold))
                .map(|(drift, _)| drift.case_id.clone())
                .collect();
            if undecided.is_empty() || interrupted() {
                break;
            }
            info!(round, cases = ?undecided, "rerunning the cases that drifted");
            request.selection = Selection {
                cases: undecided.into_iter().collect(),
                ..Selection::default()
            };
            let name = format!("{}.rerun-{round}", record.run_id);
            let run = self.carry_out(request.clone(), &name, record.built_in_grader())?;
            charged += deduct_charges(&mut request.ceiling, &run)?;
            let (observed, _) = Observed::from_run(&read::evidence(&run, None)?);
            let seen_again = drifts(baseline, &observed);
            for (drift, tally) in &mut tallies {
                if observed.contains_key(&drift.case_id) {
                    tally.observations += 1;
                    tally.seen += u32::from(seen_again.contains(drift));
                }
            }
        }
        record.charged_usd = charged.to_string();
        for (drift, tally) in tallies {
            record.drift.push(Sighting {
                fingerprint: drift.fingerprint(),
                standing: tally.standing(reruns, threshold),
                drift,
                seen: tally.seen,
                observations: tally.observations,
            });
        }
        Ok(())
    }
}

/// Starts a tally for each drift of the first run. Only the first `max_cases` cases are rerun.
fn first_tallies(
    baseline: &Observations,
    observed: &Observations,
    max_cases: usize,
) -> BTreeMap<Drift, Tally> {
    let found = drifts(baseline, observed);
    let drifting: BTreeSet<&CaseId> = found.iter().map(|drift| &drift.case_id).collect();
    let to_rerun: BTreeSet<_> = drifting.into_iter().take(max_cases).collect();
    let start = |drift: &Drift| {
        let tally = Tally {
            seen: 1,
            observations: 1,
            may_be_rerun: to_rerun.contains(&drift.case_id),
        };
        (drift.clone(), tally)
    };
    found.iter().map(start).collect()
}

/// Takes what `run` was charged off the ceilings, and returns that amount.
fn deduct_charges(ceiling: &mut Ceiling, run: &RunDir) -> Result<Usd, InputError> {
    let history = run.history(Verification::ParseOnly, |_| {})?;
    let charged = history.committed(None);
    if let Some(left) = &mut ceiling.run_usd {
        *left = left.saturating_sub(charged);
    }
    for (id, left) in &mut ceiling.strata_usd {
        *left = left.saturating_sub(history.committed(Some(id)));
    }
    Ok(charged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drift_is_confirmed_when_two_of_three_runs_show_it() {
        for (seen, observations, may_be_rerun, standing) in [
            (2, 2, true, DriftStatus::Confirmed),
            (2, 3, true, DriftStatus::Confirmed),
            (1, 3, true, DriftStatus::NotReproduced),
            (1, 2, true, DriftStatus::RerunsGaveNoResult),
            (1, 1, false, DriftStatus::NotRerun),
        ] {
            let tally = Tally {
                seen,
                observations,
                may_be_rerun,
            };
            assert_eq!(tally.standing(2, 2), standing, "{seen} of {observations}");
        }
    }

    #[test]
    fn a_case_is_rerun_only_while_that_could_confirm_its_drift() {
        for (seen, reruns_left, may_be_rerun, is_undecided) in [
            (1, 2, true, true),
            (1, 1, true, false),
            (3, 2, true, false),
            (1, 2, false, false),
        ] {
            let tally = Tally {
                seen,
                observations: seen,
                may_be_rerun,
            };
            assert_eq!(tally.is_undecided(reruns_left, 3), is_undecided);
        }
    }
}
