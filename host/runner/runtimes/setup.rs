//! Runs a toolchain's `setup` command, and caches the home directory that it leaves.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::native::NativeRunner;
use super::setup_inputs::{is_declared, matters_if_opened};
use super::toolchain::{GrantedToolchain, missing_toolchain};
use super::{RunResult, Runtimes, split};
use crate::base::cache::{Kind, remove_dir};
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::corpus::TreePath;
use crate::corpus::limits::Limits;
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::tree::Tree;
use crate::isolate::config::Toolchain;
use crate::isolate::sandbox::{End, Finished};
use crate::runner::trial::{Cause, OracleError, Trial, with_output};

const SETUP_SECONDS: u64 = 1800;
/// The kernel limits how many files a user may watch. Those nearest the tree's root come first.
const MAX_WATCHED_FILES: usize = 2000;
/// How the message of each [`SetupFailure`] starts.
const FAILED: &str = "the toolchain's `setup` failed";
const HOST_DOWN: &str = "the toolchain's `setup` could not reach";

/// How a toolchain's `setup` failed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SetupFailure {
    /// The proxy could not connect to a host that the user's settings name.
    HostDown,
    Other,
}

impl SetupFailure {
    /// Returns `None` unless the trial ended in `setup`. No program's output can imitate that, since
    /// only the end of a message is taken from it.
    pub fn of(trial: &Trial) -> Option<Self> {
        let error = trial.error.as_ref();
        let error = error.filter(|error| error.cause == Cause::MissingToolchain)?;
        if error.message.starts_with(HOST_DOWN) {
            Some(Self::HostDown)
        } else {
            error.message.starts_with(FAILED).then_some(Self::Other)
        }
    }
}

impl Runtimes {
    /// The home directory that `setup` left, or `None` if the toolchain has no `setup`.
    /// Each command gets its own copy of it.
    ///
    /// Two trees share a home if they agree on the declared files, and on the other files that
    /// `setup` has been seen to open.
    pub(super) fn prepared_home(
        &self,
        granted: &GrantedToolchain,
        tree: &Tree,
    ) -> RunResult<Option<PathBuf>> {
        let Some(setup) = &granted.toolchain.setup else {
            return Ok(None);
        };
        let declared = tree.paths().filter(|path| is_declared(path, setup));
        let declared = digest_of_files(tree, declared.map(TreePath::as_str));
        let family = Digest::of_json(&(&granted.toolchain, declared));
        let _lock = self.cache.lock(Kind::Toolchains, family)?;
        let mut opened: BTreeSet<String> = self
            .cache
            .get_value(Kind::Toolchains, family)
            .unwrap_or_default();
        let place = |opened: &BTreeSet<String>| {
            let files = digest_of_files(tree, opened.iter().map(String::as_str));
            let key = Digest::of_parts([family, files]);
            (
                key,
                self.cache
                    .path(Kind::Toolchains, key)
                    .with_extension("home"),
            )
        };
        let (key, home) = place(&opened);
        let stored = self.cache.get_value(Kind::Toolchains, key);
        if stored.is_some_and(|digest| listing_digest(&home) == digest) {
            tracing::debug!(?home, "reusing the result of the toolchain's setup");
            return Ok(Some(home));
        }

        self.require_hosts(granted)?;
        let _busy = self.show_busy("running a toolchain's setup (once)");
        let runner = run_setup(granted, setup, tree)?;
        opened.extend(runner.opened_files());
        let (key, home) = place(&opened);
        if home.exists() {
            remove_dir(&home)?;
        }
        copy_dir(&runner.workspace.home(), &home)?;
        self.cache.put_value(Kind::Toolchains, family, &opened)?;
        self.cache
            .put_value(Kind::Toolchains, key, &listing_digest(&home))?;
        Ok(Some(home))
    }

    fn require_hosts(&self, granted: &GrantedToolchain) -> Result<(), OracleError> {
        if granted.toolchain.allow_hosts.is_empty() {
            return Ok(());
        }
        self.require_network("what the toolchain's `setup` fetches")
    }

