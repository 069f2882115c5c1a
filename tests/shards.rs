//! `--shard` and `merge`.

use std::fs;

use crate::support::*;

const PLAN: &str = "fFmvfbm";

fn sharded(project: &Project) {
    for index in 1..=3 {
        project
            .run_scripted(
                &format!("s{index}"),
                &format!("--runs 2 --shard {index}/3"),
                PLAN,
            )
            .exits(0);
    }
}

#[test]
fn merged_shards_are_the_whole_run_and_nothing_counts_twice() {
    let project = Project::with_pattern_cases(PLAN.len());
    project.run_scripted("whole", "--runs 2", PLAN).exits(0);
    sharded(&project);
    let part = project
        .evalbox("merge s1 s3 --out run --json")
        .exits(1)
        .json();
    assert_eq!(
        json!([part["complete"], part["attempts"]["completed"]]),
        json!([false, 10])
    );
    for words in [
        "s2 --out run",
        "s1 s2 s3 s1 --out run",
        "run --out run",
        "run s2 --out again",
    ] {
        let merged = project
            .evalbox(&format!("merge {words} --json"))
            .exits(0)
            .json();
        assert_eq!(merged["attempts"]["completed"], 14);
        assert_eq!(project.grades().len(), 14);
        assert_eq!(project.sorted_grades("run"), project.sorted_grades("whole"));
    }
    project.evalbox("verify run").exits(0);
    project.evalbox("regrade run").exits(0);
    project.evalbox("compare whole run").says("inconclusive");
}

#[test]
fn shards_that_do_not_belong_together_are_refused() {
    let project = Project::with_pattern_cases(PLAN.len());
    sharded(&project);
    for (flags, why) in [
        ("--runs 3 --shard 2/3", "its lock differs in runs"),
        ("--runs 2 --shard 2/4", "not of"),
        ("--runs 2 --shard 1/3", "another try at shard 1"),
        ("--runs 2", "a whole run"),
    ] {
        project.run_scripted("stray", flags, PLAN).exits(0);
        project
            .evalbox("merge s1 stray --out run")
            .exits(2)
            .says(why);
        assert!(!project.path("run").exists());
        fs::remove_dir_all(project.path("stray")).unwrap();
    }
    project
        .run_scripted("s1", "--runs 2 --shard 2/3", PLAN)
        .exits(2);
    project
        .run_scripted("s1", "--runs 2", PLAN)
        .exits(2)
        .says("holds shard 1/3");
    project
        .run_scripted("s0", "--shard 0/3", PLAN)
        .exits(2)
        .says("from 1");
    project.edit("s2/ledger/2.jsonl", "completed", "crashed");
    project
        .evalbox("merge s1 s2 --out run")
        .exits(2)
        .says("2.jsonl");
}

#[test]
fn the_shards_ceilings_add_up_to_the_runs() {
    let project = Project::with_cases(4);
    let run = |out: &str, flags: &str| {
        let words = format!(
            "run corpus --out {out} --json --runs 9 --max-attempt-cost 0.25 {flags} -- echo"
        );
        CommandOutput::of(&mut project.command(&words, &[CLEAN]))
            .exits(1)
            .json()["charged_usd"]
            .take()
    };
    let charges = [1, 2, 3].map(|index| {
        run(
            &format!("s{index}"),
            &format!("--max-cost 2 --shard {index}/3"),
        )
    });
    assert_eq!(json!(charges), json!([1.0, 0.5, 0.5]));
    project.evalbox("merge s1 s2 s3 --out run").exits(1);
    assert_eq!(run("run", "--max-cost 2"), 2.0);
    assert_eq!(run("run", "--max-cost 3 --amend-ceiling"), 3.0);
    project.evalbox("verify run").exits(0);
}

#[test]
fn checks_and_censuses_are_sharded_and_merged() {
    let project = Project::with_cases(2);
    project
        .case("vacuous")
        .test("def test_it():\n    import code_under_test\n");
    project.task("task-1", "", PYTHON);
    project.task("task-2", "", PYTHON);
    for (command, key, count, status) in
        [("oracle check", "cases", 5, 1), ("census", "tasks", 2, 0)]
    {
        let shard = |name: &str, flags: &str| {
            write(
                project.path(name),
                project
                    .evalbox(&format!("{command} corpus --json {flags}"))
                    .0
                    .stdout,
            )
        };
        shard("1.json", "--shard 1/2");
        shard("2.json", "--shard 2/2");
        shard("stray.json", "--shard 2/3");
        project
            .evalbox(&format!("merge 1.json --out {key}.json"))
            .exits(1)
            .says("missing: 2/2");
        let merged = project
            .evalbox(&format!("merge 2.json 1.json --out {key}.json --json"))
            .exits(status)
            .json();
        let whole = project.evalbox(&format!("{command} corpus --json")).json();
        let statuses = |all: &Value| {
            Vec::from_iter(
                all[key]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|row| json!([row["id"], row["status"]])),
            )
        };
        assert_eq!(
            (statuses(&merged), statuses(&merged).len()),
            (statuses(&whole), count)
        );
        project
            .evalbox("merge 1.json stray.json --out other.json")
            .exits(2)
            .says("not a shard of the same job");
    }
}
