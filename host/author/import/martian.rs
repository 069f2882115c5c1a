//! Imports Martian's code review benchmark: real pull requests, each with a list of known issues.
//!
//! The benchmark has no tests and no trees, so its cases are packet-only and have no oracle.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::fields::Fields;
use super::source::Source;
use super::writer::{ConvertedCase, CorpusWriter};
use super::{Format, Options, single_corpus};
use crate::base::error::InputError;
use crate::base::json;
use crate::base::one_or_more::OneOrMore;
use crate::base::text::fenced;
use crate::corpus::draft::Draft;
use crate::corpus::patch::{self, Patch};
use crate::corpus::private::{Expectation, RootCause};
use crate::corpus::public::{Brief, Kind};
use crate::corpus::review::{Severity, Verdict};
use crate::corpus::tree::{self, Tree};
use crate::corpus::{GroundTruth, Stratum};

pub(super) const IMPORTER: Format = Format {
    name: "martian",
    help: "Martian's code review benchmark: a file of its pull requests, or a directory of such files",
    flags: &[],
    takes_file: true,
    find_corpora: single_corpus,
    convert,
};

const STRATUM: &str = "martian";
const GOAL: &str = "Review this pull request.";
const NO_ORACLE: &str = "the benchmark has no tests, so no oracle proves its defects";
const SEVERITIES: [(&str, Severity); 4] = [
    ("critical", Severity::Blocking),
    ("high", Severity::Blocking),
    ("medium", Severity::Major),
    ("low", Severity::Minor),
];

/// What one record says of a pull request. Each review of it repeats this.
struct PullRequest {
    id: String,
    url: String,
    title: Option<String>,
    project: Option<String>,
    issues: Vec<Issue>,
    diff: Option<String>,
    /// The file that it was first read from.
    origin: PathBuf,
    has_reviews: bool,
    /// Whether another record gives it other issues.
    has_other_issues: bool,
}

#[derive(PartialEq)]
struct Issue {
    id: String,
    text: String,
    severity: Severity,
}

fn convert(source: &Source, options: &Options, writer: &mut CorpusWriter) -> Result<()> {
    let names = match options.file {
        Some(name) => vec![name.to_owned()],
        None => source.files()?,
    };
    let mut pull_requests = BTreeMap::new();
    for name in &names {
        let path = source.path.join(name);
        let extension = name.rsplit('.').next().unwrap_or_default().to_lowercase();
        let is_named = options.file.is_some();
        let records = match extension.as_str() {
            "json" => read_json(source, name),
            "jsonl" | "ndjson" => read_lines(source, name),
            _ if is_named => read_lines(source, name),
            _ => continue,
        };
        if !is_named
            && records
                .iter()
                .all(|(_, record)| record.as_ref().is_ok_and(is_other_data))
        {
            writer.omit(format!("the file {name}, which lists no pull request"));
            continue;
        }
        for (line, record) in records {
            let url = record.as_ref().ok().and_then(|it| it["url"].as_str());
            let of_url = url.map_or(String::new(), |url| format!(", in the record of {url}"));
            match record.and_then(|record| PullRequest::read(record, &path)) {
                Ok(pull_request) => add(&mut pull_requests, pull_request),
                Err(mut error) => {
                    error.line = error.line.or(line);
                    error.message += &of_url;
                    writer.add_case(&path, Err(error))?;
                }
            }
        }
    }
    if pull_requests.values().any(|it| it.has_reviews) {
        writer.omit("the stored reviews and their labels; `evalbox run --answers` grades reviews");
    }
    writer.omit(format!("an oracle: {NO_ORACLE}"));
    let stratum = Stratum {
        public: true,
        purpose: Some(format!("Martian's code review benchmark; {NO_ORACLE}.")),
        ..Stratum::new(GroundTruth::HumanReview)
    };
    writer.manifest.strata.insert(STRATUM.into(), stratum);
    for pull_request in pull_requests.into_values() {
        let origin = pull_request.origin.clone();
        writer.add_case(&origin, pull_request.into_case())?;
    }
    Ok(())
}

