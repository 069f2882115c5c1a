//! Measures time without the periods in which evalbox was suspended.
//!
//! No system clock stops with a process. So a thread reads the clock several times a second, and
//! a long gap between two readings is taken for a suspension.

use std::sync::{LazyLock, Mutex};
use std::thread;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(50);
/// At most this much of the gap between two readings is counted.
const LONGEST_GAP: Duration = Duration::from_millis(200);

static CLOCK: LazyLock<Mutex<Clock>> = LazyLock::new(|| {
    thread::spawn(|| {
        loop {
            thread::sleep(TICK);
            time_awake();
        }
    });
    Mutex::new(Clock {
        last_read: Instant::now(),
        awake: Duration::ZERO,
    })
});

struct Clock {
    last_read: Instant,
    awake: Duration,
}

impl Clock {
    fn read(&mut self, now: Instant) -> Duration {
        self.awake += (now - self.last_read).min(LONGEST_GAP);
        self.last_read = now;
        self.awake
    }
}

fn time_awake() -> Duration {
    let mut clock = CLOCK.lock().unwrap();
    clock.read(Instant::now())
}

/// Does `work` while no stopwatch runs. Any other thread that reads one waits until it is done.
pub fn while_stopped<T>(work: impl FnOnce() -> T) -> T {
    let mut clock = CLOCK.lock().unwrap();
    clock.read(Instant::now());
    let result = work();
    clock.last_read = Instant::now();
    result
}

/// Use it in place of `Instant` for any time that is charged to an executor or an oracle.
#[derive(Debug, Clone, Copy)]
pub struct Stopwatch(Duration);

impl Stopwatch {
    pub fn start() -> Self {
        Self(time_awake())
    }

    pub fn elapsed(self) -> Duration {
        time_awake() - self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_count_in_full_and_a_suspension_barely() {
        let start = Instant::now();
        let mut clock = Clock {
            last_read: start,
            awake: Duration::ZERO,
        };
        assert_eq!(clock.read(start + TICK), TICK);
        let resumed = start + Duration::from_secs(3600);
        assert_eq!(clock.read(resumed), TICK + LONGEST_GAP);
        assert_eq!(clock.read(resumed + TICK), 2 * TICK + LONGEST_GAP);
    }
}
