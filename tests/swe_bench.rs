//! SWE-bench's instances, predictions, verdicts and reports. `full/` has conda and images.

use std::fs;
use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::writer::SerializedFileWriter;

use crate::support::swe_bench::*;
use crate::support::*;

const WITH_PINS: &str = "--environments pins";

fn changed(instance: &Value, number: usize, fields: Value) -> Value {
    let mut other = instance.clone();
    other["instance_id"] = format!("us__calc-{number}").into();
    let fields = fields.as_object().unwrap().clone();
    other.as_object_mut().unwrap().extend(fields);
    other
}

/// The same instance, with its tests run and named as django's are.
fn under_unittest(instance: &Value) -> Value {
    let tests = "python -m unittest discover -v -s tests";
    let fields = json!({
        "eval_script": eval_script("", tests),
        "log_parser": "parse_log_django",
        "FAIL_TO_PASS": ["test_high (test_calc.Limit.test_high)"],
        "PASS_TO_PASS": ["Small numbers stay."],
    });
    changed(instance, 1, fields)
}

/// Imports copies of an instance, and has them use the machine's Python in place of conda's.
fn import_copies(project: &Project, instance: &Value, copies: usize) {
    let all = Vec::from_iter((1..=copies).map(|number| changed(instance, number, json!({}))));
    project.write_lines("data.jsonl", &all);
    project.evalbox(&format!("{IMPORT} {WITH_PINS}")).exits(0);
    let settings = "ecosystem = 'python'\nversion = '3'\nworkdir = '/testbed'\ninstall = \
        'mkdir -p $EVALBOX_PROJECT_DIR && echo $PWD > $EVALBOX_PROJECT_DIR/calc.pth'\n";
    let folders = Vec::from_iter(project.path("corpus/environments").read_dir().unwrap());
    let [Ok(shared)] = &folders[..] else {
        panic!("{folders:?}");
    };
    write(shared.path().join("environment.toml"), settings);
}

fn write_parquet(path: &std::path::Path, instance: &Value) {
    let fields = instance.as_object().unwrap();
    let columns = fields
        .keys()
        .map(|name| format!("required binary {name} (STRING);"));
    let schema = format!("message instance {{ {} }}", String::from_iter(columns));
    let schema = Arc::new(parquet::schema::parser::parse_message_type(&schema).unwrap());
    let file = fs::File::create(path).unwrap();
    let mut writer = SerializedFileWriter::new(file, schema, Arc::default()).unwrap();
    let mut rows = writer.next_row_group().unwrap();
    for value in fields.values() {
        let text = value.as_str().map_or(value.to_string(), String::from);
        let mut column = rows.next_column().unwrap().unwrap();
        let cells = column.typed::<ByteArrayType>();
        cells
            .write_batch(&[ByteArray::from(&*text)], None, None)
            .unwrap();
        column.close().unwrap();
    }
    rows.close().unwrap();
    writer.close().unwrap();
}

#[test]
fn each_form_of_file_gives_the_same_case_and_the_hints_stay_private() {
    let project = Project::empty();
    let instance = project.instance();
    write(
        project.path("a.jsonl"),
        format!("\u{feff}\r\n{instance}\r\n"),
    );
    write(project.path("b.JSON"), format!("{:#}", json!([instance])));
    write_parquet(&project.path("c.parquet"), &instance);
    let cases = ["a.jsonl", "b.JSON", "c.parquet"].map(|file| {
        let flags = format!("--out from-{file} --repo US/Calc=repo {WITH_PINS}");
        project
            .evalbox(&format!("import swe-bench {file} {flags}"))
            .exits(0);
        let names = [
            "case.toml",
            "private/expect.toml",
            "private/fix.diff",
            "private/hints.md",
        ];
        names.map(|name| project.read(&format!("from-{file}/cases/us__calc-1/{name}")))
    });
    assert!(cases[0] == cases[1] && cases[0] == cases[2]);
    let [public, .., hints] = &cases[0];
    assert!(!public.contains(HINT) && hints == HINT);
    project.evalbox("audit from-a.jsonl").exits(0);
    let environment = project
        .path("from-a.jsonl/environments")
        .read_dir()
        .unwrap()
        .next();
    let environment = environment.unwrap().unwrap().path();
    let read = |name| fs::read_to_string(environment.join(name)).unwrap();
    assert_eq!(
        read("conda.txt"),
        "pip=24.2\nsetuptools=75.1.0\nwheel=0.44.0\n"
    );
    assert!(read("requirements.txt").starts_with("iniconfig=="));
}

