//! The replies of the three model APIs: whole, streamed and failed.

use crate::support::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Api {
    Chat,
    Messages,
    Responses,
}

/// The tokens of one request.
pub struct Usage {
    pub input: u64,
    /// The part of `input` that was written to the prompt cache.
    pub cache_write: u64,
    pub output: u64,
    /// The part of `output` that shows only in the total.
    pub reasoning_apart: u64,
    pub is_priority: bool,
}

impl Usage {
    /// Its cost at the provider's prices. The priority tier costs double.
    pub fn usd(&self) -> f64 {
        let input = (self.input - self.cache_write) as f64 * 5.0 + self.cache_write as f64 * 6.25;
        let factor = if self.is_priority { 2.0 } else { 1.0 };
        (input + self.output as f64 * 25.0) * factor / 1e6
    }
}

impl Api {
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Messages => "messages",
            Self::Responses => "responses",
        }
    }

    pub fn document(self, text: &str, usage: &Usage) -> Value {
        let tier = if usage.is_priority {
            "priority"
        } else {
            "default"
        };
        let details = json!({"cached_tokens": 0, "cache_write_tokens": usage.cache_write});
        let total = usage.input + usage.output;
        match self {
            Self::Chat => json!({
                "model": "mock", "service_tier": tier,
                "choices": [{"message": {"content": text}, "finish_reason": "stop"}],
                "usage": {
                    "prompt_tokens": usage.input, "prompt_tokens_details": details,
                    "completion_tokens": usage.output - usage.reasoning_apart, "total_tokens": total,
                },
            }),
            Self::Messages => json!({
                "type": "message", "model": "mock", "stop_reason": "end_turn",
                "content": [{"type": "text", "text": text}],
                "usage": {
                    "input_tokens": usage.input - usage.cache_write,
                    "cache_creation_input_tokens": usage.cache_write, "output_tokens": usage.output,
                },
            }),
            Self::Responses => json!({
                "model": "mock", "service_tier": tier, "status": "completed", "error": null,
                "usage": {
                    "input_tokens": usage.input, "input_tokens_details": details,
                    "output_tokens": usage.output, "total_tokens": total,
                },
            }),
        }
    }

    /// The data of each event. The first two start the reply and give its text. Chat Completions
    /// gives counts only if it is `asked_for_counts`.
    pub fn stream(self, text: &str, usage: &Usage, asked_for_counts: bool) -> Vec<String> {
        let whole = self.document(text, usage);
        let tier = &whole["service_tier"];
        let chunk = |delta: Value, reason: Value| json!({"model": "mock", "service_tier": tier, "choices": [{"delta": delta, "finish_reason": reason}]});
        let mut events = match self {
            Self::Chat => vec![
                chunk(json!({"role": "assistant"}), Value::Null),
                chunk(json!({"content": text}), Value::Null),
                chunk(json!({}), "stop".into()),
            ],
            Self::Messages => {
                let mut counts = whole["usage"].clone();
                counts["output_tokens"] = 1.into();
                vec![
                    json!({"type": "message_start", "message": {"model": "mock", "usage": counts}}),
                    json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}),
                    json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": usage.output}}),
                    json!({"type": "message_stop"}),
                ]
            }
            Self::Responses => vec![
                json!({"type": "response.created", "response": {"model": "mock", "service_tier": "auto"}}),
                json!({"type": "response.output_text.delta", "delta": text}),
                json!({"type": "response.completed", "response": whole}),
            ],
        };
        if self == Self::Chat && asked_for_counts {
            events.push(json!({"choices": [], "service_tier": tier, "usage": whole["usage"]}));
        }
        let end = (self == Self::Chat).then(|| "[DONE]".to_owned());
        events.iter().map(Value::to_string).chain(end).collect()
    }

    /// An event that ends a stream in failure.
    pub fn stream_error(self, is_rate_limit: bool) -> Value {
        match (self, is_rate_limit) {
            (Self::Responses, _) => {
                let code = if is_rate_limit {
                    "rate_limit_exceeded"
                } else {
                    "server_error"
                };
                json!({"type": "response.failed", "response": {"status": "failed", "error": {"code": code}}})
            }
            _ => self.document_error(is_rate_limit),
        }
    }

    /// A failure that is sent with the status 200.
    pub fn document_error(self, is_rate_limit: bool) -> Value {
        match (self, is_rate_limit) {
            (Self::Messages, true) => {
                json!({"type": "error", "error": {"type": "rate_limit_error"}})
            }
            (Self::Messages, false) => {
                json!({"type": "error", "error": {"type": "overloaded_error"}})
            }
            (_, true) => json!({"error": {"code": 429, "message": "Slow down"}}),
            (_, false) => {
                json!({"choices": [{"message": {"content": ""}, "finish_reason": "error"}]})
            }
        }
    }
}
