//! What a scored stratum must have, and what a leak does to its runs.

use crate::support::*;

const EXPECT: &str = "corpus/cases/a/private/expect.toml";

fn scored(prepare: impl Fn(&Case)) -> Project {
    let project = Project::new();
    project.edit(
        "corpus/corpus.toml",
        "[strata.main]",
        "[strata.main]\nscored = true",
    );
    prepare(&project.case("a"));
    project
}

fn name_checks(case: &Case) -> &Case {
    case.append("private/expect.toml", "checks = ['test_high']\n")
}

/// `run` and `freeze` agree with `status`.
#[track_caller]
fn assert_refused(project: &Project, why: &str) {
    project
        .evalbox("status corpus --stratum main")
        .exits(1)
        .says(why);
    project
        .evalbox("freeze corpus --control silent")
        .exits(2)
        .says(why);
    project
        .evalbox("run corpus --out run --control silent")
        .exits(2)
        .says(why);
    assert!(!project.path("run").exists() && !project.path("evalbox.lock").exists());
}

#[track_caller]
fn assert_admitted(project: &Project) {
    project
        .evalbox("status corpus")
        .exits(0)
        .says("): scored\n");
    project
        .evalbox("run corpus --out run --control silent")
        .exits(0);
    project.remove_run();
}

#[test]
fn each_case_needs_two_independent_adjudications() {
    assert_admitted(&scored(|case| {
        _ = name_checks(case).add_adjudications(&[("ada", "person")])
    }));
    assert_refused(
        &scored(|case| _ = name_checks(case).add_adjudications(&[("it", "oracle")])),
        "1 of 2",
    );
    assert_refused(
        &scored(|case| _ = case.add_adjudications(&[("ada", "person")])),
        "tests are not named",
    );
    assert_refused(
        &scored(|case| _ = case.add_adjudications(&[("ada", "person"), (" ADA", "person")])),
        "has ruled already",
    );
    assert_refused(
        &scored(|case| {
            _ = case.add_adjudications(&[("claude-opus", "model"), ("Sonnet 4", "model")])
        }),
        "has ruled already",
    );
    assert_refused(
        &scored(|case| {
            _ = name_checks(case)
                .add_adjudications(&[("ada", "person"), ("bob", "person")])
                .test("def test_high(): pass")
        }),
        "already-holds",
    );
}

#[test]
fn a_model_of_the_reviewers_family_does_not_count() {
    let project =
        scored(|case| _ = name_checks(case).add_adjudications(&[("Claude Opus", "model")]));
    let executors = [("kin", "claude-haiku-9"), ("other", "gpt-9")]
        .map(|(name, model)| format!("[executors.{name}]\ncommand = 'true'\nmodel = '{model}'\n"));
    write(project.path("evalbox.toml"), executors.concat());
    project
        .evalbox("status corpus --model sonnet")
        .exits(1)
        .says("of the reviewer's family");
    project
        .evalbox("freeze corpus --executor kin")
        .exits(2)
        .says("of the reviewer's family");
    project
        .evalbox("freeze corpus -- true")
        .exits(2)
        .says("names no `model`");
    project.evalbox("freeze corpus --executor other").exits(0);
}

#[test]
fn a_case_with_no_oracle_needs_its_owner_and_a_dispute_ends_it() {
    let project = scored(|case| {
        _ = case
            .packet_only(&diff(SOURCE, GOOD, BAD))
            .add_adjudications(&[("ada", "person"), ("bob", "owner")])
    });
    assert_refused(&project, "awaits an owner");
    project
        .evalbox("case rule corpus/cases/a --by bob --kind owner")
        .exits(0);
    assert_admitted(&project);
    project.edit(EXPECT, "'blocking'", "'major'");
    assert_refused(&project, "has changed since bob ruled");
    project
        .evalbox("case rule corpus/cases/a --by bob --kind owner")
        .exits(0);
    assert_admitted(&project);
    let agreed = project.read(EXPECT);
    project
        .evalbox("case rule corpus/cases/a --by cy --dispute")
        .exits(0);
    assert_refused(&project, "cy disagrees");
    write(
        project.path(EXPECT),
        agreed.replace("by = 'ada'", "by = 'ada'\nverdict = 'clean'"),
    );
    assert_refused(&project, "ada disagrees");
}

#[test]
fn the_audit_and_the_minima_hold_for_the_whole_stratum() {
    let project = Project::with_cases(2);
    project.make_scored();
    project.edit(
        "corpus/corpus.toml",
        "scored = true",
        "scored = true\nminima = { changes_required = 2, clean = 1 }",
    );
    assert_refused(&project, "0 cases of the class clean");
    project.edit("corpus/corpus.toml", ", clean = 1", "");
    assert_admitted(&project);
    project.edit(
        "corpus/cases/case-1/case.toml",
        "goal 1",
        "large numbers are no longer capped at ten",
    );
    project
        .evalbox("run corpus --case case-0 --out run --control silent")
        .exits(2)
        .says("case-1: leak");
}

#[test]
fn a_leak_found_later_makes_earlier_runs_invalid() {
    let project = Project::new();
    project
        .case("a")
        .goal("Callers may ask for unbounded pages.");
    project
        .evalbox("run corpus --out run --control silent")
        .exits(0);
    project.evalbox("verify run").exits(0);
    project.edit(
        EXPECT,
        "formulations = [",
        "formulations = ['callers may ask for an unbounded page', ",
    );
    assert_eq!(
        project.evalbox("verify run --json").exits(1).json()["problems"][0]["code"],
        "leak"
    );
    project
        .evalbox("audit corpus --record")
        .exits(1)
        .says("recorded 1 leak");
    project
        .evalbox("audit corpus --record")
        .says("recorded 0 leaks");
    project.edit(
        "corpus/cases/a/case.toml",
        "Callers may ask for unbounded pages",
        "Tidy up",
    );
    project
        .evalbox("run corpus --out later --control silent")
        .exits(0);
    project.evalbox("verify later").exits(0);
    std::fs::rename(project.path("corpus"), project.path("moved")).unwrap();
    project
        .evalbox("verify run")
        .exits(0)
        .says("not searched for leaks");
    project
        .evalbox("verify run --corpus moved")
        .exits(1)
        .says("leak");
}

#[test]
fn our_simplicity_strata_await_an_owner() {
    let project = Project::new();
    let output = CommandOutput::of(&mut project.command(
        "status --json --stratum code-simplicity --stratum solution-simplicity",
        &[repository("corpus").to_str().unwrap()],
    ));
    for stratum in output.exits(0).json()["strata"]
        .as_object()
        .unwrap()
        .values()
    {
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
