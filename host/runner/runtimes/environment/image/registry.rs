//! Reads one image's documents and layers from its registry.

use std::io::{self, Write};
use std::net::IpAddr;
use std::path::PathBuf;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, manifest};
use serde_json::Value;

use super::super::registries::{settings, variable};
use crate::base::error::InputError;
use crate::isolate::proxy::{HostPattern, split_port};

const MANIFEST_TYPES: [&str; 4] = [
    manifest::OCI_IMAGE_INDEX_MEDIA_TYPE,
    manifest::OCI_IMAGE_MEDIA_TYPE,
    manifest::IMAGE_MANIFEST_LIST_MEDIA_TYPE,
    manifest::IMAGE_MANIFEST_MEDIA_TYPE,
];
const MAX_SILENCE: Duration = Duration::from_secs(120);

pub struct Registry {
    runtime: tokio::runtime::Runtime,
    client: Client,
    image: Reference,
    login: RegistryAuth,
}

impl Registry {
    /// A corpus cannot grant itself a host, so any registry but the default must be in `allow_hosts`.
    pub fn new(image: &Reference, allow_hosts: &[String]) -> Result<Self> {
        let address = image.registry();
        let (host, port) = split_port(address).unwrap_or_default();
        let mut is_allowed = address == "image".parse::<Reference>()?.registry();
        for pattern in allow_hosts {
            let pattern: HostPattern = pattern.parse().map_err(InputError::new)?;
            is_allowed |= pattern.allows(&host, port.unwrap_or(443));
        }
        ensure!(
            is_allowed,
            "the image {image} is on a host that you have not allowed; \
             add \"{address}\" to `allow_hosts` under `[environments]` in evalbox.toml"
        );
        let is_loopback =
            host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let config = ClientConfig {
            protocol: match is_loopback {
                true => ClientProtocol::Http,
                false => ClientProtocol::Https,
            },
            connect_timeout: Some(MAX_SILENCE),
            read_timeout: Some(MAX_SILENCE),
            ..ClientConfig::default()
        };
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        Ok(Self {
            runtime: runtime.enable_all().build()?,
            client: Client::try_from(config)?,
            image: image.clone(),
            login: login_for(image).unwrap_or(RegistryAuth::Anonymous),
        })
    }

    /// The manifest with this digest, or else the one that the image's name leads to.
    pub fn manifest(&self, digest: Option<&str>) -> Result<Vec<u8>> {
        let exact = digest.map(|digest| self.image.clone_with_digest(digest.into()));
        let image = exact.as_ref().unwrap_or(&self.image);
        let request = self
            .client
            .pull_manifest_raw(image, &self.login, &MANIFEST_TYPES);
        Ok(self.runtime.block_on(request)?.0.into())
    }

    /// Only the digest is passed on, so no address in a manifest is ever fetched.
    pub fn copy_blob(&self, digest: &str, to: &mut dyn Write) -> Result<()> {
        let request = self.client.pull_blob(&self.image, digest, Blocking(to));
        Ok(self.runtime.block_on(request)?)
    }
}

/// The name and password that `docker login` stored in its settings.
fn login_for(image: &Reference) -> Option<RegistryAuth> {
    let folder = variable("DOCKER_CONFIG").map(PathBuf::from);
    let folder = folder.or_else(|| Some(dirs::home_dir()?.join(".docker")))?;
    let config: Value = serde_json::from_str(&settings(&folder.join("config.json"))).ok()?;
    let is_own = |address: &str| {
        let host = address.trim_start_matches("https://").split('/').next();
        host == Some(image.registry()) || host == Some(image.resolve_registry())
    };
    let (_, login) = config["auths"]
        .as_object()?
        .iter()
        .find(|it| is_own(it.0))?;
    let login = String::from_utf8(BASE64_STANDARD.decode(login["auth"].as_str()?).ok()?).ok()?;
    let (name, password) = login.split_once(':')?;
    Some(RegistryAuth::Basic(name.into(), password.into()))
}

/// Lets the client write to a file. Its runtime has no other task that this could hold up.
struct Blocking<'a>(&'a mut dyn Write);

impl tokio::io::AsyncWrite for Blocking<'_> {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.get_mut().0.write(bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(self.get_mut().0.flush())
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
