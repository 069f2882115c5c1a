//! Shows each attempt in full: what the executor answered, and why it got its grade.

mod answer;
mod row;
mod text;
mod tries;

use std::collections::BTreeMap;

use serde::Serialize;

pub use self::answer::{GradedAnswer, answer_key, diff_paths};
pub use self::row::FullRow;
pub use self::tries::{Output, Try};
use crate::base::digest::Digest;
use crate::corpus::CaseId;
use crate::ledger::{AttemptId, CaseSnapshot, Descriptions, Measurement};

/// The answers and cases behind a report's figures, for some or all of a run's cases.
#[derive(Debug, Default)]
pub struct Details {
    /// The cases that it covers. One that was never graded has an empty snapshot.
    pub snapshots: BTreeMap<CaseId, CaseSnapshot>,
    /// An older run may have none.
    pub descriptions: Descriptions,
    /// The answers by [`answer_key`], so that one which was given many times is held once.
    pub answers: BTreeMap<Digest, GradedAnswer>,
    /// Why each of these attempts failed, or was not graded.
    pub errors: BTreeMap<AttemptId, String>,
    pub tries: BTreeMap<AttemptId, Vec<Try>>,
    /// What those tries wrote, by its digest.
    pub outputs: BTreeMap<Digest, Output>,
    pub measurements: BTreeMap<AttemptId, Vec<Measurement>>,
}

/// The JSON of `report --case`.
#[derive(Serialize)]
pub struct AttemptsJson<'a> {
    attempts: Vec<FullRow<'a>>,
    cases: &'a BTreeMap<CaseId, CaseSnapshot>,
    descriptions: &'a Descriptions,
    answers: &'a BTreeMap<Digest, GradedAnswer>,
    outputs: &'a BTreeMap<Digest, Output>,
}

impl Details {
    pub fn json<'a>(&'a self, evidence: &'a super::Evidence) -> AttemptsJson<'a> {
        AttemptsJson {
            attempts: self.rows(evidence).collect(),
            cases: &self.snapshots,
            descriptions: &self.descriptions,
            answers: &self.answers,
            outputs: &self.outputs,
        }
    }
}
