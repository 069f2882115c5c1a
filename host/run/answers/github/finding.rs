//! Makes a finding of a passage: its title, detail, severity and place.

use std::sync::LazyLock;

use regex::Regex;

use super::wording::{pattern, severity_label};
use crate::base::text::head;
use crate::corpus::review::{Finding, Severity};

/// A first line that is longer than this is not a title.
const MAX_TITLE_BYTES: usize = 160;
/// Labels are looked for in this many lines at the start.
const LABEL_LINES: usize = 3;

/// A path with its lines, as in `a.py:12-14`, `a.py#L12-L14` or `` `a.py`, line 12 ``.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) (?:^|[\s`*(\[]) (?<path>[[:word:].@/-]*[[:word:]]\.[[:alpha:]][[:alnum:]]{0,7}) [`*]*
        (?: : | \#L | ,?\ \(?[Ll]ines?\ ) (?<start>[0-9]{1,9}) (?:[-–]L?(?<end>[0-9]{1,9}))?",
    )
});
/// Lines alone, at the start of an entry under a file's name.
static LINES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:Line range hint )?`(?<start>[0-9]{1,9})(?:-(?<end>[0-9]{1,9}))?`:\s*")
});
/// A label at the start of a line: in brackets, in bold, or before a colon.
static LEADING_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[^[:alnum:]\[]*(?:\[([^\]]+)\]|([[:alnum:] ()-]+?)(?:\*\*:?|:(?:\*\*)?| [-–—] ))\s*")
});
static MARKER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:#{1,6}|[-*+]|[0-9]+[.)])\s+"));

/// A finding, and the severity that its author gave it, if they did.
pub struct Raised {
    pub finding: Finding,
    pub severity: Option<Severity>,
}

/// Whether a line begins with the place that it is about.
pub fn starts_with_place(line: &str) -> bool {
    let line = MARKER.replace(line, "");
    let place = PLACE.captures(&line).and_then(|place| place.name("path"));
    let is_first = |start: usize| !line[..start].contains(char::is_alphanumeric);
    LINES.is_match(&line) || place.is_some_and(|path| is_first(path.start()))
}

/// Reads a passage. Its finding's severity is still to be set.
pub fn read(passage: &str) -> Raised {
    let mut finding = Finding::new("", "", Severity::Minor);
    let passage = passage.trim();
    if let Some(place) = LINES.captures(passage).or_else(|| PLACE.captures(passage)) {
        let number = |name| place.name(name)?.as_str().parse().ok();
        finding.file = place.name("path").map(|path| path.as_str().to_owned());
        finding.line = number("start");
        finding.end_line = number("end").filter(|end| Some(*end) > finding.line);
    }
    let passage = LINES.replace(passage, "");
    let mut severity = None;
    let mut lines = Vec::new();
    let mut seen = 0;
    for line in passage.lines() {
        seen += usize::from(!line.trim().is_empty());
        let (label, rest) = match seen {
            ..=LABEL_LINES => split_label(line),
            _ => (None, line),
        };
        severity = severity.or(label);
        let is_only_place = lines.is_empty() && is_only_place(rest);
        let follows_text = lines.last().is_some_and(|last: &&str| !last.is_empty());
        if !is_only_place && (follows_text || !rest.trim().is_empty()) {
            lines.push(rest);
        }
    }
    let first = lines.first().copied().unwrap_or_default();
    // A comment may start by quoting the code.
    let after_code = lines
        .iter()
        .skip(1)
        .skip_while(|line| !line.starts_with("```"))
        .skip(1);
    let prose = after_code.copied().find(|line| !line.trim().is_empty());
    let title = prose.filter(|_| first.starts_with("```")).unwrap_or(first);
    let title = MARKER.replace(title, "").replace("**", "");
    let is_whole = title.len() <= MAX_TITLE_BYTES && !first.starts_with("```");
    finding.title = head(title.trim(), MAX_TITLE_BYTES);
    let detail = &lines[usize::from(is_whole).min(lines.len())..];
    finding.detail = detail.join("\n").trim().to_owned();
    Raised { finding, severity }
}

pub fn is_only_place(line: &str) -> bool {
    starts_with_place(line)
        && !PLACE
            .replace(&MARKER.replace(line, ""), "")
            .contains(char::is_alphabetic)
}

/// Whether a line only classifies a finding, as `_Potential issue_ | _Major_` does.
pub fn is_only_labels(line: &str) -> bool {
    let line = LINES.replace(line, "");
    split_label(&line).1.trim().is_empty()
}

/// The severity that a line gives, and what is left of the line without it.
fn split_label(line: &str) -> (Option<Severity>, &str) {
    let is_short_emphasis = |part: &str| {
        let part = part.trim();
        part.starts_with('_') && part.ends_with('_') && part.split_whitespace().count() <= 6
    };
    if line.split('|').all(is_short_emphasis) || severity_label(line).is_some() {
        return (line.rsplit('|').find_map(severity_label), "");
    }
    if line.starts_with('|') {
        return (line.split('|').find_map(severity_label), line);
    }
    let text = &line[MARKER.find(line).map_or(0, |marker| marker.end())..];
    let labelled = LEADING_LABEL.captures(text).and_then(|found| {
        let label = found.get(1).or(found.get(2))?;
        Some((severity_label(label.as_str())?, found.get_match().end()))
    });
    match labelled {
        Some((severity, end)) => (Some(severity), &text[end..]),
        None => (None, line),
    }
}
