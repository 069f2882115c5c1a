//! Carrying out a plan: every attempt that has no result yet, a few at a time.

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::desk::{Desk, Ticket};
use super::grading::{self, Gradebook};
use super::plan::Plan;
use crate::attempt::answer::Answer;
use crate::attempt::payload::Payload;
use crate::attempt::{self, Allowance, Called};
use crate::base::parallel::try_map;
use crate::ledger::lock::Lock;
use crate::ledger::{AttemptId, Checks, Ended, Failure, FailureKind, RunDir, Slot, Status};

const FIRST_WAIT_SECONDS: f64 = 1.0;
const LONGEST_WAIT_SECONDS: f64 = 120.0;

/// How this process goes about the run. None of it is in the lock.
pub struct Conduct {
    pub jobs: usize,
    pub retry_failed: bool,
    pub amend_ceiling: bool,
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
    let run = RunDir::claim(out, Some(&plan.lock))?;
    let history = run.history(Checks::Seals, |_| {})?;
    let ceiling = if conduct.amend_ceiling {
        &plan.lock.ceiling
    } else {
        &history.ceiling
    };
    plan.must_obey(
        &Lock {
            ceiling: ceiling.clone(),
            ..run.lock.clone()
        },
        out,
    )?;
    let is_due = |slot: &Slot| is_due(slot, &run.lock, conduct);
    tell(Event::Begun(
        history.slots().filter(|(.., slot)| is_due(slot)).count(),
    ));
    let Plan {
        material, graders, ..
    } = plan;
    material.keep_in(&run)?;
    let grades = Gradebook::open(
        &run,
        &history,
        &grading::grading(&run, material, graders, conduct.jobs)?,
    )?;
    grades.catch_up(&history, material, graders, conduct.jobs)?;
    grades.adopt(Default::default())?;
    let runner = Runner {
        plan,
        run: &run,
        grades,
        desk: Desk::open(
            &run.lock,
            run.append_to(run.ledger_path())?,
            history,
            &plan.lock.ceiling,
        )?,
        tell,
    };
    let queue = Mutex::new(schedule(&run.lock));
    let worked = try_map(&vec![(); conduct.jobs], conduct.jobs, |()| {
        while !runner.desk.is_stopped() {
            let Some(attempt) = queue.lock().unwrap().next() else {
                break;
            };
            if is_due(&runner.desk.slot(&attempt)) {
                runner
                    .attempt(&attempt)
                    .inspect_err(|error| runner.desk.fail(error))?;
            }
        }
        anyhow::Ok(())
    });
    let closed = runner.desk.close();
    worked.and(closed)?;
    drop(queue);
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
        let Plan {
            material,
            graders,
            lock,
            ..
        } = self.plan;
        let (payload, _, rubric) = material.rubric(&attempt.case, graders)?;
        for retries in 0.. {
            let Some(ticket) = self.desk.admit(attempt)? else {
                break;
            };
            let (ended, result) = self.call(&ticket, &payload)?;
            let wait = result
                .as_ref()
                .err()
                .filter(|_| retries < lock.retries)
                .and_then(|failure| back_off(failure, retries));
            self.desk.settle(&ticket, &ended, wait)?;
            if let (Ok(answer), Some(stdout)) = (&result, ended.stdout) {
                self.grades
                    .add(&grading::grade(&rubric, attempt, stdout, answer))?;
            }
            (self.tell)(Event::Ended(&ended, wait));
            if wait.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// A failure of ours ends the try as `interrupted`, with what it is known to have spent.
    fn call(&self, ticket: &Ticket, payload: &Payload) -> Result<(Ended, Result<Answer, Failure>)> {
        let allowance = Allowance {
            timeout: Duration::from_secs_f64(self.plan.lock.timeout_seconds),
            reservation: ticket.reservation,
        };
        let (error, spend) =
            match attempt::call(&self.plan.sandbox, &self.plan.executor, payload, allowance) {
                Ok(called) => match self.store(ticket, &called) {
                    Ok(ended) => return Ok((ended, called.result)),
                    Err(error) => (error, Some(called.spend)),
                },
                Err(error) => (error, None),
            };
        let mut ended = ticket.interrupted(&format!("evalbox failed: {error:#}"));
        ended.spend = spend.unwrap_or(ended.spend);
        self.desk.fail(&error);
        // If even this cannot be written, the next run finds the try open and charges it.
        let _ = self.desk.settle(ticket, &ended, None);
        Err(error)
    }

    fn store(&self, ticket: &Ticket, called: &Called<Answer>) -> Result<Ended> {
        let failure = called.result.as_ref().err();
        Ok(Ended {
            attempt: ticket.attempt.clone(),
            try_number: ticket.try_number,
            status: failure.map_or(Status::Completed, |failure| failure.status),
            kind: failure.and_then(|failure| failure.kind),
            detail: failure
                .map(|failure| failure.detail.clone())
                .unwrap_or_default(),
            verdict: called.result.as_ref().ok().map(|answer| answer.verdict),
            stdout: self.run.store(&called.stdout)?,
            stderr: self.run.store(&called.stderr)?,
            duration_ms: Some(called.duration.as_millis() as u64),
            spend: called.spend.clone(),
            refused_hosts: called.refused_hosts.clone(),
        })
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
