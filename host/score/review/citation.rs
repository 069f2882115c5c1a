//! Checks that the file, line, symbol and quote that a finding cites exist. Whether they are the
//! right ones to cite is not checked.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::corpus::patch::Patch;
use crate::corpus::review::Finding;
use crate::corpus::tree::{Entry, Mode, Tree};
use crate::corpus::{Case, TreePath};
use crate::executor::protocol::payload::Payload;
use crate::ledger::{Citation, CitationError};

/// A citation of a larger file is not checked.
const MAX_FILE_BYTES: usize = 1 << 20;
/// A shorter part of a quote is ignored, since it could be found anywhere.
const MIN_QUOTE_BYTES: usize = 6;
const MAX_QUOTE_PARTS: usize = 50;
/// A quote may lie this many lines from the line that is cited.
const LINE_TOLERANCE: usize = 10;

/// Captures the last name of a symbol such as `module.Type::method()`.
static SYMBOL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:\w+(?:\.|::|#))*(\w+)(?:\(\))?$").unwrap());

/// The files that a review of one case may cite.
pub struct Sources {
    /// The tree before the change, or `None` for a case that has only a diff.
    base: Option<Tree>,
    candidate: Tree,
    touched: BTreeSet<TreePath>,
}

impl Sources {
    pub fn new(case: &Case, payload: &Payload) -> Self {
        let patch = Patch::parse(payload.request.diff.clone().into(), Path::new("diff"));
        Self {
            base: case.base.clone(),
            candidate: payload.tree.clone(),
            touched: patch.iter().flat_map(Patch::touched).cloned().collect(),
        }
    }

    /// The paths that the change adds, edits or removes.
    pub fn touched_paths(&self) -> impl Iterator<Item = &str> {
        self.touched.iter().map(TreePath::as_str)
    }

    /// Classifies a finding's citation, and says what is wrong with a fabricated one.
    pub fn check(&self, finding: &Finding) -> (Citation, Option<CitationError>) {
        match self.verify(finding) {
            None => (Citation::Unverifiable, None),
            Some(Ok(())) => (Citation::Verified, None),
            Some(Err(error)) => (Citation::Fabricated, Some(error)),
        }
    }

    /// Returns `None` if the citation cannot be checked: the case has no tree, the finding cites no
    /// file, or the file is not a text of moderate size.
    fn verify(&self, finding: &Finding) -> Option<Result<(), CitationError>> {
        let base = self.base.as_ref()?;
        let cited = finding.file.as_ref()?.trim().replace('\\', "/");
        let paths = possible_paths(&cited);
        let found = paths.iter().find_map(|&path| {
            let old = base.get(path);
            // A file that the change removes is cited as it was.
            let entry = self.candidate.get(path).or(old)?;
            Some((entry, old))
        });
        let Some((entry, old)) = found else {
            let is_folder = |path: &&str| self.candidate.is_dir(path.trim_end_matches('/'));
            if cited.is_empty() || paths.iter().any(is_folder) {
                return None;
            }
            return Some(Err(CitationError::FileMissing));
        };
        if entry.mode() == Mode::Symlink {
            return None;
        }
        let text = checkable_text(entry)?;
        let old_text = old.filter(|old| *old != entry).and_then(checkable_text);
        Some(verify_in_text(finding, text, old_text.unwrap_or_default()))
    }
}

fn checkable_text(entry: &Entry) -> Option<&str> {
    if entry.bytes().len() > MAX_FILE_BYTES {
        return None;
    }
    str::from_utf8(entry.bytes()).ok()
}

/// The paths in the tree that a reviewer may mean, most literal first. It may have added `:LINE`,
/// started from the payload's folder or the file system's root, or copied a prefix from the diff.
fn possible_paths(cited: &str) -> Vec<&str> {
    let written = cited.trim_start_matches("./");
    let without_lines = written
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '-')
        .strip_suffix(':');
    let mut paths = Vec::new();
    for path in std::iter::once(written).chain(without_lines) {
        paths.push(path);
        if path.starts_with('/')
            && let Some((_, in_tree)) = path.split_once("/tree/")
        {
            paths.push(in_tree);
        }
        for prefix in ["tree/", "a/", "b/"] {
            if let Some(rest) = path.strip_prefix(prefix) {
                paths.push(rest);
            }
        }
    }
    paths
}

