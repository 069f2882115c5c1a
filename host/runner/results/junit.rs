//! JUnit XML, as pytest, Node, nextest, Surefire and most others write it.

use quick_xml::events::Event;
use roxmltree::{Document, Node};

use super::{Parsed, failure};
use crate::base::text::head;
use crate::isolate::wasm::{CheckResult, CheckStatus};

const MAX_DEPTH: usize = 64;

/// A report among other output.
pub fn find(output: &str) -> Option<Parsed> {
    let start = output.find("<testsuite")?;
    let end = output
        .rfind("</testsuite")
        .and_then(|at| Some(at + output[at..].find('>')? + 1));
    Some(
        match parse(output.get(start..end.unwrap_or(output.len()))?) {
            Ok(checks) => Parsed {
                checks,
                incomplete: None,
            },
            Err(why) => Parsed {
                checks: Vec::new(),
                incomplete: Some(format!("its JUnit XML is malformed: {why}")),
            },
        },
    )
}

pub fn parse(xml: &str) -> Result<Vec<CheckResult>, String> {
    check_depth(xml)?;
    let document = Document::parse(xml).map_err(|error| error.to_string())?;
    let cases = document
        .descendants()
        .filter(|node| node.has_tag_name("testcase"));
    Ok(cases.map(check).collect())
}

/// The document parser recurses, so depth is bounded before it starts.
fn check_depth(xml: &str) -> Result<(), String> {
    let (mut reader, mut depth) = (quick_xml::Reader::from_str(xml), 0usize);
    while depth <= MAX_DEPTH {
        match reader.read_event().map_err(|error| error.to_string())? {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth = depth.saturating_sub(1),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
    Err(format!("it is nested past the limit of {MAX_DEPTH} levels"))
}

fn check(case: Node) -> CheckResult {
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
    // An `error` from pytest is outside the test. From JUnit itself it is an exception within.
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
        _ => (failure(message), message),
    };
    CheckResult::new(name, status, head(message, 1000))
}
