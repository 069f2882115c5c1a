//! Splits text into words, noting the punctuation and code marks around each.

use super::key::{Key, key};
use super::roles::{FILLER, IS, NOT, Roles, STOP, THIS, roles};

/// The strongest punctuation between a word and the one before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Pause {
    None,
    Comma,
    Clause,
    Sentence,
}

#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub written: &'a str,
    /// As written, less a clitic such as `'s`.
    pub text: &'a str,
    /// Of its lower case.
    pub key: Key,
    pub roles: Roles,
    pub pause: Pause,
    /// It is in a fenced block.
    pub is_fenced: bool,
    /// It is code or a quotation, and so not the writer's opinion.
    pub is_borrowed: bool,
}

impl<'a> Word<'a> {
    /// Its text, or `not` for any negative contraction.
    pub fn spelling(&self) -> &'a str {
        let is_contraction = self.is(NOT) && self.written.len() > self.text.len();
        if is_contraction { "not" } else { self.text }
    }

    pub fn is(&self, any: Roles) -> bool {
        self.roles & any != 0
    }
}

/// Writes the lower case of `word` over `buffer`.
pub fn lower(word: &str, buffer: &mut String) {
    buffer.clear();
    if word.is_ascii() {
        buffer.push_str(word);
        buffer.make_ascii_lowercase();
    } else {
        buffer.extend(word.chars().flat_map(char::to_lowercase));
    }
}

/// Chinese and Japanese put no spaces between words, so each character counts as one.
fn stands_alone(c: char) -> bool {
    matches!(c, '\u{3041}'..='\u{9fff}')
}

fn word_length(text: &str) -> usize {
    let is_inner = |c: char| c == '_' || (c.is_alphanumeric() && !stands_alone(c));
    match text.chars().next() {
        Some(first) if stands_alone(first) => first.len_utf8(),
        _ => text.find(|c| !is_inner(c)).unwrap_or(text.len()),
    }
}

/// The clitic that `text` starts with, and what follows it.
fn clitic(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix(['\'', '’'])?;
    let (clitic, rest) = rest.split_at(word_length(rest));
    matches!(clitic, "t" | "T" | "s" | "re" | "ve" | "ll" | "d" | "m").then_some((clitic, rest))
}

/// The pause that `mark` makes. A mark with no space after it is code, as in `a.b` or `a::b`.
fn pause_of(mark: char, rest: &str) -> Pause {
    let is_spaced = !rest.starts_with(|c: char| c.is_alphanumeric() || "_:=(".contains(c));
    match mark {
        '.' | '!' | '?' if is_spaced => Pause::Sentence,
        // One line break may be wrapping; a blank line or a bullet is not.
        '\n' if rest.starts_with(['\n', '\r', '-', '*', '#']) => Pause::Sentence,
        ';' | ':' | '-' | ']' if rest.starts_with(char::is_whitespace) => Pause::Clause,
        '—' | '–' => Pause::Clause,
        ',' | '(' | ')' => Pause::Comma,
        _ => Pause::None,
    }
}

pub fn words(text: &str) -> Vec<Word<'_>> {
    let mut words = Vec::with_capacity(text.len() / 6);
    let mut buffer = String::new();
    let (mut rest, mut pause) = (text, Pause::Sentence);
    let (mut is_fenced, mut is_inline) = (false, false);
    while let Some(mark) = rest.chars().next() {
        if mark == ' ' {
            rest = &rest[1..];
            continue;
        }
        let length = word_length(rest);
        if length > 0 {
            let whole = rest;
            let text;
            (text, rest) = rest.split_at(length);
            lower(text, &mut buffer);
            let key = key(buffer.as_bytes());
            // `not` in code denies nothing.
            let mut roles = roles(key) & if is_fenced || is_inline { STOP } else { !0 };
            if let Some((clitic, after)) = clitic(rest) {
                rest = after;
                match clitic {
                    "t" | "T" => roles = STOP | NOT,
                    "s" | "re" if roles & THIS != 0 => roles |= IS | FILLER,
                    _ => {}
                }
            }
            words.push(Word {
                written: &whole[..whole.len() - rest.len()],
                text,
                key,
                roles,
                pause,
                is_fenced,
                is_borrowed: is_fenced || is_inline,
            });
            pause = Pause::None;
        } else if let Some(after) = rest.strip_prefix("```") {
            // A fence that is never closed must not swallow the rest of the text.
            is_fenced = !is_fenced && after.contains("```");
            (rest, pause) = (after, Pause::Sentence);
        } else {
            rest = &rest[mark.len_utf8()..];
            match mark {
                '`' => is_inline = !is_inline && rest.contains('`'),
                '\n' => is_inline = false,
                _ => {}
            }
            if !is_inline {
                pause = pause.max(pause_of(mark, rest));
            }
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dot_in_a_name_ends_no_sentence() {
        let pauses: Vec<_> = words("a.b c. d; e").iter().map(|w| w.pause).collect();
        use Pause::{Clause, None, Sentence};
        assert_eq!(pauses, [Sentence, None, None, Sentence, Clause]);
    }

    #[test]
    fn a_contraction_negates_and_code_does_not() {
        let negates = |text| words(text).iter().any(|word| word.is(NOT));
        assert!(negates("it doesn’t"));
        assert!(!negates("`if not x`"));
    }

    #[test]
    fn only_a_closed_fence_holds_code() {
        assert!(words("a ```b``` c")[1].is_fenced);
        assert!(!words("a ```b c")[1].is_fenced);
    }

    #[test]
    fn ideographs_are_words() {
        assert_eq!(words("缓存ab").len(), 3);
    }
}
