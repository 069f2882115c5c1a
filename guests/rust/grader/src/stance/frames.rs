//! Turns of phrase that deny a finding, or present it as a mere suspicion.

use std::ops::Range;

use super::Force;
use super::context::{after, all, any, before, is_asserted, is_opening};
use crate::text::roles::*;
use crate::text::terms::Term;
use crate::text::words::{Pause, Word};

/// What must be around a frame's words.
#[derive(Clone, Copy)]
enum Setting {
    Anywhere,
    /// They end their phrase: `no regression`, but not `no regression test`.
    Closing,
    /// The same, and said of the defect: `the race cannot happen`, but not `the retry cannot`.
    OfDefect,
    /// Said of the finding: `this is fine`, but not `the other branch is fine`.
    OfFinding,
    /// They open the text with a suspicion, which it usually goes on to drop.
    Suspecting,
}
use Setting::{Anywhere, Closing, OfDefect, OfFinding, Suspecting};

/// Roles in order, with a few fillers allowed between them.
const FRAMES: &[(&[Roles], Setting)] = &[
    (&[RETRACT], Anywhere),
    (&[SELF | IS, RULE, OUT], Anywhere),
    (&[NOT, MIND], Anywhere),
    (&[NOT, ACTION, NEEDED], Anywhere),
    (&[SELF, DOUBT], Anywhere),
    (&[FALSE, ALARM], OfFinding),
    (&[NOT, TROUBLE], Closing),
    (&[NOT, NEED, TROUBLE], Closing),
    (&[NOT, EVIDENCE, TROUBLE | SAY], Closing),
    (&[SELF, UNTRUE], Closing),
    (&[CLAIM, IS, UNTRUE], Closing),
    (&[NOT, HAPPEN | AILING], OfDefect),
    (&[IS, GOOD | HANDLED], OfFinding),
    (&[ALREADY, HANDLED | HANDLES], OfFinding),
    (&[HANDLES, THIS, ALREADY], Closing),
    (&[SELF, SUSPECTED], Suspecting),
    (&[PERSON, MAY, SAY | SUSPECT], Suspecting),
    (&[CLAIM, THAT], Suspecting),
    (&[GLANCE], Suspecting),
];
const MOST_FILLERS: usize = 3;

/// Where the frame ends, if the word at `start` is its first.
fn fit(words: &[Word], start: usize, frame: &[Roles]) -> Option<usize> {
    frame[1..].iter().try_fold(start + 1, |end, &slot| {
        let ahead = after(words, end, Pause::Comma)
            .iter()
            .take(MOST_FILLERS + 1);
        let (skipped, word) = ahead
            .enumerate()
            .find(|(_, word)| word.is(slot) || !word.is(FILLER))?;
        word.is(slot).then_some(end + skipped + 1)
    })
}

fn is_harm(word: &Word) -> bool {
    Term::of(word, &mut String::new()).is_some_and(|term| term.entry.is_harm())
}

fn force(words: &[Word], span: &Range<usize>, setting: Setting) -> Option<Force> {
    let lead = before(words, span.start, Pause::Comma);
    let tail = after(words, span.end, Pause::Comma);
    let closes = tail
        .first()
        .is_none_or(|word| word.is(STOP | FILLER | THIS | TALK | GOOD));
    let subject = lead
        .iter()
        .rfind(|word| word.is(THIS) || !word.is(FILLER | IS));
    let fits = match setting {
        Suspecting => return is_opening(words, span.start).then_some(Force::Doubt),
        Anywhere => true,
        Closing => closes,
        OfDefect => closes && subject.is_some_and(|w| w.is(THIS | TROUBLE | CLAIM) || is_harm(w)),
        OfFinding => {
            let is_object = !tail.is_empty() && tail.len() <= 3 && any(tail, THIS);
            let is_subject = subject.is_none_or(|word| word.is(THIS | TROUBLE)) && closes;
            let is_handling = words[span.end - 1].is(HANDLES) && is_object;
            (is_subject || is_handling)
                && !any(lead, NOT | LACK | MAY)
                && (is_handling || all(lead, Roles::MAX))
        }
    };
    (fits && is_asserted(words, span)).then_some(Force::Denial)
}

/// The frames that start at this word.
pub fn at<'a>(words: &'a [Word], start: usize) -> impl Iterator<Item = (Force, Range<usize>)> + 'a {
    const FIRST: Roles = {
        let (mut roles, mut frame) = (0, 0);
        while frame < FRAMES.len() {
            roles |= FRAMES[frame].0[0];
            frame += 1;
        }
        roles
    };
    let frames = if words[start].is(FIRST) { FRAMES } else { &[] };
    let frames = frames
        .iter()
        .filter(move |(frame, _)| words[start].is(frame[0]));
    frames.filter_map(move |&(frame, setting)| {
        let span = start..fit(words, start, frame)?;
        Some((force(words, &span, setting)?, span))
    })
}
