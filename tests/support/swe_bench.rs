//! Synthetic instances in SWE-bench's format.

use std::process::Command;

use super::*;

pub const MODULE: &str = "calc/__init__.py";
pub const IMPORT: &str = "import swe-bench data.jsonl --out corpus --repo us/calc=repo";
pub const HINT: &str = "Only a maintainer would know this";
const OLD_TEST: &str = "import unittest\n\nimport calc\n\n\nclass Limit(unittest.TestCase):\n    \
    def test_low(self):\n        \"\"\"Small numbers stay.\"\"\"\n        self.assertEqual(calc.limit(1), 1)\n";
const NEW_TEST: &str = "\n    def test_high(self):\n        self.assertEqual(calc.limit(11), 10)\n";
const CONDA_FILE: &str = "name: testbed\nchannels:\n  - defaults\ndependencies:\n  \
    - openssl=3.0.15=h5eee18b_0\n  - pip=24.2=py39h06a4308_0\n  - python=3.9.20=he870216_1\n  \
    - setuptools=75.1.0=py39h06a4308_0\n  - wheel=0.44.0=py39h06a4308_0\n  - pip:\n      \
    - calc==9.0\n      - iniconfig==2.0.0\n      - packaging==24.1\n      - pluggy==1.5.0\n      \
    - pytest==8.3.3\n      - exceptiongroup==1.2.2\n      - tomli==2.0.2\n";

/// A script like the data set's, with these lines to install the project and to run its tests.
pub fn eval_script(install: &str, tests: &str) -> String {
    format!(
        "#!/bin/bash\nset -uxo pipefail\nsource /opt/miniconda3/bin/activate\nconda activate testbed\n\
         cd /testbed\ngit status\n{install}\ngit apply -v - <<'EOF_1'\n+a line\nEOF_1\n\
         : '>>>>> Start Test Output'\n{tests}\n: '>>>>> End Test Output'\n"
    )
}

impl Project {
    /// Commits the project `calc`, and returns an instance whose tests pytest runs.
    pub fn instance(&self) -> Value {
        let setup = "from setuptools import setup\nsetup(name='calc', packages=['calc'])\n";
        let test = "tests/test_calc.py";
        let files = [
            (MODULE, BAD),
            (test, OLD_TEST),
            ("setup.py", setup),
            ("LICENSE", "MIT\n"),
        ];
        self.commit("Start", &files);
        let mut git = Command::new("git");
        git.current_dir(self.path("repo"))
            .args(["rev-parse", "HEAD"]);
        let commit = CommandOutput::of(&mut git).text();
        write(self.path("pins/us__calc/1/environment.yml"), CONDA_FILE);
        let id = |name| json!([format!("{test}::Limit::{name}")]);
        json!({
            "instance_id": "us__calc-1",
            "repo": "us/calc",
            "base_commit": commit.trim(),
            "problem_statement": "Numbers above ten come through.",
            "hints_text": HINT,
            "version": "1.0",
            "created_at": "2024-06-01T12:00:00Z",
            "patch": diff(MODULE, BAD, GOOD),
            "test_patch": diff(test, OLD_TEST, &format!("{OLD_TEST}{NEW_TEST}")),
            "FAIL_TO_PASS": id("test_high").to_string(),
            "PASS_TO_PASS": id("test_low"),
            "eval_script": eval_script("python -m pip install -e .", &format!("pytest -rA {test}")),
            "log_parser": "parse_log_pytest",
            "eval_type": "pass_and_fail",
        })
    }

    pub fn write_lines(&self, path: &str, values: &[Value]) {
        let lines = values.iter().map(|value| format!("{value}\n"));
        write(self.path(path), String::from_iter(lines));
    }
}

pub fn prediction(id: &str, patch: impl Into<Value>) -> Value {
    json!({"instance_id": id, "model_name_or_path": "us/model", "model_patch": patch.into()})
}
