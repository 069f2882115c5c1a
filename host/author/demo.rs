//! Writes out the example corpus and the example reviewer, which are embedded in the binary.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use include_dir::{Dir, include_dir};

use crate::base::error::InputError;
use crate::base::scratch::create_whole_dir;
use crate::corpus::Corpus;
use crate::corpus::oracle_spec::Runtime;

// Cargo notices an edit to a file of `corpus/`, but not a new file. After adding one, touch this file.
static CORPUS_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/corpus");
const REVIEWER_SOURCE: &str = include_str!("../../examples/reviewer.py");

pub const CORPUS: &str = "corpus";
pub const REVIEWER: &str = "reviewer.py";
/// An empty file that tells a demo's directory from one of the user's own.
const MARKER: &str = ".evalbox-demo";

/// Whether [`write`] made this directory.
pub fn is_written(dir: &Path) -> bool {
    dir.join(MARKER).is_file()
}

/// Makes `dir`, with the reviewer and each case that needs neither a compiler nor one of the
/// `missing` runtimes. It may exist if it is empty.
pub fn write(dir: &Path, missing: &[Runtime]) -> Result<()> {
    if dir.exists() && !dir.read_dir().is_ok_and(|mut it| it.next().is_none()) {
        let error = InputError::in_file(dir, "it already exists, and is not a demo's directory");
        return Err(error.hint("name a new directory with --out").into());
    }
    create_whole_dir(dir, |staged| {
        fs::create_dir_all(staged.join(CORPUS))?;
        CORPUS_FILES.extract(staged.join(CORPUS))?;
        let corpus = Corpus::open(&staged.join(CORPUS))?;
        for id in &corpus.ids {
            let oracle = corpus.summary(id)?.expect.oracle;
            if oracle.is_some_and(|it| it.toolchain.is_some() || missing.contains(&it.runtime)) {
                fs::remove_dir_all(corpus.path.join("cases").join(id.as_str()))?;
            }
        }
        fs::write(staged.join(REVIEWER), REVIEWER_SOURCE)?;
        fs::set_permissions(staged.join(REVIEWER), fs::Permissions::from_mode(0o755))?;
        Ok(fs::write(staged.join(MARKER), "")?)
    })
}
