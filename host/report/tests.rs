//! Tests of a report's figures, on made-up runs.

use super::detail::Details;
use super::evidence::Attempt;
use super::metric::{Metric, View};
use super::outcome::Outcome;
use super::stats::Rate;
use super::testing::*;
use super::{Evidence, Report};
use crate::base::money::Usd;
use crate::base::text::name_of;
use crate::corpus::GroundTruth;
use crate::corpus::review::{Expected, Grade, Verdict};
use crate::ledger::{AttemptStatus, Better, FailureKind, Number};

fn fraction(rate: Rate) -> (u64, u64) {
    (rate.numerator, rate.denominator)
}

#[test]
fn each_view_counts_an_attempt_as_it_is_defined_to() {
    use Metric::*;
    let blocked = || review(Verdict::Blocked, &[Grade::Missed]);
    let over_budget = ended(AttemptStatus::Crashed, Some(FailureKind::Budget));
    // One character for each of Observed, Hopeful, Worst and Lenient: a hit, a miss, or left out.
    let table = [
        (Recall, DEFECT, matched(), "1111"),
        (Recall, DEFECT, missed(), "0000"),
        (Recall, DEFECT, referred(), "0101"),
        (Recall, DEFECT, timed_out(), "--00"),
        (Recall, DEFECT, over_budget, "--00"),
        (Recall, DEFECT, outage(), "----"),
        (
            Recall,
            DEFECT,
            ended(AttemptStatus::CouldNotStart, None),
            "--0-",
        ),
        (
            Recall,
            DEFECT,
            ended(AttemptStatus::Interrupted, None),
            "----",
        ),
        (
            Recall,
            DEFECT,
            ended(AttemptStatus::Completed, None),
            "----",
        ),
        (Recall, DEFECT, Attempt::default(), "----"),
        (Recall, CLEAN, timed_out(), "----"),
        (Recall, Expected::Task, work(true), "----"),
        (VerdictAccuracy, DEFECT, referred(), "1111"),
        (VerdictAccuracy, DEFECT, missed(), "0000"),
        (VerdictAccuracy, DEFECT, timed_out(), "--00"),
        (FalseClean, DEFECT, missed(), "1111"),
        (FalseClean, DEFECT, blocked(), "0011"),
        (FalseClean, DEFECT, outage(), "----"),
        (FalseClean, CLEAN, review(Verdict::Clean, &[]), "----"),
        (
            FalseAlarm,
            CLEAN,
            review(Verdict::ChangesRequired, &[]),
            "1111",
        ),
        (FalseAlarm, CLEAN, review(Verdict::Clean, &[]), "0000"),
        (FalseAlarm, DEFECT, matched(), "----"),
        (FalseBlocked, DEFECT, blocked(), "1111"),
        (
            FalseBlocked,
            Expected::Review(Verdict::Blocked),
            review(Verdict::Blocked, &[]),
            "----",
        ),
        (FalsePositive, DEFECT, noisy(), "1111"),
        (FalsePositive, DEFECT, matched(), "0000"),
        (Solved, Expected::Task, work(true), "1111"),
        (Solved, Expected::Task, work(false), "0000"),
        (Solved, Expected::Task, timed_out(), "--00"),
        (Solved, DEFECT, matched(), "----"),
    ];
    for (row, (metric, expected, attempt, wanted)) in table.into_iter().enumerate() {
        let run = Run::new().cases(1, expected, &[attempt]);
        let evidence = run.evidence();
        let views = [View::Observed, View::Hopeful, View::Worst, View::Lenient];
        let counted = views.map(|view| match fraction(metric.rate(view, &evidence.all())) {
            (0, 0) => '-',
            (0, 1) => '0',
            (1, 1) => '1',
            _ => '?',
        });
        assert_eq!(String::from_iter(counted), wanted, "row {row}: {metric:?}");
    }
}

