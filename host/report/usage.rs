//! Counts how attempts ended, and the money, tokens and time that they took.

use std::collections::BTreeMap;

use serde::Serialize;

use super::evidence::Cases;
use crate::base::mean;
use crate::base::money::{Tokens, Usd};
use crate::ledger::{AttemptStatus, FailureKind};

/// How many attempts were planned, and how they ended.
#[derive(Debug, Clone, Serialize)]
pub struct Attempts {
    pub planned: u64,
    pub completed: u64,
    /// The attempts that did not complete, by the status of their last try.
    pub failed: BTreeMap<AttemptStatus, u64>,
    /// The causes of those failures, where they are known.
    pub failed_by_kind: BTreeMap<FailureKind, u64>,
    /// How many of them are the model provider's failures. These have no result, and are in no rate.
    #[serde(skip_serializing_if = "is_zero")]
    pub failed_by_provider: u64,
    /// `failed` without the provider's failures, and split by kind. Only the text for people shows this.
    #[serde(skip)]
    pub failed_otherwise_by_status: BTreeMap<(AttemptStatus, Option<FailureKind>), u64>,
    /// Completed attempts that have no grade. They are left out of every rate that needs one.
    pub ungraded: u64,
    /// Calls of the executor, including repeated ones.
    pub tries: u64,
}

/// What some attempts used.
#[derive(Debug, Serialize)]
pub struct Usage {
    /// What counts against the ceiling.
    pub charged_usd: Usd,
    /// The cost of the tries whose cost is known, or `None` if there are none.
    pub cost_usd: Option<Usd>,
    /// What they would have cost without a prompt cache.
    pub cold_cost_usd: Option<Usd>,
    pub tokens: Tokens,
    /// The durations of the completed attempts, or `None` if there are none.
    pub latency_seconds: Option<Latency>,
}

/// A summary of durations, in seconds. The percentiles are by nearest rank.
#[derive(Debug, Serialize)]
pub struct Latency {
    pub mean: f64,
    pub median: f64,
    pub p95: f64,
    pub max: f64,
}

/// Counts how often each value occurs.
pub(super) fn tally<T: Ord>(values: impl Iterator<Item = T>) -> BTreeMap<T, u64> {
    let mut counts = BTreeMap::new();
    for value in values {
        *counts.entry(value).or_default() += 1;
    }
    counts
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Attempts {
    /// How many attempts did not complete, apart from those that the provider failed.
    pub fn failed_otherwise(&self) -> u64 {
        self.failed.values().sum::<u64>() - self.failed_by_provider
    }

    pub fn new(cases: &Cases) -> Self {
        let mut failed = tally(cases.attempts().filter_map(|attempt| attempt.status()));
        let completed = failed.remove(&AttemptStatus::Completed).unwrap_or(0);
        let graded = cases
            .attempts()
            .filter(|attempt| attempt.is_graded())
            .count();
        let otherwise = cases
            .attempts()
            .filter(|attempt| !attempt.state.is_failed_by_provider())
            .filter_map(|attempt| Some((attempt.status()?, attempt.failure_kind())))
            .filter(|(status, _)| *status != AttemptStatus::Completed);
        Self {
            failed_otherwise_by_status: tally(otherwise),
            planned: cases.attempts().count() as u64,
            completed,
            failed,
            failed_by_kind: tally(
                cases
                    .attempts()
                    .filter_map(|attempt| attempt.failure_kind()),
            ),
            failed_by_provider: cases
                .attempts()
                .filter(|attempt| attempt.state.is_failed_by_provider())
                .count() as u64,
            ungraded: completed - graded as u64,
            tries: cases
                .attempts()
                .map(|attempt| u64::from(attempt.state.tries))
                .sum(),
        }
    }
}

impl Usage {
    pub fn new(cases: &Cases) -> Self {
        let used = cases.used();
        let durations = cases
            .attempts()
            .filter(|attempt| attempt.status() == Some(AttemptStatus::Completed))
            .filter_map(|attempt| attempt.duration_ms);
        Self {
            charged_usd: used.charged,
            cost_usd: used.cost,
            cold_cost_usd: used.cold_cost,
            tokens: used.tokens,
            latency_seconds: Latency::from_millis(durations.collect()),
        }
    }
}

impl Latency {
    fn from_millis(mut durations: Vec<u64>) -> Option<Self> {
        durations.sort_unstable();
        let seconds = |millis: &u64| *millis as f64 / 1e3;
        let percentile =
            |percent: usize| seconds(&durations[(durations.len() * percent).div_ceil(100) - 1]);
        Some(Self {
            mean: mean(durations.iter().map(seconds))?,
            median: percentile(50),
            p95: percentile(95),
            max: percentile(100),
        })
    }
}
