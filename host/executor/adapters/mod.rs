//! Executors that evalbox supplies. Each runs inside the sandbox, as a subcommand of this
//! binary, and turns a request into a tool's input and the tool's output into an answer.

mod claude;
mod codex;
mod compris;
pub mod controls;
mod http;
mod prompt;
mod sarif;
mod tool;

use std::io::{Read, Write};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::compris::{contract_files, finding as compris_finding};
use super::protocol::answer::{Answer, Usage};
use super::protocol::payload::{Purpose, Request};
use crate::base::FORMAT;
use crate::base::text::{name_of, tail};
use crate::isolate::config::executor::{Adapter, Api};
use crate::isolate::proxy::ProviderError;
use crate::ledger::{AttemptStatus, ExecutorFailure};

/// The hidden subcommand that runs [`answer`].
pub const ADAPTER: &str = "__adapter";

/// The part of an executor's settings that its adapter needs.
#[derive(Debug, Serialize, Deserialize)]
pub struct AdapterSettings {
    pub adapter: Adapter,
    pub command: Vec<String>,
    pub model: Option<String>,
    pub max_tokens: u64,
    pub contracts: Option<PathBuf>,
}

/// What an adapter learns whether or not there is an answer.
#[derive(Default)]
struct ToolOutput {
    usage: Usage,
    /// The tool's own output, kept for whoever doubts the adapter.
    raw: String,
}

pub fn answer(orders: &str, input: impl Read, output: impl Write) -> Result<()> {
    let orders: AdapterSettings = serde_json::from_str(orders)?;
    let request: Request = serde_json::from_reader(std::io::BufReader::new(input))?;
    let mut aside = ToolOutput::default();
    if orders.adapter.is_control() {
        aside.usage.cost_usd = Some(crate::base::money::Usd::ZERO);
    }
    let reviewed = |answer: Answer| json!(answer);
    let said = |text: String| match request.kind {
        Purpose::Review => Answer::from_text(&text).map(reviewed),
        Purpose::Task | Purpose::Question => Ok(json!({"text": text})),
    };
    let result = match orders.adapter {
        Adapter::Silent | Adapter::Reference => Ok(reviewed(controls::silent())),
        Adapter::Parrot => Ok(reviewed(controls::parrot(&request))),
        Adapter::Shotgun => controls::shotgun(&request).map(reviewed),
        Adapter::Claude => claude::ask(&orders, &request, &mut aside).and_then(said),
        Adapter::Codex => codex::ask(&orders, &request, &mut aside).and_then(said),
        Adapter::Anthropic => {
            http::ask(Api::Anthropic, &orders, &request, &mut aside).and_then(said)
        }
        Adapter::Openai => http::ask(Api::Openai, &orders, &request, &mut aside).and_then(said),
        Adapter::Sarif => sarif::review(&orders, &request, &mut aside).map(reviewed),
        Adapter::Compris => compris::review(&orders, &request, &mut aside).map(reviewed),
        Adapter::Command => anyhow::bail!("a plain command needs no adapter"),
    };
    let mut reply = match result {
        Ok(reply) => reply,
        Err(failure) => json!({"error": {
            "kind": failure.kind.map_or(name_of(&failure.status), |kind| name_of(&kind)),
            "message": failure.detail,
            "retry_after_seconds": failure.retry_after_seconds,
        }}),
    };
    reply["format"] = FORMAT.into();
    reply["usage"] = serde_json::to_value(aside.usage)?;
    reply["raw"] = tail(&aside.raw, 256 << 10).into();
    Ok(serde_json::to_writer(output, &reply)?)
}

fn malformed(why: impl Into<String>) -> ExecutorFailure {
    ExecutorFailure::new(AttemptStatus::Malformed, why)
}

/// A tool's failure, with the HTTP status that lay behind it if the tool says.
fn crashed(why: &str, http_status: Option<u16>) -> ExecutorFailure {
    ExecutorFailure {
        kind: http_status
            .and_then(|status| ProviderError::of(status, why, None))
            .map(Into::into),
        ..ExecutorFailure::new(AttemptStatus::Crashed, tail(why, 500))
    }
}

/// By file, the lines of the candidate that the change adds, or next to which it removes some.
fn changed_lines(
    request: &Request,
) -> std::collections::BTreeMap<String, std::collections::BTreeSet<usize>> {
    let patch = crate::corpus::patch::Patch::parse(
        request.diff.clone().into(),
        std::path::Path::new("diff"),
    );
    let files = patch
        .iter()
        .flat_map(|patch| &patch.files)
        .filter(|file| file.new.is_some());
    files
        .map(|file| {
            (
                file.path().to_string(),
                file.edits()
                    .iter()
                    .flatten()
                    .map(|edit| edit.line)
                    .collect(),
            )
        })
        .collect()
}
