//! Writes the output limit into a request, under the keys that its server takes.
//!
//! Chat Completions has two keys for the limit. Some servers silently ignore one, some refuse one,
//! and some refuse the two together. So a request first has both. A server that refuses this is
//! asked again with each key alone, which costs nothing.

use hyper::StatusCode;
use serde_json::Value;

use super::bound::Endpoint;
use super::json;

/// The keys under which one try sends the limit.
pub type LimitKeys = &'static [&'static str];

const BOTH: LimitKeys = &["max_completion_tokens", "max_tokens"];
const OLD: LimitKeys = &["max_tokens"];
const NEW: LimitKeys = &["max_completion_tokens"];
const UNSUPPORTED: [&str; 8] = [
    "unsupported",
    "not supported",
    "unknown",
    "unrecognized",
    "not permitted",
    "same time",
    "both",
    "instead",
];

/// The keys under which the request has a limit, or else the key that its API prefers.
pub fn own_keys(endpoint: Endpoint, request: &Value) -> LimitKeys {
    let has_all = |keys: &LimitKeys| keys.iter().all(|key| !request[key].is_null());
    match endpoint {
        Endpoint::Chat => [BOTH, OLD].into_iter().find(has_all).unwrap_or(NEW),
        Endpoint::Messages | Endpoint::Responses => endpoint.limit_keys(),
    }
}

/// The keys to try, in order. `accepted` is what the server took for this model before.
pub fn keys_to_try(endpoint: Endpoint, accepted: Option<LimitKeys>) -> Vec<LimitKeys> {
    match endpoint {
        Endpoint::Chat => accepted.map_or(vec![BOTH, OLD, NEW], |keys| vec![keys]),
        Endpoint::Messages | Endpoint::Responses => vec![endpoint.limit_keys()],
    }
}

/// Whether a reply may be a refusal of the keys under which the limit was sent.
pub fn is_refusal(status: StatusCode, body: &[u8]) -> bool {
    let text = String::from_utf8_lossy(body);
    matches!(status.as_u16(), 400 | 422) && BOTH.iter().any(|key| text.contains(key))
}

/// Whether a refusal is of a key itself, and so will be repeated, and not of the limit's size.
pub fn is_lasting_refusal(body: &[u8]) -> bool {
    let text = String::from_utf8_lossy(body).to_lowercase();
    UNSUPPORTED.iter().any(|sign| text.contains(sign))
}

/// `body`, which parses as `request`, with a limit under each of `keys` and under no other key.
pub fn apply(
    endpoint: Endpoint,
    body: &[u8],
    request: &Value,
    keys: LimitKeys,
    limit: u64,
) -> Vec<u8> {
    let mut body = body.to_vec();
    for key in endpoint.limit_keys() {
        match (keys.contains(key), request[key].is_null()) {
            (true, true) => json::set(&mut body, key, &limit.into()),
            (false, false) => json::remove(&mut body, key),
            _ => {}
        }
    }
    // Without this, such a stream has no counts, and would be charged its worst case.
    let options = &request["stream_options"];
    if endpoint == Endpoint::Chat && request["stream"] == true && options["include_usage"] != true {
        let mut options = options.as_object().cloned().unwrap_or_default();
        options.insert("include_usage".into(), true.into());
        json::set(&mut body, "stream_options", &options.into());
    }
    body
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_sent_under_just_the_chosen_keys() {
        let table = [
            (
                r#"{"z": 1, "max_tokens": 5}"#,
                OLD,
                r#"{"z": 1, "max_tokens": 5}"#,
            ),
            (
                r#"{"max_tokens": 5}"#,
                BOTH,
                r#"{"max_tokens": 5,"max_completion_tokens":5}"#,
            ),
            (
                r#"{"max_tokens": 5, "a": 1}"#,
                NEW,
                r#"{"a": 1,"max_completion_tokens":5}"#,
            ),
            (
                r#"{"max_tokens": null, "stream": true}"#,
                OLD,
                r#"{"max_tokens": 5, "stream": true,"stream_options":{"include_usage":true}}"#,
            ),
        ];
        for (body, keys, expected) in table {
            let request = serde_json::from_str(body).unwrap();
            let sent = apply(Endpoint::Chat, body.as_bytes(), &request, keys, 5);
            assert_eq!(String::from_utf8_lossy(&sent), expected);
        }
    }
}
