//! `introduced`: whether a review case's defect came with its change, and the dates of cases.

use crate::support::*;

const RAISES: &str = "import pytest\nfrom code_under_test import limit\n\
    def test_it():\n    with pytest.raises(Exception):\n        CALL\n";

/// A case whose one source file has these three versions.
fn history(project: &Project, id: &str, [base, candidate, fixed]: [&str; 3], test: &str) -> Case {
    let case = project.case(id);
    case.source(SOURCE, base, candidate)
        .file("private/fix.diff", diff(SOURCE, candidate, fixed))
        .test(test);
    case
}

fn version_bump(project: &Project, id: &str) -> Case {
    let bumped = |code: &str| format!("VERSION = 2\n\n\n{code}");
    history(project, id, [BAD, &bumped(BAD), &bumped(GOOD)], TEST)
}

fn prepend(case: &Case, keys: &str) {
    let path = case.0.join("private/expect.toml");
    write(
        &path,
        format!("{keys}\n{}", std::fs::read_to_string(&path).unwrap()),
    );
}

#[track_caller]
fn assert_measures(cases: &Value, rows: &[(&str, &str, &str)]) {
    for (id, kind, evidence) in rows {
        let case = &cases[id];
        assert_reason(case, "sound", "");
        assert_eq!(case["introduced"], *kind, "{case:#}");
        let said = case["introduced_evidence"].as_str().unwrap();
        assert!(said.contains(evidence), "{case:#}");
        assert_eq!(case["warnings"] != json!([]), *kind == "no", "{case:#}");
    }
}

#[test]
fn an_older_defect_is_not_taken_for_the_changes() {
    let project = Project::new();
    version_bump(&project, "bump");
    // The failure names the version, so it differs on the base.
    let tagged = |version: u8, code: &str| format!("VERSION = {version}\n\n\n{code}");
    let test = TEST
        .replace("limit\n", "limit, VERSION\n")
        .replace("10\n", "10, VERSION\n");
    let versions = [tagged(1, BAD), tagged(2, BAD), tagged(2, GOOD)];
    history(
        &project,
        "tagged",
        versions.each_ref().map(|v| v.as_str()),
        &test,
    );
    // The test cannot even load on the base.
    let old = "def cap(size):\n    return size\n";
    history(&project, "renamed", [old, BAD, GOOD], TEST);
    // The fix also tidies a function that the change added, which the test does not need.
    let extra = |word: &str, code: &str| format!("{code}\n\n\ndef name():\n    return '{word}'\n");
    history(
        &project,
        "tidied",
        [old, &extra("a", BAD), &extra("b", GOOD)],
        TEST,
    );
    // The base gets one of three inputs right by chance.
    let three = "import pytest\nfrom code_under_test import limit\n\
        @pytest.mark.parametrize('n', [11, 12, 13])\ndef test_high(n):\n    assert limit(n) == 10\n";
    let lucky = "def limit(n):\n    return n - (n == 11)\n";
    history(&project, "lucky", [lucky, BAD, GOOD], three);
    assert_measures(
        &project.check(""),
        &[
            ("lucky", "no", "in the same way on the base"),
            ("bump", "no", "in the same way on the base"),
            ("tagged", "no", "pass on the base too"),
            ("renamed", "no", "moved or left alone"),
            ("tidied", "no", "without its edits"),
        ],
    );
}

#[test]
fn a_true_defect_is_a_regression_or_new_code() {
    let project = Project::new();
    project.case("regression");
    history(
        &project,
        "feature",
        [
            "A = 1\n",
            &format!("A = 1\n{BAD}"),
            &format!("A = 1\n{GOOD}"),
        ],
        TEST,
    );
    // The base fails too, by overflowing its stack, and the change mends that badly.
    let recursive = "def limit(n):\n    return limit(n)\n";
    let early = "def limit(n):\n    if n > 10:\n        return 9\n    return limit(n)\n";
    history(
        &project,
        "other-way",
        [recursive, early, &early.replace('9', "10")],
        TEST,
    );
    // The base raises TypeError for an option that it does not have.
    let option = "def limit(n, most=10):\n    return min(n, most)\n";
    let checked = option.replace("    r", "    assert most > 0\n    r");
    let test = RAISES.replace("CALL", "limit(1, most=0)");
    history(&project, "absent-option", [GOOD, option, &checked], &test);
    // Here the base raises for the right reason, and the change swallows the error.
    let swallows = "def limit(n):\n    try:\n        return min(n, 10)\n    except TypeError:\n        return 0\n";
    let test = RAISES
        .replace("Exception", "TypeError")
        .replace("CALL", "limit(None)");
    history(&project, "swallowed", [GOOD, swallows, GOOD], &test);
    // The change brings its own test, which must be carried to the base.
    let added = format!(
        "--- /dev/null\n+++ b/test_it.py\n{}",
        diff("x", "", TEST).split_once("+++ b/x\n").unwrap().1
    );
    project
        .case("own-test")
        .remove("private/oracle/test_it.py")
        .append("change.diff", &added);
    assert_measures(
        &project.check(""),
        &[
            ("regression", "regression", "test_high passed on the base"),
            ("feature", "new-code", SOURCE),
            ("other-way", "new-code", SOURCE),
            ("absent-option", "new-code", "expecting an error"),
            ("swallowed", "regression", "passed on the base"),
            ("own-test", "regression", "passed on the base"),
        ],
    );
}

