//! The root causes and non-findings of a case, read once for all the findings of a review.

use evalbox_sdk::grader::{Review, Statement};

use crate::echo::Payload;
use crate::location::defining_files;
use crate::passage::Passage;
use crate::text::key::{Key, Keys};

pub struct Formulation<'a> {
    pub text: &'a str,
    pub passage: Passage<'a>,
    /// Absent for a non-finding.
    pub statement: Option<&'a Statement>,
    /// Where the diff defines the statement's surface, if that is a bare symbol.
    pub defined_in: Vec<&'a str>,
}

/// The formulations of one root cause or non-finding.
pub type Target<'a> = Vec<Formulation<'a>>;

/// The root causes, and then the non-findings.
pub fn targets<'a>(review: &'a Review, payload: &Payload) -> Vec<Target<'a>> {
    let read = |texts: &'a [String], statement: Option<&'a Statement>| {
        let surface = statement.and_then(|one| one.surface.as_deref());
        let defined_in = surface.map_or(Vec::new(), |one| defining_files(one, &review.payload));
        texts.iter().map(move |text| Formulation {
            text,
            passage: Passage::formulation(text, payload),
            statement,
            defined_in: defined_in.clone(),
        })
    };
    let causes = review.root_causes.iter().map(|cause| {
        let statements = cause.statements.iter();
        statements
            .flat_map(|one| read(&one.formulations, Some(one)))
            .collect()
    });
    let others = review.non_findings.iter();
    let others = others.map(|one| read(&one.formulations, None).collect());
    let mut targets: Vec<_> = causes.chain(others).collect();
    mark_common_terms(&mut targets);
    targets
}

/// Marks the terms that two targets have, which cannot tell them apart.
fn mark_common_terms(targets: &mut [Target]) {
    let mut uses: Vec<(Key, usize)> = Vec::new();
    for (index, target) in targets.iter().enumerate() {
        let mentions = target.iter().flat_map(|one| &one.passage.mentions);
        uses.extend(mentions.map(|mention| (mention.term.key, index)));
    }
    uses.sort_unstable();
    uses.dedup();
    let common = uses.windows(2).filter(|two| two[0].0 == two[1].0);
    let common: Keys = common.map(|two| two[0].0).collect();
    for formulation in targets.iter_mut().flatten() {
        for mention in &mut formulation.passage.mentions {
            mention.is_in_other_target = common.has(mention.term.key);
        }
    }
}
