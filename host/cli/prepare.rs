//! `evalbox prepare`: fetches and builds what a corpus's cases need.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::flags::{JobsFlag, MachineFlags, SelectionFlags};
use super::{Exit, progress, terminal};
use crate::base::parallel::try_map;
use crate::base::text::count;
use crate::check::prepare::{Preparation, prepare};
use crate::corpus::Corpus;

#[derive(Args)]
pub(super) struct Arguments {
    /// The corpus's directory
    corpus: PathBuf,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    jobs: JobsFlag,
    #[command(flatten)]
    machine: MachineFlags,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct PrepareJson<'a> {
    cases: &'a [Preparation],
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let corpus = Corpus::open(&arguments.corpus)?;
    let ids = corpus.select(&arguments.selection.selection())?;
    let jobs = arguments.jobs.get();
    let runtimes = arguments
        .machine
        .runtimes(Some(&corpus.real_path), jobs, true)?;
    let bar = progress::bar(ids.len(), "cases prepared");
    let cases = try_map(&ids, jobs, |id| {
        prepare(&runtimes, &corpus, id).inspect(|_| bar.inc(1))
    })?;
    drop(bar);
    let ready = Vec::from_iter(cases.iter().filter(|case| case.error.is_none()));
    if arguments.json {
        terminal::versioned_json(&PrepareJson { cases: &cases })?;
    } else {
        for case in &cases {
            if let Some(error) = &case.error {
                terminal::error(&format!("{}: {error}", case.case));
            }
        }
        let environments = BTreeSet::from_iter(ready.iter().flat_map(|case| &case.environment));
        writeln!(
            terminal::out(),
            "prepared {} of {}, in {}",
            ready.len(),
            count(cases.len(), "case"),
            count(environments.len(), "environment")
        )?;
    }
    Ok(Exit::success_if(ready.len() == cases.len()))
}
