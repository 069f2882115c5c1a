//! Checks that the file, line, symbol and quote that a finding cites exist. Whether they are the
//! right ones to cite is not checked.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::cited_path::{Reading, readings};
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

/// What reviewers write in place of a file when they cite none.
const NO_FILE: [&str; 9] = [
    "",
    ".",
    "-",
    "n/a",
    "none",
    "null",
    "unknown",
    "general",
    "multiple files",
];

/// Captures the last name of a symbol such as `module.Type::method()`.
static SYMBOL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:\w+(?:\.|::|#))*(\w+)(?:\(\))?$").unwrap());

/// What a listing puts before a line of code: `19 | `, `19: `, `L19 `, `19→`, `a.py:19:` and the like.
static LINE_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"(?:[^\s:]+\.[[:alnum:]]+:|[Ll]ines? |L)?[0-9]+(?:-[0-9]+| +[0-9]+)?";
    let separator = r"[ \t]*[|│┃→:]|[-.)]?[ \t]";
    Regex::new(&format!(r"(?m)^[ \t`>+-]*{number}(?:{separator})[ \t]*")).unwrap()
});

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

    /// The sources of a change of which only the paths are known.
    pub fn of_paths(touched: BTreeSet<TreePath>) -> Self {
        Self {
            base: None,
            candidate: Tree::default(),
            touched,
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

    /// The finding with its file as the tree names it, and with the lines that were written after
    /// the file's name. It is unchanged if no one file is meant.
    pub fn locate(&self, finding: &Finding) -> Finding {
        let mut located = finding.clone();
        let readings = readings(finding.file.as_deref().unwrap_or_default());
        let exact = readings.iter().find_map(|reading| {
            let path = reading.paths().into_iter().find(|path| self.has(path))?;
            Some((path, reading))
        });
        let by_ending = || {
            readings.iter().find_map(|reading| {
                let [path] = self.ending_with(reading)[..] else {
                    return None;
                };
                Some((path, reading))
            })
        };
        if let Some((path, reading)) = exact.or_else(by_ending) {
            located.file = Some(path.to_owned());
            if let (None, Some((first, last))) = (finding.line, reading.lines) {
                located.line = Some(first);
                located.end_line = Some(last);
            }
        }
        located
    }

    fn has(&self, path: &str) -> bool {
        self.candidate.get(path).is_some() || self.touched.contains(path)
    }

    /// The files that a path may mean if its first folders were left out. Changed ones come first.
    fn ending_with(&self, reading: &Reading) -> Vec<&str> {
        let ending = format!("/{}", reading.path);
        let fits = |path: &&str| path.ends_with(&ending);
        let touched: Vec<_> = self.touched_paths().filter(fits).collect();
        if !touched.is_empty() {
            return touched;
        }
        self.candidate
            .paths()
            .map(TreePath::as_str)
            .filter(fits)
            .collect()
    }

    /// Whether a citation that names no one file is still not made up.
    fn is_vague(&self, cited: &str) -> bool {
        let readings = readings(cited);
        let is_folder = |path: &&str| self.candidate.is_dir(path.trim_end_matches('/'));
        // A later reading may be only the first part of a path.
        let names_folder = readings
            .iter()
            .take(3)
            .any(|it| it.paths().iter().any(is_folder));
        NO_FILE.contains(&cited.trim().to_lowercase().as_str())
            || names_folder
            || readings.iter().any(|it| !self.ending_with(it).is_empty())
    }

    /// Returns `None` if the citation cannot be checked: the case has no tree, the finding cites no
    /// one file, or the file is not a text of moderate size.
    fn verify(&self, finding: &Finding) -> Option<Result<(), CitationError>> {
        let base = self.base.as_ref()?;
        let finding = &self.locate(finding);
        let cited = finding.file.as_ref()?;
        let old = base.get(cited);
        // A file that the change removes is cited as it was.
        let Some(entry) = self.candidate.get(cited).or(old) else {
            return (!self.is_vague(cited)).then_some(Err(CitationError::FileMissing));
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
    if entry.size() > MAX_FILE_BYTES as u64 {
        return None;
    }
    str::from_utf8(entry.bytes()).ok()
}

/// `old_text` is the file before the change, if that differs: a reviewer may cite what was removed.
fn verify_in_text(finding: &Finding, text: &str, old_text: &str) -> Result<(), CitationError> {
    let line = finding.line.map(|line| line as usize);
    if line.is_some_and(|line| line > text.lines().count().max(1)) {
        return Err(CitationError::LineOutOfRange);
    }
    if let Some(symbol) = &finding.symbol
        && let Some(parts) = SYMBOL.captures(symbol.trim().trim_matches('`'))
        && !has_word(text, &parts[1])
        && !has_word(old_text, &parts[1])
    {
        return Err(CitationError::SymbolAbsent);
    }
    if let Some(quote) = &finding.quote
        && !has_quote(text, old_text, quote, finding)
    {
        return Err(CitationError::QuoteAbsent);
    }
    Ok(())
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .any(|other| other == word)
}

/// Whether at least half of the quote's parts are near the lines cited in `text`, or anywhere in `old_text`.
fn has_quote(text: &str, old_text: &str, quote: &str, finding: &Finding) -> bool {
    let reach = LINE_TOLERANCE + quote.lines().count();
    let (skipped, taken) = match finding.line {
        Some(line) => {
            let range = finding.end_line.unwrap_or(line).saturating_sub(line);
            (
                (line as usize).saturating_sub(reach),
                2 * reach + range as usize,
            )
        }
        None => (0, usize::MAX),
    };
    let nearby_lines = text.lines().skip(skipped).take(taken);
    let nearby: String = nearby_lines.map(remove_whitespace).collect();
    let old_text = remove_whitespace(old_text);
    let is_found = |part: &&String| nearby.contains(*part) || old_text.contains(*part);
    // A line of code may itself start with a number, so the quote is also tried as it stands.
    [quote, &LINE_NUMBER.replace_all(quote, "")]
        .map(quote_parts)
        .iter()
        .any(|parts| 2 * parts.iter().filter(is_found).count() >= parts.len())
}

/// Splits a quote at line ends and ellipses, and removes whitespace, backticks and a diff's marks.
fn quote_parts(quote: &str) -> Vec<String> {
    quote
        .lines()
        .filter(|line| !line.starts_with("```") || line.trim_end().ends_with('`'))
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
    fn a_file_and_its_lines_may_be_cited_in_the_usual_ways() {
        use Citation::{Fabricated, Unverifiable, Verified};
        let text = format!("{}the_quote\n", "\n".repeat(39));
        let tree = Tree::of(&[
            ("x/a.py", &text),
            ("x/b.py", ""),
            ("y/b.py", ""),
            ("c:1", ""),
        ]);
        let sources = Sources {
            base: Some(tree.clone()),
            candidate: tree,
            touched: BTreeSet::new(),
        };
        for (cited, line, expected) in [
            ("./x/a.py", None, Verified),
            ("x\\a.py", None, Verified),
            ("tree/x/a.py", None, Verified),
            ("/work/tree/x/a.py", None, Verified),
            ("file:///home/me/project/x/a.py", None, Verified),
            ("x/a.py::total", None, Verified),
            ("line 40 of x/a.py", None, Verified),
            ("a.py:40", Some(40), Verified),
            ("b/x/a.py:40:7", Some(40), Verified),
            ("x/a.py:3-40", Some(3), Verified),
            ("x/a.py#L3-L40", Some(3), Verified),
            ("`x/a.py`, lines 3 to 40", Some(3), Verified),
            ("x/a.py (line 40)", Some(40), Verified),
            ("x/a.py:3", Some(3), Fabricated),
            ("x/a.py:41", Some(41), Fabricated),
            ("c:1", None, Fabricated),
            ("z/a.py", None, Fabricated),
            ("y/tree/x/a.py", None, Fabricated),
            ("b.py", None, Unverifiable),
            ("x/", None, Unverifiable),
            ("N/A", None, Unverifiable),
        ] {
            let finding = Finding {
                file: Some(cited.into()),
                quote: Some("```python\nthe_quote\n```".into()),
                ..Finding::new("", "", Severity::Major)
            };
            let found = (sources.locate(&finding).line, sources.check(&finding).0);
            assert_eq!(found, (line, expected), "{cited}");
        }
    }

    #[test]
    fn a_quote_may_keep_the_numbers_of_its_lines() {
        let is_found = |text: &str, quote: &str| {
            has_quote(text, "", quote, &Finding::new("", "", Severity::Major))
        };
        for prefix in [
            "19 | ",
            "  19|",
            "19: ",
            "19:",
            "19\t",
            "   19→",
            "L19: ",
            "Line 19: ",
            "19  ",
            "19. ",
            "> 19 │ ",
            "+19 | ",
            "19 + ",
            "19 | +",
            "18 19 | ",
            "src/a.py:19: ",
            "`19 | ",
        ] {
            let quote =
                |code| format!("{prefix}total = {code}(items)\n{prefix}return {code}_total");
            let text = "total = sum(items)\nreturn sum_total";
            assert!(is_found(text, &quote("sum")), "{prefix}");
            assert!(!is_found(text, &quote("max")), "{prefix}");
        }
        assert!(is_found("404: not_found,", "404: not_found,"));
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
