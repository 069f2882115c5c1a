//! `evalbox case`: makes, edits and rules on cases.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use serde::Serialize;

use super::flags::{MachineFlags, default_jobs};
use super::terminal::one_line;
use super::{Exit, audit, check_output, choice, terminal};
use crate::author::choose::OracleOptions;
use crate::author::mine::one_case;
use crate::author::new::NewCase;
use crate::author::prove::Obstacle;
use crate::author::runtime_choice::{Placement, choose_runtime};
use crate::author::states::{self, State};
use crate::author::written::CheckedCase;
use crate::author::{self, written};
use crate::base::text::name_of;
use crate::check::audit::Finding;
use crate::check::oracle::{CaseReport, CaseStatus, Code};
use crate::corpus::private::Adjudication;
use crate::corpus::{CaseId, Corpus, StratumId};
use crate::runner::Runtimes;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Make a case from commits or directories, with the fix's tests as its oracle, and check it
    New {
        #[command(flatten)]
        arguments: Box<NewArguments>,
        #[command(flatten)]
        checking: CheckFlags,
    },
    /// Copy one version of a case's code into a directory, to be edited there
    Edit {
        /// The case's directory
        case: PathBuf,
        /// The directory to make
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// The state to copy
        #[arg(long, value_parser = choice::state(), default_value = "candidate")]
        state: State,
        /// Print one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Save a directory from `case edit` back into its case, and check the case
    Save {
        /// The directory that `case edit` made
        dir: PathBuf,
        #[command(flatten)]
        checking: CheckFlags,
    },
    /// Make a review case for each defect in a case's private/faults.toml, and one with no defect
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
    /// Record that someone confirms a case's answers; the record lapses if the case changes
    Rule(RuleArguments),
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
    /// The code with the change to review, or `auto` to search for it; without it, the case is a task
    #[arg(long, value_name = "COMMIT|DIR", required_unless_present = "fix")]
    change: Option<String>,
    /// The code with the defect fixed, and a test for it; without it, the case is clean
    #[arg(long, value_name = "COMMIT|DIR")]
    fix: Option<String>,
    /// What the executor is told the work is for [default: the commit's subject]
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    /// A wording of the defect; repeat for more [default: a draft from the fix]
    #[arg(long = "cause", value_name = "TEXT", requires_all = ["change", "fix"])]
    causes: Vec<String>,
    /// The stratum, which is declared if it is new [default: history, or synthetic for directories]
    #[arg(long, value_name = "ID")]
    stratum: Option<StratumId>,
    /// A shell line that runs the tests natively [default: from the project's test settings]
    #[arg(long, value_name = "LINE")]
    command: Option<String>,
    /// Run the tests natively, and do not try them in WebAssembly
    #[arg(long)]
    native: bool,
    /// One of the corpus's environments to run the tests in [default: from the project's manifests]
    #[arg(long, value_name = "NAME", conflicts_with = "requirements")]
    environment: Option<String>,
    /// A pure Python package that the tests need, in place of an environment; repeat for more
    #[arg(long = "requirement", value_name = "NAME==VERSION")]
    requirements: Vec<String>,
    /// The change was meant to fix the defect and does not, so the defect may be older
    #[arg(long, requires_all = ["change", "fix"])]
    unmet_goal: bool,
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
            oracle: OracleOptions {
                command: arguments.command,
                is_native: arguments.native,
                requirements: arguments.requirements,
                environment: arguments.environment,
                ..OracleOptions::default()
            },
            is_unmet_goal: arguments.unmet_goal,
        }
    }
}

#[derive(Args)]
pub(super) struct CheckFlags {
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    machine: MachineFlags,
}

impl CheckFlags {
    fn runtimes(&self, corpus: &Path) -> Result<Runtimes> {
        self.machine.runtimes(Some(corpus), default_jobs(), true)
    }
}

#[derive(Clone, Copy, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum Adjudicator {
    /// The person who is responsible for the corpus
    Owner,
    Person,
    Model,
}

#[derive(Args)]
pub(super) struct RuleArguments {
    /// The case's directory
    case: PathBuf,
    /// Who confirms them; for a model, its name
    #[arg(long, value_name = "NAME")]
    by: String,
    /// Whether that is the owner, another person or a model
    #[arg(long, value_enum, default_value_t = Adjudicator::Person)]
    kind: Adjudicator,
    /// Record that they disagree, which keeps the case from being scored
    #[arg(long)]
    dispute: bool,
    /// Their reasons
    #[arg(long, value_name = "TEXT")]
    notes: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

/// The JSON of `case new` and `case save`.
#[derive(Serialize)]
struct CheckedJson<'a> {
    case: &'a CaseReport,
    problems: &'a [Finding],
    notes: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    unproved: Option<UnprovedJson<'a>>,
}

/// Why `case new` found no oracle that proves the case.
#[derive(Serialize)]
struct UnprovedJson<'a> {
    cause: Obstacle,
    message: &'a str,
    hint: &'a str,
}

