//! The command line. Each command parses its arguments, calls the library, and prints the result.
//!
//! No other folder prints or uses clap. The doc comments on arguments are the text of `--help`.

mod adjudicate;
mod answers;
mod audit;
mod cache;
mod case;
mod census;
mod check;
mod check_output;
mod choice;
mod compare;
mod demo;
mod doctor;
mod flags;
mod grader;
mod help;
mod import;
mod judge;
mod logging;
mod measure;
mod merge;
mod mine;
mod oracle;
mod plan;
mod power;
mod prepare;
mod progress;
mod regrade;
mod report;
mod run;
mod schema;
mod select;
mod status;
mod terminal;
mod verify;
mod watch;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::base::error::InputError;
use crate::executor::adapters;
use crate::isolate::sandbox;

/// Measures AI code reviewers and coding agents, on cases that tests have proven
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log each step on stderr; -vv adds details
    #[arg(short, long, global = true, action = ArgAction::Count, display_order = 998)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Run an example reviewer on example cases; it needs no key
    Demo(demo::Arguments),
    /// Make, edit or confirm one case
    #[command(subcommand)]
    Case(case::Command),
    /// Make tasks and review cases from a repository's history
    Mine(Box<mine::Arguments>),
    /// Make a corpus from SWE-bench or another benchmark
    Import(import::Arguments),
    /// Fetch and build what the cases need, so that they run offline
    Prepare(prepare::Arguments),
    /// Find leaked answers and other flaws in the cases' files
    Audit(audit::Arguments),
    /// Show what each stratum lacks before it may be scored
    Status(status::Arguments),
    /// List which tasks can be used, and why the others cannot
    Census(census::Arguments),
    /// Prove cases sound by running their tests, or write such tests
    #[command(subcommand)]
    Oracle(oracle::Command),
    /// Run a reviewer or agent in the sandbox, and grade its answers
    Run(Box<run::Arguments>),
    /// Show a run's rates and their limits, or why it got a grade
    Report(report::Arguments),
    /// Say whether one run is better than another, or rank several
    Compare(compare::Arguments),
    /// Work out how many cases it takes to detect a difference
    Power(power::Arguments),
    /// Test a grader, or build one that runs without evalbox
    #[command(subcommand)]
    Grader(grader::Command),
    /// Have a person or a model check the grader's rulings
    Adjudicate(adjudicate::Arguments),
    /// Grade a run's stored answers again, and show what changed
    Regrade(regrade::Arguments),
    /// Compute numbers of your own from the work of a run's agents
    Measure(measure::Arguments),
    /// Have a model score work by a rubric, or test that model
    #[command(subcommand)]
    Judge(judge::Command),
    /// Estimate a run's cost from a small one, and propose ceilings
    Plan(plan::Arguments),
    /// Save a run's settings to a lock file, without starting it
    Freeze(Box<run::FreezeArguments>),
    /// Check that a run's records are intact and obey its lock
    Verify(verify::Arguments),
    /// Join the shards of a run, an `oracle check` or a census
    Merge(merge::Arguments),
    /// Pick the few cases to run for a change to your reviewer
    Select(Box<select::Arguments>),
    /// Show which regressions the picks of `select` would have missed
    Shadow(select::ShadowArguments),
    /// Run on a schedule, and open an issue when a case gets worse
    #[command(subcommand)]
    Watch(watch::Command),
    /// Show what is missing on this machine, and how to get it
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
    #[command(name = sandbox::PROBE, hide = true)]
    Probe,
    #[command(name = adapters::SUBCOMMAND, hide = true)]
    Adapter { config: String },
    #[command(name = crate::runner::RUN_MUTANTS, hide = true)]
    RunMutants { dir: std::path::PathBuf },
}

/// The exit status. Of two, the greater is the more serious.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Success = 0,
    /// A check found a problem, or a run is incomplete.
    FoundProblem = 1,
    BadInput = 2,
    /// evalbox or its environment failed.
    Failed = 3,
}

impl Exit {
    fn success_if(passes: bool) -> Self {
        if passes {
            Self::Success
        } else {
            Self::FoundProblem
        }
    }

    /// The least status of a command whose shards ended, at worst, with `status`.
    fn after_shards(status: u8) -> Self {
        match status {
            // The joined results say whether there is a problem.
            0 | 1 => Self::Success,
            2 => Self::BadInput,
            _ => Self::Failed,
        }
    }

    /// This status, raised to `BadInput` if some of the input was bad.
    fn or_bad_input(self, has_bad_input: bool) -> Self {
        if has_bad_input {
            self.max(Self::BadInput)
        } else {
            self
        }
    }
}

