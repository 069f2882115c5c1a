//! `evalbox oracle check`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::check_output::{Format, Printer};
use super::{Exit, Jobs, Machine, Select, progress, terminal};
use crate::base::parallel::in_order;
use crate::corpus::Corpus;
use crate::oracle::{self, Code, Depth};

#[derive(Args)]
pub(super) struct Arguments {
    /// The corpus's directory
    corpus: PathBuf,
    #[command(flatten)]
    select: Select,
    /// Also try wrong fixes, and list those that the oracle does not notice
    #[arg(long)]
    strength: bool,
    /// Run each state N times, to find unstable oracles
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=1000))]
    repeat: u64,
    /// Build and run the oracles again, whatever the cache holds
    #[arg(long)]
    no_cache: bool,
    /// Still list cases that need a missing toolchain as broken, but exit 0 for them
    #[arg(long)]
    allow_missing_toolchains: bool,
    /// How to print the results
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Print one JSON document; short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    machine: Machine,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let corpus = Corpus::open(&arguments.corpus)?;
    let ids = corpus.select(&arguments.select.selection())?;
    let jobs = arguments.jobs.get();
    let runtimes =
        arguments
            .machine
            .runtimes(Some(&corpus.real_path), jobs, !arguments.no_cache)?;
    let depth = Depth {
        strength: arguments.strength,
        repeat: arguments.repeat,
    };
    let format = if arguments.json {
        Format::Json
    } else {
        arguments.format
    };
    let mut printer = Printer::start(format, &corpus.path)?;
    let (bar, mut exit) = (progress::bar(ids.len(), "cases"), Exit::Well);
    let check = |id: &String| oracle::check(&runtimes, &corpus, id, depth);
    let checked = in_order(&ids, jobs, check, |report| {
        let report = report?;
        for reason in &report.reasons {
            exit = exit.max(match reason.code {
                Code::InvalidCase => Exit::BadInput,
                Code::MissingToolchain if arguments.allow_missing_toolchains => Exit::Well,
                _ => Exit::FoundProblem,
            });
            if reason.code == Code::InvalidCase && format != Format::Text {
                terminal::error(&format!("{}\nhint: {}", reason.message, reason.hint));
            }
        }
        bar.inc(1);
        anyhow::Ok(progress::suspend(|| printer.case(&report))?)
    });
    drop(bar);
    // The document is closed even after a failure, so that what was checked can be read.
    let finished = printer.finish();
    checked?;
    finished?;
    Ok(exit)
}
