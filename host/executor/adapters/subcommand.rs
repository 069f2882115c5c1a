//! The hidden subcommand that runs an adapter inside the sandbox, and writes its reply.

use std::io::{BufReader, Read, Write};

use anyhow::Result;
use serde::Serialize;

use super::adapter::{Adapter, AdapterSettings, Run, ToolOutput};
use crate::base::FORMAT;
use crate::base::money::Usd;
use crate::base::text::{name_of, tail};
use crate::executor::protocol::answer::{Answer, Scan, Usage};
use crate::executor::protocol::payload::{Purpose, Request};
use crate::ledger::ExecutorFailure;

/// The name of the subcommand that runs [`answer`].
pub const SUBCOMMAND: &str = "__adapter";
/// Only this much of the end of a tool's output is kept.
const MAX_RAW_BYTES: usize = 256 << 10;

/// What an adapter writes on stdout. It is a reply such as any executor may write.
#[derive(Serialize)]
struct AdapterReply {
    format: u32,
    #[serde(flatten)]
    body: Body,
    usage: Usage,
    raw: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body {
    Review(Answer),
    Text { text: String },
    Failure { error: ReportedError },
}

#[derive(Serialize)]
struct ReportedError {
    /// The kind of failure if that is known, and otherwise its status.
    kind: String,
    message: String,
    retry_after_seconds: Option<f64>,
}

impl From<ExecutorFailure> for Body {
    fn from(failure: ExecutorFailure) -> Self {
        let error = ReportedError {
            kind: match failure.kind {
                Some(kind) => name_of(&kind),
                None => name_of(&failure.status),
            },
            message: failure.detail,
            retry_after_seconds: failure.retry_after_seconds,
        };
        Self::Failure { error }
    }
}

/// Reads a request from `input`, runs the adapter on it, and writes the reply to `output`.
/// `settings` is an [`AdapterSettings`] as JSON.
pub fn run_subcommand(settings: &str, input: impl Read, output: impl Write) -> Result<()> {
    let settings: AdapterSettings = serde_json::from_str(settings)?;
    let request: Request = serde_json::from_reader(BufReader::new(input))?;
    let adapter = Adapter::find(&settings.adapter)?;
    let mut tool_output = ToolOutput::default();
    if adapter.is_control {
        tool_output.usage.cost_usd = Some(Usd::ZERO);
    }
    let read_text = |text: String| match request.kind {
        Purpose::Review => Answer::from_text(&text).map(Body::Review),
        Purpose::Task => Ok(Body::Text { text }),
        // A simulated developer's thinking may recite its brief, which the agent must not see.
        Purpose::Question => Ok(Body::Text {
            text: Scan::of(&text).without_thinking(),
        }),
    };
    let mut body = match adapter.run {
        Run::Review(review) => review(&settings, &request, &mut tool_output).map(Body::Review),
        Run::Text(ask) => ask(&settings, &request, &mut tool_output).and_then(read_text),
        Run::Directly => anyhow::bail!("a plain command needs no adapter"),
    };
    if let Ok(Body::Review(answer)) = &mut body {
        answer.repairs.add(&tool_output.repairs);
    }
    let reply = AdapterReply {
        format: FORMAT,
        body: body.unwrap_or_else(Body::from),
        usage: tool_output.usage,
        raw: tail(&tool_output.raw, MAX_RAW_BYTES),
    };
    // The reply is stored under its digest, and `Value` keeps its keys sorted at every depth.
    Ok(serde_json::to_writer(
        output,
        &serde_json::to_value(reply)?,
    )?)
}
