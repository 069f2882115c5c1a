//! `claude -p`.

use serde_json::Value;

use super::{AdapterSettings, ToolOutput, crashed, malformed, prompt, tool};
use crate::executor::protocol::payload::{Purpose, Request};
use crate::isolate::config::executor::Api;
use crate::isolate::proxy::usage::tokens;
use crate::ledger::ExecutorFailure;

/// `--bare` keeps the tree's own settings, hooks and CLAUDE.md from being obeyed.
/// Our sandbox is the boundary, so the tools need no one's approval.
const FLAGS: &str = "-p --bare --output-format json --no-session-persistence --strict-mcp-config \
    --setting-sources= --permission-mode dontAsk";

pub(super) fn ask(
    orders: &AdapterSettings,
    request: &Request,
    aside: &mut ToolOutput,
) -> Result<String, ExecutorFailure> {
    let mut claude = tool::command(&orders.command);
    claude
        .args(FLAGS.split(' '))
        .arg(match request.kind {
            Purpose::Task => "--allowedTools=Bash,Read,Grep,Glob,Edit,Write",
            Purpose::Review | Purpose::Question => "--allowedTools=Bash,Read,Grep,Glob",
        })
        .arg("--model")
        .args(&orders.model);
    claude.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    claude.env(
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
        orders.max_tokens.to_string(),
    );
    // It would otherwise spend minutes on a wrong key. evalbox waits and tries again itself.
    claude.env(
        "CLAUDE_CODE_MAX_RETRIES",
        std::env::var("CLAUDE_CODE_MAX_RETRIES").unwrap_or("2".into()),
    );
    claude.env("CLAUDE_CODE_TMPDIR", std::env::temp_dir());
    let status = tool::run(&mut claude, &prompt::of(request), &mut aside.raw)?;
    read(aside).unwrap_or_else(|| Err(crashed(&format!("claude gave no result ({status})"), None)))
}

/// Whatever the exit status, as a failure is printed as a result too.
fn read(aside: &mut ToolOutput) -> Option<Result<String, ExecutorFailure>> {
    let values = serde_json::Deserializer::from_str(&aside.raw)
        .into_iter::<Value>()
        .map_while(Result::ok);
    let events = values.flat_map(|value| match value {
        Value::Array(events) => events,
        one => vec![one],
    });
    let result = events.filter(|event| event["type"] == "result").last()?;
    aside.usage.tokens = tokens(Api::Anthropic, &result["usage"]);
    let text = result["result"].as_str().unwrap_or_default();
    // An API error comes with `subtype: "success"`.
    Some(
        if result["is_error"] != false || result["subtype"] != "success" {
            let status = result["api_error_status"]
                .as_u64()
                .map(|status| status as u16);
            Err(crashed(
                &format!("claude failed ({}): {text}", result["subtype"]),
                status,
            ))
        } else if result["stop_reason"] == "max_tokens" {
            Err(malformed("the reply was cut short at its token limit"))
        } else if result["structured_output"].is_object() {
            Ok(result["structured_output"].to_string())
        } else {
            Ok(text.to_owned())
        },
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ledger::{AttemptStatus, FailureKind};

    fn outcome(printed: &Value) -> Result<(), (AttemptStatus, Option<FailureKind>)> {
        let mut aside = ToolOutput {
            raw: printed.to_string(),
            ..ToolOutput::default()
        };
        read(&mut aside)
            .unwrap()
            .map(drop)
            .map_err(|failure| (failure.status, failure.kind))
    }

    #[test]
    fn only_a_real_success_is_an_answer() {
        let good = json!({"type": "result", "subtype": "success", "is_error": false, "result": "{\"verdict\": \"clean\"}"});
        let with = |key: &str, value: Value| {
            let mut result = good.clone();
            result[key] = value;
            result
        };
        assert_eq!(outcome(&good), Ok(()));
        assert_eq!(outcome(&json!([{"type": "system"}, good])), Ok(()));
        let mut limited = with("is_error", true.into());
        limited["api_error_status"] = 429.into();
        assert_eq!(
            outcome(&limited),
            Err((AttemptStatus::Crashed, Some(FailureKind::RateLimit)))
        );
        assert_eq!(
            outcome(&with("subtype", "error_max_turns".into())),
            Err((AttemptStatus::Crashed, None))
        );
        assert_eq!(
            outcome(&with("stop_reason", "max_tokens".into())),
            Err((AttemptStatus::Malformed, None))
        );
    }
}
