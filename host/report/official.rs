//! The figures by a benchmark's own rules, and where those differ from evalbox's.

use serde::Serialize;

use super::document::{Block, Document, Lists};
use super::evidence::{Attempt, CaseEvidence, Cases};
use super::stats::{Count, Rate};
use crate::base::text::{count, name_of};
use crate::corpus::CaseId;
use crate::ledger::Difference;

/// A stratum's part of a report, if it has tasks with official rules.
#[derive(Debug, Serialize)]
pub struct Official {
    /// Failed and missing attempts count as unsolved, as the rules say.
    pub solved_official: Rate,
    /// The tasks with an attempt that has no verdict here, and so is in no rate.
    pub not_judged: Vec<CaseId>,
    pub verdicts_differ: Vec<Disagreement>,
    /// How many attempts were planned. The official score is out of all of these.
    #[serde(skip)]
    planned: u64,
}

/// An attempt at which the two verdicts differ.
#[derive(Debug, Serialize)]
pub struct Disagreement {
    pub case: CaseId,
    pub repeat: u32,
    pub solved: bool,
    pub solved_official: bool,
    pub why: Difference,
}

/// The official verdict on an attempt, or `None` if there is none.
pub(super) fn verdict(case: &CaseEvidence, attempt: &Attempt) -> Option<bool> {
    match attempt.has_failed() && case.locked.has_official_rules {
        true => Some(false),
        false => Some(attempt.solution.as_ref()?.official.as_ref()?.solved),
    }
}

/// For a task with official rules, how many attempts solved it by those.
pub(super) fn solved_attempts(case: &CaseEvidence) -> Option<u64> {
    let solved = case
        .attempts
        .iter()
        .filter(|it| verdict(case, it) == Some(true));
    case.locked
        .has_official_rules
        .then(|| solved.count() as u64)
}

pub(super) fn meaning(difference: Difference) -> &'static str {
    match difference {
        Difference::ChangesLeftOut => "its changes to tests or their settings decide the result",
        Difference::UnconfirmedPasses => "the log shows passes that the test runner did not give",
        Difference::BrokenRule => "it breaks a rule that only evalbox has",
        Difference::EmptyPatch => "the tests pass with no work done",
    }
}

impl Official {
    pub(super) fn new(cases: &Cases) -> Option<Self> {
        let tasks = cases.0.iter().filter(|case| case.locked.has_official_rules);
        let tasks = Cases(tasks.copied().collect());
        let mut official = Self {
            solved_official: tasks.rate(|case, it| Some(Count::from_hits([verdict(case, it)?]))),
            not_judged: Vec::new(),
            verdicts_differ: Vec::new(),
            planned: tasks.attempts().count() as u64,
        };
        for case in &tasks.0 {
            if case.attempts.iter().any(|it| verdict(case, it).is_none()) {
                official.not_judged.push(case.id.clone());
            }
            for (repeat, attempt) in (1..).zip(&case.attempts) {
                if let Some(solution) = &attempt.solution
                    && let Some(why) = solution.official.as_ref().and_then(|it| it.difference)
                {
                    official.verdicts_differ.push(Disagreement {
                        case: case.id.clone(),
                        repeat,
                        solved: solution.solved,
                        solved_official: !solution.solved,
                        why,
                    });
                }
            }
        }
        (!tasks.0.is_empty()).then_some(official)
    }

    pub(super) fn add_to(&self, document: &mut Document, lists: Lists) {
        let Rate {
            numerator: solved,
            denominator: judged,
            ..
        } = self.solved_official;
        let share = |number: u64| 100.0 * number as f64 / self.planned as f64;
        let mut score = format!(
            "official score: {solved} of {}, {:.1}%",
            self.planned,
            share(solved)
        );
        if !self.not_judged.is_empty() {
            score += &format!(
                "; up to {:.1}%, as {} no verdict here: {}",
                share(solved + self.planned - judged),
                count(self.not_judged.len(), "task")
                    + if self.not_judged.len() == 1 {
                        " has"
                    } else {
                        " have"
                    },
                lists.join(&self.not_judged)
            );
        }
        document.add(Block::Line(score));
        let word = |is_solved| String::from(if is_solved { "yes" } else { "no" });
        let rows = self.verdicts_differ.iter().map(|it| {
            [
                format!("{} #{}", it.case, it.repeat),
                word(it.solved),
                word(it.solved_official),
                format!("{}: {}", name_of(&it.why), meaning(it.why)),
            ]
        });
        document.table(["the verdicts differ", "solved", "officially", "why"], rows);
    }
}
