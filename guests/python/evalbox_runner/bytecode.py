"""Imports the tree's source through the host's cache of bytecode.

The source is always read, and a `.pyc` file in the tree never is.
"""

import ast
import marshal
import warnings
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

import wit_world
from _pytest.assertion import rewrite as rewriting


def marshalled(path: str, source: bytes, rewrite: bool) -> bytes | None:
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return marshal.dumps(_compile(path, source, rewrite))
        except (SyntaxError, ValueError, RecursionError, Warning):
            return None


def _compile(path: str, source: bytes, rewrite: bool) -> CodeType:
    if not rewrite:
        return compile(source, path, "exec", dont_inherit=True)
    module = ast.parse(source, filename=path)
    rewriting.rewrite_asserts(module, source, path)
    return compile(module, path, "exec", dont_inherit=True)


def _load(path: str, rewrite: bool) -> CodeType:
    with open(path, "rb") as file:
        source = file.read()
    cached = wit_world.bytecode(path, source, rewrite) if not path.startswith("/tmp/") else None
    if cached is None:
        return _compile(path, source, rewrite)
    code: CodeType = marshal.loads(cached)
    return code


def install() -> None:
    def get_code(self: SourceFileLoader, fullname: str) -> CodeType:
        return _load(self.get_filename(fullname), rewrite=False)

    def read_pyc(source: Path, pyc: Path, trace: object = None) -> CodeType:
        return _load(str(source), rewrite=True)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]
    rewriting._read_pyc = read_pyc
