//! The figures of one stratum. Strata are never pooled.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::case::CaseReport;
use super::evidence::{Attempt, CaseEvidence, Cases};
use super::first_pass::FirstPass;
use super::measures::{Measure, measures};
use super::metric::{Metric, View};
use super::official::Official;
use super::stats::{Count, Rate};
use super::tasks::{Flagged, Passes, passes};
use super::usage::{Attempts, Usage};
use crate::base::mean;
use crate::corpus::review::{Expected, Grade, Verdict};
use crate::corpus::{CaseId, GroundTruth};
use crate::ledger::lock::LockedStratum;
use crate::ledger::{AttemptState, AttemptStatus, Solution};
use crate::score::review::account::{FindingCounts, ReviewScore, SeverityFit};

/// The metrics whose worst case is reported.
const WORST_CASE_METRICS: [Metric; 5] = [
    Metric::Solved,
    Metric::Recall,
    Metric::VerdictAccuracy,
    Metric::FalseClean,
    Metric::FalseAlarm,
];

/// One stratum's part of a report.
#[derive(Debug, Serialize)]
pub struct StratumReport {
    pub ground_truth: GroundTruth,
    pub scored: bool,
    pub cases: usize,
    /// How many independent units the intervals rest on: families, and cases that are in none.
    pub clusters: usize,
    pub attempts: Attempts,
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(flatten)]
    pub official: Option<Official>,
    /// The rates with failures and referrals counted against the executor.
    pub worst_case: BTreeMap<Metric, Rate>,
    /// For each expected verdict, how often each verdict was given.
    pub verdicts: BTreeMap<Verdict, BTreeMap<Verdict, u64>>,
    /// How often an optional root cause was matched.
    pub optional_matched: u64,
    /// How many rulings people made.
    pub rulings: u64,
    /// The figures after models' rulings too, if there are any.
    pub model_labelled: Option<ModelLabelled>,
    /// What the grader decided alone, and how far it can be trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_pass: Option<FirstPass>,
    /// Whether a judge's rulings count in the main figures.
    #[serde(skip)]
    pub is_judged: bool,
    pub findings: FindingCounts,
    /// Matched findings, out of those and the false positives.
    pub precision: Rate,
    /// Duplicates, out of all findings.
    pub duplicate_noise: Rate,
    /// Fabricated citations, out of those that could be checked.
    pub fabrication: Rate,
    pub severity: Severities,
    pub stability: Stability,
    /// What each control scores on the same cases.
    pub floor: BTreeMap<String, Figures>,
    /// pass@k and pass^k, for each k.
    pub pass: Vec<Passes>,
    /// How many attempts at tasks had changes that did not count.
    pub with_changes_left_out: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flagged: Option<Flagged>,
    pub measures: BTreeMap<String, Measure>,
    pub by_case: BTreeMap<CaseId, CaseReport>,
}

/// The main rates, and the counts of root causes behind recall.
#[derive(Debug, Serialize)]
pub struct Figures {
    pub matched: u64,
    pub missed: u64,
    pub referred: u64,
    /// The upper end of recall's range: its value if every referral were a match.
    pub recall_upper: Rate,
    #[serde(flatten)]
    pub rates: BTreeMap<Metric, Rate>,
}

/// The figures that result if the rulings of model judges are accepted.
#[derive(Debug, Serialize)]
pub struct ModelLabelled {
    pub rulings: u64,
    #[serde(flatten)]
    pub figures: Figures,
}

/// How well the severities of matched findings fit their root causes.
#[derive(Debug, Serialize)]
pub struct Severities {
    pub accuracy: Rate,
    /// How many findings were graver than the case allows.
    pub over: u64,
    /// How many were lighter.
    pub under: u64,
}

/// How alike repeats are. The means are over the cases that have at least two answers.
#[derive(Debug, Serialize)]
pub struct Stability {
    pub cases: usize,
    pub verdict: Option<f64>,
    pub findings: Option<f64>,
}

impl StratumReport {
    pub fn new(cases: &Cases, stratum: &LockedStratum, is_judged: bool) -> Self {
        let by_case: BTreeMap<_, _> = cases
            .0
            .iter()
            .map(|case| (case.id.clone(), CaseReport::new(case)))
            .collect();
        let optional_matches = cases
            .accounts()
            .flat_map(|account| &account.entries)
            .filter(|entry| entry.optional && entry.grade == Grade::Matched);
        let solutions = cases.0.iter().flat_map(|case| case.solutions());
        Self {
            ground_truth: stratum.ground_truth,
            scored: stratum.scored,
            cases: cases.0.len(),
            clusters: cases.cluster_count(),
            attempts: Attempts::new(cases),
            usage: Usage::new(cases),
            figures: Figures::new(cases),
            official: Official::new(cases),
            worst_case: WORST_CASE_METRICS
                .map(|metric| (metric, metric.rate(View::Worst, cases)))
                .into(),
            verdicts: verdict_matrix(&by_case),
            optional_matched: optional_matches.count() as u64,
            rulings: cases
                .attempts()
                .map(|attempt| attempt.rulings_by_people)
                .sum(),
            model_labelled: ModelLabelled::new(cases),
            first_pass: FirstPass::new(cases),
            is_judged,
            findings: cases.accounts().map(|account| account.findings).sum(),
            precision: findings_rate(cases, |findings| Count {
                hits: findings.matched,
                total: findings.matched + findings.false_positives(),
            }),
            duplicate_noise: findings_rate(cases, |findings| Count {
                hits: findings.duplicate,
                total: findings.total,
            }),
            fabrication: findings_rate(cases, |findings| Count {
                hits: findings.fabricated,
                total: findings.fabricated + findings.verified,
            }),
            severity: Severities::new(cases),
            stability: Stability::new(&by_case),
            floor: control_figures(cases),
            pass: passes(cases),
            with_changes_left_out: solutions.filter(|solution| solution.left_out > 0).count(),
            flagged: Flagged::new(cases),
            measures: measures(cases),
            by_case,
        }
    }
}

