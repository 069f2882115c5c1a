//! Serves the private imports of the Python runner, which `guests/python/runner.wit` describes.

use std::sync::Arc;

use wasmtime::StoreContextMut;
use wasmtime::component::Linker;

use super::journal::Record;
use super::meter::HostFailure;
use super::wasi::State;
use crate::corpus::tree::Entry;

/// A file to compile: its path, its source, whether to rewrite assertions, and the minor version
/// of the Python 3 that it must act as under.
pub type Compilation<'a> = (&'a str, &'a [u8], bool, u8);

/// Its work is not charged to the guest, so a cached answer costs the same fuel as a new one.
pub type Compiler = dyn Fn(Compilation) -> anyhow::Result<Option<Vec<u8>>> + Send + Sync;

/// What the Python runner gets beyond what any oracle does.
#[derive(Clone)]
pub struct PythonServices {
    pub compiler: Arc<Compiler>,
    /// Whether its tests must end as they do natively. It may then add files to the tree, its files
    /// have times, work moves its clock, and a trap ends only the check in which it happens.
    pub is_like_native: bool,
    pub mutants: Option<Arc<dyn Mutating>>,
}

/// Which of two instances a call of [`Mutating::fork`] has returned in.
pub enum Fork {
    Copy,
    /// The copy has ended, with this answer.
    Original(Vec<u8>),
}

/// Copies a running instance, for each mutant of its tree.
pub trait Mutating: Send + Sync {
    /// The path and content of the file that a mutant changes.
    fn file(&self, mutant: usize) -> anyhow::Result<(&str, Vec<u8>)>;
    fn fork(&self, mutant: Option<usize>) -> anyhow::Result<Fork>;
    /// Ends the instance. It returns only if it fails.
    fn leave(&self, answer: &[u8], record: Record) -> anyhow::Result<()>;
}

type Context<'a> = StoreContextMut<'a, State>;

fn host_failure(error: anyhow::Error) -> HostFailure {
    HostFailure(format!("{error:#}"))
}

fn mutants(store: &Context) -> wasmtime::Result<Arc<dyn Mutating>> {
    let services = store.data().python.as_ref();
    let mutants = services.and_then(|services| services.mutants.clone());
    mutants.ok_or_else(|| wasmtime::Error::msg("this run has no mutants"))
}

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    let mut root = linker.root();
    let bytecode = |store: Context, (path, source, rewrite, minor): (String, Vec<u8>, bool, u8)| {
        let Some(services) = &store.data().python else {
            return Ok((None,));
        };
        let code = (services.compiler)((&path, &source, rewrite, minor));
        Ok((code.map_err(host_failure)?,))
    };
    root.func_wrap("bytecode", bytecode)?;
    let detail = |store: Context, (key, value): (String, String)| {
        store.data().journal.lock().add_detail(&key, &value)
    };
    root.func_wrap("detail", detail)?;
    root.func_wrap("exit-status", |store: Context, (status,): (i32,)| {
        store.data().journal.lock().exit_status = Some(status);
        Ok(())
    })?;

    root.func_wrap("mutant-source", |store: Context, (mutant,): (u32,)| {
        let mutants = mutants(&store)?;
        Ok((mutants.file(mutant as usize).map_err(host_failure)?.1,))
    })?;
    root.func_wrap("fork", |store: Context, (mutant,): (Option<u32>,)| {
        let (mutants, mutant) = (mutants(&store)?, mutant.map(|index| index as usize));
        if let Fork::Original(answer) = mutants.fork(mutant).map_err(host_failure)? {
            return Ok((Some(answer),));
        }
        if let Some(mutant) = mutant {
            let (path, content) = mutants.file(mutant).map_err(host_failure)?;
            let vfs = &store.data().vfs;
            vfs.replace_tree_file(path, Entry::file(content))?;
        }
        Ok((None,))
    })?;
    root.func_wrap("leave", |store: Context, (answer,): (Vec<u8>,)| {
        let left = mutants(&store)?.leave(&answer, store.data().journal.take());
        Ok(left.map_err(host_failure)?)
    })?;
    root.func_wrap("fuel-left", |store: Context, (): ()| {
        mutants(&store)?;
        Ok((store.get_fuel()?,))
    })?;
    root.func_wrap("set-fuel", |mut store: Context, (fuel,): (u64,)| {
        mutants(&store)?;
        store.set_fuel(fuel)
    })
}
