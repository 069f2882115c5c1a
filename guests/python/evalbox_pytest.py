"""A pytest plugin that reports what pytest's JUnit XML leaves out: subtests and unexpected passes.

It adds them to a test's properties, which `CheckResult::add_detail` reads. It runs under the
project's own Python and pytest, so it uses nothing recent. PYTEST_DONT_REWRITE
"""

from typing import Any

import pytest

PREFIX = "evalbox."
# The reports so far of each running test, by its node id.
CALLS: Any = {}


def is_subtest(report: Any) -> bool:
    return type(report).__name__.lower() == "subtestreport"


def status_of(report: Any) -> str:
    if hasattr(report, "wasxfail") and not report.failed:
        return "xpassed" if report.passed else "xfailed"
    return str(report.outcome)


def details_of(report: Any) -> Any:
    """The details of a test, as pairs of key and value, once its teardown is reported."""
    if report.when == "call":
        CALLS.setdefault(report.nodeid, []).append(report)
    if report.when != "teardown":
        return []
    details = []
    calls = CALLS.pop(report.nodeid, [])
    for call in filter(is_subtest, calls):
        describe = getattr(call, "_sub_test_description", None) or call.sub_test_description
        details.append(("subtest", status_of(call) + " " + describe()))
    for call in calls:
        if not is_subtest(call) and (details or status_of(call) == "xpassed"):
            details.append(("outcome", status_of(call)))
    return details


# It must run before the hook that writes the XML.
@pytest.hookimpl(tryfirst=True)
def pytest_runtest_logreport(report: Any) -> None:
    details = [(PREFIX + key, value) for key, value in details_of(report)]
    if details and hasattr(report, "user_properties"):
        # Under xdist, a worker has added them already.
        others = [pair for pair in report.user_properties if not str(pair[0]).startswith(PREFIX)]
        report.user_properties = others + details
