//! Shows each attempt in full: what the executor answered, and why it got its grade.

use std::collections::BTreeMap;

use serde::Serialize;

use super::document::{Block, Document, words};
use super::evidence::{Attempt, CaseEvidence, Evidence};
use crate::base::digest::Digest;
use crate::base::money::Usd;
use crate::base::text::{head, name_of};
use crate::corpus::review::{Expected, Finding, Grade, Verdict};
use crate::corpus::{CaseId, StratumId};
use crate::ledger::{
    AttemptId, AttemptStatus, CaseSnapshot, CauseGrade, CitationError, FailureKind, FindingGrade,
    Flag, Grades, OfficialVerdict, Repairs, Work,
};

/// The answers and cases behind a report's figures, for some or all of a run's cases.
#[derive(Debug, Default, Serialize)]
pub struct Details {
    #[serde(rename = "sheets")]
    pub snapshots: BTreeMap<CaseId, CaseSnapshot>,
    /// The answers by [`answer_key`], so that one which was given many times is held once.
    pub answers: BTreeMap<Digest, GradedAnswer>,
    /// Why each of these attempts failed, or was not graded.
    #[serde(skip)]
    #[serde(rename = "troubles")]
    pub errors: BTreeMap<AttemptId, String>,
}

/// An answer with its grades.
#[derive(Debug, Serialize)]
pub struct GradedAnswer {
    pub findings: Vec<Finding>,
    /// What an agent did with a task.
    pub work: Option<Work>,
    /// The agent's changes. It is empty for a review.
    pub diff: String,
    /// The grades after people's rulings, and the judge's if the lock names one.
    pub grades: Grades,
}

/// One attempt, as a row of the CSV and a cell of the page's grid.
#[derive(Debug, Serialize)]
pub struct Row<'a> {
    pub stratum: &'a StratumId,
    pub case: &'a CaseId,
    pub repeat: u32,
    pub outcome: Outcome,
    /// `None` if it was never tried.
    pub status: Option<AttemptStatus>,
    pub kind: Option<FailureKind>,
    pub expected: Expected,
    pub verdict: Option<Verdict>,
    pub solved: Option<bool>,
    pub matched: Option<u64>,
    pub missed: Option<u64>,
    pub referred: Option<u64>,
    pub false_positives: Option<u64>,
    pub seconds: Option<f64>,
    pub cost_usd: Option<Usd>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// The key of its entry in `answers`.
    pub answer: Option<Digest>,
    /// Why it failed, or was not graded.
    #[serde(rename = "trouble")]
    pub error: Option<&'a str>,
    /// What it took to read its answer. Only the text for people shows this.
    #[serde(skip)]
    pub repairs: Repairs,
}

/// How an attempt went, in one word.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// It solved the task, or gave the right verdict and matched every required root cause.
    Right,
    /// It matched a root cause, but missed another or gave the wrong verdict.
    Partial,
    /// A referral is open.
    Referred,
    Wrong,
    Failed,
    /// It was not run, or not graded.
    Unknown,
}

/// The key of an answer. It includes the case, because two cases may grade one output differently.
pub fn answer_key(case: &CaseId, stdout: Digest) -> Digest {
    Digest::of_parts([case.as_bytes(), stdout.as_ref()])
}

impl Outcome {
    fn new(case: &CaseEvidence, attempt: &Attempt) -> Self {
        let has = |grade| {
            attempt
                .account
                .iter()
                .any(|account| account.required(grade) > 0)
        };
        let has_right_verdict = attempt
            .verdict()
            .is_some_and(|given| case.expected() == Expected::Review(given));
        let is_solved = attempt.solution.iter().any(|solution| solution.solved);
        if attempt.has_failed() {
            Self::Failed
        } else if !attempt.is_graded() {
            Self::Unknown
        } else if has(Grade::Referred) {
            Self::Referred
        } else if !has(Grade::Missed) && (has_right_verdict || is_solved) {
            Self::Right
        } else if has(Grade::Matched) {
            Self::Partial
        } else {
            Self::Wrong
        }
    }
}

impl Details {
    /// Returns a row for each attempt at the cases that these details cover, and at ungraded cases.
    pub fn rows<'a>(&'a self, evidence: &'a Evidence) -> impl Iterator<Item = Row<'a>> {
        let cases = evidence
            .cases
            .values()
            .filter(|case| self.snapshots.contains_key(case.id) || case.grading.is_none());
        cases.flat_map(move |case| {
            (1..)
                .zip(&case.attempts)
                .map(move |(repeat, attempt)| self.row(case, repeat, attempt))
        })
    }

    fn row<'a>(&'a self, case: &'a CaseEvidence, repeat: u32, attempt: &Attempt) -> Row<'a> {
        let id = AttemptId {
            case: case.id.clone(),
            repeat,
        };
        let account = attempt.account.as_ref();
        let required = |grade| account.map(|account| account.required(grade));
        let answer = attempt
            .state
            .answer
            .map(|stdout| answer_key(case.id, stdout));
        Row {
            stratum: &case.locked.stratum,
            case: case.id,
            repeat,
            outcome: Outcome::new(case, attempt),
            status: attempt.status(),
            kind: attempt.state.kind,
            expected: case.expected(),
            verdict: attempt.verdict(),
            solved: attempt.solution.as_ref().map(|solution| solution.solved),
            matched: required(Grade::Matched),
            missed: required(Grade::Missed),
            referred: required(Grade::Referred),
            false_positives: account.map(|account| account.findings.false_positives()),
            seconds: attempt.duration_ms.map(|millis| millis as f64 / 1e3),
            cost_usd: attempt.used.cost,
            input_tokens: attempt.used.tokens.input_tokens,
            output_tokens: attempt.used.tokens.output_tokens,
            answer: answer.filter(|key| self.answers.contains_key(key)),
            repairs: attempt.repairs.clone(),
            error: self.errors.get(&id).map(String::as_str),
        }
    }

