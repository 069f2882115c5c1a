//! The stored forms of grades and rulings. As in `record`, a field may be added but never changed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::record::AttemptId;
use crate::base::digest::Digest;
use crate::corpus::CaseId;
use crate::corpus::private::{NonFinding, RootCause};
use crate::corpus::review::{Expected, Grade, Severity, Verdict};

/// One way in which a run was graded. Its grades are in a file of their own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grading {
    pub cases: BTreeMap<CaseId, CaseGrading>,
}

/// An entry in the list of a run's gradings. The last is the one that is reported.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GradingEntry {
    /// Of the stored [`Grading`]. It names the file of grades.
    pub grading: Digest,
    pub at: jiff::Timestamp,
    /// Cases whose formulations hold text from this run's own answers.
    pub unblinded: BTreeSet<CaseId>,
}

/// How one case is graded and counted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CaseGrading {
    pub grader: Digest,
    /// Of the component that `evalbox grader build` makes of this case and that grader.
    /// For a task, of its oracle and its reference.
    pub built: Digest,
    /// Of the stored [`CaseSnapshot`].
    pub sheet: Digest,
    #[serde(rename = "verdict")]
    pub expected: Expected,
    pub root_causes: Vec<CountedCause>,
    /// An unexpected finding is no false positive.
    pub open_ended: bool,
    /// Each root cause has a probe of each kind, and all of them pass.
    pub calibrated: bool,
    /// What each control scores on it, by name.
    pub floor: BTreeMap<String, ControlScore>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ControlScore {
    pub verdict: Verdict,
    /// In the order of the root causes.
    pub grades: Vec<Grade>,
    /// It has a gating finding that is neither matched nor referred.
    pub false_positive: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CountedCause {
    pub id: String,
    pub severities: Vec<Severity>,
    pub optional: bool,
    pub any_of: Option<String>,
}

/// What a person needs of a case to check its grades, kept so that the corpus is not needed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CaseSnapshot {
    pub goal: String,
    pub diff: String,
    pub root_causes: Vec<RootCause>,
    pub non_findings: Vec<NonFinding>,
}

/// The grade of one completed attempt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AttemptGrades {
    #[serde(flatten)]
    pub attempt: AttemptId,
    /// The answer that was graded.
    pub stdout: Digest,
    #[serde(flatten)]
    pub grades: Grades,
    /// Why the grader gave no grade. The lists are then empty.
    pub error: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Grades {
    pub root_causes: Vec<CauseGrade>,
    pub findings: Vec<FindingGrade>,
    pub referrals: Vec<Referral>,
    /// Of a task, which has none of the above.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub solution: Option<Solution>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Solution {
    pub solved: bool,
    pub reason: String,
    /// How many of the agent's changes did not count.
    pub left_out: usize,
    /// The oracle holds with no work done, so solving it shows nothing.
    pub seed_holds: bool,
    /// The version of the native toolchain that ran.
    pub toolchain: Option<String>,
}

/// What one measure, or one judge, made of an attempt. A later one from the same source replaces it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub attempt: AttemptId,
    pub source: String,
    /// Of the component, or of the rubric.
    pub digest: Digest,
    pub numbers: Vec<Number>,
    pub error: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Number {
    pub name: String,
    pub value: f64,
    pub better: Better,
}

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Disposition {
    Matched,
    Duplicate,
    Accepted,
    Referred,
    Unexpected,
}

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

/// Whether this finding states this root cause is for someone to say.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Referral {
    /// The same for the same words about the same root cause, in any run.
    pub id: Digest,
    pub root_cause: u32,
    pub finding: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RulingRecord {
    /// Of the referral.
    pub id: Digest,
    pub ruling: Ruling,
    pub by: String,
    pub kind: RulingSource,
    pub at: jiff::Timestamp,
    pub reason: Option<String>,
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

/// The latest ruling of each kind on each referral.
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

    /// A person's, or else a model's.
    pub fn any(&self, id: Digest) -> Option<&RulingRecord> {
        self.get(id, RulingSource::Person)
            .or(self.get(id, RulingSource::ModelLabelled))
    }

    pub fn iter(&self) -> impl Iterator<Item = &RulingRecord> {
        self.0.values()
    }
}
