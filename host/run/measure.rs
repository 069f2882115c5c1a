//! Applies measures to a run that was made earlier.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::ledger::RunDir;
use crate::score::cases::LoadedCases;
use crate::score::measure::{MeasureSummary, measure};

/// Applies the measures in `components`, or each stratum's own if there are none.
///
/// `corpus` is needed only if it has moved. Each case that cannot be read counts as a failure.
pub fn measure_run(
    run_dir: &Path,
    corpus: Option<&Path>,
    components: &[PathBuf],
    jobs: usize,
) -> Result<MeasureSummary> {
    let run = RunDir::reopen(run_dir)?;
    let cases = LoadedCases::of_run(&run, corpus)?;
    let mut measures = measure(&run, &cases, components, jobs)?;
    for error in cases.unreadable.values() {
        measures.failures.push(format!("not measured: {error}"));
    }
    Ok(measures)
}
