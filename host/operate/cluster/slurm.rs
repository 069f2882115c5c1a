//! Runs the current command again as a Slurm job array, with one task for each shard.
//!
//! Each task gets the same arguments, and a variable that tells it which shard it is.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use tracing::{debug, info};

use crate::base::error::InputError;
use crate::base::text::tail;
use crate::isolate::sandbox::{interrupt_on_signals, interrupted};
use crate::ledger::shard::Shard;

/// The variable that holds `I/N` in a task of the array.
const SHARD_VARIABLE: &str = "EVALBOX_SLURM_SHARD";
/// The file that holds what `sbatch` printed, until the job has left the queue.
const JOB_FILE: &str = "job.id";
/// A shard that dies, and that Slurm does not requeue, is submitted at most this many times.
const MAX_SUBMISSIONS: usize = 3;
/// Slurm's controller is shared, so the wait between polls grows from the first to the longest.
const FIRST_POLL_SECONDS: f64 = 0.5;
const LONGEST_POLL_SECONDS: f64 = 30.0;
/// The controller may fail to answer this many polls in a row.
const MAX_FAILED_POLLS: usize = 20;
/// A message quotes at most this much of the end of a log.
const MAX_QUOTED_BYTES: usize = 500;
/// These come before the user's arguments to `sbatch`, which can so override them.
const SBATCH_DEFAULTS: [&str; 5] = [
    "--parsable",
    "--requeue",
    "--export=ALL",
    "--open-mode=append",
    "--job-name=evalbox",
];

/// The shard that this process is to do, if it is a task of an array.
pub fn own_shard() -> Option<Shard> {
    std::env::var(SHARD_VARIABLE).ok()?.parse().ok()
}

/// A request to run the current command as a job array.
pub struct Submission<'a> {
    pub shards: u32,
    /// The user's arguments to `sbatch`.
    pub sbatch: &'a [String],
    pub on_event: Box<dyn Fn(ArrayEvent) + 'a>,
}

/// A step of a job array, for the caller to show.
pub enum ArrayEvent<'a> {
    Started {
        shards: u32,
    },
    Polled {
        ended: usize,
    },
    /// No task is left. `failures` has a message for each shard that gave no result.
    Finished {
        failures: &'a [String],
    },
}

/// What the tasks of an array left behind.
pub struct ArrayResults {
    /// For each shard, the file that holds what it printed.
    pub stdout_files: Vec<PathBuf>,
    /// Some shard gave no result.
    pub has_failures: bool,
    /// The highest exit status of the shards. One that did not end counts as 255.
    pub worst_status: u8,
}

/// A job that has been submitted.
#[derive(Debug, PartialEq)]
struct Job {
    id: u64,
    /// The cluster that took it, if `sbatch` named one.
    cluster: Option<String>,
}

impl Job {
    /// Reads what `sbatch --parsable` prints: `ID` or `ID;CLUSTER`. A site's wrapper may print more.
    fn parse(printed: &str) -> Option<Self> {
        printed.lines().rev().find_map(|line| {
            let mut parts = line.trim().split(';');
            Some(Self {
                id: parts.next()?.parse().ok()?,
                cluster: parts.next().map(str::to_owned),
            })
        })
    }

    /// One of Slurm's commands, directed at this job's cluster. The variables with which the user
    /// filters that command are removed, as they could hide the job.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let prefix = format!("{}_", program.to_uppercase());
        for (name, _) in std::env::vars_os() {
            if name.as_bytes().starts_with(prefix.as_bytes()) {
                command.env_remove(name);
            }
        }
        command.args(self.cluster.iter().map(|name| format!("--clusters={name}")));
        command
    }
}

/// Whether a job that was submitted from `dir` may still be running.
pub fn has_job(dir: &Path) -> bool {
    dir.join(JOB_FILE).exists()
}

impl Submission<'_> {
    /// Submits the array, and returns when no task is left.
    ///
    /// `dir` holds the script, and each task's output, log and exit status. Every node must see it.
    pub fn run_in(&self, dir: &Path) -> Result<ArrayResults> {
        interrupt_on_signals()?;
        (self.on_event)(ArrayEvent::Started {
            shards: self.shards,
        });
        let array = Array {
            submission: self,
            dir,
        };
        array.run()?;
        let failures: Vec<_> = array
            .indices()
            .filter_map(|index| array.failure(index))
            .collect();
        (self.on_event)(ArrayEvent::Finished {
            failures: &failures,
        });
        Ok(ArrayResults {
            stdout_files: array
                .indices()
                .map(|index| array.task_file(index, "json"))
                .collect(),
            has_failures: !failures.is_empty(),
            worst_status: array
                .indices()
                .map(|index| array.exit_status(index).unwrap_or(u8::MAX))
                .fold(0, u8::max),
        })
    }
}

