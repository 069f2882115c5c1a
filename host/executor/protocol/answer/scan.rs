//! Finds the JSON objects in a model's text, and passes over its thinking.

use std::sync::LazyLock;

use regex::{Match, Regex};
use serde::Deserialize;
use serde_json::Value;

use super::syntax;
use crate::ledger::Repairs;

const THINKING_TAG: &str = "(?:seed:)?(?:think|thinking|thoughts?|reasoning|scratchpad)";
/// Failed repairs may read the text this many times over. That keeps the whole scan linear.
const REPAIR_PASSES: usize = 16;
/// This much of the text on each side of an object decides whether it is part of a sentence.
const CONTEXT_BYTES: usize = 80;

/// The marks that end thinking. Some models' templates write the opening mark into the prompt.
static THINKING_END: LazyLock<Regex> = LazyLock::new(|| {
    let others =
        r"\[/THINK\]|◁/think▷|<\|(?:end_of_thought|END_THINKING)\|>|<\|channel\|>final|<channel\|>";
    Regex::new(&format!("(?i-u:</{THINKING_TAG}>)|{others}")).unwrap()
});

/// An opening brace, or a mark that starts or ends thinking.
static NEXT: LazyLock<Regex> = LazyLock::new(|| {
    let others = r"\[THINK\]|◁think▷|<\|(?:begin_of_thought|START_THINKING)\|>|<\|channel\|>analysis|<\|channel>thought";
    let end = THINKING_END.as_str();
    Regex::new(&format!(r"\{{|(?i-u:<{THINKING_TAG}>)|{others}|{end}")).unwrap()
});

/// One outermost object, or what began like one.
pub struct Found<'a> {
    pub object: Result<Value, serde_json::Error>,
    /// The text that was read.
    pub text: &'a str,
    /// Whether the text ends before the object does.
    pub is_cut: bool,
    /// Whether it has its lines to itself, but for a label, a fence or a tag.
    pub is_set_apart: bool,
    pub repairs: Repairs,
}

/// What a text holds apart from thinking.
#[derive(Default)]
pub struct Scan<'a> {
    pub found: Vec<Found<'a>>,
    pub has_thinking: bool,
    /// The parts of the text that are not thinking.
    visible: Vec<&'a str>,
}

impl<'a> Scan<'a> {
    /// A mark inside a JSON string is only text, so objects and marks are found in one pass.
    pub fn of(text: &'a str) -> Self {
        let mut scan = Self::default();
        let mut repair_budget = REPAIR_PASSES * text.len();
        let mut position = 0;
        let mut visible_from = 0;
        while let Some(next) = find_next(text, position) {
            position = next.end();
            if next.text == "{" {
                let (found, end) = read_object(text, next.start, &mut repair_budget);
                // Code is full of braces, and only one that is followed by a key can matter.
                if found.object.is_ok() || found.text.contains(['"', ':']) {
                    scan.found.push(found);
                }
                position = end;
            } else if !is_mentioned(text, next) {
                scan.has_thinking = true;
                if THINKING_END.is_match(next.text) {
                    scan.found.clear();
                    scan.visible.clear();
                } else {
                    scan.visible.push(&text[visible_from..next.start]);
                    let end = THINKING_END.find_at(text, position);
                    position = end.map_or(text.len(), |end| end.end());
                }
                visible_from = position;
            }
        }
        scan.visible.push(&text[visible_from..]);
        scan
    }

    /// The objects that could be read.
    pub fn into_objects(self) -> impl Iterator<Item = Value> {
        self.found.into_iter().filter_map(|found| found.object.ok())
    }

    pub fn without_thinking(&self) -> String {
        self.visible.concat()
    }
}

/// Most texts are one object and no more, and are read without compiling a pattern.
fn find_next(text: &str, position: usize) -> Option<Mark<'_>> {
    let start = position + text[position..].find(['{', '<', '[', '◁'])?;
    if text[start..].starts_with('{') {
        return Some(Mark { start, text: "{" });
    }
    NEXT.find_at(text, start).map(Mark::from)
}

