//! Reads rulings from a file of JSON Lines, or of JSON in any layout.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{QuestionQueue, parse_ruling};
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::json_values::{MAX_FILE_BYTES, values, whole_number};
use crate::base::toml_file::{as_text, read_path};
use crate::ledger::{RulingRecord, RulingSource};

/// One line of the file, as a person or a script wrote it.
#[derive(Deserialize)]
struct Written {
    id: Digest,
    ruling: Option<String>,
    by: Option<String>,
    #[serde(default)]
    kind: RulingSource,
    reason: Option<String>,
    findings: Option<Vec<Value>>,
    /// A listed question has more keys, and a person may add notes.
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

impl Written {
    /// Refuses a key that was meant as one of those that are read, since it would be passed over.
    fn check_keys(&self) -> Result<(), InputError> {
        for (key, value) in &self.others {
            let plain = key.trim().to_lowercase();
            let resembles = |known: &&str| strsim::osa_distance(&plain, known) <= known.len() / 4;
            let holds_ruling =
                self.ruling.is_none() && value.as_str().and_then(parse_ruling).is_some();
            let meant = ["ruling", "by", "kind", "reason"]
                .into_iter()
                .find(resembles);
            if let Some(meant) = meant.or(holds_ruling.then_some("ruling")) {
                let error = InputError::new(format!("unknown key `{key}`"));
                return Err(error.hint(format!("did you mean `{meant}`?")));
            }
        }
        Ok(())
    }

    /// The numbers of the findings that it names, in a review that has `count`.
    fn findings(&self, count: usize) -> Result<Vec<u32>, InputError> {
        let number = |value: &Value| {
            whole_number(value)
                .filter(|number| (1..=count).contains(&(*number as usize)))
                .ok_or_else(|| InputError::new(format!("the review has no finding {value}")))
        };
        self.findings.iter().flatten().map(number).collect()
    }

    /// Returns `None` if the ruling has not been filled in.
    fn into_record(
        self,
        finding_count: usize,
        default_by: Option<&str>,
    ) -> Result<Option<RulingRecord>, InputError> {
        self.check_keys()?;
        let findings = self.findings(finding_count)?;
        let Some(word) = self.ruling else {
            return Ok(None);
        };
        let Some(ruling) = parse_ruling(&word) else {
            let message = format!("the ruling `{word}` is neither `match` nor `no-match`");
            return Err(InputError::new(message));
        };
        let by = self.by.as_deref().or(default_by).unwrap_or_default().trim();
        if by.is_empty() {
            let message = "it does not say who ruled: add `by`, or give --by";
            return Err(InputError::new(message));
        }
        Ok(Some(RulingRecord {
            reason: self.reason,
            findings,
            ..RulingRecord::now(self.id, ruling, by.to_owned(), self.kind)
        }))
    }
}

impl QuestionQueue {
    /// Returns the rulings in a file, and an error for each line that cannot be read. A ruling that
    /// names no author is credited to `default_by`.
    ///
    /// Lines with no ruling yet, and lines about other runs' grades, are skipped.
    pub fn read(
        &self,
        path: &Path,
        default_by: Option<&str>,
    ) -> Result<(Vec<RulingRecord>, Vec<InputError>), InputError> {
        let mut rulings = BTreeMap::new();
        let mut errors = Vec::new();
        let mut has_known_question = false;
        let mut add = |value: Value| {
            let written = Written::deserialize(value).map_err(InputError::new)?;
            let Some(queued) = self.questions.get(&written.id) else {
                return Ok(());
            };
            has_known_question = true;
            if let Some(record) = written.into_record(queued.finding_count, default_by)? {
                rulings.insert((record.id, record.kind), record);
            }
            Ok::<_, InputError>(())
        };
        let text = as_text(read_path(path, MAX_FILE_BYTES)?, path)?;
        for value in values(&text, path) {
            match value {
                Ok((line, Value::Array(items))) => {
                    for (number, item) in (1..).zip(items) {
                        if let Err(mut error) = add(item) {
                            error.message = format!("item {number}: {}", error.message);
                            errors.push(error.file(path).line(line));
                        }
                    }
                }
                Ok((line, value)) => {
                    errors.extend(add(value).err().map(|error| error.file(path).line(line)));
                }
                Err(error) => errors.push(error),
            }
        }
        if !has_known_question && errors.is_empty() {
            let message = match text.trim() {
                "" => "is empty",
                _ => "none of its lines is about a question of this run",
            };
            errors.push(InputError::in_file(path, message));
        }
        Ok((rulings.into_values().collect(), errors))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_that_was_meant_to_be_read_is_not_passed_over() {
        for (key, value, meant) in [
            ("Ruling", "match", Some("ruling")),
            ("rulng", "yes", Some("ruling")),
            ("verdict", "no match", Some("ruling")),
            ("Kind", "model-labelled", Some("kind")),
            ("note", "ask Ada", None),
        ] {
            let line = json!({"id": Digest::of("a"), "ruling": null, key: value}).to_string();
            let written: Written = serde_json::from_str(&line).unwrap();
            let hint = written
                .into_record(1, None)
                .err()
                .and_then(|error| error.hint);
            assert_eq!(hint, meant.map(|key| format!("did you mean `{key}`?")));
        }
    }
}
