//! Reads the output of `go test -v` and `go test -json`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::Report;
use crate::base::text::{head, some_of};
use crate::isolate::wasm::{CheckResult, CheckStatus};

static RESULT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*--- (PASS|FAIL|SKIP): (\S+) \(").unwrap());
/// The line that says which test the following output belongs to.
static SWITCH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"=== (RUN|CONT|NAME) +(\S+)$").unwrap());

pub fn read(output: &str) -> Option<Report> {
    let text = unwrap_json_events(output);
    // The output so far of each test that has started and not ended, by its name.
    let mut running: BTreeMap<&str, String> = BTreeMap::new();
    let mut checks: Vec<CheckResult> = Vec::new();
    let mut current = "";
    let mut verbose = false;
    for line in text.lines() {
        if let Some((_, [_, name])) = SWITCH.captures(line).map(|found| found.extract()) {
            running.entry(name).or_default();
            current = name;
            verbose = true;
        } else if let Some((_, [word, name])) = RESULT.captures(line).map(|found| found.extract()) {
            let status = match word {
                "PASS" => CheckStatus::Passed,
                "FAIL" => CheckStatus::Failed,
                _ => CheckStatus::Skipped,
            };
            checks.push(CheckResult::new(
                name,
                status,
                head(running.remove(name).unwrap_or_default().trim(), 1000),
            ));
        } else if let Some(printed) = running.get_mut(current) {
            *printed += &format!("{}\n", line.trim());
        } else if let Some(check) = checks.last_mut().filter(|_| line.starts_with("panic: ")) {
            check.message += &head(line, 500);
        }
    }
    let incomplete = if text.contains(" [build failed]") || text.contains(" [setup failed]") {
        Some("a package did not build".into())
    } else {
        (!running.is_empty()).then(|| format!("it ended during {}", some_of(running.keys())))
    };
    // Without `-v` only the failures are named, so two states could not be compared.
    verbose.then_some(Report { checks, incomplete })
}

/// Recovers the verbose text from `-json`, which wraps each line of it in an event.
fn unwrap_json_events(output: &str) -> String {
    let lines = output.split_inclusive('\n').map(|line| {
        let event = line
            .starts_with("{\"")
            .then(|| serde_json::from_str::<serde_json::Value>(line).ok());
        match event.flatten().filter(|event| event["Action"].is_string()) {
            Some(event) => event["Output"].as_str().unwrap_or_default().to_owned(),
            None => line.to_owned(),
        }
    });
    lines.collect()
}
