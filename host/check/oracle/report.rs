//! What `evalbox oracle check` says of a case. These types are its JSON.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::reason::Reason;
use super::strength::Strength;
use crate::base::digest::Digest;
use crate::base::text::head;
use crate::corpus::CaseId;
use crate::isolate::wasm::CheckStatus as Check;
use crate::runner::trial::{OracleError, Outcome, Trial};

const MAX_FAILURES: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CaseStatus {
    Sound,
    Broken,
    NoOracle,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CaseReport {
    pub id: CaseId,
    pub status: CaseStatus,
    pub reasons: Vec<Reason>,
    /// What weakens the proof without breaking it.
    pub warnings: Vec<String>,
    pub states: BTreeMap<String, StateReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strength: Option<Strength>,
    /// Its only check is an exit status, which a warning says.
    #[serde(skip)]
    pub is_bare: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StateReport {
    pub outcome: Outcome,
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub xfailed: usize,
    /// The first few.
    pub failures: Vec<FailedCheck>,
    pub error: Option<OracleError>,
    pub receipt: Option<Digest>,
    pub guest: Option<Digest>,
    pub fuel: Option<u64>,
    pub toolchain: Option<String>,
    /// Left out of the JSON, which is then the same with and without the cache.
    #[serde(skip)]
    pub cached: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FailedCheck {
    pub check: String,
    pub message: String,
}

impl From<&Trial> for StateReport {
    fn from(trial: &Trial) -> Self {
        let failures = trial.failed().take(MAX_FAILURES).map(|check| FailedCheck {
            check: head(&check.name, 400),
            message: head(&check.message, 400),
        });
        Self {
            outcome: trial.outcome(),
            passed: trial.count(Check::Passed),
            failed: trial.count(Check::Failed),
            skipped: trial.count(Check::Skipped),
            xfailed: trial.count(Check::Xfailed),
            failures: failures.collect(),
            error: trial.fault.clone(),
            receipt: trial.receipt,
            guest: trial.guest,
            fuel: trial.fuel,
            toolchain: trial.toolchain.clone(),
            cached: trial.cached,
        }
    }
}
