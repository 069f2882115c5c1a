//! `evalbox import`: makes a corpus from one in another format.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::terminal::one_line;
use super::{Exit, choice, progress, terminal};
use crate::author::import::{Flags, Format, Imported, import};
use crate::base::text::{count, list_first_few};
use crate::corpus::CaseId;

#[derive(Args)]
pub(super) struct Arguments {
    /// The source's format
    #[arg(value_parser = choice::import_format())]
    format: Format,
    /// The source's directory; for swe-bench a file, and for martian either
    source: PathBuf,
    /// The corpus to make
    #[arg(long, value_name = "CORPUS")]
    out: PathBuf,
    /// For red-baseline: the reference solutions, in a directory for each language or task
    #[arg(long, value_name = "DIR")]
    solutions: Option<PathBuf>,
    /// For swe-bench: only this instance; repeat for more
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<CaseId>,
    /// For swe-bench: your clone of a repository; repeat for more
    #[arg(long = "repo", value_name = "OWNER/NAME=DIR", value_parser = name_and_folder)]
    repositories: Vec<(String, PathBuf)>,
    /// For swe-bench: the harness's directory of pinned conda files [default: each instance's image]
    #[arg(long, value_name = "DIR")]
    environments: Option<PathBuf>,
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

fn name_and_folder(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, folder) = text.split_once('=').ok_or("it must be OWNER/NAME=DIR")?;
    // A shell leaves a `~` as it is after this `=`.
    let home = dirs::home_dir().zip(folder.strip_prefix("~/"));
    let folder = home.map_or(folder.into(), |(home, rest)| home.join(rest));
    Ok((name.to_owned(), folder))
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let flags = Flags {
        solutions: arguments.solutions.clone(),
        cases: arguments.cases.clone(),
        repositories: arguments.repositories.clone(),
        environments: arguments.environments.clone(),
    };
    let bar = OnceCell::new();
    let on_case = |number: usize, total: usize| {
        let bar = bar.get_or_init(|| progress::bar(total, "cases"));
        bar.set_position(number as u64);
    };
    let (source, out) = (&arguments.source, &arguments.out);
    let imported = import(arguments.format, source, out, &flags, &on_case)?;
    drop(bar);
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
