"""Notes each test that the test runner itself sees pass, for an oracle whose log is read as text.

The code under test can print anything into that log. So each pass is written a second time, in the
log's own form, to the file that EVALBOX_PASSED names. That code can also change the runner, so a
pass is not noted if the test's own function was never called, or raised.

This is a plugin to pytest, and other runners get it through `sitecustomize`. It runs under Python
3.5 and later. PYTEST_DONT_REWRITE
"""

import functools
import inspect
import os
import sys
from importlib.machinery import PathFinder
from os import close, write
from os import open as open_descriptor
from typing import Any

PATH = os.environ.get("EVALBOX_PASSED", os.devnull)
LAZY_FUNCTION = (
    inspect.CO_GENERATOR | inspect.CO_COROUTINE | getattr(inspect, "CO_ASYNC_GENERATOR", 0)
)
# A test that starts pytest must not find this plugin there.
os.environ.pop("PYTEST_PLUGINS", None)


def note(line: str) -> None:
    descriptor = open_descriptor(PATH, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    write(descriptor, (line + "\n").encode("utf-8", "replace"))
    close(descriptor)


class Call:
    """Whether the function of the current test has yet to return."""

    is_awaited = False

    def watch(self, owner: Any, name: str, restore: Any) -> None:
        """Wraps the function that `owner` has as `name`, until it is called."""
        function = getattr(owner, name, None)
        code = getattr(function, "__code__", None)
        # A runner treats a coroutine or a generator in its own way, which a wrapper would hide.
        self.is_awaited = code is not None and not code.co_flags & LAZY_FUNCTION
        if function is None or not self.is_awaited:
            return

        def call(*arguments: Any, **named: Any) -> Any:
            __tracebackhide__ = True  # noqa: F841
            restore(function)
            value = function(*arguments, **named)
            self.is_awaited = False
            return value

        setattr(owner, name, functools.wraps(function)(call))

    def watch_method(self, test: Any) -> None:
        """Watches a unittest case's method, unless something else has replaced it."""
        name = getattr(test, "_testMethodName", None)
        if name and name not in vars(test):
            self.watch(test, name, lambda _: vars(test).pop(name, None))


CALL = Call()


def pytest_cmdline_main(config: Any) -> None:
    """Has pytest name every test in its summary, as `-rA` does."""
    config.option.reportchars = (config.option.reportchars or "") + "A"


def pytest_runtest_call(item: Any) -> None:
    CALL.is_awaited = False
    if type(item).__name__ not in ("Function", "TestCaseFunction"):
        return
    # Before version 5.4, pytest leaves it to a unittest case to find its own method.
    CALL.watch_method(getattr(item, "_testcase", None))
    CALL.watch(item, "obj", lambda function: setattr(item, "obj", function))


def pytest_runtest_logreport(report: Any) -> None:
    has_passed = report.when == "call" and report.passed and not hasattr(report, "wasxfail")
    if has_passed and not CALL.is_awaited:
        note("PASSED " + report.nodeid)


def watch_unittest(module: Any) -> None:
    start_test = module.TestResult.startTest
    add_success = module.TestResult.addSuccess

    def watching(result: Any, test: Any) -> None:
        start_test(result, test)
        result._evalbox_call = call = Call()
        call.watch_method(test)

    def noting(result: Any, test: Any) -> None:
        if not getattr(result, "_evalbox_call", CALL).is_awaited:
            for name in (str(test), test.shortDescription()):
                if name:
                    note(name + " ... ok")
        add_success(result, test)

    module.TestResult.startTest = watching
    module.TestResult.addSuccess = noting


def watch_sympy(module: Any) -> None:
    reporter = getattr(module, "PyTestReporter", None)
    if reporter is None or reporter.__module__ != module.__name__:
        return
    test_pass = reporter.test_pass

    def noting(own: Any, *arguments: Any) -> None:
        if sys.exc_info()[0] is None:
            note(own._active_f.__name__ + " ok")
        test_pass(own, *arguments)

    reporter.test_pass = noting


WATCHERS = {
    "unittest.result": watch_unittest,
    "sympy.testing.runtests": watch_sympy,
    "sympy.utilities.runtests": watch_sympy,
}


class RunnerFinder:
    """Watches a test runner's module as soon as it has been imported."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec = PathFinder.find_spec(name, path) if name in WATCHERS else None
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_watch(module: Any) -> None:
            load(module)
            WATCHERS[name](module)

        spec.loader.exec_module = load_and_watch  # type: ignore[method-assign]
        return spec


def watch_runners() -> None:
    sys.meta_path.insert(0, RunnerFinder())
