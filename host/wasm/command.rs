//! Plain WASI commands. A p1 module is wrapped as a p2 component, so that one host serves both.

use anyhow::Result;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
};
use wasmtime::component::InstancePre;
use wasmtime_wasi::p2::bindings::CommandPre;
use wit_component::ComponentEncoder;

use super::BadGuest;
use super::journal::Journal;
use super::meter::{Budget, End};
use super::wasi::{self, Grants, State};

const CORE_MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

pub fn as_component(wasm: Vec<u8>) -> Result<Vec<u8>> {
    if !wasm.starts_with(CORE_MODULE_HEADER) {
        return Ok(wasm);
    }
    let wrap = || {
        let mut encoder = ComponentEncoder::default().validate(true).module(&wasm)?;
        if !has_world(&wasm) {
            let adapter = WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER;
            encoder = encoder.adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, adapter)?;
        }
        encoder.encode()
    };
    wrap().map_err(|error| BadGuest::because("it is not a usable module", error))
}

/// wit-bindgen records in a module the world that it exports. Such a module needs no adapter.
fn has_world(module: &[u8]) -> bool {
    wit_component::metadata::decode(module)
        .is_ok_and(|(_, bindgen)| !bindgen.resolve.worlds[bindgen.world].exports.is_empty())
}

#[derive(Clone)]
pub struct CommandGuest(CommandPre<State>);

impl CommandGuest {
    pub(super) fn new(linked: InstancePre<State>) -> wasmtime::Result<Self> {
        CommandPre::new(linked).map(Self)
    }

    pub fn run(&self, grants: &Grants, budget: &mut Budget, journal: &Journal) -> End {
        let mut store = wasi::store(self.0.engine(), grants, budget, journal);
        let state = store.data_mut();
        // A command starts in `/`, so the tree must be there for relative paths to work.
        let preopens = [("/", "tree"), ("/tmp", "tmp"), ("/dev", "dev")];
        state.preopens = preopens
            .map(|(path, top)| (path, state.vfs.top(top)))
            .into();
        let clock = state.clock.clone();
        let result = budget.spend(&mut store, &clock, async |store| {
            let command = self.0.instantiate_async(&mut *store).await?;
            command.wasi_cli_run().call_run(store).await
        });
        match result {
            Ok(Ok(())) => End::Exited(0),
            Ok(Err(())) => End::Exited(1),
            Err(error) => End::of(&error),
        }
    }
}
