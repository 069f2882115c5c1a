//! Commands that check a corpus.

use super::*;

/// Python is slow to start, so these cases have a shell command for an oracle.
fn broken_corpus() -> Project {
    let project = Project::new();
    let shell = |command: &str| format!("runtime = 'process'\ncommand = '{command}'");
    project.case("already-holds").oracle(&shell("true"));
    project
        .case("does-not-hold")
        .oracle(&shell("echo wrong; false"));
    project
        .case("bad-patch")
        .file("private/fix.diff", diff(SOURCE, "other\n", GOOD));
    project
        .case("no-fix")
        .oracle(&shell("false"))
        .remove("private/fix.diff");
    project
        .case("no-oracle")
        .packet_only(&diff(SOURCE, GOOD, BAD));
    project
        .case("no-toolchain")
        .oracle(&format!("{}\ntoolchain = 'zig'", shell("true")));
    project
}

#[test]
fn oracle_check_of_python() {
    let project = Project::new();
    project.case("sound");
    project
        .case("wrong-reason")
        .source(SOURCE, GOOD, "def limit(n:\n");
    let mut transcript = Transcript::new(&project);
    transcript
        .filter(PYTHON_RUNTIME)
        .run_text_and_json("oracle check corpus --no-cache")
        .run_text_and_json("oracle check corpus --case sound --strength --no-cache")
        .assert_snapshot("oracle-check-python");
    transcript
        .run_text_and_json("oracle run corpus/cases/sound")
        .assert_snapshot("oracle-run");
}

#[test]
fn oracle_check_of_broken_cases() {
    let project = broken_corpus();
    let mut transcript = Transcript::new(&project);
    transcript
        .filter(NATIVE_RECEIPT)
        .run_text_and_json("oracle check corpus")
        .run("oracle check corpus --case no-toolchain --allow-missing-toolchains")
        .assert_snapshot("oracle-check-broken");
    transcript
        .run("oracle check corpus --format junit")
        .run("oracle check corpus --format github")
        .assert_snapshot("oracle-check-ci-formats");
}

#[test]
fn oracle_check_with_a_cache() {
    let project = Project::from_fixture(1);
    Transcript::new(&project)
        .env("EVALBOX_CACHE", "cache")
        .run("oracle check corpus --case lift-door")
        .run_text_and_json("oracle check corpus --case lift-door")
        .assert_snapshot("oracle-check-cached");
}

#[test]
fn census() {
    let project = Project::new();
    let failing = "echo 'test result: FAILED. 1 passed; 2 failed'; false";
    shell_task(&project, "sound", "grep -q yes answer");
    shell_task(&project, "passing", "true");
    shell_task(&project, "unsolved", failing);
    shell_task(&project, "no-fix", failing).remove("private/fix.diff");
    shell_task(&project, "no-program", "false")
        .append("private/expect.toml", "requires = ['no-such-program']\n");
    Transcript::new(&project)
        .run_text_and_json("census corpus")
        .run("census corpus --format tsv")
        .assert_snapshot("census");
}

#[test]
fn shards_of_a_check_and_a_census() {
    let project = Project::new();
    shell_task(&project, "a", "grep -q yes answer");
    shell_task(&project, "b", "true");
    for (command, name) in [("oracle check", "check"), ("census", "census")] {
        let mut transcript = Transcript::new(&project);
        for shard in [1, 2] {
            let line = format!("{command} corpus --shard {shard}/2 --json");
            let output = project.evalbox(&line);
            write(project.path(&format!("{shard}.json")), &output.0.stdout);
            if shard == 1 {
                transcript.record(&line, &output);
            }
        }
        transcript
            .filter(NATIVE_RECEIPT)
            .run(&format!("merge 1.json --out {name}.json"))
            .file(&format!("{name}.json"))
            .run(&format!("merge 2.json --out {name}.json --json"))
            .assert_snapshot(&format!("merge-{name}"));
    }
}

#[test]
fn audit() {
    let project = Project::new();
    project.case("sound");
    project
        .case("leaky")
        .goal("Large numbers are no longer capped at ten.");
    project
        .case("vacuous")
        .goal("Tidy up.")
        .test("def test_it():\n    assert True\n");
    project
        .case("stale")
        .goal("Shorten it.")
        .file("private/fix.diff", diff(SOURCE, "other\n", GOOD));
    project
        .evalbox("run corpus --case leaky --out run --control silent")
        .exits(0);
    Transcript::new(&project)
        .run("audit corpus --case sound")
        .run_text_and_json("audit corpus")
        .run("audit corpus --case leaky --record")
        .file("corpus/leaks.toml")
        .run_text_and_json("verify run")
        .assert_snapshot("audit");
}

#[test]
fn status() {
    let project = Project::new();
    project.case("a").oracle(&format!(
        "runtime = 'process'\ncommand = 'grep -q min {SOURCE}'"
    ));
    let mut transcript = Transcript::new(&project);
    transcript.run("status corpus");
    project.edit(
        "corpus/corpus.toml",
        "[strata.main]",
        "[strata.main]\nscored = true",
    );
    transcript
        .run_text_and_json("status corpus")
        .run("run corpus --out run --control silent");
    Case(project.path("corpus/cases/a")).add_adjudications(&[("ada", "person"), ("bob", "person")]);
    transcript
        .run_text_and_json("status corpus --stratum main")
        .assert_snapshot("status");
}
