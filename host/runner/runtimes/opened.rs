//! Finds out which files of a whole tree a program opens.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::corpus::path::parents;
use crate::corpus::tree::Tree;

pub struct OpenedFiles {
    inotify: OwnedFd,
    /// Each folder's path with its final slash, by its watch descriptor. It is `None` if the kernel
    /// would not watch them all.
    folders: Option<BTreeMap<i32, String>>,
}

impl OpenedFiles {
    /// Starts watching `tree`, which has been written to `root`.
    pub fn watch(root: &Path, tree: &Tree) -> io::Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let folders = tree.paths().flat_map(|path| parents(path));
        let folders = BTreeSet::from_iter(folders.map(|folder| format!("{folder}/")));
        let watch = |folder: String| {
            let watch = inotify::add_watch(&inotify, root.join(&folder), WatchFlags::OPEN);
            Some((watch.ok()?, folder))
        };
        let folders = folders
            .into_iter()
            .chain([String::new()])
            .map(watch)
            .collect();
        Ok(Self { inotify, folders })
    }

    /// The files of `tree` that were opened. If the kernel lost count, that is all of them.
    pub fn opened(&self, tree: &Tree) -> BTreeSet<String> {
        let Some(mut opened) = self.read_events() else {
            return tree.paths().map(ToString::to_string).collect();
        };
        opened.retain(|path| tree.get(path).is_some());
        opened
    }

    fn read_events(&self) -> Option<BTreeSet<String>> {
        let folders = self.folders.as_ref()?;
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        let mut opened = BTreeSet::new();
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                return None;
            }
            if let (Some(folder), Some(name)) = (folders.get(&event.wd()), event.file_name()) {
                opened.insert(format!("{folder}{}", name.to_string_lossy()));
            }
        }
        Some(opened)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_counts_if_it_is_read_and_not_if_it_is_only_listed() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().join("tree");
        let tree = Tree::of(&[("a", "1"), ("b/c", "2"), ("b/d", "3")]);
        tree.write(&root).unwrap();
        let watch = OpenedFiles::watch(&root, &tree).unwrap();
        assert_eq!(root.join("b").read_dir().unwrap().count(), 2);
        for path in ["a", "b/d"] {
            std::fs::read(root.join(path)).unwrap();
        }
        assert_eq!(Vec::from_iter(watch.opened(&tree)), ["a", "b/d"]);
    }
}
