//! Each way in which a case can be broken has its own reason code, which is listed first.

use crate::support::*;

const IMPORT: &str = "from code_under_test import limit\n";

#[test]
fn faults_in_the_diffs_and_overlay() {
    let project = Project::new();
    project.case("sound");
    project
        .case("stale")
        .file("private/fix.diff", diff(SOURCE, "other\n", GOOD));
    project
        .case("edits")
        .file("base/test_it.py", TEST)
        .append("private/fix.diff", &diff("test_it.py", TEST, IMPORT));
    let settings = |option: &str| format!("[tool.pytest.ini_options]\n{option}\n");
    let deselect = diff(
        "pyproject.toml",
        &settings(""),
        &settings("addopts = '-k x'"),
    );
    project
        .case("configures")
        .file("base/pyproject.toml", settings(""))
        .append("private/fix.diff", &deselect);
    let version = diff(
        "pyproject.toml",
        "[project]\nversion = '1'\n",
        "[project]\nversion = '2'\n",
    );
    project
        .case("bumps")
        .file("base/pyproject.toml", "[project]\nversion = '1'\n")
        .append("private/fix.diff", &version);
    project
        .case("hides")
        .file(&format!("private/oracle/{SOURCE}"), BAD);
    project.case("unfixed").remove("private/fix.diff");
    project.case("none").file(
        "private/expect.toml",
        "stratum = 'main'\nverdict = 'changes_required'\n",
    );
    let cases = project.check("");
    assert_reason(&cases["sound"], "sound", "");
    assert_reason(&cases["stale"], "bad-patch", "fix.diff:4: does not apply");
    assert_reason(&cases["edits"], "fix-edits-oracle", "test_it.py");
    assert_reason(&cases["configures"], "fix-edits-oracle", "pyproject.toml");
    assert_reason(&cases["bumps"], "sound", "");
    assert_reason(&cases["hides"], "overlay-hides-change", SOURCE);
    assert_reason(&cases["unfixed"], "no-fix", "");
    assert_reason(&cases["none"], "no-oracle", "");
    project
        .evalbox("oracle check corpus --case sound --case none")
        .exits(0);
    project
        .evalbox("oracle check corpus --case stale")
        .exits(1)
        .says("hint:");
}

#[test]
fn faults_in_what_the_checks_show() {
    let project = Project::new();
    let with = |id, more: &str| {
        project
            .case(id)
            .test(&format!("import pytest\n{TEST}\n{more}\n"));
    };
    with("never", "def test_no():\n    assert limit(1) == 2");
    with("skips", "@pytest.mark.skip\ndef test_no(): pass");
    with(
        "differs",
        "@pytest.mark.parametrize('n', [limit(11)])\ndef test_n(n): pass",
    );
    with(
        "fixture",
        "@pytest.fixture\ndef f():\n    assert limit(11) == 10\ndef test_f(f): pass",
    );
    with(
        "quits",
        "def test_quit():\n    pytest.exit('enough', 0)\ndef test_after(): pass",
    );
    project
        .case("unloadable")
        .source(SOURCE, GOOD, "def limit(n:\n");
    project
        .case("declared")
        .source(SOURCE, GOOD, "def limit(n:\n")
        .oracle(&format!("{PYTHON}\nfails_by = 'load'"));
    let looping = format!("{PYTHON}\nfails_by = 'fuel'\nlimits.fuel = 2_000_000_000");
    project
        .case("loops")
        .source(SOURCE, GOOD, "def limit(n):\n    while True: pass\n")
        .oracle(&looping);
    project.case("empty").test(IMPORT);
    project.case("weak").test(&TEST.replace("11", "10"));
    project.case("copy").clean(BAD, GOOD).test(&format!(
        "{GOOD}def test_it():\n    assert limit(11) == 10\n"
    ));
    project
        .case("vacuous")
        .clean(BAD, GOOD)
        .test(&format!("{IMPORT}def test_it():\n    assert limit\n"));
    project
        .case("refactor")
        .clean("def limit(n):\n    return n if n < 10 else 10\n", GOOD);
    project
        .case("no-compiler")
        .oracle("runtime = 'wasm'\nbuild = ['no-such-compiler']");
    project
        .case("no-grant")
        .oracle("runtime = 'process'\ncommand = 'true'\ntoolchain = 'zig'");
    let cases = project.check("");
    for (id, code, part) in [
        ("never", "does-not-hold", "test_it.py::test_no failed"),
        ("skips", "skipped-checks", "test_no"),
        ("differs", "checks-differ", "test_n[11]"),
        ("fixture", "wrong-reason", "in setup"),
        ("quits", "does-not-hold", "test_quit"),
        ("unloadable", "wrong-reason", "SyntaxError"),
        ("declared", "sound", ""),
        ("loops", "sound", ""),
        ("empty", "no-checks", ""),
        ("weak", "already-holds", ""),
        ("copy", "not-exercised", SOURCE),
        ("vacuous", "cannot-fail", "mutants"),
        ("refactor", "sound", ""),
        ("no-compiler", "missing-toolchain", "no-such-compiler"),
        ("no-grant", "missing-toolchain", "[toolchains.zig]"),
    ] {
        assert_reason(&cases[id], code, part);
        assert!(
            cases[id]["reasons"].as_array().unwrap().len() <= 1,
            "{:#}",
            cases[id]
        );
    }
    project
        .evalbox("oracle check corpus --case no-grant --allow-missing-toolchains")
        .exits(0)
        .says("missing-toolchain");
}

