//! The fitted weights of words and of pairs of words, for reading a remark.

use crate::text::key::{extended, key};

/// The low half of a key, and then three weights.
type Record = [u8; 7];
/// In the order of their keys.
static RECORDS: &[Record] = include_bytes!("../fitted/lexicon.bin").as_chunks().0;
/// What one step of a stored weight is worth, as in `scripts/grader/lexicon.py`.
const STEP: f64 = 1.0 / 12.0;

#[derive(Clone, Copy)]
pub struct Weights {
    /// For being about the finding, and not about the code.
    pub talk: f64,
    /// For dismissing the finding.
    pub against: f64,
    /// The same, after a negation.
    pub against_if_negated: f64,
}

/// Edges overlap, so remembering this many answers saves most searches.
const REMEMBERED: usize = 256;

pub struct Lexicon([Option<(u32, Option<&'static Record>)>; REMEMBERED]);

impl Lexicon {
    pub fn new() -> Self {
        Self([None; REMEMBERED])
    }

    fn record(&mut self, key: u32) -> Option<&'static Record> {
        let slot = &mut self.0[key as usize % REMEMBERED];
        if slot.is_none_or(|(seen, _)| seen != key) {
            let key_of = |&[a, b, c, d, ..]: &Record| u32::from_le_bytes([a, b, c, d]);
            let at = RECORDS.binary_search_by_key(&key, key_of).ok();
            *slot = Some((key, at.map(|at| &RECORDS[at])));
        }
        slot.and_then(|(_, record)| record)
    }

    /// Of two pieces of text joined by a space, or of the first alone if the second is empty.
    pub fn weights(&mut self, [first, second]: [&str; 2]) -> Option<Weights> {
        let mut hash = extended(key(b""), first.as_bytes());
        if !second.is_empty() {
            hash = extended(extended(hash, b" "), second.as_bytes());
        }
        let record = self.record(hash as u32)?;
        let weight = |column: usize| f64::from(record[column] as i8) * STEP;
        Some(Weights {
            talk: weight(4),
            against: weight(5),
            against_if_negated: weight(6),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_those_that_the_script_wrote() {
        let talk = |name| Lexicon::new().weights(name).map(|found| found.talk);
        assert!(talk(["Mistaken", ""]) > Some(0.0));
        assert!(talk(["this", "is"]).is_some());
        assert!(talk(["qzqzq", ""]).is_none());
    }
}
