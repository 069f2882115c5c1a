//! `evalbox oracle check`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::check_output::{Format, Printer};
use super::spread::Spread;
use super::{Exit, Jobs, Machine, Select, progress, terminal};
use crate::base::parallel::in_order;
use crate::check::oracle;
use crate::check::oracle::{CaseReport, Code, Depth};
use crate::corpus::CaseId;
use crate::corpus::Corpus;
use crate::operate::cluster::listing::Parts;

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
    #[command(flatten)]
    spread: Spread,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let corpus = Corpus::open(&arguments.corpus)?;
    let mut ids = corpus.select(&arguments.select.selection())?;
    let (spread, jobs, is_lenient) = (
        &arguments.spread,
        arguments.jobs.get(),
        arguments.allow_missing_toolchains,
    );
    let format = if arguments.json || spread.task().is_some() {
        Format::Json
    } else {
        arguments.format
    };
    if let Some(shards) = spread.to_submit() {
        return print(
            &spread.gather(shards)?.rows()?,
            format,
            &corpus.path,
            is_lenient,
        );
    }
    let parts = spread
        .shard()
        .map(|shard| Parts::take(shard, &corpus, &mut ids));
    let runtimes =
        arguments
            .machine
            .runtimes(Some(&corpus.real_path), jobs, !arguments.no_cache)?;
    let depth = Depth {
        strength: arguments.strength,
        repeat: arguments.repeat,
    };
    let mut printer = Printer::start(format, &corpus.path, parts)?;
    let (bar, mut exit) = (progress::bar(ids.len(), "cases"), Exit::Well);
    let check = |id: &CaseId| oracle::check(&runtimes, &corpus, id, depth);
    let checked = in_order(&ids, jobs, check, |report| {
        let report = report?;
        exit = exit.max(exit_of(&report, format, is_lenient));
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

/// Of cases that were checked elsewhere.
pub(super) fn print(
    reports: &[CaseReport],
    format: Format,
    corpus: &Path,
    is_lenient: bool,
) -> Result<Exit> {
    let mut printer = Printer::start(format, corpus, None)?;
    reports.iter().try_for_each(|report| printer.case(report))?;
    printer.finish()?;
    Ok(reports
        .iter()
        .map(|report| exit_of(report, format, is_lenient))
        .max()
        .unwrap_or(Exit::Well))
}

/// Bad input is also told on stderr, where stdout is not for people.
fn exit_of(report: &CaseReport, format: Format, is_lenient: bool) -> Exit {
    let exits = report.reasons.iter().map(|reason| match reason.code {
        Code::InvalidCase => {
            if format != Format::Text {
                terminal::error(&format!("{}\nhint: {}", reason.message, reason.hint));
            }
            Exit::BadInput
        }
        Code::MissingToolchain if is_lenient => Exit::Well,
        _ => Exit::FoundProblem,
    });
    exits.max().unwrap_or(Exit::Well)
}
