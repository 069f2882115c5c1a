//! What `go test -v` and `go test -json` print.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::Parsed;
use crate::base::text::{head, some_of};
use crate::isolate::wasm::{CheckResult, CheckStatus};

static RESULT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*--- (PASS|FAIL|SKIP): (\S+) \(").unwrap());
static TURN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"=== (RUN|CONT|NAME) +(\S+)$").unwrap());

pub fn parse(output: &str) -> Option<Parsed> {
    let text = without_json(output);
    // By name, what each test that has started and not ended has printed.
    let mut open: BTreeMap<&str, String> = BTreeMap::new();
    let (mut checks, mut speaking, mut verbose) = (Vec::<CheckResult>::new(), "", false);
    for line in text.lines() {
        if let Some((_, [_, name])) = TURN.captures(line).map(|found| found.extract()) {
            open.entry(name).or_default();
            (speaking, verbose) = (name, true);
        } else if let Some((_, [word, name])) = RESULT.captures(line).map(|found| found.extract()) {
            let status = match word {
                "PASS" => CheckStatus::Passed,
                "FAIL" => CheckStatus::Failed,
                _ => CheckStatus::Skipped,
            };
            checks.push(CheckResult::new(
                name,
                status,
                head(open.remove(name).unwrap_or_default().trim(), 1000),
            ));
        } else if let Some(printed) = open.get_mut(speaking) {
            *printed += &format!("{}\n", line.trim());
        } else if let Some(check) = checks.last_mut().filter(|_| line.starts_with("panic: ")) {
            check.message += &head(line, 500);
        }
    }
    let incomplete = if text.contains(" [build failed]") || text.contains(" [setup failed]") {
        Some("a package did not build".into())
    } else {
        (!open.is_empty()).then(|| format!("it ended during {}", some_of(open.keys())))
    };
    // Without `-v` only the failures are named, so two states could not be compared.
    verbose.then_some(Parsed { checks, incomplete })
}

/// `-json` wraps each line of the verbose text in an event.
fn without_json(output: &str) -> String {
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
