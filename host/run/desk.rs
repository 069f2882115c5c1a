//! The one owner of the ledger and the budget. No try starts without its leave.

use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::base::money::Usd;
use crate::base::shard::Shard;
use crate::base::text::name_of;
use crate::ledger::lock::{Ceiling, Lock};
use crate::ledger::{
    Appender, AttemptId, Ended, FailureKind, History, Record, Slot, Spend, Started, Status, Stop,
};
use crate::sandbox::interrupted;

/// The run stops when its first so many results are the same failure.
const FAILING_ALIKE: usize = 10;
/// A refused key or an empty account is not going to mend.
const REFUSED_ALIKE: usize = 3;
const TICK: Duration = Duration::from_millis(50);

pub struct Desk<'a> {
    lock: &'a Lock,
    books: Mutex<Books<'a>>,
    changed: Condvar,
}

struct Books<'a> {
    ledger: Appender,
    history: History<'a>,
    /// The ceiling, or this shard's share of it.
    share: Ceiling,
    under_way: usize,
    /// No try starts before this, after a rate limit.
    resume_at: Instant,
    /// Once set, no further try starts.
    stop: Option<(Stop, String)>,
    /// Why some attempt was passed over.
    short_of: Option<(Stop, String)>,
    /// How every result so far has failed, and how many there are; nothing once two differ.
    alike: Option<Vec<(Status, Option<FailureKind>)>>,
}

pub struct Ticket {
    pub attempt: AttemptId,
    pub try_number: u32,
    pub reservation: Option<Usd>,
}

impl Ticket {
    /// The record of a try of which nothing is known, charged all that was reserved for it.
    pub fn interrupted(&self, detail: &str) -> Ended {
        Ended {
            attempt: self.attempt.clone(),
            try_number: self.try_number,
            status: Status::Interrupted,
            kind: None,
            detail: detail.to_owned(),
            verdict: None,
            stdout: None,
            stderr: None,
            work: None,
            duration_ms: None,
            spend: Spend {
                charged_usd: self.reservation.unwrap_or_default(),
                ..Spend::default()
            },
            refused_hosts: Vec::new(),
        }
    }
}

impl Books<'_> {
    fn commit(&mut self, record: &Record) -> Result<()> {
        self.ledger.commit(record)?;
        self.history.apply(record).map_err(anyhow::Error::msg)
    }

    /// Which ceiling one more reservation would pass, if any.
    fn lacks(&self, stratum: &str) -> Option<String> {
        let Ceiling {
            run_usd,
            strata_usd,
            attempt_usd,
            ..
        } = &self.share;
        let ceilings = [
            (None, *run_usd),
            (Some(stratum), strata_usd.get(stratum).copied()),
        ];
        ceilings.into_iter().find_map(|(stratum, ceiling)| {
            let (ceiling, next) = ceiling.zip(*attempt_usd)?;
            let whose = stratum.map_or("the run".into(), |id| format!("the stratum `{id}`"));
            (self.history.committed(stratum) + next > ceiling).then(|| {
                format!("reserving {next} more would pass the {ceiling} ceiling of {whose}")
            })
        })
    }
}

impl<'a> Desk<'a> {
    /// Closes the tries that an earlier process left open, and records a new `ceiling` if it differs.
    pub fn open(
        lock: &'a Lock,
        ledger: Appender,
        history: History<'a>,
        ceiling: &Ceiling,
        shard: Option<Shard>,
    ) -> Result<Self> {
        let orphans = history.slots().filter(|(.., slot)| slot.open.is_some());
        let orphans: Vec<_> = orphans
            .map(|(attempt, _, slot)| Ticket {
                attempt,
                try_number: slot.tries,
                reservation: slot.open,
            })
            .collect();
        let has_answer = history
            .slots()
            .any(|(.., slot)| slot.status == Some(Status::Completed));
        let mut books = Books {
            ledger,
            history,
            share: lock.share_of(ceiling, shard),
            under_way: 0,
            resume_at: Instant::now(),
            stop: None,
            short_of: None,
            alike: (!has_answer).then(Vec::new),
        };
        for orphan in orphans {
            books.commit(&Record::Ended(
                orphan
                    .interrupted("evalbox ended before this try did")
                    .into(),
            ))?;
        }
        if books.history.ceiling != *ceiling {
            books.commit(&Record::CeilingAmended {
                ceiling: ceiling.clone(),
            })?;
        }
        Ok(Self {
            lock,
            books: Mutex::new(books),
            changed: Condvar::new(),
        })
    }

