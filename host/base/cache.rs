//! The user's cache. Everything in it can be made again.
//!
//! An entry is its bytes followed by a checksum, and appears by an atomic
//! rename. So a reader never sees half an entry, and a damaged one is a miss.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::digest::Digest;
use super::scratch::ScratchFile;

const CHECKSUM_BYTES: usize = blake3::OUT_LEN;
const LARGE_BYTES: u64 = 8 * super::MIB;

/// A kind of entry. Each has a folder of its own in the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Oracle outcomes, by receipt.
    Outcomes,
    /// Why cases were found broken, if they were, by case.
    Decisions,
    /// What `build` steps made, by tree, command and toolchain.
    Builds,
    /// Machine code, by the digest of its WebAssembly.
    Compiled,
    /// Python bytecode and rewritten JavaScript, by the digest of their source.
    Bytecode,
    /// Installed `requirements`.
    Packages,
    /// Interpreters made from pinned packages.
    Runtimes,
    /// What each toolchain's `setup` left.
    Toolchains,
    /// The installed packages of environments, their interpreters, and what install steps made.
    Environments,
}

impl Kind {
    pub const ALL: [Self; 9] = [
        Self::Outcomes,
        Self::Decisions,
        Self::Builds,
        Self::Compiled,
        Self::Bytecode,
        Self::Packages,
        Self::Runtimes,
        Self::Toolchains,
        Self::Environments,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Outcomes => "outcomes",
            Self::Decisions => "decisions",
            Self::Builds => "builds",
            Self::Compiled => "compiled",
            Self::Bytecode => "bytecode",
            Self::Packages => "packages",
            Self::Runtimes => "runtimes",
            Self::Toolchains => "toolchains",
            Self::Environments => "environments",
        }
    }
}

/// How much of the cache one kind of entry takes.
#[derive(Debug, Serialize)]
pub struct Usage {
    pub kind: &'static str,
    pub entries: usize,
    pub bytes: u64,
}

#[derive(Clone)]
pub struct Cache {
    root: PathBuf,
    /// Every user of the cache holds a shared lock on this file. [`Cache::clean`] takes it
    /// exclusively.
    in_use: Arc<File>,
}

impl Cache {
    pub fn location() -> Result<PathBuf> {
        let chosen = std::env::var_os("EVALBOX_CACHE").filter(|path| !path.is_empty());
        let usual = || Some(dirs::cache_dir()?.join("evalbox"));
        let path = chosen.map(PathBuf::from).or_else(usual);
        let path = path.context("no home directory for the cache; set EVALBOX_CACHE")?;
        Ok(std::path::absolute(path)?)
    }

    pub fn open() -> Result<Self> {
        Self::at(Self::location()?)
    }

    pub fn at(root: PathBuf) -> Result<Self> {
        let open = || {
            fs::create_dir_all(&root)?;
            let in_use = File::create(root.join("in-use.lock"))?;
            in_use.lock_shared()?;
            io::Result::Ok(in_use)
        };
        let in_use = open().map_err(|cause| unusable(&root, cause))?;
        let in_use = Arc::new(in_use);
        Ok(Self { root, in_use })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, kind: Kind, key: Digest) -> PathBuf {
        self.root.join(kind.name()).join(key.to_string())
    }

    pub fn get(&self, kind: Kind, key: Digest) -> Option<Vec<u8>> {
        let mut bytes = fs::read(self.path(kind, key)).ok()?;
        let stored = bytes.split_off(bytes.len().checked_sub(CHECKSUM_BYTES)?);
        (checksum(key, bytes.as_slice()).ok()? == *stored).then_some(bytes)
    }

    /// Checks an entry without holding it in memory.
    ///
    /// Reading a large entry takes longer than running a small oracle. So it is read again only if
    /// its inode's change time is new, as it is after any write.
    pub fn is_intact(&self, kind: Kind, key: Digest) -> bool {
        let path = self.path(kind, key);
        let stamp_path = path.with_file_name(format!(".{key}.checked"));
        let check = || {
            let mut file = File::open(&path)?;
            let meta = file.metadata()?;
            let stamp = format!(
                "{:?}",
                (meta.ino(), meta.len(), meta.ctime(), meta.ctime_nsec())
            );
            if fs::read(&stamp_path).is_ok_and(|known| known == stamp.as_bytes()) {
                return Ok(true);
            }
            let computed = checksum(
                key,
                (&file).take(meta.len().saturating_sub(CHECKSUM_BYTES as u64)),
            )?;
            let mut stored = [0; CHECKSUM_BYTES];
            file.read_exact(&mut stored)?;
            // File times are coarse, so a fresh entry could yet change without showing it.
            let is_settled = jiff::Timestamp::now().as_second() > meta.ctime() + 2;
            if computed == stored && is_settled && meta.len() > LARGE_BYTES {
                let _ = fs::write(&stamp_path, stamp);
            }
            io::Result::Ok(computed == stored)
        };
        check().unwrap_or(false)
    }

