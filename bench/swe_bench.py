"""The time that grading a prediction takes, against that of the instance's own test command.

swe_bench.py EVALBOX CORPUS PREDICTIONS ID...

CORPUS was made by `import swe-bench`. Each instance is proven first, as `census` does once on a
machine. The test command is timed in the same run of evalbox, from its log.
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time

from common import run

ROUNDS = 3
UNITS = {"s": 1.0, "ms": 1e-3}


def grade(evalbox: str, corpus: str, predictions: str, instance: str) -> tuple[float, float]:
    """The seconds of the whole command, and those of its longest sandboxed program."""
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["--case", instance, "--answers", predictions, "--out", f"{scratch}/run"]
        command = [evalbox, "-vv", "run", corpus, *flags]
        started = time.perf_counter()
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        seconds = time.perf_counter() - started
    programs = re.findall(r"sandboxed program ended .*duration=([\d.]+)(m?s)", log)
    return seconds, max(float(number) * UNITS[unit] for number, unit in programs)


def main(evalbox: str, corpus: str, predictions: str, *instances: str) -> None:
    print("instance: grading, its test command, the target of 1.25 times that plus a second")
    for instance in instances:
        run([evalbox, "census", corpus, "--case", instance])
        rounds = [grade(evalbox, corpus, predictions, instance) for _ in range(ROUNDS)]
        whole, tests = (statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"{instance}: {whole:.2f} s, {tests:.2f} s, {1.25 * tests + 1:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
