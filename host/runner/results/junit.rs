//! Reads JUnit XML, as pytest, Node, nextest, Surefire and most others write it.

use quick_xml::events::Event;
use roxmltree::{Document, Node};

use super::Report;
use super::not_run::status_of_failure;
use crate::base::text::head;
use crate::isolate::wasm::{CheckResult, CheckStatus};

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
    let cases = document
        .descendants()
        .filter(|node| node.has_tag_name("testcase"));
    Ok(cases.map(read_test_case).collect())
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
    let Some(result) = ["failure", "error", "skipped"].into_iter().find_map(child) else {
        return CheckResult::new(name, CheckStatus::Passed, "");
    };
    let text = result.text().unwrap_or_default().trim();
    let message = result.attribute("message").unwrap_or(text);
    // pytest writes `error` for a failure outside the test. JUnit writes it for an exception inside.
    let (status, message) = match result.tag_name().name() {
        "skipped" if result.attribute("type") == Some("pytest.xfail") => {
            (CheckStatus::Xfailed, message)
        }
        "skipped" => (CheckStatus::Skipped, message),
        "error" if message == "collection failure" => (
            CheckStatus::LoadError,
            text.lines().last().unwrap_or(message),
        ),
        "error" if message.starts_with("failed on ") => (CheckStatus::Error, message),
        _ => (status_of_failure(message), message),
    };
    CheckResult::new(name, status, head(message, 1000))
}
