//! Reads token counts from each provider's `usage` object.

use serde_json::Value;

use crate::base::money::Tokens;
use crate::isolate::config::executor::Api;

/// Reads a `usage` object.
pub fn tokens(api: Api, usage: &Value) -> Tokens {
    match api {
        Api::Anthropic => Tokens {
            input_tokens: anthropic_count(usage, "/input_tokens"),
            output_tokens: anthropic_count(usage, "/output_tokens"),
            cache_read_tokens: anthropic_count(usage, "/cache_read_input_tokens"),
            cache_write_tokens: anthropic_count(usage, "/cache_creation_input_tokens"),
        },
        Api::Openai => openai_tokens(usage),
    }
}

/// How many of the tokens that were written to the cache have the longer lifetime.
pub(super) fn long_cache_writes(usage: &Value) -> u64 {
    let openai = [
        "/input_tokens_details/cache_write_tokens_details/ttl_12h_tokens",
        "/prompt_tokens_details/cache_write_tokens_details/ttl_12h_tokens",
    ];
    let anthropic = anthropic_count(usage, "/cache_creation/ephemeral_1h_input_tokens");
    anthropic.or(count(usage, &openai)).unwrap_or(0)
}

/// The service tier that a request asks for, or that a reply or its `usage` reports.
pub(super) fn tier(api: Api, object: &Value) -> Option<&str> {
    let key = match api {
        // Anthropic's own `service_tier` is capacity that was paid for in advance.
        Api::Anthropic => "speed",
        Api::Openai => "service_tier",
    };
    match object[key].as_str()? {
        "auto" => None,
        "fast" if api == Api::Openai => Some("priority"),
        tier => Some(tier),
    }
}

/// Work such as compaction is counted only under `iterations`, which also repeats the rest.
fn anthropic_count(usage: &Value, path: &str) -> Option<u64> {
    let iterations = usage["iterations"].as_array().into_iter().flatten();
    let counts = iterations.filter_map(|iteration| count(iteration, &[path]));
    count(usage, &[path]).max(counts.reduce(u64::saturating_add))
}

/// OpenAI's count of input includes what was read from the cache and written to it.
fn openai_tokens(usage: &Value) -> Tokens {
    let read = [
        "/prompt_tokens_details/cached_tokens",
        "/input_tokens_details/cached_tokens",
        "/cached_input_tokens",
        "/prompt_cache_hit_tokens",
    ];
    let written = [
        "/prompt_tokens_details/cache_write_tokens",
        "/input_tokens_details/cache_write_tokens",
        "/cache_write_input_tokens",
        "/cache_creation_input_tokens",
    ];
    let read = count(usage, &read);
    let written = count(usage, &written);
    let cached = read.unwrap_or(0).saturating_add(written.unwrap_or(0));
    let input = count(usage, &["/prompt_tokens", "/input_tokens"]);
    Tokens {
        input_tokens: input.map(|all| all.saturating_sub(cached)),
        output_tokens: openai_output(usage, input),
        cache_read_tokens: read,
        cache_write_tokens: written,
    }
}

/// OpenAI counts reasoning as output. Some compatible servers bill it and count it apart, which
/// shows in their total, or in more reasoning than output.
fn openai_output(usage: &Value, input: Option<u64>) -> Option<u64> {
    let output = count(usage, &["/completion_tokens", "/output_tokens"])?;
    let reasoning = [
        "/completion_tokens_details/reasoning_tokens",
        "/output_tokens_details/reasoning_tokens",
        "/reasoning_tokens",
    ];
    let apart = count(usage, &reasoning).filter(|reasoning| *reasoning > output);
    let total = count(usage, &["/total_tokens"]).zip(input);
    let rest_of_total = total.map_or(0, |(total, input)| total.saturating_sub(input));
    Some(output.saturating_add(apart.unwrap_or(0)).max(rest_of_total))
}

/// The first count at one of these paths. Some servers write a count as `12.0`.
fn count(usage: &Value, paths: &[&str]) -> Option<u64> {
    let numbers = paths
        .iter()
        .filter_map(|path| usage.pointer(path)?.as_f64());
    numbers
        .filter(|number| *number >= 0.0)
        .map(|number| number.ceil() as u64)
        .next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_billed_token_is_counted_once() {
        // Input, output, cache reads, cache writes, and long cache writes.
        let table = [
            (
                Api::Openai,
                r#"{"prompt_tokens": 10, "completion_tokens": 5.0, "total_tokens": 115}"#,
                [10, 105, 0, 0, 0],
            ),
            (
                Api::Openai,
                r#"{"prompt_tokens": 10, "completion_tokens": 5, "completion_tokens_details": {"reasoning_tokens": 50}}"#,
                [10, 55, 0, 0, 0],
            ),
            (
                Api::Openai,
                r#"{"input_tokens": 10, "output_tokens": 9, "total_tokens": 19, "output_tokens_details": {"reasoning_tokens": 4}}"#,
                [10, 9, 0, 0, 0],
            ),
            (
                Api::Openai,
                r#"{"input_tokens": 10, "output_tokens": 1, "input_tokens_details": {"cached_tokens": 2, "cache_write_tokens": 5, "cache_write_tokens_details": {"ttl_12h_tokens": 4}}}"#,
                [3, 1, 2, 5, 4],
            ),
            (
                Api::Anthropic,
                r#"{"input_tokens": 1, "output_tokens": 2, "cache_creation_input_tokens": 9, "cache_creation": {"ephemeral_1h_input_tokens": 7}}"#,
                [1, 2, 0, 9, 7],
            ),
            (
                Api::Anthropic,
                r#"{"input_tokens": 1, "output_tokens": 2, "iterations": [{"input_tokens": 90, "output_tokens": 30}, {"input_tokens": 1, "output_tokens": 2}]}"#,
                [91, 32, 0, 0, 0],
            ),
        ];
        for (api, text, expected) in table {
            let usage = serde_json::from_str(text).unwrap();
            let tokens = tokens(api, &usage);
            let counts = [
                tokens.input_tokens,
                tokens.output_tokens,
                tokens.cache_read_tokens,
                tokens.cache_write_tokens,
                Some(long_cache_writes(&usage)),
            ];
            assert_eq!(counts.map(|count| count.unwrap_or(0)), expected, "{text}");
        }
    }
}
