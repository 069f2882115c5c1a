"""Puts a mutant of one function in place of the original, in a module that has loaded."""

import ast
import gc
import inspect
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import decode_source
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType

from . import bytecode, older_python
from .survey import family

Function = ast.FunctionDef | ast.AsyncFunctionDef
KINDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


@dataclass
class Patch:
    # The mutant differs from the original only once one of these lines has run.
    lines: range
    moves_lines: bool
    # The outermost function that holds the change.
    code: CodeType


def _span(node: ast.stmt) -> range:
    first = min([node, *getattr(node, "decorator_list", ())], key=lambda one: one.lineno)
    return range(first.lineno, (node.end_lineno or node.lineno) + 1)


def _statements_in(node: ast.AST) -> Iterable[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from _statements_in(child)


def _names(code: CodeType) -> list[object]:
    """Dropping an assignment or a `yield` can change a function even where it never runs."""
    return [
        (one.co_flags & KINDS, {*one.co_varnames}, one.co_cellvars, one.co_freevars)
        for one in family(code)
    ]


def _fits(old: CodeType, new: CodeType) -> bool:
    """Whether a function that was made from `old` can be given `new`."""
    return old.co_freevars == new.co_freevars and not (old.co_flags ^ new.co_flags) & KINDS


def _defined_at(module: CodeType, name: str, line: int) -> CodeType | None:
    found = (one for one in family(module) if (one.co_name, one.co_firstlineno) == (name, line))
    return next(found, None)


class SourceFile:
    """A file that mutants change, as it is without them."""

    def __init__(self, path: str, rewrite: bool) -> None:
        self.path = path
        self.rewrite = rewrite
        with open(path, "rb") as file:
            text = decode_source(file.read())
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
        self.lines = text.split("\n")
        self.spans = [(_span(statement), statement) for statement in module.body]
        self.postpones_annotations = older_python.postpones_annotations(module)
        # Its code, for each time that it was loaded.
        self.loaded: list[CodeType] = []
        self.originals: dict[range, CodeType] = {}

    def _holding(self, line: int) -> list[ast.stmt]:
        """The statements that hold the whole line, from the outermost in."""
        found = [statement for span, statement in self.spans if line in span][:1]
        while found:
            inner = next((one for one in _statements_in(found[-1]) if line in _span(one)), None)
            if inner is None or (
                inner.lineno == line and self.lines[line - 1].encode()[: inner.col_offset].strip()
            ):
                break
            found.append(inner)
        return found

    def _compile(self, lines: list[str], span: range) -> CodeType:
        future = "from __future__ import annotations" if self.postpones_annotations else ""
        text = future + "\n" * (span.start - 1) + "\n".join(lines[span.start - 1 : span.stop - 1])
        return bytecode.compiled(self.path, text.encode(), self.rewrite, bytecode.Loading.minor)

    def patch_for(self, source: bytes, line: int) -> Patch | None:
        """Returns None unless the mutant changes only the body of a function."""
        holding = self._holding(line)
        function = next((one for one in holding[:-1] if isinstance(one, Function)), None)
        if function is None:
            return None
        lines = decode_source(source).split("\n")
        span = _span(holding[0])
        moved = range(span.start, span.stop + len(lines) - len(self.lines))
        if lines[: line - 1] != self.lines[: line - 1] or (
            lines[moved.stop - 1 :] != self.lines[span.stop - 1 :]
        ):
            return None
        if span not in self.originals:
            self.originals[span] = self._compile(self.lines, span)
        place = (function.name, _span(function).start)
        old = _defined_at(self.originals[span], *place)
        new = _defined_at(self._compile(lines, moved), *place)
        if old is None or new is None or not _fits(old, new):
            return None
        body = range(_span(function.body[0]).start, _span(function).stop)
        return Patch(_span(holding[-1]) if _names(old) == _names(new) else body, moved != span, new)

    def replacements(self, patch: Patch) -> list[tuple[CodeType, CodeType | None]]:
        """Each piece of loaded code that the patch replaces, and what can take its place."""
        pairs: list[tuple[CodeType, CodeType | None]] = []
        new = list(family(patch.code))
        for module in self.loaded:
            function = _defined_at(module, patch.code.co_name, patch.code.co_firstlineno)
            assert function is not None
            old = list(family(function))
            is_alike = [one.co_qualname for one in old] == [one.co_qualname for one in new]
            pairs.append((function, patch.code))
            for position, inner in enumerate(old[1:], 1):
                fits = is_alike and _fits(inner, new[position])
                pairs.append((inner, new[position] if fits else None))
        return pairs


def users_of(codes: list[CodeType]) -> dict[int, list[object]]:
    """The functions and unfinished generators that run each piece of code, by its `id`."""
    users: dict[int, list[object]] = {}
    for user in gc.get_referrers(*codes) if codes else ():
        if isinstance(user, FunctionType):
            users.setdefault(id(user.__code__), []).append(user)
        elif isinstance(user, GeneratorType | CoroutineType | AsyncGeneratorType):
            for frame in (getattr(user, f"{kind}_frame", None) for kind in ("gi", "cr", "ag")):
                if frame is not None:
                    users.setdefault(id(frame.f_code), []).append(user)
    return users
