//! Tells the code that a change wrote from the code that it only moved, renamed or laid out anew,
//! and says which of the two a fix mends.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use super::tokens::{Line, is_name, joined, words};
use crate::check::file_kinds::is_prose;
use crate::corpus::TreePath;
use crate::corpus::patch::{Change, changes, split};
use crate::corpus::tree::{Entry, Tree};

/// How many tokens on each side of an edit must match too, for it to count as the same place.
const CONTEXT_TOKENS: usize = 2;
/// A line with fewer tokens is too common to show that a fix restores it.
const MIN_RESTORED_TOKENS: usize = 4;
/// A line that shares this many tenths of its tokens with a removed one is that line, edited.
const SIMILAR_TENTHS: usize = 6;
/// Stands for a name that only one side of the change uses, and so may have been renamed.
const RENAMED: &str = "_";

/// The lines that a change adds and removes, in all of its files.
#[derive(Default)]
pub struct AddedCode {
    /// By file and index, each added line, and whether it replaces no code.
    added: BTreeMap<TreePath, BTreeMap<usize, (Line, bool)>>,
    removed: Vec<Line>,
    /// The names that both the added and the removed lines use.
    kept_names: HashSet<String>,
    /// The words of the changed files, before the change.
    old_words: HashSet<String>,
    added_text: String,
    removed_text: String,
    /// `removed_text`, with [`RENAMED`] for each name that is not kept.
    removed_shape: String,
}

/// A fix's edits, sorted by whose code they mend.
#[derive(Default)]
pub struct FixEdits {
    /// The files in which it mends what the change wrote.
    pub mended_files: BTreeSet<TreePath>,
    /// Whether some of that replaced nothing, as the code of a new feature does.
    pub mends_insertion: bool,
    /// The candidate with only its other edits, if any of those is to code.
    pub with_older_code_mended: Option<Tree>,
}

impl AddedCode {
    pub fn between(base: &Tree, candidate: &Tree) -> Self {
        let mut code = Self::default();
        for path in base.differences(candidate) {
            let (old, new) = (lines_of(base, path), lines_of(candidate, path));
            if is_prose(path) {
                continue;
            }
            let old_text = String::from_utf8_lossy(&old.concat()).into_owned();
            code.old_words.extend(words(&old_text).map(str::to_owned));
            let added = code.added.entry(path.clone()).or_default();
            for change in changes(&old, &new) {
                let removed: Vec<Line> = old[change.old].iter().map(|l| Line::new(l)).collect();
                let is_insertion = !removed.iter().any(Line::is_code);
                let lines = change
                    .new
                    .map(|at| (at, (Line::new(new[at]), is_insertion)));
                added.extend(lines);
                code.removed.extend(removed);
            }
        }
        let removed_names: HashSet<&str> = code.removed.iter().flat_map(Line::names).collect();
        let added_names = code.lines().flat_map(Line::names);
        let kept = added_names.filter(|name| removed_names.contains(name));
        code.kept_names = kept.map(str::to_owned).collect();
        let added = code.lines().flat_map(|line| &line.tokens);
        code.added_text = joined(added.map(String::as_str));
        let removed = code.removed.iter().flat_map(|line| line.tokens.clone());
        let removed: Vec<String> = removed.collect();
        code.removed_text = exact(&removed);
        code.removed_shape = code.shape(&removed);
        code
    }

