//! Reads the free text that an executor writes for a task or a question, and finds JSON in text.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::ledger::{AttemptStatus, FailureKind};

/// The JSON object that wraps a reply in text, or an empty slice if there is none.
///
/// Free text may quote any JSON, so only an object that is all of stdout, or its last line, counts.
pub fn envelope(stdout: &[u8]) -> &[u8] {
    let mut lines = stdout.trim_ascii().split(|byte| *byte == b'\n');
    let last_line = lines.next_back().unwrap_or_default();
    [stdout, last_line]
        .into_iter()
        .find(|part| serde_json::from_slice::<Map<_, _>>(part).is_ok())
        .unwrap_or_default()
}

/// The `text` and `question` of the [`envelope`], or all of stdout if it has neither.
pub fn read(stdout: &[u8]) -> String {
    let object: Value = serde_json::from_slice(envelope(stdout)).unwrap_or_default();
    match (object["text"].as_str(), object["question"].as_str()) {
        (Some(text), Some(question)) => format!("{text}\nQUESTION: {question}"),
        (Some(text), None) => text.to_owned(),
        (None, Some(question)) => format!("QUESTION: {question}"),
        (None, None) => String::from_utf8_lossy(stdout).into_owned(),
    }
}

/// What the `error` key of an [`envelope`] says about an executor that exited with status 0.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ErrorReport {
    /// There is no such key, or it is null, false, zero or empty.
    Absent,
    /// It may be the executor's report, or the output of a program that the executor ran.
    Doubtful,
    /// It is a report of failure, in the documented form.
    Documented,
}

pub fn error_report(stdout: &[u8]) -> ErrorReport {
    let object: Value = serde_json::from_slice(envelope(stdout)).unwrap_or_default();
    let error = &object["error"];
    let has_only = |value: &Value, allowed: &[&str]| {
        let is_allowed = |key: &String| allowed.contains(&key.as_str());
        value
            .as_object()
            .is_some_and(|it| it.keys().all(is_allowed))
    };
    let has_known_kind = FailureKind::deserialize(&error["kind"]).is_ok()
        || AttemptStatus::deserialize(&error["kind"]).is_ok();
    let is_documented = has_only(error, &["message", "kind", "retry_after_seconds"])
        && has_only(&object, &["error", "text", "usage", "format", "raw"]);
    if has_known_kind {
        ErrorReport::Documented
    } else if is_blank(error) {
        ErrorReport::Absent
    } else if is_documented {
        ErrorReport::Documented
    } else {
        ErrorReport::Doubtful
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(is_set) => !is_set,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(keys) => keys.values().all(is_blank),
    }
}

/// Tries to parse each outermost JSON object in `text`. Yields the object or the error, with the
/// part of the text that was tried.
pub fn json_objects(mut text: &str) -> impl Iterator<Item = (serde_json::Result<Value>, &str)> {
    std::iter::from_fn(move || {
        text = &text[text.find('{')?..];
        // As a reader, the slice shows how far the parser got, so that no byte is scanned twice.
        let mut reader = text.as_bytes();
        let parsed = Value::deserialize(&mut serde_json::Deserializer::from_reader(&mut reader));
        // After an error, the byte that caused it may itself open an object.
        let used = (text.len() - reader.len() - usize::from(parsed.is_err())).max(1);
        let (tried, rest) = text.split_at(text.ceil_char_boundary(used));
        text = rest;
        Some((parsed, tried))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_documented_form_is_surely_a_failure() {
        use ErrorReport::*;
        for (stdout, expected) in [
            ("Done.", Absent),
            (r#"{"error": false}"#, Absent),
            (r#"{"error": 0}"#, Absent),
            (r#"{"error": []}"#, Absent),
            (r#"{"error": {"message": ""}}"#, Absent),
            (r#"{"error": "no such page"}"#, Doubtful),
            (r#"{"error": 0.25}"#, Doubtful),
            (r#"{"error": {"code": 404, "message": "a"}}"#, Doubtful),
            (r#"{"id": 1, "error": {"message": "a"}}"#, Doubtful),
            (r#"{"error": {"message": "a"}}"#, Documented),
            (r#"{"id": 1, "error": {"kind": "quota"}}"#, Documented),
        ] {
            assert_eq!(error_report(stdout.as_bytes()), expected, "{stdout}");
        }
    }

    #[test]
    fn only_a_whole_or_final_object_is_an_envelope() {
        let table = [
            ("Done.", "Done."),
            (r#"{"text": "a"}"#, "a"),
            (
                "log\n{\"text\": \"a\", \"question\": \"b\"}\n",
                "a\nQUESTION: b",
            ),
            (r#"{"question": "b"}"#, "QUESTION: b"),
            ("{\"text\": \"a\"}\nis JSON", "{\"text\": \"a\"}\nis JSON"),
        ];
        for (stdout, text) in table {
            assert_eq!(read(stdout.as_bytes()), text);
        }
    }
}