#[derive(Serialize)]
struct EditJson {
    dir: String,
    state: State,
}

#[derive(Serialize)]
struct PlantJson {
    cases: Vec<CaseId>,
}

#[derive(Serialize)]
struct RuleJson {
    adjudication: Adjudication,
}

pub(super) fn main(command: Command) -> Result<Exit> {
    match command {
        Command::New {
            arguments,
            checking,
        } => new(&NewCase::from(*arguments), &checking),
        Command::Save { dir, checking } => {
            let (case, notes) = states::save(&dir)?;
            let runtimes = checking.runtimes(&Corpus::of_case(&case)?.0.real_path)?;
            let checked = written::check_case(&case, false, &runtimes)?;
            print_checked(&checked, &notes, None, checking.json)
        }
        Command::Edit {
            case,
            out,
            state,
            json,
        } => edit(&case, state, &out, json),
        Command::Plant { case, out, json } => plant(&case, &out, json),
        Command::Rule(arguments) => rule(arguments),
    }
}

fn new(new_case: &NewCase, flags: &CheckFlags) -> Result<Exit> {
    let runtimes = flags.runtimes(&new_case.corpus()?)?;
    let runtimes = runtimes.reusing_recent_trials();
    let mut drafted = one_case::draft(new_case, &runtimes)?;
    drafted.write(&new_case.case)?;
    let mut checked = {
        let _busy = runtimes.show_busy("checking the case");
        written::check_case(&new_case.case, true, &runtimes)?
    };
    if checked.report.status == CaseStatus::Sound {
        match choose_runtime(&new_case.case, &new_case.oracle, &runtimes)? {
            Placement::Moved(report) => checked.report = *report,
            Placement::Native(why) => drafted.notes.push(format!("the tests run natively: {why}")),
            Placement::Unchanged => {}
        }
    }
    if drafted.problem.is_some() && !flags.json {
        // The problem says the same, with a next step that fits a new case.
        let repeats = [
            Code::DoesNotHold,
            Code::AlreadyHolds,
            Code::MissingToolchain,
        ];
        checked
            .report
            .reasons
            .retain(|reason| !repeats.contains(&reason.code));
    }
    let unproved = drafted
        .problem
        .as_ref()
        .map(|(problem, hint)| UnprovedJson {
            cause: problem.obstacle,
            message: &problem.message,
            hint,
        });
    print_checked(&checked, &drafted.notes, unproved, flags.json)
}

/// Prints the check of a case that was just written, with the `notes` from writing it.
fn print_checked(
    checked: &CheckedCase,
    notes: &[String],
    unproved: Option<UnprovedJson>,
    json: bool,
) -> Result<Exit> {
    let exit = Exit::success_if(checked.passes() && unproved.is_none());
    if json {
        terminal::versioned_json(&CheckedJson {
            case: &checked.report,
            problems: &checked.findings,
            notes,
            unproved,
        })?;
        return Ok(exit);
    }
    write!(terminal::out(), "{}", check_output::text(&checked.report))?;
    audit::print_findings(&checked.findings)?;
    for note in notes {
        terminal::note(note);
    }
    if let Some(UnprovedJson { message, hint, .. }) = unproved {
        terminal::error(&format!(
            "the case is written, but not proved: {message}\nhint: {hint}"
        ));
    }
    Ok(exit)
}

fn edit(case: &Path, state: State, out: &Path, json: bool) -> Result<Exit> {
    states::check_out(case, state, out)?;
    let dir = one_line(&out.to_string_lossy());
    if json {
        terminal::versioned_json(&EditJson { dir, state })?;
    } else {
        let state = name_of(&state);
        writeln!(
            terminal::out(),
            "edit the {state} state in {dir}, then run `evalbox case save {dir}`"
        )?;
    }
    Ok(Exit::Success)
}

fn plant(case: &Path, out: &Path, json: bool) -> Result<Exit> {
    let cases = author::plant::plant(case, out)?;
    if json {
        terminal::versioned_json(&PlantJson { cases })?;
    } else {
        for id in &cases {
            writeln!(terminal::out(), "wrote {}", one_line(id))?;
        }
    }
    Ok(Exit::Success)
}

fn rule(arguments: RuleArguments) -> Result<Exit> {
    let ruling = Adjudication {
        by: arguments.by,
        kind: name_of(&arguments.kind),
        disputes: arguments.dispute,
        notes: arguments.notes,
        ..Adjudication::default()
    };
    let adjudication = author::add_adjudication(&arguments.case, ruling)?;
    if arguments.json {
        terminal::versioned_json(&RuleJson { adjudication })?;
    } else {
        let digest = adjudication.digest.unwrap_or_default();
        writeln!(terminal::out(), "recorded, for the digest {digest}")?;
    }
    Ok(Exit::Success)
}