/// Runs the command in this process's arguments.
pub fn main() -> ExitCode {
    let work = || {
        // Every sandbox starts a supervisor, which has no options and so needs no parser.
        if std::env::args_os().skip(1).eq([sandbox::SUPERVISE]) {
            return sandbox::supervise().map(|()| Exit::Success);
        }
        let cli = parse(std::env::args_os()).unwrap_or_else(|error| error.exit());
        logging::start(cli.verbose);
        crate::corpus::tree::catch_read_error(|| dispatch(cli.command))
    };
    let exit = match std::panic::catch_unwind(work) {
        Ok(Ok(exit)) => exit,
        Ok(Err(error)) => report_error(&error),
        // A panic has printed its own message.
        Err(_) => Exit::Failed,
    };
    ExitCode::from(exit as u8)
}

/// Parses a command line, whose first word is the program's name.
fn parse(words: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Cli, clap::Error> {
    let mut command = help::lay_out(Cli::command());
    let matches =
        command.try_get_matches_from_mut(words.into_iter().map(Into::<OsString>::into))?;
    Cli::from_arg_matches(&matches).map_err(|error| error.format(&mut command))
}

/// Checks that a command line can be parsed, and runs nothing. The tests of the help and of the
/// manual use it on their examples.
pub fn check_arguments(words: &[String]) -> Result<(), String> {
    match parse(words) {
        // A request for help is no error.
        Err(error) if error.use_stderr() => Err(error.to_string()),
        _ => Ok(()),
    }
}

/// Prints the error that ended a command, and chooses the exit status for it.
fn report_error(error: &anyhow::Error) -> Exit {
    // A reader that has seen enough, such as `head`, needs no message.
    let io_error = error.downcast_ref::<io::Error>();
    if io_error.map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
        terminal::error(&with_disk_hint(format!("{error:#}")));
    }
    if error.is::<InputError>() {
        Exit::BadInput
    } else {
        Exit::Failed
    }
}

/// Adds a hint to an error that tells of a full disk, unless it has one.
fn with_disk_hint(mut message: String) -> String {
    let mentions = |code| message.contains(&io::Error::from_raw_os_error(code).to_string());
    if (mentions(libc::ENOSPC) || mentions(libc::EDQUOT)) && !message.contains("\nhint: ") {
        message += "\nhint: make room and give the same command again; \
            besides its output, evalbox writes to TMPDIR and to its cache";
    }
    message
}

fn dispatch(command: Command) -> Result<Exit> {
    match command {
        Command::Demo(arguments) => demo::main(&arguments),
        Command::Case(command) => case::main(command),
        Command::Mine(arguments) => mine::main(&arguments),
        Command::Import(arguments) => import::main(&arguments),
        Command::Prepare(arguments) => prepare::main(&arguments),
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
        Command::Adapter { config } => {
            adapters::run_subcommand(&config, io::stdin(), io::stdout()).map(|()| Exit::Success)
        }
        Command::Doctor(arguments) => doctor::main(&arguments),
        Command::Cache(command) => cache::main(command),
        Command::RunMutants { dir } => {
            crate::runner::run_mutant_batch(&dir).map(|()| Exit::Success)
        }
        Command::Probe => sandbox::probe(io::stdin(), io::stdout()).map(|()| Exit::Success),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    // The generators would offer hidden commands too, so they get a copy without those.
    let all = Cli::command();
    let visible = all
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    let mut shown = clap::Command::default()
        .name("evalbox")
        .args(all.get_arguments())
        .subcommands(visible.cloned());
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut shown, "evalbox", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Exit::Success)
}

#[cfg(test)]
mod tests {
    use super::*;

    const WITHOUT_JSON: [&str; 3] = ["completions", "demo", "schema"];

    fn check_help(command: &clap::Command) {
        let name = command.get_name();
        let helps = command.get_arguments().map(clap::Arg::get_help);
        for help in helps.chain([command.get_about()]) {
            let help = help.map(ToString::to_string).unwrap_or_default();
            assert!(
                help.starts_with(|c: char| !c.is_lowercase()) && !help.ends_with('.'),
                "{name}: `{help}`"
            );
        }
        let has_json = command
            .get_arguments()
            .any(|argument| argument.get_long() == Some("json"));
        assert!(
            has_json || command.has_subcommands() || WITHOUT_JSON.contains(&name),
            "{name} lacks --json"
        );
        for inner in command
            .get_subcommands()
            .filter(|inner| !inner.is_hide_set())
        {
            check_help(inner);
        }
    }

    #[test]
    fn every_command_and_flag_has_help_in_one_style() {
        check_help(&Cli::command());
    }
}
