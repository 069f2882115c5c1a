//! Runs components that import nothing, so that what they return depends only on their inputs.

use wasmtime::component::{InstancePre, Linker};
use wasmtime::{Engine, Store};

use super::compile::Compiled;
use super::meter::{End, GuestMeter, MemoryMeter};
use super::{CallError, Host, LoadError};
use crate::base::digest::Digest;
use crate::corpus::limits::Limits;

impl Host {
    /// Compiles a component and links it with no imports. `world` names its kind in errors.
    pub(super) fn link_pure(
        &self,
        wasm: &[u8],
        world: &str,
    ) -> Result<InstancePre<MemoryMeter>, LoadError> {
        let compiled = self.compile(Digest::of(wasm), || Ok(wasm.to_vec()))?;
        let Compiled::Component(component) = compiled else {
            let reason = format!("it is a core module, not a component of the `{world}` world");
            return Err(LoadError::bad_guest(reason));
        };
        let linked = Linker::new(&self.engine).instantiate_pre(&component);
        linked.map_err(|error| {
            LoadError::bad_guest_because(&format!("a {world} must import nothing"), error)
        })
    }
}

/// Runs `call` in a new store, under the limits that the WIT files state.
pub(super) fn call<T>(
    engine: &Engine,
    world: &'static str,
    call: impl AsyncFnOnce(&mut Store<MemoryMeter>) -> wasmtime::Result<T>,
) -> Result<T, CallError> {
    let limits = Limits {
        fuel: 20_000_000_000,
        memory_mib: 512,
        ..Limits::default()
    };
    let mut store = Store::new(engine, MemoryMeter::new(limits.memory_mib));
    store.limiter(|meter| meter);
    GuestMeter::new(limits)
        .run(&mut store, &Default::default(), call)
        .map_err(|error| match End::from_error(&error) {
            End::Limit(limit) => CallError::Limit {
                world,
                description: limits.describe(limit),
            },
            _ => CallError::Trapped {
                world,
                cause: error.root_cause().to_string(),
            },
        })
}
