//! Is an answer in the exact payload?

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use regex::Regex;

use super::{Code, Finding, Subject};
use crate::base::digest::Digest;
use crate::base::parallel::Memo;
use crate::base::text::head;
use crate::corpus::TreePath;
use crate::corpus::oracle_spec::test_path;
use crate::corpus::patch::Side;
use crate::corpus::path::file_name;
use crate::corpus::public::Kind;
use crate::corpus::tree::{Entry, Tree};
use crate::corpus::{CHANGE, MANIFEST};
use crate::executor::protocol::payload::Payload;
use crate::isolate::graders::Grader;
use crate::runner::test_files::looks_like_test;

/// A formulation with fewer terms can occur by chance, so finding it is only a warning.
const SURE_TERMS: usize = 3;
/// A shorter line of a fix, whitespace aside, is too common to mean anything.
const LEAST_FIX_BYTES: usize = 14;
/// The grader is given a file in parts of about this size, each within its fuel.
const PART_BYTES: usize = 256 << 10;

static TELLING_WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(^|[^a-z])(bug|buggy|bugged|defect|defective|flawed|broken|seeded|planted|vulnerable|insecure|clean|regression)([^a-z]|$)").unwrap()
});
static TELLING_FILE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?i)(^|/)(fix\.(diff|patch)|expect\.toml|(expected[_-](findings|verdict)|root[_-]causes?|answer[_-]key|(reference|example)[_-]solution)\.\w+|\.meta/(example|exemplar|proof)[^/]*)$",
        r"|(^|[/_.-])(buggy|bugged|flawed|with[_-]bug|(seeded|planted|injected)[_-](bug|defect|fault))([/_.-]|$)",
    ))
    .unwrap()
});

/// A text of the payload, and where the corpus keeps it.
struct Text<'a> {
    text: &'a str,
    /// As a message names it.
    name: String,
    file: String,
    /// Its lines are those of `file`.
    has_lines: bool,
    is_code: bool,
}

/// Remembers the terms of instructions and skills, which every payload has.
#[derive(Default)]
pub struct Leaks(Memo<(Digest, Digest), Arc<String>>);

impl Leaks {
    /// The grader is loaded only if there is a formulation to look for.
    pub(super) fn find(
        &self,
        subject: &Subject,
        payload: &Payload,
        grader: impl FnOnce() -> Result<Arc<Grader>>,
    ) -> Result<Vec<Finding>> {
        let mut found = [
            packed_history(subject),
            oracle_files(subject),
            file_names(subject),
        ]
        .concat();
        let expect = &subject.case.expect;
        let has_secrets = !expect.root_causes.is_empty()
            || expect.conversation.iter().any(|talk| talk.brief.is_some());
        if !has_secrets && subject.states.fixed.is_none() && subject.case.brief.kind == Kind::Task {
            return Ok(found);
        }
        let said = payload.request.texts();
        let texts = texts(subject, payload, &said);
        found.extend(ids(subject, &texts));
        found.extend(fix_text(subject, &texts));
        if has_secrets {
            found.extend(self.formulations(subject, &texts, &*grader()?)?);
        }
        Ok(found)
    }

    fn formulations(
        &self,
        subject: &Subject,
        texts: &[Text],
        grader: &Grader,
    ) -> Result<Vec<Finding>> {
        let mut wanted = Vec::new();
        for cause in &subject.case.expect.root_causes {
            for wording in cause.wordings() {
                wanted.push((
                    format!("a formulation of `{}`", cause.id),
                    wording,
                    terms(grader, wording)?,
                ));
            }
        }
        for brief in subject
            .case
            .expect
            .conversation
            .iter()
            .flat_map(|talk| &talk.brief)
        {
            wanted.push(("the developer's brief".into(), brief, terms(grader, brief)?));
        }
        wanted.retain(|(.., terms)| terms.len() > 1);
        let mut found = Vec::new();
        for text in texts {
            let make = || terms(grader, text.text).map(Arc::new);
            let has = if text.file.ends_with(MANIFEST) {
                self.0.get((grader.digest, Digest::of(text.text)), make)?
            } else {
                make()?
            };
            for (what, wording, run) in
                wanted.extract_if(.., |(.., run)| has.contains(run.as_str()))
            {
                // The first line by whose end the text has it.
                let ends: Vec<_> = text.text.match_indices('\n').map(|(end, _)| end).collect();
                let line = 1 + ends.partition_point(|end| {
                    !terms(grader, &text.text[..*end]).is_ok_and(|has| has.contains(&run))
                });
                let leak = text.leak(line, format!("{what}, \"{}\",", head(wording, 120)));
                found.push(if run.matches('\0').count() > SURE_TERMS {
                    leak
                } else {
                    leak.warning()
                });
            }
        }
        Ok(found)
    }
}

