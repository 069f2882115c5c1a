//! Runs a package manager in the sandbox, where it reaches only the user's registries.

use std::fs;
use std::path::{Path, PathBuf};

use super::super::native::{NativeRunner, TREE};
use super::super::toolchain::missing_toolchain;
use super::super::{RunError, RunResult, Runtimes};
use super::interpreter::Interpreter;
use super::{open_dir, package_manager};
use crate::base::command::Command;
use crate::base::error::InputError;
use crate::base::text::{list_first_few, redact, tail};
use crate::corpus::environment::Ecosystem;
use crate::corpus::limits::Limits;
use crate::corpus::tree::{Entry, Tree};
use crate::isolate::sandbox::{End, Finished, Policy};

/// The most that one step of an installer may take.
pub const INSTALL_SECONDS: u64 = 1800;

/// One workspace, in which a package manager's commands run one after another.
pub struct Session<'a> {
    pub runtimes: &'a Runtimes,
    pub runner: NativeRunner,
    pub interpreter: &'a Interpreter,
    /// The folder of the tree in which commands start.
    pub dir: String,
    secrets: Vec<String>,
}

impl Runtimes {
    pub(super) fn session<'a>(
        &'a self,
        ecosystem: Ecosystem,
        interpreter: &'a Interpreter,
        tree: &Tree,
    ) -> RunResult<Session<'a>> {
        let registries = package_manager(ecosystem).registries(interpreter);
        let mut runner = NativeRunner::new(&self.grant_toolchain(None)?, tree, None)?;
        let policy = &mut runner.policy;
        self.expose_interpreter(policy, interpreter)?;
        self.expose_machine_paths(policy, &registries.paths)?;
        policy.programs.push(interpreter.bin());
        policy.env = registries.variables;
        let more_hosts = &self.settings.config.environments.allow_hosts;
        for host in registries.hosts.iter().chain(more_hosts) {
            policy.hosts.push(host.parse().map_err(InputError::new)?);
        }
        for (name, text) in registries.home_files {
            let path = runner.workspace.home().join(name);
            fs::create_dir_all(path.parent().expect("it is in the home directory"))?;
            fs::write(path, text)?;
        }
        Ok(Session {
            runtimes: self,
            runner,
            interpreter,
            dir: ".".into(),
            secrets: registries.secrets,
        })
    }

    pub(super) fn expose_interpreter(
        &self,
        policy: &mut Policy,
        interpreter: &Interpreter,
    ) -> Result<(), InputError> {
        match &interpreter.cached_in {
            Some(dir) => policy.expose(dir),
            None => self.expose_machine_paths(policy, &interpreter.paths()),
        }
    }

    /// Exposes paths outside the cache, unless one would reveal something that is hidden.
    fn expose_machine_paths(
        &self,
        policy: &mut Policy,
        paths: &[PathBuf],
    ) -> Result<(), InputError> {
        let mut added = Policy::default();
        for path in paths {
            let is_shown = path.canonicalize().is_ok_and(|real| policy.shows(&real));
            if !(is_shown && policy.shows(path)) {
                added.expose(path)?;
            }
        }
        added.check(&self.hidden_paths)?;
        policy.exposed.extend(added.exposed);
        Ok(())
    }
}

impl Session<'_> {
    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        let value = value.as_ref().display().to_string();
        self.runner.policy.env.insert(name.to_owned(), value);
    }

    /// Runs the words of `line`, followed by `more`, which may hold spaces. It must succeed.
    pub fn run(&self, line: &str, more: &[&str]) -> RunResult<()> {
        let words = line.split_whitespace().chain(more.iter().copied());
        let command = Command::Arguments(words.map(String::from).collect());
        let limits = Limits {
            seconds: INSTALL_SECONDS,
            ..Limits::default()
        };
        let finished = self.runner.run_in(&self.dir, &command, &limits)?;
        match finished.end {
            End::Exited(0) => Ok(()),
            End::Interrupted => Err(anyhow::anyhow!("interrupted").into()),
            _ => Err(missing_toolchain(self.describe(line, &finished)).into()),
        }
    }

    /// Runs `line` with the options that choose versions as of a date, and if that fails, without
    /// them. Not every registry knows its packages' dates.
    pub fn run_as_of(&self, line: &str, more: &[&str], as_of: &[&str]) -> RunResult<()> {
        match self.run(line, &[more, as_of].concat()) {
            Err(RunError::Oracle(error)) => {
                tracing::warn!(%error, "cannot resolve as of the commit's date, so trying today's");
                self.run(line, more)
            }
            other => other,
        }
    }

    fn describe(&self, line: &str, finished: &Finished) -> String {
        let words = line
            .split_whitespace()
            .take_while(|word| !word.starts_with('-'));
        let program = Vec::from_iter(words).join(" ");
        let mut message = match &finished.end {
            _ if !finished.unreachable.is_empty() => {
                let hosts = list_first_few(&finished.unreachable);
                format!("the registry at {hosts} cannot be reached")
            }
            End::TimedOut => format!("`{program}` took more than {INSTALL_SECONDS} s"),
            End::Unstartable(why) => format!("`{program}` cannot be started: {why}"),
            _ => format!("`{program}` failed"),
        };
        let output = redact(&finished.stdout, &self.secrets);
        message += &format!(":\n{}", tail(&String::from_utf8_lossy(&output), 1200));
        if !finished.refused.is_empty() {
            message += &format!(
                "\nit was refused {}, which your package settings do not name; \
                 `allow_hosts` under `[environments]` in evalbox.toml can allow that",
                list_first_few(&finished.refused)
            );
        }
        message
    }

    /// Writes a file into the folder in which commands start.
    pub fn write(&self, name: &str, text: &str) -> std::io::Result<()> {
        let tree = open_dir(&self.runner.workspace.work())?.open_dir(TREE)?;
        tree.write(Path::new(&self.dir).join(name), text)
    }

    /// Reads a file that a command left in the folder in which it started.
    pub fn read(&self, name: &str) -> RunResult<String> {
        let path = format!("{TREE}/{}/{name}", self.dir);
        let (_, bytes) = self.runner.read_files(&path, "")?.pop().unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Adds a file to an environment's files.
pub fn add_file(files: &mut Tree, name: &str, text: String) -> RunResult<()> {
    let added = files.insert_at(name, Entry::file(text));
    added.map_err(RunError::harness)
}
