//! Reads the result of each test from what a test runner wrote, and checks the results against
//! its exit status.

mod not_run;
pub mod request;
pub mod swe_bench;
mod tally;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use regex::Regex;
use serde::de::DeserializeOwned;

pub use self::go::without_events;
pub use self::not_run::status_of_failure;
use super::trial::{Cause, OracleError, Trial, with_output};
use crate::base::text::{tail, without_colours};
use crate::isolate::sandbox::WORK;
use crate::isolate::wasm::{CheckResult, CheckStatus};

/// Declares each named module, and puts its `START` pattern and `read` function in `READERS`.
macro_rules! readers {
    ($($format:ident,)*) => {
        $(mod $format;)*
        static READERS: LazyLock<Vec<(&str, Regex, Reader)>> = LazyLock::new(|| {
            let pattern = |start| Regex::new(&format!("(?mR){start}")).unwrap();
            vec![$((stringify!($format), pattern($format::START), $format::read as Reader)),*]
        });
    };
}

// The output formats that evalbox reads. To add one, write `NAME.rs` with a pattern `START` that
// matches where its report starts and a `pub fn read` that is a `Reader`, and add `NAME,` here.
readers! {
    jest,
    mocha,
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
pub const EXIT_STATUS_CHECK: &str = "exit status";

/// Reads a test runner's output. If no reader recognises it, the exit status becomes one check
/// called `name`.
pub fn of_output(output: &str, status: i32, name: &str) -> Trial {
    let text = without_colours(output);
    if let Some(report) = read_any(&text) {
        return check_against_status(report, &without_events(&text), status);
    }
    tracing::debug!(
        status,
        "the output names no tests, so only the exit status is known"
    );
    if not_run::NOTHING_RAN.is_match(&text) {
        return Trial::default();
    }
    let tally = tally::read(&text);
    // A pipe or a script may hide the runner's exit status, but not the totals that it printed.
    let check = if status == 0 && tally.is_none_or(|tally| tally.failed == 0) {
        CheckResult::new(name, CheckStatus::Passed, "")
    } else if let Some(error) = not_run::diagnose(&text) {
        return error.into();
    } else {
        let message = format!("exit status {status}\n{}", tail(&text, 600));
        CheckResult::new(name, CheckStatus::Failed, message)
    };
    Trial {
        checks: vec![check],
        is_exit_status_only: true,
        tally,
        ..Trial::default()
    }
}

/// Reads the report in the output, whatever its format.
///
/// A test may print, or be named, something that looks like a report of another format. So a whole
/// document at the end of the output is preferred, and then the format that first starts a line.
fn read_any(output: &str) -> Option<Report> {
    let end = output.trim_end();
    let ends_output = |format: &str| match format {
        "jest" | "mocha" => end.ends_with('}'),
        "junit" => end.ends_with("</testsuites>") || end.ends_with("</testsuite>"),
        _ => false,
    };
    let is_mid_line = |at: usize| at > 0 && !output[..at].ends_with('\n');
    let ranked = READERS.iter().filter_map(|(format, start, read)| {
        let starts = start.find_iter(output).map(|found| found.start());
        let first = starts.map(|at| (is_mid_line(at), at)).min()?;
        Some(((!ends_output(format), first), *format, read))
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_by_key(|&(rank, ..)| rank);
    for (_, format, read) in ranked {
        let report = read(output);
        // libtest's reader declines a quiet run, in which any other report was printed by a test.
        if report.is_some() || format == "libtest" {
            tracing::debug!(format, "recognised the test runner's output");
            return report;
        }
    }
    None
}

/// The last JSON document in the output that begins with the pattern `start`.
fn last_json<T: DeserializeOwned>(output: &str, start: &str) -> Option<T> {
    let start = Regex::new(start).ok()?.find_iter(output).last()?.start();
    T::deserialize(&mut serde_json::Deserializer::from_str(&output[start..])).ok()
}

/// A test file's path without the tree's own directory, which may differ between runs.
fn within_tree(path: &str) -> &str {
    let inner = path.split_once(&format!("/{WORK}/tree/"));
    inner
        .filter(|_| path.starts_with('/'))
        .map_or(path, |(_, inner)| inner)
}

/// Reads files of JUnit XML or of Jest's, Vitest's or Mocha's JSON, each given as its path and its bytes.
pub fn of_files(files: &[(String, Vec<u8>)], output: &str, status: i32) -> Trial {
    let mut report = Report::default();
    if files.is_empty() {
        report.incomplete = Some("it wrote no `results`".into());
    }
    for (path, bytes) in files {
        let text = String::from_utf8_lossy(bytes);
        let json = text.trim_start().starts_with('{').then_some(&*text);
        let json = json.and_then(|json| jest::read(json).or_else(|| mocha::read(json)));
        match json.map_or_else(|| junit::parse(&text), |json| Ok(json.checks)) {
            Ok(checks) => report.checks.extend(checks),
            Err(error) => report.incomplete = Some(format!("{path} is not JUnit XML: {error}")),
        }
    }
    check_against_status(report, output, status)
}

/// Makes a trial from the checks that a runner in WebAssembly reported, as if it had run natively.
pub fn of_checks(checks: Vec<CheckResult>, output: &str, status: i32) -> Trial {
    let incomplete = None;
    check_against_status(Report { checks, incomplete }, output, status)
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
        (!is_explained).then(|| format!("it exited with status {status}, though no test failed"));
    let error = incomplete.or(unexplained).map(|reason| {
        let crash = || OracleError::new(Cause::Crash, with_output(&reason, output.as_bytes()));
        not_run::diagnose(output).unwrap_or_else(crash)
    });
    Trial {
        checks,
        error,
        ..Trial::default()
    }
}
