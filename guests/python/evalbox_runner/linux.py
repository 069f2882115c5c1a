"""Presents WASI as Linux, so that code takes the branches that it takes natively.

What Linux has and WASI lacks exists here, and refuses to work when it is called.
"""

import errno
import faulthandler
import locale
import os
import platform
import posix
import shutil
import signal
import socket
import socketserver
import stat
import sys
import unittest
import uuid
from collections.abc import Callable
from time import monotonic
from types import ModuleType
from typing import Any, NoReturn

from . import lacks, older_python
from .request import SITE, TREE

# Every file has this owner.
USER_ID = 0
# It stands for the address of a network card.
NODE = 0x020000000001
PYTHON = "/usr/bin/python3"
# Beside those that `lacks.CALLS` names.
ABSENT_CALLS: list[tuple[ModuleType, str, str]] = [
    (os, "execve forkpty getppid killpg waitpid", lacks.PROCESSES),
    (os, "openpty ttyname", "terminals"),
    (os, "chown fchown getgroups getlogin", "user ids"),
    (os, "statvfs", "`os.statvfs`"),
    (signal, "pause pthread_kill pthread_sigmask siginterrupt", lacks.SIGNALS),
]
SYSTEM_FOLDERS = (
    "/bin/",
    "/dev/",
    "/etc/",
    "/lib/",
    "/proc/",
    "/python/",
    "/sys/",
    "/usr/",
    "/var/",
)
# Modules that Python 3.8 had, and the minor version that removed them.
REMOVED = {
    10: "formatter parser symbol",
    11: "binhex",
    12: "asynchat asyncore distutils imp smtpd",
    13: "aifc audioop cgi cgitb chunk crypt imghdr lib2to3 mailcap nis nntplib ossaudiodev pipes "
    "sndhdr spwd sunau telnetlib uu xdrlib",
}


def install(minor: int) -> None:
    sys.platform = "linux"
    sys.executable = PYTHON
    system = os.uname_result(("Linux", "evalbox", "6.0.0", "", "wasm32"))
    vars(platform)["_uname_cache"] = None
    vars(uuid)["_node"] = NODE
    vars(socketserver).update(ForkingMixIn=ForkingMixIn)
    vars(socket).update(AF_UNIX=socket.AF_UNSPEC + 3)
    vars(signal).update(ITIMER_REAL=0, alarm=Alarm.set_seconds, setitimer=Alarm.set_timer)
    vars(os).update(
        uname=lambda: system,
        utime=posix.utime,
        chdir=_chdir,
        chmod=_chmod,
        fchmod=lambda fd, mode: _note_mode(mode),
        umask=_umask,
        register_at_fork=lambda **hooks: None,
        get_terminal_size=_no_terminal,
        **dict.fromkeys(["getuid", "geteuid", "getgid", "getegid"], lambda: USER_ID),
    )
    for name in ("enable", "dump_traceback_later", "cancel_dump_traceback_later"):
        setattr(faulthandler, name, lambda *args, **kwargs: None)
    more = [(owner, name, what) for owner, names, what in ABSENT_CALLS for name in names.split()]
    for owner, name, feature in [*lacks.CALLS, *more]:
        if name not in vars(owner):
            setattr(owner, name, _refusing(feature))
    _watch_programs_and_locales()
    lacks.Watch.explainers.append(lambda error: _explain(error, minor))


def _refusing(feature: str) -> Callable[..., NoReturn]:
    return lambda *args, **kwargs: lacks.refuse(feature)


def _no_terminal(fd: int = 1) -> NoReturn:
    raise OSError(errno.ENOTTY, "Inappropriate ioctl for device")


def _chdir(path: Any) -> None:
    """WASI's C library keeps the path as it is given, and Linux keeps the real one."""
    posix.chdir(path)
    posix.chdir(os.path.realpath(posix.getcwd()))


def _umask(mask: int) -> int:
    lacks.Watch.in_passing.add(lacks.MODES)
    return 0o022


def _chmod(path: Any, mode: int, *, dir_fd: int | None = None, **options: bool) -> None:
    os.stat(path, dir_fd=dir_fd, **options)
    _note_mode(mode)


