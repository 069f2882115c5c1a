//! Git-style diffs, applied exactly: at the stated lines, byte for byte.
//!
//! The parser is our own because the crates we tried skip lines that a hunk's
//! header does not count, and so would apply less than the reviewer is shown.

mod apply;
mod binary;
mod error;
mod header;
mod lines;
mod parse;
#[cfg(test)]
mod tests;
mod write;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bytes::Bytes;

pub use self::lines::{Change, changes, merge, split};
pub use self::write::between;
use super::tree::{Mode, Tree};
use crate::base::error::InputError;
use crate::corpus::TreePath;

#[derive(Debug, Clone)]
pub struct Patch {
    /// Where the diff came from, for errors.
    source: PathBuf,
    pub files: Vec<FilePatch>,
}

/// The part of a diff that changes one file.
#[derive(Debug, Clone, Default)]
pub struct FilePatch {
    /// The line of the diff at which this file's header starts.
    pub line: usize,
    /// The path before the change. It is `None` for a new file.
    pub old: Option<TreePath>,
    /// The path after the change. It is `None` for a deleted file.
    pub new: Option<TreePath>,
    /// Whether the new file is a copy, so that the old one stays.
    copy: bool,
    mode: Option<Mode>,
    pub hunks: Vec<Hunk>,
    binary: Option<binary::BinaryPatch>,
}

#[derive(Debug, Clone)]
pub struct Hunk {
    /// The line of the diff that holds the `@@` header.
    line: usize,
    /// How many lines of the old file come before the hunk.
    old_offset: usize,
    lines: Vec<Line>,
}

#[derive(Debug, Clone)]
struct Line {
    side: Side,
    /// With its line end, if it has one.
    text: Bytes,
    /// Its line in the diff.
    line: usize,
}

/// Which version of the file a hunk's line belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Both,
    Old,
    New,
}

#[derive(Clone, Copy)]
pub struct MarkedLine<'a> {
    pub side: Side,
    pub text: &'a [u8],
    /// Its line in the diff.
    pub line: usize,
}

/// One line that a hunk adds to the new file, or the place of one that it removes.
pub struct Edit<'a> {
    /// In the new file, from 1.
    pub line: usize,
    pub added: Option<&'a [u8]>,
}

impl Patch {
    pub fn parse(bytes: Bytes, source: &Path) -> Result<Self, InputError> {
        let files = parse::parse(bytes).map_err(|error| error.file(source))?;
        let source = source.to_owned();
        Ok(Self { source, files })
    }

    pub fn apply(&self, tree: &Tree) -> Result<Tree, InputError> {
        apply::apply(&self.files, tree).map_err(|error| error.file(&self.source))
    }

    /// Every path that the diff creates, changes or removes.
    pub fn touched(&self) -> BTreeSet<&TreePath> {
        let files = self.files.iter();
        let paths =
            files.flat_map(|file| [file.old.as_ref().filter(|_| !file.copy), file.new.as_ref()]);
        paths.flatten().collect()
    }

    /// The paths that exist, changed, once the diff is applied.
    pub fn written(&self) -> impl Iterator<Item = &TreePath> {
        self.files.iter().filter_map(|file| file.new.as_ref())
    }

    /// This diff without one hunk. If the hunk creates or deletes a file, that whole file is left
    /// out.
    pub fn without_hunk(&self, file: usize, hunk: usize) -> Self {
        let mut patch = self.clone();
        let part = &mut patch.files[file];
        if part.old.is_some() && part.new.is_some() && !part.hunks.is_empty() {
            part.hunks.remove(hunk);
        } else {
            patch.files.remove(file);
        }
        patch
    }
}

/// The path that a line such as `+++ b/src/a.py` names, for a reader of a diff that may be cut short.
pub fn path_in_header(line: &str) -> Option<TreePath> {
    let (name, prefix) = match line.strip_prefix("+++ ") {
        Some(name) => (name, "b/"),
        None => (line.strip_prefix("--- ")?, "a/"),
    };
    header::side_path(name.as_bytes(), prefix).ok()?
}

/// Gives `edit` the files of `tree` that a diff names, and returns `tree` with what `edit` made of
/// them. The diff need not be well formed.
pub fn edit_named_files<E>(
    tree: &Tree,
    diff: &[u8],
    edit: impl FnOnce(&Tree) -> Result<Option<Tree>, E>,
) -> Result<Option<Tree>, E> {
    const HEADERS: [&str; 6] = ["diff ", "--- ", "+++ ", "rename ", "copy ", "Index: "];
    let text = String::from_utf8_lossy(diff);
    let is_header = |line: &&str| HEADERS.iter().any(|start| line.starts_with(start));
    let headers = String::from_iter(text.lines().filter(is_header));
    // git quotes and escapes an unusual name.
    let is_named = |path: &&TreePath| headers.contains('"') || headers.contains(path.as_str());
    let named = Tree::default().with_paths_from(tree, tree.paths().filter(is_named));
    let named = named.expect("they are part of a tree");
    let edited = edit(&named)?;
    Ok(edited.and_then(|edited| {
        tree.with_paths_from(&edited, named.differences(&edited))
            .ok()
    }))
}

impl FilePatch {
    pub fn path(&self) -> &TreePath {
        let path = self.new.as_ref().or(self.old.as_ref());
        path.expect("the parser requires a path")
    }

    /// For each hunk, its lines, each with the mark that it has in the diff.
    pub fn marked_lines(&self) -> impl Iterator<Item = Vec<MarkedLine<'_>>> {
        self.hunks.iter().map(|hunk| {
            let lines = hunk.lines.iter().map(|line| MarkedLine {
                side: line.side,
                text: &line.text,
                line: line.line,
            });
            lines.collect()
        })
    }

    /// The edits of each hunk.
    pub fn edits(&self) -> Vec<Vec<Edit<'_>>> {
        let mut old = 0;
        let mut new = 0;
        let mut hunks = Vec::new();
        for hunk in &self.hunks {
            new += hunk.old_offset - old;
            old = hunk.old_offset;
            let mut edits = Vec::new();
            for line in &hunk.lines {
                if line.side != Side::Both {
                    let added = (line.side == Side::New).then_some(line.text.as_ref());
                    let line = new + 1;
                    edits.push(Edit { line, added });
                }
                old += usize::from(line.side != Side::New);
                new += usize::from(line.side != Side::Old);
            }
            hunks.push(edits);
        }
        hunks
    }
}
