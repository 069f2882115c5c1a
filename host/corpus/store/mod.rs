//! A corpus's store of trees: git packs that hold trees and blobs, but no commits.
//!
//! Packs are only ever added. Each has three files, and the `.idx` gets its name last, so a reader
//! sees a pack whole or not at all.

mod objects;
mod pack;
#[cfg(test)]
mod tests;
mod write;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use cap_std::fs::Dir;
use gix_hash::ObjectId;
use gix_object::TreeRefIter;
use gix_object::tree::EntryKind;
use gix_zlib::Compression;

pub use self::objects::{Object, Objects, entry_kind};
use self::pack::{Folder, PackedObject, RESTORE};
pub use self::write::{append_checksum, write_pack};
use super::ids::TreeId;
use super::path::TreePath;
use super::tree::{Entry, MAX_ENTRIES, Mode, Source, Tree, TreeError};
use crate::base::error::InputError;
use crate::base::scratch::{ScratchFile, write_durably};

/// The store's folder within a corpus.
pub const TREES: &str = "trees";
/// A case is loaded again for each attempt, so this many of the latest listings are kept.
const KEPT_TREES: usize = 4;

/// The store of one corpus, which need not exist until a tree is added.
pub struct Store {
    corpus: PathBuf,
    state: Mutex<State>,
}

/// What has been read of a store.
#[derive(Default)]
struct State {
    folder: Option<Arc<Folder>>,
    /// The names of the packs whose objects are in `objects`.
    packs: BTreeSet<String>,
    objects: HashMap<ObjectId, PackedObject>,
    /// Why other packs cannot be used. That matters only to a tree that needs one of them.
    unusable: Vec<InputError>,
    recent: VecDeque<(TreeId, Tree)>,
}

impl Store {
    pub fn of_corpus(corpus: &Path) -> Self {
        Self {
            corpus: corpus.to_owned(),
            state: Mutex::default(),
        }
    }

    /// Lists a tree. None of its regular files is read.
    pub fn get(&self, id: &TreeId) -> Result<Tree, InputError> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, tree)) = state.recent.iter().find(|(known, _)| known == id) {
            return Ok(tree.clone());
        }
        // It may be in a pack that was added since the last look.
        state.refresh(&self.corpus)?;
        let mut listing = Listing {
            state: &state,
            shown: self.corpus.join(TREES),
            root: id,
            tree: Tree::default(),
            folders: 0,
        };
        listing.add_folder(id.object_id(), "")?;
        let tree = listing.tree;
        state.recent.push_front((id.clone(), tree.clone()));
        state.recent.truncate(KEPT_TREES);
        Ok(tree)
    }

    /// Stores the objects of `tree` that the store lacks, and returns the id that git gives it.
    pub fn add(&self, tree: &Tree) -> Result<TreeId> {
        let path = self.corpus.join(TREES);
        let cannot_write = || format!("cannot write {}", path.display());
        let Objects { root, mut list } = Objects::of(tree)?;
        fs::create_dir_all(&path).with_context(cannot_write)?;
        let lock = File::open(&path).with_context(cannot_write)?;
        // Some network file systems cannot lock a folder. Two packs may then hold the same object.
        if let Err(error) = lock.lock() {
            tracing::debug!(%error, "cannot lock the store");
        }
        {
            let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
            state.refresh(&self.corpus)?;
            list.retain(|object| !state.objects.contains_key(&object.id));
        }
        if !list.is_empty() {
            tracing::info!(tree = %root, objects = list.len(), "adding a pack to the store");
            add_pack(&path, &list).with_context(cannot_write)?;
        }
        Ok(root.into())
    }
}

fn add_pack(store: &Path, objects: &[Object]) -> Result<()> {
    let scratch = ScratchFile::beside(&store.join("pack"), 0o666)?;
    let written = write_pack(&scratch.file, objects, Compression::DEFAULT)?;
    scratch.file.sync_data()?;
    let path = |ending| store.join(format!("pack-{}.{ending}", written.checksum));
    scratch.replace(&path("pack"))?;
    write_durably(&path("digests"), &pack::digests_file(&written, objects)?)?;
    Ok(write_durably(&path("idx"), &written.index)?)
}

