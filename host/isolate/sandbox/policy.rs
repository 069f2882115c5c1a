//! What a sandboxed program may see, whichever enforcer holds it to that.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use super::Resources;
use super::workspace::{HOME, TEMP, Workspace};
use crate::base::error::InputError;
use crate::isolate::proxy;
use crate::isolate::proxy::{Gateway, HostPattern};

const SYSTEM_DIRS: [&str; 7] = [
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
];
const ETC: [&str; 15] = [
    "alternatives",
    "ca-certificates",
    "group",
    "hosts",
    "ld.so.cache",
    "localtime",
    "nsswitch.conf",
    "os-release",
    "passwd",
    "pki/ca-trust",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssl/certs",
    "ssl/openssl.cnf",
];
/// Debian keeps parts of these runtimes in `/etc`, under versioned names.
const ETC_PREFIXES: [&str; 2] = ["java-", "python3"];
const SEARCH_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// Those of the listed system paths that this machine has.
pub static SYSTEM: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let etc = Path::new("/etc");
    let listed = SYSTEM_DIRS
        .iter()
        .map(PathBuf::from)
        .chain(ETC.map(|name| etc.join(name)));
    let versioned = etc
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| {
            let name = entry.file_name();
            ETC_PREFIXES
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
        });
    let all = listed.chain(versioned.map(|entry| entry.path()));
    all.filter(|path| path.exists()).collect()
});

#[derive(Debug, Clone)]
pub struct Exposed {
    /// Absolute, as the user wrote it.
    pub given: PathBuf,
    /// With no symlinks.
    pub real: PathBuf,
}

/// Starts from nothing but the system paths and the program's own workspace.
#[derive(Clone, Default)]
pub struct Policy {
    /// Read-only.
    pub exposed: Vec<Exposed>,
    pub env: BTreeMap<String, String>,
    /// Reachable through the proxy.
    pub hosts: Vec<HostPattern>,
    /// A model API, reachable through the proxy.
    pub gateway: Option<Arc<Gateway>>,
    pub resources: Resources,
    pub work_is_writable: bool,
    /// Allows Unix sockets where the enforcer can keep the machine's own out of reach.
    /// One inside an exposed directory is then reachable.
    pub unix_sockets: bool,
}

/// What no grant may reveal.
#[derive(Debug, Clone, Default)]
pub struct HiddenPaths {
    /// Real paths, each with what it is.
    pub places: Vec<(&'static str, PathBuf)>,
    /// Files that the probe tries to read.
    pub files: Vec<PathBuf>,
}

impl HiddenPaths {
    /// A corpus, the history of each repository that holds it, and the cache.
    pub fn around(corpus: &Path, cache: &Path) -> Self {
        let mut secrets = Self::default();
        secrets.add("the corpus", corpus);
        secrets.add("the cache", cache);
        for dir in corpus.ancestors() {
            for name in [".git", ".hg", ".svn", ".jj"] {
                let history = history(&dir.join(name)).canonicalize();
                secrets
                    .places
                    .extend(history.map(|real| ("the corpus's repository", real)));
            }
        }
        secrets
    }

    /// Has the probe try each place, and these files too.
    pub fn probing(mut self, files: impl IntoIterator<Item = PathBuf>) -> Self {
        self.files = self
            .places
            .iter()
            .map(|(_, path)| path.clone())
            .chain(files)
            .collect();
        self
    }

    /// The place need not exist yet.
    pub fn add(&mut self, what: &'static str, path: &Path) {
        self.places.push((what, real_path(path)));
    }
}

/// Resolves the symlinks in as much of `path` as exists.
pub fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or(path.to_owned());
    let resolve = |start: &Path| {
        Some(
            start
                .canonicalize()
                .ok()?
                .join(path.strip_prefix(start).ok()?),
        )
    };
    path.ancestors()
        .find_map(resolve)
        .unwrap_or(path.clone())
        .components()
        .collect()
}

