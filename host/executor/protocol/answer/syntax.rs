//! Parses a JSON object that has small slips of syntax. It never completes one that was cut off.
//!
//! `jsonc_parser` does the parsing. It needs the object alone, with well-formed strings, so one pass
//! first finds the object's end, escapes what its strings should have escaped, and counts the slips.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::ledger::{Repair, Repairs};

/// No answer is nested more deeply than this.
const MAX_DEPTH: usize = 64;
/// This much of what follows a quotation mark decides whether it ends a value.
const LOOKAHEAD_BYTES: usize = 120;

/// What follows the end of a value: the next key, the end of its line, or closing brackets.
static AFTER_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let key = r#"["'][A-Za-z_ -]{1,40}["']\s*:"#;
    let closing = r"[}\]]\s*(?:[,}\]`]|$)|[}\]][ \t\r]*\n";
    Regex::new(&format!(
        r"^(?:\s*,\s*{key}|[ \t\r,]*(?:\n|$)|[\s,]*(?:{closing}))"
    ))
    .unwrap()
});
/// The next key, if it is one of a finding's own.
static FINDING_KEY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\s*,\s*"(?:title|detail|severity|file|line|end_line|symbol|quote)"\s*:"#)
        .unwrap()
});

/// How to tell the quotation mark that ends a value from one inside it that lacks its escape.
#[derive(Clone, Copy, PartialEq)]
enum InnerQuotes {
    /// A mark ends the value if JSON's punctuation follows it.
    ByPunctuation,
    /// Marks inside a value come in pairs, whatever follows them, as in `"x is "", so it fails"`.
    InPairs,
}

/// What came of reading from an opening brace.
pub struct Repaired {
    /// `None` if the text is not an object, even with repairs.
    pub object: Option<Value>,
    /// How many bytes were read.
    pub length: usize,
    /// How many were read in all, counting each way of reading them that was tried.
    pub effort: usize,
    pub repairs: Repairs,
}

/// Reads the object at the start of `text`.
pub fn repair(text: &str) -> Repaired {
    let first = repair_with(text, InnerQuotes::ByPunctuation);
    if first.object.is_some() || !text[..first.length].contains('"') {
        return first;
    }
    let second = repair_with(text, InnerQuotes::InPairs);
    let effort = first.effort + second.effort;
    let best = if second.object.is_some() {
        second
    } else {
        first
    };
    Repaired { effort, ..best }
}

fn repair_with(text: &str, inner_quotes: InnerQuotes) -> Repaired {
    let mut copier = Copier {
        inner_quotes,
        rest: text,
        copy: String::new(),
        repairs: Repairs::default(),
    };
    let object = copier.copy_object().and_then(|()| {
        jsonc_parser::parse_to_serde_value(&copier.copy, &jsonc_parser::ParseOptions::default())
            .ok()
    });
    let length = text.len() - copier.rest.len();
    Repaired {
        object,
        length,
        effort: length,
        repairs: copier.repairs,
    }
}

/// Copies one object. Its methods return `None` at the end of the text, or at anything but JSON.
struct Copier<'a> {
    inner_quotes: InnerQuotes,
    rest: &'a str,
    copy: String,
    repairs: Repairs,
}

