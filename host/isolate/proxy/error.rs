//! Tells what kind of error a model provider has reported.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

/// The `type` of the errors that the gateway answers with itself.
pub(super) const OWN_ERROR_TYPE: &str = "evalbox_refusal";

/// Why a request to a model got no usable reply.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ProviderError {
    /// With the wait that the provider asked for, if any.
    RateLimit(Option<Duration>),
    /// The provider could not be reached, failed, or broke off its reply.
    Unavailable,
    /// The provider did not accept the key.
    Auth,
    /// The account has no credit left.
    Quota,
    /// The provider declined a well-formed request, as for its content policy or an unknown model.
    Refused,
    /// The request itself was at fault: it was malformed, or too long for the model.
    InvalidRequest,
    /// The gateway refused it, to stay under the cost ceiling.
    Budget,
}

// Providers share no codes and disagree on statuses, so these lists hold parts of their codes and
// messages, in lower case.
const EMPTY_ACCOUNT: &[&str] = &[
    "insufficient_quota",
    "insufficient balance",
    "insufficient_balance",
    "insufficient credit",
    "insufficient_credit",
    "insufficient funds",
    "credit balance",
    "credit_balance_",
    "credits are depleted",
    "out of credits",
    "all available credits",
    "have any credits",
    "spend_limit",
    "spend limit",
    "spending limit",
    "spending cap",
    "api usage limits",
    "usage_limit_",
    "billing_error",
    "billing_hard_limit",
    "billing_not_active",
    "exceeded_current_quota",
    "budget_exceeded",
    "key limit exceeded",
    "budget limit exceeded",
    "blocked_api_access",
    "balance is insufficient",
    "balance insufficient",
    "arrearage",
    "余额不足",
];
const BAD_KEY: &[&str] = &[
    "authentication_error",
    "permission_error",
    "invalid_api_key",
    "api_key_invalid",
    "api key not valid",
    "incorrect api key",
    "organization has been disabled",
    "organization_restricted",
];
const RATE_LIMIT: &[&str] = &[
    "rate_limit",
    "rate limit",
    "too many requests",
    "resource_exhausted",
];
const DECLINED: &[&str] = &[
    "content_policy",
    "content policy",
    "content_filter",
    "content filter",
    "content management policy",
    "content exists risk",
    "data_inspection_failed",
    "_policy\"",
    "policy_violation",
    "usage polic",
    "invalid_prompt",
    "moderation",
    "flagged",
    "model_not_found",
    "model not found",
    "model not exist",
    "model_decommissioned",
    "unknown model",
    "invalid model",
    "not a valid model",
    "not_found_error",
    "unsupported_country",
    "location is not supported",
    "must be verified",
];
const OUTAGE: &[&str] = &["overloaded", "server_error"];
const BAD_REQUEST: &[&str] = &["invalid_", "context_length_exceeded", "request_too_large"];

impl ProviderError {
    /// Classifies a reply, or returns `None` if it holds no error.
    ///
    /// `body` is the reply's whole body, or the data of one event of its stream. Under a status of
    /// success, only the places where an API reports errors are read, and never the model's text.
    /// `wait` is how long the provider asked the client to wait.
    pub fn of(status: u16, body: &str, wait: Option<Duration>) -> Option<Self> {
        if (200..300).contains(&status) {
            return Self::inside(&serde_json::from_str(body).ok()?, wait);
        }
        Some(Self::classify(Some(status.into()), body, wait))
    }