    /// Every line that the change adds.
    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        let files = self.added.values();
        files.flat_map(|lines| lines.values().map(|(line, _)| line))
    }

    /// The files that the change writes, other than prose.
    pub fn paths(&self) -> impl Iterator<Item = &TreePath> {
        self.added.keys()
    }

    /// Whether an added line is no removed line, moved or slightly edited.
    pub fn is_original(&self, line: &Line) -> bool {
        line.is_code()
            && !self.removed_shape.contains(&self.shape(&line.tokens))
            && !self.removed.iter().any(|old| is_similar(old, line))
    }

    /// Sorts the edits that lead from `candidate` to `fixed`.
    pub fn sort_edits(&self, candidate: &Tree, fixed: &Tree) -> FixEdits {
        let mut edits = FixEdits::default();
        let mut older = fixed.clone();
        let mut edits_older_code = false;
        for path in candidate.differences(fixed) {
            if is_prose(path) {
                continue;
            }
            let (old, new) = (lines_of(candidate, path), lines_of(fixed, path));
            let file = FixedFile {
                code: self,
                added: self.added.get(path),
                old: old.iter().map(|line| Line::new(line)).collect(),
                new: new.iter().map(|line| Line::new(line)).collect(),
            };
            let mut text = Vec::new();
            let mut copied = 0;
            let all = changes(&old, &new);
            let reordering = all
                .windows(2)
                .filter(|pair| file.reorders(&pair[0], &pair[1]));
            let reordering = Vec::from_iter(reordering.flatten().map(|edit| &edit.old));
            for change in &all {
                if reordering.contains(&&change.old) || file.mends_change(change) {
                    edits.mended_files.insert(path.clone());
                    edits.mends_insertion |= file.is_in_insertion(change);
                } else {
                    edits_older_code = true;
                    text.extend(old[copied..change.old.start].concat());
                    text.extend(new[change.new.clone()].concat());
                    copied = change.old.end;
                }
            }
            text.extend(old[copied..].concat());
            if edits.mended_files.contains(path)
                && let Some(entry) = candidate.get(path).or(fixed.get(path))
            {
                // If the path does not fit, the fix's own version stays, which errs towards `no`.
                drop(older.insert(path.clone(), Entry::new(entry.mode(), text)));
            }
        }
        edits.with_older_code_mended = edits_older_code.then_some(older);
        edits
    }

    fn shape(&self, tokens: &[String]) -> String {
        joined(tokens.iter().map(|token| {
            let is_renamed = is_name(token) && !self.kept_names.contains(token);
            if is_renamed { RENAMED } else { token }
        }))
    }

    /// Whether most of these lines are ones that the change took out for good.
    fn is_restored_by(&self, lines: &[Line]) -> bool {
        let long = |line: &&Line| line.tokens.len() >= MIN_RESTORED_TOKENS;
        let texts = lines.iter().filter(long).map(|line| exact(&line.tokens));
        let (lost, other): (Vec<_>, Vec<_>) = texts
            .partition(|text| self.removed_text.contains(text) && !self.added_text.contains(text));
        !lost.is_empty() && lost.len() >= other.len()
    }

    /// Whether these lines use a name that the change defined, or provide one that it lacked. Such
    /// a fix supplies what the change left out, which may belong in a file that it never touched.
    fn is_completed_by(&self, lines: &[Line]) -> bool {
        let is_new = |name: &&str| !self.old_words.contains(*name);
        let used: HashSet<&str> = lines.iter().flat_map(Line::names).filter(is_new).collect();
        let provided = lines.iter().flat_map(Line::provided_names);
        let provided: HashSet<&str> = provided.filter(is_new).collect();
        let is_linked = |line: &&Line| {
            line.defined_name().is_some_and(|name| used.contains(name))
                || line.names().any(|name| provided.contains(name))
        };
        !used.is_empty() && self.lines().filter(is_linked).any(|l| self.is_original(l))
    }
}

/// One file of the candidate, before and after the fix.
struct FixedFile<'a> {
    code: &'a AddedCode,
    /// The lines of `old` that the change added.
    added: Option<&'a BTreeMap<usize, (Line, bool)>>,
    old: Vec<Line>,
    new: Vec<Line>,
}

