"""Runs the tests once, to learn which lines each one reaches and how much fuel it takes."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from . import bytecode

# An id that `sys.monitoring` keeps for no particular tool.
TOOL = 4
monitoring = vars(sys)["monitoring"]
# The line that stands for reading the file as text, which any mutant of it may change.
TEXT = 0
Lines = set[tuple[str, int]]


@dataclass
class Findings:
    """Each `int` that stands for a set of tests has a bit for each test, by its position."""

    tests_by_line: dict[tuple[str, int], int] = field(default_factory=dict)
    # The lines that ran outside any test, as when a module loads.
    outside_tests: Lines = field(default_factory=set)
    opened: set[str] = field(default_factory=set)
    # The files that were first opened to be imported, and whether pytest rewrote each.
    imported: dict[str, bool] = field(default_factory=dict)
    nodeids: list[str] = field(default_factory=list)
    fuel_by_test: dict[str, int] = field(default_factory=dict)
    fuel_to_load: int = 0


def family(code: CodeType) -> Iterator[CodeType]:
    """The code, and all that is defined within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from family(constant)


class Survey:
    def __init__(self, paths: set[str]) -> None:
        self.paths = paths
        self.findings = Findings()
        # What has run since the current test began, or else since the last one ended.
        self.lines: Lines = set()
        # Those of them whose effect later tests may see.
        self.lasting: Lines = set()
        self.has_imported = False
        monitoring.use_tool_id(TOOL, "evalbox")
        monitoring.register_callback(TOOL, monitoring.events.LINE, self.on_line)
        bytecode.Loading.after.append(self.on_load)
        sys.addaudithook(self.on_event)

    def on_line(self, code: CodeType, line: int) -> object:
        self.lines.add((code.co_filename, line))
        return monitoring.DISABLE

    def on_load(self, code: CodeType) -> None:
        self.has_imported = True
        if code.co_filename in self.paths:
            for inner in family(code):
                monitoring.set_local_events(TOOL, inner, monitoring.events.LINE)

    def on_event(self, event: str, args: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(args[0], int):
            return
        name = os.fsdecode(args[0])
        path = name if name in self.paths else os.path.realpath(name)
        if path not in self.paths:
            return
        if sys._getframe(1).f_code is not bytecode.load.__code__ or path != name:
            self.lines.add((path, TEXT))
        elif path not in self.findings.opened:
            self.findings.imported[path] = sys._getframe(1).f_locals["rewrite"]
        self.findings.opened.add(path)

    def begin_test(self) -> None:
        self.findings.outside_tests |= self.lines
        self.lines, self.lasting, self.has_imported = set(), set(), False
        monitoring.restart_events()

    def after_shared_fixture(self) -> None:
        self.lasting |= self.lines

    def end_test(self, nodeid: str, fuel: int) -> None:
        findings = self.findings
        this = 1 << len(findings.nodeids)
        for line in self.lines:
            # The negative number has this test's bit, and all later ones.
            tests = -this if self.has_imported or line in self.lasting else this
            findings.tests_by_line[line] = findings.tests_by_line.get(line, 0) | tests
        findings.nodeids.append(nodeid)
        findings.fuel_by_test[nodeid] = fuel
        self.lines = set()
