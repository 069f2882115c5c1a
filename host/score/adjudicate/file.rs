//! Reads rulings from a file of JSON Lines.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{QuestionQueue, parse_ruling};
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::json;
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
    #[serde(default)]
    findings: Vec<u32>,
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

    /// Returns `None` if the ruling has not been filled in.
    fn into_record(self, default_by: Option<&str>) -> Result<Option<RulingRecord>, InputError> {
        self.check_keys()?;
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
            findings: self.findings,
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
        for line in json::lines::<Written>(path)? {
            let (number, line) = match line {
                Ok(numbered) => numbered,
                Err(error) => {
                    errors.push(error);
                    continue;
                }
            };
            let Some(queued) = self.questions.get(&line.id) else {
                continue;
            };
            has_known_question = true;
            let exists = |number: &&u32| (1..=queued.finding_count).contains(&(**number as usize));
            if let Some(unknown) = line.findings.iter().find(|number| !exists(number)) {
                let message = format!("the review has no finding {unknown}");
                errors.push(InputError::in_file(path, message).line(number));
                continue;
            }
            match line.into_record(default_by) {
                Ok(Some(record)) => {
                    rulings.insert((record.id, record.kind), record);
                }
                Ok(None) => {}
                Err(error) => errors.push(error.file(path).line(number)),
            }
        }
        if !has_known_question && errors.is_empty() {
            let message = "none of its lines is about a referral of this run";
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
            let hint = written.into_record(None).err().and_then(|error| error.hint);
            assert_eq!(hint, meant.map(|key| format!("did you mean `{key}`?")));
        }
    }
}
