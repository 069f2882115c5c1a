//! How much of a formulation a finding has.

use crate::passage::{Mention, Passage};

/// The credit for a synonym, a kindred word, or a word inside an identifier.
const NEAR: f64 = 0.7;
/// A formulation states its defect first, and its consequences and remedy after this many terms.
const LEAD: usize = 10;
/// A finding that weighs more than this is not the worse for it: raw reviews explain at length.
const AMPLE: f64 = 20.0;

/// From 0 to 1, how fully the finding has this term.
pub fn credit(wanted: &Mention, finding: &Passage) -> f64 {
    let term = &wanted.term;
    let has = |key| finding.mention(key).is_some() || finding.parts.has(key);
    let kin = [term.entry.group(), term.prefix];
    if finding.mention(term.key).is_some() {
        1.0
    } else if !term.parts.is_empty() {
        let share = term.parts.iter().filter(|&&part| has(part)).count() as f64;
        let share = share / term.parts.len() as f64;
        NEAR * share * share
    } else if has(term.key) || kin.into_iter().flatten().any(|key| finding.kin.has(key)) {
        NEAR
    } else {
        0.0
    }
}

#[derive(Default, Clone, Copy)]
pub struct Overlap {
    /// The weight of the terms that both have.
    pub shared: f64,
    /// The same, of terms that the payload lacks.
    pub own: f64,
    /// The share of the formulation that the finding has.
    pub recall: f64,
    /// The same, of the formulation's first terms.
    pub lead: f64,
    pub cosine: f64,
    /// The share of the formulation's pairs of terms that the finding has.
    pub pairs: f64,
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 {
        (part / whole).min(1.0)
    } else {
        0.0
    }
}

impl Overlap {
    pub fn of(formulation: &Passage, finding: &Passage) -> Self {
        let (mut shared, mut own, mut lead, mut whole_lead) = (0.0, 0.0, 0.0, 0.0);
        for wanted in &formulation.mentions {
            let earned = wanted.weight() * credit(wanted, finding);
            shared += earned;
            if !wanted.is_in_payload {
                own += earned;
            }
            if wanted.place < LEAD {
                lead += earned;
                whole_lead += wanted.weight();
            }
        }
        let pairs = formulation.pairs.shared_with(&finding.pairs);
        Self {
            shared,
            own,
            recall: ratio(shared, formulation.weight),
            lead: ratio(lead, whole_lead),
            cosine: ratio(
                shared,
                (formulation.weight * finding.weight.min(AMPLE)).sqrt(),
            ),
            pairs: ratio(pairs as f64, formulation.pairs.len() as f64),
        }
    }
}
