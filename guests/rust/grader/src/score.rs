//! From features, location and caveats to the probability of a match.

use evalbox_sdk::grader::{Finding, Ruling};

use crate::caveats::{Caveat, Shape, caveat};
use crate::features::{Comparison, Features, compare};
use crate::location::Location;
use crate::passage::Passage;
use crate::target::{Formulation, Target};

const REFERRED_FROM: f64 = 0.15;
const MATCHED_FROM: f64 = 0.55;
/// The least log-odds of a finding that holds a formulation word for word.
const VERBATIM: f64 = 3.0;
/// The least score of a text that cannot be read. It is near a half, since nothing is known.
const UNREAD_FROM: f64 = 0.4;
/// Two texts that are not English match only from this score, since they are compared crudely.
const FOREIGN_MATCHED_FROM: f64 = 0.9;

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

/// The probability of a match, before any caveat.
fn probability(comparison: &Comparison, location: Location, weights: &Features) -> f64 {
    if comparison.overlap.shared == 0.0 {
        return 0.0;
    }
    let weighed = comparison.features.iter().zip(weights);
    let mut log_odds: f64 = weighed.map(|(feature, weight)| feature * weight).sum();
    if comparison.overlap.is_verbatim {
        log_odds = log_odds.max(VERBATIM);
    }
    1.0 / (1.0 + (-log_odds - location.evidence()).exp())
}

fn score(probability: f64, location: Location, caveat: Option<Caveat>) -> f64 {
    match caveat {
        Some(Caveat::Unreadable) => {
            // Shared names and the location choose which of several findings is referred.
            let hint = (probability + (1.0 + location.evidence()) / 2.0) / 2.5;
            UNREAD_FROM + (0.5 - UNREAD_FROM) * hint
        }
        Some(caveat) if caveat.is_decisive() => held_below(probability, 0.0, REFERRED_FROM),
        Some(_) => held_below(probability, REFERRED_FROM, 0.5),
        // A defect may be reported at its cause or at its victim, so a person must look.
        None if location == Location::OtherFile => held_below(probability, 0.5, MATCHED_FROM),
        None => probability,
    }
}

/// For each target, the formulation that suits the finding best, if it has any.
pub fn candidates<'a>(
    targets: &'a [Target],
    finding: &Finding,
    passage: &'a Passage,
    weights: &Features,
) -> Vec<Option<Candidate<'a>>> {
    let shape = Shape::of(passage);
    let best = |(target, comparisons): (&'a Target, Vec<Comparison>)| {
        let is_foreign = passage.is_foreign || target.iter().all(|one| one.passage.is_foreign);
        let candidate = |(formulation, comparison): (&'a Formulation, Comparison)| {
            let location = Location::of(finding, formulation);
            let probability = probability(&comparison, location, weights);
            let wording = &formulation.passage;
            let caveat = if is_foreign && !passage.mentions.is_empty() {
                let is_plain = comparison.overlap.is_verbatim
                    || (wording.is_foreign && probability >= FOREIGN_MATCHED_FROM);
                (!is_plain).then_some(Caveat::Unreadable)
            } else {
                caveat(wording, passage, &shape, &comparison.overlap)
            };
            Candidate {
                score: score(probability, location, caveat),
                formulation,
                location,
                caveat,
            }
        };
        let each = target.iter().zip(comparisons).map(candidate);
        each.reduce(|best, next| if next.score > best.score { next } else { best })
    };
    let comparisons = compare(targets, passage);
    targets.iter().zip(comparisons).map(best).collect()
}
