//! One case joined to its grader.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::citation::Sources;
use crate::base::digest::Digest;
use crate::base::text::head;
use crate::corpus::Case;
use crate::corpus::private::{RootCause, surface_path};
use crate::corpus::review::{Finding, Grade, Severity};
use crate::executor::protocol::payload::Payload;
use crate::isolate::graders::Grader;
use crate::isolate::wasm::grading;
use crate::ledger::{CauseGrade, Disposition, FindingGrade, Grades, Referral};

/// Of the tree's files, a grader is given this much.
const MAX_QUOTABLE_BYTES: usize = 512 << 10;

pub struct CaseGrader {
    pub grader: Arc<Grader>,
    /// With no findings.
    case: grading::Review,
    sources: Sources,
    /// Of the change under review, so that a ruling does not reach another case.
    change: Digest,
}

impl CaseGrader {
    pub fn new(grader: Arc<Grader>, case: &Case, payload: &Payload) -> Self {
        let sources = Sources::new(case, payload);
        let surfaces = case.expect.root_causes.iter().flat_map(RootCause::surfaces);
        let named: BTreeSet<_> = surfaces
            .map(|surface| surface_path(surface))
            .chain(sources.changed())
            .collect();
        let (mut texts, mut room) = (payload.request.texts(), MAX_QUOTABLE_BYTES);
        for entry in named.into_iter().filter_map(|path| payload.tree.get(path)) {
            if let Some(text) = str::from_utf8(entry.bytes())
                .ok()
                .filter(|text| text.len() <= room)
            {
                room -= text.len();
                texts.push(text.to_owned());
            }
        }
        let non_findings =
            case.expect
                .non_findings
                .iter()
                .cloned()
                .map(|concern| grading::NonFinding {
                    id: concern.id,
                    formulations: concern.formulations,
                });
        Self {
            grader,
            case: grading::Review {
                root_causes: case.expect.root_causes.iter().map(root_cause).collect(),
                non_findings: non_findings.collect(),
                findings: Vec::new(),
                payload: texts,
            },
            sources,
            change: Digest::of(&payload.request.diff),
        }
    }

    /// A component of the `case-grader` world, which grades as this does.
    pub fn build(&self) -> Result<Vec<u8>> {
        self.grader.bind(&self.case)
    }

    /// The error says why the findings are ungraded.
    pub fn grade(&self, findings: &[Finding]) -> Result<Grades, String> {
        let review = grading::Review {
            findings: findings.iter().cloned().map(finding).collect(),
            ..self.case.clone()
        };
        let graded = self.grader.grade(&review).map_err(|why| head(&why, 500))?;
        let causes =
            self.case
                .root_causes
                .iter()
                .zip(&graded.root_causes)
                .map(|(cause, graded)| CauseGrade {
                    root_cause: cause.id.clone(),
                    grade: grade(graded.ruling),
                    score: graded.score,
                    finding: graded.finding,
                    reason: head(&graded.reason, 1000),
                });
        let placed = findings.iter().zip(&graded.findings);
        Ok(Grades {
            root_causes: causes.collect(),
            findings: placed
                .map(|(finding, graded)| self.place(finding, graded))
                .collect(),
            referrals: self.referrals(findings, &graded),
            solution: None,
        })
    }

    fn place(&self, finding: &Finding, graded: &grading::FindingGrade) -> FindingGrade {
        let disposition = match graded.disposition {
            grading::Disposition::Matched => Disposition::Matched,
            grading::Disposition::Duplicate => Disposition::Duplicate,
            grading::Disposition::Accepted => Disposition::Accepted,
            grading::Disposition::Referred => Disposition::Referred,
            grading::Disposition::Unexpected => Disposition::Unexpected,
        };
        let about = graded.about.and_then(|index| match disposition {
            Disposition::Unexpected => None,
            Disposition::Accepted => Some(self.case.non_findings[index as usize].id.clone()),
            _ => Some(self.case.root_causes[index as usize].id.clone()),
        });
        let (citation, flaw) = self.sources.check(finding);
        FindingGrade {
            disposition,
            about,
            severity: finding.severity,
            citation,
            flaw,
        }
    }

    fn referrals(&self, findings: &[Finding], graded: &grading::Grades) -> Vec<Referral> {
        let by_cause = (0..)
            .zip(&graded.root_causes)
            .filter(|(_, grade)| grade.ruling == grading::Ruling::Referred);
        let by_finding = (0..)
            .zip(&graded.findings)
            .filter(|(_, grade)| grade.disposition == grading::Disposition::Referred);
        let pairs: BTreeSet<(u32, u32)> = by_cause
            .filter_map(|(cause, grade)| Some((cause, grade.finding?)))
            .chain(by_finding.filter_map(|(finding, grade)| Some((grade.about?, finding))))
            .collect();
        let refer = |(root_cause, finding): (u32, u32)| {
            let (cause, said) = (
                &self.case.root_causes[root_cause as usize],
                &findings[finding as usize],
            );
            // Further formulations do not change what the cause is, so a ruling outlasts them.
            let texts = [
                &cause.id,
                &cause.statements[0].formulations[0],
                &said.title,
                &said.detail,
            ];
            let parts = texts.into_iter().chain(&said.file).map(String::as_bytes);
            let id = Digest::of_parts(parts.chain([self.change.as_ref()]));
            Referral {
                id,
                root_cause,
                finding,
            }
        };
        pairs.into_iter().map(refer).collect()
    }
}

pub(super) fn grade(ruling: grading::Ruling) -> Grade {
    match ruling {
        grading::Ruling::Matched => Grade::Matched,
        grading::Ruling::Missed => Grade::Missed,
        grading::Ruling::Referred => Grade::Referred,
    }
}

pub(super) fn severity(severity: Severity) -> grading::Severity {
    match severity {
        Severity::Minor => grading::Severity::Minor,
        Severity::Major => grading::Severity::Major,
        Severity::Blocking => grading::Severity::Blocking,
    }
}

pub(super) fn finding(finding: Finding) -> grading::Finding {
    grading::Finding {
        title: finding.title,
        detail: finding.detail,
        severity: severity(finding.severity),
        file: finding.file,
        line: finding.line,
    }
}

fn root_cause(cause: &RootCause) -> grading::RootCause {
    let statement = |surface: &Option<String>, lines: Option<[u32; 2]>, formulations: &[String]| {
        grading::Statement {
            surface: surface.clone(),
            lines: lines.map(|[start, end]| grading::Span { start, end }),
            formulations: formulations.to_vec(),
        }
    };
    let alternatives = cause.alternatives.iter().map(|other| {
        let words = if other.formulations.is_empty() {
            &cause.formulations
        } else {
            &other.formulations
        };
        match other.surface {
            Some(_) => statement(&other.surface, other.lines, words),
            None => statement(&cause.surface, other.lines.or(cause.lines), words),
        }
    });
    let own = statement(&cause.surface, cause.lines, &cause.formulations);
    grading::RootCause {
        id: cause.id.clone(),
        severity: severity(*cause.severity.iter().max().expect("there is at least one")),
        statements: [own].into_iter().chain(alternatives).collect(),
    }
}
