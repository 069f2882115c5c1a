"""Notes each test that the test runner itself sees pass, for an oracle whose log is read as text.

The code under test can print anything into that log. So each pass is written a second time, in the
log's own form, to the file that EVALBOX_PASSED names. This is a plugin to pytest, and other runners
get it through `sitecustomize`. It runs under Python 3.5 and later. PYTEST_DONT_REWRITE
"""

import os
import sys
from importlib.machinery import PathFinder
from os import close, write
from os import open as open_descriptor
from typing import Any

PATH = os.environ.get("EVALBOX_PASSED", os.devnull)
# A test that starts pytest must not find this plugin there.
os.environ.pop("PYTEST_PLUGINS", None)


def note(line: str) -> None:
    descriptor = open_descriptor(PATH, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    write(descriptor, (line + "\n").encode("utf-8", "replace"))
    close(descriptor)


def pytest_cmdline_main(config: Any) -> None:
    """Has pytest name every test in its summary, as `-rA` does."""
    config.option.reportchars = (config.option.reportchars or "") + "A"


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" and report.passed and not hasattr(report, "wasxfail"):
        note("PASSED " + report.nodeid)


def watch_unittest(module: Any) -> None:
    add_success = module.TestResult.addSuccess

    def noting(result: Any, test: Any) -> None:
        for name in (str(test), test.shortDescription()):
            if name:
                note(name + " ... ok")
        add_success(result, test)

    module.TestResult.addSuccess = noting


def watch_sympy(module: Any) -> None:
    reporter = getattr(module, "PyTestReporter", None)
    if reporter is None or reporter.__module__ != module.__name__:
        return
    test_pass = reporter.test_pass

    def noting(own: Any, *arguments: Any) -> None:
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
