//! Trusted programs of the machine, run outside the sandbox to fetch and make runtimes.

use std::process::{Command, Stdio};

use crate::runner::trial::{Cause, OracleError, with_output};

/// Runs `command`, which serves to `purpose`. Its failure means that a toolchain is missing.
pub fn run(command: &mut Command, purpose: &str) -> Result<(), OracleError> {
    let program = command.get_program().to_string_lossy().into_owned();
    let missing = |message| OracleError::new(Cause::MissingToolchain, message);
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|e| missing(format!("`{program}` is needed to {purpose}: {e}")))?;
    if output.status.success() {
        return Ok(());
    }
    let what = format!("`{program}` could not {purpose}");
    Err(missing(with_output(&what, &output.stderr)))
}

/// Says whether a runtime is in the cache, or else whether the program that makes it runs.
pub fn readiness(is_made: bool, maker: &[&str]) -> anyhow::Result<String> {
    if is_made {
        return Ok("in the cache".into());
    }
    let mut command = Command::new(maker[0]);
    run(
        command.args(&maker[1..]).current_dir("/"),
        "make the runtime",
    )?;
    Ok(format!("will be made with `{}` on first use", maker[0]))
}
