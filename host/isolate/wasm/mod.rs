//! Runs WebAssembly guests. This is the only module that names wasmtime.

mod bind;
mod clock;
mod command;
mod compile;
mod filesystem;
mod grader;
mod journal;
mod measure;
mod meter;
mod oracle;
mod preview1;
mod pure;
mod quickjs;
mod script_calls;
mod vfs;
#[cfg(any(test, feature = "fuzz"))]
pub mod vfs_fuzz;
mod wasi;

use std::sync::OnceLock;

use anyhow::Result;
use wasmtime::component::Linker;
use wasmtime::{Config, Engine};

pub use self::bind::bind;
pub use self::command::CommandGuest;
use self::compile::Compiled;
pub use self::grader::{Grader, grading};
pub use self::journal::{CheckResult, CheckStatus, Journal, Note, Record};
pub use self::measure::{Measure, measuring};
pub use self::meter::{End, GuestMeter};
pub use self::oracle::{Compiler, OracleGuest};
pub use self::quickjs::QuickJs;
pub use self::wasi::Grants;
use crate::base::cache::Cache;
use crate::base::digest::Digest;

/// Names the engine in receipts: fuel is counted by the compiler, so versions may differ.
pub const ENGINE: &str = "wasmtime 48";
const WASM_STACK_BYTES: usize = 16 << 20;

/// A guest that is not what its world requires. It is the case's fault, not the machine's.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadGuest(pub String);

impl BadGuest {
    /// Makes a refusal of the guest at `path` a fault in the user's input. Any other error stays as it is.
    pub fn in_file(path: &std::path::Path) -> impl Fn(anyhow::Error) -> anyhow::Error {
        move |error| {
            error.downcast::<Self>().map_or_else(
                |other| other,
                |refusal| crate::base::error::InputError::in_file(path, refusal).into(),
            )
        }
    }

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
        let component = match self.compile(digest, wasm)? {
            Compiled::Module(module) => {
                return CommandGuest::of_module(&module).map(Guest::Command);
            }
            Compiled::Component(component) => component,
        };
        let linker = self.linker.get_or_init(|| wasi::linker(&self.engine));
        let linked = linker.instantiate_pre(&component);
        let linked = linked.map_err(|e| BadGuest::because("it imports what is not granted", e))?;
        if let Ok(oracle) = OracleGuest::new(linked.clone()) {
            return Ok(Guest::Oracle(oracle));
        }
        let what = "it is neither an `oracle` of evalbox:guest@1 nor a WASI command";
        let command = wasmtime_wasi::p2::bindings::CommandPre::new(linked)
            .map_err(|e| BadGuest::because(what, e))?;
        Ok(Guest::Command(CommandGuest::Component(command)))
    }
}
