//! The gateway between one attempt and a model API.
//!
//! It adds the API key and counts tokens. It admits a request only if its worst-case price fits
//! in what the attempt has left.

use std::io;
use std::sync::Arc;

use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::{Request, StatusCode};
use tokio::sync::{Semaphore, oneshot};

use super::ADDRESS_PLACEHOLDER;
use super::bound::Endpoint;
use super::exchange::{Exchange, MAX_BODY_BYTES};
use super::journal::Journal;
use super::message::{Response, api_error};
use super::meter::{Meter, Metered};
use super::tasks::Tasks;
use super::upstream::{KEY_HEADERS, Upstream};
use crate::base::money::Usd;
use crate::isolate::config::executor::Api;

/// Further requests wait until one ends.
const MAX_OPEN_REQUESTS: usize = 128;

/// One attempt's access to an [`Upstream`].
pub struct Gateway {
    upstream: Arc<Upstream>,
    /// The program is given this in place of the API key. It also stops other users of the machine
    /// from using the gateway.
    token: String,
    meter: Meter,
    /// The connections to the provider.
    tasks: Tasks,
    slots: Arc<Semaphore>,
}

impl Gateway {
    /// `allowance` is the most that the attempt may spend, if the run has a ceiling.
    pub fn new(
        upstream: Arc<Upstream>,
        allowance: Option<Usd>,
        journal: Option<Arc<Journal>>,
    ) -> io::Result<Self> {
        let mut random = [0; 32];
        rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty())?;
        Ok(Self {
            upstream,
            token: format!("evalbox-{}", blake3::Hash::from(random)),
            meter: Meter::new(allowance, journal),
            tasks: Tasks::new()?,
            slots: Arc::new(Semaphore::new(MAX_OPEN_REQUESTS)),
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
                format!("http://{ADDRESS_PLACEHOLDER}{version}"),
            ),
            (format!("{prefix}_API_KEY"), self.token.clone()),
        ]
    }

    /// Admits no more requests, hangs up on those under way, and returns what the attempt used.
    pub fn close(&self) -> Metered {
        let metered = self.meter.close();
        self.tasks.stop();
        metered
    }

    pub(super) async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        // The body is read even if the request is refused, or the client might not see why.
        let body = match Limited::new(body, MAX_BODY_BYTES).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) => return api_error(StatusCode::PAYLOAD_TOO_LARGE, error),
        };
        let mut offered = KEY_HEADERS
            .iter()
            .filter_map(|name| head.headers.get(*name));
        if !offered.any(|value| value.as_bytes().ends_with(self.token.as_bytes())) {
            let reason = "use the API key that is in the sandbox's environment";
            return api_error(StatusCode::UNAUTHORIZED, reason);
        }
        let endpoint = match (self.upstream.api, head.method.as_str(), head.uri.path()) {
            (Api::Anthropic, "POST", "/v1/messages") => Some(Endpoint::Messages),
            (Api::Openai, "POST", "/v1/chat/completions") => Some(Endpoint::Chat),
            (Api::Openai, "POST", "/v1/responses") => Some(Endpoint::Responses),
            (Api::Anthropic, "POST", "/v1/messages/count_tokens") | (_, "GET", "/v1/models") => {
                None
            }
            (.., path) => {
                let reason = format!("{path} is not a call that can be metered");
                return api_error(StatusCode::NOT_FOUND, reason);
            }
        };
        let slot = self.slots.clone().acquire_owned().await;
        let (client, response) = oneshot::channel();
        // A request has its own thread, because it may block until the budget has room, and must be
        // settled even if the client hangs up. If the thread cannot start, `client` is dropped.
        let _ = std::thread::Builder::new().spawn(move || {
            let _slot = slot;
            let exchange = Exchange {
                upstream: &self.upstream,
                meter: &self.meter,
                tasks: &self.tasks,
                head,
                body,
            };
            self.tasks.runtime.block_on(exchange.run(endpoint, client));
        });
        let failed = |_| api_error(StatusCode::SERVICE_UNAVAILABLE, "the proxy failed");
        response.await.unwrap_or_else(failed)
    }
}
