//! Grades reviews of one case: runs its grader, checks citations, and lists the referrals.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::citation::Sources;
use super::convert;
use crate::base::digest::Digest;
use crate::base::text::head;
use crate::corpus::Case;
use crate::corpus::private::{RootCause, surface_path};
use crate::corpus::review::Finding;
use crate::executor::protocol::payload::Payload;
use crate::isolate::graders::Grader;
use crate::isolate::wasm::grading;
use crate::ledger::{CauseGrade, Disposition, FindingGrade, Grades, Referral};

/// A grader is given at most this much of the tree's files.
const MAX_QUOTABLE_BYTES: usize = 512 << 10;

/// A grader together with the case that it grades.
pub struct CaseGrader {
    pub grader: Arc<Grader>,
    /// The grader's input, still without any findings.
    case: grading::Review,
    sources: Sources,
    /// This is part of each referral's id, so that a ruling does not apply to another case.
    diff_digest: Digest,
}

/// Why a grader gave no grades. It is never counted against the reviewer.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct GraderFailure(pub(super) String);

impl CaseGrader {
    pub fn new(grader: Arc<Grader>, case: &Case, payload: &Payload) -> Self {
        let sources = Sources::new(case, payload);
        let expect = &case.expect;
        Self {
            grader,
            case: grading::Review {
                root_causes: expect.root_causes.iter().map(convert::root_cause).collect(),
                non_findings: expect
                    .non_findings
                    .iter()
                    .map(convert::non_finding)
                    .collect(),
                findings: Vec::new(),
                payload: quotable_texts(case, payload, &sources),
            },
            sources,
            diff_digest: Digest::of(&payload.request.diff),
        }
    }

    /// Builds a component of the `case-grader` world, which grades as this does.
    pub fn build(&self) -> Result<Vec<u8>> {
        self.grader.bind(&self.case)
    }

    pub fn grade(&self, findings: &[Finding]) -> Result<Grades, GraderFailure> {
        let located = findings.iter().map(|finding| self.sources.locate(finding));
        let review = grading::Review {
            findings: located.map(convert::finding).collect(),
            ..self.case.clone()
        };
        let graded = self.grader.grade(&review);
        let graded = graded.map_err(|why| GraderFailure(head(&why, 500)))?;
        let causes = self.case.root_causes.iter().zip(&graded.root_causes);
        let cause_grades = causes.map(|(cause, graded)| CauseGrade {
            root_cause: cause.id.clone(),
            grade: convert::grade(graded.ruling),
            score: graded.score,
            finding: graded.finding,
            reason: head(&graded.reason, 1000),
        });
        let finding_grades = findings
            .iter()
            .zip(&graded.findings)
            .map(|(finding, graded)| self.finding_grade(finding, graded));
        Ok(Grades {
            root_causes: cause_grades.collect(),
            findings: finding_grades.collect(),
            referrals: self.referrals(findings, &graded),
            solution: None,
        })
    }

    fn finding_grade(&self, finding: &Finding, graded: &grading::FindingGrade) -> FindingGrade {
        let disposition = convert::disposition(graded.disposition);
        let about = graded.about.and_then(|index| match disposition {
            Disposition::Unexpected => None,
            Disposition::NonFinding => Some(self.case.non_findings[index as usize].id.clone()),
            _ => Some(self.case.root_causes[index as usize].id.clone()),
        });
        let (citation, citation_error) = self.sources.check(finding);
        FindingGrade {
            disposition,
            about,
            severity: finding.severity,
            citation,
            flaw: citation_error,
        }
    }

    /// Each pair of a root cause and a finding that the grader could not decide on.
    fn referrals(&self, findings: &[Finding], graded: &grading::Grades) -> Vec<Referral> {
        let mut pairs: BTreeSet<(u32, u32)> = BTreeSet::new();
        for (root_cause, grade) in (0..).zip(&graded.root_causes) {
            if let (grading::Ruling::Referred, Some(finding)) = (grade.ruling, grade.finding) {
                pairs.insert((root_cause, finding));
            }
        }
        for (finding, grade) in (0..).zip(&graded.findings) {
            if grade.disposition == grading::Disposition::Referred
                && let Some(root_cause) = grade.about
            {
                pairs.insert((root_cause, finding));
            }
        }
        let referral = |(root_cause, finding): (u32, u32)| Referral {
            id: self.referral_id(
                &self.case.root_causes[root_cause as usize],
                &findings[finding as usize],
            ),
            root_cause,
            finding,
        };
        pairs.into_iter().map(referral).collect()
    }

    /// Only the cause's first formulation is used, so that a ruling still applies when more are added.
    fn referral_id(&self, cause: &grading::RootCause, finding: &Finding) -> Digest {
        let texts = [
            &cause.id,
            &cause.statements[0].formulations[0],
            &finding.title,
            &finding.detail,
        ];
        let parts = texts.into_iter().chain(&finding.file).map(String::as_bytes);
        Digest::of_parts(parts.chain([self.diff_digest.as_ref()]))
    }
}

/// The texts that a reviewer could quote without understanding them: those of the request, and, as
/// far as they fit, the files that the change touches or that a root cause names.
fn quotable_texts(case: &Case, payload: &Payload, sources: &Sources) -> Vec<String> {
    let surfaces = case.expect.root_causes.iter().flat_map(RootCause::surfaces);
    let paths: BTreeSet<_> = surfaces
        .map(|surface| surface_path(surface))
        .chain(sources.touched_paths())
        .collect();
    let mut texts = payload.request.texts();
    let mut room = MAX_QUOTABLE_BYTES;
    for path in paths {
        if let Some(entry) = payload.tree.get(path)
            && let Ok(text) = str::from_utf8(entry.bytes())
            && text.len() <= room
        {
            room -= text.len();
            texts.push(text.to_owned());
        }
    }
    texts
}
