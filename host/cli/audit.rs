//! `evalbox audit`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::terminal::{BAD, WARN, hanging, one_line, styled};
use super::{Exit, Jobs, Select, terminal};
use crate::base::FORMAT;
use crate::base::text::{count, name_of};
use crate::check::audit::{Audit, Code, Finding, Level};
use crate::check::gate::leaks;
use crate::corpus::Corpus;

#[derive(Args)]
pub(super) struct Arguments {
    /// The corpus's directory
    corpus: PathBuf,
    #[command(flatten)]
    select: Select,
    /// The folder of skills to use in place of the corpus's own
    #[arg(long, value_name = "DIR")]
    skill_root: Option<PathBuf>,
    /// Add the leaks found to the corpus's leaks.toml, so that their runs stay invalid once they are mended
    #[arg(long)]
    record: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    jobs: Jobs,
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
    let errors = findings
        .iter()
        .filter(|finding| finding.level == Level::Error)
        .count();
    if arguments.json {
        terminal::json(&json!({"format": FORMAT, "problems": findings}))?;
    } else {
        findings.iter().try_for_each(print)?;
        writeln!(
            terminal::out(),
            "{}: {}, {}",
            count(ids.len(), "case"),
            count(errors, "error"),
            count(findings.len() - errors, "warning")
        )?;
    }
    if arguments.record {
        terminal::note(&format!(
            "recorded {}",
            count(leaks::record(&corpus, &findings)?, "leak")
        ));
    } else if !arguments.json
        && findings
            .iter()
            .any(|finding| finding.payload.is_some() && finding.level == Level::Error)
    {
        terminal::note("if a leaking case has been run, give --record before you mend it");
    }
    Ok(
        match findings
            .iter()
            .any(|finding| finding.code == Code::InvalidCase)
        {
            true => Exit::BadInput,
            false => Exit::well_if(errors == 0),
        },
    )
}

pub(super) fn print(finding: &Finding) -> std::io::Result<()> {
    let label = format!("{}[{}]", name_of(&finding.level), name_of(&finding.code));
    let label = styled(
        if finding.level == Level::Error {
            BAD
        } else {
            WARN
        },
        label,
    );
    let line = finding
        .line
        .map(|line| format!(":{line}"))
        .unwrap_or_default();
    writeln!(
        terminal::out(),
        "{label} {}{line}\n  {}",
        one_line(&finding.file.to_string_lossy()),
        hanging(&finding.message, 2)
    )
}
