//! What was added to format 1 after its first release, as it was first stored. Every later release must
//! open it. Never make the fixtures again.
//!
//! In `tests/fixtures/format-1-additions/`, `reports/` has what the commands printed at the time, and
//! `locks/` has the digests of the corpora's cases.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use crate::formats::assert_kept;
use crate::support::model::{FOUND, KEY, MockModel, REPLY_USD};
use crate::support::*;

const CEILING: &str = "--max-cost 9 --max-attempt-cost 1";
/// The value of `MY_KEY`, which the agent of `runs/tasks` wrote into its work.
const SECRET: &str = "correct-horse-battery";

/// A copy of the fixtures, in which the stored run `name` is `run/`.
fn with_run(name: &str) -> Project {
    let project = fixtures();
    fs::rename(project.path("runs").join(name), project.path("run")).unwrap();
    project
}

/// `corpus/` has a grader of its own, so that its locks outlast changes to the built-in one.
fn fixtures() -> Project {
    let project = Project::from_fixture("1-additions");
    let grader = repository("tests/fixtures/format-1/corpus/grader.wasm");
    fs::copy(grader, project.path("corpus/grader.wasm")).unwrap();
    project
}

fn read_json(project: &Project, path: &str) -> Value {
    serde_json::from_str(&project.read(path)).unwrap()
}

/// Starts the model that the stored runs' executor and judge, `it`, call.
fn start_model(project: &Project) -> MockModel {
    let server = MockModel::saying(FOUND);
    server.configure(project, "adapter = 'anthropic'");
    server
}

fn with_keys(project: &Project, words: &str) -> CommandOutput {
    let mut command = project.command(words, &[]);
    CommandOutput::of(command.env("MOCK_KEY", KEY).env("MY_KEY", SECRET))
}

/// Deletes the grades of `run/`, and checks that grading it again gives the figures of the run `name`.
#[track_caller]
fn assert_regraded_alike(project: &Project, name: &str, corpus: &str) {
    fs::remove_dir_all(project.path("run/grades")).unwrap();
    with_keys(project, &format!("regrade run --corpus {corpus}")).exits(0);
    let old = read_json(project, &format!("reports/{name}.json"));
    let new = project.evalbox("report run --json").json();
    assert_kept(&old["strata"], &new["strata"], name);
}

#[test]
fn each_run_verifies_and_keeps_its_figures_and_limitations() {
    let project = fixtures();
    for name in [
        "answers",
        "judged",
        "killed",
        "no-key",
        "official",
        "overbilled",
        "resumed",
        "tasks",
    ] {
        let verified = project.evalbox(&format!("verify runs/{name}"));
        match name {
            "overbilled" => verified.exits(1).says("billed past"),
            _ => verified.exits(0),
        };
        let old = read_json(&project, &format!("reports/{name}.json"));
        let new = project.evalbox(&format!("report runs/{name} --json"));
        let new = new.json();
        assert_kept(&old, &new, name);
        for was in old["limitations"].as_array().unwrap() {
            let mut limitations = new["limitations"].as_array().unwrap().iter();
            assert!(
                limitations.any(|now| now["code"] == was["code"] && now["names"] == was["names"]),
                "{name} has lost {was}"
            );
        }
    }
}

/// It was killed twice: with a reply on its way, and then with one that the third try was given.
#[test]
fn a_run_that_was_resumed_keeps_its_uncounted_request_and_its_replayed_reply() {
    let project = with_run("resumed");
    let report = project.evalbox("report run");
    report.exits(0).says("no counts for 1 request");
    // The try that was given its reply cost nothing, which must not pass for an attempt's cost.
    let plan = project.evalbox("plan corpus --case cap --pilot run");
    plan.exits(1).says("no completed attempt");
}

/// These hold the rulings, descriptions, checks, flags, transcripts and a rubric's judgements.
#[test]
fn the_details_of_attempts_are_kept() {
    let project = fixtures();
    for (run, case) in [
        ("answers", "older"),
        ("judged", "cap"),
        ("official", "us__calc-1"),
        ("official", "us__calc-2"),
        ("tasks", "given-up"),
        ("tasks", "solved"),
    ] {
        let mut old = read_json(&project, &format!("reports/{run}.{case}.json"));
        // These are sentences for people, and are not stored.
        let remove = |from: &mut Value, key: &str| from.as_object_mut().unwrap().remove(key);
        remove(&mut old["attempts"][0], "remarks");
        for answer in old["answers"].as_object_mut().unwrap().values_mut() {
            remove(answer, "verdicts_differ");
        }
        let new = project.evalbox(&format!("report runs/{run} --case {case} --json"));
        assert_kept(&old, &new.json(), case);
    }
}

