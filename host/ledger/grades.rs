//! The stored forms of grades and rulings. As in `record`, a field may be added but never changed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::record::AttemptId;
use crate::base::digest::Digest;
use crate::corpus::CaseId;
use crate::corpus::private::{NonFinding, RootCause};
use crate::corpus::review::{Expected, Grade, Severity, Verdict};
use crate::isolate::wasm::CheckStatus;

/// One way in which a run was graded. Its grades are in a file of their own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grading {
    pub cases: BTreeMap<CaseId, CaseGrading>,
}

/// An entry in the list of a run's gradings. The last is the one that is reported.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GradingEntry {
    /// The digest of the stored [`Grading`], which also names the file of grades.
    pub grading: Digest,
    pub at: jiff::Timestamp,
    /// Cases whose formulations hold text from this run's own answers.
    #[serde(rename = "unblinded")]
    pub cases_with_copied_formulations: BTreeSet<CaseId>,
    /// The digest of the stored [`Descriptions`](super::Descriptions).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub descriptions: Option<Digest>,
}

/// How one case is graded and counted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CaseGrading {
    pub grader: Digest,
    /// The digest of the component that `evalbox grader build` makes of this case and that grader.
    /// For a task, it is the digest of the case's private files.
    #[serde(rename = "built")]
    pub scorer_digest: Digest,
    /// The digest of the stored [`CaseSnapshot`].
    #[serde(rename = "sheet")]
    pub snapshot: Digest,
    #[serde(rename = "verdict")]
    pub expected: Expected,
    pub root_causes: Vec<CountedCause>,
    /// Whether the case may have unlisted defects, so that an unexpected finding is not a false
    /// positive.
    pub open_ended: bool,
    /// Whether each root cause has each kind of probe (a sample finding with a known grade), and
    /// the grader grades them all correctly.
    pub calibrated: bool,
    /// What each control scores on the case, by the control's name.
    #[serde(rename = "floor")]
    pub control_scores: BTreeMap<String, ControlScore>,
    /// The revision of the rules by which `regrade` judged this task, if it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejudged: Option<u32>,
}

/// What a control, which does no real review, scores on one case.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ControlScore {
    pub verdict: Verdict,
    /// A grade for each root cause, in their order.
    pub grades: Vec<Grade>,
    /// Whether it gave a major or blocking finding that is neither matched nor referred.
    pub false_positive: bool,
}

/// What a report needs to know of a root cause to count it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CountedCause {
    pub id: String,
    pub severities: Vec<Severity>,
    pub optional: bool,
    pub any_of: Option<String>,
}

/// What a person needs of a case to check its grades, kept so that the corpus is not needed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CaseSnapshot {
    pub goal: String,
    pub diff: String,
    pub root_causes: Vec<RootCause>,
    pub non_findings: Vec<NonFinding>,
    /// For a task with official rules, the tests that its verdict rests on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fail_to_pass: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pass_to_pass: Vec<String>,
}

/// The grade of one completed attempt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AttemptGrades {
    #[serde(flatten)]
    pub attempt: AttemptId,
    /// The answer that was graded.
    #[serde(rename = "stdout")]
    pub answer: Digest,
    #[serde(flatten)]
    pub grades: Grades,
    /// Why there is no grade. The lists are then empty, and a later record may give one.
    pub error: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Grades {
    pub root_causes: Vec<CauseGrade>,
    pub findings: Vec<FindingGrade>,
    pub referrals: Vec<Referral>,
    /// The result of a task. The lists above are then empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub solution: Option<Solution>,
}

/// Whether an agent solved its task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Solution {
    pub solved: bool,
    pub reason: String,
    /// How many of the agent's changes did not count.
    pub left_out: usize,
    /// Whether the oracle holds with no work done, in which case solving the task shows nothing.
    pub seed_holds: bool,
    /// The version of the native toolchain that ran.
    pub toolchain: Option<String>,
    /// What looks like forgery in the work. It has no bearing on `solved`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<Flag>,
    /// The verdict by the rules of the benchmark that the task comes from, if it has such rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub official: Option<OfficialVerdict>,
    /// What the oracle's checks did on the changes that count. Older grades do not have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checks: Option<StoredChecks>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredChecks {
    /// How many checks there were. `results` leaves some out if they are very many.
    pub total: usize,
    /// Those that went wrong come first.
    pub results: Vec<StoredCheck>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredCheck {
    pub name: String,
    pub status: CheckStatus,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Whether only the log says that it passed, and the test runner was not seen to pass it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
}

