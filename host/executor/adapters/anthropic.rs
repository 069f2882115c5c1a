//! The adapter that sends one request to Anthropic's Messages API.

use serde_json::json;

use super::adapter::{Adapter, AdapterSettings, Program, Run, ToolOutput};
use super::{http, prompt};
use crate::executor::protocol::payload::Request;
use crate::isolate::config::executor::Api;
use crate::ledger::ExecutorFailure;

pub const ADAPTER: Adapter = Adapter {
    name: "anthropic",
    api: Some(Api::Anthropic),
    does_tasks: false,
    answers_questions: true,
    is_control: false,
    needs_model: true,
    program: Program::Unused,
    version_flag: None,
    run: Run::Text(ask),
};

fn ask(
    settings: &AdapterSettings,
    request: &Request,
    output: &mut ToolOutput,
) -> Result<String, ExecutorFailure> {
    let body = json!({
        "model": settings.model,
        "max_tokens": settings.max_tokens,
        "messages": [{"role": "user", "content": prompt::with_changed_files(request)}],
    });
    let post = http::post("ANTHROPIC", "/v1/messages").header("anthropic-version", "2023-06-01");
    let reply = http::send(Api::Anthropic, post, &body, output)?;
    http::finished_text(&reply["content"], &reply["stop_reason"])
}