/// The grader's terms, each between NULs, so that a run of them is a substring.
fn terms(grader: &Grader, mut text: &str) -> Result<String> {
    let mut joined = String::from("\0");
    while !text.is_empty() {
        let most = text.floor_char_boundary(PART_BYTES);
        let end = if most == text.len() {
            most
        } else {
            text[..most].rfind('\n').map_or(most, |end| end + 1)
        };
        for term in grader.normalise(&[&text[..end]])?.concat() {
            joined += &(term + "\0");
        }
        text = &text[end..];
    }
    Ok(joined)
}

impl Text<'_> {
    fn leak(&self, line: usize, what: String) -> Finding {
        Code::Leak.at(
            &self.file,
            self.has_lines.then_some(line),
            format!("{what} is in {}", self.name),
        )
    }
}

fn texts<'a>(subject: &Subject, payload: &'a Payload, said: &'a [String]) -> Vec<Text<'a>> {
    let request = &payload.request;
    let documents = request
        .skill
        .iter()
        .map(|skill| &skill.documents)
        .chain(request.compris.iter().map(|compris| &compris.documents))
        .flatten();
    let shared: Vec<_> = documents
        .map(|(name, text)| (name.as_str(), text))
        .chain([("the instructions", &request.instructions)])
        .collect();
    let own = said.iter().map(|text| {
        let (name, file) = match shared.iter().find(|(_, known)| *known == text) {
            Some((name, _)) => (*name, format!("../../{MANIFEST}")),
            None if *text == request.diff => ("the diff", CHANGE.into()),
            None => ("what the case tells the executor", "case.toml".into()),
        };
        Text {
            text,
            name: name.into(),
            has_lines: file == CHANGE,
            is_code: file == CHANGE,
            file,
        }
    });
    let files = payload.tree.iter().flat_map(|(path, entry)| {
        let (file, line) = subject.place(path, Some(1));
        let name = Text {
            text: path,
            name: format!("the name of {path}"),
            file: file.clone(),
            has_lines: false,
            is_code: true,
        };
        let content = entry.text().map(|text| Text {
            text,
            name: path.to_string(),
            file,
            has_lines: line.is_some(),
            is_code: true,
        });
        content.into_iter().chain([name])
    });
    own.chain(files).collect()
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<String>().to_lowercase()
}

/// Lines that the fix adds, that `base/` lacks and that it does not merely move.
fn fix_text(Subject { case, states, .. }: &Subject, texts: &[Text]) -> Option<Finding> {
    let fixes = || {
        states
            .fixed
            .iter()
            .chain(states.partly_fixed.values())
            .flat_map(|fix| &fix.patch.files)
    };
    let side = |side| {
        fixes()
            .flat_map(|file| file.marked_lines())
            .flatten()
            .filter(move |line| line.side == side)
            .map(|line| String::from_utf8_lossy(line.text))
    };
    let removed = squeezed(&side(Side::Old).collect::<String>());
    let mut added: Vec<_> = side(Side::New)
        .map(|line| (squeezed(&line), line))
        .collect();
    added.retain(|(bare, _)| bare.len() >= LEAST_FIX_BYTES && !removed.contains(bare));
    added.sort();
    added.dedup_by(|a, b| a.0 == b.0);
    let finder = aho_corasick::AhoCorasick::new(added.iter().map(|(bare, _)| bare))
        .ok()
        .filter(|_| !added.is_empty())?;
    let old = case
        .base
        .iter()
        .flat_map(Tree::iter)
        .filter_map(|(_, entry)| entry.text());
    let hits = |text: &str| {
        finder
            .find_overlapping_iter(&squeezed(text))
            .map(|hit| hit.pattern().as_usize())
            .collect::<BTreeSet<_>>()
    };
    let known: BTreeSet<_> = old.flat_map(hits).collect();
    let mut doubt = None;
    for text in texts {
        let new = &hits(text.text) - &known;
        for (number, line) in (1..).zip(text.text.lines()).filter(|_| !new.is_empty()) {
            let Some(index) = (&hits(line) - &known).pop_first() else {
                continue;
            };
            let leak = text.leak(
                number,
                format!(
                    "a line of the fix that base/ lacks, `{}`,",
                    head(added[index].1.trim(), 120)
                ),
            );
            let start = line.trim_start_matches(['+', '-', ' ', '\t']);
            let before = squeezed(start)
                .split(&added[index].0)
                .next()
                .unwrap_or_default()
                .to_owned();
            if !text.is_code
                || before.starts_with('*')
                || ["#", "//", "/*"].iter().any(|mark| before.contains(mark))
            {
                return Some(leak);
            }
            // The change may rightly have a line that the fix repeats elsewhere, but hardly all of them.
            if new.len() == added.len() - known.len() {
                doubt = doubt.or(Some(if new.len() > 1 { leak } else { leak.warning() }));
            }
        }
    }
    doubt
}

