//! `evalbox grader`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use serde_json::json;

use super::terminal::{BAD, GOOD, WARN, hanging, one_line, styled};
use super::{Exit, Select, terminal};
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::text::{count, name_of};
use crate::base::{FORMAT, json};
use crate::corpus::CaseId;
use crate::corpus::{Corpus, Selection};
use crate::isolate::graders::Graders;
use crate::ledger::{RunDir, write_durably};
use crate::score::blindness::borrowed;
use crate::score::cases::LoadedCases;
use crate::score::review::calibrate::{Calibration, CalibrationStatus, calibrate};
use crate::score::review::outside;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Grade reviews from a file of JSON Lines, and print one line for each root cause
    Try {
        /// Each line has `id`, `root_causes` and `findings`
        file: PathBuf,
        #[command(flatten)]
        common: Common,
    },
    /// Join a case and its grader into one self-contained component
    Build {
        /// The case's directory
        case: PathBuf,
        /// The component to write [default: ID.wasm]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// The folder of skills to use in place of the corpus's own
        #[arg(long, value_name = "DIR")]
        skill_root: Option<PathBuf>,
        #[command(flatten)]
        common: Common,
    },
    /// Check that each case's probes get the grades that they must
    Calibrate(Calibrate),
}

#[derive(Args)]
pub(super) struct Common {
    /// Use this component in place of any other grader
    #[arg(long, value_name = "FILE")]
    grader: Option<PathBuf>,
    /// Print one JSON document; `try` always prints JSON Lines
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub(super) struct Calibrate {
    /// The corpus's directory
    corpus: PathBuf,
    #[command(flatten)]
    select: Select,
    /// Also look for formulations that were taken from this run's answers; repeat for more
    #[arg(long = "run", value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The folder of skills to use in place of the corpus's own
    #[arg(long, value_name = "DIR")]
    skill_root: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

pub(super) fn main(command: Command) -> Result<Exit> {
    match command {
        Command::Try { file, common } => try_file(&file, &common),
        Command::Build {
            case,
            out,
            skill_root,
            common,
        } => build(&case, out, skill_root.as_deref(), &common),
        Command::Calibrate(arguments) => check(&arguments),
    }
}

fn try_file(file: &Path, common: &Common) -> Result<Exit> {
    let grader = Graders::new(common.grader.as_deref())?.usual()?;
    let mut exit = None;
    for line in json::lines::<outside::Review>(file)? {
        let graded =
            line.map_err(|problem| (Exit::BadInput, problem))
                .and_then(|(number, review)| {
                    let ungraded = |why| {
                        (
                            Exit::FoundProblem,
                            InputError::in_file(file, format!("ungraded: {why}")).line(number),
                        )
                    };
                    review.grade(&grader).map_err(ungraded)
                });
        exit = exit.max(Some(
            graded.as_ref().err().map_or(Exit::Well, |(exit, _)| *exit),
        ));
        match graded {
            Ok(grades) => grades.iter().try_for_each(terminal::json_line)?,
            Err((_, problem)) => terminal::error(&problem.to_string()),
        }
    }
    Ok(exit.ok_or(InputError::in_file(file, "no reviews"))?)
}

fn build(
    case: &Path,
    out: Option<PathBuf>,
    skill_root: Option<&Path>,
    common: &Common,
) -> Result<Exit> {
    let (corpus, id) = Corpus::of_case(case)?;
    let selection = Selection {
        cases: vec![id.clone()],
        kind: Some(crate::corpus::public::Kind::Review),
        ..Selection::default()
    };
    let material = LoadedCases::gather(&corpus.path, &selection, skill_root)?;
    let (.., rubric) = material.rubric(&id, &Graders::new(common.grader.as_deref())?)?;
    let (wasm, out) = (rubric.build()?, out.unwrap_or(format!("{id}.wasm").into()));
    write_durably(&out, &wasm).with_context(|| format!("cannot write {}", out.display()))?;
    let (digest, path) = (Digest::of(&wasm), out.to_string_lossy());
    match common.json {
        true => terminal::json(
            &json!({"format": FORMAT, "case": id, "file": path, "digest": digest, "grader": rubric.grader.digest}),
        )?,
        false => writeln!(terminal::out(), "{digest}  {}", one_line(&path))?,
    }
    Ok(Exit::Well)
}

fn check(arguments: &Calibrate) -> Result<Exit> {
    let material = LoadedCases::gather(
        &arguments.corpus,
        &arguments.select.selection(),
        arguments.skill_root.as_deref(),
    )?;
    let graders = Graders::new(arguments.common.grader.as_deref())?;
    let (mut cases, mut faults) = (Vec::new(), material.unreadable.clone());
    for id in material.cases.keys() {
        let (_, case, rubric) = material.rubric(id, &graders)?;
        match material.corpus.probes(id, &case.expect) {
            Ok(_) if case.expect.root_causes.is_empty() => {}
            Ok(probes) => cases.push((id, calibrate(&rubric, &case.expect, probes))),
            Err(problem) => drop(faults.insert(id.clone(), problem)),
        }
    }
    let mut taken = Vec::new();
    for path in &arguments.runs {
        let run = RunDir::open(path)?;
        let found = borrowed(
            &run,
            &LoadedCases::of_run(&run, Some(&arguments.corpus))?,
            &graders,
        )?;
        taken.extend(
            found
                .into_iter()
                .filter(|taken| material.cases.contains_key(&taken.case)),
        );
    }
    faults
        .values()
        .for_each(|problem| terminal::error(&problem.to_string()));
    if arguments.common.json {
        let cases = cases.iter().map(|(id, case)| {
            json!({"id": id, "status": case.status, "probes": case.probes,
            "lacks": case.lacks.iter().cloned().collect::<std::collections::BTreeMap<_, _>>()})
        });
        terminal::json(
            &json!({"format": FORMAT, "cases": cases.collect::<Vec<_>>(), "borrowed": taken}),
        )?;
    } else {
        cases.iter().try_for_each(|(id, case)| print(id, case))?;
        for taken in &taken {
            let (style, label) = if taken.scored {
                (BAD, "refused")
            } else {
                (WARN, "borrowed")
            };
            writeln!(
                terminal::out(),
                "{} {}",
                styled(style, label),
                one_line(&taken.to_string())
            )?;
        }
    }
    let is_well = cases
        .iter()
        .all(|(_, case)| case.status != CalibrationStatus::Failed)
        && !taken.iter().any(|taken| taken.scored);
    Ok(if faults.is_empty() {
        Exit::well_if(is_well)
    } else {
        Exit::BadInput
    })
}

fn print(id: &CaseId, case: &Calibration) -> std::io::Result<()> {
    let mut out = terminal::out();
    let style = match case.status {
        CalibrationStatus::Calibrated => GOOD,
        CalibrationStatus::Incomplete => WARN,
        CalibrationStatus::Failed => BAD,
    };
    writeln!(
        out,
        "{} {}: {}",
        styled(style, name_of(&case.status)),
        one_line(id),
        count(case.probes.len(), "probe")
    )?;
    for (number, probe) in (1..).zip(&case.probes) {
        if let Some(fault) = &probe.fault {
            let text = format!(
                "probe {number}, a {} of `{}`: {fault}\n{}",
                name_of(&probe.kind),
                probe.root_cause,
                probe.reason
            );
            writeln!(out, "  {}", hanging(&text, 4))?;
        }
    }
    for (cause, kinds) in &case.lacks {
        let kinds: Vec<_> = kinds.iter().map(name_of).collect();
        writeln!(out, "  `{}` lacks: {}", one_line(cause), kinds.join(", "))?;
    }
    Ok(())
}
