//! Weighs a whole text's cues. A natural denial has no stock phrase, but it approves of the code,
//! recounts a suspicion, and asks for no change.

use std::ops::Range;

use super::cues::{Cue, cues};
use super::phrases::{KINDS, REMEDY, REQUEST};
use crate::fitted::tone::WEIGHTS;
use crate::text::roles::NOT;
use crate::text::words::{Pause, Word};

/// Each kind of cue counts anywhere, and again at either end and in a text of several sentences.
const ZONES: [&str; 4] = ["anywhere", "opening", "closing", "in an argument"];
const FIXED: [&str; 4] = ["bias", "argued", "argued with no remedy", "titled with no"];
pub const COUNT: usize = FIXED.len() + KINDS.len() * ZONES.len();
/// In sentences, with the title.
const SHORTEST_ARGUMENT: usize = 3;
/// In words. A longer first sentence is no title.
const LONGEST_TITLE: usize = 12;
const MOST_SHOWN: usize = 4;

pub fn names() -> Vec<String> {
    let zoned = |&(kind, _): &(&'static str, _)| ZONES.map(|zone| format!("{kind}, {zone}"));
    let fixed = FIXED.map(str::to_owned).into_iter();
    fixed.chain(KINDS.iter().flat_map(zoned)).collect()
}

pub struct Tone {
    pub features: [f64; COUNT],
    /// It has a title and several sentences.
    pub is_argued: bool,
    pub cues: Vec<Cue>,
}

fn slot(cue: &Cue) -> usize {
    FIXED.len() + cue.kind * ZONES.len()
}

impl Tone {
    pub fn of(words: &[Word]) -> Self {
        let starts = |&at: &usize| words[at].pause == Pause::Sentence;
        let second = (1..words.len().min(LONGEST_TITLE + 1))
            .find(starts)
            .unwrap_or(0);
        let last = (1..words.len()).rfind(starts).unwrap_or(words.len());
        let cues = cues(words);
        let mut counts = [0.0; COUNT];
        counts[0] = 1.0;
        let is_argued = (0..words.len()).filter(starts).count() >= SHORTEST_ARGUMENT;
        counts[1] = f64::from(is_argued);
        counts[2] = f64::from(is_argued && cues.iter().all(|cue| cue.kind != REMEDY));
        counts[3] = f64::from(second > 0 && words[0].is(NOT));
        for cue in &cues {
            counts[slot(cue)] += 1.0;
            counts[slot(cue) + 1] += f64::from(cue.span.start < second);
            counts[slot(cue) + 2] += f64::from(cue.span.start >= last);
            counts[slot(cue) + 3] += f64::from(is_argued);
        }
        Self {
            features: counts.map(f64::sqrt),
            is_argued,
            cues,
        }
    }

    /// The log-odds that the text denies what it describes.
    pub fn against(&self) -> f64 {
        self.features.iter().zip(WEIGHTS).map(|(a, b)| a * b).sum()
    }

    /// How much it asks for a look or a test, which is not to state a defect.
    pub fn asks(&self) -> f64 {
        self.features[FIXED.len() + REQUEST * ZONES.len()]
    }

    /// Where the cues that tell most against the text are, in their order.
    pub fn telling(&self) -> Vec<Range<usize>> {
        let weight = |cue: &Cue| WEIGHTS[slot(cue)..][..ZONES.len()].iter().sum::<f64>();
        let mut cues: Vec<_> = self.cues.iter().filter(|cue| weight(cue) > 0.0).collect();
        cues.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        cues.truncate(MOST_SHOWN);
        cues.sort_by_key(|cue| cue.span.start);
        cues.dedup_by(|later, first| later.span.end <= first.span.end);
        cues.iter().map(|cue| cue.span.clone()).collect()
    }
}
