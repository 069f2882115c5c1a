//! Follows a model's reply, whole or streamed, to learn how it ended and what it may be billed.

use std::time::Duration;

use hyper::StatusCode;
use serde_json::{Value, json};

use super::bound::Bound;
use super::error::{ProviderError, wait_in};
use super::usage;
use crate::base::money::Tokens;
use crate::isolate::config::executor::Api;

const FINAL_EVENTS: [&str; 4] = [
    "message_stop",
    "response.completed",
    "response.incomplete",
    "response.failed",
];

/// The tokens for which a request may be billed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Used {
    /// The provider turned it away, or it was never sent.
    Nothing,
    /// The reply's own final counts.
    Counted(Tokens),
    /// The reply failed after it had counted its input. The output is an upper bound.
    PartlyCounted(Tokens),
    /// The reply gave no counts, so these are upper bounds.
    AtMost { input: u64, output: u64 },
}

/// What a reply has shown so far.
pub struct ReplyReader {
    api: Api,
    /// How long the reply asks the client to wait, in its headers or in the text of an error.
    pub wait: Option<Duration>,
    /// How many events of a stream have come, apart from those that only keep it open.
    pub events: u64,
    usage: Value,
    pub model: Option<String>,
    pub tier: Option<String>,
    /// The error that the provider reported.
    pub error: Option<ProviderError>,
    /// Whether the status was an error.
    was_rejected: bool,
    /// Whether the reply has said that it is complete. Until then, its counts may still grow.
    is_finished: bool,
    /// Whether the model has given its reason to stop. Counts may follow that.
    has_stop_reason: bool,
    /// Whether the stream's current event is named `error`.
    is_in_error_event: bool,
    /// Whether the stream has had an error event, after which the model writes no more.
    has_failed: bool,
    /// Whether the model has begun its output. It may have written more than was shown, as it does
    /// when it reasons, or when the provider holds back a tool's input.
    has_output: bool,
    /// How many words a stream has had. Each takes at least one token.
    words: u64,
}

impl ReplyReader {
    pub fn new(api: Api, wait: Option<Duration>) -> Self {
        Self {
            api,
            wait,
            events: 0,
            usage: json!({}),
            model: None,
            tier: None,
            error: None,
            was_rejected: false,
            is_finished: false,
            has_stop_reason: false,
            is_in_error_event: false,
            has_failed: false,
            has_output: false,
            words: 0,
        }
    }

    /// Reads a reply that is not a stream.
    pub fn read_body(&mut self, status: StatusCode, body: &[u8]) {
        if let Ok(reply) = serde_json::from_slice(body) {
            self.read_event(&reply);
            self.is_finished = true;
        }
        if !status.is_success() {
            self.was_rejected = true;
            self.error =
                ProviderError::of(status.as_u16(), &String::from_utf8_lossy(body), self.wait);
        }
        self.read_wait(body);
    }

    /// Only an error is read for a wait, since anything else may hold the model's own words.
    fn read_wait(&mut self, text: &[u8]) {
        if self.error.is_some() {
            self.wait = self.wait.max(wait_in(&String::from_utf8_lossy(text)));
        }
    }

    pub fn read_stream_line(&mut self, line: &[u8]) {
        if let Some(name) = line.strip_prefix(b"event:") {
            self.is_in_error_event = name.trim_ascii() == b"error";
            return;
        }
        // Some servers put a bare JSON error where a stream should be.
        let data = line.strip_prefix(b"data:").unwrap_or(line).trim_ascii();
        let event: Value = serde_json::from_slice(data).unwrap_or_default();
        self.is_finished |=
            data == b"[DONE]" || FINAL_EVENTS.iter().any(|kind| event["type"] == *kind);
        self.events += u64::from(event.is_object() && event["type"] != "ping");
        self.words += words_in(&event["delta"]) + words_in(&event["choices"][0]["delta"]);
        self.read_event(&event);
        if event["type"] == "error" || (self.is_in_error_event && line.starts_with(b"data:")) {
            let text = String::from_utf8_lossy(data);
            let plain = ProviderError::inside(&json!({"error": text}), self.wait);
            self.error = self.error.or(plain);
            self.has_failed = true;
        }
        self.read_wait(data);
    }

