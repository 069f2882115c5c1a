//! Builds an oracle's WASI environment. It starts empty, so this file shows all that is granted.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime::{Engine, Store};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::bindings::filesystem::{preopens, types};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::CHUNK_BYTES;
use super::clock::Clock;
use super::journal::Journal;
use super::meter::{GuestMeter, MemoryMeter};
use super::preview1_state::Preview1State;
use super::python_imports::PythonServices;
use super::vfs::{Node, Vfs};
use super::{oracle, python_imports};
use crate::base::MIB;
use crate::corpus::tree::Tree;

const MAX_OPEN_RESOURCES: usize = 65_536;

/// The inputs of one instance. Together with the guest and its limits, they decide all that it
/// does.
#[derive(Clone, Default)]
pub struct Grants {
    /// The code under test, at `/tree`.
    pub tree: Tree,
    /// Installed packages, at `/site`.
    pub site: Tree,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub seed: u64,
}

/// The host's data for one instance of an oracle.
pub struct State {
    pub table: ResourceTable,
    pub clock: Clock,
    pub vfs: Vfs,
    /// The directories that the guest starts with, each under the path that it sees.
    pub preopens: Vec<(&'static str, Arc<Node>)>,
    pub journal: Journal,
    pub meter: GuestMeter,
    pub grants: Grants,
    /// Set if the guest is a core module that the host calls back into.
    pub instance: Option<wasmtime::Instance>,
    /// Made when a core module first calls WASI.
    pub preview1: Option<Preview1State>,
    /// How many checks of each name earlier instances have run. This instance skips them.
    pub checks_to_skip: BTreeMap<String, usize>,
    pub python: Option<PythonServices>,
    pub script: super::ScriptState,
    wasi: WasiCtx,
    memory: MemoryMeter,
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.table,
        }
    }
}

/// Makes the store for one instance. It has no network, and no access to the machine.
pub fn new_store(
    engine: &Engine,
    grants: &Grants,
    meter: &GuestMeter,
    journal: &Journal,
) -> Store<State> {
    let clock = Clock::default();
    let random = |stream| {
        let mut random = ChaCha8Rng::seed_from_u64(grants.seed);
        random.set_stream(stream);
        random
    };
    let mut wasi = WasiCtx::builder();
    wasi.args(&grants.args).envs(&grants.env);
    wasi.stdout(journal.clone()).stderr(journal.clone());
    wasi.wall_clock(clock.clone());
    wasi.secure_random(random(0)).insecure_random(random(1));
    wasi.insecure_random_seed(grants.seed.into());
    wasi.max_random_size(CHUNK_BYTES as u64);
    wasi.allow_tcp(false).allow_udp(false);
    wasi.allow_ip_name_lookup(false);
    let scratch_bytes = meter.limits.scratch_mib * MIB;
    let vfs = Vfs::new(&grants.tree, &grants.site, scratch_bytes, journal.clone());
    let mut table = ResourceTable::new();
    table.set_max_capacity(MAX_OPEN_RESOURCES);
    let state = State {
        table,
        clock,
        preopens: vec![("/", vfs.root.clone())],
        vfs,
        journal: journal.clone(),
        meter: meter.clone(),
        grants: grants.clone(),
        instance: None,
        preview1: None,
        checks_to_skip: BTreeMap::new(),
        python: None,
        script: super::ScriptState::default(),
        wasi: wasi.build(),
        memory: MemoryMeter::new(meter.limits.memory_mib),
    };
    let mut store = Store::new(engine, state);
    store.limiter(|state| &mut state.memory);
    store
}

/// Links WASI 0.2 and the `oracle` world's imports. The virtual file system and clock replace the
/// machine's.
pub fn linker(engine: &Engine) -> Linker<State> {
    type This = HasSelf<State>;
    let mut linker = Linker::new(engine);
    let mut define = || {
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        linker.allow_shadowing(true);
        types::add_to_linker::<_, This>(&mut linker, |state| state)?;
        preopens::add_to_linker::<_, This>(&mut linker, |state| state)?;
        monotonic_clock::add_to_linker::<_, This>(&mut linker, |state| state)?;
        python_imports::add_to_linker(&mut linker)?;
        oracle::add_to_linker(&mut linker)
    };
    define().expect("only a name defined twice can fail, and shadowing is allowed");
    linker
}
