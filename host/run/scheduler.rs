//! Admits a try only if its reservation fits the budget, and is the only writer of the ledger.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::{debug, info};

use super::replies;
use crate::base::budget::{Account, Budget, Refusal, Reservation};
use crate::base::money::Usd;
use crate::corpus::StratumId;
use crate::isolate::sandbox::interrupted;
use crate::ledger::lock::{Ceiling, Lock};
use crate::ledger::shard::Shard;
use crate::ledger::{
    Appender, AttemptId, AttemptState, AttemptStatus, Ended, FailureKind, History, Record, RunDir,
    Spend, Started, StopReason,
};

/// The run stops if this many attempts fail in the same way before any other result.
const MAX_SAME_FAILURES: usize = 10;
/// How often a try that waits out a rate limit checks whether the run has stopped.
const POLL: Duration = Duration::from_millis(50);

/// Decides when a try may start and when the run stops, and records both in the ledger.
pub struct Scheduler<'a> {
    lock: &'a Lock,
    /// Holds the ceiling, or this shard's share of it.
    budget: Budget<StratumId>,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    ledger: Appender,
    history: History<'a>,
    /// After a rate limit, no try starts before this time.
    resume_at: Instant,
    /// Once set, no further try starts.
    stop: Option<(StopReason, String)>,
    /// Why an attempt was skipped while the others went on.
    skipped: Option<(StopReason, String)>,
    /// The results so far, for as long as they are all the same failure.
    same_failures: Option<Vec<(AttemptStatus, Option<FailureKind>)>>,
}

/// A try that is on record as started, and may now call the executor.
pub struct AdmittedTry<'a> {
    attempt: AttemptId,
    try_number: u32,
    /// What the try may spend, if the run has a ceiling.
    pub allowance: Option<Usd>,
    reservation: Reservation<'a, StratumId>,
}

impl AdmittedTry<'_> {
    /// The record of this try if nothing more becomes known about it.
    pub fn interrupted_record(&self) -> Ended {
        interrupted_try(
            self.attempt.clone(),
            self.try_number,
            self.reservation.amount(),
        )
    }
}

/// A try whose outcome is unknown is charged all that was reserved for it.
fn interrupted_try(attempt: AttemptId, try_number: u32, reserved: Usd) -> Ended {
    Ended {
        attempt,
        try_number,
        status: AttemptStatus::Interrupted,
        kind: None,
        detail: String::new(),
        verdict: None,
        stdout: None,
        stderr: None,
        work: None,
        transcript: None,
        duration_ms: None,
        spend: Spend {
            charged_usd: reserved,
            ..Spend::default()
        },
        refused_hosts: Vec::new(),
        repairs: Default::default(),
    }
}

impl State<'_> {
    fn commit(&mut self, record: &Record) -> Result<()> {
        self.ledger.commit(record)?;
        Ok(self.history.apply(record)?)
    }

    /// Stops the run if all its results so far are the same failure, and there are enough of them.
    fn note_result(&mut self, ended: &Ended) {
        let outcome = (ended.status, ended.kind);
        let is_failure = !matches!(
            ended.status,
            AttemptStatus::Completed | AttemptStatus::Interrupted
        );
        let Some(failures) = &mut self.same_failures else {
            return;
        };
        if !is_failure || failures.last().is_some_and(|last| *last != outcome) {
            self.same_failures = None;
            return;
        }
        failures.push(outcome);
        if failures.len() >= MAX_SAME_FAILURES {
            let detail = format!(
                "the first {} attempts all ended as `{}`: {}",
                failures.len(),
                ended.status.label(ended.kind),
                ended.detail
            );
            self.stop.get_or_insert((StopReason::AllFailing, detail));
        }
    }
}

