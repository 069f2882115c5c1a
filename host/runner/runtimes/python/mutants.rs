//! Runs a Python oracle on many mutants, each in a copy of an instance that has loaded the suite.
//!
//! `evalbox_runner/mutants.py` decides when to make each copy. A copy is a fork of the whole process,
//! which is safe only if no other thread holds a lock. So the work is done by a second evalbox,
//! which runs nothing else.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, WaitOptions, set_parent_process_death_signal, waitpid};
use serde::{Deserialize, Serialize};

use super::super::error::split;
use super::super::{Job, RunError, Runtimes, receipt};
use super::request::{Mutation, Request};
use super::{Python, RECIPE, trial_of};
use crate::base::cache::{Cache, Kind};
use crate::base::digest::Digest;
use crate::base::parallel::try_map;
use crate::base::scratch::ScratchDir;
use crate::base::stopwatch;
use crate::corpus::TreePath;
use crate::corpus::limits::{Limit, Limits};
use crate::corpus::oracle_spec::Runtime;
use crate::corpus::tree::Tree;
use crate::isolate::wasm::{
    CheckStatus, End, Fork, Grants, GuestMeter, Host, Journal, Mutating, Record,
};
use crate::runner::trial::Trial;

/// The hidden subcommand that runs [`run_mutant_batch`].
pub const RUN_MUTANTS: &str = "__run-mutants";
/// A batch runs the suite twice without a mutant, so a smaller one is not worth a job of its own.
const LEAST_BATCH: usize = 16;
/// The files in a batch's folder.
const BATCH: &str = "batch";
const RESULTS: &str = "results";
const ANSWER: &str = "answer";

/// A mutant that changes a single file.
#[derive(Clone, Serialize, Deserialize)]
pub struct FileMutant {
    pub path: TreePath,
    /// The bytes of the file that it replaces.
    pub range: Range<usize>,
    pub replacement: Vec<u8>,
    /// The line on which the change starts, if it lies within one statement.
    pub line: Option<usize>,
}

/// A mutant may use `extra_fuel`, plus `slowdown` times what the same work takes without it.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub slowdown: u64,
    pub extra_fuel: u64,
}

/// What one second evalbox is to do.
#[derive(Serialize, Deserialize)]
struct Batch {
    guest: Digest,
    tree: Tree,
    site: Tree,
    args: Vec<String>,
    env: Vec<(String, String)>,
    seed: u64,
    limits: Limits,
    has_command: bool,
    mutants: Vec<FileMutant>,
}

#[derive(Serialize, Deserialize)]
enum MutantTrial {
    Whole(Trial),
    /// It has only the checks that ran and did not pass.
    Part(Trial),
}

impl MutantTrial {
    /// `reference` is the trial without a mutant.
    fn completed(self, reference: &Trial) -> Trial {
        let trial = match self {
            Self::Whole(trial) => trial,
            Self::Part(mut trial) => {
                let known = BTreeSet::from_iter(trial.checks.iter().map(|one| one.name.clone()));
                let all = reference.checks.iter().chain(&reference.unlisted);
                let others = all.filter(|check| !known.contains(&check.name));
                trial.checks.extend(others.cloned());
                trial
            }
        };
        trial.with_inferred_error()
    }
}

