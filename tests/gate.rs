//! What a scored stratum must have, and what a leak does to its runs.

use crate::support::*;

const EXPECT: &str = "corpus/cases/a/private/expect.toml";

fn scored(prepare: impl Fn(&Case)) -> Lab {
    let lab = Lab::new();
    lab.edit(
        "corpus/corpus.toml",
        "[strata.main]",
        "[strata.main]\nscored = true",
    );
    prepare(&lab.case("a"));
    lab
}

fn named(case: &Case) -> &Case {
    case.append("private/expect.toml", "checks = ['test_high']\n")
}

/// `run` and `freeze` agree with `status`.
#[track_caller]
fn assert_refused(lab: &Lab, why: &str) {
    lab.evalbox("status corpus --stratum main")
        .exits(1)
        .says(why);
    lab.evalbox("freeze corpus --control silent")
        .exits(2)
        .says(why);
    lab.evalbox("run corpus --out run --control silent")
        .exits(2)
        .says(why);
    assert!(!lab.path("run").exists() && !lab.path("evalbox.lock").exists());
}

#[track_caller]
fn assert_admitted(lab: &Lab) {
    lab.evalbox("status corpus").exits(0).says("): scored\n");
    lab.evalbox("run corpus --out run --control silent")
        .exits(0);
    lab.forget_run();
}

#[test]
fn each_case_needs_two_independent_adjudications() {
    assert_admitted(&scored(|case| _ = named(case).papers(&[("ada", "person")])));
    assert_refused(
        &scored(|case| _ = named(case).papers(&[("it", "oracle")])),
        "1 of 2",
    );
    assert_refused(
        &scored(|case| _ = case.papers(&[("ada", "person")])),
        "checks are not named",
    );
    assert_refused(
        &scored(|case| _ = case.papers(&[("ada", "person"), (" ADA", "person")])),
        "has ruled already",
    );
    assert_refused(
        &scored(|case| _ = case.papers(&[("claude-opus", "model"), ("Sonnet 4", "model")])),
        "has ruled already",
    );
    assert_refused(
        &scored(|case| {
            _ = named(case)
                .papers(&[("ada", "person"), ("bob", "person")])
                .test("def test_high(): pass")
        }),
        "already-holds",
    );
}

#[test]
fn a_model_of_the_reviewers_family_does_not_count() {
    let lab = scored(|case| _ = named(case).papers(&[("Claude Opus", "model")]));
    let executors = [("kin", "claude-haiku-9"), ("other", "gpt-9")]
        .map(|(name, model)| format!("[executors.{name}]\ncommand = 'true'\nmodel = '{model}'\n"));
    write(lab.path("evalbox.toml"), executors.concat());
    lab.evalbox("status corpus --model sonnet")
        .exits(1)
        .says("of the reviewer's family");
    lab.evalbox("freeze corpus --executor kin")
        .exits(2)
        .says("of the reviewer's family");
    lab.evalbox("freeze corpus -- true")
        .exits(2)
        .says("names no `model`");
    lab.evalbox("freeze corpus --executor other").exits(0);
}

#[test]
fn a_case_with_no_oracle_needs_its_owner_and_a_dispute_ends_it() {
    let lab = scored(|case| {
        _ = case
            .packet_only(&diff(SOURCE, GOOD, BAD))
            .papers(&[("ada", "person"), ("bob", "owner")])
    });
    assert_refused(&lab, "awaits an owner");
    lab.evalbox("case rule corpus/cases/a --by bob --kind owner")
        .exits(0);
    assert_admitted(&lab);
    lab.edit(EXPECT, "'blocking'", "'major'");
    assert_refused(&lab, "has changed since bob ruled");
    lab.evalbox("case rule corpus/cases/a --by bob --kind owner")
        .exits(0);
    assert_admitted(&lab);
    let agreed = lab.read(EXPECT);
    lab.evalbox("case rule corpus/cases/a --by cy --dispute")
        .exits(0);
    assert_refused(&lab, "cy disagrees");
    write(
        lab.path(EXPECT),
        agreed.replace("by = 'ada'", "by = 'ada'\nverdict = 'clean'"),
    );
    assert_refused(&lab, "ada disagrees");
}

#[test]
fn the_audit_and_the_minima_hold_for_the_whole_stratum() {
    let lab = Lab::with_cases(2);
    lab.score();
    lab.edit(
        "corpus/corpus.toml",
        "scored = true",
        "scored = true\nminima = { changes_required = 2, clean = 1 }",
    );
    assert_refused(&lab, "0 cases of the class clean");
    lab.edit("corpus/corpus.toml", ", clean = 1", "");
    assert_admitted(&lab);
    lab.edit(
        "corpus/cases/case-1/case.toml",
        "goal 1",
        "large numbers are no longer capped at ten",
    );
    lab.evalbox("run corpus --case case-0 --out run --control silent")
        .exits(2)
        .says("case-1: leak");
}

#[test]
fn a_leak_found_later_makes_earlier_runs_invalid() {
    let lab = Lab::new();
    lab.case("a").goal("Callers may ask for unbounded pages.");
    lab.evalbox("run corpus --out run --control silent")
        .exits(0);
    lab.evalbox("verify run").exits(0);
    lab.edit(
        EXPECT,
        "formulations = [",
        "formulations = ['callers may ask for an unbounded page', ",
    );
    assert_eq!(
        lab.evalbox("verify run --json").exits(1).json()["problems"][0]["code"],
        "leak"
    );
    lab.evalbox("audit corpus --record")
        .exits(1)
        .says("recorded 1 leak");
    lab.evalbox("audit corpus --record")
        .says("recorded 0 leaks");
    lab.edit(
        "corpus/cases/a/case.toml",
        "Callers may ask for unbounded pages",
        "Tidy up",
    );
    lab.evalbox("run corpus --out later --control silent")
        .exits(0);
    lab.evalbox("verify later").exits(0);
    std::fs::rename(lab.path("corpus"), lab.path("moved")).unwrap();
    lab.evalbox("verify run")
        .exits(0)
        .says("not searched for leaks");
    lab.evalbox("verify run --corpus moved")
        .exits(1)
        .says("leak");
}

#[test]
fn our_simplicity_strata_await_an_owner() {
    let lab = Lab::new();
    let ran = Ran::of(&mut lab.command(
        "status --json --stratum code-simplicity --stratum solution-simplicity",
        &[repository("corpus").to_str().unwrap()],
    ));
    for stratum in ran.exits(0).json()["strata"].as_object().unwrap().values() {
        assert_eq!(
            json!([stratum["scored"], stratum["classes"]]),
            json!([false, {"changes_required": 2, "clean": 2}])
        );
        assert_eq!(
            stratum["lacks"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|lack| lack["code"] == "owner")
                .count(),
            4
        );
    }
}
