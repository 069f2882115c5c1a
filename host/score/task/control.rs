//! Tells a failure of the machine from a failure of an agent's work.
//!
//! What the work's trial printed only raises the question, since an agent can print anything. It is
//! settled by a control: the task's own baseline is run again, without the cache.

use std::sync::LazyLock;

use anyhow::Result;
use regex::bytes::Regex;

use crate::base::MIB;
use crate::check::oracle::CaseOracle;
use crate::corpus::oracle_spec::{OracleSpec, Runtime};
use crate::corpus::tree::Tree;
use crate::corpus::{Case, States};
use crate::isolate::sandbox::Workspace;
use crate::isolate::wasm::CheckResult;
use crate::runner::trial::Tally;
use crate::runner::{Cause, Outcome, Runtimes, SetupFailure, Trial};

/// With less free space than this for temporary files, any failure may be the disk's.
const LOW_DISK_BYTES: u64 = 256 * MIB;

static MACHINE_ERRORS: LazyLock<Regex> = LazyLock::new(|| {
    let errors = [
        "no space left|not enough space|quota exceeded|disk (?:is )?full|ENOSPC|EDQUOT",
        "cannot allocate memory|out ?of ?memory|MemoryError|ENOMEM|bad_alloc|memory allocation",
        "too many open files|EMFILE|temporarily unavailable|EAGAIN|cannot fork|can't start new thread",
        "input/output error|read-only file system|stale file handle|bus error|SIGKILL|\\bkilled\\b",
        "command not found|: not found|shared libraries|no such file or directory|ENOENT",
    ];
    Regex::new(&format!("(?i-u){}", errors.join("|"))).unwrap()
});

/// How the task's baseline behaved when the machine was known to work.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Control {
    outcome: Outcome,
    cause: Option<Cause>,
    totals: Tally,
    /// Compared only if the baseline does not hold, as one error may then hide another.
    shows_machine_error: bool,
    /// Whether that was seen by an earlier command.
    is_from_cache: bool,
}

/// Why an attempt cannot be judged now. It says nothing about the agent.
#[derive(Debug, thiserror::Error)]
pub enum MachineFailure {
    #[error("the task's own code no longer behaves as it did, so the machine has failed: {0}")]
    Baseline(String),
    #[error("a package registry is out of service: {0}")]
    Registry(String),
    #[error("the work cannot be judged in WebAssembly ({lack}), nor natively here: {why}")]
    NoNativeRun { lack: String, why: String },
}

/// One task's oracle, and the trees that it runs on.
#[derive(Clone)]
pub(super) struct TaskOracle<'a> {
    pub runtimes: &'a Runtimes,
    pub case: &'a Case,
    pub states: &'a States,
    pub oracle: CaseOracle<'a>,
}

impl Control {
    pub fn of(baseline: &Trial) -> Self {
        Self {
            outcome: baseline.outcome(),
            cause: baseline.cause(),
            totals: baseline.totals(),
            shows_machine_error: !baseline.holds() && shows_machine_error(baseline),
            is_from_cache: baseline.cached,
        }
    }

    /// Runs the oracle on an agent's tree, and returns a trial that the work is answerable for.
    pub fn run(&self, mut task: TaskOracle, work: &Tree) -> Result<Result<Trial, MachineFailure>> {
        let trial = task.oracle.run(work, 0)?;
        let spec = &task.oracle.spec;
        let needs_fresh_proof = self.is_from_cache && !shows_that_environment_works(&trial, spec);
        if !may_be_machines(&trial, spec) && !needs_fresh_proof {
            return Ok(Ok(trial));
        }
        task.oracle.use_cache = false;
        if let Some(failure) = self.check(&task, &trial)? {
            return Ok(Err(failure));
        }
        if !has_signs_of_machine(&trial) {
            return Ok(Ok(trial));
        }
        tracing::debug!("judging the work again, as the machine may have recovered meanwhile");
        let again = task.oracle.run(work, 0)?;
        Ok(outage(&again).map_or(Ok(again), Err))
    }

    /// Runs the baseline again. Its `setup` is run again only if the work's failed, so that a
    /// machine with no network can still judge work that needs none.
    fn check(&self, task: &TaskOracle, trial: &Trial) -> Result<Option<MachineFailure>> {
        tracing::debug!(cause = ?trial.cause(), "running the task's baseline as a control");
        if let Some(failure) = outage(trial) {
            return Ok(Some(failure));
        }
        let fixed = task.states.fixed.as_ref();
        let baseline = fixed.map_or(&task.states.candidate, |fix| &fix.tree);
        if SetupFailure::of(trial).is_some() {
            let tree = baseline.overlaid(&task.case.overlay)?;
            let error = task.runtimes.try_setup(&task.oracle.spec, &tree)?;
            return Ok(error.map(|error| MachineFailure::Registry(error.message)));
        }
        let now = task.oracle.run(baseline, 0)?;
        let control = Self {
            is_from_cache: self.is_from_cache,
            ..Self::of(&now)
        };
        Ok((control != *self).then(|| MachineFailure::Baseline(now.explanation())))
    }
}

fn outage(trial: &Trial) -> Option<MachineFailure> {
    let is_outage = SetupFailure::of(trial) == Some(SetupFailure::HostDown);
    is_outage.then(|| MachineFailure::Registry(trial.explanation()))
}

/// Whether an environment that was proven some time ago is seen to work still.
fn shows_that_environment_works(trial: &Trial, spec: &OracleSpec) -> bool {
    let shows_defect = |check: &CheckResult| spec.fail_to_pass.contains(&check.name);
    let others_pass = !spec.pass_to_pass.is_empty() && trial.failed().all(shows_defect);
    spec.environment.is_none() || trial.holds() || others_pass
}

/// Whether the trial needs a control. Checks that ran and failed in the ordinary way need none, and
/// WebAssembly depends on the machine only for its time and its packages.
fn may_be_machines(trial: &Trial, spec: &OracleSpec) -> bool {
    if spec.runtime != Runtime::Process && spec.build.is_none() {
        return matches!(trial.cause(), Some(Cause::Time | Cause::MissingToolchain));
    }
    !trial.holds()
        && (trial.cause().is_some() || trial.is_exit_status_only || has_signs_of_machine(trial))
}

pub(super) fn has_signs_of_machine(trial: &Trial) -> bool {
    let is_odd_end = matches!(
        trial.cause(),
        Some(Cause::Time | Cause::MissingToolchain | Cause::Crash)
    );
    is_odd_end || shows_machine_error(trial) || is_disk_low()
}

fn shows_machine_error(trial: &Trial) -> bool {
    let checks = trial.checks.iter().map(|check| &check.message);
    let mut messages = checks.chain(trial.error.iter().map(|error| &error.message));
    MACHINE_ERRORS.is_match(&trial.output)
        || messages.any(|message| MACHINE_ERRORS.is_match(message.as_bytes()))
}

fn is_disk_low() -> bool {
    rustix::fs::statvfs(Workspace::parent()).is_ok_and(|disk| {
        let has_no_inodes = disk.f_files > 0 && disk.f_favail < 1000;
        disk.f_bavail.saturating_mul(disk.f_frsize) < LOW_DISK_BYTES || has_no_inodes
    })
}
