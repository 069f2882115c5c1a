//! Carrying out a plan: every attempt that has no result yet, a few at a time.

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::plan::Plan;
use super::scheduler::{AdmittedTry, Scheduler};
use crate::base::FORMAT;
use crate::base::error::InputError;
use crate::base::parallel::try_map;
use crate::base::text::head;
use crate::corpus::public::Kind;
use crate::corpus::{Case, patch};
use crate::executor;
use crate::executor::protocol::answer::Answer;
use crate::executor::protocol::payload::Payload;
use crate::executor::task::{AgentOutput, Task};
use crate::executor::{CallLimits, CallResult};
use crate::ledger::lock::Lock;
use crate::ledger::shard::Shard;
use crate::ledger::{
    AttemptId, AttemptState, AttemptStatus, Ended, ExecutorFailure, FailureKind, RunDir, Split,
    Verification, Work,
};
use crate::score::grading;
use crate::score::grading::{CaseScorer, Gradebook, Scorers};
use crate::score::task::{Interrupted, admit};

const FIRST_WAIT_SECONDS: f64 = 1.0;
const LONGEST_WAIT_SECONDS: f64 = 120.0;

/// How this process goes about the run. None of it is in the lock.
#[derive(Default)]
pub struct RunOptions {
    pub jobs: usize,
    pub retry_failed: bool,
    pub amend_ceiling: bool,
    pub shard: Option<Shard>,
}

pub enum Event<'a> {
    /// This many attempts are still to be made.
    Begun(usize),
    /// With a wait, the attempt will be tried again.
    Ended(&'a Ended, Option<Duration>),
}

struct Runner<'a> {
    plan: &'a Plan,
    run: &'a RunDir,
    scheduler: Scheduler<'a>,
    markers: Scorers<'a>,
    grades: Gradebook<'a>,
    tell: &'a (dyn Fn(Event) + Sync),
}

/// Starts or resumes the run in `out`.
pub fn execute(
    plan: &Plan,
    out: &Path,
    conduct: &RunOptions,
    tell: &(dyn Fn(Event) + Sync),
) -> Result<RunDir> {
    let mut run = RunDir::claim(out, Some(&plan.lock))?;
    match (conduct.shard, run.shard()) {
        (Some(shard), _) => run.split_as(Split {
            format: FORMAT,
            of: shard.of,
            shard: Some(shard),
        })?,
        (None, Some(shard)) => {
            return Err(InputError::in_file(out, format!("holds shard {shard}"))
                .hint("give --shard to go on with it")
                .into());
        }
        (None, None) => {}
    }
    let history = run.history(Verification::Seals, |_| {})?;
    let begun = Lock {
        ceiling: history.ceiling.clone(),
        ..run.lock.clone()
    };
    plan.must_resume(begun, conduct.amend_ceiling, out)?;
    let own = run.lock.cases_of(conduct.shard);
    let is_due = |attempt: &AttemptId, slot: &AttemptState| {
        own.contains(&attempt.case) && is_due(slot, &run.lock, conduct)
    };
    tell(Event::Begun(
        history
            .slots()
            .filter(|(attempt, _, slot)| is_due(attempt, slot))
            .count(),
    ));
    let markers = Scorers::new(&plan.material, &plan.graders, &plan.runtimes);
    plan.material.keep_in(&run)?;
    let grades = Gradebook::open(
        &run,
        &history,
        &grading::grading(&run, &markers, conduct.jobs)?,
    )?;
    grades.catch_up(&history, &markers, conduct.jobs)?;
    grades.adopt(Default::default())?;
    let runner = Runner {
        plan,
        run: &run,
        markers,
        grades,
        scheduler: Scheduler::open(
            &run.lock,
            run.append_to(run.own_ledger())?,
            history,
            &plan.lock.ceiling,
            conduct.shard,
        )?,
        tell,
    };
    let queue = Mutex::new(schedule(&run.lock));
    let worked = try_map(&vec![(); conduct.jobs], conduct.jobs, |()| {
        while !runner.scheduler.is_stopped() {
            let Some(attempt) = queue.lock().unwrap().next() else {
                break;
            };
            if is_due(&attempt, &runner.scheduler.slot(&attempt)) {
                runner
                    .attempt(&attempt)
                    .inspect_err(|error| runner.scheduler.fail(error))?;
            }
        }
        anyhow::Ok(())
    });
    let closed = runner.scheduler.close();
    worked.and(closed)?;
    drop((queue, own));
    Ok(run)
}

/// One round of all cases at a time, so that a run that stops early has treated them alike.
fn schedule(lock: &Lock) -> impl Iterator<Item = AttemptId> + Send {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(lock.seed);
    (1..=lock.runs).flat_map(move |repeat| {
        let mut cases: Vec<_> = lock.cases.keys().collect();
        cases.shuffle(&mut random);
        cases.into_iter().map(move |case| AttemptId {
            case: case.clone(),
            repeat,
        })
    })
}

/// What the executor wrote is its answer, however bad, and is never asked for again.
fn is_due(slot: &AttemptState, lock: &Lock, conduct: &RunOptions) -> bool {
    match slot.result() {
        None => true,
        Some(AttemptStatus::Spawn | AttemptStatus::Crashed | AttemptStatus::Timeout) => {
            conduct.retry_failed
                || (slot.kind.is_some_and(FailureKind::is_transient) && slot.tries <= lock.retries)
        }
        Some(_) => false,
    }
}

