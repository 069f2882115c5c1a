//! Compiles WebAssembly to machine code, and caches the result.

use std::hash::{Hash, Hasher};

use anyhow::Result;
use wasmtime::component::Component;
use wasmtime::{Engine, Module, Precompiled};

use super::{Host, LoadError};
use crate::base::cache::Kind;
use crate::base::digest::Digest;

const MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

/// Machine code that is ready to be linked.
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
    ) -> Result<Compiled, LoadError> {
        let key = self.cache_key(digest);
        if !self.cache.is_intact(Kind::Compiled, key) {
            let _lock = self.cache.lock(Kind::Compiled, key)?;
            // Another process may have compiled it while this one waited for the lock.
            if !self.cache.is_intact(Kind::Compiled, key) {
                tracing::info!(%digest, "compiling a WebAssembly guest");
                self.cache
                    .put(Kind::Compiled, key, &self.precompile(wasm()?)?)?;
            }
        }
        Ok(self.load_verified(key)?)
    }

    fn precompile(&self, wasm: Vec<u8>) -> Result<Vec<u8>, LoadError> {
        let wasm = into_component_if_described(wasm).map_err(|error| {
            LoadError::bad_guest_because("it does not fit its own world", error)
        })?;
        let compiled = if wasm.starts_with(MODULE_HEADER) {
            self.engine.precompile_module(&wasm)
        } else {
            self.engine.precompile_component(&wasm)
        };
        compiled.map_err(|error| LoadError::bad_guest_because("it is not valid WebAssembly", error))
    }

    /// Loads a cache entry that `compile` has just verified or written.
    fn load_verified(&self, key: Digest) -> Result<Compiled> {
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
        self.cache.is_intact(Kind::Compiled, self.cache_key(digest))
    }

    /// Machine code is valid only for the release and the engine settings that made it.
    fn cache_key(&self, digest: Digest) -> Digest {
        let mut settings = std::hash::DefaultHasher::new();
        crate::base::VERSION.hash(&mut settings);
        self.engine
            .precompile_compatibility_hash()
            .hash(&mut settings);
        Digest::of_parts([digest.as_ref(), &settings.finish().to_le_bytes()])
    }
}

/// Turns a module into a component if wit-bindgen has recorded in it the world that it exports. Any
/// other WebAssembly is returned as it is.
pub(super) fn into_component_if_described(wasm: Vec<u8>) -> Result<Vec<u8>> {
    let exports_a_world = wasm.starts_with(MODULE_HEADER)
        && wit_component::metadata::decode(&wasm)
            .is_ok_and(|(_, bindgen)| !bindgen.resolve.worlds[bindgen.world].exports.is_empty());
    if !exports_a_world {
        return Ok(wasm);
    }
    wit_component::ComponentEncoder::default()
        .validate(true)
        .module(&wasm)?
        .encode()
}
