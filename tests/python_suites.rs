//! Python suites in WebAssembly that must end as they do natively.

use std::collections::BTreeMap;

use crate::support::*;

const ENVIRONMENT: &str =
    "ecosystem = 'python'\nversion = '3.11'\n[variables]\nFLAVOUR = 'plain'\n";
const PINS: &str = "iniconfig==2.0.0\nmarkupsafe==2.1.5\npackaging==23.2\npluggy==1.3.0\n\
    pytest==7.4.4\npytest-asyncio==0.21.2\nujson==5.10.0\n";

/// The status of each check on the fixed state, by its id.
fn statuses(project: &Project, id: &str) -> BTreeMap<String, Value> {
    let run = project.evalbox(&format!(
        "oracle run corpus/cases/{id} --state fixed --json"
    ));
    let checks = run.json()["checks"].take();
    let status = |check: &Value| (check["name"].to_string(), check["status"].clone());
    checks.as_array().unwrap().iter().map(status).collect()
}

#[test]
fn each_test_ends_as_it_does_natively_or_is_unsupported() {
    let project = Project::new();
    write(
        project.path("corpus/environments/e/environment.toml"),
        ENVIRONMENT,
    );
    write(project.path("corpus/environments/e/requirements.txt"), PINS);
    for (id, runtime) in [("guest", "python"), ("native", "process")] {
        let case = project.case(id);
        case.oracle(&format!(
            "runtime = '{runtime}'\nenvironment = 'e'\ncommand = 'python -m pytest'"
        ));
        for file in repository("tests/fixtures/python-suite")
            .read_dir()
            .unwrap()
        {
            let file = file.unwrap();
            let name = format!("private/oracle/{}", file.file_name().display());
            case.file(&name, std::fs::read(file.path()).unwrap());
        }
    }
    let [guest, native] = ["guest", "native"].map(|id| {
        let mut statuses = statuses(&project, id);
        statuses.retain(|name, _| !name.contains("lacks"));
        statuses
    });
    assert_eq!(guest, native);
    for (name, status) in native.iter().filter(|(name, _)| name.contains("library")) {
        assert_eq!(status == "passed", !name.contains("fails"), "{name}");
    }

    let compared = project.check("--case guest --against-native")["guest"].take();
    let fixed = &compared["against_native"]["states"]["fixed"];
    let differences = fixed["differences"].as_array().unwrap();
    assert_eq!(fixed["same"], native.len(), "{fixed:#}");
    assert_eq!(differences.len(), 15, "{fixed:#}");
    for difference in differences {
        assert_eq!(difference["webassembly"], "unsupported", "{difference:#}");
    }
    for feature in [
        "threads",
        "`ssl`",
        "`ujson`",
        "file modes",
        "`unittest.findTestCases`",
    ] {
        assert!(fixed.to_string().contains(feature), "{feature}: {fixed:#}");
    }
}

const UNITTEST: &str = "import subprocess, unittest
from code_under_test import limit

class Limits(unittest.TestCase):
    def test_high(self): self.assertEqual(limit(11), 10)
    def test_parts(self):
        for n in (1, 2):
            with self.subTest(n=n): self.assertEqual(n, 1)
    @unittest.skip('no')
    def test_skipped(self): pass
    @unittest.expectedFailure
    def test_expected(self): self.fail()
    def test_lacks(self): self.assertRaises(OSError, subprocess.run, ['true'])

class Broken(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise ValueError
    def test_it(self): pass
";

#[test]
fn a_command_is_followed_or_else_named() {
    let project = Project::new();
    let oracle = |runtime: &str, line: &str| format!("runtime = '{runtime}'\ncommand = \"{line}\"");
    let moving = "cd inner && A='b c' python3 -m pytest -k 'high or place' ../test_it.py";
    let place = "import os\ndef test_place():\n    \
        assert os.getcwd().endswith('/inner') and os.environ['A'] == 'b c'\n";
    for (line, test, count) in [
        ("python3 -m unittest test_it absent", UNITTEST, 7),
        (moving, &format!("{TEST}{place}def test_other(): pass\n"), 2),
    ] {
        let [mut guest, mut native] = ["python", "process"].map(|runtime| {
            let case = project.case(runtime);
            case.oracle(&oracle(runtime, line)).test(test);
            case.file("base/inner/empty", "");
            statuses(&project, runtime)
        });
        assert_eq!(native.len(), count, "{native:#?}");
        let lacking = "\"test_it.Limits.test_lacks\"";
        if native.remove(lacking).is_some() {
            assert_eq!(guest.remove(lacking).unwrap(), "error");
        }
        assert_eq!(guest, native);
    }
    for (line, named) in [
        ("pytest | tee log", "a shell"),
        ("pytest test_*.py", "a shell"),
        ("make && pytest", "the command `make`"),
        ("tox -e py", "the program `tox`"),
        ("python -O -m pytest", "`python -O -m pytest`"),
        ("TZ=Asia/Tokyo pytest", "the variable `TZ`"),
        ("PYTHONOPTIMIZE=1 pytest", "the variable `PYTHONOPTIMIZE`"),
    ] {
        project.case("a").oracle(&oracle("python", line));
        assert_reason(&project.check("--case a")["a"], "unsupported", named);
    }
}

#[test]
fn an_oracle_with_no_command_has_asyncio_capfd_and_logs() {
    let project = Project::new();
    project.case("a").test(&format!(
        "import asyncio, logging, os\n{TEST}
def test_asyncio():
    assert asyncio.run(asyncio.sleep(60, 'late')) == 'late'
def test_capfd(capfd):
    os.write(2, b'a')
    assert capfd.readouterr().err == 'a'
APART = logging.getLogger('apart')
APART.propagate = False
def test_logs(caplog):
    logging.warning('a')
    APART.warning('b')
    assert caplog.messages == ['a', 'b']
def test_logs_start_empty(caplog):
    assert caplog.text == ''
"
    ));
    let case = project.check("")["a"].take();
    assert_reason(&case, "sound", "");
    assert_eq!(case["states"]["fixed"]["passed"], 5);
}
