//! Decides what each value in the files of answers is, and which case it is about.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::github::{self, Comment, PullRequest};
use super::{AnswersRequest, StoredAnswer, StoredAnswers, files, predictions};
use crate::base::error::InputError;
use crate::base::json_values::{MAX_FILE_BYTES, values};
use crate::base::text::list_first_few;
use crate::base::toml_file::{as_text, read_path};
use crate::corpus::CaseId;
use crate::corpus::public::Kind;
use crate::ledger::{SetAside, SetAsideCounts};
use crate::score::cases::LoadedCases;

const FORMS: &str = r#"a line is {"case": ID, "answer": {...}}, {"case": ID, "diff": "..."}, a SWE-bench prediction with `model_patch`, or GitHub's reviews and comments"#;

/// Gathers answers from one file after another.
pub struct Reader<'a> {
    request: &'a AnswersRequest,
    cases: &'a LoadedCases,
    answers: BTreeMap<CaseId, Vec<StoredAnswer>>,
    pages: Vec<Page>,
    /// The models that SWE-bench predictions name.
    models: BTreeSet<String>,
    /// The files that had an error, each with the case that it is named after.
    damaged: BTreeMap<PathBuf, Option<CaseId>>,
    set_aside: SetAsideCounts,
    errors: Vec<InputError>,
}

/// The comments in one JSON value. There may be none, as when a pull request has no review.
struct Page {
    /// The case that the value or its file names.
    case: Option<CaseId>,
    /// Whether the value itself names it, so that an error elsewhere in its file is another case's.
    names_case: bool,
    comments: Vec<Comment>,
    file: PathBuf,
    line: usize,
}

/// All that was saved of one case's pull request.
struct Discussion {
    comments: Vec<Comment>,
    file: PathBuf,
    line: usize,
}

impl<'a> Reader<'a> {
    pub fn new(request: &'a AnswersRequest, cases: &'a LoadedCases) -> Self {
        Self {
            request,
            cases,
            answers: BTreeMap::new(),
            pages: Vec::new(),
            models: BTreeSet::new(),
            damaged: BTreeMap::new(),
            set_aside: SetAsideCounts::default(),
            errors: Vec::new(),
        }
    }

    pub fn add_file(&mut self, file: &Path) {
        let named = files::case_named_by(&self.request.path, file, &self.cases.corpus.ids);
        let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
        let errors_before = self.errors.len();
        let result = match extension.to_str() {
            Some("diff" | "patch") => self.add_diff_file(file, named),
            Some("json" | "jsonl" | "ndjson") => self.add_json_file(file, named),
            _ if file == self.request.path => self.add_json_file(file, named),
            _ => {
                self.set_aside.note(SetAside::OtherFile);
                Ok(())
            }
        };
        self.errors.extend(result.err());
        if self.errors.len() > errors_before {
            self.damaged.insert(file.to_owned(), named.cloned());
        }
    }

    fn add_diff_file(&mut self, file: &Path, named: Option<&CaseId>) -> Result<(), InputError> {
        let case = named.ok_or_else(|| InputError::in_file(file, "its name is that of no case"))?;
        // A pull request's own diff is often saved beside its comments.
        let locked = self.cases.cases.get(case);
        if locked.is_some_and(|case| case.expected.is_review()) {
            self.set_aside.note(SetAside::OtherFile);
            return Ok(());
        }
        self.add_answer(case, Kind::Task, read_path(file, MAX_FILE_BYTES)?, file, 1)
    }

    fn add_json_file(&mut self, file: &Path, named: Option<&CaseId>) -> Result<(), InputError> {
        let text = as_text(read_path(file, MAX_FILE_BYTES)?, file)?;
        if text.trim().is_empty() {
            return Err(InputError::in_file(file, "is empty"));
        }
        for value in values(&text, file) {
            match value {
                Ok((line, value)) => self.add_items(&value, named, file, line),
                Err(error) => self.errors.push(error),
            }
        }
        Ok(())
    }

    /// Adds a value, or each item of a list.
    fn add_items(&mut self, value: &Value, named: Option<&CaseId>, file: &Path, line: usize) {
        let list = value.as_array().map(Vec::from_iter);
        let items = list.or_else(|| predictions::by_instance(value));
        let Some(items) = items.filter(|items| !items.is_empty()) else {
            if let Err(error) = self.add_value(value, named, file, line) {
                self.errors.push(error.file(file).line(line));
            }
            return;
        };
        for (number, item) in (1..).zip(items) {
            if let Err(mut error) = self.add_value(item, named, file, line) {
                error.message = format!("item {number}: {}", error.message);
                self.errors.push(error.file(file).line(line));
            }
        }
    }

