//! Tests of pairing and of the decision, on made-up runs.

use super::{CompareOptions, Comparison, Outcome, Setting, compare};
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::corpus::GroundTruth;
use crate::corpus::review::Expected;
use crate::report::Metric;
use crate::report::evidence::Attempt;
use crate::report::testing::*;

fn run(cases: usize, attempt: Attempt) -> Run {
    Run::new().cases(cases, DEFECT, &[attempt])
}

fn try_compare(a: &Run, b: &Run) -> Result<Comparison, InputError> {
    let terms = CompareOptions {
        margin: 0.05,
        ..CompareOptions::default()
    };
    compare(&a.evidence(), &b.evidence(), &terms)
}

fn left_out(comparison: &Comparison) -> Vec<(&str, &str)> {
    comparison
        .left_out
        .iter()
        .map(|(id, reason)| (id.as_str(), *reason))
        .collect()
}

#[test]
fn a_result_must_be_significant_at_both_ends_of_the_range() {
    use Outcome::*;
    for (cases, a, b, result, reason) in [
        (6, missed(), matched(), Better, "B is ahead"),
        (6, matched(), missed(), Worse, "B is behind"),
        (6, matched(), timed_out(), Worse, "B is behind"),
        (5, missed(), matched(), Inconclusive, "too small"),
        (
            6,
            missed(),
            referred(),
            Inconclusive,
            "the ends of the range disagree",
        ),
        (
            6,
            matched(),
            outage(),
            Inconclusive,
            "every attempt of B met an outage",
        ),
        (
            6,
            outage(),
            matched(),
            Inconclusive,
            "every attempt of A met",
        ),
        (6, matched(), noisy(), Worse, "with no clear gain in recall"),
        (
            60,
            matched(),
            noisy(),
            Worse,
            "false positive rate is worse",
        ),
        (5, matched(), noisy(), Inconclusive, "too small"),
        (6, referred(), noisy(), Inconclusive, "ends of the range"),
        (60, noisy(), matched(), Same, "within 5 points"),
        (6, noisy(), missed(), Worse, "B is behind"),
        (
            6,
            missed(),
            noisy(),
            Inconclusive,
            "B's false positive rate is worse",
        ),
        (
            6,
            matched(),
            matched(),
            Inconclusive,
            "chance could give this",
        ),
        (60, matched(), matched(), Same, "within 5 points"),
    ] {
        let comparison = try_compare(&run(cases, a), &run(cases, b)).unwrap();
        let given = &comparison.strata["main"].reason;
        assert!(given.contains(reason), "{given}, not {reason}");
        assert_eq!(comparison.result, result, "{reason}");
    }
}

#[test]
fn silence_is_not_better_and_guards_share_the_significance_level() {
    let terms = CompareOptions {
        metric: Some(Metric::FalsePositive),
        ..CompareOptions::default()
    };
    let [a, b] = [noisy(), missed()].map(|attempt| run(6, attempt));
    let comparison = compare(&a.evidence(), &b.evidence(), &terms).unwrap();
    assert_eq!(comparison.result, Outcome::Inconclusive);
    assert_eq!(comparison.strata["main"].reason, "B's recall rate is worse");

    // A clean case adds a second guard, so that six clusters are no longer enough.
    let quiet = [review(crate::corpus::review::Verdict::Clean, &[])];
    for (cases, result) in [(6, Outcome::Inconclusive), (7, Outcome::Worse)] {
        let [a, b] =
            [matched(), noisy()].map(|attempt| run(cases, attempt).cases(1, CLEAN, &quiet));
        assert_eq!(try_compare(&a, &b).unwrap().result, result);
    }
}

#[test]
fn a_second_stratum_raises_the_evidence_needed() {
    let [a, b] = [missed(), matched()].map(|attempt| {
        let mut run = run(6, attempt).cases(1, DEFECT, &[matched()]);
        let other = run.stratum_mut().clone();
        run.lock.strata.insert("other".into(), other);
        run.case_mut("c06").stratum = "other".into();
        run
    });
    let comparison = try_compare(&a, &b).unwrap();
    let main = &comparison.strata["main"];
    let change = main.low_end.as_ref().unwrap();
    assert_eq!(
        format!("{:.5} {:.5}", change.difference.p, change.p()),
        "0.03125 0.06250"
    );
    assert_eq!(main.result, Outcome::Inconclusive);
}

