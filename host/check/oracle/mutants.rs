//! Wrong versions of a cure, which a strong oracle would notice.

use std::collections::BTreeSet;

use super::subject::ReferencePatch;
use crate::base::digest::Digest;
use crate::check::syntax::{Mutation, Source};
use crate::corpus::TreePath;
use crate::corpus::tree::{Entry, Mode, Tree};

/// How to make one mutant. Its tree is made only when it runs, so memory stays small.
pub struct Mutant {
    pub kind: &'static str,
    pub path: TreePath,
    pub line: usize,
    change: Change,
}

enum Change {
    Revert { file: usize, hunk: usize },
    Edit(Mutation),
}

/// Each hunk reverted, and then each small fault on a line that the cure adds.
/// `opened` are the files that the oracle reads: other files that are not code are passed over.
pub fn of(cure: &ReferencePatch, opened: &BTreeSet<String>) -> Vec<Mutant> {
    let (mut reverts, mut edits) = (Vec::new(), Vec::new());
    for (index, file) in cure.patch.files.iter().enumerate() {
        let path = file.path().to_owned();
        let entry = cure
            .after
            .get(&path)
            .filter(|entry| entry.mode() != Mode::Symlink);
        let source = entry.and_then(|entry| Source::parse(&path, entry.bytes()));
        let is_prose = source.is_none() && entry.is_some() && !opened.contains(path.as_str());
        if is_prose || crate::runner::test_files::looks_like_test(&path, &[cure.after]) {
            continue;
        }
        let hunks = file.edits();
        for hunk in 0..hunks.len().max(1) {
            let line = hunks
                .get(hunk)
                .and_then(|edits| edits.first())
                .map_or(1, |edit| edit.line);
            let change = Change::Revert { file: index, hunk };
            reverts.push(Mutant {
                kind: "revert-hunk",
                path: path.clone(),
                line,
                change,
            });
        }
        let added = hunks.iter().flatten().filter(|edit| edit.added.is_some());
        let lines = added.map(|edit| edit.line).collect();
        for mutation in source.iter().flat_map(|source| source.mutations(&lines)) {
            let (kind, line) = (mutation.kind, mutation.line);
            edits.push(Mutant {
                kind,
                path: path.clone(),
                line,
                change: Change::Edit(mutation),
            });
        }
    }
    let mut seen = BTreeSet::new();
    reverts.extend(edits);
    reverts.retain(|mutant| {
        mutant.tree(cure).is_some_and(|tree| {
            !means_the_same(&mutant.path, &tree, cure.after)
                && seen.insert(identity(&tree, &mutant.path))
        })
    });
    reverts
}

fn identity(tree: &Tree, path: &str) -> (String, Option<Digest>) {
    (
        path.to_owned(),
        tree.get(path).map(|entry| Digest::of(entry.bytes())),
    )
}

/// No oracle could notice a hunk of comments, so reverting one is no mutant.
fn means_the_same(path: &str, a: &Tree, b: &Tree) -> bool {
    let [a, b] = [a, b]
        .map(|tree| Source::parse(path, tree.get(path)?.bytes()).map(|source| source.meaning()));
    a.is_some() && a == b
}

impl Mutant {
    pub fn tree(&self, cure: &ReferencePatch) -> Option<Tree> {
        match &self.change {
            Change::Revert { file, hunk } => cure
                .patch
                .without_hunk(*file, *hunk)
                .apply(cure.before)
                .ok(),
            Change::Edit(mutation) => {
                rewritten(cure.after, &self.path, |text| Some(mutation.apply(text)))
            }
        }
    }
}

/// `tree` with one file's bytes edited, if that file is there and `edit` applies to it.
pub fn rewritten(
    tree: &Tree,
    path: &TreePath,
    edit: impl FnOnce(&[u8]) -> Option<Vec<u8>>,
) -> Option<Tree> {
    let entry = tree
        .get(path)
        .filter(|entry| entry.mode() != Mode::Symlink)?;
    let mut tree = tree.clone();
    tree.insert(
        path.to_owned(),
        Entry::new(entry.mode(), edit(entry.bytes())?),
    )
    .ok()?;
    Some(tree)
}
