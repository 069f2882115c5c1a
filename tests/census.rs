//! `evalbox census`.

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
    task("uncompiled", "cc -c a_test.c", "requires = ['cc']")
        .file("base/a_test.c", "int main(void) { return stub.field; }\n");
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