    /// Runs the `setup` of an oracle's toolchain without the cache, and returns its error if it has
    /// one. What it leaves is thrown away.
    pub fn try_setup(&self, spec: &OracleSpec, tree: &Tree) -> Result<Option<OracleError>> {
        let run = || {
            let granted = self.grant_toolchain(spec.toolchain.as_deref())?;
            if let Some(setup) = &granted.toolchain.setup {
                self.require_hosts(&granted)?;
                run_setup(&granted, setup, tree)?;
            }
            RunResult::Ok(())
        };
        Ok(split(run())?.err())
    }
}

/// The digest of the contents of these files, and of which of them the tree lacks.
pub fn digest_of_files<'a>(tree: &Tree, paths: impl Iterator<Item = &'a str>) -> Digest {
    let content = |path| tree.get(path).map(|entry| entry.digest());
    Digest::of_json(&Vec::from_iter(paths.map(|path| (path, content(path)))))
}

/// Runs `setup` with the toolchain's allowed hosts, and returns the runner that holds what it left.
fn run_setup(granted: &GrantedToolchain, setup: &Command, tree: &Tree) -> RunResult<NativeRunner> {
    let mut runner = NativeRunner::new(granted, tree, None)?;
    for host in &granted.toolchain.allow_hosts {
        runner
            .policy
            .hosts
            .push(host.parse().map_err(InputError::new)?);
    }
    let mut watched = Vec::from_iter(tree.paths().filter(|path| matters_if_opened(path)));
    watched.sort_by_key(|path| path.matches('/').count());
    let watched = watched.into_iter().take(MAX_WATCHED_FILES).cloned();
    runner.watch_opens(tree, &watched.collect())?;
    let limits = Limits {
        seconds: SETUP_SECONDS,
        ..Limits::default()
    };
    let finished = runner.run(setup, &limits)?;
    if finished.end != End::Exited(0) {
        return Err(setup_error(&granted.toolchain, &finished).into());
    }
    Ok(runner)
}

fn setup_error(toolchain: &Toolchain, finished: &Finished) -> OracleError {
    let mut unreachable = finished.unreachable.iter();
    let what = match unreachable.find(|address| is_named_by_user(toolchain, address)) {
        Some(address) => format!("{HOST_DOWN} {address}"),
        None => FAILED.into(),
    };
    let mut message = with_output(&what, &finished.stdout);
    for host in &finished.refused {
        message += &format!("\n`allow_hosts` lacks {host}");
    }
    missing_toolchain(message)
}

/// Whether `allow_hosts` has exactly this `host:port`, where the port of HTTPS may be left out. A
/// manifest could make up any other address that the patterns allow.
fn is_named_by_user(toolchain: &Toolchain, address: &str) -> bool {
    let host = address.strip_suffix(":443").unwrap_or(address);
    let mut allowed = toolchain.allow_hosts.iter();
    allowed.any(|named| named.eq_ignore_ascii_case(address) || named.eq_ignore_ascii_case(host))
}

/// The digest of the paths and file sizes beneath `dir`, which is enough to notice damage.
fn listing_digest(dir: &Path) -> Digest {
    let entries = walkdir::WalkDir::new(dir).sort_by_file_name();
    Digest::of_parts(entries.into_iter().flatten().map(|entry| {
        let file = entry.metadata().ok().filter(|meta| meta.is_file());
        let size = file.map(|meta| meta.len());
        format!("{:?} {size:?}", entry.path().strip_prefix(dir))
    }))
}

/// Copies a directory. A symlink is copied as a symlink, and never followed.
pub fn copy_dir(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from).follow_root_links(false) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_symlink() {
            std::os::unix::fs::symlink(entry.path().read_link()?, target)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_that_the_user_wrote_can_show_an_outage() {
        let toolchain = Toolchain {
            allow_hosts: ["a.test", "b.test:81", "*.c.test"].map(String::from).into(),
            ..Toolchain::default()
        };
        for (address, expected) in [
            ("a.test:443", true),
            ("b.test:81", true),
            ("a.test:9", false),
            ("made-up.c.test:443", false),
        ] {
            assert_eq!(is_named_by_user(&toolchain, address), expected, "{address}");
        }
    }
}