    fn add_value(
        &mut self,
        value: &Value,
        named: Option<&CaseId>,
        file: &Path,
        line: usize,
    ) -> Result<(), InputError> {
        if let Some(prediction) = predictions::read(value)? {
            self.models.extend(prediction.model);
            let patch = prediction.patch.into_bytes();
            return self.add_answer(&prediction.instance, Kind::Task, patch, file, line);
        }
        let stated = self.stated_case(value)?;
        let names_case = stated.is_some();
        let case = stated.or_else(|| named.cloned());
        let inner = value.get("answer").unwrap_or(value);
        let (kind, bytes) = match (value.get("answer"), value.get("diff")) {
            (Some(_), Some(_)) => return Err(InputError::new("it has both `answer` and `diff`")),
            (None, Some(Value::String(diff))) => (Kind::Task, diff.clone().into_bytes()),
            (None, Some(Value::Null)) | (Some(Value::Null), None) if names_case => return Ok(()),
            (None, Some(_)) => return Err(InputError::new("its `diff` is not a string")),
            (Some(Value::String(text)), None) => (Kind::Review, text.clone().into_bytes()),
            _ if github::holds_comments(inner) => {
                self.pages.push(Page {
                    case,
                    names_case,
                    comments: github::comments(inner)?,
                    file: file.to_owned(),
                    line,
                });
                return Ok(());
            }
            (Some(answer), None) => (Kind::Review, answer.to_string().into_bytes()),
            _ if value.get("verdict").is_some() => (Kind::Review, value.to_string().into_bytes()),
            _ => return Err(unknown_form(value)),
        };
        let case = case.ok_or_else(|| InputError::new("it has no `case`").hint(FORMS))?;
        self.add_answer(&case, kind, bytes, file, line)
    }

    /// The value's `case`, which must be one of the corpus's.
    fn stated_case(&self, value: &Value) -> Result<Option<CaseId>, InputError> {
        let id = match &value["case"] {
            Value::Null => return Ok(None),
            Value::String(id) => CaseId::from(id.trim()),
            Value::Number(number) => number.to_string().into(),
            _ => return Err(InputError::new("its `case` is not a string")),
        };
        let known = &self.cases.corpus.ids;
        match known.binary_search(&id) {
            Ok(_) => Ok(Some(id)),
            Err(_) => Err(InputError::unknown("case", &id, known)),
        }
    }

    fn add_answer(
        &mut self,
        case: &CaseId,
        kind: Kind,
        bytes: Vec<u8>,
        file: &Path,
        line: usize,
    ) -> Result<(), InputError> {
        if self.accepts(case, kind)? {
            let answers = self.answers.entry(case.clone()).or_default();
            answers.push(StoredAnswer {
                bytes,
                file: file.to_owned(),
                line,
                set_aside: Vec::new(),
            });
        } else {
            self.set_aside.note(SetAside::OtherCase);
        }
        Ok(())
    }

    /// Whether the case is part of the run. It must then be of this kind.
    fn accepts(&self, id: &CaseId, kind: Kind) -> Result<bool, InputError> {
        let Some(case) = self.cases.cases.get(id) else {
            return Ok(false);
        };
        let message = match (kind, case.expected.is_task()) {
            (Kind::Review, true) => format!("`{id}` is a task, so it needs a `diff`"),
            (Kind::Task, false) => format!("`{id}` is a review case, so it needs an `answer`"),
            _ => return Ok(true),
        };
        Err(InputError::new(message))
    }

    /// Turns each pull request's comments into a review, and returns all the answers.
    pub fn finish(mut self) -> Result<StoredAnswers, InputError> {
        let path = &self.request.path;
        let discussions = self.discussions();
        let all = discussions.values().map(|each| each.comments.as_slice());
        let authors = github::choose_authors(&all.collect::<Vec<_>>(), &self.request.authors)
            .map_err(|error| error.file(path))?;
        for (case, discussion) in discussions {
            let review = github::review(&discussion.comments, &authors);
            for part in &review.set_aside {
                self.set_aside.note(part.reason);
            }
            if let Some(answer) = review.answer {
                self.answers.entry(case).or_default().push(StoredAnswer {
                    bytes: serde_json::to_vec(&answer).expect("an answer is JSON"),
                    file: discussion.file,
                    line: discussion.line,
                    set_aside: review.set_aside,
                });
            }
        }
        let name = if !self.models.is_empty() {
            list_first_few(&self.models)
        } else if authors.is_empty() {
            let name = path.file_name().unwrap_or(path.as_os_str());
            name.to_string_lossy().into_owned()
        } else {
            list_first_few(&authors)
        };
        Ok(StoredAnswers {
            name,
            by_case: self.answers,
            runs: 1,
            set_aside: self.set_aside,
            errors: self.errors,
        })
    }

