"""Does what `python -m unittest` does, and also writes each result to `$EVALBOX_JUNIT`."""

import os
import re
import sys
import unittest
from typing import Any
from xml.etree import ElementTree

# What XML cannot hold.
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
FIXTURES = {"_callSetUp", "_callTearDown", "_callCleanup", "setUp", "tearDown"}
SUITE = ElementTree.Element("testsuite")


def add(parent: Any, tag: str, **attributes: str) -> Any:
    cleaned = {key: NOT_XML.sub("?", value) for key, value in attributes.items()}
    return ElementTree.SubElement(parent, tag, cleaned)


def is_in_fixture(trace: Any) -> bool:
    """Whether the outermost frames are those of `setUp`, `tearDown` or a cleanup."""
    while trace is not None:
        frame = trace.tb_frame
        if frame.f_code.co_name in FIXTURES:
            return True
        if "__unittest" not in frame.f_globals:
            return False
        trace = trace.tb_next
    return False


class Result(unittest.TextTestResult):
    running: Any = None
    case: Any = None

    def startTest(self, test: Any) -> None:
        self.running = test
        self.case = add(SUITE, "testcase", name=test.id(), status="incomplete")
        super().startTest(test)

    def record(self, test: Any, tag: str, message: str, kind: str = "") -> None:
        # A fixture of a class or module is reported as a test that never started.
        case = self.case if test is self.running else add(SUITE, "testcase", name=test.id())
        add(case, tag, message=message, type=kind)

    def record_detail(self, key: str, value: str) -> None:
        add(self.case, "property", name="evalbox." + key, value=value)

    def record_subtest(self, subtest: Any, status: str) -> None:
        self.record_detail("subtest", status + subtest.id()[len(self.running.id()) :])
        self.case.set("status", "run")

    def record_exception(self, test: Any, error: Any, in_fixture: bool) -> None:
        message = error[0].__name__ + ": " + "".join(map(str, error[1].args[:1]))
        if type(test).__name__ == "_FailedTest":
            self.record(test, "error", message, "load")
        elif in_fixture:
            self.record(test, "error", message, "setup")
        else:
            self.record(test, "failure", message)

    def addSuccess(self, test: Any) -> None:
        self.case.set("status", "run")
        super().addSuccess(test)

    def addError(self, test: Any, err: Any) -> None:
        self.record_exception(test, err, test is not self.running or is_in_fixture(err[2]))
        super().addError(test, err)

    def addFailure(self, test: Any, err: Any) -> None:
        self.record_exception(test, err, is_in_fixture(err[2]))
        super().addFailure(test, err)

    def addSkip(self, test: Any, reason: str) -> None:
        if type(test).__name__ == "_SubTest":
            self.record_subtest(test, "skipped")
        else:
            self.record(test, "skipped", str(reason))
        super().addSkip(test, reason)

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.record(test, "skipped", "expected failure", "xfail")
        super().addExpectedFailure(test, err)

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.record(test, "failure", "unexpected success")
        super().addUnexpectedSuccess(test)

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        self.record_subtest(subtest, "passed" if err is None else "failed")
        if err is not None:
            self.record_exception(test, err, in_fixture=False)
        super().addSubTest(test, subtest, err)

    def stopTestRun(self) -> None:
        super().stopTestRun()
        # After an exception such as `SystemExit`, the remaining tests did not run.
        if sys.exc_info()[0] is not None:
            add(SUITE, "error", message="the run was cut short")
        ElementTree.ElementTree(SUITE).write(REPORT, encoding="utf-8")


class Runner(unittest.TextTestRunner):
    resultclass: Any = Result


if __name__ == "__main__":
    REPORT = os.environ["EVALBOX_JUNIT"]
    # `-m` puts the working directory first, where a script has its own directory.
    if sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        sys.path[0] = os.getcwd()
    sys.argv[0] = "python -m unittest"
    unittest.main(module=None, testRunner=Runner)
