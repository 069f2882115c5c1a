//! Lists the parts of a request whose cost has a bound, and finds the parts that are not listed.
//!
//! The lists follow the request types of Anthropic's and OpenAI's SDKs, and what Claude Code and
//! Codex send. Each is a string of words.

use std::collections::BTreeSet;

use hyper::HeaderMap;
use serde_json::Value;

use super::bound::Endpoint;
use crate::base::text::head;

const SHARED_FIELDS: &str =
    "model metadata service_tier stream temperature tool_choice tools top_k top_p";
const MESSAGES_FIELDS: &str = "cache_control context_management diagnostics inference_geo \
    max_tokens messages output_config output_format speed stop_sequences system thinking thread";
const OPENAI_FIELDS: &str = "moderation parallel_tool_calls prompt_cache_key prompt_cache_options \
    prompt_cache_retention reasoning safety_identifier store stream_options top_logprobs user";
const CHAT_FIELDS: &str = "frequency_penalty function_call functions logit_bias logprobs \
    max_completion_tokens max_tokens messages modalities n presence_penalty reasoning_effort \
    response_format seed stop verbosity";
/// What servers that imitate Chat Completions add to it.
const COMPATIBLE_FIELDS: &str = "cache_prompt chat_template_kwargs enable_thinking grammar \
    include_reasoning min_p random_seed reasoning_format repeat_penalty repetition_penalty \
    thinking top_a typical_p usage";
const RESPONSES_FIELDS: &str = "background client_metadata include input instructions \
    max_output_tokens max_tool_calls text truncation";

/// The settings that have a bound only with certain values. A path goes through lists.
const SETTINGS: [(&str, &str); 10] = [
    ("background", "false"),
    (
        "context_management.edits.type",
        "clear_thinking clear_tool_uses",
    ),
    ("inference_geo", "global"),
    ("modalities", "text"),
    ("prompt_cache_options.ttl", "30m"),
    ("reasoning.experimental", ""),
    ("reasoning.mode", "standard"),
    ("service_tier", "auto default flex on_demand standard_only"),
    ("speed", "standard"),
    ("thread.type", "create"),
];
/// Like [`SETTINGS`], for those that any message, part or tool may have.
const PART_SETTINGS: [(&str, &str); 2] = [
    ("cache_control.ttl", "5m"),
    ("prompt_cache_breakpoint.ttl", "30m"),
];

/// Content that is all in the request, so that its bytes bound its tokens.
const TEXT_CONTENT: &str = "additional_tools agent_message apply_patch_call \
    apply_patch_call_output compaction custom_tool_call custom_tool_call_output encrypted_content \
    function_call function_call_output input_text local_shell_call local_shell_call_output message \
    output_text reasoning reasoning_text redacted_thinking refusal search_result shell_call \
    shell_call_output summary_text text thinking tool_addition tool_definition tool_reference \
    tool_removal tool_result tool_search_call tool_search_output tool_use";
const IMAGE_CONTENT: &str = "image image_url input_image";
/// Tools that the client defines and runs. Those that the provider runs are billed by use.
const CLIENT_TOOLS: &str = "custom function namespace";
/// Tools that the client runs, but whose definitions the provider adds to the prompt.
const PREDEFINED_TOOLS: &str = "apply_patch bash local_shell memory text_editor";

/// A header with one of these in its name speaks to a provider or a router, or changes how the body
/// is read. It must be one of [`PROVIDER_HEADERS`].
const PROVIDER_HEADER_SIGNS: &str = "anthropic openai openrouter x-amz x-goog x-vertex x-ms- azure \
    cf-aig helicone litellm portkey tier priority model override content-encoding";
const PROVIDER_HEADERS: &str = "anthropic-beta anthropic-dangerous-direct-browser-access \
    anthropic-version openai-beta x-openai-internal-codex-responses-lite x-openai-subagent \
    x-openrouter-title";
