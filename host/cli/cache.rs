//! `evalbox cache`: shows or empties the cache.

use std::io::Write;

use anyhow::Result;
use clap::Subcommand;
use indicatif::HumanBytes;
use serde::Serialize;

use super::terminal::one_line;
use super::{Exit, progress, terminal};
use crate::base::cache::{Cache, Kind, Usage};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Show where the cache is, and what it holds
    Info {
        /// Print one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Empty the cache, once no other evalbox is using it
    Clean {
        /// Remove only the results of tests, and keep the runtimes, which are slow to make
        #[arg(long)]
        outcomes: bool,
        /// Print one JSON document
        #[arg(long)]
        json: bool,
    },
}

/// What the cache holds, or what was removed from it.
#[derive(Serialize)]
struct CacheJson {
    path: String,
    bytes: u64,
    kinds: Vec<Usage>,
}

impl CacheJson {
    fn new(cache: &Cache, kinds: &[Kind]) -> Result<Self> {
        let kinds: Vec<_> = kinds
            .iter()
            .map(|&kind| cache.usage(kind))
            .collect::<Result<_>>()?;
        Ok(Self {
            path: cache.root().to_string_lossy().into_owned(),
            bytes: kinds.iter().map(|usage| usage.bytes).sum(),
            kinds,
        })
    }
}

pub(super) fn main(command: Command) -> Result<Exit> {
    let cache = Cache::open()?;
    match command {
        Command::Info { json } => info(&cache, json)?,
        Command::Clean {
            outcomes: true,
            json,
        } => clean(cache, &[Kind::Outcomes, Kind::Decisions], json)?,
        Command::Clean {
            outcomes: false,
            json,
        } => clean(cache, &Kind::ALL, json)?,
    }
    Ok(Exit::Success)
}

fn info(cache: &Cache, json: bool) -> Result<()> {
    let contents = CacheJson::new(cache, &Kind::ALL)?;
    if json {
        return Ok(terminal::versioned_json(&contents)?);
    }
    let rows = contents.kinds.iter().map(|usage| {
        [
            usage.kind.to_owned(),
            usage.entries.to_string(),
            HumanBytes(usage.bytes).to_string(),
        ]
    });
    let table = terminal::table(["kind", "entries", "size"], rows);
    let size = HumanBytes(contents.bytes);
    writeln!(
        terminal::out(),
        "{}: {size}\n{table}",
        one_line(&contents.path)
    )?;
    Ok(())
}

fn clean(cache: Cache, kinds: &[Kind], json: bool) -> Result<()> {
    let removed = CacheJson::new(&cache, kinds)?;
    let spinner = progress::spinner("emptying the cache, once nothing else uses it");
    cache.clean(kinds)?;
    drop(spinner);
    if json {
        return Ok(terminal::versioned_json(&removed)?);
    }
    let size = HumanBytes(removed.bytes);
    writeln!(
        terminal::out(),
        "removed {size} from {}",
        one_line(&removed.path)
    )?;
    Ok(())
}
