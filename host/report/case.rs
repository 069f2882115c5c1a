//! The figures of one case. It is one cluster at most, so they are counts with no interval.

use std::collections::BTreeMap;

use serde::Serialize;

use super::evidence::{CaseEvidence, Cases};
use super::metric::{Metric, View};
use super::usage::{Attempts, Usage};
use crate::corpus::review::{Grade, Verdict};
use crate::score::review::account::Findings;

#[derive(Debug, Serialize)]
pub struct CaseReport {
    pub family: Option<String>,
    pub expected: Option<Verdict>,
    pub attempts: Attempts,
    pub verdicts: BTreeMap<Verdict, u64>,
    /// Of a task: how many attempts solved it.
    pub solved: Option<u64>,
    pub matched: u64,
    pub missed: u64,
    pub referred: u64,
    /// How many attempts matched each.
    pub root_causes: BTreeMap<String, u64>,
    pub found_sometimes: Vec<String>,
    pub findings: Findings,
    /// The share of answers that give the commonest verdict; null with fewer than two.
    pub verdict_stability: Option<f64>,
    /// The same, for the set of root causes matched.
    pub finding_stability: Option<f64>,
    #[serde(flatten)]
    pub usage: Usage,
}

pub(super) fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, u64> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

fn commonest<T>(counts: &BTreeMap<T, u64>) -> Option<f64> {
    let all = Some(counts.values().sum::<u64>()).filter(|all| *all > 1)?;
    Some(*counts.values().max()? as f64 / all as f64)
}

impl CaseReport {
    pub fn of(case: &CaseEvidence) -> Self {
        let alone = Cases(vec![case]);
        let accounts = || case.attempts.iter().flat_map(|attempt| &attempt.account);
        let total = |grade| accounts().map(|account| account.required(grade)).sum();
        let verdicts = tally(case.attempts.iter().filter_map(|attempt| attempt.verdict()));
        let sets = tally(accounts().map(|account| {
            account
                .entries
                .iter()
                .map(|entry| entry.grade == Grade::Matched)
                .collect::<Vec<_>>()
        }));
        Self {
            family: case.locked.family.clone(),
            expected: case.expected(),
            attempts: Attempts::of(&alone),
            solved: case
                .expected()
                .is_none()
                .then(|| Metric::Solved.of_case(View::Observed, case).hits),
            matched: total(Grade::Matched),
            missed: total(Grade::Missed),
            referred: total(Grade::Referred),
            root_causes: case
                .found()
                .map(|(name, count)| (name.to_owned(), count.hits))
                .collect(),
            found_sometimes: case
                .found()
                .filter(|(_, count)| (1..count.of).contains(&count.hits))
                .map(|(name, _)| name.to_owned())
                .collect(),
            findings: accounts().map(|account| account.findings).sum(),
            verdict_stability: commonest(&verdicts),
            finding_stability: commonest(&sets).filter(|_| !case.causes().is_empty()),
            verdicts,
            usage: Usage::of(&alone),
        }
    }
}
