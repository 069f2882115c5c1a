//! `evalbox report`: prints a run's figures, or its attempts.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::{Exit, terminal};
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::corpus::CaseId;
use crate::corpus::history::Date;
use crate::ledger::{CaseSnapshot, RunDir};
use crate::report::detail::{Details, GradedAnswer, Row};
use crate::report::page::page;
use crate::report::{Evidence, Report};
use crate::run::export::Export;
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
    /// SWE-bench's report of a run
    SweBench,
    /// SWE-bench's report of each instance, with each test's result
    SweBenchInstances,
    /// The patches as SWE-bench's predictions, in JSON Lines
    SweBenchPredictions,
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
    /// Count only the cases whose change and fix came after this day, such as a model's training cutoff
    #[arg(long, value_name = "YYYY-MM-DD")]
    newer_than: Option<Date>,
    /// For SWE-bench's formats, which hold one attempt at each task: which one
    #[arg(long, value_name = "N", default_value_t = 1)]
    repeat: u32,
}

/// The JSON of `report --case`.
#[derive(Serialize)]
struct AttemptsJson<'a> {
    attempts: Vec<Row<'a>>,
    cases: &'a BTreeMap<CaseId, CaseSnapshot>,
    answers: &'a BTreeMap<Digest, GradedAnswer>,
}

/// The column that the CSV adds to each attempt's row.
#[derive(Serialize)]
struct FindingsColumn {
    /// The titles of the findings.
    findings: String,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let format = if arguments.json {
        Format::Json
    } else {
        arguments.format
    };
    let run = RunDir::open(&arguments.run)?;
    let mut evidence = read::evidence(&run, arguments.grading.as_deref())?;
    if let Some(date) = arguments.newer_than {
        evidence.keep_newer_than(date)?;
    }
    if !arguments.cases.is_empty() || format == Format::Csv {
        let details = read::details(&run, &evidence, &arguments.cases)?;
        print_attempts(&details, &evidence, format)?;
        return Ok(Exit::Success);
    }
    let report = Report::of(&evidence);
    let document = || report.document(arguments.by_case);
    let export = || Export::new(&run, &evidence, arguments.repeat);
    match format {
        Format::SweBench => terminal::json(&export()?.run_report()?)?,
        Format::SweBenchInstances => terminal::json(&export()?.instance_reports()?)?,
        Format::SweBenchPredictions => {
            for prediction in export()?.predictions() {
                let line = serde_json::to_string(&prediction?)?;
                writeln!(terminal::raw_out(), "{line}")?;
            }
        }
        Format::Json => terminal::json(&report)?,
        Format::Markdown => write!(terminal::raw_out(), "{}", document().markdown())?,
        Format::Html => {
            let details = read::details(&run, &evidence, &[])?;
            write!(
                terminal::raw_out(),
                "{}",
                page(&report, &evidence, &details)
            )?;
        }
        Format::Text | Format::Csv => terminal::document(&document())?,
    }
    Ok(Exit::Success)
}

fn print_attempts(details: &Details, evidence: &Evidence, format: Format) -> Result<()> {
    match format {
        Format::Text => terminal::document(&details.document(evidence))?,
        Format::Json => terminal::versioned_json(&AttemptsJson {
            attempts: details.rows(evidence).collect(),
            cases: &details.snapshots,
            answers: &details.answers,
        })?,
        Format::Csv => {
            let mut rows = Vec::new();
            for row in details.rows(evidence) {
                let findings = row
                    .answer
                    .iter()
                    .flat_map(|key| &details.answers[key].findings);
                let titles: Vec<_> = findings.map(|finding| finding.title.as_str()).collect();
                let findings = titles.join(" | ");
                rows.push((row, FindingsColumn { findings }));
            }
            terminal::delimited(b',', &rows)?;
        }
        _ => {
            return Err(InputError::new("--case is shown as text, JSON or CSV").into());
        }
    }
    Ok(())
}

/// Prints the report of a run that was just carried out or merged.
///
/// The exit status is success only if the run is complete and no attempt failed.
pub(super) fn print_result(run: &RunDir, json: bool) -> Result<Exit> {
    let report = read::report(run)?;
    if json {
        terminal::json(&report)?;
    } else {
        terminal::document(&report.document(false))?;
    }
    Ok(Exit::success_if(
        report.complete
            && report.attempts.failed.is_empty()
            && report.stopped.is_none()
            && !report.has_ungraded_work(),
    ))
}
