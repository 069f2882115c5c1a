//! Finds the listed phrases in a text, where their surroundings let them stand.

use super::phrases::*;
use crate::text::key::{extended, key};
use crate::text::roles::{CHECKED, CONTRAST, FILLER, IS, JOIN, NOT, Roles, STOP};
use crate::text::table::Table;
use crate::text::terms::term_key;
use crate::text::words::{Pause, Word};

const IS_COMMAND: u64 = 1 << KINDS.len();
const IS_HARM: u64 = IS_COMMAND << 1;
const LONGEST_PHRASE: usize = 3;
/// How many words back a negation or a wish turns approval into its opposite.
const REVERSAL_REACH: usize = 4;
/// How many words on a `but` does so.
const CONTRAST_REACH: usize = 12;

static TABLE: Table<2048> = {
    let mut table = Table::new();
    let mut kind = 0;
    while kind < KINDS.len() {
        table.add(KINDS[kind].1, false, 1 << kind, 0);
        kind += 1;
    }
    table.add(COMMANDS, false, IS_COMMAND, 0);
    table.add(HARMS, true, IS_HARM, 0);
    table
};

/// A cue in a text.
pub struct Cue {
    pub kind: usize,
    pub span: std::ops::Range<usize>,
}

fn any(words: &[Word], roles: Roles) -> bool {
    words.iter().any(|word| word.is(roles))
}

/// `Not safe`, `should be safe`, `was safe` and `safe, but` approve of nothing.
fn is_reversed(words: &[Word], at: usize) -> bool {
    let mut earlier = (at.saturating_sub(REVERSAL_REACH)..at)
        .rev()
        .take_while(|&one| words[one + 1].pause == Pause::None)
        .map(|one| &words[one]);
    let later = words[at + 1..].iter().take(CONTRAST_REACH);
    let mut later = later.take_while(|word| word.pause < Pause::Clause);
    let is_wish = |word: &Word| TABLE.get(word.key) & 1 << REMEDY != 0;
    earlier.any(|word| {
        word.is(NOT) || is_wish(word) || matches!(word.text, "be" | "only" | "was" | "were")
    }) || later.any(|word| word.is(CONTRAST))
}

/// `The correct total is 5` says what is wanted, and `the total is correct` approves.
fn is_attribute(words: &[Word], at: usize) -> bool {
    let is_noun = |word: &Word| word.pause == Pause::None && !word.is(STOP | FILLER);
    let follows_verb = at > 0 && words[at - 1].is(IS);
    !follows_verb && !words[at].text.ends_with("ly") && words.get(at + 1).is_some_and(is_noun)
}

/// Whether a clause starts here with an imperative: a listed verb, or any word before an object.
fn is_command(words: &[Word], at: usize, is_listed: bool) -> bool {
    let word = &words[at];
    let Some(next) = words.get(at + 1).filter(|next| next.pause == Pause::None) else {
        return false;
    };
    let may_be_verb = word.roles == 0
        && !["s", "ed", "ing", "ly"]
            .iter()
            .any(|end| word.text.ends_with(end));
    let has_object = matches!(
        next.text,
        "the" | "a" | "an" | "it" | "them" | "both" | "not"
    );
    // A title often starts with a noun that could be a verb: `Sort order is stable`.
    let stands =
        (is_listed && (at > 0 || next.is_borrowed)) || (has_object && (is_listed || may_be_verb));
    word.pause >= Pause::Clause && stands
}

/// The `I` of `I/O` and the index `i` are no speaker.
fn is_symbol(words: &[Word], at: usize) -> bool {
    words[at].text == "i" || words.get(at + 1).is_some_and(|next| next.text == "O")
}

/// Where the harm is that the word at `at` negates, as in `no descriptor leak`.
fn negated_harm(words: &[Word], at: usize) -> Option<usize> {
    if !words[at].is(NOT) && !words[at].text.eq_ignore_ascii_case("nobody") {
        return None;
    }
    let mut buffer = String::new();
    let ahead = words[at + 1..].iter().take(REVERSAL_REACH);
    let mut ahead = ahead.take_while(|word| word.pause == Pause::None && !word.is(JOIN));
    let is_harm =
        |word| term_key(word, &mut buffer).is_some_and(|key| TABLE.get(key) & IS_HARM != 0);
    Some(at + 1 + ahead.position(is_harm)?)
}

