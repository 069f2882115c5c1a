//! Applies an oracle's `fail_to_pass` and `pass_to_pass` to a trial, so that only those tests
//! decide its outcome.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::check_ids::test_name;
use crate::base::text::list_first_few;
use crate::corpus::oracle_spec::{FailsBy, OracleSpec};
use crate::corpus::patch::Patch;
use crate::isolate::wasm::{CheckResult, CheckStatus};
use crate::runner::trial::{Cause, OracleError, Trial, with_output};

/// A listed test that did not run to a result is recorded as failed, with one of these messages.
const ABSENT: &str = "the runner did not report it";
const SKIPPED: &str = "it was skipped or expected to fail, and must pass";

/// How a test ended, from best to worst. Tests that share an id have the worst of their results.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestResult {
    Passed,
    /// It was skipped, or failed as it was expected to.
    Skipped,
    /// It was not reported, or never finished.
    Absent,
    Failed,
}

impl TestResult {
    pub fn of(check: &CheckResult) -> Self {
        match check.status {
            CheckStatus::Passed | CheckStatus::Xpassed => Self::Passed,
            CheckStatus::Skipped | CheckStatus::Xfailed => Self::Skipped,
            CheckStatus::NotRun => Self::Absent,
            CheckStatus::Failed if check.message == ABSENT => Self::Absent,
            CheckStatus::Failed if check.message == SKIPPED => Self::Skipped,
            CheckStatus::Failed | CheckStatus::LoadError | CheckStatus::Error => Self::Failed,
        }
    }

    /// Whether the test ran to a result of its own.
    pub fn ran(self) -> bool {
        matches!(self, Self::Passed | Self::Failed)
    }
}

/// The result of each test of a trial, by its id.
pub(super) struct TestResults<'a>(HashMap<&'a str, &'a CheckResult>);

impl<'a> TestResults<'a> {
    pub fn of(trial: &'a Trial) -> Self {
        let mut worst: HashMap<&str, &CheckResult> = HashMap::new();
        for check in &trial.checks {
            let kept = worst.entry(&check.name).or_insert(check);
            if TestResult::of(check) > TestResult::of(kept) {
                *kept = check;
            }
        }
        Self(worst)
    }

    pub fn get(&self, id: &str) -> TestResult {
        self.check(id).map_or(TestResult::Absent, TestResult::of)
    }

    pub fn check(&self, id: &str) -> Option<&'a CheckResult> {
        self.0.get(id).copied()
    }
}

/// Leaves only the listed tests in a trial's `checks`, and moves the others to its `unlisted`.
/// The trial then holds only if every listed test passed. Without lists it is unchanged.
pub fn apply_lists(spec: &OracleSpec, trial: Trial) -> Trial {
    if !spec.has_lists() {
        return trial;
    }
    keep_listed(&spec.listed_tests().collect::<Vec<_>>(), trial)
}

pub(super) fn keep_listed(ids: &[&str], mut trial: Trial) -> Trial {
    if trial.is_exit_status_only {
        return without_names(trial);
    }
    let is_empty = trial.checks.is_empty();
    let run_error = trial.error.take();
    let run_error = run_error.filter(|error| is_empty || !is_from_checks(error, &trial.checks));
    let listed: HashSet<&str> = ids.iter().copied().collect();
    (trial.checks, trial.unlisted) = std::mem::take(&mut trial.checks)
        .into_iter()
        .partition(|check| listed.contains(check.name.as_str()));

    let results = TestResults::of(&trial);
    let is_complete = ids.iter().all(|id| results.get(id) != TestResult::Absent);
    let mut seen = HashSet::new();
    let unreported = ids
        .iter()
        .filter(|id| results.check(id).is_none() && seen.insert(**id))
        .map(|id| CheckResult::new(*id, CheckStatus::Failed, ABSENT));
    let unreported: Vec<_> = unreported.collect();

    let own_error = error_of_checks(&trial.checks, None);
    trial.error = if is_complete {
        let run_error = run_error.filter(|error| !is_explained_by(error, &trial.unlisted));
        run_error.or(own_error)
    } else {
        // A file that does not load is reported under a name of its own, in place of its tests.
        let others = || {
            let mut error = error_of_checks(&trial.unlisted, Some(CheckStatus::LoadError))?;
            let absent = list_first_few(unreported.iter().map(|check| &check.name));
            error.message += &format!("\nthe runner did not report {absent}");
            Some(error).filter(|_| !absent.is_empty())
        };
        // What an unlisted test lacked may have ended the run before the listed ones.
        let lack = || {
            let error = error_of_checks(&trial.unlisted, None);
            error.filter(|error| error.cause == Cause::Unsupported)
        };
        run_error.or(own_error).or_else(others).or_else(lack)
    };
    if trial.error.is_none() {
        for check in &mut trial.checks {
            let message = match TestResult::of(check) {
                TestResult::Skipped => SKIPPED,
                TestResult::Absent => ABSENT,
                TestResult::Passed | TestResult::Failed => continue,
            };
            check.status = CheckStatus::Failed;
            check.message = message.into();
        }
        trial.checks.extend(unreported);
    }
    trial
}

