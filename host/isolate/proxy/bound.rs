//! Works out the most that a request to a model can cost.

use serde_json::{Map, Value};

use crate::base::money::{Price, Usd};

/// A request has at most one token for each byte. This allows for what providers add to it, such as
/// a preamble for tools.
const ADDED_TOKENS: u64 = 1024;
/// An image is priced by its size in pixels, which its bytes do not bound.
const IMAGE_TOKENS: u64 = 50_000;
const OUTPUT_KEYS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
/// Each of these brings in input that is not in the request, or is billed at other rates.
const UNBOUNDED_KEYS: [&str; 9] = [
    "previous_response_id",
    "conversation",
    "prompt",
    "background",
    "web_search_options",
    "mcp_servers",
    "container",
    "audio",
    "prediction",
];
const UNBOUNDED_PARTS: [&str; 6] = [
    "document",
    "file",
    "input_file",
    "input_audio",
    "item_reference",
    "container_upload",
];
/// Prefixes of the tools that the client runs. Tools that the provider runs are billed by use.
const CLIENT_TOOLS: [&str; 8] = [
    "function",
    "custom",
    "namespace",
    "local_shell",
    "apply_patch",
    "bash_",
    "text_editor_",
    "memory_",
];

/// The part of a request whose cost has no upper bound.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unbounded {
    #[error("`{0}`")]
    Key(&'static str),
    #[error("`{0}` = {1}")]
    Setting(&'static str, String),
    #[error("the provider's tool `{0}`")]
    ProviderTool(String),
    #[error("content of type `{0}`")]
    Content(String),
    #[error("a one-hour prompt cache")]
    LongCache,
}

/// Prices the request's worst case. If it has no output limit, one is added under `limit_key`.
pub fn worst_case(
    request: &mut Map<String, Value>,
    price: &Price,
    limit_key: &str,
    default_limit: u64,
) -> Result<Usd, Unbounded> {
    let is_set = |key: &str| {
        request
            .get(key)
            .is_some_and(|value| !matches!(value, Value::Null | Value::Bool(false)))
    };
    if let Some(key) = UNBOUNDED_KEYS.into_iter().find(|key| is_set(key)) {
        return Err(Unbounded::Key(key));
    }
    for (key, premium) in [("service_tier", "priority"), ("speed", "fast")] {
        if request.get(key).is_some_and(|value| value == premium) {
            return Err(Unbounded::Setting(key, premium.into()));
        }
    }
    let tools = request
        .get("tools")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    let on_server = |tool: &&Value| tool["execution"] != "client";
    let mut kinds = tools
        .filter(on_server)
        .filter_map(|tool| tool["type"].as_str());
    if let Some(kind) =
        kinds.find(|kind| !CLIENT_TOOLS.iter().any(|client| kind.starts_with(client)))
    {
        return Err(Unbounded::ProviderTool(kind.into()));
    }
    let number = |key: &'static str| match request.get(key) {
        None | Some(Value::Null) => Ok(None),
        Some(value) => value
            .as_u64()
            .filter(|n| *n > 0)
            .map(Some)
            .ok_or_else(|| Unbounded::Setting(key, value.to_string())),
    };
    let limits = OUTPUT_KEYS
        .into_iter()
        .map(number)
        .collect::<Result<Vec<_>, _>>()?;
    let choices = number("n")?.unwrap_or(1);
    let output = limits.into_iter().flatten().max().unwrap_or(default_limit);
    // Chat Completions accepts two names for the limit. The other APIs ignore all but their own.
    if !(is_set(limit_key) || (limit_key == "max_completion_tokens" && is_set("max_tokens"))) {
        request.insert(limit_key.to_owned(), output.into());
    }
    let images = request
        .iter()
        .filter(|(key, _)| *key != "tools")
        .map(|(_, part)| count_images(part));
    let images = images.sum::<Result<u64, Unbounded>>()?;
    let bytes = serde_json::to_vec(request)
        .expect("a JSON value can always be written")
        .len() as u64;
    Ok(price.bound(
        bytes + ADDED_TOKENS + images * IMAGE_TOKENS,
        output.saturating_mul(choices),
    ))
}

/// Counts the images in a part of a request, and refuses content whose cost has no bound. The
/// recursion is safe because serde_json limits the depth.
fn count_images(part: &Value) -> Result<u64, Unbounded> {
    let kind = part["type"].as_str().unwrap_or_default();
    if UNBOUNDED_PARTS.contains(&kind) {
        return Err(Unbounded::Content(kind.into()));
    }
    if part["cache_control"]["ttl"] == "1h" {
        return Err(Unbounded::LongCache);
    }
    let own = u64::from(["image", "image_url", "input_image"].contains(&kind));
    match part {
        Value::Array(items) => items.iter().map(count_images).sum(),
        // A tool call's arguments are text that the model wrote, whatever keys they have.
        Value::Object(_) if kind == "tool_use" => Ok(0),
        Value::Object(keys) => Ok(own
            + keys
                .values()
                .map(count_images)
                .sum::<Result<u64, Unbounded>>()?),
        _ => Ok(0),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A dollar for each thousand tokens of output, and nothing for input.
    fn bound(mut request: Value) -> Result<(f64, Value), Unbounded> {
        let price = serde_json::from_value(json!({"input": 0, "output": 1000})).unwrap();
        let bound = worst_case(
            request.as_object_mut().unwrap(),
            &price,
            "max_output_tokens",
            500,
        )?;
        Ok((bound.into(), request["max_output_tokens"].clone()))
    }

    #[test]
    fn the_limit_that_is_priced_is_the_one_that_is_sent() {
        assert_eq!(bound(json!({})), Ok((0.5, json!(500))));
        assert_eq!(
            bound(json!({"max_output_tokens": 2000, "n": 3})),
            Ok((6.0, json!(2000)))
        );
        assert_eq!(bound(json!({"max_tokens": 1})), Ok((0.001, json!(1))));
    }

    #[test]
    fn what_has_no_worst_case_is_refused() {
        let requests = [
            json!({"previous_response_id": "r"}),
            json!({"service_tier": "priority"}),
            json!({"tools": [{"type": "web_search_20250305"}]}),
            json!({"max_tokens": -1}),
            json!({"input": [{"content": [{"type": "input_file"}]}]}),
            json!({"system": [{"cache_control": {"ttl": "1h"}}]}),
        ];
        for request in requests {
            assert!(bound(request.clone()).is_err(), "{request}");
        }
    }
}
