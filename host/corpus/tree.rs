//! A source tree held in memory. Oracles and executors get a case's code only in this form.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::ops::Bound;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use bytes::Bytes;
use cap_std::fs::{Dir, MetadataExt};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use serde::{Deserialize, Serialize};

use super::path::{PathError, TreePath, is_history, parents};
use crate::base::MIB;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::toml_file::read_limited;

pub const MAX_FILE_BYTES: u64 = 64 * MIB;
pub const MAX_TREE_BYTES: u64 = 512 * MIB;
pub const MAX_ENTRIES: usize = 100_000;

/// The time of every file that an oracle or executor sees: 2020-01-01 UTC.
pub const FILE_TIME: u64 = 1_577_836_800;
/// Folders of build output are known by one of these names, or by holding one of the marker files.
const BUILD_FOLDERS: [&str; 4] = ["__pycache__", "node_modules", ".gradle", ".pytest_cache"];
const BUILD_MARKERS: [&str; 3] = ["CACHEDIR.TAG", "CMakeCache.txt", "pyvenv.cfg"];
/// A folder that directly holds a file whose name ends like this is source, in spite of those.
const SOURCE_ENDINGS: [&str; 9] = [
    ".py",
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".rs",
    ".go",
    ".java",
    "CMakeLists.txt",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    File,
    Executable,
    /// The bytes are the link's target.
    Symlink,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    mode: Mode,
    bytes: Bytes,
    digest: Digest,
}

impl Entry {
    pub fn new(mode: Mode, bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        let digest = Digest::of(&bytes);
        Self {
            mode,
            bytes,
            digest,
        }
    }