impl Runtimes {
    /// The trial of each mutant of the job's tree, or `None` for one that must be run as a job of
    /// its own. `reference` is the job's own trial. A trial ends at the first listed test that fails.
    pub fn run_mutants(
        &self,
        job: &Job,
        reference: &Trial,
        mutants: &[FileMutant],
        allowance: Allowance,
    ) -> Result<Vec<Option<Trial>>> {
        let mut trials = vec![None; mutants.len()];
        if job.spec.runtime != Runtime::Python || mutants.is_empty() {
            return Ok(trials);
        }
        let request = split(self.python_request(job))?.ok();
        let Some(request) = request.filter(Request::runs_pytest) else {
            return Ok(trials);
        };
        // A change to a file that the install step reads may change what is installed.
        let is_loaded_only = |place: &usize| {
            let path = mutants[*place].path.as_str();
            path.ends_with(".py") && !request.install_inputs.contains(path)
        };
        let places = Vec::from_iter((0..mutants.len()).filter(is_loaded_only));
        let count = places.len().div_ceil(LEAST_BATCH).min(self.settings.jobs);
        let share = |first| Vec::from_iter(places.iter().copied().skip(first).step_by(count));
        let shares = Vec::from_iter((0..count).map(share));
        let results = try_map(&shares, self.settings.jobs, |share| {
            let mutants = share.iter().map(|&place| mutants[place].clone()).collect();
            self.run_share(job, &request, mutants, allowance)
        })?;
        for (place, result) in shares
            .concat()
            .into_iter()
            .zip(results.into_iter().flatten())
        {
            trials[place] = result.map(|result| result.completed(reference));
        }
        Ok(trials)
    }

    fn run_share(
        &self,
        job: &Job,
        request: &Request,
        mutants: Vec<FileMutant>,
        allowance: Allowance,
    ) -> Result<Vec<Option<MutantTrial>>> {
        let places = mutants.iter().map(|one| (one.path.as_str(), one.line));
        let grants = request.grants(Some(&Mutation {
            mutants: places.collect(),
            listed: job.spec.listed_tests().collect(),
            slowdown: allowance.slowdown,
            extra_fuel: allowance.extra_fuel,
        }));
        let key = Digest::of_json(&(receipt(job.spec, *RECIPE, &grants), &mutants));
        if self.settings.use_cache
            && job.use_cache
            && let Some(results) = self.cache.get_value(Kind::Outcomes, key)
        {
            return Ok(results);
        }
        let batch = Batch {
            guest: self.python().map_err(RunError::into_anyhow)?.digest,
            tree: grants.tree,
            site: grants.site,
            args: grants.args,
            env: grants.env,
            seed: grants.seed,
            limits: request.limits,
            has_command: request.has_command(),
            mutants,
        };
        let _slot = self.slots.take();
        let results = run_elsewhere(&batch, &self.cache).context("cannot run the mutants")?;
        self.cache.put_value(Kind::Outcomes, key, &results)?;
        Ok(results)
    }
}

fn run_elsewhere(batch: &Batch, cache: &Cache) -> Result<Vec<Option<MutantTrial>>> {
    let scratch = ScratchDir::new()?;
    let dir = scratch.path();
    fs::write(dir.join(BATCH), postcard::to_stdvec(batch)?)?;
    fs::write(dir.join(RESULTS), [])?;
    let mut evalbox = Command::new(std::env::current_exe()?);
    evalbox.arg(RUN_MUTANTS).arg(dir).stdin(Stdio::null());
    let output = evalbox.env("EVALBOX_CACHE", cache.root()).output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}: {said}", output.status);

    let mut results = Vec::from_iter(batch.mutants.iter().map(|_| None));
    let bytes = fs::read(dir.join(RESULTS))?;
    let mut rest = &bytes[..];
    while !rest.is_empty() {
        let (mutant, result): (usize, _);
        ((mutant, result), rest) = postcard::take_from_bytes(rest)?;
        results[mutant] = result;
    }
    Ok(results)
}

