//! Derives, from a proof, the reasons why its case is broken. Each method finds one code.

use std::collections::{BTreeSet, HashSet};

use super::{CANDIDATE, CandidateResult, FIXED, Proof, ReferenceResult, partly_fixed};
use crate::base::text::{count, list_first_few};
use crate::check::oracle::check_ids::without_line;
use crate::check::oracle::reason::{Code, Reason};
use crate::check::oracle::test_lists::{TestResult, TestResults};
use crate::corpus::TreePath;
use crate::corpus::private::RootCause;
use crate::isolate::wasm::CheckStatus;
use crate::runner::trial::{Cause, Trial, unsupported_error};

impl Proof {
    /// Why the trials show the case to be broken. It is empty if they do not.
    pub fn reasons(&self) -> Vec<Reason> {
        // An oracle that could not run says nothing more about the case.
        if let Some(reason) = self.missing_toolchain().or_else(|| self.unsupported()) {
            return vec![reason];
        }
        let found = [
            self.no_fix(),
            self.does_not_hold(),
            self.wrong_reason(),
            self.no_checks(),
            self.skipped_checks(),
            self.checks_differ(),
            self.already_holds(),
            self.not_exercised(),
        ];
        found.into_iter().flatten().collect()
    }

    /// The candidate's trial, unless the case is clean and so has no defect.
    fn defective(&self) -> Option<&Trial> {
        (!self.is_clean).then(|| self.candidate())
    }

    /// The trials of the candidate and the fixed state, with their names.
    fn main_trials(&self) -> impl Iterator<Item = (&'static str, &Trial)> {
        let states = [CANDIDATE, FIXED].into_iter();
        states.filter_map(|state| Some((state, self.trials.get(state)?)))
    }

    fn main_trial_with(&self, cause: Cause) -> Option<(&'static str, &Trial)> {
        self.main_trials()
            .find(|(_, trial)| trial.cause() == Some(cause))
    }

    fn missing_toolchain(&self) -> Option<Reason> {
        let (_, trial) = self.main_trial_with(Cause::MissingToolchain)?;
        Some(Code::MissingToolchain.because(trial.explanation()))
    }

    fn unsupported(&self) -> Option<Reason> {
        let (state, complaint) = match self.main_trial_with(Cause::Unsupported) {
            Some((state, trial)) => (state, trial.explanation()),
            None => self.unsupported_outside_checks()?,
        };
        let message =
            format!("on the {state} state, {complaint}\nthe `process` runtime can run this");
        Some(Code::Unsupported.because(message))
    }

    /// Code can ask for a feature that WASI lacks outside any check, as when a module loads. That
    /// is taken for the cause if the reference does not hold, or if only the candidate asked for
    /// it and then did not load. Returns the state and a description.
    fn unsupported_outside_checks(&self) -> Option<(&'static str, String)> {
        let reference = self.reference()?;
        if !reference.holds() {
            let error = unsupported_error(&reference.notes)?;
            let complaint = format!("{error}\n{}", reference.explanation());
            return Some((self.reference_state(), complaint));
        }
        let candidate = self.defective()?;
        if candidate.cause() != Some(Cause::Load) {
            return None;
        }
        let error = unsupported_error(candidate.notes.difference(&reference.notes))?;
        Some((CANDIDATE, format!("{error}\n{}", candidate.explanation())))
    }

    fn no_fix(&self) -> Option<Reason> {
        let message = "the case has no fix, so nothing shows that the oracle can hold";
        (self.reference_result() == ReferenceResult::NoFix).then(|| Code::NoFix.because(message))
    }

    fn does_not_hold(&self) -> Option<Reason> {
        let reference = self.reference()?;
        if reference.holds() {
            let mut causes = self.root_causes.iter();
            return causes.find_map(|cause| self.own_fix_does_not_hold(cause));
        }
        // `no_checks` reports this.
        if reference.cause() == Some(Cause::Empty) {
            return None;
        }
        let state = self.reference_state();
        let message = format!("on the {state} state, {}", reference.explanation());
        Some(Code::DoesNotHold.because(message))
    }

