//! `evalbox regrade`: grades a run's stored answers again, and shows what changed.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::flags::{JobsFlag, MachineFlags};
use super::{Exit, progress, terminal};
use crate::base::text::{count, name_of};
use crate::corpus::review::Grade;
use crate::score::regrade::{Options, Regrade, regrade};

/// The table shows at most this many changes. `--json` has them all.
const MAX_ROWS: usize = 50;

#[derive(Args)]
pub(super) struct Arguments {
    /// The run's directory
    run: PathBuf,
    /// The corpus's directory [default: where it was when the run began]
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// Grade every case with this grader: a WebAssembly component, or the digest of a built-in one
    #[arg(long, value_name = "FILE")]
    grader: Option<PathBuf>,
    /// Accept wordings of a defect that were copied from this run's answers, and say so in its reports
    #[arg(long)]
    unblind: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    jobs: JobsFlag,
    #[command(flatten)]
    machine: MachineFlags,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let jobs = arguments.jobs.get();
    let options = Options {
        runtimes: &|corpus| arguments.machine.runtimes(Some(corpus), jobs, true),
        corpus: arguments.corpus.as_deref(),
        grader: arguments.grader.as_deref(),
        unblind: arguments.unblind,
        jobs,
    };
    let spinner = progress::spinner("grading");
    let regrade = regrade(&arguments.run, &options)?;
    drop(spinner);
    for (id, why) in &regrade.kept {
        terminal::warning(&format!("`{id}` keeps its old grades: {why}"));
    }
    for id in &regrade.rulings_lapsed {
        terminal::warning(&format!(
            "in `{id}` a root cause's id or first formulation has changed, so no earlier ruling on it counts"
        ));
    }
    for formulation in &regrade.borrowed {
        terminal::note(&format!("the run is no longer blind: {formulation}"));
    }
    if arguments.json {
        terminal::json(&regrade)?;
    } else {
        print(&regrade)?;
    }
    Ok(Exit::success_if(
        regrade.kept.is_empty() && regrade.ungraded == 0,
    ))
}

fn print(regrade: &Regrade) -> std::io::Result<()> {
    let mut out = terminal::out();
    let name = |grade: Option<Grade>| grade.map_or("-".into(), |grade| name_of(&grade));
    let rows = regrade.changes.iter().take(MAX_ROWS).map(|change| {
        [
            change.attempt.case.to_string(),
            change.attempt.repeat.to_string(),
            change.root_cause.clone(),
            name(change.from),
            name(change.to),
        ]
    });
    if !regrade.changes.is_empty() {
        writeln!(
            out,
            "{}",
            terminal::table(["case", "repeat", "root cause", "was", "is"], rows)
        )?;
    }
    writeln!(
        out,
        "{}, {} ungraded: {} and {} changed",
        count(regrade.attempts as usize, "attempt"),
        regrade.ungraded,
        count(regrade.changes.len(), "grade"),
        count(regrade.findings_changed as usize, "finding"),
    )?;
    if regrade.from != regrade.to {
        writeln!(
            out,
            "reports now use the grading {:.12}; `report --grading {:.12}` shows the one before",
            regrade.to.to_string(),
            regrade.from.to_string()
        )?;
    }
    Ok(())
}
