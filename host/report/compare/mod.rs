//! Did the second run do better than the first? These types are the JSON of `evalbox compare`.

mod pairing;
mod summary;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use self::pairing::Pair;
pub use self::pairing::Setting;
use super::evidence::CaseEvidence;
use super::limitations::{Limitation, applying, naming};
use super::metric::View;
use super::stats::paired::{Difference, holm, sign_flip};
use super::{Evidence, Metric};
use crate::base::error::InputError;
use crate::base::{FORMAT, mean};
use crate::corpus::CaseId;
use crate::corpus::StratumId;
use crate::ledger::Better;

const ALPHA: f64 = 0.05;
/// Gaining recall by objecting to everything is no gain.
const GUARDS: [Metric; 2] = [Metric::FalseAlarm, Metric::FalsePositive];

#[derive(Default)]
pub struct Terms {
    /// With none, each stratum's own main one.
    pub metric: Option<Metric>,
    pub margin: f64,
    pub strata: Vec<StratumId>,
    /// Settings that may differ, being what is under test.
    pub vary: Vec<Setting>,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub format: u32,
    /// The executors.
    pub a: String,
    pub b: String,
    /// What differs between the two locks.
    pub under_test: Vec<String>,
    pub margin: f64,
    /// The gravest of the strata's.
    pub result: Outcome,
    pub strata: BTreeMap<StratumId, StratumComparison>,
    /// Why each of these cases is in no pair.
    pub left_out: BTreeMap<CaseId, &'static str>,
    pub limitations: Vec<Limitation>,
}

/// Of B against A, from the least grave.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Same,
    Better,
    Inconclusive,
    Worse,
}

#[derive(Debug, Serialize)]
pub struct StratumComparison {
    pub metric: Metric,
    pub result: Outcome,
    pub reason: String,
    /// The two ends of the range. Null if no pair bears on the metric.
    pub low_end: Option<End>,
    pub high_end: Option<End>,
    /// The other rates, as observed, with no correction.
    pub others: BTreeMap<Metric, End>,
    /// Those that both runs have from the same component or rubric.
    pub measures: BTreeMap<String, Shift>,
    pub discordant: Vec<Moved>,
    /// Root causes that one run matched at least once, and the other never, as `case/cause`.
    pub only_a: Vec<String>,
    pub only_b: Vec<String>,
}

/// Each cluster weighs the same in `a` and `b`.
#[derive(Debug, Clone, Serialize)]
pub struct End {
    pub clusters: usize,
    pub a: f64,
    pub b: f64,
    /// B less A.
    pub difference: Difference,
    /// Corrected across strata.
    pub adjusted_p: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Moved {
    pub case: CaseId,
    /// At the low end, and at the high end.
    pub a: [Option<f64>; 2],
    pub b: [Option<f64>; 2],
}

/// How a measure moved. It has no bounds, so it has no interval, and it decides no result.
#[derive(Debug, Serialize)]
pub struct Shift {
    pub better: Better,
    pub clusters: usize,
    pub a: f64,
    pub b: f64,
    pub p: f64,
}

/// The mean of each side in each cluster.
fn by_cluster<K: Ord>(values: impl Iterator<Item = (K, (f64, f64))>) -> Vec<(f64, f64)> {
    let mut clusters: BTreeMap<_, Vec<_>> = BTreeMap::new();
    values.for_each(|(cluster, both)| clusters.entry(cluster).or_default().push(both));
    clusters.values().filter_map(|cases| means(cases)).collect()
}

fn means(values: &[(f64, f64)]) -> Option<(f64, f64)> {
    mean(values.iter().map(|both| both.0)).zip(mean(values.iter().map(|both| both.1)))
}

fn differences(clusters: &[(f64, f64)]) -> Vec<f64> {
    clusters.iter().map(|(a, b)| b - a).collect()
}

fn shifts(pairs: &[Pair], is_shared: &dyn Fn(&str) -> bool) -> BTreeMap<String, Shift> {
    let mut all: BTreeMap<_, (_, Vec<_>)> = BTreeMap::new();
    for [a, b] in pairs {
        let theirs = b.numbers();
        for (name, (better, ours)) in a.numbers().into_iter().filter(|(name, _)| is_shared(name)) {
            let both = mean(ours.into_iter()).zip(
                theirs
                    .get(name)
                    .and_then(|(_, values)| mean(values.iter().copied())),
            );
            all.entry(name)
                .or_insert((better, Vec::new()))
                .1
                .extend(both.map(|both| (a.cluster(), both)));
        }
    }
    let shifts = all.into_iter().filter_map(|(name, (better, values))| {
        let clusters = by_cluster(values.into_iter());
        let (a, b) = means(&clusters)?;
        Some((
            name.to_owned(),
            Shift {
                better,
                clusters: clusters.len(),
                a,
                b,
                p: sign_flip(&differences(&clusters)),
            },
        ))
    });
    shifts.collect()
}

const ENDS: [View; 2] = [View::Worst, View::Lenient];

impl End {
    fn of(pairs: &[Pair], metric: Metric, view: View) -> Option<Self> {
        let share = |case| metric.of_case(view, case).share();
        let clusters = by_cluster(
            pairs
                .iter()
                .filter_map(|[a, b]| Some((a.cluster(), share(a).zip(share(b))?))),
        );
        let (a, b) = means(&clusters)?;
        Some(Self {
            clusters: clusters.len(),
            a,
            b,
            difference: Difference::of(&differences(&clusters)),
            adjusted_p: None,
        })
    }