/// A job array, and the directory that its tasks write to.
struct Array<'a> {
    submission: &'a Submission<'a>,
    dir: &'a Path,
}

impl Array<'_> {
    fn indices(&self) -> impl Iterator<Item = u32> {
        1..=self.submission.shards
    }

    fn task_file(&self, index: u32, extension: &str) -> PathBuf {
        self.dir.join(format!("{index}.{extension}"))
    }

    /// A task's exit status, or `None` if it has not ended or a signal ended it.
    fn exit_status(&self, index: u32) -> Option<u8> {
        let text = fs::read_to_string(self.task_file(index, "status")).ok()?;
        text.trim().parse().ok().filter(|status| *status < 128)
    }

    fn unfinished(&self) -> Vec<u32> {
        self.indices()
            .filter(|index| self.exit_status(*index).is_none())
            .collect()
    }

    /// Says why a shard gave no result, or returns `None` if it gave one.
    fn failure(&self, index: u32) -> Option<String> {
        let ending = match self.exit_status(index) {
            Some(0 | 1) => return None,
            Some(status) => format!("exited with status {status}"),
            None => "did not end".into(),
        };
        let log = self.task_file(index, "log");
        let quoted = quote_end(&fs::read(&log).unwrap_or_default());
        Some(format!(
            "shard {index} {ending}; {} says: {quoted}",
            log.display()
        ))
    }

    fn run(&self) -> Result<()> {
        let script = self.dir.join("job.sh");
        fs::create_dir_all(self.dir)
            .and_then(|()| fs::write(&script, self.script()?))
            .with_context(|| format!("cannot write {}", script.display()))?;
        // Two arrays must not work on the same shards, so wait for any that an earlier command left.
        let job_file = self.dir.join(JOB_FILE);
        if let Some(job) = earlier_job(&job_file) {
            info!(
                ?job,
                "waiting for the job that an earlier command submitted"
            );
            wait_for_job(&job, || {})?;
        }
        for index in self.indices() {
            let status_file = self.task_file(index, "status");
            if status_file.exists() {
                fs::remove_file(status_file)?;
            }
        }
        for _ in 0..MAX_SUBMISSIONS {
            let unfinished = self.unfinished();
            if unfinished.is_empty() || interrupted() {
                break;
            }
            let job = self.submit(&script, &unfinished)?;
            info!(?job, shards = unfinished.len(), "submitted a job array");
            wait_for_job(&job, || {
                let ended = self.submission.shards as usize - self.unfinished().len();
                (self.submission.on_event)(ArrayEvent::Polled { ended });
            })?;
            fs::remove_file(&job_file)?;
        }
        Ok(())
    }

    /// The shell script of one task. It is bytes, as paths and arguments need not be UTF-8.
    fn script(&self) -> io::Result<Vec<u8>> {
        let mut words = vec![shell_quote(std::env::current_exe()?)?];
        for argument in std::env::args_os().skip(1) {
            words.push(shell_quote(argument)?);
        }
        let shards = self.submission.shards;
        let mut script = b"#!/bin/sh\ntask=".to_vec();
        script.extend(shell_quote(std::path::absolute(self.dir)?)?);
        script.extend(b"/$SLURM_ARRAY_TASK_ID\n");
        script.extend(b"rm -f \"$task.status\"\n");
        script.extend(format!("{SHARD_VARIABLE}=$SLURM_ARRAY_TASK_ID/{shards} ").bytes());
        script.extend(words.join(&b' '));
        script.extend(b" >\"$task.json\"\n");
        script.extend(b"echo $? >\"$task.status\"\n");
        Ok(script)
    }

    /// Submits a task for each of `indices`, and returns the job.
    fn submit(&self, script: &Path, indices: &[u32]) -> Result<Job> {
        let indices: Vec<_> = indices.iter().map(u32::to_string).collect();
        // Slurm expands `%` in the log's path.
        let log_dir = std::path::absolute(self.dir)?
            .to_string_lossy()
            .replace('%', "%%");
        // sbatch writes the file itself and shares the lock on it. So if evalbox is killed
        // meanwhile, the next command still learns of the job.
        let job_file = self.dir.join(JOB_FILE);
        let printed = File::create(&job_file)
            .with_context(|| format!("cannot write {}", job_file.display()))?;
        if let Err(error) = printed.lock() {
            debug!(%error, "cannot lock the job's file");
        }
        let output = output_of(
            Command::new("sbatch")
                .stdout(printed)
                .args(SBATCH_DEFAULTS)
                .args(self.submission.sbatch)
                .arg(format!("--array={}", indices.join(",")))
                .arg(format!("--output={log_dir}/%a.log"))
                .arg(script),
        );
        let job = Job::parse(&fs::read_to_string(&job_file)?);
        if let Some(job) = job {
            return Ok(job);
        }
        fs::remove_file(&job_file)?;
        let reason = quote_end(&output?.stderr);
        Err(InputError::new(format!("sbatch refused the job: {reason}")).into())
    }
}

