//! The figures of one stratum. Strata are never pooled.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Attempts;
use super::evidence::{Attempt, CaseEvidence, Cases};
use crate::base::money::Usd;
use crate::base::review::{Grade, Verdict};
use crate::corpus::GroundTruth;
use crate::grade::account::{Account, Findings, Fit};
use crate::ledger::lock::LockedStratum;
use crate::stats::{Count, Rate};

/// The rates that a lock may name.
pub const METRICS: [&str; 4] = ["recall", "false_clean", "false_alarm", "false_positive"];

#[derive(Debug, Serialize)]
pub struct StratumReport {
    pub ground_truth: GroundTruth,
    pub scored: bool,
    pub cases: usize,
    /// Families, and cases of none: the units that the intervals rest on.
    pub clusters: usize,
    pub attempts: Attempts,
    pub charged_usd: Usd,
    #[serde(flatten)]
    pub found: Found,
    pub optional_matched: u64,
    /// Referrals that people settled.
    pub rulings: u64,
    /// The same figures with models' rulings too, if there are any.
    pub model_labelled: Option<ModelLabelled>,
    pub false_clean: Rate,
    pub false_alarm: Rate,
    pub findings: Findings,
    pub precision: Rate,
    pub duplicate_noise: Rate,
    pub fabrication: Rate,
    pub severity: Severities,
    /// Of task cases.
    pub solved: Rate,
}

/// The figures that rulings move.
#[derive(Debug, Serialize)]
pub struct Found {
    pub matched: u64,
    pub missed: u64,
    pub referred: u64,
    pub recall: Rate,
    pub false_positive: Rate,
}

#[derive(Debug, Serialize)]
pub struct ModelLabelled {
    pub rulings: u64,
    #[serde(flatten)]
    pub found: Found,
}

#[derive(Debug, Serialize)]
pub struct Severities {
    pub accuracy: Rate,
    pub over: u64,
    pub under: u64,
}

impl Cases<'_> {
    pub fn rate(&self, count: impl Fn(&CaseEvidence, &Attempt) -> Option<Count>) -> Rate {
        let mut clusters: BTreeMap<_, Count> = BTreeMap::new();
        for case in &self.0 {
            *clusters.entry(case.cluster()).or_default() += case
                .attempts
                .iter()
                .filter_map(|attempt| count(case, attempt))
                .sum();
        }
        Rate::of_clusters(clusters.into_values())
    }

    fn found(&self, account: impl Fn(&Attempt) -> Option<&Account>) -> Found {
        let total = |grade| {
            self.attempts()
                .filter_map(&account)
                .map(|account| account.required(grade))
                .sum()
        };
        Found {
            matched: total(Grade::Matched),
            missed: total(Grade::Missed),
            referred: total(Grade::Referred),
            recall: self.rate(|_, attempt| {
                account(attempt).map(|account| {
                    Count::of(
                        account
                            .entries
                            .iter()
                            .filter(|entry| !entry.optional)
                            .map(|entry| entry.grade == Grade::Matched),
                    )
                })
            }),
            false_positive: self.rate(|_, attempt| {
                Some(Count::of(
                    [account(attempt)?.findings.false_positives() > 0],
                ))
            }),
        }
    }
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
        let wrongly = |expected, given| {
            cases.rate(|case, attempt| {
                Some(Count::of([attempt.verdict()? == given]))
                    .filter(|_| case.expected() == Some(expected))
            })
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
        let by_models = cases
            .attempts()
            .map(|attempt| u64::from(attempt.ruled.1))
            .sum();
        Self {
            ground_truth: stratum.ground_truth,
            scored: stratum.scored,
            cases: cases.0.len(),
            clusters: cases
                .0
                .iter()
                .map(|case| case.cluster())
                .collect::<BTreeSet<_>>()
                .len(),
            attempts: Attempts::of(cases),
            charged_usd: cases.used().charged,
            found: cases.found(|attempt| attempt.account.as_ref()),
            optional_matched: entries()
                .filter(|entry| entry.optional && entry.grade == Grade::Matched)
                .count() as u64,
            rulings: cases
                .attempts()
                .map(|attempt| u64::from(attempt.ruled.0))
                .sum(),
            model_labelled: (by_models > 0).then(|| ModelLabelled {
                rulings: by_models,
                found: cases.found(|attempt| attempt.judged.as_ref().or(attempt.account.as_ref())),
            }),
            false_clean: wrongly(Verdict::ChangesRequired, Verdict::Clean),
            false_alarm: wrongly(Verdict::Clean, Verdict::ChangesRequired),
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
            solved: Rate::of_clusters([]),
        }
    }

    /// In the order of [`METRICS`].
    pub fn rates(&self) -> [Rate; 4] {
        [
            self.found.recall,
            self.false_clean,
            self.false_alarm,
            self.found.false_positive,
        ]
    }
}
