//! Copies a state of a case into a folder to be edited, and saves that folder back as diffs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::folder::read_folder;
use super::merge::apply_edits;
use super::replace::Replacement;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::scratch::{create_whole_dir, sweep_beside};
use crate::base::text::list_first_few;
use crate::base::toml_file::{read_path, read_text};
use crate::base::{FORMAT, MIB, json};
use crate::corpus::review::Verdict;
use crate::corpus::tree::Tree;
use crate::corpus::{CHANGE, Case, Corpus, FIX, TreeId, patch};
use crate::ledger::write_durably;

/// The file in an edited folder that holds its [`Marker`].
const MARKER: &str = ".evalbox-state.json";
/// Where the marker is written before it takes its name.
const NEW_MARKER: &str = ".evalbox-state.json.new";

/// A tree of a case: before the change, with the change, or with the fix too.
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

/// Says which state of which case a folder is a copy of.
#[derive(Serialize, Deserialize)]
struct Marker {
    format: u32,
    case: PathBuf,
    state: State,
    /// The digest of that state when it was copied.
    digest: Digest,
    /// The digest that a save was about to give that state. It may or may not have done so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    saving: Option<Digest>,
}

/// The three states of a case. If it has no fix yet, `fixed` is the candidate.
#[derive(Clone)]
struct StateTrees {
    base: Tree,
    candidate: Tree,
    fixed: Tree,
}

impl StateTrees {
    fn get(&self, state: State) -> &Tree {
        match state {
            State::Base => &self.base,
            State::Candidate => &self.candidate,
            State::Fixed => &self.fixed,
        }
    }

    /// Replaces one state, and carries the edit into the later ones.
    fn with_edit(&self, state: State, edited: Tree, notes: &mut Vec<String>) -> Result<Self> {
        let mut carry = |diff: &str, from: &Tree, to: &Tree, onto: &Tree| -> Result<Tree> {
            let merged = apply_edits(from, to, onto)?;
            if !merged.conflicts.is_empty() {
                let paths = list_first_few(merged.conflicts);
                notes.push(format!(
                    "{diff} edits the same lines of {paths}, and now undoes your edit there"
                ));
            }
            Ok(merged.tree)
        };
        let mut new = self.clone();
        match state {
            State::Base => {
                new.base = edited;
                new.candidate = carry(CHANGE, &self.base, &new.base, &self.candidate)?;
                new.fixed = carry(FIX, &self.candidate, &new.candidate, &self.fixed)?;
            }
            State::Candidate => {
                new.candidate = edited;
                new.fixed = carry(FIX, &self.candidate, &new.candidate, &self.fixed)?;
            }
            State::Fixed => new.fixed = edited,
        }
        Ok(new)
    }
}

fn load(path: &Path) -> Result<(Case, StateTrees), InputError> {
    let (corpus, id) = Corpus::of_case(path)?;
    let case = corpus.load(&id)?;
    let Some(base) = case.base.clone() else {
        return Err(InputError::in_file(
            path,
            "the case is packet-only, so it has no states",
        ));
    };
    let states = case.states()?;
    let candidate = states.candidate;
    let fixed = states.fixed.map_or(candidate.clone(), |fix| fix.tree);
    Ok((
        case,
        StateTrees {
            base,
            candidate,
            fixed,
        },
    ))
}

impl Marker {
    fn write(&self, dir: &Path) -> Result<()> {
        let bytes = serde_json::to_vec_pretty(self)?;
        fs::write(dir.join(NEW_MARKER), bytes)
            .and_then(|()| fs::rename(dir.join(NEW_MARKER), dir.join(MARKER)))
            .with_context(|| format!("cannot write in {}", dir.display()))
    }
}

/// Copies a state of a case into `dir`, which must be new or empty.
pub fn check_out(case: &Path, state: State, dir: &Path) -> Result<()> {
    let (case, trees) = load(case)?;
    if state == State::Fixed && case.expect.verdict == Some(Verdict::Clean) {
        return Err(InputError::in_file(&case.path, "a clean case has no fix").into());
    }
    sweep_beside(dir);
    if dir.exists() && fs::remove_dir(dir).is_err() {
        return Err(InputError::in_file(dir, "exists, and is not an empty directory").into());
    }
    if !std::path::absolute(dir)?.parent().is_some_and(Path::is_dir) {
        return Err(InputError::in_file(dir, "its parent is not a directory").into());
    }
    let marker = Marker {
        format: FORMAT,
        case: case.path,
        state,
        digest: trees.get(state).digest(),
        saving: None,
    };
    create_whole_dir(dir, |staged| {
        trees.get(state).write(staged)?;
        marker.write(staged)
    })
}

