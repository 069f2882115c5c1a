//! Compares two runs on one stratum, and decides the result.
//!
//! Failures and open referrals make a rate a range. A result stands only if it holds at both ends.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::difference::{MeasureChange, RateChange, measure_changes};
use super::pairing::Pair;
use crate::corpus::{CaseId, StratumId};
use crate::report::CaseEvidence;
use crate::report::document::words;
use crate::report::metric::{Metric, View};
use crate::report::stats::paired::{Difference, holm};

/// The significance level.
pub(super) const ALPHA: f64 = 0.05;
/// The views that give the low and the high end of a rate's range.
pub(super) const RANGE_ENDS: [View; 2] = [View::Worst, View::Lenient];
/// These count whichever metric decides, because objecting to everything raises recall.
pub(super) const GUARDS: [Metric; 2] = [Metric::FalseAlarm, Metric::FalsePositive];

/// How B did against A, from the least serious result to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Same,
    Better,
    Inconclusive,
    Worse,
}

/// One stratum's part of a comparison.
#[derive(Debug, Serialize)]
pub struct StratumComparison {
    /// The metric that decides the result.
    pub metric: Metric,
    pub result: Outcome,
    pub reason: String,
    /// The change at each end of the metric's range, or `None` if it applies to no pair.
    pub low_end: Option<RateChange>,
    pub high_end: Option<RateChange>,
    /// The other rates, as observed, with no correction of their p-values.
    pub others: BTreeMap<Metric, RateChange>,
    /// The measures that both runs have from the same component or rubric.
    pub measures: BTreeMap<String, MeasureChange>,
    pub discordant: Vec<DiscordantCase>,
    /// The root causes that A matched at least once and B never did, as `case/cause`.
    pub only_a: Vec<String>,
    /// The same, for B.
    pub only_b: Vec<String>,
}

/// A case on which the runs differ, with each run's rate at the low and the high end.
#[derive(Debug, Serialize)]
pub struct DiscordantCase {
    pub case: CaseId,
    pub a: [Option<f64>; 2],
    pub b: [Option<f64>; 2],
}

impl StratumComparison {
    /// Works out the figures. The result stays inconclusive until [`decide_all`] is called.
    pub(super) fn new(
        pairs: &[Pair],
        metric: Option<Metric>,
        unlike_measures: &BTreeSet<&str>,
    ) -> Self {
        let metric = metric.unwrap_or_else(|| main_metric(pairs));
        let [low_end, high_end] = RANGE_ENDS.map(|view| RateChange::new(pairs, metric, view));
        let others = Metric::comparable()
            .filter(|other| *other != metric)
            .filter_map(|other| Some((other, RateChange::new(pairs, other, View::Observed)?)));
        Self {
            metric,
            result: Outcome::Inconclusive,
            reason: undecided_reason(pairs, metric),
            low_end,
            high_end,
            others: others.collect(),
            measures: measure_changes(pairs, unlike_measures),
            discordant: discordant_cases(pairs, metric),
            only_a: pairs
                .iter()
                .flat_map(|pair| matched_only_by(pair.a, pair.b))
                .collect(),
            only_b: pairs
                .iter()
                .flat_map(|pair| matched_only_by(pair.b, pair.a))
                .collect(),
        }
    }

    /// Returns `Worse` and its reason if a guard got worse, and B gained nothing to set against it.
    ///
    /// `guards_tested` corrects the p-value, by Bonferroni's method.
    fn decide_by_guards(&self, margin: f64, guards_tested: usize) -> Option<(Outcome, String)> {
        let mut ends = self.low_end.iter().chain(&self.high_end);
        if ends.any(|end| outcome(end, self.metric, margin) == Outcome::Better) {
            return None;
        }
        let (guard, _) = self.guards().find(|(guard, change)| {
            outcome(change, *guard, margin) == Outcome::Worse
                && change.p() * guards_tested as f64 <= ALPHA
        })?;
        let guard = words(&guard);
        let metric = words(&self.metric);
        let reason = format!("B's {guard} rate is worse, with no clear gain in {metric}");
        Some((Outcome::Worse, reason))
    }

    fn guards(&self) -> impl Iterator<Item = (Metric, &RateChange)> {
        let change = |guard| Some((guard, self.others.get(&guard)?));
        GUARDS.into_iter().filter_map(change)
    }

    /// Returns the result and its reason, or `None` if an end of the range applies to no pair.
    fn decide(&self, margin: f64, strata_tested: usize) -> Option<(Outcome, String)> {
        let low_end = self.low_end.as_ref()?;
        let result = outcome(low_end, self.metric, margin);
        let inconclusive = |reason: &str| Some((Outcome::Inconclusive, reason.to_owned()));
        if result != outcome(self.high_end.as_ref()?, self.metric, margin) {
            return inconclusive(
                "the ends of the range disagree: rule on the referrals, \
                 or retry what could not start",
            );
        }
        if matches!(result, Outcome::Better | Outcome::Same)
            && let Some(guard) = self.worsened_guard(margin)
        {
            return inconclusive(&format!("B's {} rate is worse", words(&guard)));
        }
        let margin = format!("{:.1} points", margin * 100.0).replace(".0 ", " ");
        let reason = match result {
            Outcome::Worse => "B is behind at both ends of the range".into(),
            Outcome::Better => "B is ahead at both ends of the range".into(),
            Outcome::Same => format!("any difference is within {margin}"),
            Outcome::Inconclusive if smallest_p(low_end.clusters, strata_tested) > ALPHA => {
                "the stratum is too small for any difference to be significant".into()
            }
            Outcome::Inconclusive => format!(
                "chance could give this difference, and so could a real one of over {margin}; \
                 small strata usually end so"
            ),
        };
        Some((result, reason))
    }

