//! Reading commits from the user's own repository. Only plumbing runs, so no hook or filter does.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::base::error::InputError;
use crate::base::text::tail;
use crate::corpus::tree::{Entry, MAX_TREE_BYTES, Mode, Tree};

pub struct Repository<'a>(pub &'a Path);

pub struct Commit {
    pub id: String,
    pub parent: Option<String>,
    pub subject: String,
}

impl Repository<'_> {
    fn git(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input)?;
        stdin.rewind()?;
        let output = Command::new("git")
            .arg("-C")
            .arg(self.0)
            .args(arguments)
            .stdin(stdin)
            .output()
            .context("cannot start git")?;
        if !output.status.success() {
            return Err(InputError::in_file(
                self.0,
                tail(&String::from_utf8_lossy(&output.stderr), 500),
            )
            .into());
        }
        Ok(output.stdout)
    }

    pub fn commit(&self, revision: &str) -> Result<Commit> {
        let named = format!("{revision}^{{commit}}");
        let listed = self.git(
            &[
                "rev-list",
                "-1",
                "--no-commit-header",
                "--format=%H%n%P%n%s",
                "--end-of-options",
                &named,
                "--",
            ],
            b"",
        )?;
        let listed = String::from_utf8_lossy(&listed);
        let mut lines = listed.lines().map(str::to_owned);
        let mut next = || lines.next().unwrap_or_default();
        Ok(Commit {
            id: next(),
            parent: next().split_whitespace().next().map(str::to_owned),
            subject: next(),
        })
    }

    /// Also gives the paths of its submodules, which a tree cannot hold.
    pub fn tree(&self, commit: &str) -> Result<(Tree, Vec<String>)> {
        let fault =
            |message: String| InputError::in_file(self.0, format!("in {commit:.12}: {message}"));
        let listing = String::from_utf8(self.git(
            &["ls-tree", "-r", "-z", "--long", "--full-tree", commit],
            b"",
        )?);
        let listing = listing.map_err(|_| fault("a file's name is not UTF-8".into()))?;
        let (mut files, mut submodules) = (Vec::new(), Vec::new());
        for (facts, path) in listing.split('\0').filter_map(|line| line.split_once('\t')) {
            match facts.split_whitespace().collect::<Vec<_>>()[..] {
                [mode, "blob", id, size] => files.push((path, mode, id, size.parse::<usize>()?)),
                _ => submodules.push(path.to_owned()),
            }
        }
        if files.iter().map(|(.., size)| *size as u64).sum::<u64>() > MAX_TREE_BYTES {
            return Err(fault(format!(
                "the tree is larger than the limit of {} MiB",
                MAX_TREE_BYTES >> 20
            ))
            .into());
        }
        let ids: String = files
            .iter()
            .map(|(_, _, id, _)| format!("{id}\n"))
            .collect();
        // With an empty format, each content stands between two newlines.
        let mut contents = bytes::Bytes::from(self.git(&["cat-file", "--batch="], ids.as_bytes())?);
        anyhow::ensure!(
            contents.len() == files.iter().map(|(.., size)| size + 2).sum::<usize>(),
            "git lacks some files of {commit}"
        );
        let mut tree = Tree::default();
        for (path, mode, _, size) in files {
            let mode = match mode {
                "100755" => Mode::Executable,
                "120000" => Mode::Symlink,
                _ => Mode::File,
            };
            tree.insert_at(
                path,
                Entry::new(mode, contents.split_to(size + 2).slice(1..size + 1)),
            )
            .map_err(|error| fault(error.to_string()))?;
        }
        Ok((tree, submodules))
    }
}