    /// The error inside a reply or an event that came with a status of success.
    pub(super) fn inside(reply: &Value, wait: Option<Duration>) -> Option<Self> {
        // Gemini wraps an error in a list.
        let reply = reply.get(0).unwrap_or(reply);
        let response = reply.get("response").unwrap_or(reply);
        let choice = &reply["choices"][0];
        let is_error_itself = reply["type"] == "error" || reply["object"] == "error";
        let error = [&response["error"], &reply["error"], &choice["error"]]
            .into_iter()
            .find(|error| has_content(error))
            .or(is_error_itself.then_some(reply));
        if let Some(error) = error {
            let status = ["code", "status", "status_code"]
                .iter()
                .filter_map(|key| number(&error[key]))
                .find(|status| (400..600).contains(status));
            return Some(Self::classify(status, &error.to_string(), wait));
        }
        if reply["type"] == "response.failed" || response["status"] == "failed" {
            return Some(Self::Unavailable);
        }
        let reasons = [
            &choice["finish_reason"],
            &reply["stop_reason"],
            &reply["delta"]["stop_reason"],
            &response["incomplete_details"]["reason"],
        ];
        reasons.iter().find_map(|reason| match reason.as_str()? {
            "error" | "network_error" | "insufficient_system_resource" => Some(Self::Unavailable),
            "content_filter" | "refusal" => Some(Self::Refused),
            _ => None,
        })
    }

    /// An error inside a stream may have no `status`. If nothing else tells its kind, it is an
    /// outage, because the provider had accepted the request.
    fn classify(status: Option<u64>, text: &str, wait: Option<Duration>) -> Self {
        let text = text.to_lowercase();
        let has = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        match status {
            Some(402) if has(&[OWN_ERROR_TYPE, "evalbox: "]) => Self::Budget,
            // OpenRouter: the account has credit, but requests under way have reserved it.
            Some(402) if has(&["in_flight_budget"]) => Self::RateLimit(wait),
            Some(402) => Self::Quota,
            _ if has(EMPTY_ACCOUNT) => Self::Quota,
            Some(401 | 407) => Self::Auth,
            Some(429) => Self::RateLimit(wait),
            Some(408 | 409 | 424 | 425 | 498..) => Self::Unavailable,
            _ if has(BAD_KEY) => Self::Auth,
            _ if has(RATE_LIMIT) => Self::RateLimit(wait),
            _ if has(DECLINED) => Self::Refused,
            Some(403) => Self::Auth,
            _ if has(OUTAGE) => Self::Unavailable,
            Some(400 | 411 | 413..=415 | 422 | 431) => Self::InvalidRequest,
            Some(_) => Self::Refused,
            None if has(BAD_REQUEST) => Self::InvalidRequest,
            None => Self::Unavailable,
        }
    }
}

