//! Shortening and showing text that came from elsewhere.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// At most the first `limit` bytes, with an ellipsis where something was cut.
pub fn head(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit)])
}

/// At most the last `limit` bytes, with an ellipsis where something was cut.
pub fn tail(text: &str, limit: usize) -> String {
    let text = text.trim();
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("…{}", &text[text.ceil_char_boundary(text.len() - limit)..])
}

/// At most `limit` bytes, half from the start and half from the end, with an ellipsis between them.
pub fn both_ends(text: &str, limit: usize) -> String {
    let text = text.trim();
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}\n{}", head(text, limit / 2), tail(text, limit / 2))
}

/// A program's output without the codes that colour it, move the cursor or make a link. A line that
/// would be written over stays, as a line of its own.
pub fn without_terminal_codes(text: &str) -> String {
    static CODES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)").unwrap()
    });
    let text = CODES.replace_all(text, "");
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// A program's output without the codes that colour it on a terminal.
pub fn without_colours(text: &str) -> Cow<'_, str> {
    static COLOURS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m|\x1b\(B").unwrap());
    COLOURS.replace_all(text, "")
}

/// A number with its noun: `1 check`, `2 checks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few names, and how many more there are.
pub fn list_first_few<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 3;
    let mut names = names.into_iter();
    let first = names.by_ref().take(SHOWN);
    let shown: Vec<String> = first.map(|name| head(name.as_ref(), 200)).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The name that a variant of a plain enum has in JSON, so that text and JSON agree.
pub fn name_of(value: &impl serde::Serialize) -> String {
    let name = serde_json::to_value(value).ok();
    name.as_ref()
        .and_then(|name| name.as_str())
        .expect("the enum has no fields")
        .to_owned()
}

/// Replaces each secret with `[redacted]`, whether it appears as it is or escaped for JSON.
pub fn redact(bytes: &[u8], secrets: &[String]) -> Vec<u8> {
    let forms = secrets
        .iter()
        .filter(|secret| !secret.is_empty())
        .flat_map(|secret| {
            let quoted = serde_json::Value::from(secret.as_str()).to_string();
            let quoted = quoted[1..quoted.len() - 1].to_owned();
            [secret.clone(), quoted.replace('/', "\\/"), quoted]
        });
    forms.fold(bytes.to_vec(), |bytes, form| {
        let mut clean = Vec::with_capacity(bytes.len());
        let mut copied = 0;
        for at in memchr::memmem::find_iter(&bytes, &form) {
            clean.extend([&bytes[copied..at], b"[redacted]"].concat());
            copied = at + form.len();
        }
        clean.extend(&bytes[copied..]);
        clean
    })
}

/// Puts text in a Markdown code fence that is too long for the text to close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// The line that a byte is on, counted from 1.
pub fn line_at(text: &[u8], offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text[..offset.min(text.len())]).count()
}

/// Spells out what a terminal would act on: control characters and marks that reorder text.
pub fn escape_for_terminal(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (c.is_control() && !matches!(c, '\n' | '\t')) || reorders {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Like [`plain`], for a name that must stay on its line.
pub fn one_line(text: &str) -> String {
    escape_for_terminal(text)
        .replace('\n', "\\n")
        .replace('\t', "\\t")
}
