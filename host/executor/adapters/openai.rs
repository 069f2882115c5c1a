//! The adapter that sends one request to OpenAI's Chat Completions API.

use serde_json::{Value, json};

use super::adapter::{Adapter, AdapterSettings, Program, Run, ToolOutput};
use super::http::{self, ANSWER_SCHEMA, ModelRequest};
use super::prompt;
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
    let schema_field = format!(
        r#""response_format":{{"type":"json_schema","json_schema":{{"name":"review","strict":true,"schema":{ANSWER_SCHEMA}}}}}"#
    );
    let api = Api::Openai;
    let reply = ModelRequest {
        api,
        body,
        schema_field,
    }
    .send(settings, request, output)?;
    let choice = &reply["choices"][0];
    if !choice.is_object() {
        return Err(http::broken_reply("it has no `choices`"));
    }
    http::check_finished(&choice["finish_reason"], settings)?;
    Ok(text_of_message(&choice["message"]))
}

/// What the model said, without its thinking.
///
/// A server that expects thinking from a model which does none puts the whole reply among the
/// thinking. That is taken only if it is one object and nothing else, so that no draft is.
fn text_of_message(message: &Value) -> String {
    let content = http::text_of(&message["content"]);
    if !content.trim().is_empty() {
        return content;
    }
    let mut thinking = ["reasoning_content", "reasoning"]
        .into_iter()
        .map(|key| http::text_of(&message[key]));
    let is_one_object = |text: &String| {
        let unfenced = text.trim().trim_start_matches("```json").trim_matches('`');
        serde_json::from_str::<Value>(unfenced).is_ok_and(|it| it.is_object())
    };
    thinking
        .find(is_one_object)
        .unwrap_or_else(|| http::text_of(&message["refusal"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinking_is_the_reply_only_if_it_is_one_object_and_there_is_no_other() {
        for (content, thinking, expected) in [
            (json!("said"), "{}", "said"),
            (json!([{"type": "text", "text": "said"}]), "{}", "said"),
            (json!(null), "{}", "{}"),
            (json!(""), "Perhaps {}", ""),
        ] {
            let message = json!({"content": content, "reasoning_content": thinking});
            assert_eq!(text_of_message(&message), expected);
        }
    }
}
