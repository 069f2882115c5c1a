"""Tells the host when code asks for what WASI lacks.

The request is noted where it is made, not where its error ends up, because a test
may catch that error and fail on something else.
"""

import _thread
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
from collections.abc import Callable, Iterator, Sequence
from types import FrameType, ModuleType
from typing import Any, ClassVar, NoReturn

from wit_world.imports import checks

from .request import SITE

PROCESSES = "subprocesses"
SIGNALS = "signals"
# Helpers such as `shutil.copy` ask for these in passing, and carry on without them.
MODES = "file modes"
TIMES = "changing file times"
CALLS: list[tuple[object, str, str]] = [
    (subprocess.Popen, "__init__", PROCESSES),
    (multiprocessing.process.BaseProcess, "start", PROCESSES),
    (threading.Thread, "start", "threads"),
    (_thread, "start_new_thread", "threads"),
    (socket.socket, "__init__", "sockets"),
    (socket, "getaddrinfo", "sockets"),
    (socket, "gethostbyname", "sockets"),
    (os, "system", PROCESSES),
    (os, "popen", PROCESSES),
    (os, "fork", PROCESSES),
    (os, "execv", PROCESSES),
    (os, "posix_spawn", PROCESSES),
    (os, "kill", SIGNALS),
    (os, "pipe", "pipes"),
    (os, "mkfifo", "pipes"),
    (os, "chmod", MODES),
    (os, "umask", MODES),
    (os, "utime", TIMES),
    (os, "getuid", "user ids"),
    (os, "geteuid", "user ids"),
    (signal, "alarm", SIGNALS),
    (signal, "setitimer", SIGNALS),
    (time, "tzset", "time zones"),
]
# Absent on Linux too, so a test that needs one is not held back by WASI.
FOREIGN = {"msvcrt", "nt", "winreg", "winsound", "_overlapped", "_scproxy", "_winapi", "_wmi"}
# The attribute in which an error names the feature whose absence caused it.
MARK = "evalbox_lacks"


class Unsupported(RuntimeError):
    """Raised in place of doing what WASI cannot do."""


class Watch:
    # The host cannot be called while the snapshot is made.
    on = False
    in_check = False
    # Whether the tests must end as they do natively.
    is_strict = False
    # Whether the last check asked for what WASI lacks.
    has_leftovers = False
    # What was asked for since `take` was last called.
    noted: ClassVar[set[str]] = set()
    # The same, for what counts only if the check then fails.
    in_passing: ClassVar[set[str]] = set()
    # Each names the feature, if any, whose absence explains an error.
    explainers: ClassVar[list[Callable[[BaseException], str | None]]] = []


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
    Watch.explainers.append(_explain)


def _noting(function: Callable[..., Any], feature: str) -> Callable[..., Any]:
    @functools.wraps(function)
    def noting(*args: Any, **kwargs: Any) -> Any:
        _note_call(feature)
        try:
            return function(*args, **kwargs)
        except Exception as error:
            if feature not in (MODES, TIMES):
                setattr(error, MARK, feature)
            raise

    return noting


def _missing(module: Any, features: dict[str, str], name: str) -> None:
    if name in features and Watch.in_check:
        _note_call(features[name])
    raise AttributeError(f"module '{module.__name__}' has no attribute '{name}'")


def _note_call(feature: str) -> None:
    caller = sys._getframe(2).f_globals.get("__name__", "")
    if caller in ("_pytest.tmpdir", "_pytest.compat", "_pytest.pathlib"):
        return
    if feature in (MODES, TIMES):
        Watch.in_passing.add(feature)
    else:
        note(feature)


def note(feature: str) -> None:
    if Watch.on and not (Watch.is_strict and is_package_loading()):
        report(feature)


def report(feature: str) -> None:
    Watch.noted.add(feature)
    checks.lacks(feature.encode(errors="backslashreplace").decode())


def refuse(feature: str) -> NoReturn:
    note(feature)
    error = Unsupported(f"WebAssembly lacks {feature}")
    setattr(error, MARK, feature)
    raise error


def is_package_loading() -> bool:
    """Installed packages probe the system as they load, and carry on with what they find."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame is not None and frame.f_code.co_filename.startswith(f"{SITE}/")


def take(failed: bool) -> set[str]:
    """What was asked for since the last call. `failed` says whether that work failed."""
    if failed:
        for feature in sorted(Watch.in_passing):
            report(feature)
    noted = set(Watch.noted)
    Watch.noted.clear()
    Watch.in_passing.clear()
    return noted


def is_absent_here(name: str | None) -> bool:
    top = (name or "").partition(".")[0]
    return top in sys.stdlib_module_names and top not in FOREIGN and top not in sys.modules


class AbsentModules:
    """The last finder. Modules often try an import as they load, so only a check's count."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> None:
        if Watch.in_check and not name.startswith("_") and is_absent_here(name):
            record = Watch.in_passing.add if Watch.is_strict else report
            record(f"the module `{name}`")


def chain(error: BaseException | None) -> Iterator[BaseException]:
    """The error, those that led to it, and those that it groups."""
    seen, pending = set(), [error]
    while pending:
        error = pending.pop()
        if error is not None and id(error) not in seen:
            seen.add(id(error))
            yield error
            pending.append(error.__cause__ or error.__context__)
            if isinstance(error, BaseExceptionGroup):
                pending += error.exceptions


def causes(error: BaseException | None) -> set[str]:
    """What an uncaught error, or one that led to it, shows to be lacking."""
    found = (explain(one) for one in chain(error) for explain in Watch.explainers)
    return {feature for feature in found if feature}


def note_causes(error: BaseException | None) -> None:
    for feature in sorted(causes(error)):
        report(feature)


def first_text(error: BaseException) -> str:
    """The error's message, without running any code of the tree's."""
    args = vars(BaseException)["args"].__get__(error)
    return args[0] if args and type(args[0]) is str else ""


def _explain(error: BaseException) -> str | None:
    if marked := vars(error).get(MARK):
        return str(marked)
    if isinstance(error, ImportError) and is_absent_here(error.name):
        return f"the module `{error.name}`"
    if isinstance(error, AttributeError):
        named = (what for owner, name, what in CALLS if owner is error.obj and name == error.name)
        return next(named, None)
    if isinstance(error, OSError) and error.errno in (errno.ENOTSUP, errno.ENOSYS):
        return f"a system call ({error.strerror})"
    if not Watch.is_strict and "async def functions are not natively" in first_text(error):
        return "a pytest plugin for `async` tests"
    return None