#[test]
fn what_wasi_lacks_is_never_a_defect() {
    let project = Project::new();
    let uses = [
        ("subprocess", "import subprocess; subprocess.run(['true'])"),
        ("thread", "import threading; threading.Thread().start()"),
        (
            "asyncio",
            "import asyncio; asyncio.run(asyncio.to_thread(int))",
        ),
        ("ssl", "import ssl"),
        ("socket", "import socket; socket.socket()"),
        (
            "caught",
            "import subprocess\n    try: subprocess.run(['true'])\n    except OSError: return n",
        ),
    ];
    // Only the candidate uses the feature, so each case would look sound if evalbox missed the use.
    for (id, code) in uses {
        project.case(id).source(
            SOURCE,
            GOOD,
            &format!("def limit(n):\n    {code}\n    return 10\n"),
        );
    }
    let at_import =
        "import subprocess\ntry: ran = subprocess.run(['true'])\nexcept OSError: ran = None\n";
    project
        .case("at-import")
        .test(&format!("{at_import}{TEST}    assert ran\n"));
    for (_, case) in project.check("").as_object().unwrap() {
        assert_reason(case, "unsupported", "`process`");
    }
    Case(project.path("corpus/cases/at-import")).oracle(&PYTHON.replace("python", "process"));
    assert_reason(&project.check("--case at-import")["at-import"], "sound", "");
}

#[test]
fn a_root_cause_must_own_its_checks() {
    let project = Project::new();
    let tests = format!(
        "{TEST}def test_higher():\n    assert limit(99) == 10\ndef test_low():\n    assert limit(1) == 1\n"
    );
    let naming = |id, keys: &str| {
        let case = project.case(id);
        case.test(&tests).append("private/expect.toml", keys);
        case
    };
    naming(
        "all",
        "checks = ['test_high', 'test_higher']\nfix = 'fix.diff'",
    );
    naming("some", "checks = ['test_high']");
    naming(
        "passing",
        "checks = ['test_high', 'test_higher', 'test_low']",
    );
    let half = diff(
        SOURCE,
        BAD,
        "def limit(n):\n    return 10 if n == 11 else n\n",
    );
    naming(
        "half",
        "checks = ['test_high', 'test_higher']\nfix = 'half.diff'",
    )
    .file("private/half.diff", half);
    let cases = project.check("");
    assert_reason(&cases["all"], "sound", "");
    assert_reason(
        &cases["some"],
        "wrong-reason",
        "no root cause names test_it.py::test_higher",
    );
    assert_reason(
        &cases["passing"],
        "wrong-reason",
        "test_low, which did not fail",
    );
    assert_reason(
        &cases["half"],
        "does-not-hold",
        "alone does not make test_higher pass",
    );
}

#[test]
fn claims_are_run_on_what_the_reviewer_sees() {
    let project = Project::new();
    let claiming = |id, claim: &str| {
        let case = project.case(id);
        case.file(
            "base/test_public.py",
            format!("{IMPORT}def test_low():\n    assert limit(1) == 1\n"),
        );
        case.append("case.toml", &format!("[[validation]]\n{claim}\n"));
    };
    claiming("true", "command = 'pytest -q'\nresult = '1 passed'");
    claiming("native", "command = 'pytest -k low'\nresult = '1 passed'");
    claiming("count", "command = 'pytest'\nresult = '2 passed'");
    claiming("result", "command = 'grep min code_under_test.py'");
    claiming("failed", "command = 'true'\nstatus = 'failed'");
    let cases = project.check("");
    assert_reason(&cases["true"], "sound", "");
    assert_reason(&cases["native"], "sound", "");
    assert_reason(
        &cases["count"],
        "false-claim",
        "gave 2 passed, but it gives 1",
    );
    assert_reason(&cases["result"], "false-claim", "passed, but");
    assert_reason(&cases["failed"], "false-claim", "but it passes");
}

#[test]
fn repeats_find_an_unstable_oracle() {
    let project = Project::new();
    let chance = format!(
        "import pytest, random\n{TEST}@pytest.mark.xfail\ndef test_coin():\n    assert random.random() < 0.5\n"
    );
    project.case("steady");
    project.case("wasm").test(&chance);
    project
        .case("native")
        .test(&chance)
        .oracle(&PYTHON.replace("python", "process"));
    assert_reason(&project.check("--case wasm")["wasm"], "sound", "");
    let cases = project.check("--repeat 10");
    assert_reason(&cases["steady"], "sound", "");
    assert_reason(&cases["wasm"], "unstable", "test_coin");
    assert_reason(&cases["native"], "unstable", "test_coin");
}

#[test]
fn the_tree_is_checked_and_never_a_copy() {
    let project = Project::new();
    let importing = |module| TEST.replace("code_under_test", module);
    project
        .case("stdlib")
        .source("calendar.py", GOOD, BAD)
        .test(&importing("calendar"));
    let late = format!(
        "import sys\nsys.path.insert(0, 'lib')\n{}",
        importing("packaging")
    );
    project
        .case("pytests")
        .source("lib/packaging/__init__.py", GOOD, BAD)
        .test(&late);
    project
        .case("unrelated")
        .file("base/docs/json.py", "raise SystemExit")
        .test(&format!("import json.decoder\n{TEST}"));
    let with_six = format!("{PYTHON}\nrequirements = ['six==1.16.0']");
    project
        .case("needs")
        .oracle(&with_six)
        .test(&format!("import six\n{TEST}"));
    project
        .case("supplied")
        .source("six.py", GOOD, BAD)
        .oracle(&with_six)
        .test(&importing("six"));
    project.case("plugins").file(
        "base/pytest.ini",
        "[pytest]\naddopts = -x --cov docs --junitxml=r.xml -n auto\n",
    );
    let cases = project.check("");
    for id in ["stdlib", "pytests", "unrelated", "needs", "plugins"] {
        assert_reason(&cases[id], "sound", "");
    }
    assert_reason(
        &cases["supplied"],
        "not-exercised",
        "`requirements` supplies",
    );
}
