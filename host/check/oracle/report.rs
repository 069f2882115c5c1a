//! A decision as `evalbox oracle check` reports it. These types are its JSON.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::against_native::Agreement;
use super::decision::{Decision, Depth, decide};
use super::reason::{Code, Reason};
use super::strength::Strength;
use super::test_lists::TestResult;
use crate::base::digest::Digest;
use crate::base::text::head;
use crate::corpus::history::Introduced;
use crate::corpus::{CaseId, Corpus};
use crate::isolate::wasm::CheckStatus;
use crate::runner::Runtimes;
use crate::runner::trial::{OracleError, Outcome, Trial};

const MAX_FAILURES: usize = 20;

/// A decision in one word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CaseStatus {
    Sound,
    Broken,
    /// Nothing is wrong with the case, but it has no oracle to prove it right.
    NoOracle,
}

/// What was decided about one case.
#[derive(Debug, Serialize, Deserialize)]
pub struct CaseReport {
    pub id: CaseId,
    pub status: CaseStatus,
    pub reasons: Vec<Reason>,
    /// What weakens the proof without breaking the case.
    pub warnings: Vec<String>,
    /// For a review case with a defect, how that came with the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub introduced: Option<Introduced>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub introduced_evidence: Option<String>,
    /// The trials, by the name of their state.
    pub states: BTreeMap<String, StateReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strength: Option<Strength>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against_native: Option<Agreement>,
}

/// A summary of the oracle's trial on one state.
#[derive(Debug, Serialize, Deserialize)]
pub struct StateReport {
    pub outcome: Outcome,
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub xfailed: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub xpassed: usize,
    /// The tests that ran but do not count, because the oracle lists others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignored: Option<IgnoredTests>,
    /// The first few of the checks that failed.
    pub failures: Vec<FailedCheck>,
    pub error: Option<OracleError>,
    pub receipt: Option<Digest>,
    pub guest: Option<Digest>,
    pub fuel: Option<u64>,
    pub toolchain: Option<String>,
    /// It is left out of the JSON, so that the JSON is the same with and without the cache.
    #[serde(skip)]
    pub cached: bool,
}

/// How the tests in neither `fail_to_pass` nor `pass_to_pass` ended.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct IgnoredTests {
    pub passed: usize,
    pub failed: usize,
    /// Those that were skipped, were expected to fail or never finished.
    pub skipped: usize,
}

impl IgnoredTests {
    fn of(trial: &Trial) -> Option<Self> {
        let mut counts = Self::default();
        for check in &trial.unlisted {
            match TestResult::of(check) {
                TestResult::Passed => counts.passed += 1,
                TestResult::Failed => counts.failed += 1,
                TestResult::Skipped | TestResult::Absent => counts.skipped += 1,
            }
        }
        (!trial.unlisted.is_empty()).then_some(counts)
    }
}

/// The name and message of a check that failed, both shortened.
#[derive(Debug, Serialize, Deserialize)]
pub struct FailedCheck {
    pub check: String,
    pub message: String,
}

/// Loads a case, and reports the decision about it. A case that cannot be read is broken.
pub fn check(
    runtimes: &Runtimes,
    corpus: &Corpus,
    id: &CaseId,
    depth: Depth,
) -> Result<CaseReport> {
    let decision = match corpus.load(id) {
        Ok(case) => decide(runtimes, &case, depth)?,
        Err(error) => Decision {
            reasons: vec![Code::InvalidCase.for_error(error)],
            ..Decision::default()
        },
    };
    Ok(CaseReport::new(id.clone(), decision))
}

impl CaseReport {
    pub fn new(id: CaseId, decision: Decision) -> Self {
        let status = if !decision.reasons.is_empty() {
            CaseStatus::Broken
        } else if decision.has_oracle {
            CaseStatus::Sound
        } else {
            CaseStatus::NoOracle
        };
        let mut states = BTreeMap::new();
        if let Some(proof) = &decision.proof {
            for (state, trial) in &proof.trials {
                let report = StateReport {
                    outcome: proof.outcome(state),
                    ..trial.into()
                };
                states.insert(state.clone(), report);
            }
        }
        Self {
            id,
            status,
            introduced: decision.introduced(),
            introduced_evidence: decision.introduction.map(|found| found.evidence),
            reasons: decision.reasons,
            warnings: decision.warnings,
            states,
            strength: decision.strength,
            against_native: decision.against_native,
        }
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl From<&Trial> for StateReport {
    fn from(trial: &Trial) -> Self {
        let failures = trial.failed().take(MAX_FAILURES).map(|check| FailedCheck {
            check: head(&check.name, 400),
            message: head(&check.message, 400),
        });
        Self {
            outcome: trial.outcome(),
            passed: trial.count_as_printed(CheckStatus::Passed),
            failed: trial.count_as_printed(CheckStatus::Failed),
            skipped: trial.count(CheckStatus::Skipped),
            xfailed: trial.count(CheckStatus::Xfailed),
            xpassed: trial.count(CheckStatus::Xpassed),
            ignored: IgnoredTests::of(trial),
            failures: failures.collect(),
            error: trial.error.clone(),
            receipt: trial.receipt,
            guest: trial.guest,
            fuel: trial.fuel,
            toolchain: trial.toolchain.clone(),
            cached: trial.cached,
        }
    }
}
