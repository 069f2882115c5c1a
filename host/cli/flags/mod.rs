//! The flags and value parsers that several commands share.

mod cluster;
mod describe;
mod judge;
mod run;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

pub use self::cluster::ClusterFlags;
pub use self::describe::DescribeFlags;
pub use self::judge::{JudgeFlags, RunJudgeFlags, ScopeFlag};
pub use self::run::RunFlags;
use super::{choice, progress, terminal};
use crate::base::error::InputError;
use crate::corpus::public::Kind;
use crate::corpus::{CaseId, Selection, StratumId};
use crate::executor::config;
use crate::isolate::config::{Config, UNTRUSTED_FILE};
use crate::isolate::sandbox::Enforcer;
use crate::runner::{Runtimes, Settings};

const CONFIG_VARIABLE: &str = "EVALBOX_CONFIG";
/// The heading of [`MachineFlags`] in `--help`.
const MACHINE: &str = "This machine";

/// Parses `NAME=VALUE`.
pub fn key_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("expected two parts with `=` between them")
}

/// Parses a number that is over 0 and at most 1.
pub fn share(text: &str) -> Result<f64, &'static str> {
    match text.parse() {
        Ok(share) if share > 0.0 && share <= 1.0 => Ok(share),
        _ => Err("expected a number over 0 and at most 1, such as 0.05"),
    }
}

/// The flags that choose some of a corpus's cases.
#[derive(Args)]
pub struct SelectionFlags {
    /// Only this case; repeat for more
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<CaseId>,
    /// Only this stratum; repeat for more
    #[arg(long = "stratum", value_name = "ID")]
    strata: Vec<StratumId>,
    /// Only cases of this kind
    #[arg(long, value_parser = choice::kind())]
    kind: Option<Kind>,
}

impl SelectionFlags {
    pub fn selection(&self) -> Selection {
        Selection {
            cases: self.cases.clone(),
            strata: self.strata.clone(),
            kind: self.kind,
        }
    }
}

/// The flags of every command that starts programs on this machine.
#[derive(Args)]
pub struct MachineFlags {
    /// The settings to read [default: ./evalbox.toml, or else ~/.config/evalbox/evalbox.toml]
    #[arg(long, value_name = "FILE", env = CONFIG_VARIABLE, help_heading = MACHINE)]
    pub config: Option<PathBuf>,
    /// The sandbox to use [default: the first that works]
    #[arg(long, value_name = "SANDBOX", value_parser = choice::enforcer(), help_heading = MACHINE)]
    sandbox: Option<Enforcer>,
    /// Fetch nothing, and use only what `evalbox prepare` has put in the cache
    #[arg(long, help_heading = MACHINE)]
    offline: bool,
}

impl MachineFlags {
    /// What a command gets when it is given none of these flags.
    pub fn from_environment() -> Self {
        Self {
            config: std::env::var_os(CONFIG_VARIABLE).map(PathBuf::from),
            sandbox: None,
            offline: false,
        }
    }

    pub fn load_config(&self, corpus: Option<&Path>) -> Result<Config, InputError> {
        let config = config::load(self.config.as_deref(), corpus)?;
        if config.has_untrusted_file {
            terminal::warning(UNTRUSTED_FILE);
        }
        Ok(config)
    }

    /// Makes the runtimes that run oracles. They show a spinner during slow set-up.
    pub fn runtimes(
        &self,
        corpus: Option<&Path>,
        jobs: usize,
        use_cache: bool,
    ) -> Result<Runtimes> {
        let settings = Settings {
            config: self.load_config(corpus)?,
            jobs,
            use_cache,
            enforcer: self.sandbox,
            offline: self.offline,
            busy: Box::new(|what| Box::new(progress::spinner(what))),
        };
        Runtimes::new(settings, corpus)
    }
}

/// The flag that sets how many threads do the work.
#[derive(Args)]
pub struct JobsFlag {
    /// How many to run at once [default: the number of processors]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

impl JobsFlag {
    pub fn get(&self) -> usize {
        self.jobs.map_or_else(default_jobs, usize::from)
    }
}

/// The number of processors.
pub fn default_jobs() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}