/// The longest wait that the text of an error asks for: Google's `retryDelay`, or words such as
/// "Please retry in 38.2s" and "try again in 1m30s".
pub fn wait_in(text: &str) -> Option<Duration> {
    const SPAN: &str =
        r"([0-9]+(?:\.[0-9]+)?) ?(milliseconds?|ms|seconds?|secs?|minutes?|mins?|hours?|[smh])";
    static ONE_SPAN: LazyLock<Regex> = LazyLock::new(|| Regex::new(SPAN).unwrap());
    static WAIT: LazyLock<Regex> = LazyLock::new(|| {
        let lead = r#"retry_?delay[\\"': ]+|(?:retry|try again) (?:in|after) "#;
        Regex::new(&format!(r"(?:{lead})(?:{SPAN} ?)+(?-u:\b)")).unwrap()
    });
    let seconds_in = |span: regex::Captures| {
        let unit = match &span[2] {
            unit if unit == "ms" || unit.starts_with("milli") => 0.001,
            unit if unit.starts_with('m') => 60.0,
            unit if unit.starts_with('h') => 3600.0,
            _ => 1.0,
        };
        span[1].parse::<f64>().unwrap_or_default() * unit
    };
    let text = text.to_lowercase();
    WAIT.find_iter(&text)
        .map(|wait| ONE_SPAN.captures_iter(wait.as_str()).map(seconds_in).sum())
        .filter_map(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .max()
}

/// Some servers send an empty `error` with every reply.
fn has_content(error: &Value) -> bool {
    match error {
        Value::String(text) => !text.is_empty(),
        Value::Object(fields) => fields
            .values()
            .any(|field| has_content(field) || field.as_u64().is_some_and(|code| code > 0)),
        _ => false,
    }
}

fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::ProviderError::*;
    use super::*;

    #[test]
    fn each_providers_wording_is_understood() {
        let table = [
            (402, "Insufficient Balance", Quota),
            (
                400,
                "You have reached your specified API usage limits.",
                Quota,
            ),
            (400, "Your credit balance is too low", Quota),
            (429, r#"{"error": {"code": "insufficient_quota"}}"#, Quota),
            (403, "Your team has used all available credits", Quota),
            (200, r#"{"error": {"code": 402}}"#, Quota),
            (429, r#"{"code": "credit_balance_exhausted"}"#, Quota),
            (429, r#"{"code": "project_spend_limit_exceeded"}"#, Quota),
            (429, r#"{"type": "exceeded_current_quota_error"}"#, Quota),
            (429, "余额不足或无可用资源包", Quota),
            (400, r#"{"code": "blocked_api_access"}"#, Quota),
            (403, "Budget limit exceeded", Quota),
            (402, "openrouter_in_flight_budget", RateLimit(None)),
            (400, r#"{"code": "organization_restricted"}"#, Auth),
            (
                429,
                "You exceeded your current quota, see billing",
                RateLimit(None),
            ),
            (
                200,
                r#"{"type": "error", "error": {"type": "rate_limit_error"}}"#,
                RateLimit(None),
            ),
            (529, "", Unavailable),
            (200, r#"[{"error": {"code": "503"}}]"#, Unavailable),
            (200, r#"{"error": "something went wrong"}"#, Unavailable),
            (
                200,
                r#"{"choices": [{"finish_reason": "error"}]}"#,
                Unavailable,
            ),
            (
                200,
                r#"{"type": "response.failed", "response": {"error": null}}"#,
                Unavailable,
            ),
            (403, "", Auth),
            (400, "API key not valid", Auth),
            (404, "", Refused),
            (403, "Your input was flagged", Refused),
            (400, r#"{"error": {"code": "cyber_policy"}}"#, Refused),
            (200, r#"{"delta": {"stop_reason": "refusal"}}"#, Refused),
            (400, "prompt is too long", InvalidRequest),
            (
                200,
                r#"{"response": {"error": {"code": "context_length_exceeded"}}}"#,
                InvalidRequest,
            ),
            (402, r#"{"error": {"type": "evalbox_refusal"}}"#, Budget),
        ];
        for (status, body, error) in table {
            assert_eq!(ProviderError::of(status, body, None), Some(error), "{body}");
        }
    }

    #[test]
    fn a_wait_is_read_from_the_text_of_an_error() {
        for (text, milliseconds) in [
            (r#"[{"details": [{"retryDelay": "38s"}]}]"#, Some(38_000)),
            (r#"{"message": "{\"retryDelay\": \"2.5s\"}"}"#, Some(2500)),
            (r#"Please retry in 7.25s.", "retryDelay": "7s""#, Some(7250)),
            ("Please try again in 1m30.5s. Visit", Some(90_500)),
            ("Please try again in 250ms.", Some(250)),
            ("Please retry after 20 seconds or upgrade", Some(20_000)),
            ("Try again in 3 months", None),
            ("Please try again later", None),
        ] {
            assert_eq!(
                wait_in(text),
                milliseconds.map(Duration::from_millis),
                "{text}"
            );
        }
    }

    #[test]
    fn a_good_reply_has_no_error_whatever_the_model_wrote() {
        for body in [
            r#"{"choices": [{"message": {"content": "insufficient_quota"}}], "error": null}"#,
            r#"{"error": {"code": 0, "message": ""}, "stop_reason": "max_tokens"}"#,
        ] {
            assert_eq!(ProviderError::of(200, body, None), None, "{body}");
        }
    }
}
