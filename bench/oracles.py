"""`oracle check` against native pytest on the same states, and its growth with the corpus.

    oracles.py EVALBOX [CORPUS] [--rounds N]

Run it with a Python that has the pinned pytest. CORPUS holds Python cases; those that
do not run to their end in both ways are left out. With no CORPUS, it measures oracles
of one test each, and corpora of many.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import JOBS, copies, cpu_seconds, measure, run, spread

NATIVE = Path(__file__).parent.parent / "guests/python/native.py"


def lay_out(case: Path, state: str, tree: Path) -> None:
    shutil.copytree(case / "base", tree)
    diffs = {"base": [], "candidate": ["change.diff"], "fixed": ["change.diff", "private/fix.diff"]}
    for diff in diffs[state]:
        if (case / diff).exists():
            run(["git", "apply", case / diff], cwd=tree)
    shutil.copytree(case / "private/oracle", tree, dirs_exist_ok=True)


def native_state(case: Path, state: str, tree: Path) -> Callable[[], str]:
    """Lays the state out, untimed, and returns what runs pytest on it."""
    lay_out(case, state, tree)
    oracle = tomllib.loads((case / "private/expect.toml").read_text())["oracle"]
    roots = [str(tree / path) for path in ["", *oracle.get("paths", [])]]
    env = os.environ | {"PYTHONPATH": ":".join(roots), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    env["PYTEST_ADDOPTS"] = "-q --tb=native -p no:cacheprovider"
    return lambda: run([sys.executable, NATIVE, *oracle["tests"]], cwd=tree, env=env)


def compare(evalbox: str, corpus: Path, scratch: Path, rounds: int) -> None:
    check = [evalbox, "oracle", "check", str(corpus), "--jobs", str(JOBS)]
    cases = json.loads(run([*check, "--json"]))["cases"]
    cases = [c for c in cases if all(s["outcome"] != "error" for s in c["states"].values())]
    check += [word for case in cases for word in ("--case", case["id"])]
    states = []
    for case in cases:
        for name, state in case["states"].items():
            tree = scratch / f"{case['id']}-{name}"
            states.append(native_state(corpus / "cases" / case["id"], name, tree))
            if state["passed"] and f"{state['passed']} passed" not in states[-1]():
                raise SystemExit(f"native pytest disagrees on {tree.name}")

    def native() -> None:
        with ThreadPoolExecutor(JOBS) as pool:
            list(pool.map(lambda state: state(), states))

    print(f"{len(cases)} cases, {len(states)} states, {JOBS} jobs")
    actions: dict[str, Callable[[], object]] = {
        "uncached": lambda: run([*check, "--no-cache"]),
        "cached": lambda: run(check),
    }
    ratios: dict[str, list[float]] = {}
    for _ in range(rounds):
        native_times = times_of(native)
        for name, action in actions.items():
            for kind, seconds in times_of(action).items():
                ratios.setdefault(f"{name}, {kind}", []).append(seconds / native_times[kind])
    for name, values in ratios.items():
        inverse = spread([1 / value for value in values])
        print(f"  {name:24} {spread(values)} x native, or 1 / {inverse}")


def times_of(action: Callable[[], object]) -> dict[str, float]:
    started = time.perf_counter()
    return {"processor time": cpu_seconds(action), "elapsed": time.perf_counter() - started}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evalbox")
    parser.add_argument("corpus", nargs="?", type=lambda text: Path(text).resolve())
    parser.add_argument("--rounds", type=int, default=5)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        corpus = asked.corpus or copies(asked.evalbox, scratch / "one", 1)
        compare(asked.evalbox, corpus, scratch, asked.rounds)
        for count in () if asked.corpus else (100, 1000):
            corpus = copies(asked.evalbox, scratch / str(count), count)
            check = [asked.evalbox, "oracle", "check", corpus, "--no-cache", "--json"]
            seconds, peak = measure(check)
            print(f"{count} cases: {seconds:.1f} s, {1000 * seconds / count:.1f} ms each, ", end="")
            print(f"peak {peak:.0f} MiB")


if __name__ == "__main__":
    main()
