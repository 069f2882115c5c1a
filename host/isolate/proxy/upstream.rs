//! The provider's API: where it is, its key, and what the attempts of a run have learnt of it.

use std::collections::BTreeMap;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use bytes::Bytes;
use hyper::body::Incoming;
use hyper::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use hyper::http::{request, response};
use hyper::{Method, Request, Response};

use super::limit::LimitKeys;
use super::message::{remove_hop_by_hop, whole_body};
use super::outbound::{self, SendError};
use super::prices::Prices;
use super::tasks::Tasks;
use crate::base::money::Price;
use crate::base::text::redact;
use crate::isolate::config::executor::{Api, ExecutorSpec};

/// The headers in which a client may give its key.
pub(super) const KEY_HEADERS: [&str; 2] = ["x-api-key", "authorization"];
/// A shorter key, such as a local server's `none`, would match the model's own words.
const MIN_REDACTED_KEY_BYTES: usize = 8;

/// The provider's API, which all attempts share.
pub struct Upstream {
    pub(super) api: Api,
    /// The base URL, up to and including the API's version.
    url: String,
    key: Option<String>,
    pub(super) prices: Prices,
    /// The output limit for a request that sets none.
    pub(super) max_tokens: u64,
    pub(super) allow_unbounded: Vec<String>,
    /// For each model, the keys under which the server has accepted an output limit.
    pub(super) limit_keys: Mutex<BTreeMap<String, LimitKeys>>,
    /// Whether it has billed a request for more than its worst case, so that no bound can be trusted.
    pub(super) passed_bound: AtomicBool,
}

impl Upstream {
    pub fn new(
        api: Api,
        url: String,
        key: Option<String>,
        prices: BTreeMap<String, Price>,
        spec: &ExecutorSpec,
    ) -> Self {
        Self {
            api,
            url,
            key,
            prices: Prices::new(prices, spec.model.clone()),
            max_tokens: spec.max_tokens(),
            allow_unbounded: spec.allow_unbounded.clone(),
            limit_keys: Mutex::default(),
            passed_bound: AtomicBool::new(false),
        }
    }

    /// OpenAI's own API ignores neither key for the output limit, so it needs no second one.
    pub(super) fn obeys_either_limit_key(&self) -> bool {
        self.url.starts_with("https://api.openai.com/")
    }

    /// Sends a client's request, whose path starts with `/v1`, with the real key.
    pub(super) async fn send(
        &self,
        head: &request::Parts,
        body: Bytes,
        tasks: &Tasks,
    ) -> Result<Response<Incoming>, SendError> {
        let head = self.outgoing_head(head.clone()).map_err(io::Error::other)?;
        outbound::send(Request::from_parts(head, whole_body(body)), tasks).await
    }

    fn outgoing_head(&self, mut head: request::Parts) -> hyper::http::Result<request::Parts> {
        let target = head
            .uri
            .path_and_query()
            .map_or("", |target| target.as_str());
        head.uri = format!("{}{}", self.url, target.trim_start_matches("/v1")).parse()?;
        let headers = &mut head.headers;
        remove_hop_by_hop(headers);
        headers.remove(CONTENT_LENGTH);
        // A compressed reply could be neither counted nor redacted.
        if headers.contains_key(ACCEPT_ENCODING) {
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        // The body was priced as JSON, so the provider must read it as that.
        let kind = headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes);
        if head.method == Method::POST
            && !kind.is_some_and(|kind| kind.starts_with(b"application/json"))
        {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        for name in KEY_HEADERS {
            headers.remove(name);
        }
        match (self.api, &self.key) {
            (Api::Anthropic, Some(key)) => headers.insert("x-api-key", key.parse()?),
            (Api::Openai, Some(key)) => {
                headers.insert(AUTHORIZATION, format!("Bearer {key}").parse()?)
            }
            (_, None) => None,
        };
        Ok(head)
    }

    /// Makes a reply's head fit to pass to the client.
    pub(super) fn clean_reply_head(&self, head: &mut response::Parts) {
        remove_hop_by_hop(&mut head.headers);
        // Redaction may change the length.
        head.headers.remove(CONTENT_LENGTH);
        head.extensions.remove::<hyper::ext::ReasonPhrase>();
        head.version = hyper::Version::HTTP_11;
        for value in head.headers.values_mut() {
            let redacted = HeaderValue::from_bytes(&self.redact(value.as_bytes()));
            *value = redacted.unwrap_or(HeaderValue::from_static(""));
        }
    }

    pub(super) fn redact(&self, bytes: &[u8]) -> Vec<u8> {
        match &self.key {
            Some(key) if key.len() >= MIN_REDACTED_KEY_BYTES => redact(bytes, self.key.as_slice()),
            _ => bytes.to_vec(),
        }
    }
}
