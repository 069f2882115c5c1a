//! `evalbox merge`: joins the shards of a run, an oracle check or a census.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::{Exit, census, check, check_output, report, terminal};
use crate::base::text::list_first_few;
use crate::operate::cluster::listing::Listing;
use crate::operate::cluster::merge::merge_runs;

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
        return report::print_result(&merge_runs(shards, out)?, *json);
    }
    let listing = Listing::join_onto(out, shards)?;
    // Printing refuses a damaged row, so it comes before anything is written.
    let exit = print_listing(&listing, *json)?;
    listing.write(out)?;
    let missing = listing.parts.missing();
    if !missing.is_empty() {
        let shards = list_first_few(missing.iter().map(ToString::to_string));
        terminal::warning(&format!("these shards are missing: {shards}"));
    }
    Ok(exit.max(Exit::success_if(missing.is_empty())))
}

/// Prints a listing as the command that made it would, and returns that command's exit status.
fn print_listing(listing: &Listing, json: bool) -> Result<Exit> {
    if listing.is_census() {
        let format = if json {
            census::Format::Json
        } else {
            census::Format::Text
        };
        census::print(&listing.rows()?, None, format)
    } else {
        let format = if json {
            check_output::Format::Json
        } else {
            check_output::Format::Text
        };
        // Neither format shows the corpus's path.
        check::print(&listing.rows()?, format, Path::new(""), false)
    }
}
