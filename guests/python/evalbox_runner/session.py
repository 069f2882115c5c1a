"""Runs pytest and reports each test to the host."""

import copy
import os
import traceback
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import evalbox_pytest
import pytest
import wit_world
from _pytest.config import Config, ConftestImportFailure, get_config
from wit_world.imports import checks
from wit_world.imports.checks import Status

from . import lacks

MAX_MESSAGE = 1000
# These write to the tree, duplicate descriptors or talk to a person.
UNWANTED = ["cacheprovider", "faulthandler", "junitxml", "pastebin", "stepwise"]
# They come after the project's `addopts`, and so override them.
OPTIONS = [
    "--quiet",
    "--capture=no",
    "--tb=native",
    "--color=no",
    "--maxfail=0",
    "--basetemp=/tmp/pytest",
]


def describe(error: BaseException) -> str:
    """The error, after the last place in the tree that it passed through."""
    while isinstance(error, pytest.Collector.CollectError | ConftestImportFailure):
        if error.__cause__ is None:
            break
        error = error.__cause__
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename.startswith("/tree/"):
            place = f"{frame.f_code.co_filename.removeprefix('/tree/')}:{line}: "
    text = "".join(traceback.format_exception_only(error)).strip()
    return place + text[:MAX_MESSAGE]


class Reporter:
    def __init__(self) -> None:
        self.status = Status.PASSED
        self.message = ""
        self.details: list[tuple[str, str]] = []
        self.finished = 0
        self.collected = 0
        self.problem: str | None = None

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.status, self.message = Status.PASSED, ""
        lacks.Watch.in_check = True
        checks.begin(printable(nodeid))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.details = evalbox_pytest.details_of(report)
        if report.skipped and evalbox_pytest.is_subtest(report):
            return
        if report.failed and self.status not in (Status.ERROR, Status.LOAD_ERROR):
            if report.when == "call":
                self.status = Status.FAILED
            elif self.status != Status.FAILED:
                self.status = Status.ERROR
            if isinstance(report.longrepr, str):
                self.message = self.message or report.longrepr[:MAX_MESSAGE]
        elif report.skipped and self.status == Status.PASSED:
            self.status = Status.XFAILED if hasattr(report, "wasxfail") else Status.SKIPPED
            self.message = skip_reason(report)

    def pytest_exception_interact(self, call: pytest.CallInfo[Any], report: Any) -> None:
        assert call.excinfo is not None
        error = call.excinfo.value
        lacks.note_causes(error)
        if call.when == "collect":
            self.problem = self.problem or describe(error)
        elif report.failed:
            if isinstance(error, ImportError | SyntaxError) and raised_by_import(error):
                self.status = Status.LOAD_ERROR
            stage = "" if call.when == "call" else f"in {call.when}: "
            self.message = self.message or stage + describe(error)

    def pytest_runtest_logfinish(self) -> None:
        self.finished += 1
        checks.finish(self.status, printable(self.message))
        for key, value in self.details:
            wit_world.detail(key, printable(value))
        lacks.after_check(failed=self.status in (Status.FAILED, Status.ERROR))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            checks.begin(printable(report.nodeid))
            checks.finish(Status.SKIPPED, printable(skip_reason(report)))
        elif report.failed:
            self.problem = self.problem or str(report.longrepr)[:MAX_MESSAGE]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.collected = len(session.items)

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        lacks.note_causes(excinfo.value)
        self.problem = self.problem or describe(excinfo.value)


def raised_by_import(error: ImportError | SyntaxError) -> bool:
    """A parser under test may raise `SyntaxError` of its own accord."""
    return isinstance(error, ImportError) or str(error.filename).startswith("/tree/")


def skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    return report.longrepr[2][:MAX_MESSAGE] if isinstance(report.longrepr, tuple) else ""


def printable(text: str) -> str:
    """A lone surrogate would trap on its way to the host."""
    return text.encode(errors="backslashreplace").decode()


def hush_passing_tests() -> None:
    """Drawing a dot for each test is a twentieth of a suite's time."""
    log = pytest.TerminalReporter.pytest_runtest_logreport

    def pytest_runtest_logreport(self: pytest.TerminalReporter, report: pytest.TestReport) -> None:
        has_subtests = len(evalbox_pytest.CALLS.get(report.nodeid, ())) > 1
        is_plain = type(report) is pytest.TestReport and not hasattr(report, "wasxfail")
        if not (report.passed and is_plain) or has_subtests:
            log(self, report)
        elif report.when == "call":
            self.stats.setdefault("passed", []).append(report)

    hooks = {
        "pytest_runtest_logreport": pytest_runtest_logreport,
        "pytest_runtest_logstart": None,
        "pytest_runtest_logfinish": None,
    }
    for name, hook in hooks.items():
        setattr(pytest.TerminalReporter, name, hook)


def configure() -> Config:
    """Does the part of pytest's start-up that does not depend on the tree."""
    config = get_config([word for name in UNWANTED for word in ("-p", f"no:{name}")])
    parser = config._parser

    # Real projects give options and settings to plugins, such as coverage, that are not here.
    def parse_leniently(
        args: Sequence[str | os.PathLike[str]], namespace: Namespace | None = None
    ) -> Namespace:
        return parser.parse_known_args(args, namespace)

    parser.parse = parse_leniently  # type: ignore[method-assign]
    config._warn_or_fail_if_strict = lambda message: None  # type: ignore[method-assign]
    config._validate_plugins = lambda: None  # type: ignore[method-assign]
    config.pluginmanager.register(REPORTER)
    hush_passing_tests()
    # argparse builds its usage text at each parse, unless it has one.
    parser.optparser.usage = "pytest"
    parser.parse_known_args(OPTIONS, copy.copy(config.option))
    return config


REPORTER = Reporter()
CONFIG = configure()


def run(tests: list[str], root: str) -> str | None:
    """Returns why the tests could not all be run, if so."""
    config = CONFIG
    args = [*OPTIONS, f"--rootdir={root}", *tests]
    config.invocation_params = Config.InvocationParams(args=args, plugins=None, dir=Path(root))
    lacks.Watch.on = True
    try:
        config.hook.pytest_cmdline_parse(pluginmanager=config.pluginmanager, args=args)
        # The value of an absent plugin's option would otherwise be taken for a test.
        config.args = tests
        status = config.hook.pytest_cmdline_main(config=config)
    except BaseException as error:
        lacks.note_causes(error)
        return printable(describe(error))
    if REPORTER.problem is not None:
        return printable(REPORTER.problem)
    if status == pytest.ExitCode.USAGE_ERROR:
        return "pytest found no such test: " + printable(" ".join(tests))
    if REPORTER.finished < REPORTER.collected or status == pytest.ExitCode.INTERRUPTED:
        return f"pytest stopped after {REPORTER.finished} of {REPORTER.collected} tests"
    return None
