//! Parses arguments and prints. Nothing else prints.

mod adjudicate;
mod audit;
mod cache;
mod case;
mod census;
mod check;
mod check_output;
mod choice;
mod compare;
mod doctor;
mod grader;
mod import;
mod judge;
mod judge_flags;
mod measure;
mod merge;
mod oracle;
mod plan;
mod power;
mod progress;
mod regrade;
mod report;
mod run;
mod schema;
mod select;
mod settings;
mod spread;
mod status;
mod terminal;
mod verify;
mod watch;

use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::base::error::InputError;
use crate::corpus::CaseId;
use crate::corpus::Selection;
use crate::corpus::StratumId;
use crate::executor::adapters;
use crate::isolate::config::Config;
use crate::isolate::sandbox;
use crate::isolate::sandbox::Enforcer;
use crate::runner::{Runtimes, Settings};

/// Checks evaluation cases for AI code reviewers and coding agents, and measures them in a sandbox
#[derive(Parser)]
#[command(version, after_help = EXIT_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_HELP: &str = "Exit status: 0 all is well; 1 the check found a problem, or the run is incomplete; \
    2 bad usage or input; 3 evalbox or its environment failed.";

#[derive(Subcommand)]
enum Command {
    /// Make a case from commits or folders, edit its states, or rule on it
    #[command(subcommand)]
    Case(case::Command),
    /// Make a corpus from one of another format
    Import(import::Arguments),
    /// Find leaks and other faults in a corpus by reading it
    Audit(audit::Arguments),
    /// Show what each stratum lacks before it may be scored
    Status(status::Arguments),
    /// Ask five questions about the validity of each task
    Census(census::Arguments),
    /// Check, run and write the oracles that prove cases sound
    #[command(subcommand)]
    Oracle(oracle::Command),
    /// Run a reviewer or agent on a corpus in the sandbox, and grade it; the same command resumes
    Run(Box<run::Arguments>),
    /// Show a run's figures, and what they cannot show
    Report(report::Arguments),
    /// Say whether one run is better than another, case by case
    Compare(compare::Arguments),
    /// Work out how many cases it takes to detect a difference
    Power(power::Arguments),
    /// Try, build and calibrate graders
    #[command(subcommand)]
    Grader(grader::Command),
    /// Rule on the findings that the grader referred
    Adjudicate(adjudicate::Arguments),
    /// Grade a run's stored answers again, and show what changed
    Regrade(regrade::Arguments),
    /// Run measures on the work that a run's agents left
    Measure(measure::Arguments),
    /// Have a model score work by a rubric, and check that it can
    #[command(subcommand)]
    Judge(judge::Command),
    /// Estimate a run's cost from a pilot, and propose ceilings
    Plan(plan::Arguments),
    /// Write the lock of a run that is yet to be made
    Freeze(Box<run::FreezeArguments>),
    /// Check a run's records against their digests and its lock
    Verify(verify::Arguments),
    /// Join the shards of a run, a check or a census
    Merge(merge::Arguments),
    /// Pick the few cases that cover a change
    Select(Box<select::Arguments>),
    /// Hold past selections against what full runs found
    Shadow(select::ShadowArguments),
    /// Run on a schedule, and raise an issue when something gets worse
    #[command(subcommand)]
    Watch(watch::Command),
    /// Show which sandboxes, runtimes and toolchains work here
    Doctor(doctor::Arguments),
    /// Print the JSON Schema of a corpus's file, for an editor
    Schema {
        /// The kind of file
        file: schema::File,
    },
    /// Print a script that completes evalbox's commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Inspect or empty the cache
    #[command(subcommand)]
    Cache(cache::Command),
    #[command(name = sandbox::SUPERVISE, hide = true)]
    Supervise,
    #[command(name = sandbox::PROBE, hide = true)]
    Probe,
    #[command(name = adapters::ADAPTER, hide = true)]
    Adapter { orders: String },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Well = 0,
    FoundProblem = 1,
    BadInput = 2,
    Failed = 3,
}

impl Exit {
    fn well_if(is_well: bool) -> Self {
        if is_well {
            Self::Well
        } else {
            Self::FoundProblem
        }
    }
}

pub fn main() -> ExitCode {
    let work = || dispatch(Cli::parse().command);
    // A panic has printed its own message.
    let outcome = std::panic::catch_unwind(work).unwrap_or(Ok(Exit::Failed));
    let exit = outcome.unwrap_or_else(|error| {
        // A reader that has seen enough, such as `head`, needs no message.
        if error.downcast_ref::<io::Error>().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe)
        {
            terminal::error(&format!("{error:#}"));
        }
        if error.is::<InputError>() {
            Exit::BadInput
        } else {
            Exit::Failed
        }
    });
    ExitCode::from(exit as u8)
}

