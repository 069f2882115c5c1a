//! Common mistakes, with their messages and exit statuses.

use super::*;

#[test]
fn bad_usage() {
    let project = Project::with_cases(1);
    Transcript::new(&project)
        .run("reprot")
        .run("oracle check")
        .run("oracle check corpus --jobs 0")
        .run("oracle check corpus --shard 3/2")
        .run("oracle check corpus --sandbox docker")
        .run("oracle check corpus --kind reveiw")
        .run("oracle new a --lang cobol")
        .run("import csv corpus --out out")
        .run("run corpus")
        .run("run corpus --out run")
        .run("run corpus --out run --control silent --executor it")
        .run("run corpus --out run --control silent --max-cost lots")
        .run("run corpus --out run --control silent --max-cost 1")
        .run("run corpus --out run --control silent --runs 0")
        .run("run corpus --out run --control silent --metric recal")
        .run("compare a b --metric recal")
        .run("compare a b --vary colour")
        .run("adjudicate run --judge it")
        .run("power --effect 0.5")
        .run("power --alpha 2")
        .assert_snapshot("errors-usage");
}

#[test]
fn unknown_names_and_missing_files() {
    let project = review_corpus();
    Transcript::new(&project)
        .run("oracle check nowhere")
        .run("oracle check corpus --case fuond")
        .run("oracle check corpus --stratum mian")
        .run("oracle check corpus --config nowhere.toml")
        .run("oracle run corpus/cases/found --state best")
        .run("status corpus --stratum mian")
        .run("census corpus")
        .run("run corpus --out run --executor prefect")
        .run("run corpus --out run --expose corpus -- true")
        .run("run corpus --out run --control reference")
        .run("run --lock nowhere.lock --out run")
        .run("report corpus")
        .run("case save corpus")
        .run("import compris corpus --out out")
        .run("select corpus --class area=auth")
        .run("watch status --store nowhere")
        .assert_snapshot("errors-names");
}

#[test]
fn malformed_files() {
    let project = Project::new();
    project.case("misspelt").append("case.toml", "gaol = 'x'\n");
    project
        .case("not-toml")
        .file("private/expect.toml", "stratum = \n");
    project
        .case("outside")
        .oracle("runtime = 'python'\ntests = ['../test_it.py']");
    project.case("stray-stratum").file(
        "private/expect.toml",
        "stratum = 'mian'\nverdict = 'clean'\n",
    );
    project
        .case("torn-diff")
        .file("change.diff", "--- a/x\n+++ b/x\n@@ -1,3 +1,3 @@\n-a\n");
    let mut transcript = Transcript::new(&project);
    transcript
        .run("oracle check corpus")
        .run("oracle check corpus --case misspelt --json")
        .run("audit corpus")
        .run("run corpus --out run --control silent");
    write(
        project.path("evalbox.toml"),
        "[executors.it]\ncomand = 'true'\n",
    );
    transcript.run("doctor");
    project.edit("corpus/corpus.toml", "format = 1", "format = 99");
    transcript
        .run("audit corpus")
        .assert_snapshot("errors-files");
}

#[test]
fn runs_that_cannot_go_on() {
    let project = Project::with_cases(1);
    let run = "run corpus --out run --control silent";
    project.evalbox(run).exits(0);
    let mut transcript = Transcript::new(&project);
    transcript
        .run(&format!("{run} --runs 2"))
        .run("run corpus --out corpus/cases --control silent")
        .run("report run --case nope")
        .run("report run --case case-0 --format html")
        .run("report run --grading ffff");
    project.edit("corpus/cases/case-0/case.toml", "goal 0", "another goal");
    transcript
        .run(run)
        .run("run --lock run/lock.json --out second")
        .run("regrade run");
    project.edit("run/lock.json", "\"format\": 1", "\"format\": 99");
    transcript.run("report run");
    write(project.path("a-file"), "");
    transcript
        .env("EVALBOX_CACHE", "a-file/cache")
        .run("cache info")
        .assert_snapshot("errors-runs");
}

#[test]
fn executors_that_fail() {
    let project = Project::with_cases(1);
    let mut transcript = Transcript::new(&project);
    for (flags, script) in [
        ("--out crashed", "echo broken >&2; exit 7"),
        ("--out malformed", "echo not JSON"),
        ("--out timed-out --timeout 0.2", "exec sleep 60"),
        (
            "--out refused",
            r#"echo "{\"error\": {\"kind\": \"auth\", \"message\": \"no key\"}}""#,
        ),
    ] {
        transcript.run(&format!("run corpus {flags} -- sh -c '{script}'"));
    }
    transcript
        .run("run corpus --out absent -- no-such-program")
        .assert_snapshot("errors-executors");
}
