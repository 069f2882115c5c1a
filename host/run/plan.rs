//! Turns a request into a plan: everything that a run needs, checked before anything is spent.

use std::path::Path;

use anyhow::Result;
use tracing::info;

use super::judge::PlannedJudge;
use super::new_lock::LockInputs;
use super::request::RunRequest;
use super::setup;
use super::source::Source;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::isolate::graders::{BuiltIn, Graders};
use crate::ledger::lock::Lock;
use crate::runner::Runtimes;
use crate::score::cases::LoadedCases;

/// An error lists at most this many of the differences between two locks.
const MAX_DIFFERENCES_SHOWN: usize = 20;

/// A run that is ready to start. Its cases are read, its sandbox works, and its lock is made.
pub struct Plan {
    pub runtimes: Runtimes,
    pub cases: LoadedCases,
    /// How many selected cases were left out, because the executor cannot do their kind.
    pub unsupported_cases: usize,
    pub graders: Graders,
    pub source: Source,
    pub judge: Option<PlannedJudge>,
    /// The sandbox is Landlock only because bubblewrap does not work here.
    pub fell_back_to_landlock: bool,
    pub lock: Lock,
}

impl Plan {
    /// `outputs` are where the run and its lock are or will be, which the executor must not see.
    pub fn new(mut request: RunRequest, runtimes: Runtimes, outputs: &[&Path]) -> Result<Self> {
        info!(corpus = ?request.corpus, "planning the run");
        let config = &runtimes.settings.config;
        let (cases, unsupported_cases) = setup::load_supported_cases(&request, config)?;
        let graders = setup::load_graders(&cases)?;
        crate::score::measure::check(&cases)?;
        for path in &mut request.grants.expose {
            *path = std::path::absolute(&path).map_err(InputError::new)?;
        }
        setup::check_metrics(&request.metrics)?;
        let source = Source::new(&request, config, &cases, outputs)?;
        let judge = PlannedJudge::new(&request, config, &cases, outputs)?;
        let mut executors = source.executors();
        executors.extend(judge.as_ref().map(|judge| &judge.executor));
        let ceiling = setup::resolve_ceiling(&request.ceiling, &executors, &cases, config)?;
        setup::check_scored_strata(&request, source.reviewer(), &cases, &runtimes)?;
        let inputs = LockInputs {
            request: &request,
            cases: &cases,
            source: &source,
            judge: judge.as_ref(),
            executors: &executors,
            config,
        };
        let lock = inputs.make_lock(ceiling)?;
        info!(
            cases = lock.cases.len(),
            attempts = lock.planned(),
            sandbox = source.sandbox().map(|sandbox| sandbox.enforcer.name()),
            ceiling = ?lock.ceiling.kind,
            "planned the run"
        );
        Ok(Self {
            fell_back_to_landlock: source
                .sandbox()
                .is_some_and(|sandbox| setup::fell_back_to_landlock(&request, sandbox)),
            runtimes,
            cases,
            unsupported_cases,
            graders,
            source,
            judge,
            lock,
        })
    }

    /// Goes on sending the request that `earlier` was made for, if that had no structured output,
    /// and goes on with its built-in grader.
    pub fn keep_request_of(&mut self, earlier: &Lock) {
        if let Source::Executor(live) = &mut self.source {
            live.executor.structured_output &= earlier.executor.structured_output;
            self.lock.executor.structured_output = live.executor.structured_output;
        }
        if let Some(grader) = earlier.grader {
            self.keep_built_in_grader(grader);
        }
    }

    /// Grades with the built-in grader that has this digest, if this version of evalbox has it.
    pub fn keep_built_in_grader(&mut self, digest: Digest) {
        if let Some(built_in) = BuiltIn::find(&digest.to_string()) {
            self.graders.built_in = built_in;
            self.lock.grader = self.lock.grader.and(Some(digest));
        }
    }

    /// Lets a run of stored answers go on with answers that it lacked. Those that it has graded are
    /// compared one by one.
    pub fn allow_more_answers(&mut self, begun: &Lock) {
        if self.lock.answers.is_some() && begun.answers.is_some() {
            self.lock.executor = begun.executor.clone();
        }
    }

    pub fn has_unreadable_cases(&self) -> bool {
        !self.cases.unreadable.is_empty()
    }

    /// The lines and files of stored answers that could not be used.
    pub fn answer_errors(&self) -> &[InputError] {
        self.source.stored().map_or(&[], |answers| &answers.errors)
    }

    /// Whether some cases or stored answers could not be read.
    pub fn has_bad_input(&self) -> bool {
        self.has_unreadable_cases() || !self.answer_errors().is_empty()
    }

    /// Reads the keys of the model APIs that the executor, the developer and the judge use.
    pub fn read_api_keys(&mut self) -> Result<(), InputError> {
        if let Some(judge) = &mut self.judge {
            judge.executor.connect(&self.lock.prices)?;
        }
        let Source::Executor(live) = &mut self.source else {
            return Ok(());
        };
        live.executor.connect(&self.lock.prices)?;
        if let Some(developer) = &mut live.developer {
            developer.executor.connect(&self.lock.prices)?;
        }
        Ok(())
    }

    /// Like [`Self::check_matches`], for a run that has begun, whose ceiling may be amended.
    pub fn check_resumes(
        &self,
        mut earlier: Lock,
        amend_ceiling: bool,
        path: &Path,
    ) -> Result<(), InputError> {
        if amend_ceiling {
            earlier.ceiling = self.lock.ceiling.clone();
        }
        self.check_matches(&earlier, path)
    }

    /// Fails unless this plan is the one that `locked`, which was read from `path`, describes.
    pub fn check_matches(&self, locked: &Lock, path: &Path) -> Result<(), InputError> {
        let differences = locked.differences(&self.lock);
        if differences.is_empty() {
            return Ok(());
        }
        let (shown, rest) = differences.split_at(differences.len().min(MAX_DIFFERENCES_SHOWN));
        let mut message = format!(
            "the run is not the one that was locked\n{}",
            shown.join("\n")
        );
        if !rest.is_empty() {
            message += &format!("\nand {} more", rest.len());
        }
        let hint = if differences
            .iter()
            .all(|field| field.starts_with("ceiling."))
        {
            "--amend-ceiling changes the ceiling of a run that has begun, and records that"
        } else {
            "undo the change, or start a new run"
        };
        Err(InputError::in_file(path, message).hint(hint))
    }
}
