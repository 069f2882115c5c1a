//! Finds out which files of a whole tree a program opens.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::corpus::path::parents;
use crate::corpus::tree::Tree;

const INTERVAL: Duration = Duration::from_millis(20);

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

    /// Runs `work`, and returns its result and the files of `tree` that were opened meanwhile. If the
    /// kernel lost count, that is all of them.
    pub fn during<T>(&self, tree: &Tree, work: impl FnOnce() -> T) -> (T, BTreeSet<String>) {
        // The kernel keeps only so many events, and listing a large tree gives more.
        let (running, ended) = mpsc::channel::<()>();
        let (result, opened) = std::thread::scope(|scope| {
            let reader = scope.spawn(move || {
                let mut opened = BTreeSet::new();
                loop {
                    let has_ended = ended.recv_timeout(INTERVAL) != Err(RecvTimeoutError::Timeout);
                    self.read_events(&mut opened)?;
                    if has_ended {
                        return Some(opened);
                    }
                }
            });
            let result = work();
            drop(running);
            (result, reader.join().expect("the reader does not panic"))
        });
        let is_opened = |path: &String| opened.as_ref().is_none_or(|it| it.contains(path));
        let paths = tree.paths().map(ToString::to_string);
        (result, paths.filter(is_opened).collect())
    }

    /// Returns `None` if events were lost.
    fn read_events(&self, opened: &mut BTreeSet<String>) -> Option<()> {
        let folders = self.folders.as_ref()?;
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                return None;
            }
            if let (Some(folder), Some(name)) = (folders.get(&event.wd()), event.file_name()) {
                opened.insert(format!("{folder}{}", name.to_string_lossy()));
            }
        }
        Some(())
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
        let ((), opened) = watch.during(&tree, || {
            assert_eq!(root.join("b").read_dir().unwrap().count(), 2);
            for path in ["a", "b/d"] {
                std::fs::read(root.join(path)).unwrap();
            }
        });
        assert_eq!(Vec::from_iter(opened), ["a", "b/d"]);
    }
}
