//! Each attempt in full: what was said, and why it got its grade.

use std::collections::BTreeMap;

use serde::Serialize;

use super::document::{Block, Document, words};
use super::evidence::Evidence;
use super::metric::{Metric, View};
use crate::base::digest::Digest;
use crate::base::money::Usd;
use crate::base::text::name_of;
use crate::corpus::CaseId;
use crate::corpus::StratumId;
use crate::corpus::review::{Finding, Grade, Verdict};
use crate::ledger::{AttemptId, AttemptStatus, CaseSnapshot, FailureKind, Grades, Work};

/// What a report's figures leave out, for some or all of a run's cases.
#[derive(Debug, Default, Serialize)]
pub struct Details {
    pub sheets: BTreeMap<CaseId, CaseSnapshot>,
    /// By the digest of the output, so that an answer given many times is held once.
    pub answers: BTreeMap<Digest, Explained>,
    /// Why a try failed, or was not graded.
    #[serde(skip)]
    pub troubles: BTreeMap<AttemptId, String>,
}

#[derive(Debug, Serialize)]
pub struct Explained {
    pub findings: Vec<Finding>,
    /// These two are a task's.
    pub work: Option<Work>,
    pub diff: String,
    /// With people's rulings.
    pub grades: Grades,
}

/// One attempt, as a row of the CSV and a cell of the page's grid.
#[derive(Debug, Serialize)]
pub struct Row<'a> {
    pub stratum: &'a StratumId,
    pub case: &'a CaseId,
    pub repeat: u32,
    pub outcome: Outcome,
    /// Null if it was never tried.
    pub status: Option<AttemptStatus>,
    pub kind: Option<FailureKind>,
    pub expected: Option<Verdict>,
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
    pub trouble: Option<&'a str>,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// The right verdict, and every root cause.
    Right,
    Partial,
    Referred,
    Wrong,
    Failed,
    /// It was not run, or not graded.
    Unknown,
}

/// Two cases may get the same output, and other grades for it.
pub fn answer_key(case: &CaseId, stdout: Digest) -> Digest {
    Digest::of_parts([case.as_bytes(), stdout.as_ref()])
}

impl Details {
    pub fn rows<'a>(&'a self, evidence: &'a Evidence) -> impl Iterator<Item = Row<'a>> {
        let cases = evidence
            .cases
            .values()
            .filter(|case| self.sheets.contains_key(case.id) || case.scheme.is_none());
        cases.flat_map(move |case| {
            (1..).zip(&case.attempts).map(move |(repeat, attempt)| {
                let required = |grade| {
                    attempt
                        .account
                        .as_ref()
                        .map(|account| account.required(grade))
                };
                let is_right = Metric::VerdictAccuracy
                    .count(View::Observed, case, attempt)
                    .is_some_and(|count| count.hits > 0);
                let solved = attempt.solution.as_ref().map(|solution| solution.solved);
                let outcome = match [Grade::Matched, Grade::Missed, Grade::Referred]
                    .map(|grade| required(grade) > Some(0))
                {
                    _ if attempt
                        .slot
                        .result()
                        .is_some_and(|status| status != AttemptStatus::Completed) =>
                    {
                        Outcome::Failed
                    }
                    _ if !attempt.is_graded() => Outcome::Unknown,
                    [_, _, true] => Outcome::Referred,
                    [_, false, _] if is_right || solved == Some(true) => Outcome::Right,
                    [true, ..] => Outcome::Partial,
                    _ => Outcome::Wrong,
                };
                Row {
                    stratum: &case.locked.stratum,
                    case: case.id,
                    repeat,
                    outcome,
                    status: attempt.status(),
                    kind: attempt.slot.kind,
                    expected: case.expected(),
                    verdict: attempt.verdict(),
                    solved,
                    matched: required(Grade::Matched),
                    missed: required(Grade::Missed),
                    referred: required(Grade::Referred),
                    false_positives: attempt
                        .account
                        .as_ref()
                        .map(|account| account.findings.false_positives()),
                    seconds: attempt.duration_ms.map(|millis| millis as f64 / 1e3),
                    cost_usd: attempt.used.cost,
                    input_tokens: attempt.used.tokens.input_tokens,
                    output_tokens: attempt.used.tokens.output_tokens,
                    answer: attempt
                        .slot
                        .stdout
                        .map(|stdout| answer_key(case.id, stdout))
                        .filter(|key| self.answers.contains_key(key)),
                    trouble: self
                        .troubles
                        .get(&AttemptId {
                            case: case.id.clone(),
                            repeat,
                        })
                        .map(String::as_str),
                }
            })
        })
    }

    pub fn document(&self, evidence: &Evidence) -> Document {
        let mut document = Document::default();
        for row in self.rows(evidence) {
            document.add(Block::Heading(format!(
                "{} #{}: {}",
                row.case,
                row.repeat,
                name_of(&row.outcome)
            )));
            document.line(row.verdict.zip(row.expected).map(|(given, expected)| {
                format!("verdict: {}; expected: {}", words(&given), words(&expected))
            }));
            document.0.extend(row.trouble.map(|why| {
                Block::Quoted(format!(
                    "{}: {why}",
                    row.status
                        .map(|status| name_of(&status))
                        .unwrap_or_default()
                ))
            }));
            let Some(Explained {
                findings,
                grades,
                work,
                diff,
            }) = row.answer.map(|key| &self.answers[&key])
            else {
                continue;
            };
            if let Some(work) = work {
                document.0.extend(
                    grades
                        .solution
                        .iter()
                        .map(|solution| Block::Quoted(solution.reason.clone())),
                );
                document.0.extend(work.left_out.iter().map(|(path, why)| {
                    Block::Quoted(format!("left out ({}): {path}", name_of(why)))
                }));
                document.0.extend(
                    work.transcript.iter().map(|turn| {
                        Block::Quoted(format!("{}:\n{}", name_of(&turn.kind), turn.text))
                    }),
                );
                document.add(Block::Quoted(format!("diff:\n{diff}")));
            }
            for cause in &grades.root_causes {
                let by = cause
                    .finding
                    .filter(|_| cause.grade != Grade::Missed)
                    .map(|index| format!(" by finding {}", index + 1));
                document.add(Block::Quoted(format!(
                    "root cause {}: {}{} ({:.2})\n{}",
                    cause.root_cause,
                    name_of(&cause.grade),
                    by.unwrap_or_default(),
                    cause.score,
                    cause.reason
                )));
            }
            for (index, finding) in findings.iter().enumerate() {
                let graded = grades.findings.get(index).map(|grade| {
                    format!(
                        ", {}, citation {}",
                        name_of(&grade.disposition),
                        name_of(&grade.citation)
                    )
                });
                let place = finding.file.as_ref().map(|file| {
                    format!(
                        " at {file}{}",
                        finding
                            .line
                            .map(|line| format!(":{line}"))
                            .unwrap_or_default()
                    )
                });
                let head = format!(
                    "finding {} ({}{}){}",
                    index + 1,
                    name_of(&finding.severity),
                    graded.unwrap_or_default(),
                    place.unwrap_or_default()
                );
                document.add(Block::Quoted(format!(
                    "{head}\n{}\n{}",
                    finding.title, finding.detail
                )));
            }
        }
        document
    }
}
