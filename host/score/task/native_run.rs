//! Judges work natively where WebAssembly might give it the wrong verdict.
//!
//! The task was proven in WebAssembly on its own code. An agent's code may need something else, such
//! as a thread, or may behave differently under the guest's interpreter than under the one that the
//! agent worked with.

use anyhow::Result;

use super::control::{MachineFailure, TaskOracle, has_signs_of_machine};
use crate::corpus::Case;
use crate::corpus::oracle_spec::Runtime;
use crate::corpus::tree::Tree;
use crate::runner::trial::unsupported_error;
use crate::runner::{Cause, Trial};

/// Returns the trial that decides about `work`, given its trial in the task's own runtime.
/// `known_ids` are the ids of the baseline's tests.
pub(super) fn deciding_trial(
    task: &TaskOracle,
    known_ids: &[String],
    work: &Tree,
    trial: Trial,
) -> Result<Result<Trial, MachineFailure>> {
    let spec = &task.oracle.spec;
    if spec.runtime == Runtime::Process {
        return Ok(Ok(trial));
    }
    if trial.holds() {
        return Ok(Ok(native_failure(task, known_ids, work)?.unwrap_or(trial)));
    }
    let lack = match trial.cause() {
        Some(Cause::Unsupported) => trial.error.clone(),
        // A file that does not load leaves its note outside any check.
        Some(Cause::Load) => unsupported_error(&trial.notes),
        _ => None,
    };
    // Only an oracle with a `command` says how its tests run natively.
    if lack.is_none() && spec.command.is_none() {
        return Ok(Ok(trial));
    }
    tracing::debug!(cause = ?trial.cause(), "judging the work natively");
    let native = task.oracle.run_natively(work, known_ids)?;
    let (native, lack) = match (native, lack) {
        (Some(native), _) if native.holds() => return Ok(Ok(native)),
        (_, None) => return Ok(Ok(trial)),
        (None, Some(lack)) => return Ok(Err(cannot_judge(&lack, "its oracle has no native form"))),
        (Some(native), Some(lack)) => (native, lack),
    };
    // A native failure counts only if the task's own code is seen to work natively here.
    let control = match &task.states.fixed {
        Some(fix) => task
            .oracle
            .run_natively(&fix.tree, known_ids)?
            .filter(|it| !it.holds()),
        None => Some(native.clone()).filter(|it| it.error.is_some()),
    };
    Ok(match control {
        Some(broken) => Err(cannot_judge(&lack, &broken.explanation())),
        None => Ok(native),
    })
}

/// The native trial of work that passed in WebAssembly, if that shows it to be wrong. The guest's
/// interpreter may have a function that the environment's lacks.
fn native_failure(task: &TaskOracle, known_ids: &[String], work: &Tree) -> Result<Option<Trial>> {
    let reference = task.states.fixed.as_ref().map(|fix| &fix.tree);
    let Some(reference) = reference.filter(|it| *it != work && task.case.environment.is_some())
    else {
        return Ok(None);
    };
    let native = task.oracle.run_natively(work, known_ids)?;
    let Some(failed) = native.filter(|it| !it.holds() && !has_signs_of_machine(it)) else {
        return Ok(None);
    };
    let control = task.oracle.run_natively(reference, known_ids)?;
    Ok(control.is_some_and(|it| it.holds()).then_some(failed))
}

/// Whether `trial` is a native one of a case that runs in WebAssembly.
pub(super) fn stood_in(case: &Case, trial: &Trial) -> bool {
    let runtime = case.expect.oracle.as_ref().map(|spec| spec.runtime);
    matches!(runtime, Some(Runtime::Python | Runtime::Javascript))
        && trial.exit.is_some()
        && trial.fuel.is_none()
}

fn cannot_judge(lack: &impl ToString, why: &str) -> MachineFailure {
    MachineFailure::NoNativeRun {
        lack: lack.to_string(),
        why: why.to_owned(),
    }
}
