//! `evalbox compare`: says whether one run is better than another, or ranks several.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::flags::share;
use super::{Exit, choice, terminal};
use crate::base::error::InputError;
use crate::corpus::StratumId;
use crate::report::Metric;
use crate::report::compare::{CompareOptions, Outcome, Setting};
use crate::report::document::Document;
use crate::run::read;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
    /// One page that needs no other file, with the runs' answers side by side
    Html,
}

#[derive(Clone, Copy, ValueEnum)]
enum FailOn {
    Worse,
    /// Inconclusive or worse
    Inconclusive,
}

#[derive(Args)]
pub(super) struct Arguments {
    /// The baseline run
    a: PathBuf,
    /// The run that is called better or worse than A
    b: PathBuf,
    /// Further runs; with these, all the runs are ranked
    #[arg(conflicts_with = "fail_on")]
    more: Vec<PathBuf>,
    /// The rate that decides [default: recall, or solved for tasks]
    #[arg(long, value_name = "NAME", value_parser = choice::metric())]
    metric: Option<Metric>,
    /// The runs count as the `same` if the interval of their difference lies within this
    #[arg(long, value_name = "SHARE", default_value_t = 0.05, value_parser = share)]
    margin: f64,
    /// Only this stratum; repeat for more
    #[arg(long = "stratum", value_name = "ID")]
    strata: Vec<StratumId>,
    /// A setting that may differ between the runs; repeat for more
    #[arg(long, value_name = "SETTING", value_parser = choice::setting())]
    vary: Vec<Setting>,
    /// Exit 1 if any stratum's result is this
    #[arg(long, value_name = "RESULT")]
    fail_on: Option<FailOn>,
    /// How to print the comparison
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Print one JSON document; short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let terms = CompareOptions {
        metric: arguments.metric,
        margin: arguments.margin,
        strata: arguments.strata.clone(),
        vary: arguments.vary.clone(),
    };
    let format = if arguments.json {
        Format::Json
    } else {
        arguments.format
    };
    let mut runs = vec![arguments.a.clone(), arguments.b.clone()];
    runs.extend_from_slice(&arguments.more);
    let page = || read::comparison_page(&runs, &terms);
    if !arguments.more.is_empty() {
        let ranking = read::ranking(&runs, &terms)?;
        print(format, &ranking, &ranking.document(), page)?;
        return Ok(Exit::Success);
    }
    let comparison = read::comparison(&arguments.a, &arguments.b, &terms)?;
    print(format, &comparison, &comparison.document(), page)?;
    Ok(Exit::success_if(match arguments.fail_on {
        None => true,
        Some(FailOn::Worse) => comparison.result < Outcome::Worse,
        Some(FailOn::Inconclusive) => comparison.result < Outcome::Inconclusive,
    }))
}

fn print(
    format: Format,
    result: &impl Serialize,
    document: &Document,
    page: impl FnOnce() -> Result<String, InputError>,
) -> Result<()> {
    match format {
        Format::Text => terminal::document(document)?,
        Format::Markdown => write!(terminal::raw_out(), "{}", document.markdown())?,
        Format::Json => terminal::json(result)?,
        Format::Html => write!(terminal::raw_out(), "{}", page()?)?,
    }
    Ok(())
}
