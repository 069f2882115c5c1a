//! Makes a task's tree a git repository, with one commit that is the same on every machine.
//!
//! git itself would read, hash and compress every file. The repository is written directly instead,
//! from the tree's own objects, so it holds nothing else of the corpus's store.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use gix_hash::ObjectId;
use gix_object::Kind;
use gix_zlib::Compression;

use super::stamps::Stamps;
use crate::corpus::store::{Object, Objects, append_checksum, entry_kind, write_pack};
use crate::corpus::tree::{FILE_TIME, Tree};

const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n\
    \tlogallrefupdates = true\n[user]\n\tname = developer\n\temail = developer@example.com\n";
/// The commit has each file byte for byte, so no `.gitattributes` may have git convert one.
const ATTRIBUTES: &str = "* -text -ident -filter -working-tree-encoding\n";

/// Commits `tree`, which has just been written to `root`. Returns the stamps of its files.
pub(super) fn init(root: &Path, tree: &Tree) -> Result<Stamps> {
    let write = || {
        let git = root.join(".git");
        for folder in ["info", "objects/pack", "refs/heads", "refs/tags"] {
            fs::create_dir_all(git.join(folder))?;
        }
        let commit = write_objects(&git.join("objects/pack"), tree)?;
        fs::write(git.join("refs/heads/main"), format!("{commit}\n"))?;
        fs::write(git.join("HEAD"), "ref: refs/heads/main\n")?;
        fs::write(git.join("config"), CONFIG)?;
        fs::write(git.join("info/attributes"), ATTRIBUTES)?;
        let stamps = Stamps::take(root, tree, &git.join("HEAD"))?;
        fs::write(git.join("index"), index(tree, &stamps)?)?;
        io::Result::Ok(stamps)
    };
    write().context("cannot make the agent's repository")
}

/// Writes one pack with the tree and its commit, and returns the commit's id.
fn write_objects(folder: &Path, tree: &Tree) -> io::Result<ObjectId> {
    let Objects { root, mut list } = Objects::of(tree)?;
    let who = format!("developer <developer@example.com> {FILE_TIME} +0000");
    let text = format!("tree {root}\nauthor {who}\ncommitter {who}\n\nStart\n");
    let commit = Object::new(Kind::Commit, text.into())?;
    let id = commit.id;
    list.push(commit);
    let unnamed = folder.join("new");
    let pack = write_pack(&File::create_new(&unnamed)?, &list, Compression::BEST_SPEED)?;
    let path = |ending| folder.join(format!("pack-{}.{ending}", pack.checksum));
    fs::rename(unnamed, path("pack"))?;
    fs::write(path("idx"), &pack.index)?;
    Ok(id)
}

/// git's index, in version 2 of its format.
fn index(tree: &Tree, stamps: &Stamps) -> io::Result<Vec<u8>> {
    let mut index = b"DIRC\0\0\0\x02".to_vec();
    index.extend_from_slice(&(stamps.iter().len() as u32).to_be_bytes());
    for ((path, entry), stamp) in tree.iter().zip(stamps.iter()) {
        let start = index.len();
        // git keeps only the low 32 bits of each.
        let fields = [
            stamp.changed.0 as u32,
            stamp.changed.1 as u32,
            FILE_TIME as u32,
            0,
            stamp.device as u32,
            stamp.inode as u32,
            entry_kind(entry.mode()) as u32,
            stamp.owner.0,
            stamp.owner.1,
            entry.size() as u32,
        ];
        for field in fields {
            index.extend_from_slice(&field.to_be_bytes());
        }
        index.extend_from_slice(entry.git_id()?.as_bytes());
        index.extend_from_slice(&(path.len() as u16).to_be_bytes());
        index.extend_from_slice(path.as_bytes());
        // One to eight zeros bring each entry to a multiple of eight bytes.
        let padding = 8 - (index.len() - start) % 8;
        index.extend_from_slice(&[0; 8][..padding]);
    }
    append_checksum(&mut index)?;
    Ok(index)
}

/// Keeps the files that the environment added to the tree out of `git status`.
pub(super) fn exclude(root: &Path, paths: &BTreeSet<String>) -> std::io::Result<()> {
    let pattern = |path: &String| match path.find("node_modules/") {
        Some(at) => format!("/{}node_modules/\n", &path[..at]),
        None => format!("/{path}\n"),
    };
    let patterns = BTreeSet::from_iter(paths.iter().map(pattern));
    std::fs::create_dir_all(root.join(".git/info"))?;
    std::fs::write(root.join(".git/info/exclude"), String::from_iter(patterns))
}
