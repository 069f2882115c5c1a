//! The HTTP proxy, which is a sandboxed program's only access to the network.
//!
//! It connects to allowed hosts, records the hosts that it refuses, and serves the model gateway.

mod bound;
mod error;
mod gateway;
mod hosts;
mod meter;
mod request;
mod tunnel;
pub mod usage;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufReader};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub use self::error::ProviderError;
pub use self::gateway::{Gateway, Upstream};
pub use self::hosts::HostPattern;
pub use self::meter::Metered;
use self::request::Request;
use crate::base::text::head;

/// A placeholder for the proxy's address in the environment. The supervisor replaces it once it
/// knows the port.
pub const ADDRESS: &str = "{evalbox-proxy}";
const MAX_CONNECTIONS: usize = 128;
const MAX_REFUSALS: usize = 100;

/// The variables by which programs find the proxy. A program that ignores them has no network.
pub fn environment() -> impl Iterator<Item = (String, String)> {
    let names = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].into_iter();
    names.map(|name| (name.to_owned(), format!("http://{ADDRESS}")))
}

/// Serves one sandboxed program until it is dropped.
pub struct Proxy {
    listener: Arc<TcpListener>,
    shared: Arc<Shared>,
}

/// What the threads of all connections share.
struct Shared {
    hosts: Vec<HostPattern>,
    gateway: Option<Arc<Gateway>>,
    /// The proxy's own address, at which the gateway answers.
    address: String,
    refused: Mutex<BTreeSet<String>>,
    unreachable: Mutex<BTreeSet<String>>,
    /// The open connections, so that they can be closed when the proxy is dropped.
    connections: Mutex<BTreeMap<usize, Arc<TcpStream>>>,
}

impl Proxy {
    /// Starts accepting connections, on a thread of its own.
    pub fn serve(
        listener: TcpListener,
        hosts: &[HostPattern],
        gateway: Option<Arc<Gateway>>,
    ) -> io::Result<Self> {
        let address = listener.local_addr()?.to_string();
        let proxy = Self {
            listener: Arc::new(listener),
            shared: Arc::new(Shared {
                hosts: hosts.to_vec(),
                gateway,
                address,
                refused: Mutex::default(),
                unreachable: Mutex::default(),
                connections: Mutex::default(),
            }),
        };
        let listener = proxy.listener.clone();
        let shared = proxy.shared.clone();
        thread::spawn(move || {
            for (number, client) in listener.incoming().map_while(Result::ok).enumerate() {
                let client = Arc::new(client);
                let shared = shared.clone();
                if shared.connections.lock().unwrap().len() >= MAX_CONNECTIONS {
                    continue;
                }
                shared
                    .connections
                    .lock()
                    .unwrap()
                    .insert(number, client.clone());
                thread::spawn(move || {
                    // The program sees a broken connection itself, so there is nothing to report.
                    let _ = shared.handle(&client);
                    shared.connections.lock().unwrap().remove(&number);
                });
            }
        });
        Ok(proxy)
    }

    /// Each `host:port` that was allowed, but did not accept a connection.
    pub fn unreachable(&self) -> BTreeSet<String> {
        self.shared.unreachable.lock().unwrap().clone()
    }

    /// Stops the proxy, and returns each `host:port` that it refused.
    pub fn close(self) -> Vec<String> {
        self.shared
            .refused
            .lock()
            .unwrap()
            .iter()
            .cloned()
            .collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
        for client in self.shared.connections.lock().unwrap().values() {
            let _ = client.shutdown(Shutdown::Both);
        }
    }
}

impl Shared {
    fn handle(&self, client: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(client);
        let mut request = Request::read(&mut reader)?;
        // The gateway has the proxy's address, so a client may ask the proxy to connect to it.
        if request.is_connect() && request.target == self.address {
            io::Write::write_all(&mut &*client, b"HTTP/1.1 200 OK\r\n\r\n")?;
            request = Request::read(&mut reader)?;
        }
        if let Some((_, path)) = request.url().filter(|(host, _)| *host == self.address) {
            request.target = path.to_owned();
        }
        if let Some(gateway) = &self.gateway
            && request.target.starts_with('/')
        {
            return gateway.handle(&request, &mut reader, client);
        }
        let Some((host, port)) = request.destination() else {
            return request::reply(client, 400, "evalbox: not a request for a proxy");
        };
        if self.hosts.iter().any(|pattern| pattern.allows(&host, port)) {
            // The host is not logged: the program chose its name, and could put a secret in it.
            tracing::debug!(port, "the proxy allowed a connection");
            if let Some(connection) = tunnel::connect((&host, port)) {
                return tunnel::relay(&request, reader, connection);
            }
            let mut unreachable = self.unreachable.lock().unwrap();
            if unreachable.len() < MAX_REFUSALS {
                unreachable.insert(format!("{}:{port}", head(&host, 253)));
            }
            drop(unreachable);
            return request::reply(client, 502, "evalbox: the host cannot be reached");
        }
        tracing::debug!(
            port,
            "the proxy refused a connection to a host that is not allowed"
        );
        let mut refused = self.refused.lock().unwrap();
        if refused.len() < MAX_REFUSALS {
            refused.insert(format!("{}:{port}", head(&host, 253)));
        }
        drop(refused);
        request::reply(client, 403, "evalbox: this host is not allowed")
    }
}
