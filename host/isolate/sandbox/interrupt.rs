//! Turns Ctrl-C and other requests to stop into a flag that long-running work can check.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on Ctrl-C ends every sandboxed program, and a second one ends evalbox.
pub fn interrupt_on_signals() -> Result<()> {
    // If the handlers were installed twice, the first Ctrl-C would count as the second.
    static IS_SET: AtomicBool = AtomicBool::new(false);
    if IS_SET.swap(true, Relaxed) {
        return Ok(());
    }
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register_conditional_default(signal, INTERRUPTED.clone())?;
        signal_hook::flag::register(signal, INTERRUPTED.clone())?;
    }
    Ok(())
}

/// Whether evalbox has been asked to stop.
pub fn interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}
