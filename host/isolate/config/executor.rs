//! An executor's settings, as `evalbox.toml` gives them and as a lock records them.

use std::fmt;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::{EnumAccess, VariantAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::base::command::Command;

const DEFAULT_MAX_TOKENS: u64 = 16_384;

/// A URL or `host:port` on this machine. The groups are what stands before and after the port.
static LOCAL_PORT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^((?:https?://)?(?:localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1\])):\d+(/|$)")
        .expect("the pattern is valid")
});

/// One table of `[executors]`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ExecutorSpec {
    pub adapter: AdapterName,
    pub command: Option<Command>,
    pub model: Option<String>,
    #[serde(skip_serializing_if = "ClaudeMode::is_bare")]
    pub mode: ClaudeMode,
    /// The model API that the proxy serves. It is ignored if the adapter has an API of its own.
    pub api: Option<Api>,
    pub base_url: Option<String>,
    /// The variable of evalbox's own environment that holds the API key.
    pub key_env: Option<String>,
    /// The limit on output tokens, for a request that sets none.
    pub max_tokens: Option<u64>,
    /// With `false`, the HTTP adapters do not ask for structured output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured_output: Option<bool>,
    /// A folder of documents that the adapter sends with every request.
    pub contracts: Option<PathBuf>,
    /// The paths that the executor may read.
    pub expose: Vec<PathBuf>,
    /// The names of the variables that the executor is given. Their values are never stored.
    pub env: Vec<String>,
    pub allow_hosts: Vec<String>,
    /// The parts of a request that the proxy lets through under a ceiling, though their cost has no
    /// bound.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_unbounded: Vec<String>,
}

impl ExecutorSpec {
    pub fn max_tokens(&self) -> u64 {
        self.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS)
    }

    /// The settings as they are compared. A server on this machine often gets a new port each time
    /// that it starts, and is still the same server.
    pub fn without_local_ports(&self) -> Self {
        let mut spec = self.clone();
        for address in spec.base_url.iter_mut().chain(&mut spec.allow_hosts) {
            *address = LOCAL_PORT.replace(address, "$1$2").into_owned();
        }
        spec
    }
}

/// How the `claude` adapter starts Claude Code.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClaudeMode {
    /// With `--bare`: three tools, hardly any system prompt, and no `CLAUDE.md`.
    #[default]
    Bare,
    /// As people run it, with its own tools, system prompt and output limit.
    Full,
}

impl ClaudeMode {
    pub fn is_bare(&self) -> bool {
        *self == Self::Bare
    }
}

/// A model API that the proxy can serve.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Anthropic,
    Openai,
}

/// The name of an adapter. Only `executor::adapters` knows which names exist, and what they mean.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct AdapterName(String);

impl AdapterName {
    /// The adapter of an executor that names none.
    pub const DEFAULT: &str = "command";

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for AdapterName {
    fn default() -> Self {
        Self::DEFAULT.into()
    }
}

impl From<&str> for AdapterName {
    fn from(name: &str) -> Self {
        Self(name.to_owned())
    }
}

/// The name is read as an enum's variant, so that a value of the wrong type gets the same message
/// as it does for `api`.
impl<'de> Deserialize<'de> for AdapterName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_enum("Adapter", &[], AnyVariant)
    }
}

struct AnyVariant;

impl<'de> Visitor<'de> for AnyVariant {
    type Value = AdapterName;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the name of an adapter")
    }

    fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<AdapterName, A::Error> {
        let (name, variant) = data.variant()?;
        variant.unit_variant()?;
        Ok(AdapterName(name))
    }
}
