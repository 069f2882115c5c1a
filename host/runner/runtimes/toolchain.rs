//! What the user's `evalbox.toml` grants to a case's native commands.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Runtimes;
use super::native::NativeRunner;
use crate::base::cache::{Kind, remove_dir};
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::text::head;
use crate::corpus::limits::Limits;
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::path::file_name;
use crate::corpus::tree::Tree;
use crate::isolate::config::Toolchain;
use crate::isolate::sandbox::{End, Policy, Sandbox};
use crate::runner::trial::{Cause, OracleError, with_output};

/// `setup` runs again for a tree in which one of these differs.
const MANIFESTS: [&str; 12] = [
    "Cargo.lock",
    "Cargo.toml",
    "Gemfile.lock",
    "build.gradle",
    "build.gradle.kts",
    "go.mod",
    "go.sum",
    "package-lock.json",
    "package.json",
    "pom.xml",
    "pyproject.toml",
    "requirements.txt",
];
const SETUP_SECONDS: u64 = 1800;

/// A toolchain that the sandbox can be told to show.
pub struct Granted {
    pub toolchain: Toolchain,
    pub policy: Policy,
    pub sandbox: Sandbox,
}

fn missing(message: impl ToString) -> OracleError {
    OracleError::new(Cause::MissingToolchain, message.to_string())
}

impl Runtimes {
    /// With no name, only the system paths.
    pub(super) fn granted(&self, name: Option<&str>) -> Result<Granted> {
        let toolchain = match name {
            None => Toolchain::default(),
            Some(name) => {
                let absent = || missing(format!("evalbox.toml grants no `[toolchains.{name}]`"));
                self.settings
                    .config
                    .toolchains
                    .get(name)
                    .ok_or_else(absent)?
                    .clone()
            }
        };
        let mut policy = Policy {
            env: toolchain.env.clone(),
            work_is_writable: true,
            unix_sockets: true,
            ..Policy::default()
        };
        toolchain
            .expose
            .iter()
            .try_for_each(|path| policy.expose(path))
            .map_err(missing)?;
        policy.check(&self.secrets)?;
        let select = || Sandbox::select(self.settings.enforcer, &Policy::default(), &self.secrets);
        let sandbox = self.sandbox.get((), || {
            anyhow::Ok(select().map_err(|e| missing(format!("{e:#}"))))
        })??;
        Ok(Granted {
            toolchain,
            policy,
            sandbox,
        })
    }

    /// The first line that the toolchain's `version` prints, or else the program that `command` starts.
    pub(super) fn version(&self, granted: &Granted, command: &Command) -> Result<Option<String>> {
        let asked = || {
            let mut words = command.words().into_iter();
            let program = words.find(|word| !word.contains('=') && word != "env")?;
            let flag = if ["go", "zig"].contains(&file_name(&program)) {
                "version"
            } else {
                "--version"
            };
            // A shell's version says nothing of what it goes on to run.
            let is_driver = ["sh", "bash", "make"].contains(&file_name(&program));
            (!is_driver).then(|| Command::Arguments(vec![program, flag.into()]))
        };
        let Some(ask) = granted.toolchain.version.clone().or_else(asked) else {
            return Ok(None);
        };
        self.versions
            .get(Digest::of_json(&(&granted.toolchain, &ask)), || {
                let finished = NativeRunner::new(granted, &Tree::default(), None)?
                    .run(&ask, &Limits::default())?;
                let output = String::from_utf8_lossy(&finished.stdout);
                let line = output
                    .trim()
                    .lines()
                    .next()
                    .filter(|_| finished.end == End::Exited(0));
                Ok(line.map(|line| head(line, 200)))
            })
    }

