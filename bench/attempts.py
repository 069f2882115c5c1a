"""The harness's time for each attempt with an idle executor, and its growth with the run.

attempts.py EVALBOX [--growth]
"""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from common import JOBS, Words, copies, measure, run

ATTEMPTS = 200
ROUNDS = 5
IDLE = ["/bin/echo", '{"verdict": "clean", "findings": []}']
BARE = "bwrap --unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev".split()


def seconds_for(*commands: Words) -> float:
    started = time.perf_counter()
    for command in commands:
        run(command)
    return time.perf_counter() - started


def main() -> None:
    evalbox, *flags = sys.argv[1:]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        corpus = copies(evalbox, scratch / "corpus", 1)

        def ours(attempts: int, jobs: int = 1) -> list[str]:
            shutil.rmtree(scratch / "run", ignore_errors=True)
            flags = f"--sandbox bubblewrap --runs {attempts} --jobs {jobs} --out".split()
            return [evalbox, "run", str(corpus), *flags, str(scratch / "run"), "--", *IDLE]

        run(ours(1))
        ratios = []
        for _ in range(ROUNDS):
            bare = seconds_for(*[[*BARE, *IDLE]] * ATTEMPTS)
            # A run of one attempt is taken off, as the cost of starting the run.
            harness = seconds_for(ours(ATTEMPTS + 1)) - seconds_for(ours(1))
            ratios.append(harness / bare)
            millis = [1000 * seconds / ATTEMPTS for seconds in (harness, bare)]
            print(f"evalbox {millis[0]:.1f} ms, bare bubblewrap {millis[1]:.1f} ms")
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"an attempt takes {statistics.median(ratios):.2f} times as long ({spread})")
        for attempts in (1000, 10_000) if "--growth" in flags else ():
            seconds, peak = measure(ours(attempts, JOBS))
            print(f"{attempts} attempts: {seconds:.1f} s, peak {peak:.1f} MiB")


if __name__ == "__main__":
    main()
