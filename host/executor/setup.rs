//! Turns an executor's settings into what the sandbox needs to run it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::adapters::{
    Adapter, AdapterSettings, Program, Run, SUBCOMMAND, claude, compris::contract_files,
};
use super::protocol::payload::REQUEST;
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::money::Price;
use crate::base::text::{head, tail};
use crate::isolate::config::executor::{Api, ExecutorSpec};
use crate::isolate::proxy::{Journal, Upstream};
use crate::isolate::sandbox::{End, Launch, Policy, Resources, Sandbox, Workspace};

/// A variable with one of these in its name is a secret, and is kept out of the run directory.
const SECRET_NAMES: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL", "AUTH"];
/// A shorter value is not redacted, because it would match ordinary text.
const MIN_SECRET_BYTES: usize = 8;

/// An executor that is ready to be called.
#[derive(Clone)]
pub struct Executor {
    /// Its settings, with their paths made absolute.
    pub spec: ExecutorSpec,
    pub adapter: &'static Adapter,
    pub policy: Policy,
    /// Whether its adapter asks for a review as structured output.
    pub structured_output: bool,
    /// Where the proxy sends its model requests. [`Executor::connect`] sets this.
    pub(super) upstream: Option<Arc<Upstream>>,
    /// Where the proxy keeps its replies. [`Executor::with_journal`] sets this.
    pub(super) journal: Option<Arc<Journal>>,
    /// The values to redact from its output.
    pub(super) secrets: Vec<String>,
    pub(super) price: Option<Price>,
    /// Empty if the adapter starts no program.
    command: Vec<String>,
}

impl Executor {
    /// Checks the settings and resolves their grants. Relative paths in the command start from `dir`.
    pub fn new(
        mut spec: ExecutorSpec,
        dir: &Path,
        resources: Resources,
        prices: &BTreeMap<String, Price>,
    ) -> Result<Self, InputError> {
        let adapter = Adapter::find(&spec.adapter)?;
        let mut policy = resolve_grants(&mut spec, resources)?;
        let mut command = configured_command(adapter, &spec)?;
        resolve_command_paths(&mut command, dir, &mut policy)?;
        if spec.command.is_some() {
            spec.command = Some(Command::Arguments(command.clone()));
        }
        let secrets = policy
            .env
            .iter()
            .filter(|(name, value)| is_secret(name, value))
            .map(|(_, value)| value.clone())
            .collect();
        let price = spec.model.as_ref().and_then(|model| prices.get(model));
        Ok(Self {
            price: price.copied(),
            upstream: None,
            journal: None,
            structured_output: adapter.can_ask_for_structured_output()
                && spec.structured_output != Some(false),
            spec,
            adapter,
            policy,
            secrets,
            command,
        })
    }

    /// The model API that the proxy serves to this executor, if any.
    pub fn api(&self) -> Option<Api> {
        self.adapter.api_for(&self.spec)
    }

    /// Reads the key of the executor's model API, if it has one. Until then it can reach no model.
    pub fn connect(&mut self, prices: &BTreeMap<String, Price>) -> Result<(), InputError> {
        let Some(api) = self.api() else {
            return Ok(());
        };
        let (default_url, default_variable) = match api {
            Api::Anthropic => ("https://api.anthropic.com", "ANTHROPIC_API_KEY"),
            Api::Openai => ("https://api.openai.com", "OPENAI_API_KEY"),
        };
        let key = match (&self.spec.key_env, &self.spec.base_url) {
            (Some(variable), _) => Some(self.read_key(variable)?),
            (None, None) => Some(self.read_key(default_variable)?),
            // The provider's key is sent to another address only if `key_env` says so.
            (None, Some(_)) => None,
        };
        if let Some(key) = &key
            && key.len() >= MIN_SECRET_BYTES
        {
            self.secrets.push(key.clone());
        }
        let url = versioned_url(api, self.spec.base_url.as_deref().unwrap_or(default_url))?;
        tracing::debug!(?api, has_key = key.is_some(), "set up the model proxy");
        let upstream = Upstream::new(api, url, key, prices.clone(), &self.spec);
        self.upstream = Some(Arc::new(upstream));
        Ok(())
    }

