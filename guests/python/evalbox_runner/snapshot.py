"""Imports, ahead of the snapshot, all that a test may want to import later."""

import contextlib
import importlib
import pkgutil
import sys
import warnings
from collections.abc import Iterable

# These act when imported, need a screen, or are large and of no use to a test.
LEFT_OUT = {
    "__hello__",
    "__main__",
    "__phello__",
    "antigravity",
    "ensurepip",
    "idlelib",
    "pydoc_data",
    "test",
    "this",
    "tkinter",
    "turtle",
    "turtledemo",
    "venv",
}
PACKAGES = ["_pytest", "iniconfig", "packaging", "pluggy", "py", "pytest"]


def import_everything() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _import_all([*sorted(sys.stdlib_module_names), *PACKAGES])
    # sysconfig imports its data, whose name depends on the platform, on first use.
    importlib.import_module("sysconfig").get_config_vars()


def _import_all(names: Iterable[str]) -> None:
    for name in names:
        if name.rpartition(".")[2] in LEFT_OUT:
            continue
        # Many modules are for other systems, and each fails in its own way.
        with contextlib.suppress(Exception):
            path = getattr(importlib.import_module(name), "__path__", [])
            _import_all(inner.name for inner in pkgutil.iter_modules(path, f"{name}."))
