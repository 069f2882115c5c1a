//! A clock that moves only when the guest reads it or sleeps.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};
use wasmtime_wasi::{HostWallClock, async_trait};

use super::wasi::State;

/// Each reading advances the clock, so that a loop that waits on it ends.
const TICK_NANOS: u64 = 1_000;
/// 2025-01-01 UTC.
const START: Duration = Duration::from_secs(1_735_689_600);

#[derive(Clone, Default)]
pub struct Clock(Arc<Times>);

#[derive(Default)]
struct Times {
    now: AtomicU64,
    /// The earliest deadline that the guest waits for, or 0.
    alarm: AtomicU64,
}

impl Clock {
    /// Nanoseconds since the guest started.
    pub fn read(&self) -> u64 {
        self.advance_to(self.after(TICK_NANOS))
    }

    pub fn since_epoch(&self) -> Duration {
        START + Duration::from_nanos(self.read())
    }

    pub fn advance(&self, nanos: u64) {
        self.advance_to(self.after(nanos));
    }

    /// Called when the guest can go no further: skips to the deadline that it waits for.
    pub fn ring(&self) {
        self.advance_to(self.0.alarm.swap(0, Relaxed));
    }

    fn after(&self, nanos: u64) -> u64 {
        self.0.now.load(Relaxed).saturating_add(nanos)
    }

    fn advance_to(&self, time: u64) -> u64 {
        self.0.now.fetch_max(time, Relaxed).max(time)
    }
}

impl HostWallClock for Clock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(TICK_NANOS)
    }

    fn now(&self) -> Duration {
        self.since_epoch()
    }
}

struct Sleep {
    clock: Clock,
    until: u64,
}

#[async_trait]
impl Pollable for Sleep {
    async fn ready(&mut self) {
        let times = &self.clock.0;
        std::future::poll_fn(|_| {
            if times.now.load(Relaxed) >= self.until {
                return Poll::Ready(());
            }
            if !(1..self.until).contains(&times.alarm.load(Relaxed)) {
                times.alarm.store(self.until, Relaxed);
            }
            Poll::Pending
        })
        .await;
    }
}

impl monotonic_clock::Host for State {
    fn now(&mut self) -> wasmtime::Result<u64> {
        Ok(self.clock.read())
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        Ok(TICK_NANOS)
    }

    fn subscribe_instant(&mut self, until: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let clock = self.clock.clone();
        let sleep = self.table.push(Sleep { clock, until })?;
        subscribe(&mut self.table, sleep)
    }

    fn subscribe_duration(&mut self, nanos: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.subscribe_instant(self.clock.after(nanos))
    }
}
