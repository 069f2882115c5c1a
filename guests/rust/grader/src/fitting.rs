//! The models' inputs, for the scripts that fit their weights.

use evalbox_sdk::grader::Review;

use crate::caveats::{Shape, caveat};
use crate::echo::Payload;
use crate::features::compare;
use crate::passage::{Passage, own_words, whole_text};
use crate::stance::{remark, tone};
use crate::target::targets;
use crate::text::words::Word;
use crate::topical::sifted;

pub use crate::features::{Features, NAMES};
pub use crate::grades::grades;
pub use crate::stance::tone::names as tone_names;

/// One finding beside one formulation that it shares something with.
pub struct Sample {
    pub root_cause: usize,
    pub finding: usize,
    /// A caveat overrides the model here.
    pub has_caveat: bool,
    pub features: Features,
}

/// For each finding, what its tone is weighed from.
pub fn tones(review: &Review) -> Vec<[f64; tone::COUNT]> {
    let payload = Payload::of(&review.payload);
    let read = |text: String| Passage::finding(&text, &payload).stance.features;
    review.findings.iter().map(whole_text).map(read).collect()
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
    let texts = review.findings.iter().map(whole_text);
    texts
        .map(|text| read(&own_words(&text, &payload)))
        .collect()
}

pub fn samples(review: &Review) -> Vec<Sample> {
    let payload = Payload::of(&review.payload);
    let targets = targets(review, &payload);
    let mut samples = Vec::new();
    for (finding, text) in review.findings.iter().map(whole_text).enumerate() {
        let passage = sifted(Passage::finding(&text, &payload), &targets);
        let shape = Shape::of(&passage);
        let causes = targets.iter().zip(compare(&targets, &passage));
        for (root_cause, (target, all)) in causes.take(review.root_causes.len()).enumerate() {
            let pairs = target
                .iter()
                .zip(all)
                .filter(|(_, one)| one.overlap.shared > 0.0);
            samples.extend(pairs.map(|(formulation, one)| Sample {
                root_cause,
                finding,
                has_caveat: caveat(&formulation.passage, &passage, &shape, &one.overlap).is_some(),
                features: one.features,
            }));
        }
    }
    samples
}
