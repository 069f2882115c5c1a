//! Components of the `oracle` world.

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

/// Serves the Python runner's `bytecode` import: from a path, its source, and whether
/// to rewrite assertions. What it does is not charged to the guest, so that a cached
/// answer costs the same fuel as a fresh one.
pub type Compiler = dyn Fn(&str, &[u8], bool) -> anyhow::Result<Option<Vec<u8>>> + Send + Sync;

type Source = (String, Vec<u8>, bool);

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Abandoned(String);

#[derive(Clone)]
pub struct OracleGuest(bindings::OraclePre<State>);

impl OracleGuest {
    pub(super) fn new(linked: InstancePre<State>) -> wasmtime::Result<Self> {
        bindings::OraclePre::new(linked).map(Self)
    }

    /// Calls `run`, and again in a fresh instance after each abandoned check.
    pub fn run(
        &self,
        grants: &Grants,
        compiler: Option<Arc<Compiler>>,
        budget: &mut GuestMeter,
        journal: &Journal,
    ) -> End {
        loop {
            let mut store = wasi::store(self.0.engine(), grants, budget, journal);
            let state = store.data_mut();
            state.compiler = compiler.clone();
            for check in &journal.lock().checks {
                *state.done.entry(check.name.clone()).or_default() += 1;
            }
            let clock = state.clock.clone();
            let result = budget.spend(&mut store, &clock, async |store| {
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
                return End::of(&error);
            };
            let mut record = journal.lock();
            if record.current.is_none() {
                return End::Unloadable(message.clone());
            }
            if let Err(error) = record.finish(CheckStatus::Failed, message.clone()) {
                return End::of(&error);
            }
        }
    }

    /// Calls the Python runner's `compile` export in an instance that has run no other code.
    pub fn compile(&self, path: &str, source: &[u8], rewrite: bool) -> Option<Vec<u8>> {
        let mut budget = GuestMeter::new(Limits::default());
        let journal = Journal::new(budget.limits.output_bytes());
        let mut store = wasi::store(self.0.engine(), &Grants::default(), &budget, &journal);
        let clock = store.data().clock.clone();
        let result = budget.spend(&mut store, &clock, async |store| {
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
    let bytecode = |store: StoreContextMut<State>, (path, source, rewrite): Source| {
        let Some(compiler) = &store.data().compiler else {
            return Ok((None,));
        };
        let code =
            compiler(&path, &source, rewrite).map_err(|error| HostFailure(format!("{error:#}")))?;
        Ok((code,))
    };
    linker.root().func_wrap("bytecode", bytecode)
}

impl tree::Host for State {
    fn paths(&mut self) -> wasmtime::Result<Vec<String>> {
        self.budget.check_time()?;
        Ok(self.grants.tree.paths().map(ToString::to_string).collect())
    }

    fn read(&mut self, path: String) -> wasmtime::Result<Result<Vec<u8>, String>> {
        self.budget.check_time()?;
        Ok(self.vfs.read_tree_file(&path).map(Vec::from))
    }
}

impl checks::Host for State {
    fn begin(&mut self, name: String) -> wasmtime::Result<bool> {
        if let Some(left @ 1..) = self.done.get_mut(&name) {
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
