//! Makes an environment on this machine, and lets a sandboxed program work in it.
//!
//! There are three steps. *Resolving* turns what a project asks for into pinned packages, once, for
//! the corpus. *Preparing* installs those packages into the cache, and is the last step that needs
//! the network. *Installing* runs the project's own install step on one tree, and keeps what it
//! adds as a layer.

pub mod conda;
mod copies;
mod default_registries;
mod editable;
mod for_guest;
mod go;
mod image;
mod installation;
mod interpreter;
mod layer;
mod node;
pub mod python;
mod registries;
mod resolve;
pub mod rust;
mod session;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Dir;

pub use self::for_guest::GuestEnvironment;
pub use self::installation::Installation;
pub(super) use self::interpreter::Interpreter;
use self::registries::Registries;
pub use self::resolve::Request;
use self::session::Session;
use super::toolchain::missing_toolchain;
use super::{RunError, RunResult, Runtimes};
use crate::base::cache::{Kind, remove_dir};
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::corpus::environment::{ENVIRONMENTS, Ecosystem, Environment};
use crate::corpus::tree::Tree;
use crate::runner::trial::OracleError;

/// Part of the key of each prepared environment and layer. Raise it when their layout changes.
const REVISION: u32 = 1;
/// In a prepared environment, the folder that tests and agents can read.
const PACKAGES: &str = "packages";

/// What differs between ecosystems. Each has a file of its own.
trait PackageManager: Sync {
    /// The registries that the user's own settings name.
    fn registries(&self, interpreter: &Interpreter) -> Registries;

    /// Pins the packages that `request` asks for, and returns the environment's files. The session
    /// starts in the project's folder.
    fn resolve(&self, session: &mut Session, request: &Request) -> RunResult<Tree>;

    /// Installs the pinned packages into `dir`. The session starts among the environment's files.
    fn prepare(
        &self,
        session: &mut Session,
        environment: &Environment,
        dir: &Path,
    ) -> RunResult<()>;

    /// Makes the packages usable in a workspace.
    fn enter(&self, entrance: &mut Entrance) -> std::io::Result<()>;

    /// A build that fills the compiler's cache with what does not depend on the project's source.
    fn warm_up(&self, _: &Prepared, _: &Tree, _: &Command) -> Option<WarmUp> {
        None
    }
}

/// conda and images have no resolver, and are prepared and entered in their own ways.
fn package_manager(ecosystem: Ecosystem) -> &'static dyn PackageManager {
    match ecosystem {
        Ecosystem::Python | Ecosystem::Conda | Ecosystem::Image => &python::Uv,
        Ecosystem::Node => &node::Npm,
        Ecosystem::Rust => &rust::Cargo,
        Ecosystem::Go => &go::Go,
    }
}

/// An environment whose packages are in the cache.
pub(super) struct Prepared {
    environment: Environment,
    /// For an image, this has only its digest as the version, and its root as the prefix.
    interpreter: Interpreter,
    dir: PathBuf,
}

/// A workspace that is being given an environment.
struct Entrance<'a> {
    prepared: &'a Prepared,
    /// The workspace's tree and home folder.
    tree: Dir,
    home: Dir,
    /// The tree and the home folder, as the program sees them.
    tree_path: PathBuf,
    home_path: PathBuf,
    /// Whether the program is the project's install step.
    is_installing: bool,
    variables: BTreeMap<String, String>,
    /// The folders that go first on `PATH`.
    programs: Vec<PathBuf>,
    /// The paths that were added to the tree.
    added: Vec<String>,
}

impl Entrance<'_> {
    fn enter(&mut self) -> std::io::Result<()> {
        self.set("EVALBOX_PROJECT_DIR", self.project_dir());
        match self.prepared.environment.spec.ecosystem {
            Ecosystem::Conda => conda::enter(self),
            Ecosystem::Image => image::enter(self),
            other => package_manager(other).enter(self),
        }
    }

    /// The folder in which a layer keeps what does not belong in the tree, as the program sees it.
    fn project_dir(&self) -> PathBuf {
        self.home_path.join(layer::PROJECT_DIR)
    }

    fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        let value = value.as_ref().display().to_string();
        self.variables.insert(name.to_owned(), value);
    }
}

