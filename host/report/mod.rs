//! Records in, figures out. Nothing here does I/O. These types are the JSON of `evalbox report`.

pub mod estimate;
mod evidence;
mod stratum;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use self::evidence::Cases;
pub use self::evidence::Evidence;
pub use self::stratum::{METRICS, StratumReport};
use crate::base::FORMAT;
use crate::base::digest::Digest;
use crate::base::money::{Tokens, Usd};
use crate::base::text::{count, name_of, some_of};
use crate::ledger::lock::Ceiling;
use crate::ledger::{Status, Stop};
use crate::sandbox::Enforcer;

#[derive(Debug, Serialize)]
pub struct Report {
    pub format: u32,
    /// Every planned attempt has a result, and no selected case was unreadable.
    pub complete: bool,
    pub stopped: Option<Stopped>,
    pub executor: String,
    pub sandbox: Enforcer,
    /// Names the grades that the figures rest on.
    pub grading: Option<Digest>,
    /// No formulation holds text from this run's answers.
    pub blind: bool,
    pub attempts: Attempts,
    pub charged_usd: Usd,
    /// Of the tries whose cost is known; null if none is.
    pub cost_usd: Option<Usd>,
    /// What judges of its referrals were charged. It is not in `charged_usd`.
    pub judge_charged_usd: Usd,
    pub tokens: Tokens,
    pub ceiling: Ceiling,
    /// Absent when no attempt is left.
    pub to_finish: Option<ToFinish>,
    pub metrics: Vec<String>,
    pub strata: BTreeMap<String, StratumReport>,
    pub refused_hosts: BTreeSet<String>,
    /// What this evidence cannot show.
    pub limitations: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Stopped {
    pub reason: Stop,
    pub detail: String,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Attempts {
    pub planned: u64,
    pub completed: u64,
    /// By the status of each attempt's last try.
    pub failed: BTreeMap<Status, u64>,
    /// Completed, with no grade. They are in no rate that needs one.
    pub ungraded: u64,
    /// Calls of the executor, those that were repeated included.
    pub tries: u64,
}

#[derive(Debug, Serialize)]
pub struct ToFinish {
    pub attempts: u64,
    /// At the mean charge so far.
    pub estimate_usd: Option<Usd>,
    /// At one reservation each.
    pub reserved_usd: Option<Usd>,
}

impl Report {
    pub fn of(evidence: &Evidence) -> Self {
        let (lock, all) = (evidence.lock, evidence.all());
        let (attempts, used) = (Attempts::of(&all), all.used());
        let left = all
            .attempts()
            .filter(|attempt| attempt.slot.result().is_none())
            .count() as u64;
        let stopped = evidence
            .stopped
            .clone()
            .filter(|(reason, _)| left > 0 || *reason == Stop::Overrun);
        let executor = &lock.executor;
        let strata = lock.strata.iter().map(|(id, stratum)| {
            (
                id.clone(),
                StratumReport::of(&evidence.stratum(id), stratum),
            )
        });
        let mut report = Self {
            format: FORMAT,
            complete: left == 0 && lock.unreadable_cases.is_empty(),
            stopped: stopped.map(|(reason, detail)| Stopped { reason, detail }),
            executor: executor
                .name
                .clone()
                .unwrap_or_else(|| match &executor.settings.command {
                    Some(command) => command.argv().join(" "),
                    None => format!("the {} control", name_of(&executor.settings.adapter)),
                }),
            sandbox: lock.sandbox.enforcer,
            grading: evidence.graded.as_ref().map(|entry| entry.grading),
            blind: evidence
                .graded
                .iter()
                .all(|entry| entry.unblinded.is_empty()),
            to_finish: (left > 0).then(|| ToFinish {
                attempts: left,
                estimate_usd: (used.charged > Usd::ZERO)
                    .then(|| used.charged.scaled(left, attempts.tries)),
                reserved_usd: evidence
                    .ceiling
                    .attempt_usd
                    .map(|each| each.scaled(left, 1)),
            }),
            attempts,
            charged_usd: used.charged,
            cost_usd: used.cost,
            judge_charged_usd: evidence.consulted_usd,
            tokens: used.tokens,
            ceiling: evidence.ceiling.clone(),
            metrics: lock.metrics.clone(),
            strata: strata.collect(),
            refused_hosts: evidence.refused_hosts.clone(),
            limitations: Vec::new(),
        };
        report.limitations = limitations(&report, evidence);
        report
    }
}

impl Attempts {
    fn of(cases: &Cases) -> Self {
        let mut all = Self::default();
        for attempt in cases.attempts() {
            all.planned += 1;
            all.tries += u64::from(attempt.slot.tries);
            match attempt.status() {
                Some(Status::Completed) => {
                    all.completed += 1;
                    all.ungraded += u64::from(attempt.account.is_none());
                }
                Some(failure) => *all.failed.entry(failure).or_default() += 1,
                None => {}
            }
        }
        all
    }
}

fn limitations(report: &Report, evidence: &Evidence) -> Vec<String> {
    let (lock, tries_of_known_cost) = (evidence.lock, evidence.all().used().tries_of_known_cost);
    let attempts = &report.attempts;
    let of = |number: u64, noun| count(number as usize, noun);
    let (failed, unknown) = (
        attempts.failed.values().sum(),
        attempts.tries - tries_of_known_cost,
    );
    let referred = report
        .strata
        .values()
        .map(|stratum| stratum.found.referred)
        .sum();
    let unscored = some_of(
        lock.strata
            .iter()
            .filter(|(_, stratum)| !stratum.scored)
            .map(|(id, _)| id),
    );
    let unreadable = some_of(&lock.unreadable_cases);
    let all = [
        (
            report.to_finish.is_some(),
            "The run is incomplete, so its figures are not those of its lock.".to_owned(),
        ),
        (
            !unreadable.is_empty(),
            format!("Cases that could not be read were left out: {unreadable}."),
        ),
        (
            failed > 0,
            format!(
                "The rates leave out {}, which may have been the hard ones.",
                of(failed, "failed attempt")
            ),
        ),
        (
            attempts.ungraded > 0,
            format!(
                "Recall leaves out {}.",
                of(attempts.ungraded, "ungraded attempt")
            ),
        ),
        (
            referred > 0,
            format!("Recall counts {} as not matched.", of(referred, "referral")),
        ),
        (
            unknown > 0 && report.cost_usd.is_some(),
            format!("The known cost leaves out {}.", of(unknown, "call")),
        ),
        (
            !report.blind,
            "The run is no longer blind: formulations were taken from its own answers.".to_owned(),
        ),
        (
            evidence.is_regraded,
            "It was regraded after its answers were known.".to_owned(),
        ),
        (
            evidence.damage.is_some(),
            format!(
                "Its grades could not be read: {}",
                evidence.damage.as_deref().unwrap_or_default()
            ),
        ),
        (
            !unscored.is_empty(),
            format!("These strata are not marked as scored: {unscored}."),
        ),
        (
            !lock.sandbox.gaps.is_empty(),
            format!("The sandbox had gaps: {}.", lock.sandbox.gaps.join("; ")),
        ),
    ];
    all.into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, text)| text)
        .collect()
}
