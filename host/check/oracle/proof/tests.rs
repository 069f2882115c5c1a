//! Tables of trials, and what they prove.

use super::reasons::names_check;
use super::*;
use crate::base::text::name_of;
use crate::isolate::wasm::{CheckResult, CheckStatus};
use crate::runner::trial::OracleError;

/// A trial from one word: `holds`, `fails`, `silent` (only a failing exit status), or a cause.
fn trial(word: &str) -> Trial {
    let with_check = |status| Trial {
        checks: vec![CheckResult::new("a", status, "")],
        ..Trial::default()
    };
    match word {
        "holds" => with_check(CheckStatus::Passed),
        "fails" => with_check(CheckStatus::Failed),
        "silent" => Trial {
            is_exit_status_only: true,
            ..with_check(CheckStatus::Failed)
        },
        cause => OracleError::new(serde_json::from_value(cause.into()).unwrap(), cause).into(),
    }
}

/// The proof of a task. A `reference` of `none` means that it has none.
fn proof(seed: &str, reference: &str, fails_by: Option<FailsBy>) -> Proof {
    let mut trials = Trials::from([(CANDIDATE.to_owned(), trial(seed))]);
    if reference != "none" {
        trials.insert(FIXED.to_owned(), trial(reference));
    }
    Proof {
        is_clean: false,
        fails_by,
        fail_to_pass: Vec::new(),
        pass_to_pass: Vec::new(),
        has_official_lists: false,
        seconds_allowed: 10,
        allow_skipped: 0,
        root_causes: Vec::new(),
        changed: BTreeSet::new(),
        trials,
    }
}

#[test]
fn a_task_can_be_judged_without_being_sound() {
    let load = Some(FailsBy::Load);
    for (seed, reference, fails_by, reasons, can_be_judged) in [
        ("fails", "holds", None, "", true),
        ("load", "holds", load, "", true),
        ("fuel", "holds", Some(FailsBy::Fuel), "", true),
        ("crash", "holds", Some(FailsBy::Crash), "", true),
        ("time", "holds", Some(FailsBy::Time), "", true),
        (
            "crash",
            "crash",
            Some(FailsBy::Crash),
            "does-not-hold",
            false,
        ),
        ("crash", "none", Some(FailsBy::Crash), "no-fix", false),
        ("load", "holds", None, "wrong-reason", true),
        ("crash", "holds", load, "wrong-reason", true),
        ("holds", "holds", None, "already-holds", true),
        ("fails", "none", None, "no-fix", true),
        ("load", "none", load, "no-fix", true),
        ("load", "none", None, "no-fix wrong-reason", true),
        ("crash", "none", None, "no-fix wrong-reason", false),
        ("empty", "none", None, "no-fix no-checks", false),
        ("fails", "fails", None, "does-not-hold", false),
        ("load", "load", None, "does-not-hold", false),
        (
            "missing-toolchain",
            "none",
            None,
            "missing-toolchain",
            false,
        ),
    ] {
        let proof = proof(seed, reference, fails_by);
        let found = proof.reasons();
        let codes: Vec<_> = found.iter().map(|reason| name_of(&reason.code)).collect();
        let row = format!("{seed}, {reference}, {fails_by:?}");
        assert_eq!(codes.join(" "), reasons, "{row}");
        assert_eq!(proof.criteria_trial().is_ok(), can_be_judged, "{row}");
    }
}

#[test]
fn a_timeout_is_a_hang_only_if_the_fix_is_far_from_the_limit() {
    let mut proof = proof("time", "holds", Some(FailsBy::Time));
    proof.trials.get_mut(FIXED).unwrap().seconds = 6;
    assert!(proof.reasons()[0].summary().starts_with("wrong-reason"));
}

#[test]
fn the_baseline_is_the_reference_or_else_the_seed() {
    assert!(
        proof("fails", "holds", None)
            .criteria_trial()
            .unwrap()
            .holds()
    );
    assert!(
        !proof("fails", "none", None)
            .criteria_trial()
            .unwrap()
            .holds()
    );
}

#[test]
fn a_silent_failure_is_explained_only_by_a_reference_that_holds() {
    for (reference, expected) in [
        ("holds", CandidateResult::Fails),
        ("none", CandidateResult::FailsUnexplained),
        ("silent", CandidateResult::FailsUnexplained),
    ] {
        assert_eq!(
            proof("silent", reference, None).candidate_result(),
            expected
        );
    }
}

#[test]
fn a_written_name_matches_whole_parts_only() {
    for (written, check, expected) in [
        ("test_a", "tests/t.py::test_a", true),
        ("test_a", "tests/t.py::Suite::test_a[1-2]", true),
        ("t.py::test_a", "tests/t.py::test_a", true),
        ("TestA", "TestA/empty", true),
        ("adds", "a.test.js::cart > adds", true),
        ("test_a", "tests/t.py::test_ab", false),
        ("a", "tests/t.py::test_a", false),
    ] {
        assert_eq!(names_check(written, check), expected, "{written} {check}");
    }
}
