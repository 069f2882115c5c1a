//! Records in, figures out. Nothing here does I/O. These types are the JSON of `evalbox report`.

mod costs;
pub mod estimate;
mod stratum;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

pub use self::costs::Costs;
use self::stratum::Tally;
pub use self::stratum::{METRICS, StratumReport};
use crate::base::FORMAT;
use crate::base::money::{Tokens, Usd};
use crate::base::text::{count, name_of, some_of};
use crate::ledger::lock::{Ceiling, Lock};
use crate::ledger::{Graded, History, Status, Stop};
use crate::sandbox::Enforcer;

#[derive(Debug, Serialize)]
pub struct Report {
    pub format: u32,
    /// Every planned attempt has a result, and no selected case was unreadable.
    pub complete: bool,
    pub stopped: Option<Stopped>,
    pub executor: String,
    pub sandbox: Enforcer,
    pub attempts: Attempts,
    pub charged_usd: Usd,
    /// Of the tries whose cost is known; null if none is.
    pub cost_usd: Option<Usd>,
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

/// Gathers a run's figures. Grades are fed in one at a time, so that they need not all be in memory.
pub struct Builder<'a> {
    lock: &'a Lock,
    history: History<'a>,
    costs: Costs,
    strata: BTreeMap<&'a str, Tally<'a>>,
    /// By case, for each repeat.
    graded: BTreeMap<&'a str, Vec<bool>>,
}

impl<'a> Builder<'a> {
    pub fn new(lock: &'a Lock, history: History<'a>, costs: Costs) -> Self {
        let mut strata: BTreeMap<_, Tally> = lock
            .strata
            .keys()
            .map(|id| (id.as_str(), Tally::default()))
            .collect();
        for (id, case) in &lock.cases {
            let tally = strata
                .get_mut(case.stratum.as_str())
                .expect("the lock is valid");
            tally.add_case(id, case, history.of_case(id));
        }
        let graded = lock
            .cases
            .keys()
            .map(|id| (id.as_str(), vec![false; lock.runs as usize]))
            .collect();
        Self {
            lock,
            history,
            costs,
            strata,
            graded,
        }
    }

    /// A grade of anything but an attempt's recorded answer, or a second one, counts for nothing.
    pub fn add(&mut self, graded: &Graded) {
        if self.history.confirm(graded).is_err() || graded.error.is_some() {
            return;
        }
        let (id, case) = self
            .lock
            .cases
            .get_key_value(&graded.attempt.case)
            .expect("it has a slot");
        let seen = &mut self.graded.get_mut(id.as_str()).expect("it has a slot")
            [graded.attempt.repeat as usize - 1];
        if !std::mem::replace(seen, true) {
            self.strata
                .get_mut(case.stratum.as_str())
                .expect("the lock is valid")
                .add_grade(id, case, graded);
        }
    }

    pub fn finish(self) -> Report {
        let Self {
            lock,
            history,
            costs,
            ..
        } = self;
        let finish = |(id, tally): (&str, Tally)| {
            (
                id.to_owned(),
                tally.finish(&lock.strata[id], history.committed(Some(id))),
            )
        };
        let strata: BTreeMap<_, _> = self.strata.into_iter().map(finish).collect();
        let attempts = strata.values().fold(Attempts::default(), |all, stratum| {
            all.plus(&stratum.attempts)
        });
        let left = history
            .slots()
            .filter(|(.., slot)| slot.result().is_none())
            .count() as u64;
        let charged = history.committed(None);
        let stopped = history
            .stopped
            .clone()
            .filter(|(reason, _)| left > 0 || *reason == Stop::Overrun);
        let executor = &lock.executor;
        let mut report = Report {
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
            to_finish: (left > 0).then(|| ToFinish {
                attempts: left,
                estimate_usd: (charged > Usd::ZERO).then(|| charged.scaled(left, attempts.tries)),
                reserved_usd: history.ceiling.attempt_usd.map(|each| each.scaled(left, 1)),
            }),
            attempts,
            charged_usd: charged,
            cost_usd: costs.known,
            tokens: costs.tokens,
            ceiling: history.ceiling,
            metrics: lock.metrics.clone(),
            strata,
            refused_hosts: costs.refused_hosts,
            limitations: Vec::new(),
        };
        report.limitations = limitations(&report, lock, costs.tries_of_known_cost);
        report
    }
}

impl Attempts {
    fn plus(mut self, other: &Self) -> Self {
        self.planned += other.planned;
        self.completed += other.completed;
        self.ungraded += other.ungraded;
        self.tries += other.tries;
        for (status, number) in &other.failed {
            *self.failed.entry(*status).or_default() += number;
        }
        self
    }
}

fn limitations(report: &Report, lock: &Lock, tries_of_known_cost: u64) -> Vec<String> {
    let attempts = &report.attempts;
    let of = |number: u64, noun| count(number as usize, noun);
    let (failed, unknown) = (
        attempts.failed.values().sum(),
        attempts.tries - tries_of_known_cost,
    );
    let referred = report.strata.values().map(|stratum| stratum.referred).sum();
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