    /// The executor for one try of an attempt whose replies are kept at `path`.
    pub fn with_journal(&self, path: PathBuf, try_number: u32) -> Self {
        let open = |_| Arc::new(Journal::open(path, try_number, self.secrets.clone()));
        Self {
            journal: self.upstream.as_ref().map(open),
            ..self.clone()
        }
    }

    /// Reads an API key from evalbox's environment, and refuses one that the sandbox would also get.
    fn read_key(&self, variable: &str) -> Result<String, InputError> {
        let value = std::env::var(variable).unwrap_or_default();
        let key = value.trim();
        if key.is_empty() {
            let message = format!("`{variable}`, which should hold the API key, is not set");
            return Err(InputError::new(message));
        }
        if self.policy.env.values().any(|value| value.trim() == key) {
            let message = format!("`env` would give the sandbox the key in `{variable}`");
            return Err(InputError::new(message).hint("leave it out: the proxy adds the key"));
        }
        Ok(key.to_owned())
    }

    /// The command line that the sandbox starts: the executor's own, or its adapter's.
    pub(super) fn argv(&self, sandbox: &Sandbox, policy: &Policy) -> Vec<String> {
        // An image has its own programs, and not at the paths of this machine's.
        let command = if policy.programs.is_empty() || policy.image.is_some() {
            self.command.clone()
        } else {
            self.pinned_command().unwrap_or(self.command.clone())
        };
        if matches!(self.adapter.run, Run::Directly) {
            return command;
        }
        let settings = AdapterSettings {
            adapter: self.spec.adapter.clone(),
            command,
            model: self.spec.model.clone(),
            mode: self.spec.mode,
            max_tokens: self.spec.max_tokens(),
            structured_output: self.structured_output,
            is_max_tokens_set: self.spec.max_tokens.is_some(),
            contracts: self.spec.contracts.clone(),
        };
        let settings = serde_json::to_string(&settings).expect("its paths came from text");
        sandbox.own_command(policy, &[SUBCOMMAND, &settings])
    }

    /// A digest of the program, of each exposed file that its arguments name, and of the documents
    /// in `contracts`.
    pub fn digest(&self) -> Result<Digest> {
        let mut files = Vec::from_iter(self.find_program());
        for argument in self.command.iter().skip(1).map(Path::new) {
            if argument.is_absolute()
                && let Ok(real) = argument.canonicalize()
                && self.policy.exposes(&real)
            {
                files.push(argument.to_owned());
            }
        }
        if let Some(dir) = &self.spec.contracts {
            files.extend(contract_files(dir));
        }
        let mut digests = Vec::new();
        for path in files.iter().filter(|path| path.is_file()) {
            let mut hasher = blake3::Hasher::new();
            hasher.update_reader(File::open(path)?)?;
            digests.push(*hasher.finalize().as_bytes());
        }
        Ok(Digest::of_parts(digests))
    }

    /// The command with the whole paths of its program, and of the interpreter that its first line
    /// names. A case's environment comes first on `PATH`, and must not replace the agent's own.
    fn pinned_command(&self) -> Option<Vec<String>> {
        let program = self.find_program()?;
        let interpreter = interpreter_of(&program).and_then(|name| self.find_on_path(&name));
        let paths = interpreter
            .into_iter()
            .chain([program])
            .map(|path| path.display().to_string());
        Some(paths.chain(self.command[1..].iter().cloned()).collect())
    }

    /// The name of its program, or of the interpreter of that script, if the sandbox lacks it.
    pub fn missing_program(&self) -> Option<String> {
        let Some(program) = self.find_program() else {
            return self.command.first().cloned();
        };
        // A line with options or variables names no one program.
        let name = interpreter_of(&program).filter(|name| !name.contains(' '))?;
        self.find_on_path(&name).is_none().then_some(name)
    }

