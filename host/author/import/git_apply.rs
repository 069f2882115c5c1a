//! Rewrites a diff that only `git apply` accepts, such as one whose line numbers are off.
//!
//! evalbox applies a diff exactly as it is written, so that a reviewer is shown what was tested.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::base::scratch::{ScratchDir, unnamed_file};
use crate::corpus::draft::Draft;
use crate::corpus::patch::{self, Patch};
use crate::corpus::tree::Tree;

/// Makes a draft's change apply exactly, if it does not and `git apply` accepts it. Returns what to
/// tell the user, unless the draft is left as it was for a reason that the audit will give.
pub(super) fn make_change_exact(draft: &mut Draft) -> Option<String> {
    let (base, change) = draft.base.as_ref().zip(draft.change.as_ref())?;
    let exact = Patch::parse(change.clone().into(), Path::new("diff"));
    if exact.and_then(|patch| patch.apply(base)).is_ok() {
        return None;
    }
    match git_apply(base, change) {
        Ok(candidate) => {
            let rewritten = patch::between(base, &candidate?);
            draft.change = Some(Some(rewritten).filter(|diff| !diff.is_empty())?);
            Some(
                "the diff as it was written, which applies only as `git apply` allows, such as at \
                 an offset; it was written again to give the same files exactly"
                    .into(),
            )
        }
        Err(error) => Some(format!(
            "the effect of a diff that does not apply exactly, as `git apply` could not be tried: \
             {error:#}"
        )),
    }
}

/// The tree that git makes of `base` and `diff`, or `None` if it refuses the diff.
pub(super) fn git_apply(base: &Tree, diff: &[u8]) -> Result<Option<Tree>> {
    patch::edit_named_files(base, diff, |named| run_git(named, diff))
}

fn run_git(base: &Tree, diff: &[u8]) -> Result<Option<Tree>> {
    let scratch = ScratchDir::new()?;
    let root = scratch.path().join("tree");
    base.write(&root)?;
    let mut stdin = unnamed_file()?;
    stdin.write_all(diff)?;
    stdin.rewind()?;
    // With no repository and no settings, nothing in the tree can name a program for git to run.
    let output = Command::new("git")
        .arg("apply")
        .current_dir(&root)
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_DIR", scratch.path().join("no-repository"))
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .stdin(stdin)
        .output()
        .context("cannot start git")?;
    if !output.status.success() {
        return Ok(None);
    }
    Ok(Tree::read_path(&root).ok())
}
