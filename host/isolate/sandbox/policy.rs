//! What a sandboxed program may see and reach, under either enforcer.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::system::{LANDLOCK_PATHS, SYSTEM_PATHS};
use super::workspace::{HOME, TEMP, Workspace};
use super::{HiddenPaths, Resources};
use crate::base::error::InputError;
use crate::isolate::proxy;
use crate::isolate::proxy::{Gateway, HostPattern};

const SEARCH_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// A file or directory that the user lets the program read.
#[derive(Debug, Clone)]
pub struct Exposed {
    /// The path as the user wrote it, made absolute.
    pub given: PathBuf,
    /// The path with its symlinks resolved.
    pub real: PathBuf,
}

/// What a program is granted. The default is only the system's paths and its own workspace.
#[derive(Clone, Default)]
pub struct Policy {
    /// Further paths that it may read.
    pub exposed: Vec<Exposed>,
    /// Real paths that it cannot read, though they lie within one that it can.
    pub masked: Vec<PathBuf>,
    /// Real paths of folders outside its workspace that it may write to.
    pub writable: Vec<PathBuf>,
    /// The real path of an unpacked image, which it sees in place of the system's paths.
    pub image: Option<PathBuf>,
    /// A folder of its working directory, and a second path at which it sees that.
    pub alias: Option<(&'static str, PathBuf)>,
    /// The folders that go first on its `PATH`.
    pub programs: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// The hosts that it may reach through the proxy.
    pub hosts: Vec<HostPattern>,
    /// A model API that it may reach through the proxy.
    pub gateway: Option<Arc<Gateway>>,
    pub resources: Resources,
    pub work_is_writable: bool,
    /// Allows Unix sockets, if the enforcer can keep the machine's own sockets out of reach. A
    /// socket inside an exposed directory can then be reached.
    pub unix_sockets: bool,
}

impl Policy {
    /// Lets the program read `path`, which must exist.
    pub fn expose(&mut self, path: &Path) -> Result<(), InputError> {
        let fail = |error| InputError::in_file(path, format!("cannot be exposed: {error}"));
        let real = path.canonicalize().map_err(fail)?;
        let given = std::path::absolute(path).map_err(fail)?;
        // A path with `..` passes through directories that the sandbox may not have.
        let given = if given.components().any(|part| part == Component::ParentDir) {
            real.clone()
        } else {
            given.components().collect()
        };
        self.exposed.push(Exposed { given, real });
        Ok(())
    }

    /// Whether only an enforcer that mounts folders can apply it.
    pub(super) fn needs_mounts(&self) -> bool {
        self.image.is_some() || self.alias.is_some()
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
        let mut visible = SYSTEM_PATHS.iter().chain(exposed);
        visible.any(|dir| path.starts_with(dir))
    }

    /// Whether this resolved path is within one that the user exposed.
    pub fn exposes(&self, real: &Path) -> bool {
        self.exposed.iter().any(|path| real.starts_with(&path.real))
    }

    /// Refuses a policy under which the program could read something that must stay hidden.
    pub fn check(&self, hidden: &HiddenPaths) -> Result<(), InputError> {
        let exposed = self.exposed.iter().map(|path| path.real.clone());
        let system = SYSTEM_PATHS
            .iter()
            .chain(LANDLOCK_PATHS.iter())
            .filter_map(|path| path.canonicalize().ok());
        for grant in exposed.chain(system) {
            if let Some((description, place)) = revealed_by(&grant, hidden) {
                let message = format!(
                    "the sandbox would see {}, which reveals {description} ({})",
                    grant.display(),
                    place.display()
                );
                let hint = "expose a narrower path, or move one of the two";
                return Err(InputError::new(message).hint(hint));
            }
        }
        Ok(())
    }

    /// The whole environment of a program that sees its workspace at `view`.
    pub fn environment(&self, view: &Path) -> BTreeMap<String, String> {
        let in_workspace = |name| view.join(name).to_string_lossy().into_owned();
        let mut env = BTreeMap::from([
            ("PATH".to_owned(), self.search_path()),
            ("HOME".to_owned(), in_workspace(HOME)),
            ("TMPDIR".to_owned(), in_workspace(TEMP)),
            ("LANG".to_owned(), "C.UTF-8".to_owned()),
        ]);
        env.extend(self.env.clone());
        let search_path = env.entry("PATH".to_owned()).or_default();
        for dir in self.programs.iter().rev() {
            search_path.insert_str(0, &format!("{}:", dir.display()));
        }
        if self.has_proxy() {
            env.extend(proxy::environment(&self.hosts));
        }
        if let Some(gateway) = &self.gateway {
            env.extend(gateway.environment());
        }
        env
    }