/// A brace or a mark of thinking, and where it is.
#[derive(Clone, Copy)]
struct Mark<'a> {
    start: usize,
    text: &'a str,
}

impl Mark<'_> {
    fn end(self) -> usize {
        self.start + self.text.len()
    }
}

impl<'a> From<Match<'a>> for Mark<'a> {
    fn from(found: Match<'a>) -> Self {
        Self {
            start: found.start(),
            text: found.as_str(),
        }
    }
}

/// Whether a mark is only spoken of: it is quoted, or is a word in the middle of a sentence.
fn is_mentioned(text: &str, mark: Mark) -> bool {
    let before = &text[..mark.start];
    let after = &text[mark.end()..];
    let is_quoted = |quote| before.ends_with(quote) && after.starts_with(quote);
    let follows_word = before
        .strip_suffix(' ')
        .is_some_and(|before| before.ends_with(char::is_alphanumeric));
    let sentence_goes_on = after.starts_with(['.', ','])
        || after
            .strip_prefix(' ')
            .is_some_and(|after| after.starts_with(char::is_lowercase));
    ['`', '"', '\''].into_iter().any(is_quoted) || (follows_word && sentence_goes_on)
}

/// Reads from the brace at `start`. Also returns the position at which the scan goes on.
fn read_object<'a>(text: &'a str, start: usize, repair_budget: &mut usize) -> (Found<'a>, usize) {
    let rest = &text[start..];
    // As a reader, the slice shows how far the parser got.
    let mut reader = rest.as_bytes();
    let mut object = Value::deserialize(&mut serde_json::Deserializer::from_reader(&mut reader));
    // After an error, the byte that caused it may itself open an object.
    let parsed = rest.len() - reader.len() - usize::from(object.is_err());
    let mut resume = rest.ceil_char_boundary(parsed.max(1));
    let mut length = resume;
    let mut repairs = Repairs::default();
    if object.is_err() && *repair_budget > 0 {
        let repaired = syntax::repair(rest);
        if let Some(value) = repaired.object {
            object = Ok(value);
            repairs = repaired.repairs;
            length = repaired.length;
            resume = length;
        } else {
            *repair_budget = repair_budget.saturating_sub(repaired.effort);
            length = length.max(repaired.length);
        }
    }
    if object.is_err() {
        resume = swallowed_at(&rest[..resume]).unwrap_or(resume);
    }
    let ends_apart = object.is_err() || ends_apart(&rest[length..]);
    let found = Found {
        is_cut: object.is_err() && length == rest.len(),
        is_set_apart: starts_apart(&text[..start]) && ends_apart,
        text: &rest[..length],
        object,
        repairs,
    };
    (found, start + resume)
}

/// Where a string that was left open in `broken` ran into the end of thinking, or into an object.
fn swallowed_at(broken: &str) -> Option<usize> {
    let has_mark = broken.contains(['<', '[', '◁']);
    let thinking_end = has_mark.then(|| THINKING_END.find(broken)).flatten();
    let before_key = broken.strip_suffix('"').map(str::trim_end);
    let brace = before_key
        .and_then(|text| text.strip_suffix('{'))
        .map(str::len);
    thinking_end
        .map(|end| end.start())
        .or(brace)
        .filter(|at| *at > 0)
}

fn starts_apart(before: &str) -> bool {
    let near = &before[before.ceil_char_boundary(before.len().saturating_sub(CONTEXT_BYTES))..];
    let line = near.rsplit('\n').next().unwrap_or_default();
    let line = line.trim_end_matches([' ', '\t', '*', '\u{feff}']);
    line.is_empty() || line.ends_with([':', '>', '}']) || line.contains("```")
}

fn ends_apart(after: &str) -> bool {
    let near = &after[..after.floor_char_boundary(CONTEXT_BYTES)];
    let line = near.lines().next().unwrap_or_default().trim();
    line.is_empty() || line.starts_with(['<', '{']) || line.starts_with("```")
}
