//! Finds the lines of a change in which its defect lies, from the lines that the fix mends.

use std::ops::Range;

use crate::check::file_kinds::{is_source, is_statement};
use crate::corpus::TreePath;
use crate::corpus::patch::{Change, changes, split};
use crate::corpus::tree::{Entry, Tree};

/// A diff shows this many lines around each edit.
const CONTEXT: usize = 3;
/// A line that is at least this like one that the change removes is an edit of it, and not new.
const MIN_LIKENESS: f64 = 0.7;

/// One edit of a source file.
#[derive(Debug, Clone)]
pub struct Edit {
    pub path: TreePath,
    /// The lines before and after it, counted from 0.
    pub lines: Change,
}

impl Edit {
    /// Whether `part` lies within this edit.
    pub fn holds(&self, part: &Self) -> bool {
        let (own, inner) = (&self.lines.new, &part.lines.new);
        self.path == part.path && own.start <= inner.start && inner.end <= own.end
    }
}

/// Makes one edit of those in a file that have at most `gap` lines between them.
pub fn joined(edits: &[Edit], gap: usize) -> Vec<Edit> {
    let mut all: Vec<Edit> = Vec::new();
    for edit in edits {
        match all.last_mut() {
            Some(Edit { path, lines })
                if *path == edit.path && edit.lines.new.start - lines.new.end <= gap =>
            {
                lines.old.end = edit.lines.old.end;
                lines.new.end = edit.lines.new.end;
            }
            _ => all.push(edit.clone()),
        }
    }
    all
}

/// Lines of the candidate.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub path: TreePath,
    /// Counted from 0. It is empty where the change only removes lines.
    pub lines: Range<usize>,
}

impl Place {
    /// The lines that an edit leaves.
    pub fn of(edit: &Edit) -> Self {
        Self {
            path: edit.path.clone(),
            lines: edit.lines.new.clone(),
        }
    }

    /// The first and last line, counted from 1. A removal has the lines on both sides of it.
    pub fn span(&self, candidate: &Tree) -> [u32; 2] {
        let length = lines_of(candidate, &self.path).len().max(1);
        let Range { start, end } = self.lines;
        let span = match self.lines.is_empty() {
            true => [start, start + 1],
            false => [start + 1, end],
        };
        span.map(|line| line.clamp(1, length) as u32)
    }
}

pub fn lines_of<'a>(tree: &'a Tree, path: &str) -> Vec<&'a [u8]> {
    let entry = tree.get(path);
    entry.map(|entry| split(entry.bytes())).unwrap_or_default()
}

fn statements<'a>(lines: &[&'a [u8]]) -> Vec<&'a str> {
    let texts = lines.iter().filter_map(|line| str::from_utf8(line).ok());
    texts
        .map(str::trim)
        .filter(|line| is_statement(line))
        .collect()
}

/// The edits of source files that do more than change comments or spacing within a line.
pub fn source_edits(before: &Tree, after: &Tree) -> Vec<Edit> {
    let mut edits = Vec::new();
    let paths = before.differences(after).into_iter();
    for path in paths.filter(|path| is_source(path)) {
        let [old, new] = [before, after].map(|tree| lines_of(tree, path));
        for lines in changes(&old, &new) {
            let sides = [&old[lines.old.clone()], &new[lines.new.clone()]];
            if sides.iter().any(|side| !statements(side).is_empty()) {
                let path = path.clone();
                edits.push(Edit { path, lines });
            }
        }
    }
    edits
}

/// How many lines a diff between the trees adds and removes, in all files.
pub fn changed_lines(before: &Tree, after: &Tree) -> usize {
    let size = |path: &TreePath| -> usize {
        let found = changes(&lines_of(before, path), &lines_of(after, path));
        found.iter().map(|c| c.old.len() + c.new.len()).sum()
    };
    before.differences(after).into_iter().map(size).sum()
}

/// The lines of the change that the fix edits. If there are none, those that lie so near to an edit
/// of the fix that the diff shows both. The longest come first.
pub fn mended_places(base: &Tree, candidate: &Tree, fixed: &Tree) -> Vec<Place> {
    let change = source_edits(base, candidate);
    let fix = source_edits(candidate, fixed);
    for reach in [0, CONTEXT] {
        let mut places: Vec<Place> = Vec::new();
        for (added, mended) in change.iter().flat_map(|a| fix.iter().map(move |m| (a, m))) {
            let (new, old) = (&added.lines.new, &mended.lines.old);
            // An insertion mends the lines on both sides of it.
            let reach = reach.max(usize::from(old.is_empty()));
            let start = new.start.max(old.start.saturating_sub(reach));
            let end = new.end.min(old.end + reach);
            if added.path != mended.path || start > end || (start == end && !new.is_empty()) {
                continue;
            }
            let text = &lines_of(candidate, &added.path)[start..end];
            if !text.is_empty() && statements(text).is_empty() && reach < CONTEXT {
                continue;
            }
            match places.last_mut() {
                Some(last) if last.path == added.path && start <= last.lines.end + CONTEXT => {
                    last.lines.end = last.lines.end.max(end);
                }
                _ => places.push(Place {
                    path: added.path.clone(),
                    lines: start..end,
                }),
            }
        }
        if !places.is_empty() {
            places.sort_by_key(|place| std::cmp::Reverse(place.lines.len()));
            return places;
        }
    }
    Vec::new()
}

