//! Parses a JSON object that has small slips of syntax. It never completes one that was cut off.
//!
//! `jsonc_parser` does the parsing. It needs the object alone, with well-formed strings, so one pass
//! first finds the object's end, escapes what its strings should have escaped, and counts the slips.

use serde_json::Value;

use crate::ledger::{Repair, Repairs};

/// No answer is nested more deeply than this.
const MAX_DEPTH: usize = 64;

/// What came of reading from an opening brace.
pub struct Repaired {
    /// `None` if the text is not an object, even with repairs.
    pub object: Option<Value>,
    /// How many bytes were read.
    pub length: usize,
    pub repairs: Repairs,
}

/// Reads the object at the start of `text`.
pub fn repair(text: &str) -> Repaired {
    let mut copier = Copier {
        rest: text,
        copy: String::new(),
        repairs: Repairs::default(),
    };
    let object = copier.copy_object().and_then(|()| {
        jsonc_parser::parse_to_serde_value(&copier.copy, &jsonc_parser::ParseOptions::default())
            .ok()
    });
    Repaired {
        object,
        length: text.len() - copier.rest.len(),
        repairs: copier.repairs,
    }
}

/// Copies one object. Its methods return `None` at the end of the text, or at anything but JSON.
struct Copier<'a> {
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
        let mut depth = 0;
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
                '"' | '\'' => self.copy_string()?,
                '{' | '[' | '}' | ']' | ',' | ':' => {
                    self.take(1);
                    self.copy.push(next);
                }
                _ => self.copy_word()?,
            }
            match next {
                '{' | '[' if depth == MAX_DEPTH => return None,
                '{' | '[' => depth += 1,
                '}' | ']' if depth <= 1 => return Some(()),
                '}' | ']' => depth -= 1,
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

    fn copy_string(&mut self) -> Option<()> {
        let quote = self.take_char()?;
        if quote == '\'' {
            self.repairs.note(Repair::Quotes);
        }
        let mut lacks_escape = false;
        self.copy.push('"');
        loop {
            match self.take_char()? {
                next if next == quote && self.may_follow_string() => break,
                '"' => {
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
        self.copy.push('"');
        self.repairs.note_times(Repair::Escape, lacks_escape.into());
        Some(())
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
