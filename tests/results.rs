//! How the results of tests are counted, and what follows from them for claims and tasks.

use crate::support::*;

const RUNTIMES: [&str; 2] = ["python", "process"];

#[test]
fn a_claim_counts_subtests_and_unexpected_passes_as_pytest_does() {
    // pytest ends this file with "3 failed, 1 passed, 1 xpassed".
    let tests = "import pytest, code_under_test
def test_plain(): pass
@pytest.mark.xfail
def test_lucky(): pass
def test_parts(subtests):
    for n in range(3):
        with subtests.test(n=n): assert n == 0
";
    let project = Project::new();
    let claims = [
        ("true", "3 failed, 1 passed, 1 xpassed"),
        ("false", "3 failed, 2 passed"),
    ];
    for runtime in RUNTIMES {
        for (id, result) in claims {
            let claim = "[[validation]]\ncommand = 'pytest test_own.py'\nstatus = 'failed'";
            project
                .case(&format!("{runtime}-{id}"))
                .oracle(&PYTHON.replace("python", runtime))
                .file("base/test_own.py", tests)
                .append("case.toml", &format!("{claim}\nresult = '{result}'\n"));
        }
    }
    let cases = project.check("");
    for runtime in RUNTIMES {
        assert_reason(&cases[format!("{runtime}-true")], "sound", "");
        let wrong = &cases[format!("{runtime}-false")];
        assert_reason(wrong, "false-claim", "gave 2 passed, but it gives 1");
    }
}

#[test]
fn an_agent_that_skips_a_subtest_has_not_solved_its_task() {
    let tests = "import code_under_test
def test_limit(subtests):
    for n in (1, 11):
        with subtests.test(n=n): assert code_under_test.limit(n) == min(n, 10)
";
    let script = "printf 'import pytest\\ndef limit(n): return n if n < 10 else pytest.skip()\\n'";
    for runtime in RUNTIMES {
        let project = Project::new();
        project
            .case("a")
            .task("", &PYTHON.replace("python", runtime))
            .file(&format!("base/{SOURCE}"), BAD)
            .test(tests);
        project
            .run("", &format!("{script} > tree/{SOURCE}"))
            .exits(0);
        let details = project.evalbox("report run --case a --json");
        details.says("subtests were skipped");
    }
}

#[test]
fn packages_install_whatever_pip_is_told_about_where_they_go() {
    let project = Project::new();
    project
        .case("a")
        .oracle(&PYTHON.replace("python", "process"));
    let mut check = project.command("oracle check corpus", &[]);
    check.env("EVALBOX_CACHE", project.path("empty-cache"));
    check.envs([("PIP_REQUIRE_VIRTUALENV", "1"), ("PIP_USER", "1")]);
    CommandOutput::of(&mut check).exits(0).says("1 sound");
}
