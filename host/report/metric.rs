//! What each rate counts of one attempt. Reports and comparisons both go by this.

use std::collections::BTreeMap;

use serde::Serialize;

use super::evidence::{Attempt, CaseEvidence, Cases};
use super::stats::{Count, Rate};
use crate::base::text::name_of;
use crate::corpus::review::{Grade, Verdict};
use crate::ledger::{AttemptStatus, FailureKind};
use crate::score::review::account::entries;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Solved,
    Recall,
    VerdictAccuracy,
    FalseClean,
    FalseAlarm,
    /// `blocked`, where enough was given.
    FalseBlocked,
    FalsePositive,
}

/// How what is in doubt is counted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum View {
    /// Failures are left out, and referrals are not matches.
    Observed,
    /// Failures are left out, and referrals are matches.
    Hopeful,
    /// Failures and referrals count against the executor.
    Worst,
    /// Its own failures count against it. An outage is left out, and referrals are matches.
    Lenient,
}

impl Attempt {
    /// An interruption is the harness's, and never counts.
    fn is_charged(&self, view: View) -> bool {
        let is_outage = self.status() == Some(AttemptStatus::Spawn)
            || self
                .slot
                .kind
                .is_some_and(|kind| kind != FailureKind::Budget);
        let has_failed = !matches!(
            self.status(),
            None | Some(AttemptStatus::Completed | AttemptStatus::Interrupted)
        );
        has_failed && (view == View::Worst || (view == View::Lenient && !is_outage))
    }
}

impl Metric {
    /// In the order in which they serve as a stratum's main one.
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

    /// As a lock names them.
    pub fn names() -> Vec<String> {
        Self::all().map(|metric| name_of(&metric)).collect()
    }

    pub fn higher_is_better(self) -> bool {
        matches!(self, Self::Solved | Self::Recall | Self::VerdictAccuracy)
    }

    /// Nothing if the attempt does not bear on it.
    pub fn count(self, view: View, case: &CaseEvidence, attempt: &Attempt) -> Option<Count> {
        let has_failed = attempt.is_charged(view);
        let Some(expected) = case.expected() else {
            let solved = !has_failed && attempt.solution.as_ref()?.solved;
            return (self == Self::Solved).then(|| Count::of([solved]));
        };
        // Where failing counts, so does any other way not to give the right verdict.
        let gave = |wrong: Verdict| match view {
            _ if has_failed => Some(true),
            View::Observed | View::Hopeful => Some(attempt.verdict()? == wrong),
            View::Worst | View::Lenient => Some(attempt.verdict()? != expected),
        };
        let hit = match self {
            Self::Recall if has_failed => {
                let required = entries(case.causes())
                    .into_iter()
                    .filter(|(_, members)| !case.causes()[members[0]].optional);
                return Some(Count::of(required.map(|_| false)));
            }
            Self::Recall => {
                let least = if matches!(view, View::Hopeful | View::Lenient) {
                    Grade::Referred
                } else {
                    Grade::Matched
                };
                let required = attempt
                    .account
                    .as_ref()?
                    .entries
                    .iter()
                    .filter(|entry| !entry.optional);
                return Some(Count::of(required.map(|entry| entry.grade <= least)));
            }
            Self::VerdictAccuracy => !has_failed && attempt.verdict()? == expected,
            Self::FalseClean if expected == Verdict::ChangesRequired => gave(Verdict::Clean)?,
            Self::FalseAlarm if expected == Verdict::Clean => gave(Verdict::ChangesRequired)?,
            Self::FalseBlocked if expected != Verdict::Blocked => {
                has_failed || attempt.verdict()? == Verdict::Blocked
            }
            Self::FalsePositive => {
                has_failed || attempt.account.as_ref()?.findings.false_positives() > 0
            }
            Self::Solved | Self::FalseClean | Self::FalseAlarm | Self::FalseBlocked => return None,
        };
        Some(Count::of([hit]))
    }

    pub fn of_case(self, view: View, case: &CaseEvidence) -> Count {
        case.attempts
            .iter()
            .filter_map(|attempt| self.count(view, case, attempt))
            .sum()
    }

    pub fn rate(self, view: View, cases: &Cases) -> Rate {
        cases.rate(|case, attempt| self.count(view, case, attempt))
    }
}

impl Cases<'_> {
    pub fn rate(&self, count: impl Fn(&CaseEvidence, &Attempt) -> Option<Count>) -> Rate {
        let mut clusters: BTreeMap<_, Count> = BTreeMap::new();
        for case in &self.0 {
            *clusters.entry(case.cluster()).or_default() += case
                .attempts
                .iter()
                .filter_map(|attempt| count(case, attempt))
                .sum();
        }
        Rate::of_clusters(clusters.into_values())
    }
}
