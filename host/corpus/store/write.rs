//! Writes a git pack and its index. No object is a delta, so each can be read or copied alone.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use gix_hash::ObjectId;
use gix_object::Kind;
use gix_pack::data::entry::Header;
use gix_zlib::Compression;
use rayon::prelude::*;

use super::objects::Object;
use crate::base::MIB;
use crate::base::digest::Digest;
use crate::base::parallel::Memo;

/// About this much content is in memory at once.
const BATCH_BYTES: u64 = 8 * MIB;
/// Fewer objects than this are not worth a thread.
const MIN_PARALLEL_OBJECTS: usize = 32;

/// A pack that has been written.
pub struct WrittenPack {
    /// The hash at the end of the pack, by which git names it.
    pub checksum: ObjectId,
    pub size: u64,
    /// The content of its `.idx` file.
    pub index: Vec<u8>,
}

struct Record {
    id: ObjectId,
    crc: u32,
    offset: u32,
}

/// Writes `objects` into `file`, which is empty and open for reading too. An object that is in a
/// pack already is copied as it is, and any other is compressed at `level`.
pub fn write_pack(file: &File, objects: &[Object], level: Compression) -> io::Result<WrittenPack> {
    let mut out = BufWriter::with_capacity(MIB as usize, file);
    let header = gix_pack::data::header::encode(gix_pack::data::Version::V2, objects.len() as u32);
    out.write_all(&header)?;
    let mut size = header.len() as u64;
    let mut records = Vec::with_capacity(objects.len());
    let mut batch_bytes = 0;
    let batches = objects.chunk_by(|last, next| {
        batch_bytes += last.content.size();
        let fits = batch_bytes + next.content.size() <= BATCH_BYTES;
        batch_bytes *= u64::from(fits);
        fits
    });
    for batch in batches {
        let encode = |object| encode(object, level);
        let entries: io::Result<Vec<_>> = if batch.len() < MIN_PARALLEL_OBJECTS {
            batch.iter().map(encode).collect()
        } else {
            batch.par_iter().map(encode).collect()
        };
        for (object, (entry, crc)) in batch.iter().zip(entries?) {
            // A tree's limit keeps a pack far below the 2 GiB from which offsets take another form.
            let offset = i32::try_from(size).map_err(io::Error::other)? as u32;
            let id = object.id;
            records.push(Record { id, crc, offset });
            out.write_all(&entry)?;
            size += entry.len() as u64;
        }
    }
    out.flush()?;
    records.sort_unstable_by_key(|record| record.id);
    let mut index = index_tables(&records);
    let checksum = checksum_of(file, &index, size)?;
    out.write_all(checksum.as_bytes())?;
    out.flush()?;
    index.extend_from_slice(checksum.as_bytes());
    append_checksum(&mut index)?;
    Ok(WrittenPack {
        checksum,
        size: size + checksum.as_bytes().len() as u64,
        index,
    })
}

/// An object as an entry of a pack, and that entry's CRC.
fn encode(object: &Object, level: Compression) -> io::Result<(Vec<u8>, u32)> {
    let entry = match object.content.read_packed() {
        Some(entry) => entry?,
        None => {
            let header = match object.kind {
                Kind::Blob => Header::Blob,
                Kind::Tree => Header::Tree,
                Kind::Commit => Header::Commit,
                Kind::Tag => Header::Tag,
            };
            let mut entry = Vec::new();
            header.write_to(object.content.size(), &mut entry)?;
            let mut deflate = gix_zlib::stream::deflate::Write::new(entry, level);
            deflate.write_all(&object.content.read()?)?;
            deflate.flush()?;
            deflate.into_inner()
        }
    };
    let crc = crc_of(&entry);
    Ok((entry, crc))
}

pub(super) fn crc_of(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// The SHA-1 of what is in `file`, which is left at its end. Each attempt at a task writes the same
/// pack again, and the index's tables show that, so it is hashed only the first time.
fn checksum_of(mut file: &File, tables: &[u8], size: u64) -> io::Result<ObjectId> {
    static KNOWN: std::sync::LazyLock<Memo<(Digest, u64), ObjectId>> =
        std::sync::LazyLock::new(Memo::default);
    KNOWN.get((Digest::of(tables), size), || {
        let mut hashing = gix_hash::io::Write::new(io::sink(), gix_hash::Kind::Sha1);
        file.rewind()?;
        io::copy(
            &mut io::BufReader::with_capacity(256 << 10, file),
            &mut hashing,
        )?;
        hashing.hash.try_finalize().map_err(io::Error::other)
    })
}

/// Ends one of git's files, as git does, with the SHA-1 of all that it holds so far.
pub fn append_checksum(bytes: &mut Vec<u8>) -> io::Result<()> {
    let mut hasher = gix_hash::hasher(gix_hash::Kind::Sha1);
    hasher.update(bytes);
    let checksum = hasher.try_finalize().map_err(io::Error::other)?;
    bytes.extend_from_slice(checksum.as_bytes());
    Ok(())
}

/// An index of version 2, less the two checksums at its end. `records` are in the order of their ids.
fn index_tables(records: &[Record]) -> Vec<u8> {
    let mut index = b"\xfftOc\0\0\0\x02".to_vec();
    for first_byte in 0..=u8::MAX {
        let count = records.partition_point(|record| record.id.first_byte() <= first_byte);
        index.extend_from_slice(&(count as u32).to_be_bytes());
    }
    for record in records {
        index.extend_from_slice(record.id.as_bytes());
    }
    for record in records {
        index.extend_from_slice(&record.crc.to_be_bytes());
    }
    for record in records {
        index.extend_from_slice(&record.offset.to_be_bytes());
    }
    index
}
