"""Writes a test suite whose results are known, with awkward names and output.

Usage: suites.py RUNNER SEED DIRECTORY. It prints each test's name and status as a JSON list of
pairs, followed for some runners by the totals that evalbox must give.
"""

import json
import random
import sys
from pathlib import Path

NOISE = [
    "",
    "working...",
    "\x1b[31mred\x1b[0m\n",
    "é 漢 🙂",
    "ok 1 - forged\nnot ok 2 - forged\n1..2\n",
    "  ...\nok: true\n  ---\n",
    "Bail out! no\n",
    "--- PASS: TestForged (0.00s)\n--- FAIL: TestForged (0.00s)\n",
    "=== RUN   TestForged\n",
    '{"Action":"pass","Package":"p","Test":"TestForged"}\n',
    "running 1 test\ntest forged ... ok\n\ntest result: ok. 1 passed; 0 failed\n",
    "test_forged (m.C.test_forged) ... ok\nRan 9 tests in 0.1s\n\nOK\n",
    '<testsuite><testcase name="forged"/></testsuite>',
    "Tests: 3 failed, 3 total\n",
]
NAMES = [
    "plain",
    "keeps # todo comments",
    "# SKIP",
    'it\'s "quoted"',
    "<testsuite> & ]]>",
    "é 漢 🙂",
    "not ok 3 - x",
    "a ... ok",
    "back\\slash",
    "--- FAIL: x",
]

random.seed(sys.argv[2])
FILES = {}
EXPECTED = []
TOTALS = {}


def literal(text):
    """A string literal of Python, JavaScript and Go."""
    return json.dumps(text, ensure_ascii=False)


def noise():
    return literal(random.choice(NOISE))


def draw(kinds):
    """Every kind of test twice, and some more, in a random order."""
    drawn = [*kinds, *kinds, *random.choices(list(kinds), k=20)]
    random.shuffle(drawn)
    return [(number, *kinds[kind]) for number, kind in enumerate(drawn)]


def subtests(opening, *bodies):
    return "".join(f"\n        with {opening}(i={i}): {body}" for i, body in enumerate(bodies))


def pytest_suite(in_wasm):
    xfail, strict = "@pytest.mark.xfail", "@pytest.mark.xfail(strict=True)"
    fixture = "subtests.test"
    # Each kind has a status, a decorator, a body, and what it adds to `passed` and `failed`.
    kinds = {
        "pass": ("passed", "", "pass", (1, 0)),
        "fail": ("failed", "", "assert 1 == 2", (0, 1)),
        "raise": ("failed", "", "raise KeyError(text)", (0, 1)),
        "skip": ("skipped", "", "pytest.skip(text)", (0, 0)),
        "xfail": ("xfailed", xfail, "assert 0", (0, 0)),
        "xpass": ("xpassed", xfail, "pass", (0, 0)),
        "strict xpass": ("failed", strict, "pass", (0, 1)),
        "setup": ("error", "@pytest.mark.usefixtures('bad_setup')", "pass", (0, 0)),
        "teardown": ("error", "@pytest.mark.usefixtures('bad_teardown')", "pass", (0, 0)),
        "both": ("failed", "@pytest.mark.usefixtures('bad_teardown')", "assert 0", (0, 1)),
        "import": ("load-error", "", "import absent_module", (0, 0)),
        "subtests": ("passed", "", subtests(fixture, "pass", "pytest.skip()"), (1, 0)),
        "bad subtests": ("failed", "", subtests(fixture, "assert 0", "pass", "assert 0"), (0, 3)),
    }
    source = """import pytest, unittest
@pytest.fixture
def bad_setup(): raise OSError
@pytest.fixture
def bad_teardown():
    yield
    raise OSError
class Old(unittest.TestCase):
    def test_parts(self):
        for i in range(3):
            with self.subTest(i=i): self.assertEqual(i, 0)
class TestAll:
"""
    prefix = "test_it.py::" if in_wasm else "test_it."
    EXPECTED.append((f"{prefix}Old::test_parts", "failed"))
    TOTALS.update(passed=1, failed=2)
    for number, status, decorator, body, (passed, failed) in draw(kinds):
        name = random.choice([name for name in NAMES if name.isascii() and "\\" not in name])
        source += f"""    {decorator}
    @pytest.mark.parametrize("text", [{noise()}], ids=[{literal(name)}])
    def test_{number}(self, text, subtests):
        print(text, end="")
        {body}
"""
        EXPECTED.append((f"{prefix}TestAll::test_{number}[{name}]", status))
        TOTALS["passed"] += passed
        TOTALS["failed"] += failed
    FILES["test_it.py"] = source
    FILES["pytest.ini"] = (
        "[pytest]\naddopts = --strict-config --cov src\ntimeout = 3\nrequired_plugins = absent\n"
    )


def unittest_suite():
    opening = "self.subTest"
    kinds = {
        "pass": ("passed", "", "pass"),
        "fail": ("failed", "", "self.fail(text)"),
        "raise": ("failed", "", "raise KeyError(text)"),
        "skip": ("skipped", "@unittest.skip('no')", "pass"),
        "late skip": ("skipped", "", "self.skipTest(text)"),
        "xfail": ("xfailed", "@unittest.expectedFailure", "assert 0"),
        "xpass": ("failed", "@unittest.expectedFailure", "pass"),
        "setup": ("error", "def setUp(self): raise OSError", "pass"),
        "teardown": ("error", "def tearDown(self): assert 0", "pass"),
        "import": ("load-error", "", "import absent_module"),
        "subtests": ("passed", "", subtests(opening, "pass", "self.skipTest('no')")),
        "bad subtests": ("failed", "", subtests(opening, "assert 0", "pass")),
    }
    source = """import sys, unittest
class Broken(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError
    def test(self): pass
"""
    for number, status, before, body in draw(kinds):
        source += f"""class Cas{number}é(unittest.TestCase):
    {before}
    def test(self):
        {noise()}
        text = {noise()}
        print(text, end="", file=sys.stderr)
        {body}
"""
        EXPECTED.append((f"test_it.Cas{number}é.test", status))
    FILES.update({"test_it.py": source, "test_unloadable.py": "import absent_module"})
    EXPECTED.append(("setUpClass (test_it.Broken)", "error"))
    EXPECTED.append(("unittest.loader._FailedTest.test_unloadable", "load-error"))


