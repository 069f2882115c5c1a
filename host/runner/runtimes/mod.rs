//! Runs an oracle on one tree, in the runtime that its case names.

/// Embeds files of this repository, each under the name that it has in a tree.
macro_rules! embedded {
    ($($name:literal => $path:literal,)*) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $path))),)*]
    };
}
pub(super) use embedded;

mod build;
pub mod environment;
mod error;
mod javascript;
mod lenient_patch;
mod native;
mod opened;
mod packages;
pub mod pip;
mod prepared;
mod process;
mod python;
mod recent;
mod setup;
mod setup_inputs;
mod tool;
mod toolchain;
mod wasi_command;
mod wasm;

use std::any::Any;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;

use self::error::{RunError, RunResult, split};
pub use self::python::{Allowance, FileMutant, RUN_MUTANTS, run_mutant_batch};
pub use self::setup::SetupFailure;
pub use self::tool::find as find_program;
use super::trial::{Cause, OracleError, Trial};
use crate::base::cache::{Cache, Kind};
use crate::base::digest::Digest;
use crate::base::parallel::{Memo, Slots};
use crate::base::{FORMAT, VERSION};
use crate::corpus::TreePath;
use crate::corpus::environment::Environment;
use crate::corpus::oracle_spec::{OracleSpec, Runtime};
use crate::corpus::tree::Tree;
use crate::isolate::config::Config;
use crate::isolate::sandbox::{Enforcer, HiddenPaths, Sandbox};
use crate::isolate::wasm::{ENGINE, Grants, Host, QuickJs};

/// Tells the user that something slow is under way, until the returned value is dropped.
pub type ShowProgress = Box<dyn Fn(&str) -> Box<dyn Any> + Send + Sync>;

/// The user's choices that apply to every oracle.
pub struct Settings {
    pub config: Config,
    /// How many oracles may run at once.
    pub jobs: usize,
    pub use_cache: bool,
    /// `None` takes the first enforcer that works.
    pub enforcer: Option<Enforcer>,
    /// Whether what the cache lacks is an error, and is not fetched.
    pub offline: bool,
    pub busy: ShowProgress,
}

/// Runs oracles. Each runtime is prepared when a case first needs it, and then shared.
pub struct Runtimes {
    pub settings: Settings,
    cache: Cache,
    host: Host,
    /// Holds the number of running oracles to `settings.jobs`.
    slots: Slots,
    hidden_paths: HiddenPaths,
    python: Memo<(), python::Python>,
    javascript: Memo<(), (QuickJs, Tree)>,
    /// Fetched packages, by the digest of their names.
    installed: Memo<Digest, Tree>,
    /// A failure is remembered too, so that the enforcers are probed only once.
    sandbox: Memo<(), Result<Sandbox, OracleError>>,
    /// Toolchain versions, by the digest of the toolchain and its version command.
    versions: Memo<Digest, Option<String>>,
    /// Whether a required program is in the sandbox, by the digest of the toolchain and program.
    programs: Memo<Digest, bool>,
    /// The machine's interpreters, by the names of their programs.
    interpreters: Memo<String, Option<environment::Interpreter>>,
    /// What a resolver answered, by the digest of what it was asked.
    pins: Memo<Digest, Tree>,
    /// Prepared environments, by their digests.
    environments: Memo<Digest, Arc<environment::Prepared>>,
    /// What a guest gets of each environment on any tree, by the environment's digest.
    guest_environments: Memo<Digest, environment::GuestEnvironment>,
    /// Other copies of a project, by the digest of its environment and its names.
    copies: Memo<Digest, Vec<PathBuf>>,
    recent: Option<recent::RecentTrials>,
}

/// An oracle, and the tree to run it on.
pub struct Job<'a> {
    pub spec: &'a OracleSpec,
    /// The environment that `spec` names.
    pub environment: Option<&'a Environment>,
    /// The state to test, with the oracle's own files laid over it.
    pub tree: Tree,
    /// A prebuilt guest from outside the tree.
    pub guest: Option<&'a Bytes>,
    /// For a native command, the trial reports which of these files it opened.
    pub changed: &'a BTreeSet<TreePath>,
    /// Seeds the random numbers of a WebAssembly guest.
    pub seed: u64,
    /// Whether a cached trial or build may be used, if the settings allow that too.
    pub use_cache: bool,
}

impl Job<'_> {
    fn grants(&self) -> Grants {
        Grants {
            tree: self.tree.clone(),
            args: self.spec.tests.clone(),
            seed: self.seed,
            ..Grants::default()
        }
    }
}

