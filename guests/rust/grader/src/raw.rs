//! What the second model sees: a finding as a reviewer wrote it, with the payload known.
//!
//! Such a finding explains, quotes and proposes a fix, which dilutes an overlap of whole texts.
//! Its title says what it is about, and another problem in the same code has another title.

use crate::overlap::{Overlap, credit};
use crate::passage::{Mention, Passage};

pub const NAMES: [&str; COUNT] = [
    "bias",
    "recall",
    "word for word",
    "in other words",
    "title on the subject",
    "dwells on something else",
    "asks",
    "blames",
    "detail on the subject",
];
pub const COUNT: usize = 9;
pub type Features = [f64; COUNT];

/// Keeps a word or two of a short text from counting as most of it.
const SMOOTHING: f64 = 1.0;

/// Some words must be shared as they are, since synonyms meet by chance. More add nothing.
const ENOUGH: f64 = 2.0;

fn amount<'a>(terms: impl Iterator<Item = &'a Mention<'a>>) -> f64 {
    terms.map(Mention::weight).sum::<f64>().ln_1p()
}

pub fn features(formulation: &Passage, finding: &Passage, overlap: &Overlap) -> Features {
    let wanted = || formulation.mentions.iter();
    let said = || finding.mentions.iter();
    let is_foreign = |one: &&Mention| credit(one, formulation) == 0.0;
    let own_title = || said().filter(|one| one.sentences & 1 != 0 && !one.is_in_payload);
    let reworded = wanted().filter(|one| finding.mention(one.term.key).is_none());
    let reworded: f64 = reworded
        .map(|one| one.weight() * credit(one, finding))
        .sum();
    [
        1.0,
        overlap.shared / (formulation.weight + SMOOTHING),
        (overlap.shared - reworded).clamp(0.0, ENOUGH),
        reworded.ln_1p(),
        amount(own_title().filter(|one| !is_foreign(one))),
        amount(
            said()
                .filter(|one| one.sentences.count_ones() > 1)
                .filter(is_foreign),
        ),
        finding.stance.asks,
        finding.stance.blames,
        amount(said().filter(|one| one.sentences > 1 && !is_foreign(one))),
    ]
}