/// Saves a folder that [`check_out`] made, and carries the edit into the later states.
/// Returns the case's directory, and notes on what its author should check.
pub fn save(dir: &Path) -> Result<(PathBuf, Vec<String>)> {
    let path = dir.join(MARKER);
    let bytes = read_path(&path, MIB)
        .map_err(|error| error.hint("`evalbox case edit` makes a directory that can be saved"))?;
    let mut marker: Marker = json::parse(&bytes, &path)?;
    let replacement = Replacement::begin(&marker.case)
        .map_err(|error| InputError::in_file(&marker.case, error))?;
    let (case, old) = load(&marker.case)?;
    let digest = old.get(marker.state).digest();
    if digest != marker.digest && Some(digest) != marker.saving {
        let message = "the state has changed since it was copied; nothing was saved";
        return Err(InputError::in_file(&case.path, message).into());
    }
    let mut edited = read_folder(dir, old.get(marker.state))?;
    edited.remove(MARKER);
    edited.remove(NEW_MARKER);

    let has_change = !case.change().is_empty();
    let state = match marker.state {
        // A task has no change, so its candidate is its base.
        State::Candidate if !has_change => State::Base,
        state => state,
    };
    let mut notes = Vec::new();
    let new = old.with_edit(state, edited, &mut notes)?;
    if has_change && new.base == new.candidate {
        let message = "the change would change nothing; nothing was saved";
        return Err(InputError::in_file(dir, message).into());
    }

    tracing::info!(case = ?case.path, ?state, "saving the edited state");
    let new_digest = new.get(marker.state).digest();
    marker.digest = digest;
    marker.saving = Some(new_digest);
    marker.write(dir)?;
    let stored_base = store_base(&case, &old, &new)?;
    replacement
        .commit(|case| write_states(case, &old, &new, stored_base.as_ref()))
        .with_context(|| format!("cannot save {}", case.path.display()))?;
    marker.digest = new_digest;
    marker.saving = None;
    // The case is saved, and the marker that is already there allows the next save.
    if let Err(error) = marker.write(dir) {
        tracing::debug!(%error, "cannot update the marker");
    }
    Ok((case.path, notes))
}

/// Adds the new base to the store, if the case keeps its base there and the base has changed.
fn store_base(case: &Case, old: &StateTrees, new: &StateTrees) -> Result<Option<TreeId>> {
    if case.brief.base.is_none() || old.base == new.base {
        return Ok(None);
    }
    let (corpus, _) = Corpus::of_case(&case.path)?;
    corpus.store.add(&new.base).map(Some)
}

/// Names another stored base in `case.toml`, and keeps the file's comments and layout.
fn name_base(path: &Path, id: &TreeId) -> Result<()> {
    let mut document: toml_edit::DocumentMut = read_text(path)?.parse()?;
    let value = document["base"].as_value_mut().context("`base` is gone")?;
    let decor = value.decor().clone();
    *value = id.as_str().into();
    *value.decor_mut() = decor;
    write_durably(path, document.to_string().as_bytes())?;
    Ok(())
}

fn write_states(
    case: &Path,
    old: &StateTrees,
    new: &StateTrees,
    stored_base: Option<&TreeId>,
) -> Result<()> {
    if old.base != new.base || old.candidate != new.candidate {
        write_diff(&case.join(CHANGE), &new.base, &new.candidate)?;
    }
    if old.candidate != new.candidate || old.fixed != new.fixed {
        write_diff(&case.join(FIX), &new.candidate, &new.fixed)?;
    }
    if let Some(id) = stored_base {
        name_base(&case.join("case.toml"), id)?;
    } else if old.base != new.base {
        write_base(&case.join("base"), &old.base, &new.base)?;
    }
    Ok(())
}

/// Writes the diff between two trees, or removes its file if they are the same.
fn write_diff(path: &Path, from: &Tree, to: &Tree) -> Result<()> {
    let diff = patch::between(from, to);
    if !diff.is_empty() {
        write_durably(path, &diff)?;
    } else if path.exists() {
        fs::remove_file(path)?;
    }
    Ok(())
}

/// Updates only the files that differ, so that anything which a tree does not hold stays in place.
fn write_base(base: &Path, old: &Tree, new: &Tree) -> Result<()> {
    let changed = old.differences(new);
    let staging = tempfile::tempdir_in(base.parent().unwrap_or(base))?;
    let staged = staging.path().join("new");
    Tree::default()
        .with_paths_from(new, changed.iter().copied())
        .map_err(InputError::new)?
        .write(&staged)?;
    for path in changed.iter().filter(|path| old.get(path).is_some()) {
        let path = base.join(path);
        fs::remove_file(&path)?;
        remove_empty_parents(&path, base);
    }
    for path in changed.into_iter().filter(|path| new.get(path).is_some()) {
        let target = base.join(path);
        fs::create_dir_all(target.parent().unwrap_or(base))?;
        fs::rename(staged.join(path), &target)?;
        // Some file systems say only now that they are full.
        if !target.is_symlink() {
            fs::File::open(target)?.sync_data()?;
        }
    }
    Ok(())
}

fn remove_empty_parents(path: &Path, root: &Path) {
    for dir in path.ancestors().skip(1) {
        if dir == root || fs::remove_dir(dir).is_err() {
            break;
        }
    }
}
