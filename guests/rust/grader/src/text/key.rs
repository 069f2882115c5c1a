//! Hashes that stand for words, so that comparing two texts copies no strings.

pub type Key = u64;

const PRIME: Key = 0x100_0000_01b3;

/// FNV-1a.
pub const fn key(bytes: &[u8]) -> Key {
    let mut hash: Key = 0xcbf2_9ce4_8422_2325;
    let mut at = 0;
    while at < bytes.len() {
        hash = (hash ^ bytes[at] as Key).wrapping_mul(PRIME);
        at += 1;
    }
    hash
}

/// The key of a text that goes on with these bytes, in lower case.
pub fn extended(start: Key, bytes: &[u8]) -> Key {
    bytes.iter().fold(start, |hash, byte| {
        (hash ^ Key::from(byte.to_ascii_lowercase())).wrapping_mul(PRIME)
    })
}

/// The key of some keys in this order.
pub fn sequence(keys: impl IntoIterator<Item = Key>) -> Key {
    keys.into_iter().fold(0, |hash: Key, key| {
        (hash.rotate_left(23) ^ key).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}

/// A set. It is sorted, not hashed: a guest has no random seed, and findings are untrusted.
#[derive(Default)]
pub struct Keys(Vec<Key>);

impl Keys {
    pub fn has(&self, key: Key) -> bool {
        self.0.binary_search(&key).is_ok()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn shared_with(&self, other: &Self) -> usize {
        self.0.iter().filter(|&&key| other.has(key)).count()
    }
}

impl FromIterator<Key> for Keys {
    fn from_iter<I: IntoIterator<Item = Key>>(keys: I) -> Self {
        let mut keys: Vec<_> = keys.into_iter().collect();
        keys.sort_unstable();
        keys.dedup();
        Self(keys)
    }
}

/// For each of some keys, the first place in a text that has it.
pub struct Places(Vec<(Key, usize)>);

impl Places {
    pub fn get(&self, key: Key) -> Option<usize> {
        let at = self.0.binary_search_by_key(&key, |entry| entry.0);
        at.ok().map(|at| self.0[at].1)
    }
}

impl FromIterator<(Key, usize)> for Places {
    fn from_iter<I: IntoIterator<Item = (Key, usize)>>(entries: I) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_unstable();
        entries.dedup_by_key(|entry| entry.0);
        Self(entries)
    }
}
