//! A stemmer that only cuts letters off. That makes it fast, and usable at compile time.

/// Each stage removes at most one of its suffixes, if this many letters would be left.
const STAGES: [&[(&[u8], usize)]; 5] = [
    &[(b"ly", 4), (b"ness", 4), (b"ship", 4)],
    &[(b"ing", 3), (b"ed", 3), (b"e", 3)],
    &[
        (b"ization", 4),
        (b"isation", 4),
        (b"ability", 4),
        (b"ation", 4),
        (b"ator", 4),
        (b"ison", 4),
        (b"ment", 5),
        (b"ency", 4),
        (b"enc", 4),
        (b"ent", 4),
        (b"abl", 4),
        (b"ion", 4),
        (b"ity", 4),
        (b"at", 4),
        (b"iz", 4),
        (b"is", 4),
        (b"iv", 5),
        (b"er", 4),
        (b"ur", 4),
    ],
    &[(b"al", 5)],
    &[(b"y", 3), (b"i", 3)],
];

const fn ends_with(word: &[u8], end: usize, suffix: &[u8]) -> bool {
    let mut back = 1;
    while back <= suffix.len() {
        if word[end - back] != suffix[suffix.len() - back] {
            return false;
        }
        back += 1;
    }
    true
}

/// The stem of a lower-case word. Only ASCII letters are removed, so UTF-8 stays whole.
pub const fn stem(word: &[u8]) -> &[u8] {
    let mut end = word.len();
    if end <= 3 {
        return word;
    }
    if word[end - 1] == b's' && !matches!(word[end - 2], b's' | b'u') {
        end -= 1;
    }
    let mut stage = 0;
    while stage < STAGES.len() {
        let mut rule = 0;
        while rule < STAGES[stage].len() {
            let (suffix, least) = STAGES[stage][rule];
            if end >= least + suffix.len() && ends_with(word, end, suffix) {
                end -= suffix.len();
                break;
            }
            rule += 1;
        }
        stage += 1;
    }
    let last = word[end - 1];
    let is_doubled = last.is_ascii_lowercase() && last == word[end - 2];
    // `alias` lost its `s` as a plural would, so `aliases` must lose it too.
    if end > 3 && (is_doubled || ends_with(word, end, b"ias")) {
        end -= 1;
    }
    word.split_at(end).0
}

#[cfg(test)]
mod tests {
    use super::stem;

    #[test]
    fn forms_of_a_word_meet() {
        for forms in [
            "copy copies copied copying",
            "alias aliases aliased",
            "compare comparison comparator",
            "skip skips skipped",
            "concurrent concurrently concurrency",
            "normalise normalize normalization",
            "status statuses",
        ] {
            let stems: Vec<_> = forms.split(' ').map(|w| stem(w.as_bytes())).collect();
            assert!(stems.iter().all(|one| *one == stems[0]), "{forms}");
        }
    }

    #[test]
    fn a_character_is_never_cut() {
        assert_eq!(stem("aa\u{2000}".as_bytes()), "aa\u{2000}".as_bytes());
    }
}
