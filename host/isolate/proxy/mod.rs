//! The only way out of a sandbox: an HTTP proxy that connects to allowed hosts and notes the rest.

mod bound;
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

pub use self::gateway::{Gateway, Upstream};
pub use self::hosts::HostPattern;
pub use self::meter::{Metered, ProviderError};
use self::request::Request;
use crate::base::text::head;

/// Stands for the proxy's address in the environment, until the supervisor knows the port.
pub const ADDRESS: &str = "{evalbox-proxy}";
const MAX_CONNECTIONS: usize = 128;
const MAX_REFUSALS: usize = 100;

/// The variables by which programs find the proxy. One that ignores them has no network.
pub fn environment() -> impl Iterator<Item = (String, String)> {
    let names = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].into_iter();
    names.map(|name| (name.to_owned(), format!("http://{ADDRESS}")))
}

/// Serves one sandboxed program until it is dropped.
pub struct Proxy {
    listener: Arc<TcpListener>,
    shared: Arc<Shared>,
}

struct Shared {
    hosts: Vec<HostPattern>,
    gateway: Option<Arc<Gateway>>,
    /// The proxy's own, at which the gateway answers.
    address: String,
    refused: Mutex<BTreeSet<String>>,
    open: Mutex<BTreeMap<usize, Arc<TcpStream>>>,
}

impl Proxy {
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
                open: Mutex::default(),
            }),
        };
        let (listener, shared) = (proxy.listener.clone(), proxy.shared.clone());
        thread::spawn(move || {
            for (number, client) in listener.incoming().map_while(Result::ok).enumerate() {
                let (client, shared) = (Arc::new(client), shared.clone());
                if shared.open.lock().unwrap().len() >= MAX_CONNECTIONS {
                    continue;
                }
                shared.open.lock().unwrap().insert(number, client.clone());
                thread::spawn(move || {
                    // A connection that breaks is the program's to notice.
                    let _ = shared.handle(&client);
                    shared.open.lock().unwrap().remove(&number);
                });
            }
        });
        Ok(proxy)
    }

    /// Returns each `host:port` that was refused.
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
        for client in self.shared.open.lock().unwrap().values() {
            let _ = client.shutdown(Shutdown::Both);
        }
    }
}

impl Shared {
    fn handle(&self, client: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(client);
        let mut request = Request::read(&mut reader)?;
        // A client may come to the gateway directly, or by way of the proxy that it also is.
        if request.is_connect() && request.target == self.address {
            io::Write::write_all(&mut &*client, b"HTTP/1.1 200 OK\r\n\r\n")?;
            request = Request::read(&mut reader)?;
        }
        if let Some((_, path)) = request.url().filter(|(host, _)| *host == self.address) {
            request.target = path.to_owned();
        }
        if let Some(gateway) = self
            .gateway
            .as_ref()
            .filter(|_| request.target.starts_with('/'))
        {
            return gateway.handle(&request, &mut reader, client);
        }
        let Some((host, port)) = request.destination() else {
            return request::reply(client, 400, "evalbox: not a request for a proxy");
        };
        if self.hosts.iter().any(|pattern| pattern.allows(&host, port)) {
            return tunnel::relay(&request, reader, (&host, port));
        }
        let mut refused = self.refused.lock().unwrap();
        if refused.len() < MAX_REFUSALS {
            refused.insert(format!("{}:{port}", head(&host, 253)));
        }
        drop(refused);
        request::reply(client, 403, "evalbox: this host is not allowed")
    }
}
