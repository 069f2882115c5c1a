//! The adapter for Codex, which runs `codex exec`.

use serde_json::Value;

use super::adapter::{Adapter, AdapterSettings, Program, Run, ToolOutput};
use super::prompt;
use super::tool::{self, crashed};
use crate::executor::protocol::payload::Request;
use crate::isolate::config::executor::Api;
use crate::isolate::proxy::usage::tokens;
use crate::ledger::ExecutorFailure;

pub const ADAPTER: Adapter = Adapter {
    name: "codex",
    api: Some(Api::Openai),
    does_tasks: true,
    answers_questions: true,
    is_control: false,
    needs_model: true,
    program: Program::Default("codex"),
    version_flag: Some("--version"),
    run: Run::Text(ask),
};

/// Codex's own sandbox cannot run inside evalbox's, which already confines it.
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

fn ask(
    settings: &AdapterSettings,
    request: &Request,
    output: &mut ToolOutput,
) -> Result<String, ExecutorFailure> {
    let base_url = std::env::var("OPENAI_BASE_URL").unwrap_or_default();
    let base_url = format!("model_providers.evalbox.base_url={base_url}");
    let mut codex = tool::command(&settings.command);
    codex.args(FLAGS.split(' '));
    codex.arg("--model").args(&settings.model);
    for setting in SETTINGS.into_iter().chain([base_url.as_str()]) {
        codex.args(["-c", setting]);
    }
    let status = tool::run(codex.arg("-"), &prompt::render(request), &mut output.raw)?;
    read_turn(output).unwrap_or_else(|| {
        let message = format!("codex did not finish its turn ({status})");
        Err(crashed(&message, None))
    })
}

/// The agent's last message, or the turn's failure, or `None` if the turn did not end.
///
/// An `error` event does not count, because it may be only a notice that Codex is retrying.
fn read_turn(output: &mut ToolOutput) -> Option<Result<String, ExecutorFailure>> {
    let mut last_message = String::new();
    let mut outcome = None;
    for line in output.raw.lines() {
        let Ok(event) = serde_json::from_str::<Value>(line) else {
            continue;
        };
        match event["type"].as_str() {
            Some("item.completed") if event["item"]["type"] == "agent_message" => {
                last_message = event["item"]["text"].as_str().unwrap_or_default().into();
            }
            Some("turn.completed") => {
                output.usage.tokens = tokens(Api::Openai, &event["usage"]);
                outcome = Some(Ok(last_message.clone()));
            }
            Some("turn.failed") => {
                let message = format!("codex failed: {}", event["error"]["message"]);
                outcome = Some(Err(crashed(&message, None)));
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
        let events = r#"{"type": "error", "message": "Reconnecting"}
{"type": "item.completed", "item": {"type": "agent_message", "text": "{\"verdict\": \"clean\"}"}}"#;
        let outcome = |end: &str| {
            let mut output = ToolOutput {
                raw: format!("{events}\n{end}"),
                ..ToolOutput::default()
            };
            read_turn(&mut output).map(|outcome| outcome.is_ok())
        };
        assert_eq!(outcome(r#"{"type": "turn.completed"}"#), Some(true));
        assert_eq!(outcome(r#"{"type": "turn.failed"}"#), Some(false));
        assert_eq!(outcome(""), None);
    }
}