/// The values of `anthropic-beta` that do not change a price by themselves, without their dates.
const BETAS: &str = "advanced-tool-use claude-code context-management effort extended-cache-ttl \
    fine-grained-tool-streaming inline-tools interleaved-thinking message-threads \
    mid-conversation-output-config mid-conversation-system mid-conversation-system-clear-at \
    mid-conversation-tool-changes model-context-window-exceeded output-128k output-300k \
    per-turn-control prompt-caching prompt-caching-scope redact-thinking structured-outputs \
    task-budgets thinking-binding-controls thinking-display-titles thinking-display-updates \
    thinking-token-count token-counting token-efficient-tools tool-search-tool";

/// What a request holds besides text.
#[derive(Debug, Default)]
pub struct Inventory {
    /// The parts that are not on the lists, under the names that `allow_unbounded` takes.
    pub unbounded: BTreeSet<String>,
    pub images: u64,
    pub predefined_tools: u64,
}

impl Inventory {
    pub fn of(endpoint: Endpoint, headers: &HeaderMap, request: &Value) -> Self {
        let mut inventory = Self::default();
        let lists: &[&str] = match endpoint {
            Endpoint::Messages => &[SHARED_FIELDS, MESSAGES_FIELDS],
            Endpoint::Chat => &[SHARED_FIELDS, OPENAI_FIELDS, CHAT_FIELDS, COMPATIBLE_FIELDS],
            Endpoint::Responses => &[SHARED_FIELDS, OPENAI_FIELDS, RESPONSES_FIELDS],
        };
        for (field, value) in request.as_object().into_iter().flatten() {
            if !value.is_null() && !lists.iter().any(|list| is_in(list, field)) {
                inventory.note(field);
            }
        }
        inventory.check_settings(request, &SETTINGS);
        inventory.check_settings(request, &PART_SETTINGS);
        for key in ["system", "instructions", "messages", "input"] {
            inventory.check_content(&request[key], request["store"] != false);
        }
        inventory.check_tools(&request["tools"]);
        inventory.check_headers(headers);
        inventory
    }

    /// Whether the request asks for a prompt cache with the longer lifetime.
    pub fn has_long_cache(&self) -> bool {
        self.unbounded.iter().any(|name| name.contains(".ttl="))
    }

    /// The unbounded parts that `allowed` does not name. A name without a value allows every value.
    pub fn refused(&self, allowed: &[String]) -> Vec<String> {
        let is_allowed = |part: &str| {
            let without_value = part.split('=').next().unwrap_or(part);
            allowed
                .iter()
                .any(|name| name == part || name == without_value)
        };
        self.unbounded
            .iter()
            .filter(|part| !is_allowed(part))
            .cloned()
            .collect()
    }

    fn note(&mut self, name: &str) {
        self.unbounded.insert(head(name, 200));
    }

    fn check_settings(&mut self, object: &Value, settings: &[(&str, &str)]) {
        for (path, allowed) in settings {
            let mut values = vec![object];
            for key in path.split('.') {
                values = values.iter().flat_map(|value| items(&value[key])).collect();
            }
            for value in values.into_iter().map(text_of) {
                if !is_in(allowed, undated(&value)) {
                    self.note(&format!("{path}={value}"));
                }
            }
        }
    }

    /// Checks messages and their parts. A tool call's arguments are not entered, because they are
    /// only text. The recursion is safe because serde_json limits the depth.
    fn check_content(&mut self, content: &Value, may_be_stored: bool) {
        for part in items(content).iter().filter(|part| !part.is_string()) {
            let kind = match &part["type"] {
                Value::Null if part["role"].is_null() && !part["id"].is_null() => {
                    "item_reference".into()
                }
                Value::Null => "message".into(),
                kind => text_of(kind),
            };
            // The provider fills in such an item from its own store.
            let is_stored =
                kind == "reasoning" && may_be_stored && part["encrypted_content"].is_null();
            if is_in(IMAGE_CONTENT, &kind) {
                self.images += 1;
            } else if is_stored || !is_in(TEXT_CONTENT, &kind) {
                self.note(&format!("content={kind}"));
            }
            if !part["audio"].is_null() {
                self.note("content=audio");
            }
            self.check_settings(part, &PART_SETTINGS);
            self.check_tools(&part["tools"]);
            self.check_tools(&part["definition"]);
            for key in ["content", "output", "summary", "tool"] {
                self.check_content(&part[key], may_be_stored);
            }
        }
    }

