//! Finds lines of the fix in the payload.

use std::borrow::Cow;
use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;

use super::texts::Text;
use super::{Finding, Subject};
use crate::base::text::head;
use crate::check::file_kinds::is_changelog;
use crate::corpus::States;
use crate::corpus::patch::Side;
use crate::corpus::tree::Tree;

/// A line that is shorter than this, whitespace aside, is too common to mean anything.
const MIN_LINE_BYTES: usize = 14;

/// A line that a fix adds.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct AddedLine {
    squeezed: String,
    original: String,
}

/// Reports at most one line of the fix that the payload has and `base/` lacks.
///
/// Such a line leaks if it is in prose or a comment. In code, the change may rightly have a line
/// that the fix repeats elsewhere, so there it leaks only if one text has all such lines.
pub fn search(subject: &Subject, texts: &[Text]) -> Option<Finding> {
    let added = added_lines(&subject.states);
    if added.is_empty() {
        return None;
    }
    let finder = AhoCorasick::new(added.iter().map(|line| &line.squeezed)).ok()?;
    // Each line is known by its index in `added`.
    let lines_in = |text: &str| -> BTreeSet<usize> {
        let text = squeeze(text);
        let matches = finder.find_overlapping_iter(&text);
        matches.map(|found| found.pattern().as_usize()).collect()
    };
    let base_files = subject.case.base.iter().flat_map(Tree::iter);
    let in_base: BTreeSet<usize> = base_files
        .filter_map(|(_, entry)| entry.load_text())
        .flat_map(|text| lines_in(&text))
        .collect();
    let new_lines_in = |text: &str| &lines_in(text) - &in_base;

    let mut leak_in_code = None;
    for text in texts {
        let content = text.content();
        let found = new_lines_in(&content).len();
        if found == 0 {
            continue;
        }
        for (number, line) in (1..).zip(content.lines()) {
            let Some(index) = new_lines_in(line).pop_first() else {
                continue;
            };
            let shown = head(added[index].original.trim(), 120);
            let what = format!("a line of the fix that base/ lacks, `{shown}`,");
            let leak = text.leak(number, &what);
            if !text.is_code || is_in_comment(line, &added[index].squeezed) {
                return Some(leak);
            }
            if leak_in_code.is_none() && found == added.len() - in_base.len() {
                leak_in_code = Some(leak.warning_unless(found > 1));
            }
        }
    }
    leak_in_code
}

/// The distinct lines that the fixes add, except those that are short or merely moved.
fn added_lines(states: &States) -> Vec<AddedLine> {
    let removed = squeeze(&fix_lines(states, Side::Old).concat());
    let mut added: Vec<AddedLine> = fix_lines(states, Side::New)
        .into_iter()
        .map(|line| AddedLine {
            squeezed: squeeze(&line),
            original: line.into_owned(),
        })
        .filter(|line| line.squeezed.len() >= MIN_LINE_BYTES && !removed.contains(&line.squeezed))
        .collect();
    added.sort();
    added.dedup_by(|a, b| a.squeezed == b.squeezed);
    added
}

/// The lines on one side of the case's fix, and of each root cause's own fix. A changelog's
/// entry is left out: it often repeats the goal, and is no part of the answer.
fn fix_lines(states: &States, side: Side) -> Vec<Cow<'_, str>> {
    let fixes = states.fixed.iter().chain(states.partly_fixed.values());
    fixes
        .flat_map(|fix| &fix.patch.files)
        .filter(|file| !is_changelog(file.path()))
        .flat_map(|file| file.marked_lines())
        .flatten()
        .filter(|line| line.side == side)
        .map(|line| String::from_utf8_lossy(line.text))
        .collect()
}

/// Whether a comment starts before `squeezed_code` on this line of a file or a diff.
fn is_in_comment(line: &str, squeezed_code: &str) -> bool {
    let line = squeeze(line.trim_start_matches(['+', '-', ' ', '\t']));
    let before = line.split(squeezed_code).next().unwrap_or_default();
    before.starts_with('*') || ["#", "//", "/*"].iter().any(|mark| before.contains(mark))
}

/// The text in lower case and without whitespace.
fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<String>().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::is_in_comment;

    #[test]
    fn only_a_comment_that_starts_before_the_code_holds_it() {
        for (line, expected) in [
            ("+    # was: return MIN(n, 10)", true),
            ("  * return min(n, 10)", true),
            ("f(); // return min(n, 10)", true),
            ("+    return min(n, 10)  # capped", false),
        ] {
            assert_eq!(is_in_comment(line, "returnmin(n,10)"), expected, "{line}");
        }
    }
}
