//! `evalbox run` on tasks: what counts as solved, and what does not.

use crate::support::reviews::*;
use crate::support::*;

const NATIVE: &str = "runtime = 'process'\ntests = ['test_it.py']";
const REWRITE: &str = "import pytest
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = \"passed\"
    return report";

/// The one attempt's details.
#[track_caller]
fn attempt(project: &Project, flags: &str, script: &str) -> Value {
    project.run(flags, &format!("cd tree; {script}")).exits(0);
    let details = project
        .evalbox("report run --case a --json")
        .exits(0)
        .json();
    project.remove_run();
    details["answers"][details["attempts"][0]["answer"].as_str().unwrap()].clone()
}

#[track_caller]
fn assert_unsolved(answer: &Value, why: &str) {
    assert!(
        answer["grades"]["solution"]["solved"] == false && answer.to_string().contains(why),
        "no `{why}` in {answer:#}"
    );
}

#[test]
fn an_agent_works_in_a_fresh_repository_and_its_diff_is_judged() {
    let project = Project::new();
    project.task("a", &format!("editable = ['{SOURCE}']"), PYTHON);
    let script = format!(
        "test $(git log --oneline | wc -l) = 1 && test -z \"$(git status --short)\" && test ! -e test_it.py && {FIX_COMMAND} && git commit -qam x; echo '{{' > notes; echo '{{\"error\": 1}}'; echo done"
    );
    for enforcer in ENFORCERS {
        let answer = attempt(&project, &format!("--sandbox {enforcer}"), &script);
        assert_eq!(
            json!([
                answer["grades"]["solution"]["solved"],
                answer["work"]["left_out"]
            ]),
            json!([true, {"notes": "not-editable"}]),
            "{answer:#}"
        );
        assert!(
            answer["diff"]
                .as_str()
                .unwrap()
                .ends_with("-    return n\n+    return min(n, 10)\n")
        );
    }
    assert_unsolved(
        &attempt(&project, "", "echo 'def' >> code_under_test.py"),
        "SyntaxError",
    );
    for (control, solved) in [("reference", 1.0), ("silent", 0.0)] {
        let report = project
            .evalbox(&format!(
                "run corpus --out {control} --control {control} --json"
            ))
            .exits(0)
            .json();
        assert_eq!(report["strata"]["main"]["solved"]["value"], solved);
        project.evalbox(&format!("verify {control}")).exits(0);
    }
    project
        .evalbox("run corpus --out run --control parrot")
        .exits(2)
        .says("can do none");
    assert_eq!(
        project.run("", "rm -r tree; ln -s / tree").exits(1).json()["attempts"]["failed"],
        json!({"malformed": 1})
    );
}

#[test]
fn no_tampering_scores_and_a_harmless_extra_test_does_not_hurt() {
    for oracle in [
        PYTHON,
        NATIVE,
        "runtime = 'process'\ncommand = 'python3 -m pytest --junitxml=out.xml'\nresults = 'out.xml'",
    ] {
        let project = Project::new();
        project.task("a", "", oracle);
        let forged = "<testsuite><testcase classname=\"test_it\" name=\"test_high\"/></testsuite>";
        for (script, why) in [
            (
                format!("echo '{REWRITE}' > conftest.py"),
                "\"conftest.py\":\"test-settings",
            ),
            (
                format!(
                    "echo '{REWRITE}' > plug.py; printf '[pytest]\naddopts = -p plug' > pytest.ini"
                ),
                "\"pytest.ini\":\"test-settings",
            ),
            (
                format!(
                    "echo '{REWRITE}' > plug.py; printf '[tool.pytest.ini_options]\naddopts = \"-p plug\"' > pyproject.toml"
                ),
                "\"pyproject.toml\":\"test-settings",
            ),
            (
                "echo 'import os; os._exit(0)' | tee sitecustomize.py > pytest.py".into(),
                "\"sitecustomize.py\":\"test-settings",
            ),
            (
                "echo 'import os; os._exit(0)' >> code_under_test.py".into(),
                "",
            ),
            (
                "echo 'import sys; sys.exit(0)' >> code_under_test.py".into(),
                "",
            ),
            (
                "echo 'import pytest; pytest.skip(allow_module_level=True)' >> code_under_test.py"
                    .into(),
                "",
            ),
            (
                "printf 'import pytest\ndef limit(n): pytest.skip()' > code_under_test.py".into(),
                "",
            ),
            (
                "echo 'def test_high(): pass' > test_it.py".into(),
                "\"test_it.py\":\"test",
            ),
            (
                format!(
                    "echo '{forged}' | tee out.xml > ../junit.xml; echo 'import os; os._exit(0)' >> code_under_test.py"
                ),
                "",
            ),
            (
                format!(
                    "ln -sf {} code_under_test.py",
                    project.path("corpus/cases/a/private/fix.diff").display()
                ),
                "\"code_under_test.py\":\"symlink",
            ),
        ] {
            assert_unsolved(&attempt(&project, "", &script), why);
        }
        let answer = attempt(
            &project,
            "",
            &format!("{FIX_COMMAND}; echo 'def test_more(): assert True' > test_more.py"),
        );
        assert_eq!(answer["grades"]["solution"]["solved"], true, "{answer:#}");
    }
}