    fn outcome(&self, metric: Metric, margin: f64) -> Outcome {
        let Difference {
            value,
            low,
            high,
            p,
        } = self.difference;
        match (
            self.adjusted_p.unwrap_or(p) <= ALPHA,
            (value > 0.0) == metric.higher_is_better(),
        ) {
            (true, true) => Outcome::Better,
            (true, false) => Outcome::Worse,
            _ if -margin <= low && high <= margin => Outcome::Same,
            _ => Outcome::Inconclusive,
        }
    }
}

impl StratumComparison {
    fn of(pairs: &[Pair], metric: Option<Metric>, is_shared: &dyn Fn(&str) -> bool) -> Self {
        let bears = |metric: &Metric| {
            pairs
                .iter()
                .any(|[a, _]| metric.of_case(View::Worst, a).of > 0)
        };
        let metric = metric
            .or(Metric::all().find(bears))
            .unwrap_or(Metric::Recall);
        let shares = |case: &CaseEvidence| ENDS.map(|view| metric.of_case(view, case).share());
        let moved = pairs.iter().map(|[a, b]| Moved {
            case: a.id.to_owned(),
            a: shares(a),
            b: shares(b),
        });
        let alone = |side: usize| {
            let causes = pairs.iter().flat_map(move |pair| {
                pair[side]
                    .found()
                    .zip(pair[1 - side].found())
                    .map(move |found| (pair[0].id, found))
            });
            causes
                .filter(|(_, ((_, own), (_, other)))| own.hits > 0 && other.hits == 0)
                .map(|(case, ((cause, _), _))| format!("{case}/{cause}"))
                .collect()
        };
        let [low_end, high_end] = ENDS.map(|view| End::of(pairs, metric, view));
        Self {
            metric,
            result: Outcome::Inconclusive,
            reason: "no pair of cases bears on it".into(),
            low_end,
            high_end,
            others: Metric::all()
                .filter(|other| *other != metric)
                .filter_map(|other| Some((other, End::of(pairs, other, View::Observed)?)))
                .collect(),
            measures: shifts(pairs, is_shared),
            discordant: moved.filter(|moved| moved.a != moved.b).collect(),
            only_a: alone(0),
            only_b: alone(1),
        }
    }

