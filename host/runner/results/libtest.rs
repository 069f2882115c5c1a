//! Reads the text that Rust's test harness prints.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::Report;
use crate::base::text::head;
use crate::isolate::wasm::{CheckResult, CheckStatus};

pub const START: &str = r"^running \d+ tests?$";

static RUNNING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^running (\d+) tests?$").unwrap());
static STARTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^test (.+?)(?: \(line \d+\))?(?: - [a-z ]+)? \.\.\. ?(.*)$").unwrap()
});

pub fn read(output: &str) -> Option<Report> {
    let mut checks: Vec<CheckResult> = Vec::new();
    // Where the checks of the current test binary begin.
    let mut first = 0;
    // The start of the summary line, while it is awaited.
    let mut summary: Option<String> = None;
    // The number of tests that all the test binaries have announced.
    let mut planned = None;
    let mut in_results = false;
    // The test whose name has been printed, but not yet its result.
    let mut current = None;
    for line in output.lines() {
        if let Some(awaited) = &summary {
            if line.starts_with("test result: ") && line.contains(awaited) {
                summary = None;
            }
        } else if in_results && matches!(line, "failures:" | "successes:") {
            // What the tests printed comes between this line and the summary, and may look like
            // results.
            let failed = checks[first..]
                .iter()
                .filter(|c| c.status == CheckStatus::Failed);
            summary = Some(format!(" passed; {} failed", failed.count()));
            current = None;
            in_results = false;
        } else if let Some(count) = RUNNING
            .captures(line)
            .and_then(|found| found[1].parse::<usize>().ok())
        {
            planned = Some(count.saturating_add(planned.unwrap_or(0)));
            first = checks.len();
            in_results = true;
        } else if in_results {
            // With `--nocapture`, a test's own output comes between its name and its result.
            let mut result = line;
            if let Some((_, [name, rest])) = STARTED.captures(line).map(|found| found.extract()) {
                current = Some(name);
                result = rest;
            }
            if let Some((name, status)) = current.zip(parse_status(result)) {
                checks.push(CheckResult::new(name, status, ""));
                current = None;
            }
        }
    }
    let planned = planned?;
    // `--quiet` prints dots, which name nothing.
    if checks.is_empty() && planned > 0 && output.contains("\ntest result: ") {
        return None;
    }
    let printed = failure_output(output);
    for check in checks
        .iter_mut()
        .filter(|check| check.status == CheckStatus::Failed)
    {
        check.message = head(printed.get(&*check.name).unwrap_or(&output).trim(), 1000);
    }
    let incomplete = if checks.len() < planned {
        Some(format!("it reported {} of {planned} tests", checks.len()))
    } else {
        let disagrees = summary.is_some() && output.contains("\ntest result: ");
        disagrees.then(|| "its totals do not agree with its results".into())
    };
    Some(Report { checks, incomplete })
}

fn parse_status(result: &str) -> Option<CheckStatus> {
    match result {
        _ if result.starts_with("ignored") => Some(CheckStatus::Skipped),
        _ if result.ends_with("FAILED") => Some(CheckStatus::Failed),
        // A test that prints no newline leaves its text before the result.
        _ if result.ends_with("ok") => Some(CheckStatus::Passed),
        _ => None,
    }
}

/// What each failed test printed, by name.
fn failure_output(output: &str) -> BTreeMap<&str, &str> {
    let sections = output.split("\n---- ").skip(1).filter_map(|section| {
        let (name, text) = section.split_once(" stdout ----\n")?;
        Some((
            name,
            text.split("\nnote: ").next()?.split("\nfailures:").next()?,
        ))
    });
    sections.collect()
}
