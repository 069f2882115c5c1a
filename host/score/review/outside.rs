//! Grades reviews that belong to no corpus, for `evalbox grader try`. Any labels in the input are
//! never read.

use serde::{Deserialize, Serialize};

use super::{GraderFailure, convert};
use crate::base::FORMAT;
use crate::corpus::review::{Finding, Grade, Severity};
use crate::isolate::graders::Grader;
use crate::isolate::wasm::grading;

/// One line of the input: some root causes, and the findings to grade against them.
#[derive(Deserialize)]
pub struct Review {
    id: String,
    root_causes: Vec<RootCause>,
    findings: Vec<Said>,
    /// The texts that the reviewer was shown, and could quote.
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

/// A finding. The type's name is part of the message for one that is no object.
#[derive(Deserialize)]
struct Said {
    id: Option<String>,
    text: String,
    file: Option<String>,
    line: Option<u32>,
}

/// One line of the output: the grade of one root cause in one review.
#[derive(Serialize)]
pub struct RootCauseResult {
    format: u32,
    id: String,
    root_cause: String,
    grade: Grade,
    score: f64,
    /// The id of the finding that the grade rests on.
    finding: Option<String>,
    reason: String,
}

impl RootCause {
    fn to_grader_input(&self) -> grading::RootCause {
        let formulations = std::iter::once(&self.text).chain(&self.examples);
        grading::RootCause {
            id: self.id.clone(),
            severity: grading::Severity::Major,
            statements: vec![grading::Statement {
                surface: self.surface.clone(),
                lines: None,
                formulations: formulations.cloned().collect(),
            }],
        }
    }
}

impl Review {
    pub fn grade(self, grader: &Grader) -> Result<Vec<RootCauseResult>, GraderFailure> {
        let findings = self.findings.iter().map(|finding| Finding {
            file: finding.file.clone(),
            line: finding.line,
            ..Finding::new(&finding.text, "", Severity::Major)
        });
        let input = grading::Review {
            root_causes: self
                .root_causes
                .iter()
                .map(RootCause::to_grader_input)
                .collect(),
            non_findings: Vec::new(),
            findings: findings.map(convert::finding).collect(),
            payload: self.payload,
        };
        let grades = grader.grade(&input).map_err(GraderFailure)?;
        let finding_id = |index: u32| self.findings[index as usize].id.clone();
        let causes = self.root_causes.into_iter().zip(grades.root_causes);
        let results = causes.map(|(cause, graded)| RootCauseResult {
            format: FORMAT,
            id: self.id.clone(),
            root_cause: cause.id,
            grade: convert::grade(graded.ruling),
            score: graded.score,
            finding: graded.finding.and_then(finding_id),
            reason: graded.reason,
        });
        Ok(results.collect())
    }
}
