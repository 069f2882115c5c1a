//! Tests of rankings, on made-up runs.

use rand::{RngExt, SeedableRng};

use super::{CompareOptions, Outcome, Ranking, rank};
use crate::base::error::InputError;
use crate::report::Metric;
use crate::report::evidence::Attempt;
use crate::report::testing::*;

/// A run of `cases` cases, of which the first `found` have this attempt and the rest are missed.
fn run(found: usize, cases: usize, attempt: Attempt) -> Run {
    Run::new()
        .cases(found, DEFECT, &[attempt])
        .cases(cases - found, DEFECT, &[missed()])
}

/// The runs are named `a`, `b` and so on.
fn try_rank(runs: &[Run], metric: Option<Metric>) -> Result<Ranking, InputError> {
    let evidence: Vec<_> = runs.iter().map(Run::evidence).collect();
    let named: Vec<_> = ["a", "b", "c", "d", "e", "f"]
        .into_iter()
        .zip(&evidence)
        .collect();
    let terms = CompareOptions {
        margin: 0.05,
        metric,
        ..CompareOptions::default()
    };
    rank(&named, &terms)
}

fn places(ranking: &Ranking) -> Vec<(&str, usize, [usize; 2])> {
    let places = ranking.strata["main"].ranking.iter();
    places
        .map(|it| (it.run.as_str(), it.rank, it.possible_ranks))
        .collect()
}

#[test]
fn runs_are_ordered_and_near_neighbours_are_not_told_apart() {
    let runs = [2, 28, 26, 2].map(|found| run(found, 30, matched()));
    let ranking = try_rank(&runs, None).unwrap();
    assert_eq!(
        places(&ranking),
        [
            ("b", 1, [1, 2]),
            ("c", 2, [1, 2]),
            ("a", 3, [3, 4]),
            ("d", 3, [3, 4])
        ]
    );
    let neighbours = ranking.strata["main"]
        .pairs
        .iter()
        .filter(|pair| pair.neighbours);
    assert_eq!(
        Vec::from_iter(neighbours.map(|pair| pair.told_apart)),
        [false, true, false]
    );
    assert_eq!(ranking.comparisons, 6);

    let by_errors = try_rank(&runs, Some(Metric::FalseClean)).unwrap();
    assert_eq!(places(&by_errors), places(&ranking));
}

#[test]
fn a_difference_that_two_runs_would_show_is_lost_among_many() {
    let runs = [7, 0, 0, 0].map(|found| run(found, 7, matched()));
    let [two, four] = [2, 4].map(|count| try_rank(&runs[..count], None).unwrap());
    let [two, four] = [&two, &four].map(|ranking| &ranking.strata["main"].pairs[0]);
    assert!(two.told_apart && !four.told_apart);
    assert!(four.reason.contains("too few cases"));
    assert!(four.low_end.difference.low < two.low_end.difference.low);
    assert_eq!(
        four.low_end.adjusted_p,
        Some(6.0 * two.low_end.difference.p)
    );
}

#[test]
fn referrals_must_be_settled_and_many_equal_cases_are_the_same() {
    let runs = [
        run(100, 100, referred()),
        run(0, 100, matched()),
        run(0, 100, matched()),
    ];
    let ranking = try_rank(&runs, None).unwrap();
    let pairs = &ranking.strata["main"].pairs;
    assert_eq!(pairs[0].reason, "the ends of the range disagree");
    assert_eq!(
        (pairs[0].told_apart, pairs[2].result),
        (false, Outcome::Same)
    );
}

#[test]
fn a_lead_that_comes_with_false_positives_is_named() {
    let runs = [
        run(20, 20, noisy()),
        run(19, 20, matched()),
        run(0, 20, matched()),
    ];
    let ranking = try_rank(&runs, None).unwrap();
    let cost = ranking
        .limitations
        .iter()
        .find(|it| it.code == "ahead-at-a-cost");
    assert!(cost.unwrap().message.ends_with(": a (false positive)."));
}

#[test]
fn a_case_that_one_run_lacks_or_lost_to_an_outage_counts_for_none() {
    let runs = [
        run(1, 5, matched()),
        run(1, 5, outage()),
        run(0, 4, matched()),
    ];
    let ranking = try_rank(&runs, None).unwrap();
    assert_eq!(
        serde_json::json!(ranking.left_out),
        serde_json::json!({"c00": "b has no result for it", "c04": "c has no result for it"})
    );
    assert_eq!(ranking.strata["main"].clusters, 3);
    assert!(places(&ranking).iter().all(|(_, rank, _)| *rank == 1));
}

#[test]
fn runs_that_could_not_be_compared_alone_are_named() {
    let mut runs = [(); 3].map(|()| run(1, 2, matched()));
    runs[2].lock.timeout_seconds += 1.0;
    let error = try_rank(&runs, None).unwrap_err();
    assert!(error.message.contains("timeout") && error.message.ends_with("(A is a, and B is c)"));
}

#[test]
fn equal_reviewers_are_seldom_told_apart() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(3);
    let trials = 200;
    let mut false_orders = 0;
    for _ in 0..trials {
        let runs = [(); 6].map(|()| {
            (0..40).fold(Run::new(), |run, _| {
                let attempt = if random.random() { matched() } else { missed() };
                run.cases(1, DEFECT, &[attempt])
            })
        });
        let ranking = try_rank(&runs, None).unwrap();
        false_orders += usize::from(ranking.strata["main"].pairs.iter().any(|it| it.told_apart));
    }
    assert!(false_orders * 20 <= trials, "{false_orders}");
}
