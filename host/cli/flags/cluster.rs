//! The flags that split a command into shards, and hand them to Slurm.

use clap::{Args, ValueEnum};

use crate::cli::progress::BarSlot;
use crate::cli::terminal;
use crate::ledger::shard::{MAX_SHARDS, Shard};
use crate::operate::cluster::placement::Placement;
use crate::operate::cluster::slurm::{self, ArrayEvent, Submission};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Engine {
    Local,
    /// Submit a job array, wait for it, and merge its shards
    Slurm,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// Do only shard I of N, counted from 1; if each shard has its own output, `evalbox merge` joins them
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

impl ClusterFlags {
    pub fn placement(&self) -> Placement<'_> {
        match (self.slurm_task(), self.engine, self.shards) {
            (Some(shard), ..) => Placement::SlurmTask(shard),
            (None, Engine::Slurm, Some(shards)) => {
                let bar = BarSlot::default();
                Placement::Submit(Submission {
                    shards,
                    sbatch: &self.sbatch,
                    on_event: Box::new(move |event| show_event(&bar, event)),
                })
            }
            _ => Placement::Local(self.shard),
        }
    }

    /// Whether Slurm started this process. It must then print JSON, which the submitter reads.
    pub fn is_slurm_task(&self) -> bool {
        self.slurm_task().is_some()
    }

    fn slurm_task(&self) -> Option<Shard> {
        slurm::own_shard().filter(|_| self.engine == Engine::Slurm)
    }
}

fn show_event(bar: &BarSlot, event: ArrayEvent) {
    match event {
        ArrayEvent::Started { shards } => bar.start(shards as usize, "shards"),
        ArrayEvent::Polled { ended } => bar.update(|bar| bar.set_position(ended as u64)),
        ArrayEvent::Finished { failures } => {
            bar.clear();
            terminal::errors(failures);
        }
    }
}
