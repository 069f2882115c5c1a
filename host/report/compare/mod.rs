//! Decides whether run B did better than run A, from the cases that they share, or ranks more runs.

mod difference;
mod differing;
mod pairing;
mod ranking;
mod ranking_summary;
#[cfg(test)]
mod ranking_tests;
mod settings;
mod stratum;
mod summary;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

pub use self::difference::RateChange;
pub use self::differing::differing_cases;
use self::pairing::Pairing;
pub use self::ranking::{MAX_RANKED_RUNS, NamedRun, Place, Ranking, rank};
pub use self::settings::Setting;
pub use self::stratum::Outcome;
use self::stratum::{StratumComparison, decide_all};
pub(super) use self::summary::{p_value, points};
use super::limitations::{Limitation, Limitations};
use super::{Evidence, Metric};
use crate::base::FORMAT;
use crate::base::error::InputError;
use crate::corpus::{CaseId, StratumId};

/// The options of a comparison.
#[derive(Default)]
pub struct CompareOptions {
    /// The metric that decides. By default it is each stratum's main one.
    pub metric: Option<Metric>,
    /// A difference whose whole interval is within this counts as no difference.
    pub margin: f64,
    /// The strata to compare. If it is empty, all are compared.
    pub strata: Vec<StratumId>,
    /// The settings that may differ, because they are what is under test.
    pub vary: Vec<Setting>,
}

/// The result of comparing two runs. This is the JSON of `evalbox compare`.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub format: u32,
    /// The executor of run A.
    pub a: String,
    /// The executor of run B.
    pub b: String,
    /// What differs between the two locks.
    pub under_test: Vec<String>,
    pub margin: f64,
    /// The most serious of the strata's results.
    pub result: Outcome,
    pub strata: BTreeMap<StratumId, StratumComparison>,
    /// The cases that are in no pair, each with the reason.
    pub left_out: BTreeMap<CaseId, &'static str>,
    pub limitations: Vec<Limitation>,
}

/// Compares run B with run A. If they cannot be compared, the error names the difference.
pub fn compare(
    a: &Evidence,
    b: &Evidence,
    terms: &CompareOptions,
) -> Result<Comparison, InputError> {
    let pairing = Pairing::new(a, b, terms)?;
    let unlike_measures = unlike_measures(a, b);
    let mut strata = BTreeMap::new();
    for (&id, pairs) in &pairing.strata {
        tracing::debug!(stratum = ?id, pairs = pairs.len(), "comparing a stratum");
        strata.insert(
            id.clone(),
            StratumComparison::new(pairs, terms.metric, &unlike_measures),
        );
    }
    decide_all(&mut strata, terms.margin);
    let result = strata.values().map(|stratum| stratum.result).max();
    Ok(Comparison {
        format: FORMAT,
        a: a.lock.executor.label(),
        b: b.lock.executor.label(),
        margin: terms.margin,
        result: result.unwrap_or(Outcome::Inconclusive),
        strata,
        limitations: limitations(a, b, &pairing, &unlike_measures),
        under_test: pairing.under_test,
        left_out: pairing.left_out,
    })
}

/// The measures and rubrics that only one run has, or that the runs have in different versions.
fn unlike_measures<'a>(a: &'a Evidence, b: &'a Evidence) -> BTreeSet<&'a str> {
    let names = a.measure_versions.keys().chain(b.measure_versions.keys());
    names
        .filter(|name| a.measure_versions.get(*name) != b.measure_versions.get(*name))
        .map(String::as_str)
        .collect()
}

fn limitations(
    a: &Evidence,
    b: &Evidence,
    pairing: &Pairing,
    unlike_measures: &BTreeSet<&str>,
) -> Vec<Limitation> {
    let runs = [("A", a), ("B", b)];
    let mut list = Limitations::default();
    add_run_limitations(&mut list, &runs);
    let left_out = pairing
        .left_out
        .iter()
        .map(|(id, reason)| format!("{id} ({reason})"));
    list.add_names("left-out", "These cases are in no pair", left_out);
    list.add_names(
        "unlike-measures",
        "These measures are not the same in both runs, and were not compared",
        unlike_measures,
    );
    let strata = pairing.strata.keys().copied();
    add_case_limitations(&mut list, &runs, &pairing.under_test, strata);
    list.0
}

/// Adds the limitations that name some of the runs.
fn add_run_limitations(list: &mut Limitations, runs: &[NamedRun]) {
    let runs_where = |applies: fn(&Evidence) -> bool| {
        runs.iter()
            .filter(move |(_, run)| applies(run))
            .map(|(name, _)| name)
    };
    list.add_names(
        "incomplete",
        "These runs are incomplete",
        runs_where(|run| run.attempts_left() > 0),
    );
    list.add_names(
        "other-model",
        "In these runs, another model answered than the lock names",
        runs_where(|run| !run.models.unexpected(run.lock).is_empty()),
    );
    let has_rulings = |run: &Evidence| run.all().attempts().any(|it| it.rulings_by_people > 0);
    if !runs.iter().all(|(_, run)| has_rulings(run)) {
        list.add_names(
            "checked-unevenly",
            "People checked the grader's rulings only in these runs",
            runs_where(has_rulings),
        );
    }
    list.add_names(
        "not-blind",
        "These runs are no longer blind",
        runs_where(|run| !run.is_blind()),
    );
}

/// Adds the limitations of what the runs were set to do.
fn add_case_limitations<'a>(
    list: &mut Limitations,
    runs: &[NamedRun],
    under_test: &[String],
    strata: impl Iterator<Item = &'a StratumId>,
) {
    if under_test.len() > 1 {
        list.add_names(
            "confounded",
            "More than one thing differs, so none can be given the credit",
            under_test,
        );
    }
    let broken = runs
        .iter()
        .flat_map(|(_, run)| &run.lock.origin.broken_cases);
    list.add_broken_oracles(BTreeMap::from_iter(broken));
    let (_, first) = runs[0];
    let unscored = strata.filter(|id| !first.lock.strata[*id].scored);
    list.add_names(
        "unscored",
        "These strata have not passed the gate",
        unscored,
    );
}
