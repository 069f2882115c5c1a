//! Reads answers that were made elsewhere, for `evalbox run --answers`.
//!
//! [`reader`] decides what each JSON value is, and which case it is about. To add a format, give it
//! a module beside [`github`] and a branch in `Reader::add_value`.

mod files;
mod github;
mod predictions;
mod reader;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use self::reader::Reader;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::text::count;
use crate::corpus::CaseId;
use crate::ledger::{AttemptId, SetAside, SetAsideCounts};
use crate::score::cases::LoadedCases;

/// An error lists at most this many bad lines.
const MAX_ERRORS_SHOWN: usize = 20;

/// Where answers are stored, and whose to take.
#[derive(Clone)]
pub struct AnswersRequest {
    /// A file, or a folder of files.
    pub path: PathBuf,
    /// The GitHub logins whose comments count. If there are none, they are worked out.
    pub authors: Vec<String>,
}

/// The answers to a run's cases.
pub struct StoredAnswers {
    /// Who answered: the predictions' model, the comments' authors, or else the file's name.
    pub name: String,
    /// Each case's answers, one for each repeat.
    pub by_case: BTreeMap<CaseId, Vec<StoredAnswer>>,
    /// How many attempts each case should have.
    pub runs: u32,
    pub set_aside: SetAsideCounts,
    /// The lines and files that could not be used. The others are still graded.
    pub errors: Vec<InputError>,
}

/// One answer, as an executor would have given it.
pub struct StoredAnswer {
    /// The text of a review, or the diff of a task.
    pub bytes: Vec<u8>,
    pub file: PathBuf,
    pub line: usize,
    /// The parts of a pull request's comments that are not in the review.
    pub set_aside: Vec<SetAsideText>,
}

/// A text that was not taken for a finding.
#[derive(Debug, PartialEq, Serialize)]
pub struct SetAsideText {
    pub reason: SetAside,
    pub text: String,
}

impl StoredAnswer {
    /// The digest under which a run stores it, or `None` if it is empty.
    pub fn digest(&self) -> Option<Digest> {
        (!self.bytes.is_empty()).then(|| Digest::of(&self.bytes))
    }

    pub fn error(&self, message: impl std::fmt::Display) -> InputError {
        InputError::in_file(&self.file, message).line(self.line)
    }
}

impl StoredAnswers {
    /// Reads the answers to `cases`. It fails only if there are none.
    ///
    /// Each case has `runs` attempts, or more if every case that is answered has more answers.
    pub fn read(
        request: &AnswersRequest,
        cases: &LoadedCases,
        runs: u32,
    ) -> Result<Self, InputError> {
        let mut reader = Reader::new(request, cases);
        for file in files::list(&request.path)? {
            reader.add_file(&file);
        }
        let mut answers = reader.finish()?;
        answers.limit_repeats(runs);
        for _ in &answers.errors {
            answers.set_aside.note(SetAside::BadInput);
        }
        if answers.by_case.is_empty() {
            return Err(answers.nothing_to_grade(request));
        }
        Ok(answers)
    }

    /// A line that was given twice by mistake must not make a second attempt at every case.
    fn limit_repeats(&mut self, runs: u32) {
        let fewest = self.by_case.values().map(Vec::len).min().unwrap_or(0);
        let runs = fewest.max(runs as usize);
        self.runs = runs as u32;
        for (id, answers) in &mut self.by_case {
            let given = answers.len();
            for extra in answers.drain(runs.min(given)..) {
                let attempts = count(runs, "attempt");
                let message =
                    format!("`{id}` has {given} answers, and the run {attempts} at each case");
                let hint = format!("remove one, or give --runs {given}");
                self.errors.push(extra.error(message).hint(hint));
            }
        }
    }

    fn nothing_to_grade(&self, request: &AnswersRequest) -> InputError {
        let mut message = String::from("holds no answer to a selected case");
        if !self.set_aside.is_empty() {
            message += &format!(" (set aside: {})", self.set_aside);
        }
        for error in self.errors.iter().take(MAX_ERRORS_SHOWN) {
            message += &format!("\n{error}");
        }
        InputError::in_file(&request.path, message)
    }

    pub fn get(&self, attempt: &AttemptId) -> Option<&StoredAnswer> {
        let answers = self.by_case.get(&attempt.case)?;
        answers.get(attempt.repeat as usize - 1)
    }

    /// A digest of every answer, with its case.
    pub fn digest(&self) -> Digest {
        Digest::of_parts(self.by_case.iter().flat_map(|(id, answers)| {
            let each = answers.iter();
            each.flat_map(|answer| [id.as_bytes(), answer.bytes.as_slice()])
        }))
    }
}
