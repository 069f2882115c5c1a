//! The cases and attempts of one run, as both pages embed them.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::digest::Digest;
use crate::corpus::history::{Dates, Introduced};
use crate::corpus::review::{Expected, Verdict};
use crate::corpus::{CaseId, GroundTruth, StratumId, TreePath};
use crate::ledger::{CaseDescription, CaseSnapshot, Measurement};
use crate::report::Evidence;
use crate::report::detail::{Details, FullRow, GradedAnswer, Output, Try, diff_paths};
use crate::report::outcome::{Outcome, Remark};

#[derive(Serialize)]
pub struct PageCase<'a> {
    id: &'a CaseId,
    stratum: &'a StratumId,
    ground_truth: GroundTruth,
    expected: Expected,
    is_open_ended: bool,
    introduced: Option<Introduced>,
    dates: Dates,
    #[serde(flatten)]
    snapshot: &'a CaseSnapshot,
    diff_paths: BTreeMap<&'a str, TreePath>,
    description: Option<&'a CaseDescription>,
}

#[derive(Serialize)]
pub struct PageRun<'a> {
    name: &'a str,
    /// By case, and then by repeat.
    attempts: Vec<PageAttempt<'a>>,
    answers: BTreeMap<Digest, PageAnswer<'a>>,
    outputs: &'a BTreeMap<Digest, Output>,
}

#[derive(Serialize)]
struct PageAnswer<'a> {
    #[serde(flatten)]
    answer: &'a GradedAnswer,
    diff_paths: BTreeMap<&'a str, TreePath>,
}

/// The fields of a [`FullRow`] that the page uses.
#[derive(Serialize)]
struct PageAttempt<'a> {
    case: &'a CaseId,
    repeat: u32,
    outcome: Outcome,
    remarks: Vec<Remark>,
    verdict: Option<Verdict>,
    answer: Option<Digest>,
    error: Option<&'a str>,
    repairs: Option<String>,
    cost: Option<String>,
    solved_official: Option<bool>,
    tries: &'a [Try],
    measurements: &'a [Measurement],
}

/// The cases that `details` covers.
pub fn page_cases<'a>(evidence: &'a Evidence, details: &'a Details) -> Vec<PageCase<'a>> {
    let lock = evidence.lock;
    let cases = details.snapshots.iter().map(|(id, snapshot)| {
        let case = &evidence.cases[id];
        PageCase {
            id,
            stratum: &case.locked.stratum,
            ground_truth: lock.strata[&case.locked.stratum].ground_truth,
            expected: case.expected(),
            is_open_ended: case.grading.iter().any(|grading| grading.open_ended),
            introduced: match lock.origin.older_defects.contains(id) {
                true => Some(Introduced::No),
                false => case.locked.introduced,
            },
            dates: case.locked.dates,
            snapshot,
            diff_paths: diff_paths(&snapshot.diff),
            description: details.descriptions.get(id),
        }
    });
    cases.collect()
}

impl<'a> PageRun<'a> {
    pub fn new(name: &'a str, evidence: &'a Evidence, details: &'a Details) -> Self {
        let answers = details.answers.iter().map(|(key, answer)| {
            let diff_paths = diff_paths(&answer.diff);
            (*key, PageAnswer { answer, diff_paths })
        });
        Self {
            name,
            attempts: details.rows(evidence).map(PageAttempt::from).collect(),
            answers: answers.collect(),
            outputs: &details.outputs,
        }
    }
}

impl<'a> From<FullRow<'a>> for PageAttempt<'a> {
    fn from(attempt: FullRow<'a>) -> Self {
        let row = attempt.row;
        Self {
            case: row.case,
            repeat: row.repeat,
            outcome: row.outcome,
            remarks: attempt.remarks,
            verdict: row.verdict,
            answer: row.answer,
            error: row.error,
            repairs: (!attempt.repairs.is_empty()).then(|| attempt.repairs.to_string()),
            cost: row.cost_usd.map(|cost| cost.to_string()),
            solved_official: attempt.solved_official,
            tries: attempt.tries,
            measurements: attempt.measurements,
        }
    }
}
