//! Joins the shards of a run. A record that the result already holds is never added again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::{debug, info};

use crate::base::FORMAT;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::text::list_first_few;
use crate::ledger::lock::Lock;
use crate::ledger::{
    AttemptGrades, GradingEntry, History, Measurement, Record, RulingRecord, RunDir, Split,
    Verification,
};
use crate::run::verify::{ViolationCode, check_records};

/// One run's copy of a shard's ledger.
struct LedgerCopy<'a> {
    run: &'a RunDir,
    /// The digest of each record, in order.
    records: Vec<Digest>,
}

/// Merges the runs in `paths` into `out`, which may hold an earlier merge.
///
/// Nothing is written unless all the runs fit together.
pub fn merge_runs(paths: &[PathBuf], out: &Path) -> Result<RunDir> {
    let inputs = open_inputs(paths, out)?;
    info!(runs = inputs.len(), ?out, "merging shards");
    let earlier = match RunDir::open(out) {
        Ok(run) if !has_only_lock_of(&run, &inputs)? => Some(RunDir::reopen(out)?),
        _ => None,
    };
    let all: Vec<_> = earlier.iter().chain(&inputs).collect();
    let Some(first) = all.first() else {
        return Err(InputError::in_file(out, "not a run directory").into());
    };
    let lock = first.lock.clone();
    let shard_count = check_same_run(&all)?;
    let grading = shared_grading(&inputs)?;
    let ledgers = longest_ledgers(&all)?;
    check_ledgers_fit(&lock, &ledgers)?;
    // Where the earlier merge has the longest copy of a ledger, there is nothing to add.
    let mut sources = Vec::new();
    for (number, longest) in ledgers {
        if let Some(input) = inputs.iter().find(|run| run.path == longest.run.path) {
            sources.push((number, input));
        }
    }

    let mut merged = match earlier {
        Some(earlier) => earlier,
        None => RunDir::claim(out, Some(&lock))?,
    };
    merged.split_as(Split {
        format: FORMAT,
        of: shard_count,
        shard: None,
    })?;
    for input in &inputs {
        merged.copy_outputs(input)?;
    }
    for (number, source) in sources {
        extend_ledger(source, &merged, number)?;
    }
    merge_scores(&inputs, &merged, grading)?;
    merged.history(Verification::Seals, |_| {})?;
    Ok(merged)
}

/// Whether `run` holds the inputs' lock and nothing else, as it does if a merge was killed early.
fn has_only_lock_of(run: &RunDir, inputs: &[RunDir]) -> Result<bool> {
    let has_same_lock = |input: &RunDir| input.lock.differences(&run.lock).is_empty();
    Ok(run.split.is_none() && run.ledgers()?.is_empty() && inputs.iter().any(has_same_lock))
}

/// Opens each distinct run other than `out`. Each is claimed, so a shard that is still being
/// written is refused.
fn open_inputs(paths: &[PathBuf], out: &Path) -> Result<Vec<RunDir>> {
    let real_out = out.canonicalize().ok();
    let mut distinct = BTreeMap::new();
    for path in paths {
        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
        if real_out.as_ref() != Some(&real) {
            distinct.insert(real, path);
        }
    }
    distinct
        .into_values()
        .map(|path| RunDir::reopen(path))
        .collect()
}

/// Checks that `runs` are intact parts of one run, and returns how many shards that run has.
fn check_same_run(runs: &[&RunDir]) -> Result<u32, InputError> {
    let first = runs[0];
    for run in runs {
        let mismatch = |what: String| {
            let message = format!(
                "is not a shard of the run in {}: {what}",
                first.path.display()
            );
            InputError::in_file(&run.path, message)
        };
        let differences = first.lock.differences(&run.lock);
        if !differences.is_empty() {
            return Err(mismatch(format!(
                "its lock differs in {}",
                list_first_few(differences)
            )));
        }
        let found = shard_count(run)?;
        let expected = shard_count(first)?;
        if found != expected {
            return Err(mismatch(format!("it is one of {found}, not of {expected}")));
        }
        // A shard that broke its ceiling is still intact.
        for violation in check_records(run, None) {
            if violation.code != ViolationCode::Ceiling {
                return Err(InputError::new(violation.message));
            }
        }
    }
    shard_count(first)
}

fn shard_count(run: &RunDir) -> Result<u32, InputError> {
    match run.split {
        Some(split) => Ok(split.of),
        None => Err(InputError::in_file(
            &run.path,
            "is a whole run, not a shard",
        )),
    }
}

