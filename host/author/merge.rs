//! A three-way merge of trees.

use crate::base::error::InputError;
use crate::corpus::tree::{Entry, Tree};
use crate::corpus::{TreePath, patch};

/// The result of [`apply_edits`].
pub(super) struct Merged {
    pub tree: Tree,
    /// The files whose edits could not be applied. They stay as `onto` has them.
    pub conflicts: Vec<TreePath>,
}

/// Applies the edits that lead from `from` to `to` on top of `onto`.
pub(super) fn apply_edits(from: &Tree, to: &Tree, onto: &Tree) -> Result<Merged, InputError> {
    let (replaceable, edited_in_both): (Vec<_>, Vec<_>) = from
        .differences(to)
        .into_iter()
        .partition(|path| onto.get(path) == from.get(path) || onto.get(path) == to.get(path));
    let mut tree = onto
        .with_paths_from(to, replaceable)
        .map_err(InputError::new)?;
    let mut conflicts = Vec::new();
    for path in edited_in_both {
        match merge_file(path, from, to, onto) {
            Some(entry) => tree.insert(path.clone(), entry).map_err(InputError::new)?,
            None => conflicts.push(path.clone()),
        }
    }
    Ok(Merged { tree, conflicts })
}

/// Returns `None` if the edits overlap, or if one of the trees lacks the file.
fn merge_file(path: &TreePath, from: &Tree, to: &Tree, onto: &Tree) -> Option<Entry> {
    let original = from.get(path)?;
    let ours = onto.get(path)?;
    let theirs = to.get(path)?;
    let mode = if theirs.mode() == original.mode() {
        ours.mode()
    } else {
        theirs.mode()
    };
    let bytes = patch::merge(original.bytes(), ours.bytes(), theirs.bytes())?;
    Some(Entry::new(mode, bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_merge_unless_they_overlap() {
        let tree = |text| Tree::of(&[("f", text)]);
        let from = tree("a\nb\nc\n");
        let to = tree("A\nb\nc\n");
        for (onto, expected, conflicts) in [
            ("a\nb\nc\n", "A\nb\nc\n", 0),
            ("A\nb\nc\n", "A\nb\nc\n", 0),
            ("a\nb\nC\n", "A\nb\nC\n", 0),
            ("x\nb\nc\n", "x\nb\nc\n", 1),
        ] {
            let merged = apply_edits(&from, &to, &tree(onto)).unwrap();
            assert_eq!(merged.tree.get("f").unwrap().text(), Some(expected));
            assert_eq!(merged.conflicts.len(), conflicts, "{onto:?}");
        }
    }
}
