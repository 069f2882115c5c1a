//! The stored forms of a watch. A field may be added, but never changed.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::drift::{Drift, Observations};
use crate::base::digest::Digest;
use crate::corpus::CaseId;

/// It holds no number with a fraction, so that its canonical form is the same in any language.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub run_id: String,
    pub lane: String,
    pub trigger: Trigger,
    pub revision: Option<String>,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
    /// Of the lane's record before this one.
    pub previous_sha256: Option<String>,
    pub lock: Digest,
    pub executor: String,
    /// Of the executor's model and version.
    pub runtime: Digest,
    /// With the reruns.
    pub charged_usd: String,
    pub cases: Observations,
    /// Null in a lane's first record, which becomes its baseline.
    pub baseline: Option<Baseline>,
    pub drift: Vec<Sighting>,
    /// More cases drifted than are rerun.
    pub systemic: bool,
    /// Of its canonical JSON without this key.
    pub content_sha256: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trigger {
    Scheduled,
    Manual,
}

impl Trigger {
    pub const ALL: [Self; 2] = [Self::Scheduled, Self::Manual];
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Baseline {
    pub run_id: String,
    pub record_sha256: String,
    /// They are new, or they or their grader have changed.
    pub incomparable_case_ids: BTreeSet<CaseId>,
    /// It excuses no drift.
    pub runtime_changed: bool,
    /// What `evalbox compare` says, if the baseline's run directory was there and alike.
    pub comparison: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sighting {
    #[serde(flatten)]
    pub drift: Drift,
    pub fingerprint: String,
    pub standing: Standing,
    pub seen: u32,
    pub observations: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    Confirmed,
    NotReproduced,
    /// Reruns failed, or the ceiling left no room for them.
    UnconfirmedTimeout,
    SystemicCap,
}

/// Names a record: a lane's baseline, or one that has been published.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pointer {
    pub format: u32,
    pub run_id: String,
    pub record_sha256: String,
    pub at: Timestamp,
    /// Null for a lane's first baseline.
    pub by: Option<String>,
}

impl Record {
    pub fn confirmed(&self) -> impl Iterator<Item = &Sighting> {
        self.drift
            .iter()
            .filter(|sighting| sighting.standing == Standing::Confirmed)
    }

    /// Whether this case was held against the baseline.
    pub fn covers(&self, case: &CaseId) -> bool {
        self.cases.contains_key(case)
            && self
                .baseline
                .as_ref()
                .is_some_and(|baseline| !baseline.incomparable_case_ids.contains(case))
    }

    /// It was compared with a baseline, and no case could be.
    pub fn is_incomparable(&self) -> bool {
        self.baseline.is_some() && !self.cases.keys().any(|case| self.covers(case))
    }
}
