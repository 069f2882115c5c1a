//! Why a fix gives no case.

use serde::{Deserialize, Serialize};

use crate::author::prove::{Obstacle, Problem};
use crate::base::text::head;

const MAX_DETAIL_BYTES: usize = 1000;

/// `docs/mining.md` explains each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    NoTests,
    NoSource,
    Unusable,
    TooLarge,
    NoEnvironment,
    DoesNotRun,
    NoFailingTest,
    NotAFix,
    NeverPassed,
    TooOld,
    BrokenCommits,
    Shallow,
    FixDoesNotApply,
    NotIntroduced,
    OutsideChange,
    Revert,
    Deliberate,
    InDependency,
    Hindsight,
    UnclearFault,
    Duplicate,
    NoCleanChange,
    Unsound,
    Audit,
    Removed,
}

impl Reason {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::NoTests => "the commit edits no test that evalbox can run",
            Self::NoSource => "the commit edits only tests, or no code",
            Self::Unusable => "no case can be made of the commit's files",
            Self::TooLarge => "the change has more lines than --max-lines",
            Self::NoEnvironment => "what the tests need could not be installed",
            Self::DoesNotRun => "the tests do not run at the fix",
            Self::NoFailingTest => "no test fails before the fix and passes after it",
            Self::NotAFix => {
                "nothing shows that the commit fixes a defect; --fix takes it as a fix"
            }
            Self::NeverPassed => "the defect is as old as the tests can tell",
            Self::TooOld => "the defect is older than --max-age; a larger one finds more, slowly",
            Self::BrokenCommits => "commits that do not build hide where the defect came in",
            Self::Shallow => "the clone's history ends too soon",
            Self::FixDoesNotApply => "the fix cannot be carried back to the change",
            Self::NotIntroduced => "the tests first run at a change that only moved the defect",
            Self::OutsideChange => "no lines of the change could be shown to hold the defect",
            Self::Revert => "the change is a revert, which only brings an older defect back",
            Self::Deliberate => "the change's own tests ask for what the fix takes back",
            Self::InDependency => "the defect lies in how a newly added package behaves",
            Self::Hindsight => "the defect shows only with something that came after the change",
            Self::UnclearFault => "the fix does not show which lines of the change are wrong",
            Self::Duplicate => "another case has the same defect in the same change",
            Self::NoCleanChange => "no change of like size and age could be proven clean",
            Self::Unsound => "the case failed the oracle check",
            Self::Audit => "the case failed the audit",
            Self::Removed => "the case was mined earlier, and has been removed",
        }
    }

    /// Whether the cause may lie with the machine or the clone, so that a later run tries again.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::NoEnvironment | Self::Shallow)
    }

    pub fn skip(self, detail: impl Into<String>) -> Skip {
        Skip {
            reason: self,
            detail: head(&detail.into(), MAX_DETAIL_BYTES),
        }
    }

    pub fn because(self, detail: impl Into<String>) -> Stop {
        Stop::Skip(self.skip(detail))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Skip {
    pub reason: Reason,
    pub detail: String,
}

impl Skip {
    pub fn of_problem(problem: &Problem) -> Self {
        let reason = match problem.obstacle {
            Obstacle::NoTests => Reason::NoTests,
            Obstacle::NoEnvironment => Reason::NoEnvironment,
            Obstacle::DoesNotHold => Reason::DoesNotRun,
            Obstacle::NoEvidence | Obstacle::AlreadyHolds => Reason::NoFailingTest,
        };
        let detail = head(&problem.message, MAX_DETAIL_BYTES);
        Self { reason, detail }
    }
}

/// Why the work on a case ends early.
#[derive(Debug)]
pub enum Stop {
    Skip(Skip),
    /// evalbox or its machine failed, which says nothing about the commit.
    Failure(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failure(error.into())
    }
}

/// Separates a skip, which is a result, from a failure.
pub fn settle<T>(result: Result<T, Stop>) -> anyhow::Result<Result<T, Skip>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Skip(skip)) => Ok(Err(skip)),
        Err(Stop::Failure(error)) => Err(error),
    }
}
