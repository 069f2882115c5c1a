//! WebAssembly against native runs: comparing them, choosing between them, and judging natively.

use crate::support::fixes::*;
use crate::support::*;

const THREAD: &str = "import threading\n\n\ndef limit(n):\n    found = []\n    \
    thread = threading.Thread(target=lambda: found.append(min(n, 10)))\n    \
    thread.start()\n    thread.join()\n    return found[0]\n";
const ONLY_IN_WASI: &str = "import sys\n\ndef test_place():\n    assert sys.platform == 'wasi'\n";
const NEEDS_PROCESS: &str =
    "import subprocess\n\ndef test_process():\n    assert subprocess.call(['true']) == 0\n";

#[test]
fn the_tests_that_differ_from_a_native_run_are_listed() {
    let project = Project::new();
    project.case("same");
    project
        .case("differs")
        .test(&format!("{TEST}{ONLY_IN_WASI}"));
    project
        .case("native")
        .oracle("runtime = 'process'\ntests = ['test_it.py']")
        .test(&format!("{TEST}{NEEDS_PROCESS}"));
    project
        .case("shell")
        .oracle("runtime = 'process'\ncommand = 'grep -q min code_under_test.py'");
    let cases = project.check("--against-native");

    assert_reason(&cases["same"], "sound", "");
    let same = &cases["same"]["against_native"];
    assert_eq!(same["agrees"], true, "{same:#}");
    assert_eq!(same["states"]["candidate"]["same"], 1);

    assert_reason(
        &cases["differs"],
        "differs-from-native",
        "test_it::test_place",
    );
    let fixed = &cases["differs"]["against_native"]["states"]["fixed"];
    assert_eq!(
        json!([fixed["tests"], fixed["same"], fixed["false_passes"]]),
        json!([2, 1, 1])
    );

    assert_reason(&cases["native"], "sound", "");
    let native = &cases["native"]["against_native"];
    assert_eq!(native["agrees"], false);
    let difference = &native["states"]["fixed"]["differences"][0];
    assert_eq!(
        json!([
            difference["test"],
            difference["native"],
            difference["webassembly"]
        ]),
        json!(["test_it::test_process", "passed", "unsupported"])
    );

    let why = cases["shell"]["against_native"]["not_compared"].to_string();
    assert!(why.contains("only the tests of Python and Node"), "{why}");

    project
        .evalbox("oracle check corpus --case differs --against-native")
        .exits(1)
        .says("fixed: 1 of 2 tests give the same result")
        .says("test_it::test_place: failed natively, passed in WebAssembly");
    project
        .evalbox("oracle check corpus --case differs")
        .exits(0);
}

#[test]
fn tests_of_node_are_compared_under_their_native_ids() {
    let project = Project::empty();
    project
        .evalbox("oracle new corpus/cases/a --lang javascript")
        .exits(0);
    let agreement = &project.check("--against-native")["a"]["against_native"];
    assert_eq!(agreement["agrees"], true, "{agreement:#}");
    assert!(agreement["states"]["fixed"]["same"].as_u64() > Some(0));
}

/// A repository whose last commit mends `limit`, and adds `test` to its tests.
fn repository_with(manifest: Option<&str>, test: &str) -> Project {
    let project = Project::empty();
    let mut files = vec![(SOURCE, BAD)];
    files.extend(manifest.map(|text| ("pyproject.toml", text)));
    project.commit("Start", &files);
    let test = format!("{TEST}{test}");
    project.commit(
        "Cap large numbers",
        &[(SOURCE, GOOD), ("test_it.py", &test)],
    );
    project
}

fn oracle_of(project: &Project, id: &str) -> toml::Value {
    let text = project.read(&format!("corpus/cases/{id}/private/expect.toml"));
    text.parse::<toml::Table>().unwrap()["oracle"].clone()
}

const MANIFEST: &str = "[project]\nname = 'limits'\nversion = '1.0'\ndependencies = ['six']\n\
    [project.optional-dependencies]\ntest = ['pytest']\n[tool.setuptools]\npy-modules = ['code_under_test']\n";
const USES_PACKAGES: &str = "import six\nfrom importlib.metadata import version\n\n\
    def test_packages():\n    assert six.PY3 and version('limits') == '1.0'\n";

