//! The judge that a run's lock names, which checks the grader once every attempt has a result.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::execute::Event;
use super::plan::Plan;
use super::request::RunRequest;
use super::setup::make_text_executor;
use crate::base::error::InputError;
use crate::executor::Executor;
use crate::executor::judge::JudgeSettings;
use crate::isolate::config::Config;
use crate::isolate::sandbox::{Sandbox, interrupt_on_signals, interrupted};
use crate::ledger::{RulingSource, RunDir, Verification};
use crate::score::adjudicate::QuestionQueue;
use crate::score::adjudicate::judge::ask_model;
use crate::score::cases::LoadedCases;

/// A judge whose settings and sandbox were checked before anything was spent.
pub struct PlannedJudge {
    pub executor: Executor,
    pub sandbox: Sandbox,
}

impl PlannedJudge {
    /// Returns `None` if the request names no judge.
    pub fn new(
        request: &RunRequest,
        config: &Config,
        cases: &LoadedCases,
        outputs: &[&Path],
    ) -> Result<Option<Self>> {
        let Some(judge) = &request.judge else {
            return Ok(None);
        };
        if request.ceiling.run_usd.is_none() || request.ceiling.attempt_usd.is_none() {
            let error = InputError::new("--judge needs --max-cost and --max-attempt-cost");
            return Err(error
                .hint("they cover the attempts and the judge's calls together")
                .into());
        }
        let (executor, sandbox) =
            make_text_executor(&judge.executor, request, config, cases, outputs)?;
        Ok(Some(Self { executor, sandbox }))
    }
}

/// Puts the open questions of the lock's scope to its judge, with what the attempts have left of the
/// ceiling. Returns the run, and whether the judge did all that it was asked.
///
/// A shard or an incomplete run is not judged, since the scope is chosen from all the grades.
pub fn judge(
    run: RunDir,
    plan: &Plan,
    jobs: usize,
    on_event: &dyn Fn(Event),
) -> Result<(RunDir, bool)> {
    let Some(locked) = plan.lock.judge.as_ref().filter(|_| run.shard().is_none()) else {
        return Ok((run, true));
    };
    interrupt_on_signals()?;
    let history = run.history(Verification::ParseOnly, |_| {})?;
    if interrupted()
        || history
            .attempt_states()
            .any(|(.., state)| state.result().is_none())
    {
        return Ok((run, false));
    }
    let ceiling = &plan.lock.ceiling;
    let settings = JudgeSettings {
        executor: locked.executor.label(),
        max_cost: ceiling
            .run_usd
            .unwrap_or_default()
            .saturating_sub(history.committed(None)),
        max_call_cost: ceiling.attempt_usd.unwrap_or_default(),
        timeout: Duration::from_secs_f64(plan.lock.timeout_seconds),
        enforcer: plan.judge.as_ref().map(|judge| judge.sandbox.enforcer),
    };
    let mut queue = QuestionQueue::new(vec![run], locked.scope)?;
    let questions = queue.open_to(RulingSource::ModelLabelled).len();
    on_event(Event::JudgingStarted { questions });
    let config = &plan.runtimes.settings.config;
    let result = ask_model(&mut queue, settings, config, jobs, || {
        on_event(Event::QuestionEnded)
    })?;
    on_event(Event::Judged(&result));
    Ok((queue.runs.remove(0), result.is_success()))
}
