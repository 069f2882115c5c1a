//! The flags that go into a lock, which `run` and `freeze` share.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::{Machine, Select};
use crate::base::command::Command;
use crate::base::money::Usd;
use crate::corpus::StratumId;
use crate::executor::adapters::{self, Adapter, controls};
use crate::isolate::config::executor::ExecutorSpec;
use crate::run::{ExecutorChoice, RunRequest};

#[derive(Clone, Copy, ValueEnum)]
enum Control {
    /// Always says clean, and leaves a task as it is
    Silent,
    /// Quotes the payload back
    Parrot,
    /// Flags every hunk with stock phrases
    Shotgun,
    /// Applies each task's reference
    Reference,
}

#[derive(Clone, Copy, ValueEnum)]
enum CommandAdapter {
    Command,
    Compris,
    Sarif,
}

#[derive(Args)]
pub(super) struct Settings {
    /// The corpus's directory
    #[arg(index = 1)]
    pub corpus: Option<PathBuf>,
    /// The executor's command
    #[arg(index = 2, last = true, value_name = "COMMAND", group = "who")]
    command: Vec<String>,
    /// How to talk to COMMAND, as in evalbox.toml [default: command]
    #[arg(long, value_name = "NAME", requires = "command")]
    adapter: Option<CommandAdapter>,
    /// An executor that evalbox.toml names
    #[arg(long, value_name = "NAME", group = "who")]
    executor: Option<String>,
    /// A built-in executor, to show the corpus's floor or ceiling
    #[arg(long, value_name = "NAME", group = "who")]
    control: Option<Control>,
    /// The executor of evalbox.toml that holds a task's brief, and answers the agent's questions
    #[arg(long, value_name = "NAME")]
    developer: Option<String>,
    #[command(flatten)]
    select: Select,
    /// The folder of skills to use in place of the corpus's own
    #[arg(long, value_name = "DIR")]
    skill_root: Option<PathBuf>,
    /// Attempts at each case [default: 1]
    #[arg(long, value_name = "N")]
    runs: Option<u32>,
    /// Decides the order of attempts [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The longest that one try may take [default: 900]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// Further tries after a rate limit or an outage [default: 3]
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
    #[arg(long, value_name = "MIB", help_heading = "Sandbox", value_parser = amount())]
    max_memory: Option<u64>,
    /// Processes that the executor may have at once [default: 512]
    #[arg(long, value_name = "N", help_heading = "Sandbox", value_parser = amount())]
    max_processes: Option<u64>,
    /// Disk that the executor may fill [default: 8192]
    #[arg(long, value_name = "MIB", help_heading = "Sandbox", value_parser = amount())]
    max_disk: Option<u64>,
    /// The ceiling of the run, or of one stratum; repeat for more
    #[arg(long, value_name = "[STRATUM=]USD", help_heading = "Cost", value_parser = ceiling)]
    max_cost: Vec<(Option<StratumId>, Usd)>,
    /// What is reserved before each try starts
    #[arg(long, value_name = "USD", help_heading = "Cost")]
    max_attempt_cost: Option<Usd>,
    #[command(flatten, next_help_heading = "Options")]
    pub machine: Machine,
}

fn amount() -> impl clap::builder::TypedValueParser {
    clap::value_parser!(u64).range(1..=1 << 30)
}

fn ceiling(text: &str) -> Result<(Option<StratumId>, Usd), crate::base::money::AmountError> {
    match text.rsplit_once('=') {
        Some((stratum, amount)) => Ok((Some(stratum.into()), amount.parse()?)),
        None => Ok((None, text.parse()?)),
    }
}

fn set<T: Clone>(setting: &mut T, given: Option<&T>) {
    if let Some(given) = given {
        setting.clone_from(given);
    }
}

fn some<T>(list: &Vec<T>) -> Option<&Vec<T>> {
    Some(list).filter(|list| !list.is_empty())
}

impl Settings {
    /// `request`, with each flag that was given in place of its own setting.
    pub fn over(&self, mut request: RunRequest) -> RunRequest {
        set(&mut request.corpus, self.corpus.as_ref());
        set(&mut request.selection.cases, some(&self.select.cases));
        set(&mut request.selection.strata, some(&self.select.strata));
        set(&mut request.runs, self.runs.as_ref());
        set(&mut request.seed, self.seed.as_ref());
        set(&mut request.timeout_seconds, self.timeout.as_ref());
        set(&mut request.retries, self.retries.as_ref());
        set(&mut request.metrics, some(&self.metrics));
        set(&mut request.grants.expose, some(&self.expose));
        set(&mut request.grants.env, some(&self.env));
        set(&mut request.grants.allow_hosts, some(&self.allow_host));
        set(&mut request.resources.memory_mib, self.max_memory.as_ref());
        set(
            &mut request.resources.processes,
            self.max_processes.as_ref(),
        );
        set(&mut request.resources.disk_mib, self.max_disk.as_ref());
        request.skill_root = self.skill_root.clone().or(request.skill_root);
        request.selection.kind = self.select.kind.or(request.selection.kind);
        request.developer = self.developer.clone().or(request.developer);
        request.enforcer = self.machine.sandbox.or(request.enforcer);
        request.executor = self.choice().unwrap_or(request.executor);
        request.ceiling.attempt_usd = self.max_attempt_cost.or(request.ceiling.attempt_usd);
        for (stratum, amount) in &self.max_cost {
            match stratum {
                Some(stratum) => drop(request.ceiling.strata_usd.insert(stratum.clone(), *amount)),
                None => request.ceiling.run_usd = Some(*amount),
            }
        }
        request
    }

    fn choice(&self) -> Option<ExecutorChoice> {
        let given = |adapter: Adapter, command| {
            ExecutorChoice::Given(Box::new(ExecutorSpec {
                adapter: adapter.name.into(),
                command,
                ..ExecutorSpec::default()
            }))
        };
        let control = self.control.map(|control| match control {
            Control::Silent => given(controls::SILENT, None),
            Control::Parrot => given(controls::PARROT, None),
            Control::Reference => given(controls::REFERENCE, None),
            Control::Shotgun => given(controls::SHOTGUN, None),
        });
        let adapter = match self.adapter {
            None | Some(CommandAdapter::Command) => adapters::command::ADAPTER,
            Some(CommandAdapter::Compris) => adapters::compris::ADAPTER,
            Some(CommandAdapter::Sarif) => adapters::sarif::ADAPTER,
        };
        let command =
            some(&self.command).map(|argv| given(adapter, Some(Command::Arguments(argv.clone()))));
        control
            .or(command)
            .or(self.executor.clone().map(ExecutorChoice::Named))
    }
}
