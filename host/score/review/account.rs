//! From a grader's grades and any rulings to what is counted. Nothing here does I/O.

use serde::Serialize;

use crate::corpus::review::{Grade, Severity};
use crate::ledger::{
    CaseGrading, Citation, ControlScore, CountedCause, Disposition, Grades, Referral, Ruling,
};

/// One answer, with every root cause and every finding accounted for.
#[derive(Debug, Clone, PartialEq)]
pub struct Account {
    /// In the order of [`entries`].
    pub entries: Vec<Entry>,
    pub findings: Findings,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Entry {
    pub grade: Grade,
    pub optional: bool,
    /// Of the finding that matched.
    pub severity: Option<Fit>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Exact,
    Over,
    Under,
}

/// The first five add up to `total`, as do the last three.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, derive_more::Sum, derive_more::Add)]
pub struct Findings {
    pub total: u64,
    pub matched: u64,
    pub duplicate: u64,
    pub accepted: u64,
    pub referred: u64,
    pub unexpected: u64,
    /// Gating, and unknown to the case. It may be a real defect that the case lacks.
    pub false_positive_unexpected: u64,
    /// Gating, though the case holds that it is no defect.
    pub false_positive_rejected: u64,
    pub verified: u64,
    pub fabricated: u64,
    pub unverifiable: u64,
}

impl Findings {
    pub fn of(grades: &Grades, open_ended: bool) -> Self {
        let mut findings = Self::default();
        for finding in &grades.findings {
            let gating = u64::from(finding.severity.is_gating());
            findings.total += 1;
            match finding.disposition {
                Disposition::Matched => findings.matched += 1,
                Disposition::Duplicate => findings.duplicate += 1,
                Disposition::Referred => findings.referred += 1,
                Disposition::Accepted => {
                    findings.accepted += 1;
                    findings.false_positive_rejected += gating;
                }
                Disposition::Unexpected => {
                    findings.unexpected += 1;
                    findings.false_positive_unexpected += gating * u64::from(!open_ended);
                }
            }
            match finding.citation {
                Citation::Verified => findings.verified += 1,
                Citation::Fabricated => findings.fabricated += 1,
                Citation::Unverifiable => findings.unverifiable += 1,
            }
        }
        findings
    }

    pub fn false_positives(&self) -> u64 {
        self.false_positive_unexpected + self.false_positive_rejected
    }
}

/// What recall counts: each root cause that is in no group, and each any-of group, by name.
pub fn entries(causes: &[CountedCause]) -> Vec<(&str, Vec<usize>)> {
    let mut entries: Vec<(&str, Vec<usize>)> = Vec::new();
    for (index, cause) in causes.iter().enumerate() {
        let name = cause.any_of.as_ref().unwrap_or(&cause.id);
        match entries.iter_mut().find(|(known, _)| known == name) {
            Some((_, members)) => members.push(index),
            None => entries.push((name, vec![index])),
        }
    }
    entries
}

/// `grades` as they stand once each referral that has a ruling is settled by it.
pub fn settled(grades: &Grades, ruling: impl Fn(&Referral) -> Option<Ruling>) -> Grades {
    let mut settled = grades.clone();
    settled
        .referrals
        .retain(|referral| ruling(referral).is_none());
    for referral in grades
        .referrals
        .iter()
        .filter(|referral| ruling(referral) == Some(Ruling::Match))
    {
        let cause = &mut settled.root_causes[referral.root_cause as usize];
        let disposition = if cause.grade == Grade::Matched {
            Disposition::Duplicate
        } else {
            (cause.grade, cause.finding) = (Grade::Matched, Some(referral.finding));
            Disposition::Matched
        };
        let finding = &mut settled.findings[referral.finding as usize];
        if disposition < finding.disposition {
            (finding.disposition, finding.about) = (disposition, Some(cause.root_cause.clone()));
        }
    }
    let open = &settled.referrals;
    for (index, cause) in (0..).zip(&mut settled.root_causes) {
        if cause.grade == Grade::Referred
            && !open.iter().any(|referral| referral.root_cause == index)
        {
            cause.grade = Grade::Missed;
        }
    }
    for (index, finding) in (0..).zip(&mut settled.findings) {
        if finding.disposition == Disposition::Referred
            && !open.iter().any(|referral| referral.finding == index)
        {
            (finding.disposition, finding.about) = (Disposition::Unexpected, None);
        }
    }
    settled
}

impl Grades {
    /// Whether these could be the grades of a case with these causes. Stored ones may have been edited.
    pub fn fit(&self, causes: &[CountedCause]) -> bool {
        let is_finding = |index: u32| (index as usize) < self.findings.len();
        self.root_causes
            .iter()
            .map(|grade| &grade.root_cause)
            .eq(causes.iter().map(|cause| &cause.id))
            && self
                .root_causes
                .iter()
                .flat_map(|grade| grade.finding)
                .all(is_finding)
            && self.referrals.iter().all(|referral| {
                is_finding(referral.finding) && (referral.root_cause as usize) < causes.len()
            })
    }
}

impl Account {
    pub fn new(grades: &Grades, scheme: &CaseGrading) -> Self {
        let causes = &scheme.root_causes;
        let entry = |index: &usize| {
            let (cause, graded) = (&causes[*index], &grades.root_causes[*index]);
            let finding = graded.finding.filter(|_| graded.grade == Grade::Matched);
            Entry {
                grade: graded.grade,
                optional: cause.optional,
                severity: finding
                    .map(|index| fit(grades.findings[index as usize].severity, &cause.severities)),
            }
        };
        let best = |(_, members): (_, Vec<usize>)| {
            members
                .iter()
                .map(entry)
                .min_by_key(|entry| (entry.grade, entry.severity))
        };
        Self {
            entries: entries(causes).into_iter().filter_map(best).collect(),
            findings: Findings::of(grades, scheme.open_ended),
        }
    }

    /// Of a control, whose findings are not kept.
    pub fn of_floor(floor: &ControlScore, causes: &[CountedCause]) -> Self {
        let entry = |(_, members): (_, Vec<usize>)| Entry {
            grade: members
                .iter()
                .filter_map(|index| floor.grades.get(*index))
                .copied()
                .min()
                .unwrap_or(Grade::Missed),
            optional: causes[members[0]].optional,
            severity: None,
        };
        Self {
            entries: entries(causes).into_iter().map(entry).collect(),
            findings: Findings {
                false_positive_unexpected: floor.false_positive.into(),
                ..Findings::default()
            },
        }
    }

    /// How many of the entries that recall counts have this grade.
    pub fn required(&self, grade: Grade) -> u64 {
        self.entries
            .iter()
            .filter(|entry| !entry.optional && entry.grade == grade)
            .count() as u64
    }
}

fn fit(given: Severity, allowed: &[Severity]) -> Fit {
    if allowed.contains(&given) {
        Fit::Exact
    } else if allowed.iter().all(|severity| given > *severity) {
        Fit::Over
    } else {
        Fit::Under
    }
}
