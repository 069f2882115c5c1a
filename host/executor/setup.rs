//! From an executor's description to what the sandbox needs to run it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::adapters::{ADAPTER, AdapterSettings};
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::money::Price;
use crate::base::text::{head, name_of, tail};
use crate::isolate::config::executor::{Adapter, Api, ExecutorSpec};
use crate::isolate::proxy::Upstream;
use crate::isolate::sandbox::{End, Launch, Policy, Resources, Sandbox, Workspace};

/// The values of variables with these in their names are kept out of the run directory.
const SECRET_NAMES: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL", "AUTH"];
/// A shorter value would match ordinary text.
const LEAST_SECRET_BYTES: usize = 8;

pub struct Executor {
    /// With its paths made absolute.
    pub spec: ExecutorSpec,
    pub policy: Policy,
    pub(super) upstream: Option<Arc<Upstream>>,
    pub(super) secrets: Vec<String>,
    pub(super) price: Option<Price>,
    command: Vec<String>,
}

impl Executor {
    /// Relative paths in its command start from `dir`.
    pub fn new(
        mut spec: ExecutorSpec,
        dir: &Path,
        resources: Resources,
        prices: &BTreeMap<String, Price>,
    ) -> Result<Self, InputError> {
        let mut policy = Policy {
            resources,
            ..Policy::default()
        };
        for path in spec.expose.iter_mut().chain(&mut spec.contracts) {
            policy.expose(path)?;
            *path = policy
                .exposed
                .last()
                .expect("it was just added")
                .given
                .clone();
        }
        let hosts = spec.allow_hosts.iter().map(|host| host.parse());
        policy.hosts = hosts
            .collect::<Result<_, String>>()
            .map_err(InputError::new)?;
        for name in &spec.env {
            let unset = |_| {
                InputError::new(format!(
                    "the variable `{}` is not set",
                    name.split('=').next().unwrap_or(name)
                ))
            };
            let value = std::env::var(name).map_err(|e| {
                unset(e).hint("--env takes the name of a variable of evalbox's own environment")
            })?;
            policy.env.insert(name.clone(), value);
        }
        let command = command(&spec, dir, &mut policy)?;
        spec.command = spec
            .command
            .map(|_| crate::base::command::Command::Arguments(command.clone()));
        let is_secret = |name: &str| {
            SECRET_NAMES
                .iter()
                .any(|part| name.to_uppercase().contains(part))
        };
        let secrets = policy
            .env
            .iter()
            .filter(|(name, value)| is_secret(name) && value.len() >= LEAST_SECRET_BYTES);
        Ok(Self {
            secrets: secrets.map(|(_, value)| value.clone()).collect(),
            price: spec
                .model
                .as_ref()
                .and_then(|model| prices.get(model))
                .copied(),
            upstream: None,
            spec,
            policy,
            command,
        })
    }

    /// Reads the key of the executor's model API, if it has one. Until then it can reach no model.
    pub fn connect(&mut self, prices: &BTreeMap<String, Price>) -> Result<(), InputError> {
        let Some(api) = self.spec.api() else {
            return Ok(());
        };
        let (url, usual_name) = match api {
            Api::Anthropic => ("https://api.anthropic.com", "ANTHROPIC_API_KEY"),
            Api::Openai => ("https://api.openai.com", "OPENAI_API_KEY"),
        };
        // The provider's key goes to another address only if the user says so.
        let name = self.spec.key_env.as_deref().or(self
            .spec
            .base_url
            .is_none()
            .then_some(usual_name));
        let key = name.map(|name| {
            let key = std::env::var(name)
                .ok()
                .map(|key| key.trim().to_owned())
                .filter(|key| !key.is_empty());
            let key = key.ok_or_else(|| {
                InputError::new(format!(
                    "`{name}`, which should hold the API key, is not set"
                ))
            })?;
            if self.policy.env.values().any(|value| value.trim() == key) {
                let problem =
                    InputError::new(format!("`env` would give the sandbox the key in `{name}`"));
                return Err(problem.hint("leave it out: the proxy adds the key"));
            }
            Ok(key)
        });
        let key = key.transpose()?;
        self.secrets
            .extend(key.clone().filter(|key| key.len() >= LEAST_SECRET_BYTES));
        let url = versioned(api, self.spec.base_url.as_deref().unwrap_or(url))?;
        self.upstream = Some(Arc::new(Upstream::new(
            api,
            url,
            key,
            prices.clone(),
            self.spec.max_tokens(),
        )));
        Ok(())
    }

    pub(super) fn argv(&self, sandbox: &Sandbox) -> Vec<String> {
        if self.spec.adapter == Adapter::Command {
            return self.command.clone();
        }
        let orders = AdapterSettings {
            adapter: self.spec.adapter,
            command: self.command.clone(),
            model: self.spec.model.clone(),
            max_tokens: self.spec.max_tokens(),
            contracts: self.spec.contracts.clone(),
        };
        sandbox.own_command(&[
            ADAPTER,
            &serde_json::to_string(&orders).expect("its paths came from text"),
        ])
    }

