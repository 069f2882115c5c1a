//! `evalbox power`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::{Exit, share, terminal};
use crate::base::FORMAT;
use crate::base::error::InputError;
use crate::corpus::StratumId;
use crate::corpus::public::Kind;
use crate::corpus::{Corpus, Selection};
use crate::report::stats::power::{Design, MAX_CASES};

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
    /// The chance with which it should be found
    #[arg(long, value_name = "SHARE", default_value_t = 0.8, value_parser = share)]
    power: f64,
    /// The test's level
    #[arg(long, value_name = "SHARE", default_value_t = 0.05, value_parser = share)]
    alpha: f64,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Reach {
    clusters: u64,
    power: f64,
    /// Null if none can be found with the power asked for.
    smallest_effect: Option<f64>,
}

/// By stratum, the clusters that `compare` would pair by default.
fn clusters(path: &Path) -> Result<BTreeMap<StratumId, u64>, InputError> {
    let (corpus, mut all) = (Corpus::open(path)?, BTreeMap::<_, [BTreeSet<_>; 2]>::new());
    for id in corpus.select(&Selection::default())? {
        let case = corpus.summary(&id)?;
        let bears = case.brief.kind == Kind::Task
            || case.expect.root_causes.iter().any(|cause| !cause.optional);
        all.entry(case.expect.stratum).or_default()[usize::from(bears)].insert((
            case.expect.family.is_some(),
            case.expect.family.unwrap_or(id.to_string()),
        ));
    }
    Ok(all
        .into_iter()
        .map(|(id, [others, bearing])| {
            (
                id,
                if bearing.is_empty() {
                    others.len()
                } else {
                    bearing.len()
                } as u64,
            )
        })
        .collect())
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let Arguments {
        discordant,
        power,
        alpha,
        ..
    } = *arguments;
    let design = Design {
        discordant,
        alpha,
        win: arguments
            .effect
            .map_or(arguments.win, |effect| 0.5 + effect / discordant / 2.0),
    };
    if design.win <= 0.5 || design.win > 1.0 {
        return Err(InputError::new(
            "--win must be over 0.5, and --effect no more than --discordant",
        )
        .into());
    }
    let reach = |design: Design, clusters| Reach {
        clusters,
        power: design.power(clusters),
        smallest_effect: design.smallest_effect(clusters, power),
    };
    let strata = arguments
        .corpus
        .as_deref()
        .map(clusters)
        .transpose()?
        .unwrap_or_default();
    // `compare` corrects across strata, at worst by this much.
    let corrected = Design {
        alpha: alpha / strata.len().max(1) as f64,
        ..design
    };
    let strata: BTreeMap<_, _> = strata
        .into_iter()
        .map(|(id, clusters)| (id, reach(corrected, clusters)))
        .collect();
    let sizes: Vec<_> = arguments
        .cases
        .iter()
        .map(|cases| reach(design, *cases))
        .collect();
    let needed = design.cases_needed(power);
    if arguments.json {
        terminal::json(
            &json!({"format": FORMAT, "discordant": discordant, "win": design.win, "effect": design.effect(), "alpha": alpha,
            "power": power, "cases_needed": needed, "sizes": sizes, "strata": strata}),
        )?;
        return Ok(Exit::Well);
    }
    let points = |effect: f64| format!("{:.1} points", effect * 100.0);
    let mut out = terminal::out();
    let needed = needed.map_or(format!("over {MAX_CASES}"), |cases| cases.to_string());
    writeln!(
        out,
        "{needed} independent cases find a difference of {} {:.0}% of the time,",
        points(design.effect()),
        power * 100.0
    )?;
    writeln!(
        out,
        "if the executors differ on {:.1}% of cases and the better wins {:.0}% of those",
        discordant * 100.0,
        design.win * 100.0
    )?;
    let rows = sizes
        .iter()
        .map(|reach| ("-", reach))
        .chain(strata.iter().map(|(id, reach)| (id.as_str(), reach)));
    let rows: Vec<_> = rows
        .map(|(name, reach)| {
            [
                name.to_owned(),
                reach.clusters.to_string(),
                format!("{:.3}", reach.power),
                reach.smallest_effect.map_or("none".into(), points),
            ]
        })
        .collect();
    if !rows.is_empty() {
        writeln!(
            out,
            "\n{}",
            terminal::table(["stratum", "clusters", "power", "smallest effect"], rows)
        )?;
    }
    Ok(Exit::Well)
}
