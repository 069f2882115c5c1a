//! Reads a tree from a folder.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use cap_std::fs::{Dir, File, MetadataExt, OpenOptions, OpenOptionsExt};

use super::{Blob, Entry, MAX_FILE_BYTES, Mode, ReadError, Source, Tree, check_size};
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::toml_file::read_limited;
use crate::corpus::path::{TreePath, is_history};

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

impl Tree {
    /// Reads a directory into memory, leaving out version history. `shown` names it in errors.
    pub fn read(dir: &Dir, shown: &Path) -> Result<Self, InputError> {
        let mut listing = Listing::default();
        listing.walk(dir, "", shown)?;
        listing.to_tree(dir, shown, |path, place| {
            let file = open_file(dir, path).map_err(|error| InputError::in_file(place, error))?;
            let bytes = Bytes::from(read_limited(file, MAX_FILE_BYTES, place)?);
            let size = bytes.len() as u64;
            Ok(Blob::new(bytes, size, None, None))
        })
    }

    /// [`Tree::read`], by the directory's path.
    pub fn read_path(path: &Path) -> Result<Self, InputError> {
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority());
        let dir = dir.map_err(|error| InputError::in_file(path, error))?;
        Self::read(&dir, path)
    }

    /// Lists a directory, which must stay as it is while the tree is in use. Also returns the paths
    /// of the version history that was left out.
    pub fn list(dir: &Dir, shown: &Path) -> Result<(Self, Vec<String>), InputError> {
        Listing::default().list(dir, shown)
    }

    /// Like [`Tree::list`], for a folder in which someone has worked. It leaves out the output of
    /// builds and tests. A folder that is also in `known` is never taken for such output.
    pub fn read_without_build_output(
        dir: &Dir,
        shown: &Path,
        known: &Self,
    ) -> Result<Self, InputError> {
        let listing = Listing {
            known: Some(known),
            ..Listing::default()
        };
        Ok(listing.list(dir, shown)?.0)
    }
}

/// Opens a regular file. A FIFO in its place is refused, not waited on.
pub fn open_file(dir: &Dir, name: &str) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).custom_flags(libc::O_NONBLOCK);
    let file = dir.open_with(name, &options)?;
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other("not a regular file"))
    }
}

/// A folder whose files are read on demand.
pub struct Folder {
    dir: Dir,
    shown: PathBuf,
}

impl Folder {
    /// `shown` names the folder in errors.
    pub fn new(dir: Dir, shown: &Path) -> Arc<Self> {
        let shown = shown.to_owned();
        Arc::new(Self { dir, shown })
    }

    /// A file that was listed earlier. Reading it fails if it has changed since.
    pub fn file(self: &Arc<Self>, path: &str, size: u64, digest: Digest) -> Entry {
        Entry::of_blob(Mode::File, self.blob(path, size, digest))
    }

    fn blob(self: &Arc<Self>, path: &str, size: u64, digest: Digest) -> Blob {
        let file = ListedFile {
            folder: self.clone(),
            path: path.to_owned(),
            size,
            digest,
        };
        Blob::new(file, size, Some(digest), None)
    }
}

/// A file of a folder, and what it held when it was listed.
struct ListedFile {
    folder: Arc<Folder>,
    path: String,
    size: u64,
    digest: Digest,
}

impl Source for ListedFile {
    fn read(&self) -> Result<Bytes, ReadError> {
        let mut bytes = Vec::with_capacity(self.size as usize);
        let file = open_file(&self.folder.dir, &self.path);
        let what = match file.and_then(|file| file.take(self.size + 1).read_to_end(&mut bytes)) {
            Ok(_) if Digest::of(&bytes) == self.digest => return Ok(bytes.into()),
            Ok(_) => "changed while evalbox was using it".to_owned(),
            Err(error) => format!("can no longer be read: {error}"),
        };
        let place = self.folder.shown.join(&self.path);
        Err(ReadError(format!(
            "{}: {what}\nhint: give the same command again once nothing else edits the file",
            place.display()
        )))
    }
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
    fn list(mut self, dir: &Dir, shown: &Path) -> Result<(Tree, Vec<String>), InputError> {
        self.walk(dir, "", shown)?;
        let copy = (dir.try_clone()).map_err(|error| InputError::in_file(shown, error))?;
        let folder = Folder::new(copy, shown);
        let tree = self.to_tree(dir, shown, |path, place| {
            let file = open_file(dir, path);
            let hashed = file.and_then(|file| Digest::of_reader(file.take(MAX_FILE_BYTES + 1)));
            let (digest, size) = hashed.map_err(|error| InputError::in_file(place, error))?;
            Ok(folder.blob(path, size, digest))
        })?;
        Ok((tree, self.history))
    }

    /// `content` gets the path of a regular file in the tree, and as the user would name it.
    fn to_tree(
        &self,
        dir: &Dir,
        shown: &Path,
        content: impl Fn(&TreePath, &Path) -> Result<Blob, InputError>,
    ) -> Result<Tree, InputError> {
        let mut tree = Tree::default();
        for (path, mode) in &self.files {
            let place = shown.join(path);
            let entry = if *mode == Mode::Symlink {
                let target = dir.read_link_contents(path);
                let target = target.map_err(|error| InputError::in_file(&place, error))?;
                Entry::new(*mode, target.into_os_string().into_encoded_bytes())
            } else {
                Entry::of_blob(*mode, content(path, &place)?)
            };
            let inserted = tree.insert(path.clone(), entry);
            inserted.map_err(|message| InputError::in_file(&place, message))?;
        }
        Ok(tree)
    }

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