    /// Names the contents of the program, and of each exposed file that its arguments name.
    pub fn digest(&self) -> Result<Digest> {
        let search = self
            .policy
            .environment(Path::new("/"))
            .remove("PATH")
            .unwrap_or_default();
        let places =
            self.command.iter().take(1).flat_map(|program| {
                std::env::split_paths(&search).map(move |dir| dir.join(program))
            });
        let is_exposed = |path: &PathBuf| {
            path.is_absolute()
                && path
                    .canonicalize()
                    .is_ok_and(|real| self.policy.exposes(&real))
        };
        let named = self
            .command
            .iter()
            .skip(1)
            .map(PathBuf::from)
            .filter(is_exposed);
        let contracts = self
            .spec
            .contracts
            .iter()
            .flat_map(|dir| crate::executor::adapters::contract_files(dir));
        let files = places
            .filter(|path| path.is_file())
            .take(1)
            .chain(named)
            .chain(contracts)
            .filter(|path| path.is_file());
        let digests = files.map(|path| {
            Ok(*blake3::Hasher::new()
                .update_reader(std::fs::File::open(path)?)?
                .finalize()
                .as_bytes())
        });
        Ok(Digest::of_parts(
            digests.collect::<std::io::Result<Vec<_>>>()?,
        ))
    }

    /// What `claude` or `codex` says that it is. This also shows, before anything is spent, that it can start.
    pub fn version(&self, sandbox: &Sandbox) -> Result<Option<String>> {
        if !matches!(self.spec.adapter, Adapter::Claude | Adapter::Codex) {
            return Ok(None);
        }
        let finished = sandbox.run(&Launch {
            policy: &self.policy,
            workspace: &Workspace::new()?,
            argv: &[self.command.as_slice(), &["--version".into()]].concat(),
            dir: "",
            stdin: None,
            timeout: Duration::from_secs(60),
            stdout_bytes: 1 << 16,
            stderr_to_stdout: false,
        })?;
        if finished.end != End::Exited(0) {
            let said = tail(&String::from_utf8_lossy(&finished.stderr), 400);
            let problem = InputError::new(format!(
                "`{}` does not run in the sandbox ({:?}) {said}",
                self.command[0], finished.end
            ));
            return Err(problem
                .hint("`expose` the folder that it is installed in, and Node's if it needs that")
                .into());
        }
        Ok(Some(head(
            String::from_utf8_lossy(&finished.stdout).trim(),
            200,
        )))
    }
}

/// The executor starts in its payload, so paths that were relative to `dir` are made absolute.
fn command(
    spec: &ExecutorSpec,
    dir: &Path,
    policy: &mut Policy,
) -> Result<Vec<String>, InputError> {
    let adapter = name_of(&spec.adapter);
    let lacks = |key: &str| {
        Err(InputError::new(format!(
            "an executor with the adapter `{adapter}` needs `{key}`"
        )))
    };
    let mut argv = match (spec.command.as_ref(), spec.adapter) {
        (_, Adapter::Claude | Adapter::Codex | Adapter::Anthropic | Adapter::Openai)
            if spec.model.is_none() =>
        {
            return lacks("model");
        }
        (Some(command), _) => command.argv(),
        (None, Adapter::Claude | Adapter::Codex) => vec![adapter],
        (None, Adapter::Command | Adapter::Sarif | Adapter::Compris) => return lacks("command"),
        (None, _) => Vec::new(),
    };
    for (index, word) in argv.iter_mut().enumerate() {
        let path = dir.join(&*word);
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else {
            continue;
        };
        // A program named by its path is meant to be run, so it needs no `--expose`.
        let is_program = index == 0 && word.contains('/');
        if is_program && !policy.shows(&real) {
            policy.expose(&path)?;
        }
        let in_payload = word == super::protocol::payload::REQUEST || word.starts_with("tree/");
        let is_named = is_program || (index > 0 && !in_payload && policy.exposes(&real));
        if is_named && !policy.shows(Path::new(word)) {
            *word = real.to_string_lossy().into_owned();
        }
    }
    Ok(argv)
}

/// Anthropic's base URL is written without its version, and OpenAI's with it.
fn versioned(api: Api, url: &str) -> Result<String, InputError> {
    let url = url.trim_end_matches('/');
    let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"));
    let Some(rest) = rest.filter(|rest| !rest.contains(['@', '?'])) else {
        return Err(InputError::new(
            "`base_url` must be an http or https URL with no password or query",
        ));
    };
    let has_version = rest.ends_with("/v1") || (api == Api::Openai && rest.contains('/'));
    Ok(format!("{url}{}", if has_version { "" } else { "/v1" }))
}