/// An id tells if it names the answer, or is too long to be there for its own sake.
fn ids(subject: &Subject, texts: &[Text]) -> Vec<Finding> {
    let parts = |id: &str| id.split(['-', '_', '.']).count();
    let is_review = subject.case.brief.kind == Kind::Review;
    let own = Some(subject.id)
        .filter(|id| is_review && parts(id) > 1 && (parts(id) > 2 || TELLING_WORD.is_match(id)));
    let causes = subject
        .case
        .expect
        .root_causes
        .iter()
        .map(|cause| cause.id.as_str())
        .filter(|id| id.contains('-'));
    let ids = own
        .map(|id| ("the case's id", id.as_str()))
        .into_iter()
        .chain(causes.map(|id| ("the root cause's id", id)));
    let found = ids.filter_map(|(what, id)| {
        let pattern = Regex::new(&format!(
            r"(?i)(^|[^a-z0-9]){}([^a-z0-9]|$)",
            regex::escape(id)
        ))
        .ok()?;
        texts.iter().find_map(|text| {
            let line = text.text.lines().position(|line| pattern.is_match(line))?;
            Some(text.leak(line + 1, format!("{what}, `{id}`,")))
        })
    });
    found.collect()
}

fn file_names(subject: &Subject) -> Vec<Finding> {
    let Subject { case, states, .. } = subject;
    let paths: BTreeSet<_> = states
        .candidate
        .paths()
        .chain(states.change.iter().flat_map(|change| change.touched()))
        .map(TreePath::as_str)
        .collect();
    let is_fixed_copy = |path: &str| {
        ["_fixed.", ".fixed.", "-fixed."]
            .iter()
            .any(|mark| path.contains(mark) && paths.contains(path.replace(mark, ".").as_str()))
    };
    let telling = paths
        .iter()
        .filter(|path| TELLING_FILE.is_match(path) || is_fixed_copy(path));
    let leak = |path: &&str| {
        Code::Leak.at(
            if case.base.is_some() {
                subject.place(path, None).0
            } else {
                CHANGE.into()
            },
            None,
            format!("the name of {path} tells of the answer"),
        )
    };
    telling.map(leak).collect()
}

/// A copy of a visible test in `private/oracle/` only guards it, unless it is the one that shows the defect.
fn oracle_files(subject: &Subject) -> Vec<Finding> {
    let Subject { case, states, .. } = subject;
    let named = |path: &str| {
        case.expect
            .oracle
            .iter()
            .flat_map(|spec| &spec.tests)
            .any(|test| test_path(test) == path)
    };
    let tests = case.overlay.iter().filter(|(path, entry)| {
        !entry.bytes().trim_ascii().is_empty()
            && !matches!(file_name(path), "conftest.py" | "__init__.py")
            && (named(path) || looks_like_test(path, &[&case.overlay]))
    });
    let shown: std::collections::BTreeMap<&[u8], &TreePath> = states
        .candidate
        .iter()
        .map(|(path, entry)| (&entry.bytes()[..], path))
        .collect();
    let tests: Vec<_> = tests
        .map(|(path, entry)| (path, entry, shown.get(&entry.bytes()[..])))
        .collect();
    let is_nothing_hidden =
        case.brief.kind == Kind::Review && tests.iter().all(|(.., copy)| copy.is_some());
    let shows_defect = |entry: &Entry| {
        let mut checks = case
            .expect
            .root_causes
            .iter()
            .flat_map(|cause| &cause.checks)
            .filter_map(|check| check.split('[').next()?.rsplit("::").next());
        entry
            .text()
            .is_some_and(|text| checks.any(|check| text.contains(check)))
    };
    let leaks = tests.iter().filter_map(|(path, entry, copy)| {
        let copy = copy.filter(|copy| {
            is_nothing_hidden || shows_defect(entry) || (*copy != path && named(path))
        })?;
        Some(Code::Leak.at(
            subject.place(copy, None).0,
            None,
            format!("the oracle's {path} is in the payload, as {copy}"),
        ))
    });
    leaks.collect()
}

fn packed_history(subject: &Subject) -> Vec<Finding> {
    let tree = &subject.states.candidate;
    let bare = tree
        .paths()
        .filter_map(|path| path.strip_suffix("/HEAD"))
        .filter(|dir| tree.is_dir(&format!("{dir}/objects")));
    let bundles = tree.iter().filter(|(_, entry)| {
        [b"# v2 git bundle", b"# v3 git bundle"]
            .iter()
            .any(|start| entry.bytes().starts_with(*start))
    });
    bare.chain(bundles.map(|(path, _)| path.as_str()))
        .map(|path| history(subject, path))
        .collect()
}

pub(super) fn history(subject: &Subject, path: &str) -> Finding {
    Code::Leak.at(
        subject.place(path, None).0,
        None,
        format!("{path} is version history, which may hold the fix"),
    )
}
