//! Applies the rulings of people and judges to the grader's grades. It does no I/O.
//!
//! A ruling is on a referral, which is one finding and one root cause, or on whether a whole review
//! states a root cause. The second kind can overrule any grade.

use std::collections::BTreeMap;

use super::account::{apply_match, settled};
use crate::base::digest::Digest;
use crate::corpus::CaseId;
use crate::corpus::review::Grade;
use crate::ledger::{
    AttemptGrades, CaseSnapshot, Disposition, Grades, Referral, Ruling, RulingRecord, RulingSource,
    Rulings,
};

/// For each root cause of a case, a digest of what a ruling on it depends on. Only its first
/// formulation is used, so that a ruling still applies when more are added.
#[derive(Debug, Clone, Default)]
pub struct CauseKeys(Vec<Digest>);

impl CauseKeys {
    /// `payload` is the digest of what the reviewer was given.
    pub fn new(snapshot: &CaseSnapshot, payload: Digest) -> Self {
        let keys = snapshot.root_causes.iter().map(|cause| {
            let first = cause.formulations.first().map_or("", String::as_str);
            Digest::of_parts([payload.as_ref(), cause.id.as_bytes(), first.as_bytes()])
        });
        Self(keys.collect())
    }

    /// Whether `later` has each of these root causes, with the same id and first formulation.
    pub fn last_in(&self, later: &Self) -> bool {
        self.0.iter().all(|key| later.0.contains(key))
    }

    /// The id of the question whether the stored review `answer` states a root cause.
    pub fn question(&self, cause: usize, answer: Digest) -> Option<Digest> {
        Some(Digest::of_parts([*self.0.get(cause)?, answer]))
    }
}

/// All the rulings in a run.
#[derive(Default)]
pub struct RunRulings {
    pub rulings: Rulings,
    pub keys: BTreeMap<CaseId, CauseKeys>,
}

impl RunRulings {
    /// People's rulings on one review.
    pub fn on(&self, graded: &AttemptGrades) -> ReviewRulings<'_> {
        ReviewRulings {
            rulings: &self.rulings,
            keys: self.keys.get(&graded.attempt.case),
            answer: graded.answer,
            with_models: false,
        }
    }
}

/// The rulings that count for one review.
#[derive(Clone, Copy)]
pub struct ReviewRulings<'a> {
    pub rulings: &'a Rulings,
    keys: Option<&'a CauseKeys>,
    /// The digest of the stored review.
    answer: Digest,
    /// Whether a judge's rulings count where no person has ruled.
    with_models: bool,
}

impl<'a> ReviewRulings<'a> {
    pub fn with_models(self, with_models: bool) -> Self {
        Self {
            with_models,
            ..self
        }
    }

    /// Whether a judge's rulings count.
    pub fn counts_models(self) -> bool {
        self.with_models
    }

