//! Components that are granted nothing at all, so that what they return depends on their inputs alone.

use anyhow::Result;
use wasmtime::component::{InstancePre, Linker};
use wasmtime::{Engine, Store};

use super::compile::Compiled;
use super::meter::{End, GuestMeter, MemoryMeter};
use super::{BadGuest, Host};
use crate::base::digest::Digest;
use crate::corpus::limits::Limits;

impl Host {
    pub(super) fn pure(&self, wasm: &[u8], world: &str) -> Result<InstancePre<MemoryMeter>> {
        let Compiled::Component(component) =
            self.compile(Digest::of(wasm), || Ok(wasm.to_vec()))?
        else {
            return Err(BadGuest(format!(
                "it is a core module, not a component of the `{world}` world"
            ))
            .into());
        };
        let linked = Linker::new(&self.engine).instantiate_pre(&component);
        linked.map_err(|e| BadGuest::because(&format!("a {world} must import nothing"), e))
    }
}

/// Runs `call` in a fresh store, under the limits that the worlds state.
pub(super) fn call<T>(
    engine: &Engine,
    world: &str,
    call: impl AsyncFnOnce(&mut Store<MemoryMeter>) -> wasmtime::Result<T>,
) -> Result<T, String> {
    let limits = Limits {
        fuel: 20_000_000_000,
        memory_mib: 512,
        ..Limits::default()
    };
    let mut store = Store::new(engine, MemoryMeter::new(limits.memory_mib));
    store.limiter(|meter| meter);
    GuestMeter::new(limits)
        .spend(&mut store, &Default::default(), call)
        .map_err(|error| match End::of(&error) {
            End::Limit(limit) => format!("the {world} {}", limits.describe(limit)),
            _ => format!("the {world} trapped: {}", error.root_cause()),
        })
}
