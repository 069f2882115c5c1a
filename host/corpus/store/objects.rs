//! A tree as git's objects: a blob for each file, and a tree object for each folder.

use std::collections::HashSet;
use std::io;

use gix_hash::ObjectId;
use gix_object::Kind;
use gix_object::tree::EntryKind;

use crate::corpus::tree::{Entry, Mode, Tree, git_id_of};

/// One of git's objects.
pub struct Object {
    pub id: ObjectId,
    pub kind: Kind,
    pub content: Entry,
}

impl Object {
    pub fn new(kind: Kind, content: Vec<u8>) -> io::Result<Self> {
        Ok(Self {
            id: git_id_of(kind, &content)?,
            kind,
            content: Entry::file(content),
        })
    }
}

/// All the objects of one tree, each once.
pub struct Objects {
    /// The id of the top folder.
    pub root: ObjectId,
    pub list: Vec<Object>,
}

impl Objects {
    /// It reads only the files whose ids are not known yet.
    pub fn of(tree: &Tree) -> io::Result<Self> {
        let files = Vec::from_iter(tree.iter().map(|(path, entry)| (path.as_str(), entry)));
        let mut list = Vec::new();
        let root = add_folder(&files, 0, &mut list)?;
        let mut seen = HashSet::with_capacity(list.len());
        list.retain(|object| seen.insert(object.id));
        Ok(Self { root, list })
    }
}

/// Adds the objects of the folder that holds `files`, whose paths all start with the same `skip`
/// bytes. A tree's order of paths is also git's.
fn add_folder(
    mut files: &[(&str, &Entry)],
    skip: usize,
    list: &mut Vec<Object>,
) -> io::Result<ObjectId> {
    let mut listing = Vec::new();
    while let [(path, entry), ..] = files {
        let (name, kind, id, count) = match path[skip..].split_once('/') {
            Some((name, _)) => {
                let folder = &path[..skip + name.len() + 1];
                let count = files.partition_point(|(path, _)| path.starts_with(folder));
                let id = add_folder(&files[..count], folder.len(), list)?;
                (name, EntryKind::Tree, id, count)
            }
            None => {
                let id = entry.git_id()?;
                list.push(Object {
                    id,
                    kind: Kind::Blob,
                    content: (*entry).clone(),
                });
                (&path[skip..], entry_kind(entry.mode()), id, 1)
            }
        };
        for part in [
            kind.as_octal_str().as_ref(),
            &b" "[..],
            name.as_bytes(),
            b"\0",
            id.as_bytes(),
        ] {
            listing.extend_from_slice(part);
        }
        files = &files[count..];
    }
    let folder = Object::new(Kind::Tree, listing)?;
    let id = folder.id;
    list.push(folder);
    Ok(id)
}

pub fn entry_kind(mode: Mode) -> EntryKind {
    match mode {
        Mode::File => EntryKind::Blob,
        Mode::Executable => EntryKind::BlobExecutable,
        Mode::Symlink => EntryKind::Link,
    }
}
