"""The time, memory and disk that tasks on a tree of 200 MB take.

trees.py EVALBOX [FOLDER]

The repository and the corpora are made in FOLDER, if it is given, and used again from there.
"""

import json
import random
import resource
import shutil
import statistics
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from common import Words, measure, run

FILES = 20_000
TREE_BYTES = 200_000_000
CASES = 50
EDITS_BETWEEN_CASES = 100
ROUNDS = 5
FURTHER_ATTEMPTS = 4
Seconds = tuple[float, float]


def source_text() -> bytes:
    """Real code, so that the tree compresses as a real one does."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return b"".join(path.read_bytes() for path in files)


def file_path(repo: Path, number: int) -> Path:
    return repo / f"src/p{number // 400}/m{number // 20 % 20}/file{number}.py"


def commit(repo: Path, subject: str) -> None:
    git = ["git", "-c", "user.name=b", "-c", "user.email=b@example.com", "-c", "gc.auto=0"]
    run([*git, "add", "--all"], cwd=repo)
    run([*git, "commit", "-qm", subject], cwd=repo)


def make_repository(repo: Path) -> None:
    text = source_text()
    weights = [random.lognormvariate(0, 1) for _ in range(FILES)]
    scale = TREE_BYTES / sum(weights)
    for number, weight in enumerate(weights):
        size = round(weight * scale)
        start = random.randrange(len(text) - size)
        path = file_path(repo, number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text[start : start + size])
    run(["git", "init", "-q"], cwd=repo)


def add_case(evalbox: str, repo: Path, corpus: Path, number: int) -> None:
    """Commits other work and then a fix, and makes a task of the fix."""
    for edited in random.sample(range(FILES), EDITS_BETWEEN_CASES):
        with file_path(repo, edited).open("a") as file:
            file.write(f"# revision {number}\n")
    (repo / "state.txt").write_text("broken\n")
    commit(repo, "Work")
    (repo / "state.txt").write_text("mended\n")
    commit(repo, "Mend the state")
    case = corpus / "cases" / str(number)
    # Only the first case is run. The others are there for their size, and go without an oracle.
    oracle = ["--command", "grep -q mended state.txt"] if number == 0 else []
    run([evalbox, "case", "new", case, "--repo", repo, "--fix", "HEAD", *oracle])
    assert case.exists()


def disk_mb(path: Path) -> float:
    return int(run(["du", "-s", "--block-size=1", path]).split()[0]) / 1e6


def timed(action: Callable[[], object]) -> Seconds:
    """The wall time and the processor time of the programs that `action` runs."""

    def now() -> Seconds:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), usage.ru_utime + usage.ru_stime

    before = now()
    action()
    after = now()
    return after[0] - before[0], after[1] - before[1]


def idle_run(evalbox: str, corpus: Path, out: Path, attempts: int) -> Words:
    shutil.rmtree(out, ignore_errors=True)
    flags = ["--runs", str(attempts), "--jobs", "1", "--json"]
    return [evalbox, "run", corpus, "--out", out, *flags, "--", "true"]


def time_run(evalbox: str, corpus: Path, out: Path, attempts: int) -> Seconds:
    command = idle_run(evalbox, corpus, out, attempts)

    def run_and_check() -> None:
        solved = json.loads(run(command))["strata"]["history"]["solved"]
        assert (solved["numerator"], solved["denominator"]) == (0, attempts), solved

    return timed(run_and_check)


def compare_with_copy(evalbox: str, corpus: Path, tree: Path, scratch: Path) -> None:
    rounds: dict[str, list[Seconds]] = {"cp -r": [], "each attempt": [], "a run of one": []}
    for _ in range(ROUNDS):
        rounds["cp -r"].append(timed(lambda: run(["cp", "-r", tree, scratch / "copy"])))
        shutil.rmtree(scratch / "copy")
        one = time_run(evalbox, corpus, scratch / "run", 1)
        more = time_run(evalbox, corpus, scratch / "run", 1 + FURTHER_ATTEMPTS)
        wall, processor = ((b - a) / FURTHER_ATTEMPTS for a, b in zip(one, more, strict=True))
        rounds["each attempt"].append((wall, processor))
        rounds["a run of one"].append(one)
    medians = {
        name: [statistics.median(values) for values in zip(*times, strict=True)]
        for name, times in rounds.items()
    }
    for name, (wall, processor) in medians.items():
        copy_wall, copy_processor = medians["cp -r"]
        print(
            f"{name}: wall {wall:.2f} s ({wall / copy_wall:.2f} times cp -r), "
            f"processor {processor:.2f} s ({processor / copy_processor:.2f} times)",
            flush=True,
        )


def benchmark(evalbox: str, root: Path, scratch: Path) -> None:
    repo, one, many, tree = (root / name for name in ["repo", "one", "many", "tree"])
    if not tree.exists():
        make_repository(repo)
        add_case(evalbox, repo, one, 0)
        run([evalbox, "case", "edit", one / "cases/0", "--out", tree])
    compare_with_copy(evalbox, one, tree, scratch)
    commands: dict[str, Words] = {
        "run": idle_run(evalbox, one, scratch / "run", 2),
        "oracle check": [evalbox, "oracle", "check", one, "--no-cache"],
        "audit": [evalbox, "audit", one],
    }
    for name, command in commands.items():
        seconds, peak = measure(command)
        print(f"{name}: {peak:.0f} MiB at most, {seconds:.1f} s", flush=True)
    if not many.exists():
        shutil.copytree(one, many)
    for number in range(len(list((many / "cases").iterdir())), CASES):
        add_case(evalbox, repo, many, number)
    first, last = disk_mb(one), disk_mb(many)
    print(f"disk: one case {first:.1f} MB, {CASES} cases {last:.1f} MB, {last / first:.2f} times")


def main() -> None:
    evalbox, *kept = sys.argv[1:]
    random.seed(1)
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(evalbox, Path(kept[0] if kept else scratch).absolute(), Path(scratch))


if __name__ == "__main__":
    main()