impl Runner<'_> {
    fn attempt(&self, attempt: &AttemptId) -> Result<()> {
        match self.try_until_ended(attempt) {
            // What has no grade gets one when the run goes on.
            Err(error) if error.is::<Interrupted>() => Ok(()),
            other => other,
        }
    }

    fn try_until_ended(&self, attempt: &AttemptId) -> Result<()> {
        let (payload, case, marker) = self.markers.load(&attempt.case)?;
        if let CaseScorer::Task(Err(why)) = &marker {
            self.scheduler.skip_unjudgeable(format!(
                "`{}` was not tried, as {}",
                attempt.case,
                head(why, 1000)
            ));
            return Ok(());
        }
        for retries in 0.. {
            let Some(admitted) = self.scheduler.admit(attempt)? else {
                break;
            };
            let mut ended = admitted.interrupted();
            let failure = match self.call(&admitted, &payload, &case, &mut ended) {
                Ok(failure) => failure,
                Err(error) => {
                    ended.detail = format!("evalbox failed: {error:#}");
                    self.scheduler.fail(&error);
                    // If even this cannot be written, the next run finds the try open and charges it.
                    let _ = self.scheduler.settle(admitted, &ended, None);
                    return Err(error);
                }
            };
            let wait = failure
                .filter(|_| retries < self.plan.lock.retries)
                .and_then(|failure| back_off(&failure, retries));
            self.scheduler.settle(admitted, &ended, wait)?;
            if let Some(answer) = ended
                .work
                .or(ended.stdout)
                .filter(|_| ended.status == AttemptStatus::Completed)
            {
                self.grades.add(
                    &self
                        .markers
                        .grade(self.run, &case, &marker, attempt, answer)?,
                )?;
            }
            (self.tell)(Event::Ended(&ended, wait));
            if wait.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// Calls the executor, and fills in `ended` with as much as becomes known.
    fn call(
        &self,
        admitted: &AdmittedTry,
        payload: &Payload,
        case: &Case,
        ended: &mut Ended,
    ) -> Result<Option<ExecutorFailure>> {
        let limits = CallLimits {
            timeout: Duration::from_secs_f64(self.plan.lock.timeout_seconds),
            reservation: admitted.allowance,
        };
        let failure = match case.brief.kind {
            Kind::Review => self.review(payload, limits, ended)?,
            Kind::Task => self.task(payload, case, limits, ended)?,
        };
        match &failure {
            None => ended.status = AttemptStatus::Completed,
            Some(failure) => {
                ended.status = failure.status;
                ended.kind = failure.kind;
                ended.detail.clone_from(&failure.detail);
            }
        }
        Ok(failure)
    }

    fn review(
        &self,
        payload: &Payload,
        allowance: CallLimits,
        ended: &mut Ended,
    ) -> Result<Option<ExecutorFailure>> {
        let called =
            executor::call::<Answer>(&self.plan.sandbox, &self.plan.executor, payload, allowance)?;
        let result = self.store(called, ended)?;
        ended.verdict = result.as_ref().ok().map(|answer| answer.verdict);
        Ok(result.err())
    }

    fn task(
        &self,
        payload: &Payload,
        case: &Case,
        allowance: CallLimits,
        ended: &mut Ended,
    ) -> Result<Option<ExecutorFailure>> {
        let (
            Plan {
                sandbox,
                executor,
                developer,
                ..
            },
            states,
        ) = (self.plan, case.states()?);
        // The reference control finds its work done, and it is then read and judged as any agent's is.
        let done = states
            .fixed
            .as_ref()
            .filter(|_| executor.adapter.is_reference());
        let done = done.map(|fix| Payload {
            request: payload.request.clone(),
            tree: fix.tree.clone(),
        });
        let task = Task {
            sandbox,
            agent: executor,
            developer: developer.as_ref(),
            payload: done.as_ref().unwrap_or(payload),
            conversation: case.expect.conversation.as_ref(),
            allowance,
        };
        let AgentOutput { tree, transcript } = match self.store(task.attempt()?, ended)? {
            Ok(left) => left,
            Err(failure) => return Ok(Some(failure)),
        };
        let (tree, left_out) = admit(case, &states, &tree);
        let diff = self.run.store(&patch::between(&states.candidate, &tree))?;
        ended.work = Some(self.run.store_json(&Work {
            diff,
            left_out,
            transcript,
        })?);
        Ok(None)
    }

    fn store<T>(
        &self,
        called: CallResult<T>,
        ended: &mut Ended,
    ) -> Result<Result<T, ExecutorFailure>> {
        (ended.spend, ended.refused_hosts) = (called.spend, called.refused_hosts);
        ended.duration_ms = Some(called.duration.as_millis() as u64);
        (ended.stdout, ended.stderr) = (
            self.run.store(&called.stdout)?,
            self.run.store(&called.stderr)?,
        );
        Ok(called.result)
    }
}

/// How long to wait before trying again; nothing if the failure will not pass by itself.
fn back_off(failure: &ExecutorFailure, retries: u32) -> Option<Duration> {
    failure.kind.filter(|kind| kind.is_transient())?;
    let seconds = failure
        .retry_after_seconds
        .unwrap_or(FIRST_WAIT_SECONDS * 2f64.powi(retries as i32));
    Some(Duration::from_secs_f64(
        seconds.clamp(0.0, LONGEST_WAIT_SECONDS),
    ))
}