def _note_mode(mode: int) -> None:
    """Natively, a mode that shuts the owner out could fail a test that passes here."""
    caller = sys._getframe(2).f_globals.get("__name__", "")
    access = stat.S_IRUSR | stat.S_IWUSR
    if caller.startswith("_pytest."):
        return
    # `shutil` copies a file's mode, and every mode is 0 here.
    if mode & access == access or caller == "shutil":
        lacks.Watch.in_passing.add(lacks.MODES)
    else:
        lacks.note(lacks.MODES)


class ForkingMixIn:
    """`socketserver` defines it only where there is `os.fork`. No server can start here."""


class Alarm:
    """A timer that is cancelled in time, as one that guards a test is, needs no signal."""

    deadline: float | None = None

    @classmethod
    def set_timer(cls, which: int, seconds: float, interval: float = 0) -> tuple[float, float]:
        left = 0 if cls.deadline is None else cls.deadline - monotonic()
        if left < 0:
            lacks.note(lacks.SIGNALS)
        cls.deadline = monotonic() + seconds if seconds else None
        return max(left, 0), 0

    @classmethod
    def set_seconds(cls, seconds: int) -> int:
        return round(cls.set_timer(0, seconds)[0])

    @classmethod
    def note_if_due(cls) -> None:
        if cls.deadline is not None and cls.deadline < monotonic():
            cls.set_timer(0, 0)


def _watch_programs_and_locales() -> None:
    which, setlocale = shutil.which, locale.setlocale

    def noting_which(cmd: Any, *args: Any, **kwargs: Any) -> Any:
        lacks.note("other programs")
        return which(cmd, *args, **kwargs)

    def noting_setlocale(category: int, locale: Any = None) -> str:
        # WASI's C library accepts any name, and then acts as under `C`.
        parts = (locale or "C").split(";") if isinstance(locale, str | None) else [locale[0] or "C"]
        if any(part.partition(".")[0] not in ("C", "POSIX") for part in parts):
            lacks.note("locales")
        return setlocale(category, locale)

    vars(shutil)["which"] = noting_which
    vars(locale)["setlocale"] = noting_setlocale


def _is_standard(module: object) -> bool:
    return str(module).partition(".")[0] in sys.stdlib_module_names


def _explain(error: BaseException, minor: int) -> str | None:
    """Names the difference from the native Python that could have caused the error."""
    text = lacks.first_text(error)
    here = f"in Python 3.{older_python.MINOR} for WASI"
    if isinstance(error, ImportError):
        removed = (names.split() for version, names in REMOVED.items() if version > minor)
        if any(error.name in names for names in removed):
            return f"the module `{error.name}`, which is not {here}"
        if _is_standard(error.name) and (name := getattr(error, "name_from", None)):
            return f"`{error.name}.{name}`, which is not {here}"
    elif isinstance(error, AttributeError) and isinstance(error.obj, unittest.TestCase):
        if minor < 12 and str(error.name).startswith(("assert", "fail")):
            return f"`TestCase.{error.name}`, which is not {here}"
    elif isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        if _is_standard(name := vars(error.obj).get("__name__")):
            return f"`{name}.{error.name}`, which is not {here}"
    elif isinstance(error, DeprecationWarning) and minor < older_python.MINOR:
        if "Python 3.1" in text or "scheduled for removal" in text:
            return f"what is deprecated {here}: {text[:100]}"
    elif isinstance(error, OSError) and str(error.filename).startswith(SYSTEM_FOLDERS):
        return f"the system's file `{error.filename}`"
    elif isinstance(error, RecursionError) and text.startswith("Stack overflow"):
        return "a deeper stack"
    elif isinstance(error, OverflowError) and ("C " in text or "index-sized" in text):
        return "64-bit sizes"
    elif isinstance(error, AssertionError) and "[Errno " in text:
        return "Linux's numbers for errors"
    return _unloadable_package(error)


def _unloadable_package(error: BaseException) -> str | None:
    """An installed package that fails as it loads, with no code of the tree to blame."""
    loading = None
    trace = error.__traceback__
    while trace is not None:
        code = trace.tb_frame.f_code
        if code.co_filename.startswith(f"{TREE}/"):
            loading = None
        elif code.co_name == "<module>" and code.co_filename.startswith(f"{SITE}/"):
            loading = loading or trace.tb_frame.f_globals.get("__name__")
        trace = trace.tb_next
    if loading is None or isinstance(error, ImportError) or vars(error).get(lacks.MARK):
        return None
    return f"the package `{loading}`, which does not load in this Python"