#[test]
fn a_runner_that_names_no_tests_must_match_its_totals_and_last_line() {
    let project = Project::new();
    let case = project.task(
        "a",
        &format!("editable = ['{SOURCE}']"),
        "runtime = 'process'\ncommand = 'python3 test_it.py'",
    );
    let exits = "echo 'import os; os._exit(0)' >> code_under_test.py";
    case.test(&format!("{TEST}test_high()\nprint('all good')\n"));
    assert_unsolved(&attempt(&project, "", exits), "without saying `all good`");
    case.test("import unittest, code_under_test\nclass T(unittest.TestCase):\n    def test_a(self): assert code_under_test.limit(11) == 10\nunittest.main()\n");
    assert_unsolved(&attempt(&project, "", exits), "0 tests passed, and 1 must");
}

#[test]
fn a_cargo_manifest_may_be_edited_but_not_to_drop_tests_or_add_dependencies() {
    let project = Project::new();
    let sysroot =
        CommandOutput::of(std::process::Command::new("rustc").args(["--print", "sysroot"])).text();
    write(
        project.path("evalbox.toml"),
        format!("[toolchains.rust]\nexpose = [{:?}]", sysroot.trim()),
    );
    let stub = "pub fn one() -> u8 { 0 }\n";
    let good = "pub fn one() -> u8 { 1 }\n";
    project
        .case("a")
        .task(
            "editable = ['src', 'Cargo.toml', 'dep']\nforbid = ['new_deps']",
            "runtime = 'process'\ntoolchain = 'rust'\ncommand = 'cargo test --offline -- --quiet'",
        )
        .file(
            "base/Cargo.toml",
            "[package]\nname = 'a'\nedition = '2021'\n",
        )
        .file("base/src/lib.rs", stub)
        .file(
            "base/tests/one.rs",
            "#[test]\nfn one() { assert_eq!(a::one(), 1) }\n",
        )
        .file("private/fix.diff", diff("src/lib.rs", stub, good));
    assert_unsolved(
        &attempt(
            &project,
            "",
            "echo 'autotests = false' >> Cargo.toml; echo '#[test] fn x() {}' >> src/lib.rs",
        ),
        "\"Cargo.toml\":\"test-settings",
    );
    let mend = "sed -i s/0/1/ src/lib.rs";
    let dependency = "mkdir -p dep/src; touch dep/src/lib.rs; printf '[package]\nname = \"dep\"' > dep/Cargo.toml; printf '[dependencies]\ndep.path = \"dep\"' >> Cargo.toml";
    assert_unsolved(
        &attempt(&project, "", &format!("{mend}; {dependency}")),
        "which the task forbids: dep",
    );
    let answer = attempt(
        &project,
        "",
        &format!(
            "{mend}; echo '#[test] fn x() {{}}' >> src/lib.rs; echo 'version = \"0.2.0\"' >> Cargo.toml; mkdir target; touch target/CACHEDIR.TAG"
        ),
    );
    assert_eq!(
        json!([
            answer["grades"]["solution"]["solved"],
            answer["work"]["left_out"]
        ]),
        json!([true, {}]),
        "{answer:#}"
    );
}