#[test]
fn a_run_of_stored_answers_takes_the_answer_that_it_lacked() {
    let project = with_run("answers");
    assert_regraded_alike(&project, "answers", "corpus");
    let answer: Value = serde_json::from_str(FOUND).unwrap();
    let line = json!({"case": "vacuous", "answer": answer});
    project.write_lines("answers/more.jsonl", &[line]);
    let report = project
        .evalbox("run corpus --kind review --answers answers --author rev --out run --json")
        .exits(0)
        .json();
    assert_eq!(
        report["stored_answers"],
        json!({"missing": [], "set_aside": {"praise": 1, "other-author": 1}})
    );
    assert_eq!(project.records("ended").len(), 4);
    project.evalbox("verify run").exits(0);
}

#[test]
fn a_lock_with_a_judge_resumes_and_its_rulings_are_not_bought_again() {
    let project = with_run("judged");
    let server = start_model(&project);
    assert_regraded_alike(&project, "judged", "corpus");
    let report = with_keys(&project, "run corpus --lock judged.lock --out run --json")
        .exits(0)
        .json();
    assert_eq!(server.calls().len(), 0);
    assert_eq!(report["judge_charged_usd"], 2.0 * REPLY_USD);
    project.evalbox("verify run --lock judged.lock").exits(0);
}

#[test]
fn a_killed_run_is_given_the_reply_that_it_paid_for() {
    let project = with_run("killed");
    let server = start_model(&project);
    let report = project.run_configured(&format!("--case cap --json {CEILING}"));
    let report = report.exits(0).json();
    assert_eq!(server.calls().len(), 0);
    assert_eq!(report["strata"]["history"]["matched"], 1);
    let [killed, resumed] = &project.records("ended")[..] else {
        panic!("{report:#}");
    };
    let bill = json!({
        "status": "interrupted", "cost_usd": REPLY_USD, "cold_cost_usd": 0.0045,
        "input_tokens": 200, "cache_read_tokens": 800, "output_tokens": 100,
        "models": ["mock"], "answered_models": ["mock"],
    });
    assert_kept(&bill, killed, "the killed try");
    assert_eq!(resumed["replayed_replies"], 1);
    project.evalbox("verify run").exits(0);
}

#[test]
fn a_run_that_stopped_for_its_key_goes_on() {
    let project = with_run("no-key");
    let server = start_model(&project);
    project
        .run_configured(&format!("--case cap {CEILING}"))
        .exits(0);
    assert_eq!(server.calls().len(), 1);
    project.evalbox("verify run").exits(0);
}

/// One of the task's tests passes only with the secret in its place.
#[test]
fn masked_work_is_judged_again_with_its_secret() {
    let project = with_run("tasks");
    let mut without = project.command("regrade run --corpus corpus", &[]);
    CommandOutput::of(without.env_remove("MY_KEY"))
        .exits(1)
        .says("`MY_KEY`");
    assert_regraded_alike(&project, "tasks", "corpus");
}

#[test]
fn official_verdicts_are_reached_again_and_the_whole_patch_is_exported() {
    let project = with_run("official");
    assert_regraded_alike(&project, "official", "swe-bench");
    project
        .evalbox("report run --format swe-bench-predictions")
        .exits(0)
        .says("b/conftest.py");
}

/// A case's digests cover its stored tree, its keys and its environment. So this opens the
/// environments of every ecosystem without making any.
#[test]
fn each_corpus_passes_the_audit_and_its_cases_keep_their_digests() {
    let project = fixtures();
    for (corpus, name) in [
        ("projects", "projects"),
        ("imported/conda", "conda"),
        ("imported/image", "image"),
        ("mined", "mined"),
    ] {
        project.evalbox(&format!("audit {corpus}")).exits(0);
        let freeze = format!("freeze {corpus} --control silent --offline --out {name}.lock");
        project.evalbox(&freeze).exits(0);
        let old = read_json(&project, &format!("locks/{name}.lock"));
        let new = read_json(&project, &format!("{name}.lock"));
        assert_eq!(old["cases"], new["cases"], "{corpus}");
    }
}

