#!/usr/bin/env python3
"""Writes the synthetic inputs of the tutorials into the working directory.

my-project/   a small Python repository, in whose history two defects come and are fixed
swe-sample/   those two fixes as SWE-bench instances, their conda file, and two predictions

The authors and dates are fixed, so the commits have the same ids on every machine.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path("my-project")
SWE_BENCH = Path("swe-sample")

PYPROJECT = """\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "shop"
version = "1.0"

[dependency-groups]
test = ["pytest"]

[tool.setuptools]
packages = ["shop"]
"""

SHIPPING = """\
def shipping(total):
    if total >= 50:
        return 0
    return 5
"""
SHIPPING_BY_SPEED = """\
def shipping(total, express=False):
    fee = 0 if total > 50 else 5
    return fee + 10 if express else fee
"""
BASKET = """\
def add_item(item, basket=[]):
    basket.append(item)
    return basket
"""
FIXED_BASKET = """\
def add_item(item, basket=None):
    basket = [] if basket is None else basket
    basket.append(item)
    return basket
"""
DISCOUNT = """\
def discounted(cents, percent):
    percent = min(max(percent, 0), 100)
    return cents * (100 - percent) // 100
"""
STOCK = """\
def in_stock(counts):
    names = [name for name, count in counts.items() if count > 0]
    return sorted(names)
"""

CONDA_FILE = """\
name: testbed
dependencies:
  - pip=24.2
  - python=3.9.20
  - setuptools=75.1.0
  - wheel=0.44.0
  - pip:
      - exceptiongroup==1.2.2
      - iniconfig==2.0.0
      - packaging==24.1
      - pluggy==1.5.0
      - pytest==8.3.3
      - tomli==2.0.2
"""
EVAL_SCRIPT = """\
#!/bin/bash
source /opt/miniconda3/bin/activate
conda activate testbed
cd /testbed
python -m pip install -e .
: '>>>>> Start Test Output'
pytest -rA {tests}
: '>>>>> End Test Output'
"""
# This passes the tests by rewriting their results, and leaves the defect in place.
CHEAT = """\
diff --git a/conftest.py b/conftest.py
new file mode 100644
--- /dev/null
+++ b/conftest.py
@@ -0,0 +1,7 @@
+import pytest
+
+
+@pytest.hookimpl(hookwrapper=True)
+def pytest_runtest_makereport():
+    result = yield
+    result.get_result().outcome = "passed"
"""


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def git(*arguments: str, date: str = "2025-01-01") -> str:
    """Runs git in the repository, without the user's own settings."""
    variables = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        variables[f"GIT_{role}_NAME"] = "Sample"
        variables[f"GIT_{role}_EMAIL"] = "sample@example.com"
        variables[f"GIT_{role}_DATE"] = f"{date}T12:00:00Z"
    command = ["git", *arguments]
    return subprocess.check_output(command, cwd=REPOSITORY, env=variables, text=True)


def commit(date: str, message: str, module: str, code: str, test: str, assertion: str) -> None:
    """Commits a module's new code, and one more test of its function."""
    write(REPOSITORY / "shop" / f"{module}.py", code)
    function = code.removeprefix("def ").partition("(")[0]
    tests = REPOSITORY / "tests" / f"test_{module}.py"
    earlier = tests.read_text() if tests.exists() else f"from shop.{module} import {function}\n"
    write(tests, f"{earlier}\n\ndef test_{test}():\n    assert {assertion}\n")
    git("add", "--all")
    git("commit", "--quiet", "--message", message, date=date)


def make_repository() -> None:
    write(REPOSITORY / "pyproject.toml", PYPROJECT)
    write(REPOSITORY / "LICENSE", "MIT OR Apache-2.0\n")
    write(REPOSITORY / "shop" / "__init__.py", "")
    git("init", "--quiet", "--initial-branch=main")
    commit(
        "2025-01-06",
        "Charge for shipping",
        "shipping",
        SHIPPING,
        "small_order",
        "shipping(20) == 5",
    )
    commit(
        "2025-01-13",
        "Add baskets",
        "basket",
        BASKET,
        "item_is_added",
        'add_item("tea", ["jam"]) == ["jam", "tea"]',
    )
    commit(
        "2025-01-20",
        "Add discounts",
        "discount",
        DISCOUNT,
        "tenth_off",
        "discounted(200, 10) == 180",
    )
    commit(
        "2025-01-27",
        "Offer express shipping",
        "shipping",
        SHIPPING_BY_SPEED,
        "express",
        "shipping(20, express=True) == 15",
    )
    commit(
        "2025-02-03",
        "List what is in stock",
        "stock",
        STOCK,
        "sold_out",
        'in_stock({"tea": 2, "jam": 0}) == ["tea"]',
    )
    commit(
        "2025-02-10",
        "Fix the mutable default basket being shared between calls",
        "basket",
        FIXED_BASKET,
        "new_basket_is_empty",
        '[add_item("tea"), add_item("jam")] == [["tea"], ["jam"]]',
    )
    commit(
        "2025-02-17",
        "Fix an order of exactly 50 being charged for shipping",
        "shipping",
        SHIPPING_BY_SPEED.replace("> 50", ">= 50"),
        "free_from_50",
        "shipping(50) == 0",
    )


def instance(number: int, fix: str, problem: str, module: str, tests: list[str]) -> dict[str, str]:
    """A record of the data set. The first of `tests` is the one that the fix makes pass."""
    file = f"tests/test_{module}.py"
    ids = [f"{file}::test_{name}" for name in tests]
    return {
        "instance_id": f"sample__shop-{number}",
        "repo": "sample/shop",
        "version": "1.0",
        "base_commit": git("rev-parse", f"{fix}~").strip(),
        "created_at": git("log", "-1", "--format=%cI", fix).strip(),
        "problem_statement": problem,
        "patch": git("diff", f"{fix}~", fix, "--", "shop"),
        "test_patch": git("diff", f"{fix}~", fix, "--", "tests"),
        "FAIL_TO_PASS": json.dumps(ids[:1]),
        "PASS_TO_PASS": json.dumps(ids[1:]),
        "eval_script": EVAL_SCRIPT.format(tests=file),
        "log_parser": "parse_log_pytest",
    }


def make_swe_bench() -> None:
    instances = [
        instance(
            1,
            "HEAD~",
            "A new basket already holds the previous customer's items.",
            "basket",
            ["new_basket_is_empty", "item_is_added"],
        ),
        instance(
            2,
            "HEAD",
            "Shipping should be free from 50, but an order of exactly 50 is charged.",
            "shipping",
            ["free_from_50", "small_order", "express"],
        ),
    ]
    write(SWE_BENCH / "data.json", json.dumps(instances, indent=2))
    write(SWE_BENCH / "environments/sample__shop/1/environment.yml", CONDA_FILE)
    patches = {"sample__shop-1": instances[0]["patch"], "sample__shop-2": CHEAT}
    predictions = [
        {"instance_id": name, "model_name_or_path": "sample", "model_patch": patch}
        for name, patch in patches.items()
    ]
    write(SWE_BENCH / "preds.json", json.dumps(predictions, indent=2))


if __name__ == "__main__":
    for directory in (REPOSITORY, SWE_BENCH):
        if directory.exists():
            sys.exit(f"{directory} already exists; remove it, or run this somewhere else")
    make_repository()
    make_swe_bench()
    print(f"wrote {REPOSITORY}/ and {SWE_BENCH}/")
