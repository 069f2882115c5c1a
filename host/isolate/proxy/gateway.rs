//! The gateway between one attempt and a model API.
//!
//! It adds the API key and counts tokens. It admits a request only if its worst-case price fits
//! in what the attempt has left.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use ureq::http::{self, Response};
use ureq::tls::{RootCerts, TlsConfig};

use super::error::ProviderError;
use super::meter::{Bill, Meter, Metered};
use super::request::{Request, reply};
use super::usage::UsageReader;
use super::{ADDRESS, bound};
use crate::base::MIB;
use crate::base::budget::Reservation;
use crate::base::money::{Price, Usd};
use crate::base::text::redact;
use crate::isolate::config::executor::Api;

const MAX_BODY_BYTES: u64 = 32 * MIB;
/// The headers that are passed to the provider. Others could name another account, or change how
/// the body is read.
const REQUEST_HEADERS: [&str; 5] = [
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "openai-beta",
    "user-agent",
];
const REPLY_HEADERS: [&str; 5] = [
    "content-type",
    "request-id",
    "retry-after",
    "retry-after-ms",
    "x-should-retry",
];

/// The provider's API, which all attempts share.
pub struct Upstream {
    api: Api,
    /// The base URL, up to and including the API's version.
    url: String,
    key: Option<String>,
    prices: BTreeMap<String, Price>,
    /// The output limit for a request that sets none.
    max_tokens: u64,
    client: ureq::Agent,
}

impl Upstream {
    pub fn new(
        api: Api,
        url: String,
        key: Option<String>,
        prices: BTreeMap<String, Price>,
        max_tokens: u64,
    ) -> Self {
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0);
        config = config
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_global(Some(Duration::from_secs(3600)));
        // Connections are not reused: if the provider had closed one, the request's cost would be unknown.
        config = config.max_idle_connections(0);
        config = config.tls_config(
            TlsConfig::builder()
                .root_certs(RootCerts::PlatformVerifier)
                .build(),
        );
        let client = config.build().into();
        Self {
            api,
            url,
            key,
            prices,
            max_tokens,
            client,
        }
    }
}

/// One attempt's access to an [`Upstream`].
pub struct Gateway {
    upstream: Arc<Upstream>,
    /// The program is given this in place of the API key. It also stops other users of the machine
    /// from using the gateway.
    token: String,
    meter: Meter,
}

/// An error that the gateway answers with itself: its HTTP status and its message.
type Refusal = (u16, String);

/// Why a request is refused under a cost ceiling.
#[derive(Debug, thiserror::Error)]
enum BudgetError {
    #[error("the model `{0}` has no price, so it is refused under a ceiling")]
    NoPrice(String),
    #[error("the cost of {0} has no bound, so it is refused under a ceiling")]
    Unbounded(#[from] bound::Unbounded),
    #[error("this request could cost {bound}, and the attempt has {left} left")]
    TooExpensive { bound: Usd, left: Usd },
}

impl Gateway {
    /// `allowance` is the most that the attempt may spend, if the run has a ceiling.
    pub fn new(upstream: Arc<Upstream>, allowance: Option<Usd>) -> io::Result<Self> {
        let mut random = [0; 32];
        rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty())?;
        Ok(Self {
            upstream,
            token: format!("evalbox-{}", blake3::Hash::from(random)),
            meter: Meter::new(allowance),
        })
    }

    /// The variables from which the provider's client libraries take their URL and key.
    pub fn environment(&self) -> [(String, String); 2] {
        let (prefix, version) = match self.upstream.api {
            Api::Anthropic => ("ANTHROPIC", ""),
            Api::Openai => ("OPENAI", "/v1"),
        };
        [
            (
                format!("{prefix}_BASE_URL"),
                format!("http://{ADDRESS}{version}"),
            ),
            (format!("{prefix}_API_KEY"), self.token.clone()),
        ]
    }

    /// Admits no more requests, and returns what the attempt used.
    pub fn close(&self) -> Metered {
        self.meter.close()
    }

