//! `evalbox case`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;

use super::terminal::one_line;
use super::{Exit, Jobs, Machine, check_output, choice, terminal};
use crate::author::new::{NewCase, name_checks};
use crate::author::states;
use crate::author::states::State;
use crate::base::FORMAT;
use crate::base::text::name_of;
use crate::check::audit::{Audit, Level};
use crate::check::oracle;
use crate::check::oracle::{CaseStatus, Depth};
use crate::corpus::private::Adjudication;
use crate::corpus::{Corpus, StratumId};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Make a case from commits or folders, move the fix's tests into its oracle, and check it
    New {
        #[command(flatten)]
        wish: Box<NewArguments>,
        #[command(flatten)]
        checking: Checking,
    },
    /// Copy a state of a case into a folder, to be edited there
    Edit {
        /// The case's directory
        case: PathBuf,
        /// The folder to make
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// The state to copy
        #[arg(long, value_parser = choice::state(), default_value = "candidate")]
        state: State,
        /// Print one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Save such a folder back into its case, and check it
    Save {
        /// The folder that `case edit` made
        dir: PathBuf,
        #[command(flatten)]
        checking: Checking,
    },
    /// Make a review case of each fault in a case's private/faults.toml, and an unedited control
    Plant {
        /// The directory of a clean case, or of one with a fix
        case: PathBuf,
        /// The corpus to put them in; it is made if there is none
        #[arg(long, value_name = "CORPUS")]
        out: PathBuf,
        /// Print one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Record a ruling that a case's answers are right, tied to the case as it now is
    Rule(Rule),
}

#[derive(Args)]
pub(super) struct NewArguments {
    /// The case's directory, such as corpus/cases/ID; the corpus is made if there is none
    case: PathBuf,
    /// The git repository that the commits are in [default: the current directory]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// The code before the change [default: the parent of the first commit given]
    #[arg(long, value_name = "COMMIT|DIR")]
    base: Option<String>,
    /// The code with the change to review; without it, the case is a task
    #[arg(long, value_name = "COMMIT|DIR", required_unless_present = "fix")]
    change: Option<String>,
    /// The code with the defect mended and a test for it; without it, the case is clean
    #[arg(long, value_name = "COMMIT|DIR")]
    fix: Option<String>,
    /// What the executor is told the work is for [default: the commit's subject]
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    /// A wording of the defect; repeat for more [default: the fix's subject]
    #[arg(long = "cause", value_name = "TEXT", requires_all = ["change", "fix"])]
    causes: Vec<String>,
    /// The stratum, which is declared if it is new [default: history, or synthetic for folders]
    #[arg(long, value_name = "ID")]
    stratum: Option<StratumId>,
    /// A shell line that runs the tests natively [default: by the tests' language]
    #[arg(long, value_name = "LINE")]
    command: Option<String>,
    /// A pure Python package that the tests need; repeat for more
    #[arg(long = "requirement", value_name = "NAME==VERSION")]
    requirements: Vec<String>,
}

impl From<NewArguments> for NewCase {
    fn from(arguments: NewArguments) -> Self {
        Self {
            case: arguments.case,
            repo: arguments.repo,
            base: arguments.base,
            change: arguments.change,
            fix: arguments.fix,
            goal: arguments.goal,
            causes: arguments.causes,
            stratum: arguments.stratum,
            command: arguments.command,
            requirements: arguments.requirements,
        }
    }
}

#[derive(Args)]
pub(super) struct Checking {
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    machine: Machine,
}

#[derive(Clone, Copy, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Party {
    /// Whoever answers for the corpus
    Owner,
    Person,
    Model,
}

#[derive(Args)]
pub(super) struct Rule {
    /// The case's directory
    case: PathBuf,
    /// Who rules; for a model, its name
    #[arg(long, value_name = "NAME")]
    by: String,
    /// What they are
    #[arg(long, value_enum, default_value_t = Party::Person)]
    kind: Party,
    /// Record that they disagree, which keeps the case from being scored
    #[arg(long)]
    dispute: bool,
    /// Why
    #[arg(long, value_name = "TEXT")]
    notes: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn main(command: Command) -> Result<Exit> {
    match command {
        Command::New { wish, checking } => {
            let wish = NewCase::from(*wish);
            return check(&wish.case, &wish.write()?, true, &checking);
        }
        Command::Save { dir, checking } => {
            let (case, notes) = states::save(&dir)?;
            return check(&case, &notes, false, &checking);
        }
        Command::Edit {
            case,
            out,
            state,
            json,
        } => {
            states::check_out(&case, state, &out)?;
            let dir = one_line(&out.to_string_lossy());
            match json {
                true => terminal::json(&json!({"format": FORMAT, "dir": dir, "state": state}))?,
                false => writeln!(
                    terminal::out(),
                    "edit the {} state in {dir}, then run `evalbox case save {dir}`",
                    name_of(&state)
                )?,
            }
        }
        Command::Plant { case, out, json } => {
            let ids = crate::author::plant::plant(&case, &out)?;
            match json {
                true => terminal::json(&json!({"format": FORMAT, "cases": ids}))?,
                false => ids
                    .iter()
                    .try_for_each(|id| writeln!(terminal::out(), "wrote {}", one_line(id)))?,
            }
        }
        Command::Rule(rule) => {
            let ruling = Adjudication {
                by: rule.by,
                kind: name_of(&rule.kind),
                disputes: rule.dispute,
                notes: rule.notes,
                ..Adjudication::default()
            };
            let ruling = crate::author::rule(&rule.case, ruling)?;
            match rule.json {
                true => terminal::json(&json!({"format": FORMAT, "adjudication": ruling}))?,
                false => writeln!(
                    terminal::out(),
                    "recorded, for the digest {}",
                    ruling.digest.unwrap_or_default()
                )?,
            }
        }
    }
    Ok(Exit::Well)
}

fn check(case: &Path, notes: &[String], is_new: bool, checking: &Checking) -> Result<Exit> {
    let ((corpus, id), jobs) = (Corpus::of_case(case)?, Jobs::default().get());
    let runtimes = checking
        .machine
        .runtimes(Some(&corpus.real_path), jobs, true)?;
    if is_new {
        name_checks(&runtimes, &corpus, &id)?;
    }
    let report = oracle::check(&runtimes, &corpus, &id, Depth::default())?;
    let findings = Audit {
        corpus: &corpus,
        skill_root: None,
        as_scored: false,
        jobs,
    }
    .run(&[id])?;
    if checking.json {
        terminal::json(
            &json!({"format": FORMAT, "case": report, "problems": findings, "notes": notes}),
        )?;
    } else {
        write!(terminal::out(), "{}", check_output::text(&report))?;
        findings.iter().try_for_each(super::audit::print)?;
        notes.iter().for_each(|note| terminal::note(note));
    }
    Ok(Exit::well_if(
        report.status != CaseStatus::Broken
            && findings.iter().all(|finding| finding.level != Level::Error),
    ))
}
