//! Ranks several runs on the cases that they all share, and decides which can be told apart.
//!
//! Every two runs are compared, since the order is known only after looking at the results. The
//! tests and intervals are corrected for all those comparisons, in all strata together.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::difference::{RateChange, average_by_cluster};
use super::pairing::{Pairing, was_tried};
use super::settings::{incomparable, under_test};
use super::stratum::{ALPHA, GUARDS, Outcome, RANGE_ENDS, adjust_p_values, smallest_p};
use super::{CompareOptions, add_case_limitations, add_run_limitations};
use crate::base::error::InputError;
use crate::base::{FORMAT, mean};
use crate::corpus::{CaseId, StratumId};
use crate::report::document::words;
use crate::report::limitations::{Limitation, Limitations};
use crate::report::metric::{Metric, View};
use crate::report::stats::Share;
use crate::report::stats::paired::Difference;
use crate::report::{CaseEvidence, Evidence};

/// The number of comparisons grows with the square of this.
pub const MAX_RANKED_RUNS: usize = 100;

/// A run, with the name that the user gave it.
pub type NamedRun<'a> = (&'a str, &'a Evidence<'a>);

/// The result of comparing more than two runs. This is the JSON of `evalbox compare` for them.
#[derive(Debug, Serialize)]
pub struct Ranking {
    pub format: u32,
    /// The executor of each run, by the run's name.
    pub runs: BTreeMap<String, String>,
    /// What differs between any two of the locks.
    pub under_test: BTreeSet<String>,
    pub margin: f64,
    /// How many comparisons the tests and intervals are corrected for.
    pub comparisons: usize,
    pub strata: BTreeMap<StratumId, StratumRanking>,
    /// The cases that count for no run, each with the reason.
    pub left_out: BTreeMap<CaseId, String>,
    pub limitations: Vec<Limitation>,
}

/// One stratum's part of a ranking.
#[derive(Debug, Serialize)]
pub struct StratumRanking {
    pub metric: Metric,
    pub clusters: usize,
    /// The runs, best first. It is empty if no case has the metric in every run.
    pub ranking: Vec<Place>,
    /// Every two runs, in the order of the ranking.
    pub pairs: Vec<RankedPair>,
}

/// One run's place in a stratum.
#[derive(Debug, Serialize)]
pub struct Place {
    pub run: String,
    /// Counted from 1. Runs with the same rate share a rank.
    pub rank: usize,
    /// The best and the worst rank that the comparisons leave possible.
    pub possible_ranks: [usize; 2],
    /// The metric at each end of its range. The order is by the middle of the two.
    pub low_end: f64,
    pub high_end: f64,
    /// The 95% interval of this run's range alone. Only the pairs say which runs can be told apart.
    pub interval: [f64; 2],
    /// As observed, the rates that objecting to everything would raise, and a task's other verdict.
    pub others: BTreeMap<Metric, f64>,
}

/// The comparison of two runs, of which B is ranked above A.
#[derive(Debug, Serialize)]
pub struct RankedPair {
    pub a: String,
    pub b: String,
    pub neighbours: bool,
    /// Whether B is significantly ahead at both ends of the range.
    pub told_apart: bool,
    /// `better` if they are told apart, and otherwise `same` or `inconclusive`.
    pub result: Outcome,
    pub reason: &'static str,
    /// B minus A, with an interval and an `adjusted_p` that are corrected for all comparisons.
    pub low_end: RateChange,
    pub high_end: RateChange,
    /// If B is told apart from A, the other rates in which it is significantly worse.
    pub worse_in: Vec<Metric>,
}

/// One case, as each run shows it.
type SharedCase<'a> = Vec<&'a CaseEvidence<'a>>;

/// One rate of each run in each cluster, over the cases that have the rate in every run.
struct Rates(Vec<Vec<f64>>);

impl Rates {
    fn new(cases: &[SharedCase], metric: Metric, view: View) -> Option<Self> {
        let share = |case: &&CaseEvidence| metric.count_case(view, case).share();
        let complete: Vec<(_, Vec<f64>)> = cases
            .iter()
            .filter_map(|case| {
                Some((
                    case[0].cluster(),
                    case.iter().map(share).collect::<Option<_>>()?,
                ))
            })
            .collect();
        let of_run = |run: usize| {
            average_by_cluster(
                complete
                    .iter()
                    .map(|(cluster, shares)| (*cluster, shares[run])),
            )
        };
        let runs = complete.first()?.1.len();
        Some(Self((0..runs).map(of_run).collect()))
    }

