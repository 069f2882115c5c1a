//! Runs the machine's trusted programs, such as pip and npm, outside the sandbox.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::runner::trial::{Cause, OracleError, with_output};

/// Runs `command`. `purpose` completes the sentence "it is needed to ...". Any failure counts as a
/// missing toolchain.
pub fn run(command: &mut Command, purpose: &str) -> Result<(), OracleError> {
    let program = command.get_program().to_string_lossy().into_owned();
    tracing::debug!(?program, ?purpose, "running a tool outside the sandbox");
    let missing = |message| OracleError::new(Cause::MissingToolchain, message);
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|e| missing(format!("`{program}` is needed to {purpose}: {e}")))?;
    if output.status.success() {
        return Ok(());
    }
    let what = format!("`{program}` could not {purpose}");
    Err(missing(with_output(&what, &output.stderr)))
}

/// Looks for a program on the user's `PATH`.
pub fn find(program: &str) -> Option<PathBuf> {
    let search_path = std::env::var_os("PATH")?;
    let dirs = std::env::split_paths(&search_path).filter(|dir| dir.is_absolute());
    dirs.map(|dir| dir.join(program))
        .find(|path| path.is_file())
}

/// Runs `command`, and returns what it printed if it succeeded.
pub fn output(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| text.trim().to_owned())
}

/// Describes whether a runtime is ready. If it is not in the cache yet, `probe` is run to see
/// whether the program that makes it works.
pub fn readiness(is_cached: bool, probe: &[&str]) -> anyhow::Result<String> {
    if is_cached {
        return Ok("in the cache".into());
    }
    let mut command = Command::new(probe[0]);
    command.args(&probe[1..]).current_dir("/");
    run(&mut command, "make the runtime").map_err(anyhow::Error::msg)?;
    Ok(format!("will be made with `{}` on first use", probe[0]))
}
