//! Reads the report of Mocha's `json` reporter.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::not_run::is_failed_import;
use super::{Report, last_json};
use crate::base::text::head;
use crate::isolate::wasm::{CheckResult, CheckStatus};

pub const START: &str = r#"\{\s*"stats":\s*\{\s*"suites":"#;

/// Mocha reports a failure outside any test as a failed test with such a title.
static OUTSIDE_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^"(before|after) (all|each)" hook|^Uncaught error outside test suite$"#).unwrap()
});

#[derive(Deserialize)]
struct Run {
    passes: Vec<Test>,
    /// Mocha 1 has no such list.
    #[serde(default)]
    pending: Vec<Test>,
    failures: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    title: String,
    full_title: String,
    /// Whatever the test threw, which need not be an `Error`.
    #[serde(default)]
    err: Value,
}

pub fn read(output: &str) -> Option<Report> {
    let run: Run = last_json(output, START)?;
    let all = |tests: Vec<Test>, status| {
        let check = move |test: Test| CheckResult::new(test.full_title, status, "");
        tests.into_iter().map(check)
    };
    let checks = all(run.passes, CheckStatus::Passed)
        .chain(all(run.pending, CheckStatus::Skipped))
        .chain(run.failures.into_iter().map(read_failure));
    Some(Report {
        checks: checks.collect(),
        incomplete: None,
    })
}

fn read_failure(test: Test) -> CheckResult {
    let message = test.err["message"].as_str().unwrap_or_default();
    let status = if is_failed_import(message) {
        CheckStatus::LoadError
    } else if OUTSIDE_TESTS.is_match(&test.title) {
        CheckStatus::Error
    } else {
        CheckStatus::Failed
    };
    CheckResult::new(test.full_title, status, head(message, 1000))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_report_of_the_first_version_is_read() {
        let report = r#"{"stats": {"suites": 1}, "passes": [{"title": "c", "fullTitle": "a c"}],
            "failures": [{"title": "b", "fullTitle": "a b"}]}"#;
        assert_eq!(super::read(report).unwrap().checks.len(), 2);
    }
}