impl<'a> Scheduler<'a> {
    /// Ends the tries that an earlier process left open, and records `ceiling` if it is a new one.
    pub fn open(
        run: &'a RunDir,
        ledger: Appender,
        history: History<'a>,
        ceiling: &Ceiling,
        shard: Option<Shard>,
    ) -> Result<Self> {
        let lock = &run.lock;
        replies::remove_stale(run, &history);
        let left_open = history.attempt_states().filter_map(|(attempt, _, state)| {
            Some(Ended {
                detail: "evalbox ended before this try did".into(),
                ..interrupted_try(attempt, state.tries, state.open_reservation?)
            })
        });
        let left_open: Vec<_> = left_open.collect();
        let has_answer = history
            .attempt_states()
            .any(|(.., state)| state.status == Some(AttemptStatus::Completed));
        let mut state = State {
            ledger,
            history,
            resume_at: Instant::now(),
            stop: None,
            skipped: None,
            same_failures: (!has_answer && lock.answers.is_none()).then(Vec::new),
        };
        for mut ended in left_open {
            info!(case = ?ended.attempt.case, "closing a try that an earlier process left open");
            replies::recover_spend(run, &mut ended);
            if let Some(detail) = overrun(&ended, state.history.ceiling.attempt_usd) {
                state.stop = Some((StopReason::Overrun, detail));
            }
            state.commit(&Record::Ended(ended.into()))?;
        }
        if state.history.ceiling != *ceiling {
            info!("amending the ceiling");
            let ceiling = ceiling.clone();
            state.commit(&Record::CeilingAmended { ceiling })?;
        }
        // The lock's judge spends from the same ceiling.
        let judged = match lock.judge {
            Some(_) => run.judge_charges()?,
            None => Usd::ZERO,
        };
        Ok(Self {
            lock,
            budget: remaining_budget(&lock.share_of(ceiling, shard), &state.history, judged),
            state: Mutex::new(state),
        })
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap()
    }

    pub fn attempt_state(&self, attempt: &AttemptId) -> AttemptState {
        *self
            .state()
            .history
            .attempt_state(attempt)
            .expect("the attempt is planned")
    }

    pub fn is_stopped(&self) -> bool {
        interrupted() || self.state().stop.is_some()
    }

