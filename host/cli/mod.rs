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
mod doctor;
mod flags;
mod grader;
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

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgAction, CommandFactory, Parser, Subcommand};

use crate::base::error::InputError;
use crate::executor::adapters;
use crate::isolate::sandbox;

/// Checks evaluation cases for AI code reviewers and coding agents, and measures them in a sandbox
#[derive(Parser)]
#[command(version, after_help = EXIT_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log each step on stderr; -vv adds details
    #[arg(short, long, global = true, action = ArgAction::Count, display_order = 998)]
    verbose: u8,
}

const EXIT_HELP: &str = "Exit status: 0 all is well; 1 the check found a problem, or the run is incomplete; \
    2 bad usage or input; 3 evalbox or its environment failed.";

#[derive(Subcommand)]
enum Command {
    /// Make a case from commits or folders, edit its code, or record whether its answers are right
    #[command(subcommand)]
    Case(case::Command),
    /// Make tasks and review cases from a repository's history; the same command resumes
    Mine(Box<mine::Arguments>),
    /// Make a corpus from one of another format
    Import(import::Arguments),
    /// Fetch and build what a corpus's cases need, so that they can then run offline
    Prepare(prepare::Arguments),
    /// Find leaks and other faults in a corpus by reading it
    Audit(audit::Arguments),
    /// Show what each stratum lacks before it may be scored
    Status(status::Arguments),
    /// Check each task's validity, and print one row for each
    Census(census::Arguments),
    /// Check, run and write the oracles that prove cases sound
    #[command(subcommand)]
    Oracle(oracle::Command),
    /// Run a reviewer or agent on a corpus in the sandbox, and grade it; the same command resumes
    Run(Box<run::Arguments>),
    /// Show a run's figures, and what they cannot show
    Report(report::Arguments),
    /// Say whether one run is better than another, case by case, or rank several
    Compare(compare::Arguments),
    /// Work out how many cases it takes to detect a difference
    Power(power::Arguments),
    /// Try, build and calibrate graders
    #[command(subcommand)]
    Grader(grader::Command),
    /// Have a person or a model check the grader's rulings
    Adjudicate(adjudicate::Arguments),
    /// Grade a run's stored answers again, and show what changed
    Regrade(regrade::Arguments),
    /// Compute custom metrics on the changes that a run's agents made
    Measure(measure::Arguments),
    /// Have a model score work by a rubric, and check that it can
    #[command(subcommand)]
    Judge(judge::Command),
    /// Estimate a run's cost from a pilot, and propose ceilings
    Plan(plan::Arguments),
    /// Save a run's settings to a lock file, without starting it
    Freeze(Box<run::FreezeArguments>),
    /// Check a run's records against their digests and its lock
    Verify(verify::Arguments),
    /// Join the shards of a run, a check or a census
    Merge(merge::Arguments),
    /// Pick the few cases that cover a change
    Select(Box<select::Arguments>),
    /// Check whether past selections would have caught the regressions that full runs found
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
    #[command(name = sandbox::PROBE, hide = true)]
    Probe,
    #[command(name = adapters::SUBCOMMAND, hide = true)]
    Adapter { config: String },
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
        let cli = Cli::parse();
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
            has_json || command.has_subcommands() || ["schema", "completions"].contains(&name),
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
