//! From text to the terms that are compared.

use std::collections::BTreeSet;

use rust_stemmers::{Algorithm, Stemmer};

const COMMON: &str = "a an and are as at be but by can for from has have if in is it its of on or so \
    such that the then this to was were when which while will with would";
/// This many words in a row from the payload are a quotation.
const QUOTATION: usize = 4;

fn words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

fn term(word: &str) -> Option<String> {
    let is_common = COMMON.split(' ').any(|common| common == word);
    (!is_common).then(|| Stemmer::create(Algorithm::English).stem(word).into_owned())
}

pub fn terms(text: &str) -> Vec<String> {
    words(text).iter().filter_map(|word| term(word)).collect()
}

/// What the payload says, which a reviewer can repeat for nothing.
pub struct Echoes {
    runs: BTreeSet<Vec<String>>,
    terms: BTreeSet<String>,
}

impl Echoes {
    pub fn of(payload: &[String]) -> Self {
        let all = words(&payload.join("\n"));
        Self {
            runs: all.windows(QUOTATION).map(<[_]>::to_vec).collect(),
            terms: all
                .iter()
                .collect::<BTreeSet<_>>()
                .into_iter()
                .filter_map(|word| term(word))
                .collect(),
        }
    }

    pub fn has(&self, term: &str) -> bool {
        self.terms.contains(term)
    }

    /// The terms of `text` that are outside quotations.
    pub fn own_terms(&self, text: &str) -> BTreeSet<String> {
        let words = words(text);
        let mut quoted = vec![false; words.len()];
        for (start, run) in words.windows(QUOTATION).enumerate() {
            if self.runs.contains(run) {
                quoted[start..start + QUOTATION].fill(true);
            }
        }
        let own = words.iter().zip(quoted).filter(|(_, quoted)| !quoted);
        own.filter_map(|(word, _)| term(word)).collect()
    }
}
