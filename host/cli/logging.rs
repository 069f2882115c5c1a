//! Writes evalbox's own log to stderr, when `--verbose` asks for it.

use std::io::{self, Write};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

use super::progress;
use crate::base::text::escape_for_terminal;

/// Starts the log. `verbosity` is how often `-v` was given, and at 0 nothing is logged.
pub fn start(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    let lines = fmt::layer()
        .with_timer(fmt::time::uptime())
        .with_target(false)
        .with_writer(|| LogWriter);
    // The events of libraries are left out, because they may hold a request's headers or body.
    let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    tracing_subscriber::registry()
        .with(lines)
        .with(own_events)
        .init();
}

/// Writes to stderr with the progress bars hidden. Each write is one whole event.
struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = escape_for_terminal(&String::from_utf8_lossy(event));
        // There is nowhere to report a failure to write to stderr.
        let _ = progress::suspend(|| io::stderr().write_all(text.as_bytes()));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
