//! Finds the settings in which two runs differ, and refuses differences that were not declared.

use serde::Serialize;
use serde_json::{Value, json};

use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::text::name_of;
use crate::corpus::StratumId;
use crate::ledger::lock::{CeilingKind, Lock, LockedExecutor};

/// A setting that could change a result, and is not usually what is under test.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Setting {
    Timeout,
    Sandbox,
    /// The simulated developer.
    Developer,
    /// The amount reserved for each attempt, under a hard ceiling.
    Reservation,
    /// The judge that the lock names, and its scope.
    Judge,
}

impl Setting {
    pub const ALL: [Self; 5] = [
        Self::Timeout,
        Self::Sandbox,
        Self::Developer,
        Self::Reservation,
        Self::Judge,
    ];

    /// The setting's value as an error shows it, or null if it has no effect on this run.
    fn value_in(self, lock: &Lock) -> Value {
        match self {
            Self::Timeout => json!(lock.timeout_seconds),
            Self::Sandbox => json!([lock.sandbox.enforcer, lock.sandbox.limits]),
            Self::Developer => match &lock.developer {
                Some(developer) => identify(developer).into(),
                None => "none".into(),
            },
            Self::Reservation if lock.ceiling.kind == CeilingKind::Hard => {
                json!(lock.ceiling.attempt_usd)
            }
            Self::Reservation => Value::Null,
            Self::Judge => match &lock.judge {
                Some(judge) => json!([identify(&judge.executor), judge.scope]),
                None => "none".into(),
            },
        }
    }
}

/// An executor's name, with the start of a digest of its settings.
fn identify(executor: &LockedExecutor) -> String {
    let digest = Digest::of_json(&(executor.settings.without_local_ports(), executor.digest));
    format!("{} {:.8}", executor.label(), digest.to_string())
}

/// The error for two runs that cannot be compared.
pub(super) fn incomparable(reason: &str) -> InputError {
    InputError::new(format!("the runs cannot be compared: {reason}"))
}

/// Names what differs between two locks, both of which must have each of `strata`.
/// Fails if a [`Setting`] differs that is not in `vary`.
pub(super) fn under_test(
    a: &Lock,
    b: &Lock,
    strata: &[&StratumId],
    vary: &[Setting],
) -> Result<Vec<String>, InputError> {
    let identity = |executor: &LockedExecutor| {
        json!([
            executor.settings.without_local_ports(),
            executor.digest,
            executor.version,
            executor.structured_output
        ])
    };
    let skill =
        |lock: &Lock, id: &StratumId| lock.strata[id].skill.as_ref().map(|skill| skill.digest);
    let mut differences = Vec::new();
    if identity(&a.executor) != identity(&b.executor) {
        differences.push("executor".to_owned());
    }
    if a.prompt != b.prompt {
        differences.push("prompt".to_owned());
    }
    if strata.iter().any(|id| skill(a, id) != skill(b, id)) {
        differences.push("skill".to_owned());
    }
    for setting in Setting::ALL {
        let in_a = setting.value_in(a);
        let in_b = setting.value_in(b);
        if in_a == in_b || in_a.is_null() || in_b.is_null() {
            continue;
        }
        let name = name_of(&setting);
        if !vary.contains(&setting) {
            let error = incomparable(&format!("the {name} is {in_a} in A, and {in_b} in B"));
            return Err(error.hint(format!("if that is what is under test, give --vary {name}")));
        }
        differences.push(name);
    }
    Ok(differences)
}
