//! Turns Ctrl-C and other requests to stop into a flag that long-running work can check.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on Ctrl-C ends every sandboxed program, and a second one ends evalbox.
///
/// A signal that evalbox was started with ignored, as by `nohup`, stays ignored. The supervisors
/// inherit that.
pub fn interrupt_on_signals() -> Result<()> {
    // If the handlers were installed twice, the first Ctrl-C would count as the second.
    static IS_SET: AtomicBool = AtomicBool::new(false);
    if IS_SET.swap(true, Relaxed) {
        return Ok(());
    }
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        if is_ignored(signal) {
            continue;
        }
        // One closed terminal can send two hang-ups: the shell's and the kernel's.
        if signal != SIGHUP {
            signal_hook::flag::register_conditional_default(signal, INTERRUPTED.clone())?;
        }
        signal_hook::flag::register(signal, INTERRUPTED.clone())?;
    }
    Ok(())
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Stops ignoring signals, so that a program behaves the same however evalbox was started.
pub(super) fn restore_default_actions() {
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// Whether evalbox has been asked to stop.
pub fn interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}