    fn check_tools(&mut self, tools: &Value) {
        for tool in items(tools) {
            let kind = match &tool["type"] {
                Value::Null => "custom".into(),
                kind => text_of(kind),
            };
            let is_predefined = match kind.as_str() {
                "tool_search" => tool["execution"] == "client",
                "shell" => tool["environment"]["type"] == "local",
                kind => is_in(PREDEFINED_TOOLS, undated(kind)),
            };
            if is_predefined {
                self.predefined_tools += 1;
            } else if !is_in(CLIENT_TOOLS, &kind) {
                self.note(&format!("tool={kind}"));
            }
            self.check_settings(tool, &PART_SETTINGS);
            self.check_tools(&tool["tools"]);
        }
    }

    fn check_headers(&mut self, headers: &HeaderMap) {
        for name in headers.keys().map(|name| name.as_str()) {
            let mut signs = PROVIDER_HEADER_SIGNS.split_whitespace();
            if signs.any(|sign| name.contains(sign)) && !is_in(PROVIDER_HEADERS, name) {
                self.note(&format!("header={name}"));
            }
        }
        for list in headers.get_all("anthropic-beta") {
            for beta in String::from_utf8_lossy(list.as_bytes())
                .split(',')
                .map(str::trim)
            {
                if !beta.is_empty() && !is_in(BETAS, undated(beta)) {
                    self.note(&format!("anthropic-beta={beta}"));
                }
            }
        }
    }
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// A name without the date that versions it, as in `bash_20250124` or `effort-2025-11-24`.
fn undated(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-' || c == '_')
}

/// The items of a list, or a single value as a list of one.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        value => std::slice::from_ref(value),
    }
}

