//! What the trials say of `fail_to_pass` and `pass_to_pass`. That both pass on the reference needs
//! no rule here, since a trial holds only if they do.

use super::{BASE, CANDIDATE, Proof};
use crate::base::text::list_first_few;
use crate::check::oracle::reason::{Code, Reason};
use crate::check::oracle::test_lists::{TestResult, TestResults, TestsOfFix};
use crate::corpus::patch::Patch;
use crate::runner::trial::{Cause, Trial};

impl Proof {
    pub fn has_lists(&self) -> bool {
        !self.fail_to_pass.is_empty() || !self.pass_to_pass.is_empty()
    }

    /// The state on which `fail_to_pass` must fail, and its trial.
    fn before(&self) -> Option<(&'static str, &Trial)> {
        let state = if self.is_clean { BASE } else { CANDIDATE };
        Some((state, self.trials.get(state)?))
    }

    /// Reports the tests of `fail_to_pass` that pass where the defect should be.
    pub(super) fn listed_test_passes(&self) -> Option<Reason> {
        let (state, trial) = self.before()?;
        let passed = with_result(&self.fail_to_pass, trial, TestResult::Passed);
        // Which tests end before a crash or a timeout is a matter of timing. A benchmark's own lists
        // cannot be mended here, and tell right from wrong as long as one of the tests fails.
        let is_timing = matches!(trial.cause(), Some(Cause::Crash | Cause::Time));
        let is_excused =
            (is_timing || self.has_official_lists) && passed.len() < self.fail_to_pass.len();
        (!passed.is_empty() && !is_excused).then(|| Reason {
            code: Code::AlreadyHolds,
            message: format!(
                "`fail_to_pass` lists {}, which passed on the {state} state",
                list_first_few(passed)
            ),
            hint: "move them to `pass_to_pass`, and list a test that fails on the defect".into(),
        })
    }

    /// Reports the tests of `fail_to_pass` that were skipped, and so did not fail.
    pub(super) fn listed_test_is_skipped(&self) -> Option<Reason> {
        let (state, trial) = self.before()?;
        let skipped = with_result(&self.fail_to_pass, trial, TestResult::Skipped);
        (!skipped.is_empty()).then(|| Reason {
            code: Code::SkippedChecks,
            message: format!(
                "`fail_to_pass` lists {}, which the {state} state skipped",
                list_first_few(skipped)
            ),
            hint: "make them run, or take them off the list".into(),
        })
    }

    /// Reports the listed tests that the candidate lacks because the fix itself defines them.
    pub fn listed_test_comes_with(&self, fix: &Patch) -> Option<Reason> {
        let own = TestsOfFix::of(fix);
        let listed = self.fail_to_pass.iter().chain(&self.pass_to_pass);
        let absent = with_result(listed, self.candidate(), TestResult::Absent);
        let names = list_first_few(absent.into_iter().filter(|id| own.has(id)));
        (!names.is_empty()).then(|| {
            Code::FixEditsOracle.because(format!("the fix itself defines the listed {names}"))
        })
    }

    /// Warns of the tests that a benchmark wrongly lists as failing before the fix.
    pub fn official_list_warning(&self) -> Option<String> {
        let (state, trial) = self.before().filter(|_| self.has_official_lists)?;
        let names = list_first_few(with_result(&self.fail_to_pass, trial, TestResult::Passed));
        (!names.is_empty())
            .then(|| format!("`fail_to_pass` lists {names}, which passed on the {state} state"))
    }

    /// Warns of the tests of `fail_to_pass` whose passes only the log vouches for.
    pub fn unconfirmed_warning(&self) -> Option<String> {
        let unconfirmed = &self.reference()?.unconfirmed;
        let names = self.fail_to_pass.iter();
        let names = list_first_few(names.filter(|name| unconfirmed.contains(*name)));
        (!names.is_empty()).then(|| {
            format!(
                "the test runner was not seen to pass {names}, so a printed line could fake that"
            )
        })
    }

    /// Warns of the tests of `pass_to_pass` that fail where the defect is. If that is the only list,
    /// some of them must.
    pub fn mislisted_warning(&self) -> Option<String> {
        let (state, trial) = self.before()?;
        let failed = with_result(&self.pass_to_pass, trial, TestResult::Failed);
        (!failed.is_empty() && !self.fail_to_pass.is_empty()).then(|| {
            format!(
                "`pass_to_pass` lists {}, which failed on the {state} state",
                list_first_few(failed)
            )
        })
    }
}

fn with_result<'a>(
    ids: impl IntoIterator<Item = &'a String>,
    trial: &Trial,
    result: TestResult,
) -> Vec<&'a String> {
    let results = TestResults::of(trial);
    let ids = ids.into_iter();
    ids.filter(|id| results.get(id) == result).collect()
}
