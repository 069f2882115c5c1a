//! Commands that plan, make, report on and compare runs.

use super::*;

/// One job at a time keeps the ledger and the warnings in order.
const MIXED: &str = "run corpus --out run --executor mixed --jobs 1";

/// A report is long, so it is recorded once, and other commands are compared with it.
#[track_caller]
fn assert_prints_the_report(project: &Project, command: &str, run: &str) {
    let printed = project.evalbox(&format!("{command} --json")).0.stdout;
    let report = project.evalbox(&format!("report {run} --json"));
    assert_eq!(String::from_utf8(printed).unwrap(), report.exits(0).text());
}

#[test]
fn a_run_of_reviews() {
    let project = review_corpus();
    let mut transcript = Transcript::new(&project);
    transcript.run(MIXED).assert_snapshot("run-reviews");
    transcript
        .file("run/lock.json")
        .file("run/ledger/1.jsonl")
        .file("run/gradings.jsonl");
    let grading = project.evalbox("report run --json").json()["grading"].take();
    transcript
        .file(&format!("run/grades/{}.jsonl", grading.as_str().unwrap()))
        .assert_snapshot("run-reviews-files");
    transcript
        .run("report run --json")
        .assert_snapshot("report-json");
    assert_prints_the_report(&project, MIXED, "run");
    transcript
        .run("report run --by-case")
        .run("report run --format markdown --by-case")
        .run("report run --format csv")
        .assert_snapshot("report-formats");
    transcript
        .run_text_and_json("report run --case found --case crashed")
        .assert_snapshot("report-case");

    let page = project.evalbox("report run --format html").exits(0).text();
    let (_, data) = page.split_once("application/json").unwrap();
    let (data, _) = data.split_once("</script>").unwrap();
    let lines = data[data.find('{').unwrap()..].replace("},", "},\n");
    transcript
        .section("the HTML report's data, in lines", &format!("{lines}\n"))
        .assert_snapshot("report-html-data");
}

#[test]
fn a_run_of_tasks() {
    let project = Project::new();
    shell_task(&project, "solved", "grep -q yes answer");
    shell_task(&project, "unsolved", "grep -qx yes answer");
    let agent = "cd tree; echo yes please > answer; echo x > notes; echo Done.";
    let mut transcript = Transcript::new(&project);
    transcript
        .run(&format!("run corpus --out run --jobs 1 -- sh -c '{agent}'"))
        .file("run/ledger/1.jsonl")
        .run_text_and_json("report run --case unsolved")
        .run("report run --format csv")
        .assert_snapshot("run-tasks");
    transcript
        .run("report run --json")
        .assert_snapshot("report-tasks-json");
    let measure = repository("tests/fixtures/format-1/corpus/conduct.wasm");
    std::fs::copy(measure, project.path("conduct.wasm")).unwrap();
    transcript
        .run_text_and_json("measure run --with conduct.wasm --jobs 1")
        .file("run/measures.jsonl")
        .run("report run --format markdown")
        .assert_snapshot("measure");
    transcript
        .run("run corpus --out reference --control reference")
        .run("compare run reference")
        .assert_snapshot("compare-tasks");
}

#[test]
fn a_run_that_reaches_its_ceiling() {
    let project = review_corpus();
    let run = format!("{MIXED} --case found --runs 3 --max-attempt-cost 0.3");
    Transcript::new(&project)
        .run(&format!("{run} --max-cost 0.4"))
        .run(&format!("{run} --max-cost 1"))
        .run(&format!("{run} --max-cost 1 --amend-ceiling"))
        .file("run/ledger/1.jsonl")
        .assert_snapshot("run-ceiling");
}

#[test]
fn a_run_through_the_model_proxy() {
    let project = Project::with_cases(1);
    let model = MockModel::saying(FOUND);
    model.configure(&project, "adapter = 'anthropic'\nmax_tokens = 200");
    let mut transcript = Transcript::new(&project);
    transcript
        .run("run corpus --out run --executor it --max-cost 1 --max-attempt-cost 0.5")
        .prompt(&model)
        .file("run/ledger/1.jsonl")
        .section("the adapter's answer", &project.outputs("stdout")[0])
        .run_text_and_json("plan corpus --pilot run --runs 10")
        .assert_snapshot("run-model-and-plan");
}

#[test]
fn a_dry_run() {
    let project = Project::with_cases(1);
    shell_task(&project, "task", "grep -q yes answer");
    Transcript::new(&project)
        .run("run corpus --dry-run")
        .run("plan corpus --dry-run --json")
        .assert_snapshot("dry-run");
}

#[test]
fn freeze_and_verify() {
    let project = Project::with_cases(1);
    let mut transcript = Transcript::new(&project);
    transcript
        .run("freeze corpus --control parrot --runs 2")
        .run("freeze corpus --control silent --out other.lock --json")
        .run("freeze corpus --control silent")
        .assert_snapshot("freeze");
    project
        .evalbox("run --lock evalbox.lock --out run")
        .exits(0);
    transcript
        .run_text_and_json("verify run --lock evalbox.lock")
        .run_text_and_json("verify run --lock other.lock");
    project.edit("run/ledger/1.jsonl", "\"try\":1", "\"try\":2");
    transcript
        .run_text_and_json("verify run")
        .assert_snapshot("verify");
}

#[test]
fn merge() {
    let project = Project::with_cases(2);
    for shard in [1, 2] {
        project.evalbox(&format!(
            "run corpus --control silent --shard {shard}/2 --out shard-{shard}"
        ));
    }
    Transcript::new(&project)
        .run("merge shard-1 --out run")
        .run("merge shard-2 --out run")
        .file("run/shards.json")
        .assert_snapshot("merge-runs");
    assert_prints_the_report(&project, "merge shard-1 shard-2 --out again", "again");
}

#[test]
fn compare() {
    let project = review_corpus();
    project.evalbox(MIXED).exits(1);
    project
        .evalbox("run corpus --out perfect --executor perfect")
        .exits(0);
    project
        .evalbox("run corpus --out hurried --executor perfect --timeout 500")
        .exits(0);
    let mut transcript = Transcript::new(&project);
    transcript
        .run("compare run perfect")
        .run("compare perfect run --format markdown --fail-on inconclusive")
        .run("compare run hurried")
        .assert_snapshot("compare");
    transcript
        .run("compare run hurried --vary timeout --json")
        .assert_snapshot("compare-json");
}

#[test]
fn power() {
    let project = review_corpus();
    Transcript::new(&project)
        .run("power")
        .run_text_and_json("power corpus --cases 200 --effect 0.15")
        .assert_snapshot("power");
}

#[test]
fn a_run_that_the_first_release_stored() {
    let project = Project::from_fixture(1);
    Transcript::new(&project)
        .run("report run")
        .run("report run --case cap --case lift-door")
        .run("verify run --corpus corpus")
        .assert_snapshot("report-format-1");
}