impl FixedFile<'_> {
    fn added_at(&self, index: usize) -> Option<&(Line, bool)> {
        self.added?.get(&index)
    }

    fn mends_change(&self, edit: &Change) -> bool {
        let written = &self.new[edit.new.clone()];
        if self.code.is_restored_by(written)
            || self.code.is_completed_by(written)
            || self.uses_new_parameter(edit)
        {
            return true;
        }
        if self.old[edit.old.clone()].iter().any(Line::is_code) {
            return self.edits_new_tokens(edit);
        }
        let mut neighbours = self.neighbours(edit);
        neighbours.any(|(line, _)| self.code.is_original(line))
    }

    /// Whether two edits move a line past code that the change wrote, and past no other. That code
    /// was then in the wrong place.
    fn reorders(&self, first: &Change, second: &Change) -> bool {
        let moves = |from: &Change, to: &Change| {
            let is_written = |line: &Line| {
                let mut written = self.new[to.new.clone()].iter();
                line.tokens.len() >= MIN_RESTORED_TOKENS && written.any(|l| l.tokens == line.tokens)
            };
            self.old[from.old.clone()].iter().any(is_written)
        };
        let is_new = |at: usize| {
            self.added_at(at)
                .is_some_and(|(l, _)| self.code.is_original(l))
        };
        let mut between = (first.old.end..second.old.start).filter(|at| self.old[*at].is_code());
        (moves(first, second) || moves(second, first))
            && between.clone().any(is_new)
            && between.all(|at| self.added_at(at).is_some())
    }

    /// Whether the fix uses a parameter that the change gave to the function that it edits.
    fn uses_new_parameter(&self, edit: &Change) -> bool {
        let written = &self.new[edit.new.clone()];
        let indent = written.iter().find(|l| l.is_code()).map_or(0, Line::indent);
        let encloses = |line: &Line| line.indent() < indent && line.defined_name().is_some();
        let header = self.old[..edit.old.start].iter().rposition(encloses);
        let Some((header, _)) = header.and_then(|at| self.added_at(at)) else {
            return false;
        };
        let code = self.code;
        let is_used = |name: &str| written.iter().flat_map(Line::names).any(|own| own == name);
        header
            .defined_name()
            .is_some_and(|name| code.old_words.contains(name))
            && !code.removed_shape.contains(&code.shape(&header.tokens))
            && header
                .names()
                .any(|name| !code.old_words.contains(name) && is_used(name))
    }

    fn is_in_insertion(&self, edit: &Change) -> bool {
        let edited = edit.old.clone().filter_map(|at| self.added_at(at));
        let mut lines = edited.chain(self.neighbours(edit));
        lines.any(|(_, is_insertion)| *is_insertion)
    }

    /// The added lines just before and after inserted code, within its block. Code at the top level
    /// has none, since it has nothing to do with the definitions beside it.
    fn neighbours(&self, edit: &Change) -> impl Iterator<Item = &(Line, bool)> {
        let first = self.new[edit.new.clone()].iter().find(|l| l.is_code());
        let indent = first.map_or(0, Line::indent);
        let is_code = |at: &usize| self.old[*at].is_code();
        let before = (0..edit.old.start).rfind(is_code);
        let after = (edit.old.end..self.old.len()).find(is_code);
        let after = after.filter(|at| self.old[*at].indent() >= indent);
        let places = before.into_iter().chain(after).filter(move |_| indent > 0);
        places.filter_map(|at| self.added_at(at))
    }

    /// Whether the fix edits tokens of an added line that did not stand so in a removed one.
    fn edits_new_tokens(&self, edit: &Change) -> bool {
        let mut old = Vec::new();
        let mut spans = Vec::new();
        for at in edit.old.clone() {
            let start = old.len();
            old.extend(self.old[at].tokens.iter().cloned());
            if self.added_at(at).is_some() && self.old[at].is_code() {
                spans.push(start..old.len());
            }
        }
        let written = self.new[edit.new.clone()].iter();
        let new: Vec<String> = written.flat_map(|line| line.tokens.clone()).collect();
        let code = self.code;
        changes(&as_bytes(&old), &as_bytes(&new))
            .iter()
            .any(|edit| {
                let after = exact(&new[widened(&edit.new, &(0..new.len()))]);
                let touches = |span: &&Range<usize>| {
                    let slack = usize::from(edit.old.is_empty());
                    span.start < edit.old.end + slack && edit.old.start < span.end + slack
                };
                spans.iter().filter(touches).any(|span| {
                    let before = &old[widened(&edit.old, span)];
                    let is_undone = !edit.new.is_empty() && code.removed_text.contains(&after);
                    !code.removed_text.contains(&exact(before))
                        && (is_undone || !code.removed_shape.contains(&code.shape(before)))
                })
            })
    }
}

/// A range of tokens with its context, as far as it lies within `bounds`.
fn widened(range: &Range<usize>, bounds: &Range<usize>) -> Range<usize> {
    let start = range.start.saturating_sub(CONTEXT_TOKENS);
    start.max(bounds.start)..(range.end + CONTEXT_TOKENS).min(bounds.end)
}