/// In a git worktree or submodule, `.git` is a file that says where the history is.
fn history(marker: &Path) -> PathBuf {
    let pointer = |file: &Path, prefix: &str| {
        let text = std::fs::read_to_string(file).ok()?;
        Some(file.parent()?.join(text.strip_prefix(prefix)?.trim()))
    };
    let dir = pointer(marker, "gitdir:").unwrap_or(marker.to_owned());
    pointer(&dir.join("commondir"), "").unwrap_or(dir)
}

impl Policy {
    pub fn expose(&mut self, path: &Path) -> Result<(), InputError> {
        let fail = |error| InputError::in_file(path, format!("cannot be exposed: {error}"));
        let real = path.canonicalize().map_err(fail)?;
        let given = std::path::absolute(path).map_err(fail)?;
        let climbs = given
            .components()
            .any(|part| part == std::path::Component::ParentDir);
        let given = if climbs {
            real.clone()
        } else {
            given.components().collect()
        };
        self.exposed.push(Exposed { given, real });
        Ok(())
    }

    pub fn has_proxy(&self) -> bool {
        !self.hosts.is_empty() || self.gateway.is_some()
    }

    /// Whether the program can find this path, as it is written.
    pub fn shows(&self, path: &Path) -> bool {
        let exposed = self
            .exposed
            .iter()
            .flat_map(|path| [&path.real, &path.given]);
        SYSTEM
            .iter()
            .chain(exposed)
            .any(|shown| path.starts_with(shown))
    }

    pub fn exposes(&self, real: &Path) -> bool {
        self.exposed.iter().any(|path| real.starts_with(&path.real))
    }

    /// Refuses a grant that holds a secret place, or lies inside one.
    pub fn check(&self, secrets: &HiddenPaths) -> Result<(), InputError> {
        let system = SYSTEM.iter().filter_map(|path| path.canonicalize().ok());
        let granted = self.exposed.iter().map(|path| path.real.clone());
        let machine = ["/proc", "/sys", "/dev"]
            .map(|path| ("the machine's processes or devices", path.into()));
        for grant in granted.chain(system) {
            let overlaps = |place: &Path| place.starts_with(&grant) || grant.starts_with(place);
            let mut places = secrets.places.iter().chain(&machine);
            let revealed = places.find(|(_, place)| overlaps(place)).cloned();
            let temp = Workspace::parent();
            let others = temp
                .starts_with(&grant)
                .then_some(("other attempts' files", temp));
            if let Some((what, place)) = revealed.or(others) {
                let (grant, place) = (grant.display(), place.display());
                let message =
                    format!("the sandbox would see {grant}, which reveals {what} ({place})");
                return Err(
                    InputError::new(message).hint("expose a narrower path, or move one of the two")
                );
            }
        }
        Ok(())
    }

    /// The whole environment of a program that sees its workspace at `view`.
    pub fn environment(&self, view: &Path) -> BTreeMap<String, String> {
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let users = std::env::var_os("PATH").unwrap_or_default();
        let bins = self.exposed.iter().map(|path| path.real.join("bin"));
        let dirs = std::env::split_paths(&users)
            .filter(|dir| dir.is_absolute())
            .chain(bins);
        let dirs = dirs
            .filter_map(|dir| dir.canonicalize().ok())
            .filter(|dir| self.exposes(dir));
        let search: Vec<String> = dirs
            .map(text)
            .chain(SEARCH_PATH.map(String::from))
            .collect();
        let mut env = BTreeMap::from([
            ("PATH".to_owned(), search.join(":")),
            ("HOME".to_owned(), text(view.join(HOME))),
            ("TMPDIR".to_owned(), text(view.join(TEMP))),
            ("LANG".to_owned(), "C.UTF-8".to_owned()),
        ]);
        env.extend(self.env.clone());
        if self.has_proxy() {
            env.extend(proxy::environment());
        }
        env.extend(
            self.gateway
                .iter()
                .flat_map(|gateway| gateway.environment()),
        );
        env
    }
}
