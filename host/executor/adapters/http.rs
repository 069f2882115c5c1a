//! Asks a model through the proxy, for the adapters that call an API themselves.

use serde_json::Value;

use super::adapter::{AdapterSettings, ToolOutput};
use super::tool::{crashed, malformed};
use crate::executor::protocol::payload::{Purpose, Request};
use crate::isolate::config::executor::Api;
use crate::isolate::proxy::ProviderError;
use crate::isolate::proxy::usage::tokens;
use crate::ledger::{AttemptStatus, ExecutorFailure, FailureKind, Repair};

/// The form of a review, within what the strict modes of both APIs accept: every key is required.
///
/// It is kept as text because a model writes keys in the schema's order, which is the prompt's.
pub const ANSWER_SCHEMA: &str = r#"{"type": "object", "properties": {
    "verdict": {"type": "string", "enum": ["clean", "changes_required", "blocked"]},
    "findings": {"type": "array", "items": {"type": "object", "properties": {
        "title": {"type": "string"},
        "detail": {"type": "string"},
        "severity": {"type": "string", "enum": ["blocking", "major", "minor"]},
        "file": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "line": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "quote": {"anyOf": [{"type": "string"}, {"type": "null"}]}},
      "required": ["title", "detail", "severity", "file", "line", "quote"],
      "additionalProperties": false}}},
  "required": ["verdict", "findings"], "additionalProperties": false}"#;

/// An error with one of these in it is about structured output, whatever its status.
const SCHEMA_WORDS: [&str; 6] = [
    "response_format",
    "output_config",
    "json_schema",
    "json schema",
    "structured output",
    "grammar",
];

/// One request to a model.
pub struct ModelRequest {
    pub api: Api,
    pub body: Value,
    /// The key and value that ask this API for structured output, as JSON text.
    pub schema_field: String,
}

impl ModelRequest {
    /// Returns the provider's reply, and notes its text and usage in `output`.
    ///
    /// A review is asked for as structured output if the settings say so, and asked for again
    /// without it if the server refuses that.
    pub fn send(
        &self,
        settings: &AdapterSettings,
        request: &Request,
        output: &mut ToolOutput,
    ) -> Result<Value, ExecutorFailure> {
        let plain = self.body.to_string();
        if settings.structured_output && request.kind == Purpose::Review {
            let fields = plain.strip_suffix('}').expect("the body is an object");
            let status = self.post(&format!("{fields},{}}}", self.schema_field), output)?;
            if !may_refuse_schema(status, &output.raw) {
                return self.read_reply(status, output);
            }
            output.repairs.note(Repair::SchemaRefused);
        }
        let status = self.post(&plain, output)?;
        self.read_reply(status, output)
    }

    /// Returns the reply's status. The sandbox's variables give the proxy's address and key.
    fn post(&self, body: &str, output: &mut ToolOutput) -> Result<u16, ExecutorFailure> {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let client: ureq::Agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .build()
            .into();
        let post = match self.api {
            Api::Anthropic => client
                .post(variable("ANTHROPIC_BASE_URL") + "/v1/messages")
                .header("x-api-key", variable("ANTHROPIC_API_KEY"))
                .header("anthropic-version", "2023-06-01"),
            Api::Openai => client
                .post(variable("OPENAI_BASE_URL") + "/chat/completions")
                .header(
                    "authorization",
                    format!("Bearer {}", variable("OPENAI_API_KEY")),
                ),
        };
        let failed = |error: ureq::Error| crashed(&format!("the request failed: {error}"), None);
        let mut response = post
            .content_type("application/json")
            .send(body)
            .map_err(failed)?;
        output.raw = response.body_mut().read_to_string().map_err(failed)?;
        Ok(response.status().as_u16())
    }

    fn read_reply(&self, status: u16, output: &mut ToolOutput) -> Result<Value, ExecutorFailure> {
        let reply = serde_json::from_str::<Value>(&output.raw);
        if let Ok(reply) = &reply {
            output.usage.tokens = tokens(self.api, &reply["usage"]);
        }
        if let Some(error) = ProviderError::of(status, &output.raw, None) {
            let status = ureq::http::StatusCode::from_u16(status).unwrap_or_default();
            return Err(ExecutorFailure {
                kind: FailureKind::of(error),
                ..crashed(&format!("HTTP {status}: {}", output.raw), None)
            });
        }
        reply.map_err(broken_reply)
    }
}

/// Servers that lack structured output refuse it in many ways, and some do not say what they refuse.
fn may_refuse_schema(status: u16, body: &str) -> bool {
    let names_schema = || {
        let body = body.to_lowercase();
        SCHEMA_WORDS.iter().any(|word| body.contains(word))
    };
    match ProviderError::of(status, body, None) {
        None => false,
        Some(ProviderError::InvalidRequest) => true,
        // With a status of success, the body may hold the model's own words.
        Some(ProviderError::Refused) if status == 200 => false,
        Some(_) => names_schema(),
    }
}

/// The model does not write the reply around its text, so a broken one is the provider's outage.
pub fn broken_reply(why: impl std::fmt::Display) -> ExecutorFailure {
    crashed(&format!("the provider's reply is broken: {why}"), Some(502))
}

/// Fails unless the reason for stopping, in either API, says that the model finished its reply.
pub fn check_finished(
    stop_reason: &Value,
    settings: &AdapterSettings,
) -> Result<(), ExecutorFailure> {
    let cut_off = |detail: String| Err(ExecutorFailure::new(AttemptStatus::OutputLimit, detail));
    match stop_reason
        .as_str()
        .unwrap_or_default()
        .to_lowercase()
        .as_str()
    {
        "max_tokens" | "length" => cut_off(format!(
            "the reply was cut off at the output limit; `max_tokens` is {}",
            settings.max_tokens
        )),
        "model_context_window_exceeded" | "model_length" => {
            cut_off("the reply was cut off at the limit of the model's context window".into())
        }
        "pause_turn" => Err(malformed("the model paused before it had answered")),
        _ => Ok(()),
    }
}

/// The text of `content`, which is a string or a list of parts. Parts of thinking are left out.
pub fn text_of(content: &Value) -> String {
    let kind = content["type"].as_str().unwrap_or_default();
    let is_thinking =
        kind.contains("thinking") || kind.contains("reasoning") || content["thought"] == true;
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(text_of).collect(),
        Value::Object(_) if !is_thinking => text_of(&content["text"]),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_error_that_may_be_about_the_schema_is_asked_again() {
        for (status, body, expected) in [
            (400, "unknown field", true),
            (422, "", true),
            (500, "failed to parse grammar", true),
            (200, r#"{"error": {"message": "no response_format"}}"#, true),
            (
                200,
                r#"{"choices": [{"message": {"content": "grammar"}}]}"#,
                false,
            ),
            (400, "your credit balance is too low", false),
            (429, "slow down", false),
            (503, "away", false),
        ] {
            assert_eq!(may_refuse_schema(status, body), expected, "{status} {body}");
        }
    }

    #[test]
    fn parts_are_joined_without_the_thinking() {
        let parts = json!([
            {"type": "thinking", "thinking": "no"},
            {"type": "reasoning_text", "text": "no"},
            {"type": "text", "text": "a"},
            "b",
        ]);
        assert_eq!(text_of(&parts), "ab");
    }
}