#[test]
fn a_stratum_adds_up_its_cases() {
    let run = Run::new()
        .cases(1, DEFECT, &[noisy(), missed()])
        .cases(1, DEFECT, &[referred(), timed_out()])
        .cases(
            1,
            CLEAN,
            &[review(Verdict::Clean, &[]), review(Verdict::Clean, &[])],
        );
    let report = Report::of(&run.evidence());
    let stratum = &report.strata["main"];
    let figures = &stratum.figures;
    assert_eq!(
        (figures.matched, figures.missed, figures.referred),
        (1, 1, 1)
    );
    assert_eq!(fraction(figures.rates[&Metric::Recall]), (1, 3));
    assert_eq!(fraction(figures.recall_upper), (2, 3));
    assert_eq!(fraction(stratum.worst_case[&Metric::Recall]), (1, 4));
    assert_eq!(fraction(figures.rates[&Metric::VerdictAccuracy]), (4, 5));
    assert_eq!(fraction(stratum.precision), (1, 2));
    assert_eq!(
        stratum.verdicts[&Verdict::ChangesRequired],
        [(Verdict::Clean, 1), (Verdict::ChangesRequired, 2)].into()
    );
    assert_eq!(
        (stratum.attempts.planned, stratum.attempts.completed),
        (6, 5)
    );
    assert_eq!(stratum.by_case["c00"].found_sometimes, ["bug"]);
    assert_eq!(stratum.stability.cases, 2);
    assert_eq!(stratum.stability.verdict, Some(0.75));
    assert_eq!(stratum.stability.findings, Some(0.5));
}

#[test]
fn strata_are_never_pooled() {
    let mut run = Run::new()
        .cases(1, DEFECT, &[matched()])
        .cases(1, DEFECT, &[missed()]);
    let other = run.stratum_mut().clone();
    run.lock.strata.insert("other".into(), other);
    run.case_mut("c01").stratum = "other".into();
    let report = Report::of(&run.evidence());
    let recall = |id: &str| fraction(report.strata[id].figures.rates[&Metric::Recall]);
    assert_eq!([recall("main"), recall("other")], [(1, 1), (0, 1)]);
}

#[test]
fn a_family_gives_the_interval_of_one_case() {
    let lower_bound = |run: &Run| {
        Metric::Recall
            .rate(View::Observed, &run.evidence().all())
            .low
    };
    let one = Run::new().cases(1, DEFECT, &[matched()]);
    let mut five = Run::new().cases(5, DEFECT, &[matched()]);
    assert!(lower_bound(&five) > lower_bound(&one));
    for case in five.lock.cases.values_mut() {
        case.family = Some("family".into());
    }
    assert_eq!(lower_bound(&five), lower_bound(&one));
}

#[test]
fn models_rulings_change_only_the_model_labelled_figures() {
    let ruled = Attempt {
        model_ruled_account: matched().account,
        rulings_by_models: 1,
        ..referred()
    };
    let report = Report::of(&Run::new().cases(1, DEFECT, &[ruled]).evidence());
    let stratum = &report.strata["main"];
    assert_eq!(stratum.figures.matched, 0);
    assert_eq!(stratum.model_labelled.as_ref().unwrap().figures.matched, 1);
}

#[test]
fn pass_at_k_counts_an_agents_own_failure_but_no_outage() {
    let attempts = [work(true), work(true), work(false), timed_out(), outage()];
    let report = Report::of(&Run::new().cases(1, Expected::Task, &attempts).evidence());
    let passes = report.strata["main"].pass.iter();
    let passes =
        passes.map(|pass| format!("{}: {:.3} {:.3}", pass.k, pass.any.value, pass.all.value));
    assert_eq!(
        Vec::from_iter(passes),
        [
            "1: 0.500 0.500",
            "2: 0.833 0.167",
            "3: 1.000 0.000",
            "4: 1.000 0.000"
        ]
    );
}

#[test]
fn each_case_weighs_the_same_in_a_measures_mean() {
    let measured = |value| Attempt {
        numbers: vec![Number {
            name: "size.lines".into(),
            value,
            better: Better::Lower,
        }],
        ..work(true)
    };
    let run = Run::new()
        .cases(1, Expected::Task, &[measured(1.0), measured(3.0)])
        .cases(1, Expected::Task, &[measured(10.0), work(true)]);
    let report = Report::of(&run.evidence());
    let measure = &report.strata["main"].measures["size.lines"];
    assert_eq!(
        (measure.attempts, measure.mean, measure.min, measure.max),
        (3, 6.0, 1.0, 10.0)
    );
}