    fn find_program(&self) -> Option<PathBuf> {
        self.find_on_path(self.command.first()?)
    }

    /// Looks for a program on the `PATH` that the executor's own grants give.
    fn find_on_path(&self, program: &str) -> Option<PathBuf> {
        let mut environment = self.policy.environment(Path::new("/"));
        let search_path = environment.remove("PATH").unwrap_or_default();
        std::env::split_paths(&search_path)
            .map(|dir| dir.join(program))
            .find(|path| path.is_file())
    }

    /// Asks the program for its version, if the adapter knows how. This also shows, before anything
    /// is spent, that the program can start.
    pub fn version(&self, sandbox: &Sandbox) -> Result<Option<String>> {
        let Some(flag) = self.adapter.version_flag else {
            return Ok(None);
        };
        tracing::info!(
            adapter = self.adapter.name,
            "asking the executor for its version"
        );
        let finished = sandbox.run(&Launch {
            policy: &self.policy,
            workspace: &Workspace::new()?,
            argv: &[self.command.as_slice(), &[flag.into()]].concat(),
            dir: "",
            stdin: None,
            timeout: Duration::from_secs(60),
            stdout_bytes: 1 << 16,
            stderr_to_stdout: false,
        })?;
        if finished.end != End::Exited(0) {
            let stderr = tail(&String::from_utf8_lossy(&finished.stderr), 400);
            let message = format!(
                "`{}` does not run in the sandbox ({:?}) {stderr}",
                self.command[0], finished.end
            );
            let hint =
                "`expose` the directory that it is installed in, and Node's if it needs that";
            return Err(InputError::new(message).hint(hint).into());
        }
        let stdout = String::from_utf8_lossy(&finished.stdout);
        Ok(Some(head(stdout.trim(), 200)))
    }
}

/// The interpreter that a script's first line has `env` look for.
fn interpreter_of(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    let mut file = File::open(script).ok()?.take(256);
    file.read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let name = start.lines().next()?.strip_prefix("#!/usr/bin/env ")?;
    Some(name.trim().to_owned())
}

fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_uppercase();
    value.len() >= MIN_SECRET_BYTES && SECRET_NAMES.iter().any(|part| name.contains(part))
}

/// Builds the sandbox's policy from the paths, hosts and variables that `spec` grants, and makes
/// those paths absolute in `spec`.
fn resolve_grants(spec: &mut ExecutorSpec, resources: Resources) -> Result<Policy, InputError> {
    let mut policy = Policy {
        resources,
        ..Policy::default()
    };
    for path in spec.expose.iter_mut().chain(&mut spec.contracts) {
        policy.expose(path)?;
        let exposed = policy.exposed.last().expect("it was just added");
        path.clone_from(&exposed.given);
    }
    let hosts = spec.allow_hosts.iter().map(|host| host.parse());
    policy.hosts = hosts.collect::<Result<_, _>>().map_err(InputError::new)?;
    for name in &spec.env {
        let Ok(value) = std::env::var(name) else {
            // If the user wrote `NAME=value`, the value must not reach the message.
            let name = name.split('=').next().unwrap_or(name);
            let hint = "--env takes the name of a variable of evalbox's own environment";
            return Err(InputError::new(format!("the variable `{name}` is not set")).hint(hint));
        };
        policy.env.insert(name.clone(), value);
    }
    Ok(policy)
}

/// The command that `spec` gives, or the adapter's default. Refuses settings that lack a key which
/// the adapter needs.
fn configured_command(adapter: &Adapter, spec: &ExecutorSpec) -> Result<Vec<String>, InputError> {
    let missing = |key: &str| {
        let name = adapter.name;
        InputError::new(format!(
            "an executor with the adapter `{name}` needs `{key}`"
        ))
    };
    if adapter.needs_model && spec.model.is_none() {
        return Err(missing("model"));
    }
    if !spec.mode.is_bare() && adapter.name != claude::ADAPTER.name {
        return Err(InputError::new("only the adapter `claude` has a `mode`"));
    }
    match (&spec.command, adapter.program) {
        (Some(command), _) => Ok(command.argv()),
        (None, Program::Default(program)) => Ok(vec![program.to_owned()]),
        (None, Program::Required) => Err(missing("command")),
        (None, Program::Unused) => Ok(Vec::new()),
    }
}

