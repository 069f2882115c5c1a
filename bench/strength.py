"""`oracle check --strength` on one case, against mutmut and against an earlier evalbox.

    strength.py EVALBOX CASE [--before EARLIER] [--rounds N] [--sample N]

CASE is a Python case with a fix and no environment. Run it with a Python that has mutmut and
the pinned pytest. EARLIER is an evalbox, or the `--json` that one printed for this case.
All times are CPU seconds with one job.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import cpu_seconds, run, spread
from oracles import lay_out


def strength(evalbox: str, case: Path) -> Any:
    options = ["--case", case.name, "--strength", "--no-cache", "--json", "--jobs", "1"]
    return strength_in(run([evalbox, "oracle", "check", case.parent.parent, *options]))


def strength_in(report: str) -> Any:
    return json.loads(report)["cases"][0]["strength"]


def prepare_mutmut(case: Path, tree: Path, sample: int) -> Callable[[], float]:
    """Returns what measures mutmut's time for each further mutant, without its start."""
    lay_out(case, "fixed", tree)
    tests = tomllib.loads((case / "private/expect.toml").read_text())["oracle"]["tests"]
    changes = run(["git", "apply", "--numstat", case / "private/fix.diff"], cwd=tree).splitlines()
    sources = [line.split("\t")[2] for line in changes if line.endswith(".py")]
    settings = {"source_paths": sources, "pytest_add_cli_args_test_selection": tests}
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    with (tree / "pyproject.toml").open("a") as file:
        file.write("\n".join(["", "[tool.mutmut]", *lines]))
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    mutmut = [sys.executable, "-m", "mutmut", "run", "--max-children", "1"]
    # This makes the mutants and finds the tests of each, and then fails for want of that one.
    subprocess.run([*mutmut, "no-such-mutant"], cwd=tree, env=env, capture_output=True)
    listings = (json.loads(path.read_text()) for path in sorted(tree.glob("mutants/**/*.meta")))
    names = [name for listing in listings for name in listing["exit_code_by_key"]]
    chooser = random.Random(0)

    def seconds(chosen: list[str]) -> float:
        return cpu_seconds(
            lambda: subprocess.run(
                [*mutmut, *chosen], cwd=tree, env=env, capture_output=True, check=True
            )
        )

    def per_mutant() -> float:
        chosen = chooser.sample(names, min(sample, len(names)))
        return (seconds(chosen) - seconds(chosen[:1])) / (len(chosen) - 1)

    return per_mutant


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evalbox")
    parser.add_argument("case", type=lambda text: Path(text).resolve())
    parser.add_argument("--before")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sample", type=int, default=100, help="how many mutants mutmut runs")
    asked = parser.parse_args()
    run([asked.evalbox, "oracle", "run", asked.case, "--state", "fixed"])
    results, times, ratios = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        mutmut = prepare_mutmut(asked.case, Path(scratch, "tree"), asked.sample)
        for _ in range(asked.rounds):
            times.append(cpu_seconds(lambda: results.append(strength(asked.evalbox, asked.case))))
            found, theirs = results[-1], mutmut()
            count = found["killed"] + found["unviable"] + len(found["survivors"])
            ratios.append(times[-1] / count / theirs)
            print(f"{count} mutants in {times[-1]:.1f} s; mutmut takes {theirs:.3f} s for each")
    print(f"for each mutant, {spread(ratios)} times as long as mutmut")
    if asked.before and asked.before.endswith(".json"):
        results.append(strength_in(Path(asked.before).read_text()))
    elif asked.before:
        before = cpu_seconds(lambda: results.append(strength(asked.before, asked.case)))
        print(f"{spread([before / one for one in times])} times faster than before, {before:.0f} s")
    if any(result != results[0] for result in results):
        raise SystemExit("the runs do not kill the same mutants")
    print(f"every run kills the same {results[0]['killed']} mutants")


if __name__ == "__main__":
    main()