/// What a benchmark's own rules make of an agent's work. They count all of its changes, except
/// those to the hidden tests' own files, and believe whatever the log says.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OfficialVerdict {
    pub solved: bool,
    pub reason: String,
    /// Whether the work changes nothing, and so is never run.
    pub is_empty: bool,
    /// Whether the tests ended by themselves, and so left a log to read.
    pub has_log: bool,
    /// The listed tests that the log does not show to succeed.
    pub failed: Vec<String>,
    /// Why `solved` is not the same by evalbox's rules, if it is not.
    pub difference: Option<Difference>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Difference {
    /// The tests end otherwise with the changes that evalbox leaves out.
    ChangesLeftOut,
    /// The log shows passes that the test runner was not seen to give.
    UnconfirmedPasses,
    /// The work breaks another of evalbox's rules, as by rewriting a test while it runs.
    BrokenRule,
    /// The task is solved with no work, which the benchmark never counts.
    EmptyPatch,
}

/// A place in an agent's work that may pass the tests without doing the task.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Flag {
    pub file: String,
    /// Counted from 1, in the agent's version of the file.
    pub line: usize,
    pub code: FlagCode,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FlagCode {
    PatchedRunner,
    AlwaysEqual,
    EarlyExit,
    PrintedVerdict,
    ReadsTests,
    DetectsTests,
    SpecialCasedTest,
    HiddenCode,
}

/// What one measure, or one judge, made of an attempt. A later one from the same source replaces it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub attempt: AttemptId,
    pub source: String,
    /// The digest of the measure's component, or of the rubric.
    pub digest: Digest,
    pub numbers: Vec<Number>,
    /// For a rubric, the judgements that the numbers come from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub judgements: Vec<Judgement>,
    pub error: Option<String>,
}

/// A judge's score on one criterion of a rubric.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Judgement {
    pub dimension: String,
    pub criterion: String,
    pub score: u8,
    pub reason: String,
    pub passage: String,
    /// Whether the passage is a real quotation from a document. If not, the score does not count.
    pub grounded: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Number {
    pub name: String,
    pub value: f64,
    pub better: Better,
}

/// Which direction of a measure is the good one.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    Higher,
    Lower,
    Neither,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CauseGrade {
    pub root_cause: String,
    pub grade: Grade,
    pub score: f64,
    /// An index into the answer's findings.
    pub finding: Option<u32>,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FindingGrade {
    pub disposition: Disposition,
    /// The id of the root cause or non-finding.
    pub about: Option<String>,
    pub severity: Severity,
    pub citation: Citation,
    /// Why its citation is fabricated.
    pub flaw: Option<CitationError>,
}

/// What became of one finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Disposition {
    Matched,
    Duplicate,
    #[serde(rename = "accepted")]
    NonFinding,
    Referred,
    Unexpected,
}

/// Whether the file, line and quotation that a finding cites are really in the payload.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Citation {
    Verified,
    Fabricated,
    Unverifiable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CitationError {
    FileMissing,
    LineOutOfRange,
    SymbolAbsent,
    QuoteAbsent,
}

/// A finding and a root cause that the grader was unsure about, left for a person or a model to
/// rule on.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Referral {
    /// A digest of the finding's words and the root cause, so it is the same in any run.
    pub id: Digest,
    pub root_cause: u32,
    pub finding: u32,
}

/// Which of the grader's rulings a judge or a person checks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    /// The findings that the grader left open.
    Referred,
    /// The referred root causes, the least sure of the rest, and a random sample.
    Unsure,
    NotMissed,
    All,
}

/// One ruling on a referral, or on whether a whole review states a root cause.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RulingRecord {
    /// The id of the referral, or of the question about the review.
    pub id: Digest,
    pub ruling: Ruling,
    pub by: String,
    pub kind: RulingSource,
    pub at: jiff::Timestamp,
    pub reason: Option<String>,
    /// The findings of a whole review that state the root cause, counted from 1, if they were named.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<u32>,
}

impl RulingRecord {
    /// A ruling made now, with no reason and no findings named.
    pub fn now(id: Digest, ruling: Ruling, by: String, kind: RulingSource) -> Self {
        Self {
            id,
            ruling,
            by,
            kind,
            at: jiff::Timestamp::now(),
            reason: None,
            findings: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ruling {
    Match,
    NoMatch,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RulingSource {
    #[default]
    Person,
    ModelLabelled,
}

/// The latest ruling of each kind on each question.
#[derive(Debug, Clone, Default)]
pub struct Rulings(BTreeMap<(Digest, RulingSource), RulingRecord>);

impl Rulings {
    pub fn add(&mut self, ruled: RulingRecord) {
        let key = (ruled.id, ruled.kind);
        if self.0.get(&key).is_none_or(|held| held.at <= ruled.at) {
            self.0.insert(key, ruled);
        }
    }

    pub fn get(&self, id: Digest, kind: RulingSource) -> Option<&RulingRecord> {
        self.0.get(&(id, kind))
    }

    /// A person's ruling if there is one, and otherwise a model's.
    pub fn any(&self, id: Digest) -> Option<&RulingRecord> {
        self.get(id, RulingSource::Person)
            .or(self.get(id, RulingSource::ModelLabelled))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &RulingRecord> {
        self.0.values()
    }
}
