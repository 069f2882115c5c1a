//! The adapter that sends one request to Anthropic's Messages API.

use serde_json::json;

use super::adapter::{Adapter, AdapterSettings, Program, Run, ToolOutput};
use super::http::{self, ANSWER_SCHEMA, ModelRequest};
use super::prompt;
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
    let schema_field = format!(
        r#""output_config":{{"format":{{"type":"json_schema","schema":{ANSWER_SCHEMA}}}}}"#
    );
    let api = Api::Anthropic;
    let reply = ModelRequest {
        api,
        body,
        schema_field,
    }
    .send(settings, request, output)?;
    http::check_finished(&reply["stop_reason"], settings)?;
    let content = reply.get("content");
    content
        .map(http::text_of)
        .ok_or_else(|| http::broken_reply("it has no `content`"))
}