#[test]
fn a_false_declaration_breaks_the_case() {
    let project = Project::new();
    let rows = [
        ("a", true, "regression", "not-introduced"),
        ("b", true, "new-code", "not-introduced"),
        ("c", true, "no", "not-introduced"),
        ("d", true, "unmet-goal", "sound"),
        ("e", false, "regression", "sound"),
        ("f", false, "new-code", "not-introduced"),
        ("g", false, "unmet-goal", "not-introduced"),
    ];
    for (id, is_older, kind, _) in rows {
        let case = if is_older {
            version_bump(&project, id)
        } else {
            project.case(id)
        };
        prepend(&case, &format!("introduced = '{kind}'"));
    }
    prepend(
        project.case("clean").clean(BAD, GOOD),
        "introduced = 'regression'",
    );
    let cases = project.check("");
    for (id, _, _, code) in rows {
        assert_reason(&cases[id], code, "");
    }
    assert_reason(
        &cases["clean"],
        "invalid-case",
        "only a `changes_required` case",
    );
    let census = project.evalbox("census corpus --kind review --case a --case e --json");
    let rows = &census.exits(1).json()["tasks"];
    let cells = [0, 1].map(|at| json!([rows[at]["status"], rows[at]["introduced"]]));
    assert_eq!(
        json!(cells),
        json!([["broken", "no"], ["sound", "regression"]])
    );
}

#[test]
fn case_new_writes_the_kind_and_refuses_an_older_defect() {
    let project = Project::empty();
    let bumped = format!("VERSION = 2\n\n\n{BAD}");
    for (folder, code) in [
        ("good", GOOD),
        ("bad", BAD),
        ("bumped", &bumped),
        ("fix", GOOD),
    ] {
        write(project.path(folder).join(SOURCE), code);
    }
    write(project.path("fix/test_it.py"), TEST);
    let new = |id: &str, flags: &str| {
        project.evalbox(&format!(
            "case new c/cases/{id} --fix fix --goal Tidy --cause uncapped {flags}"
        ))
    };
    new("a", "--base good --change bad").exits(0);
    new("b", "--base bad --change bumped")
        .exits(2)
        .says("not-introduced")
        .says("--unmet-goal");
    assert!(!project.path("c/cases/b").exists());
    new("b", "--base bad --change bumped --unmet-goal").exits(0);
    for (id, kind) in [("a", "regression"), ("b", "unmet-goal")] {
        let expect = project.read(&format!("c/cases/{id}/private/expect.toml"));
        assert!(
            expect.contains(&format!("introduced = \"{kind}\"")),
            "{expect}"
        );
    }
}

fn limitation(report: &Value, code: &str) -> String {
    let mut all = report["limitations"].as_array().unwrap().iter();
    let found = all.find(|limitation| limitation["code"] == code);
    found.map_or(String::new(), |found| found["message"].to_string())
}

#[test]
fn reports_say_what_history_cannot_show() {
    let project = Project::new();
    project.edit("corpus/corpus.toml", "synthetic", "repository-history");
    version_bump(&project, "older");
    prepend(
        &project.case("open"),
        "open_ended = true\nintroduced = 'regression'",
    );
    project.case("tidy").clean(BAD, GOOD);
    project
        .evalbox("oracle check corpus")
        .exits(0)
        .says("warning");
    let report = project.run("", &format!("echo '{CLEAN}'")).json();
    for (code, id) in [
        ("not-introduced", "older"),
        ("open-ended", "open"),
        ("no-known-defect", "tidy"),
    ] {
        assert!(
            limitation(&report, code).ends_with(&format!(": {id}.\"")),
            "{report:#}"
        );
    }
    let cases = &report["strata"]["main"]["by_case"];
    assert_eq!(
        json!([cases["older"]["introduced"], cases["open"]["introduced"]]),
        json!(["no", "regression"])
    );
}

#[test]
fn a_report_can_be_limited_to_newer_cases() {
    let project = Project::new();
    for (id, dates) in [
        ("new", "change = 2031-06-02\nfix = '2031-07-01'"),
        ("on-the-day", "change = 2031-06-01\nfix = 2031-07-01"),
        ("undated", ""),
    ] {
        project
            .case(id)
            .append("private/expect.toml", &format!("[dates]\n{dates}\n"));
    }
    project
        .run("", &format!("cat >&2; grep -r 2031 . >&2; echo '{CLEAN}'"))
        .exits(0);
    assert!(!project.outputs("stderr").concat().contains("2031-0"));
    let report = project
        .evalbox("report run --newer-than 2031-06-01 --json")
        .exits(0)
        .json();
    assert_eq!(report["strata"]["main"]["cases"], 1);
    assert_eq!(report["attempts"]["planned"], 1);
    assert!(limitation(&report, "newer-than").contains("1 older case and 1 with no date"));
    for format in ["csv", "html"] {
        let output = project.evalbox(&format!(
            "report run --newer-than 2031-06-01 --format {format}"
        ));
        assert!(!output.exits(0).text().contains("on-the-day"));
    }
    project
        .evalbox("report run --newer-than 2032-01-01")
        .exits(2)
        .says("the newest is of 2031-06-02");
    project
        .evalbox("report run --newer-than soon")
        .exits(2)
        .says("not a date");
}
