//! From the trials of a case's states to the reasons why it is broken. Nothing runs here.

use std::collections::{BTreeMap, BTreeSet};

use super::reason::{Code, Reason};
use crate::base::text::{count, some_of};
use crate::corpus::TreePath;
use crate::corpus::oracle_spec::{FailsBy, OracleSpec};
use crate::corpus::private::RootCause;
use crate::isolate::wasm::CheckStatus;
use crate::runner::trial::{Cause, Outcome, Trial, lacking};

pub const CANDIDATE: &str = "candidate";
pub const FIXED: &str = "fixed";
pub const BASE: &str = "base";

/// The name of the state that has one root cause's own fix.
pub fn partly_fixed(cause: &str) -> String {
    format!("{FIXED}:{cause}")
}

pub struct Proof<'a> {
    pub spec: &'a OracleSpec,
    pub is_clean: bool,
    pub causes: &'a [RootCause],
    /// The changed files that the oracle could have opened.
    pub changed: &'a BTreeSet<TreePath>,
    /// By state. The candidate is always there.
    pub trials: &'a BTreeMap<String, Trial>,
}

/// Whether the trial's error is the one that the case declares to be its defect.
pub fn fails_as_declared(spec: &OracleSpec, trial: &Trial) -> bool {
    matches!(
        (spec.fails_by, trial.cause()),
        (Some(FailsBy::Load), Some(Cause::Load)) | (Some(FailsBy::Fuel), Some(Cause::Fuel))
    )
}

/// Whether a name in a root cause's `checks` means this check. It may leave out
/// the check's leading file or suite, and its trailing parameters or subtests.
pub fn names(written: &str, check: &str) -> bool {
    check.match_indices(written).any(|(start, _)| {
        let (before, after) = (&check[..start], &check[start + written.len()..]);
        (before.is_empty() || ["::", "/", " > "].iter().any(|end| before.ends_with(end)))
            && (after.is_empty()
                || ["[", "::", "/", " > "]
                    .iter()
                    .any(|next| after.starts_with(next)))
    })
}

