//! Pairs the cases that are the same in two runs, and checks that the runs may be compared at all.

use std::collections::{BTreeMap, BTreeSet};

use super::CompareOptions;
use super::settings::{incomparable, under_test};
use crate::base::error::InputError;
use crate::base::text::{list_first_few, name_of};
use crate::corpus::{CaseId, StratumId};
use crate::ledger::lock::Lock;
use crate::report::{CaseEvidence, Evidence};

/// One case, as each of the two runs shows it.
pub(super) struct Pair<'a> {
    pub a: &'a CaseEvidence<'a>,
    pub b: &'a CaseEvidence<'a>,
}

/// The cases of two runs, paired up.
pub(super) struct Pairing<'a> {
    pub strata: BTreeMap<&'a StratumId, Vec<Pair<'a>>>,
    /// The cases that are in no pair, each with the reason.
    pub left_out: BTreeMap<CaseId, &'static str>,
    /// What differs between the two locks.
    pub under_test: Vec<String>,
}

/// What came of trying to pair one case.
enum Paired<'a> {
    Both(Pair<'a>),
    LeftOut(&'static str),
    DifferentGraders,
}

impl<'a> Pairing<'a> {
    pub fn new(
        a: &'a Evidence,
        b: &'a Evidence,
        terms: &CompareOptions,
    ) -> Result<Self, InputError> {
        let strata = strata_to_compare(a.lock, b.lock, &terms.strata)?;
        let mut pairing = Self {
            under_test: under_test(a.lock, b.lock, &strata, &terms.vary)?,
            strata: strata.into_iter().map(|id| (id, Vec::new())).collect(),
            left_out: BTreeMap::new(),
        };
        let mut differently_graded = BTreeSet::new();
        let only_in_b = b
            .cases
            .values()
            .filter(|case| !a.cases.contains_key(case.id));
        for case in a.cases.values().chain(only_in_b) {
            let Some(pairs) = pairing.strata.get_mut(&case.locked.stratum) else {
                continue;
            };
            match pair_case(a, b, case.id) {
                Paired::Both(pair) => pairs.push(pair),
                Paired::LeftOut(reason) => {
                    tracing::debug!(case = ?case.id, reason, "leaving a case out");
                    pairing.left_out.insert(case.id.clone(), reason);
                }
                Paired::DifferentGraders => {
                    differently_graded.insert(case.id);
                }
            }
        }
        if !differently_graded.is_empty() {
            let error = incomparable(&format!(
                "another grader graded {}",
                list_first_few(differently_graded)
            ));
            return Err(error.hint("`evalbox regrade` both with the same grader"));
        }
        if pairing.strata.values().all(Vec::is_empty) {
            let error = incomparable("no case is the same in both");
            return Err(error.hint("`evalbox regrade` both if only the cases' answers were edited"));
        }
        Ok(pairing)
    }
}

/// Returns the `chosen` strata, or all if none is chosen. Both runs must have each of them, with
/// the same ground truth.
fn strata_to_compare<'a>(
    a: &'a Lock,
    b: &'a Lock,
    chosen: &[StratumId],
) -> Result<Vec<&'a StratumId>, InputError> {
    let mut ids: BTreeSet<&StratumId> = a.strata.keys().chain(b.strata.keys()).collect();
    if let Some(unknown) = chosen.iter().find(|id| !ids.contains(id)) {
        return Err(InputError::unknown("stratum", unknown, ids));
    }
    if !chosen.is_empty() {
        ids.retain(|id| chosen.contains(id));
    }
    for &id in &ids {
        let reason = match (a.strata.get(id), b.strata.get(id)) {
            (Some(in_a), Some(in_b)) if in_a.ground_truth == in_b.ground_truth => continue,
            (Some(in_a), Some(in_b)) => format!(
                "the ground truth of `{id}` is {} in A, and {} in B",
                name_of(&in_a.ground_truth),
                name_of(&in_b.ground_truth)
            ),
            (Some(_), None) => format!("only A has the stratum `{id}`"),
            (None, _) => format!("only B has the stratum `{id}`"),
        };
        return Err(incomparable(&reason).hint("--stratum names those to compare"));
    }
    Ok(ids.into_iter().collect())
}

fn pair_case<'a>(run_a: &'a Evidence, run_b: &'a Evidence, id: &CaseId) -> Paired<'a> {
    let Some(a) = run_a.cases.get(id) else {
        return Paired::LeftOut("only B has it");
    };
    let Some(b) = run_b.cases.get(id) else {
        return Paired::LeftOut("only A has it");
    };
    let use_locked_answers = !run_a.is_regraded && !run_b.is_regraded;
    if !was_tried(a) || !was_tried(b) {
        Paired::LeftOut("a run has no result for it")
    } else if a.grader() != b.grader() {
        Paired::DifferentGraders
    } else if a.identity(use_locked_answers) != b.identity(use_locked_answers) {
        Paired::LeftOut("it was edited")
    } else {
        Paired::Both(Pair { a, b })
    }
}

/// A case that only met a failing provider is paired too, and then bears on no rate.
pub(super) fn was_tried(case: &CaseEvidence) -> bool {
    case.attempts.iter().any(|attempt| {
        attempt.is_graded() || attempt.has_failed() || attempt.state.is_failed_by_provider()
    })
}
