//! The temporary directory of one sandboxed program.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::scratch::{ScratchDir, TempDirError, temp_dir};

/// The working directory.
pub const WORK: &str = "work";
pub const HOME: &str = "home";
pub const TEMP: &str = "tmp";

/// Holds a program's working, home and temporary directories, and is removed when dropped. Its name
/// is random, so that its path reveals nothing about the case.
pub struct Workspace(ScratchDir);

impl Workspace {
    /// The directory in which all workspaces are made.
    pub fn parent() -> PathBuf {
        temp_dir()
    }

    pub fn new() -> anyhow::Result<Self> {
        let workspace = Self(ScratchDir::new()?);
        for name in [WORK, HOME, TEMP] {
            fs::create_dir(workspace.root().join(name)).map_err(TempDirError::new)?;
        }
        Ok(workspace)
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn work(&self) -> PathBuf {
        self.root().join(WORK)
    }

    pub fn home(&self) -> PathBuf {
        self.root().join(HOME)
    }

    /// Opens the workspace for reading what the program left. No symlink can lead out of the
    /// returned directory.
    pub fn open(&self) -> std::io::Result<cap_std::fs::Dir> {
        cap_std::fs::Dir::open_ambient_dir(self.root(), cap_std::ambient_authority())
    }
}