#[test]
fn a_new_case_stays_native_if_a_listed_test_differs() {
    for (manifest, test, why) in [
        (
            Some(MANIFEST),
            NEEDS_PROCESS,
            "`unsupported` in WebAssembly",
        ),
        (
            None,
            ONLY_IN_WASI,
            "`failed` natively and `passed` in WebAssembly",
        ),
    ] {
        let project = repository_with(manifest, test);
        project
            .evalbox(NEW_TASK)
            .exits(0)
            .says("the tests run natively");
        let oracle = oracle_of(&project, "a");
        assert_eq!(oracle["runtime"].as_str(), Some("process"));
        assert!(
            oracle["why_native"].as_str().unwrap().contains(why),
            "{oracle}"
        );
        assert!(
            !oracle
                .to_string()
                .contains("_to_pass = [\"test_it::test_place")
        );
    }
}

#[test]
fn a_case_moves_to_webassembly_and_then_needs_no_interpreter() {
    let project = repository_with(Some(MANIFEST), USES_PACKAGES);
    project.evalbox(NEW_TASK).exits(0).says("sound a");
    assert_eq!(oracle_of(&project, "a")["runtime"].as_str(), Some("python"));
    let asked = format!("{} --native", NEW_TASK.replace("cases/a", "cases/b"));
    project.evalbox(&asked).exits(0);
    assert_eq!(
        oracle_of(&project, "b")["runtime"].as_str(),
        Some("process")
    );

    let states = project.check("--case a")["a"]["states"].clone();
    assert!(states["fixed"]["receipt"].is_string());
    let elsewhere = Project::empty();
    std::fs::rename(project.path("corpus"), elsewhere.path("moved")).unwrap();
    let mut check = elsewhere.command(
        "oracle check moved --case a --json --no-cache --offline",
        &[],
    );
    check.envs([
        ("PATH", "/nonexistent"),
        ("HOME", "/nonexistent"),
        ("USER", "other"),
        ("LC_ALL", "tr_TR.ISO-8859-9"),
        ("TZ", "Asia/Kathmandu"),
    ]);
    let again = CommandOutput::of(&mut check).exits(0).json();
    assert_eq!(again["cases"][0]["states"], states);
}

/// The grades of an agent that writes `source` as its solution, and its attempt.
fn grades_of(project: &Project, source: &str) -> Value {
    let mut run = project.command("run corpus --out run -- sh -c", &[]);
    CommandOutput::of(run.args([&format!("printf %s \"$0\" > tree/{SOURCE}"), source]));
    let details = project.evalbox("report run --case a --json").json();
    project.remove_run();
    let answer = &details["answers"][details["attempts"][0]["answer"].as_str().unwrap()];
    json!({"grades": answer["grades"], "attempt": details["attempts"][0]})
}

#[test]
fn work_that_webassembly_cannot_run_is_judged_natively() {
    let project = repository_with(Some(MANIFEST), "");
    project.evalbox(NEW_TASK).exits(0);
    assert_eq!(oracle_of(&project, "a")["runtime"].as_str(), Some("python"));
    let in_guest = "import sys\n\ndef limit(n):\n    return n if sys.maxsize > 2**32 else 10\n";
    let native = &in_guest.replace("> 2**32", "< 2**32");
    let wrong = THREAD.replace("10", "20");
    for (source, solved) in [
        (THREAD, true),
        (native, true),
        (&wrong, false),
        (in_guest, false),
    ] {
        let answer = grades_of(&project, source);
        assert_eq!(answer["grades"]["solution"]["solved"], solved, "{answer:#}");
        let reason = answer["grades"]["solution"]["reason"].to_string();
        assert!(
            reason.contains("judged natively") && !reason.contains("WASI"),
            "{reason}"
        );
    }
}

#[test]
fn with_no_native_run_such_work_is_left_ungraded() {
    let project = Project::new();
    let case = project.task("a", "", PYTHON);
    let answer = grades_of(&project, THREAD);
    assert_eq!(answer["grades"]["solution"]["solved"], true, "{answer:#}");

    case.test(&format!(
        "import sys\nassert sys.platform == 'wasi'\n{TEST}"
    ));
    let answer = grades_of(&project, THREAD);
    assert!(answer["grades"]["solution"].is_null(), "{answer:#}");
    assert!(
        answer.to_string().contains("nor natively here"),
        "{answer:#}"
    );
}
