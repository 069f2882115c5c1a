//! A provider that misbehaves at random, and keeps its own bill.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::wire::{Api, Usage};
use crate::support::model::{Call, FOUND, read};
use crate::support::{Value, json};

/// How much the model writes when no limit stops it.
const RUNAWAY_TOKENS: u64 = 100_000;
const PRICES: &str = "[prices.mock]\ninput = 5\noutput = 25\ncache_write = 6.25\n";
const PRIORITY_PRICES: &str =
    "[prices.'mock@priority']\ninput = 10\noutput = 50\ncache_write = 12.5\n";

/// The ways in which one provider departs from the usual, for all of a run.
#[derive(Debug, Clone, Copy)]
pub struct Habits {
    /// The keys for an output limit that it obeys.
    obeys: &'static [&'static str],
    reports_reasoning_apart: bool,
    writes_to_cache: bool,
    /// A request that names no service tier is served, and billed, at the priority tier.
    defaults_to_priority: bool,
    fault_rate: f64,
}

impl Habits {
    pub fn random(random: &mut ChaCha8Rng, api: Api) -> Self {
        let obeys: &[_] = match (api, random.random_range(0..8)) {
            (_, 0) => &[],
            (Api::Chat, 1..=2) | (Api::Messages, _) => &["max_tokens"],
            (Api::Chat, 3..=4) => &["max_completion_tokens"],
            (Api::Chat, _) => &["max_tokens", "max_completion_tokens"],
            (Api::Responses, _) => &["max_output_tokens"],
        };
        Self {
            obeys,
            reports_reasoning_apart: api == Api::Chat && random.random(),
            writes_to_cache: random.random(),
            defaults_to_priority: api != Api::Messages && random.random_bool(0.25),
            fault_rate: random.random_range(0.1..0.45),
        }
    }

    /// Its prices, as `evalbox.toml` gives them.
    pub fn prices(&self) -> String {
        let priority = if self.defaults_to_priority {
            PRIORITY_PRICES
        } else {
            ""
        };
        format!("{PRICES}{priority}")
    }

    pub fn ignores_every_limit(&self) -> bool {
        self.obeys.is_empty()
    }
}

/// What the provider did with one request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Answered,
    /// It answered, and wrote far past the request's limit.
    RanAway,
    AccountEmpty,
    ErrorStatus,
    ErrorInside200,
    /// It did the work and billed for it, but the connection closed before the reply was whole.
    Dropped,
}

#[derive(Debug, Clone)]
pub struct Served {
    /// The number of the case, if the request asked for its review.
    pub case: Option<usize>,
    pub outcome: Outcome,
    pub billed_usd: f64,
}

pub struct State {
    random: ChaCha8Rng,
    habits: Habits,
    /// The account is empty once this many requests have been served.
    pub runs_dry_at: Option<usize>,
    pub log: Vec<Served>,
}

pub struct Provider {
    pub port: u16,
    state: Arc<Mutex<State>>,
    listener: Arc<TcpListener>,
}

impl Provider {
    pub fn start(api: Api, habits: Habits, mut random: ChaCha8Rng) -> Self {
        let listener = Arc::new(TcpListener::bind("127.0.0.1:0").unwrap());
        let state = Arc::new(Mutex::new(State {
            runs_dry_at: random.random_bool(0.3).then(|| random.random_range(0..6)),
            random,
            habits,
            log: Vec::new(),
        }));
        let provider = Self {
            port: listener.local_addr().unwrap().port(),
            state: state.clone(),
            listener: listener.clone(),
        };
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let call = read(&stream);
                // A kill can cut a request short.
                if call.body.is_object() {
                    let reply = state.lock().unwrap().serve(api, &call);
                    let _ = stream.write_all(reply.as_bytes());
                }
            }
        });
        provider
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// All that it has served, including what a killed client had sent before this call.
    pub fn log(&self) -> Vec<Served> {
        // Connections are served in order, so the end of this one follows all earlier ones.
        let mut last = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        last.write_all(b"\r\n").unwrap();
        std::io::copy(&mut last, &mut std::io::sink()).unwrap();
        self.state().log.clone()
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}