/// Runs the batch in `dir`, and writes its results there. It never returns unless it fails.
pub fn run_mutant_batch(dir: &Path) -> Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let batch: Batch = postcard::from_bytes(&fs::read(dir.join(BATCH))?)?;
    let cache = Cache::open()?;
    let missing = || anyhow::bail!("the Python runtime vanished from the cache");
    let guest = Host::new(cache.clone())?.load_guest(batch.guest, missing);
    let guest = guest.map_err(|error| error.into_anyhow())?;
    let python = Python::new(guest, batch.guest, cache)?;
    let grants = Grants {
        tree: batch.tree.clone(),
        site: batch.site.clone(),
        args: batch.args.clone(),
        env: batch.env.clone(),
        seed: batch.seed,
    };
    let (limits, has_command) = (batch.limits, batch.has_command);
    let copies = Arc::new(Copies {
        batch,
        dir: dir.to_owned(),
        role: Mutex::new(Role::Original),
    });
    let mut services = python.services(has_command);
    services.mutants = Some(copies.clone());
    let journal = Journal::new(limits.output_bytes());
    let mut meter = GuestMeter::new(limits);
    let end = python
        .guest
        .run(&grants, Some(services), &mut meter, &journal);
    // What any other end means is left to an ordinary run.
    let is_decided = matches!(
        end,
        End::Returned | End::Unloadable(_) | End::Limit(Limit::Fuel | Limit::Memory)
    );
    let trial = || MutantTrial::Whole(trial_of(journal.take(), &end, &limits, has_command));
    copies.exit(is_decided.then(trial))
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Original,
    Copy { mutant: Option<usize> },
}

/// Makes the copies of one instance. They run one at a time, so they can share their files.
struct Copies {
    batch: Batch,
    dir: PathBuf,
    role: Mutex<Role>,
}

impl Copies {
    /// A later result for a mutant replaces an earlier one.
    fn record(&self, mutant: usize, result: Option<MutantTrial>) -> Result<()> {
        let mut file = File::options().append(true).open(self.dir.join(RESULTS))?;
        Ok(file.write_all(&postcard::to_stdvec(&(mutant, result))?)?)
    }

    /// Ends this process, with the result for its mutant if it has one.
    fn exit(&self, result: Option<MutantTrial>) -> Result<()> {
        if let Role::Copy { mutant: Some(own) } = *self.role.lock().unwrap() {
            self.record(own, result)?;
        }
        // SAFETY: it only ends the process. A copy must not run the original's destructors.
        unsafe { libc::_exit(0) }
    }
}

impl Mutating for Copies {
    fn file(&self, mutant: usize) -> Result<(&str, Vec<u8>)> {
        let mutant = self.batch.mutants.get(mutant).context("no such mutant")?;
        let file = self.batch.tree.get(&mutant.path).context("no such file")?;
        let (text, range) = (file.bytes(), &mutant.range);
        let parts = [
            &text[..range.start],
            &mutant.replacement,
            &text[range.end..],
        ];
        Ok((mutant.path.as_str(), parts.concat()))
    }

    fn fork(&self, mutant: Option<usize>) -> Result<Fork> {
        let mut role = self.role.lock().unwrap();
        ensure!(*role == Role::Original, "a copy may not be copied");
        if let Some(mutant) = mutant {
            self.file(mutant)?;
            self.record(mutant, None)?;
        }
        fs::write(self.dir.join(ANSWER), [])?;
        stopwatch::while_stopped(|| {
            // SAFETY: the only other thread is the stopwatch's, and it holds no lock while stopped.
            let child = unsafe { libc::fork() };
            ensure!(child >= 0, std::io::Error::last_os_error());
            if let Some(child) = Pid::from_raw(child) {
                rustix::io::retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()))?;
                return Ok(Fork::Original(fs::read(self.dir.join(ANSWER))?));
            }
            *role = Role::Copy { mutant };
            set_parent_process_death_signal(Some(Signal::KILL))?;
            Ok(Fork::Copy)
        })
    }

    fn leave(&self, answer: &[u8], mut record: Record) -> Result<()> {
        fs::write(self.dir.join(ANSWER), answer)?;
        record.current = None;
        let Batch {
            limits,
            has_command,
            ..
        } = &self.batch;
        let mut trial = trial_of(record, &End::Returned, limits, *has_command);
        trial
            .checks
            .retain(|check| check.status != CheckStatus::Passed);
        self.exit(Some(MutantTrial::Part(trial)))
    }
}
