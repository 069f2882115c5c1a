//! A fresh git repository around a task's tree, with one commit that is the same on every machine.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::corpus::tree::FILE_TIME;

const IDENTITY: &str = "[user]\n\tname = developer\n\temail = developer@example.com\n";

/// No setting of the user's is read, and a tree holds no `.git`, so nothing of the tree's can run.
pub(super) fn make(tree: &Path) -> Result<()> {
    let git = |words: &str| {
        let mut git = Command::new("git");
        git.current_dir(tree)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        git.envs(
            ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"]
                .map(|name| (name, format!("{FILE_TIME} +0000"))),
        );
        let output = git
            .args(words.split(' '))
            .output()
            .context("a task needs git, which cannot be started")?;
        ensure!(
            output.status.success(),
            "git {words}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(())
    };
    git("init --quiet --template= --initial-branch=main")?;
    let config = tree.join(".git/config");
    std::fs::write(&config, std::fs::read_to_string(&config)? + IDENTITY)?;
    git("add --force --all")?;
    git("-c maintenance.auto=false commit --quiet --allow-empty --message=Start")
}
