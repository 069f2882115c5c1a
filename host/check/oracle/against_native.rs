//! Runs an oracle both in WebAssembly and natively, and lists the tests whose results differ.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::case_oracle::CaseOracle;
use super::native_ids::with_native_ids;
use super::reason::{Code, Reason};
use super::test_lists::{TestResult, TestResults, apply_lists};
use crate::base::text::{head, list_first_few, name_of};
use crate::corpus::oracle_spec::{OracleSpec, Runtime};
use crate::isolate::wasm::CheckResult;
use crate::runner::trial::{OracleError, unsupported_error};
use crate::runner::{Cause, Trial};

const MAX_DETAIL_BYTES: usize = 300;

/// How an oracle's two forms compare.
#[derive(Debug, Serialize, Deserialize)]
pub struct Agreement {
    /// Whether, on every state, each test that counts has the same result in both.
    pub agrees: bool,
    /// Why they cannot be compared, if they cannot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_compared: Option<String>,
    pub states: BTreeMap<String, StateAgreement>,
}

/// How the two trials of one state compare.
#[derive(Debug, Serialize, Deserialize)]
pub struct StateAgreement {
    /// How many tests either trial reported.
    pub tests: usize,
    pub same: usize,
    /// How many of the differences are tests that pass in WebAssembly and fail natively.
    pub false_passes: usize,
    pub differences: Vec<Difference>,
    /// Set if the tests that count lead to another outcome in WebAssembly.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_outcome: Option<String>,
}

/// A test whose results differ. It has the id of the native run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Difference {
    pub test: String,
    pub native: Ending,
    pub webassembly: Ending,
    /// Whether the test decides the oracle's outcome. With no lists, every test does.
    pub counts: bool,
    /// What the test lacked, or else the message of the run in which it did not pass.
    pub detail: String,
}

/// How a test ended in one trial.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Passed,
    Failed,
    Skipped,
    Absent,
    Unsupported,
}

/// Compares the two forms of a case's oracle on its candidate and its fixed state.
pub fn compare_with_native(oracle: &CaseOracle) -> Result<Agreement> {
    let spec = &oracle.spec;
    let forms = match spec.runtime {
        Runtime::Process => spec
            .in_webassembly(oracle.case().environment.as_ref())
            .map(|in_guest| (in_guest, spec.clone())),
        _ => spec.natively().map(|native| (spec.clone(), native)),
    };
    let (in_guest, native) = match forms {
        Ok(forms) => forms,
        Err(why) => return Ok(Agreement::not_compared(why.into())),
    };
    let mut states = BTreeMap::new();
    for (state, tree) in oracle.main_trees() {
        let native_trial = oracle.with_spec(native.clone()).run_all_tests(tree, 0)?;
        let guest_trial = oracle.with_spec(in_guest.clone()).run_all_tests(tree, 0)?;
        for (place, trial) in [
            ("natively", &native_trial),
            ("in WebAssembly", &guest_trial),
        ] {
            if trial.cause() == Some(Cause::MissingToolchain) {
                let why = format!("it cannot run {place} here: {}", trial.explanation());
                return Ok(Agreement::not_compared(why));
            }
        }
        let guest_trial = with_native_ids(&in_guest, guest_trial);
        states.insert(
            state,
            StateAgreement::of(&native, native_trial, guest_trial),
        );
    }
    Ok(Agreement {
        agrees: states.values().all(|state| state.disagreement().is_none()),
        not_compared: None,
        states,
    })
}

impl Agreement {
    fn not_compared(why: String) -> Self {
        Self {
            agrees: false,
            not_compared: Some(why),
            states: BTreeMap::new(),
        }
    }

    /// Says in one sentence why WebAssembly cannot stand for the native run, if it cannot.
    pub fn disagreement(&self) -> Option<String> {
        let in_state = |(name, state): (&String, &StateAgreement)| {
            Some(format!("on the {name} state, {}", state.disagreement()?))
        };
        (self.not_compared.clone()).or_else(|| self.states.iter().find_map(in_state))
    }