    /// Notes that the provider ended the stream in good order. Not all send a final event.
    pub fn read_stream_end(&mut self) {
        self.is_finished |= self.has_stop_reason;
    }

    /// Whether nothing that follows can change the bill.
    pub fn is_over(&self) -> bool {
        self.is_finished || self.has_failed
    }

    fn read_event(&mut self, event: &Value) {
        for part in [event, &event["message"], &event["response"]] {
            // Each count replaces the one before, because providers send totals and not increments.
            for (name, count) in part["usage"].as_object().into_iter().flatten() {
                if !count.is_null() {
                    self.usage[name] = count.clone();
                }
            }
            if let Some(model) = part["model"].as_str().filter(|model| !model.is_empty()) {
                self.model = Some(model.to_owned());
            }
            if let Some(tier) =
                usage::tier(self.api, part).or(usage::tier(self.api, &part["usage"]))
            {
                self.tier = Some(tier.to_owned());
            }
        }
        self.error = self.error.or(ProviderError::inside(event, self.wait));
        self.has_stop_reason |= event["choices"][0]["finish_reason"].is_string();
        self.read_output(event);
    }

    fn read_output(&mut self, event: &Value) {
        let pieces = [&event["delta"], &event["content_block"], &event["item"]];
        self.has_output |= pieces.iter().any(|piece| !piece.is_null());
        let choice = &event["choices"][0];
        let outputs = [&choice["delta"], &choice["message"]].into_iter();
        let fields = outputs.filter_map(Value::as_object).flatten();
        let mut outputs = fields
            .filter(|(key, _)| *key != "role")
            .map(|(_, output)| output)
            .chain([
                &event["content"],
                &event["output"],
                &event["response"]["output"],
            ]);
        self.has_output |= outputs.any(|output| match output {
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            other => other.is_object(),
        });
    }

    pub fn long_cache_writes(&self) -> u64 {
        usage::long_cache_writes(&self.usage)
    }

    /// What the request may be billed, now that no more of the reply will be read.
    pub fn used(&self, bound: Bound) -> Used {
        let tokens = usage::tokens(self.api, &self.usage);
        if self.is_finished && tokens.input_tokens.and(tokens.output_tokens).is_some() {
            return Used::Counted(tokens);
        }
        if self.was_rejected {
            return Used::Nothing;
        }
        // A stream with more words than its limit allows has shown that the limit was ignored.
        let most_output = bound.output.max(self.words);
        // Without an error from the provider, the model may have gone on to its limit.
        let Some(error) = self.error else {
            return Used::AtMost {
                input: bound.input,
                output: most_output,
            };
        };
        let output = if self.has_output { most_output } else { 0 };
        if tokens.input_tokens.is_some() {
            let output_tokens = tokens.output_tokens.max(Some(output));
            return Used::PartlyCounted(Tokens {
                output_tokens,
                ..tokens
            });
        }
        // These two can come after the model has read the input. The others come before.
        if output > 0 || matches!(error, ProviderError::Unavailable | ProviderError::Refused) {
            return Used::AtMost {
                input: bound.input,
                output,
            };
        }
        Used::Nothing
    }
}

