//! Implements WASI preview 1 on the same files, clock and journal as WASI 0.2.
//!
//! The usual adapter between the two keeps its state in the guest's memory, where Go's allocator
//! overwrites it. Calls and structs here are laid out as in `wasi_snapshot_preview1.witx`.

mod files;
mod memory;

use rand::Rng;
use wasmtime::error::Context;
use wasmtime::{Caller, Extern, Linker, Module, Val};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::p2::{FsError, FsResult};

use self::memory::{GuestMemory, encode_words};
use super::journal::Note;
use super::preview1_state::Preview1State;
use super::wasi::State;

const MODULE: &str = "wasi_snapshot_preview1";
const MAX_SUBSCRIPTIONS: u64 = 4096;
const SUBSCRIPTION_BYTES: u64 = 48;

/// The arguments of a call, padded with zeros. `path_open` takes the most.
type Args = [u64; 9];

/// Defines each WASI function that `module` imports.
pub fn linker(module: &Module) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(module.engine());
    linker.allow_shadowing(true);
    for import in module.imports().filter(|import| import.module() == MODULE) {
        let name = import.name().to_owned();
        let signature = import.ty().func().cloned().context("not a function")?;
        linker.func_new(
            MODULE,
            import.name(),
            signature,
            move |caller, params, results| {
                results.fill(Val::I32(handle(caller, &name, params)?));
                Ok(())
            },
        )?;
    }
    Ok(linker)
}

/// Serves one call, and returns its errno. An `Err` ends the guest.
fn handle(mut caller: Caller<State>, name: &str, params: &[Val]) -> wasmtime::Result<i32> {
    let mut args = Args::default();
    for (arg, param) in args.iter_mut().zip(params) {
        *arg = match *param {
            Val::I32(number) => u64::from(number as u32),
            Val::I64(number) => number as u64,
            _ => 0,
        };
    }
    let memory = caller
        .get_export("memory")
        .and_then(Extern::into_memory)
        .context("no memory")?;
    let (memory, state) = memory.data_and_store_mut(&mut caller);
    state.meter.check_time()?;
    let mut preview1 = state
        .preview1
        .take()
        .unwrap_or_else(|| Preview1State::new(&state.vfs, &state.preopens, state.grants.seed));
    let mut call = Call {
        memory: GuestMemory(memory),
        state,
        preview1: &mut preview1,
    };
    let result = call.serve(name, args);
    state.preview1 = Some(preview1);
    match result {
        Ok(()) => Ok(0),
        Err(error) => Ok(errno(error.downcast()?)),
    }
}

fn errno(code: ErrorCode) -> i32 {
    const IO: i32 = 29;
    match code {
        ErrorCode::BadDescriptor => 8,
        ErrorCode::Exist => 20,
        ErrorCode::Invalid => 28,
        ErrorCode::IsDirectory => 31,
        ErrorCode::Loop => 32,
        ErrorCode::NameTooLong => 37,
        ErrorCode::NoEntry => 44,
        ErrorCode::NotDirectory => 54,
        ErrorCode::NotEmpty => 55,
        ErrorCode::Unsupported => 58,
        ErrorCode::NotPermitted => 63,
        ErrorCode::ReadOnly => 69,
        _ => IO,
    }
}

/// What one call can reach. A name that ends in `_at` is an address in the guest's memory.
struct Call<'a> {
    memory: GuestMemory<'a>,
    state: &'a mut State,
    preview1: &'a mut Preview1State,
}

impl Call<'_> {
    fn serve(&mut self, name: &str, args: Args) -> FsResult<()> {
        let [a, b, c, d, ..] = args;
        match name {
            "proc_exit" => Err(FsError::trap(I32Exit(a as i32))),
            "args_sizes_get" => self
                .memory
                .write_string_sizes(a, b, &self.state.grants.args),
            "args_get" => self.memory.write_strings(a, b, &self.state.grants.args),
            "environ_sizes_get" => self.memory.write_string_sizes(a, b, &self.environment()),
            "environ_get" => self.memory.write_strings(a, b, &self.environment()),
            "clock_res_get" => self.memory.write(b, &encode_words([1000])),
            "clock_time_get" => self.memory.write(c, &encode_words([self.now()])),
            "poll_oneoff" => self.poll(a, b, c, d),
            "random_get" => {
                self.preview1.random.fill_bytes(self.memory.slice(a, b)?);
                Ok(())
            }
            "sched_yield" => Ok(()),
            _ if name.starts_with("fd_") => self.serve_descriptor_call(name, args),
            _ if name.starts_with("path_") => self.serve_path_call(name, args),
            _ => {
                self.state
                    .journal
                    .lock()
                    .note(Note::Lacks, &format!("`{name}`"));
                Err(ErrorCode::Unsupported.into())
            }
        }
    }

    fn environment(&self) -> Vec<String> {
        let variables = self.state.grants.env.iter();
        variables
            .map(|(name, value)| format!("{name}={value}"))
            .collect()
    }

    /// The time in nanoseconds. Every clock that the guest can name gives this same time.
    fn now(&self) -> u64 {
        self.state.clock.since_epoch().as_nanos() as u64
    }

    /// Files are always ready. If the guest waits for none, the clock skips to the earliest
    /// deadline.
    fn poll(
        &mut self,
        subscriptions_at: u64,
        events_at: u64,
        count: u64,
        count_at: u64,
    ) -> FsResult<()> {
        const CLOCK: u64 = 0;
        let now = self.now();
        let mut waits = Vec::new();
        for index in 0..count.min(MAX_SUBSCRIPTIONS) {
            let at = subscriptions_at + SUBSCRIPTION_BYTES * index;
            let user_data = self.memory.read_number(at, 8)?;
            let kind = self.memory.read_number(at + 8, 1)?;
            let time = self.memory.read_number(at + 24, 8)?;
            let is_absolute = self.memory.read_number(at + 40, 2)? & 1 != 0;
            let wait = match kind {
                CLOCK if is_absolute => time.saturating_sub(now),
                CLOCK => time,
                _ => 0,
            };
            waits.push((wait, encode_words([user_data, kind << 16, 1, 0])));
        }
        let shortest = waits.iter().map(|(wait, _)| *wait).min();
        let shortest = shortest.ok_or(ErrorCode::Invalid)?;
        self.state.clock.advance(shortest);
        let events: Vec<_> = waits
            .into_iter()
            .filter(|(wait, _)| *wait == shortest)
            .map(|(_, event)| event)
            .collect();
        self.memory.write(events_at, &events.concat())?;
        self.memory.write_size(count_at, events.len())
    }
}
