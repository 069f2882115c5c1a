"""Spares the snapshot's pytest work that changes no result. Most of a suite's time is pytest's.

These rely on the pinned versions of pytest and pluggy.
"""

import functools
import logging
import types
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import evalbox_pytest
import pluggy
import pytest
from _pytest import capture, fixtures, nodes, python, unraisableexception
from _pytest import logging as log_capture

STAGES = ("setup", "call", "teardown")
NOT_LIVE = log_capture._LiveLoggingNullHandler


def install() -> None:
    _hush_passing_tests()
    _call_hooks_directly()
    _remember_answers()
    for stage in STAGES:
        name = f"pytest_runtest_{stage}"
        setattr(capture.CaptureManager, name, _capturing_output())
        setattr(log_capture.LoggingPlugin, name, _capturing_logs(stage))


def _hush_passing_tests() -> None:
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


def _call_hooks_directly() -> None:
    """pluggy otherwise checks each call's arguments, only to warn of a missing one."""
    caller: Any = pluggy.HookCaller
    checked = caller.__call__

    def call(self: Any, **kwargs: object) -> Any:
        spec = self.spec
        if spec is None or spec.kwargdefaults:
            return checked(self, **kwargs)
        return self._hookexec(self.name, self._hookimpls.copy(), kwargs, spec.opts["firstresult"])

    caller.__call__ = call


def _remember_answers() -> None:
    place_of = vars(python)["getfslineno"]
    known_place_of = functools.cache(place_of)

    def getfslineno(obj: Any) -> Any:
        function = obj.__func__ if type(obj) is types.MethodType else obj
        return known_place_of(function) if type(function) is types.FunctionType else place_of(obj)

    vars(python)["getfslineno"] = getfslineno
    absolute = vars(nodes)["absolutepath"]
    known_absolute = functools.cache(absolute)
    vars(nodes)["absolutepath"] = lambda path: (
        known_absolute(path) if isinstance(path, Path) and path.root else absolute(path)
    )

    names_of = vars(fixtures)["getfuncargnames"]
    # pytest makes a new function for the `request` fixture each time that it is asked for.
    vars(fixtures)["getfuncargnames"] = lambda function, *, name="", cls=None: (
        () if name == "request" and cls is None else names_of(function, name=name, cls=cls)
    )

    def ihook(self: Any) -> Any:
        """The hooks of a node change only when another `conftest.py` loads."""
        manager = self.config.pluginmanager
        loaded = len(manager._conftest_plugins) + len(manager._dirpath2confmods)
        known = self.__dict__.get("_evalbox_hooks")
        if known is None or known[0] != loaded:
            known = self._evalbox_hooks = (loaded, self.session.gethookproxy(self.path))
        return known[1]

    nodes.Node.ihook = property(ihook)  # type: ignore[assignment, method-assign]


def _capturing_output() -> Callable[..., Any]:
    """Under `--capture=no`, only a fixture such as `capsys` captures anything."""

    @pytest.hookimpl(wrapper=True)
    def stage(self: capture.CaptureManager) -> Generator[None, Any, Any]:
        self.activate_fixture()
        try:
            return (yield)
        finally:
            self.deactivate_fixture()

    return stage


def _capturing_logs(when: str) -> Callable[..., Any]:
    """Does what pytest's own hook does, but renews only the handlers that were used."""
    usual = getattr(log_capture.LoggingPlugin, f"pytest_runtest_{when}")

    @pytest.hookimpl(wrapper=True)
    def stage(self: Any, item: pytest.Item) -> Generator[None, Any, Any]:
        if self.log_level is not None or type(self.log_cli_handler) is not NOT_LIVE:
            return (yield from usual(self, item))
        stash, for_caplog, for_report = item.stash, self.caplog_handler, self.report_handler
        if when == "setup":
            stash[log_capture.caplog_records_key] = {}
        for_caplog.reset()
        stash[log_capture.caplog_records_key][when] = for_caplog.records
        stash[log_capture.caplog_handler_key] = for_caplog
        ours = (for_caplog, for_report)
        named = logging.root.manager.loggerDict.values()
        loggers: list[Any]
        loggers = [logging.root, *(one for one in named if not getattr(one, "propagate", True))]
        for logger in loggers:
            logger.handlers = [*logger.handlers, *ours]
        try:
            return (yield)
        finally:
            for logger in loggers:
                logger.handlers = [one for one in logger.handlers if one not in ours]
            if for_report.records:
                item.add_report_section(when, "log", for_report.stream.getvalue().strip())
                for_report.reset()
            if when == "teardown":
                del stash[log_capture.caplog_records_key], stash[log_capture.caplog_handler_key]

    return stage


def makes_warnings_errors(config: pytest.Config) -> bool:
    filters = [*config.getini("filterwarnings"), *(config.option.pythonwarnings or ())]
    return any(one.strip().startswith("e") for one in filters)


def skip_last_collections(config: pytest.Config) -> None:
    """pytest ends by collecting garbage, for warnings that matter only if they are errors."""
    if not makes_warnings_errors(config):
        config.stash[unraisableexception.gc_collect_iterations_key] = 0
