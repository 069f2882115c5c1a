//! Turns a grader's grades, and any rulings, into the counts that reports use. It does no I/O.

use serde::Serialize;

use crate::corpus::review::{Grade, Severity};
use crate::ledger::{
    CaseGrading, Citation, ControlScore, CountedCause, Disposition, Grades, Referral, Ruling,
};

/// What one review counts for: a grade for each entry, and a tally of its findings.
#[derive(Debug, Clone, PartialEq)]
pub struct ReviewScore {
    /// In the order of [`entries`].
    pub entries: Vec<Entry>,
    pub findings: FindingCounts,
}

/// The result for one root cause, or the best result in an any-of group.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Entry {
    pub grade: Grade,
    pub optional: bool,
    /// How the severity of the matching finding compares, or `None` if no finding matched.
    pub severity: Option<SeverityFit>,
}

/// How a finding's severity compares with those that its root cause allows, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SeverityFit {
    Exact,
    Over,
    Under,
}

/// A tally of findings. The five dispositions add up to `total`, as do the three kinds of citation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, derive_more::Sum, derive_more::Add)]
pub struct FindingCounts {
    pub total: u64,
    pub matched: u64,
    pub duplicate: u64,
    pub accepted: u64,
    pub referred: u64,
    pub unexpected: u64,
    /// Major or blocking findings that the case does not list. They may be real defects.
    pub false_positive_unexpected: u64,
    /// Major or blocking findings about something that the case lists as no defect.
    #[serde(rename = "false_positive_rejected")]
    pub false_positive_non_finding: u64,
    pub verified: u64,
    pub fabricated: u64,
    pub unverifiable: u64,
}

impl FindingCounts {
    /// Tallies one review. In an open-ended case, an unexpected finding is no false positive.
    pub fn of(grades: &Grades, open_ended: bool) -> Self {
        let mut findings = Self::default();
        for finding in &grades.findings {
            let gating = u64::from(finding.severity.is_major_or_blocking());
            findings.total += 1;
            match finding.disposition {
                Disposition::Matched => findings.matched += 1,
                Disposition::Duplicate => findings.duplicate += 1,
                Disposition::Referred => findings.referred += 1,
                Disposition::NonFinding => {
                    findings.accepted += 1;
                    findings.false_positive_non_finding += gating;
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
        self.false_positive_unexpected + self.false_positive_non_finding
    }
}

/// The units that recall counts: each any-of group, and each root cause that is in no group. Each
/// comes with its name and the indices of its root causes.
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

/// Applies rulings to `grades`. Only the referrals that have no ruling remain.
pub fn settled(grades: &Grades, ruling: impl Fn(&Referral) -> Option<Ruling>) -> Grades {
    let mut settled = grades.clone();
    settled.referrals.clear();
    for referral in &grades.referrals {
        match ruling(referral) {
            Some(Ruling::Match) => apply_match(&mut settled, referral.root_cause, referral.finding),
            Some(Ruling::NoMatch) => {}
            None => settled.referrals.push(*referral),
        }
    }
    // Whatever is still marked as referred, and has no open referral, was ruled not to match.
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
            finding.disposition = Disposition::Unexpected;
            finding.about = None;
        }
    }
    settled
}

pub(super) fn apply_match(grades: &mut Grades, root_cause: u32, finding: u32) {
    let cause = &mut grades.root_causes[root_cause as usize];
    let disposition = if cause.grade == Grade::Matched {
        Disposition::Duplicate
    } else {
        cause.grade = Grade::Matched;
        cause.finding = Some(finding);
        Disposition::Matched
    };
    // A finding may be referred for several root causes, and keeps its best disposition.
    let finding = &mut grades.findings[finding as usize];
    if disposition < finding.disposition {
        finding.disposition = disposition;
        finding.about = Some(cause.root_cause.clone());
    }
}

impl Grades {
    /// Whether these grades are for exactly these root causes, and every index in them is in range.
    /// Stored grades may have been edited, so this is checked before they are used.
    pub fn is_valid_for(&self, causes: &[CountedCause]) -> bool {
        let is_finding = |index: u32| (index as usize) < self.findings.len();
        let is_cause = |index: u32| (index as usize) < causes.len();
        let graded_ids = self.root_causes.iter().map(|grade| &grade.root_cause);
        let mut cited = self.root_causes.iter().filter_map(|grade| grade.finding);
        let mut referrals = self.referrals.iter();
        graded_ids.eq(causes.iter().map(|cause| &cause.id))
            && cited.all(is_finding)
            && referrals
                .all(|referral| is_finding(referral.finding) && is_cause(referral.root_cause))
    }
}

impl ReviewScore {
    /// The grades must [fit](Grades::fit) the case.
    pub fn new(grades: &Grades, case: &CaseGrading) -> Self {
        let causes = &case.root_causes;
        let entry_for = |index: usize| {
            let cause = &causes[index];
            let graded = &grades.root_causes[index];
            let matched = graded.finding.filter(|_| graded.grade == Grade::Matched);
            let severity = matched.map(|finding| grades.findings[finding as usize].severity);
            Entry {
                grade: graded.grade,
                optional: cause.optional,
                severity: severity.map(|given| compare_severity(given, &cause.severities)),
            }
        };
        let best_entry = |(_, members): (_, Vec<usize>)| {
            let candidates = members.into_iter().map(entry_for);
            candidates.min_by_key(|entry| (entry.grade, entry.severity))
        };
        Self {
            entries: entries(causes).into_iter().filter_map(best_entry).collect(),
            findings: FindingCounts::of(grades, case.open_ended),
        }
    }

