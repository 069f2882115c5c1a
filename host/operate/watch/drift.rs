//! The three ways in which a case can have got worse. False positives and improvements are never drift.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::base::digest::{Digest, sha256};
use crate::base::json::canonical;
use crate::corpus::CaseId;
use crate::corpus::review::Grade;
use crate::report::stats::Count;
use crate::report::{CaseEvidence, Evidence};
use crate::score::review::account::{Fit, entries};

/// Solving a task is its one required finding.
const SOLVED: &str = "solved";

/// By case.
pub type Observations = BTreeMap<CaseId, Observed>;

/// What one run showed of one case. With repeats, a key is matched or missed as most of them have it,
/// and one that is mostly referred is neither.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Observed {
    /// Of the case and its grader.
    pub fixture_digest: Digest,
    pub matched_keys: BTreeSet<String>,
    pub missed_keys: BTreeSet<String>,
    /// Of the findings that matched, how many had an allowed severity.
    pub severity_exact: u64,
    pub severity_matched: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Drift {
    pub case_id: CaseId,
    pub drift_type: DriftType,
    /// `-` unless a finding was missed.
    pub expected_finding_key: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DriftType {
    MissedRequiredFinding,
    /// The baseline missed nothing, and this run misses something.
    DecisionFlip,
    /// By more than a fifth.
    SeverityAccuracyDrop,
}

impl Drift {
    pub fn fingerprint(&self) -> String {
        sha256(canonical(&json!(self)))
    }
}

impl Observed {
    /// Also gives the cases that have no graded attempt.
    pub fn of_run(evidence: &Evidence) -> (Observations, Vec<CaseId>) {
        let (graded, lacking): (Vec<_>, Vec<_>) = evidence
            .cases
            .values()
            .partition(|case| case.attempts.iter().any(|attempt| attempt.is_graded()));
        (
            graded
                .into_iter()
                .map(|case| (case.id.to_owned(), Self::of(case)))
                .collect(),
            lacking.into_iter().map(|case| case.id.to_owned()).collect(),
        )
    }

    fn of(case: &CaseEvidence) -> Self {
        let accounts = || case.attempts.iter().flat_map(|attempt| &attempt.account);
        let required = entries(case.causes())
            .into_iter()
            .enumerate()
            .filter(|(_, (_, members))| !case.causes()[members[0]].optional);
        let mut grades: Vec<(&str, Vec<Grade>)> = required
            .map(|(index, (key, _))| {
                (
                    key,
                    accounts()
                        .map(|account| account.entries[index].grade)
                        .collect(),
                )
            })
            .collect();
        let solutions = case.attempts.iter().flat_map(|attempt| &attempt.solution);
        grades.push((
            SOLVED,
            solutions
                .map(|solution| {
                    if solution.solved {
                        Grade::Matched
                    } else {
                        Grade::Missed
                    }
                })
                .collect(),
        ));
        let mostly = |grade| {
            grades
                .iter()
                .filter(|(_, all)| {
                    2 * all.iter().filter(|each| **each == grade).count() > all.len()
                })
                .map(|(key, _)| key.to_string())
                .collect()
        };
        let severity = Count::of(
            accounts()
                .flat_map(|account| &account.entries)
                .flat_map(|entry| entry.severity)
                .map(|fit| fit == Fit::Exact),
        );
        Self {
            fixture_digest: Digest::of_json(&(
                case.identity(false),
                case.scheme.as_ref().map(|scheme| scheme.grader),
            )),
            matched_keys: mostly(Grade::Matched),
            missed_keys: mostly(Grade::Missed),
            severity_exact: severity.hits,
            severity_matched: severity.of,
        }
    }

    pub fn is_like(&self, other: Option<&Self>) -> bool {
        other.is_some_and(|other| other.fixture_digest == self.fixture_digest)
    }
}

/// Of the cases that both have, unchanged.
pub fn drifts(baseline: &Observations, now: &Observations) -> BTreeSet<Drift> {
    let mut all = BTreeSet::new();
    for (id, now) in now
        .iter()
        .filter(|(id, now)| now.is_like(baseline.get(*id)))
    {
        let (was, drift) = (&baseline[id], |drift_type, key: &str| Drift {
            case_id: id.clone(),
            drift_type,
            expected_finding_key: key.into(),
        });
        let lost = &was.matched_keys & &now.missed_keys;
        all.extend(
            lost.iter()
                .map(|key| drift(DriftType::MissedRequiredFinding, key)),
        );
        all.extend(
            (was.missed_keys.is_empty() && !lost.is_empty())
                .then(|| drift(DriftType::DecisionFlip, "-")),
        );
        // Multiplied out, so that a fall of just a fifth is not taken for more. Over nothing it is false.
        let (before, after) = (
            was.severity_exact * now.severity_matched,
            now.severity_exact * was.severity_matched,
        );
        let has_fallen =
            5 * before.saturating_sub(after) > was.severity_matched * now.severity_matched;
        all.extend(has_fallen.then(|| drift(DriftType::SeverityAccuracyDrop, "-")));
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn types([was, now]: [(&str, &str, u64, u64); 2]) -> Vec<DriftType> {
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
            types([("a", "", 1, 1), ("", "a", 0, 0)]),
            [MissedRequiredFinding, DecisionFlip]
        );
        assert_eq!(
            types([("a", "b", 1, 1), ("b", "a", 1, 1)]),
            [MissedRequiredFinding]
        );
        assert_eq!(types([("a", "", 1, 1), ("", "", 0, 0)]), []);
        assert_eq!(types([("a", "", 4, 5), ("a", "", 3, 5)]), []);
        assert_eq!(
            types([("a", "", 4, 4), ("a", "", 3, 4)]),
            [SeverityAccuracyDrop]
        );
    }
}
