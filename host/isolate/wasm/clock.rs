//! A simulated clock, which moves only when the guest reads it or sleeps.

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
/// What the work between two of a guest's pauses takes, if work is counted. It is about what the
/// same Python takes natively, so that slow code does not pass for quick.
const WORK_NANOS: u64 = 500_000;
/// 2025-01-01 UTC.
const START: Duration = Duration::from_secs(1_735_689_600);

/// The clock of one instance. Its clones share the same time.
#[derive(Clone, Default)]
pub struct Clock(Arc<Times>);

#[derive(Default)]
struct Times {
    now: AtomicU64,
    /// The earliest deadline that the guest is waiting for, or 0 if there is none.
    alarm: AtomicU64,
    /// How far a pause moves the clock, when the guest is not waiting.
    work_nanos: AtomicU64,
}

impl Clock {
    /// Nanoseconds since the guest started.
    pub fn read(&self) -> u64 {
        self.advance_to(self.time_after(TICK_NANOS))
    }

    /// Reads the clock as a time since the Unix epoch.
    pub fn since_epoch(&self) -> Duration {
        START + Duration::from_nanos(self.read())
    }

    pub fn advance(&self, nanos: u64) {
        self.advance_to(self.time_after(nanos));
    }

    /// Moves to the deadline that the guest is waiting for. Called when the guest has paused.
    pub fn skip_to_alarm(&self) {
        match self.0.alarm.swap(0, Relaxed) {
            0 => self.advance_to(self.time_after(self.0.work_nanos.load(Relaxed))),
            alarm => self.advance_to(alarm),
        };
    }

    /// From now on, the fuel that the guest uses moves the clock too.
    pub fn count_work(&self) {
        self.0.work_nanos.store(WORK_NANOS, Relaxed);
    }

    fn time_after(&self, nanos: u64) -> u64 {
        self.0.now.load(Relaxed).saturating_add(nanos)
    }

    /// Never moves backwards. Returns the new time.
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

/// A wait for the clock to reach `until`.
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
            let alarm = times.alarm.load(Relaxed);
            if alarm == 0 || self.until < alarm {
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
        self.subscribe_instant(self.clock.time_after(nanos))
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use super::*;

    fn has_reached(clock: &Clock, until: u64) -> bool {
        let clock = clock.clone();
        let mut sleep = Sleep { clock, until };
        let mut context = Context::from_waker(Waker::noop());
        sleep.ready().as_mut().poll(&mut context).is_ready()
    }

    #[test]
    fn every_clock_starts_at_the_same_time_and_ticks_when_read() {
        let clock = Clock::default();
        assert_eq!([clock.read(), clock.clone().read()], [1_000, 2_000]);
        assert_eq!(clock.since_epoch(), Duration::new(1_735_689_600, 3_000));
    }

    #[test]
    fn the_clock_skips_to_the_earliest_deadline() {
        for deadlines in [[50, 90], [90, 50]] {
            let clock = Clock::default();
            assert_eq!(deadlines.map(|at| has_reached(&clock, at)), [false; 2]);
            clock.skip_to_alarm();
            assert!(has_reached(&clock, 50));
            assert!(!has_reached(&clock, 90));
            clock.skip_to_alarm();
            assert_eq!(clock.read(), 90 + TICK_NANOS);
        }
    }

    #[test]
    fn the_clock_never_goes_back_or_overflows() {
        let clock = Clock::default();
        clock.advance(500);
        clock.skip_to_alarm();
        assert_eq!(clock.read(), 500 + TICK_NANOS);
        clock.advance(u64::MAX);
        assert_eq!(clock.read(), u64::MAX);
    }
}
