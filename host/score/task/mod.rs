//! Decides whether an agent solved its task. The hidden oracle runs on a clean copy of the seed,
//! with the agent's changes that count.

mod criteria;
mod dependencies;
mod filter;

use anyhow::Result;

pub use self::criteria::PassCriteria;
pub use self::filter::admit;
use crate::base::text::{head, some_of};
use crate::check::oracle::CaseOracle;
use crate::corpus::public::Forbidden;
use crate::corpus::tree::Tree;
use crate::corpus::{Case, States};
use crate::isolate::sandbox::interrupted;
use crate::ledger::Solution;
use crate::runner::Runtimes;

const MAX_REASON_BYTES: usize = 2000;

/// The user stopped evalbox while an oracle ran, so its trial says nothing about the agent.
#[derive(Debug, thiserror::Error)]
#[error("evalbox was told to stop")]
pub struct Interrupted;

impl PassCriteria {
    /// Judges an agent's work. `tree` is the seed with the changes that count, and `left_out` is the
    /// number of those that do not.
    ///
    /// Any error of the oracle's is the agent's doing, since the same oracle has just run on the
    /// task's own trees.
    pub fn judge(
        &self,
        runtimes: &Runtimes,
        case: &Case,
        tree: &Tree,
        left_out: usize,
    ) -> Result<Solution> {
        let states = case.states()?;
        let trial = task_oracle(runtimes, case, &states).run(tree, 0)?;
        anyhow::ensure!(trial.holds() || !interrupted(), Interrupted);
        let failure =
            forbidden_change(case, &states.candidate, tree).or_else(|| self.unmet_by(&trial));
        let solved = failure.is_none();
        tracing::debug!(case = ?case.path, solved, left_out, "judged an agent's work");
        Ok(Solution {
            solved,
            reason: match failure {
                Some(why) => head(&why, MAX_REASON_BYTES),
                None => "the oracle holds".into(),
            },
            left_out,
            seed_holds: self.seed_holds,
            toolchain: trial.toolchain,
        })
    }
}

fn task_oracle<'a>(runtimes: &'a Runtimes, case: &'a Case, states: &'a States) -> CaseOracle<'a> {
    CaseOracle::new(runtimes, case, states).expect("a task with no oracle is not run")
}

/// Describes a change from the seed that the task's `forbid` rules out.
fn forbidden_change(case: &Case, seed: &Tree, tree: &Tree) -> Option<String> {
    if !case.brief.forbid.contains(&Forbidden::NewDeps) {
        return None;
    }
    let added = dependencies::added(seed, tree);
    (!added.is_empty()).then(|| {
        let names = some_of(added);
        format!("it adds a dependency, which the task forbids: {names}")
    })
}
