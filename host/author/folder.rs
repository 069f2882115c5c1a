//! Reads the folders that an author works in, and finds the corpus that a case belongs to.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cap_std::fs::Dir;

use crate::base::error::InputError;
use crate::corpus::tree::Tree;

/// Reads a folder that someone has worked in. `known` is the tree that it started from.
pub(super) fn read_folder(path: &Path, known: &Tree) -> Result<Tree, InputError> {
    let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority())
        .map_err(|error| InputError::in_file(path, error))?;
    Tree::read_without_build_output(&dir, path, known)
}

/// Returns the corpus that a case's directory is in. Neither has to exist yet.
pub(super) fn corpus_root(case: &Path) -> Result<PathBuf> {
    if let Some(cases) = std::path::absolute(case)?.parent()
        && cases.ends_with("cases")
        && let Some(root) = cases.parent()
    {
        return Ok(root.to_owned());
    }
    let error = InputError::in_file(case, "a case's directory must be in a `cases` directory");
    Err(error.hint("name it like corpus/cases/ID").into())
}
