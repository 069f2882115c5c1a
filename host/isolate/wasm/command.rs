//! Plain WASI commands: a p1 module, or a p2 component.

use anyhow::Result;
use wasmtime::Module;
use wasmtime_wasi::p2::bindings::CommandPre;

use super::journal::Journal;
use super::meter::{End, GuestMeter};
use super::wasi::{Grants, State};
use super::{BadGuest, preview1, wasi};

const START: &str = "_start";

#[derive(Clone)]
pub enum CommandGuest {
    Module(wasmtime::InstancePre<State>),
    Component(CommandPre<State>),
}

impl CommandGuest {
    pub(super) fn of_module(module: &Module) -> Result<Self> {
        if module.get_export(START).is_none() {
            return Err(
                BadGuest(format!("it is not a WASI command: it exports no `{START}`")).into(),
            );
        }
        let linked = preview1::linker(module).and_then(|linker| linker.instantiate_pre(module));
        Ok(Self::Module(linked.map_err(|e| {
            BadGuest::because("it imports what is not granted", e)
        })?))
    }

    pub fn run(&self, grants: &Grants, budget: &mut GuestMeter, journal: &Journal) -> End {
        let engine = match self {
            Self::Module(linked) => linked.module().engine(),
            Self::Component(linked) => linked.engine(),
        };
        let mut store = wasi::store(engine, grants, budget, journal);
        let state = store.data_mut();
        // A command starts in `/`, so the tree must be there for relative paths to work.
        let preopens = [("/", "tree"), ("/tmp", "tmp"), ("/dev", "dev")];
        state.preopens = preopens
            .map(|(path, top)| (path, state.vfs.top(top)))
            .into();
        let clock = state.clock.clone();
        let result = budget.spend(&mut store, &clock, async |store| match self {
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
            Err(error) => End::of(&error),
        }
    }
}
