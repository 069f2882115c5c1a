//! The records that a watch stores. Released versions wrote these, so a field may be added but
//! never changed.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::drift::{Drift, Observations};
use crate::base::FORMAT;
use crate::base::digest::Digest;
use crate::corpus::CaseId;
use crate::isolate::graders::BuiltIn;

/// What one run of a lane showed.
///
/// It holds no fractional number, so that its canonical JSON is the same in any language.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub run_id: String,
    pub lane: String,
    pub trigger: Trigger,
    /// The commit under test.
    pub revision: Option<String>,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
    /// The seal of the lane's previous record.
    pub previous_sha256: Option<String>,
    /// The digest of the run's lock.
    pub lock: Digest,
    pub executor: String,
    /// The digest of the executor's model and version.
    pub runtime: Digest,
    /// The digest of the lane's built-in grader. Records of the first release lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grader: Option<Digest>,
    /// What the run and its reruns were charged.
    pub charged_usd: String,
    pub cases: Observations,
    /// `None` in a lane's first record, which becomes its baseline.
    pub baseline: Option<Baseline>,
    pub drift: Vec<Sighting>,
    /// Whether more cases drifted than may be rerun.
    pub systemic: bool,
    /// The record's seal: the hash of its canonical JSON without this key.
    pub content_sha256: String,
}

/// What started a run. Only a scheduled run keeps a lane from being overdue.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trigger {
    Scheduled,
    Manual,
}

impl Trigger {
    pub const ALL: [Self; 2] = [Self::Scheduled, Self::Manual];
}

/// The record that a run was compared with.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Baseline {
    pub run_id: String,
    pub record_sha256: String,
    /// The cases that are new, or that have changed, or whose grader has.
    pub incomparable_case_ids: BTreeSet<CaseId>,
    /// Whether the executor's model or version has changed. This excuses no drift.
    pub runtime_changed: bool,
    /// The result of `evalbox compare`, if the baseline's run was still there and comparable.
    pub comparison: Option<String>,
}

/// A drift, and whether the reruns confirmed it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sighting {
    #[serde(flatten)]
    pub drift: Drift,
    pub fingerprint: String,
    pub standing: DriftStatus,
    /// In how many observations the drift appeared.
    pub seen: u32,
    /// How often its case was observed, counting the first run.
    pub observations: u32,
}

/// What the reruns made of a drift.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DriftStatus {
    Confirmed,
    NotReproduced,
    /// Reruns failed, or the ceiling left no room for them.
    #[serde(rename = "unconfirmed-timeout")]
    RerunsGaveNoResult,
    /// Its case was not rerun, because too many cases drifted.
    #[serde(rename = "systemic-cap")]
    NotRerun,
}

/// Names a record: as a lane's baseline, or in a receipt for having published it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pointer {
    pub format: u32,
    pub run_id: String,
    pub record_sha256: String,
    pub at: Timestamp,
    /// Who pinned or published it. It is `None` for a lane's first baseline.
    pub by: Option<String>,
}

impl Pointer {
    pub fn new(record: &Record, by: Option<&str>) -> Self {
        Self {
            format: FORMAT,
            run_id: record.run_id.clone(),
            record_sha256: record.content_sha256.clone(),
            at: Timestamp::now(),
            by: by.map(str::to_owned),
        }
    }
}

impl Record {
    /// The built-in grader of its lane, with which later runs must be graded to be comparable.
    pub fn built_in_grader(&self) -> Digest {
        self.grader.unwrap_or_else(|| BuiltIn::first().digest)
    }

    /// The drifts that were confirmed.
    pub fn confirmed(&self) -> impl Iterator<Item = &Sighting> {
        self.drift
            .iter()
            .filter(|sighting| sighting.standing == DriftStatus::Confirmed)
    }

    /// Whether this case was compared with the baseline.
    pub fn covers(&self, case: &CaseId) -> bool {
        self.cases.contains_key(case)
            && self
                .baseline
                .as_ref()
                .is_some_and(|baseline| !baseline.incomparable_case_ids.contains(case))
    }

    /// Whether it has a baseline with which none of its cases could be compared.
    pub fn is_incomparable(&self) -> bool {
        self.baseline.is_some() && !self.cases.keys().any(|case| self.covers(case))
    }
}
