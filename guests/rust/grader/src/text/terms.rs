//! The term that a word stands for: a stem, or an identifier kept whole.

use super::key::{Key, key};
use super::roles::STOP;
use super::stem::stem;
use super::vocabulary::Entry;
use super::words::{Word, lower, words};

const IDENTIFIER_WEIGHT: f64 = 1.0;
/// Mostly line numbers and examples, which two people seldom choose alike.
const NUMBER_WEIGHT: f64 = 0.3;
/// Words that begin with this many of the same letters are taken for kin.
const KIN_PREFIX: usize = 6;

#[derive(Clone)]
pub struct Term<'a> {
    pub written: &'a str,
    pub key: Key,
    pub entry: Entry,
    pub weight: f64,
    /// Of its first letters, if it is a long word.
    pub prefix: Option<Key>,
    /// The stems in it, if it is an identifier.
    pub parts: Vec<Key>,
}

/// The words in `snake_case`, `camelCase` or `HTTPServer`. A plain word has one.
fn parts(word: &str) -> impl Iterator<Item = &str> {
    let mut rest = word;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches('_');
        let bytes = rest.as_bytes();
        let is_lower = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_lowercase);
        let starts_part = |&at: &usize| {
            let is_hump = || is_lower(at - 1) || (is_lower(at + 1) && is_lower(at + 2));
            bytes[at] == b'_' || (bytes[at].is_ascii_uppercase() && is_hump())
        };
        let part;
        (part, rest) = rest.split_at((1..bytes.len()).find(starts_part).unwrap_or(bytes.len()));
        (!part.is_empty()).then_some(part)
    })
}

/// Writes the word's term over `buffer`, unless it has none. `max_age` and `maxAge` are one term.
fn spell(word: &Word, buffer: &mut String) -> Option<()> {
    if word.is(STOP) {
        return None;
    }
    lower(word.text, buffer);
    if word.text.contains('_') {
        buffer.retain(|c| c != '_');
    }
    buffer.truncate(stem(buffer.as_bytes()).len());
    (!buffer.is_empty()).then_some(())
}

/// The key of the word's term. `buffer` is scratch space.
pub fn term_key(word: &Word, buffer: &mut String) -> Option<Key> {
    spell(word, buffer).map(|()| key(buffer.as_bytes()))
}

impl<'a> Term<'a> {
    /// `buffer` is scratch space.
    pub fn of(word: &Word<'a>, buffer: &mut String) -> Option<Self> {
        let whole = term_key(word, buffer)?;
        let entry = Entry::of(whole);
        let mut term = Self {
            written: word.text,
            key: whole,
            entry,
            weight: entry.weight(),
            prefix: None,
            parts: Vec::new(),
        };
        if parts(word.text).nth(1).is_some() {
            term.weight = IDENTIFIER_WEIGHT;
            term.parts.extend(parts(word.text).map(|part| {
                lower(part, buffer);
                key(stem(buffer.as_bytes()))
            }));
        } else if buffer.bytes().all(|byte| byte.is_ascii_digit()) {
            term.weight = NUMBER_WEIGHT;
        } else {
            term.prefix = buffer.as_bytes().get(..KIN_PREFIX).map(key);
        }
        Some(term)
    }
}

pub fn normalise(text: &str) -> Vec<String> {
    let mut buffer = String::new();
    let spelled = |word| spell(word, &mut buffer).map(|()| buffer.clone());
    words(text).iter().filter_map(spelled).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_keep_their_order_and_identifiers_stay_whole() {
        assert_eq!(
            normalise("The locks don't guard max_count, or maxCount ___"),
            ["lock", "guard", "maxcount", "maxcount"]
        );
    }

    #[test]
    fn identifiers_have_parts() {
        let split = |word| parts(word).collect::<Vec<_>>();
        assert_eq!(
            split("_HTTPServer_getIDs"),
            ["HTTP", "Server", "get", "IDs"]
        );
        assert_eq!(split("naïve"), ["naïve"]);
    }
}