fn dispatch(command: Command) -> Result<Exit> {
    match command {
        Command::Case(command) => case::main(command),
        Command::Import(arguments) => import::main(&arguments),
        Command::Audit(arguments) => audit::main(&arguments),
        Command::Status(arguments) => status::main(&arguments),
        Command::Census(arguments) => census::main(&arguments),
        Command::Schema { file } => schema::main(file),
        Command::Oracle(command) => oracle::main(command),
        Command::Run(arguments) => run::main(&arguments),
        Command::Report(arguments) => report::main(&arguments),
        Command::Grader(command) => grader::main(command),
        Command::Adjudicate(arguments) => adjudicate::main(&arguments),
        Command::Regrade(arguments) => regrade::main(&arguments),
        Command::Compare(arguments) => compare::main(&arguments),
        Command::Power(arguments) => power::main(&arguments),
        Command::Measure(arguments) => measure::main(&arguments),
        Command::Judge(command) => judge::main(&command),
        Command::Merge(arguments) => merge::main(&arguments),
        Command::Select(arguments) => select::main(&arguments),
        Command::Shadow(arguments) => select::shadow(&arguments),
        Command::Watch(command) => watch::main(&command),
        Command::Completions { shell } => completions(shell),
        Command::Plan(arguments) => plan::main(&arguments),
        Command::Freeze(arguments) => run::freeze(&arguments),
        Command::Verify(arguments) => verify::main(&arguments),
        Command::Adapter { orders } => {
            adapters::answer(&orders, io::stdin(), io::stdout()).map(|()| Exit::Well)
        }
        Command::Doctor(arguments) => doctor::main(&arguments),
        Command::Cache(command) => cache::main(command),
        Command::Supervise => sandbox::supervise().map(|()| Exit::Well),
        Command::Probe => sandbox::probe(io::stdin(), io::stdout()).map(|()| Exit::Well),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    // The generators would offer hidden commands too.
    let all = Cli::command();
    let mut shown = clap::Command::new("evalbox").subcommands(
        all.get_subcommands()
            .filter(|command| !command.is_hide_set())
            .cloned(),
    );
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut shown, "evalbox", &mut script);
    io::Write::write_all(&mut io::stdout(), &script)?;
    Ok(Exit::Well)
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("expected two parts with `=` between them")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = text
        .parse()
        .ok()
        .filter(|share| *share > 0.0 && *share <= 1.0);
    share.ok_or("expected a number over 0 and at most 1, such as 0.05")
}

#[derive(Args)]
struct Select {
    /// Only this case; repeat for more
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<CaseId>,
    /// Only this stratum; repeat for more
    #[arg(long = "stratum", value_name = "ID")]
    strata: Vec<StratumId>,
    /// Only cases of this kind
    #[arg(long, value_parser = choice::kind())]
    kind: Option<crate::corpus::public::Kind>,
}

impl Select {
    fn selection(&self) -> Selection {
        Selection {
            cases: self.cases.clone(),
            strata: self.strata.clone(),
            kind: self.kind,
        }
    }
}

/// What every command that starts programs needs to know of this machine.
#[derive(Args)]
struct Machine {
    /// The settings to read [default: ./evalbox.toml, or else the user's]
    #[arg(long, value_name = "FILE", env = "EVALBOX_CONFIG")]
    config: Option<PathBuf>,
    /// The sandbox to use [default: the first that works]
    #[arg(long, value_name = "ENFORCER", value_parser = choice::enforcer())]
    sandbox: Option<Enforcer>,
}

impl Machine {
    fn config(&self, corpus: Option<&Path>) -> Result<Config, InputError> {
        crate::executor::config::load(self.config.as_deref(), corpus)
    }

    fn runtimes(&self, corpus: Option<&Path>, jobs: usize, use_cache: bool) -> Result<Runtimes> {
        let settings = Settings {
            config: self.config(corpus)?,
            jobs,
            use_cache,
            enforcer: self.sandbox,
            busy: Box::new(|what| Box::new(progress::spinner(what))),
        };
        Runtimes::new(settings, corpus)
    }
}

#[derive(Args, Default)]
struct Jobs {
    /// How many to run at once [default: the number of processors]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

impl Jobs {
    fn get(&self) -> usize {
        let processors = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.jobs.map_or_else(processors, usize::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(command: &clap::Command) {
        let (name, is_leaf) = (command.get_name(), !command.has_subcommands());
        let helps = command
            .get_arguments()
            .map(|argument| argument.get_help())
            .chain([command.get_about()]);
        for help in helps.map(|help| help.map(ToString::to_string).unwrap_or_default()) {
            assert!(
                help.starts_with(|c: char| !c.is_lowercase()) && !help.ends_with('.'),
                "{name}: `{help}`"
            );
        }
        let has_json = command
            .get_arguments()
            .any(|argument| argument.get_long() == Some("json"));
        assert!(
            has_json || !is_leaf || ["schema", "completions"].contains(&name),
            "{name} lacks --json"
        );
        command
            .get_subcommands()
            .filter(|inner| !inner.is_hide_set())
            .for_each(check);
    }

    #[test]
    fn every_command_and_flag_has_help_in_one_style() {
        check(&Cli::command());
    }
}
