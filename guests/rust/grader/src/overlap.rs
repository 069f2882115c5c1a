//! How much a formulation and a finding have in common.

use crate::passage::{Mention, Passage};

/// The credit for a synonym, a kindred word, or a word inside an identifier.
const NEAR: f64 = 0.7;
/// A finding states its subject first. A term counts half as much after this many others.
const FINDING_LEAD: f64 = 20.0;
/// The same, of a formulation.
const FORMULATION_LEAD: f64 = 10.0;

/// From 0 to 1, how fully the text has this term, and how many terms come before it there.
fn find(wanted: &Mention, text: &Passage) -> (f64, usize) {
    let term = &wanted.term;
    if let Some(said) = text.mention(term.key) {
        return (1.0, said.place);
    }
    let kin = term.kin().filter_map(|key| text.kin.get(key));
    if let Some(place) = kin.chain(text.parts.get(term.key)).min() {
        return (NEAR, place);
    }
    let place_of = |&part| {
        let whole = text.mention(part).map(|said| said.place);
        whole.or_else(|| text.parts.get(part))
    };
    let places = term.parts.iter().filter_map(place_of);
    let (count, last) = places.fold((0, 0), |(count, last), place| (count + 1, place.max(last)));
    let share = f64::from(count) / term.parts.len().max(1) as f64;
    (NEAR * share * share, last)
}

/// From 0 to 1, how fully the text has this term.
pub fn credit(wanted: &Mention, text: &Passage) -> f64 {
    find(wanted, text).0
}

/// Each share has a constant in its denominator, so that a word or two of a short text do not
/// count as most of it.
#[derive(Default, Clone, Copy)]
pub struct Overlap {
    /// The weight of the formulation's terms that the finding has.
    pub shared: f64,
    /// The same, where it has the very word.
    pub exact: f64,
    /// The same, where the payload lacks the finding's word.
    pub own: f64,
    /// The share of the formulation that the finding has, discounted for coming late in the finding.
    pub early: f64,
    /// The share of the formulation that the finding has, where its first words count most.
    pub opening: f64,
    /// The share of the formulation that the finding has and no other target does.
    pub distinctive: f64,
    /// The share of the finding's repetitions that are of words which the formulation lacks.
    pub digression: f64,
    /// The geometric mean of the share of each text that the other has.
    pub similarity: f64,
    /// How many pairs of neighbouring terms both have.
    pub pairs: usize,
    /// The finding holds the whole formulation, word for word.
    pub is_verbatim: bool,
}

impl Overlap {
    pub fn of(formulation: &Passage, finding: &Passage) -> Self {
        let mut overlap = Self::default();
        let (mut opening_weight, mut has_every_term) = (0.0, true);
        for wanted in &formulation.mentions {
            let (credit, place) = find(wanted, finding);
            let earned = wanted.weight() * credit;
            let lead = FORMULATION_LEAD / (FORMULATION_LEAD + wanted.place as f64);
            opening_weight += wanted.weight() * lead;
            overlap.shared += earned;
            overlap.opening += earned * lead;
            overlap.early += earned * FINDING_LEAD / (FINDING_LEAD + place as f64);
            if !wanted.is_in_other_target {
                overlap.distinctive += earned;
            }
            let is_own = match finding.mention(wanted.term.key) {
                Some(said) => {
                    overlap.exact += earned;
                    !said.is_in_payload
                }
                None => {
                    has_every_term = false;
                    wanted.term.kin().any(|key| finding.own_kin.has(key))
                }
            };
            if is_own {
                overlap.own += earned;
            }
        }
        if overlap.shared > 0.0 {
            overlap.early /= formulation.weight + 2.0;
            overlap.opening /= opening_weight + 0.5;
            overlap.distinctive /= formulation.weight + 1.0;
            overlap.pairs = formulation.pairs.shared_with(&finding.pairs);
            overlap.is_verbatim = has_every_term && finding.holds(formulation);
            overlap.add_finding_shares(formulation, finding);
        }
        overlap
    }

    fn add_finding_shares(&mut self, formulation: &Passage, finding: &Passage) {
        let (mut relevant, mut prominence) = (0.0, 0.0);
        let (mut elsewhere, mut repeated) = (0.0, 0.0);
        for said in &finding.mentions {
            let credit = credit(said, formulation);
            relevant += said.prominence * credit;
            prominence += said.prominence;
            let repetitions = said.weight() * f64::from(said.uses - 1);
            repeated += repetitions;
            if credit == 0.0 {
                elsewhere += repetitions;
            }
        }
        let recall = self.shared / (formulation.weight + 1.0);
        self.similarity = (recall * relevant / (prominence + 0.5)).sqrt();
        self.digression = elsewhere / (repeated + 3.0);
    }
}
