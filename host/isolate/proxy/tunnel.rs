//! Carries a program's traffic to one allowed host.

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;

use super::message::{BodyError, Response, remove_hop_by_hop, response};
use super::outbound::{self, SendError};
use super::tasks::Tasks;

/// Answers `CONNECT`, and then copies bytes both ways. `held` is dropped when the tunnel closes.
pub async fn connect(
    request: Request<Incoming>,
    (host, port): (&str, u16),
    tasks: &Tasks,
    held: impl Send + 'static,
) -> Result<Response, SendError> {
    let mut remote = outbound::tunnel(host, port, tasks).await?;
    tasks.spawn(async move {
        let _held = held;
        if let Ok(client) = hyper::upgrade::on(request).await {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut remote).await;
        }
    });
    Ok(response(StatusCode::OK, ""))
}

/// Passes on a plain HTTP request, and returns the host's reply.
pub async fn forward(mut request: Request<Incoming>, tasks: &Tasks) -> Result<Response, SendError> {
    remove_hop_by_hop(request.headers_mut());
    let request = request.map(|body| body.map_err(BodyError::from).boxed());
    let mut reply = outbound::send(request, tasks).await?;
    remove_hop_by_hop(reply.headers_mut());
    Ok(reply.map(|body| body.map_err(BodyError::from).boxed()))
}