    fn get(self, id: Digest) -> Option<&'a RulingRecord> {
        let record = self.rulings.any(id)?;
        (self.with_models || record.kind == RulingSource::Person).then_some(record)
    }

    /// The ruling on whether the whole review states a root cause.
    pub fn on_cause(self, cause: usize) -> Option<&'a RulingRecord> {
        self.get(self.keys?.question(cause, self.answer)?)
    }

    /// How many rulings there are on the review's root causes and referrals.
    pub fn count(self, grades: &Grades) -> u64 {
        let on_causes = (0..grades.root_causes.len()).filter_map(|cause| self.on_cause(cause));
        let on_referrals = grades.referrals.iter().filter_map(|it| self.get(it.id));
        on_causes.chain(on_referrals).count() as u64
    }

    /// Whether the rulings decide a root cause, or an any-of group, whose members have these indices.
    /// `ruled` is what [`Self::apply`] made of `grades`.
    pub fn decide(self, members: &[usize], grades: &Grades, ruled: &Grades) -> bool {
        let is_decided = |index: &usize| {
            let is_referred = |grades: &Grades| grades.root_causes[*index].grade == Grade::Referred;
            !is_referred(ruled) && (is_referred(grades) || self.on_cause(*index).is_some())
        };
        let is_match = |index: &usize| ruled.root_causes[*index].grade == Grade::Matched;
        members.iter().all(is_decided)
            || members
                .iter()
                .any(|index| is_decided(index) && is_match(index))
    }

    /// The grades after these rulings. Only the referrals that nothing settles remain.
    pub fn apply(self, grades: &Grades) -> Grades {
        let mut ruled = grades.clone();
        for cause in 0..grades.root_causes.len() {
            if let Some(record) = self.on_cause(cause) {
                self.overrule(&mut ruled, cause, record);
            }
        }
        // A finding that lost one root cause may still state another.
        for cause in ruled
            .root_causes
            .iter()
            .filter(|it| it.grade == Grade::Matched)
        {
            if let Some(index) = cause.finding.map(|index| index as usize)
                && ruled.findings[index].disposition > grades.findings[index].disposition
            {
                ruled.findings[index].disposition = Disposition::Matched;
                ruled.findings[index].about = Some(cause.root_cause.clone());
            }
        }
        settled(&ruled, |referral| Some(self.get(referral.id)?.ruling))
    }

    fn overrule(self, grades: &mut Grades, index: usize, record: &RulingRecord) {
        let root_cause = index as u32;
        let candidate = grades.root_causes[index].finding;
        let is_match = record.ruling == Ruling::Match;
        let named = record
            .findings
            .iter()
            .filter_map(|number| number.checked_sub(1));
        let mut stating: Vec<u32> = named
            .filter(|finding| is_match && (*finding as usize) < grades.findings.len())
            .collect();
        // A match that names no finding is of the grader's candidate, and says nothing of the others.
        let is_bare_match = is_match && stating.is_empty();
        if is_bare_match && grades.root_causes[index].grade == Grade::Matched {
            return;
        }
        stating.extend(candidate.filter(|_| is_bare_match));
        stating.sort_by_key(|finding| (Some(*finding) != candidate, *finding));
        stating.dedup();

        // A person's ruling on one finding outranks a judge's on the whole review.
        let outranks = |referral: &Referral| {
            self.get(referral.id)
                .is_some_and(|it| it.kind < record.kind)
        };
        grades.referrals.retain(|referral| {
            referral.root_cause != root_cause
                || outranks(referral)
                || (is_bare_match && Some(referral.finding) != candidate)
        });
        let own = grades
            .referrals
            .iter()
            .filter(|it| it.root_cause == root_cause);
        let still_referred: Vec<_> = own.map(|referral| referral.finding).collect();
        stating.retain(|finding| !still_referred.contains(finding));

        let cause = &mut grades.root_causes[index];
        // `settled` makes it missed, unless a referral that remains is open or a match.
        cause.grade = match is_bare_match && candidate.is_none() {
            true => Grade::Matched,
            false => Grade::Referred,
        };
        for finding in &mut grades.findings {
            let states = matches!(
                finding.disposition,
                Disposition::Matched | Disposition::Duplicate
            );
            if states && finding.about.as_ref() == Some(&cause.root_cause) {
                finding.disposition = Disposition::Unexpected;
                finding.about = None;
            }
        }
        for finding in stating {
            apply_match(grades, root_cause, finding);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::review::Severity;
    use crate::ledger::{CauseGrade, Citation, FindingGrade};

    /// One root cause with this grade by the first of two findings.
    fn graded(grade: Grade) -> Grades {
        let finding = |disposition| FindingGrade {
            disposition,
            about: (disposition != Disposition::Unexpected).then(|| "cause".into()),
            severity: Severity::Major,
            citation: Citation::Verified,
            flaw: None,
        };
        let first = match grade {
            Grade::Matched => Disposition::Matched,
            Grade::Referred => Disposition::Referred,
            Grade::Missed => Disposition::Unexpected,
        };
        let referral = Referral {
            id: Digest::of("referral"),
            root_cause: 0,
            finding: 0,
        };
        Grades {
            root_causes: vec![CauseGrade {
                root_cause: "cause".into(),
                grade,
                score: 0.5,
                finding: Some(0),
                reason: String::new(),
            }],
            findings: vec![finding(first), finding(Disposition::Unexpected)],
            referrals: Vec::from_iter((grade == Grade::Referred).then_some(referral)),
            solution: None,
        }
    }

    fn record(id: Digest, ruling: Ruling, kind: RulingSource, findings: &[u32]) -> RulingRecord {
        RulingRecord {
            findings: findings.to_vec(),
            ..RulingRecord::now(id, ruling, "it".into(), kind)
        }
    }

    #[test]
    fn a_ruling_on_the_whole_review_overrules_any_grade() {
        use Disposition::{Duplicate as Dup, Matched as Hit, Unexpected as Not};
        use Grade::{Matched, Missed, Referred};
        use Ruling::{Match, NoMatch};
        let keys = CauseKeys(vec![Digest::of("cause")]);
        let answer = Digest::of("answer");
        // The grader's grade, the judge's ruling and findings, and a person's ruling on the referral.
        for (first, ruling, named, by_person, grade, dispositions) in [
            (Matched, NoMatch, vec![], None, Missed, [Not, Not]),
            (Matched, Match, vec![], None, Matched, [Hit, Not]),
            (Matched, Match, vec![2], None, Matched, [Not, Hit]),
            (Missed, Match, vec![2, 1, 1], None, Matched, [Hit, Dup]),
            (Missed, Match, vec![0, 9], None, Matched, [Hit, Not]),
            (Referred, NoMatch, vec![1], None, Missed, [Not, Not]),
            (Referred, NoMatch, vec![], Some(Match), Matched, [Hit, Not]),
            (Referred, Match, vec![1], Some(NoMatch), Missed, [Not, Not]),
            (Referred, Match, vec![2], Some(NoMatch), Matched, [Not, Hit]),
        ] {
            let mut rulings = Rulings::default();
            let id = keys.question(0, answer).unwrap();
            rulings.add(record(id, ruling, RulingSource::ModelLabelled, &named));
            if let Some(ruling) = by_person {
                rulings.add(record(
                    Digest::of("referral"),
                    ruling,
                    RulingSource::Person,
                    &[],
                ));
            }
            let apply = |with_models| {
                let review = ReviewRulings {
                    rulings: &rulings,
                    keys: Some(&keys),
                    answer,
                    with_models,
                };
                review.apply(&graded(first))
            };
            let ruled = apply(true);
            let found = [0, 1].map(|index| ruled.findings[index].disposition);
            assert_eq!(
                (ruled.root_causes[0].grade, found),
                (grade, dispositions),
                "{first:?} {named:?}"
            );
            assert_eq!(ruled.referrals, []);
            assert!(by_person.is_some() || apply(false) == graded(first));
        }
    }
}
