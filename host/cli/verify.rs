//! `evalbox verify`: checks a run's records against their digests and its lock.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::flags::default_jobs;
use super::terminal::{BAD, GOOD, hanging, styled};
use super::{Exit, terminal};
use crate::base::text::name_of;
use crate::run::verify::verify;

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
    let validity = verify(
        &arguments.run,
        arguments.lock.as_deref(),
        arguments.corpus.as_deref(),
        default_jobs(),
    )?;
    if !validity.leaks_checked {
        terminal::warning(
            "the corpus has moved, so it was not searched for leaks; --corpus names it",
        );
    }
    let mut out = terminal::out();
    if arguments.json {
        terminal::versioned_json(&validity)?;
    } else if validity.valid {
        let label = styled(GOOD, "valid");
        writeln!(out, "{label}: every record matches its digest and the lock")?;
    } else {
        for violation in &validity.violations {
            let label = styled(BAD, name_of(&violation.code));
            writeln!(out, "{label}: {}", hanging(&violation.message, 2))?;
        }
    }
    Ok(Exit::success_if(validity.valid))
}
