//! The flags that split a command into shards, and hand them to Slurm.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::{progress, terminal};
use crate::ledger::shard::{MAX_SHARDS, Shard};
use crate::operate::cluster::listing::Listing;
use crate::operate::cluster::slurm;
use crate::operate::cluster::slurm::Array;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Engine {
    Local,
    /// A job array, which is followed and then merged
    Slurm,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct Spread {
    /// Do only this part of the work, counted from 1; `evalbox merge` joins the parts
    #[arg(long, value_name = "I/N", conflicts_with = "shards")]
    shard: Option<Shard>,
    /// Where the work is done
    #[arg(long, value_enum, default_value_t = Engine::Local)]
    engine: Engine,
    /// For Slurm: how many shards
    #[arg(long, value_name = "N", requires = "engine", required_if_eq("engine", "slurm"), value_parser = clap::value_parser!(u32).range(1..=MAX_SHARDS as i64))]
    shards: Option<u32>,
    /// For Slurm: an argument of sbatch, such as --sbatch=--time=2:00:00; repeat for more
    #[arg(
        long,
        value_name = "ARGUMENT",
        requires = "shards",
        allow_hyphen_values = true
    )]
    sbatch: Vec<String>,
}

impl Spread {
    /// The shard that this process is, if Slurm started it.
    pub fn task(&self) -> Option<Shard> {
        std::env::var(slurm::SHARD)
            .ok()
            .filter(|_| self.engine == Engine::Slurm)?
            .parse()
            .ok()
    }

    pub fn shard(&self) -> Option<Shard> {
        self.shard.or(self.task())
    }

    /// How many shards this process is to submit.
    pub fn to_submit(&self) -> Option<u32> {
        self.shards
            .filter(|_| self.engine == Engine::Slurm && self.task().is_none())
    }

    /// Runs the shards, and says whether each gave a result.
    pub fn submit<'a>(&'a self, dir: &'a Path, shards: u32) -> Result<(Array<'a>, bool)> {
        crate::isolate::sandbox::interrupt_on_signals()?;
        let (array, bar) = (
            Array {
                dir,
                shards,
                sbatch: &self.sbatch,
            },
            progress::bar(shards as usize, "shards"),
        );
        let failures = array.run(|ended| bar.set_position(ended as u64))?;
        failures.iter().for_each(|why| terminal::error(why));
        Ok((array, failures.is_empty()))
    }

    /// Runs the shards of a command that prints a listing, and joins those. Their files stay only if one fails.
    pub fn gather(&self, shards: u32) -> Result<Listing> {
        let mut dir = tempfile::Builder::new()
            .prefix("evalbox-shards-")
            .tempdir_in(".")?;
        let path = dir.path().to_owned();
        let (array, is_well) = self.submit(&path, shards)?;
        dir.disable_cleanup(!is_well);
        let listing = Listing::join(
            &(1..=shards)
                .map(|index| array.stdout(index))
                .collect::<Vec<PathBuf>>(),
        );
        // What a shard failed to print is not the user's input.
        listing.map_err(|problem| anyhow::anyhow!("a shard gave no result: {}", problem.message))
    }
}
