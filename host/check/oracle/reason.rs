//! The ways in which a case can be broken, and what to do about each.

use serde::{Deserialize, Serialize};

use crate::base::error::InputError;
use crate::base::text::name_of;

/// A way in which a case can be broken. Reasons are listed in this order, and `docs/oracles.md`
/// explains each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    InvalidCase,
    BadPatch,
    BadSupport,
    FixEditsOracle,
    OverlayHidesChange,
    MissingToolchain,
    Unsupported,
    NoFix,
    DoesNotHold,
    WrongReason,
    NoChecks,
    SkippedChecks,
    ChecksDiffer,
    AlreadyHolds,
    NotExercised,
    CannotFail,
    FalseClaim,
    Unstable,
    ReadsText,
    NotIntroduced,
    DiffersFromNative,
}

/// One reason why a case is broken, and what to do about it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reason {
    pub code: Code,
    pub message: String,
    pub hint: String,
}

impl Reason {
    /// The code and the message, for listings other than that of `oracle check`.
    pub fn summary(&self) -> String {
        format!("{}: {}", name_of(&self.code), self.message)
    }
}

impl Code {
    /// A reason with this code and its usual hint.
    pub(super) fn because(self, message: impl Into<String>) -> Reason {
        Reason {
            code: self,
            message: message.into(),
            hint: self.hint().to_owned(),
        }
    }

    /// A reason that reports an error in the case's files, with the error's hint if it has one.
    pub(super) fn for_error(self, mut error: InputError) -> Reason {
        let hint = error.hint.take();
        Reason {
            code: self,
            message: error.to_string(),
            hint: hint.unwrap_or_else(|| self.hint().to_owned()),
        }
    }

    fn hint(self) -> &'static str {
        match self {
            Self::InvalidCase => "docs/cases.md describes the files of a case",
            Self::BadPatch => "make the diff again with `git diff --binary`",
            Self::BadSupport => {
                "list the tests' own files, directories or globs, from the root of the tree"
            }
            Self::FixEditsOracle => "move tests and their settings from the fix to private/oracle/",
            Self::OverlayHidesChange => "remove that file from private/oracle/, or rename it",
            Self::MissingToolchain => {
                "`evalbox doctor` shows what works here, and how to get the rest"
            }
            Self::Unsupported => "use `runtime = \"process\"`, or leave that test out of `tests`",
            Self::NoFix => "add private/fix.diff: the change that makes the oracle hold",
            Self::DoesNotHold => {
                "correct the fix or the test; `evalbox oracle run` shows the whole output"
            }
            Self::WrongReason => {
                "make a test fail on the defect itself; if the error is the defect, set `fails_by`"
            }
            Self::NoChecks => "point `tests` or `command` at tests that run",
            Self::SkippedChecks => {
                "make them run, or raise `allow_skipped` if they do not bear on the case"
            }
            Self::ChecksDiffer => "name and select the tests without regard to the code under test",
            Self::AlreadyHolds => "add a test that fails on the defect",
            Self::NotExercised => {
                "make the tests import the tree's own files; `paths` adds import roots"
            }
            Self::CannotFail => "add a test of what the change does",
            Self::FalseClaim => "correct `validation` in case.toml",
            Self::Unstable => "remove the tests' dependence on chance, order or timing",
            Self::DiffersFromNative => "use `runtime = \"process\"`, or leave those tests out",
            Self::ReadsText => "make the tests run the code, not search its source",
            Self::NotIntroduced => {
                "review the change that brought the defect; if this one was meant to fix it, \
                 write `introduced = \"unmet-goal\"`"
            }
        }
    }
}
