//! Does a case's grader give its probes the grades that they must get?

use serde::Serialize;

use super::CaseGrader;
use crate::base::text::name_of;
use crate::corpus::private::Expectation;
use crate::corpus::probes::{Probe, ProbeKind};
use crate::corpus::review::{Finding, Grade};
use crate::ledger::Disposition;

#[derive(Debug, Serialize)]
pub struct Calibration {
    pub status: CalibrationStatus,
    pub probes: Vec<Probed>,
    /// Each root cause that lacks a kind of probe, and those kinds.
    pub lacks: Vec<(String, Vec<ProbeKind>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CalibrationStatus {
    Calibrated,
    /// No probe fails, but some kind is lacking.
    Incomplete,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Probed {
    pub kind: ProbeKind,
    pub root_cause: String,
    pub expected: Vec<Grade>,
    /// Null if the grader failed.
    pub grade: Option<Grade>,
    pub score: Option<f64>,
    pub reason: String,
    /// Why it did not pass.
    pub fault: Option<String>,
}

pub fn calibrate(rubric: &CaseGrader, expect: &Expectation, probes: Vec<Probe>) -> Calibration {
    let probes: Vec<_> = probes
        .into_iter()
        .map(|probe| try_probe(rubric, probe))
        .collect();
    let lacks = expect.root_causes.iter().map(|cause| {
        let has = |kind: &ProbeKind| {
            probes
                .iter()
                .any(|probe| probe.kind == *kind && probe.root_cause == cause.id)
        };
        (
            cause.id.clone(),
            ProbeKind::ALL
                .into_iter()
                .filter(|kind| !has(kind))
                .collect::<Vec<_>>(),
        )
    });
    let lacks: Vec<_> = lacks.filter(|(_, kinds)| !kinds.is_empty()).collect();
    let status = match (
        probes.iter().any(|probe| probe.fault.is_some()),
        lacks.is_empty(),
    ) {
        (true, _) => CalibrationStatus::Failed,
        (false, false) => CalibrationStatus::Incomplete,
        (false, true) => CalibrationStatus::Calibrated,
    };
    Calibration {
        status,
        probes,
        lacks,
    }
}

fn try_probe(rubric: &CaseGrader, probe: Probe) -> Probed {
    let findings: Vec<Finding> = probe.findings.into_iter().map(Into::into).collect();
    let mut probed = Probed {
        kind: probe.kind,
        root_cause: probe.root_cause,
        expected: probe.grade.to_vec(),
        grade: None,
        score: None,
        reason: String::new(),
        fault: None,
    };
    let grades = match rubric.grade(&findings) {
        Ok(grades) => grades,
        Err(why) => {
            return Probed {
                fault: Some(why),
                ..probed
            };
        }
    };
    let cause = grades
        .root_causes
        .into_iter()
        .find(|cause| cause.root_cause == probed.root_cause);
    let cause = cause.expect("a probe names a root cause of its case");
    let is_counted_once = grades
        .findings
        .iter()
        .any(|finding| finding.disposition == Disposition::Duplicate);
    if !probed.expected.contains(&cause.grade) {
        let expected: Vec<_> = probed.expected.iter().map(name_of).collect();
        probed.fault = Some(format!(
            "{}, but must be {}",
            name_of(&cause.grade),
            expected.join(" or ")
        ));
    } else if probed.kind == ProbeKind::Duplicate
        && cause.grade == Grade::Matched
        && !is_counted_once
    {
        probed.fault = Some("matched, but no finding is a duplicate".into());
    }
    Probed {
        grade: Some(cause.grade),
        score: Some(cause.score),
        reason: cause.reason,
        ..probed
    }
}
