//! Applies a policy as Landlock rules, in the program's process before the program starts.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset,
    RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::thread::{CapabilitySet, CapabilitySets};
use serde::{Deserialize, Serialize};

/// Under an older ABI, the program could truncate any file.
const OLDEST_ABI: i32 = 3;
/// From this ABI on, the kernel stops signals from leaving the sandbox.
pub const SCOPED_ABI: i32 = 6;
const NEWEST_ABI: i32 = 10;
const DEVICES: [&str; 5] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
];
/// Language runtimes read these to size their heaps and thread pools. The rule for `/proc/self`
/// covers only the program's first process.
const MACHINE_INFO: [&str; 4] = [
    "/proc/self",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/sys/devices/system/cpu",
];

/// The paths that a program may use, in addition to a few devices and [`MACHINE_INFO`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rules {
    pub abi: i32,
    pub readable: Vec<PathBuf>,
    /// Folders whose entries it may list.
    pub listable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
}

/// The ABI to use: the kernel's, or a lower one from `EVALBOX_LANDLOCK_ABI`.
pub fn abi() -> Result<i32> {
    const GET_VERSION: u32 = 1;
    // SAFETY: with a null pointer and this flag, the call only returns a number.
    let kernel = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            0usize,
            0usize,
            GET_VERSION,
        )
    };
    ensure!(kernel > 0, "this kernel has no Landlock");
    let forced = match std::env::var("EVALBOX_LANDLOCK_ABI") {
        Ok(number) => number
            .parse()
            .context("EVALBOX_LANDLOCK_ABI is not a number")?,
        Err(_) => NEWEST_ABI,
    };
    let abi = forced.min(kernel as i32).min(NEWEST_ABI);
    ensure!(
        abi >= OLDEST_ABI,
        "Landlock ABI {abi} cannot stop files from being truncated; {OLDEST_ABI} is needed"
    );
    Ok(abi)
}

impl Rules {
    /// Landlock cannot take a right away. So in place of a folder that holds a `masked` path, its
    /// other entries are made readable.
    pub fn new(
        abi: i32,
        mut granted: Vec<PathBuf>,
        writable: Vec<PathBuf>,
        masked: &[PathBuf],
    ) -> Self {
        let (mut readable, mut listable) = (Vec::new(), Vec::new());
        while let Some(path) = granted.pop() {
            let real = path.canonicalize().unwrap_or(path);
            if !masked.iter().any(|masked| masked.starts_with(&real)) {
                readable.push(real);
            } else if !masked.contains(&real) && !listable.contains(&real) {
                let entries = real.read_dir().into_iter().flatten().flatten();
                // A rule on a symlink would grant its target, wherever that is.
                granted.extend(
                    entries
                        .map(|entry| entry.path())
                        .filter(|path| !path.is_symlink()),
                );
                listable.push(real);
            }
        }
        Self {
            abi,
            readable,
            listable,
            writable,
        }
    }

    /// Confines the calling process. Fails unless the kernel enforces every rule.
    pub fn enforce(&self) -> Result<()> {
        let abi = ABI::from(self.abi);
        let all = AccessFs::from_all(abi);
        let read = AccessFs::from_read(abi);
        let mut ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        ruleset = ruleset.handle_access(all)?;
        if !AccessNet::from_all(abi).is_empty() {
            ruleset = ruleset.handle_access(AccessNet::from_all(abi))?;
        }
        if self.abi >= SCOPED_ABI {
            ruleset = ruleset.scope(Scope::from_all(abi))?;
        }
        let existing = |paths: &[&str]| -> Vec<PathBuf> {
            paths
                .iter()
                .map(PathBuf::from)
                .filter(|path| path.exists())
                .collect()
        };
        let grants = [
            (&self.readable, read),
            (&self.listable, AccessFs::ReadDir.into()),
            (&existing(&MACHINE_INFO), read),
            (
                &existing(&DEVICES),
                AccessFs::ReadFile | AccessFs::WriteFile,
            ),
            (
                &self.writable,
                all & !(AccessFs::MakeBlock | AccessFs::MakeChar),
            ),
        ];
        let mut ruleset = ruleset.create()?;
        for (paths, access) in grants {
            for path in paths {
                let access = if path.is_dir() {
                    access
                } else {
                    access & AccessFs::from_file(abi)
                };
                ruleset = ruleset.add_rule(PathBeneath::new(PathFd::new(path)?, access))?;
            }
        }
        let status = ruleset.restrict_self()?;
        ensure!(
            status.ruleset == RulesetStatus::FullyEnforced && status.no_new_privs,
            "the kernel did not enforce every rule"
        );
        // Drop all capabilities. Under `no_new_privs`, not even root regains them with `exec`.
        let none = CapabilitySet::empty();
        let sets = CapabilitySets {
            effective: none,
            permitted: none,
            inheritable: none,
        };
        Ok(rustix::thread::set_capabilities(None, sets)?)
    }
}
