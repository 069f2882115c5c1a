//! The judge that a run's lock names, and how far it has got.

use serde::Serialize;

use super::Evidence;
use crate::ledger::Scope;
use crate::score::review::scope::{choose, for_size};

#[derive(Debug, Serialize)]
pub struct JudgeReport {
    pub executor: String,
    pub model: Option<String>,
    pub scope: Scope,
    /// How many required root causes in the scope nobody has checked.
    pub unjudged: usize,
}

impl JudgeReport {
    /// Returns `None` if the lock names no judge.
    pub fn new(evidence: &Evidence) -> Option<Self> {
        let judge = evidence.lock.judge.as_ref()?;
        let total = evidence
            .all()
            .attempts()
            .map(|attempt| attempt.rulings.len())
            .sum();
        let mut unjudged = 0;
        for id in evidence.lock.strata.keys() {
            let cases = evidence.stratum(id);
            let rulings = || cases.attempts().flat_map(|attempt| &attempt.rulings);
            let chosen = choose(for_size(judge.scope, total), rulings().map(|it| &it.first));
            let in_scope = rulings().filter(|ruling| chosen.contains_key(&ruling.first.key));
            unjudged += in_scope.filter(|ruling| ruling.is_unchecked()).count();
        }
        Some(Self {
            executor: judge.executor.label(),
            model: judge.executor.settings.model.clone(),
            scope: judge.scope,
            unjudged,
        })
    }
}