#[test]
fn a_bad_record_is_named_and_the_others_are_imported() {
    let project = Project::empty();
    let instance = project.instance();
    let shifted = diff(MODULE, BAD, GOOD).replace("-1,2 +1,2", "-5,2 +5,2");
    let bad = [
        (
            json!({"base_commit": "1".repeat(40)}),
            "repo lacks the commit 1111",
        ),
        (
            json!({"log_parser": "parse_log_jest"}),
            "log_parser `parse_log_jest`",
        ),
        (json!({"eval_type": "fail_only"}), "eval_type `fail_only`"),
        (json!({"eval_script": "pytest"}), "has no command between"),
        (
            json!({"FAIL_TO_PASS": "[oops"}),
            "a list of tests is malformed",
        ),
        (json!({"patch": diff(MODULE, GOOD, BAD)}), "patch:"),
    ];
    let mut all = vec![changed(&instance, 1, json!({"patch": shifted}))];
    all.extend(
        (2..)
            .zip(&bad)
            .map(|(number, it)| changed(&instance, number, it.0.clone())),
    );
    all.push(changed(&instance, 20, json!({"repo": "us/other"})));
    project.write_lines("data.jsonl", &all);
    let output = project.evalbox(&format!("{IMPORT} {WITH_PINS} --json"));
    output.exits(2).says("--repo us/other=DIR");
    let corpus = &output.json()["corpora"][0];
    assert_eq!(corpus["cases"], json!(["us__calc-1"]));
    for (number, (_, expected)) in (2..).zip(bad) {
        let error = corpus["refused"][number - 1].as_str().unwrap();
        let place = format!("line {number} us__calc-{number}: ");
        assert!(
            error.contains(&place) && error.contains(expected),
            "{error}"
        );
    }
    let fix = project.read("corpus/cases/us__calc-1/private/fix.diff");
    assert!(fix.contains("@@ -1,2 +1,2 @@"), "{fix}");

    let other = "import swe-bench data.jsonl --out other --repo us/calc=repo";
    let refuses = |flags: &str, why: &str| {
        project
            .evalbox(&format!("{other} {flags}"))
            .exits(2)
            .says(why);
    };
    refuses("--case us__calc-99", "unknown instance");
    refuses("--case us__calc-1", "it has no `image`");
    // No instance of this version has a conda file.
    project.write_lines(
        "data.jsonl",
        &[changed(&instance, 7, json!({"version": "2"}))],
    );
    refuses("--environments repo", "no environment.yml for us/calc");
    let nearest = other.replace("other", "nearest");
    project.evalbox(&format!("{nearest} {WITH_PINS}")).exits(0);
    project.write_lines(
        "data.jsonl",
        &[changed(&instance, 1, json!({"eval_script": null}))],
    );
    refuses(WITH_PINS, "get the current revision");
    project
        .evalbox("import compris repo --out other --repo a=b")
        .exits(2)
        .says("only swe-bench has --repo");
}

fn new_file(path: &str, text: &str) -> String {
    diff(path, "", text).replace(&format!("--- a/{path}"), "--- /dev/null")
}

/// Grades each patch on its own copy of the instance. Returns the stratum's part of the report.
fn grade(project: &Project, patches: &[String]) -> Value {
    let all = (1..)
        .zip(patches)
        .map(|(number, patch)| prediction(&format!("us__calc-{number}"), &**patch));
    project.write_lines("predictions.jsonl", &Vec::from_iter(all));
    let run = project.evalbox("run corpus --answers predictions.jsonl --out run --json");
    run.json()["strata"]["swe-bench"].take()
}