    /// A root cause's own fix must make all of that cause's checks pass.
    fn own_fix_does_not_hold(&self, cause: &RootCause) -> Option<Reason> {
        let trial = self.trials.get(&partly_fixed(&cause.id))?;
        let results = TestResults::of(trial);
        let passes = |written: &str| {
            if self.has_lists() && results.check(written).is_some() {
                return results.get(written) == TestResult::Passed;
            }
            let checks = trial.checks.iter();
            let mut named = checks
                .filter(|check| names_check(written, &check.name))
                .peekable();
            named.peek().is_some() && named.all(|check| check.status == CheckStatus::Passed)
        };
        let failing = list_first_few(cause.checks.iter().filter(|written| !passes(written)));
        if failing.is_empty() {
            return None;
        }
        let id = &cause.id;
        let message = format!("the fix of `{id}` alone does not make {failing} pass");
        Some(Code::DoesNotHold.because(message))
    }

    fn wrong_reason(&self) -> Option<Reason> {
        let candidate = self.defective()?;
        let reference_cause = self.reference().and_then(Trial::cause);
        let message = match self.candidate_result() {
            CandidateResult::Holds => return None,
            CandidateResult::FailsAsDeclared => self.merely_slow(candidate)?,
            // `no_checks` and `does_not_hold` report these.
            CandidateResult::Error(Cause::Empty) => return None,
            CandidateResult::Error(cause) if reference_cause == Some(cause) => return None,
            CandidateResult::Error(_) => format!(
                "the candidate gave an error, not a failed test: {}",
                candidate.explanation()
            ),
            CandidateResult::Fails | CandidateResult::FailsUnexplained => {
                self.mismatch_with_root_causes(candidate)?
            }
        };
        Some(Code::WrongReason.because(message))
    }

    /// A timeout shows a hang only if the fix ends well within the limit.
    fn merely_slow(&self, candidate: &Trial) -> Option<String> {
        let (taken, allowed) = (self.reference()?.seconds, self.seconds_allowed);
        (candidate.cause() == Some(Cause::Time) && taken * 2 > allowed).then(|| {
            format!(
                "the candidate may only be slow, since the fixed state takes {taken} of the \
                 {allowed} seconds allowed; raise `limits.seconds`"
            )
        })
    }

    /// Describes how the checks that failed differ from those that the root causes name.
    fn mismatch_with_root_causes(&self, candidate: &Trial) -> Option<String> {
        let causes = &self.root_causes;
        let written: Vec<&String> = causes.iter().flat_map(|cause| &cause.checks).collect();
        let mut failed: Vec<&String> = candidate.failed().map(|check| &check.name).collect();
        let must_pass: HashSet<&String> = self.pass_to_pass.iter().collect();
        failed.retain(|id| self.fail_to_pass.is_empty() || !must_pass.contains(id));
        // Whole ids are looked up first, so that thousands of them are not compared in pairs.
        let whole: HashSet<&str> = written.iter().map(|name| name.as_str()).collect();
        let failed_ids: HashSet<&str> = failed.iter().map(|id| id.as_str()).collect();

        // A root cause that names no checks may account for any failure.
        if !causes.is_empty() && causes.iter().all(|cause| !cause.checks.is_empty()) {
            let is_named = |check: &str| {
                whole.contains(check) || written.iter().any(|name| names_check(name, check))
            };
            let unnamed = list_first_few(failed.iter().filter(|check| !is_named(check)));
            if !unnamed.is_empty() {
                return Some(format!(
                    "no root cause names {unnamed}, which failed on the candidate"
                ));
            }
        }
        let has_failed = |name: &str| {
            failed_ids.contains(name) || failed.iter().any(|check| names_check(name, check))
        };
        let not_failed = list_first_few(written.iter().filter(|name| !has_failed(name)));
        (!not_failed.is_empty()).then(|| {
            format!("a root cause names {not_failed}, which did not fail on the candidate")
        })
    }

