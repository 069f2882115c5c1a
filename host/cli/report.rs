//! `evalbox report`: prints a run's figures, or its attempts.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::{Exit, terminal};
use crate::base::error::InputError;
use crate::corpus::CaseId;
use crate::corpus::history::Date;
use crate::ledger::RunDir;
use crate::report::detail::Details;
use crate::report::page::report_page;
use crate::report::{Evidence, Report};
use crate::run::export::Export;
use crate::run::{details, read};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    /// Safe to commit, since it holds none of the executor's words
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
    /// In text and Markdown, add a row for each case, and name every case in the limitations
    #[arg(long)]
    by_case: bool,
    /// Show this case's attempts instead, with their output and the reason for each grade; repeat for more
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<CaseId>,
    /// An earlier grading, by the start of its digest [default: the latest]
    #[arg(long, value_name = "DIGEST")]
    grading: Option<String>,
    /// Count only the cases whose change and fix came after this day, such as a model's training cutoff
    #[arg(long, value_name = "YYYY-MM-DD")]
    newer_than: Option<Date>,
    /// Which attempt at each task goes into SWE-bench's formats, which hold only one
    #[arg(long, value_name = "N", default_value_t = 1)]
    repeat: u32,
}

/// The columns that the CSV adds to each attempt's row.
#[derive(Serialize)]
struct LastColumns {
    /// The titles of the findings.
    findings: String,
    solved_official: Option<bool>,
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
        let cases = details::choose_cases(&evidence, &arguments.cases)?;
        let details = match format {
            Format::Csv => details::read_without_outputs(&run, &evidence, &cases)?,
            _ => details::read(&run, &evidence, &cases)?,
        };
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
        Format::Html => write!(terminal::raw_out(), "{}", html(&run, &evidence, &report)?)?,
        Format::Text | Format::Csv => terminal::document(&document())?,
    }
    Ok(Exit::Success)
}

/// The page that `--format html` prints.
pub(super) fn html(run: &RunDir, evidence: &Evidence, report: &Report) -> Result<String> {
    let cases = details::choose_cases(evidence, &[])?;
    let details = details::read(run, evidence, &cases)?;
    // Pages are shared, so they give the run's name and not its place on this machine.
    let path = run.path.canonicalize()?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(report_page(&name, report, evidence, &details))
}

fn print_attempts(details: &Details, evidence: &Evidence, format: Format) -> Result<()> {
    match format {
        Format::Text => terminal::document(&details.document(evidence))?,
        Format::Json => terminal::versioned_json(&details.json(evidence))?,
        Format::Csv => {
            let mut rows = Vec::new();
            for attempt in details.rows(evidence) {
                let answer = attempt.row.answer.iter();
                let findings = answer.flat_map(|key| &details.answers[key].findings);
                let titles: Vec<_> = findings.map(|finding| finding.title.as_str()).collect();
                let last = LastColumns {
                    findings: titles.join(" | "),
                    solved_official: attempt.solved_official,
                };
                rows.push((attempt.row, last));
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
