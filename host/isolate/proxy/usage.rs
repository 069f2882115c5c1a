//! Reads token counts from each provider's replies.

use serde_json::Value;

use crate::base::money::Tokens;
use crate::isolate::config::executor::Api;

/// Reads a `usage` object. Anthropic's input count excludes cached tokens, and OpenAI's includes
/// them.
pub fn tokens(api: Api, usage: &Value) -> Tokens {
    let first = |paths: &[&str]| paths.iter().find_map(|path| usage.pointer(path)?.as_u64());
    match api {
        Api::Anthropic => Tokens {
            input_tokens: first(&["/input_tokens"]),
            output_tokens: first(&["/output_tokens"]),
            cache_read_tokens: first(&["/cache_read_input_tokens"]),
            cache_write_tokens: first(&["/cache_creation_input_tokens"]),
        },
        Api::Openai => {
            let cached = first(&[
                "/prompt_tokens_details/cached_tokens",
                "/input_tokens_details/cached_tokens",
                "/cached_input_tokens",
            ]);
            let input = first(&["/prompt_tokens", "/input_tokens"]);
            Tokens {
                input_tokens: input.map(|all| all.saturating_sub(cached.unwrap_or(0))),
                output_tokens: first(&["/completion_tokens", "/output_tokens"]),
                cache_read_tokens: cached,
                cache_write_tokens: None,
            }
        }
    }
}

/// Finds the final token counts in a reply, whether it comes whole or as a stream of events.
#[derive(Default)]
pub struct UsageReader {
    usage: serde_json::Map<String, Value>,
    /// Whether the reply has said that it is over. Until then, its counts may still grow.
    finished: bool,
}

impl UsageReader {
    pub fn read_body(&mut self, body: &[u8]) {
        if let Ok(reply) = serde_json::from_slice(body) {
            self.update(&reply);
            self.finished = true;
        }
    }

    pub fn read_stream_line(&mut self, line: &[u8]) {
        let Some(data) = line.strip_prefix(b"data:").map(<[u8]>::trim_ascii) else {
            return;
        };
        let event: Value = serde_json::from_slice(data).unwrap_or_default();
        let final_events = [
            "message_stop",
            "response.completed",
            "response.incomplete",
            "response.failed",
        ];
        self.finished |=
            data == b"[DONE]" || final_events.iter().any(|kind| event["type"] == *kind);
        self.update(&event);
    }

    /// Each count replaces the one before, because providers send totals and not increments.
    fn update(&mut self, event: &Value) {
        for usage in [
            &event["usage"],
            &event["message"]["usage"],
            &event["response"]["usage"],
        ] {
            let counts = usage
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, count)| !count.is_null());
            self.usage
                .extend(counts.map(|(name, count)| (name.clone(), count.clone())));
        }
    }

    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// The final counts, or `None` if the reply was cut short or gave none.
    pub fn tokens(self, api: Api) -> Option<Tokens> {
        let tokens = tokens(api, &self.usage.into());
        (self.finished && tokens.input_tokens.and(tokens.output_tokens).is_some()).then_some(tokens)
    }
}
