//! The HTTP proxy, which is a sandboxed program's only access to the network.
//!
//! It connects to allowed hosts, records the hosts that it refuses, and serves the model gateway.

mod admission;
mod allowlist;
mod bound;
mod error;
mod exchange;
mod gateway;
mod hosts;
mod journal;
mod json;
mod limit;
mod message;
mod meter;
mod outbound;
mod prices;
mod reply;
mod tasks;
mod tunnel;
mod upstream;
pub mod usage;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub use self::error::{ProviderError, wait_in};
pub use self::gateway::Gateway;
pub use self::hosts::{HostPattern, split_port};
pub use self::journal::Journal;
use self::message::{Response, response};
pub use self::meter::Metered;
use self::outbound::{SendError, Stream};
use self::tasks::Tasks;
pub use self::upstream::Upstream;
use crate::base::text::head;

/// A placeholder for the proxy's address in the environment. The supervisor replaces it once it
/// knows the port.
pub const ADDRESS_PLACEHOLDER: &str = "{evalbox-proxy}";
/// Further connections wait until one closes.
const MAX_CONNECTIONS: usize = 128;
const MAX_NOTED_HOSTS: usize = 100;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);
const LOOPBACK_NAMES: [&str; 4] = ["localhost", "127.0.0.1", "0.0.0.0", "::1"];

/// The variables by which programs find the proxy. A program that ignores them has no network.
///
/// Loopback means the program's own servers, except under a name that `hosts` allows.
pub fn environment(hosts: &[HostPattern]) -> impl Iterator<Item = (String, String)> {
    let is_own = |name: &&str| !hosts.iter().any(|pattern| pattern.matches_name(name));
    let own_names: Vec<&str> = LOOPBACK_NAMES.into_iter().filter(is_own).collect();
    let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"]
        .map(|name| (name.to_owned(), format!("http://{ADDRESS_PLACEHOLDER}")));
    let exceptions = ["NO_PROXY", "no_proxy"].map(|name| (name.to_owned(), own_names.join(",")));
    proxies.into_iter().chain(exceptions)
}

/// Serves one sandboxed program until it is dropped.
pub struct Proxy(Arc<Server>);

/// What all connections share.
struct Server {
    hosts: Vec<HostPattern>,
    gateway: Option<Arc<Gateway>>,
    /// The proxy's own address, at which the gateway answers.
    address: String,
    refused: Mutex<BTreeSet<String>>,
    unreachable: Mutex<BTreeSet<String>>,
    tasks: Tasks,
}

/// One of the [`MAX_CONNECTIONS`] places. A tunnel keeps that of the connection that asked for it.
type Slot = Arc<OwnedSemaphorePermit>;

impl Proxy {
    /// Starts accepting connections, in the background.
    pub fn serve(
        listener: std::net::TcpListener,
        hosts: &[HostPattern],
        gateway: Option<Arc<Gateway>>,
    ) -> io::Result<Self> {
        let server = Arc::new(Server {
            hosts: hosts.to_vec(),
            gateway,
            address: listener.local_addr()?.to_string(),
            refused: Mutex::default(),
            unreachable: Mutex::default(),
            tasks: Tasks::new()?,
        });
        listener.set_nonblocking(true)?;
        let _context = server.tasks.runtime.enter();
        let listener = TcpListener::from_std(listener)?;
        server.tasks.spawn(server.clone().accept_all(listener));
        Ok(Self(server))
    }

    /// Each `host:port` that was allowed, but did not accept a connection.
    pub fn unreachable(&self) -> BTreeSet<String> {
        self.0.unreachable.lock().unwrap().clone()
    }

    /// Stops the proxy, and returns each `host:port` that it refused.
    pub fn close(self) -> Vec<String> {
        self.0.refused.lock().unwrap().iter().cloned().collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.0.tasks.stop();
    }
}

/// Accepts the next connection. An error, such as a lack of file descriptors, passes with time.
async fn next_connection<T, F: Future<Output = io::Result<T>>>(mut accept: impl FnMut() -> F) -> T {
    loop {
        match accept().await {
            Ok(connection) => return connection,
            Err(error) => tracing::debug!(%error, "the proxy could not accept a connection"),
        }
        tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
    }
}