fn as_bytes(tokens: &[String]) -> Vec<&[u8]> {
    tokens.iter().map(String::as_bytes).collect()
}

fn exact(tokens: &[String]) -> String {
    joined(tokens.iter().map(String::as_str))
}

fn is_similar(a: &Line, b: &Line) -> bool {
    let [a, b] = [a, b].map(|line| HashSet::<&String>::from_iter(&line.tokens));
    let shared: Vec<_> = a.intersection(&b).collect();
    shared.iter().any(|token| is_name(token))
        && shared.len() * 2 * 10 >= (a.len() + b.len()) * SIMILAR_TENTHS
}

fn lines_of<'a>(tree: &'a Tree, path: &str) -> Vec<&'a [u8]> {
    let text = tree.get(path).and_then(Entry::text);
    split(text.unwrap_or_default().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each version is a file `a`, or the files `a` and `b` if it has a `|`.
    fn mends_change(base: &str, candidate: &str, fixed: &str) -> bool {
        let tree = |text: &str| {
            let files: Vec<_> = ["a", "b"].into_iter().zip(text.split('|')).collect();
            Tree::of(&files)
        };
        let code = AddedCode::between(&tree(base), &tree(candidate));
        let edits = code.sort_edits(&tree(candidate), &tree(fixed));
        !edits.mended_files.is_empty()
    }

    const OLD: &str = "def cap(n):\n    total = n + 1\n    return total\n";

    #[test]
    fn code_that_was_moved_renamed_or_reformatted_is_not_new() {
        let guard = "    if n < 0:\n        raise ValueError\n    total";
        for (candidate, from, to) in [
            (format!("|{OLD}"), "+ 1", "- 1"),
            (format!("|{OLD}"), "    total", guard),
            (OLD.replace("cap", "clamp"), "    total", guard),
            (OLD.replace("cap(n)", "cap(n, log)"), "    total", guard),
            (OLD.replace("total", "size"), "+ 1", "- 1"),
            (
                OLD.replace("(n)", "(k)").replace("n +", "k +"),
                "    t",
                "    assert k\n    t",
            ),
            (
                OLD.replace("n + 1", "(\n        n\n        + 1\n    )"),
                "+ 1",
                "- 1",
            ),
            (format!("{OLD}def other(x):\n    return x\n"), "+ 1", "- 1"),
            (format!("VERSION = 2\n{OLD}"), "def", "import os\ndef"),
        ] {
            let fixed = candidate.replacen(from, to, 1);
            assert!(!mends_change(OLD, &candidate, &fixed), "{fixed}");
        }
    }

    #[test]
    fn a_line_that_is_moved_past_new_code_mends_the_change() {
        let (step, guard) = (
            "    at = next(items)\n",
            "    if depth > 9:\n        return later()\n",
        );
        let [base, candidate, fixed] = [[step, ""], [step, guard], [guard, step]]
            .map(|lines| format!("def run():\n{}    use(at)\n", lines.concat()));
        assert!(mends_change(&base, &candidate, &fixed));
        let versioned = |text: &str| format!("VERSION = 2\n{text}");
        assert!(!mends_change(
            &candidate,
            &versioned(&candidate),
            &versioned(&fixed)
        ));
    }

    #[test]
    fn code_that_was_added_altered_or_dropped_is_the_changes() {
        let new = format!("{OLD}def half(x):\n    return os.size(x) / 3\n");
        for (candidate, from, to) in [
            (new.clone(), "/ 3", "/ 2"),
            (
                OLD.replace("(n)", "(n, most)"),
                "    r",
                "    assert most\n    r",
            ),
            (new.clone(), "    return os", "    assert x\n    return os"),
            (new.clone(), "def cap", "import os\ndef cap"),
            (format!("{new}|"), "|", "|EXPORTS = [half]\n"),
            (format!("|{}", OLD.replace("+ 1", "+ 2")), "+ 2", "+ 1"),
            (OLD.replace("n + 1", "m + 1"), "m + 1", "n + 1"),
            (
                OLD.replace("    total = n + 1\n", ""),
                "    r",
                "    total = n + 1\n    r",
            ),
        ] {
            let fixed = candidate.replacen(from, to, 1);
            assert!(mends_change(OLD, &candidate, &fixed), "{fixed}");
        }
    }
}
