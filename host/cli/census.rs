//! `evalbox census`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::json;

use super::spread::Spread;
use super::{Exit, Jobs, Machine, Select, progress, terminal};
use crate::base::FORMAT;
use crate::base::error::InputError;
use crate::base::parallel::try_map;
use crate::base::text::{count, head, name_of};
use crate::check::census::{CensusStatus, Row, survey};
use crate::corpus::Corpus;
use crate::corpus::public::Kind;
use crate::operate::cluster::listing::Parts;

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
    select: Select,
    /// How to print the rows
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
    ids.retain(|id| {
        !corpus
            .summary(id)
            .is_ok_and(|case| case.brief.kind == Kind::Review)
    });
    if ids.is_empty() {
        return Err(InputError::in_file(&corpus.path, "no tasks")
            .hint("`evalbox oracle check` checks review cases")
            .into());
    }
    let (spread, jobs) = (&arguments.spread, arguments.jobs.get());
    let format = if arguments.json || spread.task().is_some() {
        Format::Json
    } else {
        arguments.format
    };
    if let Some(shards) = spread.to_submit() {
        return print(&spread.gather(shards)?.rows()?, None, format);
    }
    let parts = spread
        .shard()
        .map(|shard| Parts::take(shard, &corpus, &mut ids));
    let runtimes = arguments
        .machine
        .runtimes(Some(&corpus.real_path), jobs, true)?;
    let bar = progress::bar(ids.len(), "tasks");
    let rows = try_map(&ids, jobs, |id| {
        survey(&runtimes, &corpus, id).inspect(|_| bar.inc(1))
    })?;
    drop(bar);
    print(&rows, parts, format)
}

pub(super) fn print(rows: &[Row], parts: Option<Parts>, format: Format) -> Result<Exit> {
    match format {
        Format::Json => terminal::json(&json!({"format": FORMAT, "parts": parts, "tasks": rows}))?,
        Format::Tsv => terminal::separated(b'\t', rows)?,
        Format::Text => writeln!(terminal::out(), "{}", text(rows))?,
    }
    Ok(Exit::well_if(
        rows.iter().all(|row| row.status == CensusStatus::Sound),
    ))
}

fn word(answer: Option<impl Serialize>) -> String {
    answer.map_or("-".into(), |answer| name_of(&answer))
}

fn text(rows: &[Row]) -> String {
    let cells = rows.iter().map(|row| {
        let tests = row
            .tests_enabled
            .zip(row.tests_total)
            .map_or("-".into(), |(enabled, total)| format!("{enabled}/{total}"));
        let reason = if row.status == CensusStatus::NoFix {
            String::new()
        } else {
            head(&row.reason, 70)
        };
        [
            row.id.to_string(),
            name_of(&row.status),
            word(row.verdict),
            word(row.red),
            word(row.green),
            tests,
            word(row.pin),
            reason,
        ]
    });
    let mut counts = BTreeMap::new();
    rows.iter()
        .for_each(|row| *counts.entry(row.status).or_insert(0) += 1);
    let counts: Vec<_> = counts
        .iter()
        .rev()
        .map(|(status, number)| format!("{number} {}", name_of(status)))
        .collect();
    let table = terminal::table(
        [
            "task",
            "status",
            "verdict",
            "red",
            "green",
            "tests run",
            "toolchain",
            "reason",
        ],
        cells,
    );
    format!(
        "{table}\n\n{}: {}",
        count(rows.len(), "task"),
        counts.join(", ")
    )
}
