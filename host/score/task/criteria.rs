//! What the oracle must do on an agent's tree for the task to be solved.

use std::collections::BTreeSet;

use anyhow::Result;

use super::control::has_signs_of_machine;
use super::excused::ExcusedChecks;
use super::protected::ProtectedFiles;
use super::required::RequiredChecks;
use super::{Baseline, Interrupted, task_oracle};
use crate::base::text::{count, list_first_few};
use crate::check::oracle::{CandidateResult, OracleFiles, Role, Unjudgeable};
use crate::corpus::Case;
use crate::corpus::tree::Tree;
use crate::isolate::sandbox::interrupted;
use crate::isolate::wasm::CheckStatus;
use crate::runner::{Runtimes, Trial};

/// What the oracle must do on an agent's tree, besides holding. These catch code that ends the
/// tests early with a successful exit status.
#[derive(Debug, Clone)]
pub struct PassCriteria {
    /// The checks that must run and pass, if the runner names them.
    checks: RequiredChecks,
    /// With no reference and no lists, the checks that need not pass. All others must.
    excused: Option<ExcusedChecks>,
    /// How many checks must pass, if the runner gives only totals.
    min_passed: usize,
    /// How many subtests may be skipped or expected to fail.
    max_excused_subtests: usize,
    /// The line that the tests must print, if the runner gives only an exit status.
    closing_line: Option<String>,
    /// Whether the oracle holds with no work done.
    pub(super) seed_holds: bool,
    pub(super) baseline: Baseline,
    pub(super) protected: ProtectedFiles,
    /// The tests that were not seen to pass even on the reference, though its log lets them.
    may_be_unconfirmed: BTreeSet<String>,
    /// The seed's own trial, if that settles the verdict on work that changes nothing.
    pub(super) seed: Option<Trial>,
}

impl PassCriteria {
    /// Runs the oracle on the task's seed and reference, and takes the criteria from the baseline of
    /// that proof. The inner error says why the task cannot be judged here.
    pub fn for_task(runtimes: &Runtimes, case: &Case) -> Result<Result<Self, Unjudgeable>> {
        tracing::info!(case = ?case.path, "running the task's oracle on its starting tree and reference");
        let states = case.states()?;
        let oracle = task_oracle(runtimes, case, &states);
        let proof = oracle.prove_main_states()?;
        anyhow::ensure!(proof.holds_everywhere() || !interrupted(), Interrupted);
        let baseline = match proof.criteria_trial() {
            Ok(baseline) => baseline,
            Err(why) => return Ok(Err(why)),
        };
        let files = oracle.files(&states.candidate);
        let checks = RequiredChecks::of(&oracle, &proof, baseline, &states, &files)?;
        anyhow::ensure!(!interrupted(), Interrupted);
        let knows_checks = proof.reference().is_some() || proof.has_lists();
        let seed = proof.candidate();
        Ok(Ok(Self {
            checks,
            excused: (!knows_checks).then(|| ExcusedChecks::of(&oracle.spec, baseline, &files)),
            min_passed: baseline
                .tally
                .map_or(0, |tally| tally.passed + tally.failed),
            max_excused_subtests: baseline.excused_subtests(),
            closing_line: closing_line(baseline, case, &states.candidate, &files),
            seed_holds: proof.candidate_result() == CandidateResult::Holds,
            baseline: Baseline::of(baseline),
            protected: ProtectedFiles::of(case, &states, &files, baseline),
            may_be_unconfirmed: baseline.unconfirmed.clone(),
            seed: (!seed.holds() && !has_signs_of_machine(seed)).then(|| Trial {
                output: Vec::new(),
                ..seed.clone()
            }),
        }))
    }

    /// [`PassCriteria::for_task`], with the inner error as text.
    pub fn of(runtimes: &Runtimes, case: &Case) -> Result<Result<Self, String>> {
        Ok(Self::for_task(runtimes, case)?.map_err(|why| why.to_string()))
    }

    /// The tests that the log of a trial lets pass, and that were seen to pass only on the reference.
    pub(super) fn newly_unconfirmed<'a>(
        &'a self,
        trial: &'a Trial,
    ) -> impl Iterator<Item = &'a String> {
        trial.unconfirmed.difference(&self.may_be_unconfirmed)
    }

    /// Describes the first criterion that a trial does not meet.
    pub(super) fn unmet_by(&self, trial: &Trial) -> Option<String> {
        if !trial.holds() {
            return Some(trial.explanation());
        }
        let unconfirmed = list_first_few(self.newly_unconfirmed(trial));
        if !unconfirmed.is_empty() {
            return Some(format!(
                "the test runner was not seen to pass {unconfirmed}"
            ));
        }
        let unmet = self.checks.unmet_by(trial);
        if let Some(why) = unmet.or_else(|| self.excused.as_ref()?.unmet_by(trial)) {
            return Some(why);
        }
        if trial.excused_subtests() > self.max_excused_subtests {
            return Some("subtests were skipped that must run and pass".into());
        }
        let total = match trial.tally {
            Some(tally) => tally.passed,
            None if trial.is_exit_status_only => 0,
            None => trial.count(CheckStatus::Passed),
        };
        if total < self.min_passed {
            let total = count(total, "test");
            return Some(format!("{total} passed, and {} must", self.min_passed));
        }
        let line = self.closing_line.as_ref()?;
        let is_printed = String::from_utf8_lossy(&trial.output).contains(line);
        (!is_printed).then(|| format!("the tests ended without saying `{line}`"))
    }
}

/// The last line of a passing trial that gives only an exit status. It is used only if it is spelt
/// out in a file that the agent cannot change, and so comes from the tests.
fn closing_line(baseline: &Trial, case: &Case, seed: &Tree, files: &OracleFiles) -> Option<String> {
    if !baseline.holds() || !baseline.is_exit_status_only || baseline.tally.is_some() {
        return None;
    }
    let output = String::from_utf8_lossy(&baseline.output);
    let line = output.trim().lines().next_back()?.trim();
    let is_from_tests = seed
        .iter()
        .chain(case.overlay.iter())
        .filter(|(_, entry)| entry.has_text(|text| text.contains(line)))
        .any(|(path, _)| !case.brief.may_edit(path) || files.role(path) == Role::Oracle);
    is_from_tests.then(|| line.to_owned())
}
