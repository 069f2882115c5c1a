//! The `fd_*` and `path_*` calls of WASI preview 1.

use wasmtime_wasi::p2::bindings::filesystem::types::{ErrorCode, OpenFlags};
use wasmtime_wasi::p2::{FsError, FsResult};

use super::memory::encode_words;
use super::{Args, Call};
use crate::corpus::tree::FILE_TIME;
use crate::isolate::wasm::CHUNK_BYTES;
use crate::isolate::wasm::preview1_state::{FIRST_PREOPEN, OpenFile};
use crate::isolate::wasm::vfs::{Content, Node, Place, empty_dir};

const MAX_DESCRIPTORS: u32 = 4096;
/// The most buffers that one read or write uses.
const MAX_BUFFERS: u64 = 1024;
const RIGHT_TO_WRITE: u64 = 1 << 6;
const APPEND: u64 = 1;
const FOLLOW_SYMLINK: u64 = 1;
const NO_FOLLOW: u64 = 0;
/// In the order of their bits.
const OPEN_FLAGS: [OpenFlags; 4] = [
    OpenFlags::CREATE,
    OpenFlags::DIRECTORY,
    OpenFlags::EXCLUSIVE,
    OpenFlags::TRUNCATE,
];

fn file_type(node: &Node) -> u64 {
    match node.content {
        Content::Null => 2,
        Content::Dir(_) => 3,
        Content::Fixed(_) | Content::Buffer(_) => 4,
        Content::Symlink(_) => 7,
    }
}

fn encode_filestat(node: &Node) -> Vec<u8> {
    const DEVICE: u64 = 1;
    const LINKS: u64 = 1;
    let time = FILE_TIME * 1_000_000_000;
    encode_words([
        DEVICE,
        node.inode,
        file_type(node),
        LINKS,
        node.len(),
        time,
        time,
        time,
    ])
}

/// Encodes a directory's entries, after the first `skipped`, until they fill `capacity` bytes.
fn encode_entries(dir: &Node, skipped: u64, capacity: u64) -> FsResult<Vec<u8>> {
    let mut listing = Vec::new();
    for (next, (name, child)) in (1..).zip(dir.children()?.iter()).skip(skipped as usize) {
        if listing.len() as u64 >= capacity {
            break;
        }
        let length_and_type = name.len() as u64 | file_type(child) << 32;
        listing.extend(encode_words([next, child.inode, length_and_type]));
        listing.extend(name.as_bytes());
    }
    Ok(listing)
}