/// A command whose result is shared by all trees that give the same `key`.
struct WarmUp {
    key: Digest,
    /// Holds none of the project's source.
    tree: Tree,
    command: Command,
}

impl Runtimes {
    /// Fetches an environment's packages. The inner error says why they cannot be had.
    pub fn prepare_environment(
        &self,
        environment: &Environment,
    ) -> anyhow::Result<Result<(), OracleError>> {
        super::split(self.prepared(environment).map(drop))
    }

    /// Installs the environment's packages into the cache, unless they are there.
    fn prepared(&self, environment: &Environment) -> RunResult<Arc<Prepared>> {
        self.environments.get(environment.digest(), || {
            let (interpreter, dir) = match environment.spec.ecosystem {
                Ecosystem::Conda => self.prepare_conda(environment)?,
                Ecosystem::Image => self.prepare_image(environment)?,
                _ => self.prepare_packages(environment)?,
            };
            Ok(Arc::new(Prepared {
                environment: environment.clone(),
                interpreter,
                dir,
            }))
        })
    }

    fn prepare_packages(&self, environment: &Environment) -> RunResult<(Interpreter, PathBuf)> {
        let spec = &environment.spec;
        let interpreter = self.interpreter(spec.ecosystem, &spec.version)?;
        let packages = (environment.files.digest(), spec.skip_install_scripts);
        let key = Digest::of_json(&(
            REVISION,
            &interpreter,
            packages,
            &spec.project,
            &spec.keep_below,
        ));
        let what = format!("{ENVIRONMENTS}/{}", environment.name);
        let dir = self.fetch_into_cache(key, &what, |dir| {
            let mut session = self.session(spec.ecosystem, &interpreter, &environment.files)?;
            std::fs::create_dir_all(dir.join(PACKAGES))?;
            session.runner.policy.writable.push(dir.to_owned());
            package_manager(spec.ecosystem).prepare(&mut session, environment, dir)
        })?;
        Ok((interpreter, dir))
    }

    /// The folder that `fetch` makes, with the network, under this key.
    ///
    /// Installers write their own path into what they install, so the folder cannot be made under
    /// another name. It counts only once an entry beside it says that it is whole.
    fn fetch_into_cache(
        &self,
        key: Digest,
        what: &str,
        fetch: impl FnOnce(&Path) -> RunResult<()>,
    ) -> RunResult<PathBuf> {
        let _lock = self.cache.lock(Kind::Environments, key)?;
        let entry = self.cache.root().canonicalize()?;
        let entry = entry.join(Kind::Environments.name()).join(key.to_string());
        let dir = entry.with_extension("files");
        if self.cache.get(Kind::Environments, key).is_some() && dir.is_dir() {
            return Ok(dir);
        }
        self.require_network(what)?;
        if entry.exists() {
            std::fs::remove_file(&entry)?;
        }
        let remove = || {
            if dir.exists() {
                remove_dir(&dir)
            } else {
                Ok(())
            }
        };
        remove()?;
        let _busy = self.show_busy(&format!("preparing {what}"));
        match fetch(&dir) {
            Ok(()) => self.cache.put(Kind::Environments, key, b"")?,
            Err(error) => {
                remove()?;
                return Err(match error {
                    RunError::Oracle(error) => {
                        missing_toolchain(format!("{what} cannot be prepared: {error}")).into()
                    }
                    harness => harness,
                });
            }
        }
        Ok(dir)
    }
}

/// Opens a folder that untrusted code wrote to, so that no symlink can lead out of it.
fn open_dir(path: &Path) -> std::io::Result<Dir> {
    Dir::open_ambient_dir(path, cap_std::ambient_authority())
}

/// The text of a file of an environment, as any editor may have saved it.
fn text_of(files: &Tree, name: &str) -> RunResult<String> {
    let Some(entry) = files.get(name) else {
        return Ok(String::new());
    };
    let text = crate::base::toml_file::as_text(entry.bytes().to_vec(), name.as_ref());
    text.map_err(|error| missing_toolchain(error).into())
}
