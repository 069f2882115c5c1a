//! How much a formulation and a finding have in common.

use crate::passage::{Mention, Passage};

/// The credit for a synonym, a kindred word, or a word inside an identifier.
const NEAR: f64 = 0.7;
/// A text states its subject first. A term counts half as much for that after this many others.
const LEAD: f64 = 6.0;

/// From 0 to 1, how fully the text has this term.
pub fn credit(wanted: &Mention, text: &Passage) -> f64 {
    let term = &wanted.term;
    if text.mention(term.key).is_some() {
        1.0
    } else if text.parts.has(term.key) || term.kin().any(|key| text.kin.has(key)) {
        NEAR
    } else {
        let has = |&&part: &&_| text.mention(part).is_some() || text.parts.has(part);
        let share = term.parts.iter().filter(has).count() as f64 / term.parts.len().max(1) as f64;
        NEAR * share * share
    }
}

#[derive(Default, Clone, Copy)]
pub struct Overlap {
    /// The weight of the formulation's terms that the finding has.
    pub shared: f64,
    /// The same, where the payload lacks the finding's word.
    pub own: f64,
    /// The same, discounted for coming late in either text.
    pub lead: f64,
    /// The share of the formulation that the finding has.
    pub recall: f64,
    /// The geometric mean of that, and the share of the finding that the formulation has.
    pub similarity: f64,
    /// How many pairs of neighbouring terms both have.
    pub pairs: usize,
}

impl Overlap {
    pub fn of(formulation: &Passage, finding: &Passage) -> Self {
        let mut overlap = Self::default();
        let earliness = |mention: &Mention| LEAD / (LEAD + mention.place as f64);
        for wanted in &formulation.mentions {
            let earned = wanted.weight() * credit(wanted, finding);
            overlap.shared += earned;
            let said = finding.mention(wanted.term.key);
            let is_own = match said {
                Some(said) => !said.is_in_payload,
                None => wanted.term.kin().any(|key| finding.own_kin.has(key)),
            };
            if is_own {
                overlap.own += earned;
            }
            if let Some(said) = said {
                overlap.lead += earned * earliness(wanted) * earliness(said);
            }
        }
        if overlap.shared > 0.0 {
            let said = finding.mentions.iter();
            let relevant: f64 = said
                .map(|one| one.weight() * credit(one, formulation))
                .sum();
            let precision = relevant / (finding.weight * finding.gist);
            overlap.recall = overlap.shared / formulation.weight;
            overlap.similarity = (overlap.recall * precision.min(1.0)).sqrt();
            overlap.pairs = formulation.pairs.shared_with(&finding.pairs);
        }
        overlap
    }
}
