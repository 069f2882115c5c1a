//! A mock of the model providers' APIs, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::{Project, Value, json, write};

pub const KEY: &str = "sk-test-0123456789abcdef";
/// With the prices below, each reply costs 200 × $3 + 800 × $0.30 + 100 × $15 for a million.
pub const REPLY_USD: f64 = 0.00234;
pub const FOUND: &str = r#"{"verdict": "changes_required", "findings": [{"title": "Large numbers are not capped at ten any longer", "severity": "blocking"}]}"#;

#[derive(Clone)]
pub struct Call {
    pub path: String,
    pub head: String,
    pub body: Value,
    /// The body as it was sent.
    #[allow(dead_code, reason = "only the full tier compares requests")]
    pub text: String,
}

pub enum Reply {
    Text(String),
    /// The text, with the reason that says it hit its limit.
    Truncated(String),
    /// The text, billed as a million tokens whatever the limit. Only Messages streams give this.
    RanAway(String),
    /// A call of the shell tool of Claude Code, Codex or mini-swe-agent.
    #[allow(dead_code, reason = "only the full tier has an agent that uses tools")]
    Shell(String),
    /// Anthropic's safeguards decline the request.
    #[allow(
        dead_code,
        reason = "only the full tier has an agent that could fall back"
    )]
    Refusal,
    /// A stream that starts, and then reports that the provider is overloaded.
    #[allow(dead_code, reason = "only the full tier has agents that retry streams")]
    FailedStream,
    /// A stream that breaks off before its counts.
    Cut,
    Error(u16, String),
}

pub struct MockModel {
    pub port: u16,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl MockModel {
    /// `script` is given the number of earlier calls.
    pub fn start(script: impl Fn(usize) -> Reply + Send + Sync + 'static) -> Self {
        Self::answering(move |earlier, _| script(earlier))
    }

    /// `script` is given the call as well.
    pub fn answering(script: impl Fn(usize, &Call) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self {
            port: listener.local_addr().unwrap().port(),
            calls: Arc::default(),
        };
        let calls = model.calls.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let call = read(&stream);
                let mut calls = calls.lock().unwrap();
                let response = respond(&call, script(calls.len(), &call));
                calls.push(call);
                let _ = stream.write_all(response.as_bytes());
            }
        });
        model
    }

    pub fn saying(text: &'static str) -> Self {
        Self::start(|_| Reply::Text(text.into()))
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    /// Defines the executor `it`, with these further keys.
    pub fn configure(&self, project: &Project, keys: &str) {
        let prices = "[prices.mock]\ninput = 3\ncache_read = 0.3\noutput = 15";
        let executor = format!(
            "model = 'mock'\nbase_url = 'http://127.0.0.1:{}'\nkey_env = 'MOCK_KEY'\n{keys}",
            self.port
        );
        write(
            project.path("evalbox.toml"),
            format!("{prices}\n[executors.it]\n{executor}\n"),
        );
    }
}

impl Project {
    /// Runs the executor that [`MockModel::configure`] defined.
    pub fn run_configured(&self, flags: &str) -> super::CommandOutput {
        super::CommandOutput::of(
            self.command(&format!("run corpus --out run --executor it {flags}"), &[])
                .env("MOCK_KEY", KEY),
        )
    }
}

