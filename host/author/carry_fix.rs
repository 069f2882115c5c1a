//! Carries a fix back to an older tree, without the commits in between.
//!
//! Each file is merged three ways. Where that conflicts, or the code has moved, each of the fix's
//! edits is placed by the lines that it replaces. What finds no place is left out, and the tests
//! then say whether the rest is enough.

use std::ops::Range;

use super::merge::{Merged, apply_edits};
use crate::base::error::InputError;
use crate::base::text::list_first_few;
use crate::check::file_kinds::{is_code, is_prose, is_source, is_statement};
use crate::corpus::TreePath;
use crate::corpus::patch::{Change, changes, merge, split};
use crate::corpus::tree::{Entry, Tree};

/// How many lines on each side of an edit help to place it.
const CONTEXT: usize = 4;
/// Lines with fewer bytes than this in all are too common to be looked for in other files.
const MIN_MOVED_BYTES: usize = 20;
/// An older line stands for one that the fix edits only if it is at least this like it.
const MIN_LIKENESS: f64 = 0.6;

/// An older tree with a fix applied.
pub struct CarriedFix {
    pub tree: Tree,
    /// The files, other than prose, with edits that found no place.
    pub left_out: Vec<TreePath>,
}

impl CarriedFix {
    /// Whether any of the fix that could bear on a test reached `onto`.
    pub fn edits_more_than_prose(&self, onto: &Tree) -> bool {
        let edited = onto.differences(&self.tree);
        edited.iter().any(|path| !is_prose(path))
    }

    /// The fixed tree. It is an error if nothing that matters reached `onto`.
    pub fn require_edit(self, onto: &Tree) -> Result<Tree, InputError> {
        if self.left_out.is_empty() && self.tree == *onto {
            return Err(InputError::new("the fix changes nothing but tests"));
        }
        if self.left_out.is_empty() || self.edits_more_than_prose(onto) {
            return Ok(self.tree);
        }
        let paths = list_first_few(self.left_out);
        let error = InputError::new(format!("the fix does not apply to the change, in {paths}"));
        Err(error.hint(
            "`--change auto` finds the change; or commit a fix on top of this one, and give that as --fix",
        ))
    }
}

/// Applies the edits that lead from `before` to `after` on top of `onto`.
pub fn carry_fix(before: &Tree, after: &Tree, onto: &Tree) -> Result<CarriedFix, InputError> {
    let Merged {
        mut tree,
        conflicts,
    } = apply_edits(before, after, onto)?;
    let mut left_out = Vec::new();
    for path in conflicts.into_iter().filter(|path| !is_prose(path)) {
        let texts = [before, after].map(|tree| tree.get(&path).and_then(Entry::text));
        let is_whole = match texts {
            [Some(old), Some(new)] if is_code(&path) => {
                let [old, new] = [old, new].map(lines);
                let edits = changes(&bytes(&old), &bytes(&new));
                let place = |edit: &&Change| !apply(&mut tree, before, &path, &old, &new, edit);
                edits.iter().filter(place).count() == 0
            }
            _ => false,
        };
        if !is_whole {
            left_out.push(path);
        }
    }
    Ok(CarriedFix { tree, left_out })
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

fn bytes<'a>(lines: &[&'a str]) -> Vec<&'a [u8]> {
    lines.iter().map(|line| line.as_bytes()).collect()
}

/// Applies one edit of the file at `path`, there or where its code was before it moved. Returns
/// whether it found a place.
fn apply(
    tree: &mut Tree,
    before: &Tree,
    path: &TreePath,
    old: &[&str],
    new: &[&str],
    edit: &Change,
) -> bool {
    let edit = Edit {
        old,
        range: edit.old.clone(),
        added: &new[edit.new.clone()],
    };
    let in_file = |path: &TreePath, moved: bool| {
        let entry = tree.get(path)?;
        let text = edit.applied_to(&lines(entry.text()?), moved)?;
        Some((path.clone(), Entry::new(entry.mode(), text)))
    };
    let extension = path.rsplit('.').next();
    let placed = in_file(path, false).or_else(|| {
        // A file that is the same in both trees did not give its code away.
        let others = tree.paths().filter(|other| {
            let is_alike = is_source(other) && other.rsplit('.').next() == extension;
            is_alike && *other != path && tree.get(other) != before.get(other)
        });
        only(others.filter_map(|other| in_file(other, true)))
    });
    placed.is_some_and(|(path, entry)| tree.insert(path, entry).is_ok())
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

/// One edit of a fix.
struct Edit<'a> {
    /// All the lines of the file before the fix.
    old: &'a [&'a str],
    /// Those that the edit replaces.
    range: Range<usize>,
    added: &'a [&'a str],
}

