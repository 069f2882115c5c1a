//! What each format's first release stored, which every later one must open. Never make the fixtures again.

use crate::support::*;

/// Keys may have been added, and the sentences for people reworded.
#[track_caller]
pub fn assert_kept(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(keys), _) => {
            for (key, value) in keys.iter().filter(|(key, _)| *key != "limitations") {
                let now = new
                    .get(key)
                    .unwrap_or_else(|| panic!("{place}.{key} is gone"));
                assert_kept(value, now, &format!("{place}.{key}"));
            }
        }
        (Value::Array(was), Value::Array(now)) if was.len() == now.len() => {
            for (index, (was, now)) in was.iter().zip(now).enumerate() {
                assert_kept(was, now, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(old, new, "{place}"),
    }
}

#[test]
fn a_run_of_format_1_verifies_and_its_grader_and_measure_still_run() {
    let project = Project::from_fixture(1);
    let old: Value = serde_json::from_str(&project.read("report.json")).unwrap();
    project.evalbox("verify run").exits(0);
    assert_kept(
        &old,
        &project.evalbox("report run --json").exits(0).json(),
        "report",
    );
    std::fs::remove_dir_all(project.path("run/grades")).unwrap();
    std::fs::remove_file(project.path("run/measures.jsonl")).unwrap();
    project.evalbox("regrade run --corpus corpus").exits(0);
    project.evalbox("measure run --corpus corpus").exits(0);
    assert_kept(
        &old["strata"],
        &project.evalbox("report run --json").json()["strata"],
        "strata",
    );
}

#[test]
fn a_corpus_of_format_1_and_its_compiled_oracle_are_sound() {
    let cases = Project::from_fixture(1).check("");
    for id in ["cap", "lift-door"] {
        assert_reason(&cases[id], "sound", "");
    }
}

#[test]
fn a_lock_of_format_1_still_runs_and_its_shard_merges_with_a_new_one() {
    let project = Project::from_fixture(1);
    project
        .evalbox("run corpus --lock evalbox.lock --out whole")
        .exits(0);
    project
        .evalbox("run corpus --lock evalbox.lock --shard 2/2 --out new")
        .exits(0);
    project.evalbox("merge shard new --out merged").exits(0);
    project
        .evalbox("verify merged --lock evalbox.lock")
        .exits(0);
    assert_eq!(
        project.sorted_grades("merged"),
        project.sorted_grades("whole")
    );
}

#[test]
fn a_watch_of_format_1_is_intact_and_goes_on_from_its_baseline() {
    let project = Project::from_fixture(1);
    let lane = &project
        .evalbox("watch status --store store --json")
        .exits(0)
        .json()["lanes"]["nightly"];
    assert_eq!(
        json!([lane["confirmed_drifts"], lane["unpublished"]]),
        json!([2, 0])
    );
    project
        .evalbox("watch run corpus --kind review --store store --lane nightly --control silent")
        .exits(1)
        .says("2 confirmed");
}

#[test]
fn a_half_finished_run_of_format_1_resumes() {
    let project = Project::from_fixture(1);
    let old: Value = serde_json::from_str(&project.read("report.json")).unwrap();
    // This leaves one attempt finished, two under way and one not started.
    let begun: String = project
        .read("run/ledger/1.jsonl")
        .split_inclusive('\n')
        .take(4)
        .collect();
    write(project.path("run/ledger/1.jsonl"), &begun);
    project
        .evalbox("run corpus --lock run/lock.json --out run")
        .exits(0);
    assert!(project.read("run/ledger/1.jsonl").starts_with(&begun));
    project.evalbox("verify run").exits(0);
    let report = project.evalbox("report run --json").json();
    for (id, stratum) in old["strata"].as_object().unwrap() {
        for rate in ["recall", "solved"] {
            assert_kept(&stratum[rate], &report["strata"][id][rate], rate);
        }
    }
    let ended = project.records("ended");
    let count = |status: &str| {
        ended
            .iter()
            .filter(|ended| ended["status"] == status)
            .count()
    };
    assert_eq!([count("completed"), count("interrupted")], [4, 2]);
}
