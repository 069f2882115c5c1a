//! `evalbox plan`, and the dry run that it shares with `evalbox run`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::run::account_for;
use super::terminal::{BOLD, one_line, plain, styled};
use super::{Exit, Select, terminal};
use crate::base::FORMAT;
use crate::base::digest::Digest;
use crate::base::money::Usd;
use crate::ledger::RunDir;
use crate::report::estimate::Estimate;
use crate::run;
use crate::score::cases::LoadedCases;

#[derive(Args)]
pub(super) struct Arguments {
    /// The corpus's directory
    corpus: PathBuf,
    /// A small run of the same reviewer, with cases of each stratum
    #[arg(long, value_name = "RUN", required_unless_present = "dry_run")]
    pilot: Option<PathBuf>,
    /// Attempts at each case
    #[arg(long, value_name = "N", default_value_t = 1)]
    runs: u32,
    #[command(flatten)]
    select: Select,
    /// The folder of skills to use in place of the corpus's own
    #[arg(long, value_name = "DIR")]
    skill_root: Option<PathBuf>,
    /// Show each case's exact payload instead
    #[arg(long, conflicts_with = "pilot")]
    dry_run: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let material = LoadedCases::gather(
        &arguments.corpus,
        &arguments.select.selection(),
        arguments.skill_root.as_deref(),
    )?;
    let Some(pilot) = &arguments.pilot else {
        return show_payloads(&material, arguments.json);
    };
    let mut cases = BTreeMap::new();
    for case in material.cases.values() {
        *cases.entry(case.stratum.clone()).or_default() += 1;
    }
    let estimate = run::read::pilot(&RunDir::open(pilot)?)?.estimate(&cases, arguments.runs);
    if arguments.json {
        terminal::json(&estimate)?;
    } else {
        writeln!(terminal::out(), "{}", text(&estimate))?;
    }
    for (id, _) in estimate
        .strata
        .iter()
        .filter(|(_, stratum)| stratum.estimate_usd.is_none())
    {
        terminal::warning(&format!(
            "the pilot has no completed attempt in `{id}` whose cost without a prompt cache is known"
        ));
    }
    Ok(account_for(&material).max(Exit::well_if(estimate.estimate_usd.is_some())))
}

fn text(estimate: &Estimate) -> String {
    let amount = |amount: Option<Usd>| amount.map_or("unknown".into(), |amount| amount.to_string());
    let rows = estimate.strata.iter().map(|(id, stratum)| {
        let (attempts, pilot) = (
            stratum.attempts.to_string(),
            stratum.pilot_attempts.to_string(),
        );
        let total = amount(stratum.estimate_usd.map(Usd::up_to_cents));
        [
            id.to_string(),
            attempts,
            pilot,
            amount(stratum.mean_usd),
            total,
            amount(stratum.max_cost_usd),
        ]
    });
    let table = terminal::table(
        [
            "stratum", "attempts", "in pilot", "each", "estimate", "ceiling",
        ],
        rows,
    );
    let Some((run, attempt)) = estimate.max_cost_usd.zip(estimate.max_attempt_cost_usd) else {
        return table;
    };
    let strata = estimate.strata.iter().filter_map(|(id, stratum)| {
        let (id, amount) = (shlex::try_quote(id).ok()?, f64::from(stratum.max_cost_usd?));
        Some(format!(" --max-cost {}={amount}", one_line(&id)))
    });
    let flags = format!(
        "--max-attempt-cost {} --max-cost {}{}",
        f64::from(attempt),
        f64::from(run),
        strata.collect::<String>()
    );
    format!(
        "{table}\n\nPriced as if no attempt hit a prompt cache. Proposed:\n  --runs {} {flags}",
        estimate.runs
    )
}

pub(super) fn show_payloads(material: &LoadedCases, json: bool) -> Result<Exit> {
    let (mut out, mut payloads) = (terminal::out(), Vec::new());
    for id in material.cases.keys() {
        let (payload, _) = material.load(id)?;
        if json {
            let files = payload.tree.iter().map(|(path, entry)| json!({"path": path, "bytes": entry.bytes().len(), "digest": Digest::of(entry.bytes())}));
            payloads.push(
                json!({"case": id, "request": payload.request, "tree": files.collect::<Vec<_>>()}),
            );
            continue;
        }
        writeln!(
            out,
            "{}\nrequest.json:\n{}",
            styled(BOLD, one_line(id)),
            plain(&serde_json::to_string_pretty(&payload.request)?)
        )?;
        for (path, entry) in payload.tree.iter() {
            writeln!(
                out,
                "tree/{} ({} bytes)",
                one_line(path),
                entry.bytes().len()
            )?;
        }
        writeln!(out)?;
    }
    if json {
        terminal::json(&json!({"format": FORMAT, "payloads": payloads}))?;
    }
    Ok(account_for(material))
}
