//! Gathers what a run shows of each attempt, from its records, one at a time.

use std::collections::{BTreeMap, BTreeSet};

use super::first_pass::CheckedRuling;
use super::models::Models;
use super::stats::Count;
use crate::base::digest::Digest;
use crate::base::money::{Tokens, Usd, add_known};
use crate::corpus::review::{Expected, Grade, Verdict};
use crate::corpus::{CaseId, StratumId};
use crate::ledger::lock::{Ceiling, Lock, LockedCase};
use crate::ledger::shard::Shard;
use crate::ledger::{
    AttemptGrades, AttemptId, AttemptState, AttemptStatus, CaseGrading, CountedCause, FailureKind,
    Grading, GradingEntry, History, Measurement, Number, Record, Repairs, RulingSource,
    SetAsideCounts, Solution, StopReason,
};
use crate::score::review::account::{ReviewScore, entries};
use crate::score::review::ruled::RunRulings;
use crate::score::review::scope::first_rulings;

/// At most this many refused hosts are kept.
const MAX_HOSTS: usize = 100;

/// Everything that reports and comparisons know of one run.
pub struct Evidence<'a> {
    pub lock: &'a Lock,
    pub cases: BTreeMap<&'a CaseId, CaseEvidence<'a>>,
    /// If the run is a shard, `cases` holds only the shard's cases, and `ceiling` is its share.
    pub shard: Option<Shard>,
    /// If it is set, `cases` holds only the newer cases.
    pub newer_than: Option<super::history::NewerThan>,
    /// The grading that the grades come from.
    pub grading_entry: Option<GradingEntry>,
    /// Whether that grading is not the one that the run was made with.
    pub is_regraded: bool,
    /// Why the run's grades or rulings could not be read, if they could not.
    pub grades_error: Option<String>,
    /// What model judges were charged for ruling on referrals.
    pub judge_charges_usd: Usd,
    /// For each measure or rubric, the digests of the versions that produced numbers.
    pub measure_versions: BTreeMap<String, BTreeSet<Digest>>,
    pub ceiling: Ceiling,
    /// Why the run stopped early, with the details.
    pub stopped: Option<(StopReason, String)>,
    pub refused_hosts: BTreeSet<String>,
    pub models: Models,
    /// Whether the provider ever billed past a request's limit.
    pub was_overbilled: bool,
    /// What the files of stored answers held that was not graded.
    pub set_aside: SetAsideCounts,
    /// How many requests ended before their replies said what they cost.
    pub uncounted_requests: u64,
}

/// What a run shows of one case.
pub struct CaseEvidence<'a> {
    pub id: &'a CaseId,
    pub locked: &'a LockedCase,
    /// How the case was graded, or `None` if it was not.
    pub grading: Option<CaseGrading>,
    /// One for each planned repeat.
    pub attempts: Vec<Attempt>,
}

/// What a run shows of one planned attempt.
#[derive(Debug, Clone, Default)]
pub struct Attempt {
    pub state: AttemptState,
    pub used: Used,
    /// How long its last try took.
    pub duration_ms: Option<u64>,
    /// What it took to read its answer.
    pub repairs: Repairs,
    /// The grades of a review, after people's rulings, and the judge's if the lock names one.
    pub account: Option<ReviewScore>,
    /// The grades after models' rulings too, if there are any.
    pub model_ruled_account: Option<ReviewScore>,
    /// The grader's ruling on each required root cause, and who checked it.
    pub rulings: Vec<CheckedRuling>,
    /// The grade of a task.
    pub solution: Option<Solution>,
    /// What measures and rubrics made of it.
    pub numbers: Vec<Number>,
    /// How many rulings people made on it.
    pub rulings_by_people: u64,
    /// How many more models made.
    pub rulings_by_models: u64,
}

