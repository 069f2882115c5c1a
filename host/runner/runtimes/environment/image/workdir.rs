//! Keeps what an image's own build added to the project's folder, such as compiled extensions.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::super::super::native::TREE;
use super::super::super::{RunResult, Runtimes, tool};
use super::super::layer::{Layer, VIEW, copy_files};
use super::super::{Prepared, REVISION};
use crate::base::cache::Kind;
use crate::base::digest::Digest;
use crate::base::scratch::{ScratchDir, create_whole_dir};

impl Runtimes {
    /// The files in the image's `workdir` that its git repository does not track. Those that it does
    /// track are another version of the tree, and are never shown.
    pub(in super::super) fn image_layer(&self, prepared: &Prepared) -> RunResult<Layer> {
        let workdir = prepared.environment.spec.workdir.as_deref();
        let key = Digest::of_json(&(REVISION, &prepared.dir, workdir));
        let _lock = self.cache.lock(Kind::Environments, key)?;
        let dir = self.layer_dir(key)?;
        if !dir.is_dir() {
            let root = &prepared.interpreter.prefix;
            let folder = unlinked(root, workdir.unwrap_or_default());
            create_whole_dir(&dir, |staged| {
                fs::create_dir(staged)?;
                if let Some(folder) = &folder {
                    copy_untracked(folder, &staged.join(TREE))?;
                }
                Ok(fs::write(staged.join(VIEW), "/sandbox")?)
            })?;
        }
        let inputs = BTreeSet::new();
        Ok(Layer { dir, inputs })
    }
}

/// The path within `root`, if it is there and no symlink is on the way to it.
fn unlinked(root: &Path, path: &str) -> Option<PathBuf> {
    let path = root.join(path.trim_start_matches('/'));
    path.canonicalize().ok().filter(|real| *real == path)
}

fn copy_untracked(from: &Path, to: &Path) -> Result<()> {
    let tracked = unlinked(from, ".git/index").map(|index| tracked_files(&index));
    let tracked = tracked.transpose()?.unwrap_or_default();
    let is_left_out = |name: &str| [".git", "__pycache__"].contains(&name);
    let is_kept = |path: &str| !tracked.contains(path) && !path.split('/').any(is_left_out);
    Ok(copy_files(from, to, &is_kept)?)
}

/// git reads the index as part of an empty repository, so no setting of the image's has any effect.
fn tracked_files(index: &Path) -> Result<BTreeSet<String>> {
    let empty = ScratchDir::new()?;
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(empty.path()).env_remove("GIT_DIR");
        tool::output(git.env("GIT_INDEX_FILE", index).args(arguments))
    };
    let listing = git(&["init", "--quiet"]).and_then(|_| git(&["ls-files", "-z"]));
    let listing = listing.ok_or(anyhow::anyhow!(
        "git cannot read the index of the image's repository"
    ))?;
    Ok(listing.split('\0').map(String::from).collect())
}
