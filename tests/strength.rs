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

/// Each function has mutants that need another way of being run.
const VARIED: &str = "import functools
SCALE = 2
STATE = []

def doubled(function):
    def wrapper(n):
        return function(n) * 2
    return wrapper

@doubled
def limit(n):
    return min(n, 5)

def countdown(n):
    while n > 0:
        n -= 1
    return n

def nothing():
    return
    yield

@functools.cache
def cached():
    return [3, 4]

def shared():
    return [6, 7]

def pairs():
    yield 1
    yield 2

PAIRS = pairs()

def tidy():
    STATE.append(None)
    STATE.pop()

def unused():
    return SCALE + 1
";
const VARIED_TESTS: &str = "import pytest
from code_under_test import *
READY = []

@pytest.fixture(scope='module')
def values(): return shared()

def test_first(values): assert limit(11) and values[0] == 6 and cached()[0] == 3
def test_tidy(): tidy()
def test_countdown(): assert countdown(3) == 0 and list(nothing()) == []
def test_prepare(): READY.append(next(PAIRS))
def test_needs_the_last(): assert READY and countdown(0) <= 0
def test_last(values): assert limit(11) == 10 and values[1] == 7 and next(PAIRS) == 2
def test_cached(): assert cached()[1] == 4
def test_state(): assert not STATE
def test_late_import():
    import late
    assert late.VALUE == 1
";

#[test]
fn mutants_that_share_a_loaded_suite_end_as_they_do_alone() {
    let project = Project::new();
    let pytest = "runtime = 'python'\ncommand = 'python -m pytest test_it.py'";
    for (id, oracle) in [("plain", PYTHON), ("command", pytest)] {
        let case = project.case(id);
        case.source(SOURCE, VARIED, "")
            .oracle(&format!("{oracle}\nfails_by = 'load'"))
            .test(&format!("{VARIED_TESTS}assert limit\n"))
            .file("base/late.py", "VALUE = 1\n");
    }
    let cases = project.check("--strength");
    for id in ["plain", "command"] {
        let strength = &cases[id]["strength"];
        let survivors = strength["survivors"].as_array();
        let survivors = survivors.unwrap_or_else(|| panic!("{:#}", cases[id]));
        let lines = Vec::from_iter(survivors.iter().map(|one| one["line"].clone()));
        assert_eq!(json!(lines), json!([2, 2, 31, 41, 41]), "{strength:#}");
    }
}
