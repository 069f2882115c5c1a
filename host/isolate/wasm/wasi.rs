//! Everything that an oracle is granted, built in one place and starting from nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime::{Engine, Store};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::bindings::filesystem::{preopens, types};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::clock::Clock;
use super::journal::Journal;
use super::meter::{GuestMeter, MemoryMeter};
use super::oracle;
use super::oracle::Compiler;
use super::vfs::{CHUNK_BYTES, Node, Vfs};
use crate::base::MIB;
use crate::corpus::tree::Tree;

const MAX_OPEN_RESOURCES: usize = 65_536;

/// The inputs of one instance. With the guest and its limits, they decide all that it does.
#[derive(Clone, Default)]
pub struct Grants {
    pub tree: Tree,
    /// Installed packages, at `/site`.
    pub site: Tree,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub seed: u64,
}

pub struct State {
    pub table: ResourceTable,
    pub clock: Clock,
    pub vfs: Vfs,
    pub preopens: Vec<(&'static str, Arc<Node>)>,
    pub journal: Journal,
    pub budget: GuestMeter,
    pub grants: Grants,
    /// The instance, if the guest is a core module that we call back into.
    pub module: Option<wasmtime::Instance>,
    /// Made on a core module's first call of WASI.
    pub process: Option<super::preview1::Process>,
    /// How many checks of each name earlier instances ran.
    pub done: BTreeMap<String, usize>,
    pub compiler: Option<Arc<Compiler>>,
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

pub fn store(
    engine: &Engine,
    grants: &Grants,
    budget: &GuestMeter,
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
    let scratch = budget.limits.scratch_mib * MIB;
    let vfs = Vfs::new(&grants.tree, &grants.site, scratch, journal.clone());
    let mut table = ResourceTable::new();
    table.set_max_capacity(MAX_OPEN_RESOURCES);
    let state = State {
        table,
        clock,
        preopens: vec![("/", vfs.root.clone())],
        vfs,
        journal: journal.clone(),
        budget: budget.clone(),
        grants: grants.clone(),
        module: None,
        process: None,
        done: BTreeMap::new(),
        compiler: None,
        wasi: wasi.build(),
        memory: MemoryMeter::new(budget.limits.memory_mib),
    };
    let mut store = Store::new(engine, state);
    store.limiter(|state| &mut state.memory);
    store
}

/// WASI 0.2 with our files and clock in place of the machine's, and the `oracle` world's imports.
pub fn linker(engine: &Engine) -> Linker<State> {
    type This = HasSelf<State>;
    let mut linker = Linker::new(engine);
    let mut define = || {
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        linker.allow_shadowing(true);
        types::add_to_linker::<_, This>(&mut linker, |state| state)?;
        preopens::add_to_linker::<_, This>(&mut linker, |state| state)?;
        monotonic_clock::add_to_linker::<_, This>(&mut linker, |state| state)?;
        oracle::add_to_linker(&mut linker)
    };
    define().expect("only a name defined twice can fail, and shadowing is allowed");
    linker
}
