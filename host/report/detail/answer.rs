//! An answer with its grades, and what a reader needs to see why it got them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::tries::clean_turns;
use crate::base::digest::Digest;
use crate::base::text::{head, without_terminal_codes};
use crate::corpus::patch::path_in_header;
use crate::corpus::review::{Finding, Grade};
use crate::corpus::{CaseId, TreePath};
use crate::ledger::{CitationError, FindingGrade, Grades, RulingRecord, RulingSource, Work};
use crate::report::official::meaning;
use crate::score::review::account::FindingCounts;
use crate::score::review::citation::Sources;
use crate::score::review::ruled::ReviewRulings;

/// An answer with its grades.
#[derive(Debug, Default, Serialize)]
pub struct GradedAnswer {
    pub findings: Vec<Finding>,
    /// One for each finding.
    pub finding_notes: Vec<FindingNote>,
    /// What an agent did with a task.
    pub work: Option<Work>,
    /// The agent's changes. It is empty for a review.
    pub diff: String,
    /// The grades after people's rulings, and the judge's if the lock names one.
    pub grades: Grades,
    /// The grade that the grader alone gave to each root cause.
    pub first_pass: Vec<Grade>,
    pub rulings: Vec<ShownRuling>,
    /// Why a task's two verdicts differ, in words.
    pub verdicts_differ: Option<&'static str>,
}

/// What follows from a finding and its grade.
#[derive(Debug, Serialize)]
pub struct FindingNote {
    /// The file and the line that it means, however it wrote them.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub is_false_positive: bool,
    /// Why its citation is fabricated.
    pub fabrication: Option<String>,
}

/// A ruling on one of the answer's root causes.
#[derive(Debug, Serialize)]
pub struct ShownRuling {
    /// An index into the root causes.
    pub root_cause: usize,
    /// An index into the findings, or `None` if the ruling is on the whole review.
    pub finding: Option<u32>,
    /// Whether it counts in the main figures. A judge's does only if the lock names one.
    pub counts: bool,
    #[serde(flatten)]
    pub record: RulingRecord,
}

/// The key of an answer. It includes the case, because two cases may grade one output differently.
pub fn answer_key(case: &CaseId, stdout: Digest) -> Digest {
    Digest::of_parts([case.as_bytes(), stdout.as_ref()])
}

/// The path that each of a diff's `---` and `+++` lines names.
pub fn diff_paths(diff: &str) -> BTreeMap<&str, TreePath> {
    let named = |line| Some((line, path_in_header(line)?));
    diff.split('\n').filter_map(named).collect()
}

impl GradedAnswer {
    pub fn of_work(mut work: Work, diff: String, mut grades: Grades) -> Self {
        clean_turns(&mut work.transcript);
        let mut difference = None;
        if let Some(solution) = &mut grades.solution {
            solution.reason = without_terminal_codes(&solution.reason);
            if let Some(official) = &mut solution.official {
                official.reason = without_terminal_codes(&official.reason);
                difference = official.difference;
            }
        }
        Self {
            work: Some(work),
            diff,
            grades,
            verdicts_differ: difference.map(meaning),
            ..Self::default()
        }
    }

    /// `first_pass` holds the grader's own grades, and `rulings` those that count in the main figures.
    pub fn of_review(
        findings: Vec<Finding>,
        first_pass: &Grades,
        rulings: ReviewRulings,
        sources: &Sources,
        is_open_ended: bool,
    ) -> Self {
        let grades = rulings.apply(first_pass);
        let note = |(index, finding)| {
            FindingNote::new(finding, grades.findings.get(index), sources, is_open_ended)
        };
        Self {
            finding_notes: findings.iter().enumerate().map(note).collect(),
            findings,
            grades,
            first_pass: first_pass.root_causes.iter().map(|it| it.grade).collect(),
            rulings: shown_rulings(first_pass, rulings),
            ..Self::default()
        }
    }
}

/// Every ruling on a review, a judge's too.
fn shown_rulings(grades: &Grades, review: ReviewRulings) -> Vec<ShownRuling> {
    let shown = |root_cause, finding, record: &RulingRecord| ShownRuling {
        root_cause,
        finding,
        counts: record.kind == RulingSource::Person || review.counts_models(),
        record: record.clone(),
    };
    let on_referrals = grades.referrals.iter().filter_map(|referral| {
        let record = review.rulings.any(referral.id)?;
        Some(shown(
            referral.root_cause as usize,
            Some(referral.finding),
            record,
        ))
    });
    let on_causes = (0..grades.root_causes.len()).filter_map(|cause| {
        Some(shown(
            cause,
            None,
            review.with_models(true).on_cause(cause)?,
        ))
    });
    on_referrals.chain(on_causes).collect()
}

impl FindingNote {
    fn new(
        finding: &Finding,
        grade: Option<&FindingGrade>,
        sources: &Sources,
        is_open_ended: bool,
    ) -> Self {
        let located = sources.locate(finding);
        let alone = Grades {
            findings: grade.into_iter().cloned().collect(),
            ..Grades::default()
        };
        let flaw = grade.and_then(|grade| grade.flaw);
        Self {
            file: located.file,
            line: located.line,
            is_false_positive: FindingCounts::of(&alone, is_open_ended).false_positives() > 0,
            fabrication: flaw.map(|flaw| describe_flaw(flaw, finding)),
        }
    }
}

fn describe_flaw(flaw: CitationError, finding: &Finding) -> String {
    let shown = |text: &Option<String>| head(text.as_deref().unwrap_or_default().trim(), 200);
    match flaw {
        CitationError::FileMissing => "the tree has no such file".into(),
        CitationError::LineOutOfRange => "the file ends before that line".into(),
        CitationError::SymbolAbsent => format!("the file has no `{}`", shown(&finding.symbol)),
        CitationError::QuoteAbsent => format!("the place cited has no `{}`", shown(&finding.quote)),
    }
}
