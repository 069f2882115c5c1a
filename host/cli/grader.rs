//! `evalbox grader`: tries, builds and calibrates graders.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};
use serde::Serialize;

use super::flags::SelectionFlags;
use super::terminal::{BAD, GOOD, WARN, hanging, one_line, styled};
use super::{Exit, terminal};
use crate::base::digest::Digest;
use crate::base::text::{count, name_of};
use crate::corpus::CaseId;
use crate::corpus::probes::ProbeKind;
use crate::score::blindness::Borrowed;
use crate::score::grader_tools::{self, CorpusCalibration, LineResult};
use crate::score::review::calibrate::{Calibration, CalibrationStatus, ProbeResult};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Grade reviews from a file of JSON Lines, and print one line for each root cause
    Try {
        /// Each line has `id`, `root_causes` and `findings`
        file: PathBuf,
        #[command(flatten)]
        common: Common,
    },
    /// Join a case's answers and its grader into one WebAssembly component
    Build {
        /// The case's directory
        case: PathBuf,
        /// The component to write [default: ID.wasm]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// The directory of skills to use in place of the corpus's own
        #[arg(long, value_name = "DIR")]
        skill_root: Option<PathBuf>,
        #[command(flatten)]
        common: Common,
    },
    /// Check that the made-up reviews in each case's probes.toml get their expected grades
    Calibrate(CalibrateArguments),
}

#[derive(Args)]
pub(super) struct Common {
    /// The grader to use: a WebAssembly component, or the digest of a built-in grader
    #[arg(long, value_name = "FILE")]
    grader: Option<PathBuf>,
    /// Print one JSON document; `try` always prints JSON Lines
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub(super) struct CalibrateArguments {
    /// The corpus's directory
    corpus: PathBuf,
    #[command(flatten)]
    select: SelectionFlags,
    /// Also look for wordings of a defect that were copied from this run's answers; repeat for more
    #[arg(long = "run", value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The directory of skills to use in place of the corpus's own
    #[arg(long, value_name = "DIR")]
    skill_root: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

#[derive(Serialize)]
struct BuildJson<'a> {
    case: &'a CaseId,
    file: &'a str,
    digest: Digest,
    grader: Digest,
}

#[derive(Serialize)]
struct CalibrateJson<'a> {
    cases: Vec<CaseJson<'a>>,
    borrowed: &'a [Borrowed],
}

#[derive(Serialize)]
struct CaseJson<'a> {
    id: &'a CaseId,
    status: CalibrationStatus,
    probes: &'a [ProbeResult],
    /// For each root cause, the kinds of probe that it does not have.
    #[serde(rename = "lacks")]
    missing_kinds: BTreeMap<String, Vec<ProbeKind>>,
}

impl<'a> From<&'a CorpusCalibration> for CalibrateJson<'a> {
    fn from(result: &'a CorpusCalibration) -> Self {
        let cases = result.cases.iter().map(|(id, case)| CaseJson {
            id,
            status: case.status,
            probes: &case.probes,
            missing_kinds: case.missing_kinds.iter().cloned().collect(),
        });
        Self {
            cases: cases.collect(),
            borrowed: &result.borrowed,
        }
    }
}

pub(super) fn main(command: Command) -> Result<Exit> {
    match command {
        Command::Try { file, common } => try_reviews(&file, &common),
        Command::Build {
            case,
            out,
            skill_root,
            common,
        } => build(&case, out, skill_root.as_deref(), &common),
        Command::Calibrate(arguments) => calibrate(&arguments),
    }
}

fn try_reviews(file: &Path, common: &Common) -> Result<Exit> {
    let mut exit = Exit::Success;
    grader_tools::grade_reviews(file, common.grader.as_deref(), |line| {
        match line {
            LineResult::Graded(grades) => {
                for grade in &grades {
                    terminal::json_line(grade)?;
                }
            }
            LineResult::Ungraded(error) => {
                terminal::error(&error.to_string());
                exit = exit.max(Exit::FoundProblem);
            }
            LineResult::Unreadable(error) => {
                terminal::error(&error.to_string());
                exit = exit.max(Exit::BadInput);
            }
        }
        Ok(())
    })?;
    Ok(exit)
}

fn build(
    case: &Path,
    out: Option<PathBuf>,
    skill_root: Option<&Path>,
    common: &Common,
) -> Result<Exit> {
    let built = grader_tools::build_component(case, out, skill_root, common.grader.as_deref())?;
    let file = built.file.to_string_lossy();
    if common.json {
        terminal::versioned_json(&BuildJson {
            case: &built.case,
            file: &file,
            digest: built.digest,
            grader: built.grader,
        })?;
    } else {
        writeln!(terminal::out(), "{}  {}", built.digest, one_line(&file))?;
    }
    Ok(Exit::Success)
}

fn calibrate(arguments: &CalibrateArguments) -> Result<Exit> {
    let result = grader_tools::calibrate_corpus(
        &arguments.corpus,
        &arguments.select.selection(),
        arguments.skill_root.as_deref(),
        arguments.common.grader.as_deref(),
        &arguments.runs,
    )?;
    terminal::errors(result.unreadable.values());
    if arguments.common.json {
        terminal::versioned_json(&CalibrateJson::from(&result))?;
    } else {
        for (id, case) in &result.cases {
            print_case(id, case)?;
        }
        for formulation in &result.borrowed {
            let label = if formulation.scored {
                styled(BAD, "refused")
            } else {
                styled(WARN, "borrowed")
            };
            writeln!(
                terminal::out(),
                "{label} {}",
                one_line(&formulation.to_string())
            )?;
        }
    }
    Ok(Exit::success_if(result.passes()).or_bad_input(!result.unreadable.is_empty()))
}

fn print_case(id: &CaseId, case: &Calibration) -> io::Result<()> {
    let mut out = terminal::out();
    let style = match case.status {
        CalibrationStatus::Calibrated => GOOD,
        CalibrationStatus::Incomplete => WARN,
        CalibrationStatus::Failed => BAD,
    };
    let status = styled(style, name_of(&case.status));
    let probes = count(case.probes.len(), "probe");
    writeln!(out, "{status} {}: {probes}", one_line(id))?;
    for (number, probe) in (1..).zip(&case.probes) {
        if let Some(failure) = &probe.fault {
            let text = format!(
                "probe {number}, a {} of `{}`: {failure}\n{}",
                name_of(&probe.kind),
                probe.root_cause,
                probe.reason
            );
            writeln!(out, "  {}", hanging(&text, 4))?;
        }
    }
    for (cause, kinds) in &case.missing_kinds {
        let kinds: Vec<_> = kinds.iter().map(name_of).collect();
        writeln!(out, "  `{}` lacks: {}", one_line(cause), kinds.join(", "))?;
    }
    Ok(())
}