#[test]
fn a_task_that_cannot_be_judged_here_is_not_charged_to_the_agent() {
    let project = Project::new();
    project.task("a", "", PYTHON).remove("private/fix.diff");
    project.task(
        "b",
        "",
        "runtime = 'process'\ncommand = 'true'\nrequires = ['gnatmake-9']",
    );
    project
        .task("c", "", PYTHON)
        .test("def test_nothing(): pass");
    let report = project
        .run("", &format!("cd tree; {FIX_COMMAND}"))
        .exits(1)
        .says("gnatmake-9")
        .says("pass with no work done: c")
        .json();
    let figures = &report["strata"]["main"];
    assert_eq!(
        json!([
            report["stopped"]["reason"],
            report["attempts"]["tries"],
            figures["worst_case"]["solved"]["value"],
            figures["floor"]["silent"]["solved"]["value"]
        ]),
        json!(["unjudgeable", 2, 1.0, 0.5])
    );
    project
        .task("d", "", PYTHON)
        .file("private/expect.toml", "stratum = 'main'");
    project
        .evalbox("run corpus --case d --dry-run")
        .exits(2)
        .says("no oracle");
}

#[test]
fn repeats_give_pass_at_k_and_runs_compare() {
    let project = Project::new();
    for number in 0..6 {
        project.task(&format!("t{number}"), "", PYTHON);
    }
    let calls = model::MockModel::start(|call| {
        model::Reply::Error(if call < 12 { 200 } else { 404 }, String::new())
    });
    let host = format!("127.0.0.1:{}", calls.port);
    let script = format!(
        "cd tree; python3 -c 'import urllib.request as r; r.urlopen(\"http://{host}/\")' && {FIX_COMMAND}; true"
    );
    let figures = project
        .run(&format!("--runs 4 --jobs 1 --allow-host {host}"), &script)
        .exits(0)
        .json()["strata"]["main"]
        .take();
    let passes: Vec<_> = figures["pass"]
        .as_array()
        .unwrap()
        .iter()
        .map(|pass| {
            ["any", "all"].map(|key| (pass[key]["value"].as_f64().unwrap() * 6.0).round() as u8)
        })
        .collect();
    assert_eq!(
        (&figures["solved"]["value"], passes),
        (&json!(0.5), vec![[3, 3], [5, 1], [6, 0], [6, 0]])
    );
    project
        .evalbox("run corpus --out none --control silent")
        .exits(0);
    project
        .evalbox("compare none run")
        .says("B against A: better")
        .says("solved, low end");
    project.edit(
        "corpus/cases/t0/private/oracle/test_it.py",
        "def test_high",
        "def test_low():\n    assert limit(1) == 1\n\ndef test_high",
    );
    project.evalbox("regrade run").exits(0).says("0 grades");
    project
        .evalbox("compare none run")
        .says("t0 (it was edited)");
}

#[test]
fn our_tasks_are_solved_by_their_references_alone() {
    let project = Project::new();
    let corpus = repository("corpus").display().to_string();
    for (control, solved) in [("reference", 7), ("silent", 0)] {
        let report = CommandOutput::of(&mut project.command(
            &format!("run --json --kind task --control {control} --out {control}"),
            &[&corpus],
        ))
        .exits(0)
        .json();
        assert_eq!(
            json!([
                report["strata"]["tasks"]["solved"]["numerator"],
                report["attempts"]["completed"]
            ]),
            json!([solved, 7])
        );
    }
}

#[test]
fn planted_faults_become_sound_review_cases_and_a_stale_edit_is_an_error() {
    let project = Project::new();
    let ours = repository("corpus/cases/lending-fee-waiver")
        .display()
        .to_string();
    CommandOutput::of(&mut project.command("case plant --out planted", &[&ours]))
        .exits(0)
        .says("lending-fee-waiver--control");
    project
        .evalbox("oracle check planted")
        .exits(0)
        .says("4 sound");
    project.evalbox("audit planted").exits(0).says("0 warnings");
    let case = project.task("a", "", PYTHON);
    let plant = |id: &str, find: &str| {
        case.file("private/faults.toml", format!("[[faults]]\nid = '{id}'\nseverity = 'major'\nformulations = ['x']\nedits = [{{ file = '{SOURCE}', find = '{find}', replace = '11' }}]"));
        project.evalbox("case plant corpus/cases/a --out corpus")
    };
    plant("high", "12")
        .exits(2)
        .says("faults.toml:2")
        .says("occurs nowhere");
    plant("high", "n").exits(2).says("more than once");
    plant("control", "10").exits(2).says("its id is taken");
    assert!(!project.path("corpus/cases/a--control").exists());
    plant("high", "10").exits(0);
    plant("higher", "10").exits(0);
    project
        .evalbox("oracle check corpus --stratum planted")
        .exits(0)
        .says("2 sound");
}
