//! Temporary files and folders that do not outlive a kill for long.
//!
//! The process that makes one holds a lock on it, which the kernel releases however the process
//! ends. Before a process first makes one in a folder, it removes those there that nobody holds.
//! A name ends in a checksum of itself, so nothing else is ever taken for one.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use rustix::rand::{GetRandomFlags, getrandom};

use super::cache::remove_dir;

/// The prefix among the user's own files. Corpora and run directories pass over such names.
const HIDDEN: &str = ".tmp-evalbox-";
/// The prefix in the system's temporary directory. Some tools skip any path with a hidden part.
const VISIBLE: &str = "evalbox-";
/// The file that is locked for a folder, because NFS does not share a lock on a directory.
const LOCK: &str = "lock";
const TAG_LENGTH: usize = 6;
/// On some shared file systems a lock holds only on its own host. So what another host made is
/// left alone until it is older than the longest timeout.
const OTHER_HOSTS_AGE: Duration = Duration::from_secs(8 * 24 * 3600);
/// A sweep can remove an entry in the moment before it is locked, and then another is made.
const MAX_TRIES: usize = 10;

static HOST_TAG: LazyLock<String> =
    LazyLock::new(|| tag(&fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default()));

/// The system's temporary directory cannot be written to.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the temporary directory {}: {cause}\nhint: {}", dir.display(), Self::REMEDY)]
pub struct TempDirError {
    pub dir: PathBuf,
    pub cause: io::Error,
}

impl TempDirError {
    pub const REMEDY: &str = "set TMPDIR to a directory that you can write to, and that has room";

    pub fn new(cause: io::Error) -> Self {
        let dir = temp_dir();
        Self { dir, cause }
    }
}

/// The system's temporary directory, with symlinks resolved. An empty `TMPDIR` counts as unset.
pub fn temp_dir() -> PathBuf {
    let mut dir = std::env::temp_dir();
    if dir.as_os_str().is_empty() {
        dir = "/tmp".into();
    }
    dir.canonicalize().unwrap_or(dir)
}

/// A file with no name, which therefore cannot be left behind.
pub fn unnamed_file() -> Result<File, TempDirError> {
    tempfile::tempfile_in(temp_dir()).map_err(TempDirError::new)
}

/// A private folder that is removed when this is dropped. The name `lock` in it is taken.
pub struct ScratchDir {
    path: PathBuf,
    lock: Option<File>,
}

impl ScratchDir {
    /// Makes one in the system's temporary directory.
    pub fn new() -> Result<Self, TempDirError> {
        Self::create(&temp_dir(), VISIBLE).map_err(TempDirError::new)
    }

    /// Makes one beside `path`, so that a rename can move things between the two.
    pub fn beside(path: &Path) -> io::Result<Self> {
        Self::create(&parent_of(path)?, HIDDEN)
    }

