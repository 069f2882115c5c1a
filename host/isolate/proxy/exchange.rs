//! Takes one request to the provider, and its reply back to the client.
//!
//! A request is settled before the client sees the end of its reply, so that the client's next
//! request is judged by what this one cost.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use hyper::http::{request, response};
use hyper::{HeaderMap, StatusCode};
use tokio::sync::oneshot;

use super::admission::Admitted;
use super::bound::Endpoint;
use super::journal::KeptReply;
use super::limit;
use super::message::{Response, api_error, streamed_body, whole_body};
use super::meter::Meter;
use super::outbound::SendError;
use super::reply::ReplyReader;
use super::tasks::Tasks;
use super::upstream::Upstream;
use crate::base::MIB;

/// The limit on a request, on a reply that is not a stream, and on one line of a stream.
pub const MAX_BODY_BYTES: usize = 32 * MIB as usize;

/// A client's request, with what is needed to serve it.
pub struct Exchange<'a> {
    pub upstream: &'a Upstream,
    pub meter: &'a Meter,
    pub tasks: &'a Tasks,
    pub head: request::Parts,
    pub body: Bytes,
}

enum Reply {
    Whole(response::Parts, Bytes),
    Stream(response::Parts, Incoming),
}

#[derive(Debug, thiserror::Error)]
enum NoReply {
    #[error("the provider cannot be reached: {0}")]
    Send(#[from] SendError),
    #[error("the provider's reply cannot be read: {0}")]
    Unreadable(String),
}

impl Exchange<'_> {
    /// Serves the request. A call with no `endpoint` is free, and is not metered.
    pub async fn run(&self, endpoint: Option<Endpoint>, client: oneshot::Sender<Response>) {
        if let Some(response) = self.replay() {
            let _ = client.send(response);
            return;
        }
        let admit = |endpoint| {
            Admitted::new(
                self.upstream,
                self.meter,
                endpoint,
                &self.head.headers,
                &self.body,
            )
        };
        let admitted = match endpoint.map(admit).transpose() {
            Ok(admitted) => admitted,
            Err(refusal) => {
                let _ = client.send(refusal.report(self.meter));
                return;
            }
        };
        let wants_stream = admitted
            .as_ref()
            .is_some_and(|admitted| admitted.request["stream"] == true);
        let reply = match &admitted {
            Some(admitted) if self.meter.allowance.is_some() => {
                self.send_with_limit(admitted, wants_stream).await
            }
            _ => self.send(self.body.clone(), wants_stream).await,
        };
        let response = match reply {
            Ok(Reply::Stream(head, body)) => return self.relay(head, body, admitted, client).await,
            Ok(Reply::Whole(head, body)) => {
                let mut reader = ReplyReader::new(self.upstream.api, retry_after(&head.headers));
                reader.read_body(head.status, &body);
                let body = self.upstream.redact(&body);
                if let Some(admitted) = admitted {
                    let kept = self.keep(header(&head.headers, "content-type"), &body);
                    admitted.settle(&reader, false, kept);
                }
                Response::from_parts(head, whole_body(body))
            }
            Err(error) => {
                match (admitted, &error) {
                    (Some(admitted), NoReply::Send(SendError::NotSent(_))) => {
                        admitted.settle_unsent()
                    }
                    (Some(admitted), _) => {
                        admitted.settle(&ReplyReader::new(self.upstream.api, None), false, None)
                    }
                    (None, _) => {}
                }
                api_error(StatusCode::BAD_GATEWAY, error)
            }
        };
        let _ = client.send(response);
    }

    /// The reply that an earlier try of the attempt bought for the same request, if there is one.
    fn replay(&self) -> Option<Response> {
        let journal = self.meter.journal.as_ref()?;
        let (charge, reply) = journal.take_reply(self.head.uri.path(), &self.body)?;
        tracing::debug!("answering a request from the journal");
        self.meter.note_replayed(&charge);
        let mut response = Response::new(whole_body(reply.body));
        if let Some(kind) = reply.content_type.and_then(|kind| kind.parse().ok()) {
            response.headers_mut().insert(CONTENT_TYPE, kind);
        }
        Some(response)
    }

    fn keep(&self, content_type: Option<&str>, reply: &[u8]) -> Option<KeptReply> {
        let journal = self.meter.journal.as_ref()?;
        journal.keep((self.head.uri.path(), &self.body), content_type, reply)
    }

    /// Sends the request with its output limit, under the first keys that the server does not refuse.
    async fn send_with_limit(
        &self,
        admitted: &Admitted<'_>,
        wants_stream: bool,
    ) -> Result<Reply, NoReply> {
        let Admitted {
            endpoint,
            request,
            bound,
            ..
        } = admitted;
        let model = request["model"].as_str().unwrap_or_default();
        let own_keys = limit::own_keys(*endpoint, request);
        let accepted = if self.upstream.obeys_either_limit_key() {
            Some(own_keys)
        } else {
            self.upstream.limit_keys.lock().unwrap().get(model).copied()
        };
        let mut refusal = None;
        let mut may_remember = *endpoint == Endpoint::Chat;
        for keys in limit::keys_to_try(*endpoint, accepted) {
            let body = limit::apply(*endpoint, &self.body, request, keys, bound.limit);
            let reply = self.send(body.into(), wants_stream).await?;
            match &reply {
                Reply::Whole(head, body) if limit::is_refusal(head.status, body) => {
                    may_remember &= limit::is_lasting_refusal(body);
                }
                Reply::Whole(head, _) | Reply::Stream(head, _) => {
                    if may_remember && head.status.is_success() {
                        self.upstream
                            .limit_keys
                            .lock()
                            .unwrap()
                            .insert(model.to_owned(), keys);
                    }
                    return Ok(reply);
                }
            }
            // If all are refused, the client gets the answer to the keys that it chose itself.
            if refusal.is_none() || keys == own_keys {
                refusal = Some(reply);
            }
        }
        Ok(refusal.expect("some keys are always tried"))
    }