    fn mean(&self, run: usize) -> f64 {
        mean(self.0[run].iter().copied()).expect("there is a cluster")
    }

    fn share(&self, run: usize) -> Share {
        Share::from_clusters(self.0[run].iter().map(|rate| vec![*rate]))
    }

    fn change(&self, a: usize, b: usize, comparisons: usize) -> RateChange {
        let clusters = self.0[a].iter().zip(&self.0[b]);
        let differences: Vec<_> = clusters.map(|(a, b)| b - a).collect();
        RateChange {
            clusters: differences.len(),
            a: self.mean(a),
            b: self.mean(b),
            difference: Difference::among(&differences, comparisons),
            adjusted_p: None,
        }
    }
}

/// All the rates of one stratum.
struct StratumRates {
    metric: Metric,
    /// The metric at the low and the high end of its range.
    ends: Option<[Rates; 2]>,
    guards: Vec<(Metric, Rates)>,
    /// For tasks with two verdicts, the one that does not order the runs.
    other_verdict: Option<(Metric, Rates)>,
}

impl StratumRates {
    fn new(cases: &[SharedCase], metric: Option<Metric>) -> Self {
        let applies = |metric: &Metric| cases.iter().any(|case| metric.applies_to(case[0]));
        let metric = metric
            .or(Metric::all().find(applies))
            .unwrap_or(Metric::Recall);
        let [low, high] = RANGE_ENDS.map(|view| Rates::new(cases, metric, view));
        // If a rate of errors decides, then saying nothing would lower it.
        let recall = (!metric.higher_is_better()).then_some(Metric::Recall);
        let guards = GUARDS
            .into_iter()
            .chain(recall)
            .filter(|guard| *guard != metric);
        let observed = |metric| Some((metric, Rates::new(cases, metric, View::Observed)?));
        Self {
            metric,
            other_verdict: match metric {
                Metric::Solved => observed(Metric::SolvedOfficial),
                Metric::SolvedOfficial => observed(Metric::Solved),
                _ => None,
            },
            ends: low.zip(high).map(Into::into),
            guards: guards.filter_map(observed).collect(),
        }
    }

    /// Orders the runs and works out each pair's figures. Nothing is told apart until `decide`.
    fn rank(&self, names: &[&str], comparisons: usize) -> StratumRanking {
        let mut stratum = StratumRanking {
            metric: self.metric,
            clusters: 0,
            ranking: Vec::new(),
            pairs: Vec::new(),
        };
        let Some([low, high]) = &self.ends else {
            return stratum;
        };
        stratum.clusters = low.0[0].len();
        // Rounded, so that two sums of the same numbers tie.
        let merit = |run| {
            (towards_better(self.metric, low.mean(run) + high.mean(run)) * 1e9).round() as i64
        };
        let mut order: Vec<usize> = (0..names.len()).collect();
        order.sort_by_cached_key(|run| (-merit(*run), names[*run]));
        for (place, &run) in order.iter().enumerate() {
            let others = self.guards.iter().chain(&self.other_verdict);
            let ends = [low.share(run), high.share(run)];
            stratum.ranking.push(Place {
                run: names[run].to_owned(),
                rank: 1 + order.partition_point(|other| merit(*other) > merit(run)),
                possible_ranks: [1, names.len()],
                low_end: low.mean(run),
                high_end: high.mean(run),
                interval: [ends[0].low.min(ends[1].low), ends[0].high.max(ends[1].high)],
                others: others
                    .map(|(guard, rates)| (*guard, rates.mean(run)))
                    .collect(),
            });
            for (distance, &below) in order[place + 1..].iter().enumerate() {
                stratum.pairs.push(RankedPair {
                    a: names[below].to_owned(),
                    b: names[run].to_owned(),
                    neighbours: distance == 0,
                    told_apart: false,
                    result: Outcome::Inconclusive,
                    reason: "",
                    low_end: low.change(below, run, comparisons),
                    high_end: high.change(below, run, comparisons),
                    worse_in: Vec::new(),
                });
            }
        }
        stratum
    }

