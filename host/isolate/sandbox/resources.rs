//! Limits on a sandboxed program's memory, processes and disk.
//!
//! Without root or a delegated cgroup the kernel cannot bound a group of processes,
//! so the supervisor measures them and kills. A program can overshoot between two looks.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getpid, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use super::processes::Process;
use crate::base::MIB;

const LEAST_PAUSE: Duration = Duration::from_millis(100);
/// What an empty file counts as, so that countless files are bounded too.
const FILE_BYTES: u64 = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Resources {
    pub memory_mib: u64,
    pub processes: u64,
    pub disk_mib: u64,
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            memory_mib: 8192,
            processes: 512,
            disk_mib: 8192,
        }
    }
}

impl Resources {
    /// The part that the kernel holds, for the calling process and its children.
    pub(super) fn impose(&self) -> std::io::Result<()> {
        for (resource, limit) in [(Resource::Core, 0), (Resource::Fsize, self.disk_mib * MIB)] {
            let limit = Some(limit.min(getrlimit(resource).maximum.unwrap_or(u64::MAX)));
            setrlimit(
                resource,
                Rlimit {
                    current: limit,
                    maximum: limit,
                },
            )?;
        }
        Ok(())
    }
}

pub(super) struct Gauge {
    limits: Resources,
    dirs: Vec<PathBuf>,
    processes_due: Instant,
    disk_due: Instant,
}

impl Gauge {
    pub fn new(limits: Resources, writable: &[PathBuf]) -> Self {
        // In a namespace of our own, these are the program's alone.
        let private = ["/tmp", "/dev"].into_iter().filter(|_| getpid().is_init());
        Self {
            limits,
            dirs: private
                .map(PathBuf::from)
                .chain(writable.iter().cloned())
                .collect(),
            processes_due: Instant::now() + LEAST_PAUSE,
            disk_due: Instant::now() + LEAST_PAUSE,
        }
    }

    /// What the program uses too much of, if it is time to look and there is something.
    pub fn excess(&mut self) -> Option<String> {
        let Resources {
            memory_mib,
            processes,
            disk_mib,
        } = self.limits;
        let by_processes = when_due(&mut self.processes_due, || {
            let ours = Process::all().filter(Process::is_ours);
            let (count, kib) = ours.fold((0, 0), |(count, kib), process| {
                (count + 1, kib + process.own_kib)
            });
            let memory =
                (kib > memory_mib * 1024).then(|| format!("more than {memory_mib} MiB of memory"));
            memory.or((count > processes).then(|| format!("more than {processes} processes")))
        });
        by_processes.or_else(|| {
            when_due(&mut self.disk_due, || {
                let files = self
                    .dirs
                    .iter()
                    .flat_map(|dir| walkdir::WalkDir::new(dir).same_file_system(true));
                let files = files
                    .flatten()
                    .filter_map(|entry| Some((entry.path().symlink_metadata().ok()?, entry)));
                let own = files.filter(|(_, entry)| {
                    rustix::fs::access(entry.path(), rustix::fs::Access::WRITE_OK)
                        != Err(rustix::io::Errno::ROFS)
                });
                let bytes: u64 = own
                    .map(|(meta, _)| (meta.blocks() * 512).max(FILE_BYTES))
                    .sum();
                (bytes > disk_mib * MIB).then(|| format!("more than {disk_mib} MiB of disk"))
            })
        })
    }
}

/// Spaces the looks out, so that they take at most a twentieth of the time.
fn when_due(due: &mut Instant, look: impl FnOnce() -> Option<String>) -> Option<String> {
    let started = Instant::now();
    if started < *due {
        return None;
    }
    let found = look();
    *due = started + LEAST_PAUSE.max(started.elapsed() * 20);
    found
}