/// `old_text` is the file before the change, if that differs: a reviewer may cite what was removed.
fn verify_in_text(finding: &Finding, text: &str, old_text: &str) -> Result<(), CitationError> {
    let line = finding.line.map(|line| line as usize);
    if line.is_some_and(|line| line > text.lines().count().max(1)) {
        return Err(CitationError::LineOutOfRange);
    }
    if let Some(symbol) = &finding.symbol
        && let Some(parts) = SYMBOL.captures(symbol.trim())
        && !has_word(text, &parts[1])
        && !has_word(old_text, &parts[1])
    {
        return Err(CitationError::SymbolAbsent);
    }
    if let Some(quote) = &finding.quote
        && !has_quote(text, old_text, quote, line)
    {
        return Err(CitationError::QuoteAbsent);
    }
    Ok(())
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .any(|other| other == word)
}

/// Whether at least half of the quote's parts are near `line` in `text`, or anywhere in `old_text`.
fn has_quote(text: &str, old_text: &str, quote: &str, line: Option<usize>) -> bool {
    let reach = LINE_TOLERANCE + quote.lines().count();
    let (skipped, taken) = match line {
        Some(line) => (line.saturating_sub(reach), 2 * reach),
        None => (0, usize::MAX),
    };
    let nearby_lines = text.lines().skip(skipped).take(taken);
    let nearby: String = nearby_lines.map(remove_whitespace).collect();
    let old_text = remove_whitespace(old_text);
    let parts = quote_parts(quote);
    let is_found = |part: &&String| nearby.contains(*part) || old_text.contains(*part);
    2 * parts.iter().filter(is_found).count() >= parts.len()
}

/// Splits a quote at line ends and ellipses, and removes whitespace, backticks and a diff's marks.
fn quote_parts(quote: &str) -> Vec<String> {
    quote
        .lines()
        .flat_map(|line| line.trim_start_matches(['+', '-']).split("..."))
        .flat_map(|part| part.split('…'))
        .map(|part| remove_whitespace(part.trim_matches('`')))
        .filter(|part| part.len() >= MIN_QUOTE_BYTES)
        .take(MAX_QUOTE_PARTS)
        .collect()
}

fn remove_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::review::Severity;

    #[test]
    fn a_path_may_be_written_in_several_ways() {
        for cited in [
            "./x/a.py",
            "x/a.py:3-5",
            "tree/x/a.py",
            "b/x/a.py:3",
            "/work/tree/x/a.py",
        ] {
            assert!(possible_paths(cited).contains(&"x/a.py"), "{cited}");
        }
        assert_eq!(possible_paths("y/tree/x/a.py"), ["y/tree/x/a.py"]);
    }

    #[test]
    fn the_line_symbol_and_quote_must_each_exist() {
        use CitationError::{LineOutOfRange, QuoteAbsent, SymbolAbsent};
        let text = format!(
            "def total(items):\n    return sum(items)\n{}",
            "\n".repeat(38)
        );
        let table = [
            (2, "cart.total()", "+ return  sum(items)", Ok(())),
            (2, "total", "`def total ... sum(items)`", Ok(())),
            (40, "removed", "removed = True", Ok(())),
            (41, "total", "", Err(LineOutOfRange)),
            (2, "tot", "", Err(SymbolAbsent)),
            (2, "total", "return max(items)", Err(QuoteAbsent)),
            (40, "total", "return sum(items)", Err(QuoteAbsent)),
        ];
        for (line, symbol, quote, expected) in table {
            let finding = Finding {
                line: Some(line),
                symbol: Some(symbol.into()),
                quote: Some(quote.into()),
                ..Finding::new("", "", Severity::Major)
            };
            assert_eq!(
                verify_in_text(&finding, &text, "removed = True"),
                expected,
                "{finding:?}"
            );
        }
    }
}
