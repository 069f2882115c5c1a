//! Lays unpacked layers over one another, with hard links.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, ensure};

use super::super::open_dir;
use super::unpack::Allowance;

/// A file with this prefix removes the lower layers' file whose name follows it.
const REMOVES: &[u8] = b".wh.";
/// This file removes all that the lower layers have in its folder.
const REMOVES_ALL: &str = ".wh..wh..opq";
/// The files of a git repository that are kept. They say which files it tracks, and hold none.
const KEPT_OF_GIT: [&str; 1] = ["index"];

/// Adds the files of `layer` to `root`. Both are real folders, and no symlink in either is followed.
pub fn add_layer(layer: &Path, root: &Path, room: &mut Allowance) -> Result<()> {
    if layer.join(REMOVES_ALL).symlink_metadata().is_ok() {
        fs::remove_dir_all(root)?;
        fs::create_dir(root)?;
    }
    let is_history = layer.ends_with(".git");
    let mut entries = layer.read_dir()?.collect::<io::Result<Vec<_>>>()?;
    // A removal applies only to lower layers, so it comes first.
    entries.sort_by_key(|entry| !entry.file_name().as_bytes().starts_with(REMOVES));
    for entry in entries {
        let name = entry.file_name();
        if let Some(removed) = name.as_bytes().strip_prefix(REMOVES) {
            ensure!(
                !matches!(removed, b"" | b"." | b".."),
                "the removal {name:?} leaves its directory"
            );
            remove(&root.join(OsStr::from_bytes(removed)))?;
            continue;
        }
        if is_history && !KEPT_OF_GIT.iter().any(|kept| name == *kept) {
            continue;
        }
        let (meta, target) = (entry.metadata()?, root.join(name));
        room.take(if meta.is_file() { meta.len() } else { 0 })?;
        if !meta.is_dir() {
            remove(&target)?;
            fs::hard_link(entry.path(), target)?;
            continue;
        }
        if !target.symlink_metadata().is_ok_and(|old| old.is_dir()) {
            remove(&target)?;
            fs::create_dir(&target)?;
        }
        add_layer(&entry.path(), &target, room)?;
    }
    Ok(())
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(meta) if meta.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Writes `/etc/hosts`, which an image leaves to whatever runs it.
pub fn name_loopback(root: &Path) -> io::Result<()> {
    let root = open_dir(root)?;
    root.create_dir_all("etc")?;
    // Writing to the old file would change the layer that it is linked from.
    if root.symlink_metadata("etc/hosts").is_ok() {
        root.remove_file("etc/hosts")?;
    }
    root.write("etc/hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n")
}
