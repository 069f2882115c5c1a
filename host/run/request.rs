//! What the user asks of a run, before anything has been looked at.

use std::path::PathBuf;

use crate::corpus::Selection;
use crate::isolate::config::executor::ExecutorSpec;
use crate::isolate::sandbox::{Enforcer, Resources};
use crate::ledger::lock::{Ceiling, Lock};
use crate::report::Metric;

#[derive(Clone)]
pub struct RunRequest {
    pub corpus: PathBuf,
    pub selection: Selection,
    pub skill_root: Option<PathBuf>,
    pub executor: ExecutorChoice,
    /// From `evalbox.toml`.
    pub developer: Option<String>,
    /// Grants beyond the executor's own: only `expose`, `env` and `allow_hosts` are read.
    pub grants: ExecutorSpec,
    pub enforcer: Option<Enforcer>,
    pub resources: Resources,
    pub runs: u32,
    pub seed: u64,
    pub timeout_seconds: f64,
    pub retries: u32,
    pub ceiling: Ceiling,
    pub metrics: Vec<String>,
}

#[derive(Clone)]
pub enum ExecutorChoice {
    None,
    /// From `evalbox.toml`.
    Named(String),
    Given(Box<ExecutorSpec>),
}

impl Default for RunRequest {
    fn default() -> Self {
        Self {
            corpus: PathBuf::new(),
            selection: Selection::default(),
            skill_root: None,
            executor: ExecutorChoice::None,
            developer: None,
            grants: ExecutorSpec::default(),
            enforcer: None,
            resources: Resources::default(),
            runs: 1,
            seed: 0,
            timeout_seconds: 900.0,
            retries: 3,
            ceiling: Ceiling::default(),
            metrics: Metric::names(),
        }
    }
}

impl From<&Lock> for RunRequest {
    /// The request that gives this lock again, if nothing has changed.
    /// A named executor is looked up anew, as only the user's own file may say where a key goes.
    fn from(lock: &Lock) -> Self {
        let settings = &lock.executor.settings;
        Self {
            corpus: lock.origin.corpus.clone(),
            selection: Selection {
                cases: lock.origin.cases.clone(),
                strata: lock.origin.strata.clone(),
                kind: lock.origin.kind,
            },
            skill_root: lock.origin.skill_root.clone(),
            executor: match &lock.executor.name {
                Some(name) => ExecutorChoice::Named(name.clone()),
                None => ExecutorChoice::Given(Box::new(ExecutorSpec {
                    adapter: settings.adapter.clone(),
                    command: settings.command.clone(),
                    ..ExecutorSpec::default()
                })),
            },
            developer: lock
                .developer
                .as_ref()
                .and_then(|developer| developer.name.clone()),
            grants: lock.origin.grants.clone(),
            enforcer: Some(lock.sandbox.enforcer),
            resources: lock.sandbox.limits,
            runs: lock.runs,
            seed: lock.seed,
            timeout_seconds: lock.timeout_seconds,
            retries: lock.retries,
            ceiling: lock.ceiling.clone(),
            metrics: lock.metrics.clone(),
        }
    }
}
