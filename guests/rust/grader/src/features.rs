//! What the model sees of a finding beside a formulation. The fitting script reads the same.

use crate::echo::Payload;
use crate::overlap::Overlap;
use crate::passage::Passage;
use evalbox_sdk::grader::{Review, Statement};

pub const NAMES: [&str; COUNT] = [
    "bias",
    "similarity",
    "lead",
    "pairs",
    "rival",
    "mean similarity",
    "choices",
];
pub const COUNT: usize = 7;
pub type Features = [f64; COUNT];

pub struct Formulation<'a> {
    pub text: &'a str,
    pub passage: Passage<'a>,
    /// Absent for a non-finding.
    pub statement: Option<&'a Statement>,
}

/// The formulations of one root cause or non-finding.
pub type Target<'a> = Vec<Formulation<'a>>;

/// The root causes, and then the non-findings.
pub fn targets<'a>(review: &'a Review, payload: &Payload) -> Vec<Target<'a>> {
    let read = |texts: &'a [String], statement| {
        texts.iter().map(move |text| Formulation {
            text,
            passage: Passage::formulation(text, payload),
            statement,
        })
    };
    let causes = review.root_causes.iter().map(|cause| {
        let statements = cause.statements.iter();
        statements
            .flat_map(|one| read(&one.formulations, Some(one)))
            .collect()
    });
    let others = review.non_findings.iter();
    causes
        .chain(others.map(|one| read(&one.formulations, None).collect()))
        .collect()
}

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
    let fullest = |all: &[Overlap]| all.iter().map(|one| one.recall).fold(0.0, f64::max);
    let best = overlaps.iter().map(|all| fullest(all)).fold(0.0, f64::max);
    let comparisons = overlaps.iter().map(|all| {
        // A finding that has more of another target is less likely to be about this one.
        let rival = best - fullest(all);
        let mean = all.iter().map(|one| one.similarity).sum::<f64>() / all.len() as f64;
        // The best of several formulations is nearer than one would be, by chance alone.
        let choices = 1.0 - 1.0 / all.len() as f64;
        let each = all.iter().map(|&overlap| Comparison {
            overlap,
            features: [
                1.0,
                overlap.similarity,
                overlap.lead.ln_1p(),
                (overlap.pairs as f64).ln_1p(),
                rival,
                mean,
                choices,
            ],
        });
        each.collect()
    });
    comparisons.collect()
}
