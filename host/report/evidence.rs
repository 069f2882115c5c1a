//! What a run shows of each attempt, gathered from its records one at a time.

use std::collections::{BTreeMap, BTreeSet};

use super::stats::Count;
use crate::base::digest::Digest;
use crate::base::money::{Tokens, Usd, add_known};
use crate::corpus::CaseId;
use crate::corpus::StratumId;
use crate::corpus::review::{Grade, Verdict};
use crate::ledger::lock::{Ceiling, Lock, LockedCase};
use crate::ledger::shard::Shard;
use crate::ledger::{
    AttemptGrades, AttemptId, AttemptState, AttemptStatus, CaseGrading, CountedCause, Grading,
    GradingEntry, History, Measurement, Number, Record, RulingSource, Rulings, Solution,
    StopReason,
};
use crate::score::review::account::{Account, entries, settled};

const MAX_HOSTS: usize = 100;

pub struct Evidence<'a> {
    pub lock: &'a Lock,
    pub cases: BTreeMap<&'a CaseId, CaseEvidence<'a>>,
    /// If it is one, `cases` are only its own, and `ceiling` is its share.
    pub shard: Option<Shard>,
    pub graded: Option<GradingEntry>,
    /// By another grading than the one that it was run with.
    pub is_regraded: bool,
    /// Why its grades or rulings could not be read.
    pub damage: Option<String>,
    pub consulted_usd: Usd,
    /// The versions of each measure or rubric that its numbers came from.
    pub sources: BTreeMap<String, BTreeSet<Digest>>,
    pub ceiling: Ceiling,
    pub stopped: Option<(StopReason, String)>,
    pub refused_hosts: BTreeSet<String>,
}

pub struct CaseEvidence<'a> {
    pub id: &'a CaseId,
    pub locked: &'a LockedCase,
    pub scheme: Option<CaseGrading>,
    /// One for each planned repeat.
    pub attempts: Vec<Attempt>,
}

#[derive(Debug, Clone, Default)]
pub struct Attempt {
    pub slot: AttemptState,
    pub used: Used,
    /// Of its last try.
    pub duration_ms: Option<u64>,
    /// With people's rulings.
    pub account: Option<Account>,
    /// With models' rulings too, where it has any.
    pub judged: Option<Account>,
    /// Of a task.
    pub solution: Option<Solution>,
    pub numbers: Vec<Number>,
    /// How many of its referrals people settled, and how many more models did.
    pub ruled: (u32, u32),
}

/// What tries used, failed and repeated ones too.
#[derive(Debug, Clone, Copy, Default)]
pub struct Used {
    pub charged: Usd,
    pub cost: Option<Usd>,
    pub cold_cost: Option<Usd>,
    pub tries_of_known_cost: u64,
    pub tokens: Tokens,
}

impl Used {
    pub fn plus(self, other: Self) -> Self {
        Self {
            charged: self.charged + other.charged,
            cost: add_known(self.cost, other.cost, |a, b| a + b),
            cold_cost: add_known(self.cold_cost, other.cold_cost, |a, b| a + b),
            tries_of_known_cost: self.tries_of_known_cost + other.tries_of_known_cost,
            tokens: self.tokens.plus(other.tokens),
        }
    }
}

impl Attempt {
    /// Nothing if it was never tried.
    pub fn status(&self) -> Option<AttemptStatus> {
        self.slot
            .open
            .map(|_| AttemptStatus::Interrupted)
            .or(self.slot.status)
    }

    pub fn is_graded(&self) -> bool {
        self.account.is_some() || self.solution.is_some()
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.slot
            .verdict
            .filter(|_| self.status() == Some(AttemptStatus::Completed))
    }
}

impl<'a> CaseEvidence<'a> {
    pub fn expected(&self) -> Option<Verdict> {
        self.scheme
            .as_ref()
            .map_or(self.locked.expected, |scheme| scheme.expected)
            .verdict()
    }

    pub fn causes(&self) -> &[CountedCause] {
        self.scheme
            .as_ref()
            .map_or(&[], |scheme| &scheme.root_causes)
    }

    /// The case as it would be with other attempts.
    pub fn with(&self, attempts: Vec<Attempt>) -> Self {
        Self {
            scheme: self.scheme.clone(),
            attempts,
            ..*self
        }
    }

    /// By name, each root cause or group, and how many attempts matched it of those that were graded.
    pub fn found(&self) -> impl Iterator<Item = (&str, Count)> {
        entries(self.causes())
            .into_iter()
            .enumerate()
            .map(|(index, (name, _))| {
                let accounts = self.attempts.iter().flat_map(|attempt| &attempt.account);
                (
                    name,
                    Count::of(
                        accounts.map(|account| account.entries[index].grade == Grade::Matched),
                    ),
                )
            })
    }

    /// Two runs' cases are the same case if this is. After a regrade, the lock no longer says what the answers are.
    pub fn identity(&self, by_lock: bool) -> Digest {
        let locked = self.locked;
        let answers = self.scheme.as_ref().map(|scheme| {
            (
                scheme.sheet,
                scheme.expected,
                scheme.open_ended,
                scheme.expected.is_task().then_some(scheme.built),
            )
        });
        Digest::of_json(&(
            locked.payload,
            &locked.stratum,
            &locked.family,
            answers,
            by_lock.then_some(locked.expectation),
        ))
    }

    /// A family, or else the case alone.
    pub fn cluster(&self) -> (bool, &'a str) {
        let family = self.locked.family.as_deref();
        (family.is_some(), family.unwrap_or(self.id))
    }
}