impl Server {
    async fn accept_all(self: Arc<Self>, listener: TcpListener) {
        let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(slot) = slots.clone().acquire_owned().await {
            let (client, _) = next_connection(|| listener.accept()).await;
            let _ = client.set_nodelay(true);
            self.serve_connection(Box::new(client), Arc::new(slot));
        }
    }

    fn serve_connection(self: &Arc<Self>, client: Box<dyn Stream>, slot: Slot) {
        let server = self.clone();
        let service = service_fn(move |request| {
            let answer = server.clone().answer(request, slot.clone());
            async { Ok::<_, Infallible>(answer.await) }
        });
        let connection = http1::Builder::new()
            .half_close(true)
            .preserve_header_case(true)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(client), service);
        self.tasks.spawn(connection.with_upgrades());
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>, slot: Slot) -> Response {
        let is_connect = request.method() == Method::CONNECT;
        let authority = request.uri().authority().map(|name| name.as_str());
        if let Some(gateway) = &self.gateway
            && authority.is_none_or(|authority| authority == self.address)
        {
            if !is_connect {
                return gateway.clone().answer(request).await;
            }
            // The gateway has the proxy's address, so a client may ask the proxy to connect to it.
            let server = self.clone();
            self.tasks.spawn(async move {
                if let Ok(client) = hyper::upgrade::on(request).await {
                    server.serve_connection(Box::new(TokioIo::new(client)), slot);
                }
            });
            return response(StatusCode::OK, "");
        }
        let Some((host, port)) = destination(&request) else {
            return response(
                StatusCode::BAD_REQUEST,
                "evalbox: not a request for a proxy",
            );
        };
        if !self.hosts.iter().any(|pattern| pattern.allows(&host, port)) {
            tracing::debug!(
                port,
                "the proxy refused a connection to a host that is not allowed"
            );
            note_host(&self.refused, &host, port);
            return response(StatusCode::FORBIDDEN, "evalbox: this host is not allowed");
        }
        // The host is not logged: the program chose its name, and could put a secret in it.
        tracing::debug!(port, "the proxy allowed a connection");
        let answered = if is_connect {
            tunnel::connect(request, (&host, port), &self.tasks, slot).await
        } else {
            tunnel::forward(request, &self.tasks).await
        };
        answered.unwrap_or_else(|error| {
            if matches!(error, SendError::NotSent(_)) {
                note_host(&self.unreachable, &host, port);
            }
            let message = format!("evalbox: the host cannot be reached: {error}");
            response(StatusCode::BAD_GATEWAY, message)
        })
    }
}

fn note_host(hosts: &Mutex<BTreeSet<String>>, host: &str, port: u16) {
    let mut hosts = hosts.lock().unwrap();
    if hosts.len() < MAX_NOTED_HOSTS {
        hosts.insert(format!("{}:{port}", head(host, 253)));
    }
}

/// The host and port to which the client asks to be connected.
fn destination<B>(request: &Request<B>) -> Option<(String, u16)> {
    let url = request.uri();
    let default_port = match url.scheme_str() {
        _ if request.method() == Method::CONNECT => 443,
        Some("http") => 80,
        _ => return None,
    };
    // A user name stays part of the host's name here, so that no pattern allows it.
    let (host, port) = hosts::split_port(url.authority()?.as_str())?;
    Some((host, port.unwrap_or(default_port)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepting_goes_on_after_an_error() {
        let mut results = vec![Ok("client"), Err(rustix::io::Errno::MFILE.into())];
        let accepted = next_connection(|| std::future::ready(results.pop().unwrap()));
        assert_eq!(Tasks::new().unwrap().runtime.block_on(accepted), "client");
    }

    #[test]
    fn an_allowed_loopback_name_still_goes_through_the_proxy() {
        let hosts = ["localhost:8080".parse().unwrap()];
        let (_, exceptions) = environment(&hosts).last().unwrap();
        assert_eq!(exceptions, "127.0.0.1,0.0.0.0,::1");
    }
}
