//! `evalbox oracle`: checks, runs and writes oracles.

use std::borrow::Cow;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Subcommand;
use serde::Serialize;

use super::flags::MachineFlags;
use super::terminal::{escape_for_terminal, one_line};
use super::{Exit, check, check_output, choice, terminal};
use crate::author::scaffold;
use crate::check::oracle::{StateReport, run_state};
use crate::corpus::Corpus;
use crate::isolate::wasm::{CheckStatus, Subtest};
use crate::runner::samples::Language;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Prove that each case's tests fail on the defect and pass on the fix
    Check(check::Arguments),
    /// Run one case's tests on one version of its code, and show their whole output
    Run {
        /// The case's directory, such as corpus/cases/ID
        case: PathBuf,
        /// The state: candidate, fixed, base, or fixed:ID for one root cause's own fix
        #[arg(long, default_value = "candidate")]
        state: String,
        /// The random seed; run N of `oracle check --repeat` uses N - 1
        #[arg(long, default_value_t = 0)]
        seed: u64,
        /// Print one JSON document
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        machine: MachineFlags,
    },
    /// Write a working case to start from, or add an oracle to a case that has none
    New {
        /// The case's directory
        #[arg(default_value = "cases/example")]
        case: PathBuf,
        /// The language of the code and its tests
        #[arg(long, value_parser = choice::language())]
        lang: Language,
        /// Print one JSON document
        #[arg(long)]
        json: bool,
    },
}

#[derive(Serialize)]
struct RunJson<'a> {
    state: &'a StateReport,
    checks: Vec<CheckJson<'a>>,
    output: &'a str,
}

#[derive(Serialize)]
struct CheckJson<'a> {
    name: &'a str,
    status: CheckStatus,
    message: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    subtests: &'a [Subtest],
}

#[derive(Serialize)]
struct NewJson<'a> {
    files: Vec<Cow<'a, str>>,
}

pub(super) fn main(command: Command) -> Result<Exit> {
    match command {
        Command::Check(arguments) => check::main(&arguments),
        Command::Run {
            case,
            state,
            seed,
            json,
            machine,
        } => run(&case, &state, seed, &machine, json),
        Command::New { case, lang, json } => new(&case, lang, json),
    }
}

fn run(case: &Path, state: &str, seed: u64, machine: &MachineFlags, json: bool) -> Result<Exit> {
    let (corpus, id) = Corpus::of_case(case)?;
    let runtimes = machine.runtimes(Some(&corpus.real_path), 1, false)?;
    let trial = run_state(&runtimes, &corpus.load(&id)?, state, seed)?;
    let summary = StateReport::from(&trial);
    let output = String::from_utf8_lossy(&trial.output);
    if json {
        let checks = trial.checks.iter().map(|check| CheckJson {
            name: &check.name,
            status: check.status,
            message: &check.message,
            subtests: &check.subtests,
        });
        terminal::versioned_json(&RunJson {
            state: &summary,
            checks: checks.collect(),
            output: &output,
        })?;
    } else {
        let mut out = terminal::out();
        writeln!(out, "{}\n", escape_for_terminal(output.trim_end()))?;
        writeln!(out, "{}", check_output::state_line(state, &summary))?;
        if !trial.holds() {
            writeln!(out, "{}", escape_for_terminal(&trial.explanation()))?;
        }
    }
    Ok(Exit::success_if(trial.holds()))
}

fn new(case: &Path, language: Language, json: bool) -> Result<Exit> {
    let paths = scaffold::write(case, language)?;
    let files: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    if json {
        terminal::versioned_json(&NewJson { files })?;
    } else {
        for file in &files {
            writeln!(terminal::out(), "wrote {}", one_line(file))?;
        }
    }
    Ok(Exit::Success)
}
