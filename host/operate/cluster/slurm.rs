//! Running this very command as a Slurm job array, one task for each shard.
//!
//! Each task gets the same arguments, and a variable that tells it which shard it is.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::base::error::InputError;
use crate::base::text::tail;
use crate::isolate::sandbox::interrupted;

/// Holds `I/N` in a task of the array.
pub const SHARD: &str = "EVALBOX_SLURM_SHARD";
/// A shard that dies without Slurm's requeueing it is submitted this many times in all.
const SUBMISSIONS: usize = 3;
/// The controller is shared, so it is asked less and less often.
const POLL_SECONDS: std::ops::Range<f64> = 0.5..30.0;
/// It may be away for so many polls in a row.
const MAX_SILENCES: usize = 20;

pub struct Array<'a> {
    /// For the script, and each task's output, log and exit status. Every node must see it.
    pub dir: &'a Path,
    pub shards: u32,
    pub sbatch: &'a [String],
}

fn slurm(
    program: &str,
    arguments: impl IntoIterator<Item = impl Into<OsString>>,
) -> Result<Output> {
    let output = Command::new(program)
        .args(arguments.into_iter().map(Into::into))
        .output();
    output.with_context(|| format!("cannot start Slurm's {program}"))
}

impl Array<'_> {
    /// What task `index` printed.
    pub fn stdout(&self, index: u32) -> PathBuf {
        self.dir.join(format!("{index}.json"))
    }

    fn status_path(&self, index: u32) -> PathBuf {
        self.dir.join(format!("{index}.status"))
    }

    /// Nothing if it has not ended by itself.
    fn status(&self, index: u32) -> Option<u8> {
        fs::read_to_string(self.status_path(index))
            .ok()?
            .trim()
            .parse()
            .ok()
            .filter(|status| *status < 128)
    }

    /// Returns when no task is left, with why each shard that gave no result did not. `tell` is given how many have ended.
    pub fn run(&self, tell: impl Fn(usize)) -> Result<Vec<String>> {
        let script = self.dir.join("job.sh");
        fs::create_dir_all(self.dir)
            .and_then(|()| fs::write(&script, self.script()?))
            .with_context(|| format!("cannot write {}", script.display()))?;
        let unended = || {
            (1..=self.shards)
                .filter(|index| self.status(*index).is_none())
                .collect::<Vec<_>>()
        };
        // Two arrays would fight over the shards, so one that an earlier command left running is followed first.
        let job_file = self.dir.join("job.id");
        if let Ok(job) = fs::read_to_string(&job_file) {
            self.follow(&job, || {})?;
        }
        for index in (1..=self.shards).filter(|index| self.status_path(*index).exists()) {
            fs::remove_file(self.status_path(index))?;
        }
        for _ in 0..SUBMISSIONS {
            if unended().is_empty() || interrupted() {
                break;
            }
            let job = self.submit(&script, &unended())?;
            fs::write(&job_file, &job)?;
            self.follow(&job, || tell(self.shards as usize - unended().len()))?;
            fs::remove_file(&job_file)?;
        }
        let failed =
            (1..=self.shards).filter(|index| self.status(*index).is_none_or(|status| status > 1));
        let why = |index| {
            let log = self.dir.join(format!("{index}.log"));
            let end = self.status(index).map_or("did not end".into(), |status| {
                format!("exited with status {status}")
            });
            format!(
                "shard {index} {end}; {} says: {}",
                log.display(),
                tail(
                    &String::from_utf8_lossy(&fs::read(&log).unwrap_or_default()),
                    500
                )
            )
        };
        Ok(failed.map(why).collect())
    }

    fn script(&self) -> std::io::Result<Vec<u8>> {
        let quoted = |word: OsString| {
            shlex::bytes::try_quote(word.as_bytes())
                .map(|word| word.into_owned())
                .map_err(std::io::Error::other)
        };
        let words = [std::env::current_exe()?.into()]
            .into_iter()
            .chain(std::env::args_os().skip(1));
        let command = words
            .map(quoted)
            .collect::<Result<Vec<_>, _>>()?
            .join(&b' ');
        let task = [
            b"#!/bin/sh\ntask=",
            &quoted(std::path::absolute(self.dir)?.into())?[..],
            b"/$SLURM_ARRAY_TASK_ID\n",
        ]
        .concat();
        let before = format!(
            "rm -f \"$task.status\"\n{SHARD}=$SLURM_ARRAY_TASK_ID/{} ",
            self.shards
        );
        Ok([
            &task[..],
            before.as_bytes(),
            &command,
            b" >\"$task.json\"\necho $? >\"$task.status\"\n",
        ]
        .concat())
    }

    fn submit(&self, script: &Path, indices: &[u32]) -> Result<String> {
        let array: Vec<_> = indices.iter().map(u32::to_string).collect();
        let log = std::path::absolute(self.dir)?
            .to_string_lossy()
            .replace('%', "%%");
        let ours = [
            format!("--array={}", array.join(",")),
            format!("--output={log}/%a.log"),
        ];
        let flags = "--parsable --requeue --export=ALL --open-mode=append --job-name=evalbox"
            .split(' ')
            .map(str::to_owned);
        let output = slurm(
            "sbatch",
            flags
                .chain(self.sbatch.iter().cloned())
                .chain(ours)
                .map(OsString::from)
                .chain([script.into()]),
        )?;
        let said = String::from_utf8_lossy(&output.stdout);
        match said
            .trim()
            .split(';')
            .next()
            .filter(|job| output.status.success() && job.parse::<u64>().is_ok())
        {
            Some(job) => Ok(job.to_owned()),
            None => Err(InputError::new(format!(
                "sbatch refused the job: {}",
                tail(&String::from_utf8_lossy(&output.stderr), 500)
            ))
            .into()),
        }
    }

    /// After Ctrl-C it cancels the job, and waits for it to go.
    fn follow(&self, job: &str, tick: impl Fn()) -> Result<()> {
        let (mut wait, mut silences) = (POLL_SECONDS.start, 0);
        loop {
            if interrupted() {
                slurm("scancel", [job])?;
            }
            let output = slurm(
                "squeue",
                ["--noheader", "--format=%i", &format!("--jobs={job}")],
            )?;
            let complaint = String::from_utf8_lossy(&output.stderr);
            silences = if output.status.success() {
                0
            } else {
                silences + 1
            };
            tick();
            if (output.status.success() && output.stdout.trim_ascii().is_empty())
                || complaint.contains("Invalid job id")
            {
                return Ok(());
            } else if silences > MAX_SILENCES {
                bail!("squeue keeps failing, and job {job} may still be running: {complaint}");
            }
            let (tenths, was_interrupted) = ((wait * 10.0) as u32, interrupted());
            (0..tenths)
                .take_while(|_| was_interrupted == interrupted())
                .for_each(|_| std::thread::sleep(Duration::from_millis(100)));
            wait = if interrupted() {
                POLL_SECONDS.start
            } else {
                (wait * 1.1).min(POLL_SECONDS.end)
            };
        }
    }
}
