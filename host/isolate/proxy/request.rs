//! Parses an HTTP request, and writes the proxy's own short replies.

use std::io::{self, BufRead, Read, Write};

use super::hosts::split_port;

const MAX_HEAD_BYTES: u64 = 64 << 10;

/// The head of an HTTP request.
pub struct Request {
    pub method: String,
    pub target: String,
    /// The names are in lower case.
    pub headers: Vec<(String, Vec<u8>)>,
}

impl Request {
    /// Reads the head, and leaves the body in `reader`.
    pub fn read(reader: &mut impl BufRead) -> io::Result<Self> {
        let mut head = Vec::new();
        let mut reader = reader.take(MAX_HEAD_BYTES);
        while reader.read_until(b'\n', &mut head)? > 2 {}
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&head).map_err(io::Error::other)?.is_partial() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let headers = request.headers.iter();
        Ok(Self {
            method: request.method.unwrap_or_default().to_owned(),
            target: request.path.unwrap_or_default().to_owned(),
            headers: headers
                .map(|h| (h.name.to_ascii_lowercase(), h.value.to_vec()))
                .collect(),
        })
    }

    pub fn header(&self, name: &str) -> Option<&[u8]> {
        let found = self.headers.iter().find(|(known, _)| known == name);
        found.map(|(_, value)| value.as_slice())
    }

    /// Reads the body that follows this head, and refuses one longer than `limit`.
    pub fn body(&self, reader: &mut impl BufRead, limit: u64) -> io::Result<Vec<u8>> {
        let mut body = Vec::new();
        let mut read_part = |reader: &mut dyn BufRead, length: u64| {
            if length > limit - body.len() as u64 {
                return Err(io::Error::other("the request is too large"));
            }
            let is_complete = reader.take(length).read_to_end(&mut body)? as u64 == length;
            if is_complete {
                Ok(())
            } else {
                Err(io::ErrorKind::UnexpectedEof.into())
            }
        };
        if self.header("transfer-encoding").is_none() {
            let length =
                String::from_utf8_lossy(self.header("content-length").unwrap_or(b"0")).parse();
            read_part(reader, length.map_err(io::Error::other)?)?;
            return Ok(body);
        }
        loop {
            let mut line = Vec::new();
            reader.take(MAX_HEAD_BYTES).read_until(b'\n', &mut line)?;
            let Ok(httparse::Status::Complete((_, length))) = httparse::parse_chunk_size(&line)
            else {
                return Err(io::Error::other("a malformed chunk"));
            };
            read_part(reader, length)?;
            reader.read_exact(&mut [0; 2])?;
            if length == 0 {
                return Ok(body);
            }
        }
    }

    pub fn is_connect(&self) -> bool {
        self.method == "CONNECT"
    }

    /// The authority and path of an `http://` target.
    pub fn url(&self) -> Option<(&str, &str)> {
        let rest = self.target.strip_prefix("http://")?;
        Some(rest.find('/').map_or((rest, "/"), |at| rest.split_at(at)))
    }

    /// The host and port to which the client asks to be connected.
    pub fn destination(&self) -> Option<(String, u16)> {
        let (authority, default_port) = match self.is_connect() {
            true => (self.target.as_str(), 443),
            false => (self.url()?.0, 80),
        };
        let (host, port) = split_port(authority)?;
        Some((host, port.unwrap_or(default_port)))
    }
}

/// Writes a whole response, after which the connection closes.
pub fn reply(mut client: impl Write, status: u16, body: &str) -> io::Result<()> {
    let length = body.len();
    let head =
        format!("HTTP/1.1 {status} evalbox\r\nconnection: close\r\ncontent-length: {length}");
    client.write_all(format!("{head}\r\n\r\n{body}").as_bytes())
}