impl Edit<'_> {
    /// The text of `target` with this edit, if one place fits it best. In a file that the code may
    /// have `moved` from, more must match.
    fn applied_to(&self, target: &[&str], moved: bool) -> Option<String> {
        let removed = &self.old[self.range.clone()];
        let starts = 0..(target.len() + 1).checked_sub(removed.len())?;
        let scored = starts.filter_map(|start| Some((self.fit(target, start, moved)?, start)));
        let scored: Vec<_> = scored.collect();
        let best = scored.iter().map(|(score, _)| *score).max()?;
        let tied = scored.into_iter().filter(|(score, _)| *score == best);
        let tied = Vec::from_iter(tied.map(|(_, start)| start));
        let is_likest =
            |start: &&usize| tied.len() == 1 || self.has_like_neighbours(target, **start);
        let start = *only(tied.iter().filter(is_likest))?;
        let found = &target[start..start + removed.len()];
        let is_same = found.iter().zip(removed).all(|(a, b)| a.trim() == b.trim());
        let replacement = match is_same {
            true => self.reindented(target, start),
            false => merge_words(&removed.concat(), &found.concat(), &self.added.concat())?,
        };
        let rest = target[start + removed.len()..].concat();
        Some(target[..start].concat() + &replacement + &rest)
    }

    /// Whether the nearest statements above and below a line of the target are like the edit's own.
    fn has_like_neighbours(&self, target: &[&str], start: usize) -> bool {
        let own = neighbours(self.old, self.range.clone());
        let found = neighbours(target, start..start + self.range.len());
        let mut pairs = own.into_iter().zip(found);
        pairs.all(|(a, b)| strsim::normalized_levenshtein(a, b) >= MIN_LIKENESS)
    }

    /// How well the edit fits at a line of the target: whether the replaced lines are the same, and
    /// how many bytes around them are. `None` if that is too little to go by.
    fn fit(&self, target: &[&str], start: usize, moved: bool) -> Option<(bool, usize)> {
        let removed = &self.old[self.range.clone()];
        let end = start + removed.len();
        let above = self.old[..self.range.start].iter().rev();
        let below = self.old[self.range.end..].iter();
        let around = same_bytes(above, target[..start].iter().rev())
            + same_bytes(below, target[end..].iter());
        let pairs = || removed.iter().zip(&target[start..end]);
        if pairs().all(|(a, b)| a.trim() == b.trim()) {
            let own: usize = removed.iter().copied().map(telling_bytes).sum();
            let needed = if moved { MIN_MOVED_BYTES } else { 1 };
            return (own + around >= needed).then_some((true, around));
        }
        let is_like = |(a, b): (&&str, &&str)| {
            strsim::normalized_levenshtein(a.trim(), b.trim()) >= MIN_LIKENESS
        };
        (around > 0 && !moved && pairs().all(is_like)).then_some((false, around))
    }

    /// The added lines, indented as the target is.
    fn reindented(&self, target: &[&str], start: usize) -> String {
        let pairs = self.old[self.range.start..].iter().zip(&target[start..]);
        let above = self.old[..self.range.start].iter().rev();
        let above = above.zip(target[..start].iter().rev());
        let mut pairs = pairs.take(CONTEXT).chain(above.take(CONTEXT));
        let same = pairs.find(|(a, b)| a.trim() == b.trim() && is_statement(a));
        let (from, to) = same.map_or(("", ""), |(a, b)| (indent(a), indent(b)));
        let shared = from.bytes().zip(to.bytes()).take_while(|(a, b)| a == b);
        let shared = shared.count();
        let shift = |line: &&str| match line.strip_prefix(&from[shared..]) {
            Some(rest) if !line.trim().is_empty() => format!("{}{rest}", &to[shared..]),
            _ => (*line).to_owned(),
        };
        self.added.iter().map(shift).collect()
    }
}