    /// Looks in the sandbox for each program that the oracle requires.
    pub(super) fn must_have(&self, granted: &Granted, spec: &OracleSpec) -> Result<()> {
        for program in &spec.requires {
            let ask = Command::Arguments(
                ["sh", "-c", r#"test -x "$(command -v -- "$0")""#, program]
                    .map(String::from)
                    .into(),
            );
            let found = self
                .versions
                .get(Digest::of_json(&(&granted.toolchain, &ask)), || {
                    let finished = NativeRunner::new(granted, &Tree::default(), None)?
                        .run(&ask, &Limits::default())?;
                    anyhow::Ok((finished.end == End::Exited(0)).then(String::new))
                })?;
            let grant = spec
                .toolchain
                .as_ref()
                .map(|name| format!(", or expose it in `[toolchains.{name}]` of evalbox.toml"));
            found.ok_or_else(|| {
                missing(format!(
                    "`{program}` is not in the sandbox: install it{}",
                    grant.unwrap_or_default()
                ))
            })?;
        }
        Ok(())
    }

    /// The version of a granted toolchain, if it says, once the sandbox has accepted its grants.
    pub fn try_toolchain(&self, name: &str) -> Result<Option<String>> {
        let granted = self.granted(Some(name))?;
        let version = self.version(&granted, &Command::Line(name.to_owned()))?;
        anyhow::ensure!(
            version.is_some() || granted.toolchain.version.is_none(),
            "its `version` command fails in the sandbox"
        );
        Ok(version)
    }

    /// The home directory that `setup` left. Each command gets its own copy.
    pub(super) fn prepared_home(&self, granted: &Granted, tree: &Tree) -> Result<Option<PathBuf>> {
        let Some(setup) = &granted.toolchain.setup else {
            return Ok(None);
        };
        let manifests = tree
            .iter()
            .filter(|(path, _)| MANIFESTS.contains(&file_name(path)));
        let manifests: Vec<_> = manifests
            .map(|(path, entry)| (path, Digest::of(entry.bytes())))
            .collect();
        let key = Digest::of_json(&(&granted.toolchain, manifests));
        let home = self
            .cache
            .path(Kind::Toolchains, key)
            .with_extension("home");
        let _making = self.cache.lock(Kind::Toolchains, key)?;
        if self
            .cache
            .get_value(Kind::Toolchains, key)
            .is_some_and(|known| listing(&home) == known)
        {
            return Ok(Some(home));
        }
        let _busy = self.busy("running a toolchain's setup (once)");
        let mut shop = NativeRunner::new(granted, tree, None)?;
        let hosts = granted
            .toolchain
            .allow_hosts
            .iter()
            .map(|host| host.parse());
        shop.policy.hosts = hosts
            .collect::<Result<_, String>>()
            .map_err(InputError::new)?;
        let limits = Limits {
            seconds: SETUP_SECONDS,
            ..Limits::default()
        };
        let finished = shop.run(setup, &limits)?;
        if finished.end != End::Exited(0) {
            let mut message = with_output("the toolchain's `setup` failed", &finished.stdout);
            for host in finished.refused {
                message += &format!("\n`allow_hosts` lacks {host}");
            }
            return Err(missing(message).into());
        }
        if home.exists() {
            remove_dir(&home)?;
        }
        copy_dir(&shop.workspace.home(), &home)?;
        self.cache
            .put_value(Kind::Toolchains, key, &listing(&home))?;
        Ok(Some(home))
    }
}

/// Names the paths and sizes beneath `dir`, which is enough to notice damage.
fn listing(dir: &Path) -> Digest {
    let entries = walkdir::WalkDir::new(dir)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    Digest::of_parts(entries.map(|entry| {
        let size = entry
            .metadata()
            .ok()
            .filter(|meta| meta.is_file())
            .map(|meta| meta.len());
        format!("{:?} {size:?}", entry.path().strip_prefix(dir))
    }))
}

/// Copies files, directories and symlinks as such. It follows no link.
pub fn copy_dir(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from).follow_root_links(false) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_symlink() {
            std::os::unix::fs::symlink(entry.path().read_link()?, target)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
