//! Whether a text asserts what it describes. Word overlap cannot see a denial.
//!
//! Real findings are full of `not`, so no single negation decides.

mod context;
mod cues;
mod frames;
mod hints;
mod phrases;
mod remarks;
#[cfg(test)]
mod tests;
pub mod tone;

use std::ops::Range;

use self::context::REACH;
use self::tone::Tone;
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

/// The log-odds of a denial from which a text is doubted, and an argued one is a denial.
const DOUBTED_FROM: f64 = -0.4;
const DENIED_FROM: f64 = 3.0;

/// How a text stands to what it describes.
pub struct Stance {
    pub objection: Option<Objection>,
    /// How much it asks for a look or a test.
    pub asks: f64,
    /// How much it says that the change broke something.
    pub blames: f64,
    /// What the objection was weighed from.
    pub features: [f64; tone::COUNT],
}

fn written(words: &[Word]) -> String {
    let written: Vec<_> = words.iter().map(|word| word.written).collect();
    written.join(" ")
}

impl Stance {
    pub fn of(words: &[Word]) -> Self {
        let by_rule = objection(words);
        let tone = Tone::of(words, by_rule.as_ref().map(|one| one.force));
        let against = tone.against();
        let objection = match by_rule {
            _ if against < DOUBTED_FROM => None,
            Some(denial) if denial.force == Force::Denial => Some(denial),
            _ => {
                let cues = tone.telling().into_iter().map(|span| written(&words[span]));
                let all: Vec<_> = by_rule
                    .map(|one| one.words)
                    .into_iter()
                    .chain(cues)
                    .collect();
                Some(Objection {
                    force: if !tone.is_argued || against < DENIED_FROM {
                        Force::Doubt
                    } else {
                        Force::Denial
                    },
                    words: all.join(" … "),
                })
            }
        };
        Self {
            objection,
            asks: tone.asks(),
            blames: tone.blames(),
            features: tone.features,
        }
    }
}

/// The strongest objection that the rules for stock phrases find.
fn objection(words: &[Word]) -> Option<Objection> {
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
    Some(Objection {
        force,
        words: written(&words[span]),
    })
}
