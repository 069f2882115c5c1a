//! What the model sees of a finding beside a formulation. The fitting script reads the same.

use std::ptr;

use crate::overlap::Overlap;
use crate::passage::Passage;
use crate::target::{Formulation, Target};

pub const NAMES: [&str; COUNT] = [
    "bias",
    "early",
    "opening",
    "distinctive",
    "word for word",
    "pairs",
    "digression",
    "asks",
    "rival",
    "outlier",
    "choices",
];
pub const COUNT: usize = 11;
pub type Features = [f64; COUNT];

/// A finding that is this similar to two targets states both, and neither is the other's rival.
const AMPLE_SIMILARITY: f64 = 0.5;
/// Some words must be shared as they are, since synonyms meet by chance. More add nothing.
const ENOUGH_EXACT: f64 = 2.0;

pub struct Comparison {
    pub overlap: Overlap,
    pub features: Features,
}

/// Compares a finding with each formulation of each target.
///
/// No other finding plays a part, which is why shuffling or repeating findings changes no score.
pub fn compare(targets: &[Target], finding: &Passage) -> Vec<Vec<Comparison>> {
    let overlaps = |target: &Target| {
        let each = target.iter().map(|one| Overlap::of(&one.passage, finding));
        each.collect::<Vec<_>>()
    };
    let overlaps: Vec<_> = targets.iter().map(overlaps).collect();
    let closest = |all: &[Overlap]| {
        let each = all.iter().map(|one| one.similarity.min(AMPLE_SIMILARITY));
        each.fold(0.0, f64::max)
    };
    let best = overlaps.iter().map(|all| closest(all)).fold(0.0, f64::max);
    // A long finding may ask for a test in passing.
    let asks = finding.stance.asks.powi(2) / (1.0 + finding.weight / 10.0);
    let comparisons = targets.iter().zip(&overlaps).map(|(target, all)| {
        // A finding that is closer to another target is less likely to be about this one.
        let rival = best - closest(all);
        let mut rest = &all[..];
        // Wordings of one statement bear each other out. Another statement may be quite unlike.
        let statement = |one: &Formulation| one.statement.map(|it| ptr::from_ref(it).addr());
        let statements = target.chunk_by(|a, b| statement(a) == statement(b));
        let each = statements.flat_map(|statement| {
            let wordings;
            (wordings, rest) = rest.split_at(statement.len());
            of_statement(wordings, rival, asks)
        });
        each.collect()
    });
    comparisons.collect()
}

/// The best of several wordings is nearer than one would be, by chance alone. `outlier` and
/// `choices` let the model allow for that.
fn of_statement(wordings: &[Overlap], rival: f64, asks: f64) -> impl Iterator<Item = Comparison> {
    let count = wordings.len() as f64;
    let mean = wordings.iter().map(|one| one.similarity).sum::<f64>() / count;
    wordings.iter().map(move |&overlap| Comparison {
        overlap,
        features: [
            1.0,
            overlap.early,
            overlap.opening,
            overlap.distinctive,
            overlap.exact.min(ENOUGH_EXACT),
            (overlap.pairs as f64).ln_1p(),
            overlap.digression,
            asks,
            rival,
            overlap.similarity - mean,
            count.ln(),
        ],
    })
}