impl<'a> Evidence<'a> {
    pub fn new(
        lock: &'a Lock,
        shard: Option<Shard>,
        grading: Option<(GradingEntry, Grading)>,
    ) -> Self {
        let (graded, mut grading) = grading.unzip();
        let case = |(id, locked): (&'a CaseId, _)| {
            let scheme = grading
                .as_mut()
                .and_then(|grading| grading.cases.remove(id));
            let attempts = vec![Attempt::default(); lock.runs as usize];
            (
                id,
                CaseEvidence {
                    id,
                    locked,
                    scheme,
                    attempts,
                },
            )
        };
        Self {
            lock,
            cases: lock.cases.iter().map(case).collect(),
            shard,
            graded,
            is_regraded: false,
            damage: None,
            consulted_usd: Usd::ZERO,
            sources: BTreeMap::new(),
            ceiling: lock.ceiling.clone(),
            stopped: None,
            refused_hosts: BTreeSet::new(),
        }
    }

    fn attempt(&mut self, id: &AttemptId) -> &mut Attempt {
        let case = self
            .cases
            .get_mut(&id.case)
            .expect("the history has accepted it");
        &mut case.attempts[id.repeat as usize - 1]
    }

    /// The record is one that the history has accepted.
    pub fn add_record(&mut self, record: &Record) {
        let Record::Ended(ended) = record else { return };
        let room = MAX_HOSTS.saturating_sub(self.refused_hosts.len());
        self.refused_hosts
            .extend(ended.refused_hosts.iter().take(room).cloned());
        let (attempt, spend) = (self.attempt(&ended.attempt), &ended.spend);
        attempt.duration_ms = ended.duration_ms;
        attempt.used = attempt.used.plus(Used {
            charged: spend.charged_usd,
            cost: spend.cost_usd,
            cold_cost: spend.cold_cost_usd,
            tries_of_known_cost: spend.cost_usd.is_some().into(),
            tokens: spend.tokens,
        });
    }

    /// The grade is of an attempt's recorded answer. A second one counts for nothing.
    pub fn add_grade(&mut self, graded: &AttemptGrades, rulings: &Rulings) {
        let (grades, scheme) = (
            &graded.grades,
            self.cases[&graded.attempt.case].scheme.as_ref(),
        );
        let Some(scheme) =
            scheme.filter(|scheme| graded.error.is_none() && grades.fit(&scheme.root_causes))
        else {
            return;
        };
        if let Some(solution) = &grades.solution {
            self.attempt(&graded.attempt)
                .solution
                .get_or_insert(Solution {
                    reason: String::new(),
                    ..solution.clone()
                });
            return;
        }
        let by_people = settled(grades, |referral| {
            rulings
                .get(referral.id, RulingSource::Person)
                .map(|ruled| ruled.ruling)
        });
        let by_any = settled(grades, |referral| {
            rulings.any(referral.id).map(|ruled| ruled.ruling)
        });
        let [all, unruled, open] =
            [grades, &by_people, &by_any].map(|grades| grades.referrals.len() as u32);
        let (account, judged) = (
            Account::new(&by_people, scheme),
            (open < unruled).then(|| Account::new(&by_any, scheme)),
        );
        let attempt = self.attempt(&graded.attempt);
        if attempt.account.is_none() {
            (attempt.account, attempt.judged, attempt.ruled) =
                (Some(account), judged, (all - unruled, unruled - open));
        }
    }

    /// Each number takes the name of its source too, so that two sources cannot clash.
    pub fn add_measured(&mut self, measured: Measurement) {
        let case = self.cases.get_mut(&measured.attempt.case);
        let attempt = case.and_then(|case| {
            case.attempts
                .get_mut((measured.attempt.repeat as usize).checked_sub(1)?)
        });
        self.sources
            .entry(measured.source.clone())
            .or_default()
            .insert(measured.digest);
        let named = measured.numbers.into_iter().map(|number| Number {
            name: format!("{}.{}", measured.source, number.name),
            ..number
        });
        if let Some(attempt) = attempt {
            attempt.numbers.extend(named);
        }
    }

    /// This comes last.
    pub fn add_history(&mut self, history: History) {
        for (id, case) in &mut self.cases {
            for (attempt, slot) in case.attempts.iter_mut().zip(history.of_case(id)) {
                attempt.slot = *slot;
                attempt.used.charged += slot.open.unwrap_or_default();
            }
        }
        let own = self.lock.cases_of(self.shard);
        self.cases.retain(|id, _| own.contains(id));
        (self.ceiling, self.stopped) = (
            self.lock.share_of(&history.ceiling, self.shard),
            history.stopped,
        );
    }

    pub fn stratum(&self, id: &StratumId) -> Cases<'_> {
        Cases(
            self.cases
                .values()
                .filter(|case| case.locked.stratum == *id)
                .collect(),
        )
    }

    pub fn all(&self) -> Cases<'_> {
        Cases(self.cases.values().collect())
    }
}

/// Some cases of one run.
pub struct Cases<'a>(pub Vec<&'a CaseEvidence<'a>>);

impl<'a> Cases<'a> {
    pub fn attempts(&self) -> impl Iterator<Item = &'a Attempt> {
        self.0.iter().flat_map(|case| &case.attempts)
    }

    pub fn clusters(&self) -> usize {
        self.0
            .iter()
            .map(|case| case.cluster())
            .collect::<BTreeSet<_>>()
            .len()
    }

    pub fn used(&self) -> Used {
        self.attempts()
            .map(|attempt| attempt.used)
            .fold(Used::default(), Used::plus)
    }
}
