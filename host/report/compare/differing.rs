//! Finds the cases on which runs did differently.

use super::ranking::{NamedRun, Ranking};
use super::stratum::RANGE_ENDS;
use crate::corpus::CaseId;
use crate::report::{CaseEvidence, Metric};

/// The ranked cases on which any two runs differ, in any rate or in the root causes that they found.
pub fn differing_cases(runs: &[NamedRun], ranking: &Ranking) -> Vec<CaseId> {
    let (_, first) = runs[0];
    let is_ranked = |case: &&CaseEvidence| {
        ranking.strata.contains_key(&case.locked.stratum) && !ranking.left_out.contains_key(case.id)
    };
    let differs = |case: &&CaseEvidence| {
        let own = shares(case);
        runs.iter()
            .any(|(_, run)| shares(&run.cases[case.id]) != own)
    };
    let cases = first.cases.values().filter(is_ranked).filter(differs);
    cases.map(|case| case.id.clone()).collect()
}

/// Each rate of a case at both ends of its range, and how often each root cause was matched.
fn shares(case: &CaseEvidence) -> Vec<Option<f64>> {
    let rates = Metric::comparable()
        .flat_map(|metric| RANGE_ENDS.map(|view| metric.count_case(view, case).share()));
    let matches = case.match_counts().map(|(_, count)| count.share());
    rates.chain(matches).collect()
}
