//! `evalbox cache`.

use std::io::Write;

use anyhow::Result;
use clap::Subcommand;
use indicatif::HumanBytes;
use serde_json::json;

use super::{Exit, progress, terminal};
use crate::base::FORMAT;
use crate::base::cache::{Cache, Kind};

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
        /// Remove only oracles' outcomes, and keep the runtimes, which are slow to make
        #[arg(long)]
        outcomes: bool,
        /// Print one JSON document
        #[arg(long)]
        json: bool,
    },
}

pub(super) fn main(command: Command) -> Result<Exit> {
    let cache = Cache::open()?;
    let (kinds, json, clean) = match command {
        Command::Info { json } => (&Kind::ALL[..], json, false),
        Command::Clean { outcomes, json } => (
            if outcomes {
                &[Kind::Outcomes][..]
            } else {
                &Kind::ALL
            },
            json,
            true,
        ),
    };
    let usage = kinds
        .iter()
        .map(|&kind| cache.usage(kind))
        .collect::<Result<Vec<_>>>()?;
    let (path, bytes) = (
        cache.root().to_string_lossy().into_owned(),
        usage.iter().map(|kind| kind.bytes).sum(),
    );
    if clean {
        let _waiting = progress::spinner("emptying the cache, once nothing else uses it");
        cache.clean(kinds)?;
    }
    let (mut out, shown) = (terminal::out(), terminal::one_line(&path));
    if json {
        terminal::json(&json!({"format": FORMAT, "path": path, "bytes": bytes, "kinds": usage}))?;
    } else if clean {
        writeln!(out, "removed {} from {shown}", HumanBytes(bytes))?;
    } else {
        let rows = usage.iter().map(|u| {
            [
                u.kind.to_owned(),
                u.entries.to_string(),
                HumanBytes(u.bytes).to_string(),
            ]
        });
        writeln!(
            out,
            "{shown}: {}\n{}",
            HumanBytes(bytes),
            terminal::table(["kind", "entries", "size"], rows)
        )?;
    }
    Ok(Exit::Well)
}