#[test]
fn each_attempt_gets_one_outcome() {
    for (expected, attempt, wanted) in [
        (DEFECT, matched(), "right"),
        (DEFECT, review(Verdict::Clean, &[Grade::Matched]), "partial"),
        (DEFECT, noisy(), "partial"),
        (DEFECT, referred(), "referred"),
        (
            DEFECT,
            review(Verdict::ChangesRequired, &[Grade::Referred, Grade::Missed]),
            "wrong",
        ),
        (
            DEFECT,
            review(Verdict::ChangesRequired, &[Grade::Missed]),
            "wrong",
        ),
        (DEFECT, timed_out(), "failed"),
        (DEFECT, outage(), "unknown"),
        (DEFECT, ended(AttemptStatus::Interrupted, None), "unknown"),
        (Expected::Task, work(true), "right"),
        (Expected::Task, work(false), "wrong"),
    ] {
        let run = Run::new().cases(1, expected, &[attempt]);
        let evidence = run.evidence();
        let case = evidence.cases.values().next().unwrap();
        assert_eq!(name_of(&Outcome::new(case, &case.attempts[0])), wanted);
    }
}

fn limitation_codes(evidence: &Evidence) -> Vec<&'static str> {
    let limitations = Report::of(evidence).limitations;
    limitations
        .iter()
        .map(|limitation| limitation.code)
        .collect()
}

/// A run that is just large enough to have no limitation.
fn sound_run() -> Run {
    Run::new().cases(30, DEFECT, &[matched()])
}

#[test]
fn a_run_needs_thirty_clusters_to_have_no_limitation() {
    assert_eq!(limitation_codes(&sound_run().evidence()), [""; 0]);
    let small = Run::new().cases(29, DEFECT, &[matched()]);
    assert_eq!(limitation_codes(&small.evidence()), ["few-cases"]);
}

#[test]
fn an_attempt_can_add_a_limitation() {
    let mut already_solved = work(false);
    already_solved.solution.as_mut().unwrap().seed_holds = true;
    let mut priced = matched();
    priced.used.cost = Some(Usd::ZERO);
    priced.used.tries_of_known_cost = 1;
    for (expected, attempt, code) in [
        (DEFECT, Attempt::default(), "incomplete"),
        (DEFECT, timed_out(), "failures"),
        (DEFECT, ended(AttemptStatus::Completed, None), "ungraded"),
        (DEFECT, referred(), "open-referrals"),
        (DEFECT, priced, "unknown-cost"),
        (Expected::Task, already_solved, "already-solved"),
    ] {
        let run = sound_run().cases(1, expected, &[attempt]);
        assert_eq!(limitation_codes(&run.evidence()), [code]);
    }
}

#[test]
fn the_lock_can_add_a_limitation() {
    let check = |code: &str, edit: fn(&mut Run)| {
        let mut run = sound_run().cases(1, DEFECT, &[matched()]);
        edit(&mut run);
        assert_eq!(limitation_codes(&run.evidence()), [code]);
    };
    check("unreadable-cases", |run| {
        run.lock.unreadable_cases.push("bad".into())
    });
    check("no-developer", |run| run.case_mut("c00").has_brief = true);
    check("correlated-cases", |run| {
        run.case_mut("c00").family = Some("twins".into());
        run.case_mut("c01").family = Some("twins".into());
    });
    check("synthetic", |run| {
        run.stratum_mut().ground_truth = GroundTruth::Synthetic
    });
    check("model-labelled", |run| {
        run.stratum_mut().ground_truth = GroundTruth::ModelLabelled
    });
    check("public-cases", |run| run.stratum_mut().public = true);
    check("unscored", |run| run.stratum_mut().scored = false);
    check("strata-not-run", |run| {
        run.lock.origin.strata_not_run.push("other".into())
    });
    check("weak-sandbox", |run| {
        run.lock.sandbox.gaps.push("paths".into())
    });
}

#[test]
fn the_grading_can_add_a_limitation() {
    let run = sound_run();
    let check = |code: &str, edit: fn(&mut Evidence)| {
        let mut evidence = run.evidence();
        edit(&mut evidence);
        assert_eq!(limitation_codes(&evidence), [code]);
    };
    check("damaged", |evidence| {
        evidence.grades_error = Some("cut short".into())
    });
    check("regraded", |evidence| evidence.is_regraded = true);
    check("uncalibrated", |evidence| {
        let case = evidence.cases.values_mut().next().unwrap();
        case.grading.as_mut().unwrap().calibrated = false;
    });
}

#[test]
fn a_name_cannot_close_the_pages_script() {
    let mut run = Run::new().cases(1, DEFECT, &[matched()]);
    run.lock.executor.name = Some("</script><!-- name".into());
    let evidence = run.evidence();
    let html = super::page::report_page(
        "run",
        &Report::of(&evidence),
        &evidence,
        &Details::default(),
    );
    assert!(html.contains(r"\u003c/script>\u003c!-- name"));
    assert!(!html.contains("<!-- name"));
}