impl State {
    /// Reads the indexes that have not been read yet.
    fn refresh(&mut self, corpus: &Path) -> Result<(), InputError> {
        let shown = corpus.join(TREES);
        let fail = |error| InputError::in_file(&shown, error);
        let folder = match &self.folder {
            Some(folder) => folder.clone(),
            None => {
                // No symlink may lead out of the corpus.
                let root = Dir::open_ambient_dir(corpus, cap_std::ambient_authority());
                let dir = match root.and_then(|root| root.open_dir(TREES)) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
                    dir => dir.map_err(fail)?,
                };
                let folder = Folder {
                    dir,
                    shown: shown.clone(),
                    open_packs: 0.into(),
                };
                self.folder.insert(folder.into()).clone()
            }
        };
        let mut names = BTreeSet::new();
        for entry in folder.dir.entries().map_err(fail)? {
            let file_name = entry.map_err(fail)?.file_name();
            let parts = file_name.to_str().and_then(|name| name.rsplit_once('.'));
            if let Some((name, "pack" | "idx" | "digests")) = parts
                && name.starts_with("pack-")
                && !self.packs.contains(name)
            {
                names.insert(name.to_owned());
            }
        }
        self.unusable.clear();
        for name in names {
            match pack::list(&folder, &name) {
                Ok(objects) => {
                    self.objects.extend(objects);
                    self.packs.insert(name);
                }
                Err(error) => self.unusable.push(error),
            }
        }
        Ok(())
    }
}

/// A stored tree that is being listed. A corpus may come from anyone, so it is held to the same
/// rules and limits as a folder.
struct Listing<'a> {
    state: &'a State,
    shown: PathBuf,
    root: &'a TreeId,
    tree: Tree,
    folders: usize,
}

impl<'a> Listing<'a> {
    fn invalid(&self, what: impl std::fmt::Display) -> InputError {
        InputError::in_file(&self.shown, format!("in the tree {}: {what}", self.root))
    }

    fn find(
        &self,
        id: ObjectId,
        is_tree: bool,
        path: &str,
    ) -> Result<&'a PackedObject, InputError> {
        match self.state.objects.get(&id) {
            Some(object) if object.is_tree == is_tree => return Ok(object),
            Some(_) => return Err(self.invalid(format!("object {id} is of the wrong kind"))),
            None => {}
        }
        let what = match path {
            "" => format!("the tree {}", self.root),
            _ => format!("`{path}` of the tree {}", self.root),
        };
        let error = match self.state.unusable.first().cloned() {
            Some(mut error) => {
                error.message += &format!("; no other pack has {what}");
                error
            }
            None => InputError::in_file(&self.shown, format!("no pack has {what}")),
        };
        Err(error.hint(format!(
            "{RESTORE}; a case that is copied to another corpus needs the files of its trees/ too"
        )))
    }

    /// `prefix` is empty, or else the folder's path and a slash.
    fn add_folder(&mut self, id: ObjectId, prefix: &str) -> Result<(), InputError> {
        self.folders += 1;
        if self.folders > MAX_ENTRIES {
            return Err(self.invalid(TreeError::TooManyEntries));
        }
        let listing = self.find(id, true, prefix)?.read();
        let listing = listing.map_err(InputError::new)?;
        for entry in TreeRefIter::from_bytes(&listing, id.kind()) {
            let entry = entry.map_err(|_| self.invalid(format!("object {id} is malformed")))?;
            let name = str::from_utf8(entry.filename);
            let name = name.map_err(|_| self.invalid("a file's name is not UTF-8"))?;
            let path = TreePath::new([prefix, name].concat());
            let path = path.map_err(|error| self.invalid(error))?;
            let mode = match entry.mode.kind() {
                EntryKind::Tree => {
                    self.add_folder(entry.oid.into(), &format!("{path}/"))?;
                    continue;
                }
                EntryKind::Commit => return Err(self.invalid(format!("`{path}` is a submodule"))),
                EntryKind::Blob => Mode::File,
                EntryKind::BlobExecutable => Mode::Executable,
                EntryKind::Link => Mode::Symlink,
            };
            if self.tree.get(&path).is_some() {
                return Err(self.invalid(format!("`{path}` is listed twice")));
            }
            let object = self.find(entry.oid.into(), false, &path)?;
            let file = match mode {
                Mode::Symlink => Entry::new(mode, object.read().map_err(InputError::new)?),
                _ => Entry::of_blob(mode, object.to_blob()),
            };
            let inserted = self.tree.insert(path, file);
            inserted.map_err(|error| self.invalid(error))?;
        }
        Ok(())
    }
}
