//! Compares and merges texts line by line, in time that grows about linearly with their length.
//!
//! The library's Myers search gives up on a shortest diff after a number of steps, but that number
//! grows with the input. So long texts are first cut into pieces, at lines that they share.

use std::collections::HashMap;
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

/// The most lines, of both texts together, that the library is given at once.
const PIECE_LINES: usize = 2048;

/// A range of the old lines, and the range of the new lines that replaces it.
#[derive(Debug, Clone)]
pub struct Change {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// The lines of a text, each with its line end.
pub fn split(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

/// The changes that turn `old` into `new`, in order. At least one shared line lies between two.
pub fn changes(old: &[&[u8]], new: &[&[u8]]) -> Vec<Change> {
    let is_long = old.len() + new.len() > PIECE_LINES;
    let mut cuts = if is_long { anchors(old, new) } else { vec![] };
    cuts.push((old.len(), new.len()));
    let mut changes = Vec::new();
    let mut start = (0, 0);
    for end in cuts {
        let gap = Change {
            old: start.0..end.0,
            new: start.1..end.1,
        };
        for piece in pieces(trimmed(gap, old, new)) {
            compare(&piece, old, new, &mut changes);
        }
        start = (end.0 + 1, end.1 + 1);
    }
    changes
}

/// The places in both texts of the most lines that occur once in each, and in the same order.
fn anchors(old: &[&[u8]], new: &[&[u8]]) -> Vec<(usize, usize)> {
    // For each line, how often it occurs in each text, and its last place in the new one.
    let mut seen: HashMap<&[u8], (usize, usize, usize)> = HashMap::new();
    for line in old {
        seen.entry(line).or_default().0 += 1;
    }
    for (place, line) in new.iter().enumerate() {
        if let Some((_, count, last)) = seen.get_mut(line) {
            *count += 1;
            *last = place;
        }
    }
    let unique = |(place, line)| match seen[line] {
        (1, 1, new_place) => Some((place, new_place)),
        _ => None,
    };
    let pairs: Vec<_> = old.iter().copied().enumerate().filter_map(unique).collect();

    // This finds the longest increasing subsequence. `ends[n]` ends the best one of length n + 1.
    let mut ends: Vec<usize> = Vec::new();
    let mut previous = Vec::new();
    for (index, pair) in pairs.iter().enumerate() {
        let length = ends.partition_point(|&end| pairs[end].1 < pair.1);
        previous.push(length.checked_sub(1).map(|shorter| ends[shorter]));
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let chain = std::iter::successors(ends.last().copied(), |&index| previous[index]);
    let mut anchors: Vec<_> = chain.map(|index| pairs[index]).collect();
    anchors.reverse();
    anchors
}

/// `gap` without the lines that both of its sides start or end with.
fn trimmed(mut gap: Change, old: &[&[u8]], new: &[&[u8]]) -> Change {
    let has_lines = |gap: &Change| !gap.old.is_empty() && !gap.new.is_empty();
    while has_lines(&gap) && old[gap.old.start] == new[gap.new.start] {
        gap.old.start += 1;
        gap.new.start += 1;
    }
    while has_lines(&gap) && old[gap.old.end - 1] == new[gap.new.end - 1] {
        gap.old.end -= 1;
        gap.new.end -= 1;
    }
    gap
}

/// Cuts both sides of `gap` evenly into pieces of about [`PIECE_LINES`] at most.
fn pieces(gap: Change) -> impl Iterator<Item = Change> {
    let count = (gap.old.len() + gap.new.len()).div_ceil(PIECE_LINES);
    (0..count).map(move |index| {
        let part = |range: &Range<usize>| {
            let edge = |index: usize| range.start + range.len() * index / count;
            edge(index)..edge(index + 1)
        };
        Change {
            old: part(&gap.old),
            new: part(&gap.new),
        }
    })
}

/// Adds the changes within `piece`, and joins one to the last if they touch.
fn compare(piece: &Change, old: &[&[u8]], new: &[&[u8]], changes: &mut Vec<Change>) {
    let mut input = InternedInput::default();
    input.update_before(old[piece.old.clone()].iter().copied());
    input.update_after(new[piece.new.clone()].iter().copied());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    let within = |outer: &Range<usize>, inner: Range<u32>| {
        outer.start + inner.start as usize..outer.start + inner.end as usize
    };
    for hunk in diff.hunks() {
        let old = within(&piece.old, hunk.before);
        let new = within(&piece.new, hunk.after);
        match changes.last_mut() {
            Some(last) if last.old.end == old.start => {
                last.old.end = old.end;
                last.new.end = new.end;
            }
            _ => changes.push(Change { old, new }),
        }
    }
}

/// `original` with the edits of both `ours` and `theirs`, or `None` if two different edits overlap
/// or touch.
pub fn merge(original: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let original = split(original);
    let mut edits = Vec::new();
    for side in [split(ours), split(theirs)] {
        let changes = changes(&original, &side).into_iter();
        edits.extend(changes.map(|change| (change.old, side[change.new].concat())));
    }
    edits.sort_by_key(|(range, _)| range.start);
    edits.dedup();
    let mut merged = Vec::new();
    let mut taken = None;
    for (range, text) in edits {
        if taken.is_some_and(|end| range.start <= end) {
            return None;
        }
        merged.extend(original[taken.unwrap_or(0)..range.start].concat());
        merged.extend(text);
        taken = Some(range.end);
    }
    merged.extend(original[taken.unwrap_or(0)..].concat());
    Some(merged)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(numbers: impl Iterator<Item = usize>) -> Vec<u8> {
        numbers
            .flat_map(|n| format!("{n}\n").into_bytes())
            .collect()
    }

    #[test]
    fn a_long_text_with_few_edits_has_few_changed_lines() {
        const LINES: usize = 25_000;
        for period in [LINES, 7] {
            let old = text((0..LINES).map(|n| n % period));
            let kept = (0..LINES).filter(|n| n % 1000 != 500);
            let new = text(kept.map(|n| n % period));
            let changes = changes(&split(&old), &split(&new));
            let sizes = changes.iter().map(|c| c.old.len() + c.new.len());
            let size: usize = sizes.sum();
            assert!((25..100).contains(&size), "{period}: {size}");
        }
    }

    #[test]
    fn no_piece_is_much_longer_than_the_limit() {
        let gap = Change {
            old: 5..300_000,
            new: 0..17,
        };
        let sizes: Vec<_> = pieces(gap).map(|p| p.old.len() + p.new.len()).collect();
        assert_eq!(sizes.iter().sum::<usize>(), 300_012);
        assert!(sizes.iter().all(|&size| size <= PIECE_LINES + 1));
    }

    #[test]
    fn edits_merge_unless_different_ones_touch() {
        for (ours, theirs, expected) in [
            ("A\nb\nc\n", "a\nb\nC", Some("A\nb\nC")),
            ("A\nb\nc\n", "A\nb\nc\nd\n", Some("A\nb\nc\nd\n")),
            ("b\nc\n", "a\nb\n", Some("b\n")),
            ("A\nb\nc\n", "a\nB\nc\n", None),
            ("a\nx\nb\nc\n", "a\ny\nb\nc\n", None),
            ("", "a\nB\nc\n", None),
        ] {
            let merged = merge(b"a\nb\nc\n", ours.as_bytes(), theirs.as_bytes());
            assert_eq!(merged.as_deref(), expected.map(str::as_bytes), "{ours:?}");
        }
    }
}
