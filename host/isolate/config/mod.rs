//! `evalbox.toml`: what the user, never a corpus, grants on this machine.

pub mod executor;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize};

use self::executor::ExecutorSpec;
use crate::base::command::Command;
use crate::base::error::InputError;
use crate::base::money::Price;
use crate::base::toml_file::TomlFile;

const NAME: &str = "evalbox.toml";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(default)]
    pub toolchains: BTreeMap<String, Toolchain>,
    #[serde(default)]
    pub executors: BTreeMap<String, ExecutorSpec>,
    /// By model.
    #[serde(default)]
    pub prices: BTreeMap<String, Price>,
    /// Where the file is, which its relative paths start from.
    #[serde(skip)]
    pub dir: PathBuf,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Toolchain {
    pub expose: Vec<PathBuf>,
    #[serde(deserialize_with = "variables")]
    pub env: BTreeMap<String, String>,
    /// Prints the version. By default, the oracle's program is asked.
    pub version: Option<Command>,
    /// Runs once, with `allow_hosts` reachable, to fetch dependencies.
    pub setup: Option<Command>,
    pub allow_hosts: Vec<String>,
}

impl Config {
    /// Reads the `chosen` file, or else the first of the working directory's and the user's.
    /// A file inside `corpus` is read only when chosen: a corpus must not grant itself anything.
    pub fn load(chosen: Option<&Path>, corpus: Option<&Path>) -> Result<Self, InputError> {
        if let Some(path) = chosen {
            return Self::read(path);
        }
        let here = std::env::current_dir().ok();
        let here = here.filter(|here| !corpus.is_some_and(|corpus| here.starts_with(corpus)));
        let users = dirs::config_dir().map(|dir| dir.join("evalbox"));
        let mut found = here.into_iter().chain(users).map(|dir| dir.join(NAME));
        match found.find(|path| path.exists()) {
            Some(path) => Self::read(&path),
            None => Ok(Self::default()),
        }
    }

    pub fn executor(&self, name: &str) -> Result<&ExecutorSpec, InputError> {
        self.executors.get(name).ok_or_else(|| {
            let mut problem = InputError::unknown("executor", name, self.executors.keys());
            problem
                .hint
                .get_or_insert(format!("define `[executors.{name}]` in evalbox.toml"));
            problem
        })
    }

    /// An executor that is to reply in text.
    pub fn speaker(&self, name: &str) -> Result<&ExecutorSpec, InputError> {
        let spec = self.executor(name)?;
        let refusal = || {
            InputError::new(format!(
                "the adapter `{}` only reviews, and cannot be asked",
                crate::base::text::name_of(&spec.adapter)
            ))
        };
        Some(spec)
            .filter(|spec| spec.adapter.can_be_asked())
            .ok_or_else(refusal)
    }

    /// A ceiling can hold a model behind our proxy only if the model has a price.
    pub fn must_price(&self, spec: &ExecutorSpec) -> Result<(), InputError> {
        match spec
            .model
            .as_ref()
            .filter(|model| spec.api().is_some() && !self.prices.contains_key(*model))
        {
            Some(model) => {
                let problem = InputError::new(format!(
                    "the model `{model}` has no price, so it is refused under a ceiling"
                ));
                Err(problem.hint(format!("add `[prices.\"{model}\"]` to evalbox.toml")))
            }
            None => Ok(()),
        }
    }

    fn read(path: &Path) -> Result<Self, InputError> {
        let fail = |error| InputError::in_file(path, error);
        let file = TomlFile::read(File::open(path).map_err(fail)?, path)?;
        let mut config: Self = file.parse()?;
        let path = std::path::absolute(path).map_err(fail)?;
        let dir = path.parent().unwrap_or(&path);
        let toolchains = config.toolchains.values_mut();
        for exposed in toolchains.flat_map(|toolchain| &mut toolchain.expose) {
            *exposed = anchor(dir, exposed);
        }
        for executor in config.executors.values_mut() {
            for path in executor.expose.iter_mut().chain(&mut executor.contracts) {
                *path = anchor(dir, path);
            }
        }
        config.dir = dir.to_owned();
        Ok(config)
    }
}

/// A table of values, or a list of names whose values come from evalbox's own environment.
fn variables<'de, D: Deserializer<'de>>(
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
fn anchor(dir: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => dir.join(path),
    }
}
