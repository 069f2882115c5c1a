//! The text that Rust's test harness prints.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::Parsed;
use crate::base::text::head;
use crate::isolate::wasm::{CheckResult, CheckStatus};

static RUNNING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^running (\d+) tests?$").unwrap());
static STARTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^test (.+?)(?: \(line \d+\))?(?: - [a-z ]+)? \.\.\. ?(.*)$").unwrap()
});

pub fn parse(output: &str) -> Option<Parsed> {
    let (mut planned, mut checks, mut open) = (None, Vec::new(), None);
    for line in output.lines() {
        // What failed tests printed comes later, and may look like results.
        if line == "failures:" {
            open = None;
            planned = planned.map(|(count, _)| (count, false));
        } else if let Some(count) = RUNNING
            .captures(line)
            .and_then(|found| found[1].parse::<usize>().ok())
        {
            planned = Some((planned.map_or(0, |(sum, _)| sum) + count, true));
        } else if let Some((_, true)) = planned {
            // With `--nocapture`, a test's own output comes between its name and its result.
            let mut result = line;
            if let Some((_, [name, rest])) = STARTED.captures(line).map(|found| found.extract()) {
                (open, result) = (Some(name), rest);
            }
            if let Some((name, status)) = open.zip(status(result)) {
                checks.push(CheckResult::new(name, status, ""));
                open = None;
            }
        }
    }
    let (planned, _) = planned?;
    // `--quiet` prints dots, which name nothing.
    if checks.is_empty() && planned > 0 && output.contains("\ntest result: ") {
        return None;
    }
    let printed = printed(output);
    for check in checks
        .iter_mut()
        .filter(|check| check.status == CheckStatus::Failed)
    {
        check.message = head(printed.get(&*check.name).unwrap_or(&output).trim(), 1000);
    }
    let incomplete = (checks.len() < planned)
        .then(|| format!("it reported {} of {planned} tests", checks.len()));
    Some(Parsed { checks, incomplete })
}

fn status(result: &str) -> Option<CheckStatus> {
    match result {
        _ if result.starts_with("ignored") => Some(CheckStatus::Skipped),
        _ if result.ends_with("FAILED") => Some(CheckStatus::Failed),
        // A test that prints no newline leaves its text before the result.
        _ if result.ends_with("ok") => Some(CheckStatus::Passed),
        _ => None,
    }
}

/// What each failed test printed, by name.
fn printed(output: &str) -> BTreeMap<&str, &str> {
    let sections = output.split("\n---- ").skip(1).filter_map(|section| {
        let (name, text) = section.split_once(" stdout ----\n")?;
        Some((
            name,
            text.split("\nnote: ").next()?.split("\nfailures:").next()?,
        ))
    });
    sections.collect()
}
