//! Tells a remark about a finding from a clause about the case that only sounds like one.

use crate::passage::Passage;
use crate::stance::Objection;
use crate::target::Target;
use crate::text::key::Key;

/// A clause with this many terms of the case is no mere remark.
const TOPICAL_TERMS: usize = 2;

/// Whether the formulation says the same, or it and the payload have enough of the terms.
fn is_topical(remark: &Objection, formulation: &Passage, finding: &Passage) -> bool {
    let is_of_case = |key: &&Key| {
        finding.mention(**key).is_some_and(|said| {
            let is_shared = said.is_in_payload || formulation.mention(**key).is_some();
            is_shared && said.term.entry.is_specific()
        })
    };
    let count = remark.terms.iter().filter(is_of_case).count();
    let mut stated = formulation.stance.remarks.iter();
    count >= TOPICAL_TERMS
        || 2 * count > remark.terms.len()
        || stated.any(|one| one.words.eq_ignore_ascii_case(&remark.words))
}

/// The finding, less the remarks that are about any of the targets.
pub fn sifted<'a>(mut finding: Passage<'a>, targets: &[Target]) -> Passage<'a> {
    let mut remarks = std::mem::take(&mut finding.stance.remarks);
    remarks.retain(|remark| {
        let mut formulations = targets.iter().flatten();
        !formulations.any(|one| is_topical(remark, &one.passage, &finding))
    });
    finding.stance.remarks = remarks;
    finding
}
