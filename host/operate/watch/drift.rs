//! Finds the cases that have got worse since a baseline. False positives and improvements are never
//! drift.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::base::digest::{Digest, sha256};
use crate::base::json::canonical;
use crate::corpus::CaseId;
use crate::corpus::review::Grade;
use crate::report::stats::Count;
use crate::report::{CaseEvidence, Evidence};
use crate::score::review::account::SeverityFit;

/// The key of a task, whose one required finding is to be solved.
const SOLVED: &str = "solved";
/// The key of a drift that is not about one finding.
const NO_KEY: &str = "-";

/// What one run showed of each case.
pub type Observations = BTreeMap<CaseId, Observed>;

/// What one run showed of one case.
///
/// A key names a required root cause. It is matched or missed if more than half of the repeats
/// have it so, and otherwise it is neither.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Observed {
    /// The digest of the case and its grader.
    pub fixture_digest: Digest,
    pub matched_keys: BTreeSet<String>,
    pub missed_keys: BTreeSet<String>,
    /// How many of the matched findings had an allowed severity.
    pub severity_exact: u64,
    /// How many findings matched.
    pub severity_matched: u64,
}

/// One way in which one case has got worse.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Drift {
    pub case_id: CaseId,
    pub drift_type: DriftType,
    /// The key that was missed, or `-` for the other types.
    pub expected_finding_key: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DriftType {
    /// The baseline matched a key that this run misses.
    MissedRequiredFinding,
    /// The baseline missed nothing, and this run misses something that it matched.
    DecisionFlip,
    /// The share of allowed severities fell by more than 20 points.
    SeverityAccuracyDrop,
}

impl Drift {
    /// Identifies this drift across runs, and in its issue.
    pub fn fingerprint(&self) -> String {
        sha256(canonical(&json!(self)))
    }

    /// The key that was missed, if this drift is about one.
    pub fn key(&self) -> Option<&str> {
        Some(self.expected_finding_key.as_str()).filter(|key| *key != NO_KEY)
    }
}

impl Observed {
    /// Observes each case of a run. Also returns the cases that have no graded attempt.
    pub fn from_run(evidence: &Evidence) -> (Observations, Vec<CaseId>) {
        let mut observations = Observations::new();
        let mut ungraded = Vec::new();
        for case in evidence.cases.values() {
            if case.attempts.iter().any(|attempt| attempt.is_graded()) {
                observations.insert(case.id.clone(), Self::new(case));
            } else {
                ungraded.push(case.id.clone());
            }
        }
        (observations, ungraded)
    }

    fn new(case: &CaseEvidence) -> Self {
        let grades = grades_by_key(case);
        let keys_mostly = |grade: Grade| {
            let is_majority =
                |all: &[Grade]| 2 * all.iter().filter(|each| **each == grade).count() > all.len();
            grades
                .iter()
                .filter(|(_, all)| is_majority(all))
                .map(|(key, _)| key.to_string())
                .collect()
        };
        let fits = case
            .accounts()
            .flat_map(|account| &account.entries)
            .filter_map(|entry| entry.severity);
        let severity = Count::from_hits(fits.map(|fit| fit == SeverityFit::Exact));
        Self {
            fixture_digest: Digest::of_json(&(case.identity(false), case.grader())),
            matched_keys: keys_mostly(Grade::Matched),
            missed_keys: keys_mostly(Grade::Missed),
            severity_exact: severity.hits,
            severity_matched: severity.total,
        }
    }

    /// Whether `other` is of the same case and grader.
    pub fn is_same_case(&self, other: Option<&Self>) -> bool {
        other.is_some_and(|other| other.fixture_digest == self.fixture_digest)
    }
}

/// Each key of a case, with its grade in each graded attempt.
fn grades_by_key<'a>(case: &'a CaseEvidence) -> Vec<(&'a str, Vec<Grade>)> {
    let mut keys = Vec::new();
    for (index, key) in case.required_entries() {
        let grades = case.accounts().map(|account| account.entries[index].grade);
        keys.push((key, grades.collect()));
    }
    let grades = case.solutions().map(|solution| {
        if solution.solved {
            Grade::Matched
        } else {
            Grade::Missed
        }
    });
    keys.push((SOLVED, grades.collect()));
    keys
}

/// Finds the drift in the cases that both runs have, unchanged.
pub fn drifts(baseline: &Observations, current: &Observations) -> BTreeSet<Drift> {
    let mut drifts = BTreeSet::new();
    for (id, now) in current {
        if !now.is_same_case(baseline.get(id)) {
            continue;
        }
        let before = &baseline[id];
        let drift = |drift_type, key: &str| Drift {
            case_id: id.clone(),
            drift_type,
            expected_finding_key: key.into(),
        };
        let lost_keys = &before.matched_keys & &now.missed_keys;
        for key in &lost_keys {
            drifts.insert(drift(DriftType::MissedRequiredFinding, key));
        }
        if before.missed_keys.is_empty() && !lost_keys.is_empty() {
            drifts.insert(drift(DriftType::DecisionFlip, NO_KEY));
        }
        if severity_has_dropped(before, now) {
            drifts.insert(drift(DriftType::SeverityAccuracyDrop, NO_KEY));
        }
    }
    drifts
}

/// Whether severity accuracy fell by more than 1/5. It is false if either run matched nothing.
fn severity_has_dropped(before: &Observed, now: &Observed) -> bool {
    // Whole numbers over a common denominator keep a fall of exactly 1/5 from rounding up.
    let denominator = before.severity_matched * now.severity_matched;
    let accuracy_before = before.severity_exact * now.severity_matched;
    let accuracy_now = now.severity_exact * before.severity_matched;
    5 * accuracy_before.saturating_sub(accuracy_now) > denominator
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each side gives its matched keys and missed keys, a letter each, and its severity counts.
    fn drift_types([was, now]: [(&str, &str, u64, u64); 2]) -> Vec<DriftType> {
        let keys = |text: &str| text.chars().map(String::from).collect();
        let [was, now] = [was, now].map(|(matched, missed, severity_exact, severity_matched)| {
            let observed = Observed {
                fixture_digest: Digest::of(""),
                matched_keys: keys(matched),
                missed_keys: keys(missed),
                severity_exact,
                severity_matched,
            };
            Observations::from([("case".into(), observed)])
        });
        drifts(&was, &now)
            .into_iter()
            .map(|drift| drift.drift_type)
            .collect()
    }

    #[test]
    fn each_type_and_its_near_miss() {
        use DriftType::*;
        assert_eq!(
            drift_types([("a", "", 1, 1), ("", "a", 0, 0)]),
            [MissedRequiredFinding, DecisionFlip]
        );
        assert_eq!(
            drift_types([("a", "b", 1, 1), ("b", "a", 1, 1)]),
            [MissedRequiredFinding]
        );
        assert_eq!(drift_types([("a", "", 1, 1), ("", "", 0, 0)]), []);
        assert_eq!(drift_types([("a", "", 4, 5), ("a", "", 3, 5)]), []);
        assert_eq!(
            drift_types([("a", "", 4, 4), ("a", "", 3, 4)]),
            [SeverityAccuracyDrop]
        );
    }
}
