//! Works out what difference between two executors a planned comparison could detect.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;

use crate::base::error::InputError;
use crate::corpus::public::Kind;
use crate::corpus::{CaseId, Corpus, Selection, StratumId};
use crate::report::stats::power::Design;

/// The JSON of `evalbox power`.
#[derive(Serialize)]
pub struct PowerAnalysis {
    pub discordant: f64,
    pub win: f64,
    pub effect: f64,
    pub alpha: f64,
    pub power: f64,
    /// `None` if it is more than the search covers.
    pub cases_needed: Option<u64>,
    /// One for each number of cases that was asked about.
    pub sizes: Vec<Sensitivity>,
    pub strata: BTreeMap<StratumId, Sensitivity>,
}

/// What a number of independent clusters of cases can detect.
#[derive(Serialize)]
pub struct Sensitivity {
    pub clusters: u64,
    pub power: f64,
    /// `None` if no effect can be found with the power that was asked for.
    pub smallest_effect: Option<f64>,
}

/// Cases that count as one observation.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Cluster {
    Family(String),
    Single(CaseId),
}

/// The clusters of one stratum.
#[derive(Default)]
struct Clusters {
    /// Those with a task or a required root cause, which the default metric counts.
    with_target: BTreeSet<Cluster>,
    others: BTreeSet<Cluster>,
}

/// Analyses `design` for each of `sizes`, and for each stratum of `corpus`.
pub fn analyse(
    design: Design,
    power: f64,
    sizes: &[u64],
    corpus: Option<&Path>,
) -> Result<PowerAnalysis, InputError> {
    if design.win <= 0.5 || design.win > 1.0 {
        return Err(InputError::new(
            "--win must be over 0.5, and --effect no more than --discordant",
        ));
    }
    let sensitivity = |design: Design, clusters| Sensitivity {
        clusters,
        power: design.power(clusters),
        smallest_effect: design.smallest_effect(clusters, power),
    };
    let counts = corpus.map(count_clusters).transpose()?.unwrap_or_default();
    // `compare` corrects for testing several strata, at worst by this much.
    let corrected = Design {
        alpha: design.alpha / counts.len().max(1) as f64,
        ..design
    };
    let strata = counts
        .into_iter()
        .map(|(id, clusters)| (id, sensitivity(corrected, clusters)));
    Ok(PowerAnalysis {
        discordant: design.discordant,
        win: design.win,
        effect: design.effect(),
        alpha: design.alpha,
        power,
        cases_needed: design.cases_needed(power),
        sizes: sizes
            .iter()
            .map(|size| sensitivity(design, *size))
            .collect(),
        strata: strata.collect(),
    })
}

/// Counts, for each stratum, the clusters that `compare` would pair by default.
fn count_clusters(path: &Path) -> Result<BTreeMap<StratumId, u64>, InputError> {
    let corpus = Corpus::open(path)?;
    let mut strata: BTreeMap<StratumId, Clusters> = BTreeMap::new();
    for id in corpus.select(&Selection::default())? {
        let case = corpus.summary(&id)?;
        let has_target = case.brief.kind == Kind::Task
            || case.expect.root_causes.iter().any(|cause| !cause.optional);
        let cluster = case
            .expect
            .family
            .map_or(Cluster::Single(id), Cluster::Family);
        let clusters = strata.entry(case.expect.stratum).or_default();
        if has_target {
            clusters.with_target.insert(cluster);
        } else {
            clusters.others.insert(cluster);
        }
    }
    let counts = strata.into_iter().map(|(id, clusters)| {
        let paired = if clusters.with_target.is_empty() {
            clusters.others
        } else {
            clusters.with_target
        };
        (id, paired.len() as u64)
    });
    Ok(counts.collect())
}
