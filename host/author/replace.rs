//! Edits a directory in one step, so that a full disk or a kill leaves it wholly old or wholly new.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::base::cache::remove_dir;

/// The only edit that is under way among a directory and its siblings.
pub(super) struct Replacement {
    dir: PathBuf,
    /// Where the edit is prepared. A corpus ignores a name that starts with a dot.
    draft: PathBuf,
    /// Where the old directory waits, on a file system that cannot exchange two names.
    aside: PathBuf,
    parent: File,
}

impl Replacement {
    /// Waits for any other edit, and clears up after one that was killed.
    pub fn begin(dir: &Path) -> io::Result<Self> {
        let name = dir.file_name().unwrap_or_default().to_string_lossy();
        let this = Self {
            dir: dir.to_owned(),
            draft: dir.with_file_name(format!(".{name}.saving")),
            aside: dir.with_file_name(format!(".{name}.old")),
            parent: File::open(dir.parent().unwrap_or(dir))?,
        };
        // Some network file systems cannot lock a directory. A lone edit is still safe on them.
        if let Err(error) = this.parent.lock() {
            tracing::debug!(%error, "cannot lock the directory");
        }
        if this.aside.exists() && !dir.exists() {
            fs::rename(&this.aside, dir)?;
        }
        this.clear()?;
        Ok(this)
    }

    /// Applies `edit` to a copy of the directory, and puts the copy in its place.
    ///
    /// The copy shares its files with the original, so `edit` must replace them, not write to them.
    pub fn commit(&self, edit: impl Fn(&Path) -> Result<()>) -> Result<()> {
        link_tree(&self.dir, &self.draft)?;
        edit(&self.draft)?;
        match self.exchange() {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                fs::rename(&self.dir, &self.aside)?;
                if let Err(error) = fs::rename(&self.draft, &self.dir) {
                    fs::rename(&self.aside, &self.dir)?;
                    return Err(error.into());
                }
            }
            Err(error) => return Err(error.into()),
            // The edit is now made. A shell may be standing in the original directory, so that is
            // edited too and put back, if it can be.
            Ok(()) => {
                if let Err(error) = edit(&self.draft).and_then(|()| Ok(self.exchange()?)) {
                    tracing::debug!(%error, "the copy stays in place of the original");
                }
            }
        }
        Ok(self.parent.sync_all()?)
    }

    fn exchange(&self) -> Result<(), Errno> {
        renameat_with(CWD, &self.draft, CWD, &self.dir, RenameFlags::EXCHANGE)
    }

    fn clear(&self) -> io::Result<()> {
        for path in [&self.draft, &self.aside] {
            if path.exists() && self.dir.exists() {
                remove_dir(path)?;
            }
        }
        Ok(())
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        // The next edit removes whatever this cannot.
        let _ = self.clear();
    }
}

/// Copies a directory with hard links where it can, which take no space.
fn link_tree(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir(&target)?;
            fs::set_permissions(&target, fs::metadata(entry.path())?.permissions())?;
        } else if entry.file_type().is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(entry.path())?, target)?;
        } else if let Err(error) = fs::hard_link(entry.path(), &target) {
            anyhow::ensure!(entry.file_type().is_file(), error);
            fs::copy(entry.path(), &target)?;
            File::open(target)?.sync_data()?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    fn case() -> (tempfile::TempDir, PathBuf) {
        let temp = tempfile::tempdir().unwrap();
        let dir = temp.path().join("case");
        fs::create_dir(&dir).unwrap();
        fs::write(dir.join("old"), "text").unwrap();
        (temp, dir)
    }

    fn rename(dir: &Path) -> Result<()> {
        Ok(fs::rename(dir.join("old"), dir.join("new"))?)
    }

    #[test]
    fn an_edit_that_fails_part_way_changes_nothing() {
        let (temp, dir) = case();
        let failing = |dir: &Path| rename(dir).and(Err(anyhow::anyhow!("full")));
        let error = Replacement::begin(&dir).unwrap().commit(failing);
        assert_eq!(error.unwrap_err().to_string(), "full");
        assert!(dir.join("old").exists() && !dir.join("new").exists());
        assert_eq!(temp.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn an_edit_recovers_from_a_killed_one_and_keeps_the_same_directory() {
        let (temp, dir) = case();
        let inode = dir.metadata().unwrap().ino();
        fs::rename(&dir, temp.path().join(".case.old")).unwrap();
        fs::create_dir_all(temp.path().join(".case.saving/half")).unwrap();
        Replacement::begin(&dir).unwrap().commit(rename).unwrap();
        assert_eq!(fs::read(dir.join("new")).unwrap(), b"text");
        assert_eq!(dir.read_dir().unwrap().count(), 1);
        assert_eq!(dir.metadata().unwrap().ino(), inode);
        assert_eq!(temp.path().read_dir().unwrap().count(), 1);
    }
}
