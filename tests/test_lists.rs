//! `fail_to_pass` and `pass_to_pass`: only the listed tests decide, wherever an oracle runs.

use crate::support::reviews::*;
use crate::support::*;

/// Beside the test of the defect, it has one that passes and some that never could count.
const NOISY: &str = "import pytest, random
from code_under_test import limit
def test_high(): assert limit(11) == 10
def test_low(): assert limit(1) == 1
def test_never(): assert False
@pytest.mark.skip
def test_skipped(): pass
def test_no_fixture(absent): pass
@pytest.mark.parametrize('n', [random.random()])
def test_random(n): assert n < 0.5
";

/// A native oracle for [`NOISY`] with these lists, each a text of test names.
fn listing(fail_to_pass: &str, pass_to_pass: &str) -> String {
    let ids = |names: &str| {
        let names = names.split_whitespace();
        json!(Vec::from_iter(names.map(|n| format!("test_it::test_{n}"))))
    };
    format!(
        "runtime = 'process'\ntests = ['test_it.py']\nfail_to_pass = {}\npass_to_pass = {}\n",
        ids(fail_to_pass),
        ids(pass_to_pass)
    )
}

#[test]
fn unlisted_tests_are_counted_and_ignored() {
    let project = Project::new();
    project
        .case("a")
        .test(NOISY)
        .oracle(&listing("high", "low"));
    let case = &project.check("--repeat 2 --strength")["a"];
    assert_reason(case, "sound", "");
    assert_eq!(case["warnings"], json!([]));
    assert_eq!(case["strength"]["survivors"], json!([]));
    let fixed = &case["states"]["fixed"];
    assert_eq!(json!([fixed["passed"], fixed["failed"]]), json!([2, 0]));
    assert_eq!(fixed["ignored"]["skipped"], 1);
    assert!(fixed["ignored"]["failed"].as_u64().unwrap() >= 2);
}

#[test]
fn a_false_list_breaks_the_case() {
    let project = Project::new();
    let rows = [
        ("passes", "high low", "", "already-holds", "test_low"),
        ("fails", "high", "never", "does-not-hold", "test_never"),
        ("misspelt", "hihg", "", "does-not-hold", "did not report"),
        ("skipped", "high", "skipped", "does-not-hold", "was skipped"),
        ("twice", "high", "high", "invalid-case", "in both"),
        ("alone", "", "low", "already-holds", "1 test passed"),
        ("any", "", "low high", "sound", ""),
    ];
    for (id, failing, passing, ..) in rows {
        project
            .case(id)
            .test(NOISY)
            .oracle(&listing(failing, passing));
    }
    let cases = project.check("");
    for (id, _, _, code, part) in rows {
        assert_reason(&cases[id], code, part);
    }
}

#[test]
fn a_crash_or_a_hang_is_the_defect_only_if_declared() {
    let project = Project::new();
    // The script stands for the code under test, and prints TAP.
    let good = "echo 1..1; echo ok 1 - a\n";
    for (id, bad, keys) in [
        ("crash", "kill -SEGV $$\n", "fails_by = 'crash'"),
        (
            "hang",
            "sleep 60\n",
            "fails_by = 'time'\nlimits.seconds = 4",
        ),
        ("undeclared", "kill -SEGV $$\n", ""),
        ("no-tool", "no-such-runner\n", "fails_by = 'crash'"),
    ] {
        let oracle = "runtime = 'process'\ncommand = ['sh', 'a.sh']\nfail_to_pass = ['a']";
        let case = project.case(id);
        case.source("a.sh", good, bad)
            .oracle(&format!("{oracle}\n{keys}"));
    }
    let cases = project.check("");
    assert_reason(&cases["crash"], "sound", "");
    assert_reason(&cases["hang"], "sound", "");
    assert_reason(&cases["undeclared"], "wrong-reason", "signal");
    assert_reason(&cases["no-tool"], "missing-toolchain", "");
}

#[test]
fn an_agent_must_pass_both_lists_and_nothing_else() {
    let project = Project::new();
    project.task("a", "", &listing("high", "low")).test(NOISY);
    let census = project.evalbox("census corpus --json").exits(0).text();
    assert!(census.contains("sound"), "{census}");
    let skips = "echo 'import pytest\ndef limit(n): return 10 if n > 10 else pytest.skip()'";
    for (script, solved) in [
        (FIX_COMMAND.to_owned(), 1.0),
        (format!("echo 'def limit(n): return 10' > {SOURCE}"), 0.0),
        (format!("{skips} > {SOURCE}"), 0.0),
    ] {
        let report = project.run("", &format!("cd tree; {script}")).json();
        let rate = &report["strata"]["main"]["solved"]["value"];
        assert_eq!(*rate, solved, "{script}");
        project.remove_run();
    }
}

#[test]
fn lists_may_be_longer_than_other_toml_files() {
    let project = Project::new();
    let id = |n| format!("a test with a long and wordy title, whose number is {n}");
    let ids = json!(Vec::from_iter((1..=20_000).map(id)));
    let script = |result: &str| {
        let title = id(0).replace('0', "");
        format!("echo 1..20000; seq 20000 | sed 's/.*/{result} & - {title}&/'\n")
    };
    let oracle = format!("runtime = 'process'\ncommand = ['sh', 'a.sh']\nfail_to_pass = {ids}");
    project
        .case("a")
        .source("a.sh", &script("ok"), &script("not ok"))
        .oracle(&oracle)
        .append("private/expect.toml", &format!("checks = {ids}\n"));
    let case = &project.check("")["a"];
    assert_reason(case, "sound", "");
    assert_eq!(case["states"]["fixed"]["passed"], 20_000);
}
