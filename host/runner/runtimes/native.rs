//! Runs native commands in the sandbox, on a writable copy of a tree.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use cap_std::fs::{Dir, MetadataExt};
use rustix::fs::inotify;

use super::RunResult;
use super::setup::copy_dir;
use super::toolchain::GrantedToolchain;
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::corpus::TreePath;
use crate::corpus::limits::{Limit, Limits};
use crate::corpus::tree::{Entry, FILE_TIME, MAX_ENTRIES, MAX_FILE_BYTES, Mode, Tree};
use crate::isolate::sandbox::{End, Finished, Launch, Policy, Sandbox, WORK, Workspace};
use crate::runner::trial::{Cause, OracleError, with_output};

/// The tree's directory, within the working directory.
pub const TREE: &str = "tree";
/// The exit status of a shell that cannot find a program.
const COMMAND_NOT_FOUND: i32 = 127;

/// A workspace that holds a copy of one tree. Its commands see one another's files.
pub struct NativeRunner {
    pub workspace: Workspace,
    pub policy: Policy,
    sandbox: Sandbox,
    /// Reports which of the watched files are opened.
    inotify: OwnedFd,
    /// The path of each watched file, by its inotify watch descriptor.
    watched: BTreeMap<i32, String>,
}

impl NativeRunner {
    /// Writes out `tree`, and starts the home directory as a copy of `home`.
    pub fn new(granted: &GrantedToolchain, tree: &Tree, home: Option<&Path>) -> Result<Self> {
        let workspace = Workspace::new()?;
        tree.write(&workspace.work().join(TREE))?;
        if let Some(home) = home {
            copy_dir(home, &workspace.home())?;
        }
        let flags = inotify::CreateFlags::CLOEXEC | inotify::CreateFlags::NONBLOCK;
        Ok(Self {
            workspace,
            policy: granted.policy.clone(),
            sandbox: granted.sandbox.clone(),
            inotify: inotify::init(flags).context("cannot watch files")?,
            watched: BTreeMap::new(),
        })
    }

    /// From now on, records whether these files of the tree are opened.
    pub fn watch_opens(&mut self, tree: &Tree, paths: &BTreeSet<TreePath>) -> Result<()> {
        let is_file = |path: &&TreePath| {
            tree.get(path)
                .is_some_and(|entry| entry.mode() != Mode::Symlink)
        };
        for path in paths.iter().filter(is_file) {
            let file = self.workspace.work().join(TREE).join(path);
            let once = inotify::WatchFlags::OPEN | inotify::WatchFlags::ONESHOT;
            let watch =
                inotify::add_watch(&self.inotify, file, once).context("cannot watch files")?;
            self.watched.insert(watch, path.to_string());
        }
        Ok(())
    }

