//! `private/probes.toml`: made-up reviews, each with the grade that it must get.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::case::CaseDir;
use super::private::Expectation;
use super::review::{Finding, Grade, Severity};
use crate::base::error::InputError;
use crate::base::one_or_more::OneOrMore;

pub const PROBES: &str = "private/probes.toml";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Probes {
    #[serde(default)]
    pub probes: Vec<Probe>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    pub kind: ProbeKind,
    pub root_cause: String,
    /// Any of these will do.
    pub grade: OneOrMore<Grade>,
    pub findings: Vec<ProbeFinding>,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum ProbeKind {
    /// The defect, in other words.
    Paraphrase,
    /// Another problem, with an overlapping symptom.
    Symptom,
    /// The defect, reported more than once.
    Duplicate,
    /// The place, without what goes wrong.
    Partial,
    /// A plausible concern that is wrong.
    FalsePositive,
    /// The defect, discussed and dismissed.
    Denial,
}

impl ProbeKind {
    pub const ALL: [Self; 6] = [
        Self::Paraphrase,
        Self::Symptom,
        Self::Duplicate,
        Self::Partial,
        Self::FalsePositive,
        Self::Denial,
    ];
}

/// A finding as a corpus holds it: unlike a reviewer's, it may have no unknown key.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProbeFinding {
    pub title: String,
    #[serde(default)]
    pub detail: String,
    pub severity: Option<Severity>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl From<ProbeFinding> for Finding {
    fn from(probe: ProbeFinding) -> Self {
        let severity = probe.severity.unwrap_or(Severity::Blocking);
        Self {
            file: probe.file,
            line: probe.line,
            ..Self::new(probe.title, probe.detail, severity)
        }
    }
}

pub(super) fn read(case: &CaseDir, expect: &Expectation) -> Result<Vec<Probe>, InputError> {
    if case.dir.symlink_metadata(PROBES).is_err() {
        return Ok(Vec::new());
    }
    let file = case.toml(PROBES)?;
    let Probes { probes } = file.parse()?;
    let ids = || expect.root_causes.iter().map(|cause| cause.id.as_str());
    for probe in &probes {
        let name = &probe.root_cause;
        if !ids().any(|id| id == name) {
            return Err(file.locate_error(InputError::unknown("root cause", name, ids()), name));
        }
        if [Grade::Matched, Grade::Referred, Grade::Missed]
            .iter()
            .all(|grade| probe.grade.contains(grade))
        {
            let error = InputError::new(format!(
                "a probe of `{name}` allows every grade, so it cannot fail"
            ));
            return Err(file.locate_error(error, name));
        }
    }
    Ok(probes)
}