    /// Reserves money for a try and records its start, or returns `None` if it may not start.
    pub fn admit(&self, attempt: &AttemptId) -> Result<Option<AdmittedTry<'_>>> {
        // A stored answer costs nothing.
        let allowance = self.state().history.ceiling.attempt_usd;
        let allowance = allowance.filter(|_| self.lock.answers.is_none());
        let amount = allowance.unwrap_or_default();
        let stratum = self.lock.cases[&attempt.case].stratum.clone();
        let reservation = match self.budget.reserve_for(stratum, amount) {
            Ok(reservation) => reservation,
            Err(Refusal::Closed) => return Ok(None),
            Err(Refusal::NoRoom { group, ceiling, .. }) => {
                let whose = group.map_or("the run".into(), |id| format!("the stratum `{id}`"));
                let why =
                    format!("reserving {amount} more would pass the {ceiling} ceiling of {whose}");
                info!(case = ?attempt.case, ?why, "skipping an attempt");
                self.state().skipped = Some((StopReason::Ceiling, why));
                return Ok(None);
            }
        };
        let Some(mut state) = self.wait_for_rate_limit() else {
            reservation.settle(Usd::ZERO);
            return Ok(None);
        };
        let try_number = state
            .history
            .attempt_state(attempt)
            .expect("the attempt is planned")
            .tries
            + 1;
        state.commit(&Record::Started(Started {
            attempt: attempt.clone(),
            try_number,
            reserved_usd: amount,
            at: jiff::Timestamp::now(),
        }))?;
        debug!(case = ?attempt.case, repeat = attempt.repeat, try_number, reserved = %amount, "a try started");
        Ok(Some(AdmittedTry {
            attempt: attempt.clone(),
            try_number,
            allowance,
            reservation,
        }))
    }

    /// Waits until tries may start again and locks the state, or returns `None` if the run stops.
    fn wait_for_rate_limit(&self) -> Option<MutexGuard<'_, State<'a>>> {
        loop {
            let state = self.state();
            if interrupted() || state.stop.is_some() {
                return None;
            }
            if Instant::now() >= state.resume_at {
                return Some(state);
            }
            drop(state);
            std::thread::sleep(POLL);
        }
    }

    /// Records how a try ended. With `wait`, it will be tried again, and nothing starts until then.
    pub fn settle(
        &self,
        admitted: AdmittedTry,
        ended: &Ended,
        wait: Option<Duration>,
    ) -> Result<()> {
        let mut state = self.state();
        state.commit(&Record::Ended(ended.clone().into()))?;
        let charged = ended.spend.charged_usd;
        info!(case = ?ended.attempt.case, repeat = ended.attempt.repeat, status = ?ended.status, %charged, "a try ended");
        if let Some(detail) = overrun(ended, admitted.allowance) {
            // This matters more than any other reason to stop.
            state
                .stop
                .take_if(|(reason, _)| *reason != StopReason::Overrun);
            state.stop.get_or_insert((StopReason::Overrun, detail));
        } else if let Some(detail) = account_failure(ended) {
            state.stop.get_or_insert((StopReason::Account, detail));
        }
        match wait {
            Some(wait) => state.resume_at = state.resume_at.max(Instant::now() + wait),
            None => state.note_result(ended),
        }
        // The money is freed only after the record is written, so that a replay of the ledger
        // never passes the ceiling.
        admitted.reservation.settle(charged);
        Ok(())
    }

    /// Notes that a task cannot be judged here. That leaves the run incomplete, but the others go on.
    pub fn skip_unjudgeable(&self, why: String) {
        self.state()
            .skipped
            .get_or_insert((StopReason::Unjudgeable, why));
    }

    /// Stops the run because evalbox or its machine failed.
    pub fn fail(&self, error: &anyhow::Error) {
        self.state().stop = Some((StopReason::Harness, format!("{error:#}")));
        self.budget.close();
    }

    /// Records why the run stopped early, if it did.
    pub fn close(self) -> Result<()> {
        let mut state = self.state.into_inner().unwrap();
        let by_signal =
            interrupted().then(|| (StopReason::Interrupted, "evalbox was told to stop".into()));
        let stop = state.stop.take().or(by_signal).or(state.skipped.take());
        match stop.filter(|stop| state.history.stopped.as_ref() != Some(stop)) {
            Some((reason, detail)) => {
                info!(?reason, "the run stopped early");
                state.commit(&Record::Stopped { reason, detail })
            }
            None => Ok(()),
        }
    }
}

/// Says how a try cost more than it was allowed to, if it did.
fn overrun(ended: &Ended, allowance: Option<Usd>) -> Option<String> {
    let case = &ended.attempt.case;
    let charged = ended.spend.charged_usd;
    let reserved = allowance?;
    let cost = format!("an attempt at `{case}` cost {charged}, and {reserved} was reserved");
    if ended.spend.passed_bound {
        return Some(format!(
            "the provider billed past a request's limit, so no ceiling can hold: {cost}"
        ));
    }
    (charged > reserved).then_some(cost)
}

/// Says what is wrong with the provider's account, if a try failed for that. Waiting will not help.
fn account_failure(ended: &Ended) -> Option<String> {
    let (cause, remedy) = match ended.kind? {
        FailureKind::Auth => ("the provider refused the key", "check it"),
        FailureKind::Quota => ("the account has no credit left", "add some"),
        _ => return None,
    };
    Some(format!(
        "{cause}; {remedy}, and repeat the command to go on: {}",
        ended.detail
    ))
}

/// A budget that starts from what the ledger has already committed, and what a judge was charged.
fn remaining_budget(ceiling: &Ceiling, history: &History, judged: Usd) -> Budget<StratumId> {
    let total = Account {
        ceiling: ceiling.run_usd,
        committed: history.committed(None) + judged,
    };
    let strata = ceiling.strata_usd.iter().map(|(id, amount)| {
        let account = Account {
            ceiling: Some(*amount),
            committed: history.committed(Some(id)),
        };
        (id.clone(), account)
    });
    Budget::with_groups(total, strata.collect())
}