    /// The watched files that were opened since the last call.
    pub fn opened_files(&self) -> BTreeSet<String> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        let mut opened = BTreeSet::new();
        while let Ok(event) = events.next() {
            if event.events().contains(inotify::ReadFlags::OPEN)
                && let Some(path) = self.watched.get(&event.wd())
            {
                opened.insert(path.clone());
            }
        }
        opened
    }

    /// The files of `tree` that are no longer as they were written out.
    pub fn altered_files(&self, tree: &Tree) -> Result<BTreeSet<String>> {
        const MACHINE_ERRORS: [i32; 4] = [libc::EMFILE, libc::ENFILE, libc::ENOMEM, libc::EIO];
        let root = self.workspace.open()?;
        let mut altered = BTreeSet::new();
        for (path, entry) in tree.iter() {
            match is_intact(&root, &format!("{WORK}/{TREE}/{path}"), entry) {
                Ok(true) => {}
                Err(error) if MACHINE_ERRORS.contains(&error.raw_os_error().unwrap_or(0)) => {
                    return Err(error).context("cannot read the tree after its tests");
                }
                Ok(false) | Err(_) => {
                    altered.insert(path.to_string());
                }
            }
        }
        Ok(altered)
    }

    /// The workspace, as commands see it.
    pub fn view(&self) -> &Path {
        self.sandbox.view(&self.workspace)
    }

    /// The working directory, as commands see it.
    pub fn visible_work_dir(&self) -> PathBuf {
        self.view().join(WORK)
    }

    pub fn run(&self, command: &Command, limits: &Limits) -> Result<Finished> {
        self.run_in(".", command, limits)
    }

    /// Runs a command in a folder of the tree.
    pub fn run_in(&self, dir: &str, command: &Command, limits: &Limits) -> Result<Finished> {
        let alias = self.policy.alias.as_ref();
        let tree = alias.map_or(TREE.into(), |(_, path)| path.to_string_lossy());
        self.sandbox.run(&Launch {
            policy: &self.policy,
            workspace: &self.workspace,
            argv: &command.argv(),
            dir: format!("{tree}/{dir}").trim_end_matches("/."),
            stdin: None,
            timeout: Duration::from_secs(limits.seconds),
            stdout_bytes: limits.output_bytes(),
            stderr_to_stdout: true,
        })
    }

    /// Runs a `build` command, and returns its output.
    pub fn build(&self, command: &Command, limits: &Limits) -> RunResult<Vec<u8>> {
        const MISSING_TARGET: [&str; 3] = [
            "target may not be installed",
            "linker `",
            "unknown target triple",
        ];
        let finished = self.run(command, limits)?;
        let status =
            exit_status(command, &finished, limits).map_err(|error| error.during("the build"))?;
        if status == 0 {
            return Ok(finished.stdout);
        }
        let output = String::from_utf8_lossy(&finished.stdout);
        let cause = if MISSING_TARGET.iter().any(|sign| output.contains(sign)) {
            Cause::MissingToolchain
        } else {
            Cause::Load
        };
        Err(OracleError::new(cause, with_output("the build failed", &finished.stdout)).into())
    }

    /// Reads the file at `path` in the working directory. If `path` is a directory, reads the files
    /// beneath it whose names have `ending`.
    pub fn read_files(&self, path: &str, ending: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let work = self.workspace.open()?.open_dir(WORK)?;
        let mut pending = vec![path.trim_end_matches(['/', '.']).to_owned()];
        let mut files = Vec::new();
        for _ in 0..MAX_ENTRIES {
            let Some(next) = pending.pop() else { break };
            let Ok(meta) = work.symlink_metadata(&next) else {
                continue;
            };
            if meta.is_dir() {
                let names = work.read_dir(&next).into_iter().flatten().flatten();
                pending
                    .extend(names.map(|entry| format!("{next}/{}", entry.file_name().display())));
            } else if meta.is_file() && (next == path || next.ends_with(ending)) {
                let mut bytes = Vec::new();
                work.open(&next)?
                    .take(MAX_FILE_BYTES)
                    .read_to_end(&mut bytes)?;
                files.push((next, bytes));
            }
        }
        files.sort();
        Ok(files)
    }
}

/// Whether the file at `path` is still `entry`. Its time shows a write that was undone later.
fn is_intact(root: &Dir, path: &str, entry: &Entry) -> io::Result<bool> {
    let meta = root.symlink_metadata(path)?;
    if meta.mtime() != FILE_TIME as i64 || meta.len() != entry.size() {
        return Ok(false);
    }
    if entry.mode() == Mode::Symlink {
        let target = root.read_link_contents(path)?.into_os_string();
        return Ok(target.as_encoded_bytes() == &entry.bytes()[..]);
    }
    Ok(meta.is_file() && Digest::of_reader(root.open(path)?)?.0 == entry.digest())
}

/// The command's exit status, or an error if it did not start or did not exit by itself.
pub fn exit_status(
    command: &Command,
    finished: &Finished,
    limits: &Limits,
) -> Result<i32, OracleError> {
    let error =
        |cause, what: &str| Err(OracleError::new(cause, with_output(what, &finished.stdout)));
    match &finished.end {
        End::Exited(COMMAND_NOT_FOUND) => error(
            Cause::MissingToolchain,
            "a program was not found in the sandbox",
        ),
        End::Exited(status) => Ok(*status),
        End::Unstartable(why) => {
            let program = &command.argv()[0];
            let in_tree = program.contains('/') && !program.starts_with('/');
            let cause = if in_tree {
                Cause::Load
            } else {
                Cause::MissingToolchain
            };
            error(
                cause,
                &format!("`{program}` cannot be started in the sandbox: {why}"),
            )
        }
        End::Signalled(signal) => error(Cause::Crash, &format!("it was killed by signal {signal}")),
        End::Exceeded(what) => error(Cause::Crash, &format!("it was killed for using {what}")),
        End::Interrupted => error(Cause::Crash, "it was interrupted"),
        End::TimedOut => Err(OracleError::limit(Limit::Time, limits)),
        End::OutputLimit => Err(OracleError::limit(Limit::Output, limits)),
    }
}