    pub(super) fn handle(
        &self,
        request: &Request,
        reader: &mut impl BufRead,
        mut client: &TcpStream,
    ) -> io::Result<()> {
        if request.header("expect").is_some() {
            client.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        let body = request
            .body(reader, MAX_BODY_BYTES)
            .map_err(|error| (413, error.to_string()));
        let Err((status, reason)) = body.and_then(|body| self.serve(request, &body, client)) else {
            return Ok(());
        };
        let error = json!({"type": "error", "error": {"type": "evalbox_refusal", "message": format!("evalbox: {reason}")}});
        reply(client, status, &error.to_string())
    }

    fn serve(&self, request: &Request, body: &[u8], client: &TcpStream) -> Result<(), Refusal> {
        let mut offered = ["x-api-key", "authorization"]
            .into_iter()
            .filter_map(|name| request.header(name));
        if !offered.any(|value| value.ends_with(self.token.as_bytes())) {
            return Err((
                401,
                "use the API key that is in the sandbox's environment".into(),
            ));
        }
        let path = request.target.split('?').next().unwrap_or_default();
        let limit_key = match (self.upstream.api, request.method.as_str(), path) {
            (Api::Anthropic, "POST", "/v1/messages") => "max_tokens",
            (Api::Openai, "POST", "/v1/chat/completions") => "max_completion_tokens",
            (Api::Openai, "POST", "/v1/responses") => "max_output_tokens",
            (Api::Anthropic, "POST", "/v1/messages/count_tokens") | (_, "GET", "/v1/models") => {
                return self.forward(request, body, client).0;
            }
            _ => return Err((404, format!("{path} is not a call that can be metered"))),
        };
        let mut call: Map<String, Value> =
            serde_json::from_slice(body).map_err(|e| (400, format!("not a JSON object: {e}")))?;
        if limit_key == "max_completion_tokens" && call.get("stream") == Some(&Value::Bool(true)) {
            call.insert("stream_options".into(), json!({"include_usage": true}));
        }
        let model = call
            .get("model")
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned();
        let price = self.upstream.prices.get(&model);
        let reservation = self
            .admit(&mut call, &model, price, limit_key)
            .map_err(|reason| {
                self.meter.set_last_error(Some(ProviderError::Budget));
                tracing::debug!("the gateway refused a request to stay under the cost ceiling");
                (402, reason.to_string())
            })?;
        // Send the JSON that was priced, and not the client's bytes. If those had a key twice, the
        // provider might read the other value.
        let (result, bill, provider_error) =
            self.forward(request, Value::from(call).to_string().as_bytes(), client);
        self.meter.set_last_error(provider_error);
        self.meter.settle(reservation, price, bill);
        // The connection closes only now, so the client's next request finds this one settled.
        result
    }

    /// Reserves the request's worst-case price. Under a ceiling, `call` may get an output limit.
    fn admit(
        &self,
        call: &mut Map<String, Value>,
        model: &str,
        price: Option<&Price>,
        limit_key: &str,
    ) -> Result<Reservation<'_>, BudgetError> {
        let worst_case = |call: &mut _| -> Result<Usd, BudgetError> {
            let price = price.ok_or_else(|| BudgetError::NoPrice(model.to_owned()))?;
            Ok(bound::worst_case(
                call,
                price,
                limit_key,
                self.upstream.max_tokens,
            )?)
        };
        let bound = match self.meter.allowance {
            Some(_) => worst_case(call)?,
            // With no ceiling, the request is neither changed nor refused.
            None => worst_case(&mut call.clone()).unwrap_or_default(),
        };
        let reserved = self.meter.reserve(bound, model);
        reserved.map_err(|left| BudgetError::TooExpensive { bound, left })
    }

