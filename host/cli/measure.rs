//! `evalbox measure`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::{Exit, Jobs, terminal};
use crate::base::FORMAT;
use crate::base::text::count;
use crate::ledger::RunDir;
use crate::score::cases::LoadedCases;
use crate::score::measure::measure;

#[derive(Args)]
pub(super) struct Arguments {
    /// The run's directory
    run: PathBuf,
    /// A component of the `measure` world; repeat for more [default: each stratum's own]
    #[arg(long = "with", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The corpus's directory [default: where it was when the run began]
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    jobs: Jobs,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let run = RunDir::reopen(&arguments.run)?;
    let material = LoadedCases::of_run(&run, arguments.corpus.as_deref())?;
    let mut taken = measure(&run, &material, &arguments.files, arguments.jobs.get())?;
    taken.failures.extend(
        material
            .unreadable
            .values()
            .map(|problem| format!("not measured: {problem}")),
    );
    taken
        .failures
        .iter()
        .take(20)
        .for_each(|why| terminal::warning(why));
    match arguments.json {
        true => terminal::json(
            &json!({"format": FORMAT, "measured": taken.measured, "failures": taken.failures}),
        )?,
        false => writeln!(
            terminal::out(),
            "took {}; `evalbox report` shows them",
            count(taken.measured, "new measurement")
        )?,
    }
    Ok(Exit::well_if(taken.failures.is_empty()))
}
