//! Runs untrusted programs. This is the only module that starts one.
//!
//! A [`Policy`] says what the program may reach, and one of two [`Enforcer`]s applies it. Under
//! both, a small supervisor (this same binary) starts the program, reports how it ended, and kills
//! every process that it left.

mod broker;
mod bubblewrap;
mod control;
mod hidden;
mod image;
mod interrupt;
mod landlock;
mod launch;
mod monitor;
mod policy;
mod probe;
mod processes;
mod resources;
mod seccomp;
mod standby;
mod supervisor;
mod system;
mod workspace;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use self::hidden::{HiddenPaths, real_path};
pub use self::interrupt::{interrupt_on_signals, interrupted};
pub use self::launch::Launch;
pub use self::monitor::{End, Finished};
pub use self::policy::Policy;
pub use self::probe::{PROBE, probe};
pub use self::resources::Resources;
pub use self::standby::Standby;
pub use self::supervisor::{SUPERVISE, supervise};
pub use self::workspace::{WORK, Workspace};
use crate::base::scratch::TempDirError;

/// The kernel mechanism that confines a program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Enforcer {
    /// Namespaces: what is not granted does not exist
    Bubblewrap,
    /// Landlock with seccomp: needs no namespaces, but hides only contents
    Landlock,
}

impl Enforcer {
    pub const ALL: [Self; 2] = [Self::Bubblewrap, Self::Landlock];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "landlock",
        }
    }

    /// What this enforcer cannot hide from the program.
    pub fn gaps(self) -> &'static [&'static str] {
        match self {
            Self::Bubblewrap => &[],
            Self::Landlock => &[
                "`stat` and `readlink` work on any path, so a guessed file's existence, size, times and link target show",
                "whether a process id is in use shows, with that process's owner, priority and session",
            ],
        }
    }

    /// What the user can do if this sandbox does not work.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Bubblewrap => {
                "install the `bubblewrap` package, version 0.6 or later, and allow it unprivileged user namespaces"
            }
            Self::Landlock => "use Linux 6.2 or later, with Landlock among its security modules",
        }
    }
}

/// An enforcer that has been shown to work on this machine.
#[derive(Debug, Clone)]
pub struct Sandbox {
    pub enforcer: Enforcer,
    /// The Landlock ABI in use, or `None` under bubblewrap.
    pub landlock_abi: Option<i32>,
    /// The path of evalbox's own binary, outside the sandbox.
    binary: PathBuf,
}

impl Sandbox {
    /// Selects the `chosen` enforcer, or else the first that works on this machine.
    ///
    /// An enforcer works if a probe that runs under `policy` cannot read any of the `hidden` files.
    pub fn select(chosen: Option<Enforcer>, policy: &Policy, hidden: &HiddenPaths) -> Result<Self> {
        policy.check(hidden)?;
        let candidates = match chosen {
            Some(enforcer) => vec![enforcer],
            None => Enforcer::ALL.to_vec(),
        };
        let mut failures = String::new();
        for enforcer in candidates {
            let name = enforcer.name();
            match Self::verified(enforcer, policy, hidden) {
                Ok(sandbox) => {
                    tracing::info!(enforcer = name, "selected a sandbox");
                    return Ok(sandbox);
                }
                // No enforcer is to blame for this.
                Err(error) if error.is::<TempDirError>() => return Err(error),
                Err(error) => {
                    let reason = format!("{error:#}");
                    tracing::debug!(enforcer = name, ?reason, "this sandbox does not work");
                    failures += &format!("\n{name}: {reason}\nhint: {}", enforcer.remedy());
                }
            }
        }
        anyhow::bail!("no sandbox works here, and nothing is run without one{failures}")
    }

    /// Returns a sandbox with this enforcer, if a probe under `policy` cannot read `hidden`.
    pub fn verified(enforcer: Enforcer, policy: &Policy, hidden: &HiddenPaths) -> Result<Self> {
        let sandbox = Self {
            enforcer,
            landlock_abi: (enforcer == Enforcer::Landlock)
                .then(landlock::abi)
                .transpose()?,
            binary: std::env::current_exe().context("cannot find evalbox's own binary")?,
        };
        probe::verify_isolation(&sandbox, policy, hidden)?;
        Ok(sandbox)
    }

    /// The arguments that run a subcommand of this binary inside the sandbox, under `policy`.
    pub fn own_command(&self, policy: &Policy, arguments: &[&str]) -> Vec<String> {
        let mut command = match self.enforcer {
            Enforcer::Bubblewrap => bubblewrap::own_program(policy),
            Enforcer::Landlock => vec![self.binary.to_string_lossy().into_owned()],
        };
        command.extend(arguments.iter().map(|&argument| argument.to_owned()));
        command
    }

    /// Whether it can apply a policy's `image` and `alias`.
    pub fn can_mount(&self) -> bool {
        self.enforcer == Enforcer::Bubblewrap
    }

    /// The path at which the program sees `workspace`.
    pub fn view<'a>(&self, workspace: &'a Workspace) -> &'a Path {
        match self.enforcer {
            Enforcer::Bubblewrap => Path::new(bubblewrap::WORKSPACE),
            Enforcer::Landlock => workspace.root(),
        }
    }

    /// Also returns files that must stay open until the command has been spawned.
    fn supervisor_command(&self, policy: &Policy, workspace: &Workspace) -> (Command, Vec<File>) {
        let (mut command, inherited) = match self.enforcer {
            Enforcer::Bubblewrap => bubblewrap::command(policy, workspace, &self.binary),
            Enforcer::Landlock => (Command::new(&self.binary), Vec::new()),
        };
        command.arg(SUPERVISE).env_clear();
        (command, inherited)
    }
}