/// A record or the error in its place, with its line if that is known.
type Record = (Option<usize>, Result<Value, InputError>);

/// Reads a list of records, or a mapping from a pull request's URL to its record.
fn read_json(source: &Source, name: &str) -> Vec<Record> {
    let parsed = source
        .bytes(name)
        .and_then(|bytes| json::parse(&bytes, &source.path.join(name)));
    let with_url = |(url, mut record): (String, Value)| {
        if let Some(record) = record.as_object_mut() {
            record.entry("url").or_insert(url.into());
        }
        record
    };
    let records = match parsed {
        Ok(Value::Array(records)) => records,
        Ok(Value::Object(by_url)) if by_url.keys().all(|key| key.contains("://")) => {
            by_url.into_iter().map(with_url).collect()
        }
        other => return vec![(None, other)],
    };
    records
        .into_iter()
        .map(|record| (None, Ok(record)))
        .collect()
}

fn read_lines(source: &Source, name: &str) -> Vec<Record> {
    let lines = match source.json_lines(name) {
        Ok(lines) => lines,
        Err(error) => return vec![(None, Err(error))],
    };
    let record = |line| match line {
        Ok((number, record)) => (Some(number), Ok(record)),
        Err(error) => (None, Err(error)),
    };
    lines.map(record).collect()
}

/// The keys under which a record may list its known issues.
const ISSUE_KEYS: [&str; 3] = ["root_causes", "golden_comments", "comments"];

fn is_other_data(record: &Value) -> bool {
    ISSUE_KEYS.iter().all(|key| record.get(key).is_none())
}

/// Adds a record to what is known of its pull request. The first list of issues stands.
fn add(all: &mut BTreeMap<String, PullRequest>, record: PullRequest) {
    match all.entry(record.id.clone()) {
        Entry::Vacant(place) => drop(place.insert(record)),
        Entry::Occupied(place) => {
            let known = place.into_mut();
            known.has_other_issues |= known.issues != record.issues;
            known.has_reviews |= record.has_reviews;
            known.diff = known.diff.take().or(record.diff);
            known.title = known.title.take().or(record.title);
        }
    }
}

impl PullRequest {
    fn read(record: Value, origin: &Path) -> Result<Self, InputError> {
        let issues_key = ISSUE_KEYS.into_iter().find(|key| record.get(key).is_some());
        let mut record = Fields::new(record, origin)?;
        let url: String = match record.optional("url")? {
            Some(url) => url,
            None => record.required("pr")?,
        };
        // A review's id is the pull request's, a slash, and the reviewer's name.
        let id = match record.optional::<String>("id")? {
            Some(id) => id.split('/').next().unwrap_or_default().to_owned(),
            None => id_from_url(&url),
        };
        let key = issues_key.unwrap_or(ISSUE_KEYS[0]);
        let text_key = if key == "root_causes" {
            "text"
        } else {
            "comment"
        };
        let mut issues = Vec::new();
        for (number, mut issue) in (1..).zip(record.list(key)?) {
            let word: String = issue.required("severity")?;
            issues.push(Issue {
                severity: issue.choose("severity", &word, &SEVERITIES)?,
                id: issue.optional("id")?.unwrap_or(format!("{id}-rc{number}")),
                text: issue.required(text_key)?,
            });
        }
        if issues.is_empty() {
            return Err(record.error(key, format!("`{id}` has no known issue to find")));
        }
        let diffs: Option<OneOrMore<String>> = record.optional("payload")?;
        let whole_lines = |diff: &String| match diff.ends_with('\n') {
            true => diff.clone(),
            false => format!("{diff}\n"),
        };
        Ok(Self {
            title: record.optional("pr_title")?,
            project: record.optional("project")?,
            diff: diffs.map(|diffs| diffs.iter().map(whole_lines).collect()),
            has_reviews: ["findings", "reviews"]
                .iter()
                .any(|key| record.rest.contains_key(*key)),
            has_other_issues: false,
            origin: origin.to_owned(),
            id,
            url,
            issues,
        })
    }