/// Whether the change wrote these lines, and did not just move, rename or reformat older ones.
pub fn is_new_code(base: &Tree, candidate: &Tree, places: &[Place]) -> bool {
    let mut removed = Vec::new();
    for edit in source_edits(base, candidate) {
        removed.extend(statements(&lines_of(base, &edit.path)[edit.lines.old]));
    }
    let joined: String = removed.concat().split_whitespace().collect();
    let is_old = |line: &str| {
        let squeezed: String = line.split_whitespace().collect();
        let is_like = |old: &&str| strsim::normalized_levenshtein(old, line) >= MIN_LIKENESS;
        joined.contains(squeezed.trim_end_matches(',')) || removed.iter().any(is_like)
    };
    let lines = places
        .iter()
        .flat_map(|place| statements(&lines_of(candidate, &place.path)[place.lines.clone()]));
    let (old, new): (Vec<&str>, Vec<&str>) = lines.partition(|line| is_old(line));
    new.len() > old.len()
}

/// The candidate with one edit of the change undone.
pub fn undone(base: &Tree, candidate: &Tree, edit: &Edit) -> Option<Tree> {
    let [old, new] = [base, candidate].map(|tree| lines_of(tree, &edit.path));
    let Change { old: was, new: is } = edit.lines.clone();
    let text = [&new[..is.start], &old[was], &new[is.end..]]
        .concat()
        .concat();
    let mode = candidate.get(&edit.path)?.mode();
    let mut tree = candidate.clone();
    let entry = Entry::new(mode, text);
    tree.insert(edit.path.clone(), entry).ok()?;
    Some(tree)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILLER: &str = "a = 1\nb = 2\nc = 3\nd = 4\ne = 5\n";

    /// The spans of the defect, and whether it is in new code.
    fn locate(states: [&str; 3]) -> (Vec<[u32; 2]>, bool) {
        let [base, candidate, fixed] = states.map(|text| Tree::of(&[("a.py", text)]));
        let places = mended_places(&base, &candidate, &fixed);
        let spans = places.iter().map(|place| place.span(&candidate));
        (spans.collect(), is_new_code(&base, &candidate, &places))
    }

    #[test]
    fn the_defect_is_where_the_change_and_the_fix_meet() {
        let added = format!("{FILLER}def cap(n):\n    return n\n");
        let fixed = format!("{FILLER}def cap(n):\n    return min(n, 9)\n");
        assert_eq!(locate([FILLER, &added, &fixed]), (vec![[7, 7]], true));
        let removal = ["x()\ncheck()\ny()\n", "x()\ny()\n", "x()\ncheck()\ny()\n"];
        assert_eq!(locate(removal), (vec![[1, 2]], false));
    }

    #[test]
    fn a_change_far_from_the_fix_or_only_of_comments_has_no_place() {
        let state = |top: &str, end: &str| format!("{top}\n{FILLER}{end}\n");
        let far = [
            state("v = 1", "f()"),
            state("v = 2", "f()"),
            state("v = 2", "g()"),
        ];
        assert!(locate(far.each_ref().map(String::as_str)).0.is_empty());
        assert!(
            locate(["f()\n", "f()\n# note\n", "g()\n# note\n"])
                .0
                .is_empty()
        );
    }

    #[test]
    fn near_edits_are_undone_together() {
        let state = |a: u8, b: u8, c: u8| {
            Tree::of(&[("a.py", &*format!("f({a})\nx()\ng({b})\n{FILLER}h({c})\n"))])
        };
        let (base, candidate) = (state(1, 1, 1), state(2, 2, 2));
        let edits = source_edits(&base, &candidate);
        let undo = |gap| undone(&base, &candidate, &joined(&edits, gap)[0]);
        assert!(undo(3) == Some(state(1, 1, 2)) && undo(usize::MAX) == Some(base.clone()));
    }

    #[test]
    fn moved_or_renamed_code_is_not_new() {
        let old = "def limit(size):\n    return size * factor\n";
        let renamed = "def limit(count):\n    return count * factor\n";
        let fixed = "def limit(count):\n    return min(count * factor, 9)\n";
        assert_eq!(locate([old, renamed, fixed]), (vec![[2, 2]], false));
    }
}
