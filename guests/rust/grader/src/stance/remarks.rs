//! Clauses that name nothing in the code, such as `but it does not` or `I see no sign that`.
//!
//! They can only be about the finding itself, so their polarity is enough, in any phrasing.

use std::ops::Range;

use super::Force;
use super::context::{REACH, all, any, is_asserted, is_opening};
use crate::text::roles::*;
use crate::text::words::{Pause, Word};

struct Remark<'a> {
    text: &'a [Word<'a>],
    span: Range<usize>,
    /// The matter that it is about follows it, after a word such as `that`.
    introduces: bool,
}

impl<'a> Remark<'a> {
    fn starting(text: &'a [Word<'a>], start: usize) -> Option<Self> {
        let starts_clause = text[start].pause > Pause::None
            || any(&text[start.saturating_sub(1)..start], CONTRAST | JOIN);
        if !starts_clause || text[start].is(CONTRAST | SCOPE) {
            return None;
        }
        let breaks = |word: &Word| word.pause > Pause::None || word.is(CONTRAST);
        let rest = text[start + 1..].iter().take(REACH);
        let mut end = start + 1 + rest.take_while(|w| w.roles != 0 && !breaks(w)).count();
        let introduces = !text.get(end).is_none_or(breaks);
        if introduces {
            let link = (start + 2..end).find(|&at| text[at].is(LINK));
            end = link.filter(|_| text[start].pause > Pause::None)? + 1;
        }
        Some(Self {
            text,
            span: start..end,
            introduces,
        })
    }

    fn words(&self) -> &[Word<'a>] {
        &self.text[self.span.clone()]
    }

    fn has(&self, roles: Roles) -> bool {
        any(self.words(), roles)
    }

    fn has_only(&self, roles: Roles) -> bool {
        all(self.words(), roles)
    }

    /// `It should close the file, but it does not` reports a defect.
    fn follows_expectation(&self) -> bool {
        let start = self.span.start;
        let earlier = &self.text[start.saturating_sub(REACH)..start];
        let is_inquiry =
            self.text[0].is(SELF | THIS | CHECKED) && any(&self.text[..start.min(REACH)], WHETHER);
        !is_inquiry
            && self.text[start].pause == Pause::None
            && earlier.last().is_some_and(|word| word.is(CONTRAST))
            && earlier
                .iter()
                .any(|word| word.is(UNREAL | NEED) && !word.is(SCOPE))
    }

    /// A lone word in brackets or in a list is a value more often than an opinion.
    fn is_item(&self) -> bool {
        let follows_filler = any(
            &self.text[self.span.start.saturating_sub(1)..self.span.start],
            FILLER,
        );
        self.span.len() == 1 && self.words()[0].pause < Pause::Clause && !follows_filler
    }

    /// Whether its negation is of the finding.
    fn denies(&self) -> bool {
        // `This is not safe` reports a defect.
        if self.has(GOOD | HANDLED | HANDLES | WORK | SHOULD) {
            return false;
        }
        let first = &self.words()[0];
        let is_last = self
            .text
            .get(self.span.end)
            .is_none_or(|w| w.pause >= Pause::Clause);
        // `It worked, and no longer does` reports a defect.
        let is_bare = self.has_only(NOT | FILLER | THIS | SELF | JOIN | LINK)
            && !self.words().iter().any(|word| word.text == "longer");
        // `Nothing happens` is a symptom, and `no fix` may be a complaint.
        let is_nothing = first.is(NOT) && !first.is(STOP);
        self.has(TROUBLE | AILING | SAY)
            || (self.has(HAPPEN) && (self.has(THIS) || first.is(NOT) && !is_nothing))
            || (self.has(SELF) && self.has(THINK))
            || (self.has(ACTION) && (self.has(NEEDED | NEED) || is_nothing))
            || (self.introduces && self.has(EVIDENCE))
            || (is_bare && is_last && !self.follows_expectation())
    }

    fn reassures(&self) -> bool {
        // `Expected:` and `Fixed code:` are headings, and `as expected` confirms a defect.
        let is_sentence =
            self.has(IS | CHECKED | ALREADY | SHOULD) || (self.span.len() > 2 && self.has(THIS));
        let is_good = self.has(FINE) || (is_sentence && self.has(GOOD));
        (is_good && !self.has(TROUBLE | UNTRUE | MAY | HANDLES | ACTION))
            || (is_sentence && self.has(HANDLED) && !self.has(MAY | SHOULD))
            // Later in a text, `this fixes it` is said of a proposed remedy.
            || (self.has(HANDLES) && is_opening(self.text, self.span.start))
    }

    fn dismisses(&self) -> bool {
        let is_label = self.span.start == 0;
        let is_request = !self.words()[0].is(THIS)
            && self.has_only(IGNORE | FILLER | TALK | SELF | CLAIM | MAY | PERSON);
        (self.has(UNTRUE) && (self.introduces || self.has(CLAIM | SAY | SELF | PERSON)))
            || (self.has(FALSE) && self.has(ALARM | HAPPEN))
            || (self.has(IGNORE) && is_request)
            || (self.has(RULE) && self.has(OUT))
            || (is_label
                && self.has(CLOSED | FALSE)
                && self.has_only(CLOSED | FALSE | CHECKED | JOIN))
    }

    fn force(&self) -> Option<Force> {
        let is_unreal =
            |word: &Word| word.is(UNREAL | LACK) && !word.is(SHOULD | LINK | NEED | CLOSED);
        let is_against = if self.has(NOT) {
            self.denies()
        } else {
            !self.has(NEED) && (self.reassures() || self.dismisses())
        };
        if is_against
            && !self.is_item()
            && !self.words().iter().any(is_unreal)
            && is_asserted(self.text, &self.span)
        {
            return Some(Force::Denial);
        }
        let is_inquiry = self.has(CHECKED) && self.text[self.span.end - 1].is(WHETHER);
        (is_inquiry && self.span.start == 0).then_some(Force::Doubt)
    }
}

/// The remark that starts at this word, if it stands against the finding.
pub fn at(words: &[Word], start: usize) -> Option<(Force, Range<usize>)> {
    let remark = Remark::starting(words, start)?;
    Some((remark.force()?, remark.span))
}
