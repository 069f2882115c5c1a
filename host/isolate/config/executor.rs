//! An executor, as `evalbox.toml` names it and as a lock records it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::command::Command;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ExecutorSpec {
    pub adapter: Adapter,
    pub command: Option<Command>,
    pub model: Option<String>,
    /// The model API that the proxy serves. Most adapters imply it.
    pub api: Option<Api>,
    pub base_url: Option<String>,
    /// The variable of evalbox's own environment that holds the API key.
    pub key_env: Option<String>,
    /// The output limit of a request that sets none.
    pub max_tokens: Option<u64>,
    /// The folder of compris's contract documents.
    pub contracts: Option<PathBuf>,
    pub expose: Vec<PathBuf>,
    /// Names only: their values never reach a file.
    pub env: Vec<String>,
    pub allow_hosts: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Adapter {
    /// The command reads `request.json` and writes an answer itself.
    #[default]
    Command,
    Claude,
    Codex,
    Anthropic,
    Openai,
    Sarif,
    Compris,
    Silent,
    Parrot,
    Shotgun,
    Reference,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Anthropic,
    Openai,
}

impl Adapter {
    pub fn is_control(self) -> bool {
        matches!(
            self,
            Self::Silent | Self::Parrot | Self::Shotgun | Self::Reference
        )
    }

    /// It can edit a tree, or is a control that leaves it alone.
    pub fn does_tasks(self) -> bool {
        matches!(
            self,
            Self::Command | Self::Claude | Self::Codex | Self::Silent | Self::Reference
        )
    }

    /// It can reply in text.
    pub fn can_be_asked(self) -> bool {
        !self.is_control() && !matches!(self, Self::Sarif | Self::Compris)
    }
}

impl ExecutorSpec {
    pub fn api(&self) -> Option<Api> {
        match self.adapter {
            Adapter::Claude | Adapter::Anthropic => Some(Api::Anthropic),
            Adapter::Codex | Adapter::Openai => Some(Api::Openai),
            _ => self.api,
        }
    }

    pub fn max_tokens(&self) -> u64 {
        self.max_tokens.unwrap_or(16_384)
    }
}
