//! Environments from OCI images, which are unpacked and entered with no root and no daemon.
//!
//! Each layer is unpacked once. An image's root is then made of hard links to its layers' files, so
//! images share what they have in common. The sandbox only ever reads it.

mod compose;
mod manifest;
mod registry;
mod source;
#[cfg(test)]
mod tests;
mod unpack;
mod workdir;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oci_client::Reference;

use self::manifest::{Descriptor, Image};
use self::source::Source;
use self::unpack::Allowance;
use super::super::toolchain::missing_toolchain;
use super::super::{RunError, RunResult, Runtimes};
use super::{Entrance, Interpreter, REVISION, conda};
use crate::base::MIB;
use crate::base::cache::Kind;
use crate::base::digest::Digest;
use crate::base::scratch::unnamed_file;
use crate::corpus::environment::{Ecosystem, Environment, RESERVED_VARIABLES};
use crate::runner::trial::OracleError;

const DEFAULT_MAX_MIB: u64 = 32 << 10;
/// In a prepared image, its files, and the variables that it sets.
const ROOT: &str = "root";
const VARIABLES: &str = "variables.json";

fn reference_of(environment: &Environment) -> RunResult<Reference> {
    let name = environment.spec.image.as_deref().unwrap_or_default();
    let bad_name = |error| missing_toolchain(format!("`{name}` is no name of an image: {error}"));
    Ok(name.parse().map_err(bad_name)?)
}

/// Whatever goes wrong with an image, it cannot be used here. That is never the fault of an agent.
fn unusable(error: anyhow::Error) -> RunError {
    missing_toolchain(format!("{error:#}")).into()
}

impl Runtimes {
    /// The name of an environment's image with its digest added, if the name has only a tag.
    pub fn pinned_image(
        &self,
        environment: &Environment,
    ) -> Result<Result<Option<String>, OracleError>> {
        let Some(name) = environment.spec.unpinned_image() else {
            return Ok(Ok(None));
        };
        let digest = reference_of(environment).and_then(|image| self.digest_of(&image));
        super::super::split(digest.map(|digest| Some(format!("{name}@{digest}"))))
    }

    /// A tag is looked up only once, so that it means the same from one command to the next.
    fn digest_of(&self, image: &Reference) -> RunResult<String> {
        if let Some(digest) = image.digest() {
            return Ok(digest.to_owned());
        }
        let key = Digest::of_json(&("tag", image.whole()));
        let _lock = self.cache.lock(Kind::Environments, key)?;
        if let Some(digest) = self.cache.get_value(Kind::Environments, key) {
            return Ok(digest);
        }
        self.require_network(&format!("the image {image}"))?;
        let digest = self.source_of(image)?.digest().map_err(unusable)?;
        self.cache.put_value(Kind::Environments, key, &digest)?;
        Ok(digest)
    }

    fn source_of(&self, image: &Reference) -> RunResult<Source> {
        Source::find(image, &self.settings.config).map_err(unusable)
    }

    /// Returns what stands for the image's interpreter, and the folder of the cache that holds it.
    pub(super) fn prepare_image(
        &self,
        environment: &Environment,
    ) -> RunResult<(Interpreter, PathBuf)> {
        let named = reference_of(environment)?;
        let digest = self.digest_of(&named)?;
        let key = Digest::of_json(&(REVISION, "image", &digest));
        let dir = self.fetch_into_cache(key, &format!("the image {named}"), |dir| {
            let source = self.source_of(&named.clone_with_digest(digest.clone()))?;
            self.unpack_image(&source, &digest, dir)
        })?;
        let interpreter = Interpreter {
            ecosystem: Ecosystem::Image,
            version: digest,
            prefix: dir.join(ROOT),
            cached_in: None,
        };
        Ok((interpreter, dir))
    }

    fn unpack_image(&self, source: &Source, digest: &str, dir: &Path) -> RunResult<()> {
        let grants = &self.settings.config.environments;
        let max_bytes = grants.max_image_mib.unwrap_or(DEFAULT_MAX_MIB);
        let max_bytes = max_bytes.saturating_mul(MIB);
        let image = Image::read(source, digest).map_err(unusable)?;
        let mut packed = Allowance::new(max_bytes);
        for layer in &image.layers {
            packed.take(layer.size).map_err(unusable)?;
        }
        let root = dir.join(ROOT);
        fs::create_dir_all(&root)?;
        let mut unpacked = Allowance::new(max_bytes);
        for layer in &image.layers {
            let key = Digest::of_json(&(REVISION, "layer", &layer.digest));
            let what = format!("the layer {:.19}", layer.digest);
            let files = self.fetch_into_cache(key, &what, |files| {
                unpack_layer(source, layer, files, unpacked.clone()).map_err(unusable)
            })?;
            compose::add_layer(&files, &root, &mut unpacked).map_err(unusable)?;
        }
        compose::name_loopback(&root).map_err(|error| unusable(error.into()))?;
        let variables = serde_json::to_vec(&image.variables).map_err(RunError::harness)?;
        Ok(fs::write(dir.join(VARIABLES), variables)?)
    }
}

/// Nothing of a layer is unpacked until all of it has been seen to match its digest.
fn unpack_layer(source: &Source, layer: &Descriptor, dir: &Path, room: Allowance) -> Result<()> {
    let mut file = unnamed_file()?;
    source.copy_blob(layer, &mut file)?;
    io::Seek::rewind(&mut file)?;
    let archive: Box<dyn io::Read> = match layer.media_type.as_str() {
        kind if kind.ends_with("gzip") => Box::new(flate2::read::MultiGzDecoder::new(file)),
        kind if kind.ends_with("zstd") => Box::new(zstd::Decoder::new(file)?),
        kind if kind.ends_with("tar") => Box::new(io::BufReader::new(file)),
        kind => anyhow::bail!("its type `{kind}` is not one that evalbox unpacks"),
    };
    fs::create_dir(dir).context("cannot write to the cache")?;
    unpack::unpack(archive, dir, room)
}

pub(super) fn enter(entrance: &mut Entrance) -> io::Result<()> {
    let prepared = entrance.prepared;
    let spec = &prepared.environment.spec;
    entrance.programs = spec.path.iter().map(PathBuf::from).collect();
    let variables: Vec<String> = serde_json::from_slice(&fs::read(prepared.dir.join(VARIABLES))?)?;
    for (name, value) in variables.iter().filter_map(|line| line.split_once('=')) {
        if name == "PATH" {
            entrance.programs.extend(std::env::split_paths(value));
        } else if !RESERVED_VARIABLES.contains(&name) && !spec.variables.contains_key(name) {
            entrance.set(name, value);
        }
    }
    conda::install_as_user(entrance)
}
