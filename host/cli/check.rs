//! `evalbox oracle check`: checks each case's oracle, and prints the results as they come.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::check_output::{Format, Printer};
use super::flags::{ClusterFlags, JobsFlag, MachineFlags, SelectionFlags};
use super::{Exit, progress, terminal};
use crate::check::batch;
use crate::check::oracle::{CaseReport, Code, Depth};
use crate::corpus::Corpus;
use crate::operate::cluster::placement::CaseWork;

#[derive(Args)]
pub(super) struct Arguments {
    /// The corpus's directory
    corpus: PathBuf,
    #[command(flatten)]
    select: SelectionFlags,
    /// Also try wrong fixes, and list those that the oracle does not notice
    #[arg(long)]
    strength: bool,
    /// Also run the tests both in WebAssembly and natively, and list those whose results differ
    #[arg(long)]
    against_native: bool,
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
    jobs: JobsFlag,
    #[command(flatten)]
    machine: MachineFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let format = if arguments.json || arguments.cluster.is_slurm_task() {
        Format::Json
    } else {
        arguments.format
    };
    let allow_missing = arguments.allow_missing_toolchains;
    let corpus = Corpus::open(&arguments.corpus)?;
    let ids = corpus.select(&arguments.select.selection())?;
    let (ids, parts) = match arguments.cluster.placement().share_cases(&corpus, ids)? {
        CaseWork::Done {
            listing,
            worst_status,
        } => {
            let exit = print(&listing.rows()?, format, &corpus.path, allow_missing)?;
            return Ok(exit.max(Exit::after_shards(worst_status)));
        }
        CaseWork::ToDo { ids, parts } => (ids, parts),
    };
    let jobs = arguments.jobs.get();
    let runtimes =
        arguments
            .machine
            .runtimes(Some(&corpus.real_path), jobs, !arguments.no_cache)?;
    // The comparison needs the trials that the proof has just made.
    let runtimes = match arguments.against_native {
        true => runtimes.reusing_recent_trials(),
        false => runtimes,
    };
    let depth = Depth {
        strength: arguments.strength,
        repeat: arguments.repeat,
        against_native: arguments.against_native,
        ..Depth::default()
    };
    let mut printer = Printer::start(format, &corpus.path, parts)?;
    let mut exit = Exit::Success;
    let bar = progress::bar(ids.len(), "cases");
    let checked = batch::check_oracles(&runtimes, &corpus, &ids, depth, |report| {
        report_invalid_case(&report, format);
        exit = exit.max(exit_status(&report, allow_missing));
        bar.inc(1);
        Ok(progress::suspend(|| printer.print_case(&report))?)
    });
    drop(bar);
    // The document is closed even after a failure, so that what was checked can be read.
    let finished = printer.finish();
    checked?;
    finished?;
    Ok(exit)
}

/// Prints the reports of cases that other processes checked, and returns their exit status.
pub(super) fn print(
    reports: &[CaseReport],
    format: Format,
    corpus: &Path,
    allow_missing_toolchains: bool,
) -> Result<Exit> {
    let mut printer = Printer::start(format, corpus, None)?;
    for report in reports {
        printer.print_case(report)?;
    }
    printer.finish()?;
    let mut exit = Exit::Success;
    for report in reports {
        report_invalid_case(report, format);
        exit = exit.max(exit_status(report, allow_missing_toolchains));
    }
    Ok(exit)
}

/// Says on stderr why a case is invalid, if stdout is in a format that people do not read.
fn report_invalid_case(report: &CaseReport, format: Format) {
    for reason in &report.reasons {
        if matches!(reason.code, Code::InvalidCase) && format != Format::Text {
            terminal::error(&format!("{}\nhint: {}", reason.message, reason.hint));
        }
    }
}

fn exit_status(report: &CaseReport, allow_missing_toolchains: bool) -> Exit {
    let exits = report.reasons.iter().map(|reason| match reason.code {
        Code::InvalidCase => Exit::BadInput,
        Code::MissingToolchain if allow_missing_toolchains => Exit::Success,
        _ => Exit::FoundProblem,
    });
    exits.max().unwrap_or(Exit::Success)
}
