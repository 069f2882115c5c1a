//! The temporary directory of one sandboxed program.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::cache::remove_dir;

/// The working directory.
pub const WORK: &str = "work";
pub const HOME: &str = "home";
pub const TEMP: &str = "tmp";

/// Holds a program's working, home and temporary directories, and is removed when dropped. Its name
/// is random, so that its path reveals nothing about the case.
pub struct Workspace(PathBuf);

impl Workspace {
    /// The directory in which all workspaces are made.
    pub fn parent() -> PathBuf {
        let temp = std::env::temp_dir();
        temp.canonicalize().unwrap_or(temp)
    }

    pub fn new() -> Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let make = || {
            let mut builder = tempfile::Builder::new();
            builder.prefix("evalbox-").rand_bytes(12);
            builder.permissions(fs::Permissions::from_mode(0o700));
            let workspace = Self(builder.tempdir_in(Self::parent())?.keep());
            for name in [WORK, HOME, TEMP] {
                fs::create_dir(workspace.0.join(name))?;
            }
            std::io::Result::Ok(workspace)
        };
        make().context("cannot make a temporary directory")
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn work(&self) -> PathBuf {
        self.0.join(WORK)
    }

    pub fn home(&self) -> PathBuf {
        self.0.join(HOME)
    }

    /// Opens the workspace for reading what the program left. No symlink can lead out of the
    /// returned directory.
    pub fn open(&self) -> std::io::Result<cap_std::fs::Dir> {
        cap_std::fs::Dir::open_ambient_dir(&self.0, cap_std::ambient_authority())
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // Nothing more can be done about a directory that cannot be removed.
        let _ = remove_dir(&self.0);
    }
}