impl State {
    fn serve(&mut self, api: Api, call: &Call) -> String {
        let (usage, ran_away) = self.usage(&call.body);
        let is_stream = call.body["stream"] == true;
        let counts_stream = call.body["stream_options"]["include_usage"] == true;
        let whole = if is_stream {
            events(&api.stream(FOUND, &usage, counts_stream))
        } else {
            document(200, &api.document(FOUND, &usage).to_string())
        };
        let (outcome, billed_usd, reply) =
            if self.runs_dry_at.is_some_and(|at| self.log.len() >= at) {
                (Outcome::AccountEmpty, 0.0, self.empty_account())
            } else if !self.random.random_bool(self.habits.fault_rate) {
                let outcome = [Outcome::Answered, Outcome::RanAway][usize::from(ran_away)];
                (outcome, usage.usd(), whole)
            } else {
                match self.random.random_range(0..3) {
                    0 => (Outcome::ErrorStatus, 0.0, self.error_status()),
                    1 if is_stream => {
                        let mut start = api.stream(FOUND, &usage, false);
                        start.truncate(2);
                        start.push(api.stream_error(self.random.random()).to_string());
                        (Outcome::ErrorInside200, usage.usd(), events(&start))
                    }
                    1 => {
                        let error = api.document_error(self.random.random());
                        (
                            Outcome::ErrorInside200,
                            0.0,
                            document(200, &error.to_string()),
                        )
                    }
                    _ => {
                        let kept = self.random.random_range(0..whole.len() * 3 / 4);
                        (Outcome::Dropped, usage.usd(), whole[..kept].to_owned())
                    }
                }
            };
        let text = call.body.to_string();
        self.log.push(Served {
            case: (0..10).find(|number| text.contains(&format!("goal {number}"))),
            outcome,
            billed_usd,
        });
        reply
    }

    /// What a request uses, and whether the model wrote on with no limit to stop it.
    fn usage(&mut self, request: &Value) -> (Usage, bool) {
        let habits = self.habits;
        let limit = habits.obeys.iter().find_map(|key| request[key].as_u64());
        let wanted = *[300, 3000, RUNAWAY_TOKENS]
            .choose(&mut self.random)
            .unwrap();
        let output = wanted.min(limit.unwrap_or(wanted));
        let input = request.to_string().len() as u64 / 3;
        let names_tier = !matches!(request["service_tier"].as_str(), None | Some("auto"));
        let usage = Usage {
            input,
            cache_write: if habits.writes_to_cache { input } else { 0 },
            output,
            reasoning_apart: if habits.reports_reasoning_apart {
                output - 100
            } else {
                0
            },
            is_priority: habits.defaults_to_priority && !names_tier,
        };
        (usage, output == RUNAWAY_TOKENS)
    }

    fn empty_account(&mut self) -> String {
        let replies = [
            (429, "insufficient_quota"),
            (402, "This request requires more credits"),
            (400, "You have reached your specified API usage limits"),
            (400, "Your credit balance is too low"),
        ];
        let (status, message) = replies.choose(&mut self.random).unwrap();
        document(*status, &json!({"error": {"message": message}}).to_string())
    }

    fn error_status(&mut self) -> String {
        let (status, code) = match self.random.random_range(0..6) {
            0 => (429, "rate_limit_exceeded"),
            1 => (400, "content_policy_violation"),
            2 => (404, "model_not_found"),
            3 => return document(self.random.random_range(500..600), "<html>Oops</html>"),
            _ => (self.random.random_range(400..600), "server_error"),
        };
        document(status, &json!({"error": {"code": code}}).to_string())
    }
}

fn document(status: u16, body: &str) -> String {
    format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\nretry-after: 0\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn events(events: &[String]) -> String {
    let lines: String = events
        .iter()
        .map(|data| format!("data: {data}\n\n"))
        .collect();
    format!(
        "HTTP/1.1 200 OK\r\nconnection: close\r\nretry-after: 0\r\n\
         content-type: text/event-stream\r\n\r\n{lines}"
    )
}
