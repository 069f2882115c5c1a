use super::*;

fn names(format: LogFormat, log: &str) -> String {
    let statuses = rules::read(format, log).into_iter();
    Vec::from_iter(statuses.map(|(name, status)| format!("{name}={status:?}"))).join("; ")
}

#[test]
fn each_rule_names_tests_as_the_official_lists_do() {
    use LogFormat::*;
    let summary =
        "PASSED t.py::a[x y]\r\nFAILED t.py::b - no\nSKIPPED [2] t.py:3: why\nXPASS t.py::c";
    for (format, log, expected) in [
        (Pytest, summary, "t.py::a[x=Passed; t.py::b=Failed"),
        (Pytest2, summary, "t.py::a[x y]=Passed; t.py::b=Failed"),
        (Pytest, "PASSED a\nERROR a\nXFAIL b", "a=Error; b=Xfail"),
        (
            Pytest2,
            "\x1b[32mPASSED\x1b[0m a\nb c SKIPPED",
            "a=Passed; b c=Skipped",
        ),
        (Matplotlib, "PASSED a[MouseButton.LEFT]", "a[1]=Passed"),
        (
            PytestOptions,
            "PASSED a[/x/y.py]\nPASSED b[//x/y]",
            "a[/y.py]=Passed; b[//x/y]=Passed",
        ),
        (
            Seaborn,
            "a PASSED [ 5%]\nFAILED b - no\nERROR c",
            "a=Passed; b=Failed",
        ),
        (
            Sympy,
            " test_a ok\ntest_b F\ntest_c f\ntest_d ok  [OK]",
            "test_a=Passed; test_b=Failed",
        ),
        (Sympy, "___ a/t.py:test_b ___", "a/t.py:test_b=Failed"),
        (Django, "test_a (m.C)\nIt adds. ... ok", "It adds.=Passed"),
        (
            Django,
            "test_a (m.C) ... noise\nmore\nok",
            "test_a (m.C)=Passed",
        ),
        (
            Django,
            "test_a (m.C) ... skipped 'why'",
            "test_a (m.C)=Skipped",
        ),
        (
            Django,
            "test_a (m.C) ... FAIL\nFAIL: test_a (m.C)",
            "test_a=Failed; test_a (m.C)=Failed",
        ),
        (
            Django,
            "a ... Testing against Django installed in x\nb ... c\n0 silenced).\nok",
            "a=Passed; b=Passed",
        ),
    ] {
        assert_eq!(names(format, log), expected, "{log}");
    }
}

#[test]
fn a_trial_holds_exactly_if_the_official_verdict_is_resolved() {
    let spec = OracleSpec {
        fail_to_pass: vec!["new[a".into()],
        pass_to_pass: vec!["old".into()],
        ..OracleSpec::default()
    };
    let both = "PASSED new[a b]\nPASSED old";
    // The log, the exit status, what the witness saw, and the unconfirmed tests if it is resolved.
    for (log, status, seen, expected) in [
        (both, 0, both, Some("")),
        (both, 0, "PASSED old", Some("new[a")),
        (both, 1, both, None),
        ("XFAIL new[a b]\nSKIPPED old", 0, "", Some("new[a old")),
        ("SKIPPED new[a b]\nPASSED old", 0, both, None),
        (
            "PASSED new[a b]\nFAILED new[a c]\nPASSED old",
            1,
            both,
            None,
        ),
        (
            "PASSED new[a b]\nPASSED old\nFAILED other",
            1,
            both,
            Some(""),
        ),
        ("PASSED new[a b]", 0, both, None),
        ("", 0, "", None),
    ] {
        let trial = read(LogFormat::Pytest2, &spec, log, status, seen);
        let listed = trial.checks.iter().take(2);
        let passed = listed.filter(|check| check.status == CheckStatus::Passed);
        let unconfirmed = Vec::from_iter(trial.unconfirmed.clone()).join(" ");
        let found = (passed.count() == 2).then_some(unconfirmed);
        assert_eq!(found.as_deref(), expected, "{log}");
    }
}
