//! What began with the first release's built-in grader goes on with it, and new work does not.

use crate::support::reviews::*;
use crate::support::*;

/// The digest that the first release wrote in its locks.
const FIRST: &str = "b3b63e1279940c1f106929d4d0d5346402783e4dcdbab40ae49b3a65a21bcb71";

/// The first grader misses this finding, and the current one refers it.
fn chinese() -> [Value; 1] {
    [finding("大数不再被限制为十", "blocking")]
}

fn reviewer() -> String {
    json!({"verdict": "changes_required", "findings": chinese()}).to_string()
}

const MISSED: [u64; 3] = [0, 1, 0];
const REFERRED: [u64; 3] = [0, 0, 1];

/// A project whose `evalbox.lock` names the built-in grader with this digest.
fn locked_with(digest: &str) -> Project {
    let project = Project::with_cases(1);
    CommandOutput::of(&mut project.command("freeze corpus -- printf %s", &[&reviewer()])).exits(0);
    let lock: Value = serde_json::from_str(&project.read("evalbox.lock")).unwrap();
    project.edit("evalbox.lock", lock["grader"].as_str().unwrap(), digest);
    project
}

#[test]
fn a_lock_keeps_its_grader_until_the_run_is_regraded() {
    let project = locked_with(FIRST);
    project
        .evalbox("run --lock evalbox.lock --out run")
        .exits(0);
    project.evalbox("verify run --lock evalbox.lock").exits(0);
    assert_eq!(counts(&project.figures("run")), MISSED);
    project.evalbox("regrade run").exits(0);
    assert_eq!(counts(&project.figures("run")), REFERRED);
    let again = format!("regrade run --grader {}", &FIRST[..12]);
    project.evalbox(&again).exits(0);
    assert_eq!(counts(&project.figures("run")), MISSED);
}

#[test]
fn a_half_finished_run_keeps_its_grader_and_a_new_run_has_the_current_one() {
    let project = locked_with(FIRST);
    project
        .evalbox("run --lock evalbox.lock --out run")
        .exits(0);
    let ledger = project.read("run/ledger/1.jsonl");
    let begun = ledger.split_inclusive('\n').next().unwrap();
    write(project.path("run/ledger/1.jsonl"), begun);
    std::fs::remove_dir_all(project.path("run/grades")).unwrap();
    assert_eq!(counts(&project.review(&chinese())), MISSED);
    project.review_into("new", "", &chinese()).exits(0);
    assert_eq!(counts(&project.figures("new")), REFERRED);
}

#[test]
fn a_lock_with_an_unknown_grader_is_refused() {
    let run = locked_with(&"0".repeat(64)).evalbox("run --lock evalbox.lock --out run");
    run.exits(2).says("grader");
}

/// The stored baseline is the first release's, and its cases have a grader of their own.
#[test]
fn a_lane_keeps_the_grader_of_its_baseline() {
    let project = Project::from_fixture(1);
    project.edit("corpus/corpus.toml", "grader = \"grader.wasm\"\n", "");
    let settings = project.read("store/watch.toml") + "\n[lanes.new]\nmax_gap_hours = 30\n";
    write(project.path("store/watch.toml"), settings);
    let grader_of = |lane: &str| {
        let watch = "watch run corpus --kind review --store store --control silent --json --lane";
        let record = project.evalbox(&format!("{watch} {lane}")).json()["record"].take();
        let run = record["run_id"].as_str().unwrap();
        let lock = project.read(&format!("store/runs/{run}/lock.json"));
        let lock: Value = serde_json::from_str(&lock).unwrap();
        assert_eq!(lock["grader"], record["grader"]);
        lock["grader"].as_str().unwrap().to_owned()
    };
    assert_eq!(grader_of("nightly"), FIRST);
    let current = grader_of("new");
    assert_ne!(current, FIRST);
    assert_eq!(grader_of("new"), current);
}
