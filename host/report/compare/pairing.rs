//! Which cases of two runs are the same case, and whether the runs may be compared at all.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::Terms;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::text::{name_of, some_of};
use crate::corpus::CaseId;
use crate::corpus::StratumId;
use crate::ledger::lock::Lock;
use crate::report::Evidence;
use crate::report::evidence::CaseEvidence;

pub(super) type Pair<'a> = [&'a CaseEvidence<'a>; 2];

/// What could change a result, and is not usually what is under test.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Setting {
    Timeout,
    Sandbox,
    /// The simulated developer
    Developer,
    /// --max-attempt-cost, under a hard ceiling
    Reservation,
}

impl Setting {
    pub const ALL: [Self; 4] = [
        Self::Timeout,
        Self::Sandbox,
        Self::Developer,
        Self::Reservation,
    ];

    fn of(self, lock: &Lock) -> Value {
        match self {
            Self::Timeout => json!(lock.timeout_seconds),
            Self::Sandbox => json!([lock.sandbox.enforcer, lock.sandbox.limits]),
            Self::Developer => json!(lock.developer.as_ref().map_or(
                "none".into(),
                |developer| format!(
                    "{} {:.8}",
                    developer.label(),
                    Digest::of_json(&(&developer.settings, developer.digest)).to_string()
                )
            )),
            Self::Reservation => json!(
                lock.ceiling
                    .attempt_usd
                    .filter(|_| lock.ceiling.kind == crate::ledger::lock::CeilingKind::Hard)
            ),
        }
    }
}

pub(super) struct Pairing<'a> {
    pub strata: BTreeMap<&'a StratumId, Vec<Pair<'a>>>,
    pub left_out: BTreeMap<CaseId, &'static str>,
    pub under_test: Vec<String>,
}

pub(super) fn pair<'a>(
    a: &'a Evidence,
    b: &'a Evidence,
    terms: &Terms,
) -> Result<Pairing<'a>, InputError> {
    let unlike = |what: String, hint: &str| {
        Err(InputError::new(format!("the runs cannot be compared: {what}")).hint(hint))
    };
    let ids: BTreeSet<&StratumId> = a.lock.strata.keys().chain(b.lock.strata.keys()).collect();
    if let Some(unknown) = terms.strata.iter().find(|id| !ids.contains(id)) {
        return Err(InputError::unknown(
            "stratum",
            unknown,
            ids.iter().map(|id| id.as_str()),
        ));
    }
    let mut pairing = Pairing {
        strata: BTreeMap::new(),
        left_out: BTreeMap::new(),
        under_test: Vec::new(),
    };
    let mut skills_differ = false;
    for id in ids
        .into_iter()
        .filter(|id| terms.strata.is_empty() || terms.strata.contains(id))
    {
        let (one, other) = match (a.lock.strata.get(id), b.lock.strata.get(id)) {
            (Some(one), Some(other)) => (one, other),
            (one, _) => {
                return unlike(
                    format!(
                        "only {} has the stratum `{id}`",
                        if one.is_some() { "A" } else { "B" }
                    ),
                    "--stratum names those to compare",
                );
            }
        };
        if one.ground_truth != other.ground_truth {
            return unlike(
                format!(
                    "the ground truth of `{id}` is {} in A, and {} in B",
                    name_of(&one.ground_truth),
                    name_of(&other.ground_truth)
                ),
                "--stratum names those to compare",
            );
        }
        skills_differ |= one.skill.as_ref().map(|skill| skill.digest)
            != other.skill.as_ref().map(|skill| skill.digest);
        pairing.strata.insert(id, Vec::new());
    }
    let executor = |lock: &Lock| {
        json!([
            lock.executor.settings,
            lock.executor.digest,
            lock.executor.version
        ])
    };
    let tested = [
        ("executor", executor(a.lock) != executor(b.lock)),
        ("prompt", a.lock.prompt != b.lock.prompt),
        ("skill", skills_differ),
    ];
    pairing.under_test.extend(
        tested
            .into_iter()
            .filter(|(_, differs)| *differs)
            .map(|(name, _)| name.to_owned()),
    );
    for setting in &Setting::ALL {
        let (name, one, other) = (name_of(setting), setting.of(a.lock), setting.of(b.lock));
        if one != other && !one.is_null() && !other.is_null() {
            if !terms.vary.contains(setting) {
                return unlike(
                    format!("the {name} is {one} in A, and {other} in B"),
                    &format!("if that is what is under test, give --vary {name}"),
                );
            }
            pairing.under_test.push(name);
        }
    }
    let (mut regraded, by_lock) = (BTreeSet::new(), !a.is_regraded && !b.is_regraded);
    for case in a.cases.values().chain(
        b.cases
            .values()
            .filter(|case| !a.cases.contains_key(case.id)),
    ) {
        let Some(pairs) = pairing.strata.get_mut(&case.locked.stratum) else {
            continue;
        };
        let has_result = |case: &CaseEvidence| {
            case.attempts.iter().any(|attempt| {
                attempt.is_graded()
                    || attempt
                        .slot
                        .result()
                        .is_some_and(|status| status != crate::ledger::AttemptStatus::Completed)
            })
        };
        let grader = |case: &CaseEvidence| case.scheme.as_ref().map(|scheme| scheme.grader);
        let why = match (a.cases.get(case.id), b.cases.get(case.id)) {
            (None, _) => "only B has it",
            (_, None) => "only A has it",
            (Some(one), Some(other)) if !has_result(one) || !has_result(other) => {
                "a run has no result for it"
            }
            (Some(one), Some(other)) if grader(one) != grader(other) => {
                regraded.insert(case.id);
                continue;
            }
            (Some(one), Some(other)) if one.identity(by_lock) != other.identity(by_lock) => {
                "it was edited"
            }
            (Some(one), Some(other)) => {
                pairs.push([one, other]);
                continue;
            }
        };
        pairing.left_out.insert(case.id.to_owned(), why);
    }
    if !regraded.is_empty() {
        return unlike(
            format!("another grader graded {}", some_of(regraded)),
            "`evalbox regrade` both with the same grader",
        );
    }
    if pairing.strata.values().all(Vec::is_empty) {
        return unlike(
            "no case is the same in both".into(),
            "`evalbox regrade` both if only the cases' answers were edited",
        );
    }
    Ok(pairing)
}
