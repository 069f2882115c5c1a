//! Running the tool that an adapter wraps. Both are already inside the sandbox.

use std::io::{Read, Seek, Write};
use std::process::{Command, ExitStatus, Stdio};

use crate::base::MIB;
use crate::ledger::{AttemptStatus, ExecutorFailure};

const MAX_OUTPUT_BYTES: u64 = 64 * MIB;

pub fn command(argv: &[String]) -> Command {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]);
    command
}

/// Leaves the tool's stdout in `output`. Its stderr is ours.
///
/// Both ends are files, so that neither an unread input nor a child that outlives the tool can hold us up.
pub fn run(
    command: &mut Command,
    input: &str,
    output: &mut String,
) -> Result<ExitStatus, ExecutorFailure> {
    let mut run = || {
        let (mut stdin, mut stdout) = (tempfile::tempfile()?, tempfile::tempfile()?);
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        let status = command
            .stdin(Stdio::from(stdin))
            .stdout(stdout.try_clone()?)
            .status()?;
        let mut bytes = Vec::new();
        stdout.rewind()?;
        stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
        std::io::Result::Ok((status, bytes))
    };
    let (status, bytes) = run().map_err(|error| {
        let program = command.get_program().display();
        ExecutorFailure::new(
            AttemptStatus::Spawn,
            format!("`{program}` cannot be started in the sandbox: {error}"),
        )
    })?;
    *output = String::from_utf8_lossy(&bytes).into_owned();
    Ok(status)
}
