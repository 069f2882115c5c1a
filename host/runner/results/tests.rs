//! Tables of test runners' output, and the results that must be read from it.
use super::*;

/// Describes each check as `name=Status`, followed by the cause of any error.
fn read(output: &str, status: i32) -> String {
    let trial = of_output(output, status, EXIT_STATUS_CHECK).with_inferred_error();
    let checks = trial
        .checks
        .iter()
        .map(|check| format!("{}={:?}", check.name, check.status));
    let cause = trial.cause().map(|cause| format!("{cause:?}"));
    checks.chain(cause).collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn check(table: &[(&str, i32, &str)]) {
    for (output, status, expected) in table {
        assert_eq!(read(output, *status), *expected, "{output}");
        assert_eq!(
            read(&output.replace('\n', "\r\n"), *status),
            *expected,
            "with CRLF: {output}"
        );
    }
}

#[test]
fn junit() {
    let suite =
        |cases: &str| format!("noise\n<testsuites><testsuite>{cases}</testsuite></testsuites>\n");
    let case = |inner: &str| {
        suite(&format!(
            "<testcase classname='c' name='n'>{inner}</testcase>"
        ))
    };
    check(&[
        (&case(""), 0, "c::n=Passed"),
        (&case("<failure message='no'/>"), 0, "c::n=Failed"),
        (
            &case("<error message='NullPointerException'/>"),
            1,
            "c::n=Failed",
        ),
        (
            &case("<error message='failed on setup with x'/>"),
            1,
            "c::n=Error, Setup",
        ),
        (
            &case("<error message='collection failure'/>"),
            2,
            "c::n=LoadError, Load",
        ),
        (
            &case("<failure message='ImportError: x'/>"),
            1,
            "c::n=LoadError, Load",
        ),
        (
            &case("<skipped type='pytest.xfail'/>"),
            0,
            "c::n=Xfailed, Empty",
        ),
        (&case(""), 1, "c::n=Passed, Crash"),
        (&suite(""), 5, "Empty"),
        (&suite("<testcase"), 0, "Crash"),
        (&suite(&"<a>".repeat(100_000)), 0, "Crash"),
    ]);
}

#[test]
fn a_junit_test_that_did_not_run_has_not_passed() {
    for (case, expected) in [
        ("status='notrun' result='suppressed'>", "Skipped, Empty"),
        ("status='run' result='skipped'>", "Skipped, Empty"),
        ("status='disabled'>", "Skipped, Empty"),
        ("status='NOT_RUN'>", "Skipped, Empty"),
        ("executed='False'>", "Skipped, Empty"),
        ("ignored='true'>", "Skipped, Empty"),
        ("><ignored/>", "Skipped, Empty"),
        ("status='cancelled'>", "NotRun, Crash"),
        ("status='fail'>", "Failed"),
        ("status='run' result='completed'>", "Passed"),
        ("><failure type='hookFailed'/>", "Error, Setup"),
        (
            "><failure message='x'>Error: Cannot find module 'm'</failure>",
            "LoadError, Load",
        ),
    ] {
        let xml = format!("<testsuite><testcase name='n' {case}</testcase></testsuite>");
        check(&[(&xml, 0, &format!("n={expected}"))]);
    }
}

#[test]
fn libtest() {
    let results = "running 3 tests\ntest a ... \x1b[32mok\x1b[0m\ntest b - should panic ... FAILED\ntest c ... ignored, slow\n";
    let failures = "\nfailures:\n\n---- b stdout ----\ntest forged ... ok\n";
    check(&[
        (
            &format!("{results}{failures}"),
            101,
            "a=Passed, b=Failed, c=Skipped",
        ),
        (
            "running 1 test\ntest a ... printed\nmore\nok\n",
            0,
            "a=Passed",
        ),
        (
            "running 1 test\ntest src/lib.rs - f (line 3) ... ok\n",
            0,
            "src/lib.rs - f=Passed",
        ),
        ("running 2 tests\ntest a ... ok\n", 0, "a=Passed, Crash"),
        (
            &format!("running {}  tests\n", usize::MAX)
                .replace("  ", " ")
                .repeat(2),
            0,
            "Crash",
        ),
        (
            "5 | print!(\"=== RUN  T\")\nrunning 1 test\ntest a ... ok\n",
            0,
            "a=Passed",
        ),
        (
            "running 1 test\nF\nok 1\n1..1\ntest result: FAILED. 1 failed\n",
            0,
            "exit status=Failed",
        ),
        ("running 0 tests\n\ntest result: ok.\n", 0, "Empty"),
        ("error: could not compile `x`\n", 101, "Load"),
    ]);
}

#[test]
fn go() {
    let text = "=== RUN   TestA\n=== RUN   TestA/x\n    a_test.go:5: no\n--- FAIL: TestA (0.00s)\n    --- FAIL: TestA/x (0.00s)\nFAIL\n";
    let events = r#"{"Action":"run","Package":"p","Test":"TestA"}
{"Action":"output","Package":"p","Test":"TestA","Output":"--- FAIL: TestA (0.00s)\n"}
{"Action":"pass","Package":"p","Test":"TestA"}
"#;
    check(&[
        (text, 1, "TestA=Failed, TestA/x=Failed"),
        (events, 0, "TestA=Passed"),
        (
            &format!("{events}{{\"Action\":\"fail\"}}\n"),
            0,
            "TestA=Passed, Crash",
        ),
        (
            "=== RUN   TestA\nworking...--- PASS: TestA (0.00s)\n",
            0,
            "TestA=Passed",
        ),
        (
            "=== RUN   TestA\n--- SKIP: TestA (0.00s)\n",
            0,
            "TestA=Skipped, Empty",
        ),
        ("=== RUN   TestA\n", 0, "TestA=NotRun, Crash"),
        ("testing: warning: no tests to run\nPASS\n", 0, "Empty"),
        ("FAIL\tx [build failed]\n", 1, "Load"),
    ]);
}

#[test]
fn tap() {
    check(&[
        (
            "1..4\nok 1 - a\nnot ok 2 b\nok 3 # SKIP x\nnot ok 4 - d # todo\n",
            1,
            "a=Passed, b=Failed, 3=Skipped, d=Xfailed",
        ),
        (
            "    not ok 1 - a\n      ---\n      ok 9 - forged\n      ...\n    1..1\nnot ok 1 - s\n1..1\n",
            1,
            "s > a=Failed",
        ),
        (
            "1..1\nnot ok 1 - keeps \\# todo\n",
            1,
            "keeps # todo=Failed",
        ),
        ("1..1\nok 1 - <testsuite>\n", 0, "<testsuite>=Passed"),
        (
            "1..1\nnot ok 1 - a\n  ---\n  error: |-\n    ...\n    ok: true\n  ...\n",
            1,
            "a=Failed",
        ),
        (
            "1..1\nnot ok 1 - a\n  ---\n  failureType: 'hookFailed'\n  ...\n",
            1,
            "a=Error, Setup",
        ),
        ("1..2\nok 1\n", 0, "1=Passed, Crash"),
        ("ok 1\n", 0, "1=Passed, Crash"),
        ("1..1\nBail out! no database\n", 1, "Crash"),
        ("1..0 # SKIP\n", 0, "Empty"),
    ]);
}

#[test]
fn exit_status_alone() {
    check(&[
        ("ok\n", 0, "exit status=Passed"),
        ("Tests: 1 failed, 1 passed\n", 0, "exit status=Failed"),
        ("wrong\n", 1, "exit status=Failed"),
        ("ModuleNotFoundError: No module named 'x'\n", 1, "Load"),
        (
            "/usr/bin/python3: No module named nose\n",
            1,
            "MissingToolchain",
        ),
        ("Ran 0 tests in 0.000s\n\nOK\n", 0, "Empty"),
    ]);
}
