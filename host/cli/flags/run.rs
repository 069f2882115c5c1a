//! The flags that go into a run's lock, which `run`, `freeze` and `watch run` share.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::{MachineFlags, SelectionFlags};
use crate::base::command::Command;
use crate::base::money::{AmountError, Usd};
use crate::corpus::StratumId;
use crate::executor::adapters::{self, controls};
use crate::isolate::config::executor::ExecutorSpec;
use crate::run::{ExecutorChoice, RunRequest};

#[derive(Clone, Copy, ValueEnum)]
enum Control {
    /// Always says clean, and leaves a task as it is
    Silent,
    /// Quotes the diff and the goal back as its findings
    Parrot,
    /// Flags every hunk with stock phrases
    Shotgun,
    /// Applies each task's reference solution
    Reference,
}

#[derive(Clone, Copy, ValueEnum)]
enum CommandAdapter {
    Command,
    Compris,
    Sarif,
}

#[derive(Args)]
pub struct RunFlags {
    /// The corpus's directory
    #[arg(index = 1)]
    corpus: Option<PathBuf>,
    /// The reviewer or agent to run, which the manual calls the executor
    #[arg(index = 2, last = true, value_name = "COMMAND", group = "who")]
    command: Vec<String>,
    /// The form in which COMMAND takes its input and answers [default: command]
    #[arg(
        long,
        value_name = "NAME",
        requires = "command",
        help_heading = "Executor"
    )]
    adapter: Option<CommandAdapter>,
    /// An executor of evalbox.toml, in place of COMMAND
    #[arg(long, value_name = "NAME", group = "who", help_heading = "Executor")]
    executor: Option<String>,
    /// A built-in executor that uses no model, to show the lowest or the best possible score
    #[arg(long, value_name = "NAME", group = "who", help_heading = "Executor")]
    control: Option<Control>,
    /// The executor of evalbox.toml that plays the developer, and answers the agent's questions
    #[arg(long, value_name = "NAME", help_heading = "Executor")]
    developer: Option<String>,
    #[command(flatten)]
    select: SelectionFlags,
    /// The directory of skills to use in place of the corpus's own
    #[arg(long, value_name = "DIR")]
    skill_root: Option<PathBuf>,
    /// Attempts at each case [default: 1]
    #[arg(long, value_name = "N")]
    runs: Option<u32>,
    /// The random seed that decides the order of attempts [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The longest that the executor may take on one try [default: 900]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// How many more tries an attempt gets after a rate limit or an outage [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=100))]
    retries: Option<u32>,
    /// A rate to report; repeat for more [default: all]
    #[arg(long = "metric", value_name = "NAME")]
    metrics: Vec<String>,
    /// Let the executor read this path
    #[arg(long, value_name = "PATH", help_heading = "Sandbox")]
    expose: Vec<PathBuf>,
    /// Pass this variable to the executor
    #[arg(long, value_name = "NAME", help_heading = "Sandbox")]
    env: Vec<String>,
    /// Let the executor reach this host, through a proxy
    #[arg(long, value_name = "HOST", help_heading = "Sandbox")]
    allow_host: Vec<String>,
    /// Memory of all the executor's processes [default: 8192]
    #[arg(long, value_name = "MIB", help_heading = "Sandbox", value_parser = resource_limit())]
    max_memory: Option<u64>,
    /// Processes that the executor may have at once [default: 512]
    #[arg(long, value_name = "N", help_heading = "Sandbox", value_parser = resource_limit())]
    max_processes: Option<u64>,
    /// Disk that the executor may fill [default: 8192]
    #[arg(long, value_name = "MIB", help_heading = "Sandbox", value_parser = resource_limit())]
    max_disk: Option<u64>,
    /// The most that the run, or one stratum, may spend; repeat for more
    #[arg(long, value_name = "[STRATUM=]USD", help_heading = "Cost", value_parser = ceiling)]
    max_cost: Vec<(Option<StratumId>, Usd)>,
    /// The most that one try may cost; this much is reserved before it starts
    #[arg(long, value_name = "USD", help_heading = "Cost")]
    max_attempt_cost: Option<Usd>,
    #[command(flatten)]
    pub machine: MachineFlags,
}

