"""The harness's time for each attempt with an instant executor, and its growth with the run.

    attempts.py EVALBOX INSPECT_PYTHON

INSPECT_PYTHON is a Python that has the `inspect-ai` package.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from common import JOBS, copies, measure, medians, run

ATTEMPTS = 200
INSTANT = ["/bin/echo", '{"verdict": "clean", "findings": []}']
BARE = "bwrap --unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev".split()
INSPECT = """
import sys
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

@solver
def command():
    async def solve(state, generate):
        state.output.completion = (await sandbox().exec(sys.argv[3:], input="{}")).stdout
        return state
    return solve

samples = [Sample(input="review", target="clean") for _ in range(int(sys.argv[1]))]
task = Task(dataset=samples, solver=command(), scorer=includes(), sandbox="local")
[log] = eval(task, model="mockllm/model", max_samples=1, display="none", log_dir=sys.argv[2])
sys.exit(0 if log.status == "success" else 2)
"""


def main() -> None:
    evalbox, inspect = sys.argv[1:]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        corpus = copies(evalbox, scratch / "corpus", 1)

        def ours(attempts: int, jobs: int = 1) -> list[str]:
            shutil.rmtree(scratch / "run", ignore_errors=True)
            flags = f"--sandbox bubblewrap --runs {attempts} --jobs {jobs} --out".split()
            return [evalbox, "run", str(corpus), *flags, str(scratch / "run"), "--", *INSTANT]

        def theirs(samples: int) -> str:
            return run([inspect, "-c", INSPECT, str(samples), scratch / "logs", *INSTANT])

        # Each harness also makes a run of one, so that its start-up can be taken off.
        times = medians(
            3,
            bare=lambda: [run([*BARE, *INSTANT]) for _ in range(ATTEMPTS)],
            evalbox=lambda: run(ours(ATTEMPTS + 1)),
            evalbox_start=lambda: run(ours(1)),
            inspect=lambda: theirs(ATTEMPTS + 1),
            inspect_start=lambda: theirs(1),
        )
        each = {
            name: 1000 * (times[name] - times.get(f"{name}_start", 0)) / ATTEMPTS
            for name in ("bare", "evalbox", "inspect")
        }
        for name, millis in each.items():
            print(f"{name:8} {millis:5.1f} ms; evalbox takes {each['evalbox'] / millis:.2f} x that")
        for attempts in (1000, 10_000):
            seconds, peak = measure(ours(attempts, JOBS))
            print(f"{attempts} attempts: {seconds:.1f} s, peak {peak:.1f} MiB")


if __name__ == "__main__":
    main()
