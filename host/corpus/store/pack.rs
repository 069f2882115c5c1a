//! Reads one pack of a store. Each read is checked against the digest that was recorded for it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use cap_std::fs::Dir;
use gix_hash::ObjectId;
use gix_object::Kind;
use serde::{Deserialize, Serialize};

use super::objects::Object;
use super::write::{WrittenPack, crc_of};
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::toml_file::read_limited;
use crate::base::{FORMAT, unknown_format};
use crate::corpus::tree::{Blob, MAX_FILE_BYTES, ReadError, Source, open_file};

pub(super) const RESTORE: &str = "restore trees/ from a backup or from version control";
const HASH: gix_hash::Kind = gix_hash::Kind::Sha1;
const CHECKSUM_BYTES: usize = 32;
/// At most this many packs of a store stay open. Others are opened for each read.
const MAX_OPEN_PACKS: usize = 64;

/// The folder of a store.
pub(super) struct Folder {
    pub dir: Dir,
    pub shown: PathBuf,
    pub open_packs: AtomicUsize,
}

/// A pack's `.digests` file, in postcard's encoding and followed by its own digest. With it, a tree
/// is listed without reading any of its files.
#[derive(Serialize, Deserialize)]
struct Digests {
    format: u32,
    pack_size: u64,
    /// The digest of the `.idx` file.
    index: Bytes,
    /// The digest of each object, in the order of the index.
    digests: Bytes,
    /// The size of each object, and whether it is a tree object, in the same order.
    objects: Vec<(u64, bool)>,
}

/// The content of the `.digests` file for a pack of these objects.
pub(super) fn digests_file(pack: &WrittenPack, objects: &[Object]) -> anyhow::Result<Vec<u8>> {
    let mut objects = Vec::from_iter(objects);
    objects.sort_unstable_by_key(|object| object.id);
    let digests = objects.iter().flat_map(|it| it.content.digest().bytes());
    let described = objects.iter();
    let mut bytes = postcard::to_stdvec(&Digests {
        format: FORMAT,
        pack_size: pack.size,
        index: Digest::of(&pack.index).bytes().to_vec().into(),
        digests: digests.collect(),
        objects: Vec::from_iter(described.map(|it| (it.content.size(), it.kind == Kind::Tree))),
    })?;
    bytes.extend(Digest::of(&bytes).bytes());
    Ok(bytes)
}

struct Pack {
    folder: Arc<Folder>,
    file_name: String,
    file: OnceLock<File>,
}

/// An object in a pack.
#[derive(Clone)]
pub(super) struct PackedObject {
    pack: Arc<Pack>,
    id: ObjectId,
    pub is_tree: bool,
    offset: u64,
    /// The length of its entry in the pack.
    length: u64,
    crc: u32,
    size: u64,
    digest: Digest,
}

