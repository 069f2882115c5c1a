//! `evalbox plan`: estimates a run's cost. Also the dry run that it shares with `evalbox run`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::flags::SelectionFlags;
use super::terminal::{BOLD, escape_for_terminal, one_line, styled};
use super::{Exit, terminal};
use crate::base::digest::Digest;
use crate::base::money::Usd;
use crate::corpus::{CaseId, TreePath};
use crate::executor::protocol::payload::{Payload, Request};
use crate::report::estimate::Estimate;
use crate::run::estimate::estimate_cost;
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
    select: SelectionFlags,
    /// The directory of skills to use in place of the corpus's own
    #[arg(long, value_name = "DIR")]
    skill_root: Option<PathBuf>,
    /// Instead, show exactly what the executor would be given for each case
    #[arg(long, conflicts_with = "pilot")]
    dry_run: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct DryRunJson<'a> {
    payloads: Vec<PayloadJson<'a>>,
}

#[derive(Serialize)]
struct PayloadJson<'a> {
    case: &'a CaseId,
    request: Request,
    tree: Vec<FileJson>,
}

#[derive(Serialize)]
struct FileJson {
    path: TreePath,
    bytes: usize,
    digest: Digest,
}

impl<'a> PayloadJson<'a> {
    fn new(case: &'a CaseId, payload: Payload) -> Self {
        let files = payload.tree.iter().map(|(path, entry)| FileJson {
            path: path.clone(),
            bytes: entry.size() as usize,
            digest: entry.digest(),
        });
        Self {
            case,
            tree: files.collect(),
            request: payload.request,
        }
    }
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let selection = arguments.select.selection();
    let cases = LoadedCases::gather(
        &arguments.corpus,
        &selection,
        arguments.skill_root.as_deref(),
    )?;
    let Some(pilot) = &arguments.pilot else {
        return dry_run(&cases, arguments.json);
    };
    let estimate = estimate_cost(pilot, &cases, arguments.runs)?;
    if arguments.json {
        terminal::json(&estimate)?;
    } else {
        print_estimate(&estimate)?;
    }
    for (id, stratum) in &estimate.strata {
        if stratum.estimate_usd.is_none() {
            terminal::warning(&format!(
                "the pilot has no completed attempt in `{id}` whose cost without a prompt cache is known"
            ));
        }
    }
    terminal::errors(cases.unreadable.values());
    Ok(
        Exit::success_if(estimate.estimate_usd.is_some())
            .or_bad_input(!cases.unreadable.is_empty()),
    )
}

fn print_estimate(estimate: &Estimate) -> Result<()> {
    let amount = |amount: Option<Usd>| amount.map_or("unknown".into(), |amount| amount.to_string());
    let heading = [
        "stratum", "attempts", "in pilot", "each", "estimate", "ceiling",
    ];
    let rows = estimate.strata.iter().map(|(id, stratum)| {
        [
            id.to_string(),
            stratum.attempts.to_string(),
            stratum.pilot_attempts.to_string(),
            amount(stratum.mean_usd),
            amount(stratum.estimate_usd.map(Usd::up_to_cents)),
            amount(stratum.max_cost_usd),
        ]
    });
    let mut out = terminal::out();
    writeln!(out, "{}", terminal::table(heading, rows))?;
    if let Some(flags) = proposed_flags(estimate) {
        writeln!(
            out,
            "\nPriced as if no attempt hit a prompt cache. Proposed:\n  {flags}"
        )?;
    }
    Ok(())
}

/// The flags of `evalbox run` that set the proposed ceilings, or `None` if the cost is unknown.
fn proposed_flags(estimate: &Estimate) -> Option<String> {
    let mut flags = format!(
        "--runs {} --max-attempt-cost {} --max-cost {}",
        estimate.runs,
        f64::from(estimate.max_attempt_cost_usd?),
        f64::from(estimate.max_cost_usd?)
    );
    for (id, stratum) in &estimate.strata {
        if let Some(ceiling) = stratum.max_cost_usd
            && let Ok(quoted) = shlex::try_quote(id)
        {
            flags += &format!(" --max-cost {}={}", one_line(&quoted), f64::from(ceiling));
        }
    }
    Some(flags)
}

/// Prints the exact payload of each case.
pub(super) fn dry_run(cases: &LoadedCases, json: bool) -> Result<Exit> {
    let mut payloads = Vec::new();
    for id in cases.cases.keys() {
        let (payload, _) = cases.load(id)?;
        if json {
            payloads.push(PayloadJson::new(id, payload));
        } else {
            print_payload(id, &payload)?;
        }
    }
    if json {
        terminal::versioned_json(&DryRunJson { payloads })?;
    }
    terminal::errors(cases.unreadable.values());
    Ok(Exit::Success.or_bad_input(!cases.unreadable.is_empty()))
}

fn print_payload(id: &CaseId, payload: &Payload) -> Result<()> {
    let mut out = terminal::out();
    let request = escape_for_terminal(&serde_json::to_string_pretty(&payload.request)?);
    writeln!(
        out,
        "{}\nrequest.json:\n{request}",
        styled(BOLD, one_line(id))
    )?;
    for (path, entry) in payload.tree.iter() {
        let bytes = entry.size();
        writeln!(out, "tree/{} ({bytes} bytes)", one_line(path))?;
    }
    Ok(writeln!(out)?)
}
