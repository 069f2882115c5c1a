use std::ops::Range;

/// The bytes that an HTTP range such as `10-19` or `10-` selects in a file of `length` bytes.
pub fn select(range: &str, length: u64) -> Option<Range<u64>> {
    let (start, end) = match range.split_once('-')? {
        (first, "") => (first.parse().ok()?, length),
        (first, last) => (first.parse().ok()?, last.parse::<u64>().ok()?.saturating_add(1)),
    };
    (start < end.min(length)).then(|| start..end.min(length))
}
