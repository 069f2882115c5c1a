//! Reads a log as SWE-bench does, so that a trial holds exactly if that would call it resolved.
//!
//! Its lists hold whatever its rules once made of a log, which is not always a test's id. So the
//! same rules must name the tests here.

mod rules;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use self::rules::{Status, Statuses};
use crate::corpus::oracle_spec::{LogFormat, OracleSpec};
use crate::isolate::wasm::{CheckResult, CheckStatus};
use crate::runner::trial::{Trial, with_output};

/// The files that make a test runner note its passes, for a folder on Python's path.
pub fn witness_files(format: LogFormat) -> Vec<(&'static str, &'static str)> {
    let witness = include_str!("../../../../guests/python/evalbox_witness.py");
    let mut files = vec![("evalbox_witness.py", witness)];
    if !is_pytest(format) {
        let start = "import evalbox_witness\nevalbox_witness.watch_runners()\n";
        files.push(("sitecustomize.py", start));
    }
    files
}

/// The variables that load those files from `folder`, and have them write to the file `passed`.
pub fn witness_variables(
    format: LogFormat,
    folder: String,
    passed: String,
) -> Vec<(&'static str, String)> {
    let mut variables = vec![("PYTHONPATH", folder), ("EVALBOX_PASSED", passed)];
    variables.extend(is_pytest(format).then(|| ("PYTEST_PLUGINS", "evalbox_witness".into())));
    variables
}

fn is_pytest(format: LogFormat) -> bool {
    !matches!(format, LogFormat::Django | LogFormat::Sympy)
}

/// Gives a check for each listed test, and for each other name in the log. `passed` is what the
/// witness wrote. A listed test that SWE-bench accepts, and that is not in there, is `unconfirmed`.
pub fn read(format: LogFormat, spec: &OracleSpec, log: &str, status: i32, passed: &str) -> Trial {
    let (statuses, seen) = (rules::read(format, log), rules::read(format, passed));
    // A log that shows no failure is not believed if the command failed.
    let is_believed = status == 0 || statuses.values().any(|it| it.is_failure());
    let mut trial = Trial::default();
    let must_pass = spec.fail_to_pass.iter().map(|name| (name, false));
    let may_be_skipped = spec.pass_to_pass.iter().map(|name| (name, true));
    let mut end_of_log = Some(with_output("", log.as_bytes()));
    for (name, may_skip) in must_pass.chain(may_be_skipped) {
        let failure = match status_of(name, &statuses) {
            _ if !is_believed => Some("the command failed, though its log shows no failed test"),
            Some(Status::Passed | Status::Xfail) => None,
            Some(Status::Skipped) if may_skip => None,
            Some(Status::Skipped) => Some("it was skipped"),
            Some(Status::Failed | Status::Error) => Some("it failed"),
            None => Some("the log does not name it"),
        };
        trial.checks.push(match failure {
            None => CheckResult::new(name, CheckStatus::Passed, ""),
            Some(how) => {
                let message = format!("{how}{}", end_of_log.take().unwrap_or_default());
                CheckResult::new(name, CheckStatus::Failed, message)
            }
        });
        if failure.is_none() && status_of(name, &seen).is_none() {
            trial.unconfirmed.insert(name.clone());
        }
    }
    let listed: HashSet<&str> = spec.listed_tests().collect();
    let others = statuses
        .iter()
        .filter(|(name, _)| !listed.contains(name.as_str()));
    trial.checks.extend(others.map(|(name, status)| {
        let status = match status {
            Status::Passed => CheckStatus::Passed,
            Status::Xfail => CheckStatus::Xfailed,
            Status::Skipped => CheckStatus::Skipped,
            Status::Failed | Status::Error => CheckStatus::Failed,
        };
        CheckResult::new(name, status, "")
    }));
    trial
}

/// A name that was cut short inside its brackets stands for all that start so, if they end alike.
fn status_of(name: &str, statuses: &Statuses) -> Option<Status> {
    let is_cut = name.matches('[').count() > name.matches(']').count();
    if let Some(status) = statuses.get(name) {
        return Some(*status);
    } else if !is_cut {
        return None;
    }
    let longer = statuses.range(name.to_owned()..);
    let mut longer = longer.take_while(|(other, _)| other.starts_with(name));
    let first = *longer.next()?.1;
    let is_alike = longer.all(|(_, status)| status.is_success() == first.is_success());
    is_alike.then_some(first)
}
