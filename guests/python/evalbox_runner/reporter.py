"""pytest plugins that report each test to the host.

They also run under an environment's own pytest, so they name none of the snapshot's classes.
"""

import gc
import sys
import traceback
import warnings
from collections.abc import Callable, Generator
from typing import Any, TypeVar

import evalbox_pytest
import wit_world
from wit_world.imports import checks
from wit_world.imports.checks import Status

from . import lacks, linux
from .request import TREE

MAX_MESSAGE = 1000
UNSUCCESSFUL = (Status.FAILED, Status.ERROR, Status.LOAD_ERROR)
Hook = TypeVar("Hook", bound=Callable[..., Any])


def hook(**options: bool) -> Callable[[Hook], Hook]:
    """Does what `pytest.hookimpl` does, in the form that every version reads."""

    def mark(function: Hook) -> Hook:
        vars(function)["pytest_impl"] = options
        return function

    return mark


def printable(text: str) -> str:
    """A lone surrogate would trap on its way to the host."""
    return text.encode(errors="backslashreplace").decode()


def describe(error: BaseException) -> str:
    """The error, after the last place in the tree that it passed through."""
    while type(error).__name__ in ("CollectError", "ConftestImportFailure") and error.__cause__:
        error = error.__cause__
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename.startswith(f"{TREE}/"):
            place = f"{frame.f_code.co_filename.removeprefix(f'{TREE}/')}:{line}: "
    text = "".join(traceback.format_exception_only(error)).strip()
    return place + text[:MAX_MESSAGE]


def _discard_leftovers() -> None:
    """An unsupported test leaves things half done, whose warnings would fail a later test."""
    lacks.Watch.has_leftovers = False
    hook_before, sys.unraisablehook = sys.unraisablehook, lambda unraisable: None
    with warnings.catch_warnings(action="ignore"):
        for name in ("last_exc", "last_type", "last_value", "last_traceback"):
            vars(sys).pop(name, None)
        gc.collect()
    sys.unraisablehook = hook_before


def begin_check(name: str) -> bool:
    """Returns false if an earlier instance ran this check."""
    if lacks.Watch.has_leftovers:
        _discard_leftovers()
    lacks.take(failed=False)
    lacks.Watch.in_check = checks.begin(printable(name))
    return lacks.Watch.in_check


def finish_check(status: Status, message: str, details: list[tuple[str, str]]) -> Status:
    """Under a command, a check that asked for what WASI lacks never passes."""
    linux.Alarm.note_if_due()
    lacking = lacks.take(failed=status in UNSUCCESSFUL)
    if lacking and lacks.Watch.is_strict and status not in UNSUCCESSFUL:
        status, message = Status.ERROR, f"WebAssembly lacks {', '.join(sorted(lacking))}"
    lacks.Watch.in_check = False
    lacks.Watch.has_leftovers = bool(lacking)
    checks.finish(status, printable(message[:MAX_MESSAGE]))
    for key, value in details:
        wit_world.detail(key, printable(value))
    return status


def report_unloadable(name: str, lacking: set[str], message: str) -> None:
    if begin_check(name):
        for feature in sorted(lacking):
            lacks.report(feature)
        finish_check(Status.LOAD_ERROR, message, [])


def skip_reason(report: Any) -> str:
    return str(report.longrepr[2]) if isinstance(report.longrepr, tuple) else ""


