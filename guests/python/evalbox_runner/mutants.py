"""Runs the tests on many mutants, each in a copy of an instance that has done the rest already.

The original runs the tests without any mutant. It is copied for a mutant just before the
changed code would first run: before a test, or before the module loads. The host runs
in the ordinary way any mutant for which no copy is made.
"""

import marshal
import warnings
from collections.abc import Generator
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any, NoReturn

import wit_world
from wit_world.imports.checks import Status

from . import bytecode, direct_calls, patching
from .reporter import Reporter, hook
from .request import TREE, Mutation
from .survey import TEXT, Findings, Survey

# The original does the work of many runs, so only the clock limits it.
AMPLE_FUEL = 1 << 60
Changes = list[tuple[FunctionType, CodeType]]


@dataclass
class Waiting:
    """A mutant that is patched in before the first of the tests that reach it."""

    index: int
    file: patching.SourceFile
    patch: patching.Patch
    tests: list[int]


def leave(answer: Any) -> NoReturn:
    wit_world.leave(marshal.dumps(answer))
    raise AssertionError("the host has ended this instance")


def start(mutation: Mutation, reporter: Reporter) -> object:
    """Returns the plugin with which pytest must run. It returns twice: first in a copy."""
    wit_world.set_fuel(AMPLE_FUEL)
    answer = wit_world.fork(None)
    if answer is None:
        return Surveyor(mutation)
    if not answer:
        leave(None)
    return Mutator(mutation, reporter, Findings(**marshal.loads(answer)))


def run_test(item: Any, following: Any) -> None:
    item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)


def did_not_load(session: Any) -> bool:
    return bool(session.testsfailed and not session.config.option.continue_on_collection_errors)


