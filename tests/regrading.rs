//! `evalbox regrade`.

use crate::support::reviews::*;
use crate::support::*;

const SAID: &str = "Callers can now request an unbounded page, which exhausts the server's memory";
const EXPECT: &str = "corpus/cases/case-0/private/expect.toml";

fn add_formulation(project: &Project, text: &str) {
    project.edit(
        EXPECT,
        "formulations = [",
        &format!("formulations = [{text:?}, "),
    );
}

#[test]
fn regrading_keeps_the_old_grades_and_starts_no_executor() {
    let project = Project::with_cases(2);
    assert_eq!(
        counts(&project.review(&[finding(SAID, "major")])),
        [0, 2, 0]
    );
    let ledger = project.read("run/ledger/1.jsonl");
    let same = project.evalbox("regrade run --json").exits(0).json();
    assert_eq!((&same["from"], &same["changes"]), (&same["to"], &json!([])));

    add_formulation(
        &project,
        "memory of the server is exhausted when a page that callers request is unbounded",
    );
    std::fs::rename(project.path("corpus"), project.path("moved")).unwrap();
    project.evalbox("regrade run").exits(2).says("--corpus");
    let regraded = project
        .evalbox("regrade run --corpus moved --json")
        .exits(0)
        .json();
    assert_eq!(
        regraded["changes"],
        json!([{"case": "case-0", "repeat": 1, "root_cause": "uncapped", "from": "missed", "to": "matched"}])
    );
    assert_eq!(counts(&project.figures("run")), [1, 1, 0]);
    assert_eq!(
        counts(&project.figures(&format!(
            "run --grading {:.8}",
            regraded["from"].as_str().unwrap()
        ))),
        [0, 2, 0]
    );
    assert_eq!(
        project.evalbox("report run --json").says("regraded").json()["blind"],
        true
    );
    assert_eq!(project.read("run/ledger/1.jsonl"), ledger);
    project
        .evalbox("report run --grading zz")
        .exits(2)
        .says("no grading");
    project.evalbox("verify run").exits(0);
}

#[test]
fn a_case_whose_payload_changed_keeps_its_grades() {
    let project = Project::with_cases(2);
    project.review(&[finding(SAID, "major")]);
    add_formulation(&project, SAID);
    project.edit("corpus/cases/case-0/case.toml", "goal 0", "another goal");
    write(project.path("other.wasm"), example_grader());
    project
        .evalbox("regrade run --grader other.wasm")
        .exits(1)
        .says("`case-0` keeps its old grades");
    assert_eq!(counts(&project.figures("run")), [0, 2, 0]);
}

#[test]
fn a_scored_run_refuses_formulations_taken_from_its_answers() {
    let project = Project::with_cases(1);
    project.make_scored();
    project.review(&[finding(SAID, "major")]);
    let before = project.read(EXPECT);
    add_formulation(
        &project,
        &SAID
            .replace("Callers can", "so CALLERS can")
            .replace("exhausts", "exhausted"),
    );
    project
        .evalbox("regrade run")
        .exits(2)
        .says("text from attempt 1")
        .says("--unblind");
    project
        .evalbox("grader calibrate corpus --run run")
        .exits(1)
        .says("refused");
    assert_eq!(counts(&project.figures("run")), [0, 1, 0]);
    project.evalbox("regrade run --unblind").exits(0);
    assert_eq!(counts(&project.figures("run")), [1, 0, 0]);
    write(project.path(EXPECT), before);
    project.evalbox("regrade run").exits(0);
    assert_eq!(
        project
            .evalbox("report run --json")
            .says("no longer blind")
            .json()["blind"],
        false
    );
}
