//! Runs plain WASI commands: preview 1 modules and preview 2 components.

use wasmtime::Module;
use wasmtime_wasi::p2::bindings::CommandPre;

use super::journal::Journal;
use super::meter::{End, GuestMeter};
use super::wasi::{Grants, State};
use super::{LoadError, preview1, wasi};

const START: &str = "_start";

/// A compiled WASI command.
#[derive(Clone)]
pub enum CommandGuest {
    Module(wasmtime::InstancePre<State>),
    Component(CommandPre<State>),
}

impl CommandGuest {
    pub(super) fn from_module(module: &Module) -> Result<Self, LoadError> {
        if module.get_export(START).is_none() {
            let reason = format!("it is not a WASI command: it exports no `{START}`");
            return Err(LoadError::bad_guest(reason));
        }
        preview1::linker(module)
            .and_then(|linker| linker.instantiate_pre(module))
            .map(Self::Module)
            .map_err(|error| LoadError::bad_guest_because("it imports what is not granted", error))
    }

    /// Runs the command once, in a new instance.
    pub fn run(&self, grants: &Grants, meter: &mut GuestMeter, journal: &Journal) -> End {
        let engine = match self {
            Self::Module(linked) => linked.module().engine(),
            Self::Component(linked) => linked.engine(),
        };
        let mut store = wasi::new_store(engine, grants, meter, journal);
        let state = store.data_mut();
        // A command starts in `/`, so the tree must be there for relative paths to work.
        let preopens = [("/", "tree"), ("/tmp", "tmp"), ("/dev", "dev")];
        state.preopens = preopens
            .map(|(path, top)| (path, state.vfs.top(top)))
            .into();
        let clock = state.clock.clone();
        let result = meter.run(&mut store, &clock, async |store| match self {
            Self::Module(linked) => {
                let instance = linked.instantiate_async(&mut *store).await?;
                instance
                    .get_typed_func(&mut *store, START)?
                    .call_async(store, ())
                    .await
                    .map(Ok)
            }
            Self::Component(linked) => {
                let command = linked.instantiate_async(&mut *store).await?;
                command.wasi_cli_run().call_run(store).await
            }
        });
        match result {
            Ok(Ok(())) => End::Exited(0),
            Ok(Err(())) => End::Exited(1),
            Err(error) => End::from_error(&error),
        }
    }
}
