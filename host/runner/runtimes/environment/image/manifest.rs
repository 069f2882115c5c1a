//! The documents that say what an image is made of.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::source::Source;

/// An index may list other indexes, this many deep.
const MAX_NESTING: usize = 4;
const MAX_LAYERS: usize = 256;

/// A pointer to a document or a layer.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    pub digest: String,
    pub size: u64,
    pub annotations: BTreeMap<String, String>,
    platform: Option<Platform>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
}

/// An index, which has `manifests`, or the manifest of one image.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub manifests: Vec<Descriptor>,
    config: Option<Descriptor>,
    layers: Vec<Descriptor>,
}

#[derive(Deserialize)]
struct Config {
    #[serde(flatten)]
    platform: Platform,
    config: Option<Defaults>,
}

#[derive(Deserialize)]
struct Defaults {
    #[serde(rename = "Env")]
    variables: Option<Vec<String>>,
}

pub struct Image {
    /// The lowest first.
    pub layers: Vec<Descriptor>,
    /// Each as `NAME=value`.
    pub variables: Vec<String>,
}

impl Platform {
    fn is_this_machines(&self) -> bool {
        let architecture = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        self.os == "linux" && self.architecture == architecture
    }
}

impl Image {
    /// Reads the image with this digest. Of an index, it takes the image for this machine.
    pub fn read(source: &Source, digest: &str) -> Result<Self> {
        let mut digest = digest.to_owned();
        for _ in 0..MAX_NESTING {
            let manifest: Manifest = serde_json::from_slice(&source.manifest(&digest)?)
                .with_context(|| format!("the manifest {digest} is malformed"))?;
            if let Some(config) = &manifest.config {
                return Self::of(source, config, manifest.layers);
            }
            let fits = |it: &Descriptor| it.platform.iter().all(Platform::is_this_machines);
            let own = manifest.manifests.into_iter().find(fits);
            digest = own.context("it has no image for this machine")?.digest;
        }
        anyhow::bail!("its indexes are nested past the limit of {MAX_NESTING}")
    }

    fn of(source: &Source, config: &Descriptor, layers: Vec<Descriptor>) -> Result<Self> {
        ensure!(
            layers.len() <= MAX_LAYERS,
            "it has more than the limit of {MAX_LAYERS} layers"
        );
        let Config { platform, config } = serde_json::from_slice(&source.small_blob(config)?)
            .context("its configuration is malformed")?;
        let Platform { os, architecture } = &platform;
        ensure!(
            platform.is_this_machines(),
            "it is for {os}/{architecture}, which this machine is not"
        );
        let variables = config.and_then(|it| it.variables).unwrap_or_default();
        Ok(Self { layers, variables })
    }
}
