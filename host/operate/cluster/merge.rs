//! Joining the shards of a run. What the result holds already is never added again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::FORMAT;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::text::some_of;
use crate::ledger::{
    AttemptGrades, GradingEntry, History, Measurement, Record, RulingRecord, RunDir, Split,
    Verification,
};
use crate::run::verify::verify;

/// The records of one file of the ledger, by their digests, and which run has the most of them.
struct Longest<'a> {
    run: &'a RunDir,
    records: Vec<Digest>,
}

/// Nothing is written unless all the runs fit together.
pub fn merge(paths: &[PathBuf], out: &Path) -> Result<RunDir> {
    let is_out = |path: &&PathBuf| {
        path.canonicalize()
            .is_ok_and(|path| out.canonicalize().is_ok_and(|out| out == path))
    };
    let distinct: BTreeMap<_, _> = paths
        .iter()
        .filter(|path| !is_out(path))
        .map(|path| (path.canonicalize().unwrap_or(path.clone()), path))
        .collect();
    // Claimed, so that a shard that is still being written is refused.
    let inputs = distinct
        .into_values()
        .map(|path| RunDir::reopen(path))
        .collect::<Result<Vec<_>>>()?;
    let earlier = RunDir::open(out)
        .is_ok()
        .then(|| RunDir::reopen(out))
        .transpose()?;
    let all: Vec<_> = earlier.iter().chain(&inputs).collect();
    let first = all
        .first()
        .ok_or_else(|| InputError::in_file(out, "not a run directory"))?;
    let of = fit(&all)?;
    let gradings = gradings(&inputs)?;
    let ledgers = longest(&all)?;
    let mut history = History::new(&first.lock);
    for (number, Longest { run, .. }) in &ledgers {
        let (path, mut fault) = (run.ledger_path(*number), Ok(()));
        run.each(&path, |record: Record| {
            fault = fault.clone().and_then(|()| history.apply(&record))
        })?;
        fault.map_err(|why| {
            InputError::in_file(
                path,
                format!("it does not fit with the other shards, as {why}"),
            )
        })?;
    }
    let sources: Vec<_> = ledgers
        .iter()
        .filter_map(|(number, longest)| {
            Some((
                *number,
                inputs.iter().find(|run| run.path == longest.run.path)?,
            ))
        })
        .collect();
    let lock = first.lock.clone();
    drop(ledgers);
    let mut merged = earlier.map_or_else(|| RunDir::claim(out, Some(&lock)), Ok)?;
    merged.split_as(Split {
        format: FORMAT,
        of,
        shard: None,
    })?;
    inputs.iter().try_for_each(|run| merged.copy_outputs(run))?;
    for (number, run) in sources {
        let mut held = 0;
        merged.each(&merged.ledger_path(number), |_: Record| held += 1)?;
        let mut new = (0..).map(|position| position >= held);
        copy(
            run,
            &merged,
            |run| run.ledger_path(number),
            |_: &Record| new.next() == Some(true),
        )?;
    }
    if let Some(entry) = gradings {
        join(
            &inputs,
            &merged,
            |run| run.grades_path(entry.grading),
            |graded: &AttemptGrades| graded.attempt.clone(),
        )?;
        if merged.gradings()?.is_empty() {
            merged.append_to(merged.gradings_path())?.commit(&entry)?;
        }
    }
    join(
        &inputs,
        &merged,
        RunDir::rulings_path,
        |ruled: &RulingRecord| Digest::of_json(ruled),
    )?;
    join(
        &inputs,
        &merged,
        RunDir::measures_path,
        |measured: &Measurement| Digest::of_json(measured),
    )?;
    merged.history(Verification::Seals, |_| {})?;
    Ok(merged)
}

/// The number of shards, if these are intact parts of one run.
fn fit(runs: &[&RunDir]) -> Result<u32, InputError> {
    let count = |run: &RunDir| {
        run.split
            .map(|split| split.of)
            .ok_or_else(|| InputError::in_file(&run.path, "is a whole run, not a shard"))
    };
    for run in runs {
        let (unlike, differences) = (
            |what| {
                InputError::in_file(
                    &run.path,
                    format!(
                        "is not a shard of the run in {}: {what}",
                        runs[0].path.display()
                    ),
                )
            },
            runs[0].lock.differences(&run.lock),
        );
        if !differences.is_empty() {
            return Err(unlike(format!(
                "its lock differs in {}",
                some_of(differences)
            )));
        }
        if count(run)? != count(runs[0])? {
            return Err(unlike(format!(
                "it is one of {}, not of {}",
                count(run)?,
                count(runs[0])?
            )));
        }
        if let Some(fault) = verify(run, None)
            .into_iter()
            .find(|fault| fault.code != "ceiling")
        {
            return Err(InputError::new(fault.message));
        }
    }
    count(runs[0])
}

/// The grading that all the runs report, if any has begun.
fn gradings(runs: &[RunDir]) -> Result<Option<GradingEntry>, InputError> {
    let mut shared: Option<GradingEntry> = None;
    for run in runs {
        let Some(own) = run.gradings()?.pop() else {
            continue;
        };
        let shared = shared.get_or_insert(own.clone());
        if shared.grading != own.grading {
            return Err(InputError::in_file(
                &run.path,
                "is graded otherwise than the other shards",
            )
            .hint("`evalbox regrade` each of them"));
        }
        shared.unblinded.extend(own.unblinded);
    }
    Ok(shared)
}

/// Two copies of a shard fit if one has gone on from the other.
fn longest<'a>(runs: &[&'a RunDir]) -> Result<BTreeMap<u32, Longest<'a>>, InputError> {
    let mut all: BTreeMap<u32, Longest> = BTreeMap::new();
    for run in runs {
        for number in run.ledgers()? {
            let mut records = Vec::new();
            run.each(&run.ledger_path(number), |record: Record| {
                records.push(Digest::of_json(&record))
            })?;
            match all.get(&number) {
                Some(known) if known.records.starts_with(&records) => {}
                Some(known) if !records.starts_with(&known.records) => {
                    return Err(InputError::in_file(
                        &run.path,
                        format!(
                            "holds another try at shard {number} than {} does",
                            known.run.path.display()
                        ),
                    ));
                }
                _ => drop(all.insert(number, Longest { run, records })),
            }
        }
    }
    Ok(all)
}

/// Seals anew in `to` those records of `from`'s file that are wanted.
fn copy<T: Serialize + DeserializeOwned>(
    from: &RunDir,
    to: &RunDir,
    file: impl Fn(&RunDir) -> PathBuf,
    mut is_wanted: impl FnMut(&T) -> bool,
) -> Result<()> {
    if !file(from).exists() {
        return Ok(());
    }
    let (mut appender, mut written) = (to.append_to(file(to))?, Ok(()));
    from.each(&file(from), |record: T| {
        if written.is_ok() && is_wanted(&record) {
            written = appender.append(&record);
        }
    })?;
    written.and_then(|()| appender.sync())
}

/// Adds to `to`'s file each record of the others' whose key it lacks.
fn join<T: Serialize + DeserializeOwned, K: Ord>(
    runs: &[RunDir],
    to: &RunDir,
    file: impl Fn(&RunDir) -> PathBuf,
    key: impl Fn(&T) -> K,
) -> Result<()> {
    let mut held = BTreeSet::new();
    to.each(&file(to), |record| _ = held.insert(key(&record)))?;
    runs.iter()
        .try_for_each(|run| copy(run, to, &file, |record| held.insert(key(record))))
}