class Reporter:
    """What both kinds of run share: one check for each test, with the worst of its stages."""

    def __init__(self) -> None:
        self.status = Status.PASSED
        self.message = ""
        self.details: list[tuple[str, str]] = []

    def name_of(self, nodeid: str) -> str:
        return nodeid

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.status, self.message = Status.PASSED, ""
        if not lacks.Watch.in_check:
            begin_check(self.name_of(nodeid))

    @hook(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        self.details = evalbox_pytest.details_of(report)
        if report.failed:
            if self.status not in UNSUCCESSFUL:
                self.status = Status.FAILED if report.when == "call" else Status.ERROR
            self.message = self.message or self.failure_message(report)
        elif report.skipped and self.status == Status.PASSED:
            if not evalbox_pytest.is_subtest(report):
                self.status = Status.XFAILED if hasattr(report, "wasxfail") else Status.SKIPPED
                self.message = skip_reason(report)

    def failure_message(self, report: Any) -> str:
        return report.longrepr if isinstance(report.longrepr, str) else ""

    def pytest_runtest_logfinish(self) -> None:
        self.status = finish_check(self.status, self.message, self.details)


class CommandReporter(Reporter):
    """Gives each test the name, status and message that pytest's JUnit XML gives it."""

    def __init__(self) -> None:
        super().__init__()
        self.prefix: list[str] = []
        self.has_started = False
        # What explains the error of the file that is being collected.
        self.lacking: set[str] = set()
        # For each file that could not be collected, whether it needs what WASI lacks.
        self.unloadable: list[bool] = []
        # What each fixture that several tests share asked for.
        self.lacking_in_fixture: dict[str, set[str]] = {}

    def name_of(self, nodeid: str) -> str:
        junit = sys.modules["_pytest.junitxml"]
        *classes, name = junit.mangle_test_address(nodeid)
        escaped = junit.bin_xml_escape(name)
        # Before pytest 6.1, the result is an object that holds XML.
        name = escaped if isinstance(escaped, str) else name
        return "::".join(part for part in (".".join([*self.prefix, *classes]), name) if part)

    def failure_message(self, report: Any) -> str:
        crash = getattr(report.longrepr, "reprcrash", None)
        text = str(crash.message if crash else report.longrepr)
        return text if report.when == "call" else f'failed on {report.when} with "{text}"'

    @hook(hookwrapper=True)
    def pytest_load_initial_conftests(
        self, early_config: Any, args: list[str]
    ) -> Generator[None, Any, None]:
        # Tests that would be spread over processes have the same names and results in one.
        if early_config.pluginmanager.hasplugin("xdist"):
            args.append("-n0")
        outcome = yield
        if outcome.excinfo:
            self.lacking = lacks.causes(outcome.excinfo[1])
            self.message = describe(outcome.excinfo[1])

    def pytest_sessionstart(self, session: Any) -> None:
        self.has_started = True
        option = session.config.option
        self.prefix = [option.junitprefix] if getattr(option, "junitprefix", None) else []
        # It is the quickest style, and every style gives the same message.
        option.tbstyle = "native"

    def pytest_internalerror(self, excinfo: Any) -> None:
        if lacking := lacks.causes(excinfo.value):
            if lacks.Watch.in_check:
                finish_check(Status.ERROR, describe(excinfo.value), [])
            report_unloadable("pytest::internal", lacking, describe(excinfo.value))

    def pytest_collectstart(self) -> None:
        self.lacking = set()
        lacks.take(failed=False)

    def pytest_exception_interact(self, call: Any) -> None:
        if call.when == "collect":
            self.lacking = lacks.causes(call.excinfo.value)

    def pytest_collectreport(self, report: Any) -> None:
        if report.passed:
            return
        name = self.name_of(report.nodeid)
        lacking = self.lacking | lacks.take(failed=report.failed)
        if report.failed or lacking:
            self.unloadable.append(bool(lacking))
            report_unloadable(name, lacking, str(report.longrepr).strip().rpartition("\n")[2])
        elif begin_check(name):
            finish_check(Status.SKIPPED, "collection skipped", [])

    def pytest_collection_finish(self, session: Any) -> None:
        # Natively these files would have loaded, and the others' tests would have run.
        if all(self.unloadable):
            session.config.option.continue_on_collection_errors = True

    @hook(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> bool | None:
        if not begin_check(self.name_of(item.nodeid)):
            return True
        for fixture in getattr(item, "fixturenames", ()):
            for feature in sorted(self.lacking_in_fixture.get(fixture, ())):
                lacks.report(feature)
        return None

    @hook(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        before = set(lacks.Watch.noted)
        yield
        if fixturedef.scope != "function":
            self.lacking_in_fixture[fixturedef.argname] = lacks.Watch.noted - before

    @hook(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        # For a test of unittest, the error is put in `call` only while the report is made.
        yield
        if call.excinfo is not None:
            lacks.note_causes(call.excinfo.value)
