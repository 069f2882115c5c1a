//! What the model sees of a finding beside a formulation. The fitting script reads the same.

use std::ptr;

use evalbox_sdk::grader::{Review, Statement};

use crate::echo::Payload;
use crate::overlap::Overlap;
use crate::passage::Passage;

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
/// Where `rival` is among them.
pub const RIVAL: usize = 4;
pub type Features = [f64; COUNT];

/// A finding that has this share of two targets states both, and neither is the other's rival.
const AMPLE_RECALL: f64 = 0.7;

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
    let fullest = |all: &[Overlap]| {
        all.iter()
            .map(|one| one.recall.min(AMPLE_RECALL))
            .fold(0.0, f64::max)
    };
    let best = overlaps.iter().map(|all| fullest(all)).fold(0.0, f64::max);
    let comparisons = targets.iter().zip(&overlaps).map(|(target, all)| {
        // A finding that has more of another target is less likely to be about this one.
        let rival = best - fullest(all);
        let mut rest = &all[..];
        // Wordings of one statement bear each other out. Another statement may be quite unlike.
        let statements = target
            .chunk_by(|a, b| a.statement.map(ptr::from_ref) == b.statement.map(ptr::from_ref));
        let each = statements.flat_map(|statement| {
            let wordings;
            (wordings, rest) = rest.split_at(statement.len());
            of_statement(wordings, rival)
        });
        each.collect()
    });
    comparisons.collect()
}

fn of_statement(wordings: &[Overlap], rival: f64) -> impl Iterator<Item = Comparison> {
    let count = wordings.len() as f64;
    let mean = wordings.iter().map(|one| one.similarity).sum::<f64>() / count;
    // The best of several wordings is nearer than one would be, by chance alone.
    let choices = 1.0 - 1.0 / count;
    wordings.iter().map(move |&overlap| Comparison {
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
    })
}
