//! A looser reading of a text's first and last clauses, for denials in unforeseen words.
//!
//! It lets unknown words by, so it can only raise a doubt.

use std::ops::Range;

use super::context::{REACH, any, before, is_asserted};
use crate::text::roles::*;
use crate::text::words::{Pause, Word};

const MOST_UNKNOWN: usize = 3;

/// The words after the first one that has any of these roles.
fn past<'a>(words: &'a [Word<'a>], roles: Roles) -> &'a [Word<'a>] {
    let at = words.iter().position(|word| word.is(roles));
    at.map_or(&[], |at| &words[at + 1..])
}

fn ends_in(words: &[Word], roles: Roles) -> bool {
    words.last().is_some_and(|word| word.is(roles))
}

fn negates_finding(clause: &[Word]) -> bool {
    let negated = past(clause, NOT);
    let is_of_finding =
        clause[0].is(THIS | SELF | PERSON) || ends_in(clause, THIS) && !ends_in(clause, LINK);
    let is_denied = ends_in(negated, TROUBLE | HAPPEN)
        || (any(negated, SAY | CLAIM) && any(clause, THIS))
        // `We do not check that` is said of the code, and `I do not` is not.
        || (clause[0].text == "I" && ends_in(negated, LINK));
    is_of_finding && is_denied && !any(negated, GOOD | HANDLED | HANDLES)
}

fn sets_finding_aside(clause: &[Word]) -> bool {
    let is_modal = any(clause, MAY | WOULD);
    let is_hearsay = any(clause, CLAIM) || (any(clause, PERSON) && is_modal);
    let is_reassuring = ends_in(past(clause, HANDLED | HANDLES), THIS)
        || (any(clause, THIS) && ends_in(clause, FINE | BOGUS))
        || (clause[0].is(THIS) && any(clause, FINE | ALREADY) && any(clause, GOOD | HANDLED));
    (is_hearsay && ends_in(clause, THAT))
        || (any(clause, SELF | PERSON) && ends_in(clause, UNTRUE | GOOD))
        || (is_reassuring && !is_modal)
}

fn leans_against(clause: &[Word]) -> bool {
    let unknown = clause.iter().filter(|word| word.roles == 0).count();
    unknown <= MOST_UNKNOWN
        && !any(clause, UNREAL | LACK | SCOPE)
        && if any(clause, NOT) {
            negates_finding(clause)
        } else {
            sets_finding_aside(clause)
        }
}

/// The first or last clause, if it leans against the finding.
pub fn find(words: &[Word]) -> Option<Range<usize>> {
    let last = words.len().checked_sub(1)?;
    let closing = last - before(words, last, Pause::Comma).len()..words.len();
    let ends_preface = |&at: &usize| words[at].pause >= Pause::Clause || words[at - 1].is(LINK);
    let opening = (2..words.len().min(REACH))
        .find(ends_preface)
        .map(|end| 0..end);
    // A clause that is the whole text is the finding itself.
    let clauses = opening.into_iter().chain([closing]);
    let mut clauses = clauses.filter(|span| span.len() < words.len());
    clauses.find(|span| leans_against(&words[span.clone()]) && is_asserted(words, span))
}
