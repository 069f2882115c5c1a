//! Runs measures on a run's stored work. No executor is started, so this can be done at any time.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::cases::LoadedCases;
use super::stored::stored_work;
use crate::base::cache::Cache;
use crate::base::digest::Digest;
use crate::base::parallel::in_order;
use crate::base::text::head;
use crate::base::toml_file::read_path;
use crate::corpus::tree::MAX_FILE_BYTES;
use crate::corpus::{CaseId, StratumId};
use crate::isolate::wasm::{BadGuest, Host, Measure, measuring};
use crate::ledger::{
    AttemptId, AttemptStatus, Better, Measurement, Number, RunDir, TurnKind, Verification,
};

const MAX_NUMBERS: usize = 100;
const MAX_NAME_BYTES: usize = 100;

/// What came of running the measures.
#[derive(Debug, Default, Serialize)]
pub struct MeasureSummary {
    /// How many measurements were made. There is one for each attempt and measure.
    pub measured: usize,
    pub failures: Vec<String>,
}

/// A compiled measure.
struct LoadedMeasure {
    /// The file's name without its extension. Its numbers are stored under this name.
    source: String,
    digest: Digest,
    component: Measure,
}

/// A measurement that is yet to be made.
struct Pending<'a> {
    attempt: AttemptId,
    /// The digest of the attempt's stored work.
    work: Digest,
    measure: &'a LoadedMeasure,
}

/// The result of a measure breaks the rules in `wit/measure.wit`.
#[derive(Debug, thiserror::Error)]
#[error(
    "it gave too many numbers, a name twice, a name that is empty or too long, or a value that is not finite"
)]
struct InvalidNumbers;

/// Applies the components in `files` to every completed task. With no files, each stratum's own
/// measures are applied to its tasks. A measurement that has succeeded before is not made again.
pub fn measure(
    run: &RunDir,
    loaded: &LoadedCases,
    files: &[PathBuf],
    jobs: usize,
) -> Result<MeasureSummary> {
    let measures = load_measures(loaded, files)?;
    let mut taken = MeasureSummary::default();
    if measures.values().all(Vec::is_empty) {
        return Ok(taken);
    }
    let pending = pending_measurements(run, loaded, &measures)?;
    tracing::info!(measurements = pending.len(), "running the measures");
    let mut file = run.append_to(run.measures_path())?;
    let take = |pending: &Pending| take_measurement(run, loaded, pending);
    in_order(&pending, jobs, take, |measurement| {
        let measurement = measurement?;
        taken.measured += 1;
        if let Some(why) = &measurement.error {
            let AttemptId { case, repeat } = &measurement.attempt;
            let source = &measurement.source;
            taken
                .failures
                .push(format!("{source} on {case} #{repeat}: {why}"));
        }
        file.append(&measurement)
    })?;
    Ok(taken)
}

/// Checks that the strata's measures can be loaded, so that a run can refuse them before it spends.
pub fn check(loaded: &LoadedCases) -> Result<()> {
    load_measures(loaded, &[])?;
    Ok(())
}

/// The measures for each stratum: those in `files`, or if there are none, its own.
fn load_measures(
    loaded: &LoadedCases,
    files: &[PathBuf],
) -> Result<BTreeMap<StratumId, Vec<LoadedMeasure>>> {
    let host = Host::new(Cache::open()?)?;
    let corpus = &loaded.corpus;
    let compile = |path: &Path, wasm: Vec<u8>| {
        anyhow::Ok(LoadedMeasure {
            source: path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            digest: Digest::of(&wasm),
            component: host.measure(&wasm).map_err(BadGuest::in_file(path))?,
        })
    };
    let mut by_stratum = BTreeMap::new();
    for id in loaded.strata.keys() {
        let mut measures = Vec::new();
        for path in files {
            measures.push(compile(path, read_path(path, MAX_FILE_BYTES)?)?);
        }
        if files.is_empty()
            && let Some(stratum) = corpus.manifest.strata.get(id)
        {
            for name in &stratum.measures {
                measures.push(compile(&corpus.path.join(name), corpus.read(name)?)?);
            }
        }
        by_stratum.insert(id.clone(), measures);
    }
    Ok(by_stratum)
}

