//! Where a run's answers come from.

use std::path::Path;

use anyhow::Result;

use super::answers::StoredAnswers;
use super::request::RunRequest;
use super::setup;
use crate::check::gate::Reviewer;
use crate::executor::Executor;
use crate::executor::task::Developer;
use crate::isolate::config::Config;
use crate::isolate::sandbox::Sandbox;
use crate::score::cases::LoadedCases;

/// What gives a run its answers.
pub enum Source {
    Executor(Box<SandboxedExecutor>),
    Stored(StoredAnswers),
}

/// An executor, and a sandbox that is shown to hide the answers from it.
pub struct SandboxedExecutor {
    pub executor: Executor,
    pub developer: Option<Developer>,
    pub sandbox: Sandbox,
}

impl Source {
    /// `outputs` are where the run and its lock are or will be, which an executor must not see.
    pub fn new(
        request: &RunRequest,
        config: &Config,
        cases: &LoadedCases,
        outputs: &[&Path],
    ) -> Result<Self> {
        setup::check_outputs(cases, outputs)?;
        if let Some(answers) = &request.answers {
            let answers = StoredAnswers::read(answers, cases, request.runs)?;
            return Ok(Self::Stored(answers));
        }
        let executor = setup::make_executor(request, config)?;
        Ok(Self::Executor(Box::new(SandboxedExecutor {
            developer: setup::make_developer(request, config, cases, outputs)?,
            sandbox: setup::choose_sandbox(request, &executor, cases, outputs)?,
            executor,
        })))
    }

    /// The executor, and the developer's if there is one.
    pub fn executors(&self) -> Vec<&Executor> {
        let Self::Executor(live) = self else {
            return Vec::new();
        };
        let developer = live.developer.iter().map(|developer| &developer.executor);
        [&live.executor].into_iter().chain(developer).collect()
    }

    pub fn sandbox(&self) -> Option<&Sandbox> {
        match self {
            Self::Executor(live) => Some(&live.sandbox),
            Self::Stored(_) => None,
        }
    }

    pub fn stored(&self) -> Option<&StoredAnswers> {
        match self {
            Self::Executor(_) => None,
            Self::Stored(answers) => Some(answers),
        }
    }

    /// The model that is measured. Stored answers may come from any.
    pub fn reviewer(&self) -> Reviewer {
        match self {
            Self::Executor(live) => (&live.executor).into(),
            Self::Stored(_) => Reviewer::Unnamed,
        }
    }
}
