//! What every adapter declares about itself, and how one is found by its name.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde::{Deserialize, Deserializer, Serialize};

use super::{ALL, controls};
use crate::base::error::InputError;
use crate::executor::protocol::answer::{Answer, Usage};
use crate::executor::protocol::payload::Request;
use crate::isolate::config::executor::{AdapterName, Api, ClaudeMode, ExecutorSpec};
use crate::ledger::{ExecutorFailure, Repairs};

static NAMES: LazyLock<Vec<&str>> =
    LazyLock::new(|| ALL.iter().map(|adapter| adapter.name).collect());

/// All that the rest of evalbox knows about one way of running an executor.
pub struct Adapter {
    /// The value of `adapter` in `evalbox.toml` and in a lock.
    pub name: &'static str,
    /// The model API that it always uses. With `None`, the executor's `api` setting decides.
    pub api: Option<Api>,
    /// Whether it can be given a task. Agents that edit files can, and so can the `silent` and
    /// `reference` controls.
    pub does_tasks: bool,
    /// Whether it can reply in text, as a judge or a simulated developer must.
    pub answers_questions: bool,
    /// Whether it is a built-in baseline, which uses no model and costs nothing.
    pub is_control: bool,
    /// Whether the executor must have a `model` setting.
    pub needs_model: bool,
    pub program: Program,
    /// The argument that makes the program print its version, if the lock should record that.
    pub version_flag: Option<&'static str>,
    pub run: Run,
}

/// How an adapter treats the executor's `command` setting.
#[derive(Clone, Copy)]
pub enum Program {
    /// The executor must have a command.
    Required,
    /// This program is started if the executor has no command.
    Default(&'static str),
    /// The adapter starts no program.
    Unused,
}

/// How an adapter gets from a request to a reply.
pub enum Run {
    /// The executor's command is started as it is, and writes the reply itself.
    Directly,
    /// The function returns a finished review.
    Review(Handler<Answer>),
    /// The function returns a model's text. For a review, the answer is then read from that text.
    Text(Handler<String>),
}

/// The function that does an adapter's work, inside the sandbox.
pub type Handler<T> = fn(&AdapterSettings, &Request, &mut ToolOutput) -> Result<T, ExecutorFailure>;

/// The part of an executor's settings that is passed into the sandbox for its adapter.
#[derive(Debug, Serialize, Deserialize)]
pub struct AdapterSettings {
    pub adapter: AdapterName,
    pub command: Vec<String>,
    pub model: Option<String>,
    pub mode: ClaudeMode,
    pub max_tokens: u64,
    /// Whether a review is asked for as structured output.
    pub structured_output: bool,
    /// Whether `max_tokens` is the user's choice, and not the default.
    pub is_max_tokens_set: bool,
    pub contracts: Option<PathBuf>,
}

/// What an adapter reports whether or not it gets an answer.
#[derive(Default)]
pub struct ToolOutput {
    pub usage: Usage,
    /// The tool's own output, which is stored so that the adapter's reading can be checked.
    pub raw: String,
    /// The repairs that were needed to get a reply, apart from those to its text.
    pub repairs: Repairs,
}

impl Adapter {
    pub fn find(name: &AdapterName) -> Result<&'static Self, InputError> {
        let name = name.as_str();
        let found = ALL.iter().copied().find(|adapter| adapter.name == name);
        found.ok_or_else(|| InputError::unknown("adapter", name, NAMES.iter()))
    }

    /// The model API that the proxy serves to an executor with this adapter and these settings.
    pub fn api_for(&self, spec: &ExecutorSpec) -> Option<Api> {
        self.api.or(spec.api)
    }

    /// Whether it sends a model's API a request of its own, which can ask for structured output.
    pub fn can_ask_for_structured_output(&self) -> bool {
        self.api.is_some() && matches!(self.program, Program::Unused)
    }

    /// Whether this is the control that is handed each task already solved. It does no reviews.
    pub fn is_reference(&self) -> bool {
        self.name == controls::REFERENCE.name
    }
}

/// Reads a name, and refuses an unknown one as serde refuses an unknown variant of an enum.
impl<'de> Deserialize<'de> for &'static Adapter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = AdapterName::deserialize(deserializer)?;
        Adapter::find(&name).map_err(|_| serde::de::Error::unknown_variant(name.as_str(), &NAMES))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_name_finds_one_adapter() {
        assert_eq!(BTreeSet::from_iter(NAMES.iter()).len(), ALL.len());
        assert!(Adapter::find(&AdapterName::default()).is_ok());
        assert!(Adapter::find(&"Claude".into()).is_err());
    }

    #[test]
    fn each_adapter_can_do_what_it_declares() {
        for adapter in ALL {
            let gives_only_reviews = matches!(adapter.run, Run::Review(_));
            assert!(
                !(adapter.answers_questions && gives_only_reviews),
                "{}",
                adapter.name
            );
            let needs_program =
                adapter.version_flag.is_some() || matches!(adapter.run, Run::Directly);
            let has_no_program = matches!(adapter.program, Program::Unused);
            assert!(!(needs_program && has_no_program), "{}", adapter.name);
        }
    }
}
