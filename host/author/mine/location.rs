//! Finds the lines of a change in which its defect lies, from the lines that the fix mends.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use super::code::{Code, IMPORT, names};
use crate::check::file_kinds::is_source;
use crate::corpus::TreePath;
use crate::corpus::patch::{Change, changes, split};
use crate::corpus::tree::{Entry, Tree};

/// A diff shows this many lines around each edit.
const CONTEXT: usize = 3;
/// A line that is at least this like one that the change removes is an edit of it, and not new.
const MIN_LIKENESS: f64 = 0.7;
/// So is a line with this many names or more, if a removed line has them all.
const MIN_SHARED_NAMES: usize = 3;
/// Lines count as new code only if more than this many are new for each old one.
const NEW_PER_OLD: usize = 3;
/// Inserted code, such as a guard, is taken to protect this many statements after it.
const GUARDED: usize = 3;

/// One edit of a source file.
#[derive(Debug, Clone)]
pub struct Edit {
    pub path: TreePath,
    /// The lines before and after it, counted from 0.
    pub lines: Change,
}

impl Edit {
    /// The statements that it takes out of the tree before it.
    pub fn removed<'a>(&self, before: &'a Tree) -> Vec<&'a str> {
        Code::of(before, &self.path).statements(self.lines.old.clone())
    }

    /// The statements that it puts into the tree after it.
    pub fn added<'a>(&self, after: &'a Tree) -> Vec<&'a str> {
        Code::of(after, &self.path).statements(self.lines.new.clone())
    }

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

    /// Whether the two share a line, or one is a removal at the edge of the other.
    pub fn meets(&self, other: &Self) -> bool {
        self.path == other.path && shared(&self.lines, &other.lines).is_some()
    }

    /// The statements on these lines, or on both sides of a removal.
    pub fn statements<'a>(&self, candidate: &'a Tree) -> Vec<&'a str> {
        let [first, last] = self.span(candidate).map(|line| line as usize);
        Code::of(candidate, &self.path).statements(first - 1..last)
    }

    pub fn is_import(&self, candidate: &Tree) -> bool {
        let lines = self.statements(candidate);
        !lines.is_empty() && lines.iter().all(|line| IMPORT.is_match(line))
    }

    /// The same place, without comments and blank lines at its ends.
    pub fn trimmed(self, candidate: &Tree) -> Self {
        let trimmed = Code::of(candidate, &self.path).trim(self.lines.clone());
        let lines = trimmed.unwrap_or(self.lines);
        Self { lines, ..self }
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

/// The edits of source files that do more than change comments or docstrings.
pub fn source_edits(before: &Tree, after: &Tree) -> Vec<Edit> {
    let mut edits = Vec::new();
    let paths = before.differences(after).into_iter();
    for path in paths.filter(|path| is_source(path)) {
        let [old, new] = [before, after].map(|tree| Code::of(tree, path));
        for lines in changes(&lines_of(before, path), &lines_of(after, path)) {
            if old.trim(lines.old.clone()).is_some() || new.trim(lines.new.clone()).is_some() {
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

/// The lines that two ranges share. An empty range, which stands for a removal, is shared if it
/// lies within the other or at its edge.
fn shared(one: &Range<usize>, other: &Range<usize>) -> Option<Range<usize>> {
    let (start, end) = (one.start.max(other.start), one.end.min(other.end));
    (start < end || (start == end && (one.is_empty() || other.is_empty()))).then_some(start..end)
}

/// The lines of the candidate that an edit of a fix is about: those that it rewrites, or else those
/// around what it inserts. A new definition or import is about none.
fn mended_lines(candidate: &Tree, fixed: &Tree, edit: &Edit) -> Option<Range<usize>> {
    let old = Code::of(candidate, &edit.path);
    if let Some(rewritten) = old.trim(edit.lines.old.clone()) {
        return Some(rewritten);
    }
    let new = Code::of(fixed, &edit.path);
    let depth = new.indent(new.trim(edit.lines.new.clone())?.start);
    let Range { start, end } = edit.lines.old;
    let above = old.trim(0..start).map_or(start, |lines| lines.end - 1);
    let below = old.positions(end..usize::MAX);
    let below = below.take_while(|at| old.indent(*at) >= depth);
    let end = below.take(GUARDED).last().map_or(end, |at| at + 1);
    (depth > 0).then_some(above..end)
}

/// The lines of the change that the fix mends. If there are none, those that lie so near to an edit
/// of the fix that the diff shows both. Rewritten lines come first, and then the longest.
pub fn mended_places(base: &Tree, candidate: &Tree, fixed: &Tree) -> Vec<Place> {
    let change = source_edits(base, candidate);
    let fix = source_edits(candidate, fixed);
    let exact = |edit: &Edit| mended_lines(candidate, fixed, edit);
    let near = |edit: &Edit| {
        let Range { start, end } = edit.lines.old;
        Some(start.saturating_sub(CONTEXT)..end + CONTEXT)
    };
    let places = places_within(candidate, &change, &fix, exact);
    match places.is_empty() {
        true => places_within(candidate, &change, &fix, near),
        false => places,
    }
}

/// The parts of the `change` that lie within the `reach` of an edit of the `fix`.
fn places_within(
    candidate: &Tree,
    change: &[Edit],
    fix: &[Edit],
    reach: impl Fn(&Edit) -> Option<Range<usize>>,
) -> Vec<Place> {
    let mut places: Vec<(Place, bool)> = Vec::new();
    for mended in fix {
        let Some(reach) = reach(mended) else { continue };
        let code = Code::of(candidate, &mended.path);
        let is_rewritten = code.trim(mended.lines.old.clone()).is_some();
        for added in change.iter().filter(|added| added.path == mended.path) {
            let lines = shared(&added.lines.new, &reach);
            // What only removes statements has none to trim to.
            let lines = match code.trim(added.lines.new.clone()) {
                Some(_) => lines.and_then(|lines| code.trim(lines)),
                None => lines,
            };
            let Some(lines) = lines else { continue };
            match places.last_mut() {
                Some((last, was_rewritten))
                    if last.path == added.path && lines.start <= last.lines.end + CONTEXT =>
                {
                    last.lines = last.lines.start.min(lines.start)..last.lines.end.max(lines.end);
                    *was_rewritten |= is_rewritten;
                }
                _ => {
                    let path = added.path.clone();
                    places.push((Place { path, lines }, is_rewritten));
                }
            }
        }
    }
    // A fix drops an import along with the faulty code that needed it.
    if !places.iter().all(|(place, _)| place.is_import(candidate)) {
        places.retain(|(place, _)| !place.is_import(candidate));
    }
    places.sort_by_key(|(place, is_rewritten)| Reverse((*is_rewritten, place.lines.len())));
    places.into_iter().map(|(place, _)| place).collect()
}

/// Whether the change wrote these lines, and did not just move, rename, reformat or shorten older ones.
pub fn is_new_code(base: &Tree, candidate: &Tree, places: &[Place]) -> bool {
    let edits = source_edits(base, candidate);
    let removed = Vec::from_iter(edits.iter().flat_map(|edit| edit.removed(base)));
    let joined: String = removed.concat().split_whitespace().collect();
    let is_old = |line: &str| {
        let squeezed: String = line.split_whitespace().collect();
        let is_like = |old: &&str| strsim::normalized_levenshtein(old, line) >= MIN_LIKENESS;
        let own = BTreeSet::from_iter(names(line));
        let is_part_of = |old: &&str| own.is_subset(&names(old).collect());
        joined.contains(squeezed.trim_end_matches(','))
            || removed.iter().any(is_like)
            || (own.len() >= MIN_SHARED_NAMES && removed.iter().any(is_part_of))
    };
    let written = places.iter().filter(|place| !place.lines.is_empty());
    let lines = written.flat_map(|place| place.statements(candidate));
    let (old, new): (Vec<&str>, Vec<&str>) = lines.partition(|line| is_old(line));
    new.len() > NEW_PER_OLD * old.len()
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
    fn a_guard_points_at_what_it_protects_and_a_docstring_or_import_at_nothing() {
        let state = |top: &str, text: &str, guard: &str| {
            format!(
                "{top}def f(n):\n    \"\"\"A.\n    {text}\n    \"\"\"\n{FILLER}\
                 def g(n):\n    a = 1\n{guard}    # why\n    return a / n\nlast = 1\n"
            )
        };
        let fixed = state("import os\n", "More.", "    if not n: return 0\n");
        let spans = locate(["", &state("", "Text.", ""), &fixed]).0;
        assert_eq!(spans, [[11, 13]]);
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

    #[test]
    fn a_shortened_line_is_not_new() {
        let old = "if has(page, size) and version != LAST_WITHOUT_SIZES:\n";
        let states = [old, "if has(page, size):\n", "if get(page, size):\n"];
        assert_eq!(locate(states), (vec![[1, 1]], false));
    }

    #[test]
    fn an_import_that_the_fix_drops_with_the_faulty_code_is_no_place() {
        let [added, fixed] = [("import trim\n", "trim(a)"), ("", "a[1:]")]
            .map(|(import, value)| format!("{import}{FILLER}f({value})\n"));
        assert_eq!(locate([FILLER, &added, &fixed]).0, [[7, 7]]);
    }
}
