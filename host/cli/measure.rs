//! `evalbox measure`: applies measures to the work that a run's agents left.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::flags::JobsFlag;
use super::{Exit, terminal};
use crate::base::text::count;
use crate::run::measure::measure_run;

#[derive(Args)]
pub(super) struct Arguments {
    /// The run's directory
    run: PathBuf,
    /// A WebAssembly component of the `measure` world; repeat for more [default: each stratum's own]
    #[arg(long = "with", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The corpus's directory [default: where it was when the run began]
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    jobs: JobsFlag,
}

#[derive(Serialize)]
struct MeasureJson<'a> {
    measured: usize,
    failures: &'a [String],
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let corpus = arguments.corpus.as_deref();
    let result = measure_run(
        &arguments.run,
        corpus,
        &arguments.files,
        arguments.jobs.get(),
    )?;
    terminal::warnings(&result.failures);
    if arguments.json {
        terminal::versioned_json(&MeasureJson {
            measured: result.measured,
            failures: &result.failures,
        })?;
    } else {
        let measured = count(result.measured, "new measurement");
        writeln!(
            terminal::out(),
            "took {measured}; `evalbox report` shows them"
        )?;
    }
    Ok(Exit::success_if(result.failures.is_empty()))
}