    async fn send(&self, body: Bytes, wants_stream: bool) -> Result<Reply, NoReply> {
        let (mut head, body) = self
            .upstream
            .send(&self.head, body, self.tasks)
            .await?
            .into_parts();
        self.upstream.clean_reply_head(&mut head);
        let is_success = head.status.is_success();
        let kind = header(&head.headers, "content-type").unwrap_or_default();
        let is_stream = kind.contains("event-stream") || (wants_stream && !kind.contains("json"));
        let is_compressed =
            header(&head.headers, "content-encoding").is_some_and(|name| name != "identity");
        if is_success && is_stream && !is_compressed {
            return Ok(Reply::Stream(head, body));
        }
        let body = if is_compressed {
            Err("it is compressed, though that was not asked for".into())
        } else {
            Limited::new(body, MAX_BODY_BYTES).collect().await
        };
        match body {
            Ok(body) => Ok(Reply::Whole(head, body.to_bytes())),
            Err(error) if is_success => Err(NoReply::Unreadable(error.to_string())),
            // An error's status says enough.
            Err(_) => {
                head.headers.remove("content-encoding");
                Ok(Reply::Whole(head, Bytes::new()))
            }
        }
    }

    /// Passes a stream on as it comes, but in whole lines, so that a key is never split between two
    /// pieces and missed by redaction.
    async fn relay(
        &self,
        head: response::Parts,
        mut stream: Incoming,
        mut admitted: Option<Admitted<'_>>,
        client: oneshot::Sender<Response>,
    ) {
        let mut reader = ReplyReader::new(self.upstream.api, retry_after(&head.headers));
        let content_type = header(&head.headers, "content-type").map(str::to_owned);
        // The last blank line, which ends the last event, may not have come yet.
        let keep = |copy: Option<Vec<u8>>| {
            self.keep(content_type.as_deref(), &[copy?, "\n".into()].concat())
        };
        // All that was passed on, for the journal.
        let mut copy = self.meter.journal.as_ref().map(|_| Vec::new());
        let number = admitted.as_ref().map(|admitted| admitted.number);
        let (sender, body) = streamed_body();
        let _ = client.send(Response::from_parts(head, body));
        let mut pending = Vec::new();
        let mut client_hung_up = false;
        let mut broken = None;
        while !client_hung_up && broken.is_none() {
            let data = match stream.frame().await {
                Some(Ok(frame)) => frame.into_data().unwrap_or_default(),
                Some(Err(error)) => {
                    broken = Some(error.into());
                    break;
                }
                None => break,
            };
            let (lines, rest) = data.split_at(memchr::memrchr(b'\n', &data).map_or(0, |at| at + 1));
            if !lines.is_empty() {
                pending.extend(lines);
                let events_before = reader.events;
                for line in pending.split(|byte| *byte == b'\n') {
                    reader.read_stream_line(line);
                }
                let piece = self.upstream.redact(&std::mem::take(&mut pending));
                extend_copy(&mut copy, &piece);
                if let Some(admitted) = admitted.take_if(|_| reader.is_over()) {
                    admitted.settle(&reader, false, keep(copy.take()));
                }
                // The time that the client takes to read is not the provider's silence.
                let progressed = number.filter(|_| reader.events > events_before);
                progressed.inspect(|number| self.meter.set_waiting(*number, false));
                client_hung_up = sender.send(Ok(piece.into())).await.is_err();
                progressed.inspect(|number| self.meter.set_waiting(*number, true));
            }
            pending.extend(rest);
            if pending.len() > MAX_BODY_BYTES {
                broken = Some("a line of the stream is too long".into());
            }
        }
        if broken.is_none() && !client_hung_up {
            reader.read_stream_line(&pending);
            reader.read_stream_end();
        }
        let rest = self.upstream.redact(&pending);
        if let Some(admitted) = admitted {
            extend_copy(&mut copy, &rest);
            admitted.settle(&reader, client_hung_up, keep(copy));
        }
        // A connection that breaks after the reply is over has lost nothing.
        let last = match broken.filter(|_| !reader.is_over()) {
            Some(error) => Err(error),
            None => Ok(rest.into()),
        };
        let _ = sender.send(last).await;
    }
}

/// Adds to the copy of a stream, and gives the copy up once it is too long.
fn extend_copy(copy: &mut Option<Vec<u8>>, piece: &[u8]) {
    copy.take_if(|copy| copy.len() + piece.len() > MAX_BODY_BYTES);
    if let Some(copy) = copy {
        copy.extend(piece);
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// How long a reply asks the client to wait: in milliseconds, in seconds, or until a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(header(headers, "retry-after")?).ok()?;
        Some((date.timestamp().as_second() - jiff::Timestamp::now().as_second()) as f64)
    };
    let milliseconds = number("retry-after-ms").map(|count| count / 1000.0);
    let seconds = milliseconds.or(number("retry-after")).or_else(until_date)?;
    Duration::try_from_secs_f64(seconds).ok()
}
