//! The figures that only tasks have, and those of measures.

use std::collections::BTreeMap;

use serde::Serialize;

use super::evidence::{CaseEvidence, Cases};
use super::metric::{Metric, View};
use super::stats::{Count, Share};
use crate::base::mean;
use crate::ledger::Better;

/// Up to here every k is given, and then only the largest.
const MOST_K: u64 = 10;

#[derive(Debug, Serialize)]
pub struct Passes {
    pub k: u64,
    /// Those with at least k attempts that count.
    pub tasks: usize,
    /// pass@k: the chance that one of k attempts solves a task.
    pub any: Share,
    /// pass^k: the chance that all k do.
    pub all: Share,
}

#[derive(Debug, Serialize)]
pub struct Measure {
    pub better: Better,
    /// Those that have it.
    pub attempts: usize,
    /// Of the cases' means.
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

/// The chance that k of a task's attempts, drawn without replacement, are all among these.
fn all_among(among: u64, of: u64, k: u64) -> f64 {
    (0..k)
        .map(|drawn| among.saturating_sub(drawn) as f64 / (of - drawn) as f64)
        .product()
}

/// An attempt that the agent itself failed is one that did not solve the task.
pub(super) fn passes(cases: &Cases) -> Vec<Passes> {
    let counts: Vec<_> = cases
        .0
        .iter()
        .map(|case| (case.cluster(), Metric::Solved.of_case(View::Lenient, case)))
        .collect();
    let most = counts.iter().map(|(_, count)| count.of).max().unwrap_or(0);
    let at = |k| {
        let enough = || counts.iter().filter(|(_, count)| count.of >= k);
        let share = |chance: &dyn Fn(Count) -> f64| {
            let mut clusters: BTreeMap<_, Vec<f64>> = BTreeMap::new();
            enough().for_each(|(cluster, count)| {
                clusters.entry(cluster).or_default().push(chance(*count))
            });
            Share::of_clusters(clusters.into_values())
        };
        Passes {
            k,
            tasks: enough().count(),
            any: share(&|count| 1.0 - all_among(count.of - count.hits, count.of, k)),
            all: share(&|count| all_among(count.hits, count.of, k)),
        }
    };
    (1..=most)
        .filter(|k| *k <= MOST_K || *k == most)
        .map(at)
        .collect()
}

impl CaseEvidence<'_> {
    /// By name, each measure's direction and its values.
    pub fn numbers(&self) -> BTreeMap<&str, (Better, Vec<f64>)> {
        let mut all = BTreeMap::new();
        for number in self.attempts.iter().flat_map(|attempt| &attempt.numbers) {
            all.entry(number.name.as_str())
                .or_insert((number.better, Vec::new()))
                .1
                .push(number.value);
        }
        all
    }
}

pub(super) fn measures(cases: &Cases) -> BTreeMap<String, Measure> {
    let mut all: BTreeMap<_, (_, Vec<Vec<f64>>)> = BTreeMap::new();
    for (name, (better, values)) in cases.0.iter().flat_map(|case| case.numbers()) {
        all.entry(name)
            .or_insert((better, Vec::new()))
            .1
            .push(values);
    }
    let measures = all.into_iter().filter_map(|(name, (better, cases))| {
        let values = || cases.iter().flatten().copied();
        let mean = mean(cases.iter().filter_map(|case| mean(case.iter().copied())))?;
        Some((
            name.to_owned(),
            Measure {
                better,
                attempts: values().count(),
                mean,
                min: values().reduce(f64::min)?,
                max: values().reduce(f64::max)?,
            },
        ))
    });
    measures.collect()
}
