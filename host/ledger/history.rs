//! What the ledger says so far of each planned attempt, and of the money.

use std::collections::BTreeMap;

use super::grades::AttemptGrades;
use super::lock::{Ceiling, Lock, LockedCase};
use super::record::{AttemptId, AttemptStatus, FailureKind, Record, StopReason};
use super::set_aside::SetAsideCounts;
use crate::base::digest::Digest;
use crate::base::money::Usd;
use crate::corpus::CaseId;
use crate::corpus::StratumId;
use crate::corpus::review::Verdict;

/// The state of one attempt. It is kept small, because a run holds one for each.
#[derive(Debug, Clone, Copy, Default)]
pub struct AttemptState {
    pub tries: u32,
    /// The reservation of a try that has started and not ended.
    pub open_reservation: Option<Usd>,
    /// How the last finished try ended. The fields below describe the same try.
    pub status: Option<AttemptStatus>,
    pub kind: Option<FailureKind>,
    pub verdict: Option<Verdict>,
    /// The digest of the answer: a review's output, or a task's stored work.
    pub answer: Option<Digest>,
}

impl AttemptState {
    /// How the attempt ended, or `None` if it has not. The executor's own failure is a result, but
    /// an interruption or a provider's failure is not.
    pub fn result(&self) -> Option<AttemptStatus> {
        let has_ended = self.open_reservation.is_none() && !self.is_failed_by_provider();
        self.status
            .filter(|&status| has_ended && status != AttemptStatus::Interrupted)
    }

    /// Whether its last try failed through the model provider's fault.
    pub fn is_failed_by_provider(&self) -> bool {
        self.open_reservation.is_none() && self.kind.is_some_and(FailureKind::is_providers)
    }
}

/// Why a run that obeyed its lock could not have written a record.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum HistoryError {
    #[error("a try starts out of order")]
    OutOfOrder,
    #[error("an attempt that has its answer is tried again")]
    AlreadyAnswered,
    #[error("a try ends that had not started")]
    NotStarted,
    #[error("the lock plans no repeat {} of `{}`", .0.repeat, .0.case)]
    NotPlanned(AttemptId),
    #[error("it grades an answer that the ledger lacks: the ledger may have lost its end")]
    UnknownAnswer,
}

/// The state of a run, built up by replaying its ledger.
pub struct History<'a> {
    lock: &'a Lock,
    slots: BTreeMap<&'a CaseId, Vec<AttemptState>>,
    /// By stratum: what was charged, and what is reserved for open tries.
    committed: BTreeMap<&'a StratumId, Usd>,
    pub ceiling: Ceiling,
    /// Why the run stopped, unless it has gone on since.
    pub stopped: Option<(StopReason, String)>,
    /// What was not graded of the stored answers, when they were last read.
    pub set_aside: SetAsideCounts,
}

impl<'a> History<'a> {
    pub fn new(lock: &'a Lock) -> Self {
        let empty = || vec![AttemptState::default(); lock.runs as usize];
        Self {
            lock,
            slots: lock.cases.keys().map(|id| (id, empty())).collect(),
            committed: BTreeMap::new(),
            ceiling: lock.ceiling.clone(),
            stopped: None,
            set_aside: SetAsideCounts::default(),
        }
    }

    pub fn attempt_state(&self, attempt: &AttemptId) -> Option<&AttemptState> {
        self.slots
            .get(&attempt.case)?
            .get((attempt.repeat as usize).checked_sub(1)?)
    }

    /// Fails unless what was graded is the attempt's recorded answer.
    pub fn confirm(&self, graded: &AttemptGrades) -> Result<(), HistoryError> {
        match self.attempt_state(&graded.attempt) {
            Some(slot)
                if slot.result() == Some(AttemptStatus::Completed)
                    && slot.answer == Some(graded.answer) =>
            {
                Ok(())
            }
            _ => Err(HistoryError::UnknownAnswer),
        }
    }

    pub fn of_case(&self, id: &CaseId) -> &[AttemptState] {
        &self.slots[id]
    }

    pub fn attempt_states(
        &self,
    ) -> impl Iterator<Item = (AttemptId, &'a LockedCase, &AttemptState)> {
        self.lock.cases.iter().flat_map(|(id, case)| {
            let slots = (1..).zip(&self.slots[id]);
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

    /// What one stratum, or with `None` the whole run, has been charged or has reserved.
    pub fn committed(&self, stratum: Option<&StratumId>) -> Usd {
        let amounts = self
            .committed
            .iter()
            .filter(|(id, _)| stratum.is_none_or(|stratum| stratum == **id));
        amounts.map(|(_, amount)| *amount).sum()
    }

    /// Adds the next record of the ledger.
    pub fn apply(&mut self, record: &Record) -> Result<(), HistoryError> {
        match record {
            Record::Started(started) => {
                let (slot, committed) = self.entry(&started.attempt)?;
                if slot.open_reservation.is_some() || started.try_number != slot.tries + 1 {
                    return Err(HistoryError::OutOfOrder);
                }
                if slot.status == Some(AttemptStatus::Completed) {
                    return Err(HistoryError::AlreadyAnswered);
                }
                slot.tries = started.try_number;
                slot.open_reservation = Some(started.reserved_usd);
                *committed += started.reserved_usd;
                self.stopped = None;
            }
            Record::Ended(ended) => {
                let (slot, committed) = self.entry(&ended.attempt)?;
                let reserved = slot
                    .open_reservation
                    .take()
                    .filter(|_| ended.try_number == slot.tries);
                let reserved = reserved.ok_or(HistoryError::NotStarted)?;
                *committed = committed.saturating_sub(reserved) + ended.spend.charged_usd;
                slot.status = Some(ended.status);
                slot.kind = ended.kind;
                slot.verdict = ended.verdict;
                slot.answer = ended.work.or(ended.stdout);
            }
            Record::Stopped { reason, detail } => self.stopped = Some((*reason, detail.clone())),
            Record::CeilingAmended { ceiling } => self.ceiling = ceiling.clone(),
            Record::AnswersRead { set_aside } => self.set_aside = set_aside.clone(),
        }
        Ok(())
    }

    fn entry(
        &mut self,
        attempt: &AttemptId,
    ) -> Result<(&mut AttemptState, &mut Usd), HistoryError> {
        let AttemptId { case, repeat } = attempt;
        let slot = self
            .slots
            .get_mut(case)
            .and_then(|slots| slots.get_mut((*repeat as usize).checked_sub(1)?));
        let slot = slot.ok_or_else(|| HistoryError::NotPlanned(attempt.clone()))?;
        Ok((
            slot,
            self.committed
                .entry(&self.lock.cases[case].stratum)
                .or_default(),
        ))
    }
}
