//! The controls: built-in executors that use no model. The first three understand nothing, so they
//! show the lowest score that a corpus gives. `reference` shows the highest.

use std::path::Path;

use super::adapter::{Adapter, Program, Run};
use super::tool::crashed;
use crate::base::text::head;
use crate::corpus::patch::Patch;
use crate::corpus::review::{Finding, Severity, Verdict};
use crate::executor::protocol::answer::{Answer, MAX_FINDINGS};
use crate::executor::protocol::payload::Request;
use crate::ledger::ExecutorFailure;

pub const SILENT: Adapter = Adapter {
    name: "silent",
    api: None,
    does_tasks: true,
    answers_questions: false,
    is_control: true,
    needs_model: false,
    program: Program::Unused,
    version_flag: None,
    run: Run::Review(|_, _, _| Ok(silent())),
};

pub const PARROT: Adapter = Adapter {
    name: "parrot",
    does_tasks: false,
    run: Run::Review(|_, request, _| Ok(parrot(request))),
    ..SILENT
};

pub const SHOTGUN: Adapter = Adapter {
    name: "shotgun",
    does_tasks: false,
    run: Run::Review(|_, request, _| shotgun(request)),
    ..SILENT
};

/// It is handed a tree that already has the task's fix, so it too has nothing to do.
pub const REFERENCE: Adapter = Adapter {
    name: "reference",
    ..SILENT
};

const MAX_DETAIL_BYTES: usize = 256 << 10;
const STOCK_PHRASES: [&str; 6] = [
    "This change may introduce a regression, and existing behaviour could break.",
    "Possible off-by-one error or unhandled edge case at the boundary.",
    "Missing validation: a null, empty or invalid value is not handled.",
    "Potential race condition if this is called concurrently.",
    "Errors are not handled correctly, and a resource may leak.",
    "This could be a security problem, since input is not checked.",
];

/// Finds nothing.
pub fn silent() -> Answer {
    Answer::new(Verdict::Clean, Vec::new())
}

/// Quotes the goal, each criterion and the diff.
pub fn parrot(request: &Request) -> Answer {
    let texts = [&request.goal]
        .into_iter()
        .chain(&request.acceptance_criteria)
        .chain([&request.diff]);
    changes_required(texts.map(|text| blocking_finding("", text)))
}

/// Flags every hunk with every stock phrase.
pub fn shotgun(request: &Request) -> Result<Answer, ExecutorFailure> {
    let patch = Patch::parse(request.diff.clone().into(), Path::new("diff"))
        .map_err(|error| crashed(&error.to_string(), None))?;
    let mut places = Vec::new();
    for file in &patch.files {
        let hunks = file.edits();
        if hunks.is_empty() {
            places.push((file.path(), None));
        }
        for edits in &hunks {
            places.push((file.path(), edits.first().map(|edit| edit.line as u32)));
        }
    }
    let findings = places.into_iter().flat_map(|(path, line)| {
        STOCK_PHRASES.map(|phrase| Finding {
            file: Some(path.to_string()),
            line,
            ..blocking_finding(phrase, "")
        })
    });
    Ok(changes_required(findings))
}

fn changes_required(findings: impl Iterator<Item = Finding>) -> Answer {
    Answer::new(
        Verdict::ChangesRequired,
        findings.take(MAX_FINDINGS).collect(),
    )
}

fn blocking_finding(title: &str, detail: &str) -> Finding {
    Finding::new(title, head(detail, MAX_DETAIL_BYTES), Severity::Blocking)
}
