//! Reads an edge of a text: is it about the finding rather than the code, and does it dismiss it?
//!
//! The ways to dismiss a finding are endless, and the ways to stand by one are few. So a remark
//! about the finding counts against it, unless its words show it to be benign.

use std::ops::Range;

use super::cues::Cue;
use super::edges::edges;
use super::lexicon::Lexicon;
use super::phrases::KINDS;
use crate::text::roles::{NOT, STOP};
use crate::text::words::{Pause, Word};

/// Stands for a word that the lexicon lacks.
const UNKNOWN: [&str; 2] = ["<unknown>", ""];

/// A word, its role, a pair of words, a kind of cue, or a mark of where the remark stands.
pub struct Token<'a> {
    pub name: [&'a str; 2],
    pub is_negated: bool,
}

fn name<'a>(word: &Word<'a>) -> &'a str {
    let text = word.text.as_bytes();
    let has_hump = text
        .windows(2)
        .any(|two| two[0].is_ascii_lowercase() && two[1].is_ascii_uppercase());
    if word.is_borrowed || has_hump || !text.iter().all(u8::is_ascii_alphabetic) {
        "<code>"
    } else {
        word.spelling()
    }
}

/// What the classifiers see of these words.
fn tokens<'a>(words: &[Word<'a>], cues: &[Cue], span: Range<usize>) -> Vec<Token<'a>> {
    let place = match words[span.start].pause {
        _ if span.start == 0 => "<opening>",
        Pause::Sentence => "<sentence>",
        Pause::Clause => "<clause>",
        Pause::Comma => "<phrase>",
        Pause::None => "<predicate>",
    };
    let token = |name, is_negated| Token { name, is_negated };
    let mut tokens = Vec::with_capacity(3 * span.len() + 2);
    tokens.push(token([place, ""], false));
    let within = cues.iter().filter(|cue| span.contains(&cue.span.start));
    tokens.extend(within.map(|cue| token(["<cue>", KINDS[cue.kind].0], false)));
    let (mut previous, mut is_negated) = ("<start>", false);
    for word in &words[span] {
        if word.pause > Pause::None {
            (previous, is_negated) = ("<start>", false);
        }
        let name = name(word);
        tokens.push(token([name, ""], is_negated));
        tokens.push(token([previous, name], false));
        if word.is(NOT | STOP) {
            let role = if word.is(NOT) { "<not>" } else { "<stop>" };
            tokens.push(token([role, ""], is_negated));
        }
        (previous, is_negated) = (name, is_negated || word.is(NOT));
    }
    tokens.push(token([previous, "<end>"], false));
    tokens
}

/// The chance that these tokens are about the finding, and dismiss it.
pub fn dismissal(tokens: &[Token], lexicon: &mut Lexicon) -> f64 {
    let (mut talk, mut against) = (0.0, 0.0);
    for token in tokens {
        let is_word = token.name[1].is_empty();
        let found = lexicon.weights(token.name);
        let Some(found) = found.or_else(|| lexicon.weights(is_word.then_some(UNKNOWN)?)) else {
            continue;
        };
        talk += found.talk;
        against += if token.is_negated {
            found.against_if_negated
        } else {
            found.against
        };
    }
    let scale = (tokens.len() as f64).sqrt();
    let [talk_bias, against_bias] = crate::fitted::remark::WEIGHTS;
    let chance = |log_odds: f64| 1.0 / (1.0 + (-log_odds).exp());
    chance(talk_bias + talk / scale) * chance(against_bias + against / scale)
}

/// Each edge of a text, with its tokens.
pub fn remarks<'a>(
    words: &[Word<'a>],
    cues: &[Cue],
) -> impl Iterator<Item = (Range<usize>, Vec<Token<'a>>)> {
    let read = |span: Range<usize>| (span.clone(), tokens(words, cues, span));
    edges(words).into_iter().map(read)
}
