//! Whether a text asserts what it describes. Word overlap cannot see a denial.
//!
//! Real findings are full of `not`, so no single word decides. A frame must fit, and it must
//! be asserted: not supposed, limited, or taken back by a later `but`.

use crate::text::roles::*;
use crate::text::words::{Pause, Word};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Force {
    /// The text may be a denial.
    Doubt,
    Denial,
}

/// Words that stand against the text they are in.
pub struct Objection {
    pub force: Force,
    pub words: String,
}

/// What must be around a frame's words.
#[derive(Clone, Copy, PartialEq)]
enum Setting {
    Anywhere,
    /// They end their clause: `cannot happen`, but not `cannot hold the lock`.
    Closing,
    /// They are all of their clause.
    Alone,
    /// They reassure, so they must be said of the finding and not of something else.
    Reassuring,
    /// They bring in a suspicion, which the text usually goes on to drop.
    Suspecting,
}
use Setting::{Alone, Anywhere, Closing, Reassuring, Suspecting};

/// Roles in order, with a few fillers allowed between them.
const FRAMES: &[(&[Roles], Setting)] = &[
    (&[RETRACT], Anywhere),
    (&[RULE, OUT], Anywhere),
    (&[FALSE, ALARM], Closing),
    (&[NOT, MIND], Anywhere),
    (&[NOT, TROUBLE], Closing),
    (&[NOT, NEED, TROUBLE | ACTION], Closing),
    (&[NOT, EVIDENCE, TROUBLE | SAY], Closing),
    (&[NOT, HAPPEN], Closing),
    (&[NOT, EVIDENCE, THAT], Anywhere),
    (&[NOT, ACTION, NEEDED], Anywhere),
    (&[NOT, ACTION], Alone),
    (&[SELF, NOT, THINK], Anywhere),
    (&[SELF, DOUBT], Anywhere),
    (&[SELF, UNTRUE], Closing),
    (&[THIS, IS, UNTRUE, THAT | SAY], Anywhere),
    (&[CLAIM, IS, UNTRUE], Closing),
    (&[UNTRUE, CLAIM], Alone),
    (&[THIS, NOT, POSSIBLE], Closing),
    (&[NOT, POSSIBLE], Alone),
    (&[IGNORE | FALSE], Alone),
    (&[THIS, IS, FALSE], Alone),
    (&[GOOD], Alone),
    (&[CHECKED, GOOD], Closing),
    (&[IS, GOOD], Reassuring),
    (&[IS, HANDLED], Reassuring),
    (&[ALREADY, HANDLED], Reassuring),
    (&[HANDLED, THIS], Reassuring),
    (&[SELF, SUSPECTED], Suspecting),
    (&[SELF, CHECKED, WHETHER], Suspecting),
    (&[PERSON, MAY, SAY | SUSPECTED], Suspecting),
    (&[CLAIM, THAT], Suspecting),
];
const MOST_FILLERS: usize = 3;
/// How far a frame's surroundings are read. The bound keeps time linear in a text with no stops.
const REACH: usize = 12;

/// Where the frame ends, if it starts at `start`.
fn fit(words: &[Word], start: usize, frame: &[Roles]) -> Option<usize> {
    let mut end = start + 1;
    for &slot in &frame[1..] {
        let ahead = words[end..].iter().take(MOST_FILLERS + 1);
        let mut ahead = ahead
            .take_while(|word| word.pause == Pause::None)
            .enumerate();
        let (skipped, word) = ahead.find(|(_, word)| word.is(slot) || !word.is(FILLER))?;
        word.is(slot).then_some(())?;
        end += skipped + 1;
    }
    Some(end)
}

