//! The real Claude Code and Codex send a model the same requests through evalbox as without it.

use std::collections::BTreeMap;
use std::process::Command;

use regex::Regex;

use crate::support::model::{Call, FOUND, KEY, MockModel, Reply};
use crate::support::*;
use crate::tool;

const CLAUDE: &str = "-p --output-format json --no-session-persistence --strict-mcp-config \
    --permission-mode dontAsk --allowedTools=Bash,Read,Grep,Glob";
const CODEX: &str = "exec --json --ephemeral --skip-git-repo-check \
    --dangerously-bypass-approvals-and-sandbox -c web_search=disabled -c analytics.enabled=false \
    -c features.plugins=false -c model_provider=mock -c model_providers.mock.name=mock \
    -c model_providers.mock.env_key=OPENAI_API_KEY";
/// The headers that belong to one connection, and the one that the proxy is documented to change.
const OTHER_HEADERS: [&str; 4] = ["host", "connection", "content-length", "accept-encoding"];

/// A model that has the shell run a command, and then answers.
fn model_with_one_tool_call() -> MockModel {
    MockModel::start(|call| match call {
        0 => Reply::Shell("expr 6000 + 789".into()),
        _ => Reply::Text(FOUND.into()),
    })
}

/// Runs the CLI `name` on one case, with these further keys and flags.
fn through_evalbox(name: &str, model: &str, keys: &str, flags: &str, server: &MockModel) -> Value {
    let project = Project::with_cases(1);
    let modules = tool("node/node_modules");
    let program = modules.join(".bin").join(name);
    let keys =
        format!("adapter = '{name}'\ncommand = [{program:?}]\nexpose = [{modules:?}]\n{keys}");
    server.configure(&project, &keys);
    project.edit("evalbox.toml", "'mock'", &format!("'{model}'"));
    project.edit("evalbox.toml", "prices.mock", &format!("prices.'{model}'"));
    let flags = format!("--sandbox bubblewrap --timeout 300 --retries 0 --json {flags}");
    project.run_configured(&flags).json()
}

/// Runs the CLI with no proxy. It gets the same paths as in evalbox's sandbox, since it tells the
/// model where it is.
fn directly(name: &str, model: &str, flags: &str, prompt: &str) -> Vec<Call> {
    let server = model_with_one_tool_call();
    let url = format!("http://127.0.0.1:{}", server.port);
    let project = Project::empty();
    write(project.path("prompt"), prompt);
    let modules = tool("node/node_modules");
    let mut command = Command::new("bwrap");
    command.args(
        "--unshare-user --uid 65534 --gid 65534 --dev /dev --proc /proc --tmpfs /tmp".split(' '),
    );
    let system = ["/usr", "/bin", "/lib", "/lib64", "/etc"];
    for path in system.into_iter().chain(modules.to_str()) {
        command.args(["--ro-bind-try", path, path]);
    }
    for folder in ["work", "home", "tmp"] {
        command.args(["--dir", &format!("/sandbox/{folder}")]);
    }
    command
        .args(["--chdir", "/sandbox/work"])
        .arg(modules.join(".bin").join(name))
        .args(flags.split_whitespace())
        .args(["--model", model]);
    if name == "codex" {
        command.args([
            "-c",
            &format!("model_providers.mock.base_url={url}/v1"),
            "-",
        ]);
    }
    command.env_clear().envs([
        ("PATH", "/usr/local/bin:/usr/bin:/bin"),
        ("HOME", "/sandbox/home"),
        ("TMPDIR", "/sandbox/tmp"),
        ("CLAUDE_CODE_TMPDIR", "/sandbox/tmp"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("ANTHROPIC_BASE_URL", &url),
        ("ANTHROPIC_API_KEY", KEY),
        ("OPENAI_API_KEY", KEY),
    ]);
    command.stdin(std::fs::File::open(project.path("prompt")).unwrap());
    CommandOutput::of(&mut command).exits(0);
    server.calls()
}

/// The text in a request that holds the case's goal.
fn prompt_in(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => text.contains("## goal").then_some(text.as_str()),
        Value::Array(items) => items.iter().find_map(prompt_in),
        Value::Object(fields) => fields.values().find_map(prompt_in),
        _ => None,
    }
}

/// Masks what differs between any two runs of a CLI: its random ids, and times.
fn masked(text: &str) -> String {
    let varying = [
        r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        r"[0-9a-f]{64}",
        r"Chunk ID: \w+",
        r"Wall time: [\d.]+",
        r"\b\d{13}\b",
        r"\d{4}-\d\d-\d\d<",
    ];
    let varying = Regex::new(&varying.join("|")).unwrap();
    varying.replace_all(text, "*").into_owned()
}

