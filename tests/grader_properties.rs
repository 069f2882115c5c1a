//! What must hold of the built-in grader's figures, whatever a reviewer writes.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::support::reviews::*;
use crate::support::*;

const CAUSES: [&str; 4] = [
    "large numbers are no longer capped at ten, so the page size is unbounded",
    "the retry loop never sleeps and hammers the server after a timeout",
    "the retry counter is shared between requests, so one timeout exhausts the others",
    "a negative size is passed to the server unchecked",
];

/// Parts of the causes' own words, so that all three grades occur.
fn any_finding() -> impl Strategy<Value = Value> {
    let words = select(&CAUSES[..]).prop_flat_map(|cause| {
        let words: Vec<_> = cause.split(' ').collect();
        let length = words.len();
        subsequence(words, 1..=length)
    });
    let tail = select(vec![
        "",
        "",
        " in `limit`",
        ". This is fine.",
        " and the name is terse",
    ]);
    let file = select(vec![None, Some(SOURCE), Some("other.py")]);
    (words, tail, select(vec!["minor", "major", "blocking"]), file)
        .prop_map(|(words, tail, severity, file)| json!({"title": words.join(" ") + tail, "severity": severity, "file": file}))
}

/// Some findings, and the same ones repeated and shuffled.
fn two_reviews() -> impl Strategy<Value = (Vec<Value>, Vec<Value>)> {
    prop::collection::vec((any_finding(), 1..4usize), 0..7).prop_flat_map(|findings| {
        let repeated: Vec<_> = findings
            .iter()
            .flat_map(|(finding, times)| vec![finding.clone(); *times])
            .collect();
        (
            Just(findings.into_iter().map(|(finding, _)| finding).collect()),
            Just(repeated).prop_shuffle(),
        )
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, failure_persistence: None, max_shrink_iters: 200, ..ProptestConfig::default() })]

    #[test]
    fn order_and_repetition_change_nothing_and_the_counts_add_up((plain, mixed) in two_reviews()) {
        let project = Project::new();
        let causes = CAUSES.iter().enumerate().map(|(id, text)| {
            format!("[[root_causes]]\nid = '{id}'\nseverity = 'major'\nsurface = '{SOURCE}'\nformulations = ['{text}']\n")
        });
        project.case("a").expected_findings(&(causes.collect::<String>() + "[[non_findings]]\nid = 'n'\nformulations = ['the name is terse']"));
        let [one, other] = [("one", &plain), ("other", &mixed)].map(|(out, findings)| project.review_into(out, "", findings).exits(0).json()["strata"]["main"].take());
        prop_assert_eq!((counts(&one), &one["recall"]), (counts(&other), &other["recall"]));
        for (figures, findings) in [(one, plain), (other, mixed)] {
            prop_assert_eq!(counts(&figures).iter().sum::<u64>(), CAUSES.len() as u64);
            prop_assert!(figures["precision"]["value"].as_f64().is_none_or(|precision| precision <= 1.0));
            let placed = ["matched", "duplicate", "accepted", "referred", "unexpected"].map(|key| figures["findings"][key].as_u64().unwrap());
            prop_assert_eq!(placed.iter().sum::<u64>(), findings.len() as u64);
        }
    }
}
