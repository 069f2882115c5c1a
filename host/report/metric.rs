//! Defines what each rate counts of one attempt. Reports and comparisons share these definitions.

use std::collections::BTreeMap;

use serde::Serialize;

use super::evidence::{Attempt, CaseEvidence, Cases};
use super::official;
use super::stats::{Count, Rate};
use crate::base::text::name_of;
use crate::corpus::review::{Expected, Grade, Verdict};
use crate::ledger::AttemptStatus;

/// A rate that a run can be judged by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// The share of attempts at tasks that solved them.
    Solved,
    /// The same by the rules of the tasks' benchmark, by which a failed attempt is unsolved.
    SolvedOfficial,
    /// The share of required root causes that were matched.
    Recall,
    /// The share of reviews that gave the expected verdict.
    VerdictAccuracy,
    /// How often a change with a defect was called clean.
    FalseClean,
    /// How often changes were required of a clean change.
    FalseAlarm,
    /// How often the verdict was `blocked` though the reviewer was given enough.
    FalseBlocked,
    /// The share of reviews that have a false positive among their findings.
    FalsePositive,
}

/// How to count failed attempts, and referrals: possible matches that the grader was unsure of and
/// nobody has ruled on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum View {
    /// Failures are left out, and referrals are not matches.
    Observed,
    /// Failures are left out, and referrals are matches.
    Hopeful,
    /// The executor's failures and its referrals count against it.
    Worst,
    /// The executor's failures count against it, unless it could not start. Referrals are matches.
    Lenient,
}

impl View {
    /// Whether the attempt failed in a way that counts against the executor. An interruption or a
    /// provider's failure never does.
    fn counts_as_failure(self, attempt: &Attempt) -> bool {
        let has_started = attempt.status() != Some(AttemptStatus::CouldNotStart);
        match self {
            Self::Observed | Self::Hopeful => false,
            Self::Worst => attempt.has_failed(),
            Self::Lenient => attempt.has_failed() && has_started,
        }
    }

    fn counts_as_match(self, grade: Grade) -> bool {
        match grade {
            Grade::Matched => true,
            Grade::Referred => matches!(self, Self::Hopeful | Self::Lenient),
            Grade::Missed => false,
        }
    }
}

impl Metric {
    /// Every metric that a lock can name. A stratum's main metric is the first of these that applies to it.
    pub fn all() -> impl Iterator<Item = Self> {
        [
            Self::Solved,
            Self::Recall,
            Self::VerdictAccuracy,
            Self::FalseClean,
            Self::FalseAlarm,
            Self::FalseBlocked,
            Self::FalsePositive,
        ]
        .into_iter()
    }

    /// Every metric that runs can be compared by.
    pub fn comparable() -> impl Iterator<Item = Self> {
        Self::all().chain([Self::SolvedOfficial])
    }

    /// The metrics' names, as a lock stores them.
    pub fn names() -> Vec<String> {
        Self::all().map(|metric| name_of(&metric)).collect()
    }

    pub fn higher_is_better(self) -> bool {
        matches!(
            self,
            Self::Solved | Self::SolvedOfficial | Self::Recall | Self::VerdictAccuracy
        )
    }

    /// What it measures, for a reader who does not know its name.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Solved => "Attempts whose work passes the hidden tests.",
            Self::SolvedOfficial => "Attempts that are solved by the benchmark's rules.",
            Self::Recall => "Known defects that the reviewer found.",
            Self::VerdictAccuracy => "Reviews that gave the expected verdict.",
            Self::FalseClean => "Changes with a defect that were called clean.",
            Self::FalseAlarm => "Clean changes that the reviewer objected to.",
            Self::FalseBlocked => "Reviews that gave up without need.",
            Self::FalsePositive => "Reviews with a grave finding that is no known defect.",
        }
    }

    /// What one attempt adds to this metric, or `None` if the metric does not apply to it.
    pub fn count(self, view: View, case: &CaseEvidence, attempt: &Attempt) -> Option<Count> {
        if self == Self::SolvedOfficial {
            return Some(Count::from_hits([official::verdict(case, attempt)?]));
        }
        let failed = view.counts_as_failure(attempt);
        let Expected::Review(expected) = case.expected() else {
            let solved = !failed && attempt.solution.as_ref()?.solved;
            return (self == Self::Solved).then(|| Count::from_hits([solved]));
        };
        // In the views that count failures, any verdict but the expected one counts too.
        let gave = |wrong: Verdict| match view {
            _ if failed => Some(true),
            View::Observed | View::Hopeful => Some(attempt.verdict()? == wrong),
            View::Worst | View::Lenient => Some(attempt.verdict()? != expected),
        };
        let hit = match self {
            Self::Recall => return count_recall(view, case, attempt),
            Self::VerdictAccuracy => !failed && attempt.verdict()? == expected,
            Self::FalseClean if expected == Verdict::ChangesRequired => gave(Verdict::Clean)?,
            Self::FalseAlarm if expected == Verdict::Clean => gave(Verdict::ChangesRequired)?,
            Self::FalseBlocked if expected != Verdict::Blocked => {
                failed || attempt.verdict()? == Verdict::Blocked
            }
            Self::FalsePositive => {
                failed || attempt.account.as_ref()?.findings.false_positives() > 0
            }
            Self::Solved
            | Self::SolvedOfficial
            | Self::FalseClean
            | Self::FalseAlarm
            | Self::FalseBlocked => return None,
        };
        Some(Count::from_hits([hit]))
    }

    /// Adds up the counts of a case's attempts.
    pub fn count_case(self, view: View, case: &CaseEvidence) -> Count {
        case.attempts
            .iter()
            .filter_map(|attempt| self.count(view, case, attempt))
            .sum()
    }

    /// Whether it counts some attempt at the case, or would have but for a provider's failure.
    pub fn applies_to(self, case: &CaseEvidence) -> bool {
        case.attempts.iter().cloned().any(|mut attempt| {
            attempt.state.kind = None;
            let count = self.count(View::Worst, case, &attempt);
            count.is_some_and(|count| count.total > 0)
        })
    }

    pub fn rate(self, view: View, cases: &Cases) -> Rate {
        cases.rate(|case, attempt| self.count(view, case, attempt))
    }
}

fn count_recall(view: View, case: &CaseEvidence, attempt: &Attempt) -> Option<Count> {
    if view.counts_as_failure(attempt) {
        return Some(Count::from_hits(case.required_entries().map(|_| false)));
    }
    let entries = &attempt.account.as_ref()?.entries;
    let required = entries.iter().filter(|entry| !entry.optional);
    Some(Count::from_hits(
        required.map(|entry| view.counts_as_match(entry.grade)),
    ))
}

impl Cases<'_> {
    /// Pools what `count` gives for each attempt into a rate, with an interval over the clusters.
    pub fn rate(&self, count: impl Fn(&CaseEvidence, &Attempt) -> Option<Count>) -> Rate {
        let mut clusters: BTreeMap<_, Count> = BTreeMap::new();
        for case in &self.0 {
            let counts = case
                .attempts
                .iter()
                .filter_map(|attempt| count(case, attempt));
            *clusters.entry(case.cluster()).or_default() += counts.sum();
        }
        Rate::from_clusters(clusters.into_values())
    }
}