/// The job that an earlier command submitted. If its `sbatch` is still at work, this waits for it.
fn earlier_job(job_file: &Path) -> Option<Job> {
    let file = File::open(job_file).ok()?;
    if let Err(error) = file.lock_shared() {
        debug!(%error, "cannot lock the job's file");
    }
    Job::parse(&io::read_to_string(file).ok()?)
}

/// Polls until the job has left the queue. After Ctrl-C it cancels the job, and still waits.
fn wait_for_job(job: &Job, on_poll: impl Fn()) -> Result<()> {
    let id = job.id;
    let mut wait_seconds = FIRST_POLL_SECONDS;
    let mut failed_polls = 0;
    loop {
        if interrupted() {
            info!(?job, "cancelling the job");
            output_of(job.command("scancel").arg(id.to_string()))?;
        }
        let arguments = ["--noheader", "--format=%i", &format!("--jobs={id}")];
        let output = output_of(job.command("squeue").args(arguments))?;
        let answered = output.status.success();
        debug!(?job, answered, "polled the queue");
        on_poll();
        let stderr = String::from_utf8_lossy(&output.stderr);
        // Some releases name the cluster on a line of its own, even with `--noheader`.
        let stdout = String::from_utf8_lossy(&output.stdout);
        let is_job = |line: &str| !line.trim().is_empty() && !line.starts_with("CLUSTER:");
        if (answered && !stdout.lines().any(is_job)) || stderr.contains("Invalid job id") {
            return Ok(());
        }
        failed_polls = if answered { 0 } else { failed_polls + 1 };
        if failed_polls > MAX_FAILED_POLLS {
            bail!("squeue keeps failing, and job {id} may still be running: {stderr}");
        }
        sleep_until_interrupted(wait_seconds);
        wait_seconds = if interrupted() {
            FIRST_POLL_SECONDS
        } else {
            (wait_seconds * 1.1).min(LONGEST_POLL_SECONDS)
        };
    }
}

/// Sleeps for `seconds`, but wakes early if Ctrl-C is pressed meanwhile.
fn sleep_until_interrupted(seconds: f64) {
    let was_interrupted = interrupted();
    for _ in 0..(seconds * 10.0) as u32 {
        if interrupted() != was_interrupted {
            return;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn output_of(command: &mut Command) -> Result<Output> {
    let output = command.output();
    output.with_context(|| format!("cannot start Slurm's {}", command.get_program().display()))
}

fn shell_quote(word: impl AsRef<OsStr>) -> io::Result<Vec<u8>> {
    let quoted = shlex::bytes::try_quote(word.as_ref().as_bytes()).map_err(io::Error::other)?;
    Ok(quoted.into_owned())
}

fn quote_end(output: &[u8]) -> String {
    tail(&String::from_utf8_lossy(output), MAX_QUOTED_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shard_has_a_result_only_if_it_exited_with_0_or_1() {
        let dir = tempfile::tempdir().unwrap();
        let submission = Submission {
            shards: 1,
            sbatch: &[],
            on_event: Box::new(|_| {}),
        };
        let array = Array {
            submission: &submission,
            dir: dir.path(),
        };
        for (status, is_unfinished, failure) in [
            ("0\n", false, None),
            ("1\n", false, None),
            ("3\n", false, Some("shard 1 exited with status 3")),
            ("137\n", true, Some("shard 1 did not end")),
            ("", true, Some("shard 1 did not end")),
        ] {
            fs::write(array.task_file(1, "status"), status).unwrap();
            assert_eq!(array.unfinished() == [1], is_unfinished, "{status}");
            let message = array.failure(1);
            assert_eq!(
                message.as_ref().and_then(|text| text.split(';').next()),
                failure
            );
        }
    }
}
