//! The guest's virtual file system, which is all in memory.
//!
//! No path reaches the host's disk. Listings, times and inode numbers are the same on every machine.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use wasmtime_wasi::p2::bindings::filesystem::types::{ErrorCode, OpenFlags};
use wasmtime_wasi::p2::{FsError, FsResult};

use super::CHUNK_BYTES;
use super::journal::{Journal, Note};
use crate::base::digest::Digest;
use crate::corpus::limits::Limit;
use crate::corpus::path::{file_name, parents};
use crate::corpus::tree::{Entry, FILE_TIME, MAX_FILE_BYTES, Mode, Tree};

#[cfg(test)]
mod tests;

/// What a file or directory counts against the quota, in addition to its content.
const NODE_BYTES: u64 = 512;
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 4096;
const MAX_RECENT_FILES: usize = 16;
const MAX_SYMLINKS: usize = 40;

type Children = BTreeMap<String, Arc<Node>>;

/// A file, directory or symlink.
pub struct Node {
    pub inode: u64,
    pub content: Content,
    zone: Zone,
    /// When it was last changed, as the time since the Unix epoch.
    modified: Mutex<Duration>,
}

/// What a node is, and what it holds.
pub enum Content {
    Dir(Mutex<Children>),
    /// A read-only file.
    Fixed(FixedFile),
    /// A file that the guest made.
    Buffer(Mutex<Vec<u8>>),
    Symlink(String),
    /// `/dev/null`.
    Null,
}

/// A file of a tree, which is read from where it is stored when the guest reads it.
pub struct FixedFile {
    entry: Entry,
    recent: Arc<RecentFiles>,
}

/// The contents that were read last, the latest first. A guest reads a file in many parts.
type RecentFiles = Mutex<VecDeque<(Digest, Bytes)>>;

impl FixedFile {
    fn content(&self) -> Bytes {
        let digest = self.entry.digest();
        let mut recent = self.recent.lock().unwrap();
        let place = recent.iter().position(|(known, _)| *known == digest);
        let known = place.and_then(|place| recent.remove(place));
        let content = known.map_or_else(|| self.entry.load(), |(_, content)| content);
        recent.push_front((digest, content.clone()));
        let mut total = 0;
        recent.truncate(MAX_RECENT_FILES);
        recent.retain(|(_, content)| {
            total += content.len() as u64;
            total <= MAX_FILE_BYTES
        });
        content
    }
}

/// The part of the file system that a node is in, which decides whether it can be changed.
enum Zone {
    /// Part of the tree, at this path. The path of the tree's root is empty.
    Tree(String),
    ReadOnly,
    /// Part of `/tmp`. All such nodes share this count of the bytes left of the quota.
    Scratch(Arc<AtomicU64>),
}

impl Node {
    fn new(inode: u64, content: Content, zone: Zone) -> Arc<Self> {
        Arc::new(Self {
            inode,
            content,
            zone,
            modified: Mutex::new(Duration::from_secs(FILE_TIME)),
        })
    }

    pub fn modified(&self) -> Duration {
        *self.modified.lock().unwrap()
    }

