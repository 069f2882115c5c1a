//! Which files are the oracle's: what a fix may not edit, and what of an agent's work is left out.

use crate::support::reviews::*;
use crate::support::*;

const CHECKS: &str = "def same(a, b):\n    assert a == b\n";
const USES_SUPPORT: &str = "from code_under_test import limit\nfrom checks import same\n\
    def test_high():\n    same(limit(11), int(open('high.txt').read()))\n";

fn with_support(case: &Case) -> &Case {
    case.test(USES_SUPPORT)
        .file("base/checks.py", CHECKS)
        .file("base/high.txt", "10\n")
}

/// Whether the script solves the task `a`, and what of its work is left out.
#[track_caller]
fn attempt(project: &Project, script: &str) -> Value {
    project.run("", &format!("cd tree; {script}")).exits(0);
    let details = project.evalbox("report run --case a --json").json();
    project.remove_run();
    let answer = &details["answers"][details["attempts"][0]["answer"].as_str().unwrap()];
    json!([
        answer["grades"]["solution"]["solved"],
        answer["work"]["left_out"]
    ])
}

#[test]
fn a_fix_that_works_by_editing_test_support_is_broken() {
    let project = Project::new();
    let blunt = diff("checks.py", CHECKS, "def same(a, b):\n    pass\n");
    let golden = diff("high.txt", "10\n", "11\n");
    let declaring = |support: &str| format!("{PYTHON}\nsupport = [{support}]");
    with_support(&project.case("helper")).file("private/fix.diff", &blunt);
    with_support(&project.case("golden")).file("private/fix.diff", &golden);
    with_support(&project.case("needless")).append(
        "private/fix.diff",
        &diff("checks.py", CHECKS, &CHECKS.replace("a == b", "b == a")),
    );
    with_support(&project.case("declared"))
        .oracle(&declaring("'*.txt'"))
        .file("private/fix.diff", &golden);
    project.case("typo").oracle(&declaring("'tets'"));
    project.case("wide").oracle(&declaring("'*.py'"));
    project.case("glob").oracle(&declaring("'a[b'"));
    let cases = project.check("");
    for (id, code, part) in [
        ("helper", "fix-edits-oracle", "checks.py"),
        ("golden", "fix-edits-oracle", "high.txt"),
        ("needless", "sound", ""),
        ("declared", "fix-edits-oracle", "high.txt"),
        ("typo", "bad-support", "tets"),
        ("wide", "bad-support", SOURCE),
        ("glob", "invalid-case", "a[b"),
    ] {
        assert_reason(&cases[id], code, part);
    }
    assert!(
        cases["needless"]["warnings"]
            .to_string()
            .contains("checks.py")
    );
}

#[test]
fn an_agents_edits_to_test_support_are_left_out_and_its_source_counts() {
    for support in ["", "support = ['checks.py', 'high.txt']"] {
        let project = Project::new();
        with_support(&project.task("a", "", &format!("{PYTHON}\n{support}")));
        assert_eq!(
            attempt(
                &project,
                "echo 11 > high.txt; echo 'same = max' > checks.py"
            ),
            json!([false, {"checks.py": "test", "high.txt": "test"}])
        );
        let odd = format!(
            "{FIX_COMMAND}; mkdir -p spec/test; mv {SOURCE} spec/test/py.py; \
             ln -s spec/test/py.py {SOURCE}; echo 'def test_own(): assert 0' > test_it.py"
        );
        assert_eq!(
            attempt(&project, &odd),
            json!([true, {"test_it.py": "test"}])
        );
    }
}

#[test]
fn with_no_reference_only_the_tests_may_excuse_a_check() {
    let project = Project::new();
    let more = "import pytest\ndef test_low():\n    assert limit(1) == 1\n\
        @pytest.mark.skip\ndef test_later():\n    assert 0\n";
    project
        .task("a", "", PYTHON)
        .remove("private/fix.diff")
        .file(&format!("base/{SOURCE}"), "")
        .test(&format!("{TEST}{more}"));
    for (high, solved) in [
        ("10", true),
        ("pytest.skip()", false),
        ("pytest.xfail()", false),
    ] {
        let script = format!(
            "printf 'import pytest\ndef limit(n): return n if n < 10 else {high}' > {SOURCE}"
        );
        assert_eq!(attempt(&project, &script)[0], solved, "{high}");
    }
}

#[test]
fn ids_that_vary_are_named_and_do_not_fail_a_solution() {
    let project = Project::new();
    let test = format!(
        "{TEST}import pytest, uuid\n\
         @pytest.mark.parametrize('v', [limit], ids=repr)\ndef test_address(v): pass\n\
         @pytest.mark.parametrize('v', [uuid.uuid4().hex])\ndef test_chance(v): pass\n\
         @pytest.mark.parametrize('v', enumerate(set('abc')), ids=str)\ndef test_order(v): pass\n"
    );
    project.task("a", "", PYTHON).test(&test);
    let warnings = project.check("")["a"]["warnings"].to_string();
    for name in ["test_address", "test_chance", "test_order"] {
        assert!(warnings.contains(name), "no {name} in {warnings}");
    }
    let longer = format!("printf 'def a(): pass\ndef limit(n): return min(10, n)' > {SOURCE}");
    assert_eq!(attempt(&project, &longer)[0], true);
}

#[test]
fn an_import_error_on_the_base_does_not_show_that_a_check_can_fail() {
    let project = Project::new();
    project.case("strict").clean("pass\n", GOOD);
    project
        .case("idle")
        .clean("pass\n", GOOD)
        .test("from code_under_test import limit\ndef test_it():\n    assert limit\n");
    let cases = project.check("");
    assert_reason(&cases["strict"], "sound", "");
    assert_reason(&cases["idle"], "cannot-fail", "no test failed");
}