/// Lists the objects of the pack whose three files start with `name`.
pub(super) fn list(
    folder: &Arc<Folder>,
    name: &str,
) -> Result<Vec<(ObjectId, PackedObject)>, InputError> {
    let [pack_name, index_name, digests_name] =
        ["pack", "idx", "digests"].map(|ending| format!("{name}.{ending}"));
    let fail = |name: &str, what: &str| InputError::in_file(folder.shown.join(name), what);
    let open = |name: &str| match open_file(&folder.dir, name) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(fail(name, "missing")),
        opened => opened.map_err(|error| fail(name, &error.to_string())),
    };
    let read = |name: &str| read_limited(open(name)?, MAX_FILE_BYTES, &folder.shown.join(name));

    let bytes = read(&digests_name)?;
    let (body, checksum) = bytes.split_at(bytes.len().saturating_sub(CHECKSUM_BYTES));
    let damaged = || fail(&digests_name, "damaged");
    match postcard::from_bytes::<u32>(body) {
        _ if Digest::of(body).as_ref() != checksum => return Err(damaged()),
        Ok(format) if format != FORMAT => return Err(fail(&digests_name, &unknown_format(format))),
        _ => {}
    }
    let recorded: Digests = postcard::from_bytes(body).map_err(|_| damaged())?;
    let index = Some(read(&index_name)?)
        .filter(|bytes| Digest::of(bytes).as_ref() == recorded.index)
        .and_then(|bytes| gix_pack::index::File::from_data(bytes, PathBuf::new(), HASH).ok())
        .ok_or_else(|| fail(&index_name, "damaged"))?;
    let size = open(&pack_name)?.metadata().map_or(0, |meta| meta.len());
    if size != recorded.pack_size {
        let what = format!("damaged: it has {size} bytes, not {}", recorded.pack_size);
        return Err(fail(&pack_name, &what));
    }

    let (digests, _) = recorded.digests.as_chunks();
    if [digests.len(), recorded.objects.len()] != [index.num_objects() as usize; 2] {
        return Err(damaged());
    }
    let pack = Arc::new(Pack {
        folder: folder.clone(),
        file_name: pack_name,
        file: OnceLock::new(),
    });
    let described = digests.iter().zip(recorded.objects);
    let mut objects = Vec::new();
    for (entry, (digest, (size, is_tree))) in index.iter().zip(described) {
        let object = PackedObject {
            pack: pack.clone(),
            id: entry.oid,
            is_tree,
            offset: entry.pack_offset,
            length: 0,
            crc: entry.crc32.unwrap_or_default(),
            size,
            digest: Digest::from(*digest),
        };
        objects.push((entry.oid, object));
    }
    // Each entry ends where the next one starts.
    objects.sort_unstable_by_key(|(_, object)| object.offset);
    let mut end = size.saturating_sub(HASH.len_in_bytes() as u64);
    for (_, object) in objects.iter_mut().rev() {
        object.length = end.checked_sub(object.offset).ok_or_else(damaged)?;
        end = object.offset;
        if object.size > MAX_FILE_BYTES || object.length > 2 * MAX_FILE_BYTES {
            return Err(damaged());
        }
    }
    Ok(objects)
}

impl Pack {
    fn read_at(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        if let Some(file) = self.file.get() {
            return file.read_exact_at(&mut bytes, offset).map(|()| bytes);
        }
        let file = open_file(&self.folder.dir, &self.file_name)?.into_std();
        file.read_exact_at(&mut bytes, offset)?;
        if self.folder.open_packs.fetch_add(1, Relaxed) < MAX_OPEN_PACKS {
            self.file.get_or_init(|| file);
        }
        Ok(bytes)
    }
}

impl PackedObject {
    pub fn to_blob(&self) -> Blob {
        Blob::new(self.clone(), self.size, Some(self.digest), Some(self.id))
    }

    fn error(&self, what: impl std::fmt::Display) -> ReadError {
        let place = self.pack.folder.shown.join(&self.pack.file_name);
        ReadError(format!("{}: {what}\nhint: {RESTORE}", place.display()))
    }

    fn damaged(&self) -> ReadError {
        self.error(format!(
            "damaged: object {} is not what was stored",
            self.id
        ))
    }

    fn read_entry(&self) -> Result<Vec<u8>, ReadError> {
        let read = self.pack.read_at(self.offset, self.length);
        read.map_err(|error| self.error(format!("can no longer be read: {error}")))
    }

    fn inflate(&self, entry: &[u8]) -> Option<Vec<u8>> {
        thread_local! {
            static INFLATE: std::cell::RefCell<gix_zlib::Inflate> = Default::default();
        }
        let header = gix_pack::data::Entry::from_bytes(entry, 0, HASH).ok()?;
        let compressed = entry.get(header.data_offset as usize..)?;
        let mut content = vec![0; self.size as usize];
        INFLATE.with_borrow_mut(|inflate| {
            inflate.reset();
            inflate.once(compressed, &mut content).ok()
        })?;
        (Digest::of(&content) == self.digest).then_some(content)
    }
}

impl Source for PackedObject {
    fn read(&self) -> Result<Bytes, ReadError> {
        let content = self.inflate(&self.read_entry()?);
        content.map(Bytes::from).ok_or_else(|| self.damaged())
    }

    fn read_packed(&self) -> Option<Result<Vec<u8>, ReadError>> {
        Some(match self.read_entry() {
            Ok(entry) if crc_of(&entry) != self.crc => Err(self.damaged()),
            read => read,
        })
    }
}
