//! Unpacks one layer's archive, which may come from anyone, into a folder of its own.

use std::fs::Permissions;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use cap_std::fs::Dir;
use tar::EntryType;

use super::super::open_dir;
use crate::base::MIB;

/// The least that an entry counts as, so that their number is limited too.
const MIN_ENTRY_BYTES: u64 = 1024;
const MAX_DEPTH: usize = 128;

/// How much of the limit on an image's size is left.
#[derive(Clone)]
pub struct Allowance {
    limit: u64,
    used: u64,
}

impl Allowance {
    pub fn new(limit: u64) -> Self {
        Self { limit, used: 0 }
    }

    pub fn take(&mut self, bytes: u64) -> Result<()> {
        self.used = self.used.saturating_add(bytes.max(MIN_ENTRY_BYTES));
        ensure!(
            self.used <= self.limit,
            "the image is larger than the limit of {} MiB; \
             `max_image_mib` under `[environments]` in evalbox.toml raises it",
            self.limit / MIB
        );
        Ok(())
    }
}

/// Files that mark a removal are unpacked like any other. Devices and owners are left out.
pub fn unpack(archive: impl Read, root: &Path, mut room: Allowance) -> Result<()> {
    let root = open_dir(root)?;
    // Long names are read into memory, and count against no entry's size.
    let mut archive = tar::Archive::new(archive.take(room.limit.saturating_mul(2)));
    for entry in archive.entries()? {
        let mut entry = entry?;
        room.take(entry.size())?;
        let written = entry.path()?.into_owned();
        let path = within_root(Path::new(""), &written);
        let path = path.with_context(|| format!("the path {written:?} leaves the root"))?;
        ensure!(
            path.components().count() <= MAX_DEPTH,
            "it has a path that is deeper than the limit of {MAX_DEPTH}"
        );
        if let Some(folder) = path.parent() {
            let added = add_entry(&root, folder, &path, &mut entry);
            added.with_context(|| format!("cannot unpack {written:?}"))?;
        }
    }
    Ok(())
}

/// `root` itself refuses any path that passes through a symlink to somewhere outside it.
fn add_entry(
    root: &Dir,
    folder: &Path,
    path: &Path,
    entry: &mut tar::Entry<impl Read>,
) -> Result<()> {
    let kind = entry.header().entry_type();
    root.create_dir_all(Path::new(".").join(folder))?;
    match root.symlink_metadata(path) {
        Ok(old) if old.is_dir() && kind.is_dir() => return Ok(()),
        Ok(old) if old.is_dir() => root.remove_dir_all(path)?,
        Ok(_) => root.remove_file(path)?,
        Err(_) => {}
    }
    let target = entry.link_name()?.unwrap_or_default().into_owned();
    let leaves_root = || format!("its link to {target:?} leaves the root");
    match kind {
        EntryType::Directory => root.create_dir(path)?,
        EntryType::Symlink => {
            within_root(folder, &target).with_context(leaves_root)?;
            root.symlink_contents(&target, path)?;
        }
        EntryType::Link => {
            let original = within_root(Path::new(""), &target).with_context(leaves_root)?;
            root.hard_link(original, root, path)?;
        }
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            let mut file = root.create(path)?.into_std();
            io::copy(entry, &mut file)?;
            let mode = entry.header().mode()? & 0o755 | 0o600;
            file.set_permissions(Permissions::from_mode(mode))?;
            // Python trusts its bytecode only while the source has the same time.
            let time = UNIX_EPOCH.checked_add(Duration::from_secs(entry.header().mtime()?));
            file.set_modified(time.unwrap_or(UNIX_EPOCH))?;
        }
        _ => {}
    }
    Ok(())
}

/// Where `path` leads from `folder`, or `None` if that is above the root. In an image, `/` is the root.
fn within_root(folder: &Path, path: &Path) -> Option<PathBuf> {
    let mut reached = folder.to_owned();
    for part in path.components() {
        match part {
            Component::Normal(name) => reached.push(name),
            Component::ParentDir => reached.pop().then_some(())?,
            Component::RootDir | Component::Prefix(_) => reached.clear(),
            Component::CurDir => {}
        }
    }
    Some(reached)
}
