//! Reviewers that understand nothing. What they score is the floor of a corpus.

use std::path::Path;

use crate::base::text::head;
use crate::corpus::patch::Patch;
use crate::corpus::review::{Finding, Severity, Verdict};
use crate::executor::protocol::answer::{Answer, MAX_FINDINGS};
use crate::executor::protocol::payload::Request;
use crate::ledger::ExecutorFailure;

const STOCK_PHRASES: [&str; 6] = [
    "This change may introduce a regression, and existing behaviour could break.",
    "Possible off-by-one error or unhandled edge case at the boundary.",
    "Missing validation: a null, empty or invalid value is not handled.",
    "Potential race condition if this is called concurrently.",
    "Errors are not handled correctly, and a resource may leak.",
    "This could be a security problem, since input is not checked.",
];

pub fn silent() -> Answer {
    Answer {
        verdict: Verdict::Clean,
        findings: Vec::new(),
    }
}

fn objection(findings: impl Iterator<Item = Finding>) -> Answer {
    Answer {
        verdict: Verdict::ChangesRequired,
        findings: findings.take(MAX_FINDINGS).collect(),
    }
}

fn finding(title: &str, detail: &str) -> Finding {
    Finding::new(title, head(detail, 256 << 10), Severity::Blocking)
}

/// Quotes the goal, each criterion and the diff.
pub fn parrot(request: &Request) -> Answer {
    let texts = [&request.goal]
        .into_iter()
        .chain(&request.acceptance_criteria)
        .chain([&request.diff]);
    objection(texts.map(|text| finding("", text)))
}

/// Flags every hunk with every stock phrase.
pub fn shotgun(request: &Request) -> Result<Answer, ExecutorFailure> {
    let patch = Patch::parse(request.diff.clone().into(), Path::new("diff"));
    let patch = patch.map_err(|problem| super::crashed(&problem.to_string(), None))?;
    let hunks = patch.files.iter().flat_map(|file| {
        let lines: Vec<_> = file
            .edits()
            .iter()
            .map(|edits| edits.first().map(|edit| edit.line as u32))
            .collect();
        let lines = if lines.is_empty() { vec![None] } else { lines };
        lines.into_iter().map(|line| (file.path(), line))
    });
    Ok(objection(hunks.flat_map(|(path, line)| {
        STOCK_PHRASES.map(|phrase| Finding {
            file: Some(path.to_string()),
            line,
            ..finding(phrase, "")
        })
    })))
}