/// The nearest statements above and below some lines.
fn neighbours<'a>(lines: &[&'a str], range: Range<usize>) -> [&'a str; 2] {
    let above = lines[..range.start].iter().rfind(|line| is_statement(line));
    let below = lines[range.end..].iter().find(|line| is_statement(line));
    [above, below].map(|line| line.map_or("", |line| line.trim()))
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn telling_bytes(line: &str) -> usize {
    if is_statement(line) {
        line.trim().len()
    } else {
        0
    }
}

/// The size of the first few lines that two texts share.
fn same_bytes<'a>(
    one: impl Iterator<Item = &'a &'a str>,
    other: impl Iterator<Item = &'a &'a str>,
) -> usize {
    let pairs = one.zip(other).take(CONTEXT);
    let same = pairs.take_while(|(a, b)| a.trim() == b.trim());
    same.map(|(line, _)| telling_bytes(line)).sum()
}

/// A three-way merge in which each word and each other character counts as a line.
fn merge_words(original: &str, ours: &str, theirs: &str) -> Option<String> {
    let [original, ours, theirs] = [original, ours, theirs].map(|text| {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let mut tokens = String::new();
        let mut characters = text.chars().peekable();
        while let Some(c) = characters.next() {
            tokens.push(if c == '\n' { '\0' } else { c });
            if !(is_word(c) && characters.peek().copied().is_some_and(is_word)) {
                tokens.push('\n');
            }
        }
        tokens
    });
    let merged = merge(original.as_bytes(), ours.as_bytes(), theirs.as_bytes())?;
    let tokens = split(&merged)
        .into_iter()
        .map(|line| &line[..line.len() - 1]);
    let text = String::from_utf8(tokens.flatten().copied().collect()).ok()?;
    Some(text.replace('\0', "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEFORE: &str = "def cap(size):\n    log(size)\n    return limit(size, MOST)\n";
    const AFTER: &str = "def cap(size):\n    log(size)\n    return limit(size, MOST - 1)\n";

    fn carry(older: &[(&str, &str)]) -> CarriedFix {
        let before = Tree::of(&[("a.py", BEFORE), ("CHANGES", "2\n"), ("x.cfg", "2\n")]);
        let after = Tree::of(&[("a.py", AFTER), ("CHANGES", "3\n"), ("x.cfg", "3\n")]);
        let onto = Tree::of(&[&[("CHANGES", "1\n"), ("x.cfg", "1\n")], older].concat());
        carry_fix(&before, &after, &onto).unwrap()
    }

    #[test]
    fn an_edit_follows_its_lines_and_no_other_file_blocks_it() {
        for (path, older) in [
            ("a.py", "def cap(size):\n    return limit(size, MOST)\n"),
            (
                "a.py",
                "if x:\n    def cap(size):\n        return limit(size, MOST)\n",
            ),
            (
                "a.py",
                "def cap(size):\n    log(size)\n    return bound(size, MOST)\n",
            ),
            ("old/b.py", BEFORE),
        ] {
            let CarriedFix { tree, left_out } = carry(&[(path, older)]);
            let expected = older.replace("MOST", "MOST - 1");
            assert_eq!(tree.get(path).unwrap().text(), Some(&*expected));
            assert_eq!(tree.get("CHANGES").unwrap().text(), Some("1\n"));
            assert_eq!(left_out, [TreePath::new("x.cfg").unwrap()]);
        }
    }

    #[test]
    fn of_two_places_an_edit_takes_the_one_whose_neighbours_are_like_its_own() {
        let older = "a()\nreturn limit(size, MOST)\nlog(sizes)\nreturn limit(size, MOST)\n";
        let tree = carry(&[("a.py", older)]).tree;
        let text = tree.get("a.py").unwrap().text().unwrap();
        assert!(text.ends_with("MOST)\nlog(sizes)\nreturn limit(size, MOST - 1)\n"));
    }

    #[test]
    fn an_edit_with_no_place_or_two_is_left_out() {
        let twice = "a()\nreturn limit(size, MOST)\nb()\nreturn limit(size, MOST)\n";
        for older in ["def cap(size):\n    pass\n", twice] {
            let carried = carry(&[("a.py", older)]);
            assert_eq!(carried.tree.get("a.py").unwrap().text(), Some(older));
            assert_eq!(carried.left_out[0].as_str(), "a.py");
        }
    }
}