/// Parses a limit on memory, processes or disk.
fn resource_limit() -> impl clap::builder::TypedValueParser {
    clap::value_parser!(u64).range(1..=1 << 30)
}

/// Parses `USD` or `STRATUM=USD`.
fn ceiling(text: &str) -> Result<(Option<StratumId>, Usd), AmountError> {
    match text.rsplit_once('=') {
        Some((stratum, amount)) => Ok((Some(stratum.into()), amount.parse()?)),
        None => Ok((None, text.parse()?)),
    }
}

fn set_if_given<T: Clone>(setting: &mut T, flag: &Option<T>) {
    if let Some(value) = flag {
        setting.clone_from(value);
    }
}

fn set_if_any<T: Clone>(setting: &mut Vec<T>, flags: &[T]) {
    if !flags.is_empty() {
        *setting = flags.to_vec();
    }
}

impl RunFlags {
    /// Returns `request`, with the value of each flag that was given in place of its own.
    pub fn apply_to(&self, mut request: RunRequest) -> RunRequest {
        set_if_given(&mut request.corpus, &self.corpus);
        set_if_any(&mut request.selection.cases, &self.select.cases);
        set_if_any(&mut request.selection.strata, &self.select.strata);
        set_if_given(&mut request.runs, &self.runs);
        set_if_given(&mut request.seed, &self.seed);
        set_if_given(&mut request.timeout_seconds, &self.timeout);
        set_if_given(&mut request.retries, &self.retries);
        set_if_any(&mut request.metrics, &self.metrics);
        set_if_any(&mut request.grants.expose, &self.expose);
        set_if_any(&mut request.grants.env, &self.env);
        set_if_any(&mut request.grants.allow_hosts, &self.allow_host);
        set_if_given(&mut request.resources.memory_mib, &self.max_memory);
        set_if_given(&mut request.resources.processes, &self.max_processes);
        set_if_given(&mut request.resources.disk_mib, &self.max_disk);
        set_if_given(&mut request.executor, &self.executor_choice());
        request.skill_root = self.skill_root.clone().or(request.skill_root);
        request.selection.kind = self.select.kind.or(request.selection.kind);
        request.developer = self.developer.clone().or(request.developer);
        request.enforcer = self.machine.sandbox.or(request.enforcer);
        request.ceiling.attempt_usd = self.max_attempt_cost.or(request.ceiling.attempt_usd);
        for (stratum, amount) in &self.max_cost {
            if let Some(stratum) = stratum {
                request.ceiling.strata_usd.insert(stratum.clone(), *amount);
            } else {
                request.ceiling.run_usd = Some(*amount);
            }
        }
        request
    }

    fn executor_choice(&self) -> Option<ExecutorChoice> {
        let mut spec = ExecutorSpec::default();
        if let Some(control) = self.control {
            let adapter = match control {
                Control::Silent => controls::SILENT,
                Control::Parrot => controls::PARROT,
                Control::Shotgun => controls::SHOTGUN,
                Control::Reference => controls::REFERENCE,
            };
            spec.adapter = adapter.name.into();
        } else if !self.command.is_empty() {
            let adapter = match self.adapter {
                None | Some(CommandAdapter::Command) => adapters::command::ADAPTER,
                Some(CommandAdapter::Compris) => adapters::compris::ADAPTER,
                Some(CommandAdapter::Sarif) => adapters::sarif::ADAPTER,
            };
            spec.adapter = adapter.name.into();
            spec.command = Some(Command::Arguments(self.command.clone()));
        } else {
            return self.executor.clone().map(ExecutorChoice::Named);
        }
        Some(ExecutorChoice::Given(Box::new(spec)))
    }
}
