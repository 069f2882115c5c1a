"""How the processor time to diff an agent's work grows with the length of a file.

diff.py EVALBOX
"""

import json
import random
import resource
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from common import run

SIZES = (3_000, 30_000, 300_000)
ROUNDS = 3
Lines = list[str]


def distinct(count: int) -> Lines:
    return [f"{random.random()},{number}\n" for number in range(count)]


def repeated(count: int) -> Lines:
    return random.choices([f"{number}\n" for number in range(10)], k=count)


def scatter_edits(lines: Lines) -> Lines:
    return [f"edited {line}" if random.random() < 0.02 else line for line in lines]


SHAPES: dict[str, tuple[Callable[[int], Lines], Callable[[Lines], Lines]]] = {
    "scattered edits": (distinct, scatter_edits),
    "sorted": (distinct, sorted),
    "reversed": (distinct, lambda lines: lines[::-1]),
    "repeated, scattered edits": (repeated, scatter_edits),
    "repeated, shuffled": (repeated, lambda lines: random.sample(lines, len(lines))),
}


def write_task(corpus: Path, data: Lines) -> None:
    files = {
        "corpus.toml": 'format = 1\nversion = "1"\n[strata.s]\nground_truth = "synthetic"\n',
        "cases/t/case.toml": 'kind = "task"\ngoal = "Edit the data."\n',
        "cases/t/base/data.csv": "".join(data),
        "cases/t/private/expect.toml": (
            'stratum = "s"\n[oracle]\nruntime = "process"\ncommand = "test -e done"\n'
        ),
    }
    for name, text in files.items():
        (corpus / name).parent.mkdir(parents=True, exist_ok=True)
        (corpus / name).write_text(text)


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_attempt(evalbox: str, old: Lines, new: Lines) -> float:
    """The median processor time of a run whose agent turns `old` into `new`."""
    with tempfile.TemporaryDirectory() as name:
        corpus, edited, out = Path(name, "corpus"), Path(name, "edited"), Path(name, "run")
        write_task(corpus, old)
        edited.write_text("".join(new))
        agent = ["sh", "-c", f"cat {edited} >tree/data.csv && touch tree/done"]
        seconds = []
        for _ in range(ROUNDS):
            started = processor_seconds()
            report = run(
                [evalbox, "run", corpus, "--out", out, "--json", "--expose", edited, "--", *agent]
            )
            seconds.append(processor_seconds() - started)
            assert json.loads(report)["attempts"]["completed"] == 1, report
            shutil.rmtree(out)
        return statistics.median(seconds)


def main() -> None:
    (evalbox,) = sys.argv[1:]
    random.seed(1)
    fixed = time_attempt(evalbox, ["a\n"], ["b\n"])
    print(f"a one-line file: {fixed:.2f} s, which every time below includes")
    for shape, (make, edit) in SHAPES.items():
        files = [make(size) for size in SIZES]
        seconds = [time_attempt(evalbox, old, edit(old)) for old in files]
        sized = zip(SIZES, seconds, strict=True)
        times = ", ".join(f"{size:,} lines {time:.2f} s" for size, time in sized)
        ratios = " and ".join(f"{b / a:.1f}" for a, b in pairwise(seconds))
        print(f"{shape}: {times}; ten times the lines take {ratios} times as long", flush=True)


if __name__ == "__main__":
    main()
