//! Implements `wasi:filesystem` on the [`Vfs`](super::vfs::Vfs).

use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use wasmtime::component::Resource;
use wasmtime_wasi::async_trait;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, ErrorCode,
    MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, FsError, FsResult, InputStream, OutputStream, Pollable,
    StreamError, StreamResult,
};

use super::CHUNK_BYTES;
use super::vfs::{Content, Node, Place, empty_dir};
use super::wasi::State;

/// The bindings name wasmtime's own resource types. The table holds this file's types under the
/// same index, and [`retype`] converts between them.
type Fd = Resource<types::Descriptor>;
type Listing = Resource<types::DirectoryEntryStream>;

struct OpenFile {
    node: Arc<Node>,
    flags: DescriptorFlags,
}

/// A position in the listing of a directory.
struct Cursor {
    dir: Arc<Node>,
    /// The last name that was returned.
    after: String,
}

fn retype<A: 'static, B: 'static>(resource: &Resource<A>) -> Resource<B> {
    Resource::new_own(resource.rep())
}

impl State {
    /// Looks up an open file. Nearly every call starts here, so this also checks the time limit.
    fn descriptor(&self, fd: &Fd) -> FsResult<&OpenFile> {
        self.meter.check_time().map_err(FsError::trap)?;
        Ok(self.table.get(&retype::<_, OpenFile>(fd))?)
    }

    fn locate(&self, fd: &Fd, flags: PathFlags, path: &str) -> FsResult<Place> {
        let follow = flags.contains(PathFlags::SYMLINK_FOLLOW);
        self.vfs.locate(&self.descriptor(fd)?.node, path, follow)
    }

    fn locate_no_follow(&self, fd: &Fd, path: &str) -> FsResult<Place> {
        self.locate(fd, PathFlags::empty(), path)
    }

    /// Finds a node as `stat` does, to which a link that leads out of the tree is a dangling link.
    fn node_for_stat(&self, fd: &Fd, flags: PathFlags, path: &str) -> FsResult<Arc<Node>> {
        match self.locate(fd, flags, path) {
            Err(error) if error.downcast_ref() == Some(&ErrorCode::NotPermitted) => {
                Err(ErrorCode::NoEntry.into())
            }
            place => place?.existing(),
        }
    }

    fn file_with_access(&self, fd: &Fd, access: DescriptorFlags) -> FsResult<Arc<Node>> {
        let open = self.descriptor(fd)?;
        if open.node.is_dir() {
            Err(ErrorCode::IsDirectory.into())
        } else if open.flags.contains(access) {
            Ok(open.node.clone())
        } else {
            Err(ErrorCode::BadDescriptor.into())
        }
    }

    /// Where file times are fixed, setting one is allowed and does nothing.
    fn set_time(&self, node: &Node, name: &str, time: NewTimestamp) -> FsResult<()> {
        if !self.vfs.has_times() {
            return self.vfs.require_writable(node, name);
        }
        match time {
            NewTimestamp::NoChange => {}
            NewTimestamp::Now => self.vfs.touch(node, None),
            NewTimestamp::Timestamp(time) => {
                let part = Duration::from_nanos(time.nanoseconds.into());
                let time = Duration::from_secs(time.seconds).saturating_add(part);
                self.vfs.touch(node, Some(time));
            }
        }
        Ok(())
    }

    fn write_stream(
        &mut self,
        fd: &Fd,
        offset: Option<u64>,
    ) -> FsResult<Resource<DynOutputStream>> {
        let node = self.file_with_access(fd, DescriptorFlags::WRITE)?;
        let stream: DynOutputStream = Box::new(FileStream { node, offset });
        Ok(self.table.push(stream)?)
    }
}

fn type_of(node: &Node) -> DescriptorType {
    match node.content {
        Content::Dir(_) => DescriptorType::Directory,
        Content::Fixed(_) | Content::Buffer(_) => DescriptorType::RegularFile,
        Content::Symlink(_) => DescriptorType::SymbolicLink,
        Content::Null => DescriptorType::CharacterDevice,
    }
}

fn stat(node: &Node) -> DescriptorStat {
    let time = Some(Datetime {
        seconds: node.modified().as_secs(),
        nanoseconds: node.modified().subsec_nanos(),
    });
    DescriptorStat {
        type_: type_of(node),
        link_count: 1,
        size: node.len(),
        data_access_timestamp: time,
        data_modification_timestamp: time,
        status_change_timestamp: time,
    }
}

fn identity(node: &Node) -> MetadataHashValue {
    MetadataHashValue {
        lower: node.inode,
        upper: 0,
    }
}

impl preopens::Host for State {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let flags = DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY;
        let mut opened = Vec::new();
        for (path, node) in self.preopens.clone() {
            let fd = self.table.push(OpenFile { node, flags })?;
            opened.push((retype(&fd), path.to_owned()));
        }
        Ok(opened)
    }
}

impl types::Host for State {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    /// These streams end or trap, and never fail with an error code.
    fn filesystem_error_code(
        &mut self,
        _: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        Ok(None)
    }
}

impl types::HostDescriptor for State {
    async fn open_at(
        &mut self,
        fd: Fd,
        path_flags: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let place = self.locate(&fd, path_flags, &path)?;
        let how = if path.ends_with('/') {
            how | OpenFlags::DIRECTORY
        } else {
            how
        };
        let node = self
            .vfs
            .open(&place, how, flags.contains(DescriptorFlags::WRITE))?;
        Ok(retype(&self.table.push(OpenFile { node, flags })?))
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        self.table.delete::<OpenFile>(retype(&fd))?;
        Ok(())
    }