#[test]
fn the_main_metric_is_the_first_that_applies() {
    for (expected, attempt, metric) in [
        (Expected::Task, work(true), Metric::Solved),
        (DEFECT, matched(), Metric::Recall),
        (CLEAN, timed_out(), Metric::VerdictAccuracy),
    ] {
        let run = Run::new().cases(1, expected, &[attempt]);
        assert_eq!(
            try_compare(&run, &run).unwrap().strata["main"].metric,
            metric
        );
    }
}

#[test]
fn cases_that_moved_are_named() {
    let a = run(2, matched()).cases(1, DEFECT, &[missed()]);
    let b = run(1, missed()).cases(2, DEFECT, &[matched()]);
    let comparison = try_compare(&a, &b).unwrap();
    let main = &comparison.strata["main"];
    assert_eq!(
        Vec::from_iter(main.discordant.iter().map(|each| each.case.as_str())),
        ["c00", "c02"]
    );
    assert_eq!(main.only_a, ["c00/bug"]);
    assert_eq!(main.only_b, ["c02/bug"]);
}

#[test]
fn only_an_unchanged_case_with_results_is_paired() {
    let mut a = run(5, matched());
    a.lock.cases.remove("c01");
    let mut b = run(4, matched()).cases(1, DEFECT, &[Attempt::default()]);
    b.lock.cases.remove("c02");
    b.case_mut("c03").payload = Digest::of("edited");
    let comparison = try_compare(&a, &b).unwrap();
    assert_eq!(
        left_out(&comparison),
        [
            ("c01", "only B has it"),
            ("c02", "only A has it"),
            ("c03", "it was edited"),
            ("c04", "a run has no result for it"),
        ]
    );
    assert_eq!(
        comparison.strata["main"].low_end.as_ref().unwrap().clusters,
        1
    );
}

#[test]
fn regrading_pairs_a_case_whose_answers_were_edited() {
    let a = run(2, matched());
    let mut b = run(2, matched());
    b.case_mut("c01").expectation = Digest::of("edited");
    assert_eq!(
        left_out(&try_compare(&a, &b).unwrap()),
        [("c01", "it was edited")]
    );
    let mut regraded = a.evidence();
    regraded.is_regraded = true;
    assert_eq!(
        left_out(&compare(&regraded, &b.evidence(), &CompareOptions::default()).unwrap()),
        []
    );
}

#[test]
fn unlike_runs_are_refused() {
    let check = |reason: &str, edit: fn(&mut Run)| {
        let mut b = run(1, matched());
        edit(&mut b);
        let error = try_compare(&run(1, matched()), &b).unwrap_err();
        assert!(error.message.contains(reason), "{error}");
    };
    check("the timeout is 900.0 in A, and 5.0 in B", |b| {
        b.lock.timeout_seconds = 5.0
    });
    check("the sandbox is", |b| b.lock.sandbox.limits.processes = 1);
    check("the developer is \"none\" in A", |b| {
        b.lock.developer = Some(b.lock.executor.clone())
    });
    check("the ground truth of `main`", |b| {
        b.stratum_mut().ground_truth = GroundTruth::Synthetic
    });
    check("only B has the stratum `other`", |b| {
        let other = b.stratum_mut().clone();
        b.lock.strata.insert("other".into(), other);
    });
    check("another grader graded c00", |b| {
        b.case_mut("c00").grader = Some(Digest::of("other"))
    });
    check("no case is the same in both", |b| {
        b.case_mut("c00").payload = Digest::of("edited")
    });
}

#[test]
fn a_declared_difference_is_allowed_and_two_differences_confound() {
    let a = run(1, matched());
    let mut b = run(1, matched());
    b.lock.timeout_seconds = 5.0;
    b.lock.prompt = Digest::of("another prompt");
    let terms = CompareOptions {
        vary: vec![Setting::Timeout],
        ..CompareOptions::default()
    };
    let comparison = compare(&a.evidence(), &b.evidence(), &terms).unwrap();
    assert_eq!(comparison.under_test, ["prompt", "timeout"]);
    assert_eq!(
        Vec::from_iter(comparison.limitations.iter().map(|each| each.code)),
        ["confounded"]
    );
}
