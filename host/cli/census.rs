//! `evalbox census`: checks the validity of each task, and prints a row for it.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::flags::{ClusterFlags, JobsFlag, MachineFlags, SelectionFlags};
use super::{Exit, progress, terminal};
use crate::base::text::{count, head, name_of};
use crate::check::batch;
use crate::check::census::{CensusStatus, Row};
use crate::corpus::Corpus;
use crate::operate::cluster::listing::ShardCoverage;
use crate::operate::cluster::placement::CaseWork;

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Format {
    Text,
    Tsv,
    Json,
}

#[derive(Args)]
pub(super) struct Arguments {
    /// The corpus's directory
    corpus: PathBuf,
    #[command(flatten)]
    select: SelectionFlags,
    /// How to print the rows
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

#[derive(Serialize)]
struct CensusJson<'a> {
    parts: Option<ShardCoverage>,
    tasks: &'a [Row],
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let format = if arguments.json || arguments.cluster.is_slurm_task() {
        Format::Json
    } else {
        arguments.format
    };
    let corpus = Corpus::open(&arguments.corpus)?;
    let ids = batch::select_tasks(&corpus, &arguments.select.selection())?;
    match arguments.cluster.placement().share_cases(&corpus, ids)? {
        CaseWork::Done {
            listing,
            worst_status,
        } => Ok(print(&listing.rows()?, None, format)?.max(Exit::after_shards(worst_status))),
        CaseWork::ToDo { ids, parts } => {
            let jobs = arguments.jobs.get();
            let runtimes = arguments
                .machine
                .runtimes(Some(&corpus.real_path), jobs, true)?;
            let bar = progress::bar(ids.len(), "tasks");
            let rows = batch::survey_tasks(&runtimes, &corpus, &ids, || bar.inc(1))?;
            drop(bar);
            print(&rows, parts, format)
        }
    }
}

/// Prints a census, and returns its exit status.
pub(super) fn print(rows: &[Row], parts: Option<ShardCoverage>, format: Format) -> Result<Exit> {
    match format {
        Format::Json => terminal::versioned_json(&CensusJson { parts, tasks: rows })?,
        Format::Tsv => terminal::delimited(b'\t', rows)?,
        Format::Text => writeln!(terminal::out(), "{}\n\n{}", table(rows), totals(rows))?,
    }
    Ok(Exit::success_if(
        rows.iter().all(|row| row.status == CensusStatus::Sound),
    ))
}

fn name_or_dash(answer: Option<impl Serialize>) -> String {
    answer.map_or("-".into(), |answer| name_of(&answer))
}

fn table(rows: &[Row]) -> String {
    // Only review cases have `introduced`, and they take it in place of the toolchain's pin.
    let are_reviews = rows.iter().any(|row| row.introduced.is_some());
    let heading = [
        if are_reviews { "case" } else { "task" },
        "status",
        "verdict",
        "red",
        "green",
        "tests run",
        if are_reviews {
            "introduced"
        } else {
            "toolchain"
        },
        "reason",
    ];
    let cells = rows.iter().map(|row| {
        let tests = match (row.tests_enabled, row.tests_total) {
            (Some(enabled), Some(total)) => format!("{enabled}/{total}"),
            _ => "-".into(),
        };
        let reason = if row.status == CensusStatus::NoFix {
            String::new()
        } else {
            head(&row.reason, 70)
        };
        [
            row.id.to_string(),
            name_of(&row.status),
            name_or_dash(row.verdict),
            name_or_dash(row.red),
            name_or_dash(row.green),
            tests,
            if are_reviews {
                name_or_dash(row.introduced)
            } else {
                name_or_dash(row.pin)
            },
            reason,
        ]
    });
    terminal::table(heading, cells)
}

/// The line that counts the tasks with each status.
fn totals(rows: &[Row]) -> String {
    let mut counts = BTreeMap::new();
    for row in rows {
        *counts.entry(row.status).or_insert(0) += 1;
    }
    let counts: Vec<_> = counts
        .iter()
        .rev()
        .map(|(status, number)| format!("{number} {}", name_of(status)))
        .collect();
    format!(
        "{}: {}",
        count(
            rows.len(),
            if rows.iter().any(|row| row.introduced.is_some()) {
                "case"
            } else {
                "task"
            }
        ),
        counts.join(", ")
    )
}
