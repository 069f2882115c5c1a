//! Reads commits from the user's own repository. It uses only git's plumbing commands, so no hook
//! or filter runs.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;

use crate::base::MIB;
use crate::base::error::InputError;
use crate::base::text::tail;
use crate::corpus::tree::{Entry, MAX_TREE_BYTES, Mode, Tree};

/// A git repository, by its directory.
pub struct Repository<'a>(pub &'a Path);

/// What a new case needs to know of a commit.
pub struct Commit {
    pub id: String,
    /// The first parent, or `None` for a root commit.
    pub parent: Option<String>,
    pub subject: String,
}

/// The contents of a commit.
pub struct Checkout {
    pub tree: Tree,
    /// The paths of its submodules, which a tree cannot hold.
    pub submodules: Vec<String>,
}

/// A file as `git ls-tree` lists it.
struct Blob<'a> {
    path: &'a str,
    mode: Mode,
    id: &'a str,
    size: usize,
}

impl Repository<'_> {
    /// Runs git and returns its output. A failure is taken for bad input, such as an unknown
    /// commit.
    fn git(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        tracing::debug!(repository = ?self.0, ?arguments, "running git");
        let mut stdin = crate::base::scratch::unnamed_file()?;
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
            let message = tail(&String::from_utf8_lossy(&output.stderr), 500);
            return Err(InputError::in_file(self.0, message).into());
        }
        Ok(output.stdout)
    }

    /// Looks up the commit that a revision, such as a branch or `HEAD~2`, names.
    pub fn commit(&self, revision: &str) -> Result<Commit> {
        let revision = format!("{revision}^{{commit}}");
        let arguments = [
            "rev-list",
            "-1",
            "--no-commit-header",
            "--format=%H%n%P%n%s",
            "--end-of-options",
            &revision,
            "--",
        ];
        let output = self.git(&arguments, b"")?;
        let output = String::from_utf8_lossy(&output);
        let mut lines = output.lines();
        let mut next_line = || lines.next().unwrap_or_default();
        Ok(Commit {
            id: next_line().to_owned(),
            parent: next_line().split_whitespace().next().map(str::to_owned),
            subject: next_line().to_owned(),
        })
    }

    /// Reads every file of a commit into memory.
    pub fn checkout(&self, commit: &str) -> Result<Checkout> {
        let invalid =
            |message: &str| InputError::in_file(self.0, format!("in {commit:.12}: {message}"));
        let listing = self.git(
            &["ls-tree", "-r", "-z", "--long", "--full-tree", commit],
            b"",
        )?;
        let listing =
            String::from_utf8(listing).map_err(|_| invalid("a file's name is not UTF-8"))?;
        let mut blobs = Vec::new();
        let mut submodules = Vec::new();
        for (fields, path) in listing.split('\0').filter_map(|line| line.split_once('\t')) {
            match fields.split_whitespace().collect::<Vec<_>>()[..] {
                [mode, "blob", id, size] => blobs.push(Blob {
                    path,
                    mode: parse_mode(mode),
                    id,
                    size: size.parse()?,
                }),
                _ => submodules.push(path.to_owned()),
            }
        }
        if blobs.iter().map(|blob| blob.size as u64).sum::<u64>() > MAX_TREE_BYTES {
            let limit = MAX_TREE_BYTES / MIB;
            return Err(
                invalid(&format!("the tree is larger than the limit of {limit} MiB")).into(),
            );
        }

        // With an empty header format, git prints each file's content between two newlines.
        let ids: String = blobs.iter().map(|blob| format!("{}\n", blob.id)).collect();
        let mut contents = Bytes::from(self.git(&["cat-file", "--batch="], ids.as_bytes())?);
        let expected: usize = blobs.iter().map(|blob| blob.size + 2).sum();
        ensure!(
            contents.len() == expected,
            "git lacks some files of {commit}"
        );
        let mut tree = Tree::default();
        for blob in blobs {
            let content = contents.split_to(blob.size + 2).slice(1..blob.size + 1);
            tree.insert_at(blob.path, Entry::new(blob.mode, content))
                .map_err(|error| invalid(&error.to_string()))?;
        }
        Ok(Checkout { tree, submodules })
    }
}

fn parse_mode(mode: &str) -> Mode {
    match mode {
        "100755" => Mode::Executable,
        "120000" => Mode::Symlink,
        _ => Mode::File,
    }
}
