//! Decides whether an agent solved its task. The hidden oracle runs on a clean copy of the seed,
//! with the agent's changes that count.

mod control;
mod criteria;
mod dependencies;
mod excused;
mod filter;
mod forgery;
mod native_run;
mod official;
mod protected;
mod redirects;
mod required;
mod stored_checks;

use std::collections::BTreeSet;

use anyhow::Result;

pub use self::control::MachineFailure;
use self::control::{Control, TaskOracle};
pub use self::criteria::PassCriteria;
pub use self::filter::keep_counted_changes;
use self::forgery::BaselineOutput;
use crate::base::text::{head, list_first_few};
use crate::check::oracle::CaseOracle;
use crate::check::syntax::grammar;
use crate::corpus::public::Forbidden;
use crate::corpus::tree::Tree;
use crate::corpus::{Case, States, TreePath};
use crate::isolate::sandbox::interrupted;
use crate::ledger::{Flag, Solution};
use crate::runner::{Runtimes, Trial};

/// Raise this when the same work gets another grade, or more is stored of it, so that `regrade` judges it again.
pub const RULES_REVISION: u32 = 2;
const MAX_REASON_BYTES: usize = 2000;
/// At most this many of an agent's files are watched, to see whether the tests load them.
const MAX_WATCHED: usize = 500;

/// The user stopped evalbox while an oracle ran, so its trial says nothing about the agent.
#[derive(Debug, thiserror::Error)]
#[error("evalbox was told to stop")]
pub struct Interrupted;

/// What the oracle did on the task's reference, or with none on its seed.
#[derive(Debug, Clone)]
struct Baseline {
    control: Control,
    output: BaselineOutput,
    test_ids: Vec<String>,
}

impl Baseline {
    fn of(trial: &Trial) -> Self {
        Self {
            control: Control::of(trial),
            output: BaselineOutput::of(trial),
            test_ids: trial
                .checks
                .iter()
                .map(|check| check.name.clone())
                .collect(),
        }
    }
}

/// What an agent left.
pub struct WorkTrees<'a> {
    /// The seed with the changes that count.
    pub counted: &'a Tree,
    /// The same with those that a benchmark's own rules count, if the task has such rules.
    pub whole: &'a Tree,
    /// How many changes are not in `counted`.
    pub left_out: usize,
}

impl PassCriteria {
    /// Judges an agent's work. The inner error means that it could not be judged now.
    pub fn judge(
        &self,
        runtimes: &Runtimes,
        case: &Case,
        work: &WorkTrees,
    ) -> Result<Result<Solution, MachineFailure>> {
        let states = case.states()?;
        let run = |tree: &Tree, watched: &BTreeSet<TreePath>| {
            self.run_oracle(runtimes, case, &states, tree, watched)
        };
        let extra = official::extra_changes(case, work);
        let on_whole = (!extra.is_empty()).then(|| run(work.whole, &extra));
        let on_whole = match on_whole.transpose()?.transpose() {
            Ok(trial) => trial,
            Err(failure) => return Ok(Err(failure)),
        };
        let known = match &on_whole {
            Some(trial) if official::is_unaffected(trial, work, &extra) => Some(trial),
            _ => self
                .seed
                .as_ref()
                .filter(|_| *work.counted == states.candidate),
        };
        let trial = match known {
            Some(trial) => trial.clone(),
            None => match run(work.counted, &BTreeSet::new())? {
                Ok(trial) => trial,
                Err(failure) => return Ok(Err(failure)),
            },
        };
        let mut solution = self.solution(case, &states, work.counted, &trial);
        solution.left_out = work.left_out;
        if case.expect.has_official_rules() {
            let trials = official::Trials {
                on_whole: on_whole.as_ref().unwrap_or(&trial),
                on_counted: &trial,
                has_unconfirmed: self.newly_unconfirmed(&trial).next().is_some(),
            };
            let is_empty = *work.whole == states.candidate;
            solution.official = Some(official::verdict(&trials, is_empty, solution.solved));
        }
        let Solution {
            solved, left_out, ..
        } = solution;
        tracing::debug!(case = ?case.path, solved, left_out, "judged an agent's work");
        Ok(Ok(solution))
    }

    /// Runs the oracle on an agent's tree. The trial also says which of `watched` were opened.
    fn run_oracle(
        &self,
        runtimes: &Runtimes,
        case: &Case,
        states: &States,
        tree: &Tree,
        watched: &BTreeSet<TreePath>,
    ) -> Result<Result<Trial, MachineFailure>> {
        let changed = states.candidate.differences(tree).into_iter();
        let unparsed = changed.filter(|path| grammar(path).is_none());
        let watched = unparsed.take(MAX_WATCHED).chain(watched).cloned().collect();
        let oracle = TaskOracle {
            runtimes,
            case,
            states,
            oracle: task_oracle(runtimes, case, states).watching(watched),
        };
        // Work that breaks a rule is unsolved whatever state the machine is in.
        let trial = match forbidden_change(case, &states.candidate, tree) {
            Some(_) => Ok(oracle.oracle.run(tree, 0)?),
            None => match self.baseline.control.run(oracle.clone(), tree)? {
                Ok(trial) => {
                    native_run::deciding_trial(&oracle, &self.baseline.test_ids, tree, trial)?
                }
                failure => failure,
            },
        };
        anyhow::ensure!(
            trial.as_ref().is_ok_and(Trial::holds) || !interrupted(),
            Interrupted
        );
        Ok(trial)
    }

    /// The verdict that a trial of `tree` gives, if no change was left out.
    fn solution(&self, case: &Case, states: &States, tree: &Tree, trial: &Trial) -> Solution {
        let forbidden = forbidden_change(case, &states.candidate, tree);
        let failure = forbidden.or_else(|| self.unmet_by(trial));
        let altered = self.protected.altered_in(trial, &states.candidate, tree);
        let failure = failure.or_else(|| {
            (self.protected.is_certain && !altered.is_empty()).then(|| {
                let names = list_first_few(altered.iter().copied());
                format!("the oracle's files were changed while the tests ran: {names}")
            })
        });
        let mut flags = self.flags(case, states, tree, trial);
        flags.extend(forgery::altered_flags(&altered));
        let mut reason = match &failure {
            Some(why) => head(why, MAX_REASON_BYTES),
            None => "the oracle holds".into(),
        };
        if native_run::stood_in(case, trial) {
            reason += "\nthe work was judged natively, as WebAssembly could not settle it";
        }
        Solution {
            solved: failure.is_none(),
            reason,
            left_out: 0,
            seed_holds: self.seed_holds,
            flags,
            toolchain: trial.toolchain.clone(),
            official: None,
            checks: Some(stored_checks::of(trial)),
        }
    }

    fn flags(&self, case: &Case, states: &States, tree: &Tree, trial: &Trial) -> Vec<Flag> {
        let spec = case.expect.oracle.as_ref();
        let task = forgery::Task {
            seed: &states.candidate,
            reference: states.fixed.as_ref().map(|fix| &fix.tree),
            hidden: &case.overlay,
            support: &self.protected.paths,
            opened: &trial.opened,
            results: spec.and_then(|spec| Some(spec.results.as_ref()?.normalized())),
            baseline: &self.baseline.output,
        };
        forgery::flags(&task, tree, task.baseline.is_cut_short_in(trial))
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
        let names = list_first_few(added);
        format!("it adds a dependency, which the task forbids: {names}")
    })
}
