"""`os.dup` and `os.dup2`, which WASI lacks and pytest's capture of output needs.

A duplicate is only an entry in a table here. The functions of `os` and the standard streams
follow that table. `open` cannot, so it refuses a duplicate.
"""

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


@functools.cache
def _watch_opens() -> None:
    def refuse_duplicates(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and type(args[0]) is int and args[0] in DUPLICATES:
            lacks.refuse("opening a duplicated file descriptor")

    sys.addaudithook(refuse_duplicates)


class _Following:
    """Like the built-in function that it replaces, it does not become a method in a class."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        functools.update_wrapper(self, function)

    def __call__(self, fd: int, *args: Any) -> Any:
        return self.function(_real(fd), *args)


class StandardStream(io.RawIOBase):
    mode = "wb"

    def __init__(self, fd: int, name: str) -> None:
        self.fd = fd
        self.name = name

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
        setattr(os, name, _Following(getattr(os, name)))
    # `tempfile` keeps `os.close` in a class, where a plain function would become a method.
    vars(os).update(dup=dup, dup2=dup2, close=staticmethod(close))
    for fd, name in [(1, "stdout"), (2, "stderr")]:
        raw: Any = StandardStream(fd, f"<{name}>")
        stream = io.TextIOWrapper(raw, "utf-8", getattr(sys, name).errors, write_through=True)
        vars(stream)["mode"] = "w"
        vars(sys).update({name: stream, f"__{name}__": stream})
