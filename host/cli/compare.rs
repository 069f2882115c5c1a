//! `evalbox compare`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::{Exit, choice, share, terminal};
use crate::base::error::InputError;
use crate::corpus::StratumId;
use crate::ledger::RunDir;
use crate::report::Metric;
use crate::report::compare::{Outcome, Setting, Terms, compare};
use crate::run::read;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum Gate {
    Worse,
    /// Or worse
    Inconclusive,
}

#[derive(Args)]
pub(super) struct Arguments {
    /// The run to compare against
    a: PathBuf,
    /// The run that the result is about
    b: PathBuf,
    /// The rate that decides [default: recall, or solved for tasks]
    #[arg(long, value_name = "NAME", value_parser = choice::metric())]
    metric: Option<Metric>,
    /// A difference that is surely within this counts as `same`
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
    fail_on: Option<Gate>,
    /// How to print the comparison
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Print one JSON document; short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let (a, b) = (RunDir::open(&arguments.a)?, RunDir::open(&arguments.b)?);
    let (a, b) = (read::evidence(&a, None)?, read::evidence(&b, None)?);
    if let Some(why) = a.damage.as_ref().or(b.damage.as_ref()) {
        return Err(InputError::new(why).into());
    }
    let terms = Terms {
        metric: arguments.metric,
        margin: arguments.margin,
        strata: arguments.strata.clone(),
        vary: arguments.vary.clone(),
    };
    let comparison = compare(&a, &b, &terms)?;
    match if arguments.json {
        Format::Json
    } else {
        arguments.format
    } {
        Format::Text => terminal::document(&comparison.document())?,
        Format::Markdown => write!(std::io::stdout(), "{}", comparison.document().markdown())?,
        Format::Json => terminal::json(&comparison)?,
    }
    Ok(Exit::well_if(match arguments.fail_on {
        None => true,
        Some(Gate::Worse) => comparison.result < Outcome::Worse,
        Some(Gate::Inconclusive) => comparison.result < Outcome::Inconclusive,
    }))
}
