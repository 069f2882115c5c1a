//! Makes mutants: wrong versions of a reference patch, which a strong oracle would notice.

use std::collections::BTreeSet;

use super::case_oracle::ReferencePatch;
use crate::check::syntax::{Mutation, Source};
use crate::corpus::TreePath;
use crate::corpus::patch::FilePatch;
use crate::corpus::tree::{Entry, Mode, Tree};
use crate::runner::FileMutant;

/// How to make one mutant. Its tree is not kept, so that memory stays small.
pub struct Mutant {
    /// The name of the kind of change, such as `revert-hunk`.
    pub kind: &'static str,
    pub path: TreePath,
    pub line: usize,
    change: Change,
}

enum Change {
    /// Leaves out one hunk of the patch. Both are indices.
    Revert {
        file: usize,
        hunk: usize,
    },
    Edit(Mutation),
}

/// The distinct mutants of a patch: each hunk reverted, and then each small edit to an added line.
///
/// Tests are left alone. So are files that are not code, unless they are among those `opened` by
/// the oracle.
pub fn generate(
    reference: &ReferencePatch,
    opened: &BTreeSet<String>,
    is_code_under_test: impl Fn(&str) -> bool,
) -> Vec<Mutant> {
    let mut reverts = Vec::new();
    let mut edits = Vec::new();
    for (index, file) in reference.patch.files.iter().enumerate() {
        let path = file.path();
        let entry = regular_file(reference.after, path);
        let source = entry.and_then(|entry| Source::parse(path, entry.bytes()));
        let is_prose = source.is_none() && entry.is_some() && !opened.contains(path.as_str());
        if is_prose || !is_code_under_test(path) {
            continue;
        }
        reverts.extend(hunk_reverts(index, file));
        if let Some(source) = &source {
            edits.extend(line_edits(file, source));
        }
    }

    let mut seen = BTreeSet::new();
    let mut mutants = Vec::new();
    for mutant in reverts.into_iter().chain(edits) {
        let Some(tree) = mutant.tree(reference) else {
            continue;
        };
        // No oracle could notice a change to comments, so such a change is no mutant.
        // An edit always changes a token, unless it changes nothing.
        let content = tree.get(&mutant.path).map(|file| file.digest());
        let is_same = match mutant.change {
            Change::Revert { .. } => means_the_same(&mutant.path, &tree, reference.after),
            Change::Edit(_) => tree.get(&mutant.path) == reference.after.get(&mutant.path),
        };
        if is_same {
            continue;
        }
        if seen.insert((mutant.path.clone(), content)) {
            mutants.push(mutant);
        }
    }
    mutants
}

/// One mutant for each hunk of the file. A file with no hunk, such as a renamed one, gets one too.
fn hunk_reverts(index: usize, file: &FilePatch) -> Vec<Mutant> {
    let hunks = file.edits();
    let revert = |hunk: usize| {
        let first_edit = hunks.get(hunk).and_then(|edits| edits.first());
        Mutant {
            kind: "revert-hunk",
            path: file.path().clone(),
            line: first_edit.map_or(1, |edit| edit.line),
            change: Change::Revert { file: index, hunk },
        }
    };
    (0..hunks.len().max(1)).map(revert).collect()
}

/// The mutations of the lines that the patch adds to the file.
fn line_edits(file: &FilePatch, source: &Source) -> Vec<Mutant> {
    let edits = file.edits().into_iter().flatten();
    let added_lines = edits
        .filter(|edit| edit.added.is_some())
        .map(|edit| edit.line)
        .collect();
    let mutations = source.mutations(&added_lines).into_iter();
    mutations
        .map(|mutation| Mutant {
            kind: mutation.kind,
            path: file.path().clone(),
            line: mutation.line,
            change: Change::Edit(mutation),
        })
        .collect()
}

/// Whether the file is code that differs between the trees only in comments or layout.
fn means_the_same(path: &str, a: &Tree, b: &Tree) -> bool {
    let [a, b] = [a, b].map(|tree| Some(Source::parse(path, tree.get(path)?.bytes())?.meaning()));
    a.is_some() && a == b
}

fn regular_file<'a>(tree: &'a Tree, path: &str) -> Option<&'a Entry> {
    tree.get(path).filter(|entry| entry.mode() != Mode::Symlink)
}

impl Mutant {
    /// The mutant as a change to the content of one file, if that is all it is.
    pub fn in_one_file(&self, reference: &ReferencePatch) -> Option<FileMutant> {
        let (range, replacement, line) = match &self.change {
            Change::Edit(edit) => (
                edit.range.clone(),
                edit.replacement.clone(),
                Some(edit.line),
            ),
            Change::Revert { .. } => {
                let tree = self.tree(reference)?;
                let original = regular_file(reference.after, &self.path)?;
                let content = regular_file(&tree, &self.path)?.bytes().to_vec();
                if tree.differences(reference.after).len() > 1 {
                    return None;
                }
                (0..original.size() as usize, content, None)
            }
        };
        Some(FileMutant {
            path: self.path.clone(),
            range,
            replacement,
            line,
        })
    }

    /// Makes the mutant's tree. Returns `None` if the changed patch does not apply.
    pub fn tree(&self, reference: &ReferencePatch) -> Option<Tree> {
        match &self.change {
            Change::Revert { file, hunk } => {
                let patch = reference.patch.without_hunk(*file, *hunk);
                patch.apply(reference.before).ok()
            }
            Change::Edit(mutation) => {
                let text = reference.after.get(&self.path)?.bytes();
                with_content(reference.after, &self.path, mutation.apply(text))
            }
        }
    }
}

/// A copy of the tree in which one file has other content. Returns `None` if the tree has no such
/// regular file, or would become too large.
pub fn with_content(tree: &Tree, path: &TreePath, content: Vec<u8>) -> Option<Tree> {
    let mode = regular_file(tree, path)?.mode();
    let mut tree = tree.clone();
    tree.insert(path.clone(), Entry::new(mode, content)).ok()?;
    Some(tree)
}
