//! Applies an untidy diff as SWE-bench's harness does: with `git apply`, or else `patch` with fuzz.

use anyhow::{Result, bail};

use super::native::{NativeRunner, TREE};
use super::{RunError, Runtimes};
use crate::base::command::Command;
use crate::corpus::limits::Limits;
use crate::corpus::patch::edit_named_files;
use crate::corpus::tree::Tree;
use crate::isolate::sandbox::{End, WORK};

/// Each is tried on a clean tree, until one succeeds. The harness also tries `git apply --3way`,
/// which could do more only with the repository's history.
const WAYS: [&str; 3] = [
    "git apply ../diff",
    "git apply --reject ../diff",
    "patch --batch --forward --fuzz=5 -p1 --no-backup-if-mismatch -i ../diff",
];

impl Runtimes {
    /// The tree with the diff applied, or `None` if no way of applying it succeeds.
    pub fn apply_leniently(&self, tree: &Tree, diff: &[u8]) -> Result<Option<Tree>> {
        let granted = self.grant_toolchain(None).map_err(RunError::into_anyhow)?;
        edit_named_files(tree, diff, |named| {
            for way in WAYS {
                let runner = NativeRunner::new(&granted, named, None)?;
                std::fs::write(runner.workspace.work().join("diff"), diff)?;
                let command = Command::Arguments(way.split(' ').map(String::from).collect());
                match runner.run(&command, &Limits::default())?.end {
                    End::Exited(0) => {
                        let dir = runner.workspace.open()?.open_dir(WORK)?.open_dir(TREE);
                        return Ok(dir.ok().and_then(|it| Tree::read(&it, TREE.as_ref()).ok()));
                    }
                    End::Unstartable(why) => {
                        bail!("`{way}` is needed to apply a prediction: {why}")
                    }
                    End::Interrupted => bail!("interrupted"),
                    _ => {}
                }
            }
            Ok(None)
        })
    }
}