    fn no_checks(&self) -> Option<Reason> {
        let (state, trial) = self.main_trial_with(Cause::Empty)?;
        Some(Code::NoChecks.because(if self.has_lists() {
            format!("on the {state} state, {}", trial.explanation())
        } else {
            format!("no test ran on the {state} state")
        }))
    }

    fn skipped_checks(&self) -> Option<Reason> {
        if self.has_lists() {
            return self.listed_test_is_skipped();
        }
        let allowed = self.allow_skipped;
        let (state, trial) = self
            .main_trials()
            .find(|(_, trial)| trial.count(CheckStatus::Skipped) > allowed)?;
        Some(Code::SkippedChecks.because(format!(
            "the {state} state skipped {}, and {allowed} may be: {}",
            count(trial.count(CheckStatus::Skipped), "test"),
            list_first_few(trial.checks_with_status(CheckStatus::Skipped).map(|check| &check.name)),
        )))
    }

    fn checks_differ(&self) -> Option<Reason> {
        let candidate = self.defective()?;
        let reference = self.reference()?;
        if self.has_lists() || candidate.cause().is_some() || reference.cause().is_some() {
            return None;
        }
        let before = checks_run(candidate);
        let mut after = checks_run(reference);
        // A check that fails, and is then marked as expected to fail, has not been fixed.
        for excused in reference.checks_with_status(CheckStatus::Xfailed) {
            if candidate.failed().any(|check| check.name == excused.name) {
                after.remove(&without_line(&excused.name));
            }
        }
        let mut differences = Vec::new();
        for (state, own, other) in [(CANDIDATE, &before, &after), (FIXED, &after, &before)] {
            let names = list_first_few(own.difference(other));
            if !names.is_empty() {
                differences.push(format!("only the {state} state ran {names}"));
            }
        }
        (!differences.is_empty()).then(|| Code::ChecksDiffer.because(differences.join("; ")))
    }

    fn already_holds(&self) -> Option<Reason> {
        if !self.fail_to_pass.is_empty() {
            return self.listed_test_passes();
        }
        let candidate = self.defective()?;
        if self.candidate_result() != CandidateResult::Holds {
            return None;
        }
        let passed = count(candidate.count(CheckStatus::Passed), "test");
        Some(Code::AlreadyHolds.because(format!(
            "the oracle holds on the candidate, where the defect should be: {passed} passed"
        )))
    }

    fn not_exercised(&self) -> Option<Reason> {
        let trials = || self.main_trials().map(|(_, trial)| trial);
        let was_opened =
            |path: &TreePath| trials().any(|trial| trial.opened.contains(path.as_str()));
        let ran_to_the_end = trials().any(|trial| trial.cause().is_none());
        if !ran_to_the_end || self.changed.is_empty() || self.changed.iter().any(was_opened) {
            return None;
        }
        let files = list_first_few(&self.changed);
        let message = format!("the oracle opened none of the changed files: {files}");
        Some(Code::NotExercised.because(message))
    }
}

/// The names of the checks that were not skipped.
fn checks_run(trial: &Trial) -> BTreeSet<String> {
    let checks = trial.checks.iter();
    checks
        .filter(|check| check.status != CheckStatus::Skipped)
        .map(|check| without_line(&check.name))
        .collect()
}

/// Whether a name in a root cause's `checks` means this check. It may leave out the check's
/// leading file or suite, and its trailing parameters or subtests.
pub fn names_check(written: &str, check: &str) -> bool {
    const SEPARATORS: [&str; 3] = ["::", "/", " > "];
    check.match_indices(written).any(|(start, _)| {
        let before = &check[..start];
        let after = &check[start + written.len()..];
        let starts_part = before.is_empty() || SEPARATORS.iter().any(|s| before.ends_with(s));
        let ends_part = after.is_empty()
            || after.starts_with('[')
            || SEPARATORS.iter().any(|s| after.starts_with(s));
        starts_part && ends_part
    })
}
