"""What the host asks of one run. `host/runner/runtimes/python/request.rs` writes it."""

import json
from dataclasses import dataclass

TREE = "/tree"
SITE = "/site"


@dataclass
class Command:
    """An oracle's `command`, whose tests must end as they do natively."""

    runner: str  # `pytest` or `unittest`
    args: list[str]
    dir: str
    is_module: bool  # whether it was started by `python -m`
    minor: int  # natively it runs under Python 3.`minor`
    compiled: list[str]  # the compiled files that were left out of `/site`


@dataclass
class Mutation:
    """Mutants of the tree, on which to run the tests."""

    # The file that each changes, and the line if it changes a single statement.
    mutants: list[tuple[str, int | None]]
    listed: list[str]  # the tests that count; all do if it is empty
    # A mutant may use `extra_fuel` plus `slowdown` times what the same work takes without it.
    slowdown: int
    extra_fuel: int


@dataclass
class Request:
    tests: list[str]
    roots: list[str]  # import roots in the tree, beside the tree itself
    command: Command | None
    mutation: Mutation | None


def parse(text: str) -> Request:
    fields = json.loads(text)
    command, mutation = fields["command"], fields["mutation"]
    return Request(
        fields["tests"],
        fields["roots"],
        command and Command(**command),
        mutation and Mutation(**mutation),
    )
