//! The checks that a solution must pass, matched so that ids which vary do not fail it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::base::text::list_first_few;
use crate::check::oracle::check_ids::{family, test_name};
use crate::check::oracle::{CaseOracle, OracleFiles, Proof};
use crate::corpus::States;
use crate::isolate::wasm::CheckStatus;
use crate::runner::Trial;

/// The checks that ran in a task's baseline.
#[derive(Debug, Clone, Default)]
pub struct RequiredChecks {
    ids: Vec<String>,
    /// The families that were seen in two runs. A check of any other is only counted.
    steady: BTreeSet<String>,
}

impl RequiredChecks {
    pub fn of(
        oracle: &CaseOracle,
        proof: &Proof,
        baseline: &Trial,
        states: &States,
        files: &OracleFiles,
    ) -> Result<Self> {
        // With lists, a trial holds only if each listed test passed.
        if baseline.is_exit_status_only || proof.has_lists() {
            return Ok(Self::default());
        }
        let ran = baseline
            .checks_with_status(CheckStatus::Passed)
            .chain(baseline.failed());
        let mut ids: Vec<String> = ran.map(|check| check.name.clone()).collect();
        let mut steady = BTreeSet::new();
        let mut tree = &states.candidate;
        if let Some(fix) = &states.fixed {
            tree = &fix.tree;
            steady = families(proof.candidate());
            // A test that the reference brings in its own source is not asked of other solutions.
            let written = fix
                .patch
                .written()
                .filter_map(|path| tree.get(path)?.text());
            let written: Vec<&str> = written.collect();
            let tests: Vec<&str> = files.test_texts().map(|(_, text)| text).collect();
            ids.retain(|id| steady.contains(&family(id)) || !is_from_source(id, &written, &tests));
        }
        if ids.iter().any(|id| !steady.contains(&family(id))) {
            let again = oracle.run(tree, 1)?;
            // A run that ended otherwise shows nothing about ids, so it excuses none.
            let is_alike = again.checks.len() == baseline.checks.len();
            steady.extend(families(if is_alike { &again } else { baseline }));
        }
        Ok(Self { ids, steady })
    }

    /// Names the required checks that a trial did not pass. A check whose id is absent may be
    /// stood in for by a new one of its family.
    pub fn unmet_by(&self, trial: &Trial) -> Option<String> {
        let required: BTreeSet<&str> = self.ids.iter().map(String::as_str).collect();
        let mut passed = BTreeSet::new();
        let mut not_passed = BTreeSet::new();
        for check in &trial.checks {
            match check.status {
                CheckStatus::Passed => passed.insert(check.name.as_str()),
                _ => not_passed.insert(check.name.as_str()),
            };
        }
        let group = |id: &str| Some(family(id)).filter(|family| self.steady.contains(family));
        let mut spare: BTreeMap<Option<String>, usize> = BTreeMap::new();
        for id in passed.difference(&required) {
            *spare.entry(group(id)).or_default() += 1;
        }
        let mut missing = Vec::new();
        for id in required.difference(&passed) {
            match spare.get_mut(&group(id)) {
                Some(left) if *left > 0 && !not_passed.contains(id) => *left -= 1,
                _ => missing.push(id),
            }
        }
        (!missing.is_empty()).then(|| {
            format!(
                "these tests did not run and pass: {}",
                list_first_few(missing)
            )
        })
    }
}

fn families(trial: &Trial) -> BTreeSet<String> {
    let checks = trial.checks.iter();
    checks.map(|check| family(&check.name)).collect()
}

/// Whether a check is a documentation test, or a test that only the reference's source defines.
fn is_from_source(id: &str, source: &[&str], tests: &[&str]) -> bool {
    let name = test_name(id);
    let is_in = |texts: &[&str], words: &str| texts.iter().any(|text| text.contains(words));
    let function = name.rsplit('.').next().unwrap_or(name);
    let is_python_doctest = name.contains('.') && is_in(source, &format!("def {function}("));
    id.contains(" (line ")
        || (!is_in(tests, name) && (is_python_doctest || is_in(source, &format!("fn {name}("))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isolate::wasm::CheckResult;

    #[test]
    fn only_a_check_of_the_same_test_stands_in_for_an_absent_one() {
        let required = RequiredChecks {
            ids: ["a[0x1f]", "b", "title qwe"].map(String::from).into(),
            steady: ["a#", "b"].map(String::from).into(),
        };
        for (passed, skipped, is_met) in [
            ("a[0x2e],b,title rty", "", true),
            ("a[0x2e],a[0x3d],title rty", "", false),
            ("c,b,title rty", "", false),
            ("a[0x2e],b", "", false),
            ("a[0x2e],b,title rty", "a[0x1f]", false),
        ] {
            let passed = passed
                .split(',')
                .map(|id| CheckResult::new(id, CheckStatus::Passed, ""));
            let skipped = CheckResult::new(skipped, CheckStatus::Skipped, "");
            let trial = Trial {
                checks: passed.chain([skipped]).collect(),
                ..Trial::default()
            };
            assert_eq!(
                required.unmet_by(&trial).is_none(),
                is_met,
                "{:?}",
                trial.checks
            );
        }
    }
}
