//! The adapter that sends one request to OpenAI's Chat Completions API.

use serde_json::json;

use super::adapter::{Adapter, AdapterSettings, Program, Run, ToolOutput};
use super::{http, prompt};
use crate::executor::protocol::payload::Request;
use crate::isolate::config::executor::Api;
use crate::ledger::ExecutorFailure;

pub const ADAPTER: Adapter = Adapter {
    name: "openai",
    api: Some(Api::Openai),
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
        "max_completion_tokens": settings.max_tokens,
        "messages": [{"role": "user", "content": prompt::with_changed_files(request)}],
    });
    let post = http::post("OPENAI", "/chat/completions");
    let reply = http::send(Api::Openai, post, &body, output)?;
    let choice = &reply["choices"][0];
    http::finished_text(&choice["message"]["content"], &choice["finish_reason"])
}