/// A runner that names no test has shown nothing about the listed ones.
fn without_names(mut trial: Trial) -> Trial {
    let cause = if trial.holds() {
        Cause::Empty
    } else {
        Cause::Crash
    };
    let message = with_output("the runner reported no test by name", &trial.output);
    trial.error.get_or_insert(OracleError::new(cause, message));
    trial.checks.clear();
    trial.tally = None;
    trial.is_exit_status_only = false;
    trial
}

fn inferred_error(checks: Vec<CheckResult>) -> Option<OracleError> {
    let trial = Trial {
        checks,
        ..Trial::default()
    };
    trial.with_inferred_error().error
}

/// Whether an error only sums up the checks, and says nothing of how the run itself ended.
fn is_from_checks(error: &OracleError, checks: &[CheckResult]) -> bool {
    inferred_error(checks.to_vec()).as_ref() == Some(error)
}

/// The error of a check that could not load, be set up or get what it needed.
fn error_of_checks(checks: &[CheckResult], only: Option<CheckStatus>) -> Option<OracleError> {
    let counts = |status: CheckStatus| only.map_or(status.is_unsuccessful(), |only| only == status);
    let unsuccessful = checks.iter().filter(|check| counts(check.status));
    inferred_error(unsuccessful.cloned().collect()).filter(|error| error.cause != Cause::Empty)
}

/// Whether unlisted tests alone explain the error of a run in which every listed test ended.
fn is_explained_by(error: &OracleError, unlisted: &[CheckResult]) -> bool {
    let is_unfinished = |check: &CheckResult| check.status == CheckStatus::NotRun;
    match error.cause {
        Cause::Load => true,
        Cause::Crash => unlisted.iter().any(is_unfinished),
        _ => false,
    }
}

/// The value of `fails_by` that declares an error, if a defect in the code can cause it.
pub fn declaration_for(cause: Cause) -> Option<FailsBy> {
    match cause {
        Cause::Load => Some(FailsBy::Load),
        Cause::Setup => Some(FailsBy::Setup),
        Cause::Crash => Some(FailsBy::Crash),
        Cause::Fuel => Some(FailsBy::Fuel),
        Cause::Memory => Some(FailsBy::Memory),
        Cause::Time => Some(FailsBy::Time),
        Cause::Empty
        | Cause::Denied
        | Cause::Unsupported
        | Cause::MissingToolchain
        | Cause::Scratch
        | Cause::Output => None,
    }
}

/// The tests that a fix defines in the source that it edits, as Rust's unit and documentation tests
/// are. No other solution would have them.
#[derive(Default)]
pub(super) struct TestsOfFix {
    functions: BTreeSet<String>,
    files_with_examples: BTreeSet<String>,
}

