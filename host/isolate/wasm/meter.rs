//! Holds a guest to its limits of fuel, time and memory, and reports how it ended.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use wasmtime::{ResourceLimiter, Store, Trap};
use wasmtime_wasi::I32Exit;

use super::clock::Clock;
use crate::base::MIB;
use crate::base::stopwatch::Stopwatch;
use crate::corpus::limits::{Limit, Limits};

/// The guest pauses after this much fuel, so that the wall clock can be checked. Fuel is counted
/// anyway, so the guest needs no other instrumentation.
const FUEL_BETWEEN_CHECKS: u64 = 1_000_000;
const MAX_TABLE_ELEMENTS: usize = 1_000_000;

/// The fuel and time of one run of an oracle. All of its instances share them.
#[derive(Debug, Clone)]
pub struct GuestMeter {
    pub limits: Limits,
    pub fuel_spent: u64,
    started: Stopwatch,
}

/// How an instance ended.
#[derive(Debug, Clone, PartialEq)]
pub enum End {
    Returned,
    /// The guest reported that it could not load the tests.
    Unloadable(String),
    Exited(i32),
    /// The `unreachable` instruction, which is how Rust and C abort.
    Aborted,
    Trapped(String),
    Limit(Limit),
    /// evalbox failed while serving the guest. This says nothing about the guest.
    Host(String),
}

/// Stops a guest because a host function failed. It becomes [`End::Host`].
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct HostFailure(pub String);

impl End {
    /// wasmtime returns every trap and every error of a host function as one type, so they can be
    /// told apart only by downcasting.
    pub(super) fn from_error(error: &wasmtime::Error) -> Self {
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
            fuel_spent: 0,
            started: Stopwatch::start(),
        }
    }

    pub(super) fn check_time(&self) -> Result<(), Limit> {
        if self.started.elapsed() < Duration::from_secs(self.limits.seconds) {
            Ok(())
        } else {
            Err(Limit::Time)
        }
    }

    /// Runs `call` within the remaining fuel and time, and charges the fuel that it used.
    pub(super) fn run<S, T>(
        &mut self,
        store: &mut Store<S>,
        clock: &Clock,
        call: impl AsyncFnOnce(&mut Store<S>) -> wasmtime::Result<T>,
    ) -> wasmtime::Result<T> {
        let fuel = self.limits.fuel - self.fuel_spent;
        store.set_fuel(fuel)?;
        store.fuel_async_yield_interval(Some(FUEL_BETWEEN_CHECKS))?;
        let result = self.poll_to_end(clock, call(store));
        self.fuel_spent += fuel.saturating_sub(store.get_fuel()?);
        result
    }

    /// Polls the guest until it ends. It pauses only for a time check or to sleep on the simulated
    /// clock, so no waker is needed.
    fn poll_to_end<T>(
        &self,
        clock: &Clock,
        guest: impl Future<Output = wasmtime::Result<T>>,
    ) -> wasmtime::Result<T> {
        let mut guest = pin!(guest);
        loop {
            self.check_time()?;
            match guest.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(result) => return result,
                Poll::Pending => clock.skip_to_alarm(),
            }
        }
    }
}

/// Limits all of a store's memories together. A guest that passes the limit is ended, so that it
/// cannot report a failed allocation as a failed check.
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

fn charge_growth(left: &mut usize, from: usize, to: usize) -> wasmtime::Result<bool> {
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
        charge_growth(&mut self.bytes_left, from, to)
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        charge_growth(&mut self.elements_left, from, to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_memories_share_one_limit() {
        let half = MIB as usize / 2;
        let mut meter = MemoryMeter::new(1);
        assert!(meter.memory_growing(0, half, None).unwrap());
        assert!(meter.memory_growing(0, half, None).unwrap());
        let error = meter.memory_growing(half, half + 1, None).unwrap_err();
        assert_eq!(End::from_error(&error), End::Limit(Limit::Memory));
    }

    #[test]
    fn each_error_of_the_engine_gives_its_own_end() {
        let table: [(wasmtime::Error, End); 5] = [
            (Trap::OutOfFuel.into(), End::Limit(Limit::Fuel)),
            (Trap::UnreachableCodeReached.into(), End::Aborted),
            (I32Exit(3).into(), End::Exited(3)),
            (HostFailure("disk".into()).into(), End::Host("disk".into())),
            (wasmtime::Error::msg("other"), End::Trapped("other".into())),
        ];
        for (error, expected) in table {
            assert_eq!(End::from_error(&error), expected);
        }
    }
}
