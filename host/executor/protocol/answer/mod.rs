//! Reads a review, its usage and any reported failure from an executor's stdout.
//!
//! What a model plainly meant is read even if it is not in the documented form, and each such
//! repair is counted.

mod choose;
mod findings;
mod scan;
mod syntax;
#[cfg(test)]
mod tests;
mod usage;
mod words;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::scan::Scan;
pub use self::usage::Usage;
use self::words::Fields;
use crate::base::FORMAT;
use crate::base::text::head;
use crate::corpus::review::{Finding, Verdict};
use crate::ledger::{AttemptStatus, ExecutorFailure, Repair, Repairs};

pub const MAX_FINDINGS: usize = 1000;

/// A review of one change.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answer {
    pub verdict: Verdict,
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// What it took to read it. An adapter passes these on in its reply.
    #[serde(default, skip_serializing_if = "Repairs::is_empty")]
    pub repairs: Repairs,
}

/// All that is read from an executor's stdout. Its usage counts even if its answer is unusable.
pub struct Reply {
    pub answer: Result<Answer, ExecutorFailure>,
    pub usage: Usage,
    /// A failure that the executor reports in place of an answer.
    pub error: Option<ExecutorFailure>,
}

fn malformed(why: impl std::fmt::Display) -> ExecutorFailure {
    ExecutorFailure::new(AttemptStatus::Malformed, head(&why.to_string(), 300))
}

impl Reply {
    pub fn read(stdout: &[u8]) -> Self {
        let found = str::from_utf8(stdout)
            .map_err(|error| malformed(format!("stdout is not UTF-8: {error}")))
            .and_then(choose::reply_in);
        let (object, mut repairs) = match found {
            Ok(found) => found,
            Err(failure) => {
                return Self {
                    answer: Err(failure),
                    usage: Usage::default(),
                    error: None,
                };
            }
        };
        let usage = Usage::read(&object["usage"], &mut repairs);
        let answer = Answer::from_json(&object, repairs);
        let has_failed = !object["error"].is_null() && object["verdict"].is_null();
        Self {
            error: (has_failed && answer.is_err()).then(|| reported_failure(&object["error"])),
            answer,
            usage,
        }
    }
}

/// Reads `{"message", "kind", "retry_after_seconds"}`, where `kind` may also be a status.
fn reported_failure(error: &Value) -> ExecutorFailure {
    use AttemptStatus::{CouldNotStart, Crashed, Malformed, OutputLimit, Protocol};
    let status = match AttemptStatus::deserialize(&error["kind"]) {
        Ok(status @ (CouldNotStart | Malformed | OutputLimit | Protocol)) => status,
        _ => Crashed,
    };
    let message = error["message"]
        .as_str()
        .or(error.as_str())
        .unwrap_or("it reported an error");
    ExecutorFailure {
        kind: Deserialize::deserialize(&error["kind"]).ok(),
        retry_after_seconds: error["retry_after_seconds"].as_f64(),
        ..ExecutorFailure::new(status, head(message, 500))
    }
}

impl Answer {
    pub fn new(verdict: Verdict, findings: Vec<Finding>) -> Self {
        Self {
            verdict,
            findings,
            repairs: Repairs::default(),
        }
    }

    /// Reads a model's text, in which the JSON may be bare, fenced or among prose.
    pub fn from_text(text: &str) -> Result<Self, ExecutorFailure> {
        let (object, repairs) = choose::reply_in(text)?;
        Self::from_json(&object, repairs)
    }

    /// Reads the stored output of an attempt that completed.
    ///
    /// Earlier versions accepted a draft in the model's thinking, or an answer before a broken one.
    /// Their runs must still open, so there the last well-formed answer counts, as it did then.
    pub fn from_stored(stdout: &[u8]) -> Result<Self, ExecutorFailure> {
        Reply::read(stdout).answer.or_else(|failure| {
            let text = String::from_utf8_lossy(stdout);
            let objects = super::text::json_objects(&text).filter_map(|(object, _)| object.ok());
            let last = objects.filter(|it| it.get("verdict").is_some()).last();
            Self::from_json(&last.ok_or(failure)?, Repairs::default())
        })
    }

    fn from_json(value: &Value, mut repairs: Repairs) -> Result<Self, ExecutorFailure> {
        check_format(&value["format"])?;
        let object = value
            .as_object()
            .ok_or_else(|| malformed("not an object"))?;
        let mut fields = Fields::new(object);
        let has_verdict_key = choose::has_verdict_key(value);
        if !has_verdict_key && !value["error"].is_null() {
            return Err(malformed("it reports an error, and has no `verdict`"));
        }
        let names = if has_verdict_key {
            "verdict"
        } else {
            words::VERDICT
        };
        let stated = fields.take(names, &mut repairs, |it| words::verdict(it.as_str()?));
        if let Some((_, false)) = stated {
            repairs.note(Repair::VerdictWord);
        }
        let stated = stated.map(|(verdict, _)| verdict);
        let findings = findings::read(&fields, stated, &mut repairs);
        if findings.len() > MAX_FINDINGS {
            let message = format!("more than the limit of {MAX_FINDINGS} findings");
            return Err(malformed(message));
        }
        let verdict = match stated {
            Some(verdict) => verdict,
            // The instructions leave no other verdict for a review with such a finding.
            None if findings.iter().any(|it| it.severity.is_major_or_blocking()) => {
                repairs.note(Repair::MissingVerdict);
                Verdict::ChangesRequired
            }
            None => {
                return Err(malformed(format!(
                    "not an answer: its `verdict` is {}, and not `clean`, `changes_required` or `blocked`",
                    head(&value["verdict"].to_string(), 80)
                )));
            }
        };
        repairs.add(&Repairs::deserialize(&value["repairs"]).unwrap_or_default());
        Ok(Self {
            verdict,
            findings,
            repairs,
        })
    }
}

/// The verdict that an object gives under any of the names for one.
fn repaired_verdict(object: &Map<String, Value>) -> Option<Verdict> {
    let read = |value: &Value| Some(words::verdict(value.as_str()?)?.0);
    Fields::new(object).take(words::VERDICT, &mut Repairs::default(), read)
}

/// Refuses another version of the protocol. A word, as in `"format": "json"`, names no version.
fn check_format(format: &Value) -> Result<(), ExecutorFailure> {
    let written = format.to_string();
    let version = written.trim_matches('"').parse::<f64>();
    if version.is_ok_and(|version| version != f64::from(FORMAT)) {
        let message = format!(
            "the answer is of format {}, not {FORMAT}",
            head(&written, 40)
        );
        return Err(ExecutorFailure::new(AttemptStatus::Protocol, message));
    }
    Ok(())
}