/// The words before `at`, back to a pause of this strength.
fn before<'a>(words: &'a [Word<'a>], at: usize, pause: Pause) -> &'a [Word<'a>] {
    let least = at.saturating_sub(REACH);
    let start = (least..=at).rev().find(|&one| words[one].pause >= pause);
    &words[start.unwrap_or(least)..at]
}

/// The words from `at`, up to a pause of this strength.
fn after<'a>(words: &'a [Word<'a>], at: usize, pause: Pause) -> &'a [Word<'a>] {
    let ahead = words[at..].iter().take(REACH);
    &words[at..at + ahead.take_while(|word| word.pause < pause).count()]
}

fn any(words: &[Word], roles: Roles) -> bool {
    words.iter().any(|word| word.is(roles))
}

fn all(words: &[Word], roles: Roles) -> bool {
    words.iter().all(|word| word.is(roles))
}

/// Whether the words from `start` to `end` are the writer's last word on the finding itself.
fn is_asserted(words: &[Word], start: usize, end: usize) -> bool {
    let lead = before(words, start, Pause::Comma);
    let lead = lead.rsplit(|word| word.is(CONTRAST)).next().unwrap_or(lead);
    let rest = after(words, end, Pause::Sentence);
    let is_last = !words[end..].iter().take(REACH).any(|w| w.is(CONTRAST));
    let is_limited = after(words, end, Pause::Comma)
        .first()
        .is_some_and(|w| w.is(LIMIT));
    let introduces = words[end - 1].is(THAT | SAY | THINK | DOUBT)
        || rest
            .first()
            .is_none_or(|w| w.is(THAT) || w.pause == Pause::Clause);
    let opens = before(words, start, Pause::Sentence).len() == start;
    !any(lead, UNREAL)
        && !any(before(words, start, Pause::Sentence), ASIDE)
        && !any(&words[start..end], ASIDE)
        && !is_limited
        && (is_last || (opens && introduces && !words.get(end).is_some_and(|w| w.is(CONTRAST))))
}

fn force(words: &[Word], start: usize, end: usize, setting: Setting) -> Option<Force> {
    let lead = before(words, start, Pause::Comma);
    let tail = after(words, end, Pause::Comma);
    let closes = tail
        .first()
        .is_none_or(|word| word.is(STOP | FILLER | ASIDE | THIS));
    let fits = match setting {
        Suspecting => return (!any(lead, ASIDE)).then_some(Force::Doubt),
        Anywhere => true,
        Closing => closes,
        Alone => {
            let is_clause = before(words, start, Pause::Clause).len() == lead.len();
            is_clause && all(lead, FILLER) && all(tail, FILLER) && !any(lead, NOT)
        }
        Reassuring => {
            let subject = lead.iter().chain([&words[start]]).rev();
            let mut subject =
                subject.filter(|w| w.is(THIS) || !w.is(FILLER | IS | ALREADY | HANDLED));
            let is_of_finding = subject.next().is_none_or(|word| word.is(THIS))
                || (words[end - 1].is(THIS) && tail.is_empty())
                || tail
                    .first()
                    .is_some_and(|word| word.is(THIS) && word.is(STOP));
            let is_complete = closes || any(tail, GOOD);
            is_of_finding && is_complete && !any(lead, NOT | LACK | MAY)
        }
    };
    (fits && is_asserted(words, start, end)).then_some(Force::Denial)
}

/// Where a bare `it does not` or `no` ends, if the word at `at` is its negation.
fn bare_negation(words: &[Word], at: usize) -> Option<(usize, usize)> {
    let (lead, tail) = (
        before(words, at, Pause::Comma),
        after(words, at + 1, Pause::Comma),
    );
    let lead = lead.rsplit(|word| word.is(CONTRAST)).next().unwrap_or(lead);
    let (start, end) = (at - lead.len(), at + 1 + tail.len());
    let is_bare = all(lead, FILLER | THIS | SELF) && all(tail, FILLER);
    let ends = words
        .get(end)
        .is_none_or(|word| word.pause >= Pause::Clause);
    // `It should close the file, but it does not` reports a defect.
    let is_unmet = any(before(words, start, Pause::Sentence), UNREAL & !WHETHER)
        && words[start].pause < Pause::Sentence;
    (is_bare && ends && !is_unmet).then_some((start, end))
}

/// The strongest objection in the text to what it describes.
pub fn objection(words: &[Word]) -> Option<Objection> {
    let mut doubt = None;
    let quote = |force, start: usize, end: usize| {
        let texts = words[start..end].iter().map(|word| word.written);
        let words = texts.collect::<Vec<_>>().join(" ");
        Objection { force, words }
    };
    for (start, word) in words.iter().enumerate().filter(|(_, word)| word.roles != 0) {
        if word.is(NOT)
            && let Some((start, end)) = bare_negation(words, start)
        {
            return Some(quote(Force::Denial, start, end));
        }
        for &(frame, setting) in FRAMES.iter().filter(|(frame, _)| word.is(frame[0])) {
            let Some(end) = fit(words, start, frame) else {
                continue;
            };
            match force(words, start, end, setting) {
                Some(Force::Denial) => return Some(quote(Force::Denial, start, end)),
                Some(Force::Doubt) => doubt = doubt.or(Some((start, end))),
                None => {}
            }
        }
    }
    doubt.map(|(start, end)| quote(Force::Doubt, start, end))
}
