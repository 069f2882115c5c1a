//! The built-in grader: how much of a root cause's wording a finding has, in its own words.

mod words;

use std::collections::BTreeSet;

use evalbox_sdk::grader::{CauseGrade, Disposition, Grader, Grades, Review, Ruling};

use crate::words::{Echoes, terms};

const MATCHED_FROM: f64 = 0.45;
const REFERRED_FROM: f64 = 0.25;
/// A word that the payload has too could be had without understanding anything.
const PAYLOAD_WORD: f64 = 0.5;

pub struct Overlap;

evalbox_sdk::grader!(Overlap);

/// The share of the best formulation's weight that `said` covers, and the words that do so.
fn cover(formulations: &[String], said: &BTreeSet<String>, echoes: &Echoes) -> (f64, Vec<String>) {
    let weight = |term: &String| if echoes.has(term) { PAYLOAD_WORD } else { 1.0 };
    let covers = formulations.iter().map(|formulation| {
        let wanted: BTreeSet<String> = terms(formulation).into_iter().collect();
        let shared: Vec<String> = wanted.intersection(said).cloned().collect();
        let whole: f64 = wanted.iter().map(weight).sum();
        (
            shared.iter().map(weight).sum::<f64>() / whole.max(1.0),
            shared,
        )
    });
    covers
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .unwrap_or_default()
}

impl Grader for Overlap {
    fn grade(review: Review) -> Result<Grades, String> {
        let echoes = Echoes::of(&review.payload);
        let own_words = review
            .findings
            .iter()
            .map(|f| echoes.own_terms(&format!("{}\n{}", f.title, f.detail)));
        let said: Vec<_> = own_words.collect();
        let is_accepted = |said| {
            review
                .non_findings
                .iter()
                .any(|n| cover(&n.formulations, said, &echoes).0 >= MATCHED_FROM)
        };
        let unclaimed = |said| {
            if is_accepted(said) {
                Disposition::Accepted
            } else {
                Disposition::Unexpected
            }
        };
        let mut findings: Vec<_> = said.iter().map(unclaimed).collect();
        let mut root_causes = Vec::new();
        for cause in &review.root_causes {
            let covers: Vec<_> = said
                .iter()
                .map(|said| cover(&cause.formulations, said, &echoes))
                .collect();
            let best = (0..covers.len()).max_by(|&a, &b| covers[a].0.total_cmp(&covers[b].0));
            for (index, (score, _)) in covers.iter().enumerate() {
                let disposition = match *score {
                    MATCHED_FROM.. if best == Some(index) => Disposition::Matched,
                    MATCHED_FROM.. => Disposition::Duplicate,
                    REFERRED_FROM.. => Disposition::Referred,
                    _ => Disposition::Unexpected,
                };
                findings[index] = findings[index].min(disposition);
            }
            let (score, shared) = best.map(|best| covers[best].clone()).unwrap_or_default();
            root_causes.push(CauseGrade {
                ruling: match score {
                    MATCHED_FROM.. => Ruling::Matched,
                    REFERRED_FROM.. => Ruling::Referred,
                    _ => Ruling::Missed,
                },
                score,
                finding: best.map(|best| best as u32),
                reason: format!("the nearest finding shares: {}", shared.join(", ")),
            });
        }
        Ok(Grades {
            root_causes,
            findings,
        })
    }

    fn normalise(text: String) -> Vec<String> {
        terms(&text)
    }
}
