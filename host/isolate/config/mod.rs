//! Reads `evalbox.toml`, in which the user grants access to this machine. A corpus never can.

pub mod executor;
mod trust;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use self::executor::ExecutorSpec;
use crate::base::command::Command;
use crate::base::error::InputError;
use crate::base::money::Price;
use crate::base::toml_file::TomlFile;

const FILE_NAME: &str = "evalbox.toml";
/// What to tell the user if [`Config::has_untrusted_file`].
pub const UNTRUSTED_FILE: &str = "./evalbox.toml was not read, because git tracks it together with \
    a corpus; if you trust what it grants, give `--config evalbox.toml` or set EVALBOX_CONFIG";

/// The contents of `evalbox.toml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(default)]
    pub toolchains: BTreeMap<String, Toolchain>,
    #[serde(default)]
    pub environments: EnvironmentGrants,
    #[serde(default)]
    pub executors: BTreeMap<String, ExecutorSpec>,
    /// The price of each model, by its name.
    #[serde(default)]
    pub prices: BTreeMap<String, Price>,
    /// The file's folder, which its relative paths start from.
    #[serde(skip)]
    pub dir: PathBuf,
    /// Whether the working directory has a file that was not read, because it came with the corpus.
    #[serde(skip)]
    pub has_untrusted_file: bool,
}

/// One table of `[toolchains]`: what a native oracle may use.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Toolchain {
    pub expose: Vec<PathBuf>,
    #[serde(deserialize_with = "read_variables")]
    pub env: BTreeMap<String, String>,
    /// The command that prints the version. By default, the oracle's program is asked.
    pub version: Option<Command>,
    /// A command that runs once, with `allow_hosts` reachable, to fetch dependencies.
    pub setup: Option<Command>,
    pub allow_hosts: Vec<String>,
}

/// The `[environments]` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct EnvironmentGrants {
    /// Hosts that installers may reach, beside the registries in the user's package settings.
    /// An image may come from these too, beside Docker Hub.
    pub allow_hosts: Vec<String>,
    /// OCI layouts, in which an image is looked for before its registry is asked.
    pub image_layouts: Vec<PathBuf>,
    /// The most that one image may unpack to; 32 GiB by default.
    pub max_image_mib: Option<u64>,
}

/// The `adapter` keys of the file, each read as an `A`.
#[derive(Deserialize)]
struct AdapterKeys<A> {
    #[serde(rename = "executors")]
    _executors: Option<BTreeMap<String, AdapterKey<A>>>,
}

#[derive(Deserialize)]
struct AdapterKey<A> {
    #[serde(rename = "adapter")]
    _adapter: Option<A>,
}

impl Config {
    /// Reads the `chosen` file, or else the working directory's, or else the user's.
    /// A file inside `corpus`, or tracked in the same git repository, is read only when chosen: a
    /// corpus must not grant itself anything.
    ///
    /// This folder does not know which adapters exist, so the caller gives a type `A` that only a
    /// known name can be read as. An unknown one is then reported with its line.
    pub fn load<A: DeserializeOwned>(
        chosen: Option<&Path>,
        corpus: Option<&Path>,
    ) -> Result<Self, InputError> {
        if let Some(path) = chosen {
            return Self::read::<A>(path);
        }
        let local = local_file(corpus);
        let has_untrusted_file = local
            .as_ref()
            .is_some_and(|file| trust::comes_with_corpus(file, corpus));
        let config = match local.filter(|_| !has_untrusted_file).or_else(user_file) {
            Some(path) => Self::read::<A>(&path)?,
            None => {
                tracing::debug!("found no {FILE_NAME}, so nothing is granted");
                Self::default()
            }
        };
        Ok(Self {
            has_untrusted_file,
            ..config
        })
    }

    /// Looks up an executor by its name.
    pub fn executor(&self, name: &str) -> Result<&ExecutorSpec, InputError> {
        self.executors.get(name).ok_or_else(|| {
            let mut error = InputError::unknown("executor", name, self.executors.keys());
            if self.has_untrusted_file {
                error = error.hint(UNTRUSTED_FILE);
            } else if error.hint.is_none() {
                error = error.hint(format!("define `[executors.{name}]` in evalbox.toml"));
            }
            error
        })
    }

    fn read<A: DeserializeOwned>(path: &Path) -> Result<Self, InputError> {
        tracing::info!(?path, "reading the settings");
        let in_file = |error| InputError::in_file(path, error);
        let file = TomlFile::read(File::open(path).map_err(in_file)?, path)?;
        let mut config: Self = file.parse()?;
        file.parse::<AdapterKeys<A>>()?;
        let path = std::path::absolute(path).map_err(in_file)?;
        let dir = path.parent().unwrap_or(&path);
        for toolchain in config.toolchains.values_mut() {
            for path in &mut toolchain.expose {
                *path = resolve_path(dir, path);
            }
        }
        for executor in config.executors.values_mut() {
            for path in executor.expose.iter_mut().chain(&mut executor.contracts) {
                *path = resolve_path(dir, path);
            }
        }
        config.dir = dir.to_owned();
        Ok(config)
    }
}

/// The working directory's file, unless that directory is inside `corpus`.
fn local_file(corpus: Option<&Path>) -> Option<PathBuf> {
    let file = std::env::current_dir().ok()?.join(FILE_NAME);
    let is_in_corpus = corpus.is_some_and(|corpus| file.starts_with(corpus));
    (file.exists() && !is_in_corpus).then_some(file)
}

fn user_file() -> Option<PathBuf> {
    Some(dirs::config_dir()?.join("evalbox").join(FILE_NAME)).filter(|file| file.exists())
}

/// Reads a table of values, or a list of names whose values come from evalbox's own environment.
fn read_variables<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(
        untagged,
        expecting = "expected a table of strings, or a list of names"
    )]
    enum Written {
        Values(BTreeMap<String, String>),
        Names(Vec<String>),
    }
    let inherit = |name: String| std::env::var(&name).ok().map(|value| (name, value));
    Ok(match Written::deserialize(deserializer)? {
        Written::Values(values) => values,
        Written::Names(names) => names.into_iter().filter_map(inherit).collect(),
    })
}

/// Resolves `~/x` against the home directory, and a relative path against `dir`.
fn resolve_path(dir: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => dir.join(path),
    }
}
