"""`oracle check` against native pytest on the same states, and its growth with the corpus.

    oracles.py EVALBOX [CORPUS]

Run it with a Python that has the pinned pytest. CORPUS holds Python cases; those that
do not run to their end in both ways are left out.
"""

import json
import os
import shutil
import sys
import tempfile
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import JOBS, copies, measure, medians, run

NATIVE = Path(__file__).parent.parent / "guests/python/native.py"


def native_state(case: Path, state: str, tree: Path) -> Callable[[], str]:
    """Lays the state out, untimed, and returns what runs pytest on it."""
    shutil.copytree(case / "base", tree)
    diffs = {"base": [], "candidate": ["change.diff"], "fixed": ["change.diff", "private/fix.diff"]}
    for diff in diffs[state]:
        if (case / diff).exists():
            run(["git", "apply", case / diff], cwd=tree)
    shutil.copytree(case / "private/oracle", tree, dirs_exist_ok=True)
    oracle = tomllib.loads((case / "private/expect.toml").read_text())["oracle"]
    roots = [str(tree / path) for path in ["", *oracle.get("paths", [])]]
    env = os.environ | {"PYTHONPATH": ":".join(roots), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    options = ["-q", "--tb=native", "-p", "no:cacheprovider", *oracle["tests"]]
    return lambda: run([sys.executable, NATIVE, *options], cwd=tree, env=env)


def compare(evalbox: str, corpus: Path, scratch: Path, rounds: int) -> dict[str, float]:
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
    return medians(
        rounds,
        native=native,
        uncached=lambda: run([*check, "--no-cache"]),
        cached=lambda: run(check),
    )


def main() -> None:
    evalbox = sys.argv[1]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        corpora = [(Path(path).resolve(), 3) for path in sys.argv[2:]]
        for corpus, rounds in [*corpora, (copies(evalbox, scratch / "one", 1), 15)]:
            times = compare(evalbox, corpus, scratch, rounds)
            for kind, seconds in times.items():
                ratio = seconds / times["native"]
                print(f"  {kind:9} {seconds:7.3f} s  {ratio:.3f} x native  (1 / {1 / ratio:.1f})")
        for count in (100, 1000):
            corpus = copies(evalbox, scratch / str(count), count)
            seconds, peak = measure([evalbox, "oracle", "check", corpus, "--no-cache", "--json"])
            print(f"{count} cases: {seconds:.1f} s, {1000 * seconds / count:.1f} ms each, ", end="")
            print(f"peak {peak:.0f} MiB")


if __name__ == "__main__":
    main()
