//! The figures of one stratum. Strata are never pooled.

use std::collections::BTreeMap;

use serde::Serialize;

use super::case::CaseReport;
use super::evidence::{Attempt, CaseEvidence, Cases};
use super::metric::{Metric, View};
use super::stats::{Count, Rate};
use super::tasks::{Measure, Passes, measures, passes};
use super::usage::{Attempts, Usage};
use crate::base::mean;
use crate::corpus::CaseId;
use crate::corpus::GroundTruth;
use crate::corpus::review::{Grade, Verdict};
use crate::ledger::lock::LockedStratum;
use crate::ledger::{AttemptState, AttemptStatus, Solution};
use crate::score::review::account::{Account, Findings, Fit};

#[derive(Debug, Serialize)]
pub struct StratumReport {
    pub ground_truth: GroundTruth,
    pub scored: bool,
    pub cases: usize,
    /// Families, and cases of none: the units that the intervals rest on.
    pub clusters: usize,
    pub attempts: Attempts,
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(flatten)]
    pub figures: Figures,
    /// With failures and referrals counted against the executor.
    pub worst_case: BTreeMap<Metric, Rate>,
    /// By expected verdict, how often each was given.
    pub verdicts: BTreeMap<Verdict, BTreeMap<Verdict, u64>>,
    pub optional_matched: u64,
    /// Referrals that people settled.
    pub rulings: u64,
    /// The same figures with models' rulings too, if there are any.
    pub model_labelled: Option<ModelLabelled>,
    pub findings: Findings,
    pub precision: Rate,
    pub duplicate_noise: Rate,
    pub fabrication: Rate,
    pub severity: Severities,
    pub stability: Stability,
    /// What each control scores on the same cases.
    pub floor: BTreeMap<String, Figures>,
    /// pass@k and pass^k, for each k.
    pub pass: Vec<Passes>,
    /// Attempts at tasks of which some change did not count.
    pub with_changes_left_out: usize,
    pub measures: BTreeMap<String, Measure>,
    pub by_case: BTreeMap<CaseId, CaseReport>,
}

#[derive(Debug, Serialize)]
pub struct Figures {
    pub matched: u64,
    pub missed: u64,
    pub referred: u64,
    /// The other end of recall's range: were every referral a match.
    pub recall_upper: Rate,
    #[serde(flatten)]
    pub rates: BTreeMap<Metric, Rate>,
}

#[derive(Debug, Serialize)]
pub struct ModelLabelled {
    pub rulings: u64,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Debug, Serialize)]
pub struct Severities {
    pub accuracy: Rate,
    pub over: u64,
    pub under: u64,
}

/// Means over the cases that have two answers or more; null if none has.
#[derive(Debug, Serialize)]
pub struct Stability {
    pub cases: usize,
    pub verdict: Option<f64>,
    pub findings: Option<f64>,
}

