//! Runs components of the `oracle` world, and serves their imports.

use wasmtime::component::{HasSelf, InstancePre, Linker};

use self::bindings::evalbox::guest::{checks, tree};
use super::journal::{CheckStatus, Journal, Note, Record};
use super::meter::{End, GuestMeter};
use super::python_imports::{Compilation, PythonServices};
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
        python: Option<PythonServices>,
        meter: &mut GuestMeter,
        journal: &Journal,
    ) -> End {
        let is_like_native = python.as_ref().is_some_and(|python| python.is_like_native);
        let outlives_traps = is_like_native && python.iter().all(|python| python.mutants.is_none());
        loop {
            let mut store = wasi::new_store(self.0.engine(), grants, meter, journal);
            let state = store.data_mut();
            state.python = python.clone();
            if is_like_native {
                state.clock.count_work();
                let clock = state.clock.clone();
                state.vfs.act_like_native(move || clock.since_epoch());
            }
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
                let end = End::from_error(&error);
                if outlives_traps && finish_as_unsupported(&mut journal.lock(), &end) {
                    continue;
                }
                return end;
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
    pub fn compile(&self, compilation: Compilation) -> Option<Vec<u8>> {
        let mut meter = GuestMeter::new(Limits::default());
        let journal = Journal::new(meter.limits.output_bytes());
        let mut store = wasi::new_store(self.0.engine(), &Grants::default(), &meter, &journal);
        let clock = store.data().clock.clone();
        let result = meter.run(&mut store, &clock, async |store| {
            let instance = self.0.instance_pre().instantiate_async(&mut *store).await?;
            let compile = instance.get_typed_func(&mut *store, "compile")?;
            let (code,) = compile.call_async(store, compilation).await?;
            Ok(code)
        });
        result.ok().flatten()
    }
}

/// Ends the check in which a guest trapped. Returns false if it ended otherwise, or outside a check.
fn finish_as_unsupported(record: &mut Record, end: &End) -> bool {
    let trap = match end {
        End::Trapped(message) => message,
        End::Aborted => "it aborted",
        _ => return false,
    };
    if record.current.is_none() {
        return false;
    }
    record.note(Note::Lacks, &format!("a way past this trap: {trap}"));
    record.finish(CheckStatus::Error, trap.to_owned()).is_ok()
}

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    bindings::Oracle::add_to_linker::<_, HasSelf<State>>(linker, |state| state)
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
