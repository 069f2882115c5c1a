//! One request to a model, through the gateway: Anthropic's Messages or OpenAI's Chat Completions.

use serde_json::{Value, json};

use super::{AdapterSettings, ToolOutput, crashed, malformed, prompt};
use crate::executor::protocol::payload::Request;
use crate::isolate::config::executor::Api;
use crate::isolate::proxy::usage::tokens;
use crate::ledger::ExecutorFailure;

const UNFINISHED: [&str; 6] = [
    "max_tokens",
    "model_context_window_exceeded",
    "pause_turn",
    "length",
    "refusal",
    "content_filter",
];

pub(super) fn ask(
    api: Api,
    orders: &AdapterSettings,
    request: &Request,
    aside: &mut ToolOutput,
) -> Result<String, ExecutorFailure> {
    let (prefix, path, limit_key) = match api {
        Api::Anthropic => ("ANTHROPIC", "/v1/messages", "max_tokens"),
        Api::Openai => ("OPENAI", "/chat/completions", "max_completion_tokens"),
    };
    let variable = |name: &str| std::env::var(format!("{prefix}_{name}")).unwrap_or_default();
    let body = json!({
        "model": orders.model,
        limit_key: orders.max_tokens,
        "messages": [{"role": "user", "content": prompt::with_changed_files(request)}],
    });
    let client: ureq::Agent = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None)
        .build()
        .into();
    let mut call = client
        .post(variable("BASE_URL") + path)
        .header("x-api-key", variable("API_KEY"));
    if api == Api::Anthropic {
        call = call.header("anthropic-version", "2023-06-01");
    }
    let failed = |error: ureq::Error| crashed(&format!("the request failed: {error}"), None);
    let mut response = call.send(body.to_string()).map_err(failed)?;
    aside.raw = response.body_mut().read_to_string().map_err(failed)?;
    let status = response.status();
    if !status.is_success() {
        return Err(crashed(
            &format!("HTTP {status}: {}", aside.raw),
            Some(status.as_u16()),
        ));
    }
    // The provider's own envelope is none of the model's doing.
    let reply: Value = serde_json::from_str(&aside.raw)
        .map_err(|e| crashed(&format!("the provider's reply is broken: {e}"), Some(502)))?;
    aside.usage.tokens = tokens(api, &reply["usage"]);
    if !reply["error"].is_null() {
        return Err(crashed(&reply["error"].to_string(), None));
    }
    let (content, reason) = match api {
        Api::Anthropic => (&reply["content"], &reply["stop_reason"]),
        Api::Openai => (
            &reply["choices"][0]["message"]["content"],
            &reply["choices"][0]["finish_reason"],
        ),
    };
    if UNFINISHED.iter().any(|unfinished| reason == unfinished) {
        return Err(malformed(format!("the reply was cut short: {reason}")));
    }
    let blocks = content
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|block| block["text"].as_str());
    Ok(content.as_str().into_iter().chain(blocks).collect())
}
