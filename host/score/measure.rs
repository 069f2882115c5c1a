//! Running measures on a run's stored work. No executor starts, so they can be run at any time.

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
use crate::corpus::CaseId;
use crate::corpus::StratumId;
use crate::corpus::tree::MAX_FILE_BYTES;
use crate::isolate::wasm::{BadGuest, Host, Measure, measuring};
use crate::ledger::{
    AttemptId, AttemptStatus, Better, Measurement, Number, RunDir, TurnKind, Verification,
};

const MAX_NUMBERS: usize = 100;
const MAX_NAME_BYTES: usize = 100;

#[derive(Debug, Default, Serialize)]
pub struct Taken {
    /// Attempt × measure. What a measure has already given on an attempt is not taken again.
    pub measured: usize,
    pub failures: Vec<String>,
}

struct Loaded {
    /// The file's name, less its extension.
    source: String,
    digest: Digest,
    component: Measure,
}

/// Applies the components in `files` to every task, or with none, each stratum's own to its tasks.
pub fn measure(
    run: &RunDir,
    material: &LoadedCases,
    files: &[PathBuf],
    jobs: usize,
) -> Result<Taken> {
    let measures = load(material, files)?;
    let (mut taken, mut due) = (Taken::default(), Vec::new());
    if measures.values().all(Vec::is_empty) {
        return Ok(taken);
    }
    let done: BTreeSet<_> = run
        .measures()?
        .into_iter()
        .filter(|old| old.error.is_none())
        .map(|old| (old.attempt, old.source, old.digest))
        .collect();
    for (attempt, case, slot) in run.history(Verification::Form, |_| {})?.slots() {
        let is_due = case.expected.is_task()
            && slot.result() == Some(AttemptStatus::Completed)
            && material.cases.contains_key(&attempt.case);
        let Some(work) = slot.stdout.filter(|_| is_due) else {
            continue;
        };
        let new = measures[&case.stratum].iter().filter(|measure| {
            !done.contains(&(attempt.clone(), measure.source.clone(), measure.digest))
        });
        due.extend(new.map(|measure| (attempt.clone(), work, measure)));
    }
    let mut file = run.append_to(run.measures_path())?;
    let take = |(attempt, work, measure): &(AttemptId, Digest, &Loaded)| {
        let numbers = measure
            .component
            .take(&input(run, material, &attempt.case, *work)?)
            .and_then(checked);
        anyhow::Ok(Measurement {
            attempt: attempt.clone(),
            source: measure.source.clone(),
            digest: measure.digest,
            error: numbers.as_ref().err().map(|why| head(why, 500)),
            numbers: numbers.unwrap_or_default(),
        })
    };
    in_order(&due, jobs, take, |measured| {
        let measured = measured?;
        taken.measured += 1;
        taken.failures.extend(measured.error.iter().map(|why| {
            format!(
                "{} on {} #{}: {why}",
                measured.source, measured.attempt.case, measured.attempt.repeat
            )
        }));
        file.append(&measured)
    })?;
    Ok(taken)
}

/// Refuses a stratum's measure that is not one, before a run spends anything.
pub fn check(material: &LoadedCases) -> Result<()> {
    load(material, &[]).map(drop)
}

/// By stratum.
fn load(material: &LoadedCases, files: &[PathBuf]) -> Result<BTreeMap<StratumId, Vec<Loaded>>> {
    let (host, corpus) = (Host::new(Cache::open()?)?, &material.corpus);
    let loaded = |path: &Path, wasm: Vec<u8>| {
        anyhow::Ok(Loaded {
            source: path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            digest: Digest::of(&wasm),
            component: host.measure(&wasm).map_err(BadGuest::in_file(path))?,
        })
    };
    let of_stratum = |id: &StratumId| {
        let own = corpus
            .manifest
            .strata
            .get(id)
            .into_iter()
            .flat_map(|stratum| &stratum.measures)
            .filter(|_| files.is_empty());
        let own = own.map(|name| loaded(&corpus.path.join(name), corpus.read(name)?));
        let given = files
            .iter()
            .map(|path| loaded(path, read_path(path, MAX_FILE_BYTES)?));
        Ok((id.clone(), own.chain(given).collect::<Result<_>>()?))
    };
    material.strata.keys().map(of_stratum).collect()
}

fn input(
    run: &RunDir,
    material: &LoadedCases,
    id: &CaseId,
    work: Digest,
) -> Result<measuring::Attempt> {
    let (payload, case) = material.load(id)?;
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
                bytes: entry.bytes().to_vec(),
            })
            .collect(),
        left_out: work.left_out.keys().map(ToString::to_string).collect(),
    })
}

/// Holds a measure to what `wit/measure.wit` asks of its result.
fn checked(numbers: Vec<measuring::Number>) -> Result<Vec<Number>, String> {
    let names: BTreeSet<_> = numbers.iter().map(|number| &number.name).collect();
    let is_sound = |number: &measuring::Number| {
        number.value.abs() < 1e300 && (1..=MAX_NAME_BYTES).contains(&number.name.len())
    };
    if numbers.len() > MAX_NUMBERS.min(names.len()) || !numbers.iter().all(is_sound) {
        return Err("it gave too many numbers, a name twice, a name that is empty or too long, or a value that is not finite".into());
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
            checked(numbers.collect()).is_ok()
        };
        assert!(accepts(&[("a", 1.0), ("b", -2.0)]));
        assert!(
            !accepts(&[("a", 1.0), ("a", 2.0)])
                && !accepts(&[("a", f64::NAN)])
                && !accepts(&[("", 1.0)])
        );
    }
}
