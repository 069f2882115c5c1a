"""Imports source files through the host's cache of bytecode.

The source is always read, and a `.pyc` file in the tree never is. Assertions are rewritten
by the snapshot's pytest, whose output every pytest from version 5 on can run.
"""

import ast
import io
import marshal
import warnings
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import ClassVar

import wit_world
from _pytest.assertion import rewrite as rewriting

from . import older_python
from .request import SITE, TREE


class Loading:
    # Code is compiled to act as under Python 3.`minor`.
    minor = older_python.MINOR
    # Each is called with a file's path before it is read.
    before: ClassVar[list[Callable[[str], None]]] = []
    # Each is called with a file's code before it runs.
    after: ClassVar[list[Callable[[CodeType], None]]] = []


def marshalled(path: str, source: bytes, rewrite: bool, minor: int) -> bytes | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if path.startswith(f"{SITE}/") else "error")
        try:
            return marshal.dumps(compiled(path, source, rewrite, minor))
        except (SyntaxError, ValueError, RecursionError, Warning):
            return None


def compiled(path: str, source: bytes, rewrite: bool, minor: int) -> CodeType:
    if not rewrite and minor >= older_python.MINOR:
        return compile(source, path, "exec", dont_inherit=True)
    with older_python.without_newer_warnings(minor):
        is_checked = path.startswith(f"{TREE}/") and minor < older_python.MINOR
        module = ast.parse(source, path, feature_version=(3, minor) if is_checked else None)
        if rewrite:
            rewriting.rewrite_asserts(module, source, path)
        older_python.translate(module, minor)
        return compile(module, path, "exec", dont_inherit=True)


def load(path: str, rewrite: bool) -> CodeType:
    for prepare in Loading.before:
        prepare(path)
    with io.FileIO(path) as file:
        source = file.readall()
    is_lasting = path.startswith((f"{TREE}/", f"{SITE}/"))
    cached = wit_world.bytecode(path, source, rewrite, Loading.minor) if is_lasting else None
    code: CodeType
    code = marshal.loads(cached) if cached else compiled(path, source, rewrite, Loading.minor)
    for observe in Loading.after:
        observe(code)
    return code


def install() -> None:
    def get_code(self: SourceFileLoader, fullname: str) -> CodeType:
        return load(self.get_filename(fullname), rewrite=False)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]
    serve_pytest(rewriting)


def serve_pytest(module: ModuleType) -> None:
    """`module` is some pytest's `_pytest.assertion.rewrite`."""

    def read_pyc(source: Path, pyc: Path, trace: object = None) -> CodeType:
        return load(str(source), rewrite=True)

    vars(module)["_read_pyc"] = read_pyc