    pub fn put(&self, kind: Kind, key: Digest, bytes: &[u8]) -> Result<()> {
        let path = self.path(kind, key);
        let write = || {
            self.dir(kind)?;
            let mut scratch = ScratchFile::beside(&path, 0o600)?;
            scratch.file.write_all(bytes)?;
            scratch.file.write_all(checksum(key, bytes)?.as_bytes())?;
            scratch.replace(&path)
        };
        write().map_err(|cause| unusable(&self.root, cause))
    }

    /// Reads an entry as a value. One that another release wrote in another layout is a miss.
    pub fn get_value<T: DeserializeOwned>(&self, kind: Kind, key: Digest) -> Option<T> {
        postcard::from_bytes(&self.get(kind, key)?).ok()
    }

    pub fn put_value(&self, kind: Kind, key: Digest, value: &impl Serialize) -> Result<()> {
        self.put(kind, key, &postcard::to_stdvec(value)?)
    }

    /// Gets a costly entry, or makes it while other processes that want it wait.
    pub fn get_or_make(
        &self,
        kind: Kind,
        key: Digest,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        if let Some(bytes) = self.get(kind, key) {
            return Ok(bytes);
        }
        let _making = self.lock(kind, key)?;
        if let Some(bytes) = self.get(kind, key) {
            return Ok(bytes);
        }
        let bytes = make()?;
        self.put(kind, key, &bytes)?;
        Ok(bytes)
    }

    /// Locks an entry, so that no other process makes it until the returned file is dropped.
    pub fn lock(&self, kind: Kind, key: Digest) -> Result<File> {
        let lock = || {
            let file = File::create(self.dir(kind)?.join(format!(".{key}.lock")))?;
            file.lock()?;
            Ok(file)
        };
        lock().map_err(|cause| unusable(&self.root, cause))
    }

    fn dir(&self, kind: Kind) -> io::Result<PathBuf> {
        let dir = self.root.join(kind.name());
        fs::create_dir_all(&dir)?;
        Ok(dir)
    }

    pub fn usage(&self, kind: Kind) -> Result<Usage> {
        let mut usage = Usage {
            kind: kind.name(),
            entries: 0,
            bytes: 0,
        };
        for entry in walkdir::WalkDir::new(self.dir(kind)?).min_depth(1) {
            // Another process may rename its temporary file as we pass.
            let Ok(entry) = entry else { continue };
            let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            usage.entries += usize::from(entry.depth() == 1 && !hidden);
            let meta = entry.metadata().ok().filter(|meta| meta.is_file());
            usage.bytes += meta.map_or(0, |meta| meta.len());
        }
        Ok(usage)
    }

    /// Removes these kinds, once no other process is using the cache.
    pub fn clean(self, kinds: &[Kind]) -> Result<()> {
        self.in_use.lock()?;
        for kind in kinds {
            remove_dir(&self.dir(*kind)?)?;
        }
        Ok(())
    }
}

fn unusable(root: &Path, cause: io::Error) -> anyhow::Error {
    anyhow!(
        "cannot use the cache {}: {cause}\n\
         hint: set EVALBOX_CACHE to a directory that you can write to, and that has room",
        root.display()
    )
}

fn checksum(key: Digest, content: impl Read) -> io::Result<blake3::Hash> {
    let mut hasher = blake3::Hasher::new_keyed(&key.bytes());
    Ok(hasher.update_reader(content)?.finalize())
}

/// Removes a directory in which a sandboxed program may have taken away permissions.
pub fn remove_dir(path: &Path) -> io::Result<()> {
    if fs::remove_dir_all(path).is_ok() {
        return Ok(());
    }
    let mut pending = vec![path.to_owned()];
    while let Some(dir) = pending.pop() {
        fs::set_permissions(&dir, fs::Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(&dir)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                pending.push(entry.path());
            }
        }
    }
    fs::remove_dir_all(path)
}