impl Figures {
    fn new(cases: &Cases) -> Self {
        let total = |grade| {
            cases
                .accounts()
                .map(|account| account.required(grade))
                .sum()
        };
        Self {
            matched: total(Grade::Matched),
            missed: total(Grade::Missed),
            referred: total(Grade::Referred),
            recall_upper: Metric::Recall.rate(View::Hopeful, cases),
            rates: Metric::all()
                .map(|metric| (metric, metric.rate(View::Observed, cases)))
                .collect(),
        }
    }

    /// The figures as they would be if each case had these attempts instead of its own.
    fn with_attempts(cases: &Cases, attempts: impl Fn(&CaseEvidence) -> Vec<Attempt>) -> Self {
        let replaced: Vec<_> = cases
            .0
            .iter()
            .map(|case| case.with_attempts(attempts(case)))
            .collect();
        Self::new(&Cases(replaced.iter().collect()))
    }
}

impl ModelLabelled {
    /// Returns `None` if no model has ruled.
    fn new(cases: &Cases) -> Option<Self> {
        let rulings = cases
            .attempts()
            .map(|attempt| attempt.rulings_by_models)
            .sum();
        let accept_rulings = |attempt: &Attempt| Attempt {
            account: attempt
                .model_ruled_account
                .clone()
                .or(attempt.account.clone()),
            ..attempt.clone()
        };
        (rulings > 0).then(|| Self {
            rulings,
            figures: Figures::with_attempts(cases, |case| {
                case.attempts.iter().map(accept_rulings).collect()
            }),
        })
    }
}

impl Severities {
    fn new(cases: &Cases) -> Self {
        fn fits(account: &ReviewScore) -> impl Iterator<Item = SeverityFit> {
            account.entries.iter().filter_map(|entry| entry.severity)
        }
        let total = |wanted| {
            cases
                .accounts()
                .flat_map(fits)
                .filter(|fit| *fit == wanted)
                .count() as u64
        };
        Self {
            accuracy: cases.rate(|_, attempt| {
                let exact = fits(attempt.account.as_ref()?).map(|fit| fit == SeverityFit::Exact);
                Some(Count::from_hits(exact))
            }),
            over: total(SeverityFit::Over),
            under: total(SeverityFit::Under),
        }
    }
}

impl Stability {
    fn new(by_case: &BTreeMap<CaseId, CaseReport>) -> Self {
        let verdict_stabilities = || by_case.values().filter_map(|case| case.verdict_stability);
        Self {
            cases: verdict_stabilities().count(),
            verdict: mean(verdict_stabilities()),
            findings: mean(by_case.values().filter_map(|case| case.finding_stability)),
        }
    }
}

fn findings_rate(cases: &Cases, count: fn(&FindingCounts) -> Count) -> Rate {
    cases.rate(|_, attempt| Some(count(&attempt.account.as_ref()?.findings)))
}

fn verdict_matrix(
    by_case: &BTreeMap<CaseId, CaseReport>,
) -> BTreeMap<Verdict, BTreeMap<Verdict, u64>> {
    let mut matrix: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    for case in by_case.values() {
        if let Expected::Review(expected) = case.expected {
            let row = matrix.entry(expected).or_default();
            for (given, count) in &case.verdicts {
                *row.entry(*given).or_default() += count;
            }
        }
    }
    matrix
}

/// The figures of each control, by name.
fn control_figures(cases: &Cases) -> BTreeMap<String, Figures> {
    // Tasks store no control's score, but doing nothing is always a control for them.
    let mut names = BTreeSet::from(["silent"]);
    for grading in cases.0.iter().flat_map(|case| &case.grading) {
        names.extend(grading.control_scores.keys().map(String::as_str));
    }
    let figures =
        |name| Figures::with_attempts(cases, |case| Vec::from_iter(control_attempt(name, case)));
    names
        .into_iter()
        .map(|name| (name.to_owned(), figures(name)))
        .collect()
}

/// The attempt that a control would make at a case, if that is known.
fn control_attempt(control: &str, case: &CaseEvidence) -> Option<Attempt> {
    if let Some(solution) = case.solutions().next() {
        // A control does no work, so it solves only a task whose oracle holds from the start.
        let solution = Solution {
            solved: solution.seed_holds,
            ..solution.clone()
        };
        return Some(Attempt {
            solution: Some(solution),
            ..Attempt::default()
        });
    }
    let score = case.grading.as_ref()?.control_scores.get(control)?;
    Some(Attempt {
        state: AttemptState {
            status: Some(AttemptStatus::Completed),
            verdict: Some(score.verdict),
            ..AttemptState::default()
        },
        account: Some(ReviewScore::of_control(score, case.causes())),
        ..Attempt::default()
    })
}
