//! From features, location and caveats to the probability of a match.

use evalbox_sdk::grader::{Finding, Ruling};

use crate::caveats::{Caveat, Shape, caveat};
use crate::features::{Comparison, Formulation, Target, compare};
use crate::fitted::{MATCHED_FROM, REFERRED_FROM, WEIGHTS};
use crate::location::Location;
use crate::overlap::Overlap;
use crate::passage::Passage;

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

/// What the share of a formulation that a finding has adds to the log-odds, given a payload.
///
/// The weights were fitted with no payload, where much of an overlap is names from the code.
/// Once those are discounted, what is left tells more. These numbers were set on synthetic probes.
fn evidence_beyond_echo(formulation: &Passage, overlap: &Overlap) -> f64 {
    // The 1 keeps a word or two of a short formulation from counting as most of it.
    let share = overlap.shared / (formulation.weight + 1.0);
    (10.0 * (share - 0.25)).clamp(-0.3, 1.5)
}

fn score(
    comparison: &Comparison,
    evidence: f64,
    location: Location,
    caveat: Option<Caveat>,
) -> f64 {
    if comparison.overlap.shared == 0.0 {
        return 0.0;
    }
    let terms = comparison.features.iter().zip(WEIGHTS);
    let log_odds: f64 = terms.map(|(feature, weight)| feature * weight).sum();
    let score = 1.0 / (1.0 + (-log_odds - evidence - location.evidence()).exp());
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
                let caveat = caveat(
                    &formulation.passage,
                    passage,
                    &shape,
                    &comparison.overlap,
                    has_payload,
                );
                let evidence = if has_payload {
                    evidence_beyond_echo(&formulation.passage, &comparison.overlap)
                } else {
                    0.0
                };
                Candidate {
                    score: score(&comparison, evidence, location, caveat),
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