impl Runtimes {
    /// `corpus` is hidden from native commands.
    pub fn new(settings: Settings, corpus: Option<&Path>) -> Result<Self> {
        let cache = Cache::open()?;
        Ok(Self {
            host: Host::new(cache.clone())?,
            slots: Slots::new(settings.jobs),
            hidden_paths: corpus
                .map(|corpus| HiddenPaths::for_corpus(corpus, cache.root()))
                .unwrap_or_default(),
            python: Memo::default(),
            javascript: Memo::default(),
            installed: Memo::default(),
            sandbox: Memo::default(),
            versions: Memo::default(),
            programs: Memo::default(),
            interpreters: Memo::default(),
            pins: Memo::default(),
            environments: Memo::default(),
            guest_environments: Memo::default(),
            copies: Memo::default(),
            recent: None,
            settings,
            cache,
        })
    }

    /// Lets a native trial stand for a later job that would make the same run.
    pub fn reusing_recent_trials(self) -> Self {
        let recent = Some(recent::RecentTrials::new(self.settings.jobs));
        Self { recent, ..self }
    }

    /// Runs the oracle once.
    ///
    /// An error that the case or its toolchain caused is recorded in the trial. An `Err` means
    /// that the harness failed, and says nothing about the case.
    pub fn run(&self, job: &Job) -> Result<Trial> {
        tracing::debug!(runtime = ?job.spec.runtime, seed = job.seed, "running an oracle");
        let result = match job.spec.runtime {
            Runtime::Python => self.run_python(job),
            Runtime::Javascript => self.run_javascript(job),
            Runtime::Wasm => self.run_wasm(job),
            Runtime::Process => match self.recent.as_ref().filter(|_| job.use_cache) {
                Some(recent) => recent.get_or_run(job, |job| self.run_process(job)),
                None => self.run_process(job),
            },
        };
        let trial = split(result)?.map_or_else(Trial::from, Trial::with_inferred_error);
        tracing::debug!(
            outcome = ?trial.outcome(),
            cause = ?trial.cause(),
            checks = trial.checks.len(),
            cached = trial.cached,
            "the oracle ended"
        );
        Ok(trial)
    }

    /// Fetches and builds all that the job needs, so that it can then run offline. The inner error
    /// says what could not be had.
    pub fn prepare(&self, job: &Job) -> Result<Result<(), OracleError>> {
        let prepared = match job.spec.runtime {
            Runtime::Process => split(self.prepare_process(job).map(drop))?,
            _ => self.run(job)?.error.map_or(Ok(()), Err),
        };
        // Any other error is the code's, and is for `oracle check` to report.
        let missing = prepared
            .err()
            .filter(|error| error.cause == Cause::MissingToolchain);
        Ok(missing.map_or(Ok(()), Err))
    }

    /// Refuses to go on if the user has ruled out the network. `what` is about to be fetched.
    fn require_network(&self, what: &str) -> Result<(), OracleError> {
        if !self.settings.offline {
            return Ok(());
        }
        Err(toolchain::missing_toolchain(format!(
            "the cache lacks {what}, and --offline was given; run `evalbox prepare` first"
        )))
    }

    /// Tells the user that something slow is under way, until the result is dropped.
    pub fn show_busy(&self, activity: &str) -> Box<dyn Any> {
        tracing::info!(?activity, "starting a slow step");
        (self.settings.busy)(activity)
    }

    /// Takes a WebAssembly trial from the cache by its receipt, or else runs it and stores it.
    fn run_cached(
        &self,
        job: &Job,
        guest: Digest,
        grants: &Grants,
        run: impl FnOnce() -> RunResult<Trial>,
    ) -> RunResult<Trial> {
        let receipt = receipt(job.spec, guest, grants);
        if self.settings.use_cache
            && job.use_cache
            && let Some(trial) = self.cache.get_value(Kind::Outcomes, receipt)
        {
            return Ok(Trial {
                cached: true,
                ..trial
            });
        }
        let started = std::time::Instant::now();
        let mut trial = run()?;
        trial.receipt = Some(receipt);
        // Only the wall clock differs between runs, so only a trial that timed out is not stored.
        // The elapsed time is tested, since another error can hide a timeout.
        if started.elapsed().as_secs() < job.spec.limits.seconds {
            self.cache.put_value(Kind::Outcomes, receipt, &trial)?;
        }
        Ok(trial)
    }
}

/// The digest of everything that decides the result of a WebAssembly trial.
fn receipt(spec: &OracleSpec, guest: Digest, grants: &Grants) -> Digest {
    let engine = (
        FORMAT,
        VERSION,
        Trial::REVISION,
        ENGINE,
        spec.runtime,
        guest,
        spec.limits,
    );
    // Every field is named, so that a new one cannot be left out of the receipt by mistake.
    let Grants {
        tree,
        site,
        args,
        env,
        seed,
    } = grants;
    let inputs = (engine, tree.digest(), site.digest(), args, env, seed);
    match &spec.command {
        Some(command) => Digest::of_json(&(inputs, command)),
        None => Digest::of_json(&inputs),
    }
}