    /// The guards in which run `b` is significantly worse than run `a`, by Bonferroni's method.
    fn worse_guards(&self, a: usize, b: usize, comparisons: usize) -> Vec<Metric> {
        let tests = comparisons * self.guards.len();
        let is_worse = |(guard, rates): &&(Metric, Rates)| {
            let difference = rates.change(a, b, tests).difference;
            towards_better(*guard, difference.value) < 0.0 && difference.p * tests as f64 <= ALPHA
        };
        self.guards
            .iter()
            .filter(is_worse)
            .map(|(guard, _)| *guard)
            .collect()
    }
}

/// `value` with the sign that makes more of it better.
fn towards_better(metric: Metric, value: f64) -> f64 {
    if metric.higher_is_better() {
        value
    } else {
        -value
    }
}

impl RankedPair {
    /// Decides the result, once the p-values have been adjusted.
    fn decide(&mut self, metric: Metric, margin: f64, comparisons: usize) {
        let is_ahead = |change: &RateChange| {
            let ends = [change.difference.low, change.difference.high];
            change.p() <= ALPHA && ends.iter().all(|end| towards_better(metric, *end) > 0.0)
        };
        let is_near = |change: &RateChange| {
            -margin <= change.difference.low && change.difference.high <= margin
        };
        let ends = [&self.low_end, &self.high_end];
        let ends_ahead = ends.into_iter().filter(|end| is_ahead(end)).count();
        (self.result, self.reason) = match ends_ahead {
            2 => (Outcome::Better, "it is ahead at both ends of the range"),
            1 => (Outcome::Inconclusive, "the ends of the range disagree"),
            _ if ends.into_iter().all(is_near) => {
                (Outcome::Same, "any difference is within the margin")
            }
            _ if smallest_p(self.low_end.clusters, comparisons) > ALPHA => (
                Outcome::Inconclusive,
                "there are too few cases for so many comparisons",
            ),
            _ => (Outcome::Inconclusive, "chance could give this difference"),
        };
        self.told_apart = self.result == Outcome::Better;
    }
}

impl StratumRanking {
    fn decide(&mut self, rates: &StratumRates, names: &[&str], margin: f64, comparisons: usize) {
        let index = |name: &str| {
            names
                .iter()
                .position(|other| *other == name)
                .expect("it is ranked")
        };
        for pair in &mut self.pairs {
            pair.decide(self.metric, margin, comparisons);
            if pair.told_apart {
                pair.worse_in = rates.worse_guards(index(&pair.a), index(&pair.b), comparisons);
            }
        }
        for place in &mut self.ranking {
            let apart = || self.pairs.iter().filter(|pair| pair.told_apart);
            let above = apart().filter(|pair| pair.a == place.run).count();
            let below = apart().filter(|pair| pair.b == place.run).count();
            place.possible_ranks = [1 + above, names.len() - below];
        }
    }
}

/// The cases that are the same in all runs.
#[derive(Default)]
struct Shared<'a> {
    strata: BTreeMap<&'a StratumId, Vec<SharedCase<'a>>>,
    left_out: BTreeMap<CaseId, String>,
    under_test: BTreeSet<String>,
}