impl Figures {
    fn of(cases: &Cases) -> Self {
        let total = |grade| {
            cases
                .attempts()
                .flat_map(|attempt| &attempt.account)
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

    /// Had each case had these attempts instead.
    fn supposing(cases: &Cases, attempts: impl Fn(&CaseEvidence) -> Vec<Attempt>) -> Self {
        let supposed: Vec<_> = cases
            .0
            .iter()
            .map(|case| case.with(attempts(case)))
            .collect();
        Self::of(&Cases(supposed.iter().collect()))
    }
}

fn control(name: &str, case: &CaseEvidence) -> Option<Attempt> {
    if let Some(solution) = case
        .attempts
        .iter()
        .find_map(|attempt| attempt.solution.clone())
    {
        return Some(Attempt {
            solution: Some(Solution {
                solved: solution.seed_holds,
                ..solution
            }),
            ..Attempt::default()
        });
    }
    let floor = case.scheme.as_ref()?.floor.get(name)?;
    Some(Attempt {
        slot: AttemptState {
            status: Some(AttemptStatus::Completed),
            verdict: Some(floor.verdict),
            ..AttemptState::default()
        },
        account: Some(Account::of_floor(floor, case.causes())),
        ..Attempt::default()
    })
}

impl StratumReport {
    pub fn of(cases: &Cases, stratum: &LockedStratum) -> Self {
        let accounts = || cases.attempts().flat_map(|attempt| &attempt.account);
        let entries = || accounts().flat_map(|account| &account.entries);
        let fits = |fit| {
            entries()
                .filter(|entry| entry.severity == Some(fit))
                .count() as u64
        };
        let of_findings = |parts: fn(&Findings) -> (u64, u64)| {
            cases.rate(|_, attempt| {
                let (hits, others) = parts(&attempt.account.as_ref()?.findings);
                Some(Count {
                    hits,
                    of: hits + others,
                })
            })
        };
        let by_case: BTreeMap<_, _> = cases
            .0
            .iter()
            .map(|case| (case.id.to_owned(), CaseReport::of(case)))
            .collect();
        let mut verdicts: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for (expected, case) in by_case
            .values()
            .filter_map(|case| Some((case.expected?, case)))
        {
            let row = verdicts.entry(expected).or_default();
            case.verdicts
                .iter()
                .for_each(|(given, count)| *row.entry(*given).or_default() += count);
        }
        let by_models = cases
            .attempts()
            .map(|attempt| u64::from(attempt.ruled.1))
            .sum();
        let judged = |attempt: &Attempt| Attempt {
            account: attempt.judged.clone().or(attempt.account.clone()),
            ..attempt.clone()
        };
        let controls = cases
            .0
            .iter()
            .flat_map(|case| &case.scheme)
            .flat_map(|scheme| scheme.floor.keys().map(String::as_str))
            .chain(["silent"])
            .collect::<std::collections::BTreeSet<_>>();
        Self {
            ground_truth: stratum.ground_truth,
            scored: stratum.scored,
            cases: cases.0.len(),
            clusters: cases.clusters(),
            attempts: Attempts::of(cases),
            usage: Usage::of(cases),
            figures: Figures::of(cases),
            worst_case: [
                Metric::Solved,
                Metric::Recall,
                Metric::VerdictAccuracy,
                Metric::FalseClean,
                Metric::FalseAlarm,
            ]
            .map(|metric| (metric, metric.rate(View::Worst, cases)))
            .into(),
            verdicts,
            optional_matched: entries()
                .filter(|entry| entry.optional && entry.grade == Grade::Matched)
                .count() as u64,
            rulings: cases
                .attempts()
                .map(|attempt| u64::from(attempt.ruled.0))
                .sum(),
            model_labelled: (by_models > 0).then(|| ModelLabelled {
                rulings: by_models,
                figures: Figures::supposing(cases, |case| {
                    case.attempts.iter().map(judged).collect()
                }),
            }),
            findings: accounts().map(|account| account.findings).sum(),
            precision: of_findings(|findings| (findings.matched, findings.false_positives())),
            duplicate_noise: of_findings(|findings| {
                (findings.duplicate, findings.total - findings.duplicate)
            }),
            fabrication: of_findings(|findings| (findings.fabricated, findings.verified)),
            severity: Severities {
                accuracy: cases.rate(|_, attempt| {
                    Some(Count::of(
                        attempt
                            .account
                            .as_ref()?
                            .entries
                            .iter()
                            .flat_map(|entry| entry.severity)
                            .map(|fit| fit == Fit::Exact),
                    ))
                }),
                over: fits(Fit::Over),
                under: fits(Fit::Under),
            },
            stability: Stability {
                cases: by_case
                    .values()
                    .filter(|case| case.verdict_stability.is_some())
                    .count(),
                verdict: mean(by_case.values().filter_map(|case| case.verdict_stability)),
                findings: mean(by_case.values().filter_map(|case| case.finding_stability)),
            },
            floor: controls
                .into_iter()
                .map(|name| {
                    (
                        name.to_owned(),
                        Figures::supposing(cases, |case| Vec::from_iter(control(name, case))),
                    )
                })
                .collect(),
            pass: passes(cases),
            with_changes_left_out: cases
                .attempts()
                .flat_map(|attempt| &attempt.solution)
                .filter(|solution| solution.left_out > 0)
                .count(),
            measures: measures(cases),
            by_case,
        }
    }
}