    fn create(parent: &Path, prefix: &str) -> io::Result<Self> {
        create_entry(parent, prefix, |path| {
            fs::DirBuilder::new().mode(0o700).create(&path)?;
            let mut dir = Self { path, lock: None };
            dir.lock = Some(create_locked(&dir.path.join(LOCK), 0o600)?);
            Ok(dir)
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The lock goes last, so that a later sweep can finish a removal that was cut short.
    fn remove(&mut self) -> io::Result<()> {
        if self.lock.is_some() {
            for entry in self.path.read_dir()? {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    remove_dir(&entry.path())?;
                } else if entry.file_name() != LOCK {
                    fs::remove_file(entry.path())?;
                }
            }
            fs::remove_file(self.path.join(LOCK))?;
        }
        // NFS keeps a removed file in its folder for as long as it is open.
        self.lock = None;
        fs::remove_dir(&self.path)
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        if let Err(error) = self.remove() {
            tracing::debug!(path = ?self.path, %error, "cannot remove a temporary directory");
        }
    }
}

/// A file that is written under a temporary name, and is removed unless it gets its real one.
pub struct ScratchFile {
    path: tempfile::TempPath,
    pub file: File,
}

impl ScratchFile {
    /// Makes one beside `path`. The umask applies to `mode`.
    pub fn beside(path: &Path, mode: u32) -> io::Result<Self> {
        create_entry(&parent_of(path)?, HIDDEN, |path| {
            let file = create_locked(&path, mode)?;
            let path = tempfile::TempPath::try_from_path(path)?;
            Ok(Self { path, file })
        })
    }

    /// Names it `path`, in place of any file there.
    pub fn replace(self, path: &Path) -> io::Result<()> {
        Ok(self.path.persist(path)?)
    }

    /// Names it `path`, and fails if that exists.
    pub fn create_new(self, path: &Path) -> io::Result<()> {
        Ok(self.path.persist_noclobber(path)?)
    }
}

/// Writes a file so that it appears whole or not at all, and survives a loss of power. A file that
/// it replaces keeps its permissions.
pub fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut scratch = ScratchFile::beside(path, 0o666)?;
    if let Ok(old) = path.metadata() {
        // Some file systems have no permissions to set.
        let _ = scratch
            .file
            .set_permissions(Permissions::from_mode(old.mode() & 0o777));
    }
    scratch.file.write_all(bytes)?;
    scratch.file.sync_data()?;
    scratch.replace(path)?;
    File::open(parent_of(path)?)?.sync_all()
}

/// Makes the folder `path`, whole or not at all. It may exist if it is empty.
///
/// `make` must create and fill a folder at the path that it is given.
pub fn create_whole_dir<T>(
    path: &Path,
    make: impl FnOnce(&Path) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    use anyhow::Context;
    let cannot_write = || format!("cannot write {}", path.display());
    let scratch = ScratchDir::beside(path).with_context(cannot_write)?;
    let staged = scratch.path().join("new");
    let made = make(&staged)?;
    fs::rename(staged, path).with_context(cannot_write)?;
    Ok(made)
}

/// Removes the folder `path`, so that no part of it stays under that name.
pub fn remove_whole_dir(path: &Path) -> io::Result<()> {
    let scratch = ScratchDir::beside(path)?;
    fs::rename(path, scratch.path().join("old"))
}

/// Removes what killed processes left beside `path`.
pub fn sweep_beside(path: &Path) {
    if let Ok(parent) = parent_of(path) {
        sweep(&parent);
    }
}

/// Removes what this user's killed processes left in `dir`. It never fails: what cannot be removed
/// now is left for a later sweep.
pub fn sweep(dir: &Path) {
    for entry in dir.read_dir().into_iter().flatten().flatten() {
        if let Some(host) = entry.file_name().to_str().and_then(host_tag_of)
            && let Err(error) = remove_if_abandoned(entry.path(), host == *HOST_TAG)
        {
            tracing::debug!(path = ?entry.path(), %error, "left a temporary file or directory");
        }
    }
}

fn remove_if_abandoned(path: PathBuf, is_from_this_host: bool) -> io::Result<()> {
    let meta = path.symlink_metadata()?;
    let is_old = meta.modified()?.elapsed().unwrap_or_default() > OTHER_HOSTS_AGE;
    if meta.uid() != rustix::process::geteuid().as_raw() || !(is_from_this_host || is_old) {
        return Ok(());
    }
    if !meta.is_dir() {
        let _lock = lock_if_free(&path)?;
        return fs::remove_file(path);
    }
    let lock = match lock_if_free(&path.join(LOCK)) {
        // With no lock, the folder is removed only if it is empty.
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        lock => Some(lock?),
    };
    drop(ScratchDir { path, lock });
    Ok(())
}

fn lock_if_free(path: &Path) -> io::Result<File> {
    let file = File::options()
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path)?;
    file.try_lock_shared()?;
    Ok(file)
}

/// Creates and locks a file. Fails with `NotFound` if a sweep removed it in between.
fn create_locked(path: &Path, mode: u32) -> io::Result<File> {
    let mut options = File::options();
    let file = options
        .read(true)
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)?;
    // Where locks do not work, a sweep cannot take this one either, and so removes nothing.
    if let Err(error) = file.lock() {
        tracing::debug!(?path, %error, "cannot lock a temporary file");
    }
    path.symlink_metadata()?;
    Ok(file)
}

/// Calls `create` with a new name in `parent`, which is swept first if it has not been yet.
fn create_entry<T>(
    parent: &Path,
    prefix: &str,
    create: impl Fn(PathBuf) -> io::Result<T>,
) -> io::Result<T> {
    static SWEPT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let is_first = SWEPT.lock().unwrap().insert(parent.to_owned());
    if is_first {
        sweep(parent);
    }
    for _ in 1..MAX_TRIES {
        match create(parent.join(new_name(prefix, &HOST_TAG)?)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            result => return result,
        }
    }
    create(parent.join(new_name(prefix, &HOST_TAG)?))
}

