//! Chooses what a task's grade keeps of each check.

use crate::base::text::{both_ends, head, without_terminal_codes};
use crate::isolate::wasm::{CheckResult, CheckStatus};
use crate::ledger::{StoredCheck, StoredChecks};
use crate::runner::Trial;

/// These limits keep a grade well under the longest record that a run may hold.
const MAX_CHECKS: usize = 4000;
const MAX_NAME_BYTES: usize = 300;
const MAX_MESSAGES: usize = 50;
const MAX_MESSAGE_BYTES: usize = 2000;

/// The checks of a trial, with those that went wrong first.
pub fn of(trial: &Trial) -> StoredChecks {
    let is_unconfirmed = |check: &CheckResult| trial.unconfirmed.contains(&check.name);
    let mut checks = Vec::from_iter(&trial.checks);
    checks.sort_by_key(|check| {
        let has_passed = check.status == CheckStatus::Passed && !is_unconfirmed(check);
        (!check.status.is_unsuccessful(), has_passed)
    });
    let stored = |(index, check): (usize, &CheckResult)| StoredCheck {
        name: head(&check.name, MAX_NAME_BYTES),
        status: check.status,
        message: match index < MAX_MESSAGES && check.status != CheckStatus::Passed {
            true => both_ends(&without_terminal_codes(&check.message), MAX_MESSAGE_BYTES),
            false => String::new(),
        },
        unconfirmed: is_unconfirmed(check),
    };
    let kept = checks.into_iter().take(MAX_CHECKS).enumerate();
    StoredChecks {
        total: trial.checks.len(),
        results: kept.map(stored).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_kept_however_many_checks_pass_before_it() {
        let passed = CheckResult::new("a", CheckStatus::Passed, "");
        let mut checks = vec![passed; MAX_CHECKS];
        checks.push(CheckResult::new("b", CheckStatus::Failed, "why"));
        let stored = of(&Trial {
            checks,
            ..Trial::default()
        });
        assert_eq!(stored.total, MAX_CHECKS + 1);
        assert_eq!(stored.results.len(), MAX_CHECKS);
        assert_eq!(stored.results[0].message, "why");
    }
}