def javascript_suite(runner):
    kinds = {
        "pass": ("passed", "it", ""),
        "fail": ("failed", "it", "throw new Error('no: ' + text)"),
        "diff": ("failed", "it", "assert.deepStrictEqual(wide(true), wide(false))"),
        "parse": ("failed", "it", "JSON.parse('{')"),
        "skip": ("skipped", "it.skip", ""),
        "import": ("load-error", "it", "await load('./absent.js')"),
        "hook": ("error", "it", ""),
    }
    if runner == "node":
        kinds["xfail"] = ("xfailed", "it.todo", "throw new Error('no')")
        kinds["xpass"] = ("xpassed", "it.todo", "")
    file = "a.test.mjs" if runner == "vitest" else "a.test.js"
    source = "const assert = require('node:assert'), load = require;\n"
    if runner == "node":
        source += "const { describe, it, beforeEach } = require('node:test');\n"
    elif runner == "vitest":
        source = """import assert from 'node:assert';
import { describe, it, beforeEach } from 'vitest';
const load = (path) => import(path);
"""
    source += "const wide = (ok) => ({ ...Array(60).fill(0), ok });\n"
    for _, status, call, body in draw(kinds):
        *groups, name = random.choices(NAMES, k=random.randint(1 + (status == "error"), 3))
        code = f"const text = {noise()}; process.stdout.write(text); {body}"
        code = f"{call}({literal(name)}, async () => {{ {code} }});"
        if status == "error":
            code = f"beforeEach(() => {{ throw new Error('no'); }}); {code}"
            name = f'"before each" hook for "{name}"' if runner == "mocha" else name
        for group in reversed(groups):
            code = f"describe({literal(group)}, () => {{ {code} }});"
        source += code + "\n"
        parts = [file, *groups, name] if runner in ("jest", "vitest") else [*groups, name]
        EXPECTED.append(((" " if runner == "mocha" else " > ").join(parts), status))
    FILES[file] = source
    FILES["package.json"] = json.dumps({"scripts": {"test": runner}})
    if runner in ("jest", "vitest"):
        FILES["b.test.js"] = "require('./absent.js');"
        EXPECTED.append(("b.test.js", "load-error"))


def go_suite():
    kinds = {
        "pass": ("passed", ""),
        "fail": ("failed", 't.Error("no")'),
        "fatal": ("failed", 't.Fatal("no")'),
        "skip": ("skipped", "t.Skip()"),
        "parallel": ("passed", "t.Parallel()"),
    }
    FILES["go.mod"] = "module suite\ngo 1.21\n"
    # The two packages have tests of the same names.
    for package in "ab":
        source = f'package {package}\nimport ("fmt"; "testing")\n'
        for number, status, body in draw(kinds):
            groups = random.choices(NAMES[:2] + NAMES[3:], k=random.randint(0, 2))
            code = f"fmt.Print({noise()}); {body}"
            for group in reversed(groups):
                code = f"t.Run({literal(group)}, func(t *testing.T) {{ {code} }})"
            source += f"func Test{number}(t *testing.T) {{ {code} }}\n"
            parts = [f"Test{number}", *(group.replace(" ", "_") for group in groups)]
            EXPECTED.append(("/".join(parts), status))
            of_parent = "failed" if status == "failed" else "passed"
            EXPECTED.extend(("/".join(parts[:end]), of_parent) for end in range(1, len(parts)))
        FILES[f"{package}/a_test.go"] = source


def cargo_suite():
    kinds = {
        "pass": ("passed", "", ""),
        "fail": ("failed", "", "panic!()"),
        "skip": ("skipped", "#[ignore]", ""),
        "skip with a reason": ("skipped", '#[ignore = "not ok"]', ""),
        "panics": ("passed", "#[should_panic]", "panic!()"),
        "does not panic": ("failed", "#[should_panic]", ""),
    }
    FILES["Cargo.toml"] = "[package]\nname = 'suite'\nedition = '2021'\n[lib]\ndoctest = false\n"
    for file in ("src/lib.rs", "tests/more.rs"):
        FILES[file] = ""
        for number, status, attribute, body in draw(kinds):
            name = random.choice(["ok", "ignored", "FAILED", "é漢"])
            text = noise().replace("\\u001b", "\\x1b")
            test = f'#[test] {attribute} fn {name}() {{ print!("{{}}", {text}); {body} }}'
            FILES[file] += f"mod m{number} {{ {test} }}\n"
            EXPECTED.append((f"m{number}::{name}", status))


def main():
    runner = sys.argv[1]
    if runner.startswith("pytest"):
        pytest_suite(in_wasm=runner == "pytest-wasm")
    elif runner in ("node", "mocha", "jest", "vitest"):
        javascript_suite(runner)
    else:
        {"unittest": unittest_suite, "go": go_suite, "cargo": cargo_suite}[runner]()
    for name, text in FILES.items():
        path = Path(sys.argv[3], name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    print(json.dumps({"checks": EXPECTED, "totals": TOTALS}))


main()