/// The prefix, the host's tag, a random part, and the tag of those two.
fn new_name(prefix: &str, host_tag: &str) -> io::Result<String> {
    let mut random = [0_u8; 8];
    getrandom(&mut random[..], GetRandomFlags::empty())?;
    let stem = format!("{host_tag}{:012x}", u64::from_le_bytes(random) >> 16);
    Ok(format!("{prefix}{stem}{}", tag(&stem)))
}

/// The host's tag in a name that [`new_name`] made, or `None` for any other name.
fn host_tag_of(name: &str) -> Option<&str> {
    let rest = name.strip_prefix(HIDDEN).or(name.strip_prefix(VISIBLE))?;
    let (stem, checksum) = rest.split_at_checked(rest.len().checked_sub(TAG_LENGTH)?)?;
    stem.get(..TAG_LENGTH).filter(|_| checksum == tag(stem))
}

fn tag(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..TAG_LENGTH].to_owned()
}

fn parent_of(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    Ok(path.parent().unwrap_or(&path).to_owned())
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    /// A folder as a process on the host with this tag leaves it when killed.
    fn abandoned(parent: &Path, host_tag: &str) -> PathBuf {
        let path = parent.join(new_name(VISIBLE, host_tag).unwrap());
        fs::create_dir_all(path.join("work/closed")).unwrap();
        fs::set_permissions(path.join("work"), Permissions::from_mode(0o000)).unwrap();
        fs::write(path.join(LOCK), "").unwrap();
        path
    }

    #[test]
    fn a_sweep_removes_only_what_evalbox_made_and_nobody_holds() {
        let temp = tempfile::tempdir().unwrap();
        let dir = temp.path();
        let own_name = || dir.join(new_name(HIDDEN, &HOST_TAG).unwrap());
        let held_dir = ScratchDir::beside(&dir.join("x")).unwrap();
        let held_file = ScratchFile::beside(&dir.join("x"), 0o444).unwrap();

        let [file, empty, link] = [(); 3].map(|()| own_name());
        fs::write(&file, "half").unwrap();
        fs::create_dir(&empty).unwrap();
        let lookalike = dir.join(format!("{VISIBLE}{}{}", *HOST_TAG, "0".repeat(18)));
        fs::create_dir(&lookalike).unwrap();
        fs::write(lookalike.join(LOCK), "").unwrap();
        std::os::unix::fs::symlink(&lookalike, &link).unwrap();
        let [recent, old] = [(); 2].map(|()| abandoned(dir, &tag("another host")));
        let long_ago = SystemTime::now() - 2 * OTHER_HOSTS_AGE;
        File::open(&old).unwrap().set_modified(long_ago).unwrap();
        let killed = abandoned(dir, &HOST_TAG);

        sweep(dir);
        for path in [killed, file, empty, old] {
            assert!(!path.exists(), "{path:?}");
        }
        for path in [held_dir.path(), &held_file.path, &link.join(LOCK), &recent] {
            assert!(path.exists(), "{path:?}");
        }
        remove_dir(&recent).unwrap();
        drop((held_dir, held_file));
        assert_eq!(dir.read_dir().unwrap().count(), 2);
    }

    #[test]
    fn a_sweep_never_takes_a_folder_that_is_being_made() {
        let temp = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            let maker = scope.spawn(|| {
                for _ in 0..300 {
                    let scratch = ScratchDir::beside(&temp.path().join("x")).unwrap();
                    fs::write(scratch.path().join("work"), "text").unwrap();
                    assert_eq!(fs::read(scratch.path().join("work")).unwrap(), b"text");
                }
            });
            while !maker.is_finished() {
                sweep(temp.path());
                std::thread::sleep(Duration::from_micros(200));
            }
        });
        assert_eq!(temp.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn a_folder_that_cannot_be_filled_does_not_appear() {
        let temp = tempfile::tempdir().unwrap();
        let made = create_whole_dir::<()>(&temp.path().join("out"), |staged| {
            fs::create_dir(staged)?;
            anyhow::bail!("full")
        });
        assert_eq!(made.unwrap_err().to_string(), "full");
        assert_eq!(temp.path().read_dir().unwrap().count(), 0);
    }
}
