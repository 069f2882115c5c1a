//! `evalbox import`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::terminal::one_line;
use super::{Exit, choice, terminal};
use crate::author::import::{Format, Imported, import};
use crate::base::FORMAT;
use crate::base::text::{count, some_of};

#[derive(Args)]
pub(super) struct Arguments {
    /// The source's format
    #[arg(value_parser = choice::import_format())]
    format: Format,
    /// The source's directory
    source: PathBuf,
    /// The corpus to make
    #[arg(long, value_name = "CORPUS")]
    out: PathBuf,
    /// For red-baseline: the references, in a folder for each language or task
    #[arg(long, value_name = "DIR")]
    solutions: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let all = import(
        arguments.format,
        &arguments.source,
        &arguments.out,
        arguments.solutions.as_deref(),
    )?;
    if arguments.json {
        let corpora = all.iter().map(|corpus| json!({"path": corpus.path.to_string_lossy(), "cases": corpus.cases, "not_carried": corpus.not_carried, "refused": corpus.refused}));
        terminal::json(&json!({"format": FORMAT, "corpora": corpora.collect::<Vec<_>>()}))?;
    } else {
        all.iter().try_for_each(print)?;
    }
    let refused: Vec<_> = all.iter().flat_map(|corpus| &corpus.refused).collect();
    refused.iter().for_each(|why| terminal::error(why));
    Ok(if refused.is_empty() {
        Exit::Well
    } else {
        Exit::BadInput
    })
}

fn print(corpus: &Imported) -> std::io::Result<()> {
    let mut out = terminal::out();
    writeln!(
        out,
        "{}: {}",
        one_line(&corpus.path.components().as_path().to_string_lossy()),
        count(corpus.cases.len(), "case")
    )?;
    let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for omission in &corpus.not_carried {
        alike
            .entry(&omission.what)
            .or_default()
            .extend(&omission.case);
    }
    alike.into_iter().try_for_each(|(what, cases)| {
        let whose = if cases.is_empty() {
            String::new()
        } else {
            format!(" ({})", some_of(cases))
        };
        writeln!(
            out,
            "  not carried: {}",
            one_line(&format!("{what}{whose}"))
        )
    })
}