class Surveyor:
    def __init__(self, mutation: Mutation) -> None:
        self.survey = Survey({f"{TREE}/{path}" for path, _ in mutation.mutants})

    @hook(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        yield
        if fixturedef.scope != "function":
            self.survey.after_shared_fixture()

    @hook(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        if did_not_load(session):
            return None
        self.survey.findings.fuel_to_load = AMPLE_FUEL - wit_world.fuel_left()
        for item, following in zip(session.items, [*session.items[1:], None], strict=False):
            self.survey.begin_test()
            fuel = wit_world.fuel_left()
            run_test(item, following)
            self.survey.end_test(item.nodeid, fuel - wit_world.fuel_left())
        leave(vars(self.survey.findings))


class Mutator:
    def __init__(self, mutation: Mutation, reporter: Reporter, findings: Findings) -> None:
        self.mutation = mutation
        self.listed = set(mutation.listed)
        self.reporter = reporter
        self.findings = findings
        self.fuel_of_tests = sum(findings.fuel_by_test.values())
        self.is_copy = False
        # The position of the test that the original is running.
        self.position = -1
        self.files: dict[str, patching.SourceFile] = {}
        self.waiting: list[Waiting] = []
        # The tests that a copy calls directly.
        self.plain: set[Any] = set()
        # Each choice of tests that has passed without a mutant.
        self.passing: list[list[int]] = []
        bytecode.Loading.before.append(self.before_load)
        bytecode.Loading.after.append(self.after_load)
        for index, (path, _) in enumerate(mutation.mutants):
            if f"{TREE}/{path}" not in findings.opened:
                self.report_unreached(index)

    def report_unreached(self, index: int) -> None:
        if wit_world.fork(index) is None:
            leave(None)

    def allow(self, fuel: int) -> None:
        wit_world.set_fuel(self.mutation.extra_fuel + self.mutation.slowdown * fuel)

    def before_load(self, path: str) -> None:
        if self.is_copy or path in self.files or path not in self.findings.imported:
            return
        self.files[path] = file = patching.SourceFile(path, self.findings.imported[path])
        for index, (changed, line) in enumerate(self.mutation.mutants):
            if f"{TREE}/{changed}" != path or (line and self.plan(index, file, line)):
                continue
            if wit_world.fork(index) is None:
                self.is_copy = True
                self.allow(self.findings.fuel_to_load + self.fuel_of_tests)
                return

    def after_load(self, code: CodeType) -> None:
        if code.co_filename in self.files:
            self.files[code.co_filename].loaded.append(code)

    def plan(self, index: int, file: patching.SourceFile, line: int) -> bool:
        """Returns false if the mutant must be in place when its module loads."""
        findings = self.findings
        try:
            with warnings.catch_warnings(action="error"):
                patch = file.patch_for(wit_world.mutant_source(index), line)
        except (SyntaxError, ValueError, Warning):
            return False
        if patch is None or (patch.moves_lines and (file.path, TEXT) in findings.tests_by_line):
            return False
        lines = [(file.path, number) for number in (TEXT, *patch.lines)]
        if not findings.outside_tests.isdisjoint(lines):
            return False
        reaching = 0
        for one in lines:
            reaching |= findings.tests_by_line.get(one, 0)
        tests = [place for place in range(len(findings.nodeids)) if reaching >> place & 1]
        if not tests:
            self.report_unreached(index)
        elif tests[0] <= self.position:
            # The module is being loaded by the very test that reaches the mutant.
            return False
        else:
            self.waiting.append(Waiting(index, file, patch, tests))
        return True

    @hook(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        items = session.items
        if did_not_load(session):
            return None
        self.plain = direct_calls.plain_tests(session)
        if self.is_copy:
            self.run_until_failure(items, list(range(len(items))))
            return True
        if [item.nodeid for item in items] != self.findings.nodeids:
            leave(None)
        for position, item in enumerate(items):
            self.position = position
            self.try_waiting(session)
            if not self.waiting and len(self.files) == len(self.findings.imported):
                break
            run_test(item, items[position + 1] if position + 1 < len(items) else None)
            if self.is_copy:
                # This copy was made while the test imported the mutant's module.
                self.leave_if_failed(item, 1)
                self.run_until_failure(items, list(range(position + 1, len(items))))
                return True
        leave(None)

    def try_waiting(self, session: Any) -> None:
        due = [one for one in self.waiting if one.tests[0] == self.position]
        self.waiting = [one for one in self.waiting if one.tests[0] != self.position]
        replacements = [one.file.replacements(one.patch) for one in due]
        users = patching.users_of(list({id(o): o for r in replacements for o, _ in r}.values()))
        for mutant, pairs in zip(due, replacements, strict=True):
            changes: Any = [(user, new) for old, new in pairs for user in users.get(id(old), ())]
            if all(isinstance(user, FunctionType) and new for user, new in changes):
                self.try_mutant(session.items, mutant, changes)

    def try_mutant(self, items: list[Any], mutant: Waiting, changes: Changes) -> None:
        following = list(range(mutant.tests[0], len(items)))
        # Other tests run only if these pass, since a cache or other state may carry the change.
        order = list(dict.fromkeys([*mutant.tests, *following]))
        count = self.in_copy(items, order, mutant.index, changes)
        ran = order[:count]
        if not count or ran == following[:count]:
            return
        # The test may have failed only because it ran out of its order.
        if any(known[:count] == ran for known in self.passing):
            return
        if self.in_copy(items, ran, None, []) == 0:
            self.passing.append(ran)
        else:
            self.in_copy(items, following, mutant.index, changes)

    def in_copy(
        self, items: list[Any], tests: list[int], mutant: int | None, changes: Changes
    ) -> int | None:
        """Returns how many tests ran if the last one failed, 0 if none did, and None at a limit."""
        answer = wit_world.fork(mutant)
        if answer is not None:
            return marshal.loads(answer) if answer else None
        self.is_copy = True
        for function, code in changes:
            function.__code__ = code
        self.run_until_failure(items, tests)
        leave(0)

    def run_until_failure(self, items: list[Any], tests: list[int]) -> None:
        chosen = [items[place] for place in tests]
        for count, item in enumerate(chosen, 1):
            self.allow(self.findings.fuel_by_test.get(item.nodeid, self.fuel_of_tests))
            following = chosen[count] if count < len(chosen) else None
            if item in self.plain:
                direct_calls.call(item, following, self.reporter)
            else:
                run_test(item, following)
            self.leave_if_failed(item, count)
        self.allow(self.findings.fuel_to_load + self.fuel_of_tests)

    def leave_if_failed(self, item: Any, count: int) -> None:
        if self.reporter.status == Status.FAILED:
            if not self.listed or self.reporter.name_of(item.nodeid) in self.listed:
                leave(count)
