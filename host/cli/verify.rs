//! `evalbox verify`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::terminal::{BAD, GOOD, hanging, styled};
use super::{Exit, Jobs, terminal};
use crate::base::FORMAT;
use crate::check::gate::leaks;
use crate::corpus::Corpus;
use crate::ledger::RunDir;
use crate::ledger::lock::Lock;
use crate::run::verify::{Violation, verify};

#[derive(Args)]
pub(super) struct Arguments {
    /// The run's directory
    run: PathBuf,
    /// Also check that the run obeyed this frozen lock
    #[arg(long, value_name = "FILE")]
    lock: Option<PathBuf>,
    /// The corpus to search for leaks [default: where it was when the run began]
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let frozen = arguments.lock.as_deref().map(Lock::read).transpose()?;
    let run = RunDir::open(&arguments.run)?;
    let mut faults = verify(&run, frozen.as_ref().map(|(lock, _)| lock));
    let corpus = arguments
        .corpus
        .as_ref()
        .or(Some(&run.lock.origin.corpus).filter(|path| path.exists()));
    match corpus {
        Some(path) => {
            let leaks = leaks::in_run(&Corpus::open(path)?, &run.lock, Jobs::default().get())?;
            faults.extend(leaks.into_iter().map(|message| Violation {
                code: "leak",
                message,
            }));
        }
        None => terminal::warning(
            "the corpus has moved, so it was not searched for leaks; --corpus names it",
        ),
    }
    let mut out = terminal::out();
    if arguments.json {
        terminal::json(
            &json!({"format": FORMAT, "valid": faults.is_empty(), "leaks_checked": corpus.is_some(), "problems": faults}),
        )?;
    } else if faults.is_empty() {
        writeln!(
            out,
            "{}: every record matches its digest and the lock",
            styled(GOOD, "valid")
        )?;
    } else {
        faults.iter().try_for_each(|fault| {
            writeln!(
                out,
                "{}: {}",
                styled(BAD, fault.code),
                hanging(&fault.message, 2)
            )
        })?;
    }
    Ok(Exit::well_if(faults.is_empty()))
}
