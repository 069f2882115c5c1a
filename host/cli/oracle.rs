//! `evalbox oracle`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use super::terminal::{one_line, plain};
use super::{Exit, Machine, check, check_output, choice, terminal};
use crate::author::scaffold;
use crate::base::FORMAT;
use crate::check::oracle::{StateReport, run_state};
use crate::corpus::Corpus;
use crate::runner::samples::Language;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Prove that each case's oracle fails on the defect and holds on the fix
    Check(check::Arguments),
    /// Run one case's oracle on one state, and show its whole output
    Run {
        /// The case's directory, such as corpus/cases/ID
        case: PathBuf,
        /// The state: candidate, fixed, base, or fixed:ID for one root cause's own fix
        #[arg(long, default_value = "candidate")]
        state: String,
        /// The seed; run N of `check --repeat` uses N - 1
        #[arg(long, default_value_t = 0)]
        seed: u64,
        /// Print one JSON document
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        machine: Machine,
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

pub(super) fn main(command: Command) -> Result<Exit> {
    let mut out = terminal::out();
    match command {
        Command::Check(arguments) => check::main(&arguments),
        Command::Run {
            case,
            state,
            seed,
            json,
            machine,
        } => {
            let (corpus, id) = Corpus::of_case(&case)?;
            let runtimes = machine.runtimes(Some(&corpus.real_path), 1, false)?;
            let trial = run_state(&runtimes, &corpus.load(&id)?, &state, seed)?;
            let (summary, output) = (
                StateReport::from(&trial),
                String::from_utf8_lossy(&trial.output),
            );
            if json {
                let checks = trial
                    .checks
                    .iter()
                    .map(|c| json!({"name": c.name, "status": c.status, "message": c.message}));
                let checks: Vec<_> = checks.collect();
                terminal::json(
                    &json!({"format": FORMAT, "state": summary, "checks": checks, "output": output}),
                )?;
            } else {
                writeln!(out, "{}\n", plain(output.trim_end()))?;
                writeln!(out, "{}", check_output::state_line(&state, &summary))?;
                if !trial.holds() {
                    writeln!(out, "{}", plain(&trial.complaint()))?;
                }
            }
            Ok(Exit::well_if(trial.holds()))
        }
        Command::New { case, lang, json } => {
            let files = scaffold::write(&case, lang)?;
            let files: Vec<_> = files.iter().map(|path| path.to_string_lossy()).collect();
            if json {
                terminal::json(&json!({"format": FORMAT, "files": files}))?;
            } else {
                files
                    .iter()
                    .try_for_each(|path| writeln!(out, "wrote {}", one_line(path)))?;
            }
            Ok(Exit::Well)
        }
    }
}