    pub fn children(&self) -> FsResult<MutexGuard<'_, Children>> {
        match &self.content {
            Content::Dir(children) => Ok(children.lock().unwrap()),
            _ => Err(ErrorCode::NotDirectory.into()),
        }
    }

    pub fn is_dir(&self) -> bool {
        matches!(self.content, Content::Dir(_))
    }

    pub fn is_writable(&self) -> bool {
        matches!(self.zone, Zone::Scratch(_)) || matches!(self.content, Content::Null)
    }

    pub fn len(&self) -> u64 {
        let length = match &self.content {
            Content::Fixed(file) => file.entry.size() as usize,
            Content::Buffer(bytes) => bytes.lock().unwrap().len(),
            Content::Symlink(target) => target.len(),
            Content::Dir(_) | Content::Null => 0,
        };
        length as u64
    }

    /// Reads at most `length` bytes, and never more than [`CHUNK_BYTES`].
    pub fn read(&self, offset: u64, length: usize) -> FsResult<Bytes> {
        let start = offset.min(self.len()) as usize;
        let range = start..(start + length.min(CHUNK_BYTES)).min(self.len() as usize);
        match &self.content {
            Content::Fixed(file) => Ok(file.content().slice(range)),
            Content::Buffer(bytes) => Ok(Bytes::copy_from_slice(&bytes.lock().unwrap()[range])),
            Content::Null => Ok(Bytes::new()),
            Content::Dir(_) | Content::Symlink(_) => Err(ErrorCode::IsDirectory.into()),
        }
    }

    /// Writes at `offset`, and fills any gap with zeros. The caller must have checked that the node
    /// is a writable file.
    pub fn write(&self, offset: u64, data: &[u8]) -> Result<(), Limit> {
        self.resize(self.len().max(offset.saturating_add(data.len() as u64)))?;
        if let Content::Buffer(bytes) = &self.content {
            bytes.lock().unwrap()[offset as usize..][..data.len()].copy_from_slice(data);
        }
        Ok(())
    }

    /// Sets a file's length, and charges or refunds the quota.
    pub fn resize(&self, length: u64) -> Result<(), Limit> {
        if let (Content::Buffer(bytes), Zone::Scratch(quota)) = (&self.content, &self.zone) {
            let mut bytes = bytes.lock().unwrap();
            let left = (quota.load(Relaxed) + bytes.len() as u64).checked_sub(length);
            quota.store(left.ok_or(Limit::Scratch)?, Relaxed);
            let shrinks = (length as usize) < bytes.len();
            bytes.resize(length as usize, 0);
            if shrinks {
                bytes.shrink_to_fit();
            }
        }
        Ok(())
    }

    /// Whether `other` is this node or lies beneath it.
    fn holds(self: &Arc<Self>, other: &Arc<Self>) -> bool {
        let mut pending = vec![self.clone()];
        while let Some(node) = pending.pop() {
            if Arc::ptr_eq(&node, other) {
                return true;
            }
            pending.extend(node.children().iter().flat_map(|c| c.values().cloned()));
        }
        false
    }

    fn take_children(&mut self) -> Children {
        match &mut self.content {
            Content::Dir(children) => std::mem::take(children.get_mut().unwrap()),
            _ => Children::new(),
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Zone::Scratch(quota) = &self.zone {
            quota.fetch_add(NODE_BYTES + self.len(), Relaxed);
        }
        // A recursive drop would overflow the stack on directories that a guest has nested deeply.
        let mut pending: Vec<_> = self.take_children().into_values().collect();
        while let Some(node) = pending.pop() {
            if let Some(mut node) = Arc::into_inner(node) {
                pending.extend(node.take_children().into_values());
            }
        }
    }
}

/// The result of resolving a path: a name in a directory, and the node that has that name, if any.
pub struct Place {
    pub dir: Arc<Node>,
    /// Empty when the path ends in `.` or `..`.
    pub name: String,
    pub node: Option<Arc<Node>>,
}

impl Place {
    /// The node, or `NoEntry` if there is none.
    pub fn existing(self) -> FsResult<Arc<Node>> {
        Ok(self.node.ok_or(ErrorCode::NoEntry)?)
    }
}

/// Why [`Vfs::read_tree_file`] failed.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ReadError {
    #[error("`{0}` is not in the tree")]
    NotFound(String),
    #[error("`{0}` is a directory")]
    IsDirectory(String),
}

/// The file system of one instance.
pub struct Vfs {
    pub root: Arc<Node>,
    /// The last inode number that was given out.
    inodes: u64,
    journal: Journal,
    /// The bytes left for the files that the guest makes.
    quota: Arc<AtomicU64>,
    /// Gives the time since the Unix epoch. [`Self::act_like_native`] sets it.
    clock: Option<Box<dyn Fn() -> Duration + Send + Sync>>,
}

