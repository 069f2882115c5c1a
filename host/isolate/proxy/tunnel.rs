//! Passes bytes between the program and one allowed host.

use std::io::{self, BufReader, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::thread;
use std::time::Duration;

use super::request::Request;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Ends a connection to a host that neither answers nor closes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(900);

/// Returns `None` if the host cannot be reached.
pub fn connect(to: (&str, u16)) -> Option<TcpStream> {
    let mut addresses = to.to_socket_addrs().into_iter().flatten();
    addresses.find_map(|address| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT).ok())
}

/// Copies in both directions until the connection to `host` ends.
pub fn relay(
    request: &Request,
    mut reader: BufReader<&TcpStream>,
    host: TcpStream,
) -> io::Result<()> {
    let mut client = *reader.get_ref();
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
