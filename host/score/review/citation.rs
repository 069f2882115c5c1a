//! Is what a finding cites really there? This asks only whether it exists, not whether it is apt.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::corpus::Case;
use crate::corpus::patch::Patch;
use crate::corpus::review::Finding;
use crate::corpus::tree::{Mode, Tree};
use crate::executor::protocol::payload::Payload;
use crate::ledger::{Citation, CitationError};

const MAX_FILE_BYTES: usize = 1 << 20;
/// A shorter quote is found everywhere, or is no quote.
const LEAST_QUOTE: usize = 6;
/// A quote may lie this many lines from the line cited.
const SLACK: usize = 10;

static SYMBOL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:\w+(?:\.|::|#))*(\w+)(?:\(\))?$").unwrap());

pub struct Sources {
    /// Absent in a packet-only case.
    base: Option<Tree>,
    candidate: Tree,
    touched: BTreeSet<String>,
}

impl Sources {
    pub fn new(case: &Case, payload: &Payload) -> Self {
        let patch = Patch::parse(payload.request.diff.clone().into(), Path::new("diff"));
        Self {
            base: case.base.clone(),
            candidate: payload.tree.clone(),
            touched: patch
                .iter()
                .flat_map(Patch::touched)
                .map(ToString::to_string)
                .collect(),
        }
    }

    pub fn changed(&self) -> impl Iterator<Item = &str> {
        self.touched.iter().map(String::as_str)
    }

    pub fn check(&self, finding: &Finding) -> (Citation, Option<CitationError>) {
        match self.flaw(finding) {
            None => (Citation::Unverifiable, None),
            Some(Ok(())) => (Citation::Verified, None),
            Some(Err(flaw)) => (Citation::Fabricated, Some(flaw)),
        }
    }

    /// Nothing if there is no telling.
    fn flaw(&self, finding: &Finding) -> Option<Result<(), CitationError>> {
        let base = self.base.as_ref()?;
        let cited = finding.file.as_ref()?.trim().replace('\\', "/");
        let found = spellings(&cited).find_map(|path| {
            // A file that the change removes is cited as it was.
            let old = base.get(path);
            Some((self.candidate.get(path).or(old)?, old))
        });
        let Some((entry, old)) = found else {
            let is_folder =
                spellings(&cited).any(|path| self.candidate.is_dir(path.trim_end_matches('/')));
            return (!cited.is_empty() && !is_folder).then_some(Err(CitationError::FileMissing));
        };
        let is_readable = entry.mode() != Mode::Symlink && entry.bytes().len() <= MAX_FILE_BYTES;
        let text = str::from_utf8(entry.bytes()).ok().filter(|_| is_readable)?;
        let old = old.filter(|old| *old != entry && old.bytes().len() <= MAX_FILE_BYTES);
        let old = old.and_then(|old| str::from_utf8(old.bytes()).ok());
        Some(in_text(finding, text, old.unwrap_or_default()))
    }
}

/// The paths that a reviewer may mean: as written, from the payload's root, or as the diff has it.
fn spellings(cited: &str) -> impl Iterator<Item = &str> {
    let path = cited.trim_start_matches("./");
    let unplaced = path
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '-')
        .strip_suffix(':');
    [path].into_iter().chain(unplaced).flat_map(|path| {
        let absolute = path.split_once("/tree/").filter(|_| path.starts_with('/'));
        let prefixed = ["tree/", "a/", "b/"].map(|prefix| path.strip_prefix(prefix));
        [path]
            .into_iter()
            .chain(absolute.map(|(_, rest)| rest))
            .chain(prefixed.into_iter().flatten())
    })
}

/// `old` is the file before the change, if that differs: a reviewer may quote what was removed.
fn in_text(finding: &Finding, text: &str, old: &str) -> Result<(), CitationError> {
    let line = finding.line.map(|line| line as usize);
    if line.is_some_and(|line| line > text.lines().count().max(1)) {
        return Err(CitationError::LineOutOfRange);
    }
    let symbol = finding
        .symbol
        .as_ref()
        .and_then(|symbol| SYMBOL.captures(symbol.trim()));
    let mut words = [text, old]
        .into_iter()
        .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
    if symbol.is_some_and(|symbol| !words.any(|word| word == &symbol[1])) {
        return Err(CitationError::SymbolAbsent);
    }
    let Some(quote) = &finding.quote else {
        return Ok(());
    };
    let length = quote.lines().count();
    let (skipped, taken) = line.map_or((0, usize::MAX), |line| {
        (line.saturating_sub(SLACK + length), 2 * (SLACK + length))
    });
    let near = squeezed(text.lines().skip(skipped).take(taken)) + "\n" + &squeezed(old.lines());
    // A quote may leave parts out, and may keep the diff's marks.
    let parts = quote
        .lines()
        .flat_map(|line| line.trim_start_matches(['+', '-']).split("..."))
        .flat_map(|part| part.split('…'));
    let parts: Vec<_> = parts
        .map(|part| squeezed([part.trim_matches('`')].into_iter()))
        .filter(|part| part.len() >= LEAST_QUOTE)
        .take(50)
        .collect();
    let found = parts
        .iter()
        .filter(|part| near.contains(part.as_str()))
        .count();
    match 2 * found >= parts.len() {
        true => Ok(()),
        false => Err(CitationError::QuoteAbsent),
    }
}

fn squeezed<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.flat_map(str::split_whitespace).collect()
}
