"""Runs unittest, and reports each test as `evalbox_unittest` records it natively."""

import sys
import unittest
from typing import Any

import evalbox_unittest
from wit_world.imports.checks import Status

from . import lacks
from .reporter import begin_check, finish_check

STATUS_OF_KIND = {"load": Status.LOAD_ERROR, "setup": Status.ERROR, "xfail": Status.XFAILED}


def _finish(case: Any) -> None:
    """`case` is the test's element of JUnit XML."""
    ends = [*case.findall("failure"), *case.findall("error"), *case.findall("skipped")]
    status, message = Status.PASSED, ""
    if ends:
        usual = Status.SKIPPED if ends[0].tag == "skipped" else Status.FAILED
        status, message = STATUS_OF_KIND.get(ends[0].get("type"), usual), ends[0].get("message")
    elif case.get("status") == "incomplete":
        status = Status.ERROR
    details = [(one.get("name"), one.get("value")) for one in case.findall("property")]
    finish_check(status, message, [(key.removeprefix("evalbox."), text) for key, text in details])


class Result(evalbox_unittest.Result):
    # A module of tests, and what its fixtures asked for.
    shared: tuple[str, set[str]] = ("", set())

    def startTest(self, test: Any) -> None:
        # What the fixture of a class or module asked for may decide any of its tests.
        if lacking := lacks.take(failed=False):
            self.shared = (type(test).__module__, lacking)
        super().startTest(test)
        if not begin_check(self.case.get("name")):
            # An earlier instance ran it, and may have trapped in it.
            test._callSetUp = lambda: test.skipTest("it has run")
        elif self.shared[0] == type(test).__module__:
            for feature in sorted(self.shared[1]):
                lacks.report(feature)

    def stopTest(self, test: Any) -> None:
        super().stopTest(test)
        if lacks.Watch.in_check:
            _finish(self.case)

    def record(self, test: Any, tag: str, message: str, kind: str = "") -> None:
        super().record(test, tag, message, kind)
        if test is not self.running:
            lacking = lacks.take(failed=True)
            case = evalbox_unittest.SUITE[-1]
            if begin_check(case.attrib["name"]):
                for feature in sorted(lacking):
                    lacks.report(feature)
                _finish(case)

    def record_exception(self, test: Any, error: Any, in_fixture: bool) -> None:
        lacks.note_causes(error[1])
        for feature in sorted(UNLOADABLE.get(test._testMethodName, ()) if _is_failed(test) else ()):
            lacks.report(feature)
        super().record_exception(test, error, in_fixture)

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        lacks.note_causes(err[1])
        super().addExpectedFailure(test, err)

    def stopTestRun(self) -> None:
        unittest.TextTestResult.stopTestRun(self)


# What explains the error of each module that did not load. unittest keeps only its text.
UNLOADABLE: dict[str, set[str]] = {}


def _is_failed(test: Any) -> bool:
    return type(test).__name__ == "_FailedTest"


class Runner(unittest.TextTestRunner):
    resultclass: Any = Result


def run(args: list[str]) -> None:
    """Ends by raising `SystemExit`, as `python -m unittest` does."""
    loader = vars(unittest.loader)
    make = loader["_make_failed_import_test"]

    def make_failed_import_test(name: str, suite_class: Any) -> Any:
        UNLOADABLE[name] = lacks.causes(sys.exception()) | lacks.take(failed=True)
        return make(name, suite_class)

    loader["_make_failed_import_test"] = make_failed_import_test
    sys.argv = ["python -m unittest", *args]
    unittest.main(module=None, testRunner=Runner)