    pub fn file(bytes: impl Into<Bytes>) -> Self {
        Self::new(Mode::File, bytes)
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The file's text, or `None` for a symlink or for bytes that are not UTF-8.
    pub fn text(&self) -> Option<&str> {
        str::from_utf8(&self.bytes)
            .ok()
            .filter(|_| self.mode != Mode::Symlink)
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }
}

/// Files by relative path. Directories are implied, as in git.
///
/// Invariant: no path lies beneath another.
/// So writing a tree out never follows one of its own symlinks.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tree {
    entries: BTreeMap<TreePath, Entry>,
    bytes: u64,
}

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
    /// Reads a directory, leaving out version history. `shown` names it in errors.
    pub fn read(dir: &Dir, shown: &Path) -> Result<Self, InputError> {
        Ok(Self::read_noting_history(dir, shown)?.0)
    }

    /// Like [`Tree::read`], but also returns the paths of the version history that was left out.
    pub fn read_noting_history(dir: &Dir, shown: &Path) -> Result<(Self, Vec<String>), InputError> {
        Self::listed(Listing::default(), dir, shown)
    }

    /// Reads a folder in which someone has worked, leaving out the output of builds and tests. A
    /// folder that is also in `known` is never taken for such output.
    pub fn read_without_build_output(
        dir: &Dir,
        shown: &Path,
        known: &Self,
    ) -> Result<Self, InputError> {
        Ok(Self::listed(
            Listing {
                known: Some(known),
                ..Listing::default()
            },
            dir,
            shown,
        )?
        .0)
    }

    fn listed(
        mut listing: Listing,
        dir: &Dir,
        shown: &Path,
    ) -> Result<(Self, Vec<String>), InputError> {
        listing.walk(dir, "", shown)?;
        let mut tree = Self::default();
        for (path, mode) in listing.files {
            let place = shown.join(&path);
            let fail = |error: io::Error| InputError::in_file(&place, error);
            let bytes = if mode == Mode::Symlink {
                let target = dir.read_link_contents(&path).map_err(fail)?;
                target.into_os_string().into_encoded_bytes()
            } else {
                read_limited(dir.open(&path).map_err(fail)?, MAX_FILE_BYTES, &place)?
            };
            let inserted = tree.insert(path, Entry::new(mode, bytes));
            inserted.map_err(|message| InputError::in_file(&place, message))?;
        }
        Ok((tree, listing.history))
    }

    /// A tree of files that are part of evalbox, and so known to be valid.
    pub fn of(files: &[(&str, &str)]) -> Self {
        let mut tree = Self::default();
        for (path, text) in files {
            let inserted = tree.insert_at(path, Entry::file(text.to_string()));
            inserted.expect("our own paths are valid");
        }
        tree
    }

    pub fn read_path(path: &Path) -> Result<Self, InputError> {
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority());
        Self::read(
            &dir.map_err(|error| InputError::in_file(path, error))?,
            path,
        )
    }

    pub fn get(&self, path: &str) -> Option<&Entry> {
        self.entries.get(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&TreePath, &Entry)> {
        self.entries.iter()
    }

    pub fn paths(&self) -> impl Iterator<Item = &TreePath> {
        self.entries.keys()
    }

    pub fn is_dir(&self, path: &str) -> bool {
        let prefix = format!("{path}/");
        let bounds = (Bound::Included(prefix.as_str()), Bound::Unbounded);
        let mut after = self.entries.range::<str, _>(bounds);
        after.next().is_some_and(|(p, _)| p.starts_with(&prefix))
    }

    /// Adds or replaces a file. After an error the tree is as it was.
    pub fn insert(&mut self, path: TreePath, entry: Entry) -> Result<(), TreeError> {
        let file_above = parents(&path).find(|parent| self.entries.contains_key(*parent));
        if let Some(file) = file_above {
            let file = file.to_owned();
            return Err(TreeError::BeneathFile { path, file });
        }
        if self.is_dir(&path) {
            return Err(TreeError::IsDirectory(path));
        }
        if entry.mode == Mode::Symlink && (entry.bytes.is_empty() || entry.bytes.contains(&0)) {
            return Err(TreeError::BadSymlink(path));
        }
        let size = entry.bytes.len() as u64;
        let old_size = self.get(&path).map(|old| old.bytes.len() as u64);
        let total = self.bytes - old_size.unwrap_or(0) + size;
        let entries = self.entries.len() + usize::from(old_size.is_none());
        check_size(size, total, entries)?;
        self.bytes = total;
        self.entries.insert(path, entry);
        Ok(())
    }

    /// [`Tree::insert`], for a path that comes from outside and has not been checked yet.
    pub fn insert_at(&mut self, path: &str, entry: Entry) -> Result<(), TreeError> {
        self.insert(TreePath::new(path)?, entry)
    }

    pub fn remove(&mut self, path: &str) -> Option<Entry> {
        let entry = self.entries.remove(path)?;
        self.bytes -= entry.bytes.len() as u64;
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
    pub fn differences<'a>(&'a self, other: &'a Self) -> std::collections::BTreeSet<&'a TreePath> {
        self.paths()
            .chain(other.paths())
            .filter(|path| self.get(path) != other.get(path))
            .collect()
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
        Digest::of_parts(self.entries.iter().map(|(path, entry)| {
            [&[entry.mode as u8], entry.digest.as_ref(), path.as_bytes()].concat()
        }))
    }

    /// Writes the tree into the new directory `root`, with fixed file times.
    pub fn write(&self, root: &Path) -> io::Result<()> {
        fs::create_dir(root)?;
        let mut dirs = std::collections::BTreeSet::new();
        for (path, entry) in self.iter() {
            for parent in parents(path).filter(|parent| dirs.insert(*parent)) {
                fs::create_dir(root.join(parent))?;
            }
            let target = root.join(path);
            if entry.mode == Mode::Symlink {
                rustix::fs::symlink(entry.bytes.as_ref(), &target)?;
            } else {
                let executable = entry.mode == Mode::Executable;
                let mut options = fs::File::options();
                options.write(true).create_new(true);
                options.mode(if executable { 0o755 } else { 0o644 });
                options.open(&target)?.write_all(&entry.bytes)?;
            }
            set_fixed_file_time(&target)?;
        }
        dirs.iter()
            .try_for_each(|dir| set_fixed_file_time(&root.join(dir)))?;
        set_fixed_file_time(root)
    }
}

pub fn set_fixed_file_time(path: &Path) -> io::Result<()> {
    let time = Timespec {
        tv_sec: FILE_TIME as i64,
        tv_nsec: 0,
    };
    let times = Timestamps {
        last_access: time,
        last_modification: time,
    };
    let set = rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW);
    Ok(set?)
}

