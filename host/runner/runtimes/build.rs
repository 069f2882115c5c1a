//! Builds a state's WebAssembly from its source, in the sandbox.

use std::collections::BTreeSet;

use anyhow::Result;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::native::{NativeRunner, TREE};
use super::{Job, RunResult, Runtimes};
use crate::base::cache::Kind;
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::corpus::tree::Tree;
use crate::runner::trial::{Cause, OracleError};

/// The guests of one state, and how they were built.
#[derive(Default, Serialize, Deserialize)]
pub struct Built {
    /// Each guest's path in the tree, and its bytes.
    pub guests: Vec<(String, Bytes)>,
    /// The changed files that the compiler opened.
    pub opened: BTreeSet<String>,
    /// The toolchain's version, if it is known.
    pub toolchain: Option<String>,
    #[serde(skip)]
    pub output: Vec<u8>,
}

impl Runtimes {
    /// Runs the oracle's `build` command. An earlier build is reused only if the toolchain's
    /// version is known and has not changed.
    pub(super) fn build(&self, job: &Job, command: &Command) -> RunResult<Built> {
        let spec = job.spec;
        let granted = self.grant_toolchain(spec.toolchain.as_deref())?;
        let toolchain = self.toolchain_version(&granted, command)?;
        let inputs = (job.tree.digest(), job.changed, command, &spec.component);
        let key = Digest::of_json(&(inputs, &granted.toolchain, &toolchain));
        if toolchain.is_some()
            && self.settings.use_cache
            && job.use_cache
            && let Some(built) = self.cache.get_value(Kind::Builds, key)
        {
            tracing::debug!(?toolchain, "reusing a cached build");
            return Ok(built);
        }
        let home = self.prepared_home(&granted, &job.tree)?;
        let _slot = self.slots.take();
        tracing::info!(?toolchain, "building an oracle");
        let mut runner = NativeRunner::new(&granted, &job.tree, home.as_deref())?;
        runner.watch_opens(&job.tree, job.changed)?;
        let output = runner.build(command, &spec.limits)?;
        let opened = runner.opened_files();
        let location = spec
            .component
            .as_deref()
            .unwrap_or(".")
            .trim_start_matches("./");
        let guests = new_guests(&runner, location, &job.tree)?;
        if guests.is_empty() {
            let message = format!("the build left no new WebAssembly at `{location}`");
            return Err(OracleError::new(Cause::Setup, message).into());
        }
        let built = Built {
            guests,
            opened,
            toolchain,
            output,
        };
        self.cache.put_value(Kind::Builds, key, &built)?;
        Ok(built)
    }
}

/// The WebAssembly files at `location` that the build made. A file that was in `tree` already
/// is left out, since it was not built from this state's source.
fn new_guests(runner: &NativeRunner, location: &str, tree: &Tree) -> Result<Vec<(String, Bytes)>> {
    let mut guests = Vec::new();
    for (path, wasm) in runner.read_files(&format!("{TREE}/{location}"), ".wasm")? {
        let path = &path[TREE.len() + 1..];
        if tree.get(path).is_none_or(|old| *old.bytes() != wasm) {
            guests.push((path.to_owned(), Bytes::from(wasm)));
        }
    }
    Ok(guests)
}
