//! The figures of one case. A case is at most one cluster, so they are counts with no interval.

use std::collections::BTreeMap;

use serde::Serialize;

use super::evidence::{Attempt, CaseEvidence, Cases};
use super::metric::{Metric, View};
use super::outcome::Outcome;
use super::tasks::{AttemptFlag, flags};
use super::usage::{Attempts, Usage, tally};
use crate::corpus::history::{Dates, Introduced};
use crate::corpus::review::{Expected, Grade, Verdict};
use crate::score::review::account::{FindingCounts, ReviewScore};

/// One case's part of a report, summed over its attempts.
#[derive(Debug, Serialize)]
pub struct CaseReport {
    pub family: Option<String>,
    pub expected: Expected,
    /// How its defect came with its change, if the case declares that or it is found to be older.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub introduced: Option<Introduced>,
    #[serde(skip_serializing_if = "Dates::is_empty")]
    pub dates: Dates,
    pub attempts: Attempts,
    /// How many attempts were right in every respect.
    pub right: usize,
    /// How often each verdict was given.
    pub verdicts: BTreeMap<Verdict, u64>,
    /// For a task, how many attempts solved it.
    pub solved: Option<u64>,
    /// The same by the rules of the task's benchmark, if it has such rules.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub solved_official: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<AttemptFlag>,
    pub matched: u64,
    pub missed: u64,
    pub referred: u64,
    /// How many attempts matched each root cause.
    pub root_causes: BTreeMap<String, u64>,
    /// The root causes that some attempts matched and others did not.
    pub found_sometimes: Vec<String>,
    pub findings: FindingCounts,
    /// The share of answers that give the commonest verdict. It needs at least two answers.
    pub verdict_stability: Option<f64>,
    /// The share of answers that match the commonest set of root causes.
    pub finding_stability: Option<f64>,
    #[serde(flatten)]
    pub usage: Usage,
}

impl CaseReport {
    pub fn new(case: &CaseEvidence) -> Self {
        let alone = Cases(vec![case]);
        let total = |grade| case.accounts().map(|account| account.required(grade)).sum();
        let verdicts = tally(case.attempts.iter().filter_map(|attempt| attempt.verdict()));
        let match_patterns = tally(case.accounts().map(match_pattern));
        let mut root_causes = BTreeMap::new();
        let mut found_sometimes = Vec::new();
        for (name, count) in case.match_counts() {
            root_causes.insert(name.to_owned(), count.hits);
            if 0 < count.hits && count.hits < count.total {
                found_sometimes.push(name.to_owned());
            }
        }
        let is_right = |attempt: &&Attempt| Outcome::new(case, attempt) == Outcome::Right;
        let is_task = case.expected().is_task();
        Self {
            family: case.locked.family.clone(),
            expected: case.expected(),
            introduced: case.locked.introduced,
            dates: case.locked.dates,
            attempts: Attempts::new(&alone),
            right: case.attempts.iter().filter(is_right).count(),
            solved: is_task.then(|| Metric::Solved.count_case(View::Observed, case).hits),
            solved_official: super::official::solved_attempts(case),
            flags: flags(case),
            matched: total(Grade::Matched),
            missed: total(Grade::Missed),
            referred: total(Grade::Referred),
            root_causes,
            found_sometimes,
            findings: case.accounts().map(|account| account.findings).sum(),
            verdict_stability: commonest_share(&verdicts),
            finding_stability: commonest_share(&match_patterns)
                .filter(|_| !case.causes().is_empty()),
            verdicts,
            usage: Usage::new(&alone),
        }
    }
}

/// For each root cause, whether the answer matched it.
fn match_pattern(account: &ReviewScore) -> Vec<bool> {
    account
        .entries
        .iter()
        .map(|entry| entry.grade == Grade::Matched)
        .collect()
}

/// The commonest value's share of a tally, or `None` with fewer than two observations.
fn commonest_share<T>(counts: &BTreeMap<T, u64>) -> Option<f64> {
    let total: u64 = counts.values().sum();
    let commonest = *counts.values().max()?;
    (total > 1).then(|| commonest as f64 / total as f64)
}
