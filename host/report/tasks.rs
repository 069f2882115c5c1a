//! The figures that only tasks have: pass@k and pass^k.

use std::collections::BTreeMap;

use serde::Serialize;

use super::evidence::{Cases, Cluster};
use super::metric::{Metric, View};
use super::stats::{Count, Share};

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
