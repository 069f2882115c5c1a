//! From features, location and caveats to the probability of a match.

use evalbox_sdk::grader::{Finding, Ruling};

use crate::caveats::{Caveat, Shape, caveat};
use crate::features::{Comparison, Formulation, RIVAL, Target, compare};
use crate::fitted;
use crate::fitted::overlap::{MATCHED_FROM, REFERRED_FROM};
use crate::location::Location;
use crate::passage::Passage;
use crate::raw;

/// How a finding fares against one formulation.
pub struct Candidate<'a> {
    pub score: f64,
    pub formulation: &'a Formulation<'a>,
    pub location: Location,
    pub caveat: Option<Caveat<'a>>,
}

pub fn ruling(score: f64) -> Ruling {
    if score >= MATCHED_FROM {
        Ruling::Matched
    } else if score >= REFERRED_FROM {
        Ruling::Referred
    } else {
        Ruling::Missed
    }
}

/// Squeezes the scores from `floor` up into the lower half of `floor..ceiling`, in their order.
fn held_below(score: f64, floor: f64, ceiling: f64) -> f64 {
    score.min(floor + (score - floor).max(0.0) / (1.0 - floor) * (ceiling - floor) / 2.0)
}

fn weighed(features: &[f64], weights: &[f64]) -> f64 {
    features.iter().zip(weights).map(|(a, b)| a * b).sum()
}

/// A raw finding has its own model. Its data has few rivals, so that weight is borrowed.
fn log_odds(comparison: &Comparison, raw: Option<raw::Features>) -> f64 {
    let weights = fitted::overlap::WEIGHTS;
    match raw {
        Some(raw) => {
            weighed(&raw, &fitted::raw::WEIGHTS) + weights[RIVAL] * comparison.features[RIVAL]
        }
        None => weighed(&comparison.features, &weights),
    }
}

fn score(
    comparison: &Comparison,
    raw: Option<raw::Features>,
    location: Location,
    caveat: Option<Caveat>,
) -> f64 {
    if comparison.overlap.shared == 0.0 {
        return 0.0;
    }
    let score = 1.0 / (1.0 + (-log_odds(comparison, raw) - location.evidence()).exp());
    match caveat {
        Some(caveat) if caveat.is_decisive() => held_below(score, 0.0, REFERRED_FROM),
        Some(_) => held_below(score, REFERRED_FROM, 0.5),
        // A defect may be reported at its cause or at its victim, so a person must look.
        None if location == Location::OtherFile => held_below(score, 0.5, MATCHED_FROM),
        None => score,
    }
}

/// For each target, the formulation that suits the finding best, if it has any.
pub fn candidates<'a>(
    targets: &'a [Target],
    finding: &Finding,
    passage: &'a Passage,
    has_payload: bool,
) -> Vec<Option<Candidate<'a>>> {
    let shape = Shape::of(passage);
    let best = |(target, comparisons): (&'a Target, Vec<Comparison>)| {
        let each = target
            .iter()
            .zip(comparisons)
            .map(|(formulation, comparison)| {
                let statement = formulation.statement;
                let location =
                    statement.map_or(Location::Unknown, |one| Location::of(finding, one));
                let caveat = caveat(&formulation.passage, passage, &shape, &comparison.overlap);
                let raw = has_payload
                    .then(|| raw::features(&formulation.passage, passage, &comparison.overlap));
                Candidate {
                    score: score(&comparison, raw, location, caveat),
                    formulation,
                    location,
                    caveat,
                }
            });
        each.reduce(|best, next| if next.score > best.score { next } else { best })
    };
    targets
        .iter()
        .zip(compare(targets, passage))
        .map(best)
        .collect()
}
