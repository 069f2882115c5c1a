//! Makes each attempt of a plan that has no result yet, several at a time.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use anyhow::Result;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use tracing::{debug, info};

use super::plan::Plan;
use super::replies;
use super::scheduler::{AdmittedTry, Scheduler};
use super::source::{SandboxedExecutor, Source};
use super::stored;
use super::work::store_work;
use crate::base::FORMAT;
use crate::base::error::InputError;
use crate::base::parallel::try_map;
use crate::base::text::head;
use crate::corpus::Case;
use crate::corpus::public::Kind;
use crate::corpus::tree::catch_read_error;
use crate::executor;
use crate::executor::protocol::answer::Answer;
use crate::executor::protocol::payload::Payload;
use crate::executor::task::{Secrets, Task};
use crate::executor::{CallLimits, CallResult};
use crate::isolate::sandbox::Standby;
use crate::ledger::lock::Lock;
use crate::ledger::shard::Shard;
use crate::ledger::{
    AttemptId, AttemptState, AttemptStatus, Ended, ExecutorFailure, FailureKind, History, Record,
    RunDir, Split, Verification,
};
use crate::score::adjudicate::judge::ModelRulings;
use crate::score::grading;
use crate::score::grading::{CaseScorer, Gradebook, Scorers};
use crate::score::task::Interrupted;

/// The wait before the first retry. It doubles with each further one.
const FIRST_WAIT_SECONDS: f64 = 1.0;
const LONGEST_WAIT_SECONDS: f64 = 120.0;

/// The settings that apply only to this process, and so are not in the lock.
#[derive(Default)]
pub struct RunOptions {
    pub jobs: usize,
    /// Try again the attempts that could not start, crashed or timed out.
    pub retry_failed: bool,
    /// Accept a ceiling that differs from the one that the run has had so far.
    pub amend_ceiling: bool,
}

/// A step of a run, for the caller to show.
pub enum Event<'a> {
    Planned(&'a Plan),
    AttemptsStarted {
        /// How many attempts are still to be made.
        remaining: usize,
    },
    TryEnded {
        ended: &'a Ended,
        /// The wait before the attempt is tried again, if it will be.
        retry_in: Option<Duration>,
    },
    AttemptsFinished,
    Measured {
        failures: &'a [String],
    },
    JudgingStarted {
        /// How many questions the judge has yet to rule on.
        questions: usize,
    },
    QuestionEnded,
    Judged(&'a ModelRulings),
}

/// What the threads that make attempts share.
struct Worker<'a> {
    plan: &'a Plan,
    run: &'a RunDir,
    scheduler: Scheduler<'a>,
    scorers: Scorers<'a>,
    gradebook: Gradebook<'a>,
    /// The reviewer's sandboxes. An agent's depend on its case, so they are not started ahead.
    standby: OnceLock<Standby>,
    on_event: &'a (dyn Fn(Event) + Sync),
}

/// Starts or resumes the run, or one shard of it, in `out`.
pub fn execute(
    plan: &Plan,
    out: &Path,
    shard: Option<Shard>,
    options: &RunOptions,
    on_event: &(dyn Fn(Event) + Sync),
) -> Result<RunDir> {
    let run = claim_run_dir(plan, out, shard)?;
    let history = run.history(Verification::Seals, |_| {})?;
    let earlier = Lock {
        ceiling: history.ceiling.clone(),
        ..run.lock.clone()
    };
    plan.check_resumes(earlier, options.amend_ceiling, out)?;
    let stored_answers = plan.source.stored();
    if let Some(answers) = stored_answers {
        stored::check_unchanged(&run, answers)?;
    }

    let own_cases = run.lock.cases_of(shard);
    let is_due = |attempt: &AttemptId, state: &AttemptState| {
        let is_new =
            stored_answers.is_some_and(|answers| stored::has_new_answer(answers, attempt, state));
        own_cases.contains(&attempt.case) && (is_new || needs_try(state, options))
    };
    let due = history
        .attempt_states()
        .filter(|(attempt, _, state)| is_due(attempt, state));
    let remaining = due.count();
    info!(
        ?out,
        remaining,
        jobs = options.jobs,
        "starting the attempts"
    );
    on_event(Event::AttemptsStarted { remaining });

    let scorers = Scorers::new(&plan.cases, &plan.graders, &plan.runtimes);
    plan.cases.store_instructions_and_skills(&run)?;
    let grading = grading::grading(&run, &scorers, options.jobs)?;
    let gradebook = Gradebook::open(&run, &history, &grading)?;
    gradebook.catch_up(&history, &scorers, options.jobs)?;
    gradebook.adopt(Default::default(), &plan.cases)?;

    let queue = attempt_queue(&run.lock, &history);
    let mut ledger = run.append_to(run.own_ledger())?;
    if let Some(answers) = stored_answers.filter(|answers| answers.set_aside != history.set_aside) {
        let set_aside = answers.set_aside.clone();
        ledger.commit(&Record::AnswersRead { set_aside })?;
    }
    let worker = Worker {
        plan,
        run: &run,
        scheduler: Scheduler::open(&run, ledger, history, &plan.lock.ceiling, shard)?,
        scorers,
        gradebook,
        standby: OnceLock::new(),
        on_event,
    };
    worker.make_attempts(queue, options.jobs, is_due)?;
    replies::remove_folder(out);
    Ok(run)
}