    /// Joins the pages of each selected case.
    ///
    /// A case is left out if one of its files is damaged, as a review that was saved in part would
    /// count against the reviewer.
    fn discussions(&mut self) -> BTreeMap<CaseId, Discussion> {
        let mut pages = std::mem::take(&mut self.pages);
        self.place_by_pull_request(&mut pages);
        let mut damaged: BTreeSet<_> = self.damaged.values().flatten().cloned().collect();
        let mut discussions = BTreeMap::new();
        for page in pages {
            let accepted = page.case.as_ref().map(|id| self.accepts(id, Kind::Review));
            match (page.case, accepted) {
                (Some(case), Some(Ok(true))) => {
                    if !page.names_case && self.damaged.contains_key(&page.file) {
                        damaged.insert(case.clone());
                    }
                    let discussion = discussions.entry(case).or_insert(Discussion {
                        comments: Vec::new(),
                        file: page.file,
                        line: page.line,
                    });
                    discussion.comments.extend(page.comments);
                }
                (_, Some(Err(error))) => self.errors.push(error.file(page.file).line(page.line)),
                _ => {
                    (0..page.comments.len()).for_each(|_| self.set_aside.note(SetAside::OtherCase))
                }
            }
        }
        discussions.retain(|case, _| !damaged.contains(case));
        discussions
    }

    /// Gives a case to each page that names none, by the pull request that its comments are on.
    fn place_by_pull_request(&mut self, pages: &mut Vec<Page>) {
        if pages.iter().all(|page| page.case.is_some()) {
            return;
        }
        let sources = self.cases_by_pull_request();
        let mut placed = Vec::new();
        for page in pages.drain(..) {
            if page.case.is_some() || page.comments.is_empty() {
                placed.push(page);
                continue;
            }
            placed.extend(page.comments.into_iter().map(|comment| {
                Page {
                    case: comment
                        .pull_request
                        .as_ref()
                        .and_then(|pull_request| sources.get(pull_request).cloned().flatten()),
                    names_case: false,
                    comments: vec![comment],
                    file: page.file.clone(),
                    line: page.line,
                }
            }));
        }
        let comments = placed.iter().flat_map(|page| &page.comments);
        let pull_requests: BTreeSet<_> = comments.flat_map(|each| &each.pull_request).collect();
        let is_one_to_one = self.cases.cases.len() == 1 && pull_requests.len() <= 1;
        if is_one_to_one && placed.iter().all(|page| page.case.is_none()) {
            for page in &mut placed {
                page.case = self.cases.cases.keys().next().cloned();
            }
        }
        let known = placed.iter().filter(|page| page.case.is_some());
        let mut reported: BTreeSet<_> = known.map(|page| page.file.clone()).collect();
        for page in &placed {
            if !page.comments.is_empty() && reported.insert(page.file.clone()) {
                let error = InputError::in_file(&page.file, "cannot tell which case it is about");
                self.errors.push(error.hint(
                    "name the file or its directory after the case, \
                     or give the pull request's URL in one case's `provenance`",
                ));
            }
        }
        *pages = placed;
    }

    /// The selected case whose provenance names each pull request, or `None` if several do.
    fn cases_by_pull_request(&self) -> BTreeMap<PullRequest, Option<CaseId>> {
        let mut found = BTreeMap::new();
        for (id, case) in &self.cases.cases {
            let summary = self.cases.corpus.summary(id).ok();
            let provenance = summary.and_then(|summary| summary.expect.provenance);
            let Some(provenance) = provenance.filter(|_| case.expected.is_review()) else {
                continue;
            };
            let texts = provenance.values().filter_map(toml::Value::as_str);
            for pull_request in texts.filter_map(PullRequest::named_in) {
                let owner = found.entry(pull_request).or_insert(Some(id.clone()));
                owner.take_if(|owner| owner != id);
            }
        }
        found
    }
}

fn unknown_form(value: &Value) -> InputError {
    match (value["message"].as_str(), value.get("documentation_url")) {
        (Some(message), Some(_)) => InputError::new(format!("it is GitHub's error `{message}`")),
        _ => InputError::new("it is not an answer").hint(FORMS),
    }
}
