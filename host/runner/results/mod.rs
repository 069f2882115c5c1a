//! Reads the result of each test from what a test runner wrote, and checks the results against
//! its exit status.

mod not_run;
mod tally;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use regex::Regex;

use super::trial::{Cause, OracleError, Trial, with_output};
use crate::base::text::tail;
use crate::isolate::wasm::{CheckResult, CheckStatus};

/// Declares each named module, and puts its `read` function in `READERS`.
macro_rules! readers {
    ($($format:ident,)*) => {
        $(mod $format;)*
        const READERS: &[(&str, Reader)] = &[$((stringify!($format), $format::read)),*];
    };
}

// The output formats that evalbox reads. They are tried in this order, and the first that
// recognises the output is used. To add one, write `NAME.rs` with a `pub fn read` that is a
// `Reader`, and add `NAME,` to this list.
readers! {
    junit,
    libtest,
    go,
    tap,
}

/// Reads the output of one kind of test runner.
///
/// It is given stdout and stderr together, with colours removed. Lines may end in CRLF, and other
/// text may surround the report. A reader must:
///
/// - return `None` if the output is not in its format, or does not name the tests that passed;
/// - give one check for each test, under a name that is the same in every run;
/// - set [`Report::incomplete`] if the report is cut short or malformed;
/// - not mistake what a test printed for a result, where the format tells them apart;
/// - not panic or recurse without bound on any text, since the code under test wrote it.
///
/// The exit status is not its concern: the caller compares that with the checks.
type Reader = fn(output: &str) -> Option<Report>;

/// What a test runner reported.
#[derive(Debug, Default)]
struct Report {
    checks: Vec<CheckResult>,
    /// Why results are missing, if any are, as in "it reported 1 of 2 tests".
    incomplete: Option<String>,
}

/// The name of the check that stands for a whole command's exit status.
pub const BARE_CHECK: &str = "exit status";

static COLOURS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m|\x1b\(B").unwrap());

/// Reads a test runner's output. If no reader recognises it, the exit status becomes one check
/// called `name`.
pub fn of_output(output: &str, status: i32, name: &str) -> Trial {
    let text = COLOURS.replace_all(output, "");
    for (format, read) in READERS {
        if let Some(report) = read(&text) {
            tracing::debug!(format, "recognised the test runner's output");
            return check_against_status(report, &text, status);
        }
    }
    tracing::debug!(
        status,
        "the output names no tests, so only the exit status is known"
    );
    if not_run::NOTHING_RAN.is_match(&text) {
        return Trial::default();
    }
    let check = if status == 0 {
        CheckResult::new(name, CheckStatus::Passed, "")
    } else if let Some(error) = not_run::diagnose(&text) {
        return error.into();
    } else {
        let message = format!("exit status {status}\n{}", tail(&text, 600));
        CheckResult::new(name, CheckStatus::Failed, message)
    };
    Trial {
        checks: vec![check],
        bare: true,
        tally: tally::read(&text),
        ..Trial::default()
    }
}

/// Reads files of JUnit XML, each given as its path and its bytes.
pub fn of_files(files: &[(String, Vec<u8>)], output: &str, status: i32) -> Trial {
    let mut report = Report::default();
    if files.is_empty() {
        report.incomplete = Some("it wrote no `results`".into());
    }
    for (path, bytes) in files {
        match junit::parse(&String::from_utf8_lossy(bytes)) {
            Ok(checks) => report.checks.extend(checks),
            Err(error) => report.incomplete = Some(format!("{path} is not JUnit XML: {error}")),
        }
    }
    check_against_status(report, output, status)
}

/// Makes a trial from a report. The trial has an error if the report is incomplete, or does not
/// explain a failing exit status.
fn check_against_status(report: Report, output: &str, status: i32) -> Trial {
    const PYTEST_FOUND_NOTHING: i32 = 5;
    let Report { checks, incomplete } = report;
    let is_explained = status == 0
        || checks.iter().any(|check| check.status.is_unsuccessful())
        || (checks.is_empty() && status == PYTEST_FOUND_NOTHING);
    let unexplained =
        (!is_explained).then(|| format!("it exited with status {status}, though no check failed"));
    let error = incomplete.or(unexplained).map(|reason| {
        let crash = || OracleError::new(Cause::Crash, with_output(&reason, output.as_bytes()));
        not_run::diagnose(output).unwrap_or_else(crash)
    });
    Trial {
        checks,
        fault: error,
        ..Trial::default()
    }
}