    fn into_case(self) -> Result<ConvertedCase, InputError> {
        let mut provenance = toml::Table::new();
        for (key, value) in [
            ("origin", Some("Martian's code review benchmark".to_owned())),
            ("source", Some(self.url.clone())),
            ("project", self.project),
            ("oracle", Some(format!("none: {NO_ORACLE}"))),
        ] {
            provenance.extend(value.map(|value| (key.to_owned(), value.into())));
        }
        let cause =
            |issue: Issue| RootCause::new(issue.id, issue.severity.into(), vec![issue.text]);
        let expect = Expectation {
            stratum: STRATUM.into(),
            verdict: Some(Verdict::ChangesRequired),
            root_causes: self.issues.into_iter().map(cause).collect(),
            provenance: Some(provenance),
            ..Expectation::default()
        };
        if let Err((error, _)) = expect.validate(Kind::Review) {
            return Err(InputError::in_file(
                &self.origin,
                format!("`{}`: {error}", self.id),
            ));
        }
        let goal = self.title.filter(|title| !title.trim().is_empty());
        let mut draft = Draft::new(
            Brief::new(Kind::Review, goal.unwrap_or(GOAL.into())),
            expect,
        );
        let mut not_carried = Vec::new();
        if self.has_other_issues {
            not_carried
                .push("a later record's list of issues, which differs from the first".into());
        }
        let (diff, unreadable) = split_readable(self.diff.as_deref().unwrap_or_default());
        if !unreadable.is_empty() {
            let text = fenced(&unreadable);
            draft.brief.context = Some(format!("The change also has this part:\n\n{text}"));
            not_carried.push(
                "in change.diff, a file's part that is damaged, binary or a submodule; \
                 the reviewer gets it as context"
                    .into(),
            );
        }
        if self.diff.is_none() {
            not_carried.push(
                "the diff, which the source lacks: only stored answers can be graded until you \
                 save the pull request's diff as the case's change.diff"
                    .into(),
            );
        }
        draft.change = Some(match diff.is_empty() {
            true => link_as_diff(&self.url),
            false => diff.into(),
        });
        Ok(ConvertedCase {
            id: self.id.into(),
            draft,
            not_carried,
        })
    }
}

/// `https://github.com/owner/name/pull/12` gives `owner-name-12`.
fn id_from_url(url: &str) -> String {
    let path = url.split_once("://").map_or(url, |(_, rest)| rest);
    let parts = path
        .split('/')
        .skip(1)
        .filter(|part| !matches!(*part, "" | "pull"));
    parts.collect::<Vec<_>>().join("-")
}

/// Splits a diff into the files' parts that can be read, and the others.
///
/// A diff that was stored as trimmed text has lost the blank lines of context at its end. They are
/// put back.
fn split_readable(diff: &str) -> (String, String) {
    const CONTEXT_LINES: usize = 3;
    let is_readable = |part: &String| Patch::parse(part.clone().into(), Path::new("diff")).is_ok();
    let later_starts = diff.match_indices("\ndiff --git ").map(|(at, _)| at + 1);
    let mut start = 0;
    let mut readable = String::new();
    let mut unreadable = String::new();
    for end in later_starts.chain([diff.len()]) {
        let part = &diff[start..end];
        let most_lost = if end == diff.len() { CONTEXT_LINES } else { 0 };
        let mut padded = (0..=most_lost).map(|lost| part.to_owned() + &" \n".repeat(lost));
        match padded.find(is_readable) {
            Some(part) => readable += &part,
            None => unreadable += part,
        }
        start = end;
    }
    (readable, unreadable)
}

/// A review case must have a diff. This one adds a note that says where the real one is.
fn link_as_diff(url: &str) -> Vec<u8> {
    let note = format!("This corpus does not hold the change. It is at {url}\n");
    let mut with_note = Tree::default();
    with_note
        .insert_at("MISSING_DIFF", tree::Entry::file(note))
        .expect("the name is plain");
    patch::between(&Tree::default(), &with_note)
}
