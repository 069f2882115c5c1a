//! Reads a review, its usage and any reported failure from an executor's stdout.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::text::json_objects;
use crate::base::FORMAT;
use crate::base::money::{Tokens, Usd};
use crate::base::text::head;
use crate::corpus::review::{Finding, Verdict};
use crate::ledger::{AttemptStatus, ExecutorFailure};

pub const MAX_FINDINGS: usize = 1000;

/// A review of one change.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answer {
    pub verdict: Verdict,
    #[serde(default)]
    pub findings: Vec<Finding>,
}

/// What an executor says that a call used.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    #[serde(flatten)]
    pub tokens: Tokens,
    pub cost_usd: Option<Usd>,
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
        let object = str::from_utf8(stdout)
            .map_err(|error| malformed(format!("stdout is not UTF-8: {error}")))
            .and_then(find_reply);
        let field = |key: &str| {
            object
                .as_ref()
                .ok()?
                .get(key)
                .filter(|value| !value.is_null())
        };
        let error = match (field("error"), field("verdict")) {
            (Some(error), None) => Some(reported_failure(error)),
            _ => None,
        };
        match field("usage").map(Usage::deserialize).transpose() {
            Ok(usage) => Self {
                answer: object.and_then(Answer::from_json),
                usage: usage.unwrap_or_default(),
                error,
            },
            Err(why) => Self {
                answer: Err(malformed(format!("in `usage`: {why}"))),
                usage: Usage::default(),
                error,
            },
        }
    }
}

/// Reads `{"message", "kind", "retry_after_seconds"}`, where `kind` may also be a status.
fn reported_failure(error: &Value) -> ExecutorFailure {
    use AttemptStatus::{Crashed, Malformed, Protocol, Spawn};
    let status = match AttemptStatus::deserialize(&error["kind"]) {
        Ok(status @ (Spawn | Malformed | Protocol)) => status,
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
    /// Reads a model's text, in which the JSON may be bare, fenced or among prose.
    pub fn from_text(text: &str) -> Result<Self, ExecutorFailure> {
        find_reply(text).and_then(Self::from_json)
    }

    fn from_json(mut object: Value) -> Result<Self, ExecutorFailure> {
        if let Some(format) = object.get("format").filter(|format| **format != FORMAT) {
            let format = head(&format.to_string(), 40);
            let message = format!("the answer is of format {format}, not {FORMAT}");
            return Err(ExecutorFailure::new(AttemptStatus::Protocol, message));
        }
        normalize(&mut object);
        if let Some(Value::Array(findings)) = object.get_mut("findings") {
            for finding in findings {
                normalize(finding);
            }
        }
        let answer = Self::deserialize(object)
            .map_err(|error| malformed(format!("not an answer: {error}")))?;
        if answer.findings.len() > MAX_FINDINGS {
            let message = format!("more than the limit of {MAX_FINDINGS} findings");
            return Err(malformed(message));
        }
        Ok(answer)
    }
}

/// Repairs the slips in an answer or a finding that are no reason to lose it: the wrong letter
/// case, a null for an absent key, and a line, symbol or quote of the wrong type.
fn normalize(object: &mut Value) {
    let Some(keys) = object.as_object_mut() else {
        return;
    };
    for key in ["verdict", "severity"] {
        if let Some(Value::String(word)) = keys.get_mut(key) {
            *word = word.trim().to_lowercase().replace([' ', '-'], "_");
        }
    }
    keys.retain(|key, value| !matches!(key.as_str(), "symbol" | "quote") || value.is_string());
    if let Some(line) = keys.get_mut("line") {
        let number = line.to_string().trim_matches('"').parse::<u32>().ok();
        *line = number.filter(|number| *number > 0).into();
    }
    keys.retain(|_, value| !value.is_null());
}

/// The last JSON object in `text` with a `verdict`, or else the first with an `error` or `usage`.
///
/// A broken reply after a whole one is a failure, because the whole one may be only an example.
fn find_reply(text: &str) -> Result<Value, ExecutorFailure> {
    let has_error_or_usage =
        |object: &Value| object.get("error").is_some() || object.get("usage").is_some();
    let mut found = Err(malformed("no JSON object with a `verdict`"));
    for (parsed, tried) in json_objects(text) {
        match parsed {
            Ok(object) if object.get("verdict").is_some() => found = Ok(object),
            Ok(object) if found.is_err() && has_error_or_usage(&object) => found = Ok(object),
            Err(error) if error.is_eof() && tried.contains('"') => {
                return Err(malformed("the JSON is cut short"));
            }
            Err(error) if tried.contains("\"verdict\"") => {
                found = Err(malformed(format!("not valid JSON: {error}")));
            }
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANSWER: &str = r#"{"verdict": "changes_required", "findings": [{"title": "a } b", "severity": "major", "line": 3}]}"#;

    fn read(text: &str) -> Result<String, AttemptStatus> {
        let answer = Reply::read(text.as_bytes()).answer;
        answer
            .map(|answer| serde_json::to_string(&answer).unwrap())
            .map_err(|failure| failure.status)
    }

    #[test]
    fn every_wrapping_gives_the_same_answer() {
        let forms = [
            format!("\u{feff}{ANSWER}\r\n"),
            format!("```json\n{ANSWER}\n```"),
            format!("I read `if (x) {{ é }}` and {{\"a\": 1}}.\n\n{ANSWER}\nThat is all {{."),
            format!("For example {{\"verdict\": \"clean\"}}, but:\n{ANSWER}"),
            format!("{{{ANSWER}"),
            ANSWER
                .replace("changes_required", "Changes Required")
                .replace("major", "MAJOR")
                .replace('3', "\"3\", \"detail\": null"),
        ];
        assert!(read(ANSWER).is_ok());
        for form in forms {
            assert_eq!(read(&form), read(ANSWER), "{form}");
        }
    }

    #[test]
    fn an_answer_cut_anywhere_is_malformed() {
        for end in 0..ANSWER.len() {
            assert_eq!(read(&ANSWER[..end]), Err(AttemptStatus::Malformed), "{end}");
        }
        let after_example = format!("{{\"verdict\": \"clean\"}} is the form. {}", &ANSWER[..60]);
        assert_eq!(read(&after_example), Err(AttemptStatus::Malformed));
    }

    #[test]
    fn what_breaks_the_contract_is_no_verdict() {
        let many = format!(
            "[{}]",
            vec![r#"{"title": "", "severity": "minor"}"#; 1001].join(",")
        );
        let table = [
            (
                r#"{"verdict": "fine"}"#.to_owned(),
                AttemptStatus::Malformed,
            ),
            (
                r#"{"verdict": "clean", "usage": {"cost_usd": -1}}"#.into(),
                AttemptStatus::Malformed,
            ),
            (
                r#"{"verdict": "clean", "findings": [{"title": "x"}]}"#.into(),
                AttemptStatus::Malformed,
            ),
            (
                format!(r#"{{"verdict": "clean", "findings": {many}}}"#),
                AttemptStatus::Malformed,
            ),
            ("{\"a\":".repeat(100_000), AttemptStatus::Malformed),
            (
                r#"{"verdict": "clean", "format": 2}"#.into(),
                AttemptStatus::Protocol,
            ),
        ];
        for (text, status) in table {
            assert_eq!(read(&text), Err(status), "{}", head(&text, 80));
        }
    }

    #[test]
    fn usage_outlives_a_bad_answer() {
        let reply = Reply::read(br#"{"verdict": "fine", "usage": {"cost_usd": 0.5}}"#);
        assert_eq!(reply.usage.cost_usd, "0.5".parse().ok());
    }
}