fn headers(call: &Call) -> BTreeMap<String, String> {
    let lines = call.head.lines().filter_map(|line| line.split_once(": "));
    lines
        .map(|(name, value)| (name.to_lowercase(), masked(value)))
        .filter(|(name, _)| !OTHER_HEADERS.contains(&name.as_str()))
        .collect()
}

/// The body as text, so that the order of its keys counts, in lines and without `added`.
fn body(call: &Call, added: &str) -> String {
    let mut text = call.text.replacen(added, "", 1);
    // Codex writes the keys of this last object in a random order.
    if let Some(start) = text.find(r#""client_metadata":"#) {
        let fields: BTreeMap<_, _> = call.body["client_metadata"]
            .as_object()
            .unwrap()
            .iter()
            .collect();
        let end = start + r#""client_metadata":"#.len() + json!(fields).to_string().len();
        text.replace_range(start..end, &format!("{fields:?}"));
    }
    masked(&text)
        .replace(",\"", ",\n\"")
        .replace("\\n", "\\n\n")
}

/// `added` is what the proxy is documented to add to each body.
#[track_caller]
fn assert_same(direct: &[Call], proxied: &[Call], added: &str) {
    assert_eq!((direct.len(), proxied.len()), (2, 2));
    assert!(proxied[1].text.contains("6789"), "the tool did not run");
    for (direct, proxied) in direct.iter().zip(proxied) {
        assert_eq!(direct.path, proxied.path);
        assert_eq!(headers(direct), headers(proxied));
        assert!(proxied.text.contains(added));
        let [direct, proxied] = [body(direct, ""), body(proxied, added)];
        assert!(
            direct == proxied,
            "{}",
            diffy::create_patch(&direct, &proxied)
        );
    }
}

#[test]
fn claude_sends_the_same_requests_in_both_modes() {
    let ceiling = "--max-attempt-cost 20";
    for (model, keys, ceiling, flags) in [
        ("claude-opus-5-6", "mode = 'full'", "", ""),
        ("sonnet", "mode = 'full'", ceiling, ""),
        (
            "claude-opus-5-6",
            "max_tokens = 128000",
            ceiling,
            "--bare --setting-sources=",
        ),
    ] {
        let server = model_with_one_tool_call();
        let report = through_evalbox("claude", model, keys, ceiling, &server);
        assert_eq!(report["strata"]["main"]["matched"], 1, "{report:#}");
        let proxied = server.calls();
        let prompt = prompt_in(&proxied[0].body).unwrap();
        let direct = directly("claude", model, &format!("{CLAUDE} {flags}"), prompt);
        assert_same(&direct, &proxied, "");
    }
}

#[test]
fn codex_sends_the_same_requests_but_for_the_output_limit_under_a_ceiling() {
    for (model, ceiling, added) in [
        ("gpt-5.6-sol", "", ""),
        (
            "gpt-6.3-astra",
            "--max-attempt-cost 20",
            r#","max_output_tokens":16384"#,
        ),
    ] {
        let server = model_with_one_tool_call();
        let report = through_evalbox("codex", model, "", ceiling, &server);
        assert_eq!(report["strata"]["main"]["matched"], 1, "{report:#}");
        let proxied = server.calls();
        let prompt = prompt_in(&proxied[0].body).unwrap();
        assert_same(&directly("codex", model, CODEX, prompt), &proxied, added);
    }
}

#[test]
fn claude_asks_no_other_model_after_a_refusal() {
    let server = MockModel::start(|_| Reply::Refusal);
    let report = through_evalbox("claude", "claude-opus-5-6", "", "", &server);
    assert_eq!(report["attempts"]["failed_by_kind"], json!({"refused": 1}));
    for call in server.calls() {
        assert_eq!(call.body["model"], "claude-opus-5-6");
        assert_eq!(call.body["max_tokens"], 16_384);
    }
}

#[test]
fn an_error_inside_a_stream_is_the_providers_with_either_cli() {
    for (name, model) in [("claude", "claude-opus-5-6"), ("codex", "gpt-5.6-sol")] {
        let server = MockModel::start(|_| Reply::FailedStream);
        let report = through_evalbox(name, model, "", "--max-attempt-cost 1", &server);
        assert_eq!(report["attempts"]["failed_by_provider"], 1, "{report:#}");
    }
}
