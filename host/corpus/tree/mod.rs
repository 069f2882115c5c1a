//! A source tree. Oracles and executors get a case's code only in this form.
//!
//! In memory a tree is paths, modes and digests. The contents stay in a folder, a store or a
//! repository, and are read when they are needed.

mod entry;
mod folder;
#[cfg(test)]
mod tests;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

pub use self::entry::{Blob, Entry, Mode, ReadError, Source, catch_read_error, git_id_of};
pub use self::folder::{Folder, is_build_output, open_file};
pub use self::write::set_fixed_file_time;
use super::path::{PathError, TreePath, parents};
use crate::base::MIB;
use crate::base::digest::Digest;

pub const MAX_FILE_BYTES: u64 = 64 * MIB;
pub const MAX_TREE_BYTES: u64 = 512 * MIB;
pub const MAX_ENTRIES: usize = 100_000;

/// The time of every file that an oracle or executor sees: 2020-01-01 UTC.
pub const FILE_TIME: u64 = 1_577_836_800;

/// Files by relative path. Directories are implied, as in git.
///
/// Invariant: no path lies beneath another.
/// So writing a tree out never follows one of its own symlinks.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tree {
    /// Clones share this until one of them is changed.
    files: Arc<Files>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Files {
    entries: BTreeMap<TreePath, Entry>,
    bytes: u64,
    #[serde(skip)]
    digest: OnceLock<Digest>,
}

impl PartialEq for Tree {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.files, &other.files) || self.files.entries == other.files.entries
    }
}

impl Eq for Tree {}

/// Why a file cannot be added to a tree.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum TreeError {
    #[error(transparent)]
    Path(#[from] PathError),
    #[error("`{path}` lies beneath `{file}`, which is not a directory")]
    BeneathFile { path: TreePath, file: String },
    #[error("`{0}` is a directory")]
    IsDirectory(TreePath),
    #[error("the symlink `{0}` has no usable target")]
    BadSymlink(TreePath),
    #[error("the file is larger than the limit of {} MiB", MAX_FILE_BYTES / MIB)]
    FileTooLarge,
    #[error("the tree is larger than the limit of {} MiB", MAX_TREE_BYTES / MIB)]
    TreeTooLarge,
    #[error("the tree holds more than the limit of {MAX_ENTRIES} entries")]
    TooManyEntries,
}

fn check_size(file: u64, total: u64, entries: usize) -> Result<(), TreeError> {
    if file > MAX_FILE_BYTES {
        Err(TreeError::FileTooLarge)
    } else if total > MAX_TREE_BYTES {
        Err(TreeError::TreeTooLarge)
    } else if entries > MAX_ENTRIES {
        Err(TreeError::TooManyEntries)
    } else {
        Ok(())
    }
}

impl Tree {
    /// A tree of files that are part of evalbox, and so known to be valid.
    pub fn of(files: &[(&str, &str)]) -> Self {
        let mut tree = Self::default();
        for (path, text) in files {
            let inserted = tree.insert_at(path, Entry::file(text.to_string()));
            inserted.expect("our own paths are valid");
        }
        tree
    }

    pub fn get(&self, path: &str) -> Option<&Entry> {
        self.files.entries.get(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&TreePath, &Entry)> {
        self.files.entries.iter()
    }

    pub fn paths(&self) -> impl Iterator<Item = &TreePath> {
        self.files.entries.keys()
    }

    /// Each file that is text, read as the iterator reaches it. The tree keeps none of them.
    pub fn texts(&self) -> impl Iterator<Item = (&TreePath, String)> {
        self.iter()
            .filter_map(|(path, entry)| Some((path, entry.load_text()?)))
    }

    pub fn is_dir(&self, path: &str) -> bool {
        let prefix = format!("{path}/");
        let bounds = (Bound::Included(prefix.as_str()), Bound::Unbounded);
        let mut after = self.files.entries.range::<str, _>(bounds);
        after.next().is_some_and(|(p, _)| p.starts_with(&prefix))
    }

    /// Adds or replaces a file. After an error the tree is as it was.
    pub fn insert(&mut self, path: TreePath, entry: Entry) -> Result<(), TreeError> {
        let file_above = parents(&path).find(|parent| self.files.entries.contains_key(*parent));
        if let Some(file) = file_above {
            let file = file.to_owned();
            return Err(TreeError::BeneathFile { path, file });
        }
        if self.is_dir(&path) {
            return Err(TreeError::IsDirectory(path));
        }
        if entry.mode() == Mode::Symlink && (entry.size() == 0 || entry.bytes().contains(&0)) {
            return Err(TreeError::BadSymlink(path));
        }
        let size = entry.size();
        let old_size = self.get(&path).map(Entry::size);
        let total = self.files.bytes - old_size.unwrap_or(0) + size;
        let entries = self.files.entries.len() + usize::from(old_size.is_none());
        check_size(size, total, entries)?;
        let files = self.files_to_change();
        files.bytes = total;
        files.entries.insert(path, entry);
        Ok(())
    }

    fn files_to_change(&mut self) -> &mut Files {
        let files = Arc::make_mut(&mut self.files);
        files.digest.take();
        files
    }

    /// [`Tree::insert`], for a path that comes from outside and has not been checked yet.
    pub fn insert_at(&mut self, path: &str, entry: Entry) -> Result<(), TreeError> {
        self.insert(TreePath::new(path)?, entry)
    }

    pub fn remove(&mut self, path: &str) -> Option<Entry> {
        self.get(path)?;
        let files = self.files_to_change();
        let entry = files.entries.remove(path)?;
        files.bytes -= entry.size();
        Some(entry)
    }

    /// This tree with the files of `overlay` laid over it.
    pub fn overlaid(&self, overlay: &Self) -> Result<Self, TreeError> {
        let mut tree = self.clone();
        for (path, entry) in overlay.iter() {
            tree.insert(path.to_owned(), entry.clone())?;
        }
        Ok(tree)
    }

    /// The paths at which the two trees differ, in order.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a TreePath> {
        let mut different = BTreeSet::new();
        if Arc::ptr_eq(&self.files, &other.files) {
            return different;
        }
        let mut theirs = other.iter().peekable();
        for (path, entry) in self.iter() {
            let mut is_same = false;
            while let Some((their_path, their_entry)) = theirs.next_if(|(it, _)| *it <= path) {
                if their_path == path {
                    is_same = their_entry == entry;
                    break;
                }
                different.insert(their_path);
            }
            if !is_same {
                different.insert(path);
            }
        }
        different.extend(theirs.map(|(path, _)| path));
        different
    }

    /// A copy of this tree in which each of these paths is added, replaced or removed to match
    /// `other`.
    pub fn with_paths_from<'a>(
        &self,
        other: &Self,
        paths: impl IntoIterator<Item = &'a TreePath>,
    ) -> Result<Self, TreeError> {
        let mut tree = self.clone();
        let paths = Vec::from_iter(paths);
        // Removals come first, as a file may take the place of a directory.
        for path in &paths {
            tree.remove(path);
        }
        for (path, entry) in paths
            .into_iter()
            .filter_map(|path| Some((path, other.get(path)?)))
        {
            tree.insert(path.to_owned(), entry.clone())?;
        }
        Ok(tree)
    }

    pub fn digest(&self) -> Digest {
        *self.files.digest.get_or_init(|| {
            Digest::of_parts(self.iter().map(|(path, entry)| {
                let content = entry.digest();
                [&[entry.mode() as u8], content.as_ref(), path.as_bytes()].concat()
            }))
        })
    }
}
