//! The models' inputs, for the script that fits its weights.

use evalbox_sdk::grader::Review;

use crate::caveats::{Shape, caveat};
use crate::echo::Payload;
use crate::features::{Features, compare, targets};
use crate::passage::{Passage, own_words};
use crate::raw;
use crate::stance::{remark, tone};
use crate::text::words::Word;
use crate::topical::sifted;

pub use crate::features::NAMES;
pub use crate::raw::NAMES as RAW_NAMES;
pub use crate::stance::tone::names as tone_names;

/// One finding beside one formulation that it shares something with.
pub struct Sample {
    pub root_cause: usize,
    pub finding: usize,
    /// 0 for no caveat, 1 for one that refers, 2 for one that makes a miss.
    pub gravity: u8,
    pub features: Features,
    pub raw: raw::Features,
}

/// For each finding, what its tone is weighed from.
pub fn tones(review: &Review) -> Vec<[f64; tone::COUNT]> {
    let payload = Payload::of(&review.payload);
    let passages = review
        .findings
        .iter()
        .map(|one| Passage::finding(&one.title, &one.detail, &payload));
    passages.map(|passage| passage.stance.features).collect()
}

/// The name of a token, and whether it is negated.
pub type Token = (String, bool);

/// For each finding, the tokens of each of its edges.
pub fn remarks(review: &Review) -> Vec<Vec<Vec<Token>>> {
    let payload = Payload::of(&review.payload);
    let read = |words: &[Word]| {
        let named =
            |one: &remark::Token| (one.name.join(" ").trim_end().to_lowercase(), one.is_negated);
        let tone = tone::Tone::of(words);
        remark::remarks(words, &tone.cues)
            .map(|(_, tokens)| tokens.iter().map(named).collect())
            .collect()
    };
    let findings = review.findings.iter();
    findings
        .map(|one| read(&own_words(&one.title, &one.detail, &payload)))
        .collect()
}

pub fn samples(review: &Review) -> Vec<Sample> {
    let payload = Payload::of(&review.payload);
    let targets = targets(review, &payload);
    let mut samples = Vec::new();
    for (finding, text) in review.findings.iter().enumerate() {
        let passage = sifted(
            Passage::finding(&text.title, &text.detail, &payload),
            &targets,
        );
        let shape = Shape::of(&passage);
        let causes = targets.iter().zip(compare(&targets, &passage));
        for (root_cause, (target, all)) in causes.take(review.root_causes.len()).enumerate() {
            let pairs = target
                .iter()
                .zip(all)
                .filter(|(_, one)| one.overlap.shared > 0.0);
            samples.extend(pairs.map(|(formulation, one)| {
                let caveat = caveat(&formulation.passage, &passage, &shape, &one.overlap);
                Sample {
                    root_cause,
                    finding,
                    gravity: caveat.map_or(0, |caveat| 1 + u8::from(caveat.is_decisive())),
                    features: one.features,
                    raw: raw::features(&formulation.passage, &passage, &one.overlap),
                }
            }));
        }
    }
    samples
}
