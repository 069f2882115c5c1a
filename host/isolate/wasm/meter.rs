//! Holding a guest to its limits, and saying how it ended.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use wasmtime::{ResourceLimiter, Store, Trap};
use wasmtime_wasi::I32Exit;

use super::clock::Clock;
use crate::base::MIB;
use crate::corpus::limits::{Limit, Limits};

/// The wall clock is looked at this often, which costs the guest nothing more than fuel does.
const FUEL_BETWEEN_CHECKS: u64 = 1_000_000;
const MAX_TABLE_ELEMENTS: usize = 1_000_000;

/// The fuel and time left to one run of an oracle, over all its instances.
#[derive(Debug, Clone)]
pub struct GuestMeter {
    pub limits: Limits,
    pub spent: u64,
    deadline: Instant,
}

#[derive(Debug, Clone, PartialEq)]
pub enum End {
    Returned,
    /// `run` returned an error.
    Unloadable(String),
    Exited(i32),
    /// The `unreachable` instruction, which is how Rust and C abort.
    Aborted,
    Trapped(String),
    Limit(Limit),
    /// evalbox failed while serving the guest, which says nothing of the guest.
    Host(String),
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct HostFailure(pub String);

impl End {
    pub(super) fn of(error: &wasmtime::Error) -> Self {
        if let Some(limit) = error.downcast_ref::<Limit>() {
            return Self::Limit(*limit);
        }
        if let Some(HostFailure(message)) = error.downcast_ref() {
            return Self::Host(message.clone());
        }
        if let Some(I32Exit(status)) = error.downcast_ref() {
            return Self::Exited(*status);
        }
        match error.downcast_ref::<Trap>() {
            Some(Trap::OutOfFuel) => Self::Limit(Limit::Fuel),
            Some(Trap::UnreachableCodeReached) => Self::Aborted,
            _ => Self::Trapped(error.root_cause().to_string()),
        }
    }
}

impl GuestMeter {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            spent: 0,
            deadline: Instant::now() + Duration::from_secs(limits.seconds),
        }
    }

    pub(super) fn check_time(&self) -> Result<(), Limit> {
        (Instant::now() < self.deadline)
            .then_some(())
            .ok_or(Limit::Time)
    }

    /// Runs `call` to its end within what is left, and charges the fuel that it used.
    pub(super) fn spend<S, T>(
        &mut self,
        store: &mut Store<S>,
        clock: &Clock,
        call: impl AsyncFnOnce(&mut Store<S>) -> wasmtime::Result<T>,
    ) -> wasmtime::Result<T> {
        let fuel = self.limits.fuel - self.spent;
        store.set_fuel(fuel)?;
        store.fuel_async_yield_interval(Some(FUEL_BETWEEN_CHECKS))?;
        let result = self.drive(clock, call(store));
        self.spent += fuel - store.get_fuel()?;
        result
    }

    /// The guest pauses only to be timed or to sleep, so nothing ever needs to wake it.
    fn drive<T>(
        &self,
        clock: &Clock,
        guest: impl Future<Output = wasmtime::Result<T>>,
    ) -> wasmtime::Result<T> {
        let mut guest = pin!(guest);
        loop {
            self.check_time()?;
            match guest.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(result) => return result,
                Poll::Pending => clock.ring(),
            }
        }
    }
}

/// Bounds all of a store's memories together. Passing the bound ends the guest,
/// so that it cannot turn a failed allocation into a failed check.
pub struct MemoryMeter {
    bytes_left: usize,
    elements_left: usize,
}

impl MemoryMeter {
    pub fn new(mib: u64) -> Self {
        Self {
            bytes_left: (mib * MIB) as usize,
            elements_left: MAX_TABLE_ELEMENTS,
        }
    }
}

fn take(left: &mut usize, from: usize, to: usize) -> wasmtime::Result<bool> {
    *left = left.checked_sub(to - from).ok_or(Limit::Memory)?;
    Ok(true)
}

impl ResourceLimiter for MemoryMeter {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        take(&mut self.bytes_left, from, to)
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        take(&mut self.elements_left, from, to)
    }
}
