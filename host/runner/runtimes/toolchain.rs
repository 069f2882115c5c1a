//! Finds the toolchain that the user's `evalbox.toml` grants to a case's native commands.

use anyhow::Result;

use super::native::NativeRunner;
use super::{RunError, RunResult, Runtimes};
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::base::text::head;
use crate::corpus::limits::Limits;
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::path::file_name;
use crate::corpus::tree::Tree;
use crate::isolate::config::Toolchain;
use crate::isolate::sandbox::{End, Finished, Policy, Sandbox};
use crate::runner::trial::{Cause, OracleError};

/// A toolchain, the policy that exposes it, and a sandbox that works.
pub struct GrantedToolchain {
    pub toolchain: Toolchain,
    pub policy: Policy,
    pub sandbox: Sandbox,
}

impl GrantedToolchain {
    fn run_on_empty_tree(&self, command: &Command) -> Result<Finished> {
        NativeRunner::new(self, &Tree::default(), None)?.run(command, &Limits::default())
    }
}

pub fn missing_toolchain(message: impl ToString) -> OracleError {
    OracleError::new(Cause::MissingToolchain, message.to_string())
}

impl Runtimes {
    /// Looks up the toolchain and checks its grants. With no name, only the system's paths are
    /// granted.
    pub(super) fn grant_toolchain(&self, name: Option<&str>) -> RunResult<GrantedToolchain> {
        let toolchain = match name {
            None => Toolchain::default(),
            Some(name) => {
                let found = self.settings.config.toolchains.get(name).cloned();
                found.ok_or_else(|| {
                    missing_toolchain(format!("evalbox.toml grants no `[toolchains.{name}]`"))
                })?
            }
        };
        let mut policy = Policy {
            env: toolchain.env.clone(),
            work_is_writable: true,
            unix_sockets: true,
            ..Policy::default()
        };
        for path in &toolchain.expose {
            policy.expose(path).map_err(missing_toolchain)?;
        }
        policy.check(&self.hidden_paths)?;
        Ok(GrantedToolchain {
            toolchain,
            policy,
            sandbox: self.sandbox()?,
        })
    }

    pub(super) fn sandbox(&self) -> Result<Sandbox, OracleError> {
        self.sandbox.get((), || {
            let enforcer = self.settings.enforcer;
            let selected = Sandbox::select(enforcer, &Policy::default(), &self.hidden_paths);
            // The failure is part of the value, because a memo does not remember an `Err`.
            Ok(selected.map_err(|error| missing_toolchain(format!("{error:#}"))))
        })?
    }

    /// The first line that the toolchain's `version` command prints. If it has no such command,
    /// the program that `command` starts is asked for its version.
    pub(super) fn toolchain_version(
        &self,
        granted: &GrantedToolchain,
        command: &Command,
    ) -> Result<Option<String>> {
        let configured = granted.toolchain.version.clone();
        let Some(query) = configured.or_else(|| version_command(command)) else {
            return Ok(None);
        };
        let key = Digest::of_json(&(&granted.toolchain, &query));
        self.versions.get(key, || {
            let finished = granted.run_on_empty_tree(&query)?;
            if finished.end != End::Exited(0) {
                return Ok(None);
            }
            let output = String::from_utf8_lossy(&finished.stdout);
            Ok(output.trim().lines().next().map(|line| head(line, 200)))
        })
    }

    /// Checks that each program in the oracle's `requires` can be found in the sandbox.
    pub(super) fn require_programs(
        &self,
        granted: &GrantedToolchain,
        spec: &OracleSpec,
    ) -> RunResult<()> {
        for program in &spec.requires {
            if !self.has_program(granted, program)? {
                let mut message = format!("`{program}` is not in the sandbox: install it");
                if let Some(name) = &spec.toolchain {
                    message += &format!(", or expose it in `[toolchains.{name}]` of evalbox.toml");
                }
                return Err(missing_toolchain(message).into());
            }
        }
        Ok(())
    }

    fn has_program(&self, granted: &GrantedToolchain, program: &str) -> Result<bool> {
        let key = Digest::of_json(&(&granted.toolchain, program));
        self.programs.get(key, || {
            let argv = ["sh", "-c", r#"test -x "$(command -v -- "$0")""#, program];
            let query = Command::Arguments(argv.map(String::from).into());
            Ok(granted.run_on_empty_tree(&query)?.end == End::Exited(0))
        })
    }

    /// Whether a native command can start `program`, with this toolchain's grants.
    pub fn can_start(&self, toolchain: Option<&str>, program: &str) -> Result<bool> {
        let granted = self.grant_toolchain(toolchain);
        self.has_program(&granted.map_err(RunError::into_anyhow)?, program)
    }

    /// Checks that the sandbox accepts a toolchain's grants, and returns its version if it has one.
    pub fn try_toolchain(&self, name: &str) -> Result<Option<String>> {
        let granted = self
            .grant_toolchain(Some(name))
            .map_err(RunError::into_anyhow)?;
        let version = self.toolchain_version(&granted, &Command::Line(name.to_owned()))?;
        anyhow::ensure!(
            version.is_some() || granted.toolchain.version.is_none(),
            "its `version` command fails in the sandbox"
        );
        Ok(version)
    }
}

/// The command that prints the version of the program that `command` starts.
fn version_command(command: &Command) -> Option<Command> {
    let mut words = command.words().into_iter();
    let program = words.find(|word| !word.contains('=') && word != "env")?;
    let flag = match file_name(&program) {
        // Their versions say nothing about the programs that they go on to run.
        "sh" | "bash" | "make" => return None,
        "go" | "zig" => "version",
        _ => "--version",
    };
    Some(Command::Arguments(vec![program, flag.into()]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_asked_of_the_program_that_does_the_work() {
        for (line, expected) in [
            ("cargo test", Some("cargo --version")),
            ("env GOOS=wasip1 /opt/go test", Some("/opt/go version")),
            ("make check", None),
        ] {
            let query = version_command(&Command::Line(line.into()));
            let query = query.map(|query| query.words().join(" "));
            assert_eq!(query.as_deref(), expected, "{line}");
        }
    }
}
