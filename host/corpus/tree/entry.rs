//! One file of a tree. Its content stays where it is stored until someone asks for it.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use gix_hash::ObjectId;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::base::digest::Digest;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    File,
    Executable,
    /// The bytes are the link's target.
    Symlink,
}

/// A file was listed, and now its content is gone or is different. This is a failure of the
/// harness, and says nothing about a case or an executor.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ReadError(pub String);

impl From<ReadError> for std::io::Error {
    fn from(error: ReadError) -> Self {
        Self::other(error)
    }
}

/// Runs `work`, and returns as an error any [`ReadError`] with which it unwinds.
///
/// The methods of [`Entry`] that return no `Result` unwind when a read fails. So no rule, check or
/// score can go on, and take an unreadable file for an empty or a binary one.
pub fn catch_read_error<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| match panic.downcast() {
        Ok::<Box<ReadError>, _>(error) => Err((*error).into()),
        Err(panic) => resume_unwind(panic),
    })
}

fn or_unwind<T>(result: Result<T, ReadError>) -> T {
    result.unwrap_or_else(|error| resume_unwind(Box::new(error)))
}

/// Where the content of one file is stored.
pub trait Source: Send + Sync {
    /// Reads the content. It must fail, and not return anything but what was listed.
    fn read(&self) -> Result<Bytes, ReadError>;

    /// The content as a whole entry of a git pack, if it is stored as one.
    fn read_packed(&self) -> Option<Result<Vec<u8>, ReadError>> {
        None
    }
}

impl Source for Bytes {
    fn read(&self) -> Result<Bytes, ReadError> {
        Ok(self.clone())
    }
}

/// The content of a file. Clones share it, so each of its hashes is computed at most once.
#[derive(Clone)]
pub struct Blob(Arc<SharedBlob<dyn Source>>);

struct SharedBlob<S: ?Sized> {
    size: u64,
    digest: OnceLock<Digest>,
    git_id: OnceLock<ObjectId>,
    source: S,
}

impl Blob {
    /// A hash that is not given is computed when it is first needed.
    pub fn new(
        source: impl Source + 'static,
        size: u64,
        digest: Option<Digest>,
        git_id: Option<ObjectId>,
    ) -> Self {
        Self(Arc::new(SharedBlob {
            size,
            digest: digest.map(OnceLock::from).unwrap_or_default(),
            git_id: git_id.map(OnceLock::from).unwrap_or_default(),
            source,
        }))
    }

    fn digest(&self) -> Digest {
        let compute = || Digest::of(or_unwind(self.0.source.read()));
        *self.0.digest.get_or_init(compute)
    }
}

impl PartialEq for Blob {
    /// It reads no content if both have a hash of the same kind.
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (&self.0, &other.0);
        if Arc::ptr_eq(a, b) || a.size != b.size {
            return a.size == b.size;
        }
        let has_digests = a.digest.get().is_some() && b.digest.get().is_some();
        match (a.git_id.get(), b.git_id.get()) {
            (Some(a), Some(b)) if !has_digests => a == b,
            _ => self.digest() == other.digest(),
        }
    }
}

/// A file's mode and content.
///
/// [`Entry::bytes`] and [`Entry::text`] keep what they read for as long as the entry lives. So code
/// that goes through many files uses [`Entry::load`] or [`Entry::load_text`], which keep nothing.
/// All four unwind if the read fails: see [`catch_read_error`].
#[derive(Clone)]
pub struct Entry {
    mode: Mode,
    blob: Blob,
    kept: OnceLock<Bytes>,
}

impl Entry {
    /// An entry whose content is in memory.
    pub fn new(mode: Mode, bytes: impl Into<Bytes>) -> Self {
        let bytes: Bytes = bytes.into();
        let size = bytes.len() as u64;
        Self::of_blob(mode, Blob::new(bytes, size, None, None))
    }

    pub fn file(bytes: impl Into<Bytes>) -> Self {
        Self::new(Mode::File, bytes)
    }

    pub fn of_blob(mode: Mode, blob: Blob) -> Self {
        let kept = OnceLock::new();
        Self { mode, blob, kept }
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The length of the content, which is known without reading it.
    pub fn size(&self) -> u64 {
        self.blob.0.size
    }

    /// The digest of the content alone.
    pub fn digest(&self) -> Digest {
        self.blob.digest()
    }

    /// The id that git gives the content.
    pub fn git_id(&self) -> std::io::Result<ObjectId> {
        let known = &self.blob.0.git_id;
        if let Some(id) = known.get() {
            return Ok(*id);
        }
        let id = git_id_of(gix_object::Kind::Blob, &self.read()?)?;
        Ok(*known.get_or_init(|| id))
    }

    /// Reads the content, and does not keep it.
    pub fn read(&self) -> Result<Bytes, ReadError> {
        let bytes = match self.kept.get() {
            Some(bytes) => return Ok(bytes.clone()),
            None => self.blob.0.source.read()?,
        };
        self.blob.0.digest.get_or_init(|| Digest::of(&bytes));
        Ok(bytes)
    }

    /// See [`Source::read_packed`].
    pub fn read_packed(&self) -> Option<Result<Vec<u8>, ReadError>> {
        self.blob.0.source.read_packed()
    }

    /// The content, which is not kept.
    pub fn load(&self) -> Bytes {
        or_unwind(self.read())
    }

    /// Like [`Entry::text`], but the text is not kept.
    pub fn load_text(&self) -> Option<String> {
        let bytes = (self.mode != Mode::Symlink).then(|| self.load())?;
        String::from_utf8(bytes.into()).ok()
    }

    /// Whether the file is text, and `test` holds for that. The text is not kept.
    pub fn has_text(&self, test: impl FnOnce(&str) -> bool) -> bool {
        self.load_text().is_some_and(|text| test(&text))
    }

    /// The content, which is kept from now on.
    pub fn bytes(&self) -> &Bytes {
        self.kept.get_or_init(|| self.load())
    }

    /// The file's text, or `None` for a symlink or for bytes that are not UTF-8.
    pub fn text(&self) -> Option<&str> {
        let bytes = (self.mode != Mode::Symlink).then(|| self.bytes())?;
        str::from_utf8(bytes).ok()
    }
}

/// The id that git gives an object. It fails for content that was made to collide with another.
pub fn git_id_of(kind: gix_object::Kind, content: &[u8]) -> std::io::Result<ObjectId> {
    gix_object::compute_hash(gix_hash::Kind::Sha1, kind, content).map_err(std::io::Error::other)
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.mode == other.mode && self.blob == other.blob
    }
}

impl Eq for Entry {}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.read() {
            Ok(bytes) => write!(f, "{:?}({bytes:?})", self.mode),
            Err(error) => write!(f, "{:?}({error})", self.mode),
        }
    }
}

/// An entry is serialized with its content, as the cache holds it.
impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = self.read().map_err(serde::ser::Error::custom)?;
        (self.mode, bytes, self.digest()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (mode, bytes, digest) = <(Mode, Bytes, Digest)>::deserialize(deserializer)?;
        let size = bytes.len() as u64;
        let blob = Blob::new(bytes, size, Some(digest), None);
        Ok(Self::of_blob(mode, blob))
    }
}
