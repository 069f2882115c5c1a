//! Reads JUnit XML, as pytest, Node, nextest, Surefire and most others write it.

use quick_xml::events::Event;
use roxmltree::{Document, Node};

use super::Report;
use super::not_run::{is_failed_import, status_of_failure};
use crate::base::text::head;
use crate::isolate::wasm::{CheckResult, CheckStatus};

pub const START: &str = "<testsuite";

/// The names, without case or punctuation, by which reports say that a test was not run.
const SKIPPED: [&str; 16] = [
    "skipped",
    "skip",
    "notrun",
    "notexecuted",
    "norun",
    "disabled",
    "suppressed",
    "ignored",
    "pending",
    "todo",
    "untested",
    "undefined",
    "excluded",
    "filtered",
    "inconclusive",
    "blocked",
];
/// The same, for a test that was meant to run and was stopped.
const STOPPED: [&str; 5] = [
    "incomplete",
    "cancelled",
    "canceled",
    "aborted",
    "interrupted",
];
const FAILED: [&str; 6] = ["fail", "failed", "failure", "error", "timeout", "timedout"];

const MAX_DEPTH: usize = 64;

/// Why a text is not a JUnit report.
#[derive(Debug, thiserror::Error)]
pub enum XmlError {
    #[error(transparent)]
    Syntax(#[from] quick_xml::Error),
    #[error(transparent)]
    Document(#[from] roxmltree::Error),
    #[error("it is nested past the limit of {MAX_DEPTH} levels")]
    TooDeep,
}

/// Finds a report among other output.
pub fn read(output: &str) -> Option<Report> {
    let start = output.find("<testsuite")?;
    let end = output
        .rfind("</testsuite")
        .and_then(|at| Some(at + output[at..].find('>')? + 1))
        .unwrap_or(output.len());
    let mut report = Report::default();
    match parse(output.get(start..end)?) {
        Ok(checks) => report.checks = checks,
        Err(error) => report.incomplete = Some(format!("its JUnit XML is malformed: {error}")),
    }
    Some(report)
}

/// Reads a whole XML document.
pub fn parse(xml: &str) -> Result<Vec<CheckResult>, XmlError> {
    check_depth(xml)?;
    let document = Document::parse(xml)?;
    let mut checks: Vec<CheckResult> = Vec::new();
    for node in document.descendants() {
        let in_suite = node.parent().is_some_and(|p| p.has_tag_name("testsuite"));
        if node.has_tag_name("testcase") {
            let check = read_test_case(node);
            // pytest writes a test twice if it fails and its teardown does too.
            let repeats =
                |last: &CheckResult| last.name == check.name && last.status == CheckStatus::Failed;
            if !(check.message.starts_with("failed on teardown")
                && checks.last().is_some_and(repeats))
            {
                checks.push(check);
            }
        } else if in_suite && (node.has_tag_name("error") || node.has_tag_name("failure")) {
            let name = node.parent().and_then(|suite| suite.attribute("name"));
            let message = head(message_of(node), 1000);
            checks.push(CheckResult::new(
                name.unwrap_or("suite"),
                CheckStatus::Error,
                message,
            ));
        }
    }
    Ok(checks)
}

/// Refuses deep nesting, on which the recursive document parser would overflow the stack.
fn check_depth(xml: &str) -> Result<(), XmlError> {
    let mut reader = quick_xml::Reader::from_str(xml);
    let mut depth = 0usize;
    while depth <= MAX_DEPTH {
        match reader.read_event()? {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth = depth.saturating_sub(1),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
    Err(XmlError::TooDeep)
}

fn read_test_case(case: Node) -> CheckResult {
    let parts = ["classname", "name"].map(|key| case.attribute(key).unwrap_or_default());
    let name = parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("::");
    let child = |tag| case.children().find(|child| child.has_tag_name(tag));
    let skip = case
        .children()
        .find(|child| is_among(child.tag_name().name(), &SKIPPED));
    let is_todo = skip.is_some_and(|skip| skip.attribute("type") == Some("todo"));
    let (status, message) = match (child("failure").or_else(|| child("error")), skip) {
        (Some(failure), _) if is_todo => (CheckStatus::Xfailed, message_of(failure)),
        (Some(failure), _) => read_failure(case, failure),
        (None, Some(skip)) if skip.attribute("type").is_some_and(|t| t.ends_with("xfail")) => {
            (CheckStatus::Xfailed, message_of(skip))
        }
        (None, Some(skip)) => (CheckStatus::Skipped, message_of(skip)),
        (None, None) => (status_by_attributes(case), ""),
    };
    let mut check = CheckResult::new(name, status, head(message, 1000));
    for property in case
        .descendants()
        .filter(|node| node.has_tag_name("property"))
    {
        let key = property
            .attribute("name")
            .and_then(|name| name.strip_prefix("evalbox."));
        if let Some((key, value)) = key.zip(property.attribute("value")) {
            check.add_detail(key, value);
        }
    }
    check
}

fn message_of<'a>(result: Node<'a, '_>) -> &'a str {
    let text = result.text().unwrap_or_default().trim();
    result.attribute("message").unwrap_or(text)
}

/// Tells a failed test from one that could not be loaded or set up.
fn read_failure<'a>(case: Node, failure: Node<'a, '_>) -> (CheckStatus, &'a str) {
    let text = failure.text().unwrap_or_default().trim();
    let message = message_of(failure);
    // pytest writes `error` for a failure outside the test. JUnit writes it for an exception inside.
    let is_error = failure.has_tag_name("error");
    // Vitest reports a file that it could not load as a test that has the file's name.
    let is_file = |name: &str| name.contains(".test.") || name.contains(".spec.");
    let name = case.attribute("name").filter(|name| is_file(name));
    let status = match failure.attribute("type") {
        _ if is_error && message == "collection failure" => {
            return (
                CheckStatus::LoadError,
                text.lines().last().unwrap_or(message),
            );
        }
        _ if is_error && message.starts_with("failed on ") => CheckStatus::Error,
        Some("load") => CheckStatus::LoadError,
        Some("setup" | "hookFailed") => CheckStatus::Error,
        Some("cancelledByParent") => CheckStatus::NotRun,
        _ if is_failed_import(text) => CheckStatus::LoadError,
        _ if name.is_some() && name == case.attribute("classname") => CheckStatus::LoadError,
        _ => status_of_failure(message),
    };
    (status, message)
}

/// The status of a test case with no element for its result. GoogleTest, CTest and others give it
/// in attributes.
fn status_by_attributes(case: Node) -> CheckStatus {
    let says = |names: &[&str]| {
        case.attributes().any(|attribute| match attribute.name() {
            "status" | "result" | "outcome" => is_among(attribute.value(), names),
            flag => is_among(flag, names) && is_among(attribute.value(), &["true"]),
        })
    };
    let denies = |key| {
        case.attribute(key)
            .is_some_and(|value| is_among(value, &["false"]))
    };
    if says(&FAILED) {
        CheckStatus::Failed
    } else if says(&STOPPED) {
        CheckStatus::NotRun
    } else if says(&SKIPPED) || denies("executed") || denies("run") {
        CheckStatus::Skipped
    } else {
        CheckStatus::Passed
    }
}

fn is_among(word: &str, names: &[&str]) -> bool {
    let letters = word.replace(|c: char| !c.is_ascii_alphabetic(), "");
    names.iter().any(|name| letters.eq_ignore_ascii_case(name))
}
