//! What the ledger says so far of each planned attempt, and of the money.

use std::collections::BTreeMap;

use super::grades::Graded;
use super::lock::{Ceiling, Lock, LockedCase};
use super::record::{AttemptId, FailureKind, Record, Status, Stop};
use crate::base::digest::Digest;
use crate::base::money::Usd;
use crate::base::review::Verdict;

/// One attempt. It is small, as a run holds one for each.
#[derive(Debug, Clone, Copy, Default)]
pub struct Slot {
    pub tries: u32,
    /// The reservation of a try that has started and not ended.
    pub open: Option<Usd>,
    /// These describe the last try that ended.
    pub status: Option<Status>,
    pub kind: Option<FailureKind>,
    pub verdict: Option<Verdict>,
    /// The answer: for a task, its stored work.
    pub stdout: Option<Digest>,
}

impl Slot {
    /// A failure is a result too. An interruption is not.
    pub fn result(&self) -> Option<Status> {
        self.status
            .filter(|&status| self.open.is_none() && status != Status::Interrupted)
    }
}

pub struct History<'a> {
    lock: &'a Lock,
    slots: BTreeMap<&'a str, Vec<Slot>>,
    /// By stratum: what was charged, and what is reserved for open tries.
    committed: BTreeMap<&'a str, Usd>,
    pub ceiling: Ceiling,
    /// Why the run stopped, unless it has gone on since.
    pub stopped: Option<(Stop, String)>,
}

impl<'a> History<'a> {
    pub fn new(lock: &'a Lock) -> Self {
        let empty = || vec![Slot::default(); lock.runs as usize];
        Self {
            lock,
            slots: lock.cases.keys().map(|id| (id.as_str(), empty())).collect(),
            committed: BTreeMap::new(),
            ceiling: lock.ceiling.clone(),
            stopped: None,
        }
    }

    pub fn slot(&self, attempt: &AttemptId) -> Option<&Slot> {
        self.slots
            .get(attempt.case.as_str())?
            .get((attempt.repeat as usize).checked_sub(1)?)
    }

    /// Fails unless what was graded is the attempt's recorded answer.
    pub fn confirm(&self, graded: &Graded) -> Result<(), String> {
        match self.slot(&graded.attempt) {
            Some(slot)
                if slot.result() == Some(Status::Completed)
                    && slot.stdout == Some(graded.stdout) =>
            {
                Ok(())
            }
            _ => Err(
                "it grades an answer that the ledger lacks: the ledger may have lost its end"
                    .into(),
            ),
        }
    }

    pub fn of_case(&self, id: &str) -> &[Slot] {
        &self.slots[id]
    }

    pub fn slots(&self) -> impl Iterator<Item = (AttemptId, &'a LockedCase, &Slot)> {
        self.lock.cases.iter().flat_map(|(id, case)| {
            let slots = (1..).zip(&self.slots[id.as_str()]);
            slots.map(move |(repeat, slot)| {
                (
                    AttemptId {
                        case: id.clone(),
                        repeat,
                    },
                    case,
                    slot,
                )
            })
        })
    }

    /// Of one stratum, or of the whole run.
    pub fn committed(&self, stratum: Option<&str>) -> Usd {
        let amounts = self
            .committed
            .iter()
            .filter(|(id, _)| stratum.is_none_or(|stratum| stratum == **id));
        amounts.map(|(_, amount)| *amount).sum()
    }

    /// The error says why a run that obeyed its lock could not have written this record.
    pub fn apply(&mut self, record: &Record) -> Result<(), String> {
        match record {
            Record::Started(started) => {
                let (slot, committed) = self.entry(&started.attempt)?;
                if slot.open.is_some() || started.try_number != slot.tries + 1 {
                    return Err("a try starts out of order".into());
                }
                if slot.status == Some(Status::Completed) {
                    return Err("an attempt that has its answer is tried again".into());
                }
                (slot.tries, slot.open) = (started.try_number, Some(started.reserved_usd));
                *committed += started.reserved_usd;
                self.stopped = None;
            }
            Record::Ended(ended) => {
                let (slot, committed) = self.entry(&ended.attempt)?;
                let reserved = slot.open.take().filter(|_| ended.try_number == slot.tries);
                let reserved = reserved.ok_or("a try ends that had not started")?;
                *committed = committed.saturating_sub(reserved) + ended.spend.charged_usd;
                (slot.status, slot.kind) = (Some(ended.status), ended.kind);
                (slot.verdict, slot.stdout) = (ended.verdict, ended.work.or(ended.stdout));
            }
            Record::Stopped { reason, detail } => self.stopped = Some((*reason, detail.clone())),
            Record::CeilingAmended { ceiling } => self.ceiling = ceiling.clone(),
        }
        Ok(())
    }

    fn entry(&mut self, attempt: &AttemptId) -> Result<(&mut Slot, &mut Usd), String> {
        let AttemptId { case, repeat } = attempt;
        let slot = self
            .slots
            .get_mut(case.as_str())
            .and_then(|slots| slots.get_mut((*repeat as usize).checked_sub(1)?));
        let slot = slot.ok_or_else(|| format!("the lock plans no repeat {repeat} of `{case}`"))?;
        Ok((
            slot,
            self.committed
                .entry(&self.lock.cases[case].stratum)
                .or_default(),
        ))
    }
}
