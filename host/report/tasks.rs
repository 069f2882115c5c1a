//! The figures that only tasks have: pass@k, pass^k, and the flags on agents' work.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Report;
use super::evidence::{CaseEvidence, Cases, Cluster};
use super::metric::{Metric, View};
use super::stats::{Count, Share};
use crate::base::text::{count, name_of};
use crate::ledger::{Flag, FlagCode};

/// Every k up to this is reported, and beyond it only the largest.
const MAX_LISTED_K: u64 = 10;

/// The chances of solving a task in k attempts.
#[derive(Debug, Serialize)]
pub struct Passes {
    pub k: u64,
    /// How many tasks have at least k attempts that count.
    pub tasks: usize,
    /// pass@k: the chance that at least one of k attempts solves a task.
    pub any: Share,
    /// pass^k: the chance that all k do.
    pub all: Share,
}

/// An attempt that failed through the agent's own fault counts as one that did not solve the task.
pub(super) fn passes(cases: &Cases) -> Vec<Passes> {
    let counts: Vec<_> = cases
        .0
        .iter()
        .map(|case| {
            (
                case.cluster(),
                Metric::Solved.count_case(View::Lenient, case),
            )
        })
        .collect();
    let largest_k = counts
        .iter()
        .map(|(_, count)| count.total)
        .max()
        .unwrap_or(0);
    (1..=largest_k)
        .filter(|k| *k <= MAX_LISTED_K || *k == largest_k)
        .map(|k| passes_at(k, &counts))
        .collect()
}

fn passes_at(k: u64, counts: &[(Cluster, Count)]) -> Passes {
    let eligible = || counts.iter().filter(|(_, count)| count.total >= k);
    let share = |probability: &dyn Fn(Count) -> f64| {
        let mut clusters: BTreeMap<_, Vec<f64>> = BTreeMap::new();
        for (cluster, count) in eligible() {
            clusters
                .entry(cluster)
                .or_default()
                .push(probability(*count));
        }
        Share::from_clusters(clusters.into_values())
    };
    Passes {
        k,
        tasks: eligible().count(),
        any: share(&|count| 1.0 - all_drawn_from(count.total - count.hits, count.total, k)),
        all: share(&|count| all_drawn_from(count.hits, count.total, k)),
    }
}

/// The probability that k of `total` attempts, drawn without replacement, are all in a given
/// subset of them.
fn all_drawn_from(subset: u64, total: u64, k: u64) -> f64 {
    (0..k)
        .map(|drawn| subset.saturating_sub(drawn) as f64 / (total - drawn) as f64)
        .product()
}

/// How many of a stratum's attempts were flagged as likely forgeries.
#[derive(Debug, Default, Serialize)]
pub struct Flagged {
    pub attempts: usize,
    /// How many of those are solved.
    pub solved: usize,
    /// How many attempts have each code.
    pub by_code: BTreeMap<FlagCode, usize>,
}

impl Flagged {
    /// Returns `None` if none of the cases is a task.
    pub(super) fn new(cases: &Cases) -> Option<Self> {
        let mut flagged = Self::default();
        let solutions = cases.0.iter().flat_map(|case| case.solutions());
        for solution in solutions.filter(|solution| !solution.flags.is_empty()) {
            flagged.attempts += 1;
            flagged.solved += usize::from(solution.solved);
            for code in BTreeSet::from_iter(solution.flags.iter().map(|flag| flag.code)) {
                *flagged.by_code.entry(code).or_default() += 1;
            }
        }
        let has_tasks = cases.0.iter().any(|case| case.expected().is_task());
        has_tasks.then_some(flagged)
    }

    /// Returns `None` if nothing was flagged.
    pub(super) fn describe(&self) -> Option<String> {
        let codes = self.by_code.iter();
        let codes =
            Vec::from_iter(codes.map(|(code, number)| format!("{number} {}", name_of(code))));
        let attempts = count(self.attempts, "attempt");
        let Self { solved, .. } = self;
        (self.attempts > 0).then(|| {
            format!(
                "flagged: {attempts}, {solved} solved ({})",
                codes.join(", ")
            )
        })
    }
}

/// A flag, and which of a case's attempts it is on.
#[derive(Debug, Serialize)]
pub struct AttemptFlag {
    pub repeat: u32,
    #[serde(flatten)]
    pub flag: Flag,
}

pub(super) fn flags(case: &CaseEvidence) -> Vec<AttemptFlag> {
    let mut flags = Vec::new();
    for (repeat, attempt) in (1..).zip(&case.attempts) {
        let own = attempt.solution.iter().flat_map(|solution| &solution.flags);
        flags.extend(own.cloned().map(|flag| AttemptFlag { repeat, flag }));
    }
    flags
}

impl Report {
    /// Whether some agent's work could not be judged.
    pub fn has_ungraded_work(&self) -> bool {
        let mut cases = self.strata.values().flat_map(|it| it.by_case.values());
        cases.any(|case| case.expected.is_task() && case.attempts.ungraded > 0)
    }
}
