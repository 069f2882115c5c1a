//! `evalbox audit`: finds leaks and other mistakes in a corpus, without running anything.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::flags::{JobsFlag, SelectionFlags};
use super::terminal::{BAD, WARN, hanging, one_line, styled};
use super::{Exit, terminal};
use crate::base::text::{count, name_of};
use crate::check::audit::{Audit, Code, Finding, Level};
use crate::check::gate::leaks;
use crate::corpus::Corpus;

#[derive(Args)]
pub(super) struct Arguments {
    /// The corpus's directory
    corpus: PathBuf,
    #[command(flatten)]
    select: SelectionFlags,
    /// The directory of skills to use in place of the corpus's own
    #[arg(long, value_name = "DIR")]
    skill_root: Option<PathBuf>,
    /// Record the leaks in the corpus's leaks.toml, so that `verify` still rejects earlier runs after you remove a leak
    #[arg(long)]
    record: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    jobs: JobsFlag,
}

#[derive(Serialize)]
struct AuditJson<'a> {
    problems: &'a [Finding],
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let corpus = Corpus::open(&arguments.corpus)?;
    let ids = corpus.select(&arguments.select.selection())?;
    let audit = Audit {
        corpus: &corpus,
        skill_root: arguments.skill_root.as_deref(),
        as_scored: false,
        jobs: arguments.jobs.get(),
    };
    let findings = audit.run(&ids)?;
    let errors: Vec<_> = findings
        .iter()
        .filter(|finding| finding.level == Level::Error)
        .collect();
    if arguments.json {
        terminal::versioned_json(&AuditJson {
            problems: &findings,
        })?;
    } else {
        print_findings(&findings)?;
        writeln!(
            terminal::out(),
            "{}: {}, {}",
            count(ids.len(), "case"),
            count(errors.len(), "error"),
            count(findings.len() - errors.len(), "warning")
        )?;
    }
    let has_leak = errors.iter().any(|finding| finding.payload.is_some());
    if arguments.record {
        let recorded = leaks::record(&corpus, &findings)?;
        terminal::note(&format!("recorded {}", count(recorded, "leak")));
    } else if has_leak && !arguments.json {
        terminal::note("if a leaking case has been run, give --record before you fix it");
    }
    let has_invalid_case = findings
        .iter()
        .any(|finding| finding.code == Code::INVALID_CASE);
    Ok(Exit::success_if(errors.is_empty()).or_bad_input(has_invalid_case))
}

pub(super) fn print_findings(findings: &[Finding]) -> io::Result<()> {
    let mut out = terminal::out();
    for finding in findings {
        let style = if finding.level == Level::Error {
            BAD
        } else {
            WARN
        };
        let label = format!("{}[{}]", name_of(&finding.level), name_of(&finding.code));
        let mut location = one_line(&finding.file.to_string_lossy());
        if let Some(line) = finding.line {
            location += &format!(":{line}");
        }
        writeln!(out, "{} {location}", styled(style, label))?;
        writeln!(out, "  {}", hanging(&finding.message, 2))?;
        if let Some(reason) = &finding.waived {
            writeln!(out, "  waived: {}", hanging(reason, 2))?;
        }
    }
    Ok(())
}
