//! Tells which files of a written tree nobody has touched since, without reading them.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, statat};

use crate::corpus::tree::{Tree, set_fixed_file_time};

/// What the file system says of one file.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    pub device: u64,
    pub inode: u64,
    /// Its user and group.
    pub owner: (u32, u32),
    /// When it was last written, renamed or given other times or permissions, in seconds and
    /// nanoseconds. No program can set this time back.
    pub changed: (i64, i64),
    size: i64,
    /// On tmpfs a write through a memory map may change no time, but making the map changes this.
    accessed: i64,
}

impl Stamp {
    #[allow(
        clippy::unnecessary_cast,
        reason = "the fields' types vary by processor"
    )]
    fn of(dir: impl AsFd, path: impl rustix::path::Arg) -> io::Result<Self> {
        let stat = statat(dir, path, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(Self {
            device: stat.st_dev as u64,
            inode: stat.st_ino as u64,
            owner: (stat.st_uid, stat.st_gid),
            changed: (stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            size: stat.st_size as i64,
            accessed: stat.st_atime as i64,
        })
    }
}

/// The stamp of each file of a tree, as it was written.
pub(super) struct Stamps {
    /// In the order of the tree's paths.
    stamps: Vec<Stamp>,
    places: HashMap<String, usize>,
    /// The file system's time when the stamps were taken. Its clock is coarse, so a file that was
    /// changed at this same time could be changed again without showing it.
    taken: (i64, i64),
}

impl Stamps {
    /// `tree` has been written to `root`. `other` is any other file on that file system, whose times
    /// are set so as to read the clock.
    pub fn take(root: &Path, tree: &Tree, other: &Path) -> io::Result<Self> {
        let dir = File::open(root)?;
        let mut stamps = Vec::new();
        let mut places = HashMap::with_capacity(tree.paths().size_hint().0);
        for path in tree.paths() {
            places.insert(path.as_str().to_owned(), stamps.len());
            stamps.push(Stamp::of(&dir, path.as_str())?);
        }
        set_fixed_file_time(other)?;
        let taken = Stamp::of(CWD, other)?.changed;
        Ok(Self {
            stamps,
            places,
            taken,
        })
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Stamp> {
        self.stamps.iter()
    }

    /// If the file `name` in `dir` is surely still the tree's file at `path`, returns its place in
    /// the order of the tree's paths.
    pub fn untouched(&self, dir: impl AsFd, name: &str, path: &str) -> Option<usize> {
        let place = *self.places.get(path)?;
        let written = self.stamps[place];
        (written.changed < self.taken && Stamp::of(dir, name).ok()? == written).then_some(place)
    }
}