/// The fewest words that a piece of a stream can have added. Of its fields only the longest counts,
/// because some servers give the same text under two names.
fn words_in(delta: &Value) -> u64 {
    match delta {
        Value::String(text) => {
            let pairs = text.as_bytes().windows(2);
            let starts = pairs.filter(|pair| pair[0] == b' ' && pair[1].is_ascii_alphanumeric());
            starts.count() as u64
        }
        Value::Object(fields) => fields.values().map(words_in).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::ProviderError::{Quota, RateLimit, Unavailable};
    use super::*;

    const BOUND: Bound = Bound {
        input: 500,
        limit: 9000,
        output: 9000,
    };
    const START: &str = r#"{"type": "message_start", "message": {"usage": {"input_tokens": 7, "output_tokens": 1}}}"#;
    const OVERLOADED: &str = r#"{"type": "error", "error": {"type": "overloaded_error"}}"#;

    fn tokens(output: u64) -> Tokens {
        Tokens {
            input_tokens: Some(7),
            output_tokens: Some(output),
            ..Tokens::default()
        }
    }

    fn at_most(output: u64) -> Used {
        Used::AtMost { input: 500, output }
    }

    #[test]
    fn a_failed_stream_is_charged_only_what_it_can_have_used() {
        let text = r#"{"delta": {"text": "hello"}}"#;
        let thinking = r#"{"content_block": {"type": "thinking"}}"#;
        let limited = r#"{"type": "response.failed", "response": {"output": [], "error": {"code": "rate_limit_exceeded"}}}"#;
        let chat = r#"{"choices": [{"delta": {"content": "hi"}}]}"#;
        let stop = r#"{"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}"#;
        let table: [(Api, &[&str], _, _); 8] = [
            (
                Api::Anthropic,
                &[START, OVERLOADED],
                Some(Unavailable),
                Used::PartlyCounted(tokens(1)),
            ),
            (
                Api::Anthropic,
                &[START, text, OVERLOADED],
                Some(Unavailable),
                Used::PartlyCounted(tokens(9000)),
            ),
            (
                Api::Anthropic,
                &[START, thinking, OVERLOADED],
                Some(Unavailable),
                Used::PartlyCounted(tokens(9000)),
            ),
            (Api::Anthropic, &[START, text], None, at_most(9000)),
            (
                Api::Openai,
                &[limited],
                Some(RateLimit(None)),
                Used::Nothing,
            ),
            (
                Api::Openai,
                &[r#"{"type": "error", "code": "insufficient_quota"}"#],
                Some(Quota),
                Used::Nothing,
            ),
            (
                Api::Openai,
                &[chat, r#"{"error": {"code": 502}}"#],
                Some(Unavailable),
                at_most(9000),
            ),
            (Api::Openai, &[chat, stop], None, Used::Counted(tokens(3))),
        ];
        for (api, events, error, used) in table {
            let mut reader = ReplyReader::new(api, None);
            for event in events {
                reader.read_stream_line(format!("data: {event}\r\n").as_bytes());
            }
            reader.read_stream_end();
            assert_eq!(
                (reader.error, reader.used(BOUND)),
                (error, used),
                "{events:?}"
            );
        }
    }

    #[test]
    fn a_stream_that_breaks_off_past_its_limit_is_charged_for_its_words() {
        let text = " word".repeat(5000);
        let delta = json!({"choices": [{"delta": {"reasoning": text, "reasoning_content": text}}]});
        let mut reader = ReplyReader::new(Api::Openai, None);
        for output in [9000, 10_000] {
            reader.read_stream_line(format!("data: {delta}").as_bytes());
            assert_eq!(reader.used(BOUND), at_most(output));
        }
    }

    #[test]
    fn only_an_error_asks_for_a_wait_and_no_ping_is_progress() {
        let mut reader = ReplyReader::new(Api::Openai, Some(Duration::from_secs(1)));
        for line in [": processing", "", r#"data: {"type": "ping"}"#] {
            reader.read_stream_line(line.as_bytes());
        }
        assert_eq!(reader.events, 0);
        reader.read_stream_line(br#"data: {"delta": "Please retry in 9s"}"#);
        reader.read_stream_line(br#"data: {"error": {"message": "Try again in 3s."}}"#);
        assert_eq!(
            (reader.events, reader.wait),
            (2, Some(Duration::from_secs(3)))
        );
    }

    #[test]
    fn a_failed_body_is_charged_only_what_it_can_have_used() {
        let counted = r#"{"choices": [{"finish_reason": "error"}], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}"#;
        let table = [
            (503, "down", Used::Nothing),
            (200, r#"{"error": {"code": 429}}"#, Used::Nothing),
            (200, r#"{"error": {"code": 502}}"#, at_most(0)),
            (200, counted, Used::Counted(tokens(3))),
            (200, "<html>", at_most(9000)),
        ];
        for (status, body, used) in table {
            let mut reader = ReplyReader::new(Api::Openai, None);
            reader.read_body(StatusCode::from_u16(status).unwrap(), body.as_bytes());
            assert_eq!(reader.used(BOUND), used, "{body}");
        }
    }
}