#[test]
fn a_stored_tree_is_checked_with_its_test_lists_and_a_waiver_applies() {
    let project = fixtures();
    let cases = project.check("--case cap --case solved");
    for id in ["cap", "solved"] {
        assert_reason(&cases[id], "sound", "");
    }
    project
        .evalbox("case edit corpus/cases/cap --state base --out base")
        .exits(0);
    assert_eq!(project.read("base/cap.py"), GOOD);
    let problems = project.audit();
    let waived = problems.iter().filter(|it| it["waived"].is_string());
    assert_eq!(
        Vec::from_iter(waived.map(|it| &it["case"])),
        ["older", "vacuous"]
    );
}

#[test]
fn oracles_with_a_command_and_an_environment_run_in_webassembly() {
    let project = fixtures();
    // The environments are made with this machine's interpreters, so that conda is not needed.
    let node = CommandOutput::of(Command::new("node").args(["-p", "process.versions.node"]));
    for (id, runtime, stored, installed) in [
        ("python", "python", "3.11", "3"),
        ("node", "javascript", "20", node.text().trim()),
    ] {
        let expect = project.read(&format!("projects/cases/{id}/private/expect.toml"));
        let oracle = &expect.parse::<toml::Table>().unwrap()["oracle"];
        assert_eq!(oracle["runtime"].as_str(), Some(runtime));
        let name = oracle["environment"].as_str().unwrap();
        project.edit(
            &format!("projects/environments/{name}/environment.toml"),
            &format!("version = \"{stored}\""),
            &format!("version = \"{installed}\""),
        );
        let checked = project.evalbox(&format!("oracle check projects --case {id} --json"));
        assert_reason(&checked.json()["cases"][0], "sound", "");
    }
}

/// The save was killed before it had replaced the case.
#[test]
fn a_killed_save_is_finished_whether_or_not_it_had_replaced_the_case() {
    let project = fixtures();
    let marker = "half-saved/.evalbox-state.json";
    project.edit(marker, "/srv/evals/", "");
    let as_stored = project.read(marker);
    for notes in ["Kept.\n", "Edited again.\n"] {
        write(project.path(marker), &as_stored);
        write(project.path("half-saved/notes.txt"), notes);
        project.evalbox("case save half-saved").exits(0);
        assert_eq!(project.read("corpus/cases/older/base/notes.txt"), notes);
    }
}

fn clone_mined_repository(project: &Project) {
    let mut clone = Command::new("git");
    clone.args(["clone", "-q", "pages.bundle", "repo"]);
    CommandOutput::of(clone.current_dir(project.path(""))).exits(0);
}

#[test]
fn a_case_that_mining_had_written_but_not_checked_is_made_again() {
    let project = fixtures();
    clone_mined_repository(&project);
    let expect = "half-mined/cases/review-e9fe500357/private/expect.toml";
    assert!(!project.read(expect).contains("introduced"));
    project
        .evalbox("mine repo --out half-mined --kind review --no-clean")
        .exits(0);
    assert!(project.read(expect).contains("introduced = \"regression\""));
}

#[test]
fn mining_goes_on_from_its_journal_and_counts_what_was_spent() {
    let project = fixtures();
    clone_mined_repository(&project);
    // A result that is worked out again is written to a new file.
    let journal = || {
        let entries = project.path("mined/mining").read_dir().unwrap().flatten();
        let files = entries.filter(|entry| entry.path().is_file());
        BTreeMap::from_iter(files.map(|file| (file.path(), file.metadata().unwrap().ino())))
    };
    let before = journal();
    let mined = project.evalbox("mine repo --out mined --json");
    let old = read_json(&project, "reports/mine.json");
    assert_kept(&old, &mined.exits(0).json(), "mine");
    assert_eq!(journal(), before);

    // An earlier command was charged $1 for wording the root cause, which is still a draft.
    let server = start_model(&project);
    let describe = "mine repo --out mined --describe it --max-cost 1.5 --max-attempt-cost 1";
    with_keys(&project, describe).exits(1).says("no room");
    assert_eq!(server.calls().len(), 0);
}

#[test]
fn a_watch_whose_record_names_its_grader_is_intact() {
    let status = fixtures().evalbox("watch status --store store --json");
    assert_kept(
        &json!({"baseline": "nightly-20261231T073650Z", "faults": []}),
        &status.json()["lanes"]["nightly"],
        "nightly",
    );
}
