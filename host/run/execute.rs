//! Carrying out a plan: every attempt that has no result yet, a few at a time.

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::desk::{Desk, Ticket};
use super::grading::{self, Gradebook, Marker, Markers};
use super::plan::Plan;
use crate::attempt::answer::Answer;
use crate::attempt::payload::Payload;
use crate::attempt::task::{Left, Task};
use crate::attempt::{self, Allowance, Called};
use crate::base::FORMAT;
use crate::base::executor::Adapter;
use crate::base::parallel::try_map;
use crate::base::problem::Problem;
use crate::base::shard::Shard;
use crate::base::text::head;
use crate::corpus::public::Kind;
use crate::corpus::{Case, patch};
use crate::ledger::lock::Lock;
use crate::ledger::{
    AttemptId, Checks, Ended, Failure, FailureKind, RunDir, Slot, Split, Status, Work,
};
use crate::solve::{Interrupted, admit};

const FIRST_WAIT_SECONDS: f64 = 1.0;
const LONGEST_WAIT_SECONDS: f64 = 120.0;

/// How this process goes about the run. None of it is in the lock.
#[derive(Default)]
pub struct Conduct {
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
    desk: Desk<'a>,
    markers: Markers<'a>,
    grades: Gradebook<'a>,
    tell: &'a (dyn Fn(Event) + Sync),
}

/// Starts or resumes the run in `out`.
pub fn execute(
    plan: &Plan,
    out: &Path,
    conduct: &Conduct,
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
            return Err(Problem::in_file(out, format!("holds shard {shard}"))
                .hint("give --shard to go on with it")
                .into());
        }
        (None, None) => {}
    }
    let history = run.history(Checks::Seals, |_| {})?;
    let begun = Lock {
        ceiling: history.ceiling.clone(),
        ..run.lock.clone()
    };
    plan.must_resume(begun, conduct.amend_ceiling, out)?;
    let own = run.lock.cases_of(conduct.shard);
    let is_due = |attempt: &AttemptId, slot: &Slot| {
        own.contains(attempt.case.as_str()) && is_due(slot, &run.lock, conduct)
    };
    tell(Event::Begun(
        history
            .slots()
            .filter(|(attempt, _, slot)| is_due(attempt, slot))
            .count(),
    ));
    let markers = Markers::new(&plan.material, &plan.graders, &plan.runtimes);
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
        desk: Desk::open(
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
        while !runner.desk.is_stopped() {
            let Some(attempt) = queue.lock().unwrap().next() else {
                break;
            };
            if is_due(&attempt, &runner.desk.slot(&attempt)) {
                runner
                    .attempt(&attempt)
                    .inspect_err(|error| runner.desk.fail(error))?;
            }
        }
        anyhow::Ok(())
    });
    let closed = runner.desk.close();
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
fn is_due(slot: &Slot, lock: &Lock, conduct: &Conduct) -> bool {
    match slot.result() {
        None => true,
        Some(Status::Spawn | Status::Crashed | Status::Timeout) => {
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
        if let Marker::Task(Err(why)) = &marker {
            self.desk.pass_over(format!(
                "`{}` was not tried, as {}",
                attempt.case,
                head(why, 1000)
            ));
            return Ok(());
        }
        for retries in 0.. {
            let Some(ticket) = self.desk.admit(attempt)? else {
                break;
            };
            let (ended, failure) = self.call(&ticket, &payload, &case)?;
            let wait = failure
                .filter(|_| retries < self.plan.lock.retries)
                .and_then(|failure| back_off(&failure, retries));
            self.desk.settle(&ticket, &ended, wait)?;
            if let Some(answer) = ended
                .work
                .or(ended.stdout)
                .filter(|_| ended.status == Status::Completed)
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

    /// A failure of ours ends the try as `interrupted`, with what it is known to have spent.
    fn call(
        &self,
        ticket: &Ticket,
        payload: &Payload,
        case: &Case,
    ) -> Result<(Ended, Option<Failure>)> {
        let mut ended = ticket.interrupted("");
        let allowance = Allowance {
            timeout: Duration::from_secs_f64(self.plan.lock.timeout_seconds),
            reservation: ticket.reservation,
        };
        let made = match case.brief.kind {
            Kind::Review => self.review(payload, allowance, &mut ended),
            Kind::Task => self.task(payload, case, allowance, &mut ended),
        };
        let error = match made {
            Ok(failure) => {
                ended.status = failure
                    .as_ref()
                    .map_or(Status::Completed, |failure| failure.status);
                ended.kind = failure.as_ref().and_then(|failure| failure.kind);
                ended.detail = failure
                    .iter()
                    .map(|failure| failure.detail.as_str())
                    .collect();
                return Ok((ended, failure));
            }
            Err(error) => error,
        };
        ended.detail = format!("evalbox failed: {error:#}");
        self.desk.fail(&error);
        // If even this cannot be written, the next run finds the try open and charges it.
        let _ = self.desk.settle(ticket, &ended, None);
        Err(error)
    }

    fn review(
        &self,
        payload: &Payload,
        allowance: Allowance,
        ended: &mut Ended,
    ) -> Result<Option<Failure>> {
        let called =
            attempt::call::<Answer>(&self.plan.sandbox, &self.plan.executor, payload, allowance)?;
        let result = self.store(called, ended)?;
        ended.verdict = result.as_ref().ok().map(|answer| answer.verdict);
        Ok(result.err())
    }

    fn task(
        &self,
        payload: &Payload,
        case: &Case,
        allowance: Allowance,
        ended: &mut Ended,
    ) -> Result<Option<Failure>> {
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
            .filter(|_| executor.spec.adapter == Adapter::Reference);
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
        let Left { tree, transcript } = match self.store(task.attempt()?, ended)? {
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

    fn store<T>(&self, called: Called<T>, ended: &mut Ended) -> Result<Result<T, Failure>> {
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
fn back_off(failure: &Failure, retries: u32) -> Option<Duration> {
    failure.kind.filter(|kind| kind.is_transient())?;
    let seconds = failure
        .retry_after_seconds
        .unwrap_or(FIRST_WAIT_SECONDS * 2f64.powi(retries as i32));
    Some(Duration::from_secs_f64(
        seconds.clamp(0.0, LONGEST_WAIT_SECONDS),
    ))
}
