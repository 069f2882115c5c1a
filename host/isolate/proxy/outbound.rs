//! Connects to other machines as this one is set up to: through its proxy, and with its certificates.

use std::io;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Request, Response, Uri, Version};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use super::message::{Body, whole_body};
use super::tasks::Tasks;

/// How long one of a host's addresses has to accept a connection.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(15);
/// How long it may take to connect, with the lookup of the name, the proxy and TLS.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);
/// The variables in which Node, Python and curl are given a company's certificate authorities.
const CERTIFICATE_FILES: [&str; 3] = [
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
];

static PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);
static TLS: LazyLock<TlsConnector> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    for file in CERTIFICATE_FILES.iter().filter_map(std::env::var_os) {
        let certificates = CertificateDer::pem_file_iter(file).into_iter().flatten();
        roots.add_parsable_certificates(certificates.map_while(Result::ok));
    }
    let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("the default provider has the default versions")
        .with_root_certificates(roots);
    Arc::new(config.with_no_client_auth()).into()
});

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    /// No byte of the request has left.
    #[error("cannot connect: {0}")]
    NotSent(#[from] io::Error),
    /// The host may have received the request.
    #[error("the connection broke: {0}")]
    Broken(#[from] hyper::Error),
}

/// Sends a request to its absolute URL.
///
/// Each request has a new connection. If the host had just closed a reused one, nobody could tell
/// whether the request had arrived.
pub async fn send(
    mut request: Request<Body>,
    tasks: &Tasks,
) -> Result<Response<Incoming>, SendError> {
    let url = request.uri().clone();
    // A proxy takes a plain request whole, and carries an encrypted one in a tunnel.
    let proxy = proxy_for(&url).filter(|_| !is_https(&url));
    let connect = async {
        let stream = match &proxy {
            Some(proxy) => connect_to_proxy(proxy).await?,
            None => encrypt_if_https(open(&url, tasks).await?, &url).await?,
        };
        start_http(stream, tasks).await
    };
    let mut sender = in_time(connect).await?;
    address(&mut request, proxy.as_ref())?;
    if proxy.is_none() {
        *request.uri_mut() = url
            .path_and_query()
            .cloned()
            .map(Uri::from)
            .unwrap_or_default();
    }
    Ok(sender.send_request(request).await?)
}

/// Opens a connection that carries bytes to a host unread.
pub async fn tunnel(host: &str, port: u16, tasks: &Tasks) -> io::Result<Box<dyn Stream>> {
    let url: Uri = format!("https://{host}:{port}")
        .parse()
        .map_err(io::Error::other)?;
    in_time(open(&url, tasks)).await
}

async fn in_time<T>(connect: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(CONNECT_TIMEOUT, connect).await?
}

/// The machine's proxy for this URL. No proxy can reach this machine's loopback.
fn proxy_for(url: &Uri) -> Option<Intercept> {
    let host = host_of(url).to_ascii_lowercase();
    let is_local = match host.parse::<IpAddr>() {
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    };
    let proxy = PROXIES.intercept(url).filter(|_| !is_local)?;
    matches!(proxy.uri().scheme_str(), Some("http" | "https")).then_some(proxy)
}

/// Connects to the URL's host and port, in a tunnel if the machine has a proxy for it.
async fn open(url: &Uri, tasks: &Tasks) -> io::Result<Box<dyn Stream>> {
    let Some(proxy) = proxy_for(url) else {
        return connect_directly(url).await;
    };
    let target = format!("{}:{}", url.host().unwrap_or_default(), port_of(url));
    let request = Request::connect(target).body(whole_body(""));
    let mut request = request.map_err(io::Error::other)?;
    address(&mut request, Some(&proxy))?;
    let mut sender = start_http(connect_to_proxy(&proxy).await?, tasks).await?;
    let reply = sender
        .send_request(request)
        .await
        .map_err(io::Error::other)?;
    if !reply.status().is_success() {
        let message = format!("this machine's proxy answered {}", reply.status());
        return Err(io::Error::other(message));
    }
    let upgraded = hyper::upgrade::on(reply).await.map_err(io::Error::other)?;
    Ok(Box::new(TokioIo::new(upgraded)))
}

/// Makes `host` name the URL's host, whatever it was, and adds the password of a proxy.
fn address(request: &mut Request<Body>, proxy: Option<&Intercept>) -> io::Result<()> {
    let authority = request.uri().authority().map_or("", |name| name.as_str());
    let host = HeaderValue::from_str(authority).map_err(io::Error::other)?;
    *request.version_mut() = Version::HTTP_11;
    request.headers_mut().insert(HOST, host);
    if let Some(password) = proxy.and_then(Intercept::basic_auth) {
        request
            .headers_mut()
            .insert(PROXY_AUTHORIZATION, password.clone());
    }
    Ok(())
}

async fn connect_to_proxy(proxy: &Intercept) -> io::Result<Box<dyn Stream>> {
    let connect =
        async { encrypt_if_https(connect_directly(proxy.uri()).await?, proxy.uri()).await };
    let explain = |error| io::Error::other(format!("this machine's proxy failed: {error}"));
    connect.await.map_err(explain)
}

async fn connect_directly(url: &Uri) -> io::Result<Box<dyn Stream>> {
    let mut last_error = io::Error::other("the host has no address");
    for address in tokio::net::lookup_host((host_of(url), port_of(url))).await? {
        match timeout(ADDRESS_TIMEOUT, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => {
                stream.set_nodelay(true)?;
                return Ok(Box::new(stream));
            }
            Ok(Err(error)) => last_error = error,
            Err(elapsed) => last_error = elapsed.into(),
        }
    }
    Err(last_error)
}

async fn encrypt_if_https(stream: Box<dyn Stream>, url: &Uri) -> io::Result<Box<dyn Stream>> {
    if !is_https(url) {
        return Ok(stream);
    }
    let name = ServerName::try_from(host_of(url).to_owned()).map_err(io::Error::other)?;
    match TLS.connect(name, stream).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(io::Error::other(format!(
            "{error}; to trust a company's certificate authority, name its file in SSL_CERT_FILE"
        ))),
        Err(error) => Err(error),
    }
}

async fn start_http(stream: Box<dyn Stream>, tasks: &Tasks) -> io::Result<SendRequest<Body>> {
    let handshake = http1::Builder::new()
        .preserve_header_case(true)
        .handshake(TokioIo::new(stream));
    let (sender, connection) = handshake.await.map_err(io::Error::other)?;
    tasks.spawn(connection.with_upgrades());
    Ok(sender)
}

fn is_https(url: &Uri) -> bool {
    url.scheme_str() == Some("https")
}

/// The URL's host, without the brackets of an IPv6 address.
fn host_of(url: &Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
}

fn port_of(url: &Uri) -> u16 {
    url.port_u16()
        .unwrap_or(if is_https(url) { 443 } else { 80 })
}
