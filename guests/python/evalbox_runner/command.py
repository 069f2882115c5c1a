"""Follows an oracle's `command`, with the packages that it has natively."""

import importlib
import os
import site
import sys
import traceback

from . import (
    bytecode,
    lacks,
    linux,
    mutants,
    older_python,
    removed_names,
    shadowing,
    stand_ins,
    unittests,
)
from .reporter import CommandReporter, describe, report_unloadable
from .request import SITE, TREE, Command, Mutation

# What the snapshot holds beside the standard library.
SNAPSHOT_PACKAGES = ("_pytest", "iniconfig", "packaging", "pluggy", "py", "pygments", "pytest")
# The name of the check that stands for a run which could not start.
START = "(before its tests)"


def run(command: Command, roots: list[str], mutation: Mutation | None) -> int:
    """Returns the command's exit status."""
    try:
        _enter(command, roots)
        if command.runner == "unittest":
            unittests.run(command.args)
            return 0
        return _run_pytest(command, mutation)
    except SystemExit as end:
        return int(end.code or 0) & 0xFF if isinstance(end.code, int | None) else 1
    except BaseException as error:
        traceback.print_exception(error, file=sys.__stderr__)
        if (lacking := lacks.causes(error)) and not lacks.Watch.in_check:
            report_unloadable(START, lacking, describe(error))
        return 1


def _enter(command: Command, roots: list[str]) -> None:
    lacks.Watch.on = lacks.Watch.is_strict = True
    bytecode.Loading.minor = command.minor
    os.makedirs("/tmp/home")
    os.chdir(os.path.realpath(f"{TREE}/{command.dir}"))
    for name in list(sys.modules):
        if name.partition(".")[0] in SNAPSHOT_PACKAGES:
            del sys.modules[name]
    if "PYTHONPATH" in os.environ:
        roots = [os.path.abspath(root) for root in os.environ["PYTHONPATH"].split(":")]
    sys.path[:] = [os.getcwd(), *roots] if command.is_module else roots
    # Only the tree comes before the standard library, and installed packages do not.
    shadowing.let_the_tree_win(TREE, [root for root in sys.path if root.startswith(TREE)])
    linux.install(command.minor)
    older_python.install(command.minor)
    removed_names.install(command.minor)
    stand_ins.install(command.compiled)
    site.addsitedir(SITE)


def _run_pytest(command: Command, mutation: Mutation | None) -> int:
    reporter = CommandReporter()
    plugins: list[object] = [reporter]
    if mutation is not None:
        plugins.append(mutants.start(mutation, reporter))
    pytest = importlib.import_module("pytest")
    bytecode.serve_pytest(importlib.import_module("_pytest.assertion.rewrite"))
    importlib.import_module("_pytest.junitxml")
    program = f"{SITE}/pytest/__main__.py" if command.is_module else "/usr/bin/pytest"
    package = "pytest" if command.is_module else None
    vars(sys.modules["__main__"]).update(__file__=program, __package__=package)
    sys.argv = [program, *command.args]
    status = int(pytest.main(list(command.args), plugins=plugins))
    if not reporter.has_started and (lacking := reporter.lacking | lacks.take(failed=True)):
        report_unloadable(START, lacking, reporter.message)
    return status
