//! How attempts ended, and what they took.

use std::collections::BTreeMap;

use serde::Serialize;

use super::case::tally;
use super::evidence::Cases;
use crate::base::mean;
use crate::base::money::{Tokens, Usd};
use crate::ledger::{AttemptStatus, FailureKind};

#[derive(Debug, Clone, Serialize)]
pub struct Attempts {
    pub planned: u64,
    pub completed: u64,
    /// By the status of each attempt's last try.
    pub failed: BTreeMap<AttemptStatus, u64>,
    /// What lay behind those failures, where that is known.
    pub failed_by_kind: BTreeMap<FailureKind, u64>,
    /// Completed, with no grade. They are in no rate that needs one.
    pub ungraded: u64,
    /// Calls of the executor, those that were repeated included.
    pub tries: u64,
}

#[derive(Debug, Serialize)]
pub struct Usage {
    pub charged_usd: Usd,
    /// Of the tries whose cost is known; null if none is.
    pub cost_usd: Option<Usd>,
    /// Had no request hit a prompt cache.
    pub cold_cost_usd: Option<Usd>,
    pub tokens: Tokens,
    /// Of completed attempts; null if there is none.
    pub latency_seconds: Option<Latency>,
}

#[derive(Debug, Serialize)]
pub struct Latency {
    pub mean: f64,
    /// These are by nearest rank.
    pub median: f64,
    pub p95: f64,
    pub max: f64,
}

impl Attempts {
    pub fn of(cases: &Cases) -> Self {
        let mut failed = tally(cases.attempts().filter_map(|attempt| attempt.status()));
        let completed = failed.remove(&AttemptStatus::Completed).unwrap_or(0);
        Self {
            planned: cases.attempts().count() as u64,
            completed,
            failed,
            failed_by_kind: tally(cases.attempts().filter_map(|attempt| attempt.slot.kind)),
            ungraded: completed
                - cases
                    .attempts()
                    .filter(|attempt| attempt.is_graded())
                    .count() as u64,
            tries: cases
                .attempts()
                .map(|attempt| u64::from(attempt.slot.tries))
                .sum(),
        }
    }
}

impl Usage {
    pub fn of(cases: &Cases) -> Self {
        let completed = cases
            .attempts()
            .filter(|attempt| attempt.status() == Some(AttemptStatus::Completed));
        let (used, mut times) = (
            cases.used(),
            completed
                .filter_map(|attempt| attempt.duration_ms)
                .collect::<Vec<_>>(),
        );
        times.sort_unstable();
        let rank = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1] as f64 / 1e3;
        Self {
            charged_usd: used.charged,
            cost_usd: used.cost,
            cold_cost_usd: used.cold_cost,
            tokens: used.tokens,
            latency_seconds: mean(times.iter().map(|time| *time as f64 / 1e3)).map(|mean| {
                Latency {
                    mean,
                    median: rank(50),
                    p95: rank(95),
                    max: rank(100),
                }
            }),
        }
    }
}
