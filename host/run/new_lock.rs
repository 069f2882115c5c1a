//! Makes the lock of a new run: the record of everything that could change its results.

use anyhow::Result;

use super::answers::StoredAnswers;
use super::judge::PlannedJudge;
use super::request::{ExecutorChoice, RunRequest};
use super::source::Source;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::{FORMAT, VERSION};
use crate::executor::Executor;
use crate::executor::task::Developer;
use crate::isolate::config::Config;
use crate::isolate::config::executor::ExecutorSpec;
use crate::isolate::graders::BuiltIn;
use crate::isolate::sandbox::Sandbox;
use crate::ledger::lock::{
    Ceiling, Lock, LockedAnswers, LockedExecutor, LockedJudge, LockedSandbox, Origin,
};
use crate::score::cases::LoadedCases;

/// The parts of a plan that its lock describes.
pub struct LockInputs<'a> {
    pub request: &'a RunRequest,
    pub cases: &'a LoadedCases,
    pub source: &'a Source,
    pub judge: Option<&'a PlannedJudge>,
    /// The executor, and the developer's and the judge's if there are any.
    pub executors: &'a [&'a Executor],
    pub config: &'a Config,
}

impl LockInputs<'_> {
    pub fn make_lock(&self, ceiling: Ceiling) -> Result<Lock> {
        let Self { request, cases, .. } = self;
        let executor_name = match &request.executor {
            ExecutorChoice::Named(name) => Some(name.clone()),
            ExecutorChoice::Given(_) | ExecutorChoice::None => None,
        };
        let lock_developer = |developer: &Developer| {
            lock_executor(
                request.developer.clone(),
                &developer.executor,
                &developer.sandbox,
            )
        };
        let (executor, developer) = match self.source {
            Source::Executor(live) => (
                lock_executor(executor_name, &live.executor, &live.sandbox)?,
                live.developer.as_ref().map(lock_developer).transpose()?,
            ),
            Source::Stored(answers) => (lock_answers(answers), None),
        };
        let mut prices = self.config.prices.clone();
        prices.retain(|model, _| self.may_call(model));
        let lock = Lock {
            format: FORMAT,
            origin: self.origin()?,
            corpus_version: cases.corpus.manifest.version.clone(),
            prompt: Digest::of_json(&cases.instructions),
            grader: self
                .uses_built_in_grader()
                .then(|| BuiltIn::current().digest),
            executor,
            answers: request.answers.as_ref().map(|answers| LockedAnswers {
                authors: answers.authors.clone(),
            }),
            developer,
            judge: self.lock_judge()?,
            sandbox: self.lock_sandbox(),
            runs: self
                .source
                .stored()
                .map_or(request.runs, |answers| answers.runs),
            seed: request.seed,
            timeout_seconds: request.timeout_seconds,
            retries: request.retries,
            ceiling,
            prices,
            metrics: request.metrics.clone(),
            strata: cases.strata.clone(),
            cases: cases.cases.clone(),
            unreadable_cases: cases.unreadable.keys().cloned().collect(),
        };
        lock.validate()?;
        // JSON cannot hold a path that is not UTF-8, for example.
        serde_json::to_value(&lock)
            .map_err(|error| InputError::new(format!("the lock cannot be stored: {error}")))?;
        Ok(lock)
    }

    fn origin(&self) -> Result<Origin> {
        let Self { request, cases, .. } = self;
        let declared = cases.corpus.manifest.strata.keys();
        let not_run = declared.filter(|id| !cases.strata.contains_key(*id));
        Ok(Origin {
            evalbox: VERSION.into(),
            at: jiff::Timestamp::now(),
            corpus: cases.corpus.real_path.clone(),
            skill_root: request
                .skill_root
                .as_ref()
                .map(std::path::absolute)
                .transpose()?,
            answers: request
                .answers
                .as_ref()
                .map(|answers| std::path::absolute(&answers.path))
                .transpose()?,
            cases: request.selection.cases.clone(),
            strata: request.selection.strata.clone(),
            kind: request.selection.kind,
            strata_not_run: not_run.cloned().collect(),
            grants: request.grants.clone(),
            broken_cases: Default::default(),
            older_defects: Default::default(),
            waivers: Vec::new(),
        })
    }

    fn lock_judge(&self) -> Result<Option<LockedJudge>> {
        let Some((requested, judge)) = self.request.judge.as_ref().zip(self.judge) else {
            return Ok(None);
        };
        let name = Some(requested.executor.clone());
        Ok(Some(LockedJudge {
            scope: requested.scope,
            executor: lock_executor(name, &judge.executor, &judge.sandbox)?,
        }))
    }

    fn lock_sandbox(&self) -> LockedSandbox {
        let sandbox = self.source.sandbox();
        let enforcer = sandbox.map(|sandbox| sandbox.enforcer);
        let gaps = enforcer.iter().flat_map(|enforcer| enforcer.gaps());
        LockedSandbox {
            enforcer,
            landlock_abi: sandbox.and_then(|sandbox| sandbox.landlock_abi),
            gaps: gaps.map(ToString::to_string).collect(),
            limits: self.request.resources,
        }
    }

    fn uses_built_in_grader(&self) -> bool {
        let mut cases = self.cases.cases.values();
        cases.any(|case| case.expected.is_review() && case.grader.is_none())
    }

    /// An executor that has a model API may call any model. Any other calls only the one it names.
    fn may_call(&self, model: &str) -> bool {
        let mut executors = self.executors.iter();
        executors.any(|executor| {
            executor.api().is_some() || executor.spec.model.as_deref() == Some(model)
        })
    }
}

/// Stored answers stand in the lock where an executor would.
fn lock_answers(answers: &StoredAnswers) -> LockedExecutor {
    LockedExecutor {
        name: Some(answers.name.clone()),
        settings: ExecutorSpec {
            adapter: "answers".into(),
            ..ExecutorSpec::default()
        },
        digest: answers.digest(),
        version: None,
        structured_output: false,
    }
}

fn lock_executor(
    name: Option<String>,
    executor: &Executor,
    sandbox: &Sandbox,
) -> Result<LockedExecutor> {
    Ok(LockedExecutor {
        name,
        settings: executor.spec.clone(),
        digest: executor.digest()?,
        version: executor.version(sandbox)?,
        structured_output: executor.structured_output,
    })
}
