//! `evalbox status`: shows what each stratum still needs before it may be scored.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::flags::{JobsFlag, MachineFlags};
use super::terminal::{BAD, BOLD, GOOD, WARN, hanging, one_line, styled};
use super::{Exit, progress, terminal};
use crate::base::text::{list_first_few, name_of};
use crate::check::batch;
use crate::check::gate::{Gate, Reviewer, Standing};
use crate::corpus::{Corpus, StratumId};

#[derive(Args)]
pub(super) struct Arguments {
    /// The corpus's directory
    corpus: PathBuf,
    /// Only this stratum; repeat for more
    #[arg(long = "stratum", value_name = "ID")]
    strata: Vec<StratumId>,
    /// The model to be measured; confirmations by models of its family do not count
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The directory of skills to use in place of the corpus's own
    #[arg(long, value_name = "DIR")]
    skill_root: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    jobs: JobsFlag,
    #[command(flatten)]
    machine: MachineFlags,
}

#[derive(Serialize)]
struct StatusJson<'a> {
    strata: &'a BTreeMap<StratumId, Standing>,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let corpus = Corpus::open(&arguments.corpus)?;
    let ids = batch::select_strata(&corpus, &arguments.strata)?;
    let jobs = arguments.jobs.get();
    let gate = Gate {
        corpus: &corpus,
        skill_root: arguments.skill_root.as_deref(),
        runtimes: &arguments
            .machine
            .runtimes(Some(&corpus.real_path), jobs, true)?,
        reviewer: match &arguments.model {
            Some(model) => Reviewer::Model(model.clone()),
            None => Reviewer::NoModel,
        },
    };
    let spinner = progress::spinner("auditing, and checking oracles");
    let strata = gate.standings(ids)?;
    drop(spinner);
    if arguments.json {
        terminal::versioned_json(&StatusJson { strata: &strata })?;
    } else {
        for (id, standing) in &strata {
            print_stratum(id, standing)?;
        }
    }
    let is_refused = |standing: &Standing| standing.scored && !standing.scorable;
    Ok(Exit::success_if(!strata.values().any(is_refused)))
}

fn print_stratum(id: &StratumId, standing: &Standing) -> io::Result<()> {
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
    let mut cases_by_requirement: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for unmet in &standing.lacks {
        let cases = cases_by_requirement
            .entry((unmet.code, &unmet.message))
            .or_default();
        cases.extend(&unmet.case);
    }
    for ((_, message), cases) in cases_by_requirement {
        let subject = if cases.is_empty() {
            "the stratum".into()
        } else {
            list_first_few(cases)
        };
        writeln!(out, "  {}: {}", one_line(&subject), hanging(message, 4))?;
    }
    Ok(())
}