fn pending_measurements<'a>(
    run: &RunDir,
    loaded: &LoadedCases,
    measures: &'a BTreeMap<StratumId, Vec<LoadedMeasure>>,
) -> Result<Vec<Pending<'a>>> {
    let done: BTreeSet<_> = run
        .measures()?
        .into_iter()
        .filter(|old| old.error.is_none())
        .map(|old| (old.attempt, old.source, old.digest))
        .collect();
    let mut pending = Vec::new();
    for (attempt, case, slot) in run
        .history(Verification::ParseOnly, |_| {})?
        .attempt_states()
    {
        let (Some(AttemptStatus::Completed), Some(work)) = (slot.result(), slot.answer) else {
            continue;
        };
        if case.expected.is_review() || !loaded.cases.contains_key(&attempt.case) {
            continue;
        }
        for measure in &measures[&case.stratum] {
            if !done.contains(&(attempt.clone(), measure.source.clone(), measure.digest)) {
                pending.push(Pending {
                    attempt: attempt.clone(),
                    work,
                    measure,
                });
            }
        }
    }
    Ok(pending)
}

/// Runs one measure on one attempt. If the measure fails, the record says so in its `error`.
fn take_measurement(run: &RunDir, loaded: &LoadedCases, pending: &Pending) -> Result<Measurement> {
    let input = measure_input(run, loaded, &pending.attempt.case, pending.work)?;
    let (numbers, error) = match pending.measure.component.take(&input).map(validate) {
        Ok(Ok(numbers)) => (numbers, None),
        Ok(Err(invalid)) => (Vec::new(), Some(invalid.to_string())),
        Err(failure) => (Vec::new(), Some(head(&failure, 500))),
    };
    Ok(Measurement {
        attempt: pending.attempt.clone(),
        source: pending.measure.source.clone(),
        digest: pending.measure.digest,
        numbers,
        judgements: Vec::new(),
        error,
    })
}

/// An attempt as a measure is shown it.
fn measure_input(
    run: &RunDir,
    loaded: &LoadedCases,
    id: &CaseId,
    work: Digest,
) -> Result<measuring::Attempt> {
    let (payload, case) = loaded.load(id)?;
    let (work, tree) = stored_work(run, work, &case)?;
    let turns = work.transcript.into_iter().map(|turn| measuring::Turn {
        kind: match turn.kind {
            TurnKind::Question => measuring::TurnKind::Question,
            TurnKind::Reply => measuring::TurnKind::Reply,
            TurnKind::Answer => measuring::TurnKind::Answer,
            TurnKind::Amendment => measuring::TurnKind::Amendment,
            TurnKind::Agreement => measuring::TurnKind::Agreement,
            TurnKind::Approval => measuring::TurnKind::Approval,
        },
        text: turn.text,
        changed: turn.changed.iter().map(ToString::to_string).collect(),
    });
    Ok(measuring::Attempt {
        goal: payload.request.goal,
        transcript: turns.collect(),
        diff: run.text(work.diff)?,
        files: tree
            .iter()
            .map(|(path, entry)| measuring::File {
                path: path.to_string(),
                bytes: entry.load().into(),
            })
            .collect(),
        left_out: work.left_out.keys().map(ToString::to_string).collect(),
    })
}

/// Checks a measure's result, and converts it to its stored form.
fn validate(numbers: Vec<measuring::Number>) -> Result<Vec<Number>, InvalidNumbers> {
    let names: BTreeSet<_> = numbers.iter().map(|number| &number.name).collect();
    let has_repeated_name = names.len() < numbers.len();
    let is_valid = |number: &measuring::Number| {
        number.value.abs() < 1e300 && (1..=MAX_NAME_BYTES).contains(&number.name.len())
    };
    if numbers.len() > MAX_NUMBERS || has_repeated_name || !numbers.iter().all(is_valid) {
        return Err(InvalidNumbers);
    }
    let better = |direction| match direction {
        measuring::Direction::Up => Better::Higher,
        measuring::Direction::Down => Better::Lower,
        measuring::Direction::Neither => Better::Neither,
    };
    Ok(numbers
        .into_iter()
        .map(|number| Number {
            name: number.name,
            value: number.value,
            better: better(number.better),
        })
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ill_formed_result_is_no_measure() {
        let accepts = |numbers: &[(&str, f64)]| {
            let numbers = numbers.iter().map(|(name, value)| measuring::Number {
                name: name.to_string(),
                value: *value,
                better: measuring::Direction::Down,
            });
            validate(numbers.collect()).is_ok()
        };
        assert!(accepts(&[("a", 1.0), ("b", -2.0)]));
        assert!(!accepts(&[("a", 1.0), ("a", 2.0)]));
        assert!(!accepts(&[("a", f64::NAN)]));
        assert!(!accepts(&[("", 1.0)]));
    }
}
