//! Runs the tool that an adapter wraps, and describes its failures. Both are inside the sandbox.

use std::io::{self, Read, Seek, Write};
use std::process::{Command, ExitStatus};

use crate::base::MIB;
use crate::base::text::tail;
use crate::isolate::proxy::{ProviderError, wait_in};
use crate::ledger::{AttemptStatus, ExecutorFailure, FailureKind};

const MAX_OUTPUT_BYTES: u64 = 64 * MIB;

pub fn command(argv: &[String]) -> Command {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]);
    command
}

/// Runs the tool on `input`, and puts its stdout in `output`. Its stderr goes to the adapter's.
pub fn run(
    command: &mut Command,
    input: &str,
    output: &mut String,
) -> Result<ExitStatus, ExecutorFailure> {
    let (status, stdout) = run_with_files(command, input).map_err(|error| {
        let program = command.get_program().display();
        ExecutorFailure::new(
            AttemptStatus::CouldNotStart,
            format!("`{program}` cannot be started in the sandbox: {error}"),
        )
    })?;
    *output = String::from_utf8_lossy(&stdout).into_owned();
    Ok(status)
}

/// Stdin and stdout are files and not pipes, so that neither unread input nor a child that outlives
/// the tool can block the adapter.
fn run_with_files(command: &mut Command, input: &str) -> io::Result<(ExitStatus, Vec<u8>)> {
    let mut stdin = tempfile::tempfile()?;
    let mut stdout = tempfile::tempfile()?;
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    let status = command.stdin(stdin).stdout(stdout.try_clone()?).status()?;
    let mut bytes = Vec::new();
    stdout.rewind()?;
    stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok((status, bytes))
}

/// The failure of a tool whose output is not a usable answer.
pub fn malformed(why: impl Into<String>) -> ExecutorFailure {
    ExecutorFailure::new(AttemptStatus::Malformed, why)
}

/// The failure of a tool that did not finish. The HTTP status behind it, if known, gives its kind.
pub fn crashed(why: &str, http_status: Option<u16>) -> ExecutorFailure {
    let provider_error = http_status.and_then(|status| ProviderError::of(status, why, None));
    ExecutorFailure {
        kind: provider_error.and_then(FailureKind::of),
        retry_after_seconds: provider_error
            .and(wait_in(why))
            .map(|wait| wait.as_secs_f64()),
        ..ExecutorFailure::new(AttemptStatus::Crashed, tail(why, 500))
    }
}
