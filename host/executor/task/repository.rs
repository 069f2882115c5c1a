//! Makes a task's tree a git repository, with one commit that is the same on every machine.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::corpus::tree::FILE_TIME;

const IDENTITY: &str = "[user]\n\tname = developer\n\temail = developer@example.com\n";

/// Creates the repository and commits all of `tree`.
///
/// This is safe outside the sandbox: git reads none of the user's settings, and a tree never holds
/// a `.git`, so nothing in the tree can run.
pub(super) fn init(tree: &Path) -> Result<()> {
    git(tree, "init --quiet --template= --initial-branch=main")?;
    let config = tree.join(".git/config");
    std::fs::write(&config, std::fs::read_to_string(&config)? + IDENTITY)?;
    git(tree, "add --force --all")?;
    git(
        tree,
        "-c maintenance.auto=false commit --quiet --allow-empty --message=Start",
    )
}

fn git(tree: &Path, arguments: &str) -> Result<()> {
    let date = format!("{FILE_TIME} +0000");
    let mut git = Command::new("git");
    git.args(arguments.split(' '))
        .current_dir(tree)
        .env_clear()
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_AUTHOR_DATE", &date)
        .env("GIT_COMMITTER_DATE", &date);
    if let Some(path) = std::env::var_os("PATH") {
        git.env("PATH", path);
    }
    let output = git
        .output()
        .context("a task needs git, which cannot be started")?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "git {arguments}: {stderr}");
    Ok(())
}
