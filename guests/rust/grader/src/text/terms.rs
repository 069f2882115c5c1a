//! The term that a word stands for: a stem, or an identifier kept whole.

use super::key::{Key, key};
use super::roles::STOP;
use super::stem::stem;
use super::vocabulary::Entry;
use super::words::{Word, lower, words};

/// Less than a rare word's: a name says where a defect is, and its neighbours have it too.
const IDENTIFIER_WEIGHT: f64 = 0.8;
/// Words that begin with this many of the same letters are taken for kin.
const KIN_PREFIX: usize = 6;
const SHORTEST_HALF: usize = 4;
const LONGEST_HALF: usize = 6;

#[derive(Clone)]
pub struct Term<'a> {
    pub written: &'a str,
    pub key: Key,
    pub entry: Entry,
    pub weight: f64,
    /// Of its first letters, if it is a long word.
    pub prefix: Option<Key>,
    /// The stems in it, if it is an identifier or a compound.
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

/// The stems in an identifier. A plain word has none. `buffer` is scratch space.
pub fn part_keys(word: &str, buffer: &mut String) -> impl Iterator<Item = Key> {
    let is_identifier = parts(word).nth(1).is_some();
    parts(if is_identifier { word } else { "" }).map(|part| {
        lower(part, buffer);
        key(stem(buffer.as_bytes()))
    })
}

/// The stems of two listed words that are written as one, such as `filename`.
fn halves(word: &[u8]) -> Option<[Key; 2]> {
    let cuts = SHORTEST_HALF..=word.len().checked_sub(SHORTEST_HALF)?.min(LONGEST_HALF);
    let listed = |half| Some(key(stem(half))).filter(|&key| Entry::of(key).is_listed());
    cuts.into_iter()
        .find_map(|cut| Some([listed(&word[..cut])?, listed(&word[cut..])?]))
}

/// The key of the word's term. `buffer` is scratch space.
pub fn term_key(word: &Word, buffer: &mut String) -> Option<Key> {
    spell(word, buffer).map(|()| key(buffer.as_bytes()))
}

impl<'a> Term<'a> {
    /// The keys that its synonyms and kindred words have too.
    pub fn kin(&self) -> impl Iterator<Item = Key> + use<> {
        self.entry.group().into_iter().chain(self.prefix)
    }

    /// `buffer` is scratch space.
    pub fn of(word: &Word<'a>, buffer: &mut String) -> Option<Self> {
        let whole = term_key(word, buffer)?;
        let entry = Entry::of(whole);
        let prefix = buffer.as_bytes().get(..KIN_PREFIX).map(key);
        let mut term = Self {
            written: word.text,
            key: whole,
            entry,
            weight: IDENTIFIER_WEIGHT,
            prefix: None,
            parts: part_keys(word.text, buffer).collect(),
        };
        if term.parts.is_empty() {
            (term.weight, term.prefix) = (entry.weight(), prefix);
            if !entry.is_listed() {
                lower(word.text, buffer);
                term.parts
                    .extend(halves(buffer.as_bytes()).into_iter().flatten());
            }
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
    fn a_compound_of_listed_words_has_parts() {
        assert_eq!(halves(b"filename"), Some([key(b"fil"), key(b"nam")]));
        assert_eq!(halves(b"kangaroo"), None);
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
