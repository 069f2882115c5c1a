//! Runs a toolchain's `setup` command, and caches the home directory that it leaves.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::native::NativeRunner;
use super::toolchain::{GrantedToolchain, missing_toolchain};
use super::{RunResult, Runtimes};
use crate::base::cache::{Kind, remove_dir};
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::corpus::limits::Limits;
use crate::corpus::path::file_name;
use crate::corpus::tree::Tree;
use crate::isolate::sandbox::End;
use crate::runner::trial::with_output;

/// `setup` runs again for a tree in which one of these differs.
const MANIFESTS: [&str; 12] = [
    "Cargo.lock",
    "Cargo.toml",
    "Gemfile.lock",
    "build.gradle",
    "build.gradle.kts",
    "go.mod",
    "go.sum",
    "package-lock.json",
    "package.json",
    "pom.xml",
    "pyproject.toml",
    "requirements.txt",
];

const SETUP_SECONDS: u64 = 1800;

impl Runtimes {
    /// The home directory that `setup` left, or `None` if the toolchain has no `setup`.
    /// Each command gets its own copy of it.
    pub(super) fn prepared_home(
        &self,
        granted: &GrantedToolchain,
        tree: &Tree,
    ) -> RunResult<Option<PathBuf>> {
        let Some(setup) = &granted.toolchain.setup else {
            return Ok(None);
        };
        let manifests: Vec<_> = tree
            .iter()
            .filter(|(path, _)| MANIFESTS.contains(&file_name(path)))
            .map(|(path, entry)| (path, Digest::of(entry.bytes())))
            .collect();
        let key = Digest::of_json(&(&granted.toolchain, manifests));
        let home = self
            .cache
            .path(Kind::Toolchains, key)
            .with_extension("home");
        let _lock = self.cache.lock(Kind::Toolchains, key)?;
        let stored = self.cache.get_value(Kind::Toolchains, key);
        if stored.is_some_and(|digest| listing_digest(&home) == digest) {
            tracing::debug!(?home, "reusing the result of the toolchain's setup");
            return Ok(Some(home));
        }
        let _busy = self.show_busy("running a toolchain's setup (once)");
        run_setup(granted, setup, tree, &home)?;
        self.cache
            .put_value(Kind::Toolchains, key, &listing_digest(&home))?;
        Ok(Some(home))
    }
}

/// Runs `setup` with the toolchain's allowed hosts, and replaces `home` with what it leaves.
fn run_setup(
    granted: &GrantedToolchain,
    setup: &Command,
    tree: &Tree,
    home: &Path,
) -> RunResult<()> {
    let mut runner = NativeRunner::new(granted, tree, None)?;
    for host in &granted.toolchain.allow_hosts {
        runner
            .policy
            .hosts
            .push(host.parse().map_err(InputError::new)?);
    }
    let limits = Limits {
        seconds: SETUP_SECONDS,
        ..Limits::default()
    };
    let finished = runner.run(setup, &limits)?;
    if finished.end != End::Exited(0) {
        let mut message = with_output("the toolchain's `setup` failed", &finished.stdout);
        for host in finished.refused {
            message += &format!("\n`allow_hosts` lacks {host}");
        }
        return Err(missing_toolchain(message).into());
    }
    if home.exists() {
        remove_dir(home)?;
    }
    Ok(copy_dir(&runner.workspace.home(), home)?)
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