impl<'a> Shared<'a> {
    /// Fails if any two of the runs could not be compared alone.
    fn new(runs: &[NamedRun<'a>], terms: &CompareOptions) -> Result<Self, InputError> {
        let about = |a: &str, b: &str, mut error: InputError| {
            error.message += &format!(" (A is {a}, and B is {b})");
            error
        };
        let (first_name, first) = runs[0];
        let mut shared = Self::default();
        for &(name, run) in &runs[1..] {
            let pairing =
                Pairing::new(first, run, terms).map_err(|error| about(first_name, name, error))?;
            for (id, reason) in pairing.left_out {
                let lacking = runs
                    .iter()
                    .find(|(_, run)| !run.cases.get(&id).is_some_and(was_tried));
                let reason = match lacking {
                    Some((name, _)) => format!("{name} has no result for it"),
                    None => format!("{reason} in {name}"),
                };
                shared.left_out.entry(id).or_insert(reason);
            }
            shared.strata = pairing
                .strata
                .into_keys()
                .map(|id| (id, Vec::new()))
                .collect();
        }
        let strata: Vec<_> = shared.strata.keys().copied().collect();
        for (index, (name_a, a)) in runs.iter().enumerate() {
            for (name_b, b) in &runs[index + 1..] {
                let differences = under_test(a.lock, b.lock, &strata, &terms.vary);
                shared
                    .under_test
                    .extend(differences.map_err(|error| about(name_a, name_b, error))?);
            }
        }
        for case in first
            .cases
            .values()
            .filter(|case| !shared.left_out.contains_key(case.id))
        {
            if let Some(cases) = shared.strata.get_mut(&case.locked.stratum) {
                cases.push(runs.iter().map(|(_, run)| &run.cases[case.id]).collect());
            }
        }
        if shared.strata.values().all(Vec::is_empty) {
            return Err(incomparable("no case is the same in all of them"));
        }
        Ok(shared)
    }

    /// Lists the cases that count for no run because some run has no rate for them, as after an
    /// outage.
    fn note_missing_rates(&mut self, stratum: &StratumId, metric: Metric, names: &[&str]) {
        for case in &self.strata[stratum] {
            let has_rate = |case: &&CaseEvidence| metric.count_case(View::Worst, case).total > 0;
            if let Some(lacking) = case.iter().position(|case| !has_rate(case))
                && case.iter().any(has_rate)
            {
                let reason = format!("{} has no result for it", names[lacking]);
                self.left_out.insert(case[0].id.clone(), reason);
            }
        }
    }
}

/// Ranks two or more runs, which must have different names.
pub fn rank(runs: &[NamedRun], terms: &CompareOptions) -> Result<Ranking, InputError> {
    let names: Vec<_> = runs.iter().map(|(name, _)| *name).collect();
    let mut shared = Shared::new(runs, terms)?;
    let rates = shared.strata.iter();
    let rates: BTreeMap<_, _> = rates
        .map(|(id, cases)| (*id, StratumRates::new(cases, terms.metric)))
        .collect();
    let ranked_strata = rates.values().filter(|rates| rates.ends.is_some()).count();
    let comparisons = ranked_strata * runs.len() * (runs.len() - 1) / 2;
    let mut strata = BTreeMap::new();
    for (&id, rates) in &rates {
        shared.note_missing_rates(id, rates.metric, &names);
        strata.insert(id.clone(), rates.rank(&names, comparisons));
    }
    let pairs = strata.values_mut().flat_map(|stratum| &mut stratum.pairs);
    let (low_ends, high_ends) = pairs
        .map(|pair| (&mut pair.low_end, &mut pair.high_end))
        .unzip();
    adjust_p_values(low_ends);
    adjust_p_values(high_ends);
    for (id, stratum) in &mut strata {
        stratum.decide(&rates[id], &names, terms.margin, comparisons);
    }
    let executor = |(name, run): &NamedRun| ((*name).to_owned(), run.lock.executor.label());
    Ok(Ranking {
        format: FORMAT,
        runs: runs.iter().map(executor).collect(),
        margin: terms.margin,
        comparisons,
        limitations: limitations(runs, &shared, &strata),
        strata,
        under_test: shared.under_test,
        left_out: shared.left_out,
    })
}

fn limitations(
    runs: &[NamedRun],
    shared: &Shared,
    strata: &BTreeMap<StratumId, StratumRanking>,
) -> Vec<Limitation> {
    let mut list = Limitations::default();
    add_run_limitations(&mut list, runs);
    let left_out = shared.left_out.iter();
    let left_out = left_out.map(|(id, reason)| format!("{id} ({reason})"));
    list.add_names("left-out", "These cases count for no run", left_out);
    let mut costs = BTreeSet::new();
    for pair in strata.values().flat_map(|stratum| &stratum.pairs) {
        costs.extend(
            pair.worse_in
                .iter()
                .map(|guard| format!("{} ({})", pair.b, words(guard))),
        );
    }
    list.add_names(
        "ahead-at-a-cost",
        "These runs are ahead of a run that is significantly better in another rate",
        costs,
    );
    let under_test = Vec::from_iter(shared.under_test.iter().cloned());
    add_case_limitations(&mut list, runs, &under_test, shared.strata.keys().copied());
    list.0
}
