//! `evalbox regrade`.

use crate::support::reviews::*;
use crate::support::*;

const SAID: &str = "Callers can now request an unbounded page, which exhausts the server's memory";
const EXPECT: &str = "corpus/cases/case-0/private/expect.toml";

fn add_formulation(lab: &Lab, text: &str) {
    lab.edit(
        EXPECT,
        "formulations = [",
        &format!("formulations = [{text:?}, "),
    );
}

#[test]
fn new_grades_lie_beside_the_old_and_no_executor_starts() {
    let lab = Lab::with_cases(2);
    assert_eq!(counts(&lab.review(&[finding(SAID, "major")])), [0, 2, 0]);
    let ledger = lab.read("run/ledger/1.jsonl");
    let same = lab.evalbox("regrade run --json").exits(0).json();
    assert_eq!((&same["from"], &same["changes"]), (&same["to"], &json!([])));

    add_formulation(
        &lab,
        "memory of the server is exhausted when a page that callers request is unbounded",
    );
    std::fs::rename(lab.path("corpus"), lab.path("moved")).unwrap();
    lab.evalbox("regrade run").exits(2).says("--corpus");
    let regraded = lab
        .evalbox("regrade run --corpus moved --json")
        .exits(0)
        .json();
    assert_eq!(
        regraded["changes"],
        json!([{"case": "case-0", "repeat": 1, "root_cause": "uncapped", "from": "missed", "to": "matched"}])
    );
    assert_eq!(counts(&lab.figures("run")), [1, 1, 0]);
    assert_eq!(
        counts(&lab.figures(&format!(
            "run --grading {:.8}",
            regraded["from"].as_str().unwrap()
        ))),
        [0, 2, 0]
    );
    assert_eq!(
        lab.evalbox("report run --json").says("regraded").json()["blind"],
        true
    );
    assert_eq!(lab.read("run/ledger/1.jsonl"), ledger);
    lab.evalbox("report run --grading zz")
        .exits(2)
        .says("no grading");
    lab.evalbox("verify run").exits(0);
}

#[test]
fn a_case_whose_payload_changed_keeps_its_grades() {
    let lab = Lab::with_cases(2);
    lab.review(&[finding(SAID, "major")]);
    add_formulation(&lab, SAID);
    lab.edit("corpus/cases/case-0/case.toml", "goal 0", "another goal");
    write(lab.path("other.wasm"), example_grader());
    lab.evalbox("regrade run --grader other.wasm")
        .exits(1)
        .says("`case-0` keeps its old grades");
    assert_eq!(counts(&lab.figures("run")), [0, 2, 0]);
}

#[test]
fn a_scored_run_is_not_graded_by_its_own_words() {
    let lab = Lab::with_cases(1);
    lab.score();
    lab.review(&[finding(SAID, "major")]);
    let before = lab.read(EXPECT);
    add_formulation(
        &lab,
        &SAID
            .replace("Callers can", "so CALLERS can")
            .replace("exhausts", "exhausted"),
    );
    lab.evalbox("regrade run")
        .exits(2)
        .says("text from attempt 1")
        .says("--unblind");
    lab.evalbox("grader calibrate corpus --run run")
        .exits(1)
        .says("refused");
    assert_eq!(counts(&lab.figures("run")), [0, 1, 0]);
    lab.evalbox("regrade run --unblind").exits(0);
    assert_eq!(counts(&lab.figures("run")), [1, 0, 0]);
    write(lab.path(EXPECT), before);
    lab.evalbox("regrade run").exits(0);
    assert_eq!(
        lab.evalbox("report run --json")
            .says("no longer blind")
            .json()["blind"],
        false
    );
}