/// The cues in the writer's own prose.
pub fn cues(words: &[Word]) -> Vec<Cue> {
    let mut cues = Vec::new();
    // After `should` or `if`, the rest of a clause says how things might be.
    let mut is_wished = false;
    for start in 0..words.len() {
        is_wished &= words[start].pause < Pause::Clause;
        is_wished |= words[start].text.eq_ignore_ascii_case("if")
            && !any(&words[start.saturating_sub(1)..start], CHECKED | STOP);
        if is_symbol(words, start) {
            continue;
        }
        cues.extend(negated_harm(words, start).map(|harm| Cue {
            kind: HARM_NEGATED,
            span: start..harm + 1,
        }));
        let mut phrase = key(b"");
        let ahead = words[start..].iter().take(LONGEST_PHRASE).enumerate();
        let joins = |&(at, word): &(usize, &Word)| {
            !word.is_borrowed && (at == 0 || word.pause == Pause::None)
        };
        for (at, word) in ahead.take_while(joins) {
            phrase = extended(phrase, word.spelling().as_bytes());
            let mut kinds = TABLE.get(phrase);
            phrase = extended(phrase, b"_");
            if at == 0 && is_command(words, start, kinds & IS_COMMAND != 0) {
                kinds |= 1 << REMEDY;
            }
            let may_describe =
                kinds & 1 << APPROVAL != 0 || matches!(word.text, "valid" | "right" | "complete");
            if may_describe && at == 0 && is_attribute(words, start) {
                kinds &= !(1 << APPROVAL | 1 << SUCCESS);
            }
            let reassuring = 1 << APPROVAL | 1 << PROTECTION | 1 << SUCCESS;
            if kinds & reassuring != 0 && is_reversed(words, start) {
                kinds = kinds & !reassuring | 1 << COMPLAINT;
            }
            is_wished |= kinds & 1 << REMEDY != 0;
            if is_wished {
                kinds &= !reassuring;
            }
            if kinds != 0 {
                let span = start..start + at + 1;
                let found = (0..KINDS.len()).filter(|kind| kinds & 1 << kind != 0);
                cues.extend(found.map(|kind| Cue {
                    kind,
                    span: span.clone(),
                }));
            }
        }
    }
    cues
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::words::words;

    fn kinds(text: &str) -> Vec<&'static str> {
        let found = cues(&words(text));
        found.iter().map(|cue| KINDS[cue.kind].0).collect()
    }

    #[test]
    fn named_kinds_are_where_they_say() {
        let names = [
            APPROVAL,
            PROTECTION,
            REMEDY,
            COMPLAINT,
            REQUEST,
            SUCCESS,
            HARM_NEGATED,
        ]
        .map(|at| KINDS[at].0);
        let expected = [
            "approval",
            "protection",
            "remedy",
            "complaint",
            "request",
            "success",
            "harm negated",
        ];
        assert_eq!(names, expected);
        assert_eq!(KINDS[SUSPICION].0, "suspicion");
        assert_eq!(KINDS[DISMISSAL].0, "dismissal");
        assert_eq!(KINDS[INQUIRY].0, "inquiry");
        assert_eq!(KINDS[HEARSAY].0, "hearsay");
    }

    #[test]
    fn approval_must_be_said_of_the_code_as_it_is() {
        assert_eq!(kinds("The total is Correct"), ["approval"]);
        assert_eq!(kinds("It isn't safe"), ["negation", "complaint"]);
        assert_eq!(kinds("It is safe today, but slow"), ["complaint"]);
        assert!(kinds("The correct total is 5, as `is safe` shows").is_empty());
    }

    #[test]
    fn a_negated_harm_is_a_cue() {
        assert_eq!(
            kinds("No descriptor leaks"),
            ["harm negated", "negation", "complaint"]
        );
        assert_eq!(kinds("No cap, so it overflows"), ["negation"]);
    }

    #[test]
    fn a_remedy_approves_of_nothing() {
        assert_eq!(
            kinds("Wrap the call so that all of it ends safely"),
            ["remedy"]
        );
    }

    #[test]
    fn a_symbol_is_no_speaker() {
        assert!(kinds("blocking I/O at index i").is_empty());
    }

    #[test]
    fn a_phrase_does_not_cross_a_pause() {
        assert_eq!(kinds("false alarm"), ["dismissal"]);
        assert!(kinds("false, alarm").is_empty());
    }

    #[test]
    fn a_command_proposes_a_remedy() {
        assert_eq!(kinds("It grows. Use a set."), ["remedy"]);
        assert_eq!(kinds("Hoist the commit"), ["remedy"]);
        assert!(kinds("Use of a set").is_empty());
    }
}
