//! Passes bytes between the program and one allowed host.

use std::io::{self, BufReader, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::thread;
use std::time::Duration;

use super::request::{Request, reply};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Ends a connection to a host that neither answers nor closes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(900);

/// Connects to the host `to`, and copies in both directions until the connection ends.
pub fn relay(
    request: &Request,
    mut reader: BufReader<&TcpStream>,
    to: (&str, u16),
) -> io::Result<()> {
    let mut client = *reader.get_ref();
    let mut addresses = to.to_socket_addrs().into_iter().flatten();
    let Some(host) = addresses.find_map(|a| TcpStream::connect_timeout(&a, CONNECT_TIMEOUT).ok())
    else {
        return reply(client, 502, "evalbox: the host cannot be reached");
    };
    host.set_read_timeout(Some(IDLE_TIMEOUT))?;
    match request.url().filter(|_| !request.is_connect()) {
        Some((authority, path)) => (&host).write_all(&forwarded_head(request, authority, path))?,
        None => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?,
    }
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut reader, &mut &host);
            host.shutdown(Shutdown::Write)
        });
        let _ = io::copy(&mut &host, &mut client);
        client.shutdown(Shutdown::Both)
    })
}

/// The request head to send on. Its `host` header names the host that was allowed, whatever the
/// program wrote there.
fn forwarded_head(request: &Request, authority: &str, path: &str) -> Vec<u8> {
    let start = format!(
        "{} {path} HTTP/1.1\r\nhost: {authority}\r\nconnection: close\r\n",
        request.method
    );
    let mut head = start.into_bytes();
    for (name, value) in &request.headers {
        if !matches!(name.as_str(), "host" | "connection") && !name.starts_with("proxy-") {
            head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
    }
    head.extend(b"\r\n");
    head
}
