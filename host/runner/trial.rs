//! One run of an oracle on one tree: what happened, and the outcome that follows.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::text::{head, some_of, tail};
use crate::corpus::limits::{Limit, Limits};
use crate::isolate::wasm::{CheckResult, CheckStatus, End, Note, Record};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Holds,
    Fails,
    Error,
}

/// Why a trial is no evidence either way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The code or its tests could not be imported or built.
    Load,
    /// No check ran.
    Empty,
    /// A check could not be set up or torn down.
    Setup,
    /// The oracle trapped, was killed, or stopped before its checks did.
    Crash,
    /// A check failed after it was refused an access.
    Denied,
    Unsupported,
    MissingToolchain,
    Fuel,
    Memory,
    Scratch,
    Output,
    Time,
}

impl From<Limit> for Cause {
    fn from(limit: Limit) -> Self {
        match limit {
            Limit::Fuel => Self::Fuel,
            Limit::Memory => Self::Memory,
            Limit::Scratch => Self::Scratch,
            Limit::Output => Self::Output,
            Limit::Time => Self::Time,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct OracleError {
    pub cause: Cause,
    pub message: String,
}

impl OracleError {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { cause, message }
    }

    pub fn limit(limit: Limit, limits: &Limits) -> Self {
        Self::new(limit.into(), format!("it {}", limits.describe(limit)))
    }

    /// Nothing if the guest ran to its end.
    pub fn of_end(end: &End, limits: &Limits, output: &[u8]) -> Option<Self> {
        let crash = |what: &str| Self::new(Cause::Crash, with_output(what, output));
        Some(match end {
            End::Returned => return None,
            End::Unloadable(message) => Self::new(Cause::Load, head(message, 2000)),
            End::Limit(limit) => Self::limit(*limit, limits),
            End::Exited(status) => crash(&format!(
                "it exited with status {status} before its checks ended"
            )),
            End::Aborted => crash("it trapped on `unreachable`"),
            End::Trapped(message) | End::Host(message) => crash(&format!("it trapped: {message}")),
        })
    }

    pub fn during(mut self, check: &str) -> Self {
        self.message = format!("in {}: {}", head(check, 200), self.message);
        self
    }
}

/// `what`, and the last of the output, which usually says why.
pub fn with_output(what: &str, output: &[u8]) -> String {
    match tail(&String::from_utf8_lossy(output), 600) {
        last if last.is_empty() => what.to_owned(),
        last => format!("{what}:\n{last}"),
    }
}

/// The totals that a runner prints when it does not name its tests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Trial {
    pub checks: Vec<CheckResult>,
    pub fault: Option<OracleError>,
    /// Made outside any check.
    pub notes: BTreeSet<Note>,
    /// The files of the tree that the oracle or its build opened.
    pub opened: BTreeSet<String>,
    /// The only check is an exit status.
    pub bare: bool,
    /// The totals that it printed, if it is bare.
    pub tally: Option<Tally>,
    /// A native command's exit status.
    pub exit: Option<i32>,
    /// How long it took, if it was native.
    pub seconds: u64,
    pub fuel: Option<u64>,
    pub receipt: Option<Digest>,
    /// The WebAssembly that ran.
    pub guest: Option<Digest>,
    /// The version of the native toolchain that built or ran it.
    pub toolchain: Option<String>,
    #[serde(skip)]
    pub cached: bool,
    /// Not kept in the cache.
    #[serde(skip)]
    pub output: Vec<u8>,
}

impl From<OracleError> for Trial {
    fn from(fault: OracleError) -> Self {
        Self {
            fault: Some(fault),
            ..Self::default()
        }
    }
}

impl Trial {
    /// From a guest that reports its own checks.
    pub fn reported(record: Record, end: &End, limits: &Limits) -> Self {
        let mut fault = OracleError::of_end(end, limits, &record.output);
        if let Some(check) = record.current {
            let unfinished = || OracleError::new(Cause::Crash, "the check never finished");
            let ended = fault.take().unwrap_or_else(unfinished);
            let lacked = lacking(&check.notes).filter(|_| ended.cause != Cause::Time);
            fault = Some(lacked.unwrap_or(ended).during(&check.name));
        }
        Self {
            checks: record.checks,
            fault,
            notes: record.notes,
            opened: record.opened,
            output: record.output,
            ..Self::default()
        }
    }