/// Whether `dir`, which is called `name`, holds only what a build or a test run left.
pub fn is_build_output(dir: &Dir, name: &str) -> bool {
    let has_marker = |marker: &&str| dir.symlink_metadata(marker).is_ok();
    let is_source = |entry: cap_std::fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        // A package in `node_modules` can have a name such as `decimal.js`.
        entry.file_type().is_ok_and(|kind| kind.is_file())
            && !name.starts_with('.')
            && SOURCE_ENDINGS.iter().any(|end| name.ends_with(end))
    };
    (BUILD_FOLDERS.contains(&name) || BUILD_MARKERS.iter().any(has_marker))
        && !dir.entries().into_iter().flatten().flatten().any(is_source)
}

/// A first pass over sizes alone, so that an oversized tree is refused before it is read.
#[derive(Default)]
struct Listing<'a> {
    /// If this is set, build output is skipped, unless this tree has the same folder.
    known: Option<&'a Tree>,
    files: Vec<(TreePath, Mode)>,
    history: Vec<String>,
    entries: usize,
    bytes: u64,
}

impl Listing<'_> {
    fn walk(&mut self, dir: &Dir, prefix: &str, shown: &Path) -> Result<(), InputError> {
        let unreadable = |error| InputError::in_file(shown.join(prefix), error);
        for entry in dir.entries().map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let place = shown.join(prefix).join(entry.file_name());
            let fail = |message: String| InputError::in_file(&place, message);
            let name = entry.file_name().into_string();
            let name = name.map_err(|_| fail("the name is not UTF-8".into()))?;
            if is_history(&name) {
                self.history.push(format!("{prefix}{name}"));
                continue;
            }
            let path = TreePath::new(format!("{prefix}{name}")).map_err(|e| fail(e.to_string()))?;
            let meta = entry.metadata().map_err(|e| fail(e.to_string()))?;
            let is_output = || match meta.is_dir() {
                true => entry.open_dir().is_ok_and(|it| is_build_output(&it, &name)),
                false => !meta.is_file() && !meta.is_symlink(),
            };
            if self
                .known
                .is_some_and(|known| !known.is_dir(&path) && is_output())
            {
                continue;
            }
            let size = if meta.is_dir() { 0 } else { meta.len() };
            self.entries += 1;
            self.bytes += size;
            check_size(size, self.bytes, self.entries).map_err(|e| fail(e.to_string()))?;
            if meta.is_dir() {
                let inner = entry.open_dir().map_err(|e| fail(e.to_string()))?;
                self.walk(&inner, &format!("{path}/"), shown)?;
            } else if meta.is_symlink() {
                self.files.push((path, Mode::Symlink));
            } else if !meta.is_file() {
                return Err(fail("not a file, directory or symlink".into()));
            } else if meta.mode() & 0o100 != 0 {
                self.files.push((path, Mode::Executable));
            } else {
                self.files.push((path, Mode::File));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_can_be_put_beneath_a_symlink_or_in_place_of_a_directory() {
        let mut tree = Tree::of(&[("dir/file", "")]);
        let link = Entry::new(Mode::Symlink, "/");
        tree.insert_at("link", link.clone()).unwrap();
        let beneath = tree.insert_at("link/etc", Entry::file(""));
        assert!(beneath.unwrap_err().to_string().contains("not a directory"));
        let over = tree.insert_at("dir", link);
        assert!(over.unwrap_err().to_string().contains("is a directory"));
    }

    #[test]
    fn the_digest_covers_path_mode_and_bytes() {
        let mut executable = Tree::default();
        let entry = Entry::new(Mode::Executable, "x");
        executable.insert_at("a", entry).unwrap();
        let others = [Tree::of(&[("b", "x")]), Tree::of(&[("a", "y")]), executable];
        for other in others {
            assert_ne!(other.digest(), Tree::of(&[("a", "x")]).digest());
        }
    }

    #[test]
    fn too_many_entries_are_refused() {
        assert!(check_size(0, 0, MAX_ENTRIES).is_ok());
        let refusal = check_size(0, 0, MAX_ENTRIES + 1).unwrap_err();
        assert!(refusal.to_string().contains("100000 entries"));
    }
}
