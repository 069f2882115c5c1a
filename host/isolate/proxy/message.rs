//! The parts of HTTP messages that the proxy makes or changes itself.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Frame;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, StatusCode};
use serde_json::json;
use tokio::sync::mpsc;

use super::error::OWN_ERROR_TYPE;

pub type BodyError = Box<dyn std::error::Error + Send + Sync>;
pub type Body = BoxBody<Bytes, BodyError>;
pub type Response = hyper::Response<Body>;

/// The headers that describe one connection, and not the message.
const HOP_BY_HOP: [&str; 10] = [
    "connection",
    "expect",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// Removes the headers that a proxy must not pass on, including those that `connection` names.
pub fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let lists = headers.get_all("connection").iter();
    let named: Vec<String> = lists
        .filter_map(|list| list.to_str().ok())
        .flat_map(|list| list.split(','))
        .map(|name| name.trim().to_owned())
        .collect();
    for name in named.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

pub fn whole_body(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(BodyError::from).boxed()
}

pub fn response(status: StatusCode, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(whole_body(body));
    *response.status_mut() = status;
    response
}

/// A body that is written a piece at a time. It ends when the sender is dropped.
pub fn streamed_body() -> (mpsc::Sender<Result<Bytes, BodyError>>, Body) {
    let (sender, receiver) = mpsc::channel(1);
    (sender, StreamedBody(receiver).boxed())
}

struct StreamedBody(mpsc::Receiver<Result<Bytes, BodyError>>);

impl hyper::body::Body for StreamedBody {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        self.0.poll_recv(context).map_ok(Frame::data)
    }
}

/// An error of the gateway's own, in a form that the clients of both APIs can read.
pub fn api_error(status: StatusCode, reason: impl std::fmt::Display) -> Response {
    let message = format!("evalbox: {reason}");
    let error = json!({"type": "error", "error": {"type": OWN_ERROR_TYPE, "message": message}});
    let mut response = response(status, error.to_string());
    let kind = HeaderValue::from_static("application/json");
    response.headers_mut().insert(CONTENT_TYPE, kind);
    response
}
