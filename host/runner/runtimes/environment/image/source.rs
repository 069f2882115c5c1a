//! Finds where an image is kept, and checks all that is read from there against its digest.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use oci_client::Reference;
use sha2::{Digest, Sha256};

use super::manifest::{Descriptor, Manifest};
use super::registry::Registry;
use crate::base::toml_file::read_path;
use crate::base::{MIB, json};
use crate::isolate::config::Config;

const MAX_DOCUMENT_BYTES: u64 = 8 * MIB;
/// The annotations with which tools record an image's name in a layout.
const NAME_KEYS: [&str; 2] = [
    "io.containerd.image.name",
    "org.opencontainers.image.ref.name",
];

pub enum Source {
    /// A folder in the OCI layout, and the digest of the image in it.
    Layout(PathBuf, String),
    Registry(Box<Registry>),
}

impl Source {
    /// The first of the user's layouts that has the image, or else its registry.
    pub fn find(image: &Reference, config: &Config) -> Result<Self> {
        let grants = &config.environments;
        for layout in grants.image_layouts.iter().map(|it| config.dir.join(it)) {
            let path = layout.join("index.json");
            let index: Manifest = json::parse(&read_path(&path, MAX_DOCUMENT_BYTES)?, &path)?;
            let is_named = |listed: &Descriptor| {
                let names = NAME_KEYS
                    .iter()
                    .filter_map(|it| listed.annotations.get(*it));
                let mut names = names.filter_map(|name| name.parse::<Reference>().ok());
                names.any(|name| name == *image)
            };
            let digest = match image.digest() {
                Some(digest) => blob_path(&layout, digest)?.exists().then(|| digest.into()),
                None => index
                    .manifests
                    .into_iter()
                    .find(is_named)
                    .map(|it| it.digest),
            };
            if let Some(digest) = digest {
                return Ok(Self::Layout(layout, digest));
            }
        }
        let registry = Registry::new(image, &grants.allow_hosts)?;
        Ok(Self::Registry(registry.into()))
    }

    /// The digest that the image's tag stands for.
    pub fn digest(&self) -> Result<String> {
        match self {
            Self::Layout(_, digest) => Ok(digest.clone()),
            Self::Registry(registry) => Ok(name_of(Sha256::digest(registry.manifest(None)?))),
        }
    }

    pub fn manifest(&self, digest: &str) -> Result<Vec<u8>> {
        hex_of(digest)?;
        let bytes = match self {
            Self::Layout(dir, _) => read_path(&blob_path(dir, digest)?, MAX_DOCUMENT_BYTES)?,
            Self::Registry(registry) => registry.manifest(Some(digest))?,
        };
        ensure!(
            name_of(Sha256::digest(&bytes)) == digest,
            "the manifest does not match its digest {digest}"
        );
        Ok(bytes)
    }

    pub fn small_blob(&self, blob: &Descriptor) -> Result<Vec<u8>> {
        ensure!(
            blob.size <= MAX_DOCUMENT_BYTES,
            "its configuration is larger than the limit of {} MiB",
            MAX_DOCUMENT_BYTES / MIB
        );
        let mut bytes = Vec::new();
        self.copy_blob(blob, &mut bytes)?;
        Ok(bytes)
    }

    pub fn copy_blob(&self, blob: &Descriptor, to: &mut impl Write) -> Result<()> {
        hex_of(&blob.digest)?;
        let mut checked = Checked {
            to,
            hasher: Sha256::new(),
            room: blob.size,
        };
        let copied = match self {
            Self::Layout(dir, _) => {
                let path = blob_path(dir, &blob.digest)?;
                let copied = File::open(&path).and_then(|mut it| io::copy(&mut it, &mut checked));
                copied.map(drop).context(path.display().to_string())
            }
            Self::Registry(registry) => registry.copy_blob(&blob.digest, &mut checked),
        };
        let is_whole = copied.is_ok() || (checked.room == 0 && blob.size > 0);
        ensure!(
            !is_whole || name_of(checked.hasher.finalize()) == blob.digest,
            "its content does not match its digest {}",
            blob.digest
        );
        copied
    }
}

/// Hashes what is written, and takes no more than the size that was stated.
struct Checked<'a, W> {
    to: &'a mut W,
    hasher: Sha256,
    room: u64,
}

impl<W: Write> Write for Checked<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = self.room.checked_sub(bytes.len() as u64);
        self.room = room.ok_or(io::Error::other("it is larger than its manifest says"))?;
        self.hasher.update(bytes);
        self.to.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

fn name_of(hash: impl AsRef<[u8]>) -> String {
    let hex = hash.as_ref().iter().map(|byte| format!("{byte:02x}"));
    format!("sha256:{}", String::from_iter(hex))
}

/// A digest goes into paths and URLs, so it must be nothing else.
fn hex_of(digest: &str) -> Result<&str> {
    let is_hash = |hex: &&str| hex.len() == 64 && hex.bytes().all(|it| it.is_ascii_hexdigit());
    let hex = digest.strip_prefix("sha256:").filter(is_hash);
    hex.with_context(|| format!("`{digest}` is not a SHA-256 digest"))
}

fn blob_path(layout: &Path, digest: &str) -> Result<PathBuf> {
    Ok(layout.join("blobs/sha256").join(hex_of(digest)?))
}
