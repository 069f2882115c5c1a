//! `evalbox census`, and its agreement with `evalbox oracle check`.

use crate::support::*;

#[test]
fn each_task_gets_a_status_and_its_evidence() {
    let project = Project::with_cases(1);
    let task = |id: &str, line: &str, keys: &str| {
        let case = project.case(id);
        case.task(
            "editable = ['answer']",
            &format!("runtime = 'process'\ncommand = {line:?}\n{keys}"),
        )
        .file("base/answer", "no\n");
        case
    };
    let partly = "echo 'test result: ok. 2 passed; 0 failed'; echo 'test result: FAILED. 0 passed; 12 failed'; false";
    task("sound", "grep -q yes answer", "")
        .file("private/fix.diff", diff("answer", "no\n", "yes\n"));
    task("unsolved", "grep -q yes answer", "")
        .file("private/fix.diff", diff("answer", "no\n", "maybe\n"));
    task("partly", partly, "");
    task("piped", "sh run | grep -q 'test result: ok'", "").file("base/run", partly);
    task("passing", "true", "");
    task("empty", "printf 'ok  \\tx\\t0.1s [no tests to run]\\n'", "");
    for (id, declaration) in [("uncompiled", "fails_by = 'load'"), ("undeclared", "")] {
        let keys = format!("requires = ['cc']\n{declaration}");
        task(id, "cc -c a_test.c", &keys)
            .file("base/a_test.c", "int main(void) { return stub.field; }\n");
    }
    task(
        "no-program",
        "false",
        "toolchain = 'ada'\nrequires = ['gnatmake-9']",
    );
    task("no-library", "echo '  Could NOT find Boost'; false", "");
    task(
        "unconfigured",
        "echo 'CMake Error at CMakeLists.txt'; false",
        "",
    );
    task("=silent", "false", "");
    task("disabled", partly, "").file("base/a.test.js", "it('a')\nxit('b')\nxit('c')\n");
    let census = project.evalbox("census corpus --json").exits(1).json();
    let rows = census["tasks"].as_array().unwrap().iter();
    let rows: Vec<_> = rows
        .map(|row| {
            ["id", "status", "verdict", "red", "green"]
                .map(|key| row[key].as_str().unwrap())
                .join(" ")
        })
        .collect();
    assert_eq!(
        rows,
        [
            "=silent broken exit-status unknown no-fix",
            "disabled broken exit-status red no-fix",
            "empty broken exit-status not-red no-fix",
            "no-library missing-toolchain exit-status missing-toolchain no-fix",
            "no-program missing-toolchain exit-status missing-toolchain no-fix",
            "partly no-fix exit-status red no-fix",
            "passing broken exit-status not-red no-fix",
            "piped broken piped red no-fix",
            "sound sound exit-status red proven",
            "uncompiled no-fix exit-status red no-fix",
            "unconfigured broken exit-status wrong-reason no-fix",
            "undeclared broken exit-status wrong-reason no-fix",
            "unsolved broken exit-status unknown does-not-hold",
        ]
    );
    let row = |index: usize, keys: [&str; 2]| json!(keys.map(|key| &census["tasks"][index][key]));
    assert_eq!(
        json!([
            row(7, ["passed", "failed"]),
            row(1, ["tests_enabled", "tests_total"])
        ]),
        json!([[2, 12], [2, 4]])
    );
    project
        .evalbox("census corpus --case sound")
        .exits(0)
        .says("1 task: 1 sound");
    project
        .evalbox("census corpus --case =silent --format tsv")
        .says("id\tstratum\tstatus\t")
        .says("\n'=silent\tmain\tbroken\t");
    project
        .evalbox("census corpus --case case-0")
        .exits(2)
        .says("no tasks");
}