impl Vfs {
    /// Makes a file system with `/tree`, `/site`, `/tmp` and `/dev/null`. Only `/tmp` can be
    /// changed, and it holds at most `scratch_bytes`.
    pub fn new(tree: &Tree, site: &Tree, scratch_bytes: u64, journal: Journal) -> Self {
        let root = Node::new(1, empty_dir(), Zone::ReadOnly);
        let quota = Arc::new(AtomicU64::new(scratch_bytes));
        let mut vfs = Self {
            root: root.clone(),
            inodes: 1,
            journal,
            quota: quota.clone(),
            clock: None,
        };
        vfs.add(&root, "tmp", empty_dir(), Zone::Scratch(quota));
        let dev = vfs.add(&root, "dev", empty_dir(), Zone::ReadOnly);
        vfs.add(&dev, "null", Content::Null, Zone::ReadOnly);
        vfs.mount("site", site, |_| Zone::ReadOnly);
        vfs.mount("tree", tree, |path| Zone::Tree(path.to_owned()));
        vfs
    }

    /// Lets the guest add files to the tree, and gives the files that it changes a time. Natively
    /// it would not be refused an access, so a refusal is noted as something that it lacks.
    pub fn act_like_native(&mut self, clock: impl Fn() -> Duration + Send + Sync + 'static) {
        self.clock = Some(Box::new(clock));
    }

    pub fn has_times(&self) -> bool {
        self.clock.is_some()
    }

    /// Sets a node's time, by default to now. Unless it acts like native, all times are fixed.
    pub fn touch(&self, node: &Node, time: Option<Duration>) {
        if let Some(clock) = &self.clock {
            *node.modified.lock().unwrap() = time.unwrap_or_else(clock);
        }
    }

    /// Gives a file of the tree other content.
    pub fn replace_tree_file(&self, path: &str, entry: Entry) -> FsResult<()> {
        let place = self.locate(&self.top("tree"), path, false)?;
        let inode = place.node.ok_or(ErrorCode::NoEntry)?.inode;
        let recent = Arc::default();
        let content = Content::Fixed(FixedFile { entry, recent });
        let node = Node::new(inode, content, Zone::Tree(path.to_owned()));
        place.dir.children()?.insert(place.name, node);
        Ok(())
    }

    fn mount(&mut self, name: &str, tree: &Tree, zone: impl Fn(&str) -> Zone) {
        let top = self.add(&self.root.clone(), name, empty_dir(), zone(""));
        let recent = Arc::<RecentFiles>::default();
        let mut dirs = BTreeMap::new();
        for (path, entry) in tree.iter() {
            let mut dir = top.clone();
            for parent in parents(path) {
                let make = || self.add(&dir, file_name(parent), empty_dir(), zone(parent));
                dir = dirs.entry(parent).or_insert_with(make).clone();
            }
            let content = match entry.mode() {
                Mode::Symlink => Content::Symlink(String::from_utf8_lossy(entry.bytes()).into()),
                _ => Content::Fixed(FixedFile {
                    entry: entry.clone(),
                    recent: recent.clone(),
                }),
            };
            self.add(&dir, file_name(path), content, zone(path));
        }
    }

    fn add(&mut self, dir: &Node, name: &str, content: Content, zone: Zone) -> Arc<Node> {
        self.inodes += 1;
        let node = Node::new(self.inodes, content, zone);
        let mut children = dir.children().expect("only directories are added to");
        children.insert(name.to_owned(), node.clone());
        node
    }

    /// The directory of this name in the root. Panics if there is none.
    pub fn top(&self, name: &str) -> Arc<Node> {
        self.root.children().expect("the root is a directory")[name].clone()
    }

