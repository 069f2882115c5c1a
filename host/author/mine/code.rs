//! Tells the statements of a source file from its comments, docstrings and blank lines.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::location::lines_of;
use crate::check::file_kinds::{is_source, is_statement};
use crate::corpus::path::extension;
use crate::corpus::tree::Tree;

const TRIPLE_QUOTES: [&str; 2] = ["\"\"\"", "'''"];
const KEYWORDS: &str = "as const def else false fn for from func function if import in is let new \
    nil None not null pub require return self this true try type use var";

/// A line that imports a module, whose name is captured, in any of the languages.
pub static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r#"(?:\brequire\(|\bfrom )['"]([^'"]+)|^(?:import )?(?:\w+ )?"([^"]+)"$"#,
        r"|^(?:from|import|(?:pub )?use) (\w+)",
    ))
    .unwrap()
});

/// A string on one line, with its quotes.
pub static STRING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""[^"\n]*"|'[^'\n]*'"#).unwrap());

/// The lines of one file, counted from 0. A line that is no statement is `None`.
pub struct Code<'a>(Vec<Option<&'a str>>);

impl<'a> Code<'a> {
    /// A file that the tree lacks has no lines.
    pub fn of(tree: &'a Tree, path: &str) -> Self {
        let is_python = extension(path) == "py";
        // The quotes of the long string that is open, and whether it is a docstring.
        let mut open: Option<(&str, bool)> = None;
        let mut lines = Vec::new();
        for line in lines_of(tree, path) {
            let line = str::from_utf8(line).unwrap_or_default();
            let mut is_docstring = false;
            if let Some((quotes, is_text)) = open {
                is_docstring = is_text;
                open = open.filter(|_| line.matches(quotes).count() % 2 == 0);
            } else if is_python
                && let Some(quotes) = TRIPLE_QUOTES.into_iter().find(|it| line.contains(it))
            {
                is_docstring = line
                    .trim_start()
                    .trim_start_matches('r')
                    .starts_with(quotes);
                open = (line.matches(quotes).count() % 2 == 1).then_some((quotes, is_docstring));
            }
            lines.push((!is_docstring && is_statement(line)).then_some(line));
        }
        Self(lines)
    }

    /// Which of these lines are statements.
    pub fn positions(&self, lines: Range<usize>) -> impl DoubleEndedIterator<Item = usize> {
        (lines.start..lines.end.min(self.0.len())).filter(|at| self.0[*at].is_some())
    }

    /// The statements on these lines, without their indentation.
    pub fn statements(&self, lines: Range<usize>) -> Vec<&'a str> {
        let texts = self.positions(lines).filter_map(|at| self.0[at]);
        texts.map(str::trim).collect()
    }

    /// The lines from the first statement among these to the last, if there is one.
    pub fn trim(&self, lines: Range<usize>) -> Option<Range<usize>> {
        let mut positions = self.positions(lines);
        let first = positions.next()?;
        Some(first..positions.next_back().unwrap_or(first) + 1)
    }

    pub fn indent(&self, at: usize) -> usize {
        self.0[at].map_or(0, |line| line.len() - line.trim_start().len())
    }
}

/// The words of a line that are neither numbers nor common keywords.
pub fn names(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    let is_name = |word: &&str| word.starts_with(|c: char| c.is_alphabetic() || c == '_');
    let is_keyword = |word: &&str| KEYWORDS.split(' ').any(|keyword| keyword == *word);
    words.filter(move |word| is_name(word) && !is_keyword(word))
}

/// The text of the line comments that only `after` has in its source, with blank lines between them.
pub fn added_comments(before: &Tree, after: &Tree) -> String {
    let mut text = String::new();
    let paths = before.differences(after).into_iter();
    for path in paths.filter(|path| is_source(path)) {
        let [old, new] = [before, after].map(|tree| {
            let lines = lines_of(tree, path).into_iter();
            lines.map(|line| str::from_utf8(line).unwrap_or_default().trim())
        });
        let old: HashSet<&str> = old.collect();
        for line in new {
            let comment = line.strip_prefix("// ").or(line.strip_prefix("# "));
            match comment.filter(|_| !old.contains(line)) {
                Some(comment) => text.extend([comment, "\n"]),
                None if !text.ends_with("\n\n") => text.push('\n'),
                None => {}
            }
        }
    }
    text.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_that_was_only_moved_or_is_in_a_test_is_not_added() {
        let before = Tree::of(&[("a.js", "// Old.\nf()\n")]);
        let new = "// One\n// two.\nif (a) {\n  // Old.\n  f()\n}\n// Three.\n";
        let after = Tree::of(&[("a.js", new), ("a.test.js", "// Four.\n")]);
        assert_eq!(added_comments(&before, &after), "One\ntwo.\n\nThree.");
    }

    #[test]
    fn a_docstring_is_no_statement_but_another_long_string_is() {
        let text = "'''Top\nmore'''\nA = \"\"\"\nscript\n\"\"\"\n# note\n\nb()\n";
        let tree = Tree::of(&[("a.py", text)]);
        let statements = Code::of(&tree, "a.py").statements(0..99);
        assert_eq!(statements, ["A = \"\"\"", "script", "b()"]);
    }
}
