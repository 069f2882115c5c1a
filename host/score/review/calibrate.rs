//! Checks that a case's grader gives each of the case's probes the grade that it must get.

use serde::Serialize;

use super::CaseGrader;
use crate::base::text::name_of;
use crate::corpus::private::Expectation;
use crate::corpus::probes::{Probe, ProbeKind};
use crate::corpus::review::{Finding, Grade};
use crate::ledger::Disposition;

/// The result of grading one case's probes.
#[derive(Debug, Serialize)]
pub struct Calibration {
    pub status: CalibrationStatus,
    pub probes: Vec<ProbeResult>,
    /// Each root cause that does not have every kind of probe, with the missing kinds.
    #[serde(rename = "lacks")]
    pub missing_kinds: Vec<(String, Vec<ProbeKind>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CalibrationStatus {
    /// Every root cause has every kind of probe, and all of them pass.
    Calibrated,
    /// No probe fails, but some kind is missing.
    Incomplete,
    /// Some probe fails.
    Failed,
}

/// How one probe was graded.
#[derive(Debug, Serialize)]
pub struct ProbeResult {
    pub kind: ProbeKind,
    pub root_cause: String,
    /// The grades that pass.
    pub expected: Vec<Grade>,
    /// Null if the grader failed.
    pub grade: Option<Grade>,
    pub score: Option<f64>,
    pub reason: String,
    /// Why the probe failed, or null if it passed.
    pub fault: Option<String>,
}

/// Grades each probe, and lists the kinds of probe that are missing.
pub fn calibrate(grader: &CaseGrader, expect: &Expectation, probes: Vec<Probe>) -> Calibration {
    let probes: Vec<_> = probes
        .into_iter()
        .map(|probe| grade_probe(grader, probe))
        .collect();
    let mut missing = Vec::new();
    for cause in &expect.root_causes {
        let mut kinds = ProbeKind::ALL.to_vec();
        for probe in probes.iter().filter(|probe| probe.root_cause == cause.id) {
            kinds.retain(|kind| *kind != probe.kind);
        }
        if !kinds.is_empty() {
            missing.push((cause.id.clone(), kinds));
        }
    }
    let status = if probes.iter().any(|probe| probe.fault.is_some()) {
        CalibrationStatus::Failed
    } else if missing.is_empty() {
        CalibrationStatus::Calibrated
    } else {
        CalibrationStatus::Incomplete
    };
    Calibration {
        status,
        probes,
        missing_kinds: missing,
    }
}

fn grade_probe(grader: &CaseGrader, probe: Probe) -> ProbeResult {
    let findings: Vec<Finding> = probe.findings.into_iter().map(Into::into).collect();
    let mut result = ProbeResult {
        kind: probe.kind,
        root_cause: probe.root_cause,
        expected: probe.grade.to_vec(),
        grade: None,
        score: None,
        reason: String::new(),
        fault: None,
    };
    let grades = match grader.grade(&findings) {
        Ok(grades) => grades,
        Err(failure) => {
            result.fault = Some(failure.to_string());
            return result;
        }
    };
    let cause = grades
        .root_causes
        .into_iter()
        .find(|cause| cause.root_cause == result.root_cause)
        .expect("a probe names a root cause of its case");
    let has_duplicate = grades
        .findings
        .iter()
        .any(|finding| finding.disposition == Disposition::Duplicate);
    if !result.expected.contains(&cause.grade) {
        let grade = name_of(&cause.grade);
        let expected: Vec<_> = result.expected.iter().map(name_of).collect();
        result.fault = Some(format!("{grade}, but must be {}", expected.join(" or ")));
    } else if result.kind == ProbeKind::Duplicate && cause.grade == Grade::Matched && !has_duplicate
    {
        result.fault = Some("matched, but no finding is a duplicate".into());
    }
    ProbeResult {
        grade: Some(cause.grade),
        score: Some(cause.score),
        reason: cause.reason,
        ..result
    }
}