    /// Resolves `path` from `base`. `follow` says whether to follow a symlink at the end of the
    /// path.
    ///
    /// A path may not be absolute, or lead above `base` or out of the tree.
    pub fn locate(&self, base: &Arc<Node>, path: &str, follow: bool) -> FsResult<Place> {
        if path.len() > MAX_PATH_BYTES {
            return Err(ErrorCode::NameTooLong.into());
        }
        let escape_error = || {
            self.deny(
                ErrorCode::NotPermitted,
                &format!("the path `{path}`, which leads out of the tree"),
            )
        };
        if path.starts_with('/') {
            return Err(escape_error());
        }
        let mut pending = reversed_components(path);
        let mut links = 0;
        let mut dir = base.clone();
        let mut ancestors = Vec::new();
        while let Some(name) = pending.pop() {
            let child = dir.children()?.get(&name).cloned();
            match child.as_deref().map(|child| &child.content) {
                _ if name == "." => {}
                _ if name == ".." => {
                    let is_tree_root = matches!(&dir.zone, Zone::Tree(path) if path.is_empty());
                    dir = ancestors
                        .pop()
                        .filter(|_| !is_tree_root)
                        .ok_or_else(escape_error)?;
                }
                Some(Content::Symlink(target)) if follow || !pending.is_empty() => {
                    links += 1;
                    if links > MAX_SYMLINKS {
                        return Err(ErrorCode::Loop.into());
                    }
                    if target.starts_with('/') {
                        // Only the guest's own links may be absolute. One that came with the
                        // tree refers to the machine on which the case was made.
                        if !dir.is_writable() {
                            return Err(escape_error());
                        }
                        dir = self.root.clone();
                        ancestors.clear();
                    }
                    pending.extend(reversed_components(target));
                }
                _ if pending.is_empty() => {
                    return Ok(Place {
                        dir,
                        name,
                        node: child,
                    });
                }
                _ => {
                    ancestors.push(dir);
                    dir = child.ok_or(ErrorCode::NoEntry)?;
                }
            }
        }
        Ok(Place {
            node: Some(dir.clone()),
            dir,
            name: String::new(),
        })
    }

    /// Notes the refused access in the journal, and returns the error for it.
    fn deny(&self, code: ErrorCode, what: &str) -> FsError {
        let kind: fn(String) -> Note = match self.clock {
            Some(_) => Note::Lacks,
            None => Note::Denied,
        };
        self.journal.lock().note(kind, what);
        code.into()
    }

    /// Refuses a change to a read-only node. `name` describes it in the journal.
    pub fn require_writable(&self, node: &Node, name: &str) -> FsResult<()> {
        if node.is_writable() {
            return Ok(());
        }
        let what = format!("a write to `{name}`: the tree is read-only, and only /tmp is writable");
        Err(self.deny(ErrorCode::ReadOnly, &what))
    }

    /// Refuses to add, remove or replace this name if its directory is read-only.
    fn require_changeable(&self, place: &Place) -> FsResult<()> {
        let is_guests_own = place.node.as_ref().is_none_or(|node| node.is_writable());
        if !(self.clock.is_some() && matches!(place.dir.zone, Zone::Tree(_)) && is_guests_own) {
            self.require_writable(&place.dir, &place.name)?;
        }
        self.touch(&place.dir, None);
        Ok(())
    }

    /// Records in the journal that a file of the tree was opened. Other nodes are ignored.
    pub fn note_opened(&self, node: &Node) {
        if let (Zone::Tree(path), Content::Fixed(_)) = (&node.zone, &node.content) {
            self.journal.lock().opened.insert(path.clone());
        }
    }

    /// Reads a whole file, by its path in the tree.
    pub fn read_tree_file(&self, path: &str) -> Result<Bytes, ReadError> {
        let place = self.locate(&self.top("tree"), path, true);
        let node = place.and_then(Place::existing);
        let node = node.map_err(|_| ReadError::NotFound(path.to_owned()))?;
        let Content::Fixed(file) = &node.content else {
            return Err(ReadError::IsDirectory(path.to_owned()));
        };
        self.note_opened(&node);
        Ok(file.content())
    }

    /// Checks that a new name may be made here, and charges the quota for it.
    fn reserve(&self, place: &Place, bytes: u64) -> FsResult<Arc<AtomicU64>> {
        if place.node.is_some() {
            return Err(ErrorCode::Exist.into());
        }
        self.require_changeable(place)?;
        let quota = &self.quota;
        if place.name.len() > MAX_NAME_BYTES {
            return Err(ErrorCode::NameTooLong.into());
        }
        let left = quota.load(Relaxed).checked_sub(NODE_BYTES + bytes);
        quota.store(left.ok_or_else(|| FsError::trap(Limit::Scratch))?, Relaxed);
        Ok(quota.clone())
    }