/// A task whose test imports a function that only the fix adds.
fn task_that_does_not_load(project: &Project, id: &str, oracle_keys: &str) {
    let stub = "# Nothing yet.\n";
    project
        .task(id, "", &format!("{PYTHON}\n{oracle_keys}"))
        .file(&format!("base/{SOURCE}"), stub)
        .file("private/fix.diff", diff(SOURCE, stub, GOOD));
}

/// The id and status of each entry in the `cases` or `tasks` of a command's JSON.
fn statuses(entries: &Value) -> Vec<String> {
    let describe = |entry: &Value| {
        ["id", "status"]
            .map(|key| entry[key].as_str().unwrap())
            .join(" ")
    };
    entries.as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_load_error_is_evidence_only_where_the_task_declares_it() {
    let project = Project::new();
    task_that_does_not_load(&project, "declared", "fails_by = 'load'");
    task_that_does_not_load(&project, "undeclared", "");
    for command in ["oracle check", "census"] {
        project
            .evalbox(&format!("{command} corpus --case declared"))
            .exits(0)
            .says("1 sound");
        project
            .evalbox(&format!("{command} corpus --case undeclared --json"))
            .exits(1)
            .says(r#""broken""#)
            .says(r#""wrong-reason""#)
            .says("ImportError");
    }
}

#[test]
fn a_task_that_is_not_sound_is_still_judged_if_its_oracle_works() {
    let project = Project::new();
    task_that_does_not_load(&project, "undeclared", "");
    task_that_does_not_load(&project, "no-reference", "");
    Case(project.path("corpus/cases/no-reference")).remove("private/fix.diff");
    project.evalbox("census corpus").exits(1).says("2 broken");
    let report = project
        .run("", &format!("printf '{GOOD}' > tree/{SOURCE}"))
        .exits(0)
        .json();
    assert_eq!(report["strata"]["main"]["solved"]["numerator"], 2);
}

#[test]
fn the_census_gives_the_reasons_that_it_has_no_column_for() {
    let project = Project::new();
    let shell = |line: &str| format!("runtime = 'process'\ncommand = '{line}'");
    let greps = shell(&format!("grep -q min {SOURCE}"));
    project.task("false-claim", "[[validation]]\ncommand = 'false'", &greps);
    project
        .task("fix-edits-oracle", "", &greps)
        .file("base/tests/data", "a\n")
        .append("private/fix.diff", &diff("tests/data", "a\n", "b\n"));
    project.task(
        "not-exercised",
        "",
        &shell(&format!(
            "find {SOURCE} -size +30c -delete; test ! -e {SOURCE}"
        )),
    );
    let checked = project.check("");
    let census = project.evalbox("census corpus --json").exits(1).json();
    let rows = census["tasks"].as_array().unwrap();
    assert_eq!(rows.len(), 3);
    for row in rows {
        let code = row["id"].as_str().unwrap();
        assert_reason(&checked[code], code, "");
        assert_eq!(row["status"], "broken", "{row:#}");
        assert!(row["reason"].as_str().unwrap().starts_with(code), "{row:#}");
    }
}

#[test]
fn the_census_is_stricter_where_the_audit_finds_an_error() {
    let project = Project::new();
    let oracle = format!("runtime = 'process'\ncommand = 'cat {SOURCE} | grep -q min'");
    project.task("piped", "", &oracle);
    project.evalbox("oracle check corpus").exits(0);
    project
        .evalbox("audit corpus")
        .exits(1)
        .says("error[piped-verdict]");
    project
        .evalbox("census corpus")
        .exits(1)
        .says("the verdict is that of `grep`");
}

#[test]
fn both_commands_agree_on_our_tasks() {
    let project = Project::new();
    let corpus = repository("corpus").display().to_string();
    let run = |words: &str| CommandOutput::of(&mut project.command(words, &[&corpus])).json();
    let census = statuses(&run("census --json")["tasks"]);
    // All our tasks are in this stratum, and none needs a granted toolchain.
    let checked = statuses(&run("oracle check --json --stratum tasks")["cases"]);
    assert!(!census.is_empty());
    assert_eq!(census, checked);
}
