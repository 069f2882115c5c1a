//! Turns a run's records into figures. Nothing in this folder does I/O.

mod case;
pub mod compare;
pub mod detail;
pub mod document;
pub mod estimate;
mod evidence;
mod first_pass;
mod history;
mod judge;
mod limitations;
mod measures;
mod metric;
mod models;
mod official;
mod outcome;
pub mod page;
mod rate_rows;
pub mod stats;
mod stratum;
mod summary;
mod tasks;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod usage;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

pub use self::evidence::{Attempt, CaseEvidence, Evidence};
use self::judge::JudgeReport;
use self::limitations::Limitation;
pub use self::metric::Metric;
use self::stratum::StratumReport;
use self::usage::{Attempts, Usage};
use crate::base::FORMAT;
use crate::base::digest::Digest;
use crate::base::money::Usd;
use crate::corpus::{CaseId, StratumId};
use crate::isolate::sandbox::Enforcer;
use crate::ledger::lock::Ceiling;
use crate::ledger::shard::Shard;
use crate::ledger::{Repairs, RulingSource, SetAsideCounts, StopReason};

/// The figures of one run. This is the JSON of `evalbox report`.
#[derive(Debug, Serialize)]
pub struct Report {
    pub format: u32,
    /// Whether every planned attempt has a result, and every selected case could be read.
    pub complete: bool,
    /// If the run is one shard, every other field is about that shard alone.
    pub shard: Option<Shard>,
    /// If it is set, every other field is about the newer cases alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newer_than: Option<history::NewerThan>,
    pub stopped: Option<Stopped>,
    pub executor: String,
    /// The model that the lock names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Each model that answered through the proxy, and in how many tries.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub answered_models: BTreeMap<String, u64>,
    /// The enforcer's name, or `none` if the answers were made elsewhere.
    pub sandbox: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored_answers: Option<StoredAnswers>,
    /// The digest of the grading that the figures rest on.
    pub grading: Option<Digest>,
    /// Whether no formulation holds text from this run's answers.
    pub blind: bool,
    pub attempts: Attempts,
    #[serde(flatten)]
    pub usage: Usage,
    /// It is `model-labelled` if a judge's rulings count in the main figures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headline: Option<RulingSource>,
    /// The judge that the lock names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge: Option<JudgeReport>,
    /// What judges of its grades were charged. It is not part of `charged_usd`.
    pub judge_charged_usd: Usd,
    pub ceiling: Ceiling,
    /// `None` if no attempt is left.
    pub to_finish: Option<ToFinish>,
    /// The metrics that the lock names.
    pub metrics: Vec<String>,
    pub strata: BTreeMap<StratumId, StratumReport>,
    pub refused_hosts: BTreeSet<String>,
    /// What it took to read the answers, by kind.
    #[serde(skip_serializing_if = "Repairs::is_empty")]
    pub repairs: Repairs,
    /// What this evidence cannot show.
    pub limitations: Vec<Limitation>,
}

/// What was not graded in a run whose answers were made elsewhere.
#[derive(Debug, Serialize)]
pub struct StoredAnswers {
    /// The cases that lack an answer.
    pub missing: Vec<CaseId>,
    pub set_aside: SetAsideCounts,
}

/// Why a run stopped early.
#[derive(Debug, Serialize)]
pub struct Stopped {
    pub reason: StopReason,
    pub detail: String,
}

/// The attempts that are left, and what they may cost.
#[derive(Debug, Serialize)]
pub struct ToFinish {
    pub attempts: u64,
    /// Their cost at the mean charge so far.
    pub estimate_usd: Option<Usd>,
    /// Their cost at one full reservation each.
    pub reserved_usd: Option<Usd>,
}

impl Report {
    pub fn of(evidence: &Evidence) -> Self {
        let lock = evidence.lock;
        let all = evidence.all();
        let attempts = Attempts::new(&all);
        let charged = all.used().charged;
        let left = evidence.attempts_left();
        // Once nothing is left to do, only an overrun is still worth reporting.
        let stopped = evidence
            .stopped
            .clone()
            .filter(|(reason, _)| left > 0 || *reason == StopReason::Overrun);
        let mut strata = BTreeMap::new();
        for (id, stratum) in &lock.strata {
            strata.insert(
                id.clone(),
                StratumReport::new(&evidence.stratum(id), stratum, lock.judge.is_some()),
            );
        }
        strata.retain(|_, stratum| stratum.cases > 0 || evidence.newer_than.is_none());
        history::mark_older_defects(&mut strata, lock);
        let mut report = Self {
            format: FORMAT,
            complete: left == 0
                && lock.unreadable_cases.is_empty()
                && evidence.unanswered_cases().next().is_none(),
            shard: evidence.shard,
            newer_than: evidence.newer_than,
            stopped: stopped.map(|(reason, detail)| Stopped { reason, detail }),
            executor: lock.executor.label(),
            model: lock.executor.settings.model.clone(),
            answered_models: evidence.models.answered.clone(),
            sandbox: lock.sandbox.enforcer.map_or("none", Enforcer::name),
            stored_answers: lock.answers.as_ref().map(|_| StoredAnswers {
                missing: evidence.unanswered_cases().cloned().collect(),
                set_aside: evidence.set_aside.clone(),
            }),
            grading: evidence.grading_entry.as_ref().map(|entry| entry.grading),
            blind: evidence.is_blind(),
            to_finish: (left > 0).then(|| ToFinish {
                attempts: left,
                estimate_usd: (charged > Usd::ZERO).then(|| charged.scaled(left, attempts.tries)),
                reserved_usd: evidence
                    .ceiling
                    .attempt_usd
                    .map(|each| each.scaled(left, 1)),
            }),
            attempts,
            usage: Usage::new(&all),
            headline: lock.judge.as_ref().map(|_| RulingSource::ModelLabelled),
            judge: JudgeReport::new(evidence),
            judge_charged_usd: evidence.judge_charges_usd,
            ceiling: evidence.ceiling.clone(),
            metrics: lock.metrics.clone(),
            strata,
            refused_hosts: evidence.refused_hosts.clone(),
            repairs: evidence.repairs(),
            limitations: Vec::new(),
        };
        report.limitations = limitations::of_run(&report, evidence);
        report
    }
}