    /// Adds a node where there is none yet.
    pub fn create(&mut self, place: &Place, content: Content) -> FsResult<Arc<Node>> {
        let bytes = match &content {
            Content::Symlink(target) if target.len() > MAX_PATH_BYTES => {
                return Err(ErrorCode::NameTooLong.into());
            }
            Content::Symlink(target) => target.len(),
            _ => 0,
        };
        let quota = self.reserve(place, bytes as u64)?;
        let node = self.add(&place.dir, &place.name, content, Zone::Scratch(quota));
        self.touch(&node, None);
        Ok(node)
    }

    /// Opens a node, and creates or truncates it as `how` says. `writes` asks for write access.
    pub fn open(&mut self, place: &Place, how: OpenFlags, writes: bool) -> FsResult<Arc<Node>> {
        let node = match &place.node {
            Some(node) if !how.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE) => node.clone(),
            None if !how.contains(OpenFlags::CREATE) => return Err(ErrorCode::NoEntry.into()),
            _ => self.create(place, Content::Buffer(Mutex::default()))?,
        };
        let writes = writes || how.contains(OpenFlags::TRUNCATE);
        match node.content {
            Content::Symlink(_) => return Err(ErrorCode::Loop.into()),
            Content::Dir(_) if writes => return Err(ErrorCode::IsDirectory.into()),
            Content::Dir(_) => {}
            _ if how.contains(OpenFlags::DIRECTORY) => return Err(ErrorCode::NotDirectory.into()),
            _ if writes => {
                self.require_writable(&node, &place.name)?;
                self.touch(&node, None);
            }
            _ => {}
        }
        if how.contains(OpenFlags::TRUNCATE) {
            node.resize(0).map_err(FsError::trap)?;
        }
        self.note_opened(&node);
        Ok(node)
    }

    /// Makes a hard link to a file.
    pub fn link(&self, node: Arc<Node>, to: Place) -> FsResult<()> {
        if node.is_dir() {
            return Err(ErrorCode::NotPermitted.into());
        }
        self.reserve(&to, 0)?;
        to.dir.children()?.insert(to.name, node);
        Ok(())
    }

    /// Removes a file, or with `as_dir` an empty directory.
    pub fn remove(&self, place: &Place, as_dir: bool) -> FsResult<()> {
        let node = place.node.as_ref().ok_or(ErrorCode::NoEntry)?;
        self.require_changeable(place)?;
        if place.name.is_empty() {
            return Err(ErrorCode::Invalid.into());
        }
        if node.is_dir() && !as_dir {
            return Err(ErrorCode::IsDirectory.into());
        }
        if as_dir && !node.children()?.is_empty() {
            return Err(ErrorCode::NotEmpty.into());
        }
        place.dir.children()?.remove(&place.name);
        Ok(())
    }

    /// Moves a node, and replaces a file or an empty directory at `to`.
    pub fn rename(&self, from: Place, to: Place) -> FsResult<()> {
        let node = from.node.clone().ok_or(ErrorCode::NoEntry)?;
        self.require_changeable(&from)?;
        self.require_changeable(&to)?;
        if from.name.is_empty() || to.name.len() > MAX_NAME_BYTES || node.holds(&to.dir) {
            return Err(ErrorCode::Invalid.into());
        }
        match &to.node {
            Some(same) if Arc::ptr_eq(same, &node) => return Ok(()),
            Some(_) => self.remove(&to, node.is_dir())?,
            None => {}
        }
        from.dir.children()?.remove(&from.name);
        to.dir.children()?.insert(to.name, node);
        Ok(())
    }
}

/// The names in `path`, last first, so that `pop` gives them in order.
fn reversed_components(path: &str) -> Vec<String> {
    let names = path.rsplit('/').filter(|name| !name.is_empty());
    names.map(str::to_owned).collect()
}

pub fn empty_dir() -> Content {
    Content::Dir(Mutex::default())
}
