"""Asks the grader's own code for the models' inputs, so that the two cannot drift apart."""

import json
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

GUESTS = Path(__file__).resolve().parents[2] / "guests" / "rust"


class Question(NamedTuple):
    # The formulations of each root cause.
    causes: list[list[str]]
    # Titles and details.
    findings: list[tuple[str, str]]
    payload: list[str]


@cache
def program() -> str:
    """Builds `examples/features.rs`. Clear the cache to build it with newly fitted files."""
    build = ["cargo", "build", "--quiet", "--locked", "--example", "features"]
    build += ["--message-format", "json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(build, cwd=GUESTS).splitlines())
    return str(next(one["executable"] for one in messages if one.get("executable")))


def ask(wanted: str, questions: Iterable[Question]) -> tuple[dict[str, list[str]], list[Any]]:
    """The names of each model's features, and the answers that `examples/features.rs` describes."""
    output = subprocess.check_output(
        [program(), wanted],
        input="".join(json.dumps(question) + "\n" for question in questions),
        text=True,
    )
    names, *answers = map(json.loads, output.splitlines())
    return names, answers
