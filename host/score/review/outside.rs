//! Reviews that belong to no corpus, as `evalbox grader try` reads them. Labels are never read.

use serde::{Deserialize, Serialize};

use super::case_grader;
use crate::base::FORMAT;
use crate::corpus::review::{Finding, Grade, Severity};
use crate::isolate::graders::Grader;
use crate::isolate::wasm::grading;

#[derive(Deserialize)]
pub struct Review {
    id: String,
    root_causes: Vec<RootCause>,
    findings: Vec<Said>,
    #[serde(default)]
    payload: Vec<String>,
}

#[derive(Deserialize)]
struct RootCause {
    id: String,
    text: String,
    /// Further formulations.
    #[serde(default)]
    examples: Vec<String>,
    surface: Option<String>,
}

#[derive(Deserialize)]
struct Said {
    id: Option<String>,
    text: String,
    file: Option<String>,
    line: Option<u32>,
}

#[derive(Serialize)]
pub struct Tried {
    format: u32,
    id: String,
    root_cause: String,
    grade: Grade,
    score: f64,
    finding: Option<String>,
    reason: String,
}

impl Review {
    /// The error says why it is ungraded.
    pub fn grade(self, grader: &Grader) -> Result<Vec<Tried>, String> {
        let causes = self.root_causes.iter().map(|cause| grading::RootCause {
            id: cause.id.clone(),
            severity: grading::Severity::Major,
            statements: vec![grading::Statement {
                surface: cause.surface.clone(),
                lines: None,
                formulations: [&cause.text]
                    .into_iter()
                    .chain(&cause.examples)
                    .cloned()
                    .collect(),
            }],
        });
        let findings = self.findings.iter().map(|said| Finding {
            file: said.file.clone(),
            line: said.line,
            ..Finding::new(&said.text, "", Severity::Major)
        });
        let grades = grader.grade(&grading::Review {
            root_causes: causes.collect(),
            non_findings: Vec::new(),
            findings: findings.map(case_grader::finding).collect(),
            payload: self.payload,
        })?;
        let tried = self
            .root_causes
            .into_iter()
            .zip(grades.root_causes)
            .map(|(cause, graded)| Tried {
                format: FORMAT,
                id: self.id.clone(),
                root_cause: cause.id,
                grade: case_grader::grade(graded.ruling),
                score: graded.score,
                finding: graded
                    .finding
                    .and_then(|index| self.findings[index as usize].id.clone()),
                reason: graded.reason,
            });
        Ok(tried.collect())
    }
}
