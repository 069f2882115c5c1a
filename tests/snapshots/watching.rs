//! Commands that select cases for a change, and watch for regressions.

use super::*;

#[test]
fn select_and_shadow() {
    let project = Project::new();
    let taxonomy = "[taxonomy.area]\nweight = 1\nvalues = ['auth', 'billing', 'mail']\n";
    write(
        project.path("corpus/corpus.toml"),
        project.read("corpus/corpus.toml") + taxonomy,
    );
    for area in ["auth", "billing"] {
        project.case(area).append(
            "private/expect.toml",
            &format!("[taxonomy]\narea = ['{area}']\n"),
        );
    }
    write(project.path("change.diff"), diff(SOURCE, GOOD, BAD));
    let model = MockModel::saying(r#"{"area": ["billing", "zoo"]}"#);
    model.configure(&project, "adapter = 'anthropic'\nmax_tokens = 200");
    let mut transcript = Transcript::new(&project);
    transcript
        .run_text_and_json("select corpus --class area=auth --class area=mail")
        .run("select corpus --class area=auth --ids")
        .run("select corpus --class area=auht")
        .run("select corpus --diff change.diff --classifier it --max-cost 1 --max-attempt-cost 1")
        .prompt(&model)
        .assert_snapshot("select");
    let sample = json!({"sample_id": "a", "selected_case_ids": ["auth", "mail"], "regressed_case_ids": ["auth", "billing"]});
    write(project.path("samples.jsonl"), format!("{sample}\n"));
    transcript
        .run_text_and_json("shadow samples.jsonl")
        .assert_snapshot("shadow");
}

#[test]
fn watch_run() {
    let project = review_corpus();
    write(
        project.path("store/watch.toml"),
        "repository = 'acme/reviewer'\n[lanes.nightly]\nmax_gap_hours = 30\n",
    );
    let watch = "watch run corpus --store store --lane nightly --jobs 1";
    Transcript::new(&project)
        .filter((r"nightly-\d{8}T\d{6}Z", "[run id]"))
        // These digests cover times.
        .filter((r#"("(?:lock|\w+_sha256)": ")[0-9a-f]{64}"#, "$1[digest]"))
        .run(&format!("{watch} --case missed --executor perfect"))
        .run_text_and_json(&format!("{watch} --case missed --executor mixed"))
        .run_text_and_json(&format!("{watch} --case crashed --executor mixed"))
        .file("store/baselines/nightly.json")
        .assert_snapshot("watch-run");
}

#[test]
fn watch_status_publish_and_promote() {
    let project = Project::from_fixture(1);
    std::fs::remove_dir_all(project.path("store/receipts")).unwrap();
    let labels = [
        "bug",
        "question",
        "benchmark-regression",
        "benchmark-missed-run",
    ];
    let github = json!({"labels": labels, "issues": [], "comments": [], "writes": 0});
    write(project.path("github.json"), github.to_string());
    std::fs::create_dir(project.path("bin")).unwrap();
    std::os::unix::fs::symlink(repository("tests/programs/gh.py"), project.path("bin/gh")).unwrap();
    let path = format!(
        "{}:{}",
        project.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    let flags = "--store store --now 2027-01-01T00:00Z";
    let mut transcript = Transcript::new(&project);
    transcript
        .env("PATH", path)
        .run_text_and_json(&format!("watch status {flags}"))
        .run(&format!("watch publish {flags} --dry-run"))
        .run(&format!("watch publish {flags} --json"))
        .run(&format!("watch publish {flags}"));
    let github: Value = serde_json::from_str(&project.read("github.json")).unwrap();
    for issue in github["issues"].as_array().unwrap() {
        let title = format!("issue {} {}", issue["title"], issue["labels"]);
        transcript.section(&title, issue["body"].as_str().unwrap());
    }
    transcript
        .file("store/receipts/nightly/nightly-20261225T170543Z.json")
        .run_text_and_json("watch promote --store store --lane nightly --by ada")
        .assert_snapshot("watch-store");
}
