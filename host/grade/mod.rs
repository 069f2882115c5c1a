//! Grading one answer against its case, through a component of the `grader` world.

use anyhow::Result;

use crate::attempt::answer::{Answer, Finding};
use crate::base::digest::Digest;
use crate::base::review::Severity;
use crate::base::text::head;
use crate::corpus::private::Expectation;
use crate::ledger::{AttemptId, CauseGrade, Disposition, FindingGrade, Grade, Graded};
use crate::wasm::{self, Host, grading};

/// Built from `guests/rust/grader` by `scripts/build-guests.sh`.
pub const BUILT_IN: &[u8] = include_bytes!("grader.wasm");

pub struct Grader {
    pub digest: Digest,
    component: wasm::Grader,
}

impl Grader {
    pub fn load(host: &Host, wasm: &[u8]) -> Result<Self> {
        Ok(Self {
            digest: Digest::of(wasm),
            component: host.grader(wasm)?,
        })
    }

    /// `payload` is the text that the reviewer was given. A grader's failure is in the record's `error`.
    pub fn grade(
        &self,
        attempt: AttemptId,
        stdout: Digest,
        expect: &Expectation,
        answer: &Answer,
        payload: Vec<String>,
    ) -> Graded {
        let review = review(expect, answer, payload);
        let grades = self
            .component
            .grade(&review)
            .and_then(|grades| checked(&review, answer, grades));
        let ((root_causes, findings), error) = match grades {
            Ok(grades) => (grades, None),
            Err(why) => (Default::default(), Some(head(&why, 500))),
        };
        Graded {
            attempt,
            stdout,
            root_causes,
            findings,
            error,
        }
    }
}

fn severity(severity: Severity) -> grading::Severity {
    match severity {
        Severity::Minor => grading::Severity::Minor,
        Severity::Major => grading::Severity::Major,
        Severity::Blocking => grading::Severity::Blocking,
    }
}

fn review(expect: &Expectation, answer: &Answer, payload: Vec<String>) -> grading::Review {
    let root_causes = expect
        .root_causes
        .iter()
        .cloned()
        .map(|cause| grading::RootCause {
            id: cause.id,
            severity: severity(cause.severity),
            surface: cause.surface,
            formulations: cause.formulations,
        });
    let non_findings = expect
        .non_findings
        .iter()
        .cloned()
        .map(|concern| grading::NonFinding {
            id: concern.id,
            formulations: concern.formulations,
        });
    let findings = answer
        .findings
        .iter()
        .cloned()
        .map(|finding| grading::Finding {
            title: finding.title,
            detail: finding.detail,
            severity: severity(finding.severity),
            file: finding.file,
            line: finding.line,
        });
    grading::Review {
        root_causes: root_causes.collect(),
        non_findings: non_findings.collect(),
        findings: findings.collect(),
        payload,
    }
}

/// Holds the grader to what `wit/grader.wit` asks of its result.
fn checked(
    review: &grading::Review,
    answer: &Answer,
    grades: grading::Grades,
) -> Result<(Vec<CauseGrade>, Vec<FindingGrade>), String> {
    if (grades.root_causes.len(), grades.findings.len())
        != (review.root_causes.len(), review.findings.len())
    {
        return Err(
            "the grader did not give one grade for each root cause and each finding".into(),
        );
    }
    let causes = review
        .root_causes
        .iter()
        .zip(grades.root_causes)
        .map(|(cause, graded)| {
            let grade = match graded.ruling {
                grading::Ruling::Matched => Grade::Matched,
                grading::Ruling::Missed => Grade::Missed,
                grading::Ruling::Referred => Grade::Referred,
            };
            let cited = graded.finding.map_or(grade == Grade::Missed, |index| {
                (index as usize) < answer.findings.len()
            });
            if !cited || !(0.0..=1.0).contains(&graded.score) {
                return Err(format!(
                    "the grade of `{}` cites no real finding, or its score is no probability",
                    cause.id
                ));
            }
            Ok(CauseGrade {
                root_cause: cause.id.clone(),
                grade,
                // Short enough to be read back from JSON as the same number.
                score: (graded.score * 1e6).round() / 1e6,
                finding: graded.finding,
                reason: head(&graded.reason, 1000),
            })
        });
    let finding = |(finding, disposition): (&Finding, _)| FindingGrade {
        severity: finding.severity,
        disposition: match disposition {
            grading::Disposition::Matched => Disposition::Matched,
            grading::Disposition::Duplicate => Disposition::Duplicate,
            grading::Disposition::Accepted => Disposition::Accepted,
            grading::Disposition::Referred => Disposition::Referred,
            grading::Disposition::Unexpected => Disposition::Unexpected,
        },
    };
    Ok((
        causes.collect::<Result<_, _>>()?,
        answer
            .findings
            .iter()
            .zip(grades.findings)
            .map(finding)
            .collect(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::cache::Cache;

    #[test]
    fn a_grader_that_imports_anything_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        let host = Host::new(Cache::at(dir.path().into()).unwrap()).unwrap();
        let clock = r#"(component (import "wasi:clocks/monotonic-clock@0.2.0" (instance (export "now" (func (result u64))))))"#;
        let refusal = Grader::load(&host, &wat::parse_str(clock).unwrap())
            .err()
            .unwrap();
        assert!(
            refusal.to_string().contains("must import nothing"),
            "{refusal}"
        );
    }

    #[test]
    fn an_ill_formed_result_is_no_grade() {
        let cause =
            "stratum = ''\n[[root_causes]]\nid = 'a'\nseverity = 'major'\nformulations = ['b']";
        let answer = Answer::from_text(r#"{"verdict": "clean"}"#).unwrap();
        let review = review(&toml::from_str(cause).unwrap(), &answer, Vec::new());
        let accepts = |ruling, score, count| {
            let grade = grading::CauseGrade {
                ruling,
                score,
                finding: None,
                reason: String::new(),
            };
            let grades = grading::Grades {
                root_causes: vec![grade; count],
                findings: Vec::new(),
            };
            checked(&review, &answer, grades).is_ok()
        };
        assert!(accepts(grading::Ruling::Missed, 0.0, 1));
        assert!(!accepts(grading::Ruling::Missed, 0.0, 0));
        assert!(!accepts(grading::Ruling::Missed, f64::NAN, 1));
        assert!(!accepts(grading::Ruling::Matched, 1.0, 1));
    }
}
