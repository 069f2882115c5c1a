"""Tells the host when code asks for what WASI lacks.

The request is noted where it is made, not where its error ends up, because a test
may catch that error and fail on something else.
"""

import asyncio.selector_events
import errno
import functools
import multiprocessing.process
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import zoneinfo
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, ClassVar

from wit_world.imports import checks

PROCESSES = "subprocesses"
DESCRIPTORS = "duplicated file descriptors, as `capfd` needs"
# Helpers such as `shutil.copy` ask for these in passing, and carry on without them.
MODES = "file modes"
TIMES = "changing file times"
CALLS: list[tuple[object, str, str]] = [
    (subprocess.Popen, "__init__", PROCESSES),
    (multiprocessing.process.BaseProcess, "start", PROCESSES),
    (threading.Thread, "start", "threads"),
    (asyncio.selector_events.BaseSelectorEventLoop, "__init__", "asyncio"),
    (socket.socket, "__init__", "sockets"),
    (socket, "getaddrinfo", "sockets"),
    (os, "system", PROCESSES),
    (os, "popen", PROCESSES),
    (os, "fork", PROCESSES),
    (os, "execv", PROCESSES),
    (os, "posix_spawn", PROCESSES),
    (os, "kill", "signals"),
    (os, "pipe", "pipes"),
    (os, "mkfifo", "pipes"),
    (os, "dup", DESCRIPTORS),
    (os, "dup2", DESCRIPTORS),
    (os, "chmod", MODES),
    (os, "umask", MODES),
    (os, "utime", TIMES),
    (os, "getuid", "user ids"),
    (os, "geteuid", "user ids"),
    (signal, "alarm", "signals"),
    (signal, "setitimer", "signals"),
    (time, "tzset", "time zones"),
]
# Absent on Linux too, so a test that needs one is not held back by WASI.
FOREIGN = {"msvcrt", "nt", "winreg", "winsound"}


def install() -> None:
    absent: dict[object, dict[str, str]] = {}
    for owner, name, feature in CALLS:
        if hasattr(owner, name):
            setattr(owner, name, _noting(getattr(owner, name), feature))
        else:
            absent.setdefault(owner, {})[name] = feature
    for owner, features in absent.items():
        vars(owner)["__getattr__"] = functools.partial(_missing, owner, features)
    sys.meta_path.append(AbsentModules())


def _noting(function: Callable[..., Any], feature: str) -> Callable[..., Any]:
    @functools.wraps(function)
    def noting(*args: Any, **kwargs: Any) -> Any:
        _note(feature)
        return function(*args, **kwargs)

    return noting


def _missing(module: Any, features: dict[str, str], name: str) -> None:
    if name in features and Watch.in_check:
        _note(features[name])
    raise AttributeError(f"module '{module.__name__}' has no attribute '{name}'")


class Watch:
    # The host cannot be called while the snapshot is made.
    on = False
    in_check = False
    in_passing: ClassVar[set[str]] = set()


def _note(feature: str) -> None:
    caller = sys._getframe(2).f_globals.get("__name__", "")
    if not Watch.on or caller in ("_pytest.tmpdir", "_pytest.compat", "_pytest.pathlib"):
        return
    if feature in (MODES, TIMES):
        Watch.in_passing.add(feature)
    else:
        checks.lacks(feature)


def after_check(failed: bool) -> None:
    """A want noted outside a check counts only in a state that ought to hold."""
    Watch.in_check = False
    if failed:
        for feature in sorted(Watch.in_passing):
            checks.lacks(feature)
    Watch.in_passing.clear()


def _is_absent_here(name: str | None) -> bool:
    top = (name or "").partition(".")[0]
    return top in sys.stdlib_module_names and top not in FOREIGN and top not in sys.modules


class AbsentModules:
    """The last finder. Modules often try an import as they load, so only a check's count."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> None:
        if Watch.in_check and not name.startswith("_") and _is_absent_here(name):
            checks.lacks(f"the module `{name}`")


def note_causes(error: BaseException | None) -> None:
    """Notes what an uncaught error, or one that led to it, shows to be lacking."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, ImportError) and _is_absent_here(error.name):
            checks.lacks(f"the module `{error.name}`")
        elif isinstance(error, AttributeError) and (feature := _feature_of(error)):
            checks.lacks(feature)
        elif isinstance(error, zoneinfo.ZoneInfoNotFoundError) and "tzdata" not in sys.modules:
            checks.lacks("time zone data, unless `requirements` has tzdata")
        elif isinstance(error, OSError) and error.errno in (errno.ENOTSUP, errno.ENOSYS):
            checks.lacks(f"a system call ({error.strerror})")
        elif "async def functions are not natively supported" in str(error.args[:1]):
            checks.lacks("asyncio")
        error = error.__cause__ or error.__context__


def _feature_of(error: AttributeError) -> str | None:
    wanted = (what for owner, name, what in CALLS if owner is error.obj and name == error.name)
    return next(wanted, None)
