//! Finds and kills the program's processes through `/proc`.
//!
//! Under Landlock there is no process namespace, so `/proc` lists the whole machine.

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait};

/// A process or thread, as `/proc/ID/status` describes it.
pub struct Process {
    pub id: i32,
    pub parent: i32,
    pub group: i32,
    /// The process that this thread belongs to.
    pub leader: i32,
    /// Resident memory that is not backed by a file.
    pub memory_kib: u64,
}

impl Process {
    /// Returns `None` if there is no such process.
    pub fn find(id: i32) -> Option<Self> {
        let status = std::fs::read(format!("/proc/{id}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let field = |name: &str| {
            let value = status.lines().find_map(|line| line.strip_prefix(name))?;
            value.split_whitespace().next()?.parse().ok()
        };
        Some(Self {
            id,
            parent: field("PPid:")?,
            group: field("NSpgid:")?,
            leader: field("Tgid:")?,
            memory_kib: ["RssAnon:", "RssShmem:"]
                .into_iter()
                .filter_map(field)
                .map(|kib: i32| kib as u64)
                .sum(),
        })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::find(entry.file_name().to_str()?.parse().ok()?))
    }

    /// Whether this descends from the calling process. The supervisor adopts orphans, so that is
    /// true of everything that the program starts.
    pub fn is_descendant(&self) -> bool {
        let parents = std::iter::successors(Some(self.parent), |&id| Some(Self::find(id)?.parent));
        parents.take(4096).any(|id| id == getpid().as_raw_pid())
    }
}

/// Kills and reaps children, and then the children that they leave, until none is left.
pub fn kill_descendants() {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => continue,
            Ok(None) => {}
            Err(_) => return,
        }
        for child in Process::all().filter(|p| p.parent == getpid().as_raw_pid()) {
            // The program has a session of its own, so its groups contain no other process.
            if let Some(group) = Pid::from_raw(child.group) {
                let _ = rustix::process::kill_process_group(group, Signal::KILL);
            }
            if let Some(id) = Pid::from_raw(child.id) {
                let _ = kill_process(id, Signal::KILL);
            }
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

/// Kills and reaps every other process of the namespace in which the caller is process 1.
pub fn kill_rest_of_namespace() {
    assert!(
        getpid().is_init(),
        "this would kill the user's own processes"
    );
    loop {
        // SAFETY: this only sends a signal, which does not leave the namespace.
        unsafe { libc::kill(-1, libc::SIGKILL) };
        if wait(WaitOptions::empty()).is_err_and(|error| error != rustix::io::Errno::INTR) {
            return;
        }
    }
}
