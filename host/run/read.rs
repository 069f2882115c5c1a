//! Reads a run directory into the data that reports and comparisons are made from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::details;
use crate::base::error::InputError;
use crate::ledger::{RunDir, Verification};
use crate::report::compare::{
    CompareOptions, Comparison, MAX_RANKED_RUNS, Ranking, compare, differing_cases, rank,
};
use crate::report::{Evidence, Report, page};
use crate::score::stored::{stored_grading, stored_rulings};

/// The report of a run under its latest grading.
pub fn report(run: &RunDir) -> Result<Report, InputError> {
    Ok(Report::of(&evidence(run, None)?))
}

/// Compares the run in `b` against the run in `a`. A damaged run is refused.
pub fn comparison(a: &Path, b: &Path, terms: &CompareOptions) -> Result<Comparison> {
    let runs = [RunDir::open(a)?, RunDir::open(b)?];
    let all = intact_evidence(&runs)?;
    Ok(compare(&all[0], &all[1], terms)?)
}

/// Ranks the runs in `paths`, each named by its path. A damaged run is refused.
pub fn ranking(paths: &[PathBuf], terms: &CompareOptions) -> Result<Ranking, InputError> {
    let runs = open_to_rank(paths)?;
    let all = intact_evidence(&runs)?;
    let names = Vec::from_iter(paths.iter().map(|path| name_of_run(path)));
    rank(
        &Vec::from_iter(names.iter().map(String::as_str).zip(&all)),
        terms,
    )
}

/// The page that compares the two runs in `paths`, or ranks them if they are more.
pub fn comparison_page(paths: &[PathBuf], terms: &CompareOptions) -> Result<String, InputError> {
    let (runs, names) = match paths {
        [a, b] => (
            vec![RunDir::open(a)?, RunDir::open(b)?],
            vec![
                format!("A: {}", name_of_run(a)),
                format!("B: {}", name_of_run(b)),
            ],
        ),
        _ => (
            open_to_rank(paths)?,
            paths.iter().map(|path| name_of_run(path)).collect(),
        ),
    };
    let all = intact_evidence(&runs)?;
    let comparison = match &all[..] {
        [a, b] => Some(compare(a, b, terms)?),
        _ => None,
    };
    let named = Vec::from_iter(names.iter().map(String::as_str).zip(&all));
    let ranking = rank(&named, terms)?;
    let cases = differing_cases(&named, &ranking);
    let details = runs.iter().zip(&all);
    let details: Vec<_> = details
        .map(|(run, evidence)| details::read(run, evidence, &cases))
        .collect::<Result<_, _>>()?;
    Ok(page::comparison_page(
        &named,
        &details,
        &ranking,
        comparison.as_ref(),
    ))
}

fn open_to_rank(paths: &[PathBuf]) -> Result<Vec<RunDir>, InputError> {
    if paths.len() > MAX_RANKED_RUNS {
        return Err(InputError::new(format!(
            "more than the limit of {MAX_RANKED_RUNS} runs"
        )));
    }
    let mut seen = BTreeSet::new();
    let mut runs = Vec::new();
    for path in paths {
        runs.push(RunDir::open(path)?);
        if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
            return Err(InputError::in_file(path, "is given twice"));
        }
    }
    Ok(runs)
}

/// The evidence of each run. It fails if one is damaged.
fn intact_evidence(runs: &[RunDir]) -> Result<Vec<Evidence<'_>>, InputError> {
    let all: Vec<_> = runs
        .iter()
        .map(|run| evidence(run, None))
        .collect::<Result<_, _>>()?;
    match all.iter().find_map(|run| run.grades_error.as_ref()) {
        Some(damage) => Err(InputError::new(damage)),
        None => Ok(all),
    }
}

fn name_of_run(path: &Path) -> String {
    // `components` drops a trailing slash.
    path.components().as_path().display().to_string()
}

/// Reads all that a run's figures come from.
///
/// `grading_prefix` chooses an earlier grading by the start of its digest.
pub fn evidence<'a>(
    run: &'a RunDir,
    grading_prefix: Option<&str>,
) -> Result<Evidence<'a>, InputError> {
    let read_scores = || {
        let grading = stored_grading(run, grading_prefix)?;
        let rulings = stored_rulings(run, grading.as_ref().map(|(_, grading)| grading))?;
        Ok::<_, InputError>((grading, rulings, run.judge_charges()?, run.measures()?))
    };
    // Every seal depends on the lock, so a run whose lock was edited has no valid grades. Its
    // ledger can still be reported.
    let (scores, damage) = match read_scores() {
        Ok(scores) => (scores, None),
        Err(error) if grading_prefix.is_none() => (Default::default(), Some(error.to_string())),
        Err(error) => return Err(error),
    };
    let (grading, rulings, judge_cost, measurements) = scores;
    let mut evidence = Evidence::new(&run.lock, run.shard(), grading);
    let history = run.history(Verification::ParseOnly, |record| {
        evidence.add_record(record)
    })?;
    if let Some(digest) = evidence.grading_entry.as_ref().map(|entry| entry.grading) {
        run.each_grade(digest, Verification::ParseOnly, |graded| {
            if history.confirm(&graded).is_ok() {
                evidence.add_grade(&graded, &rulings);
            }
        })?;
        let gradings = run.gradings()?;
        evidence.is_regraded = gradings
            .first()
            .is_some_and(|first| first.grading != digest);
    }
    evidence.judge_charges_usd = judge_cost;
    evidence.grades_error = damage;
    evidence.add_history(history);
    for measurement in measurements {
        evidence.add_measurement(measurement);
    }
    Ok(evidence)
}
