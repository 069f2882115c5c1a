"""`os.dup` and `os.dup2`, which WASI lacks and pytest's capture of output needs.

A duplicate is only an entry in a table here. The functions of `os`, the standard streams and
`open` follow that table.
"""

import builtins
import functools
import io
import os
import sys
from collections.abc import Callable
from os import close as real_close
from os import fstat as real_fstat
from os import open as real_open
from os import write as real_write
from typing import Any

from . import lacks

FOLLOWING = ["fstat", "fsync", "ftruncate", "isatty", "lseek", "read", "write"]
LAST_STANDARD = 2
BUILTIN_OPEN = open
# For each duplicate, the real descriptor that it stands for, and that file's inode number.
DUPLICATES: dict[int, tuple[int, int]] = {}


def _inode(fd: int) -> int:
    return 0 if 0 <= fd <= LAST_STANDARD else real_fstat(fd).st_ino


def _real(fd: int) -> int:
    if fd not in DUPLICATES:
        return fd
    real, inode = DUPLICATES[fd]
    try:
        if _inode(real) == inode:
            return real
    except OSError:
        pass
    lacks.refuse("a duplicated file descriptor that outlives its original")


def dup(fd: int) -> int:
    target = DUPLICATES.get(fd) or (fd, _inode(fd))
    _watch_opens()
    # An open file keeps the number from being given out again.
    duplicate = real_open(os.devnull, os.O_RDONLY)
    DUPLICATES[duplicate] = target
    return duplicate


def dup2(fd: int, fd2: int, inheritable: bool = True) -> int:
    if fd2 > LAST_STANDARD and fd2 not in DUPLICATES:
        lacks.refuse("`os.dup2` onto an open file")
    _watch_opens()
    DUPLICATES[fd2] = DUPLICATES.get(fd) or (fd, _inode(fd))
    if DUPLICATES[fd2][0] == fd2:
        del DUPLICATES[fd2]
    return fd2


def close(fd: int) -> None:
    DUPLICATES.pop(fd, None)
    real_close(fd)


def _open(file: Any, *args: Any, **options: Any) -> Any:
    if type(file) is int and file in DUPLICATES:
        return _open_duplicate(file, *args, **options)
    return BUILTIN_OPEN(file, *args, **options)


def _open_duplicate(
    fd: int,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
) -> Any:
    if "r" in mode or "+" in mode:
        lacks.refuse("reading from a duplicated file descriptor")
    raw = Writer(fd, fd, closefd)
    binary: Any = io.BufferedWriter(raw) if buffering else raw
    if "b" in mode:
        return binary
    return io.TextIOWrapper(binary, encoding or "utf-8", errors, newline, buffering == 1)


@functools.cache
def _watch_opens() -> None:
    vars(builtins)["open"] = vars(io)["open"] = functools.wraps(BUILTIN_OPEN)(_Function(_open))


class _Function:
    """Like the built-in function that it replaces, it does not become a method in a class."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return self.function(*args, **options)


def _following(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(function)(_Function(lambda fd, *args: function(_real(fd), *args)))


class Writer(io.RawIOBase):
    mode = "wb"

    def __init__(self, fd: int, name: str | int, closefd: bool) -> None:
        self.fd = fd
        self.name = name
        self.closefd = closefd

    def close(self) -> None:
        if self.closefd and not self.closed:
            close(self.fd)
        super().close()

    def fileno(self) -> int:
        return self.fd

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        real, rest = _real(self.fd), memoryview(data).cast("B")
        size = len(rest)
        while rest:
            rest = rest[real_write(real, rest) :]
        return size


def install() -> None:
    for name in FOLLOWING:
        setattr(os, name, _following(getattr(os, name)))
    vars(os).update(dup=dup, dup2=dup2, close=_Function(close))
    for fd, name in [(1, "stdout"), (2, "stderr")]:
        raw: Any = Writer(fd, f"<{name}>", closefd=False)
        stream = io.TextIOWrapper(raw, "utf-8", getattr(sys, name).errors, write_through=True)
        vars(stream)["mode"] = "w"
        vars(sys).update({name: stream, f"__{name}__": stream})