/// Makes absolute the words of a command that name a file relative to `dir`, because the executor
/// starts in its payload's folder.
fn resolve_command_paths(
    command: &mut [String],
    dir: &Path,
    policy: &mut Policy,
) -> Result<(), InputError> {
    for (index, word) in command.iter_mut().enumerate() {
        let path = dir.join(&*word);
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else {
            continue;
        };
        // A program named by its path is meant to be run, so it needs no `--expose`.
        let is_program = index == 0 && word.contains('/');
        if is_program && !policy.shows(&real) {
            policy.expose(&path)?;
        }
        let is_in_payload = word == REQUEST || word.starts_with("tree/");
        let is_exposed_argument = index > 0 && !is_in_payload && policy.exposes(&real);
        if (is_program || is_exposed_argument) && !policy.shows(Path::new(word)) {
            *word = real.to_string_lossy().into_owned();
        }
    }
    Ok(())
}

/// Checks a base URL, and adds `/v1` unless it has a version. Anthropic's is usually written
/// without one, and OpenAI's with one.
fn versioned_url(api: Api, url: &str) -> Result<String, InputError> {
    let url = url.trim_end_matches('/');
    let address = url.strip_prefix("https://").or(url.strip_prefix("http://"));
    let Some(address) = address.filter(|address| !address.contains(['@', '?'])) else {
        return Err(InputError::new(
            "`base_url` must be an http or https URL with no password or query",
        ));
    };
    let has_version = address.ends_with("/v1") || (api == Api::Openai && address.contains('/'));
    Ok(format!("{url}{}", if has_version { "" } else { "/v1" }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_gets_one_version() {
        let table = [
            (Api::Anthropic, "https://a.test/", Some("https://a.test/v1")),
            (
                Api::Anthropic,
                "https://a.test/v1",
                Some("https://a.test/v1"),
            ),
            (
                Api::Anthropic,
                "http://a.test/x",
                Some("http://a.test/x/v1"),
            ),
            (Api::Openai, "http://a.test/x", Some("http://a.test/x")),
            (Api::Openai, "ftp://a.test", None),
            (Api::Openai, "https://me:word@a.test", None),
            (Api::Openai, "https://a.test?key=1", None),
        ];
        for (api, url, expected) in table {
            assert_eq!(versioned_url(api, url).ok().as_deref(), expected, "{url}");
        }
    }

    #[test]
    fn each_adapter_asks_for_the_keys_that_it_needs() {
        let table = [
            ("", Err("needs `command`")),
            ("adapter = 'sarif'", Err("needs `command`")),
            ("adapter = 'claude'\ncommand = ['x']", Err("needs `model`")),
            ("adapter = 'codex'\nmodel = 'm'", Ok("codex")),
            ("adapter = 'codex'\nmodel = 'm'\ncommand = ['x']", Ok("x")),
            ("adapter = 'openai'\nmodel = 'm'", Ok("")),
            ("adapter = 'parrot'", Ok("")),
            ("adapter = 'parrot'\nmode = 'full'", Err("has a `mode`")),
        ];
        for (keys, expected) in table {
            let spec: ExecutorSpec = toml::from_str(keys).unwrap();
            let command = configured_command(Adapter::find(&spec.adapter).unwrap(), &spec);
            match expected {
                Ok(words) => assert_eq!(command.unwrap().join(" "), words),
                Err(ending) => assert!(command.unwrap_err().message.ends_with(ending), "{keys}"),
            }
        }
    }
}