/// The money and tokens that some tries used, including failed and repeated ones.
#[derive(Debug, Clone, Copy, Default)]
pub struct Used {
    pub charged: Usd,
    pub cost: Option<Usd>,
    /// What they would have cost without a prompt cache.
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
    /// How its last try ended, or `None` if it was never tried.
    pub fn status(&self) -> Option<AttemptStatus> {
        match self.state.open_reservation {
            Some(_) => Some(AttemptStatus::Interrupted),
            None => self.state.status,
        }
    }

    /// What lay behind the failure of its last try, where that is known.
    pub fn failure_kind(&self) -> Option<FailureKind> {
        self.state
            .kind
            .filter(|_| self.state.open_reservation.is_none())
    }

    /// Whether its result is a failure. An interruption or a provider's failure is no result.
    pub fn has_failed(&self) -> bool {
        self.state
            .result()
            .is_some_and(|status| status != AttemptStatus::Completed)
    }

    pub fn is_graded(&self) -> bool {
        self.account.is_some() || self.solution.is_some()
    }

    /// The verdict that it gave, if it completed.
    pub fn verdict(&self) -> Option<Verdict> {
        self.state
            .verdict
            .filter(|_| self.status() == Some(AttemptStatus::Completed))
    }
}

impl<'a> CaseEvidence<'a> {
    /// What the case expects. A regrade may have changed this since the lock was made.
    pub fn expected(&self) -> Expected {
        self.grading
            .as_ref()
            .map_or(self.locked.expected, |scheme| scheme.expected)
    }

    pub fn causes(&self) -> &[CountedCause] {
        self.grading
            .as_ref()
            .map_or(&[], |scheme| &scheme.root_causes)
    }

    /// The grades of each graded review.
    pub fn accounts(&self) -> impl Iterator<Item = &ReviewScore> {
        self.attempts.iter().flat_map(|attempt| &attempt.account)
    }

    /// The grade of each graded attempt at a task.
    pub fn solutions(&self) -> impl Iterator<Item = &Solution> {
        self.attempts.iter().flat_map(|attempt| &attempt.solution)
    }

    /// Whether it is a task, at which a completed attempt has no grade.
    pub fn has_ungraded_work(&self) -> bool {
        let is_ungraded = |attempt: &Attempt| {
            attempt.status() == Some(AttemptStatus::Completed) && !attempt.is_graded()
        };
        self.expected().is_task() && self.attempts.iter().any(is_ungraded)
    }

    /// The digest of the grader that graded it.
    pub fn grader(&self) -> Option<Digest> {
        self.grading.as_ref().map(|grading| grading.grader)
    }

    /// Each root cause or any-of group that recall counts: its index in an [`ReviewScore`], and its
    /// name.
    pub fn required_entries(&self) -> impl Iterator<Item = (usize, &str)> {
        let causes = self.causes();
        entries(causes)
            .into_iter()
            .enumerate()
            .filter(|(_, (_, members))| !causes[members[0]].optional)
            .map(|(index, (name, _))| (index, name))
    }

    /// The case as it would be with other attempts.
    pub fn with_attempts(&self, attempts: Vec<Attempt>) -> Self {
        Self {
            grading: self.grading.clone(),
            attempts,
            ..*self
        }
    }

    /// For each root cause or any-of group, its name and how many graded attempts matched it.
    pub fn match_counts(&self) -> impl Iterator<Item = (&str, Count)> {
        let entries = entries(self.causes()).into_iter().enumerate();
        entries.map(|(index, (name, _))| {
            let matches = self
                .accounts()
                .map(|account| account.entries[index].grade == Grade::Matched);
            (name, Count::from_hits(matches))
        })
    }

    /// A digest that is equal for the same case in two runs.
    ///
    /// `use_locked_answers` adds the lock's digest of the private files. After a regrade, that no
    /// longer describes the answers that were graded against.
    pub fn identity(&self, use_locked_answers: bool) -> Digest {
        let locked = self.locked;
        let answers = self.grading.as_ref().map(|grading| {
            let oracle = grading.expected.is_task().then_some(grading.scorer_digest);
            (
                grading.snapshot,
                grading.expected,
                grading.open_ended,
                oracle,
            )
        });
        let locked_answers = use_locked_answers.then_some(locked.expectation);
        Digest::of_json(&(
            locked.payload,
            &locked.stratum,
            &locked.family,
            answers,
            locked_answers,
        ))
    }

