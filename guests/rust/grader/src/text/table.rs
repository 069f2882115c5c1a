//! Word lists as hash tables that the compiler builds, since every grade starts afresh.

use super::key::{Key, key};
use super::stem::stem;

/// Maps a word to some bits. A word that is added twice has the bits of both.
pub struct Table<const SLOTS: usize> {
    keys: [Key; SLOTS],
    bits: [u64; SLOTS],
}

impl<const SLOTS: usize> Table<SLOTS> {
    pub const fn new() -> Self {
        Self {
            keys: [0; SLOTS],
            bits: [0; SLOTS],
        }
    }

    const fn slot(&self, key: Key) -> usize {
        let mut slot = (key >> 20) as usize % SLOTS;
        while self.keys[slot] != 0 && self.keys[slot] != key {
            slot = (slot + 1) % SLOTS;
        }
        slot
    }

    /// Zero if the word is not listed.
    pub const fn get(&self, key: Key) -> u64 {
        self.bits[self.slot(key)]
    }

    /// Adds each word of a list, or its stem. Bits under `once` are kept from the first addition.
    pub const fn add(&mut self, list: &str, stemmed: bool, bits: u64, once: u64) {
        let mut rest = list.as_bytes();
        while !rest.is_empty() {
            let mut end = 0;
            while end < rest.len() && !rest[end].is_ascii_whitespace() {
                end += 1;
            }
            if end > 0 {
                let word = rest.split_at(end).0;
                let key = key(if stemmed { stem(word) } else { word });
                let slot = self.slot(key);
                let is_set = self.bits[slot] & once != 0;
                self.keys[slot] = key;
                self.bits[slot] |= if is_set { bits & !once } else { bits };
            }
            rest = rest.split_at(if end == 0 { 1 } else { end }).1;
        }
    }
}
