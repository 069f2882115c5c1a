//! One run of an oracle on one tree: what happened, and the outcome that follows from it.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::text::{head, list_first_few, tail, without_colours};
use crate::corpus::limits::{Limit, Limits};
use crate::isolate::wasm::{CheckResult, CheckStatus, End, Note, Record};

/// What a trial shows about the code that it tested.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// Checks ran, and none failed.
    Holds,
    /// At least one check failed.
    Fails,
    /// The trial shows nothing either way. Its [`OracleError`] says why.
    Error,
}

/// Why a trial shows nothing about the code. `Fuel`, `Memory`, `Scratch` (temporary files),
/// `Output` and `Time` are limits that it reached.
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
    /// The oracle needs something that WASI does not have, such as threads.
    Unsupported,
    /// This machine does not have a program or package that the oracle needs.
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

/// Why an oracle could not give a result. It is a fact about the case or its toolchain, and not a
/// failure of evalbox.
///
/// It does not implement `std::error::Error`, so that `?` cannot turn it into an `anyhow::Error`,
/// which would be reported as evalbox's own failure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OracleError {
    pub cause: Cause,
    pub message: String,
}

impl fmt::Display for OracleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl OracleError {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { cause, message }
    }

    /// The error for an oracle that reached one of its limits.
    pub fn limit(limit: Limit, limits: &Limits) -> Self {
        Self::new(limit.into(), format!("it {}", limits.describe(limit)))
    }

    /// The error for a guest that ended in this way, or `None` if it returned normally.
    pub fn from_guest_end(end: &End, limits: &Limits, output: &[u8]) -> Option<Self> {
        let crash = |what: &str| Self::new(Cause::Crash, with_output(what, output));
        Some(match end {
            End::Returned => return None,
            End::Unloadable(message) => Self::new(Cause::Load, head(message, 2000)),
            End::Limit(limit) => Self::limit(*limit, limits),
            End::Exited(status) => crash(&format!(
                "it exited with status {status} before its tests ended"
            )),
            End::Aborted => crash("it trapped on `unreachable`"),
            End::Trapped(message) | End::Host(message) => crash(&format!("it trapped: {message}")),
        })
    }

    /// Adds to the message the check or step in which the error happened.
    pub fn during(mut self, check: &str) -> Self {
        self.message = format!("in {}: {}", head(check, 200), self.message);
        self
    }
}

/// Appends the end of the output to `what`, since the end usually gives the reason.
pub fn with_output(what: &str, output: &[u8]) -> String {
    let output = String::from_utf8_lossy(output);
    let output = without_colours(&output);
    // Node's own frames would push the error itself out of view.
    let is_frame =
        |line: &&str| line.trim_start().starts_with("at ") && line.contains("node:internal/");
    let lines = output.split_inclusive('\n').filter(|line| !is_frame(line));
    let text = String::from_iter(lines);
    let last = tail(&text, 600);
    // The first error is often the cause of the others.
    let is_error = |line: &&str| {
        let word = line.split([':', ' ', '[']).next().unwrap_or_default();
        word == "error" || word.ends_with("Error")
    };
    match text
        .lines()
        .find(is_error)
        .filter(|line| !last.contains(line))
    {
        _ if last.is_empty() => what.to_owned(),
        Some(first) => format!("{what}:\n{}\n{last}", head(first, 300)),
        None => format!("{what}:\n{last}"),
    }
}

/// How many tests passed and failed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
}

/// What happened when an oracle ran once on one tree.
///
/// The cache stores the fields by position, so any change to them needs a new [`Trial::REVISION`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Trial {
    pub checks: Vec<CheckResult>,
    /// The tests that ran but do not count, because the oracle lists others.
    #[serde(skip)]
    pub unlisted: Vec<CheckResult>,
    /// Set if the trial shows nothing about the code.
    pub error: Option<OracleError>,
    /// What the oracle asked for and did not get, outside any check.
    pub notes: BTreeSet<Note>,
    /// The files of the tree that the oracle or its build opened.
    pub opened: BTreeSet<String>,
    /// The files of the tree that a native command wrote to, replaced or removed.
    #[serde(skip)]
    pub altered: BTreeSet<String>,
    /// The checks that count as passed by the rule for the oracle's log, though the test runner
    /// itself was not seen to pass them.
    #[serde(skip)]
    pub unconfirmed: BTreeSet<String>,
    /// Whether the only check is an exit status, because no test was named in the output.
    pub is_exit_status_only: bool,
    /// The totals that the test runner printed. Only a bare trial has them.
    pub tally: Option<Tally>,
    /// A native command's exit status.
    pub exit: Option<i32>,
    /// How long it took, if it was native.
    pub seconds: u64,
    /// The fuel that it used, if it ran in WebAssembly.
    pub fuel: Option<u64>,
    /// The digest of all of the trial's inputs.
    pub receipt: Option<Digest>,
    /// The digest of the WebAssembly that ran.
    pub guest: Option<Digest>,
    /// The version of the native toolchain that built or ran it.
    pub toolchain: Option<String>,
    /// Whether the trial came from the cache.
    #[serde(skip)]
    pub cached: bool,
    /// What the oracle printed. The cache does not keep it.
    #[serde(skip)]
    pub output: Vec<u8>,
}