impl<'a> Copier<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn take_char(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.take(next.len_utf8());
        Some(next)
    }

    fn copy_object(&mut self) -> Option<()> {
        let mut open = Vec::new();
        let mut previous = ':';
        loop {
            self.skip_space_and_comments()?;
            let next = self.rest.chars().next()?;
            let follows_value = !matches!(previous, '{' | '[' | ',' | ':');
            match next {
                '}' | ']' if previous == ',' => self.repairs.note(Repair::Comma),
                '}' | ']' | ',' | ':' => {}
                _ if follows_value => self.repairs.note(Repair::Comma),
                _ => {}
            }
            match next {
                '"' | '\'' => self.copy_string(previous == ':' || open.last() == Some(&'['))?,
                '{' | '[' | '}' | ']' | ',' | ':' => {
                    self.take(1);
                    self.copy.push(next);
                }
                _ => self.copy_word()?,
            }
            match next {
                '{' | '[' if open.len() == MAX_DEPTH => return None,
                '{' | '[' => open.push(next),
                '}' | ']' if open.len() <= 1 => return Some(()),
                '}' | ']' => drop(open.pop()),
                _ => {}
            }
            self.copy.push(' ');
            previous = next;
        }
    }

    fn skip_space_and_comments(&mut self) -> Option<()> {
        loop {
            self.rest = self.rest.trim_start();
            let end = if self.rest.starts_with("//") || self.rest.starts_with('#') {
                "\n"
            } else if self.rest.starts_with("/*") {
                "*/"
            } else {
                return Some(());
            };
            self.repairs.note(Repair::Comment);
            let rest = self.rest.split_once(end).map(|(_, rest)| rest);
            self.rest = rest.unwrap_or_default();
            rest?;
        }
    }

    /// Copies a number, a literal, or a key that has no quotes.
    fn copy_word(&mut self) -> Option<()> {
        let is_outside = |c: char| !c.is_ascii_alphanumeric() && !"_-+.".contains(c);
        let word = self.take(self.rest.find(is_outside).unwrap_or(self.rest.len()));
        let (written, repair) = match word {
            "" => {
                // What stopped the reading counts as read.
                self.take_char();
                return None;
            }
            _ if self.rest.trim_start().starts_with(':') => (word, Some(Repair::Quotes)),
            "true" | "false" | "null" => (word, None),
            "True" => ("true", Some(Repair::PythonLiteral)),
            "False" => ("false", Some(Repair::PythonLiteral)),
            "None" | "NaN" | "nan" => ("null", Some(Repair::PythonLiteral)),
            _ if word.parse::<f64>().is_ok() => (word, None),
            _ if word.starts_with(|c: char| c.is_ascii_digit()) => {
                // A range of lines, such as 12-14.
                self.repairs.note(Repair::Quotes);
                self.copy.extend(["\"", word, "\""]);
                return Some(());
            }
            _ => return None,
        };
        self.copy += written;
        if let Some(repair) = repair {
            self.repairs.note(repair);
        }
        Some(())
    }

    fn copy_string(&mut self, is_value: bool) -> Option<()> {
        let quote = self.take_char()?;
        if quote == '\'' {
            self.repairs.note(Repair::Quotes);
        }
        let mut lacks_escape = false;
        self.copy.push('"');
        let start = self.copy.len();
        let pairs_quotes = is_value && quote == '"' && self.inner_quotes == InnerQuotes::InPairs;
        let mut is_in_pair = false;
        loop {
            match self.take_char()? {
                '"' if pairs_quotes && self.ends_value(is_in_pair) => break,
                next if !pairs_quotes && next == quote && self.may_follow_string() => break,
                '"' => {
                    is_in_pair = !is_in_pair;
                    lacks_escape |= quote == '"';
                    self.copy += "\\\"";
                }
                '\\' if self.rest.starts_with('\'') => {
                    lacks_escape |= quote == '"';
                    self.take(1);
                    self.copy.push('\'');
                }
                '\\' if starts_with_escape(self.rest) => {
                    let escaped = self.take(1);
                    self.copy.extend(["\\", escaped]);
                }
                next @ ('\\' | '\0'..='\x1f') => {
                    lacks_escape = true;
                    self.copy += &format!("\\u{:04x}", u32::from(next));
                }
                next => self.copy.push(next),
            }
        }
        // No key needs such a repair. A quotation mark was left open, and has swallowed other text.
        if lacks_escape && self.rest.trim_start().starts_with(':') {
            return None;
        }
        // A value that was left open must not swallow an answer that follows it.
        let swallows = |key| self.copy[start..].contains(key);
        if pairs_quotes
            && lacks_escape
            && [r#"\"verdict\":"#, r#"\"findings\":"#]
                .into_iter()
                .any(swallows)
        {
            return None;
        }
        self.copy.push('"');
        self.repairs.note_times(Repair::Escape, lacks_escape.into());
        Some(())
    }

    /// Whether the quotation mark that was just read ends a value, under [`InnerQuotes::InPairs`].
    fn ends_value(&self, is_in_pair: bool) -> bool {
        let next = &self.rest[..self.rest.floor_char_boundary(LOOKAHEAD_BYTES)];
        if is_in_pair {
            return FINDING_KEY.is_match(next);
        }
        let may_open_pair = self.copy.ends_with([' ', '(', '[', '{', '=', ',', '`']);
        self.may_follow_string() && (!may_open_pair || AFTER_VALUE.is_match(next))
    }

    /// Whether the quotation mark that was just read can be the end of a string.
    fn may_follow_string(&self) -> bool {
        let rest = self.rest.trim_start_matches([' ', '\t']);
        let starts_comment = ["//", "/*", "# "].iter().any(|it| rest.starts_with(it));
        rest.is_empty() || rest.starts_with([',', ':', '}', ']', '|', '\r', '\n']) || starts_comment
    }
}

/// Whether `text`, which follows a backslash, makes one of JSON's escapes with it.
fn starts_with_escape(text: &str) -> bool {
    match text.as_bytes() {
        [b'u', digits @ ..] => digits
            .get(..4)
            .is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)),
        [next, ..] => br#""\/bfnrt"#.contains(next),
        [] => false,
    }
}
