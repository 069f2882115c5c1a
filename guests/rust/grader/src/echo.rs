//! What the payload says, which a reviewer can repeat without understanding anything.

use crate::text::key::{Key, Keys, sequence};
use crate::text::terms::{part_keys, term_key};
use crate::text::words::{Word, words};

/// This many words in a row from the payload are a quotation.
const QUOTATION: usize = 4;
/// Code repeats its words. Remembering this many saves stemming most of them again.
const SEEN: usize = 1021;

#[derive(Default)]
pub struct Payload {
    runs: Keys,
    terms: Keys,
}

fn run_key(run: &[Word]) -> Key {
    sequence(run.iter().map(|word| word.key))
}

impl Payload {
    pub fn of(texts: &[String]) -> Self {
        let (mut runs, mut terms, mut buffer) = (Vec::new(), Vec::new(), String::new());
        let mut seen = [0; SEEN];
        for text in texts {
            let words = words(text);
            runs.extend(words.windows(run_length(&words)).map(run_key));
            for word in &words {
                let slot = &mut seen[word.key as usize % SEEN];
                if std::mem::replace(slot, word.key) != word.key {
                    terms.extend(term_key(word, &mut buffer));
                    terms.extend(part_keys(word.text, &mut buffer));
                }
            }
        }
        Self {
            runs: runs.into_iter().collect(),
            terms: terms.into_iter().collect(),
        }
    }

    pub fn has(&self, term: Key) -> bool {
        self.terms.has(term)
    }

    /// For each word, whether it is part of a quotation.
    pub fn quoted(&self, words: &[Word]) -> Vec<bool> {
        let mut quoted = vec![false; words.len()];
        let length = run_length(words);
        for (start, run) in words.windows(length).enumerate() {
            if self.runs.has(run_key(run)) {
                quoted[start..start + length].fill(true);
            }
        }
        quoted
    }
}

/// A text shorter than a quotation can still be repeated whole.
fn run_length(words: &[Word]) -> usize {
    words.len().clamp(1, QUOTATION)
}
