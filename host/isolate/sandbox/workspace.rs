//! The directory that one sandboxed program has to itself.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::cache::remove_dir;

/// The working directory.
pub const WORK: &str = "work";
pub const HOME: &str = "home";
pub const TEMP: &str = "tmp";

/// Its name is random, so its path tells nothing of the case. Dropping it removes it.
pub struct Workspace(PathBuf);

impl Workspace {
    /// Where all workspaces are made.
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

    /// For reading what the program left: no symlink of its making leads out of this.
    pub fn open(&self) -> std::io::Result<cap_std::fs::Dir> {
        cap_std::fs::Dir::open_ambient_dir(&self.0, cap_std::ambient_authority())
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // Nothing more can be done about a directory that will not go.
        let _ = remove_dir(&self.0);
    }
}