impl From<OracleError> for Trial {
    fn from(error: OracleError) -> Self {
        Self {
            error: Some(error),
            ..Self::default()
        }
    }
}

impl Trial {
    /// Part of the key of a cached trial. Raise it when a trial's fields change, or when the same
    /// output is read differently.
    pub const REVISION: u32 = 2;

    /// The trial of a guest that reports its own checks.
    pub fn from_record(record: Record, end: &End, limits: &Limits) -> Self {
        let mut error = OracleError::from_guest_end(end, limits, &record.output);
        if let Some(unfinished) = record.current {
            let stopped =
                error.unwrap_or_else(|| OracleError::new(Cause::Crash, "the test never finished"));
            let reason = match unsupported_error(&unfinished.notes) {
                Some(unsupported) if stopped.cause != Cause::Time => unsupported,
                _ => stopped,
            };
            error = Some(reason.during(&unfinished.name));
        }
        Self {
            checks: record.checks,
            error,
            notes: record.notes,
            opened: record.opened,
            output: record.output,
            ..Self::default()
        }
    }

    /// Adds what a further instance of the same oracle did.
    pub fn merge(&mut self, other: Self) {
        // The first error is kept, except that a timeout explains why later checks are absent.
        if self.error.is_none() || other.cause() == Some(Cause::Time) {
            self.error = other.error;
        }
        self.checks.extend(other.checks);
        self.notes.extend(other.notes);
        self.opened.extend(other.opened);
        self.output.extend(other.output);
        self.is_exit_status_only |= other.is_exit_status_only;
    }

    /// Gives the trial an error if its checks show nothing about the code: none ran, or one
    /// could not load, be set up or get what it needed. Every runtime's trial passes through here.
    pub fn with_inferred_error(mut self) -> Self {
        // This cause comes before any but a timeout, as it often makes the later checks fail as well.
        let unsupported = self
            .unsuccessful()
            .find_map(|check| Some(unsupported_error(&check.notes)?.during(&check.name)));
        self.error = unsupported
            .filter(|_| self.cause() != Some(Cause::Time))
            .or(self.error.take())
            .or_else(|| self.unsuccessful().find_map(error_of_check));
        if self.error.is_none() && self.failed().next().is_none() {
            let names = list_first_few(
                self.checks_with_status(CheckStatus::NotRun)
                    .map(|check| &check.name),
            );
            let error = || OracleError::new(Cause::Crash, format!("{names} did not run"));
            self.error = (self.count(CheckStatus::NotRun) > 0).then(error);
        }
        let Tally { passed, failed } = self.totals();
        if self.error.is_none() && passed + failed + self.count(CheckStatus::Failed) == 0 {
            self.error = Some(OracleError::new(Cause::Empty, "no test ran"));
        }
        self
    }

