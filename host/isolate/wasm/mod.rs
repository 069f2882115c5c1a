//! Runs WebAssembly guests. This is the only module that uses wasmtime.
//!
//! An oracle gets files, a clock and random numbers that are all simulated, so its result depends
//! only on its [`Grants`] and limits. A grader or a measure gets no imports at all.

mod bind;
mod clock;
mod command;
mod compile;
mod error;
mod filesystem;
mod grader;
mod journal;
mod measure;
mod meter;
mod oracle;
mod preview1;
mod preview1_state;
mod pure;
mod python_imports;
mod quickjs;
mod quickjs_vm;
mod script_calls;
mod script_source;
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
pub use self::error::{BadGuest, CallError, LoadError};
pub use self::grader::{Grader, grading};
pub use self::journal::{CheckResult, CheckStatus, Journal, Note, Record, Subtest};
pub use self::measure::{Measure, measuring};
pub use self::meter::{End, GuestMeter};
pub use self::oracle::OracleGuest;
pub use self::python_imports::{Compilation, Compiler, Fork, Mutating, PythonServices};
pub use self::quickjs::{QuickJs, ScriptState};
pub use self::wasi::Grants;
use crate::base::cache::Cache;
use crate::base::digest::Digest;

/// The engine's name in receipts. The compiler counts the fuel, so another version may count
/// differently.
pub const ENGINE: &str = "wasmtime 48";
const WASM_STACK_BYTES: usize = 16 << 20;
/// The most that one call of a guest reads or writes, so that no call takes long.
const CHUNK_BYTES: usize = 1 << 20;

/// A compiled guest of either kind that can serve as an oracle.
#[derive(Clone)]
pub enum Guest {
    Oracle(OracleGuest),
    Command(CommandGuest),
}

/// Compiles and loads guests.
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
        // Without these, a guest's results could differ from one processor to another.
        config.cranelift_nan_canonicalization(true);
        config.relaxed_simd_deterministic(true);
        Ok(Self {
            engine: Engine::new(&config)?,
            cache,
            linker: OnceLock::new(),
        })
    }

    /// Loads an `oracle` component, or a WASI preview 1 or 2 command.
    ///
    /// `wasm` gives the bytes that have this digest. It is called only if they must be compiled.
    pub fn load_guest(
        &self,
        digest: Digest,
        wasm: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Guest, LoadError> {
        let component = match self.compile(digest, wasm)? {
            Compiled::Module(module) => {
                return CommandGuest::from_module(&module).map(Guest::Command);
            }
            Compiled::Component(component) => component,
        };
        let linker = self.linker.get_or_init(|| wasi::linker(&self.engine));
        let linked = linker.instantiate_pre(&component).map_err(|error| {
            LoadError::bad_guest_because("it imports what is not granted", error)
        })?;
        if let Ok(oracle) = OracleGuest::new(linked.clone()) {
            return Ok(Guest::Oracle(oracle));
        }
        let reason = "it is neither an `oracle` of evalbox:guest@1 nor a WASI command";
        let command = wasmtime_wasi::p2::bindings::CommandPre::new(linked)
            .map_err(|error| LoadError::bad_guest_because(reason, error))?;
        Ok(Guest::Command(CommandGuest::Component(command)))
    }
}
