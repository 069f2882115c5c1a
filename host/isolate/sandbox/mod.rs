//! Runs untrusted programs. This is the only module that starts one.
//!
//! One [`Policy`] has two enforcers. Under both, a small supervisor (this same
//! binary) starts the program, reports how it ended, and kills all that it left.

mod broker;
mod bubblewrap;
mod control;
mod landlock;
mod launch;
mod policy;
mod probe;
mod processes;
mod resources;
mod seccomp;
mod supervisor;
mod workspace;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use self::launch::{End, Finished, Launch, interrupt_on_signals, interrupted};
pub use self::policy::{HiddenPaths, Policy, real_path};
pub use self::probe::{PROBE, probe};
pub use self::resources::Resources;
pub use self::supervisor::{SUPERVISE, supervise};
pub use self::workspace::{WORK, Workspace};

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

    /// What it cannot hide.
    pub fn gaps(self) -> &'static [&'static str] {
        match self {
            Self::Bubblewrap => &[],
            Self::Landlock => &[
                "`stat` and `readlink` work on any path, so a guessed file's existence, size, times and link target show",
                "whether a process id is in use shows, with that process's owner, priority and session",
            ],
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::Bubblewrap => {
                "install the `bubblewrap` package, and allow it unprivileged user namespaces"
            }
            Self::Landlock => "use Linux 6.2 or later, with Landlock among its security modules",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Sandbox {
    pub enforcer: Enforcer,
    /// The Landlock ABI in force, under that enforcer.
    pub landlock_abi: Option<i32>,
    /// This binary, outside the sandbox.
    binary: PathBuf,
}

impl Sandbox {
    /// The `chosen` enforcer, or else the first that works here. A probe run
    /// under `policy` has then failed to read each of the `secrets`.
    pub fn select(
        chosen: Option<Enforcer>,
        policy: &Policy,
        secrets: &HiddenPaths,
    ) -> Result<Self> {
        policy.check(secrets)?;
        let mut failures = String::new();
        for enforcer in chosen
            .as_ref()
            .map_or(&Enforcer::ALL[..], std::slice::from_ref)
        {
            match Self::working(*enforcer, policy, secrets) {
                Ok(sandbox) => return Ok(sandbox),
                Err(error) => {
                    let (name, remedy) = (enforcer.name(), enforcer.remedy());
                    failures += &format!("\n{name}: {error:#}\nhint: {remedy}");
                }
            }
        }
        anyhow::bail!("no sandbox works here, and nothing is run without one{failures}")
    }

    pub fn working(enforcer: Enforcer, policy: &Policy, secrets: &HiddenPaths) -> Result<Self> {
        let sandbox = Self {
            enforcer,
            landlock_abi: (enforcer == Enforcer::Landlock)
                .then(landlock::abi)
                .transpose()?,
            binary: std::env::current_exe().context("cannot find evalbox's own binary")?,
        };
        probe::must_fail_to_read(&sandbox, policy, secrets)?;
        Ok(sandbox)
    }

    /// The arguments that run a subcommand of this binary inside the sandbox.
    pub fn own_command(&self, arguments: &[&str]) -> Vec<String> {
        let binary = match self.enforcer {
            Enforcer::Bubblewrap => bubblewrap::BINARY.into(),
            Enforcer::Landlock => self.binary.to_string_lossy().into_owned(),
        };
        let arguments = arguments.iter().map(|&argument| argument.to_owned());
        std::iter::once(binary).chain(arguments).collect()
    }

    /// Where the program sees `workspace`.
    pub fn view<'a>(&self, workspace: &'a Workspace) -> &'a Path {
        match self.enforcer {
            Enforcer::Bubblewrap => Path::new(bubblewrap::WORKSPACE),
            Enforcer::Landlock => workspace.root(),
        }
    }

    fn supervisor(&self, policy: &Policy, workspace: &Workspace) -> Command {
        let mut command = match self.enforcer {
            Enforcer::Bubblewrap => bubblewrap::command(policy, workspace, &self.binary),
            Enforcer::Landlock => Command::new(&self.binary),
        };
        command.arg(SUPERVISE).env_clear();
        command
    }
}