    /// Lays the attempts out for people, as `evalbox report --case` prints them.
    pub fn document(&self, evidence: &Evidence) -> Document {
        let mut document = Document::default();
        for row in self.rows(evidence) {
            let outcome = name_of(&row.outcome);
            document.add(Block::Heading(format!(
                "{} #{}: {outcome}",
                row.case, row.repeat
            )));
            if let (Some(given), Expected::Review(expected)) = (row.verdict, row.expected) {
                document.line(format!(
                    "verdict: {}; expected: {}",
                    words(&given),
                    words(&expected)
                ));
            }
            if !row.repairs.is_empty() {
                document.line(format!("repairs: {}", row.repairs));
            }
            if let Some(error) = row.error {
                let status = row.status.map(|status| status.label(row.kind));
                let status = status.unwrap_or_default();
                document.add(Block::Quoted(format!("{status}: {error}")));
            }
            if let Some(key) = row.answer {
                for paragraph in self.answers[&key].paragraphs() {
                    document.add(Block::Quoted(paragraph));
                }
            }
        }
        document
    }
}

impl GradedAnswer {
    fn paragraphs(&self) -> Vec<String> {
        let mut paragraphs = Vec::new();
        if let Some(work) = &self.work {
            if let Some(solution) = &self.grades.solution {
                paragraphs.push(solution.reason.clone());
                paragraphs.extend(solution.official.as_ref().map(describe_official_verdict));
                for flag in &solution.flags {
                    let Flag {
                        file,
                        line,
                        code,
                        message,
                    } = flag;
                    paragraphs.push(format!(
                        "flag ({}) at {file}:{line}\n{message}",
                        name_of(code)
                    ));
                }
            }
            for (path, reason) in &work.left_out {
                paragraphs.push(format!("left out ({}): {path}", name_of(reason)));
            }
            for turn in &work.transcript {
                paragraphs.push(format!("{}:\n{}", name_of(&turn.kind), turn.text));
            }
            paragraphs.push(format!("diff:\n{}", self.diff));
        }
        paragraphs.extend(self.grades.root_causes.iter().map(describe_root_cause));
        for (index, finding) in self.findings.iter().enumerate() {
            paragraphs.push(describe_finding(
                index + 1,
                finding,
                self.grades.findings.get(index),
            ));
        }
        paragraphs
    }
}

fn describe_official_verdict(verdict: &OfficialVerdict) -> String {
    let word = if verdict.solved {
        "solved"
    } else {
        "not solved"
    };
    let text = format!("by the official rules, {word}");
    match verdict.difference {
        Some(why) => format!(
            "{text}: {}\n{}",
            super::official::meaning(why),
            verdict.reason
        ),
        None => text,
    }
}

fn describe_root_cause(cause: &CauseGrade) -> String {
    let mut grade = name_of(&cause.grade);
    if let Some(index) = cause.finding
        && cause.grade != Grade::Missed
    {
        grade += &format!(" by finding {}", index + 1);
    }
    format!(
        "root cause {}: {grade} ({:.2})\n{}",
        cause.root_cause, cause.score, cause.reason
    )
}

fn describe_finding(number: usize, finding: &Finding, grade: Option<&FindingGrade>) -> String {
    let mut labels = name_of(&finding.severity);
    if let Some(grade) = grade {
        labels += &format!(
            ", {}, citation {}",
            name_of(&grade.disposition),
            name_of(&grade.citation)
        );
    }
    let place = match (&finding.file, finding.line) {
        (Some(file), Some(line)) => format!(" at {file}:{line}"),
        (Some(file), None) => format!(" at {file}"),
        (None, _) => String::new(),
    };
    let flaw = grade.and_then(|grade| grade.flaw);
    let flaw = flaw.map_or(String::new(), |flaw| describe_flaw(flaw, finding) + "\n");
    format!(
        "finding {number} ({labels}){place}\n{flaw}{}\n{}",
        finding.title, finding.detail
    )
}

/// Says why a finding's citation is fabricated.
fn describe_flaw(flaw: CitationError, finding: &Finding) -> String {
    let shown = |text: &Option<String>| head(text.as_deref().unwrap_or_default().trim(), 200);
    let why = match flaw {
        CitationError::FileMissing => "the tree has no such file".into(),
        CitationError::LineOutOfRange => "the file ends before that line".into(),
        CitationError::SymbolAbsent => format!("the file has no `{}`", shown(&finding.symbol)),
        CitationError::QuoteAbsent => format!("the place cited has no `{}`", shown(&finding.quote)),
    };
    format!("{}: {why}", name_of(&flaw))
}
