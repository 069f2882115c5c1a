//! `evalbox run --answers PATH --dry-run`: shows how stored answers are read.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::{Exit, terminal};
use crate::corpus::CaseId;
use crate::ledger::SetAsideCounts;
use crate::run::answers::{AnswersRequest, SetAsideText, StoredAnswers};
use crate::score::cases::LoadedCases;

#[derive(Serialize)]
struct DryRunJson<'a> {
    answers: Vec<Line<'a>>,
    set_aside: &'a SetAsideCounts,
}

/// One answer, in the form that `--answers` reads, so that it can be corrected and given back.
#[derive(Serialize)]
struct Line<'a> {
    case: &'a CaseId,
    #[serde(flatten)]
    content: Content,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    set_aside: &'a [SetAsideText],
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Content {
    Answer(Value),
    Diff(String),
}

pub(super) fn dry_run(
    request: &AnswersRequest,
    cases: &LoadedCases,
    runs: u32,
    json: bool,
) -> Result<Exit> {
    let stored = StoredAnswers::read(request, cases, runs)?;
    let mut answers = Vec::new();
    for (case, repeats) in &stored.by_case {
        for answer in repeats {
            let text = String::from_utf8_lossy(&answer.bytes).into_owned();
            let content = if cases.cases[case].expected.is_task() {
                Content::Diff(text)
            } else {
                Content::Answer(serde_json::from_str(&text).unwrap_or(Value::String(text)))
            };
            answers.push(Line {
                case,
                content,
                set_aside: &answer.set_aside,
            });
        }
    }
    if json {
        let set_aside = &stored.set_aside;
        terminal::versioned_json(&DryRunJson { answers, set_aside })?;
    } else {
        answers.iter().try_for_each(terminal::json_line)?;
    }
    let errors: Vec<_> = cases.unreadable.values().chain(&stored.errors).collect();
    terminal::errors(&errors);
    Ok(Exit::Success.or_bad_input(!errors.is_empty()))
}
