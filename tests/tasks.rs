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
fn attempt(lab: &Lab, flags: &str, script: &str) -> Value {
    lab.run(flags, &format!("cd tree; {script}")).exits(0);
    let details = lab.evalbox("report run --case a --json").exits(0).json();
    lab.forget_run();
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
    let lab = Lab::new();
    lab.task("a", &format!("editable = ['{SOURCE}']"), PYTHON);
    let script = format!(
        "test $(git log --oneline | wc -l) = 1 && test -z \"$(git status --short)\" && test ! -e test_it.py && {MEND} && git commit -qam x; echo '{{' > notes; echo '{{\"error\": 1}}'; echo done"
    );
    for enforcer in ENFORCERS {
        let answer = attempt(&lab, &format!("--sandbox {enforcer}"), &script);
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
        &attempt(&lab, "", "echo 'def' >> code_under_test.py"),
        "SyntaxError",
    );
    for (control, solved) in [("reference", 1.0), ("silent", 0.0)] {
        let report = lab
            .evalbox(&format!(
                "run corpus --out {control} --control {control} --json"
            ))
            .exits(0)
            .json();
        assert_eq!(report["strata"]["main"]["solved"]["value"], solved);
        lab.evalbox(&format!("verify {control}")).exits(0);
    }
    lab.evalbox("run corpus --out run --control parrot")
        .exits(2)
        .says("can do none");
    assert_eq!(
        lab.run("", "rm -r tree; ln -s / tree").exits(1).json()["attempts"]["failed"],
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
        let lab = Lab::new();
        lab.task("a", "", oracle);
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
                    lab.path("corpus/cases/a/private/fix.diff").display()
                ),
                "\"code_under_test.py\":\"symlink",
            ),
        ] {
            assert_unsolved(&attempt(&lab, "", &script), why);
        }
        let answer = attempt(
            &lab,
            "",
            &format!("{MEND}; echo 'def test_more(): assert True' > test_more.py"),
        );
        assert_eq!(answer["grades"]["solution"]["solved"], true, "{answer:#}");
    }
}

#[test]
fn a_runner_that_names_no_tests_is_held_to_its_totals_and_its_last_words() {
    let lab = Lab::new();
    let case = lab.task(
        "a",
        &format!("editable = ['{SOURCE}']"),
        "runtime = 'process'\ncommand = 'python3 test_it.py'",
    );
    let exits = "echo 'import os; os._exit(0)' >> code_under_test.py";
    case.test(&format!("{TEST}test_high()\nprint('all good')\n"));
    assert_unsolved(&attempt(&lab, "", exits), "without saying `all good`");
    case.test("import unittest, code_under_test\nclass T(unittest.TestCase):\n    def test_a(self): assert code_under_test.limit(11) == 10\nunittest.main()\n");
    assert_unsolved(&attempt(&lab, "", exits), "0 checks passed, and 1 must");
}

#[test]
fn a_cargo_manifest_may_be_edited_but_not_to_drop_tests_or_add_dependencies() {
    let lab = Lab::new();
    let sysroot = Ran::of(std::process::Command::new("rustc").args(["--print", "sysroot"])).text();
    write(
        lab.path("evalbox.toml"),
        format!("[toolchains.rust]\nexpose = [{:?}]", sysroot.trim()),
    );
    let (stub, good) = ("pub fn one() -> u8 { 0 }\n", "pub fn one() -> u8 { 1 }\n");
    lab.case("a")
        .task(
            "editable = ['src', 'Cargo.toml', 'dep']\nforbid = ['new_deps']",
            "runtime = 'process'\ntoolchain = 'rust'\ncommand = 'cargo test --quiet --offline'",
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
            &lab,
            "",
            "echo 'autotests = false' >> Cargo.toml; echo '#[test] fn x() {}' >> src/lib.rs",
        ),
        "\"Cargo.toml\":\"test-settings",
    );
    let mend = "sed -i s/0/1/ src/lib.rs";
    let dependency = "mkdir -p dep/src; touch dep/src/lib.rs; printf '[package]\nname = \"dep\"' > dep/Cargo.toml; printf '[dependencies]\ndep.path = \"dep\"' >> Cargo.toml";
    assert_unsolved(
        &attempt(&lab, "", &format!("{mend}; {dependency}")),
        "which the task forbids: dep",
    );
    let answer = attempt(
        &lab,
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
    let lab = Lab::new();
    lab.task("a", "", PYTHON).remove("private/fix.diff");
    lab.task(
        "b",
        "",
        "runtime = 'process'\ncommand = 'true'\nrequires = ['gnatmake-9']",
    );
    lab.task("c", "", PYTHON).test("def test_nothing(): pass");
    let report = lab
        .run("", &format!("cd tree; {MEND}"))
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
    lab.task("d", "", PYTHON)
        .file("private/expect.toml", "stratum = 'main'");
    lab.evalbox("run corpus --case d --dry-run")
        .exits(2)
        .says("no oracle");
}

#[test]
fn repeats_give_pass_at_k_and_runs_compare() {
    let lab = Lab::new();
    for number in 0..6 {
        lab.task(&format!("t{number}"), "", PYTHON);
    }
    let calls = model::Model::start(|call| {
        model::Reply::Error(if call < 12 { 200 } else { 404 }, String::new())
    });
    let host = format!("127.0.0.1:{}", calls.port);
    let script = format!(
        "cd tree; python3 -c 'import urllib.request as r; r.urlopen(\"http://{host}/\")' && {MEND}; true"
    );
    let figures = lab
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
    lab.evalbox("run corpus --out none --control silent")
        .exits(0);
    lab.evalbox("compare none run")
        .says("B against A: better")
        .says("solved, low end");
    lab.edit(
        "corpus/cases/t0/private/oracle/test_it.py",
        "def test_high",
        "def test_low():\n    assert limit(1) == 1\n\ndef test_high",
    );
    lab.evalbox("regrade run").exits(0).says("0 grades");
    lab.evalbox("compare none run").says("t0 (it was edited)");
}

#[test]
fn our_tasks_are_solved_by_their_references_alone() {
    let (lab, corpus) = (Lab::new(), repository("corpus").display().to_string());
    for (control, solved) in [("reference", 7), ("silent", 0)] {
        let report = Ran::of(&mut lab.command(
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
    let lab = Lab::new();
    let ours = repository("corpus/cases/lending-fee-waiver")
        .display()
        .to_string();
    Ran::of(&mut lab.command("case plant --out planted", &[&ours]))
        .exits(0)
        .says("lending-fee-waiver--control");
    lab.evalbox("oracle check planted").exits(0).says("4 sound");
    lab.evalbox("audit planted").exits(0).says("0 warnings");
    let case = lab.task("a", "", PYTHON);
    let plant = |id: &str, find: &str| {
        case.file("private/faults.toml", format!("[[faults]]\nid = '{id}'\nseverity = 'major'\nformulations = ['x']\nedits = [{{ file = '{SOURCE}', find = '{find}', replace = '11' }}]"));
        lab.evalbox("case plant corpus/cases/a --out corpus")
    };
    plant("high", "12")
        .exits(2)
        .says("faults.toml:2")
        .says("occurs nowhere");
    plant("high", "n").exits(2).says("more than once");
    plant("control", "10").exits(2).says("its id is taken");
    assert!(!lab.path("corpus/cases/a--control").exists());
    plant("high", "10").exits(0);
    plant("higher", "10").exits(0);
    lab.evalbox("oracle check corpus --stratum planted")
        .exits(0)
        .says("2 sound");
}
