//! Progress on stderr. indicatif draws nothing unless that is a terminal.

use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Cleared when dropped.
pub fn bar(length: usize, what: &str) -> ProgressBar {
    start(
        ProgressBar::new(length as u64),
        "{bar:30} {pos}/{len} {msg} ({elapsed})",
        what,
    )
}

/// Cleared when dropped.
pub fn spinner(what: &str) -> ProgressBar {
    start(
        ProgressBar::new_spinner(),
        "{spinner} {wide_msg} ({elapsed})",
        what,
    )
}

fn start(bar: ProgressBar, template: &str, what: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("our templates are valid");
    let bar = BARS.add(bar.with_style(style).with_finish(ProgressFinish::AndClear));
    bar.set_message(super::terminal::one_line(what));
    if !BARS.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
}

/// Takes the bars down while `write` prints.
pub fn suspend<T>(write: impl FnOnce() -> T) -> T {
    BARS.suspend(write)
}
