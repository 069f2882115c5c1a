//! Limits a sandboxed program's memory, processes and disk.
//!
//! Without root or a delegated cgroup, the kernel cannot limit a group of processes. So the
//! supervisor measures them, and kills them if they use too much. A program can overshoot between
//! two measurements.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getpid, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use super::processes::Process;
use crate::base::MIB;

/// The most that the `/tmp` of a program under bubblewrap may hold. It is kept in memory.
pub(super) const TMP_MIB: u64 = 1024;
const MIN_INTERVAL: Duration = Duration::from_millis(100);
/// The least that a file counts as, so that the number of files is limited too.
const MIN_FILE_BYTES: u64 = 4096;

/// The most that a program and all its processes may use together.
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
    /// Sets the limits that the kernel enforces on the calling process and its children: no core
    /// dumps, and no file larger than the disk limit.
    pub(super) fn set_rlimits(&self) -> std::io::Result<()> {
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

/// Measures a running program from the supervisor.
pub(super) struct ResourceMonitor {
    limits: Resources,
    dirs: Vec<PathBuf>,
    processes_due: Instant,
    disk_due: Instant,
}

impl ResourceMonitor {
    pub fn new(limits: Resources, writable: &[PathBuf]) -> Self {
        // Under bubblewrap the supervisor is process 1, and these belong to the program alone.
        let private = ["/tmp", "/dev"].into_iter().filter(|_| getpid().is_init());
        Self {
            limits,
            dirs: private
                .map(PathBuf::from)
                .chain(writable.iter().cloned())
                .collect(),
            processes_due: Instant::now() + MIN_INTERVAL,
            disk_due: Instant::now() + MIN_INTERVAL,
        }
    }

    /// Takes the measurements that are due, and describes a limit that the program has passed.
    pub fn excess(&mut self) -> Option<String> {
        let limits = self.limits;
        let by_processes = when_due(&mut self.processes_due, || {
            process_excess(limits, Process::all().filter(Process::is_descendant))
        });
        by_processes
            .or_else(tmp_excess)
            .or_else(|| when_due(&mut self.disk_due, || disk_excess(limits, &self.dirs)))
    }
}

/// Calls `measure` if it is due. Spaces the calls so that they take at most a twentieth of the
/// time.
fn when_due(due: &mut Instant, measure: impl FnOnce() -> Option<String>) -> Option<String> {
    let started = Instant::now();
    if started < *due {
        return None;
    }
    let found = measure();
    *due = started + MIN_INTERVAL.max(started.elapsed() * 20);
    found
}

fn process_excess(limits: Resources, processes: impl Iterator<Item = Process>) -> Option<String> {
    let mut count = 0;
    let mut memory_kib = 0;
    for process in processes {
        count += 1;
        memory_kib += process.memory_kib;
    }
    if memory_kib > limits.memory_mib * 1024 {
        Some(format!("more than {} MiB of memory", limits.memory_mib))
    } else if count > limits.processes {
        Some(format!("more than {} processes", limits.processes))
    } else {
        None
    }
}

/// Only a bubblewrap that cannot set the size of `/tmp` lets it grow this far.
fn tmp_excess() -> Option<String> {
    if !getpid().is_init() {
        return None;
    }
    let tmp = rustix::fs::statvfs("/tmp").ok()?;
    let bytes = (tmp.f_blocks - tmp.f_bfree) * tmp.f_frsize;
    (bytes > TMP_MIB * MIB).then(|| format!("more than {TMP_MIB} MiB in /tmp"))
}

fn disk_excess(limits: Resources, dirs: &[PathBuf]) -> Option<String> {
    let entries = dirs
        .iter()
        .flat_map(|dir| walkdir::WalkDir::new(dir).same_file_system(true));
    let mut bytes = 0;
    for entry in entries.flatten() {
        let Ok(meta) = entry.path().symlink_metadata() else {
            continue;
        };
        // A file on a read-only mount was exposed to the program, and not written by it.
        if access(entry.path(), Access::WRITE_OK) != Err(Errno::ROFS) {
            bytes += (meta.blocks() * 512).max(MIN_FILE_BYTES);
        }
    }
    (bytes > limits.disk_mib * MIB).then(|| format!("more than {} MiB of disk", limits.disk_mib))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Resources = Resources {
        memory_mib: 1,
        processes: 2,
        disk_mib: 1,
    };

    #[test]
    fn processes_are_limited_together() {
        for (sizes, expected) in [
            (&[512, 512][..], None),
            (&[512, 513], Some("more than 1 MiB of memory")),
            (&[1, 1, 1], Some("more than 2 processes")),
        ] {
            let processes = sizes.iter().map(|&memory_kib| Process {
                id: 2,
                parent: 1,
                group: 2,
                leader: 2,
                memory_kib,
            });
            assert_eq!(process_excess(LIMITS, processes).as_deref(), expected);
        }
    }

    #[test]
    fn empty_files_count_against_the_disk_limit() {
        let temp = tempfile::tempdir().unwrap();
        let dirs = [temp.path().to_owned()];
        assert_eq!(disk_excess(LIMITS, &dirs), None);
        for number in 0..MIB / MIN_FILE_BYTES {
            std::fs::write(temp.path().join(number.to_string()), "").unwrap();
        }
        assert_eq!(
            disk_excess(LIMITS, &dirs).unwrap(),
            "more than 1 MiB of disk"
        );
    }

    #[test]
    fn a_measurement_is_taken_only_when_it_is_due() {
        let measure = || Some("measured".to_owned());
        let now = Instant::now();
        assert_eq!(
            when_due(&mut (now + Duration::from_secs(86_400)), measure),
            None
        );
        let mut due = now;
        assert_eq!(when_due(&mut due, measure), measure());
        assert!(due >= now + MIN_INTERVAL);
    }
}