pub fn read(stream: &TcpStream) -> Call {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    let mut body = Vec::new();
    while reader.read_line(&mut head).unwrap_or(0) > 2 {}
    let length = head.lines().find_map(|line| {
        line.to_lowercase()
            .strip_prefix("content-length: ")?
            .parse()
            .ok()
    });
    let _ = reader.take(length.unwrap_or(0)).read_to_end(&mut body);
    Call {
        path: head.split(' ').nth(1).unwrap_or_default().to_owned(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
        text: String::from_utf8_lossy(&body).into_owned(),
        head,
    }
}

fn respond(call: &Call, reply: Reply) -> String {
    let http = |status, kind, body| {
        format!(
            "HTTP/1.1 {status} X\r\nconnection: close\r\nretry-after: 0.05\r\ncontent-type: {kind}\r\n\r\n{body}"
        )
    };
    let (text, whole) = match &reply {
        Reply::Error(status, message) => {
            return http(
                *status,
                "application/json",
                json!({"error": {"message": message}}).to_string(),
            );
        }
        Reply::Text(text) | Reply::RanAway(text) => (text.as_str(), true),
        Reply::Truncated(text) => (text.as_str(), false),
        Reply::Cut | Reply::Shell(_) | Reply::Refusal | Reply::FailedStream => ("", true),
    };
    let (mut document, mut events) = match call.path.split('?').next().unwrap() {
        "/v1/messages" => messages(text, whole),
        "/v1/responses" => responses(text),
        _ => chat(text, whole),
    };
    if let (Reply::Shell(command), Some(choice)) = (&reply, document.pointer_mut("/choices/0")) {
        let function =
            json!({"name": "bash", "arguments": json!({"command": command}).to_string()});
        choice["message"]["tool_calls"] =
            json!([{"id": "t1", "type": "function", "function": function}]);
        choice["finish_reason"] = "tool_calls".into();
        return http(200, "application/json", document.to_string());
    }
    alter_stream(&mut events, &reply, call.path == "/v1/responses");
    if matches!(reply, Reply::Cut) {
        events.truncate(1);
    } else if call.body["stream"] != true && !matches!(reply, Reply::FailedStream) {
        return http(200, "application/json", document.to_string());
    }
    let events = events.iter().map(|event| {
        format!(
            "event: {}\ndata: {event}\n\n",
            event["type"].as_str().unwrap()
        )
    });
    http(200, "text/event-stream", events.collect())
}

/// Turns the events of a plain reply into those of `reply`.
fn alter_stream(events: &mut Vec<Value>, reply: &Reply, is_responses: bool) {
    match reply {
        Reply::Shell(command) if is_responses => {
            let arguments = json!({"cmd": command, "login": false}).to_string();
            events[1]["item"] = json!({"type": "function_call", "call_id": "t1", "name": "exec_command", "arguments": arguments});
        }
        Reply::Shell(command) => {
            events[1]["content_block"] =
                json!({"type": "tool_use", "id": "t1", "name": "Bash", "input": {}});
            events[2]["delta"] = json!({"type": "input_json_delta", "partial_json": json!({"command": command}).to_string()});
            events[4]["delta"]["stop_reason"] = "tool_use".into();
        }
        Reply::RanAway(_) => events[4]["usage"]["output_tokens"] = 1_000_000.into(),
        Reply::Refusal => {
            events[4]["delta"] = json!({"stop_reason": "refusal", "stop_details": {"type": "refusal", "category": "cyber"}});
        }
        Reply::FailedStream => {
            events.truncate(1);
            events.push(if is_responses {
                json!({"type": "response.failed", "response": {"error": {"code": "rate_limit_exceeded", "message": "Try again in 1ms."}}})
            } else {
                json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})
            });
        }
        _ => {}
    }
}

fn messages(text: &str, whole: bool) -> (Value, Vec<Value>) {
    let reason = if whole { "end_turn" } else { "max_tokens" };
    let message = |content: Value, output| {
        let usage =
            json!({"input_tokens": 200, "cache_read_input_tokens": 800, "output_tokens": output});
        json!({"id": "m", "type": "message", "role": "assistant", "model": "mock", "content": content, "stop_reason": reason, "usage": usage})
    };
    let events = vec![
        json!({"type": "message_start", "message": message(json!([]), 1)}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 100}}),
        json!({"type": "message_stop"}),
    ];
    (
        message(json!([{"type": "text", "text": text}]), 100),
        events,
    )
}

fn responses(text: &str) -> (Value, Vec<Value>) {
    let item = json!({"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
    let usage = json!({"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 800}, "output_tokens": 100, "total_tokens": 1100});
    let events = vec![
        json!({"type": "response.created", "response": {"id": "r"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "r", "usage": usage}}),
    ];
    (Value::Null, events)
}

fn chat(text: &str, whole: bool) -> (Value, Vec<Value>) {
    let choice = json!({"message": {"content": text}, "finish_reason": if whole { "stop" } else { "length" }});
    let usage = json!({"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 800}, "completion_tokens": 100});
    (json!({"choices": [choice], "usage": usage}), Vec::new())
}
