//! Finds a negation of the main verb, as in `the handler does not leak`.

use crate::text::roles::{CONTRAST, FILLER, JOIN, NOT, STOP, SUBORDINATOR};
use crate::text::words::{Pause, Word};

/// In words. A longer subject has a verb of its own.
const LONGEST_SUBJECT: usize = 14;

/// The word that the text's first clause negates, if it negates its verb.
pub fn negated<'a, 'b>(words: &'b [Word<'a>]) -> Option<&'b Word<'a>> {
    if words.first()?.is(SUBORDINATOR) {
        return None;
    }
    let goes_on =
        |word: &&Word| word.pause < Pause::Clause && !word.is(SUBORDINATOR | CONTRAST | JOIN);
    let mut clause = words
        .iter()
        .skip(1)
        .take(LONGEST_SUBJECT)
        .take_while(goes_on);
    let at = 1 + clause.position(|word| word.is(NOT))?;
    // `DELETE, not PUT` and `has no limit` negate a noun.
    let next = words.get(at + 1)?.text;
    let is_of_noun = matches!(next, "a" | "an") || (words[at].text == "no" && next != "longer");
    if is_of_noun || words[at].pause > Pause::None || words[at].text == "non" {
        return None;
    }
    words[at + 1..].iter().find(|word| !word.is(FILLER | STOP))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::words::words;

    fn verb(text: &str) -> Option<&str> {
        negated(&words(text)).map(|word| word.text)
    }

    #[test]
    fn each_way_to_negate_a_verb_is_found() {
        for negation in [
            "does not",
            "doesn't ever",
            "will never",
            "cannot",
            "can no longer",
        ] {
            assert_eq!(verb(&format!("The pool {negation} leak")), Some("leak"));
        }
    }

    #[test]
    fn a_negated_noun_or_condition_is_not() {
        for text in [
            "Use DELETE, not PUT",
            "It has no limit",
            "It fails if the row does not exist",
            "It is not",
            "It is not a number",
            "If it does not exist",
        ] {
            assert_eq!(verb(text), None, "{text}");
        }
    }
}
