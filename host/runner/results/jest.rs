//! Reads the JSON report of Jest, which Vitest writes too.

use serde::Deserialize;

use super::not_run::is_failed_import;
use super::{Report, last_json, within_tree};
use crate::base::text::head;
use crate::isolate::wasm::{CheckResult, CheckStatus};

pub const START: &str = r#"\{\s*"num(Failed|Total)TestSuites":"#;

/// The functions through which Jest and Vitest call a hook. Only the stack shows that one failed.
const HOOK_CALLERS: [&str; 3] = ["_callCircusHook", "callSuiteHook", "runHook"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    test_results: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: Option<String>,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

pub fn read(output: &str) -> Option<Report> {
    let mut run: Run = last_json(output, START)?;
    // The files come in the order in which they finished.
    run.test_results.sort_by(|a, b| a.name.cmp(&b.name));
    Some(Report {
        checks: run.test_results.into_iter().flat_map(read_file).collect(),
        incomplete: None,
    })
}

/// The file's tests, and a check for the file itself if it failed outside them.
fn read_file(file: File) -> Vec<CheckResult> {
    let path = within_tree(&file.name);
    let tests = file.assertion_results.into_iter();
    let mut checks: Vec<_> = tests.map(|test| read_test(path, test)).collect();
    if file.status == "failed" && !checks.iter().any(|check| check.status.is_unsuccessful()) {
        let status = if checks.is_empty() {
            CheckStatus::LoadError
        } else {
            CheckStatus::Error
        };
        let message = file.message.unwrap_or_default();
        checks.push(CheckResult::new(path, status, head(message.trim(), 1000)));
    }
    checks
}

fn read_test(path: &str, test: Test) -> CheckResult {
    let failures = test.failure_messages.unwrap_or_default();
    let message = failures.first().map_or("", String::as_str);
    let status = match test.status.as_str() {
        "passed" => CheckStatus::Passed,
        "failed" if is_failed_import(message) => CheckStatus::LoadError,
        "failed" if is_from_hook(message) => CheckStatus::Error,
        "failed" => CheckStatus::Failed,
        "pending" | "skipped" | "todo" | "disabled" => CheckStatus::Skipped,
        _ => CheckStatus::NotRun,
    };
    let mut parts = vec![path.to_owned()];
    parts.extend(test.ancestor_titles.into_iter().filter(|t| !t.is_empty()));
    parts.push(test.title);
    CheckResult::new(parts.join(" > "), status, head(message, 1000))
}

fn is_from_hook(failure: &str) -> bool {
    let mut frames = failure.lines().filter(|line| line.starts_with("    at "));
    let calls_hook = |frame: &str| {
        frame.contains("node_modules") && HOOK_CALLERS.iter().any(|name| frame.contains(name))
    };
    let first_line = failure.lines().next().unwrap_or_default();
    let timed_out = ["Hook timed out in ", " ms for a hook."];
    frames.any(calls_hook) || timed_out.iter().any(|sign| first_line.contains(sign))
}
