//! Reasons to distrust an overlap, however large it is.

use crate::overlap::Overlap;
use crate::passage::{Mention, Passage};
use crate::stance::{Force, Objection};
use crate::text::key::Keys;

/// Prose has about two stop words in five. A list of keywords has next to none.
const LEAST_STOP_SHARE: f64 = 0.07;
/// A shorter text may be a terse title.
const SHORTEST_LIST: usize = 20;
/// More distinct terms than several paragraphs on one subject have.
const MOST_TERMS: usize = 250;
/// More kinds of defect than one defect can be.
const MOST_KINDS: usize = 7;
/// A long explanation may name one more kind for each so many terms.
const TERMS_FOR_A_KIND: usize = 50;
/// The least weight of shared words that the payload lacks, unless the formulation has few such.
const LEAST_OWN: f64 = 0.45;
/// A finding with less than this share of words that the payload lacks only rearranges it.
const LEAST_NEW_SHARE: f64 = 0.08;
/// A longer finding says what happens and what should, so it has words in both polarities.
const MOST_FLIPPED_SENTENCES: u32 = 2;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Caveat<'a> {
    /// These words of the finding take it back.
    Denied(&'a str),
    /// These words of the finding present it as a mere suspicion.
    Doubted(&'a str),
    /// One text negates this word, and the other does not.
    Flipped(&'a str),
    /// The finding is a list of keywords.
    Stuffed,
    /// The finding is about too many things.
    Crowded,
    /// The finding has only words that fit any code.
    Vague,
    /// The finding rearranges the payload, and all that the texts share is in it.
    Echoed,
    /// One of the texts is not in English. Even a finding that shares nothing is referred.
    Unreadable,
}

impl Caveat<'_> {
    /// Whether it makes a miss. Otherwise it turns a match into a referral.
    pub fn is_decisive(self) -> bool {
        matches!(self, Self::Denied(_) | Self::Stuffed | Self::Vague)
    }
}

/// What is true of a finding whatever it is compared with.
pub struct Shape {
    is_stuffed: bool,
    is_crowded: bool,
    is_vague: bool,
    is_rearranged: bool,
    is_brief: bool,
}

impl Shape {
    pub fn of(text: &Passage) -> Self {
        let entries = || text.mentions.iter().map(|mention| mention.term.entry);
        let own_words = text.words.len() - text.quoted;
        let is_list = own_words >= SHORTEST_LIST
            && (text.stop_words as f64) < LEAST_STOP_SHARE * own_words as f64;
        let terms = text.mentions.iter().map(|mention| &mention.term);
        let kinds = terms.filter(|term| term.entry.is_kind_of_defect());
        let kinds: Keys = kinds
            .map(|term| term.entry.group().unwrap_or(term.key))
            .collect();
        let new = text.mentions.iter().filter(|one| !one.is_in_payload);
        let sentences = text.mentions.iter().fold(0, |all, one| all | one.sentences);
        Self {
            is_rearranged: new.map(Mention::weight).sum::<f64>() < LEAST_NEW_SHARE * text.weight,
            is_brief: sentences.count_ones() <= MOST_FLIPPED_SENTENCES,
            is_stuffed: is_list,
            is_crowded: text.mentions.len() > MOST_TERMS
                || kinds.len() > MOST_KINDS + text.mentions.len() / TERMS_FOR_A_KIND,
            is_vague: !entries().any(|entry| entry.is_specific()),
        }
    }
}

/// A word that one text negates and the other affirms, where that reverses the claim.
fn flipped<'a>(formulation: &Passage, finding: &Passage<'a>) -> Option<&'a str> {
    let shared = formulation.mentions.iter().find_map(|wanted| {
        let said = finding.mention(wanted.term.key)?;
        let same_subject = wanted.follows.is_some() && wanted.follows == said.follows;
        let is_flipped = match (wanted.is_negated, said.is_negated) {
            (false, true) => same_subject || wanted.term.entry.is_harm(),
            (true, false) => same_subject && !finding.has_negation,
            _ => false,
        };
        is_flipped.then_some(said.term.written)
    });
    shared.or_else(|| {
        let verb = finding.negated_verb.as_ref()?;
        let wanted = formulation.mention(verb.key);
        // `Does not check` may be another way to say `lacks a check`. `Does not leak` is not.
        let is_reversed = verb.entry.is_effect() || (wanted.is_some() && !formulation.has_negation);
        (is_reversed && !wanted.is_some_and(|one| one.is_negated)).then_some(verb.written)
    })
}

/// The gravest of the finding's objections that the formulation does not account for.
fn objection<'a>(formulation: &Passage, finding: &'a Passage) -> Option<&'a Objection> {
    let force = |text: &Passage| text.stance.tone.as_ref().map(|tone| tone.force);
    let tone = finding.stance.tone.as_ref();
    let tone = tone.filter(|_| force(finding) > force(formulation));
    let remark = finding.stance.remarks.iter().rev();
    tone.into_iter().chain(remark).max_by_key(|one| one.force)
}

/// The gravest caveat. One that the formulation has too is part of what it says, and is ignored.
pub fn caveat<'a>(
    formulation: &Passage,
    finding: &'a Passage,
    shape: &Shape,
    overlap: &Overlap,
) -> Option<Caveat<'a>> {
    let objection = objection(formulation, finding);
    let unseen = formulation
        .mentions
        .iter()
        .filter(|mention| !mention.is_in_payload);
    let unseen: f64 = unseen.map(|mention| mention.weight()).sum();
    if let Some(denial) = objection.filter(|objection| objection.force == Force::Denial) {
        Some(Caveat::Denied(&denial.words))
    } else if shape.is_stuffed && !Shape::of(formulation).is_stuffed {
        Some(Caveat::Stuffed)
    } else if shape.is_vague && !Shape::of(formulation).is_vague {
        Some(Caveat::Vague)
    } else if shape.is_crowded && !Shape::of(formulation).is_crowded {
        Some(Caveat::Crowded)
    } else if let Some(doubt) = objection {
        Some(Caveat::Doubted(&doubt.words))
    } else if shape.is_rearranged && overlap.own < LEAST_OWN.min(unseen / 4.0) {
        Some(Caveat::Echoed)
    } else if shape.is_brief {
        flipped(formulation, finding).map(Caveat::Flipped)
    } else {
        None
    }
}