    async fn read(&mut self, fd: Fd, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let node = self.file_with_access(&fd, DescriptorFlags::READ)?;
        let bytes = node.read(offset, length as usize)?;
        Ok((bytes.into(), offset >= node.len()))
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let node = self.file_with_access(&fd, DescriptorFlags::WRITE)?;
        node.write(offset, &bytes).map_err(FsError::trap)?;
        Ok(bytes.len() as u64)
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let node = self.file_with_access(&fd, DescriptorFlags::READ)?;
        let offset = Some(offset);
        let stream: DynInputStream = Box::new(FileStream { node, offset });
        Ok(self.table.push(stream)?)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.write_stream(&fd, Some(offset))
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.write_stream(&fd, None)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        let node = self.file_with_access(&fd, DescriptorFlags::WRITE)?;
        node.resize(size).map_err(FsError::trap)
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Listing> {
        let dir = self.descriptor(&fd)?.node.clone();
        if !dir.is_dir() {
            return Err(ErrorCode::NotDirectory.into());
        }
        let after = String::new();
        Ok(retype(&self.table.push(Cursor { dir, after })?))
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        Ok(stat(&self.descriptor(&fd)?.node))
    }

    async fn stat_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
    ) -> FsResult<DescriptorStat> {
        Ok(stat(&*self.node_for_stat(&fd, flags, &path)?))
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        Ok(identity(&self.descriptor(&fd)?.node))
    }

    async fn metadata_hash_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        Ok(identity(&*self.node_for_stat(&fd, flags, &path)?))
    }

    async fn is_same_object(&mut self, a: Fd, b: Fd) -> wasmtime::Result<bool> {
        Ok(self.descriptor(&a)?.node.inode == self.descriptor(&b)?.node.inode)
    }

    async fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        Ok(self.descriptor(&fd)?.flags)
    }

    async fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        Ok(type_of(&self.descriptor(&fd)?.node))
    }

    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        match &self.locate_no_follow(&fd, &path)?.existing()?.content {
            Content::Symlink(target) => Ok(target.clone()),
            _ => Err(ErrorCode::Invalid.into()),
        }
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let place = self.locate_no_follow(&fd, &path)?;
        self.vfs.create(&place, empty_dir()).map(drop)
    }

    async fn symlink_at(&mut self, fd: Fd, target: String, path: String) -> FsResult<()> {
        let place = self.locate_no_follow(&fd, &path)?;
        self.vfs.create(&place, Content::Symlink(target)).map(drop)
    }

    async fn link_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
        new_fd: Fd,
        new_path: String,
    ) -> FsResult<()> {
        let node = self.locate(&fd, flags, &path)?.existing()?;
        self.vfs
            .link(node, self.locate_no_follow(&new_fd, &new_path)?)
    }

    async fn rename_at(
        &mut self,
        fd: Fd,
        path: String,
        new_fd: Fd,
        new_path: String,
    ) -> FsResult<()> {
        let from = self.locate_no_follow(&fd, &path)?;
        let to = self.locate_no_follow(&new_fd, &new_path)?;
        self.vfs.rename(from, to)
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.vfs.remove(&self.locate_no_follow(&fd, &path)?, true)
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.vfs.remove(&self.locate_no_follow(&fd, &path)?, false)
    }

    async fn set_times(&mut self, fd: Fd, _: NewTimestamp, modified: NewTimestamp) -> FsResult<()> {
        self.set_time(&self.descriptor(&fd)?.node, "a file time", modified)
    }

    async fn set_times_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
        _: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let node = self.node_for_stat(&fd, flags, &path)?;
        self.set_time(&node, &path, modified)
    }

    async fn advise(&mut self, _: Fd, _: u64, _: u64, _: Advice) -> FsResult<()> {
        Ok(())
    }

    async fn sync(&mut self, _: Fd) -> FsResult<()> {
        Ok(())
    }

    async fn sync_data(&mut self, _: Fd) -> FsResult<()> {
        Ok(())
    }
}

impl types::HostDirectoryEntryStream for State {
    async fn read_directory_entry(&mut self, listing: Listing) -> FsResult<Option<DirectoryEntry>> {
        let Cursor { dir, after } = self.table.get_mut(&retype(&listing))?;
        let children = dir.children()?;
        let rest = (Bound::Excluded(after.as_str()), Bound::Unbounded);
        let Some((name, node)) = children.range::<str, _>(rest).next() else {
            return Ok(None);
        };
        after.clone_from(name);
        Ok(Some(DirectoryEntry {
            type_: type_of(node),
            name: name.clone(),
        }))
    }

    fn drop(&mut self, listing: Listing) -> wasmtime::Result<()> {
        self.table.delete::<Cursor>(retype(&listing))?;
        Ok(())
    }
}

/// A stream that reads or writes one file.
struct FileStream {
    node: Arc<Node>,
    /// `None` for a stream that appends.
    offset: Option<u64>,
}

impl FileStream {
    fn position(&self) -> u64 {
        self.offset.unwrap_or_else(|| self.node.len())
    }

    fn advance(&mut self, bytes: usize) {
        self.offset = self.offset.map(|at| at.saturating_add(bytes as u64));
    }
}

#[async_trait]
impl Pollable for FileStream {
    async fn ready(&mut self) {}
}

#[async_trait]
impl InputStream for FileStream {
    fn read(&mut self, length: usize) -> StreamResult<Bytes> {
        let bytes = self.node.read(self.position(), length).unwrap_or_default();
        if bytes.is_empty() && length > 0 {
            return Err(StreamError::Closed);
        }
        self.advance(bytes.len());
        Ok(bytes)
    }
}

#[async_trait]
impl OutputStream for FileStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let written = self.node.write(self.position(), &bytes);
        written.map_err(|limit| StreamError::Trap(limit.into()))?;
        self.advance(bytes.len());
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(CHUNK_BYTES)
    }
}
