//! Whether a text asserts what it describes. Word overlap cannot see a denial.
//!
//! Real findings are full of `not`, so no single negation decides.

mod context;
mod frames;
mod hints;
mod remarks;
#[cfg(test)]
mod tests;

use std::ops::Range;

use self::context::REACH;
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

/// The strongest objection in the text to what it describes.
pub fn objection(words: &[Word]) -> Option<Objection> {
    let starts_sentence = |word: &Word| word.pause == Pause::Sentence;
    let second = words
        .iter()
        .skip(1)
        .position(starts_sentence)
        .map_or(words.len(), |at| at + 1);
    let last = words.iter().rposition(starts_sentence).unwrap_or(0);
    // A verdict opens or closes a text. In the middle it may be one step of an argument.
    let is_midway = |span: &Range<usize>| {
        (second..last).contains(&span.start) && words.len() - span.end > REACH
    };
    let starts = (0..words.len()).filter(|&start| words[start].roles != 0);
    let all = starts.flat_map(|start| {
        remarks::at(words, start)
            .into_iter()
            .chain(frames::at(words, start))
    });
    let all = all.map(|(force, span)| {
        (
            if is_midway(&span) {
                Force::Doubt
            } else {
                force
            },
            span,
        )
    });
    let best = all.reduce(|best, next| if next.0 > best.0 { next } else { best });
    let (force, span) = best.or_else(|| Some((Force::Doubt, hints::find(words)?)))?;
    let written: Vec<_> = words[span].iter().map(|word| word.written).collect();
    Some(Objection {
        force,
        words: written.join(" "),
    })
}