/// Takes `out` for this process, and checks that it holds the same shard as before.
fn claim_run_dir(plan: &Plan, out: &Path, shard: Option<Shard>) -> Result<RunDir> {
    let mut run = RunDir::claim(out, Some(&plan.lock))?;
    if let Some(shard) = shard {
        run.split_as(Split {
            format: FORMAT,
            of: shard.of,
            shard: Some(shard),
        })?;
    } else if let Some(held) = run.shard() {
        let error = InputError::in_file(out, format!("holds shard {held}"));
        return Err(error.hint("give --shard to go on with it").into());
    }
    Ok(run)
}

/// Orders attempts one round of all cases at a time, so that a run that stops early has treated
/// the cases alike. The seed decides the order within each round.
fn attempt_order(lock: &Lock) -> impl Iterator<Item = AttemptId> + Send {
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

/// [`attempt_order`], but the attempts that the provider has failed come last, and the most tried
/// last of all. So one that the provider always rejects cannot hold up the others.
fn attempt_queue<'a>(
    lock: &'a Lock,
    history: &History,
) -> impl Iterator<Item = AttemptId> + Send + use<'a> {
    let failed: BTreeMap<AttemptId, u32> = history
        .attempt_states()
        .filter(|(.., state)| state.is_failed_by_provider())
        .map(|(attempt, _, state)| (attempt, state.tries))
        .collect();
    let mut last: Vec<_> = failed.keys().cloned().collect();
    last.sort_by_key(|attempt| (failed[attempt], attempt.repeat));
    let first = attempt_order(lock).filter(move |attempt| !failed.contains_key(attempt));
    first.chain(last)
}

/// Whether an attempt is still to be tried. Whatever the executor wrote is its answer, however bad,
/// and is never asked for again.
fn needs_try(state: &AttemptState, options: &RunOptions) -> bool {
    match state.result() {
        None => true,
        Some(AttemptStatus::CouldNotStart | AttemptStatus::Crashed | AttemptStatus::Timeout) => {
            options.retry_failed
        }
        Some(_) => false,
    }
}