impl Proof<'_> {
    pub fn reasons(&self) -> Vec<Reason> {
        // What we could not run says nothing more about the case.
        if let Some(reason) = self.cannot_run() {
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

    fn candidate(&self) -> &Trial {
        &self.trials[CANDIDATE]
    }

    /// The state on which the oracle must hold.
    fn good(&self) -> Option<(&'static str, &Trial)> {
        let state = if self.is_clean { CANDIDATE } else { FIXED };
        Some((state, self.trials.get(state)?))
    }

    /// The candidate, where it must fail.
    fn bad(&self) -> Option<&Trial> {
        (!self.is_clean).then(|| self.candidate())
    }

    fn main_trials(&self) -> impl Iterator<Item = (&'static str, &Trial)> {
        let states = [CANDIDATE, FIXED].into_iter();
        states.filter_map(|state| Some((state, self.trials.get(state)?)))
    }

    fn with_cause(&self, cause: Cause) -> Option<(&'static str, &Trial)> {
        self.main_trials()
            .find(|(_, trial)| trial.cause() == Some(cause))
    }

    fn cannot_run(&self) -> Option<Reason> {
        if let Some((_, trial)) = self.with_cause(Cause::MissingToolchain) {
            return Some(Code::MissingToolchain.because(trial.complaint()));
        }
        let (state, complaint) = match self.with_cause(Cause::Unsupported) {
            Some((state, trial)) => (state, trial.complaint()),
            None => self.lacked_outside_checks()?,
        };
        let message =
            format!("on the {state} state, {complaint}\nthe `process` runtime can run this");
        Some(Code::Unsupported.because(message))
    }

    /// A want that no check was seen to have, as when a module loads, is to blame if the good
    /// state does not hold, or if only the candidate had it and could not be loaded.
    fn lacked_outside_checks(&self) -> Option<(&'static str, String)> {
        let (state, good) = self.good()?;
        let (state, trial, fault) = if good.holds() {
            let bad = self.bad().filter(|bad| bad.cause() == Some(Cause::Load))?;
            (CANDIDATE, bad, lacking(bad.notes.difference(&good.notes))?)
        } else {
            (state, good, lacking(&good.notes)?)
        };
        Some((state, format!("{fault}\n{}", trial.complaint())))
    }

    fn no_fix(&self) -> Option<Reason> {
        let message = "the case has no fix, so nothing shows that the oracle can hold";
        self.good().is_none().then(|| Code::NoFix.because(message))
    }

    fn does_not_hold(&self) -> Option<Reason> {
        let (state, good) = self.good()?;
        if good.cause() == Some(Cause::Empty) {
            return None;
        }
        if !good.holds() {
            let message = format!("on the {state} state, {}", good.complaint());
            return Some(Code::DoesNotHold.because(message));
        }
        self.causes.iter().find_map(|cause| {
            let trial = self.trials.get(&partly_fixed(&cause.id))?;
            let turned = |written: &&String| {
                let named = trial
                    .checks
                    .iter()
                    .filter(|check| names(written, &check.name));
                let statuses: Vec<_> = named.map(|check| check.status).collect();
                !statuses.is_empty() && statuses.iter().all(|&status| status == CheckStatus::Passed)
            };
            let left = some_of(cause.checks.iter().filter(|written| !turned(written)));
            let message = format!("the fix of `{}` alone does not make {left} pass", cause.id);
            (!left.is_empty()).then(|| Code::DoesNotHold.because(message))
        })
    }

    fn wrong_reason(&self) -> Option<Reason> {
        let bad = self
            .bad()
            .filter(|bad| !fails_as_declared(self.spec, bad))?;
        let shared = self
            .good()
            .is_some_and(|(_, good)| good.cause() == bad.cause());
        let message = match bad.outcome() {
            Outcome::Holds => return None,
            Outcome::Error if shared || bad.cause() == Some(Cause::Empty) => return None,
            Outcome::Error => format!(
                "the candidate gave an error, not a failed check: {}",
                bad.complaint()
            ),
            Outcome::Fails => self.misnamed(bad)?,
        };
        Some(Code::WrongReason.because(message))
    }

    fn misnamed(&self, bad: &Trial) -> Option<String> {
        let named = || self.causes.iter().flat_map(|cause| &cause.checks);
        let unfailed = some_of(named().filter(|name| !bad.failed().any(|c| names(name, &c.name))));
        let unnamed = bad
            .failed()
            .filter(|c| !named().any(|name| names(name, &c.name)));
        let unnamed = some_of(unnamed.map(|check| &check.name));
        // A root cause that names no checks may account for any.
        let all_named = !self.causes.is_empty() && self.causes.iter().all(|c| !c.checks.is_empty());
        if all_named && !unnamed.is_empty() {
            Some(format!(
                "no root cause names {unnamed}, which failed on the candidate"
            ))
        } else if !unfailed.is_empty() {
            Some(format!(
                "a root cause names {unfailed}, which did not fail on the candidate"
            ))
        } else {
            None
        }
    }

    fn no_checks(&self) -> Option<Reason> {
        let (state, _) = self.with_cause(Cause::Empty)?;
        Some(Code::NoChecks.because(format!("no check ran on the {state} state")))
    }

    fn skipped_checks(&self) -> Option<Reason> {
        let allowed = self.spec.allow_skipped;
        let mut trials = self.main_trials();
        let (state, trial) =
            trials.find(|(_, trial)| trial.count(CheckStatus::Skipped) > allowed)?;
        Some(Code::SkippedChecks.because(format!(
            "the {state} state skipped {}, and {allowed} may be: {}",
            count(trial.count(CheckStatus::Skipped), "check"),
            some_of(trial.with(CheckStatus::Skipped).map(|check| &check.name)),
        )))
    }

    fn checks_differ(&self) -> Option<Reason> {
        let (bad, (_, good)) = self.bad().zip(self.good())?;
        if bad.fault.is_some() || good.fault.is_some() {
            return None;
        }
        fn ran(trial: &Trial) -> BTreeSet<&str> {
            let ran = trial
                .checks
                .iter()
                .filter(|check| check.status != CheckStatus::Skipped);
            ran.map(|check| check.name.as_str()).collect()
        }
        // A check that fails and is then excused has not been fixed.
        let excused = |name: &&str| bad.failed().any(|check| check.name == *name);
        let (before, mut after) = (ran(bad), ran(good));
        for name in good
            .with(CheckStatus::Xfailed)
            .map(|c| c.name.as_str())
            .filter(excused)
        {
            after.remove(name);
        }
        let sides = [(CANDIDATE, &before, &after), (FIXED, &after, &before)];
        let only = sides.into_iter().filter_map(|(state, these, others)| {
            let names = some_of(these.difference(others));
            (!names.is_empty()).then(|| format!("only the {state} state ran {names}"))
        });
        let message = only.collect::<Vec<_>>().join("; ");
        (!message.is_empty()).then(|| Code::ChecksDiffer.because(message))
    }

    fn already_holds(&self) -> Option<Reason> {
        let passed = count(
            self.bad()
                .filter(|bad| bad.holds())?
                .count(CheckStatus::Passed),
            "check",
        );
        let message = format!(
            "the oracle holds on the candidate, where the defect should be: {passed} passed"
        );
        Some(Code::AlreadyHolds.because(message))
    }

    fn not_exercised(&self) -> Option<Reason> {
        let trials = || self.main_trials().map(|(_, trial)| trial);
        let opened = |path: &TreePath| trials().any(|trial| trial.opened.contains(path.as_str()));
        let ran_whole = trials().any(|trial| trial.fault.is_none());
        (ran_whole && !self.changed.is_empty() && !self.changed.iter().any(opened)).then(|| {
            let files = some_of(self.changed);
            Code::NotExercised.because(format!(
                "the oracle opened none of the changed files: {files}"
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_written_name_matches_whole_parts_only() {
        let table = [
            ("test_a", "tests/t.py::test_a", true),
            ("test_a", "tests/t.py::Suite::test_a[1-2]", true),
            ("t.py::test_a", "tests/t.py::test_a", true),
            ("TestA", "TestA/empty", true),
            ("adds", "a.test.js::cart > adds", true),
            ("test_a", "tests/t.py::test_ab", false),
            ("a", "tests/t.py::test_a", false),
        ];
        for (written, check, expected) in table {
            assert_eq!(super::names(written, check), expected, "{written} {check}");
        }
    }
}
