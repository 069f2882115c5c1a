//! `evalbox merge`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use super::{Exit, census, check, check_output, report, terminal};
use crate::base::text::some_of;
use crate::ledger::write_durably;
use crate::operate::cluster::listing::Listing;
use crate::operate::cluster::merge::merge;

#[derive(Args)]
pub(super) struct Arguments {
    /// The shards' run directories; or the JSON files of a sharded `oracle check` or `census`
    #[arg(required = true, value_name = "RUN")]
    shards: Vec<PathBuf>,
    /// The run directory to make or add to; or the JSON file to write
    #[arg(long, value_name = "RUN")]
    out: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn main(Arguments { shards, out, json }: &Arguments) -> Result<Exit> {
    if !shards[0].is_file() {
        return report::conclude(&merge(shards, out)?, *json);
    }
    let earlier = out.exists().then(|| out.clone());
    let listing = Listing::join(
        &earlier
            .into_iter()
            .chain(shards.iter().cloned())
            .collect::<Vec<_>>(),
    )?;
    let exit = match (listing.is_census(), json) {
        (true, true) => census::print(&listing.rows()?, None, census::Format::Json)?,
        (true, false) => census::print(&listing.rows()?, None, census::Format::Text)?,
        (false, _) => check::print(
            &listing.rows()?,
            if *json {
                check_output::Format::Json
            } else {
                check_output::Format::Text
            },
            "".as_ref(),
            false,
        )?,
    };
    write_durably(out, &serde_json::to_vec_pretty(&listing)?)
        .with_context(|| format!("cannot write {}", out.display()))?;
    let missing = some_of(listing.parts.missing().iter().map(ToString::to_string));
    if !missing.is_empty() {
        terminal::warning(&format!("these shards are missing: {missing}"));
    }
    Ok(exit.max(Exit::well_if(missing.is_empty())))
}