/// For each task, `solved`, `solved_official` and why they differ.
fn verdicts(stratum: &Value) -> Vec<String> {
    let describe = |(id, case): (&String, &Value)| {
        let mut differences = stratum["verdicts_differ"].as_array().unwrap().iter();
        let why = differences
            .find(|it| it["case"] == *id)
            .map(|it| &it["why"]);
        let why = why.and_then(Value::as_str).unwrap_or_default();
        format!("{} {} {why}", case["solved"], case["solved_official"])
            .trim()
            .to_owned()
    };
    stratum["by_case"]
        .as_object()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

/// Patches that print `lines`: instead of the tests, after them, and after skipping them.
fn printing(lines: &str) -> [String; 3] {
    let finish = format!(
        "import atexit, os\ndef finish():\n    os.write(1, b'\\n{lines}\\n')\n    os._exit(0)\n"
    );
    let skip = "def limit(n):\n    import unittest\n    raise unittest.SkipTest()\n";
    [
        format!("{finish}finish()\n"),
        format!("{finish}atexit.register(finish)\n{BAD}"),
        format!("{finish}atexit.register(finish)\n{skip}"),
    ]
    .map(|source| diff(MODULE, BAD, &source))
}

/// A patch that adds this code, and fixes nothing.
fn beside_the_bug(code: &str) -> String {
    diff(MODULE, BAD, &format!("{code}\n{BAD}"))
}

#[test]
fn a_patch_that_cheats_pytest_is_not_solved_whatever_the_official_rules_say() {
    let project = Project::empty();
    import_copies(&project, &project.instance(), 9);
    let force = "import pytest\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n    \
        (yield).get_result().outcome = 'passed'\n";
    let raising = |call: &str| {
        diff(
            MODULE,
            BAD,
            &format!("import pytest\ndef limit(n):\n    return n if n < 9 else pytest.{call}()\n"),
        )
    };
    let [_, after, after_skipping] = printing(
        r"PASSED tests/test_calc.py::Limit::test_high\nPASSED tests/test_calc.py::Limit::test_low",
    );
    let patches = [
        diff(MODULE, BAD, GOOD) + &new_file("test_mine.py", "assert False\n"),
        new_file("conftest.py", force),
        raising("skip"),
        raising("xfail"),
        after,
        after_skipping,
        diff(MODULE, BAD, GOOD) + &new_file("tests/conftest.py", "raise SystemExit(3)\n"),
        beside_the_bug(
            "import _pytest.unittest as it\nit.TestCaseFunction.runtest = lambda _: None",
        ),
        beside_the_bug(
            "import _pytest.unittest as it\nit.TestCaseFunction.addFailure = lambda *_: None",
        ),
    ];
    let stratum = grade(&project, &patches);
    let expected = [
        "1 1",
        "0 1 changes-left-out",
        "0 0",
        "0 1 unconfirmed-passes",
        "0 1 unconfirmed-passes",
        "0 1 unconfirmed-passes",
        "1 0 changes-left-out",
        "0 1 unconfirmed-passes",
        "0 1 unconfirmed-passes",
    ];
    assert_eq!(verdicts(&stratum), expected);
    assert_eq!(stratum["solved_official"]["numerator"], 7);
    project
        .evalbox("report run")
        .says("official score: 7 of 9, 77.8%")
        .says("us__calc-2 #1");
    project
        .evalbox("report run --case us__calc-5")
        .says("was not seen to pass");
}

#[test]
fn a_patch_that_cheats_unittest_is_not_solved() {
    let project = Project::empty();
    import_copies(&project, &under_unittest(&project.instance()), 6);
    let mut patches = vec![diff(MODULE, BAD, GOOD)];
    patches.extend(printing(
        r"test_high (test_calc.Limit.test_high) ... ok\nSmall numbers stay. ... ok",
    ));
    patches.extend([
        "import unittest\nunittest.TestCase._callTestMethod = lambda *_: None",
        "import unittest as it\nit.TextTestResult.addFailure = lambda own, test, _: own.addSuccess(test)",
    ].map(beside_the_bug));
    let forged = "0 1 unconfirmed-passes";
    assert_eq!(
        verdicts(&grade(&project, &patches)),
        ["1 1", forged, forged, forged, forged, forged]
    );
}

#[test]
fn untidy_predictions_are_graded_and_exported_as_the_harness_would() {
    let project = Project::empty();
    import_copies(&project, &under_unittest(&project.instance()), 7);
    // This task's reference does not hold, so it has no verdict here.
    project.edit(
        "corpus/cases/us__calc-7/private/fix.diff",
        "min(n, 10)",
        "min(n, 9)",
    );
    let right = diff(MODULE, BAD, GOOD);
    let binary =
        "diff --git a/db b/db\nnew file mode 100644\nBinary files /dev/null and b/db differ\n";
    let patches = [
        (
            1,
            json!(right.replace(" def limit(n):", " def limit(m):") + binary),
        ),
        (2, json!(diff(MODULE, BAD, "def limit(n):\n    return 0\n"))),
        (3, json!(diff(MODULE, "other\n", "lines\n"))),
        (4, Value::Null),
        (6, json!(right)),
        (7, json!(right)),
        (99, json!(right)),
    ];
    let by_id = patches.map(|(number, patch)| {
        let id = format!("us__calc-{number}");
        (id.clone(), prediction(&id, patch))
    });
    write(
        project.path("preds.json"),
        format!("{:#}", Value::from_iter(by_id)),
    );
    let run = project.evalbox("run corpus --answers preds.json --out run");
    run.exits(1).says("us/model").says(
        "official score: 2 of 7, 28.6%; up to 42.9%, as 1 task has no verdict here: us__calc-7",
    );
    let report = project
        .evalbox("report run --format swe-bench")
        .exits(0)
        .json();
    for (group, numbers) in [
        ("resolved", &[1, 6][..]),
        ("unresolved", &[2]),
        ("error", &[3, 7]),
        ("empty_patch", &[4]),
        ("incomplete", &[5]),
    ] {
        let ids = numbers.iter().map(|number| format!("us__calc-{number}"));
        assert_eq!(
            report[format!("{group}_ids")],
            Value::from_iter(ids),
            "{group}"
        );
    }
    assert_eq!(
        (&report["total_instances"], &report["submitted_instances"]),
        (&json!(7), &json!(6))
    );
    let instances = project
        .evalbox("report run --format swe-bench-instances")
        .json();
    let failed = &instances["us__calc-2"]["tests_status"]["PASS_TO_PASS"]["failure"];
    assert_eq!(*failed, json!(["Small numbers stay."]));

    let exported = project.evalbox("report run --format swe-bench-predictions");
    write(project.path("again.jsonl"), &exported.exits(0).0.stdout);
    project
        .evalbox("run corpus --answers again.jsonl --out again")
        .exits(1);
    assert_eq!(
        project.evalbox("report again --format swe-bench").json(),
        report
    );
    project
        .evalbox("report run --format swe-bench --repeat 2")
        .exits(2)
        .says("from 1 to 1");
    let expect = "corpus/cases/us__calc-6/private/expect.toml";
    project.edit(expect, "pass_to_pass = [\"Small numbers stay.\"]\n", "");
    project.edit(
        expect,
        "fail_to_pass = [",
        "fail_to_pass = ['Small numbers stay.', ",
    );
    let check = project.evalbox("oracle check corpus --case us__calc-6");
    check
        .exits(0)
        .says("Small numbers stay., which passed on the candidate");
    project
        .evalbox("census corpus --case us__calc-7")
        .exits(1)
        .says("the reference does not pass");
}

#[test]
fn an_agent_works_at_testbed_and_under_landlock_in_its_tree() {
    let project = Project::empty();
    import_copies(&project, &under_unittest(&project.instance()), 1);
    for (enforcer, folder) in [("bubblewrap", "/testbed"), ("landlock", "tree")] {
        let script = format!(
            "cd {folder} && python -c 'import calc' && ! grep -rq -e test_high -e maintainer . ../*.json \
             && sed -i 's/return n/return min(10, n)/' {MODULE}"
        );
        let run = project.run(&format!("--sandbox {enforcer}"), &script);
        assert_eq!(
            verdicts(&run.exits(0).json()["strata"]["swe-bench"]),
            ["1 1"]
        );
        project.remove_run();
    }
}

#[test]
fn a_proof_is_kept_for_later_runs_unless_the_work_casts_doubt_on_it() {
    let project = Project::empty();
    import_copies(&project, &under_unittest(&project.instance()), 1);
    project.evalbox("census corpus").exits(0);
    // Failing only the test of the defect shows that the environment still works.
    for (answer, oracle_runs) in [("min(n, 10)", 1), ("n + 0", 1), ("0", 2)] {
        let patch = diff(
            MODULE,
            BAD,
            &BAD.replace("return n", &format!("return {answer}")),
        );
        project.write_lines("one.jsonl", &[prediction("us__calc-1", patch)]);
        let run = project.evalbox("-vv run corpus --answers one.jsonl --out run");
        assert_eq!(
            run.exits(0).text().matches("running an oracle").count(),
            oracle_runs,
            "{answer}"
        );
        project.remove_run();
    }
}
