//! Runs components of the `oracle` world, and serves their imports.

use std::sync::Arc;

use wasmtime::StoreContextMut;
use wasmtime::component::{HasSelf, InstancePre, Linker};

use self::bindings::evalbox::guest::{checks, tree};
use super::journal::{CheckStatus, Journal, Note};
use super::meter::{End, GuestMeter, HostFailure};
use super::wasi;
use super::wasi::{Grants, State};
use crate::corpus::limits::Limits;

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "oracle",
        imports: { default: trappable },
        exports: { default: async },
    });
}

/// Serves the Python runner's `bytecode` import. It takes a path, the file's source, and whether to
/// rewrite assertions.
///
/// Its work is not charged to the guest, so a cached answer costs the same fuel as a new one.
pub type Compiler = dyn Fn(&str, &[u8], bool) -> anyhow::Result<Option<Vec<u8>>> + Send + Sync;

type BytecodeRequest = (String, Vec<u8>, bool);

/// Stops an instance whose guest has called `abandon`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Abandoned(String);

/// A compiled component of the `oracle` world.
#[derive(Clone)]
pub struct OracleGuest(bindings::OraclePre<State>);

impl OracleGuest {
    pub(super) fn new(linked: InstancePre<State>) -> wasmtime::Result<Self> {
        bindings::OraclePre::new(linked).map(Self)
    }

    /// Calls the guest's `run`. If it abandons a check, that check fails, and a new instance runs
    /// the remaining ones.
    pub fn run(
        &self,
        grants: &Grants,
        compiler: Option<Arc<Compiler>>,
        meter: &mut GuestMeter,
        journal: &Journal,
    ) -> End {
        loop {
            let mut store = wasi::new_store(self.0.engine(), grants, meter, journal);
            let state = store.data_mut();
            state.compiler = compiler.clone();
            for check in &journal.lock().checks {
                *state.checks_to_skip.entry(check.name.clone()).or_default() += 1;
            }
            let clock = state.clock.clone();
            let result = meter.run(&mut store, &clock, async |store| {
                let oracle = self.0.instantiate_async(&mut *store).await?;
                let runner = oracle.evalbox_guest_runner();
                runner.call_run(store, &grants.args).await
            });
            let error = match result {
                Ok(Ok(())) => return End::Returned,
                Ok(Err(message)) => return End::Unloadable(message),
                Err(error) => error,
            };
            let Some(Abandoned(message)) = error.downcast_ref() else {
                return End::from_error(&error);
            };
            let mut record = journal.lock();
            if record.current.is_none() {
                return End::Unloadable(message.clone());
            }
            if let Err(error) = record.finish(CheckStatus::Failed, message.clone()) {
                return End::from_error(&error);
            }
        }
    }

    /// Calls the Python runner's `compile` export in an instance that has run no other code.
    pub fn compile(&self, path: &str, source: &[u8], rewrite: bool) -> Option<Vec<u8>> {
        let mut meter = GuestMeter::new(Limits::default());
        let journal = Journal::new(meter.limits.output_bytes());
        let mut store = wasi::new_store(self.0.engine(), &Grants::default(), &meter, &journal);
        let clock = store.data().clock.clone();
        let result = meter.run(&mut store, &clock, async |store| {
            let instance = self.0.instance_pre().instantiate_async(&mut *store).await?;
            let compile = instance.get_typed_func(&mut *store, "compile")?;
            let (code,) = compile.call_async(store, (path, source, rewrite)).await?;
            Ok(code)
        });
        result.ok().flatten()
    }
}

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    bindings::Oracle::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    let bytecode = |store: StoreContextMut<State>, (path, source, rewrite): BytecodeRequest| {
        let Some(compiler) = &store.data().compiler else {
            return Ok((None,));
        };
        let code =
            compiler(&path, &source, rewrite).map_err(|error| HostFailure(format!("{error:#}")))?;
        Ok((code,))
    };
    let detail = |store: StoreContextMut<State>, (key, value): (String, String)| {
        store.data().journal.lock().add_detail(&key, &value)
    };
    linker.root().func_wrap("detail", detail)?;
    linker.root().func_wrap("bytecode", bytecode)
}

impl tree::Host for State {
    fn paths(&mut self) -> wasmtime::Result<Vec<String>> {
        self.meter.check_time()?;
        Ok(self.grants.tree.paths().map(ToString::to_string).collect())
    }

    fn read(&mut self, path: String) -> wasmtime::Result<Result<Vec<u8>, String>> {
        self.meter.check_time()?;
        let file = self.vfs.read_tree_file(&path);
        Ok(file.map(Vec::from).map_err(|error| error.to_string()))
    }
}

impl checks::Host for State {
    fn begin(&mut self, name: String) -> wasmtime::Result<bool> {
        if let Some(left @ 1..) = self.checks_to_skip.get_mut(&name) {
            *left -= 1;
            return Ok(false);
        }
        self.journal.lock().begin(name)?;
        Ok(true)
    }

    fn finish(&mut self, status: checks::Status, message: String) -> wasmtime::Result<()> {
        let status = match status {
            checks::Status::Passed => CheckStatus::Passed,
            checks::Status::Failed => CheckStatus::Failed,
            checks::Status::Skipped => CheckStatus::Skipped,
            checks::Status::Xfailed => CheckStatus::Xfailed,
            checks::Status::LoadError => CheckStatus::LoadError,
            checks::Status::Error => CheckStatus::Error,
        };
        self.journal.lock().finish(status, message)
    }

    fn abandon(&mut self, message: String) -> wasmtime::Result<()> {
        Err(Abandoned(message).into())
    }

    fn lacks(&mut self, feature: String) -> wasmtime::Result<()> {
        self.journal.lock().note(Note::Lacks, &feature);
        Ok(())
    }

    fn log(&mut self, text: String) -> wasmtime::Result<()> {
        Ok(self.journal.lock().print(text.as_bytes())?)
    }
}