    fn books(&self) -> MutexGuard<'_, Books<'a>> {
        self.books.lock().unwrap()
    }

    pub fn slot(&self, attempt: &AttemptId) -> Slot {
        *self
            .books()
            .history
            .slot(attempt)
            .expect("the attempt is planned")
    }

    pub fn is_stopped(&self) -> bool {
        interrupted() || self.books().stop.is_some()
    }

    /// Syncs the try's reservation to the ledger. Nothing if the try may not start.
    pub fn admit(&self, attempt: &AttemptId) -> Result<Option<Ticket>> {
        let mut books = self.books();
        loop {
            if interrupted() || books.stop.is_some() {
                return Ok(None);
            }
            match books.lacks(&self.lock.cases[&attempt.case].stratum) {
                None if Instant::now() >= books.resume_at => break,
                // A try under way may yet give back some of its reservation.
                Some(why) if books.under_way == 0 => {
                    books.short_of = Some((Stop::Ceiling, why));
                    return Ok(None);
                }
                _ => books = self.changed.wait_timeout(books, TICK).unwrap().0,
            }
        }
        let ticket = Ticket {
            attempt: attempt.clone(),
            try_number: books
                .history
                .slot(attempt)
                .expect("the attempt is planned")
                .tries
                + 1,
            reservation: books.history.ceiling.attempt_usd,
        };
        books.commit(&Record::Started(Started {
            attempt: attempt.clone(),
            try_number: ticket.try_number,
            reserved_usd: ticket.reservation.unwrap_or_default(),
            at: jiff::Timestamp::now(),
        }))?;
        books.under_way += 1;
        Ok(Some(ticket))
    }

    /// Records how a try ended. With `wait`, it will be tried again, and nothing starts until then.
    pub fn settle(&self, ticket: &Ticket, ended: &Ended, wait: Option<Duration>) -> Result<()> {
        let mut books = self.books();
        books.under_way -= 1;
        self.changed.notify_all();
        books.commit(&Record::Ended(ended.clone().into()))?;
        let charged = ended.spend.charged_usd;
        if let Some(reserved) = ticket.reservation.filter(|reserved| charged > *reserved) {
            let detail = format!(
                "an attempt at `{}` cost {charged}, and {reserved} was reserved",
                ended.attempt.case
            );
            books.stop.get_or_insert((Stop::Overrun, detail));
        }
        match wait {
            Some(wait) => books.resume_at = books.resume_at.max(Instant::now() + wait),
            None => note_result(&mut books, ended),
        }
        Ok(())
    }

    /// A case is not tried, which leaves the run incomplete. The others go on.
    pub fn pass_over(&self, why: String) {
        self.books()
            .short_of
            .get_or_insert((Stop::Unjudgeable, why));
    }

    pub fn fail(&self, error: &anyhow::Error) {
        self.books().stop = Some((Stop::Harness, format!("{error:#}")));
    }

    /// Records why the run stopped early, if it did.
    pub fn close(self) -> Result<()> {
        let mut books = self.books.into_inner().unwrap();
        let by_signal =
            interrupted().then(|| (Stop::Interrupted, "evalbox was told to stop".into()));
        let stop = books.stop.take().or(by_signal).or(books.short_of.take());
        match stop.filter(|stop| books.history.stopped.as_ref() != Some(stop)) {
            Some((reason, detail)) => books.commit(&Record::Stopped { reason, detail }),
            None => Ok(()),
        }
    }
}

fn note_result(books: &mut Books, ended: &Ended) {
    let way = (ended.status, ended.kind);
    let is_failure = !matches!(ended.status, Status::Completed | Status::Interrupted);
    books
        .alike
        .take_if(|earlier| !is_failure || earlier.last().is_some_and(|last| *last != way));
    let Some(alike) = &mut books.alike else {
        return;
    };
    alike.push(way);
    let is_refusal = matches!(ended.kind, Some(FailureKind::Auth | FailureKind::Quota));
    if alike.len()
        >= if is_refusal {
            REFUSED_ALIKE
        } else {
            FAILING_ALIKE
        }
    {
        let detail = format!(
            "the first {} attempts all ended as `{}`: {}",
            alike.len(),
            name_of(&ended.status),
            ended.detail
        );
        books.stop.get_or_insert((Stop::AllFailing, detail));
    }
}