    fn worsened_guard(&self, margin: f64) -> Option<Metric> {
        // If a rate of errors decides, then saying nothing would lower it.
        let recall = (!self.metric.higher_is_better()).then_some(Metric::Recall);
        GUARDS.into_iter().chain(recall).find(|guard| {
            self.others
                .get(guard)
                .is_some_and(|change| outcome(change, *guard, margin) == Outcome::Worse)
        })
    }
}

/// Corrects the p-values for the number of strata, and then decides each stratum's result.
pub(super) fn decide_all(strata: &mut BTreeMap<StratumId, StratumComparison>, margin: f64) {
    adjust_p_values(
        strata
            .values_mut()
            .flat_map(|stratum| &mut stratum.low_end)
            .collect(),
    );
    adjust_p_values(
        strata
            .values_mut()
            .flat_map(|stratum| &mut stratum.high_end)
            .collect(),
    );
    let tested = strata
        .values()
        .filter(|stratum| stratum.low_end.is_some())
        .count();
    let guards_tested = strata.values().flat_map(StratumComparison::guards).count();
    for stratum in strata.values_mut() {
        let decided = match stratum.decide(margin, tested) {
            worse @ Some((Outcome::Worse, _)) => worse,
            other => stratum.decide_by_guards(margin, guards_tested).or(other),
        };
        if let Some((result, reason)) = decided {
            stratum.result = result;
            stratum.reason = reason;
        }
    }
}

/// The reason to give if an end of the metric's range applies to no pair.
fn undecided_reason(pairs: &[Pair], metric: Metric) -> String {
    let counts = |view, case| metric.count_case(view, case).total > 0;
    let bearing = pairs
        .iter()
        .filter(|pair| metric.applies_to(pair.a) && metric.applies_to(pair.b));
    // The high end leaves out what an outage failed.
    let answered = bearing.map(|pair| [pair.a, pair.b].map(|case| counts(View::Lenient, case)));
    let runs = match answered.reduce(|so_far, next| [so_far[0] || next[0], so_far[1] || next[1]]) {
        None => return "no pair of cases bears on it".into(),
        Some([true, false]) => "every attempt of B",
        Some([false, true]) => "every attempt of A",
        Some([false, false]) => "every attempt of both runs",
        Some([true, true]) => "in each case, every attempt of A or of B",
    };
    format!("{runs} met an outage or could not start; `evalbox run --retry-failed` tries again")
}

pub(super) fn adjust_p_values(changes: Vec<&mut RateChange>) {
    let p_values: Vec<_> = changes.iter().map(|change| change.difference.p).collect();
    for (change, adjusted) in changes.into_iter().zip(holm(&p_values)) {
        change.adjusted_p = Some(adjusted);
    }
}

/// The adjusted p-value that results if every cluster moves the same way.
pub(super) fn smallest_p(clusters: usize, tests: usize) -> f64 {
    2.0_f64.powi(1 - clusters.min(64) as i32) * tests as f64
}

fn outcome(change: &RateChange, metric: Metric, margin: f64) -> Outcome {
    let Difference {
        value, low, high, ..
    } = change.difference;
    let is_significant = change.p() <= ALPHA;
    if is_significant && (value > 0.0) == metric.higher_is_better() {
        Outcome::Better
    } else if is_significant {
        Outcome::Worse
    } else if -margin <= low && high <= margin {
        Outcome::Same
    } else {
        Outcome::Inconclusive
    }
}

/// The first metric that applies to any of the cases.
fn main_metric(pairs: &[Pair]) -> Metric {
    let applies = |metric: &Metric| pairs.iter().any(|pair| metric.applies_to(pair.a));
    Metric::all().find(applies).unwrap_or(Metric::Recall)
}

fn discordant_cases(pairs: &[Pair], metric: Metric) -> Vec<DiscordantCase> {
    let range = |case: &CaseEvidence| RANGE_ENDS.map(|view| metric.count_case(view, case).share());
    pairs
        .iter()
        .map(|pair| DiscordantCase {
            case: pair.a.id.clone(),
            a: range(pair.a),
            b: range(pair.b),
        })
        .filter(|case| case.a != case.b)
        .collect()
}

/// The root causes that `case` matched at least once, and `other` never did.
fn matched_only_by(case: &CaseEvidence, other: &CaseEvidence) -> Vec<String> {
    let mut causes = Vec::new();
    for ((cause, own), (_, others)) in case.match_counts().zip(other.match_counts()) {
        if own.hits > 0 && others.hits == 0 {
            causes.push(format!("{}/{cause}", case.id));
        }
    }
    causes
}
