//! Sends one request to a model through the proxy, for the adapters that call an API themselves.

use serde_json::Value;
use ureq::RequestBuilder;
use ureq::typestate::WithBody;

use super::adapter::ToolOutput;
use super::tool::{crashed, malformed};
use crate::isolate::config::executor::Api;
use crate::isolate::proxy::usage::tokens;
use crate::ledger::ExecutorFailure;

/// The reasons for stopping, in either API, that mean the model did not finish its reply.
const UNFINISHED: [&str; 6] = [
    "max_tokens",
    "model_context_window_exceeded",
    "pause_turn",
    "length",
    "refusal",
    "content_filter",
];

/// Starts a request to `path` at the proxy. The sandbox gives its address and key in the variables
/// `{prefix}_BASE_URL` and `{prefix}_API_KEY`.
pub fn post(prefix: &str, path: &str) -> RequestBuilder<WithBody> {
    let variable = |name: &str| std::env::var(format!("{prefix}_{name}")).unwrap_or_default();
    let client: ureq::Agent = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None)
        .build()
        .into();
    client
        .post(variable("BASE_URL") + path)
        .header("x-api-key", variable("API_KEY"))
}

/// Sends the request and returns the provider's reply, noting its text and usage in `output`.
pub fn send(
    api: Api,
    post: RequestBuilder<WithBody>,
    body: &Value,
    output: &mut ToolOutput,
) -> Result<Value, ExecutorFailure> {
    let failed = |error: ureq::Error| crashed(&format!("the request failed: {error}"), None);
    let mut response = post.send(body.to_string()).map_err(failed)?;
    output.raw = response.body_mut().read_to_string().map_err(failed)?;
    let status = response.status();
    if !status.is_success() {
        let message = format!("HTTP {status}: {}", output.raw);
        return Err(crashed(&message, Some(status.as_u16())));
    }
    // The model does not write this JSON, so a broken one counts as an outage of the provider.
    let reply: Value = serde_json::from_str(&output.raw).map_err(|error| {
        crashed(
            &format!("the provider's reply is broken: {error}"),
            Some(502),
        )
    })?;
    output.usage.tokens = tokens(api, &reply["usage"]);
    if !reply["error"].is_null() {
        return Err(crashed(&reply["error"].to_string(), None));
    }
    Ok(reply)
}

/// The text of `content`, which is a string or a list of blocks, if the model finished writing it.
pub fn finished_text(content: &Value, stop_reason: &Value) -> Result<String, ExecutorFailure> {
    if UNFINISHED
        .iter()
        .any(|unfinished| stop_reason == unfinished)
    {
        return Err(malformed(format!("the reply was cut short: {stop_reason}")));
    }
    Ok(match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks
            .iter()
            .filter_map(|block| block["text"].as_str())
            .collect(),
        _ => String::new(),
    })
}
