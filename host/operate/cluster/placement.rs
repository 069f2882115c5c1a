//! Does a job where the user asked: all of it here, one shard of it here, or its shards on Slurm.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::listing::{Listing, ShardCoverage};
use super::merge::merge_runs;
use super::slurm::{Submission, has_job};
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::corpus::{CaseId, Corpus};
use crate::ledger::shard::Shard;
use crate::ledger::{RunDir, write_durably};
use crate::run::{Launcher, LockFile, Plan, RunOutcome, RunRequest};

/// The lock that the shards of a run on Slurm must match. It is made when they are submitted.
const SUBMITTED_LOCK: &str = "submitted.lock";

/// This process's part in a job.
pub enum Placement<'a> {
    /// It does the whole job, or the one shard that the user named.
    Local(Option<Shard>),
    /// It submits the shards to Slurm, and joins their results.
    Submit(Submission<'a>),
    /// Slurm started it to do one shard.
    SlurmTask(Shard),
}

/// What is left to do of a job that gives one row for each case.
pub enum CaseWork {
    /// This process is to do these cases. `parts` says which shard they are, if they are one.
    ToDo {
        ids: Vec<CaseId>,
        parts: Option<ShardCoverage>,
    },
    /// Slurm has done all the cases.
    Done {
        listing: Listing,
        /// The highest exit status of the shards. A shard can fail after it has printed every row.
        worst_status: u8,
    },
}

impl Placement<'_> {
    /// Picks this process's share of the cases, or has Slurm do them all.
    pub fn share_cases(&self, corpus: &Corpus, ids: Vec<CaseId>) -> Result<CaseWork> {
        Ok(match self {
            Self::Local(None) => CaseWork::ToDo { ids, parts: None },
            Self::Local(Some(shard)) | Self::SlurmTask(shard) => {
                let (parts, ids) = ShardCoverage::split(*shard, corpus, ids);
                CaseWork::ToDo {
                    ids,
                    parts: Some(parts),
                }
            }
            Self::Submit(submission) => list_on_slurm(submission)?,
        })
    }

    /// Starts or resumes the run in `out`. Its shards on Slurm are kept beside it, in `OUT.shards`.
    pub fn run(
        &self,
        launcher: &Launcher,
        request: RunRequest,
        frozen: Option<&LockFile>,
        out: &Path,
    ) -> Result<RunOutcome> {
        // `components` drops a trailing slash.
        let shards_dir = out.components().as_path().with_added_extension("shards");
        let mut plan = launcher.prepare(request, frozen, &[out, &shards_dir])?;
        if !matches!(self, Self::Local(_))
            && let Ok(submitted) = LockFile::read(&shards_dir.join(SUBMITTED_LOCK))
        {
            plan.keep_request_of(&submitted.lock);
        }
        match self {
            Self::Local(shard) => launcher.carry_out(&plan, out, *shard),
            Self::SlurmTask(shard) => {
                let submitted = LockFile::read(&shards_dir.join(SUBMITTED_LOCK))?;
                plan.check_matches(&submitted.lock, &submitted.path)?;
                launcher.carry_out(&plan, &shard_dir(&shards_dir, shard.index), Some(*shard))
            }
            Self::Submit(submission) => {
                if let Ok(earlier) = RunDir::open(out) {
                    plan.check_resumes(earlier.lock, launcher.options.amend_ceiling, out)?;
                }
                launcher.judge(&plan, run_on_slurm(submission, &plan, &shards_dir, out)?)
            }
        }
    }
}

fn shard_dir(shards_dir: &Path, index: u32) -> PathBuf {
    shards_dir.join(index.to_string())
}

/// Has Slurm carry out the shards of a run, and merges those that began into `out`.
fn run_on_slurm(
    submission: &Submission,
    plan: &Plan,
    shards_dir: &Path,
    out: &Path,
) -> Result<RunOutcome> {
    let lock_path = shards_dir.join(SUBMITTED_LOCK);
    fs::create_dir_all(shards_dir)
        .and_then(|()| write_durably(&lock_path, &plan.lock.to_bytes()))
        .with_context(|| format!("cannot write {}", lock_path.display()))?;
    let results = submission.run_in(shards_dir)?;
    let begun: Vec<_> = (1..=submission.shards)
        .map(|index| shard_dir(shards_dir, index))
        .filter(|path| RunDir::open(path).is_ok_and(|run| run.split.is_some()))
        .collect();
    ensure!(!begun.is_empty(), "no shard began");
    Ok(RunOutcome {
        run: merge_runs(&begun, out)?,
        has_bad_input: plan.has_bad_input(),
        has_failed_steps: results.has_failures,
    })
}

/// Has Slurm run the shards of a command that prints a listing, and joins their listings.
///
/// The shards' folder is named after the command, so that the same command picks up the array of
/// one that was killed. It is kept only if a shard fails.
fn list_on_slurm(submission: &Submission) -> Result<CaseWork> {
    let arguments = std::env::args_os().skip(1);
    let digest = Digest::of_parts(arguments.map(|argument| argument.into_encoded_bytes()));
    let dir = PathBuf::from(format!("evalbox-shards-{:.12}", digest.to_string()));
    let lock = fs::create_dir_all(&dir)
        .and_then(|()| File::create(dir.join("lock")))
        .with_context(|| format!("cannot write {}", dir.display()))?;
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        return Err(InputError::in_file(&dir, "another evalbox is following this array").into());
    }
    let results = submission.run_in(&dir);
    let is_kept = has_job(&dir) || results.as_ref().is_ok_and(|results| results.has_failures);
    let work = results.and_then(|results| {
        // A shard's output is not the user's input, so this must not stay an `InputError`.
        let listing = Listing::join(&results.stdout_files)
            .map_err(|error| anyhow!("a shard gave no result: {}", error.message))?;
        Ok(CaseWork::Done {
            listing,
            worst_status: results.worst_status,
        })
    });
    drop(lock);
    if !is_kept && let Err(error) = fs::remove_dir_all(&dir) {
        tracing::debug!(?dir, %error, "cannot remove the shards' directory");
    }
    work
}
