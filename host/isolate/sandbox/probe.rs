//! Tests that the sandbox hides what it must, before any real program runs in it.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::workspace::WORK;
use super::{End, HiddenPaths, Launch, Policy, Sandbox, Workspace};
use crate::base::MIB;
use crate::base::scratch::TempDirError;
use crate::base::text::tail;

/// The hidden subcommand that runs [`probe`].
pub const PROBE: &str = "__probe";
const LIST: &str = "paths.json";

/// Runs inside the sandbox. Reads a list of paths, and writes out those that it can open.
pub fn probe(input: impl Read, output: impl Write) -> Result<()> {
    let mut paths: Vec<PathBuf> = serde_json::from_reader(io::BufReader::new(input))?;
    paths.retain(|path| std::fs::File::open(path).is_ok());
    Ok(serde_json::to_writer(output, &paths)?)
}

/// Runs the probe, and fails if it can open a hidden file or another program's workspace.
pub fn verify_isolation(sandbox: &Sandbox, policy: &Policy, hidden: &HiddenPaths) -> Result<()> {
    let workspace = Workspace::new()?;
    let neighbour = Workspace::new()?;
    // The probe must be able to open this file. Otherwise its failures would prove nothing.
    let own = sandbox.view(&workspace).join(WORK).join(LIST);
    let mut paths = vec![own.clone(), neighbour.work()];
    paths.extend(hidden.files.iter().cloned());
    std::fs::write(workspace.work().join(LIST), serde_json::to_vec(&paths)?)
        .map_err(TempDirError::new)?;
    let finished = sandbox.run(&Launch {
        policy,
        workspace: &workspace,
        argv: &sandbox.own_command(policy, &[PROBE]),
        dir: "",
        stdin: Some(LIST),
        timeout: Duration::from_secs(60),
        stdout_bytes: 256 * MIB as usize,
        stderr_to_stdout: false,
    })?;
    let stderr = tail(&String::from_utf8_lossy(&finished.stderr), 500);
    ensure!(
        finished.end == End::Exited(0),
        "the probe did not run ({:?}) {stderr}",
        finished.end
    );
    let mut opened: Vec<PathBuf> = serde_json::from_slice(&finished.stdout)?;
    ensure!(
        opened.contains(&own),
        "the probe could not read its own file"
    );
    opened.retain(|path| *path != own);
    match opened.last() {
        Some(path) => bail!("the probe could read {}", path.display()),
        None => Ok(()),
    }
}
