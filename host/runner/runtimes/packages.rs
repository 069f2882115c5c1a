//! Fetches packages once, with the user's own installer and its settings.

use std::path::Path;

use anyhow::Result;

use super::{RunError, RunResult, Runtimes, tool};
use crate::base::cache::Kind;
use crate::base::digest::Digest;
use crate::base::scratch::ScratchDir;
use crate::corpus::path::{file_name, is_within};
use crate::corpus::tree::Tree;
use crate::runner::trial::OracleError;

/// Installs wheels only, so that no fetched code runs outside the sandbox.
const PIP_INSTALL: &str = "-m pip install --quiet --no-compile --no-input --disable-pip-version-check \
    --no-warn-conflicts --only-binary=:all:";
const PURE_WHEELS: &str = "--platform=any --implementation=py --abi=none --python-version=3.14";
/// Directories that a WebAssembly guest does not get. The scripts in `bin` hold paths of this
/// machine, and pytest must stay the version that the runtime was made with.
const LEFT_OUT: [&str; 4] = ["bin", "pytest", "_pytest", "pluggy"];

/// The lines of a requirements file that name packages.
pub fn pins(file: &str) -> Vec<String> {
    let lines = file.lines().filter(|line| !line.starts_with('#'));
    lines.map(str::to_owned).collect()
}

/// Which wheels pip may choose.
#[derive(Clone, Copy)]
pub enum Wheels {
    /// Only those without compiled code, which also run in WebAssembly.
    Pure,
    /// Any that run on this machine.
    Native,
}

/// Installs Python packages into the new directory `target`.
pub fn install(requirements: &[String], target: &Path, wheels: Wheels) -> Result<(), OracleError> {
    let mut pip = super::pip::python_with_pip();
    // `-m` looks in the working directory first, and the user's may be a corpus.
    pip.current_dir(target.parent().unwrap_or(target));
    // The user's settings about where packages go do not apply to `--target`, and would make it
    // fail. A variable also overrides pip's configuration files.
    for setting in ["PIP_REQUIRE_VIRTUALENV", "PIP_REQUIRE_VENV", "PIP_USER"] {
        pip.env(setting, "0");
    }
    pip.env_remove("PIP_PREFIX").env_remove("PIP_ROOT");
    pip.args(PIP_INSTALL.split(' ')).arg("--target").arg(target);
    let mut purpose = format!("install {}", requirements.join(", "));
    if let Wheels::Pure = wheels {
        pip.args(PURE_WHEELS.split(' '));
        purpose += " as pure Python wheels";
    }
    tool::run(pip.args(requirements), &purpose)
}

impl Runtimes {
    /// The installed files of these Python packages and of their dependencies.
    pub(super) fn python_packages(&self, requirements: &[String]) -> RunResult<Tree> {
        if requirements.is_empty() {
            return Ok(Tree::default());
        }
        self.fetch_cached(requirements, |target| {
            install(requirements, target, Wheels::Pure)
        })
    }

    /// The files that `fetch` puts in a new directory. They are cached under the packages' names.
    pub(super) fn fetch_cached(
        &self,
        names: &[String],
        fetch: impl FnOnce(&Path) -> Result<(), OracleError>,
    ) -> RunResult<Tree> {
        let key = Digest::of_parts(names);
        self.installed.get(key, || {
            // The cache passes on only errors of the harness, so the oracle's is kept here.
            let mut fetch_error = None;
            let bytes = self.cache.get_or_make(Kind::Packages, key, || {
                fetch_error = self.require_network(&names.join(", ")).err();
                anyhow::ensure!(fetch_error.is_none(), "the packages may not be fetched");
                let _busy = self.show_busy(&format!("installing {}", names.join(", ")));
                let scratch = ScratchDir::new()?;
                let target = scratch.path().join("site");
                fetch_error = fetch(&target).err();
                anyhow::ensure!(fetch_error.is_none(), "the packages could not be fetched");
                Ok(postcard::to_stdvec(&Tree::read_path(&target)?)?)
            });
            match fetch_error {
                Some(error) => Err(RunError::Oracle(error)),
                None => postcard::from_bytes(&bytes?).map_err(RunError::harness),
            }
        })
    }

    /// The files that a case's `requirements` add to the Python runtime.
    pub fn site(&self, requirements: &[String]) -> Result<Tree> {
        self.guest_site(requirements).map_err(RunError::into_anyhow)
    }

    /// [`Self::site`], with an error that tells a missing package from a failure of the harness.
    pub(super) fn guest_site(&self, requirements: &[String]) -> RunResult<Tree> {
        Ok(without(&self.python_packages(requirements)?, &LEFT_OUT))
    }

    /// The same for an oracle with a `command`. As natively, it has evalbox's pytest unless
    /// `requirements` name another.
    pub(super) fn guest_site_with_pytest(&self, requirements: &[String]) -> RunResult<Tree> {
        let site = self.with_pytest(self.python_packages(requirements)?)?;
        Ok(without(&site, &["bin"]))
    }
}

/// Installed files without these directories, and without the lists of files that name them.
fn without(installed: &Tree, dirs: &[&str]) -> Tree {
    let mut site = installed.clone();
    for path in installed.paths() {
        if dirs.iter().any(|dir| is_within(path, dir)) || file_name(path) == "RECORD" {
            site.remove(path);
        }
    }
    site
}
