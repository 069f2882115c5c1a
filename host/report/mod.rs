//! Records in, figures out. Nothing here does I/O. These types are the JSON of `evalbox report`.

mod case;
pub mod compare;
pub mod detail;
pub mod document;
pub mod estimate;
mod evidence;
mod limitations;
mod metric;
pub mod page;
pub mod stats;
mod stratum;
mod summary;
mod tasks;
mod usage;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

pub use self::evidence::{CaseEvidence, Evidence};
use self::limitations::Limitation;
pub use self::metric::Metric;
use self::stratum::StratumReport;
use self::usage::{Attempts, Usage};
use crate::base::FORMAT;
use crate::base::digest::Digest;
use crate::base::money::Usd;
use crate::corpus::StratumId;
use crate::isolate::sandbox::Enforcer;
use crate::ledger::StopReason;
use crate::ledger::lock::Ceiling;
use crate::ledger::shard::Shard;

#[derive(Debug, Serialize)]
pub struct Report {
    pub format: u32,
    /// Every planned attempt has a result, and no selected case was unreadable.
    pub complete: bool,
    /// If the run is one shard, all else is about that shard alone.
    pub shard: Option<Shard>,
    pub stopped: Option<Stopped>,
    pub executor: String,
    pub sandbox: Enforcer,
    /// Names the grades that the figures rest on.
    pub grading: Option<Digest>,
    /// No formulation holds text from this run's answers.
    pub blind: bool,
    pub attempts: Attempts,
    #[serde(flatten)]
    pub usage: Usage,
    /// What judges of its referrals were charged. It is not in `charged_usd`.
    pub judge_charged_usd: Usd,
    pub ceiling: Ceiling,
    /// Absent when no attempt is left.
    pub to_finish: Option<ToFinish>,
    pub metrics: Vec<String>,
    pub strata: BTreeMap<StratumId, StratumReport>,
    pub refused_hosts: BTreeSet<String>,
    /// What this evidence cannot show.
    pub limitations: Vec<Limitation>,
}

#[derive(Debug, Serialize)]
pub struct Stopped {
    pub reason: StopReason,
    pub detail: String,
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
            .filter(|(reason, _)| left > 0 || *reason == StopReason::Overrun);
        let strata = lock.strata.iter().map(|(id, stratum)| {
            (
                id.clone(),
                StratumReport::of(&evidence.stratum(id), stratum),
            )
        });
        let mut report = Self {
            format: FORMAT,
            complete: left == 0 && lock.unreadable_cases.is_empty(),
            shard: evidence.shard,
            stopped: stopped.map(|(reason, detail)| Stopped { reason, detail }),
            executor: lock.executor.label(),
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
            usage: Usage::of(&all),
            judge_charged_usd: evidence.consulted_usd,
            ceiling: evidence.ceiling.clone(),
            metrics: lock.metrics.clone(),
            strata: strata.collect(),
            refused_hosts: evidence.refused_hosts.clone(),
            limitations: Vec::new(),
        };
        report.limitations = limitations::of(&report, evidence);
        report
    }
}