impl Call<'_> {
    fn descriptor(&mut self, fd: u64) -> FsResult<&mut OpenFile> {
        let file = self.preview1.files.get_mut(&(fd as u32));
        Ok(file.ok_or(ErrorCode::BadDescriptor)?)
    }

    fn preopen_path(&self, fd: u64) -> FsResult<&'static str> {
        let index = (fd as usize).checked_sub(FIRST_PREOPEN as usize);
        let preopen = index.and_then(|index| self.state.preopens.get(index));
        Ok(preopen.ok_or(ErrorCode::BadDescriptor)?.0)
    }

    /// Resolves the path that the guest passed, from the directory `fd`.
    fn locate(&mut self, [fd, path_at, length]: [u64; 3], lookup: u64) -> FsResult<Place> {
        let dir = self.descriptor(fd)?.node.clone();
        let path = self.memory.read_text(path_at, length)?;
        self.state
            .vfs
            .locate(&dir, &path, lookup & FOLLOW_SYMLINK != 0)
    }

    pub(super) fn serve_descriptor_call(&mut self, name: &str, args: Args) -> FsResult<()> {
        let [fd, a, b, c, d, ..] = args;
        let file = self.descriptor(fd)?.clone();
        match name {
            "fd_prestat_get" => {
                let length = self.preopen_path(fd)?.len() as u64;
                self.memory.write(a, &encode_words([length << 32]))
            }
            "fd_prestat_dir_name" => self.memory.write(a, self.preopen_path(fd)?.as_bytes()),
            "fd_fdstat_get" => {
                const ALL_RIGHTS: u64 = u64::MAX;
                let type_and_flags = file_type(&file.node) | u64::from(file.appends) << 16;
                self.memory
                    .write(a, &encode_words([type_and_flags, ALL_RIGHTS, ALL_RIGHTS]))
            }
            "fd_filestat_get" => self.memory.write(a, &encode_filestat(&file.node)),
            "fd_close" => {
                self.preview1.files.remove(&(fd as u32));
                Ok(())
            }
            "fd_write" | "fd_pwrite" | "fd_filestat_set_size" if !file.writes => {
                Err(ErrorCode::BadDescriptor.into())
            }
            "fd_filestat_set_size" => file.node.resize(a).map_err(FsError::trap),
            "fd_pread" | "fd_pwrite" => self.transfer(name, fd, [a, b, d], c).map(drop),
            "fd_read" | "fd_write" => {
                let start = if file.appends && name == "fd_write" {
                    file.node.len()
                } else {
                    file.offset
                };
                self.descriptor(fd)?.offset = self.transfer(name, fd, [a, b, c], start)?;
                Ok(())
            }
            "fd_seek" => {
                let origins = [0, file.offset, file.node.len()];
                let origin = origins.get(b as usize).ok_or(ErrorCode::Invalid)?;
                let offset = origin
                    .checked_add_signed(a as i64)
                    .ok_or(ErrorCode::Invalid)?;
                self.descriptor(fd)?.offset = offset;
                self.memory.write(c, &encode_words([offset]))
            }
            "fd_tell" => self.memory.write(a, &encode_words([file.offset])),
            "fd_readdir" => {
                let listing = encode_entries(&file.node, c, b)?;
                self.memory.write_truncated([a, b, d], &listing)
            }
            "fd_renumber" | "fd_allocate" => Err(ErrorCode::Unsupported.into()),
            // The rest sync, advise, or set flags and times. None of that has an effect here.
            _ => Ok(()),
        }
    }

    /// Reads or writes a list of buffers from `offset`, and returns the offset after them.
    fn transfer(
        &mut self,
        name: &str,
        fd: u64,
        [list_at, count, total_at]: [u64; 3],
        offset: u64,
    ) -> FsResult<u64> {
        let node = self.descriptor(fd)?.node.clone();
        let mut total = 0;
        for index in 0..count.min(MAX_BUFFERS) {
            let buffer_at = self.memory.read_number(list_at + 8 * index, 4)?;
            let wanted = self.memory.read_number(list_at + 8 * index + 4, 4)?;
            let length = wanted.min((CHUNK_BYTES - total) as u64);
            let position = offset.saturating_add(total as u64);
            let moved = if name.ends_with("read") {
                let bytes = node.read(position, length as usize)?;
                self.memory.write(buffer_at, &bytes)?;
                bytes.len()
            } else {
                let bytes = self.memory.slice(buffer_at, length)?;
                let written = match fd {
                    1 | 2 => self.state.journal.lock().print(bytes),
                    _ => node.write(position, bytes),
                };
                written.map_err(FsError::trap)?;
                bytes.len()
            };
            total += moved;
            if (moved as u64) < wanted {
                break;
            }
        }
        self.memory.write_size(total_at, total)?;
        Ok(offset.saturating_add(total as u64))
    }

    pub(super) fn serve_path_call(&mut self, name: &str, args: Args) -> FsResult<()> {
        // A path is three arguments: a directory, an address and a length. In some calls,
        // lookup flags come second.
        let [a, b, c, d, e, f, g, ..] = args;
        match name {
            "path_open" => self.path_open(args),
            "path_filestat_get" => {
                let node = self.locate([a, c, d], b)?.existing()?;
                self.memory.write(e, &encode_filestat(&node))
            }
            "path_filestat_set_times" => self.locate([a, c, d], b)?.existing().map(drop),
            "path_create_directory" => {
                let place = self.locate([a, b, c], NO_FOLLOW)?;
                self.state.vfs.create(&place, empty_dir()).map(drop)
            }
            "path_remove_directory" | "path_unlink_file" => {
                let place = self.locate([a, b, c], NO_FOLLOW)?;
                self.state
                    .vfs
                    .remove(&place, name == "path_remove_directory")
            }
            "path_rename" => {
                let from = self.locate([a, b, c], NO_FOLLOW)?;
                let to = self.locate([d, e, f], NO_FOLLOW)?;
                self.state.vfs.rename(from, to)
            }
            "path_link" => {
                let node = self.locate([a, c, d], b)?.existing()?;
                let to = self.locate([e, f, g], NO_FOLLOW)?;
                self.state.vfs.link(node, to)
            }
            "path_symlink" => {
                let target = self.memory.read_text(a, b)?;
                let place = self.locate([c, d, e], NO_FOLLOW)?;
                self.state
                    .vfs
                    .create(&place, Content::Symlink(target))
                    .map(drop)
            }
            "path_readlink" => match &self.locate([a, b, c], NO_FOLLOW)?.existing()?.content {
                Content::Symlink(target) => {
                    self.memory.write_truncated([d, e, f], target.as_bytes())
                }
                _ => Err(ErrorCode::Invalid.into()),
            },
            _ => Err(ErrorCode::Unsupported.into()),
        }
    }

    fn path_open(&mut self, args: Args) -> FsResult<()> {
        let [
            dir,
            lookup,
            path_at,
            length,
            open_flags,
            rights,
            _,
            fd_flags,
            fd_at,
        ] = args;
        let place = self.locate([dir, path_at, length], lookup)?;
        let mut how = OpenFlags::empty();
        for (bit, flag) in OPEN_FLAGS.into_iter().enumerate() {
            if open_flags & (1 << bit) != 0 {
                how |= flag;
            }
        }
        let writes = rights & RIGHT_TO_WRITE != 0;
        let file = OpenFile {
            node: self.state.vfs.open(&place, how, writes)?,
            offset: 0,
            writes,
            appends: fd_flags & APPEND != 0,
        };
        let first = FIRST_PREOPEN + self.state.preopens.len() as u32;
        let fd = (first..MAX_DESCRIPTORS)
            .find(|fd| !self.preview1.files.contains_key(fd))
            .ok_or(ErrorCode::Io)?;
        self.preview1.files.insert(fd, file);
        self.memory.write_size(fd_at, fd as usize)
    }
}