    /// Sends a request to the provider with the real key, and relays its reply.
    fn forward(
        &self,
        request: &Request,
        body: &[u8],
        client: &TcpStream,
    ) -> (Result<(), Refusal>, Bill, Option<ProviderError>) {
        let Upstream { api, url, key, .. } = &*self.upstream;
        let mut call = http::Request::builder().method(request.method.as_str());
        call = call
            .uri(format!("{url}{}", &request.target["/v1".len()..]))
            .header("content-type", "application/json");
        for (name, value) in request
            .headers
            .iter()
            .filter(|(name, _)| REQUEST_HEADERS.contains(&name.as_str()))
        {
            call = call.header(name, value.as_slice());
        }
        call = match (api, key) {
            (Api::Anthropic, Some(key)) => call.header("x-api-key", key),
            (Api::Openai, Some(key)) => call.header("authorization", format!("Bearer {key}")),
            (_, None) => call,
        };
        match call
            .body(body)
            .map_err(ureq::Error::from)
            .and_then(|call| self.upstream.client.run(call))
        {
            Ok(response) => {
                let (bill, provider_error) = self.relay(response, client);
                (Ok(()), bill, provider_error)
            }
            Err(error) => {
                let was_not_sent = matches!(
                    error,
                    ureq::Error::HostNotFound
                        | ureq::Error::ConnectionFailed
                        | ureq::Error::Http(_)
                ) || matches!(
                    error,
                    ureq::Error::Timeout(ureq::Timeout::Connect | ureq::Timeout::Resolve)
                ) || matches!(&error, ureq::Error::Io(io) if io.kind() == io::ErrorKind::ConnectionRefused);
                let refusal = (502, format!("the provider cannot be reached: {error}"));
                (
                    Err(refusal),
                    if was_not_sent {
                        Bill::Nothing
                    } else {
                        Bill::Unknown
                    },
                    Some(ProviderError::Unavailable),
                )
            }
        }
    }

    /// Passes the reply to the client with the key redacted. A stream is passed on a line at a
    /// time, so that the key is never split between two writes.
    fn relay(
        &self,
        response: Response<ureq::Body>,
        mut client: &TcpStream,
    ) -> (Bill, Option<ProviderError>) {
        let (head, body) = response.into_parts();
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let mut send =
            |bytes: &[u8]| client.write_all(&redact(bytes, self.upstream.key.as_slice()));
        let passed = REPLY_HEADERS
            .iter()
            .filter_map(|name| Some(format!("{name}: {}\r\n", header(*name)?)));
        let start = format!(
            "HTTP/1.1 {}\r\nconnection: close\r\n{}\r\n",
            head.status,
            passed.collect::<String>()
        );
        let is_stream = head.status.is_success()
            && header("content-type").is_some_and(|kind| kind.contains("event-stream"));
        let mut usage = UsageReader::default();
        let mut reader = BufReader::new(body.into_reader());
        let mut text = Vec::new();
        let mut client_is_connected = send(start.as_bytes()).is_ok();
        while is_stream && client_is_connected {
            text.clear();
            if !matches!(
                (&mut reader)
                    .take(MAX_BODY_BYTES)
                    .read_until(b'\n', &mut text),
                Ok(1..)
            ) {
                break;
            }
            usage.read_stream_line(&text);
            client_is_connected = send(&text).is_ok();
        }
        if !is_stream {
            let _ = reader.take(MAX_BODY_BYTES).read_to_end(&mut text);
            usage.read_body(&text);
            let _ = send(&text);
        }
        if !head.status.is_success() {
            let wait = |name, unit: f64| {
                Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok()
            };
            let wait = wait("retry-after-ms", 1e-3).or(wait("retry-after", 1.0));
            return (
                Bill::Nothing,
                ProviderError::of(head.status.as_u16(), &String::from_utf8_lossy(&text), wait),
            );
        }
        let was_cut_short = client_is_connected && !usage.is_finished();
        (
            usage
                .tokens(self.upstream.api)
                .map_or(Bill::Unknown, Bill::Counted),
            was_cut_short.then_some(ProviderError::Unavailable),
        )
    }
}
