"""Timing commands, for benchmarks that report ratios within one run."""

import os
import resource
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

Words = Sequence[str | Path]


def run(command: Words, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    """Exit status 1 is a finding, such as a failed test. Anything higher is a broken benchmark."""
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    if done.returncode > 1:
        raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def medians(rounds: int, **actions: Callable[[], object]) -> dict[str, float]:
    """Median seconds of each action, after one unmeasured round. They take turns."""
    times: dict[str, list[float]] = {name: [] for name in actions}
    for _ in range(rounds + 1):
        for name, action in actions.items():
            started = time.perf_counter()
            action()
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def cpu_seconds(action: Callable[[], object]) -> float:
    """The processor time of the commands that the action runs, which other work disturbs little."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    action()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def spread(ratios: Sequence[float]) -> str:
    """The median, with the least and the greatest."""
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def measure(command: Words) -> tuple[float, float]:
    """Seconds, and the peak resident MiB of the command's own process."""
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        # `ru_maxrss` would start from this interpreter's own size.
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = max([peak, *(int(line.split()[1]) for line in status if "VmHWM" in line)])
            time.sleep(0.005)
    if process.returncode != 0:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - started, peak / 1024


def copies(evalbox: str, root: Path, count: int) -> Path:
    """A corpus of one-test Python cases, no two of them alike."""
    first = root / "cases" / "0"
    run([evalbox, "oracle", "new", first, "--lang", "python"])
    test = "private/oracle/test_clamp.py"
    text = (first / test).read_text().partition("def ")
    for number in range(count):
        case = root / "cases" / str(number)
        if number:
            run(["cp", "-r", first, case])
        check = f"def test_high():\n    assert clamp({11 + number}, 0, 10) == 10\n"
        (case / test).write_text(text[0] + check)
    return root


JOBS = os.cpu_count() or 1
