//! `evalbox verify`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Exit;
use super::terminal::{self, BAD, GOOD, hanging, styled};
use crate::base::FORMAT;
use crate::ledger::RunDir;
use crate::ledger::lock::Lock;
use crate::run::verify::verify;

#[derive(Args)]
pub(super) struct Arguments {
    /// The run's directory
    run: PathBuf,
    /// Also check that the run obeyed this frozen lock
    #[arg(long, value_name = "FILE")]
    lock: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let frozen = arguments.lock.as_deref().map(Lock::read).transpose()?;
    let faults = verify(
        &RunDir::open(&arguments.run)?,
        frozen.as_ref().map(|(lock, _)| lock),
    );
    let mut out = terminal::out();
    if arguments.json {
        terminal::json(&json!({"format": FORMAT, "valid": faults.is_empty(), "problems": faults}))?;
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