impl Worker<'_> {
    /// Works through the due attempts on `jobs` threads, until none is left or the run stops.
    fn make_attempts(
        self,
        queue: impl Iterator<Item = AttemptId> + Send,
        jobs: usize,
        is_due: impl Fn(&AttemptId, &AttemptState) -> bool + Sync,
    ) -> Result<()> {
        let queue = Mutex::new(queue);
        let worked = try_map(&vec![(); jobs], jobs, |()| {
            while !self.scheduler.is_stopped() {
                let Some(attempt) = queue.lock().unwrap().next() else {
                    break;
                };
                if !is_due(&attempt, &self.scheduler.attempt_state(&attempt)) {
                    continue;
                }
                match catch_read_error(|| self.make_attempt(&attempt)) {
                    Ok(()) => {}
                    // The answer is stored, and is graded when the run is resumed.
                    Err(error) if error.is::<Interrupted>() => {}
                    Err(error) => {
                        self.scheduler.fail(&error);
                        return Err(error);
                    }
                }
            }
            Ok(())
        });
        let closed = self.scheduler.close();
        worked.and(closed)
    }

    /// Tries an attempt until it has a result or may not be tried again, and grades its answer.
    fn make_attempt(&self, attempt: &AttemptId) -> Result<()> {
        let stored_answers = self.plan.source.stored();
        if stored_answers.is_some_and(|answers| answers.get(attempt).is_none()) {
            return self.record_missing(attempt);
        }
        let (payload, case, scorer) = self.scorers.load(&attempt.case)?;
        // A stored answer costs nothing, so it is kept, ungraded, for a machine that can judge it.
        if let CaseScorer::Task(Err(why)) = &scorer
            && stored_answers.is_none()
        {
            info!(case = ?attempt.case, "skipping a task that cannot be judged here");
            let why = head(&why.to_string(), 1000);
            self.scheduler
                .skip_unjudgeable(format!("`{}` was not tried, as {why}", attempt.case));
            return Ok(());
        }
        for retries in 0.. {
            let Some(admitted) = self.scheduler.admit(attempt)? else {
                break;
            };
            let mut ended = admitted.interrupted_record();
            let call = || self.call_executor(&admitted, &payload, &case, &mut ended);
            let failure = match catch_read_error(call) {
                Ok(failure) => failure,
                Err(error) => {
                    ended.detail = format!("evalbox failed: {error:#}");
                    self.scheduler.fail(&error);
                    // If this cannot be written either, a resumed run finds the try open and
                    // charges for it.
                    let _ = self.scheduler.settle(admitted, &ended, None);
                    return Err(error);
                }
            };
            let retry_in = match failure {
                Some(failure) if retries < self.plan.lock.retries => retry_delay(&failure, retries),
                _ => None,
            };
            self.scheduler.settle(admitted, &ended, retry_in)?;
            replies::remove_unless_stopped(self.run, &ended);
            if ended.status == AttemptStatus::Completed
                && let Some(answer) = ended.work.or(ended.stdout)
            {
                debug!(case = ?attempt.case, repeat = attempt.repeat, "grading the answer");
                let grades = self
                    .scorers
                    .grade(self.run, &case, &scorer, attempt, answer)?;
                self.gradebook.add(&grades)?;
            }
            (self.on_event)(Event::TryEnded {
                ended: &ended,
                retry_in,
            });
            if retry_in.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn record_missing(&self, attempt: &AttemptId) -> Result<()> {
        let Some(admitted) = self.scheduler.admit(attempt)? else {
            return Ok(());
        };
        let ended = Ended {
            status: AttemptStatus::Missing,
            detail: "no answer was given".into(),
            ..admitted.interrupted_record()
        };
        self.scheduler.settle(admitted, &ended, None)?;
        (self.on_event)(Event::TryEnded {
            ended: &ended,
            retry_in: None,
        });
        Ok(())
    }

    /// Calls the executor once, or takes the stored answer, and returns its failure if it had one.
    ///
    /// `ended` is filled in as facts become known, so that it is still useful after an error.
    fn call_executor(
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
        let failure = match (&self.plan.source, case.brief.kind) {
            (Source::Executor(live), Kind::Review) => {
                self.call_reviewer(live, payload, limits, ended)?
            }
            (Source::Executor(live), Kind::Task) => {
                self.call_agent(live, payload, case, limits, ended)?
            }
            (Source::Stored(answers), _) => {
                let answer = answers.get(&ended.attempt).expect("it is not missing");
                stored::record(self.run, &self.plan.runtimes, case, answer, ended)?
            }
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

    fn call_reviewer(
        &self,
        live: &SandboxedExecutor,
        payload: &Payload,
        limits: CallLimits,
        ended: &mut Ended,
    ) -> Result<Option<ExecutorFailure>> {
        let reviewer = replies::with_journal(&live.executor, self.run, ended);
        let start = || Standby::new(&live.sandbox, &live.executor.policy);
        let standby = self.standby.get_or_init(start);
        let called = executor::call_on_standby::<Answer>(standby, &reviewer, payload, limits)?;
        let result = self.record_call(called, ended)?;
        if let Ok(answer) = &result {
            ended.verdict = Some(answer.verdict);
            ended.repairs = answer.repairs.clone();
        }
        Ok(result.err())
    }

    fn call_agent(
        &self,
        live: &SandboxedExecutor,
        payload: &Payload,
        case: &Case,
        limits: CallLimits,
        ended: &mut Ended,
    ) -> Result<Option<ExecutorFailure>> {
        let states = case.states()?;
        // The reference control is given the solved tree, which is then judged like any agent's work.
        let solved = match &states.fixed {
            Some(fixed) if live.executor.adapter.is_reference() => Some(Payload {
                request: payload.request.clone(),
                tree: fixed.tree.clone(),
            }),
            _ => None,
        };
        let payload_given = solved.as_ref().unwrap_or(payload);
        let command = case
            .expect
            .oracle
            .as_ref()
            .and_then(|spec| spec.command.as_ref());
        let install = |environment| {
            self.plan
                .runtimes
                .install_for_agent(environment, &payload_given.tree, command)
        };
        let installation = case.environment.as_ref().map(install).transpose()?;
        let task = Task {
            installation: installation.as_ref(),
            sandbox: &live.sandbox,
            agent: &replies::with_journal(&live.executor, self.run, ended),
            developer: live.developer.as_ref(),
            payload: payload_given,
            reference: states.fixed.as_ref().map(|fixed| &fixed.tree),
            conversation: case.expect.conversation.as_ref(),
            allowance: limits,
        };
        let output = match self.record_call(task.attempt()?, ended)? {
            Ok(output) => output,
            Err(failure) => return Ok(Some(failure)),
        };
        let secrets = Secrets::of(&live.executor, payload, &output);
        let stored = store_work(self.run, case, &states, output, &secrets)?;
        ended.work = stored.as_ref().ok().copied();
        Ok(stored.err())
    }

    /// Stores a call's output, notes what it used in `ended`, and returns its result.
    fn record_call<T>(
        &self,
        called: CallResult<T>,
        ended: &mut Ended,
    ) -> Result<Result<T, ExecutorFailure>> {
        ended.spend = called.spend;
        ended.refused_hosts = called.refused_hosts;
        // A try that was given kept replies did not wait for its model.
        let is_timed = ended.spend.replayed_replies == 0;
        ended.duration_ms = is_timed.then_some(called.duration.as_millis() as u64);
        // The record names both outputs or neither.
        let stdout = self.run.store(&called.stdout)?;
        let stderr = self.run.store(&called.stderr)?;
        ended.stdout = stdout;
        ended.stderr = stderr;
        if !called.unfinished_transcript.is_empty() {
            ended.transcript = Some(self.run.store_json(&called.unfinished_transcript)?);
        }
        Ok(called.result)
    }
}

/// How long to wait before trying again, or `None` if waiting will not help.
fn retry_delay(failure: &ExecutorFailure, retries: u32) -> Option<Duration> {
    if !failure.kind.is_some_and(FailureKind::is_transient) {
        return None;
    }
    let doubled = FIRST_WAIT_SECONDS * 2f64.powi(retries as i32);
    let seconds = failure.retry_after_seconds.unwrap_or(doubled);
    Some(Duration::from_secs_f64(
        seconds.clamp(0.0, LONGEST_WAIT_SECONDS),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_transient_failure_is_retried_and_its_wait_is_bounded() {
        let rate_limit = Some(FailureKind::RateLimit);
        for (kind, retry_after_seconds, retries, seconds) in [
            (None, Some(5.0), 0, None),
            (Some(FailureKind::Auth), None, 0, None),
            (rate_limit, None, 0, Some(1)),
            (rate_limit, None, 3, Some(8)),
            (rate_limit, None, 100, Some(120)),
            (rate_limit, Some(5.0), 3, Some(5)),
            (rate_limit, Some(-5.0), 0, Some(0)),
            (rate_limit, Some(1e300), 0, Some(120)),
        ] {
            let failure = ExecutorFailure {
                kind,
                retry_after_seconds,
                ..ExecutorFailure::new(AttemptStatus::Crashed, "")
            };
            assert_eq!(
                retry_delay(&failure, retries),
                seconds.map(Duration::from_secs)
            );
        }
    }
}