    /// `strata` is how many are tested.
    fn decide(&mut self, margin: f64, strata: usize) {
        let Some((low, high)) = self.low_end.as_ref().zip(self.high_end.as_ref()) else {
            return;
        };
        let guard = GUARDS.iter().find(|guard| {
            self.others
                .get(guard)
                .is_some_and(|end| end.outcome(**guard, margin) == Outcome::Worse)
        });
        // The least p-value that so many clusters can give.
        let can_tell = 2.0_f64.powi(1 - low.clusters.min(64) as i32) * strata as f64 <= ALPHA;
        let within = format!("{:.1} points", margin * 100.0).replace(".0 ", " ");
        (self.result, self.reason) = match (low.outcome(self.metric, margin), high.outcome(self.metric, margin), guard) {
            (Outcome::Worse, Outcome::Worse, _) => (Outcome::Worse, "B is behind at both ends of the range".into()),
            (low, high, _) if low != high => (Outcome::Inconclusive, "the ends of the range disagree: rule on the referrals, or retry what an outage failed".into()),
            (Outcome::Better | Outcome::Same, _, Some(guard)) => (Outcome::Inconclusive, format!("B's {} rate is worse", super::document::words(guard))),
            (Outcome::Better, ..) => (Outcome::Better, "B is ahead at both ends of the range".into()),
            (Outcome::Same, ..) => (Outcome::Same, format!("any difference is within {within}")),
            _ if !can_tell => (Outcome::Inconclusive, "the stratum is too small for any difference to be significant".into()),
            _ => (Outcome::Inconclusive, format!("chance could give this difference, and so could a real one of over {within}; small strata usually end so")),
        };
    }
}

/// An error names the difference that makes the runs unlike.
pub fn compare(a: &Evidence, b: &Evidence, terms: &Terms) -> Result<Comparison, InputError> {
    let pairing = pairing::pair(a, b, terms)?;
    let unshared: BTreeSet<_> = a
        .sources
        .keys()
        .chain(b.sources.keys())
        .filter(|source| a.sources.get(*source) != b.sources.get(*source))
        .collect();
    let is_shared = |name: &str| {
        !unshared
            .iter()
            .any(|source| name.starts_with(&format!("{source}.")))
    };
    let mut strata: BTreeMap<_, _> = pairing
        .strata
        .iter()
        .map(|(id, pairs)| {
            (
                (*id).clone(),
                StratumComparison::of(pairs, terms.metric, &is_shared),
            )
        })
        .collect();
    for is_low in [true, false] {
        let mut ends: Vec<_> = strata
            .values_mut()
            .filter_map(|stratum| {
                if is_low {
                    stratum.low_end.as_mut()
                } else {
                    stratum.high_end.as_mut()
                }
            })
            .collect();
        let adjusted = holm(&ends.iter().map(|end| end.difference.p).collect::<Vec<_>>());
        ends.iter_mut()
            .zip(adjusted)
            .for_each(|(end, p)| end.adjusted_p = Some(p));
    }
    let tested = strata
        .values()
        .filter(|stratum| stratum.low_end.is_some())
        .count();
    strata
        .values_mut()
        .for_each(|stratum| stratum.decide(terms.margin, tested));
    let runs = |applies: fn(&Evidence) -> bool| {
        [("A", a), ("B", b)]
            .into_iter()
            .filter(move |(_, run)| applies(run))
            .map(|(name, _)| name)
    };
    let limitations = applying([
        (
            "incomplete",
            naming(
                "These runs are incomplete",
                runs(|run| {
                    run.all()
                        .attempts()
                        .any(|attempt| attempt.slot.result().is_none())
                }),
            ),
        ),
        (
            "not-blind",
            naming(
                "These runs are no longer blind",
                runs(|run| run.graded.iter().any(|entry| !entry.unblinded.is_empty())),
            ),
        ),
        (
            "left-out",
            naming(
                "These cases are in no pair",
                pairing
                    .left_out
                    .iter()
                    .map(|(id, why)| format!("{id} ({why})")),
            ),
        ),
        (
            "unlike-measures",
            naming(
                "These measures are not the same in both runs, and were not compared",
                &unshared,
            ),
        ),
        (
            "confounded",
            naming(
                "More than one thing differs, so none can be given the credit",
                &pairing.under_test,
            )
            .filter(|_| pairing.under_test.len() > 1),
        ),
        (
            "unscored",
            naming(
                "These strata have not passed the gate",
                strata.keys().filter(|id| !a.lock.strata[*id].scored),
            ),
        ),
    ]);
    Ok(Comparison {
        format: FORMAT,
        a: a.lock.executor.label(),
        b: b.lock.executor.label(),
        under_test: pairing.under_test,
        margin: terms.margin,
        result: strata
            .values()
            .map(|stratum| stratum.result)
            .max()
            .unwrap_or(Outcome::Inconclusive),
        strata,
        left_out: pairing.left_out,
        limitations,
    })
}
