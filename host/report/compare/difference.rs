//! Measures how far one rate or one measure moved between two runs. Every cluster weighs the same.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::pairing::Pair;
use crate::base::mean;
use crate::ledger::Better;
use crate::report::evidence::Cluster;
use crate::report::measures::{Series, series_by_name};
use crate::report::metric::{Metric, View};
use crate::report::stats::paired::{Difference, sign_flip};

/// How a rate moved, in one [`View`].
#[derive(Debug, Clone, Serialize)]
pub struct RateChange {
    pub clusters: usize,
    pub a: f64,
    pub b: f64,
    /// B minus A.
    pub difference: Difference,
    /// The p-value after correcting for the number of tests, where that is done.
    pub adjusted_p: Option<f64>,
}

/// How a measure moved. A measure has no bounds, so this has no interval, and decides no result.
#[derive(Debug, Serialize)]
pub struct MeasureChange {
    pub better: Better,
    pub clusters: usize,
    pub a: f64,
    pub b: f64,
    pub p: f64,
}

/// One quantity in each of the two runs.
#[derive(Clone, Copy)]
struct Values {
    a: f64,
    b: f64,
}

/// The mean of each cluster's cases, in the order of the clusters.
pub(super) fn average_by_cluster<'a>(cases: impl Iterator<Item = (Cluster<'a>, f64)>) -> Vec<f64> {
    let mut clusters: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (cluster, value) in cases {
        clusters.entry(cluster).or_default().push(value);
    }
    let clusters = clusters.into_values();
    clusters
        .filter_map(|values| mean(values.into_iter()))
        .collect()
}

/// Returns the mean over the clusters, and each cluster's difference. Returns `None` with no cases.
fn cluster_differences(cases: &[(Cluster, Values)]) -> Option<(Values, Vec<f64>)> {
    let a = average_by_cluster(cases.iter().map(|(cluster, values)| (*cluster, values.a)));
    let b = average_by_cluster(cases.iter().map(|(cluster, values)| (*cluster, values.b)));
    let differences = a.iter().zip(&b).map(|(a, b)| b - a).collect();
    let means = Values {
        a: mean(a.into_iter())?,
        b: mean(b.into_iter())?,
    };
    Some((means, differences))
}

impl RateChange {
    /// Returns `None` if the metric applies to no pair.
    pub(super) fn new(pairs: &[Pair], metric: Metric, view: View) -> Option<Self> {
        let cases = pairs.iter().filter_map(|pair| {
            let a = metric.count_case(view, pair.a).share()?;
            let b = metric.count_case(view, pair.b).share()?;
            Some((pair.a.cluster(), Values { a, b }))
        });
        let (Values { a, b }, differences) = cluster_differences(&Vec::from_iter(cases))?;
        Some(Self {
            clusters: differences.len(),
            a,
            b,
            difference: Difference::from_clusters(&differences),
            adjusted_p: None,
        })
    }

    /// The adjusted p-value if there is one, and otherwise the plain one.
    pub fn p(&self) -> f64 {
        self.adjusted_p.unwrap_or(self.difference.p)
    }
}

/// Compares each measure that both runs have, except those from the sources in `unlike`.
pub(super) fn measure_changes(
    pairs: &[Pair],
    unlike: &BTreeSet<&str>,
) -> BTreeMap<String, MeasureChange> {
    let mut by_name = BTreeMap::new();
    for pair in pairs {
        let in_b = series_by_name(pair.b);
        for (name, in_a) in series_by_name(pair.a) {
            if unlike
                .iter()
                .any(|source| name.starts_with(&format!("{source}.")))
            {
                continue;
            }
            let series = by_name.entry(name).or_insert(Series::new(in_a.better));
            let a = mean(in_a.values.into_iter());
            let b = in_b
                .get(name)
                .and_then(|in_b| mean(in_b.values.iter().copied()));
            if let (Some(a), Some(b)) = (a, b) {
                series.values.push((pair.a.cluster(), Values { a, b }));
            }
        }
    }
    let mut changes = BTreeMap::new();
    for (name, series) in by_name {
        if let Some((Values { a, b }, differences)) = cluster_differences(&series.values) {
            let change = MeasureChange {
                better: series.better,
                clusters: differences.len(),
                a,
                b,
                p: sign_flip(&differences),
            };
            changes.insert(name.to_owned(), change);
        }
    }
    changes
}
