//! `evalbox report`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::json;

use super::{Exit, terminal};
use crate::base::FORMAT;
use crate::base::error::InputError;
use crate::corpus::CaseId;
use crate::ledger::RunDir;
use crate::report::page::page;
use crate::report::{Evidence, Report};
use crate::run::read;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    /// To commit: it holds none of the executor's words
    Markdown,
    Json,
    /// A row for each attempt
    Csv,
    /// One page that needs no other file
    Html,
}

#[derive(Args)]
pub(super) struct Arguments {
    /// The run's directory
    run: PathBuf,
    /// How to print the report
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Print one JSON document; short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// In text and Markdown, add a row for each case
    #[arg(long)]
    by_case: bool,
    /// Show this case's attempts instead, with the reason for each grade; repeat for more
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<CaseId>,
    /// An earlier grading, by the start of its digest [default: the latest]
    #[arg(long, value_name = "DIGEST")]
    grading: Option<String>,
}

#[derive(Serialize)]
struct Said {
    /// Their titles.
    findings: String,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let run = RunDir::open(&arguments.run)?;
    let evidence = read::evidence(&run, arguments.grading.as_deref())?;
    let format = if arguments.json {
        Format::Json
    } else {
        arguments.format
    };
    if !arguments.cases.is_empty() || format == Format::Csv {
        attempts(&run, &evidence, &arguments.cases, format)?;
        return Ok(Exit::Well);
    }
    let report = Report::of(&evidence);
    match format {
        Format::Json => terminal::json(&report)?,
        Format::Markdown => write!(
            io::stdout(),
            "{}",
            report.document(arguments.by_case).markdown()
        )?,
        Format::Html => write!(
            io::stdout(),
            "{}",
            page(&report, &evidence, &read::details(&run, &evidence, &[])?)
        )?,
        Format::Text | Format::Csv => terminal::document(&report.document(arguments.by_case))?,
    }
    Ok(Exit::Well)
}

fn attempts(run: &RunDir, evidence: &Evidence, cases: &[CaseId], format: Format) -> Result<()> {
    let details = read::details(run, evidence, cases)?;
    let rows = || details.rows(evidence);
    match format {
        Format::Text => terminal::document(&details.document(evidence))?,
        Format::Json => terminal::json(
            &json!({"format": FORMAT, "attempts": rows().collect::<Vec<_>>(), "cases": details.sheets, "answers": details.answers}),
        )?,
        Format::Csv => {
            let said = rows().map(|row| {
                let titles = row
                    .answer
                    .iter()
                    .flat_map(|key| &details.answers[key].findings)
                    .map(|finding| finding.title.as_str());
                let findings = titles.collect::<Vec<_>>().join(" | ");
                (row, Said { findings })
            });
            terminal::separated(b',', &said.collect::<Vec<_>>())?;
        }
        Format::Markdown | Format::Html => {
            return Err(InputError::new("--case is shown as text, JSON or CSV").into());
        }
    }
    Ok(())
}

/// Prints the report of a run that has just been worked on. All is well if it is whole, and had no failure.
pub(super) fn conclude(run: &RunDir, json: bool) -> Result<Exit> {
    let report = read::report(run)?;
    match json {
        true => terminal::json(&report)?,
        false => terminal::document(&report.document(false))?,
    }
    Ok(Exit::well_if(
        report.complete && report.attempts.failed.is_empty() && report.stopped.is_none(),
    ))
}
