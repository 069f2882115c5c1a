//! Shows progress on stderr. Nothing is drawn unless that is a terminal.

use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::base::text::one_line;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Shows a bar that counts up to `length`, until it is dropped.
pub fn bar(length: usize, what: &str) -> ProgressBar {
    let template = "{bar:30} {pos}/{len} {msg} ({elapsed})";
    show(ProgressBar::new(length as u64), template, what)
}

/// Shows a spinner until it is dropped.
pub fn spinner(what: &str) -> ProgressBar {
    let template = "{spinner} {wide_msg} ({elapsed})";
    show(ProgressBar::new_spinner(), template, what)
}

fn show(bar: ProgressBar, template: &str, what: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("our templates are valid");
    let bar = BARS.add(bar.with_style(style).with_finish(ProgressFinish::AndClear));
    bar.set_message(one_line(what));
    if !BARS.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
}

/// Where no bar is drawn, as in a log, says when it is time for a line about progress.
pub struct LineTimer(Mutex<Instant>);

impl LineTimer {
    const INTERVAL: Duration = Duration::from_secs(60);

    pub fn start() -> Self {
        Self(Mutex::new(Instant::now()))
    }

    pub fn is_due(&self) -> bool {
        let mut last = self.0.lock().unwrap();
        let is_due = BARS.is_hidden() && last.elapsed() >= Self::INTERVAL;
        if is_due {
            *last = Instant::now();
        }
        is_due
    }
}

/// Hides the bars while `write` prints.
pub fn suspend<T>(write: impl FnOnce() -> T) -> T {
    BARS.suspend(write)
}

/// Holds a bar that one event from the library starts, and a later one clears.
#[derive(Default)]
pub struct BarSlot(Mutex<Option<ProgressBar>>);

impl BarSlot {
    pub fn start(&self, length: usize, what: &str) {
        *self.0.lock().unwrap() = Some(bar(length, what));
    }

    pub fn update(&self, change: impl FnOnce(&ProgressBar)) {
        if let Some(bar) = &*self.0.lock().unwrap() {
            change(bar);
        }
    }

    pub fn clear(&self) {
        *self.0.lock().unwrap() = None;
    }
}
