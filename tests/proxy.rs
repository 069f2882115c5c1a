//! The model proxy, against servers that behave as real providers and company networks do.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Barrier, Mutex};

use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::model::KEY;
use crate::support::*;

const CHAT: &str = "/v1/chat/completions";
const MESSAGES: &str = "/v1/messages";
const CEILING: &str = "--max-attempt-cost 1";
const HELLO: &str = r#"{"model": "m", "max_tokens": 1000}"#;

/// A request as it arrived.
#[derive(Clone)]
struct Seen {
    head: String,
    body: String,
}

/// A server on loopback, which keeps every request.
struct Server {
    port: u16,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    fn start(answer: impl Fn(&Seen, TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let seen = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::new((seen.clone(), answer));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || {
                    let request = read_request(&stream);
                    shared.0.lock().unwrap().push(request.clone());
                    shared.1(&request, stream);
                });
            }
        });
        Self { port, seen }
    }

    /// `reply` is given the request's JSON, and returns the whole response.
    fn replying(reply: impl Fn(Value) -> String + Send + Sync + 'static) -> Self {
        Self::start(move |seen, mut stream| {
            let response = reply(serde_json::from_str(&seen.body).unwrap_or_default());
            let _ = stream.write_all(response.as_bytes());
        })
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

fn read_request(stream: impl Read) -> Seen {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while reader.read_line(&mut head).unwrap_or(0) > 2 {}
    let lower = head.to_lowercase();
    let length = lower
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    let _ = reader.take(length.unwrap_or(0)).read_to_string(&mut body);
    Seen { head, body }
}

fn http(status: u16, body: Value) -> String {
    let body = body.to_string();
    let length = body.len();
    format!(
        "HTTP/1.1 {status} X\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
    )
}

fn events(events: &[Value]) -> String {
    let lines = events.iter().map(|event| format!("data: {event}\n\n"));
    format!(
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n{}",
        lines.collect::<String>()
    )
}

/// A reply that either API's meter can count.
fn used(output: u64) -> String {
    http(
        200,
        json!({"usage": {"input_tokens": 0, "output_tokens": output}}),
    )
}

/// A project whose executor makes `calls` to `url`. A million tokens cost $5 in and $25 out.
fn caller(url: &str, calls: &[Value], settings: &str) -> Project {
    let project = Project::with_cases(1);
    let is_anthropic = calls[0]["path"].as_str().unwrap().starts_with(MESSAGES);
    let api = if is_anthropic { "anthropic" } else { "openai" };
    let file = project.path("programs/calls.json");
    write(&file, json!(calls).to_string());
    let program = project.program("caller.py");
    let config = format!(
        "[prices.m]\ninput = 5\noutput = 25\ncache_write = 6.25\n[executors.it]\napi = '{api}'\n\
         base_url = '{url}'\nkey_env = 'MOCK_KEY'\nexpose = ['programs']\n\
         command = ['python3', '{program}', {file:?}]\n{settings}"
    );
    write(project.path("evalbox.toml"), config);
    project
}

fn call(path: &str, body: &str) -> Value {
    json!({"path": path, "body": body})
}

/// Runs the project once, with only `env` for network settings. Returns the try's record.
fn run(project: &Project, flags: &str, env: &[(&str, &str)]) -> Value {
    let words = format!("run corpus --out run --executor it --retries 0 --timeout 120 {flags}");
    let mut command = project.command(&words, &[]);
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    let output = CommandOutput::of(command.env("MOCK_KEY", KEY).envs(env.iter().copied()));
    assert!(project.path("run/ledger").exists(), "{}", output.text());
    project.records("ended").remove(0)
}

fn replies(project: &Project) -> Vec<Value> {
    let decode = |line: &str| {
        let byte = |at| u8::from_str_radix(&line[at..at + 2], 16).expect(line);
        serde_json::from_slice(&(0..line.len()).step_by(2).map(byte).collect::<Vec<_>>()).unwrap()
    };
    project.outputs("stderr")[0].lines().map(decode).collect()
}

fn statuses(project: &Project) -> Vec<u64> {
    replies(project)
        .iter()
        .map(|reply| reply["status"].as_u64().unwrap())
        .collect()
}

fn has_kind(record: &Value, kind: &str) -> bool {
    record.to_string().contains(&format!(r#""kind":"{kind}""#))
}

#[test]
fn a_request_arrives_as_it_was_written() {
    let server =
        Server::replying(|_| used(1).replacen("\r\n", &format!("\r\nX-Left: 7 {KEY}\r\n"), 1));
    let body = r#" {"model" : "m", "text": {"z": 1.50, "a": "\u00e9é"}, "max_output_tokens": 9 } "#;
    let headers = json!({"X-Mine": "1", "x-openai-internal-codex-responses-lite": "true",
        "Connection": "x-hop", "x-hop": "1", "Accept-Encoding": "zstd"});
    let calls = [false, true].map(|tunnel| json!({"path": "/v1/responses?a=b", "body": body, "headers": headers, "tunnel": tunnel}));
    for flags in ["", CEILING] {
        let project = caller(&server.url(), &calls, "");
        run(&project, flags, &[]);
        assert_eq!(replies(&project)[1]["headers"]["X-Left"], "7 [redacted]");
    }
    assert_eq!(server.seen().len(), 4);
    for Seen {
        head,
        body: arrived,
    } in server.seen()
    {
        assert_eq!(arrived, body);
        for part in [
            "POST /v1/responses?a=b ",
            "X-Mine: 1",
            "responses-lite: true",
            ": identity",
            KEY,
        ] {
            assert!(head.contains(part), "{head}");
        }
        assert!(
            !head.contains("x-hop") && !head.contains("evalbox-"),
            "{head}"
        );
    }
}

#[test]
fn a_stream_is_passed_on_as_it_comes_and_a_split_key_is_redacted() {
    // The stream goes on only once the client has read its first line, and said so.
    let acknowledged = Barrier::new(2);
    let server = Server::start(move |seen, mut stream| {
        let whole = events(&[
            json!({}),
            json!({"delta": KEY}),
            json!({"type": "message_stop"}),
        ]);
        let (first, rest) = whole.split_at(whole.find(KEY).unwrap() + 5);
        let is_stream = seen.head.starts_with("POST");
        write!(stream, "{}", if is_stream { first.into() } else { used(0) }).unwrap();
        acknowledged.wait();
        if is_stream {
            write!(stream, "{rest}").unwrap();
        }
    });
    let project = caller(
        &server.url(),
        &[json!({"path": MESSAGES, "body": HELLO, "acknowledge": true})],
        "",
    );
    run(&project, CEILING, &[]);
    let body = replies(&project)[0]["body"].to_string();
    assert!(
        body.contains("[redacted]") && body.contains("message_stop"),
        "{body}"
    );
}

#[test]
fn what_has_no_bound_is_refused_by_name_until_it_is_permitted() {
    let server = Server::replying(|_| used(1));
    let calls = [
        call(CHAT, r#"{"model": "m", "max_tokens": 9, "max_tokens": 99}"#),
        call(
            CHAT,
            r#"{"model": "m", "novel": 1, "service_tier": "fast"}"#,
        ),
    ];
    let project = caller(&server.url(), &calls, "");
    assert!(has_kind(&run(&project, CEILING, &[]), "budget"));
    let setting = "allow_unbounded = ['novel', 'service_tier=fast']";
    for (reply, reason) in replies(&project)
        .iter()
        .zip(["`max_tokens` appears twice", setting])
    {
        assert!(reply["body"].to_string().contains(reason), "{reply}");
    }
    assert!(server.seen().is_empty());
    for (flags, expected) in [(CEILING, [402, 200]), ("", [200, 200])] {
        let project = caller(&server.url(), &calls, setting);
        run(&project, flags, &[]);
        assert_eq!(statuses(&project), expected);
    }
}

#[test]
fn the_output_limit_holds_whichever_key_a_server_obeys() {
    const OLD: &str = "max_tokens";
    const NEW: &str = "max_completion_tokens";
    // The key that it obeys, the keys that it refuses together, and the requests that two calls take.
    let table: [(&str, &[&str], usize); 5] = [
        (OLD, &[], 2),
        (NEW, &[], 2),
        (OLD, &[NEW], 3),
        (OLD, &[OLD, NEW], 3),
        (NEW, &[OLD], 4),
    ];
    for (obeyed, refused, requests) in table {
        let server = Server::replying(move |request| {
            if !refused.is_empty() && refused.iter().all(|key| !request[key].is_null()) {
                return http(
                    400,
                    json!({"error": format!("Unsupported parameter: {refused:?}")}),
                );
            }
            used(request[obeyed].as_u64().unwrap_or(60_000))
        });
        let calls = [call(CHAT, HELLO), call(CHAT, r#"{"model": "m"}"#)];
        let project = caller(&server.url(), &calls, "max_tokens = 200");
        assert_eq!(
            run(&project, CEILING, &[])["charged_usd"],
            0.03,
            "{obeyed} {refused:?}"
        );
        assert_eq!(server.seen().len(), requests);
    }
}

#[test]
fn nothing_more_is_sent_once_a_provider_bills_past_a_bound() {
    let server = Server::replying(|_| used(4000));
    let project = caller(&server.url(), &[call(CHAT, HELLO), call(CHAT, HELLO)], "");
    let record = run(&project, "--max-attempt-cost 1 --runs 3 --jobs 1", &[]);
    assert_eq!(record["charged_usd"], 0.1);
    assert_eq!(server.seen().len(), 1);
}

#[test]
fn reasoning_cache_writes_and_tiers_are_charged() {
    let plain = json!({"prompt_tokens": 1000, "completion_tokens": 0});
    let long_write = json!({"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 1000,
        "cache_creation": {"ephemeral_1h_input_tokens": 400}});
    let tier_price = "[prices.'m@priority']\ninput = 20\noutput = 50";
    let table = [
        (
            CHAT,
            json!({"usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1400}}),
            "",
            0.015,
        ),
        (
            CHAT,
            json!({"usage": {"prompt_tokens": 1000, "completion_tokens": 0, "prompt_tokens_details": {"cache_write_tokens": 1000}}}),
            "",
            0.00625,
        ),
        (MESSAGES, json!({"usage": long_write}), "", 0.00775),
        (
            CHAT,
            json!({"usage": plain, "service_tier": "priority"}),
            "",
            0.01,
        ),
        (
            CHAT,
            json!({"usage": plain, "service_tier": "priority"}),
            tier_price,
            0.02,
        ),
        (
            CHAT,
            json!({"usage": plain, "model": "dear"}),
            "[prices.dear]\ninput = 7\noutput = 1",
            0.007,
        ),
    ];
    for (path, reply, settings, charged) in table {
        let server = Server::replying(move |_| http(200, reply.clone()));
        let project = caller(&server.url(), &[call(path, HELLO)], settings);
        assert_eq!(run(&project, CEILING, &[])["charged_usd"], charged);
    }
}

#[test]
fn an_error_inside_a_success_is_the_providers_and_leaves_room_to_ask_again() {
    let start = json!({"type": "message_start", "message": {"usage": {"input_tokens": 100, "output_tokens": 1}}});
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error"}});
    let thinking = json!({"content_block": {"type": "thinking"}});
    let limited =
        json!({"type": "response.failed", "response": {"error": {"code": "rate_limit_exceeded"}}});
    // Each request may cost $0.41 of the $1. The last column is how many of three get through.
    let table = [
        (
            MESSAGES,
            events(&[start.clone(), overloaded.clone()]),
            "unavailable",
            0.01,
            3,
        ),
        (
            MESSAGES,
            events(&[start, thinking, overloaded]),
            "unavailable",
            0.83,
            2,
        ),
        ("/v1/responses", events(&[limited]), "rate-limit", 0.0, 3),
        (
            CHAT,
            http(200, json!({"error": {"code": 502}})),
            "unavailable",
            0.03,
            3,
        ),
        (
            CHAT,
            http(402, json!({"error": "Pay first"})),
            "quota",
            0.0,
            3,
        ),
    ];
    for (path, reply, kind, at_most, requests) in table {
        let server = Server::replying(move |_| reply.clone());
        let project = caller(&server.url(), &vec![call(path, r#"{"model": "m"}"#); 3], "");
        let record = run(&project, CEILING, &[]);
        assert!(has_kind(&record, kind), "{record}");
        assert!(
            record["charged_usd"].as_f64().unwrap() <= at_most,
            "{record}"
        );
        assert_eq!(server.seen().len(), requests);
    }
}

#[test]
fn an_alias_prices_its_own_model_and_no_other() {
    let server = Server::replying(|_| used(1000));
    let calls = [
        "claude-sonnet-5-6",
        "claude-opus-5",
        "claude-sonnet-4",
        "claude-sonnet-5-6",
    ]
    .map(|model| {
        call(
            MESSAGES,
            &json!({"model": model, "max_tokens": 1000}).to_string(),
        )
    });
    let project = caller(
        &server.url(),
        &calls,
        "model = 'sonnet'\n[prices.sonnet]\ninput = 3\noutput = 15",
    );
    assert_eq!(run(&project, CEILING, &[])["charged_usd"], 0.03);
    assert_eq!(statuses(&project), [200, 402, 402, 200]);
}

/// A company's proxy that wants the password `me:word`. It plays every host itself, and in a tunnel
/// it has a certificate for `provider.test` from the company's own authority.
fn company_proxy() -> Server {
    let certificate = CertificateDer::from_pem_file(repository("tests/fixtures/tls/provider.pem"));
    let key = PrivateKeyDer::from_pem_file(repository("tests/fixtures/tls/provider.key"));
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let config = Arc::new(
        config
            .with_single_cert(vec![certificate.unwrap()], key.unwrap())
            .unwrap(),
    );
    Server::start(move |seen, mut stream| {
        let mut answer = || -> io::Result<()> {
            if !seen.head.contains("Basic bWU6d29yZA==") {
                return write!(stream, "{}", http(407, json!({})));
            }
            if !seen.head.starts_with("CONNECT") {
                return write!(stream, "{}", used(1000));
            }
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            let mut tls = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), &stream);
            read_request(&mut tls);
            write!(tls, "{}", used(1000))?;
            tls.flush()?;
            stream.shutdown(Shutdown::Write)
        };
        let _ = answer();
    })
}

#[test]
fn the_gateway_works_behind_a_company_proxy_and_charges_nothing_that_never_left() {
    let proxy = company_proxy();
    let local = Server::replying(|_| used(2000));
    let good = proxy.url().replace("//", "//me:word@");
    let authority = repository("tests/fixtures/tls/authority.pem");
    let table = [
        (
            "https://provider.test",
            &good,
            "SSL_CERT_FILE",
            0.025,
            "usage",
        ),
        (
            "https://provider.test",
            &good,
            "NODE_EXTRA_CA_CERTS",
            0.025,
            "usage",
        ),
        ("http://provider.test", &good, "UNUSED", 0.025, "usage"),
        (&local.url(), &good, "UNUSED", 0.05, "usage"),
        (
            "https://provider.test",
            &good,
            "UNUSED",
            0.0,
            "SSL_CERT_FILE",
        ),
        (
            "https://provider.test",
            &proxy.url(),
            "SSL_CERT_FILE",
            0.0,
            "407",
        ),
    ];
    for (url, address, trust, charged, said) in table {
        let project = caller(url, &[call(CHAT, r#"{"model": "m"}"#)], "");
        let env = [
            ("HTTPS_PROXY", address.as_str()),
            ("HTTP_PROXY", address),
            (trust, authority.to_str().unwrap()),
        ];
        let record = run(&project, CEILING, &env);
        let reply = replies(&project)[0].to_string();
        assert!(
            reply.contains(said) && record["charged_usd"] == charged,
            "{reply} {record}"
        );
    }
    let heads: Vec<String> = proxy.seen().into_iter().map(|seen| seen.head).collect();
    assert!(heads[0].starts_with("CONNECT provider.test:443 ") && !heads[0].contains(KEY));
    assert!(heads[2].starts_with("POST http://provider.test/v1/chat/completions "));
}

/// A project whose executor is this Python, and may reach `provider.test`.
fn python(code: &str) -> Project {
    let project = Project::with_cases(1);
    let program = project.path("programs/it.py");
    write(
        &program,
        format!("import sys\nfrom urllib.request import urlopen\n{code}\nprint('{CLEAN}')"),
    );
    let config = format!(
        "[executors.it]\ncommand = ['python3', {program:?}]\nexpose = ['programs']\nallow_hosts = ['provider.test']"
    );
    write(project.path("evalbox.toml"), config);
    project
}

#[test]
fn an_allowed_host_is_reached_through_the_company_proxy() {
    let proxy = company_proxy();
    let authority =
        std::fs::read_to_string(repository("tests/fixtures/tls/authority.pem")).unwrap();
    let project = python(&format!(
        "import ssl\ntrust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)\n\
         trust.load_verify_locations(cadata={authority:?})\nfor scheme in 'http', 'https':\n  \
         print(urlopen(scheme + '://provider.test/', context=trust).status, file=sys.stderr)"
    ));
    let address = proxy.url().replace("//", "//me:word@");
    run(
        &project,
        "",
        &[("https_proxy", &address), ("http_proxy", &address)],
    );
    assert_eq!(project.outputs("stderr"), ["200\n200\n"]);
    assert_eq!(proxy.seen().len(), 2);
}

#[test]
fn a_program_reaches_its_own_loopback_server_and_not_the_machines() {
    let project = python(
        "import http.server as web, threading\n\
         server = web.HTTPServer(('127.0.0.1', 0), web.SimpleHTTPRequestHandler)\n\
         threading.Thread(target=server.serve_forever, daemon=True).start()\n\
         urlopen(f'http://localhost:{server.server_port}/request.json')",
    );
    run(&project, "--sandbox bubblewrap", &[]);
    assert!(project.outputs("stderr")[0].contains("/request.json HTTP/1.1\" 200"));

    let machines = Server::replying(|_| used(0));
    for enforcer in ENFORCERS {
        let project = python(&format!("urlopen('{}')", machines.url()));
        run(&project, &format!("--sandbox {enforcer}"), &[]);
        assert!(project.outputs("stderr")[0].contains("URLError"));
    }
    assert!(machines.seen().is_empty());
}