    /// The program's `PATH`: the exposed directories of the user's own `PATH`, then the `bin` of
    /// each exposed path, then the system's directories.
    fn search_path(&self) -> String {
        let users_path = std::env::var_os("PATH").unwrap_or_default();
        let users_dirs = std::env::split_paths(&users_path).filter(|dir| dir.is_absolute());
        let exposed_bins = self.exposed.iter().map(|path| path.real.join("bin"));
        let dirs: Vec<String> = users_dirs
            .chain(exposed_bins)
            .filter_map(|dir| dir.canonicalize().ok())
            .filter(|dir| self.exposes(dir))
            .map(|dir| dir.to_string_lossy().into_owned())
            .chain(SEARCH_PATH.map(String::from))
            .collect();
        dirs.join(":")
    }
}

/// The first hidden place that `grant` holds or lies within, and its description.
fn revealed_by(grant: &Path, hidden: &HiddenPaths) -> Option<(&'static str, PathBuf)> {
    let machine =
        ["/proc", "/sys", "/dev"].map(|path| ("the machine's processes or devices", path.into()));
    for (description, place) in hidden.places.iter().chain(&machine) {
        if place.starts_with(grant) || grant.starts_with(place) {
            return Some((description, place.clone()));
        }
    }
    // A grant may lie within the temporary directory, but must not hold all the workspaces.
    let workspaces = Workspace::parent();
    workspaces
        .starts_with(grant)
        .then_some(("other attempts' files", workspaces))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    /// A directory with a corpus, a tool, and a symlink to each.
    fn layout() -> (tempfile::TempDir, PathBuf) {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        for dir in ["corpus/cases", "corpus-tools", "tool/bin"] {
            fs::create_dir_all(root.join(dir)).unwrap();
        }
        symlink("corpus", root.join("to-corpus")).unwrap();
        symlink("tool", root.join("to-tool")).unwrap();
        (temp, root)
    }

    fn exposing(path: &Path) -> Policy {
        let mut policy = Policy::default();
        policy.expose(path).unwrap();
        policy
    }

    #[test]
    fn a_grant_must_not_hold_a_hidden_path_or_lie_within_one() {
        let (_temp, root) = layout();
        let mut hidden = HiddenPaths::default();
        hidden.add("the corpus", &root.join("corpus"));
        for path in [".", "corpus", "corpus/cases", "to-corpus", "tool/../corpus"] {
            let error = exposing(&root.join(path)).check(&hidden).unwrap_err();
            assert!(error.message.contains("reveals the corpus"), "{error}");
        }
        for path in ["tool", "corpus-tools"] {
            exposing(&root.join(path)).check(&hidden).unwrap();
        }
    }

    #[test]
    fn devices_and_other_workspaces_are_always_hidden() {
        let revealed = |grant: &Path| revealed_by(grant, &HiddenPaths::default()).unwrap().0;
        assert_eq!(
            revealed(Path::new("/dev/pts")),
            "the machine's processes or devices"
        );
        assert_eq!(revealed(&Workspace::parent()), "other attempts' files");
    }

    #[test]
    fn a_corpus_within_a_system_path_is_refused() {
        let mut hidden = HiddenPaths::default();
        hidden.add("the corpus", Path::new("/usr/share/a-corpus"));
        let error = Policy::default().check(&hidden).unwrap_err();
        assert!(error.message.contains("would see /usr,"), "{error}");
    }

    #[test]
    fn an_exposed_symlink_shows_under_both_of_its_names() {
        let (_temp, root) = layout();
        let mut policy = exposing(&root.join("to-tool"));
        for (path, is_shown, is_exposed) in [
            ("tool/bin", true, true),
            ("to-tool/bin", true, false),
            ("corpus", false, false),
            ("/usr/bin", true, false),
        ] {
            assert_eq!(policy.shows(&root.join(path)), is_shown, "{path}");
            assert_eq!(policy.exposes(&root.join(path)), is_exposed, "{path}");
        }
        let error = policy.expose(&root.join("missing")).unwrap_err();
        assert!(error.message.starts_with("cannot be exposed"), "{error}");
    }

    #[test]
    fn the_environment_holds_only_what_is_granted() {
        let (_temp, root) = layout();
        let mut policy = exposing(&root.join("tool"));
        policy.env.insert("LANG".into(), "C".into());
        let path = format!("{}/tool/bin:/usr/local/bin:/usr/bin:/bin", root.display());
        let expected = [
            ("HOME", "/view/home"),
            ("LANG", "C"),
            ("PATH", &path),
            ("TMPDIR", "/view/tmp"),
        ];
        let expected = expected.map(|(name, value)| (name.to_owned(), value.to_owned()));
        assert_eq!(policy.environment(Path::new("/view")), expected.into());
    }

    #[test]
    fn a_granted_variable_cannot_replace_the_proxy() {
        let policy = Policy {
            hosts: vec!["example.test".parse().unwrap()],
            env: [("HTTPS_PROXY".into(), "elsewhere".into())].into(),
            ..Policy::default()
        };
        let env = policy.environment(Path::new("/view"));
        assert_eq!(
            env["HTTPS_PROXY"],
            format!("http://{}", proxy::ADDRESS_PLACEHOLDER)
        );
    }
}
