//! Editing a state of a case as ordinary files, and saving it back as diffs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{carried, read_folder};
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::text::some_of;
use crate::base::toml_file::read_path;
use crate::base::{FORMAT, MIB, json};
use crate::corpus::tree::Tree;
use crate::corpus::{CHANGE, Case, Corpus, FIX, patch};
use crate::ledger::write_durably;

const MARKER: &str = ".evalbox-state.json";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Base,
    Candidate,
    Fixed,
}

impl State {
    pub const ALL: [Self; 3] = [Self::Base, Self::Candidate, Self::Fixed];
}

/// Says what a folder is a copy of.
#[derive(Serialize, Deserialize)]
struct Marker {
    format: u32,
    case: PathBuf,
    state: State,
    /// Of that state when it was copied.
    digest: Digest,
}

/// Base, candidate and fixed. With no fix yet, the last is the candidate.
fn trees(path: &Path) -> Result<(Case, [Tree; 3]), InputError> {
    let (corpus, id) = Corpus::of_case(path)?;
    let case = corpus.load(&id)?;
    let base = case
        .base
        .clone()
        .ok_or_else(|| InputError::in_file(path, "the case is packet-only, so it has no states"))?;
    let states = case.states()?;
    let fixed = states
        .fixed
        .map_or(states.candidate.clone(), |fix| fix.tree);
    Ok((case, [base, states.candidate, fixed]))
}

fn mark(dir: &Path, case: &Case, state: State, tree: &Tree) -> Result<()> {
    let marker = Marker {
        format: FORMAT,
        case: case.path.clone(),
        state,
        digest: tree.digest(),
    };
    Ok(fs::write(
        dir.join(MARKER),
        serde_json::to_vec_pretty(&marker)?,
    )?)
}

pub fn check_out(case: &Path, state: State, dir: &Path) -> Result<()> {
    let (case, trees) = trees(case)?;
    if state == State::Fixed && case.expect.verdict == Some(crate::corpus::review::Verdict::Clean) {
        return Err(InputError::in_file(&case.path, "a clean case has no fix").into());
    }
    if dir.exists() && fs::remove_dir(dir).is_err() {
        return Err(InputError::in_file(dir, "exists, and is not an empty directory").into());
    }
    trees[state as usize]
        .write(dir)
        .map_err(|error| InputError::in_file(dir, error))?;
    mark(dir, &case, state, &trees[state as usize])
}

/// The edit is carried into the later states too. Returns the case's directory, and what its author should know.
pub fn save(dir: &Path) -> Result<(PathBuf, Vec<String>)> {
    let path = dir.join(MARKER);
    let bytes = read_path(&path, MIB)
        .map_err(|problem| problem.hint("`evalbox case edit` makes a folder that can be saved"))?;
    let marker: Marker = json::parse(&bytes, &path)?;
    let (case, old) = trees(&marker.case)?;
    if old[marker.state as usize].digest() != marker.digest {
        return Err(InputError::in_file(
            &case.path,
            "the state has changed since it was copied; nothing was saved",
        )
        .into());
    }
    let mut edited = read_folder(dir, &old[marker.state as usize])?;
    edited.remove(MARKER);
    // A task's candidate is its base.
    let first = if case.change().is_empty() && marker.state == State::Candidate {
        0
    } else {
        marker.state as usize
    };
    let (mut new, mut notes) = (old.clone(), Vec::new());
    new[first] = edited;
    for later in first + 1..3 {
        let (tree, clashes) = carried(&old[later - 1], &new[later - 1], &old[later])?;
        let diff = [CHANGE, FIX][later - 1];
        notes.extend((!clashes.is_empty()).then(|| {
            format!(
                "{diff} edits the same lines of {}, and now undoes your edit there",
                some_of(clashes)
            )
        }));
        new[later] = tree;
    }
    if !case.change().is_empty() && new[0] == new[1] {
        return Err(
            InputError::in_file(dir, "the change would change nothing; nothing was saved").into(),
        );
    }
    for (name, later) in [(CHANGE, 1), (FIX, 2)]
        .into_iter()
        .filter(|(_, later)| old[later - 1..=*later] != new[later - 1..=*later])
    {
        match (
            patch::between(&new[later - 1], &new[later]),
            case.path.join(name),
        ) {
            (diff, path) if !diff.is_empty() => write_durably(&path, &diff)?,
            (_, path) if path.exists() => fs::remove_file(path)?,
            _ => {}
        }
    }
    if new[0] != old[0] {
        write_base(&case.path.join("base"), &old[0], &new[0])?;
    }
    mark(dir, &case, marker.state, &new[marker.state as usize])?;
    Ok((case.path, notes))
}

/// Touches only the files that differ, so that whatever a tree does not hold stays.
fn write_base(base: &Path, old: &Tree, new: &Tree) -> Result<()> {
    let (changed, staging) = (
        old.differences(new),
        tempfile::tempdir_in(base.parent().unwrap_or(base))?,
    );
    let staged = staging.path().join("new");
    Tree::default()
        .taking(new, changed.iter().copied())
        .map_err(InputError::new)?
        .write(&staged)?;
    for path in changed
        .iter()
        .filter(|path| old.get(path).is_some())
        .map(|path| base.join(path))
    {
        fs::remove_file(&path)?;
        // The first that is not empty ends it.
        let _ = path
            .ancestors()
            .skip(1)
            .take_while(|dir| *dir != base)
            .try_for_each(fs::remove_dir);
    }
    for path in changed.into_iter().filter(|path| new.get(path).is_some()) {
        fs::create_dir_all(base.join(path).parent().unwrap_or(base))?;
        fs::rename(staged.join(path), base.join(path))?;
    }
    Ok(())
}
