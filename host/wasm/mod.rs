//! Runs WebAssembly guests. This is the only module that names wasmtime.

mod clock;
mod command;
mod filesystem;
mod grader;
mod journal;
mod meter;
mod oracle;
mod quickjs;
mod script_calls;
mod vfs;
mod wasi;

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use anyhow::Result;
use wasmtime::component::{Component, Linker};
use wasmtime::{Config, Engine};

pub use self::command::CommandGuest;
pub use self::grader::{Grader, grading};
pub use self::journal::{Journal, Note, Record, Reported, Status};
pub use self::meter::{Budget, End};
pub use self::oracle::{Compiler, OracleGuest};
pub use self::quickjs::QuickJs;
pub use self::wasi::Grants;
use crate::base::cache::{Cache, Kind};
use crate::base::digest::Digest;

/// Names the engine in receipts: fuel is counted by the compiler, so versions may differ.
pub const ENGINE: &str = "wasmtime 48";
const WASM_STACK_BYTES: usize = 16 << 20;

/// A guest that is not what its world requires. It is the case's fault, not the machine's.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadGuest(pub String);

impl BadGuest {
    fn because(what: &str, error: impl std::fmt::Display) -> anyhow::Error {
        Self(format!("{what}: {error:#}")).into()
    }
}

/// A compiled guest of either kind that can serve as an oracle.
#[derive(Clone)]
pub enum Guest {
    Oracle(OracleGuest),
    Command(CommandGuest),
}

pub struct Host {
    engine: Engine,
    cache: Cache,
    linker: OnceLock<Linker<wasi::State>>,
}

impl Host {
    pub fn new(cache: Cache) -> Result<Self> {
        let mut config = Config::new();
        config.consume_fuel(true);
        config.max_wasm_stack(WASM_STACK_BYTES);
        config.async_stack_size(WASM_STACK_BYTES + (4 << 20));
        // Without these, a guest could tell one processor from another.
        config.cranelift_nan_canonicalization(true);
        config.relaxed_simd_deterministic(true);
        Ok(Self {
            engine: Engine::new(&config)?,
            cache,
            linker: OnceLock::new(),
        })
    }

    /// Loads an `oracle` component or a WASI p1 or p2 command.
    /// `wasm` gives the bytes that have this digest, and is called only if they must be compiled.
    pub fn guest(&self, digest: Digest, wasm: impl FnOnce() -> Result<Vec<u8>>) -> Result<Guest> {
        let component = self.component(digest, || command::as_component(wasm()?))?;
        let linker = self.linker.get_or_init(|| wasi::linker(&self.engine));
        let linked = linker.instantiate_pre(&component);
        let linked = linked.map_err(|e| BadGuest::because("it imports what is not granted", e))?;
        if let Ok(oracle) = OracleGuest::new(linked.clone()) {
            return Ok(Guest::Oracle(oracle));
        }
        let what = "it is neither an `oracle` of evalbox:guest@1 nor a WASI command";
        let command = CommandGuest::new(linked).map_err(|e| BadGuest::because(what, e))?;
        Ok(Guest::Command(command))
    }

    fn component(
        &self,
        digest: Digest,
        wasm: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Component> {
        let path = self.compiled(digest, || {
            let compiled = self.engine.precompile_component(&wasm()?);
            compiled.map_err(|error| BadGuest::because("it is not a valid component", error))
        })?;
        // SAFETY: this engine wrote the file, its checksum was just verified, and
        // entries are replaced by rename, never changed in place.
        Ok(unsafe { Component::deserialize_file(&self.engine, path) }?)
    }

    /// The path of an intact cache entry with this guest's machine code.
    fn compiled(
        &self,
        digest: Digest,
        compile: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<std::path::PathBuf> {
        let key = self.key(digest);
        if !self.cache.is_intact(Kind::Compiled, key) {
            self.cache.get_or_make(Kind::Compiled, key, compile)?;
        }
        Ok(self.cache.path(Kind::Compiled, key))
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
