//! The adapter for Claude Code, which runs `claude -p`.

use serde_json::Value;

use super::adapter::{Adapter, AdapterSettings, Program, Run, ToolOutput};
use super::prompt;
use super::tool::{self, crashed, malformed};
use crate::executor::protocol::payload::{Purpose, Request};
use crate::isolate::config::executor::Api;
use crate::isolate::proxy::usage::tokens;
use crate::ledger::ExecutorFailure;

pub const ADAPTER: Adapter = Adapter {
    name: "claude",
    api: Some(Api::Anthropic),
    does_tasks: true,
    answers_questions: true,
    is_control: false,
    needs_model: true,
    program: Program::Default("claude"),
    version_flag: Some("--version"),
    run: Run::Text(ask),
};

/// evalbox's sandbox confines the tools, so they need no approval.
const FLAGS: &str = "-p --output-format json --no-session-persistence --strict-mcp-config \
    --permission-mode dontAsk";
/// These keep the tree's own settings, hooks and CLAUDE.md from being obeyed.
const BARE_FLAGS: [&str; 2] = ["--bare", "--setting-sources="];

fn ask(
    settings: &AdapterSettings,
    request: &Request,
    output: &mut ToolOutput,
) -> Result<String, ExecutorFailure> {
    let allowed_tools = match request.kind {
        Purpose::Task => "--allowedTools=Bash,Read,Grep,Glob,Edit,Write",
        Purpose::Review | Purpose::Question => "--allowedTools=Bash,Read,Grep,Glob",
    };
    // By default it spends minutes retrying a wrong key. evalbox waits and retries by itself.
    let retries = std::env::var("CLAUDE_CODE_MAX_RETRIES").unwrap_or("2".into());
    let mut claude = tool::command(&settings.command);
    claude
        .args(FLAGS.split(' '))
        .arg(allowed_tools)
        .arg("--model")
        .args(&settings.model)
        .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        // Otherwise another model answers what this one refuses, and is graded under its name.
        .env("CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK", "1")
        .env("CLAUDE_CODE_MAX_RETRIES", retries)
        .env("CLAUDE_CODE_TMPDIR", std::env::temp_dir());
    if settings.mode.is_bare() {
        claude.args(BARE_FLAGS);
    }
    if settings.mode.is_bare() || settings.is_max_tokens_set {
        let limit = settings.max_tokens.to_string();
        claude.env("CLAUDE_CODE_MAX_OUTPUT_TOKENS", limit);
    }
    let status = tool::run(&mut claude, &prompt::render(request), &mut output.raw)?;
    // A failure is printed as a result too, so the exit status does not decide.
    let Some(result) = last_result(&output.raw) else {
        return Err(crashed(&format!("claude gave no result ({status})"), None));
    };
    output.usage.tokens = tokens(Api::Anthropic, &result["usage"]);
    read_result(&result)
}

/// The last `result` event in the output, which holds single events or lists of them.
fn last_result(stdout: &str) -> Option<Value> {
    let values = serde_json::Deserializer::from_str(stdout)
        .into_iter::<Value>()
        .map_while(Result::ok);
    let events = values.flat_map(|value| match value {
        Value::Array(events) => events,
        event => vec![event],
    });
    events.filter(|event| event["type"] == "result").last()
}

fn read_result(result: &Value) -> Result<String, ExecutorFailure> {
    let text = result["result"].as_str().unwrap_or_default();
    // An API error comes with `subtype: "success"`, so both keys are checked.
    if result["is_error"] != false || result["subtype"] != "success" {
        let message = format!("claude failed ({}): {text}", result["subtype"]);
        let http_status = result["api_error_status"].as_u64();
        Err(crashed(&message, http_status.map(|status| status as u16)))
    } else if result["stop_reason"] == "max_tokens" {
        Err(malformed("the reply was cut short at its token limit"))
    } else if result["structured_output"].is_object() {
        Ok(result["structured_output"].to_string())
    } else {
        Ok(text.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ledger::{AttemptStatus, FailureKind};

    fn outcome(printed: &Value) -> Result<(), (AttemptStatus, Option<FailureKind>)> {
        read_result(&last_result(&printed.to_string()).unwrap())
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
