//! `oracle check --strength`.

use crate::support::*;

const FIXED: &str = "def limit(n):\n    if n > 10:\n        return 0\n    return n\n";

#[test]
fn a_survivor_is_named_until_a_test_kills_it() {
    let project = Project::new();
    let case = project.case("a");
    case.source(SOURCE, FIXED, BAD)
        .test(&TEST.replace("== 10", "== 0"));
    let weak = project.check("--strength")["a"].take();
    assert_reason(&weak, "sound", "");
    let [survivor] = weak["strength"]["survivors"].as_array().unwrap().as_slice() else {
        panic!("{weak:#}")
    };
    assert!(
        survivor["diff"]
            .as_str()
            .unwrap()
            .contains("+    if n >= 10:"),
        "{survivor:#}"
    );
    project
        .evalbox("oracle check corpus --strength")
        .exits(0)
        .says("flip-comparison at code_under_test.py:2");
    case.append(
        "private/oracle/test_it.py",
        "def test_edge():\n    assert limit(10) == 10\n",
    );
    let strong = project.check("--strength")["a"]["strength"].take();
    assert_eq!(strong, json!({"killed": 6, "unviable": 0, "survivors": []}));
}

#[test]
fn each_hunk_of_the_fix_must_matter() {
    let project = Project::new();
    let file = |name: &str, note: &str, body: &str| {
        format!("NAME = '{name}'\n{0}# {note}\n{0}{body}", "\n".repeat(9))
    };
    project
        .case("a")
        .source(SOURCE, &file("new", "new", GOOD), &file("old", "old", BAD));
    let survivors = project.check("--strength")["a"]["strength"]["survivors"].take();
    let reverts: Vec<_> = survivors
        .as_array()
        .unwrap()
        .iter()
        .filter(|one| one["kind"] == "revert-hunk")
        .collect();
    assert_eq!(
        (reverts.len(), &reverts[0]["line"]),
        (1, &json!(1)),
        "{survivors:#}"
    );
}

#[test]
fn an_oracle_that_reads_the_text_is_caught() {
    let project = Project::new();
    let searching = |id, text| {
        project.case(id).test(&format!(
            "def test_it():\n    assert '{text}' in open('{SOURCE}').read()\n"
        ));
    };
    searching("spacing", "min(n, 10)");
    searching("comment", "min(");
    assert_reason(&project.check("")["comment"], "sound", "");
    let cases = project.check("--strength");
    assert_reason(&cases["spacing"], "reads-text", "spacing");
    assert_reason(&cases["comment"], "reads-text", "pasted into a comment");
}
