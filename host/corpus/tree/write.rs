//! Writes a tree into a folder.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use rayon::prelude::*;
use rustix::fs::{AtFlags, CWD, OFlags, Timespec, Timestamps};

use super::{Entry, FILE_TIME, Mode, Tree};
use crate::base::MIB;
use crate::corpus::path::parents;

/// Larger files are written one at a time, so that memory does not grow with the processors.
const MAX_PARALLEL_BYTES: u64 = MIB;
/// Fewer files than this are not worth a thread.
const MIN_FILES_PER_THREAD: usize = 128;

const FIXED_TIME: Timespec = Timespec {
    tv_sec: FILE_TIME as i64,
    tv_nsec: 0,
};
const FIXED_TIMES: Timestamps = Timestamps {
    last_access: FIXED_TIME,
    last_modification: FIXED_TIME,
};

impl Tree {
    /// Writes the tree into the new directory `root`, with fixed file times.
    pub fn write(&self, root: &Path) -> io::Result<()> {
        fs::create_dir(root)?;
        let mut dirs = BTreeSet::new();
        let mut last_dir = "";
        for path in self.paths() {
            let dir = path.rsplit_once('/').map_or("", |(dir, _)| dir);
            if std::mem::replace(&mut last_dir, dir) == dir {
                continue;
            }
            for parent in parents(path).filter(|parent| dirs.insert(*parent)) {
                fs::create_dir(root.join(parent))?;
            }
        }
        let top = File::open(root)?;
        let (mut small, mut in_turn): (Vec<_>, Vec<_>) = self
            .iter()
            .partition(|(_, entry)| entry.size() <= MAX_PARALLEL_BYTES);
        if small.len() < 2 * MIN_FILES_PER_THREAD {
            in_turn.append(&mut small);
        } else {
            let files = small.par_iter().with_min_len(MIN_FILES_PER_THREAD);
            files.try_for_each(|(path, entry)| write_file(&top, path, entry))?;
        }
        for (path, entry) in in_turn {
            write_file(&top, path, entry)?;
        }
        dirs.iter()
            .try_for_each(|dir| set_fixed_file_time(&root.join(dir)))?;
        set_fixed_file_time(root)
    }
}

fn write_file(top: &File, path: &str, entry: &Entry) -> io::Result<()> {
    let content = entry.read()?;
    let permissions = match entry.mode() {
        Mode::File => 0o644,
        Mode::Executable => 0o755,
        Mode::Symlink => {
            rustix::fs::symlinkat(content.as_ref(), top, path)?;
            let flags = AtFlags::SYMLINK_NOFOLLOW;
            return Ok(rustix::fs::utimensat(top, path, &FIXED_TIMES, flags)?);
        }
    };
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::openat(top, path, flags, permissions.into())?);
    file.write_all(&content)?;
    Ok(rustix::fs::futimens(&file, &FIXED_TIMES)?)
}

pub fn set_fixed_file_time(path: &Path) -> io::Result<()> {
    let flags = AtFlags::SYMLINK_NOFOLLOW;
    Ok(rustix::fs::utimensat(CWD, path, &FIXED_TIMES, flags)?)
}
