//! Packages, fetched once with the user's own installer and its settings.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{Runtimes, tool};
use crate::base::cache::Kind;
use crate::base::digest::Digest;
use crate::corpus::TreePath;
use crate::corpus::path::{file_name, is_within};
use crate::corpus::tree::Tree;
use crate::runner::trial::OracleError;

/// Wheels only, so that nothing fetched runs outside the sandbox.
const INSTALL: &str = "-m pip install --quiet --no-compile --no-input --disable-pip-version-check \
    --no-warn-conflicts --only-binary=:all:";
const PURE: &str = "--platform=any --implementation=py --abi=none --python-version=3.14";
/// Scripts hold the host's paths. pytest must stay the one that the runtime was made with.
const LEFT_OUT: [&str; 4] = ["bin", "pytest", "_pytest", "pluggy"];

/// The lines of a requirements file that name packages.
pub fn pins(file: &str) -> Vec<String> {
    let lines = file.lines().filter(|line| !line.starts_with('#'));
    lines.map(str::to_owned).collect()
}

pub fn install(requirements: &[String], target: &Path, pure: bool) -> Result<(), OracleError> {
    let mut pip = Command::new("python3");
    // `-m` looks in the working directory first, and the user's may be a corpus.
    pip.current_dir(target.parent().unwrap_or(target));
    pip.args(INSTALL.split(' ')).arg("--target").arg(target);
    pip.args(PURE.split(' ').filter(|_| pure))
        .args(requirements);
    let kind = if pure { " as pure Python wheels" } else { "" };
    tool::run(
        &mut pip,
        &format!("install {}{kind}", requirements.join(", ")),
    )
}

impl Runtimes {
    /// The installed files of these packages and of what they depend on.
    pub(super) fn packages(&self, requirements: &[String]) -> Result<Tree> {
        if requirements.is_empty() {
            return Ok(Tree::default());
        }
        self.fetched(requirements, |target| install(requirements, target, true))
    }

    /// What `fetch` leaves in a new directory, kept under the packages' names.
    pub(super) fn fetched(
        &self,
        names: &[String],
        fetch: impl FnOnce(&Path) -> Result<(), OracleError>,
    ) -> Result<Tree> {
        let key = Digest::of_parts(names);
        self.installed.get(key, || {
            let bytes = self.cache.get_or_make(Kind::Packages, key, || {
                let _busy = self.busy(&format!("installing {}", names.join(", ")));
                let scratch = tempfile::tempdir()?;
                let target = scratch.path().join("site");
                fetch(&target)?;
                Ok(postcard::to_stdvec(&Tree::read_path(&target)?)?)
            })?;
            Ok(postcard::from_bytes(&bytes)?)
        })
    }

    /// What a case's `requirements` add to the runtime.
    pub fn site(&self, requirements: &[String]) -> Result<Tree> {
        let mut site = self.packages(requirements)?;
        let unwanted = |path: &&TreePath| {
            LEFT_OUT.iter().any(|dir| is_within(path, dir)) || file_name(path) == "RECORD"
        };
        for path in site.clone().paths().filter(unwanted) {
            site.remove(path);
        }
        Ok(site)
    }
}
