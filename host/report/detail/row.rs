//! One attempt, as a row of the CSV, an entry of the JSON and a cell of the page.

use serde::Serialize;

use super::Details;
use super::answer::answer_key;
use super::tries::Try;
use crate::base::digest::Digest;
use crate::base::money::Usd;
use crate::corpus::review::{Expected, Grade, Verdict};
use crate::corpus::{CaseId, StratumId};
use crate::ledger::{AttemptId, AttemptStatus, FailureKind, Measurement, Repairs};
use crate::report::evidence::{Attempt, CaseEvidence, Evidence};
use crate::report::official;
use crate::report::outcome::{Outcome, Remark, remarks};

/// The first columns of the CSV.
#[derive(Debug, Serialize)]
pub struct Row<'a> {
    pub stratum: &'a StratumId,
    pub case: &'a CaseId,
    pub repeat: u32,
    pub outcome: Outcome,
    /// `None` if it was never tried.
    pub status: Option<AttemptStatus>,
    pub kind: Option<FailureKind>,
    pub expected: Expected,
    pub verdict: Option<Verdict>,
    pub solved: Option<bool>,
    pub matched: Option<u64>,
    pub missed: Option<u64>,
    pub referred: Option<u64>,
    pub false_positives: Option<u64>,
    pub seconds: Option<f64>,
    pub cost_usd: Option<Usd>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// The key of its entry in `answers`.
    pub answer: Option<Digest>,
    /// Why it failed, or was not graded.
    #[serde(rename = "trouble")]
    pub error: Option<&'a str>,
}

/// All that is known of one attempt.
#[derive(Debug, Serialize)]
pub struct FullRow<'a> {
    #[serde(flatten)]
    pub row: Row<'a>,
    /// The verdict by the rules of the task's benchmark, if it has such rules.
    pub solved_official: Option<bool>,
    pub remarks: Vec<Remark>,
    pub tries: &'a [Try],
    pub measurements: &'a [Measurement],
    /// What it took to read its answer. Only the text for people shows this.
    #[serde(skip)]
    pub repairs: &'a Repairs,
}

impl Details {
    /// Returns a row for each attempt at the cases that these details cover.
    pub fn rows<'a>(&'a self, evidence: &'a Evidence) -> impl Iterator<Item = FullRow<'a>> {
        let cases = evidence.cases.values();
        let cases = cases.filter(|case| self.snapshots.contains_key(case.id));
        cases.flat_map(move |case| {
            (1..)
                .zip(&case.attempts)
                .map(move |(repeat, attempt)| self.row(case, repeat, attempt))
        })
    }

    fn row<'a>(&'a self, case: &'a CaseEvidence, repeat: u32, attempt: &'a Attempt) -> FullRow<'a> {
        let id = AttemptId {
            case: case.id.clone(),
            repeat,
        };
        let account = attempt.account.as_ref();
        let required = |grade| account.map(|account| account.required(grade));
        let answer = attempt
            .state
            .answer
            .map(|stdout| answer_key(case.id, stdout));
        let row = Row {
            stratum: &case.locked.stratum,
            case: case.id,
            repeat,
            outcome: Outcome::new(case, attempt),
            status: attempt.status(),
            kind: attempt.failure_kind(),
            expected: case.expected(),
            verdict: attempt.verdict(),
            solved: attempt.solution.as_ref().map(|solution| solution.solved),
            matched: required(Grade::Matched),
            missed: required(Grade::Missed),
            referred: required(Grade::Referred),
            false_positives: account.map(|account| account.findings.false_positives()),
            seconds: attempt.duration_ms.map(|millis| millis as f64 / 1e3),
            cost_usd: attempt.used.cost,
            input_tokens: attempt.used.tokens.input_tokens,
            output_tokens: attempt.used.tokens.output_tokens,
            // A try that crashed may have printed the same as another that completed.
            answer: answer.filter(|key| {
                attempt.status() == Some(AttemptStatus::Completed) && self.answers.contains_key(key)
            }),
            error: self.errors.get(&id).map(String::as_str),
        };
        FullRow {
            row,
            solved_official: official::verdict(case, attempt),
            remarks: remarks(case, attempt),
            tries: self.tries.get(&id).map_or(&[], Vec::as_slice),
            measurements: self.measurements.get(&id).map_or(&[], Vec::as_slice),
            repairs: &attempt.repairs,
        }
    }
}
