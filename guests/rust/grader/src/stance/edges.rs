//! The clauses that open and close a text, where a remark about the finding itself would stand.

use std::ops::Range;

use crate::text::roles::{AUXILIARY, CONTRAST, JOIN, LINK};
use crate::text::words::{Pause, Word};

/// In words. The bound keeps time linear in a text with no stops.
const LONGEST: usize = 28;
/// The same, of a verdict with no mark before it, as in `… is simply untrue`.
const LONGEST_PREDICATE: usize = 8;
/// The fewest words that must be left to state a finding.
const SHORTEST_CLAIM: usize = 3;
/// A lone word before or after a comma is an adverb or an item of a list.
const SHORTEST_PHRASE: usize = 2;

/// Whether a clause of this length may start or end before the word at `at`.
fn is_break(words: &[Word], at: usize, length: usize) -> bool {
    let word = &words[at];
    let is_soft = word.pause == Pause::Comma || word.is(CONTRAST | JOIN);
    word.pause >= Pause::Clause || (is_soft && length >= SHORTEST_PHRASE)
}

/// Every run of words that may be such a remark.
pub fn edges(words: &[Word]) -> Vec<Range<usize>> {
    let all = words.len();
    let most = all.saturating_sub(SHORTEST_CLAIM).min(LONGEST);
    let brings_in = |end: usize| end >= SHORTEST_PHRASE && words[end - 1].is(LINK);
    let ends = (1..=most).filter(|&end| is_break(words, end, end) || brings_in(end));
    let mut edges: Vec<_> = ends.map(|end| 0..end).collect();
    let is_predicate = |start: usize| {
        words[start].is(AUXILIARY) && (SHORTEST_PHRASE..=LONGEST_PREDICATE).contains(&(all - start))
    };
    let starts = (all - most..all)
        .filter(|&start| is_break(words, start, all - start) || is_predicate(start));
    edges.extend(starts.map(|start| start..all));
    // A verdict may be followed by its grounds, which are about the code.
    if let Some(last) = (all - most..all).rfind(|&at| words[at].pause == Pause::Sentence) {
        let ends = (last + SHORTEST_PHRASE..all).filter(|&end| {
            is_break(words, end, end - last) || matches!(words[end].text, "because" | "since")
        });
        let stands = |&end: &usize| !words[end..].iter().any(|word| word.is(CONTRAST));
        edges.extend(ends.filter(stands).map(|end| last..end));
    }
    edges
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stance::written;
    use crate::text::words::words;

    fn found(text: &str) -> Vec<String> {
        let words = words(text);
        let spans = edges(&words).into_iter();
        spans.map(|span| written(&words[span])).collect()
    }

    #[test]
    fn a_preface_and_a_verdict_are_edges() {
        assert_eq!(found("I deny that locks leak here"), ["I deny that"]);
        assert_eq!(found("Locks leak here. Wrong."), ["Wrong"]);
        assert_eq!(found("That locks leak is untrue"), ["is untrue"]);
    }

    #[test]
    fn a_verdict_stands_before_its_grounds_but_not_before_a_but() {
        let has = |text| found(text).contains(&"Not so".to_owned());
        assert!(has("Locks leak here. Not so, as drop frees them"));
        assert!(!has("Locks leak here. Not so, but files leak"));
    }

    #[test]
    fn a_lone_adverb_or_a_whole_text_is_no_edge() {
        for text in ["", "No. Wrong.", "Sadly, locks leak here"] {
            assert!(found(text).is_empty(), "{text}");
        }
    }

    #[test]
    fn a_long_text_has_few_edges() {
        assert!(found(&"a. ".repeat(1000)).len() <= 2 * LONGEST);
    }
}
