//! Builds small made-up runs for the unit tests of this folder.

use std::collections::BTreeMap;

use super::Evidence;
use super::evidence::Attempt;
use crate::base::digest::Digest;
use crate::corpus::review::{Expected, Grade, Severity, Verdict};
use crate::corpus::{CaseId, GroundTruth};
use crate::ledger::lock::{Lock, LockedCase, LockedStratum};
use crate::ledger::{AttemptStatus, CaseGrading, CountedCause, FailureKind, Solution};
use crate::score::review::account::{Entry, FindingCounts, ReviewScore, SeverityFit};

pub const DEFECT: Expected = Expected::Review(Verdict::ChangesRequired);
pub const CLEAN: Expected = Expected::Review(Verdict::Clean);

/// A run of one scored stratum, `main`. A case that expects [`DEFECT`] has one root cause, `bug`.
pub struct Run {
    pub lock: Lock,
    attempts: BTreeMap<CaseId, Vec<Attempt>>,
}

impl Run {
    pub fn new() -> Self {
        let stored = include_str!("../../tests/fixtures/format-1/run/lock.json");
        let mut lock: Lock = serde_json::from_str(stored).unwrap();
        let stratum = LockedStratum {
            ground_truth: GroundTruth::RepositoryHistory,
            scored: true,
            public: false,
            skill: None,
        };
        lock.strata = [("main".into(), stratum)].into();
        lock.cases.clear();
        Self {
            lock,
            attempts: BTreeMap::new(),
        }
    }

    /// Adds `count` cases with these attempts. Ids run on from `c00`.
    pub fn cases(mut self, count: usize, expected: Expected, attempts: &[Attempt]) -> Self {
        for _ in 0..count {
            let id = CaseId::from(format!("c{:02}", self.lock.cases.len()));
            let case = LockedCase {
                has_official_rules: false,
                stratum: "main".into(),
                family: None,
                has_brief: false,
                expected,
                grader: None,
                payload: Digest::of(id.as_str()),
                expectation: Digest::of("answers"),
                introduced: None,
                dates: Default::default(),
            };
            self.lock.cases.insert(id.clone(), case);
            self.attempts.insert(id, attempts.to_vec());
        }
        self
    }

    pub fn case_mut(&mut self, id: &str) -> &mut LockedCase {
        self.lock.cases.get_mut(id).unwrap()
    }

    pub fn stratum_mut(&mut self) -> &mut LockedStratum {
        self.lock.strata.get_mut("main").unwrap()
    }

    pub fn evidence(&self) -> Evidence<'_> {
        let mut evidence = Evidence::new(&self.lock, None, None);
        for case in evidence.cases.values_mut() {
            case.grading = Some(grading(case.locked));
            case.attempts = self.attempts[case.id].clone();
        }
        evidence
    }
}

fn grading(case: &LockedCase) -> CaseGrading {
    let cause = CountedCause {
        id: "bug".into(),
        severities: vec![Severity::Major],
        optional: false,
        any_of: None,
    };
    CaseGrading {
        rejudged: None,
        grader: case.grader.unwrap_or(Digest::of("built in")),
        scorer_digest: Digest::of("built"),
        snapshot: Digest::of("snapshot"),
        expected: case.expected,
        root_causes: Vec::from_iter((case.expected == DEFECT).then_some(cause)),
        open_ended: false,
        calibrated: true,
        control_scores: BTreeMap::new(),
    }
}

/// An attempt whose one try ended so, with no grade.
pub fn ended(status: AttemptStatus, kind: Option<FailureKind>) -> Attempt {
    let mut attempt = Attempt::default();
    attempt.state.tries = 1;
    attempt.state.status = Some(status);
    attempt.state.kind = kind;
    attempt
}

/// A review with this verdict, and these grades for the root causes.
pub fn review(verdict: Verdict, grades: &[Grade]) -> Attempt {
    let entry = |&grade: &Grade| Entry {
        grade,
        optional: false,
        severity: (grade == Grade::Matched).then_some(SeverityFit::Exact),
    };
    let mut attempt = ended(AttemptStatus::Completed, None);
    attempt.state.verdict = Some(verdict);
    attempt.account = Some(ReviewScore {
        entries: grades.iter().map(entry).collect(),
        findings: FindingCounts::default(),
    });
    attempt
}

pub fn matched() -> Attempt {
    review(Verdict::ChangesRequired, &[Grade::Matched])
}

pub fn referred() -> Attempt {
    review(Verdict::ChangesRequired, &[Grade::Referred])
}

pub fn missed() -> Attempt {
    review(Verdict::Clean, &[Grade::Missed])
}

/// A match that also has a false positive.
pub fn noisy() -> Attempt {
    let mut attempt = matched();
    attempt.account.as_mut().unwrap().findings = FindingCounts {
        total: 2,
        matched: 1,
        unexpected: 1,
        false_positive_unexpected: 1,
        unverifiable: 2,
        ..FindingCounts::default()
    };
    attempt
}

/// A failure that is the executor's own.
pub fn timed_out() -> Attempt {
    ended(AttemptStatus::Timeout, None)
}

/// A failure that is the provider's.
pub fn outage() -> Attempt {
    ended(AttemptStatus::Crashed, Some(FailureKind::Unavailable))
}

/// A graded attempt at a task.
pub fn work(solved: bool) -> Attempt {
    let mut attempt = ended(AttemptStatus::Completed, None);
    attempt.solution = Some(Solution {
        official: None,
        checks: None,
        solved,
        reason: String::new(),
        left_out: 0,
        seed_holds: false,
        toolchain: None,
        flags: Vec::new(),
    });
    attempt
}
