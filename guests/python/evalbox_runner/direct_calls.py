"""Calls a plain test function directly, since pytest's steps around one take longer than most do.

It serves mutants under the snapshot's pytest. A test that raises is handed to pytest after all.
"""

import inspect
import warnings
from typing import Any, NoReturn

import pytest

from .reporter import Reporter, begin_check
from .shortcuts import makes_warnings_errors

# A project's own code in one of these could change how any test ends.
HOOK_PREFIXES = ("pytest_runtest_", "pytest_pyfunc_", "pytest_fixture_", "pytest_assert")
OWN_PLUGINS = ("_pytest.", "evalbox_runner.")


def plain_tests(session: Any) -> set[Any]:
    """The tests that have no fixture, no class, and no mark but their parameters."""
    if type(session) is not pytest.Session or makes_warnings_errors(session.config):
        return set()
    for name, caller in vars(session.config.hook).items():
        if name.startswith(HOOK_PREFIXES):
            modules = (str(one.function.__module__) for one in caller.get_hookimpls())
            if not all(module.startswith(OWN_PLUGINS) for module in modules):
                return set()
    return {item for item in session.items if _is_plain(item)}


def _parameters(item: Any) -> dict[str, object]:
    return item.callspec.params if hasattr(item, "callspec") else {}


def _is_plain(item: Any) -> bool:
    if type(item) is not pytest.Function or item.cls or not inspect.isfunction(item.obj):
        return False
    is_async = item.obj.__code__.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR)
    fixtures = [found[-1] for found in item._fixtureinfo.name2fixturedefs.values()]
    return (
        not is_async
        and all(mark.name == "parametrize" for mark in item.iter_markers())
        and set(item.fixturenames) == set(_parameters(item))
        and all(one.func.__module__ == "_pytest.python" for one in fixtures)
    )


def call(item: Any, following: Any, reporter: Reporter) -> None:
    begin_check(item.nodeid)
    try:
        with warnings.catch_warnings(record=True, action="always"):
            item.obj(**_parameters(item))
        item.session._setupstate.teardown_exact(following)
    except BaseException as error:
        raised = error

        def raise_again() -> NoReturn:
            raise raised

        item.runtest = raise_again
        item.repr_failure = lambda *args, **options: ""
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
    else:
        reporter.pytest_runtest_logstart(item.nodeid)
        reporter.details = []
        reporter.pytest_runtest_logfinish()
