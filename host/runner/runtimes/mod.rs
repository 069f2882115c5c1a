//! Running an oracle on one tree, in whichever runtime its case names.

/// Files of this repository, each under the name that it takes in a tree.
macro_rules! embedded {
    ($($name:literal => $path:literal,)*) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $path))),)*]
    };
}
pub(super) use embedded;

mod build;
mod commands;
mod javascript;
mod native;
mod packages;
mod process;
mod python;
mod tool;
mod toolchain;
mod wasm;

use std::any::Any;
use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use bytes::Bytes;

use super::trial::{Cause, OracleError, Trial};
use crate::base::cache::{Cache, Kind};
use crate::base::digest::Digest;
use crate::base::parallel::{Memo, Slots};
use crate::base::{FORMAT, VERSION};
use crate::corpus::TreePath;
use crate::corpus::oracle_spec::{OracleSpec, Runtime};
use crate::corpus::tree::Tree;
use crate::isolate::config::Config;
use crate::isolate::sandbox::{Enforcer, HiddenPaths, Sandbox};
use crate::isolate::wasm::{BadGuest, ENGINE, Grants, Host, QuickJs};

/// Shows that something slow is under way, until what it returns is dropped.
pub type Busy = Box<dyn Fn(&str) -> Box<dyn Any> + Send + Sync>;

pub struct Settings {
    pub config: Config,
    pub jobs: usize,
    pub use_cache: bool,
    pub enforcer: Option<Enforcer>,
    pub busy: Busy,
}

/// Each runtime is made when a case first needs it.
pub struct Runtimes {
    pub settings: Settings,
    cache: Cache,
    host: Host,
    slots: Slots,
    secrets: HiddenPaths,
    python: Memo<(), python::Python>,
    javascript: Memo<(), (QuickJs, Tree)>,
    installed: Memo<Digest, Tree>,
    sandbox: Memo<(), Result<Sandbox, OracleError>>,
    versions: Memo<Digest, Option<String>>,
}

pub struct Job<'a> {
    pub spec: &'a OracleSpec,
    /// The state, with the overlay on it.
    pub tree: Tree,
    /// A prebuilt guest from outside the tree.
    pub guest: Option<&'a Bytes>,
    /// The files whose opening a native command is watched for.
    pub changed: &'a BTreeSet<TreePath>,
    pub seed: u64,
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
    /// `corpus` is what native commands must not see.
    pub fn new(settings: Settings, corpus: Option<&Path>) -> Result<Self> {
        let cache = Cache::open()?;
        Ok(Self {
            host: Host::new(cache.clone())?,
            slots: Slots::new(settings.jobs),
            secrets: corpus
                .map(|corpus| HiddenPaths::around(corpus, cache.root()))
                .unwrap_or_default(),
            python: Memo::default(),
            javascript: Memo::default(),
            installed: Memo::default(),
            sandbox: Memo::default(),
            versions: Memo::default(),
            settings,
            cache,
        })
    }

    /// An error is evalbox's own. What is the case's or a toolchain's is the trial's fault.
    pub fn run(&self, job: &Job) -> Result<Trial> {
        let trial = match job.spec.runtime {
            Runtime::Python => self.run_python(job),
            Runtime::Javascript => self.run_javascript(job),
            Runtime::Wasm => self.run_wasm(job),
            Runtime::Process => self.run_process(job),
        };
        let error = match trial {
            Ok(trial) => return Ok(trial.settled()),
            Err(error) => error,
        };
        match error.downcast_ref() {
            Some(BadGuest(why)) => {
                Ok(OracleError::new(Cause::Load, format!("the guest cannot run: {why}")).into())
            }
            None => Ok(error.downcast::<OracleError>()?.into()),
        }
    }

    fn busy(&self, what: &str) -> Box<dyn Any> {
        (self.settings.busy)(what)
    }

    /// Names a WASM trial by all of its inputs, and runs it unless the cache has it.
    fn by_receipt(
        &self,
        job: &Job,
        guest: Digest,
        grants: &Grants,
        run: impl FnOnce() -> Result<Trial>,
    ) -> Result<Trial> {
        let engine = (
            FORMAT,
            VERSION,
            ENGINE,
            job.spec.runtime,
            guest,
            job.spec.limits,
        );
        let Grants {
            tree,
            site,
            args,
            env,
            seed,
        } = grants;
        let receipt = Digest::of_json(&(engine, tree.digest(), site.digest(), args, env, seed));
        let known = self
            .settings
            .use_cache
            .then(|| self.cache.get_value(Kind::Outcomes, receipt));
        if let Some(trial) = known.flatten() {
            return Ok(Trial {
                cached: true,
                ..trial
            });
        }
        let started = std::time::Instant::now();
        let mut trial = run()?;
        trial.receipt = Some(receipt);
        // Only the wall clock differs from one run to the next. The time decides, not the
        // trial's fault, behind which a timeout can hide.
        if started.elapsed().as_secs() < job.spec.limits.seconds {
            self.cache.put_value(Kind::Outcomes, receipt, &trial)?;
        }
        Ok(trial)
    }
}