    fn unsuccessful(&self) -> impl Iterator<Item = &CheckResult> {
        let checks = self.checks.iter();
        checks.filter(|check| check.status.is_unsuccessful())
    }
    pub fn outcome(&self) -> Outcome {
        if self.error.is_some() {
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

    /// The cause of the trial's error, if it has one.
    pub fn cause(&self) -> Option<Cause> {
        self.error.as_ref().map(|error| error.cause)
    }

    /// The totals that the test runner printed, or else those of the checks.
    pub fn totals(&self) -> Tally {
        self.tally.unwrap_or(Tally {
            passed: self.count(CheckStatus::Passed),
            failed: self.count(CheckStatus::Failed),
        })
    }

    pub fn count(&self, status: CheckStatus) -> usize {
        self.checks_with_status(status).count()
    }

    /// The count for this status in the totals that pytest prints, where each failed subtest is a
    /// failure of its own. Without subtests it equals [`Self::count`].
    pub fn count_as_printed(&self, status: CheckStatus) -> usize {
        let moved = self.checks.iter().filter(|c| c.counted_as_passed).count();
        match status {
            CheckStatus::Passed => self.count(status) + moved,
            CheckStatus::Failed => {
                (self.count(status) + self.count_subtests(status)).saturating_sub(moved)
            }
            _ => self.count(status),
        }
    }

    pub fn count_subtests(&self, status: CheckStatus) -> usize {
        let subtests = self.checks.iter().flat_map(|check| &check.subtests);
        subtests.filter(|subtest| subtest.status == status).count()
    }

    /// How many subtests were skipped or expected to fail. Their tests may still have passed.
    pub fn excused_subtests(&self) -> usize {
        self.count_subtests(CheckStatus::Skipped) + self.count_subtests(CheckStatus::Xfailed)
    }

    /// The checks that have this status.
    pub fn checks_with_status(&self, status: CheckStatus) -> impl Iterator<Item = &CheckResult> {
        self.checks
            .iter()
            .filter(move |check| check.status == status)
    }

    pub fn failed(&self) -> impl Iterator<Item = &CheckResult> {
        self.checks_with_status(CheckStatus::Failed)
    }

    /// Explains to a person why the trial does not hold.
    pub fn explanation(&self) -> String {
        let mut text = match (&self.error, self.failed().next()) {
            (Some(error), _) => error.message.clone(),
            (None, Some(first)) => {
                let names = list_first_few(self.failed().map(|check| &check.name));
                format!("{names} failed\n{}", head(&first.message, 400))
            }
            (None, None) => "every test passed".into(),
        };
        if let Some(access) = self.notes.iter().find_map(denied_access) {
            text += &format!("\nit was denied {access}");
        }
        text.trim_end().to_owned()
    }
}

/// The error for an oracle that needed something WASI does not have, if any note says so.
pub fn unsupported_error<'a>(notes: impl IntoIterator<Item = &'a Note>) -> Option<OracleError> {
    let missing = notes.into_iter().filter_map(|note| match note {
        Note::Lacks(feature) => Some(feature),
        Note::Denied(_) => None,
    });
    let features = list_first_few(missing);
    let message = format!("it needs what WASI lacks: {features}");
    (!features.is_empty()).then(|| OracleError::new(Cause::Unsupported, message))
}

fn denied_access(note: &Note) -> Option<&str> {
    match note {
        Note::Denied(what) => Some(what),
        Note::Lacks(_) => None,
    }
}

/// The error for a check whose failure does not show a defect in the code.
fn error_of_check(check: &CheckResult) -> Option<OracleError> {
    let message = head(&check.message, 600);
    let error = match (check.notes.iter().find_map(denied_access), check.status) {
        (Some(what), _) => {
            OracleError::new(Cause::Denied, format!("it was denied {what}\n{message}"))
        }
        (None, CheckStatus::LoadError) => OracleError::new(Cause::Load, message),
        (None, CheckStatus::Error) => OracleError::new(Cause::Setup, message),
        _ => return None,
    };
    Some(error.during(&check.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trial_of(checks: &[(CheckStatus, Option<Note>)]) -> Trial {
        let checks = checks.iter().map(|(status, note)| CheckResult {
            notes: note.iter().cloned().collect(),
            ..CheckResult::new("check", *status, "")
        });
        Trial {
            checks: checks.collect(),
            ..Trial::default()
        }
    }

    #[test]
    fn a_check_that_shows_nothing_about_the_code_makes_an_error() {
        use CheckStatus::*;
        let threads = || Some(Note::Lacks("threads".into()));
        let denied = || Some(Note::Denied("a write".into()));
        for (checks, expected) in [
            (vec![(Passed, None), (Failed, None)], None),
            (vec![(Passed, threads()), (Passed, denied())], None),
            (vec![], Some(Cause::Empty)),
            (vec![(Passed, None), (NotRun, None)], Some(Cause::Crash)),
            (vec![(Failed, None), (NotRun, None)], None),
            (vec![(Skipped, None), (Xfailed, None)], Some(Cause::Empty)),
            (vec![(Failed, None), (LoadError, None)], Some(Cause::Load)),
            (vec![(Error, None)], Some(Cause::Setup)),
            (vec![(Failed, denied())], Some(Cause::Denied)),
            (
                vec![(Error, None), (Failed, threads())],
                Some(Cause::Unsupported),
            ),
        ] {
            assert_eq!(
                trial_of(&checks).with_inferred_error().cause(),
                expected,
                "{checks:?}"
            );
        }
    }

    #[test]
    fn merging_keeps_the_first_error_unless_the_second_is_a_timeout() {
        for (second, expected) in [(Cause::Fuel, Cause::Crash), (Cause::Time, Cause::Time)] {
            let mut trial = Trial::from(OracleError::new(Cause::Crash, ""));
            trial.merge(OracleError::new(second, "").into());
            assert_eq!(trial.cause(), Some(expected));
        }
    }

    #[test]
    fn long_output_is_shown_by_its_first_error_and_its_end() {
        let frames = "    at load (node:internal/modules:1)\n".repeat(30);
        let output = format!(
            "start\n\x1b[31merror[E1]: first\x1b[0m\n{}\nend\n{frames}",
            "x".repeat(700)
        );
        let shown = with_output("it failed", output.as_bytes());
        assert!(
            shown.starts_with("it failed:\nerror[E1]: first\n…xx") && shown.ends_with("x\nend"),
            "{shown}"
        );
    }
}
