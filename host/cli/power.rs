//! `evalbox power`: says how many cases it takes to detect a difference.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::flags::share;
use super::{Exit, terminal};
use crate::report::stats::power::{Design, MAX_CASES};
use crate::run::power::{self, PowerAnalysis, Sensitivity};

#[derive(Args)]
pub(super) struct Arguments {
    /// Also show what each stratum of this corpus can detect
    corpus: Option<PathBuf>,
    /// Also show what this many independent cases can detect; repeat for more
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_CASES))]
    cases: Vec<u64>,
    /// The share of cases on which the two executors differ
    #[arg(long, value_name = "SHARE", default_value_t = 0.375, value_parser = share)]
    discordant: f64,
    /// The share of those that the better one wins
    #[arg(long, value_name = "SHARE", default_value_t = 0.7, value_parser = share)]
    win: f64,
    /// The difference between their rates, in place of --win
    #[arg(long, value_name = "SHARE", conflicts_with = "win", value_parser = share)]
    effect: Option<f64>,
    /// The required chance of detecting the difference
    #[arg(long, value_name = "SHARE", default_value_t = 0.8, value_parser = share)]
    power: f64,
    /// The significance level: the accepted chance of finding a difference when there is none
    #[arg(long, value_name = "SHARE", default_value_t = 0.05, value_parser = share)]
    alpha: f64,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let design = Design {
        discordant: arguments.discordant,
        alpha: arguments.alpha,
        win: match arguments.effect {
            Some(effect) => 0.5 + effect / arguments.discordant / 2.0,
            None => arguments.win,
        },
    };
    let corpus = arguments.corpus.as_deref();
    let analysis = power::analyse(design, arguments.power, &arguments.cases, corpus)?;
    if arguments.json {
        terminal::versioned_json(&analysis)?;
    } else {
        print(&analysis)?;
    }
    Ok(Exit::Success)
}

fn print(analysis: &PowerAnalysis) -> io::Result<()> {
    let mut out = terminal::out();
    let needed = match analysis.cases_needed {
        Some(cases) => cases.to_string(),
        None => format!("over {MAX_CASES}"),
    };
    writeln!(
        out,
        "{needed} independent cases find a difference of {} {:.0}% of the time,",
        points(analysis.effect),
        analysis.power * 100.0
    )?;
    writeln!(
        out,
        "if the executors differ on {:.1}% of cases and the better wins {:.0}% of those",
        analysis.discordant * 100.0,
        analysis.win * 100.0
    )?;
    let sizes = analysis.sizes.iter().map(|size| row("-", size));
    let strata = analysis.strata.iter().map(|(id, stratum)| row(id, stratum));
    let rows: Vec<_> = sizes.chain(strata).collect();
    if !rows.is_empty() {
        let heading = ["stratum", "clusters", "power", "smallest effect"];
        writeln!(out, "\n{}", terminal::table(heading, rows))?;
    }
    Ok(())
}

fn row(name: &str, sensitivity: &Sensitivity) -> [String; 4] {
    [
        name.to_owned(),
        sensitivity.clusters.to_string(),
        format!("{:.3}", sensitivity.power),
        sensitivity.smallest_effect.map_or("none".into(), points),
    ]
}

/// A difference between two rates, in percentage points.
fn points(effect: f64) -> String {
    format!("{:.1} points", effect * 100.0)
}