impl TestsOfFix {
    pub fn of(fix: &Patch) -> Self {
        static TEST: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"#\[(?:\w+::)?test\]\s*(?:#\[.*\]\s*)*(?:async )?fn (\w+)").unwrap()
        });
        let mut tests = Self::default();
        for file in fix.files.iter().filter(|file| file.path().ends_with(".rs")) {
            let edits = file.edits().into_iter().flatten();
            let added: Vec<&[u8]> = edits.filter_map(|edit| edit.added).collect();
            let added = String::from_utf8_lossy(&added.concat()).into_owned();
            let names = TEST.captures_iter(&added).map(|found| found[1].to_owned());
            tests.functions.extend(names);
            if added.contains("```") {
                tests.files_with_examples.insert(file.path().to_string());
            }
        }
        tests
    }

    /// Whether the fix may define this test. It does, if the candidate also lacks it.
    pub fn has(&self, id: &str) -> bool {
        match id.split_once(" - ") {
            Some((file, _)) => self.files_with_examples.contains(file),
            None => self.functions.contains(test_name(id)),
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::base::text::name_of;

    /// A trial from words such as `a=passed b=load-error !crash`. `!` gives the run's own error.
    pub fn trial(words: &str) -> Trial {
        let mut trial = Trial::default();
        for word in words.split_whitespace() {
            if let Some(cause) = word.strip_prefix('!') {
                let cause = serde_json::from_value(cause.into()).unwrap();
                trial.error = Some(OracleError::new(cause, word));
            } else {
                let (id, status) = word.split_once('=').unwrap();
                let status = serde_json::from_value(status.into()).unwrap();
                trial.checks.push(CheckResult::new(id, status, ""));
            }
        }
        trial.with_inferred_error()
    }

    fn ending(trial: &Trial) -> String {
        let cause = trial.cause();
        cause.map_or(name_of(&trial.outcome()), |cause| name_of(&cause))
    }

    #[test]
    fn a_run_that_lacked_something_and_ended_early_shows_no_defect() {
        let lacking = |words| {
            let mut trial = trial(words);
            let threads = crate::isolate::wasm::Note::Lacks("threads".into());
            trial.checks[0].notes.insert(threads);
            ending(&keep_listed(&["a", "b"], trial.with_inferred_error()))
        };
        assert_eq!(lacking("x=failed a=passed b=passed"), "holds");
        assert_eq!(lacking("x=failed a=passed !fuel"), "unsupported");
        assert_eq!(lacking("x=failed a=passed !time"), "time");
    }

    #[test]
    fn only_the_listed_tests_decide() {
        for (words, expected) in [
            ("a=passed b=passed x=failed y=skipped", "holds"),
            ("a=passed b=xpassed x=load-error y=error", "holds"),
            ("a=passed b=passed x=not-run", "holds"),
            ("a=passed b=passed x=not-run !crash", "holds"),
            ("a=passed b=passed !load", "holds"),
            ("a=passed b=passed !crash", "crash"),
            ("a=passed b=passed x=failed !time", "time"),
            ("a=passed b=failed x=error", "fails"),
            ("a=passed b=passed b=failed", "fails"),
            ("a=passed b=skipped", "fails"),
            ("a=passed b=xfailed", "fails"),
            ("a=skipped b=skipped", "fails"),
            ("a=passed x=error", "fails"),
            ("a=passed b=not-run", "fails"),
            ("a=passed b=error", "setup"),
            ("a=passed file=load-error", "load"),
            ("a=passed !load", "load"),
            ("a=passed x=not-run !crash", "crash"),
            ("", "empty"),
            ("!missing-toolchain", "missing-toolchain"),
        ] {
            let kept = keep_listed(&["a", "b"], trial(words));
            assert_eq!(ending(&kept), expected, "{words}");
        }
    }

    #[test]
    fn an_exit_status_shows_nothing_about_listed_tests() {
        for (words, expected) in [("a=passed", "empty"), ("a=failed", "crash")] {
            let bare = Trial {
                is_exit_status_only: true,
                ..trial(words)
            };
            assert_eq!(ending(&keep_listed(&["a"], bare)), expected);
        }
    }

    #[test]
    fn a_test_that_did_not_run_is_told_from_one_that_failed() {
        let kept = keep_listed(&["a", "b", "c"], trial("a=failed b=skipped x=passed"));
        let results = TestResults::of(&kept);
        assert_eq!(
            ["a", "b", "c"].map(|id| results.get(id)),
            [TestResult::Failed, TestResult::Skipped, TestResult::Absent]
        );
        assert_eq!(kept.unlisted.len(), 1);
    }
}