/// The latest grading, which all the runs must share, or `None` if no run has one yet.
fn shared_grading(runs: &[RunDir]) -> Result<Option<GradingEntry>, InputError> {
    let mut shared: Option<GradingEntry> = None;
    for run in runs {
        let Some(own) = run.gradings()?.pop() else {
            continue;
        };
        let shared = shared.get_or_insert(own.clone());
        if shared.grading != own.grading {
            let error = InputError::in_file(&run.path, "is graded otherwise than the other shards");
            return Err(error.hint("`evalbox regrade` each of them"));
        }
        shared
            .cases_with_copied_formulations
            .extend(own.cases_with_copied_formulations);
    }
    Ok(shared)
}

/// Finds the longest copy of each shard's ledger. Every other copy must be a prefix of it.
fn longest_ledgers<'a>(runs: &[&'a RunDir]) -> Result<BTreeMap<u32, LedgerCopy<'a>>, InputError> {
    let mut longest: BTreeMap<u32, LedgerCopy> = BTreeMap::new();
    for run in runs {
        for number in run.ledgers()? {
            let mut records = Vec::new();
            run.for_each_record(&run.ledger_path(number), |record: Record| {
                records.push(Digest::of_json(&record));
            })?;
            if let Some(known) = longest.get(&number) {
                if known.records.starts_with(&records) {
                    continue;
                }
                if !records.starts_with(&known.records) {
                    let other = known.run.path.display();
                    let message = format!("holds another try at shard {number} than {other} does");
                    return Err(InputError::in_file(&run.path, message));
                }
            }
            longest.insert(number, LedgerCopy { run, records });
        }
    }
    Ok(longest)
}

/// Checks that the ledgers, one after another, make a valid history.
fn check_ledgers_fit(lock: &Lock, ledgers: &BTreeMap<u32, LedgerCopy>) -> Result<(), InputError> {
    let mut history = History::new(lock);
    for (number, LedgerCopy { run, .. }) in ledgers {
        let path = run.ledger_path(*number);
        let mut applied = Ok(());
        run.for_each_record(&path, |record: Record| {
            if applied.is_ok() {
                applied = history.apply(&record);
            }
        })?;
        if let Err(why) = applied {
            let message = format!("it does not fit with the other shards, as {why}");
            return Err(InputError::in_file(path, message));
        }
    }
    Ok(())
}

/// Appends to a shard's ledger in `to` the records that follow it in the longer copy in `from`.
fn extend_ledger(from: &RunDir, to: &RunDir, number: u32) -> Result<()> {
    let mut held = 0;
    to.for_each_record(&to.ledger_path(number), |_: Record| held += 1)?;
    debug!(shard = number, held, from = ?from.path, "copying a ledger");
    let mut position = 0;
    let is_new = |_: &Record| {
        position += 1;
        position > held
    };
    copy_records(from, to, |run| run.ledger_path(number), is_new)
}

/// Adds the inputs' grades, rulings and measurements to `merged`.
fn merge_scores(inputs: &[RunDir], merged: &RunDir, grading: Option<GradingEntry>) -> Result<()> {
    if let Some(entry) = grading {
        let grades_path = |run: &RunDir| run.grades_path(entry.grading);
        // A grade may follow the record of an error.
        let attempt = |graded: &AttemptGrades| (graded.attempt.clone(), graded.error.is_some());
        add_missing(inputs, merged, grades_path, attempt)?;
        if merged.gradings()?.is_empty() {
            merged.append_to(merged.gradings_path())?.commit(&entry)?;
        }
    }
    add_missing(
        inputs,
        merged,
        RunDir::rulings_path,
        |ruling: &RulingRecord| Digest::of_json(ruling),
    )?;
    add_missing(
        inputs,
        merged,
        RunDir::measures_path,
        |measurement: &Measurement| Digest::of_json(measurement),
    )
}

/// Adds to a file of `to` each record of the same file in `inputs` whose key it does not have yet.
fn add_missing<T: Serialize + DeserializeOwned, K: Ord>(
    inputs: &[RunDir],
    to: &RunDir,
    file: impl Fn(&RunDir) -> PathBuf,
    key: impl Fn(&T) -> K,
) -> Result<()> {
    let mut held = BTreeSet::new();
    to.for_each_record(&file(to), |record| {
        held.insert(key(&record));
    })?;
    for input in inputs {
        copy_records(input, to, &file, |record| held.insert(key(record)))?;
    }
    Ok(())
}

/// Appends the wanted records of a file of `from` to the same file of `to`, with new seals.
fn copy_records<T: Serialize + DeserializeOwned>(
    from: &RunDir,
    to: &RunDir,
    file: impl Fn(&RunDir) -> PathBuf,
    mut is_wanted: impl FnMut(&T) -> bool,
) -> Result<()> {
    if !file(from).exists() {
        return Ok(());
    }
    let mut appender = to.append_to(file(to))?;
    let mut written = Ok(());
    from.for_each_record(&file(from), |record: T| {
        if written.is_ok() && is_wanted(&record) {
            written = appender.append(&record);
        }
    })?;
    written?;
    appender.sync()
}
