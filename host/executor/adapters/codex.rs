//! `codex exec`.

use serde_json::Value;

use super::{AdapterSettings, ToolOutput, crashed, prompt, tool};
use crate::executor::protocol::payload::Request;
use crate::isolate::config::executor::Api;
use crate::isolate::proxy::usage::tokens;
use crate::ledger::ExecutorFailure;

/// Its own sandbox cannot nest in ours, which is the boundary.
const FLAGS: &str = "exec --json --ephemeral --skip-git-repo-check --ignore-user-config --ignore-rules \
    --dangerously-bypass-approvals-and-sandbox";
const SETTINGS: [&str; 9] = [
    "model_provider=evalbox",
    "model_providers.evalbox.name=evalbox",
    "model_providers.evalbox.env_key=OPENAI_API_KEY",
    "model_providers.evalbox.wire_api=responses",
    "model_providers.evalbox.request_max_retries=2",
    "model_providers.evalbox.stream_max_retries=2",
    // The provider's search could find the fix, and has no bound on its cost.
    "web_search=disabled",
    "analytics.enabled=false",
    "features.plugins=false",
];

pub(super) fn ask(
    orders: &AdapterSettings,
    request: &Request,
    aside: &mut ToolOutput,
) -> Result<String, ExecutorFailure> {
    let url = format!(
        "model_providers.evalbox.base_url={}",
        std::env::var("OPENAI_BASE_URL").unwrap_or_default()
    );
    let mut codex = tool::command(&orders.command);
    codex
        .args(FLAGS.split(' '))
        .arg("--model")
        .args(&orders.model);
    codex.args(
        SETTINGS
            .into_iter()
            .chain([url.as_str()])
            .flat_map(|setting| ["-c", setting]),
    );
    let status = tool::run(codex.arg("-"), &prompt::of(request), &mut aside.raw)?;
    read(aside).unwrap_or_else(|| {
        Err(crashed(
            &format!("codex did not finish its turn ({status})"),
            None,
        ))
    })
}

/// Only the end of the turn decides: an `error` event may be just a notice that it is retrying.
fn read(aside: &mut ToolOutput) -> Option<Result<String, ExecutorFailure>> {
    let (mut message, mut outcome) = (String::new(), None);
    for event in aside
        .raw
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
    {
        match event["type"].as_str() {
            Some("item.completed") if event["item"]["type"] == "agent_message" => {
                message = event["item"]["text"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned();
            }
            Some("turn.completed") => {
                aside.usage.tokens = tokens(Api::Openai, &event["usage"]);
                outcome = Some(Ok(message.clone()));
            }
            Some("turn.failed") => {
                outcome = Some(Err(crashed(
                    &format!("codex failed: {}", event["error"]["message"]),
                    None,
                )))
            }
            _ => {}
        }
    }
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_the_turn_decides() {
        let said = r#"{"type": "error", "message": "Reconnecting"}
{"type": "item.completed", "item": {"type": "agent_message", "text": "{\"verdict\": \"clean\"}"}}"#;
        let outcome = |end: &str| {
            let mut aside = ToolOutput {
                raw: format!("{said}\n{end}"),
                ..ToolOutput::default()
            };
            read(&mut aside).map(|outcome| outcome.is_ok())
        };
        assert_eq!(outcome(r#"{"type": "turn.completed"}"#), Some(true));
        assert_eq!(outcome(r#"{"type": "turn.failed"}"#), Some(false));
        assert_eq!(outcome(""), None);
    }
}