    /// The account of a control. Its findings are not stored, so it has no severities, and at most
    /// one false positive.
    pub fn of_control(control: &ControlScore, causes: &[CountedCause]) -> Self {
        let best_entry = |(_, members): (_, Vec<usize>)| {
            let grades = members
                .iter()
                .filter_map(|index| control.grades.get(*index));
            Entry {
                grade: grades.copied().min().unwrap_or(Grade::Missed),
                optional: causes[members[0]].optional,
                severity: None,
            }
        };
        Self {
            entries: entries(causes).into_iter().map(best_entry).collect(),
            findings: FindingCounts {
                false_positive_unexpected: control.false_positive.into(),
                ..FindingCounts::default()
            },
        }
    }

    /// How many of the entries that are not optional have this grade.
    pub fn required(&self, grade: Grade) -> u64 {
        self.entries
            .iter()
            .filter(|entry| !entry.optional && entry.grade == grade)
            .count() as u64
    }
}

fn compare_severity(given: Severity, allowed: &[Severity]) -> SeverityFit {
    if allowed.contains(&given) {
        SeverityFit::Exact
    } else if allowed.iter().all(|severity| given > *severity) {
        SeverityFit::Over
    } else {
        SeverityFit::Under
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::digest::Digest;
    use crate::ledger::{CauseGrade, FindingGrade};

    /// One root cause, for which two findings are referred.
    fn referred_twice() -> Grades {
        let finding = FindingGrade {
            disposition: Disposition::Referred,
            about: Some("cause".into()),
            severity: Severity::Major,
            citation: Citation::Verified,
            flaw: None,
        };
        let referral = |finding| Referral {
            id: Digest::of(""),
            root_cause: 0,
            finding,
        };
        Grades {
            root_causes: vec![CauseGrade {
                root_cause: "cause".into(),
                grade: Grade::Referred,
                score: 0.5,
                finding: Some(0),
                reason: String::new(),
            }],
            findings: vec![finding.clone(), finding],
            referrals: vec![referral(0), referral(1)],
            solution: None,
        }
    }

    #[test]
    fn rulings_settle_the_root_cause_and_its_findings() {
        use Disposition::{Duplicate, Matched, Referred, Unexpected};
        const YES: Option<Ruling> = Some(Ruling::Match);
        const NO: Option<Ruling> = Some(Ruling::NoMatch);
        let table = [
            ([None, None], Grade::Referred, [Referred, Referred]),
            ([NO, None], Grade::Referred, [Unexpected, Referred]),
            ([NO, NO], Grade::Missed, [Unexpected, Unexpected]),
            ([NO, YES], Grade::Matched, [Unexpected, Matched]),
            ([YES, YES], Grade::Matched, [Matched, Duplicate]),
        ];
        for (rulings, grade, dispositions) in table {
            let grades = settled(&referred_twice(), |referral| {
                rulings[referral.finding as usize]
            });
            assert_eq!(grades.root_causes[0].grade, grade, "{rulings:?}");
            let found = [0, 1].map(|index| grades.findings[index].disposition);
            assert_eq!(found, dispositions, "{rulings:?}");
        }
    }

    #[test]
    fn grades_with_an_index_out_of_range_do_not_fit() {
        let causes = [CountedCause {
            id: "cause".into(),
            severities: vec![Severity::Major],
            optional: false,
            any_of: None,
        }];
        let mut grades = referred_twice();
        assert!(grades.is_valid_for(&causes));
        assert!(!grades.is_valid_for(&[]));
        grades.findings.pop();
        assert!(!grades.is_valid_for(&causes));
    }
}
