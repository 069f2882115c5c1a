//! What surrounds some words, and whether that lets them stand as the writer's opinion.

use std::ops::Range;

use crate::text::roles::*;
use crate::text::words::{Pause, Word};

/// How far surroundings are read. The bound keeps time linear in a text with no stops.
pub const REACH: usize = 12;

pub fn any(words: &[Word], roles: Roles) -> bool {
    words.iter().any(|word| word.is(roles))
}

pub fn all(words: &[Word], roles: Roles) -> bool {
    words.iter().all(|word| word.is(roles))
}

/// The words before `at`, back to a pause of this strength or a `but`.
pub fn before<'a>(words: &'a [Word<'a>], at: usize, pause: Pause) -> &'a [Word<'a>] {
    let least = at.saturating_sub(REACH);
    let starts =
        |&one: &usize| words[one].pause >= pause || (one > 0 && words[one - 1].is(CONTRAST));
    &words[(least..=at).rev().find(starts).unwrap_or(least)..at]
}

/// The words from `at`, up to a pause of this strength.
pub fn after<'a>(words: &'a [Word<'a>], at: usize, pause: Pause) -> &'a [Word<'a>] {
    let ahead = words[at..].iter().take(REACH);
    &words[at..at + ahead.take_while(|word| word.pause < pause).count()]
}

/// Whether nothing about the code has been said before `at`.
pub fn is_opening(words: &[Word], at: usize) -> bool {
    at < REACH && all(&words[..at], Roles::MAX)
}

/// Whether the words are not supposed, limited, said in passing, or taken back by a `but`.
pub fn is_asserted(words: &[Word], span: &Range<usize>) -> bool {
    let clause = before(words, span.start, Pause::Clause);
    let tail = after(words, span.end, Pause::Comma);
    let next = words.get(span.end);
    let is_limited = clause.first().is_some_and(|word| word.is(SCOPE))
        || (tail.first().is_some_and(|word| word.is(LIMIT)) && !all(tail, STOP | TALK));
    // A `but` in the matter that the words bring in belongs to that matter.
    let introduces = words[span.end - 1].is(LINK | SAY | THINK | DOUBT)
        || next.is_some_and(|word| word.is(LINK) || word.pause >= Pause::Clause);
    let is_preface = span.start == clause.len() && introduces;
    let ahead = &words[span.end
        ..words
            .len()
            .min(span.end + if is_preface { 1 } else { REACH })];
    let is_question = words[span.start].is(IS)
        && !words[span.start].is(THIS)
        && clause.is_empty()
        && words.get(span.start + 1).is_some_and(|word| word.is(THIS));
    !is_limited
        && !is_question
        && !any(ahead, CONTRAST)
        && !any(before(words, span.start, Pause::Comma), UNREAL | ASIDE)
        && !any(&clause[..clause.len().min(3)], ASIDE)
        && !any(&words[span.clone()], ASIDE)
}