fn text_of(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::Endpoint::{Chat, Messages, Responses};
    use super::*;

    fn inventory(endpoint: Endpoint, request: &str) -> Inventory {
        Inventory::of(
            endpoint,
            &HeaderMap::new(),
            &serde_json::from_str(request).unwrap(),
        )
    }

    #[test]
    fn each_part_without_a_bound_is_named() {
        let table = [
            (Chat, r#"{"invented_next_year": 1}"#, "invented_next_year"),
            (
                Chat,
                r#"{"Max_Tokens": 9, "n_predict": -1}"#,
                "Max_Tokens n_predict",
            ),
            (Chat, r#"{"service_tier": "fast"}"#, "service_tier=fast"),
            (
                Chat,
                r#"{"modalities": ["text", "audio"]}"#,
                "modalities=audio",
            ),
            (
                Chat,
                r#"{"messages": [{"audio": {"id": "a"}}]}"#,
                "content=audio",
            ),
            (
                Chat,
                r#"{"messages": [{"content": [{"type": "video_url"}]}]}"#,
                "content=video_url",
            ),
            (
                Responses,
                r#"{"previous_response_id": "r"}"#,
                "previous_response_id",
            ),
            (Responses, r#"{"background": true}"#, "background=true"),
            (
                Responses,
                r#"{"reasoning": {"mode": "pro"}}"#,
                "reasoning.mode=pro",
            ),
            (
                Responses,
                r#"{"prompt_cache_options": {"ttl": "12h"}}"#,
                "prompt_cache_options.ttl=12h",
            ),
            (
                Responses,
                r#"{"input": [{"id": "m"}]}"#,
                "content=item_reference",
            ),
            (
                Responses,
                r#"{"input": [{"type": "reasoning", "id": "r"}]}"#,
                "content=reasoning",
            ),
            (
                Responses,
                r#"{"input": [{"output": [{"type": "input_file"}]}]}"#,
                "content=input_file",
            ),
            (
                Responses,
                r#"{"tools": [{"type": "shell"}, {"type": "tool_search"}]}"#,
                "tool=shell tool=tool_search",
            ),
            (
                Responses,
                r#"{"input": [{"tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}]}]}"#,
                "tool=web_search",
            ),
            (
                Messages,
                r#"{"cache_control": {"ttl": "1h"}}"#,
                "cache_control.ttl=1h",
            ),
            (
                Messages,
                r#"{"tools": [{"cache_control": {"ttl": "1h"}}]}"#,
                "cache_control.ttl=1h",
            ),
            (
                Messages,
                r#"{"thread": {"type": "continue"}}"#,
                "thread.type=continue",
            ),
            (
                Messages,
                r#"{"fallbacks": [{}], "speed": "fast"}"#,
                "fallbacks speed=fast",
            ),
            (
                Messages,
                r#"{"context_management": {"edits": [{"type": "compact_20260112"}]}}"#,
                "context_management.edits.type=compact_20260112",
            ),
            (
                Messages,
                r#"{"tools": [{"type": "bash_code_execution"}]}"#,
                "tool=bash_code_execution",
            ),
            (
                Messages,
                r#"{"messages": [{"content": [{"tool": {"definition": {"type": "advisor_20260301"}}}]}]}"#,
                "tool=advisor_20260301",
            ),
            (
                Messages,
                r#"{"messages": [{"content": [{"type": "tool_result", "content": [{"type": "document"}]}]}]}"#,
                "content=document",
            ),
        ];
        for (endpoint, request, names) in table {
            let inventory = inventory(endpoint, request);
            let refused = inventory.refused(&[]);
            assert_eq!(refused.join(" "), names, "{request}");
            assert!(inventory.refused(&refused).is_empty());
        }
    }

    #[test]
    fn ordinary_requests_have_a_bound() {
        let table = [
            (
                Chat,
                r#"{"audio": null, "response_format": {"schema": {"type": "file"}}}"#,
            ),
            (
                Messages,
                r#"{"context_management": {"edits": [{"type": "clear_thinking_20251015"}]}}"#,
            ),
            (
                Messages,
                r#"{"messages": [{"content": [{"type": "tool_use", "input": {"type": "document"}}]}]}"#,
            ),
            (
                Messages,
                r#"{"tools": [{"type": "bash_20250124"}, {"input_schema": {"type": "object"}}]}"#,
            ),
            (
                Responses,
                r#"{"background": false, "tools": [{"type": "tool_search", "execution": "client"}]}"#,
            ),
            (
                Responses,
                r#"{"input": [{"type": "reasoning", "encrypted_content": "x"}]}"#,
            ),
        ];
        for (endpoint, request) in table {
            assert_eq!(
                inventory(endpoint, request).refused(&[]),
                [""; 0],
                "{request}"
            );
        }
    }

    #[test]
    fn headers_that_speak_to_a_provider_must_be_known() {
        let mut headers = HeaderMap::new();
        for (name, value) in [
            ("anthropic-beta", "effort-2025-11-24, context-1m-2025-08-07"),
            ("anthropic-version", "2023-06-01"),
            ("openai-project", "another"),
            ("x-trace", "1"),
        ] {
            headers.insert(name, value.parse().unwrap());
        }
        let inventory = Inventory::of(Messages, &headers, &Value::Null);
        assert_eq!(
            inventory.refused(&[]),
            [
                "anthropic-beta=context-1m-2025-08-07",
                "header=openai-project"
            ]
        );
        assert_eq!(
            inventory.refused(&["anthropic-beta".into()]),
            ["header=openai-project"]
        );
    }
}
