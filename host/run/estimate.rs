//! Estimates what a run will cost, from a small pilot run.

use std::collections::BTreeMap;
use std::path::Path;

use crate::base::error::InputError;
use crate::ledger::{RunDir, Verification};
use crate::report::estimate::{Estimate, Pilot};
use crate::score::cases::LoadedCases;

/// Estimates the cost of `runs` attempts at each of `cases`.
pub fn estimate_cost(
    pilot_dir: &Path,
    cases: &LoadedCases,
    runs: u32,
) -> Result<Estimate, InputError> {
    let run = RunDir::open(pilot_dir)?;
    let mut pilot = Pilot::default();
    run.history(Verification::ParseOnly, |record| {
        pilot.add(&run.lock, record)
    })?;
    let mut cases_by_stratum = BTreeMap::new();
    for case in cases.cases.values() {
        *cases_by_stratum.entry(case.stratum.clone()).or_default() += 1;
    }
    Ok(pilot.estimate(&cases_by_stratum, runs))
}
