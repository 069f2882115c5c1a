//! Did an agent solve its task? The hidden oracle judges the changes that count, on a clean tree.

mod dependencies;
mod filter;

use std::collections::BTreeSet;

use anyhow::Result;

pub use self::filter::admit;
use crate::base::command::Command;
use crate::base::text::{count, head, some_of};
use crate::check::oracle::run_tree;
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::public::Forbidden;
use crate::corpus::tree::Tree;
use crate::corpus::{Case, States};
use crate::isolate::wasm::CheckStatus;
use crate::ledger::Solution;
use crate::runner::{Cause, Runtimes, Trial};

/// What the oracle must do on an agent's tree, beyond holding.
#[derive(Debug, Clone)]
pub struct PassCriteria {
    /// Each of these must run and pass.
    checks: BTreeSet<String>,
    /// At least so many must pass, where the runner gives only totals.
    passes: usize,
    /// The words with which the tests' own code ends a good run, where they give nothing else.
    sign_off: Option<String>,
    seed_holds: bool,
}

/// The case's oracle, made to name its tests where that is possible.
fn naming(spec: &OracleSpec) -> OracleSpec {
    let command = match &spec.command {
        Some(Command::Line(line)) if line.contains("go test") => Some(Command::Line(format!(
            "export GOFLAGS=\"$GOFLAGS -v\"; {line}"
        ))),
        other => other.clone(),
    };
    OracleSpec {
        command,
        ..spec.clone()
    }
}

fn run(runtimes: &Runtimes, case: &Case, states: &States, tree: &Tree) -> Result<Trial> {
    let spec = naming(
        case.expect
            .oracle
            .as_ref()
            .expect("a task with no oracle is not run"),
    );
    let trial = run_tree(runtimes, case, states, &spec, tree)?;
    // An oracle that Ctrl-C cut short says nothing of the agent.
    anyhow::ensure!(
        trial.holds() || !crate::isolate::sandbox::interrupted(),
        Interrupted
    );
    Ok(trial)
}

#[derive(Debug, thiserror::Error)]
#[error("evalbox was told to stop")]
pub struct Interrupted;

impl PassCriteria {
    /// Set by the reference, or with none by the seed. The inner error says why the task cannot be judged here.
    pub fn of(runtimes: &Runtimes, case: &Case) -> Result<Result<Self, String>> {
        let states = case.states()?;
        let seed = run(runtimes, case, &states, &states.candidate)?;
        let reference = states
            .fixed
            .as_ref()
            .map(|fix| run(runtimes, case, &states, &fix.tree))
            .transpose()?;
        match &reference {
            Some(trial) if !trial.holds() => {
                return Ok(Err(format!(
                    "its oracle does not hold on its reference: {}",
                    trial.complaint()
                )));
            }
            None if seed.cause().is_some_and(|cause| cause != Cause::Load) => {
                return Ok(Err(format!(
                    "its oracle does not run: {}",
                    seed.complaint()
                )));
            }
            _ => {}
        }
        let model = reference.as_ref().unwrap_or(&seed);
        let named = model
            .checks
            .iter()
            .filter(|check| matches!(check.status, CheckStatus::Passed | CheckStatus::Failed));
        let output = String::from_utf8_lossy(&model.output);
        let is_oracles = |line: &&str| {
            let own = states
                .candidate
                .iter()
                .filter(|(path, _)| !case.brief.may_edit(path))
                .chain(case.overlay.iter());
            own.filter_map(|(_, entry)| entry.text())
                .any(|text| text.contains(line))
        };
        let last = output
            .trim()
            .lines()
            .next_back()
            .map(str::trim)
            .filter(|_| model.holds() && model.bare && model.tally.is_none());
        Ok(Ok(Self {
            checks: named
                .filter(|_| !model.bare)
                .map(|check| check.name.clone())
                .collect(),
            passes: model.tally.map_or(0, |tally| tally.passed + tally.failed),
            sign_off: last.filter(is_oracles).map(str::to_owned),
            seed_holds: seed.holds(),
        }))
    }

    /// `tree` is the seed with the changes that count. Any error of the oracle's on it is the agent's doing,
    /// since the same oracle has just run on the case's own trees.
    pub fn judge(
        &self,
        runtimes: &Runtimes,
        case: &Case,
        tree: &Tree,
        left_out: usize,
    ) -> Result<Solution> {
        let states = case.states()?;
        let trial = run(runtimes, case, &states, tree)?;
        let passed: BTreeSet<_> = trial
            .with(CheckStatus::Passed)
            .map(|check| &check.name)
            .collect();
        let unpassed = some_of(self.checks.iter().filter(|name| !passed.contains(name)));
        let added = dependencies::added(&states.candidate, tree);
        let total = trial
            .tally
            .map_or(if trial.bare { 0 } else { passed.len() }, |tally| {
                tally.passed
            });
        let fault = if case.brief.forbid.contains(&Forbidden::NewDeps) && !added.is_empty() {
            Some(format!(
                "it adds a dependency, which the task forbids: {}",
                some_of(added)
            ))
        } else if !trial.holds() {
            Some(trial.complaint())
        } else if !unpassed.is_empty() {
            Some(format!("these checks did not run and pass: {unpassed}"))
        } else if total < self.passes {
            Some(format!(
                "{} passed, and {} must",
                count(total, "check"),
                self.passes
            ))
        } else {
            let unsaid = self
                .sign_off
                .as_ref()
                .filter(|words| !String::from_utf8_lossy(&trial.output).contains(*words));
            unsaid.map(|words| format!("the tests ended without saying `{words}`"))
        };
        Ok(Solution {
            solved: fault.is_none(),
            reason: fault.map_or("the oracle holds".into(), |why| head(&why, 2000)),
            left_out,
            seed_holds: self.seed_holds,
            toolchain: trial.toolchain,
        })
    }
}
