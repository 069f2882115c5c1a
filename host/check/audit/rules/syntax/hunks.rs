//! Finds syntax errors in a packet-only case, where only the hunks of each file can be seen.
//!
//! A hunk seldom parses alone. So it is tried without some of the unchanged lines at its ends, which
//! gives its *fragments*, and each fragment is tried inside several *wrappers*, such as a function.

use super::parse::syntax_error;
use crate::base::text::line_at;
use crate::corpus::patch::{FilePatch, MarkedLine, Side};

/// A fragment keeps at most this many of the unchanged lines at either end of its hunk.
const MAX_CONTEXT: usize = 6;
/// The index of the wrapper that adds nothing.
const NO_WRAPPER: usize = 0;
/// What may stand before and after a fragment of a language with braces.
const BRACE_WRAPPERS: [(&str, &str); 7] = [
    ("function f() {\n", "}"),
    ("fn f() {\n", "}"),
    ("func f() {\n", "}"),
    ("class C {\n", "}"),
    ("class C { void f() {\n", "}}"),
    ("x = {\n", "}"),
    ("{\n", "}"),
];

/// If the patch stops the file from parsing, this returns a line of the diff and a message.
///
/// A new file is seen whole. Any other is broken if one of its hunks is, and the hunks do not parse
/// together either.
pub fn broken_file(file: &FilePatch) -> Option<(usize, String)> {
    let path = file.new.as_ref()?;
    let hunks: Vec<_> = file.marked_lines().collect();
    let all_lines = hunks.concat();
    let (line, why) = if file.old.is_none() {
        first_error(path, &all_lines, Side::New, NO_WRAPPER)?
    } else {
        let error = hunks.iter().find_map(|hunk| broken_hunk(path, hunk))?;
        if hunks.len() > 1 && some_fragment_parses(path, &all_lines) {
            return None;
        }
        error
    };
    Some((line, format!("{path} does not parse here: {why}")))
}

/// A hunk is broken if some fragment of it parsed before the change, and none does after.
fn broken_hunk(path: &str, hunk: &[MarkedLine]) -> Option<(usize, String)> {
    // An empty fragment parses whatever is around it, and so shows nothing.
    let is_old_code =
        |line: &MarkedLine| line.side != Side::New && !line.text.trim_ascii().is_empty();
    let (fragment, wrapper) = fragments(hunk)
        .filter(|fragment| fragment.iter().any(is_old_code))
        .find_map(|fragment| Some((fragment, wrapper_that_parses(path, fragment, Side::Old)?)))?;
    if some_fragment_parses(path, hunk) {
        return None;
    }
    first_error(path, fragment, Side::New, wrapper)
}

/// Whether any fragment of the hunk parses after the change.
fn some_fragment_parses(path: &str, hunk: &[MarkedLine]) -> bool {
    fragments(hunk).any(|fragment| wrapper_that_parses(path, fragment, Side::New).is_some())
}

/// The hunk without some of the unchanged lines at its ends, which may be parts of larger constructs.
fn fragments<'a>(hunk: &'a [MarkedLine<'a>]) -> impl Iterator<Item = &'a [MarkedLine<'a>]> {
    let is_unchanged = |line: &&MarkedLine| line.side == Side::Both;
    let leading = hunk.iter().take_while(is_unchanged).count();
    let trailing = hunk.iter().rev().take_while(is_unchanged).count();
    let lines_to_drop = |unchanged: usize| unchanged.saturating_sub(MAX_CONTEXT)..=unchanged;
    lines_to_drop(leading).flat_map(move |start| {
        lines_to_drop(trailing).filter_map(move |dropped| hunk.get(start..hunk.len() - dropped))
    })
}

/// The index of the first wrapper in which one side of the fragment parses.
fn wrapper_that_parses(path: &str, fragment: &[MarkedLine], side: Side) -> Option<usize> {
    let count = wrappers(path, "").len();
    (0..count).find(|&wrapper| first_error(path, fragment, side, wrapper).is_none())
}

/// What may stand before and after a fragment. How many there are depends only on the path.
fn wrappers(path: &str, fragment: &str) -> Vec<(String, &'static str)> {
    let mut wrappers = vec![(String::new(), "")];
    if path.ends_with(".py") {
        wrappers.push((python_blocks(fragment), ""));
        wrappers.push(("f(\n".into(), ")"));
        wrappers.push(("{\n".into(), "}"));
    } else {
        wrappers.extend(BRACE_WRAPPERS.map(|(before, after)| (before.to_owned(), after)));
    }
    wrappers
}

/// Python lines that open blocks down to the depth of the fragment's first line, by way of each
/// lesser depth that the fragment returns to.
fn python_blocks(fragment: &str) -> String {
    let mut indents: Vec<&str> = Vec::new();
    for line in fragment.lines().filter(|line| !line.trim().is_empty()) {
        let indent = &line[..line.len() - line.trim_start().len()];
        if indents.last().is_none_or(|last| indent.len() < last.len()) {
            indents.push(indent);
        }
    }
    if indents.last().is_some_and(|last| !last.is_empty()) {
        indents.push("");
    }
    let outermost_first = indents.iter().skip(1).rev();
    outermost_first
        .map(|indent| format!("{indent}if x:\n"))
        .collect()
}

/// The line of the diff at which one side of a fragment stops parsing in a wrapper, and why.
fn first_error(
    path: &str,
    fragment: &[MarkedLine],
    side: Side,
    wrapper: usize,
) -> Option<(usize, String)> {
    let lines: Vec<_> = fragment
        .iter()
        .filter(|line| line.side == side || line.side == Side::Both)
        .collect();
    let bytes = lines.iter().flat_map(|line| line.text).copied().collect();
    let text = String::from_utf8(bytes).ok()?;
    let (before, after) = wrappers(path, &text).swap_remove(wrapper);
    let error = syntax_error(path, &format!("{before}{text}\n{after}"))?;
    let index = line_at(text.as_bytes(), error.offset.saturating_sub(before.len())) - 1;
    let line = lines.get(index).or(lines.last())?;
    Some((line.line, error.message))
}

#[cfg(test)]
mod tests {
    use super::python_blocks;

    #[test]
    fn blocks_are_opened_for_each_depth_that_a_fragment_returns_to() {
        for (fragment, expected) in [
            ("a\n", ""),
            ("    a\n", "if x:\n"),
            ("    a\nb\n", "if x:\n"),
            ("      a\n\n  b\n", "if x:\n  if x:\n"),
        ] {
            assert_eq!(python_blocks(fragment), expected, "{fragment:?}");
        }
    }
}