    pub fn cluster(&self) -> Cluster<'a> {
        match &self.locked.family {
            Some(family) => Cluster::Family(family),
            None => Cluster::Case(self.id),
        }
    }
}

/// The unit that intervals and tests treat as independent: a family, or a case that is in none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cluster<'a> {
    Case(&'a CaseId),
    Family(&'a str),
}

impl<'a> Evidence<'a> {
    /// Starts with no attempt tried. Add the records and the grades, and then the history.
    pub fn new(
        lock: &'a Lock,
        shard: Option<Shard>,
        grading: Option<(GradingEntry, Grading)>,
    ) -> Self {
        let (graded, mut grading) = grading.unzip();
        let mut cases = BTreeMap::new();
        for (id, locked) in &lock.cases {
            let case = CaseEvidence {
                id,
                locked,
                grading: grading
                    .as_mut()
                    .and_then(|grading| grading.cases.remove(id)),
                attempts: vec![Attempt::default(); lock.runs as usize],
            };
            cases.insert(id, case);
        }
        Self {
            lock,
            cases,
            shard,
            newer_than: None,
            grading_entry: graded,
            is_regraded: false,
            grades_error: None,
            judge_charges_usd: Usd::ZERO,
            measure_versions: BTreeMap::new(),
            ceiling: lock.ceiling.clone(),
            stopped: None,
            refused_hosts: BTreeSet::new(),
            models: Models::default(),
            was_overbilled: false,
            set_aside: SetAsideCounts::default(),
            uncounted_requests: 0,
        }
    }

    /// The repairs of all its answers.
    pub fn repairs(&self) -> Repairs {
        let mut total = Repairs::default();
        for attempt in self.cases.values().flat_map(|case| &case.attempts) {
            total.add(&attempt.repairs);
        }
        total
    }

    fn attempt_mut(&mut self, id: &AttemptId) -> &mut Attempt {
        let case = self
            .cases
            .get_mut(&id.case)
            .expect("the history has accepted it");
        &mut case.attempts[id.repeat as usize - 1]
    }

    /// Adds the time and money of a try. The history must have accepted the record.
    pub fn add_record(&mut self, record: &Record) {
        let Record::Ended(ended) = record else { return };
        let room = MAX_HOSTS.saturating_sub(self.refused_hosts.len());
        self.refused_hosts
            .extend(ended.refused_hosts.iter().take(room).cloned());
        let spend = &ended.spend;
        self.models.add(spend, self.lock);
        self.was_overbilled |= spend.passed_bound;
        self.uncounted_requests += spend.uncounted_requests;
        let attempt = self.attempt_mut(&ended.attempt);
        attempt.duration_ms = ended.duration_ms;
        attempt.repairs = ended.repairs.clone();
        attempt.used = attempt.used.plus(Used {
            charged: spend.charged_usd,
            cost: spend.cost_usd,
            cold_cost: spend.cold_cost_usd,
            tries_of_known_cost: spend.cost_usd.is_some().into(),
            tokens: spend.tokens,
        });
    }

    /// Adds the grades of an attempt's recorded answer. Grades are ignored if the attempt has some
    /// already, if the grader failed, or if they do not fit the case.
    pub fn add_grade(&mut self, graded: &AttemptGrades, rulings: &RunRulings) {
        let grades = &graded.grades;
        let Some(grading) = &self.cases[&graded.attempt.case].grading else {
            return;
        };
        if graded.error.is_some() || !grades.is_valid_for(&grading.root_causes) {
            return;
        }
        if let Some(solution) = &grades.solution {
            // No figure needs the reason or the checks, and they can be long.
            let mut solution = solution.clone();
            solution.checks = None;
            solution.reason = String::new();
            if let Some(official) = &mut solution.official {
                official.reason = String::new();
            }
            self.attempt_mut(&graded.attempt)
                .solution
                .get_or_insert(solution);
            return;
        }
        let people = rulings.on(graded);
        let everyone = people.with_models(true);
        let after_people = people.apply(grades);
        let after_models = everyone.apply(grades);
        let by_people = people.count(grades);
        let by_models = everyone.count(grades) - by_people;
        let model_ruled = ReviewScore::new(&after_models, grading);
        let first_rulings = first_rulings(graded, &grading.root_causes).into_iter();
        let required = first_rulings
            .zip(&model_ruled.entries)
            .filter(|(_, entry)| !entry.optional);
        let checked = required.map(|((first, members), entry)| CheckedRuling {
            first,
            by: if people.decide(&members, grades, &after_people) {
                Some(RulingSource::Person)
            } else {
                let is_decided = everyone.decide(&members, grades, &after_models);
                is_decided.then_some(RulingSource::ModelLabelled)
            },
            grade: entry.grade,
        });
        let checked = checked.collect();
        let account = match self.lock.judge {
            Some(_) => model_ruled.clone(),
            None => ReviewScore::new(&after_people, grading),
        };
        let model_ruled_account = (by_models > 0).then_some(model_ruled);

        let attempt = self.attempt_mut(&graded.attempt);
        if attempt.account.is_none() {
            attempt.account = Some(account);
            attempt.model_ruled_account = model_ruled_account;
            attempt.rulings_by_people = by_people;
            attempt.rulings_by_models = by_models;
            attempt.rulings = checked;
        }
    }

    /// Adds an attempt's numbers. Each is named `source.name`, so that two sources cannot clash.
    pub fn add_measurement(&mut self, measurement: Measurement) {
        let Measurement {
            attempt: id,
            source,
            digest,
            numbers,
            ..
        } = measurement;
        if let Some(case) = self.cases.get_mut(&id.case)
            && let Some(index) = (id.repeat as usize).checked_sub(1)
            && let Some(attempt) = case.attempts.get_mut(index)
        {
            for number in numbers {
                let name = format!("{source}.{}", number.name);
                attempt.numbers.push(Number { name, ..number });
            }
        }
        self.measure_versions
            .entry(source)
            .or_default()
            .insert(digest);
    }

    /// Adds the state of each attempt, and drops the cases of other shards. Call this after the
    /// last record and grade.
    pub fn add_history(&mut self, history: History) {
        for (id, case) in &mut self.cases {
            for (attempt, state) in case.attempts.iter_mut().zip(history.of_case(id)) {
                attempt.state = *state;
                // A try that never ended is charged its whole reservation.
                attempt.used.charged += state.open_reservation.unwrap_or_default();
            }
        }
        let own_cases = self.lock.cases_of(self.shard);
        self.cases.retain(|id, _| own_cases.contains(id));
        self.ceiling = self.lock.share_of(&history.ceiling, self.shard);
        self.stopped = history.stopped;
        self.set_aside = history.set_aside;
    }

    /// Whether no formulation holds text from this run's own answers.
    pub fn is_blind(&self) -> bool {
        self.grading_entry
            .iter()
            .all(|entry| entry.cases_with_copied_formulations.is_empty())
    }

    /// The cases for which the stored answers lack an attempt.
    pub fn unanswered_cases(&self) -> impl Iterator<Item = &'a CaseId> {
        let is_missing = |attempt: &Attempt| attempt.status() == Some(AttemptStatus::Missing);
        let cases = self.cases.values();
        cases
            .filter(move |case| case.attempts.iter().any(is_missing))
            .map(|case| case.id)
    }

    /// How many planned attempts have no result yet.
    pub fn attempts_left(&self) -> u64 {
        let attempts = self.cases.values().flat_map(|case| &case.attempts);
        attempts
            .filter(|attempt| attempt.state.result().is_none())
            .count() as u64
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

    pub fn accounts(&self) -> impl Iterator<Item = &'a ReviewScore> {
        self.attempts().flat_map(|attempt| &attempt.account)
    }

    pub fn cluster_count(&self) -> usize {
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
