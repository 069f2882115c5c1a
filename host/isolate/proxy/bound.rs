//! Works out the most tokens that a request to a model can use.

use serde_json::Value;

use super::allowlist::Inventory;

/// A request has at most one token for each byte. This allows for what providers add to it, such as
/// a preamble for tools.
const ADDED_TOKENS: u64 = 1024;
/// An image is priced by its size in pixels, which its bytes do not bound.
const IMAGE_TOKENS: u64 = 50_000;
/// The definition of a tool that the request only names.
const PREDEFINED_TOOL_TOKENS: u64 = 2048;

/// The calls that the gateway can meter.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Endpoint {
    Messages,
    Chat,
    Responses,
}

impl Endpoint {
    /// The keys that limit the output. The first is the one that the API itself prefers.
    pub fn limit_keys(self) -> &'static [&'static str] {
        match self {
            Self::Messages => &["max_tokens"],
            Self::Chat => &["max_completion_tokens", "max_tokens"],
            Self::Responses => &["max_output_tokens"],
        }
    }
}

/// Some servers read 0 or -1 as no limit.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{0}` must be a whole number above 0")]
pub struct BadLimit(&'static str);

/// The most tokens that a request can use.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Bound {
    pub input: u64,
    /// The output limit of one choice.
    pub limit: u64,
    /// The output of all choices together.
    pub output: u64,
}

impl Bound {
    /// `default_limit` is for a request that sets no limit on its output.
    pub fn of(
        endpoint: Endpoint,
        request: &Value,
        inventory: &Inventory,
        default_limit: u64,
    ) -> Result<Self, BadLimit> {
        let number = |key: &'static str| match &request[key] {
            Value::Null => Ok(None),
            value => value
                .as_u64()
                .filter(|n| *n > 0)
                .map(Some)
                .ok_or(BadLimit(key)),
        };
        let mut limit = None;
        for key in endpoint.limit_keys() {
            limit = limit.max(number(key)?);
        }
        let limit = limit.unwrap_or(default_limit);
        Ok(Self {
            input: request.to_string().len() as u64
                + ADDED_TOKENS
                + inventory.images * IMAGE_TOKENS
                + inventory.predefined_tools * PREDEFINED_TOOL_TOKENS,
            limit,
            output: limit.saturating_mul(number("n")?.unwrap_or(1)),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn bound(request: &Value) -> Result<Bound, BadLimit> {
        let inventory = Inventory::of(Endpoint::Chat, &Default::default(), request);
        Bound::of(Endpoint::Chat, request, &inventory, 500)
    }

    #[test]
    fn the_largest_limit_counts_for_each_choice() {
        let table = [
            (json!({}), Ok(500)),
            (json!({"max_tokens": 2000, "n": 3}), Ok(6000)),
            (json!({"max_tokens": 9, "max_completion_tokens": 1}), Ok(9)),
            (json!({"max_tokens": -1}), Err(BadLimit("max_tokens"))),
            (json!({"n": "2"}), Err(BadLimit("n"))),
        ];
        for (request, output) in table {
            assert_eq!(bound(&request).map(|bound| bound.output), output);
        }
    }

    #[test]
    fn an_image_counts_for_more_than_its_bytes() {
        let request = json!({"messages": [{"content": [{"type": "image_url"}]}]});
        assert!(bound(&request).unwrap().input > IMAGE_TOKENS);
    }
}
