"""Runs the snapshot's pytest, for an oracle that has no `command`."""

import copy
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest
from _pytest.config import Config, get_config
from wit_world.imports.checks import Status

from . import lacks, mutants, shadowing, shortcuts
from .reporter import (
    MAX_MESSAGE,
    Reporter,
    begin_check,
    describe,
    finish_check,
    printable,
    skip_reason,
)
from .request import SITE, TREE, Mutation

# These write to the tree, need threads or talk to a person.
UNWANTED = ["cacheprovider", "faulthandler", "junitxml", "pastebin", "stepwise"]
UNWANTED += ["setuponly", "setupplan", "threadexception"]
# They come after the project's `addopts`, and so override them.
OPTIONS = [
    "--quiet",
    "--capture=no",
    "--tb=native",
    "--color=no",
    "--maxfail=0",
    "--basetemp=/tmp/pytest",
]


class OwnReporter(Reporter):
    """Names each test by its node id. A file that does not load ends the run."""

    def __init__(self) -> None:
        super().__init__()
        self.finished = 0
        self.collected = 0
        self.problem: str | None = None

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
        super().pytest_runtest_logfinish()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            begin_check(report.nodeid)
            finish_check(Status.SKIPPED, skip_reason(report), [])
        elif report.failed:
            self.problem = self.problem or str(report.longrepr)[:MAX_MESSAGE]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.collected = len(session.items)

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        lacks.note_causes(excinfo.value)
        self.problem = self.problem or describe(excinfo.value)


def raised_by_import(error: ImportError | SyntaxError) -> bool:
    """A parser under test may raise `SyntaxError` of its own accord."""
    return isinstance(error, ImportError) or str(error.filename).startswith(f"{TREE}/")


def configure() -> Config:
    """Does the part of pytest's start-up that does not depend on the tree."""
    shortcuts.install()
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
    # argparse builds its usage text at each parse, unless it has one.
    parser.optparser.usage = "pytest"
    parser.parse_known_args(OPTIONS, copy.copy(config.option))
    return config


REPORTER = OwnReporter()
CONFIG = configure()


def run(tests: list[str], roots: list[str], mutation: Mutation | None) -> str | None:
    """Returns why the tests could not all be run, if so."""
    os.chdir(TREE)
    sys.argv = ["pytest", *tests]
    sys.path[:] = [*roots, SITE]
    shadowing.let_the_tree_win(TREE, sys.path)
    config = CONFIG
    args = [*OPTIONS, f"--rootdir={TREE}", *tests]
    config.invocation_params = Config.InvocationParams(args=args, plugins=None, dir=Path(TREE))
    lacks.Watch.on = True
    if mutation is not None:
        config.pluginmanager.register(mutants.start(mutation, REPORTER))
    try:
        config.hook.pytest_cmdline_parse(pluginmanager=config.pluginmanager, args=args)
        # The value of an absent plugin's option would otherwise be taken for a test.
        config.args = tests
        shortcuts.skip_last_collections(config)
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
