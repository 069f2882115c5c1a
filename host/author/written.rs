//! Checks a case that has just been written.

use std::path::Path;

use anyhow::Result;

use crate::base::error::InputError;
use crate::base::scratch::write_durably;
use crate::check::audit::{Audit, Finding, Level};
use crate::check::oracle;
use crate::check::oracle::{CaseReport, CaseStatus, Depth};
use crate::corpus::draft::to_toml;
use crate::corpus::history::Introduced;
use crate::corpus::{CaseId, Corpus, EXPECT};
use crate::runner::Runtimes;

/// What the oracle check and the audit found in one case.
pub struct CheckedCase {
    pub report: CaseReport,
    pub findings: Vec<Finding>,
}

impl CheckedCase {
    pub fn passes(&self) -> bool {
        self.report.status != CaseStatus::Broken
            && self
                .findings
                .iter()
                .all(|finding| finding.level != Level::Error)
    }
}

/// Checks the oracle of the case in `dir`, and audits the case.
///
/// If the case `is_new`, how its defect came with its change is written into it.
pub fn check_case(dir: &Path, is_new: bool, runtimes: &Runtimes) -> Result<CheckedCase> {
    let (corpus, id) = Corpus::of_case(dir)?;
    let report = oracle::check(runtimes, &corpus, &id, Depth::default())?;
    if is_new {
        record_introduced(&corpus, &report)?;
    }
    let findings = audit_case(&corpus, &id, runtimes.settings.jobs)?;
    Ok(CheckedCase { report, findings })
}

/// Audits one case as it now stands in its folder.
pub fn audit_case(corpus: &Corpus, id: &CaseId, jobs: usize) -> Result<Vec<Finding>> {
    let audit = Audit {
        corpus,
        skill_root: None,
        as_scored: false,
        jobs,
    };
    audit.run(std::slice::from_ref(id))
}

/// Writes the measured kind into a new review case. One whose defect is older is removed and refused.
fn record_introduced(corpus: &Corpus, report: &CaseReport) -> Result<()> {
    let Some((kind, evidence)) = report.introduced.zip(report.introduced_evidence.as_ref()) else {
        return Ok(());
    };
    let mut case = corpus.load(&report.id)?;
    if kind == Introduced::No {
        std::fs::remove_dir_all(&case.path)?;
        let error = InputError::new(format!(
            "not-introduced: the defect was not shown to come with the change, so no case was made: {evidence}"
        ));
        let hint = "give the change that brought the defect; if this one was meant to fix it, \
            give --unmet-goal";
        return Err(error.hint(hint).into());
    }
    case.expect.introduced.get_or_insert(kind);
    let text = to_toml(&case.expect)?;
    Ok(write_durably(&case.path.join(EXPECT), text.as_bytes())?)
}
