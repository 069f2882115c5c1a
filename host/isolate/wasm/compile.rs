//! From WebAssembly to machine code, by way of the cache.

use std::hash::{Hash, Hasher};

use anyhow::Result;
use wasmtime::component::Component;
use wasmtime::{Engine, Module, Precompiled};

use super::{BadGuest, Host};
use crate::base::cache::Kind;
use crate::base::digest::Digest;

const MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

pub enum Compiled {
    Module(Module),
    Component(Component),
}

impl Host {
    /// `wasm` gives the bytes that have this digest, and is called only if they must be compiled.
    pub(super) fn compile(
        &self,
        digest: Digest,
        wasm: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Compiled> {
        let key = self.key(digest);
        if !self.cache.is_intact(Kind::Compiled, key) {
            self.cache.get_or_make(Kind::Compiled, key, || {
                let wasm = with_its_world(wasm()?)
                    .map_err(|error| BadGuest::because("it does not fit its own world", error))?;
                let compiled = match wasm.starts_with(MODULE_HEADER) {
                    true => self.engine.precompile_module(&wasm),
                    false => self.engine.precompile_component(&wasm),
                };
                compiled.map_err(|error| BadGuest::because("it is not valid WebAssembly", error))
            })?;
        }
        let path = self.cache.path(Kind::Compiled, key);
        // SAFETY: this engine wrote the file, its checksum has been verified, and
        // entries are replaced by rename, never changed in place.
        Ok(match Engine::detect_precompiled_file(&path)? {
            Some(Precompiled::Module) => {
                Compiled::Module(unsafe { Module::deserialize_file(&self.engine, path) }?)
            }
            _ => Compiled::Component(unsafe { Component::deserialize_file(&self.engine, path) }?),
        })
    }

    pub fn is_compiled(&self, digest: Digest) -> bool {
        self.cache.is_intact(Kind::Compiled, self.key(digest))
    }

    fn key(&self, digest: Digest) -> Digest {
        let mut settings = std::hash::DefaultHasher::new();
        (
            crate::base::VERSION,
            self.engine.precompile_compatibility_hash(),
        )
            .hash(&mut settings);
        Digest::of_parts([digest.as_ref(), &settings.finish().to_le_bytes()])
    }
}

/// wit-bindgen records in a module the world that it exports. Such a module is made a component.
pub(super) fn with_its_world(wasm: Vec<u8>) -> Result<Vec<u8>> {
    let described = wasm
        .starts_with(MODULE_HEADER)
        .then(|| wit_component::metadata::decode(&wasm).ok())
        .flatten();
    if described.is_none_or(|(_, bindgen)| bindgen.resolve.worlds[bindgen.world].exports.is_empty())
    {
        return Ok(wasm);
    }
    wit_component::ComponentEncoder::default()
        .validate(true)
        .module(&wasm)?
        .encode()
}