    /// What this means for a case that runs in WebAssembly. A native case is right either way.
    pub(super) fn reason(&self, spec: &OracleSpec) -> Option<Reason> {
        let code = match (spec.runtime, &self.not_compared) {
            (Runtime::Process | Runtime::Wasm, _) => return None,
            (_, Some(_)) => Code::MissingToolchain,
            (_, None) => Code::DiffersFromNative,
        };
        Some(code.because(self.disagreement()?))
    }
}

impl StateAgreement {
    /// Both trials, and the lists of `spec`, must have the ids of a native run.
    pub fn of(spec: &OracleSpec, native: Trial, guest: Trial) -> Self {
        let listed = BTreeSet::from_iter(spec.listed_tests());
        // A runner that names no test can be compared by its outcome alone.
        let checks = native.checks.iter().chain(&guest.checks);
        let checks = checks.filter(|_| !native.is_exit_status_only);
        let ids = BTreeSet::from_iter(checks.map(|check| check.name.as_str()));
        let (native_results, guest_results) = (TestResults::of(&native), TestResults::of(&guest));
        let difference = |id: &&str| {
            let (native, native_detail) = ending(native_results.check(id), &native);
            let (webassembly, guest_detail) = ending(guest_results.check(id), &guest);
            let detail = match webassembly {
                Ending::Passed => native_detail,
                _ => guest_detail,
            };
            (native != webassembly).then(|| Difference {
                test: (*id).to_owned(),
                native,
                webassembly,
                counts: listed.is_empty() || listed.contains(id),
                detail: head(&detail, MAX_DETAIL_BYTES),
            })
        };
        let differences = Vec::from_iter(ids.iter().filter_map(difference));
        let is_false_pass =
            |it: &&Difference| (it.native, it.webassembly) == (Ending::Failed, Ending::Passed);
        let tests = ids.len();
        let [native, guest] = [native, guest].map(|trial| apply_lists(spec, trial));
        let is_same = (native.outcome(), native.cause()) == (guest.outcome(), guest.cause());
        Self {
            tests,
            same: tests - differences.len(),
            false_passes: differences.iter().filter(is_false_pass).count(),
            differences,
            other_outcome: (!is_same).then(|| {
                let [natively, in_guest] = [&native, &guest].map(describe_outcome);
                format!("natively {natively}, and in WebAssembly {in_guest}")
            }),
        }
    }

    /// Says why WebAssembly cannot stand for the native run on this state, if it cannot.
    pub fn disagreement(&self) -> Option<String> {
        let counted = Vec::from_iter(self.differences.iter().filter(|it| it.counts));
        let Some(first) = counted.first() else {
            return self.other_outcome.clone();
        };
        let text = format!(
            "the result differs for {}; the first is `{}` natively and `{}` in WebAssembly: {}",
            list_first_few(counted.iter().map(|it| &it.test)),
            name_of(&first.native),
            name_of(&first.webassembly),
            first.detail.lines().next().unwrap_or_default(),
        );
        Some(text.trim_end_matches([':', ' ']).to_owned())
    }
}

/// How a test ended in `trial`, and why.
fn ending(check: Option<&CheckResult>, trial: &Trial) -> (Ending, String) {
    let Some(check) = check else {
        return match &trial.error {
            Some(OracleError { cause, message }) if *cause == Cause::Unsupported => {
                (Ending::Unsupported, message.clone())
            }
            Some(error) => (Ending::Absent, error.message.clone()),
            None => (Ending::Absent, String::new()),
        };
    };
    let ending = match (TestResult::of(check), unsupported_error(&check.notes)) {
        (TestResult::Failed, Some(lack)) => return (Ending::Unsupported, lack.message),
        (TestResult::Failed, None) => Ending::Failed,
        (TestResult::Passed, _) => Ending::Passed,
        (TestResult::Skipped, _) => Ending::Skipped,
        (TestResult::Absent, _) => Ending::Absent,
    };
    (ending, check.message.clone())
}

fn describe_outcome(trial: &Trial) -> String {
    match &trial.error {
        Some(error) => format!(
            "the oracle gives an error ({})",
            head(&error.message, MAX_DETAIL_BYTES)
        ),
        None => format!("the oracle {}", name_of(&trial.outcome())),
    }
}
