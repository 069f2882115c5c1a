//! Says what the trials of a case's states prove. Nothing is run here.

mod lists;
mod reasons;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::bytes::Regex;

pub(super) use self::reasons::names_check;
use super::test_lists::{TestResult, declaration_for};
use crate::corpus::TreePath;
use crate::corpus::oracle_spec::FailsBy;
use crate::corpus::private::RootCause;
use crate::runner::trial::{Cause, Outcome, Trial};

pub const CANDIDATE: &str = "candidate";
pub const FIXED: &str = "fixed";
pub const BASE: &str = "base";

/// What test runners commonly print when a test fails.
static TEST_FAILED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"FAIL|(?i-u:assert|tests? (completed|failed)|not.?implemented)|panick?(ed|:)")
        .unwrap()
});

/// What interpreters and compilers commonly print when code cannot be loaded.
static NOT_LOADED: LazyLock<Regex> = LazyLock::new(|| {
    let imports = "ImportError|ModuleNotFoundError|SyntaxError|Cannot find module|MODULE_NOT_FOUND";
    let builds = "could not compile|build failed|undefined reference|COMPILATION ERROR";
    Regex::new(&format!("{imports}|{builds}|can't open file|cannot open")).unwrap()
});

/// Trials, by the name of the state that each ran on.
pub type Trials = BTreeMap<String, Trial>;

/// The name of the state that has only this root cause's own fix.
pub fn partly_fixed(cause: &str) -> String {
    format!("{FIXED}:{cause}")
}

/// The trials of a case's states, and what the case declares about them.
///
/// The *reference* is the state on which the oracle must hold: the fixed state, or the candidate of
/// a clean case.
#[derive(Debug)]
pub struct Proof {
    pub(super) is_clean: bool,
    pub(super) fails_by: Option<FailsBy>,
    pub(super) fail_to_pass: Vec<String>,
    pub(super) pass_to_pass: Vec<String>,
    /// Whether those lists are a benchmark's own.
    pub(super) has_official_lists: bool,
    /// The oracle's limit on the time of one trial.
    pub(super) seconds_allowed: u64,
    pub(super) allow_skipped: usize,
    pub(super) root_causes: Vec<RootCause>,
    /// The changed files that the oracle could have opened.
    pub(super) changed: BTreeSet<TreePath>,
    /// It always has the candidate's trial.
    pub(super) trials: Trials,
}

/// What the candidate's trial shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CandidateResult {
    Holds,
    /// A check failed.
    Fails,
    /// It gave the error that the case's `fails_by` declares to be the defect.
    FailsAsDeclared,
    /// The command failed, but neither its output nor a passing reference shows that a test did.
    /// Such a case is always broken, for the lack of that reference.
    FailsUnexplained,
    /// It gave an error that the case does not declare, which is no evidence of a defect.
    Error(Cause),
}

/// What the reference's trial shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReferenceResult {
    Holds,
    DoesNotHold,
    MissingToolchain,
    /// The case has no reference.
    NoFix,
}

/// Why an oracle cannot judge an agent's work on this machine.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Unjudgeable {
    #[error("its oracle does not hold on its reference: {0}")]
    ReferenceDoesNotHold(String),
    #[error("its oracle does not run: {0}")]
    DoesNotRun(String),
}

impl Proof {
    /// The trial of the candidate, which in a task is the seed.
    pub fn candidate(&self) -> &Trial {
        &self.trials[CANDIDATE]
    }

    /// The trial of the reference, if the case has one.
    pub fn reference(&self) -> Option<&Trial> {
        self.trials.get(self.reference_state())
    }

    pub fn candidate_result(&self) -> CandidateResult {
        let trial = self.candidate();
        let is_declared =
            |cause| self.fails_by.is_some() && self.fails_by == declaration_for(cause);
        match trial.cause() {
            Some(cause) if is_declared(cause) && !self.is_clean => CandidateResult::FailsAsDeclared,
            Some(cause) => CandidateResult::Error(cause),
            None if trial.holds() => CandidateResult::Holds,
            None if self.reference_result() == ReferenceResult::Holds => CandidateResult::Fails,
            None if shows_failed_test(trial) => CandidateResult::Fails,
            None => CandidateResult::FailsUnexplained,
        }
    }

    pub fn reference_result(&self) -> ReferenceResult {
        match self.reference() {
            None => ReferenceResult::NoFix,
            Some(trial) if trial.holds() => ReferenceResult::Holds,
            Some(trial) if trial.cause() == Some(Cause::MissingToolchain) => {
                ReferenceResult::MissingToolchain
            }
            Some(_) => ReferenceResult::DoesNotHold,
        }
    }

    /// Whether the oracle can judge an agent's work. If it can, this returns the trial that shows
    /// which checks a solution must pass: the reference's, or else the seed's.
    ///
    /// This asks less than soundness does. A sound task shows that its seed is wrong and that it
    /// can be solved. To be judged, a task need only show that its oracle works here, so that a
    /// failure on the agent's tree is the agent's doing. A reference that holds shows that,
    /// whatever the seed gives. With no reference, the oracle must reach the seed's code: its
    /// checks run, or the code does not load, which the agent can mend.
    pub fn criteria_trial(&self) -> Result<&Trial, Unjudgeable> {
        let seed = self.candidate();
        match (self.reference(), seed.cause()) {
            (Some(reference), _) if reference.holds() => Ok(reference),
            (Some(reference), _) => Err(Unjudgeable::ReferenceDoesNotHold(reference.explanation())),
            (None, None | Some(Cause::Load)) => Ok(seed),
            (None, Some(_)) => Err(Unjudgeable::DoesNotRun(seed.explanation())),
        }
    }

    /// Whether the oracle held on every state that it ran on.
    pub fn holds_everywhere(&self) -> bool {
        self.trials.values().all(Trial::holds)
    }

    /// Whether some trial named no check, and gave only an exit status.
    pub fn has_only_exit_status(&self) -> bool {
        self.trials.values().any(|trial| trial.is_exit_status_only)
    }

    /// The outcome of a state, where an error that the case declares counts as a failure.
    pub(super) fn outcome(&self, state: &str) -> Outcome {
        if state == CANDIDATE && self.candidate_result() == CandidateResult::FailsAsDeclared {
            Outcome::Fails
        } else {
            self.trials[state].outcome()
        }
    }

    /// Whether a check of a clean case's oracle ran and failed on the base.
    pub(super) fn rejects_base(&self) -> bool {
        ran_and_failed(&self.trials[BASE])
    }

    fn reference_state(&self) -> &'static str {
        if self.is_clean { CANDIDATE } else { FIXED }
    }
}

/// Whether a check was seen to run and fail, because of the code and not because of the machine or
/// the sandbox. Code that does not load fails no check.
pub(super) fn ran_and_failed(trial: &Trial) -> bool {
    let is_environments_doing = matches!(
        trial.cause(),
        Some(Cause::Unsupported | Cause::MissingToolchain | Cause::Time | Cause::Denied)
    );
    let did_not_load = trial.is_exit_status_only
        && (trial.cause().is_some() || NOT_LOADED.is_match(&trial.output));
    let mut failed = trial.failed().filter(|check| TestResult::of(check).ran());
    failed.any(|check| !NOT_LOADED.is_match(check.message.as_bytes()))
        && !is_environments_doing
        && !did_not_load
}

/// Whether a failing trial names a test, counts a failed one, or prints a sign of one.
fn shows_failed_test(trial: &Trial) -> bool {
    !trial.is_exit_status_only
        || trial.tally.is_some_and(|tally| tally.failed > 0)
        || TEST_FAILED.is_match(&trial.output)
}
