//! `evalbox status`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::terminal::{BAD, BOLD, GOOD, WARN, hanging, one_line, styled};
use super::{Exit, Jobs, Machine, progress, terminal};
use crate::base::FORMAT;
use crate::base::error::InputError;
use crate::base::text::{name_of, some_of};
use crate::check::gate::{Gate, Reviewer, Standing};
use crate::corpus::Corpus;
use crate::corpus::StratumId;

#[derive(Args)]
pub(super) struct Arguments {
    /// The corpus's directory
    corpus: PathBuf,
    /// Only this stratum; repeat for more
    #[arg(long = "stratum", value_name = "ID")]
    strata: Vec<StratumId>,
    /// The model to be measured, whose family's rulings do not count
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The folder of skills to use in place of the corpus's own
    #[arg(long, value_name = "DIR")]
    skill_root: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    machine: Machine,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let corpus = Corpus::open(&arguments.corpus)?;
    let declared = &corpus.manifest.strata;
    if let Some(unknown) = arguments
        .strata
        .iter()
        .find(|id| !declared.contains_key(*id))
    {
        return Err(InputError::unknown("stratum", unknown, declared.keys()).into());
    }
    let gate = Gate {
        corpus: &corpus,
        skill_root: arguments.skill_root.as_deref(),
        runtimes: &arguments.machine.runtimes(
            Some(&corpus.real_path),
            arguments.jobs.get(),
            true,
        )?,
        reviewer: arguments
            .model
            .clone()
            .map_or(Reviewer::NoModel, Reviewer::Model),
    };
    let spinner = progress::spinner("auditing, and checking oracles");
    let standings = gate.standings(
        declared
            .keys()
            .filter(|id| arguments.strata.is_empty() || arguments.strata.contains(id)),
    )?;
    drop(spinner);
    match arguments.json {
        true => terminal::json(&json!({"format": FORMAT, "strata": standings}))?,
        false => standings
            .iter()
            .try_for_each(|(id, standing)| print(id, standing))?,
    }
    Ok(Exit::well_if(
        standings
            .values()
            .all(|standing| standing.scorable || !standing.scored),
    ))
}

fn print(id: &StratumId, standing: &Standing) -> std::io::Result<()> {
    let mut out = terminal::out();
    let state = match (standing.scored, standing.scorable) {
        (true, true) => styled(GOOD, "scored"),
        (true, false) => styled(BAD, "scored, but refused"),
        (false, true) => styled(GOOD, "unscored, and may be scored"),
        (false, false) => styled(WARN, "unscored"),
    };
    let classes: String = standing
        .classes
        .iter()
        .map(|(class, number)| format!(", {number} {}", name_of(class)))
        .collect();
    writeln!(
        out,
        "{} ({}{classes}): {state}",
        styled(BOLD, one_line(id)),
        name_of(&standing.ground_truth)
    )?;
    let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for lack in &standing.lacks {
        alike
            .entry((lack.code, &lack.message))
            .or_default()
            .extend(&lack.case);
    }
    alike.into_iter().try_for_each(|((_, message), cases)| {
        let whose = if cases.is_empty() {
            "the stratum".into()
        } else {
            some_of(cases)
        };
        writeln!(out, "  {}: {}", one_line(&whose), hanging(message, 4))
    })
}
