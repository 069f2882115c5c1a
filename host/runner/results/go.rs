//! Reads the output of `go test -json` and `go test -v`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::Report;
use crate::base::text::{head, list_first_few};
use crate::isolate::wasm::{CheckResult, CheckStatus};

pub const START: &str = r#"=== RUN |^\{"(Time|Action|ImportPath)":"#;

/// It may follow text that a test printed with no newline.
static RESULT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$").unwrap());
/// The line that says which test the following output belongs to.
static SWITCH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"=== (RUN|CONT|NAME|PAUSE) +(\S+)$").unwrap());
/// The start of a message from the test itself, which Go indents.
static OWN_MESSAGE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[\w.-]+\.go:\d+:").unwrap());
static NOT_BUILT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?mR)^FAIL\s+\S+ \[(build|setup) failed\]$").unwrap());

/// A line of `go test -json`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    #[serde(default)]
    package: String,
    #[serde(default)]
    test: String,
    #[serde(default)]
    output: String,
}

fn parse_event(line: &str) -> Option<Event> {
    serde_json::from_str(line.starts_with("{\"").then_some(line)?).ok()
}

pub fn read(output: &str) -> Option<Report> {
    let events: Vec<Event> = output.lines().filter_map(parse_event).collect();
    if !events.is_empty() {
        return Some(of_events(events));
    }
    let events = events_of_text(output);
    // Without `-v` only the failures are named, so two states could not be compared.
    let is_verbose = events.iter().any(|event| event.action == "run");
    is_verbose.then(|| of_events(events))
}

fn of_events(events: Vec<Event>) -> Report {
    let mut report = Report::default();
    let checks = &mut report.checks;
    // The place in `checks` of the latest run of each test, by its package and name.
    let mut places = BTreeMap::new();
    let mut package_failed = false;
    for event in events {
        if event.test.is_empty() {
            package_failed |= event.action == "fail";
            if NOT_BUILT.is_match(&event.output) {
                report.incomplete = Some("a package did not build".into());
            }
            continue;
        }
        let key = (event.package, event.test);
        // A benchmark starts like a test, but is given no result.
        if event.action == "run" && !key.1.starts_with("Benchmark") {
            checks.push(CheckResult::new(&key.1, CheckStatus::NotRun, ""));
            places.insert(key, checks.len() - 1);
        } else if let Some(&place) = places.get(&key) {
            update(&mut checks[place], &event.action, &event.output);
        }
    }
    let unfinished = checks.iter().filter(|c| c.status == CheckStatus::NotRun);
    let unfinished = list_first_few(unfinished.map(|check| &check.name));
    if !unfinished.is_empty() {
        report.incomplete = Some(format!("it ended during {unfinished}"));
    } else if package_failed && checks.iter().all(|c| c.status != CheckStatus::Failed) {
        let reason = || "a package failed, though none of its tests did".into();
        report.incomplete.get_or_insert_with(reason);
    }
    report
}

/// Applies an event to its test. Only a failure replaces an earlier result.
fn update(check: &mut CheckResult, action: &str, output: &str) {
    let is_running = check.status == CheckStatus::NotRun;
    let line = output.trim();
    let is_printed = || !line.is_empty() && !RESULT.is_match(line) && !SWITCH.is_match(line);
    // What the code under test logged earlier could crowd out the test's own message.
    if output.starts_with("    ")
        && OWN_MESSAGE.is_match(line)
        && !OWN_MESSAGE.is_match(&check.message)
    {
        check.message.clear();
    }
    match action {
        "fail" => check.status = CheckStatus::Failed,
        "pass" if is_running => check.status = CheckStatus::Passed,
        "skip" if is_running => check.status = CheckStatus::Skipped,
        "output" if check.message.len() < 1000 && is_printed() => {
            let separator = if check.message.is_empty() { "" } else { "\n" };
            check.message += &format!("{separator}{}", head(line, 500));
        }
        _ => {}
    }
}

/// The events that the text of `-v` stands for.
fn events_of_text(output: &str) -> Vec<Event> {
    let event = |action: &str, test: &str, output: &str| Event {
        action: action.to_lowercase(),
        test: test.into(),
        output: output.into(),
        ..Event::default()
    };
    let mut current = "";
    let events = output.lines().map(|line| {
        if let Some(found) = SWITCH.captures(line).or_else(|| RESULT.captures(line)) {
            let (_, [action, test]) = found.extract();
            current = test;
            return event(action, test, "");
        }
        if matches!(line, "PASS" | "FAIL") || NOT_BUILT.is_match(line) {
            current = "";
        }
        event("output", current, line)
    });
    events.collect()
}

/// The output with each event of `-json` replaced by the text that it carries.
pub fn without_events(output: &str) -> String {
    let lines = output.split_inclusive('\n');
    let text = |line: &str| parse_event(line).map_or_else(|| line.into(), |event| event.output);
    lines.map(text).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_failure_starts_at_the_first_message_of_the_test_itself() {
        let log = "served a request\n".repeat(99);
        let own = "    a_test.go:5: one\n        more\n    a_test.go:6: two\n";
        let text = format!("=== RUN   TestA\n{log}{own}--- FAIL: TestA (0.00s)\n");
        let message = &super::read(&text).unwrap().checks[0].message;
        assert_eq!(message, "a_test.go:5: one\nmore\na_test.go:6: two");
    }
}
