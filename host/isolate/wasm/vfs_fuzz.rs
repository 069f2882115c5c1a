//! The fuzz target for the virtual file system.

use std::collections::BTreeMap;
use std::sync::Arc;

use wasmtime_wasi::p2::bindings::filesystem::types::OpenFlags;
use wasmtime_wasi::p2::{FsError, FsResult};

use super::journal::Journal;
use super::vfs::{Content, Node, Vfs, empty_dir};
use crate::corpus::tree::{Entry, Mode, Tree};

const QUOTA: u64 = 8192;

/// Runs lines such as `write tmp/a 10` or `rename tmp/a tmp/b`, as a guest's calls would.
///
/// Whatever they do, nothing outside `/tmp` may change, and `/tmp` must keep to its quota.
pub fn run_script(input: &[u8]) {
    let mut tree = Tree::of(&[("a", "text"), ("dir/b", "more")]);
    for (path, target) in [("out", "../tmp"), ("root", "/"), ("loop", "loop")] {
        let link = Entry::new(Mode::Symlink, target);
        tree.insert_at(path, link).unwrap();
    }
    let mut vfs = Vfs::new(
        &tree,
        &Tree::of(&[("c", "site")]),
        QUOTA,
        Journal::new(1024),
    );
    let outside_tmp = |vfs: &Vfs| {
        let mut all = list(&vfs.root);
        all.retain(|path, _| !path.starts_with("/tmp/"));
        all
    };
    let before = outside_tmp(&vfs);
    for line in String::from_utf8_lossy(input).lines() {
        let mut words = line.split(' ');
        let [call, path, argument] = [(); 3].map(|()| words.next().unwrap_or_default());
        // A refusal is a right answer to most of these calls.
        let _ = apply(&mut vfs, call, path, argument);
    }
    assert_eq!(outside_tmp(&vfs), before);
    let by_inode: BTreeMap<_, _> = list(&vfs.top("tmp")).into_values().collect();
    let written = by_inode
        .iter()
        .filter(|(inode, _)| !before.values().any(|(old, _)| old == *inode));
    assert!(written.map(|(_, bytes)| bytes.len() as u64).sum::<u64>() <= QUOTA);
}

fn apply(vfs: &mut Vfs, call: &str, path: &str, argument: &str) -> FsResult<()> {
    let root = vfs.root.clone();
    let follow = matches!(call, "read" | "write" | "resize" | "truncate");
    let place = vfs.locate(&root, path, follow)?;
    let number: u64 = argument.parse().unwrap_or(0);
    match call {
        "read" => vfs
            .open(&place, OpenFlags::empty(), false)?
            .read(number, usize::MAX)
            .map(drop),
        "write" => vfs
            .open(&place, OpenFlags::CREATE, true)?
            .write(number, b"data")
            .map_err(FsError::trap),
        "resize" => vfs
            .open(&place, OpenFlags::CREATE, true)?
            .resize(number)
            .map_err(FsError::trap),
        "truncate" => vfs.open(&place, OpenFlags::TRUNCATE, false).map(drop),
        "mkdir" => vfs.create(&place, empty_dir()).map(drop),
        "symlink" => vfs
            .create(&place, Content::Symlink(argument.into()))
            .map(drop),
        "link" => vfs.link(place.existing()?, vfs.locate(&root, argument, false)?),
        "rename" => vfs.rename(place, vfs.locate(&root, argument, false)?),
        "unlink" => vfs.remove(&place, false),
        "rmdir" => vfs.remove(&place, true),
        _ => Ok(()),
    }
}

/// The inode and content of everything beneath `top`, by path. It would not end if folders formed a loop.
fn list(top: &Arc<Node>) -> BTreeMap<String, (u64, Vec<u8>)> {
    let mut found = BTreeMap::new();
    let mut pending = vec![(String::new(), top.clone())];
    while let Some((path, node)) = pending.pop() {
        if let Ok(children) = node.children() {
            let named = children
                .iter()
                .map(|(name, child)| (format!("{path}/{name}"), child.clone()));
            pending.extend(named);
        }
        let content = node.read(0, usize::MAX).unwrap_or_default();
        found.insert(path, (node.inode, content.to_vec()));
    }
    found
}
