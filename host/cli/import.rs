//! `evalbox import`: makes a corpus from one in another format.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::terminal::one_line;
use super::{Exit, choice, terminal};
use crate::author::import::{Format, Imported, import};
use crate::base::text::{count, list_first_few};
use crate::corpus::CaseId;

#[derive(Args)]
pub(super) struct Arguments {
    /// The source's format
    #[arg(value_parser = choice::import_format())]
    format: Format,
    /// The source's directory; for martian, it may be a file
    source: PathBuf,
    /// The corpus to make
    #[arg(long, value_name = "CORPUS")]
    out: PathBuf,
    /// For red-baseline: the reference solutions, in a folder for each language or task
    #[arg(long, value_name = "DIR")]
    solutions: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct ImportJson<'a, Omission> {
    corpora: Vec<CorpusJson<'a, Omission>>,
}

#[derive(Serialize)]
struct CorpusJson<'a, Omission> {
    path: Cow<'a, str>,
    cases: &'a BTreeSet<CaseId>,
    not_carried: &'a [Omission],
    refused: &'a [String],
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let solutions = arguments.solutions.as_deref();
    let imported = import(
        arguments.format,
        &arguments.source,
        &arguments.out,
        solutions,
    )?;
    if arguments.json {
        let corpora = imported.iter().map(|corpus| CorpusJson {
            path: corpus.path.to_string_lossy(),
            cases: &corpus.cases,
            not_carried: &corpus.not_carried,
            refused: &corpus.refused,
        });
        terminal::versioned_json(&ImportJson {
            corpora: corpora.collect(),
        })?;
    } else {
        for corpus in &imported {
            print(corpus)?;
        }
    }
    let refused: Vec<_> = imported.iter().flat_map(|corpus| &corpus.refused).collect();
    terminal::errors(&refused);
    Ok(Exit::Success.or_bad_input(!refused.is_empty()))
}

fn print(corpus: &Imported) -> io::Result<()> {
    let mut out = terminal::out();
    // `components` drops a trailing slash.
    let path = one_line(&corpus.path.components().as_path().to_string_lossy());
    writeln!(out, "{path}: {}", count(corpus.cases.len(), "case"))?;
    let mut cases_by_omission: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for omission in &corpus.not_carried {
        let cases = cases_by_omission.entry(&omission.what).or_default();
        cases.extend(&omission.case);
    }
    for (what, cases) in cases_by_omission {
        let mut line = what.clone();
        if !cases.is_empty() {
            line += &format!(" ({})", list_first_few(cases));
        }
        writeln!(out, "  not carried: {}", one_line(&line))?;
    }
    Ok(())
}
