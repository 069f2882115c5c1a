//! Building a state's WebAssembly from its source, in the sandbox.

use std::collections::BTreeSet;

use anyhow::Result;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::native::{NativeRunner, TREE};
use super::{Job, Runtimes};
use crate::base::cache::Kind;
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::runner::trial::{Cause, OracleError};

#[derive(Default, Serialize, Deserialize)]
pub struct Built {
    /// By path in the tree.
    pub guests: Vec<(String, Bytes)>,
    /// The changed files that the compiler opened.
    pub opened: BTreeSet<String>,
    pub toolchain: Option<String>,
    #[serde(skip)]
    pub output: Vec<u8>,
}

impl Runtimes {
    /// A build is reused only if its toolchain's version is known, and the same.
    pub(super) fn build(&self, job: &Job, command: &Command) -> Result<Built> {
        let spec = job.spec;
        let granted = self.granted(spec.toolchain.as_deref())?;
        let toolchain = self.version(&granted, command)?;
        let inputs = (job.tree.digest(), job.changed, command, &spec.component);
        let key = Digest::of_json(&(inputs, &granted.toolchain, &toolchain));
        let reusable = toolchain.is_some() && self.settings.use_cache;
        if let Some(built) = reusable
            .then(|| self.cache.get_value(Kind::Builds, key))
            .flatten()
        {
            return Ok(built);
        }
        let home = self.prepared_home(&granted, &job.tree)?;
        let _slot = self.slots.take();
        let mut shop = NativeRunner::new(&granted, &job.tree, home.as_deref())?;
        shop.watch(&job.tree, job.changed)?;
        let output = shop.build(command, &spec.limits)?;
        let opened = shop.opened();
        let place = spec
            .component
            .as_deref()
            .unwrap_or(".")
            .trim_start_matches("./");
        let files = shop
            .collect(&format!("{TREE}/{place}"), ".wasm")?
            .into_iter();
        let files =
            files.map(|(path, wasm)| (path[TREE.len() + 1..].to_owned(), Bytes::from(wasm)));
        // What was in the tree before is not what this state's source builds.
        let is_new = |(path, wasm): &(String, Bytes)| {
            job.tree.get(path).is_none_or(|old| old.bytes() != wasm)
        };
        let built = Built {
            guests: files.filter(is_new).collect(),
            opened,
            toolchain,
            output,
        };
        if built.guests.is_empty() {
            return Err(OracleError::new(
                Cause::Setup,
                format!("the build left no new WebAssembly at `{place}`"),
            )
            .into());
        }
        self.cache.put_value(Kind::Builds, key, &built)?;
        Ok(built)
    }
}
