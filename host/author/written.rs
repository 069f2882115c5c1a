//! Checks a case that has just been written.

use std::path::Path;

use anyhow::Result;

use super::new::record_failing_checks;
use crate::check::audit::{Audit, Finding, Level};
use crate::check::oracle;
use crate::check::oracle::{CaseReport, CaseStatus, Depth};
use crate::corpus::Corpus;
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
/// If the case `is_new`, the names of its failing checks are first written into it.
pub fn check_case(
    dir: &Path,
    is_new: bool,
    make_runtimes: impl FnOnce(&Path) -> Result<Runtimes>,
) -> Result<CheckedCase> {
    let (corpus, id) = Corpus::of_case(dir)?;
    let runtimes = make_runtimes(&corpus.real_path)?;
    if is_new {
        record_failing_checks(&runtimes, &corpus, &id)?;
    }
    let report = oracle::check(&runtimes, &corpus, &id, Depth::default())?;
    let audit = Audit {
        corpus: &corpus,
        skill_root: None,
        as_scored: false,
        jobs: runtimes.settings.jobs,
    };
    let findings = audit.run(&[id])?;
    Ok(CheckedCase { report, findings })
}
