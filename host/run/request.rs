//! What the user asks of a run, before any of it has been checked.

use std::path::PathBuf;

use super::answers::AnswersRequest;
use crate::corpus::Selection;
use crate::isolate::config::executor::ExecutorSpec;
use crate::isolate::sandbox::{Enforcer, Resources};
use crate::ledger::Scope;
use crate::ledger::lock::{Ceiling, Lock};
use crate::report::Metric;

/// The settings of a run, as given on the command line or taken from a frozen lock.
#[derive(Clone)]
pub struct RunRequest {
    pub corpus: PathBuf,
    pub selection: Selection,
    pub skill_root: Option<PathBuf>,
    pub executor: ExecutorChoice,
    /// Answers that were made elsewhere, to be graded in place of an executor's.
    pub answers: Option<AnswersRequest>,
    /// The name of the simulated developer's executor in `evalbox.toml`.
    pub developer: Option<String>,
    pub judge: Option<JudgeRequest>,
    /// Access that is added to the executor's own. Only `expose`, `env` and `allow_hosts` are read.
    pub grants: ExecutorSpec,
    pub enforcer: Option<Enforcer>,
    pub resources: Resources,
    /// How many attempts are made at each case.
    pub runs: u32,
    pub seed: u64,
    pub timeout_seconds: f64,
    /// How many further tries follow a rate limit or an outage.
    pub retries: u32,
    pub ceiling: Ceiling,
    pub metrics: Vec<String>,
}

/// The model that is to check the grader.
#[derive(Clone)]
pub struct JudgeRequest {
    /// Its name in `evalbox.toml`.
    pub executor: String,
    pub scope: Scope,
}

/// The executor that a request names.
#[derive(Clone)]
pub enum ExecutorChoice {
    /// None was given, which only a dry run allows.
    None,
    /// One that `evalbox.toml` defines.
    Named(String),
    /// A command or a control from the command line.
    Given(Box<ExecutorSpec>),
}

impl Default for RunRequest {
    fn default() -> Self {
        Self {
            corpus: PathBuf::new(),
            selection: Selection::default(),
            skill_root: None,
            executor: ExecutorChoice::None,
            answers: None,
            developer: None,
            judge: None,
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
    ///
    /// A named executor is looked up again, because only the user's own `evalbox.toml` may say
    /// where an API key is sent.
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
            answers: lock
                .origin
                .answers
                .clone()
                .zip(lock.answers.clone())
                .map(|(path, locked)| AnswersRequest {
                    path,
                    authors: locked.authors,
                }),
            developer: lock
                .developer
                .as_ref()
                .and_then(|developer| developer.name.clone()),
            judge: lock.judge.as_ref().map(|judge| JudgeRequest {
                executor: judge.executor.label(),
                scope: judge.scope,
            }),
            grants: lock.origin.grants.clone(),
            enforcer: lock.sandbox.enforcer,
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