    /// Adds what a further instance of the same oracle did.
    pub fn absorb(&mut self, other: Self) {
        self.checks.extend(other.checks);
        // A timeout comes first, as it explains why later checks are absent.
        let timed_out = other
            .fault
            .clone()
            .filter(|fault| fault.cause == Cause::Time);
        self.fault = timed_out.or(self.fault.take()).or(other.fault);
        self.notes.extend(other.notes);
        self.opened.extend(other.opened);
        self.output.extend(other.output);
        self.bare |= other.bare;
    }

    /// Turns what is no evidence into a fault. Every runtime's trial passes through here.
    pub fn settled(mut self) -> Self {
        let unsupported = self
            .unpassed()
            .find_map(|check| Some(lacking(&check.notes)?.during(&check.name)));
        let other = || self.unpassed().find_map(fault_of);
        let Tally { passed, failed } = self.totals();
        let empty = (passed + failed + self.count(CheckStatus::Failed) == 0)
            .then(|| OracleError::new(Cause::Empty, "no check ran"));
        // Checks that follow one which lacked something often fail in its wake.
        self.fault = unsupported.or(self.fault.clone()).or_else(other).or(empty);
        self
    }

    fn unpassed(&self) -> impl Iterator<Item = &CheckResult> {
        let bad = |status| {
            matches!(
                status,
                CheckStatus::Failed | CheckStatus::LoadError | CheckStatus::Error
            )
        };
        self.checks.iter().filter(move |check| bad(check.status))
    }

    pub fn outcome(&self) -> Outcome {
        if self.fault.is_some() {
            Outcome::Error
        } else if self.failed().next().is_some() {
            Outcome::Fails
        } else {
            Outcome::Holds
        }
    }

    pub fn holds(&self) -> bool {
        self.outcome() == Outcome::Holds
    }

    pub fn cause(&self) -> Option<Cause> {
        self.fault.as_ref().map(|fault| fault.cause)
    }

    pub fn totals(&self) -> Tally {
        self.tally.unwrap_or(Tally {
            passed: self.count(CheckStatus::Passed),
            failed: self.count(CheckStatus::Failed),
        })
    }

    pub fn count(&self, status: CheckStatus) -> usize {
        self.with(status).count()
    }

    pub fn with(&self, status: CheckStatus) -> impl Iterator<Item = &CheckResult> {
        self.checks
            .iter()
            .filter(move |check| check.status == status)
    }

    pub fn failed(&self) -> impl Iterator<Item = &CheckResult> {
        self.with(CheckStatus::Failed)
    }

    /// Why the trial does not hold, for a person.
    pub fn complaint(&self) -> String {
        let mut text = match (&self.fault, self.failed().next()) {
            (Some(fault), _) => fault.message.clone(),
            (None, Some(first)) => {
                let names = some_of(self.failed().map(|check| &check.name));
                format!("{names} failed\n{}", head(&first.message, 400))
            }
            (None, None) => "every check passed".into(),
        };
        if let Some(denial) = self.notes.iter().find_map(denial) {
            text += &format!("\nit was denied {denial}");
        }
        text.trim_end().to_owned()
    }
}

/// The fault of having wanted what WASI lacks, if any of these notes says so.
pub fn lacking<'a>(notes: impl IntoIterator<Item = &'a Note>) -> Option<OracleError> {
    let lacked = notes.into_iter().filter_map(|note| match note {
        Note::Lacks(feature) => Some(feature),
        Note::Denied(_) => None,
    });
    let features = some_of(lacked);
    let message = format!("it needs what WASI lacks: {features}");
    (!features.is_empty()).then(|| OracleError::new(Cause::Unsupported, message))
}

fn denial(note: &Note) -> Option<&str> {
    match note {
        Note::Denied(what) => Some(what),
        Note::Lacks(_) => None,
    }
}

fn fault_of(check: &CheckResult) -> Option<OracleError> {
    let message = head(&check.message, 600);
    let fault = match (check.notes.iter().find_map(denial), check.status) {
        (Some(what), _) => {
            OracleError::new(Cause::Denied, format!("it was denied {what}\n{message}"))
        }
        (None, CheckStatus::LoadError) => OracleError::new(Cause::Load, message),
        (None, CheckStatus::Error) => OracleError::new(Cause::Setup, message),
        _ => return None,
    };
    Some(fault.during(&check.name))
}
