//! Reading what an executor wrote on stdout.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::FORMAT;
use crate::base::money::{Tokens, Usd};
use crate::base::text::head;
use crate::corpus::review::{Finding, Verdict};
use crate::ledger::{AttemptStatus, ExecutorFailure};

pub const MAX_FINDINGS: usize = 1000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answer {
    pub verdict: Verdict,
    #[serde(default)]
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    #[serde(flatten)]
    pub tokens: Tokens,
    pub cost_usd: Option<Usd>,
}

/// An executor's usage counts even when its answer does not.
pub struct Reply {
    pub answer: Result<Answer, ExecutorFailure>,
    pub usage: Usage,
    /// A failure that the executor reports of itself, in place of an answer.
    pub error: Option<ExecutorFailure>,
}

fn malformed(why: impl std::fmt::Display) -> ExecutorFailure {
    ExecutorFailure::new(AttemptStatus::Malformed, head(&why.to_string(), 300))
}

impl Reply {
    pub fn read(stdout: &[u8]) -> Self {
        let text = str::from_utf8(stdout)
            .map_err(|error| malformed(format!("stdout is not UTF-8: {error}")));
        let object = text.and_then(find_object);
        let part = |key: &str| {
            object
                .as_ref()
                .ok()
                .and_then(|object| object.get(key))
                .filter(|part| !part.is_null())
        };
        let usage = part("usage")
            .map(Usage::deserialize)
            .transpose()
            .map_err(|e| malformed(format!("in `usage`: {e}")));
        Self {
            error: part("error")
                .filter(|_| part("verdict").is_none())
                .map(reported_failure),
            usage: usage.clone().unwrap_or_default().unwrap_or_default(),
            answer: usage.and(object).and_then(Answer::from_json),
        }
    }
}

/// `{"message", "kind", "retry_after_seconds"}`, where `kind` may also be a status.
fn reported_failure(error: &Value) -> ExecutorFailure {
    let status = AttemptStatus::deserialize(&error["kind"]).ok();
    let status = status.filter(|status| {
        matches!(
            status,
            AttemptStatus::Spawn | AttemptStatus::Malformed | AttemptStatus::Protocol
        )
    });
    let message = error["message"]
        .as_str()
        .or(error.as_str())
        .unwrap_or("it reported an error");
    ExecutorFailure {
        kind: Deserialize::deserialize(&error["kind"]).ok(),
        retry_after_seconds: error["retry_after_seconds"].as_f64(),
        ..ExecutorFailure::new(status.unwrap_or(AttemptStatus::Crashed), head(message, 500))
    }
}

impl Answer {
    /// From a model's text: JSON that is bare, fenced or among prose.
    pub fn from_text(text: &str) -> Result<Self, ExecutorFailure> {
        find_object(text).and_then(Self::from_json)
    }

    fn from_json(mut object: Value) -> Result<Self, ExecutorFailure> {
        if let Some(format) = object.get("format").filter(|format| **format != FORMAT) {
            let message = format!(
                "the answer is of format {}, not {FORMAT}",
                head(&format.to_string(), 40)
            );
            return Err(ExecutorFailure::new(AttemptStatus::Protocol, message));
        }
        tidy(&mut object);
        object
            .get_mut("findings")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .for_each(tidy);
        let answer = Self::deserialize(object)
            .map_err(|error| malformed(format!("not an answer: {error}")))?;
        if answer.findings.len() > MAX_FINDINGS {
            return Err(malformed(format!(
                "more than the limit of {MAX_FINDINGS} findings"
            )));
        }
        Ok(answer)
    }
}

/// Letter case, a null for an absent key, and a line that is no number are no reason to lose an answer.
fn tidy(object: &mut Value) {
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
        *line = line
            .to_string()
            .trim_matches('"')
            .parse::<u32>()
            .ok()
            .filter(|line| *line > 0)
            .into();
    }
    keys.retain(|_, value| !value.is_null());
}

/// What an executor said in free text: the `text` or `question` of its JSON, or else all that it wrote.
pub fn said(envelope: &[u8], stdout: &[u8]) -> String {
    let object: Value = serde_json::from_slice(envelope).unwrap_or_default();
    let question = object["question"]
        .as_str()
        .map(|question| format!("QUESTION: {question}"));
    let parts: Vec<_> = object["text"]
        .as_str()
        .map(str::to_owned)
        .into_iter()
        .chain(question)
        .collect();
    if parts.is_empty() {
        String::from_utf8_lossy(stdout).into()
    } else {
        parts.join("\n")
    }
}

/// Each outermost JSON object in `text`, or why what starts like one is none, with the text tried.
pub fn objects(mut text: &str) -> impl Iterator<Item = (serde_json::Result<Value>, &str)> {
    std::iter::from_fn(move || {
        text = &text[text.find('{')?..];
        // As a reader, the slice shows how far the parser got, so that no byte is scanned twice.
        let mut reader = text.as_bytes();
        let parsed = Value::deserialize(&mut serde_json::Deserializer::from_reader(&mut reader));
        // After an error, the byte that caused it may itself open an object.
        let used = (text.len() - reader.len() - usize::from(parsed.is_err())).max(1);
        let tried;
        (tried, text) = text.split_at(text.ceil_char_boundary(used));
        Some((parsed, tried))
    })
}

/// The last JSON object in `text` that could be a reply. One that breaks off later spoils an earlier one,
/// which may have been only an example.
fn find_object(text: &str) -> Result<Value, ExecutorFailure> {
    let mut found = Err(malformed("no JSON object with a `verdict`"));
    for (parsed, tried) in objects(text) {
        match parsed {
            Ok(object) if object.get("verdict").is_some() => found = Ok(object),
            Ok(object)
                if found.is_err()
                    && ["error", "usage"]
                        .iter()
                        .any(|key| object.get(key).is_some()) =>
            {
                found = Ok(object)
            }
            Err(error) if error.is_eof() && tried.contains('"') => {
                return Err(malformed("the JSON is cut short"));
            }
            Err(error) if tried.contains("\"verdict\"") => {
                found = Err(malformed(format!("not valid JSON: {error}")))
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
