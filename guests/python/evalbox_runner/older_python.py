"""Makes this Python act as an environment's older one, where ordinary code can tell them apart."""

import ast
import asyncio
import builtins
import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

MINOR = sys.version_info.minor
# The name of `_as_defined` among the builtins. No source code can spell it.
DECORATOR = "@evalbox_as_defined"
Function = ast.FunctionDef | ast.AsyncFunctionDef


def install(minor: int) -> None:
    if minor >= MINOR:
        return
    vars(builtins)[DECORATOR] = _as_defined
    _make_event_loops_on_demand()
    deprecated = vars(warnings)["_deprecated"]

    def unless_newer(name: str, *args: Any, remove: tuple[int, int], **kwargs: Any) -> None:
        # What Python 3.14 removes or deprecates in `asyncio` raised no warning before.
        if not name.startswith("asyncio."):
            deprecated(name, *args, remove=remove, **kwargs)

    vars(warnings)["_deprecated"] = unless_newer


def _make_event_loops_on_demand() -> None:
    policy = vars(asyncio.events)["_BaseDefaultEventLoopPolicy"]
    get, set_loop = policy.get_event_loop, policy.set_event_loop

    def set_event_loop(self: Any, loop: Any) -> None:
        self._local.was_set = True
        set_loop(self, loop)

    def get_event_loop(self: Any) -> Any:
        if not hasattr(self._local, "was_set"):
            self.set_event_loop(self.new_event_loop())
        return get(self)

    policy.get_event_loop, policy.set_event_loop = get_event_loop, set_event_loop


@contextlib.contextmanager
def without_newer_warnings(minor: int) -> Iterator[None]:
    with warnings.catch_warnings():
        if minor < 14:
            warnings.filterwarnings("ignore", "'.*' in a 'finally' block", SyntaxWarning)
        yield


def _as_defined(doc: str | None) -> Callable[[FunctionType], FunctionType]:
    def decorate(function: FunctionType) -> FunctionType:
        function.__annotations__ = function.__annotations__
        function.__doc__ = doc or function.__doc__
        return function

    return decorate


def translate(module: ast.Module, minor: int) -> None:
    """Annotations were evaluated at once before 3.14, and docstrings kept indents before 3.13."""
    if minor < MINOR:
        _Translation(not postpones_annotations(module), keeps_indent=minor < 13).scope(module)


def postpones_annotations(module: ast.Module) -> bool:
    futures = (s for s in module.body if isinstance(s, ast.ImportFrom) and s.module == "__future__")
    return any(name.name == "annotations" for future in futures for name in future.names)


class _Translation:
    def __init__(self, is_eager: bool, keeps_indent: bool) -> None:
        self.is_eager = is_eager
        self.keeps_indent = keeps_indent

    def indented_docstring(self, node: ast.Module | ast.ClassDef | Function) -> str | None:
        doc = ast.get_docstring(node, clean=False) or ""
        return doc if self.keeps_indent and ("\n " in doc or doc.startswith(" ")) else None

    def scope(self, node: ast.Module | ast.ClassDef) -> None:
        added = []
        if self.block(node, node):
            added.append(_assign(_name("__annotations__", ast.Store()), ast.Dict([], [])))
        if doc := self.indented_docstring(node):
            added.append(_assign(_name("__doc__", ast.Store()), ast.Constant(doc)))
        if not added:
            return
        start = 0 if ast.get_docstring(node, clean=False) is None else 1
        while start < len(node.body) and getattr(node.body[start], "module", "") == "__future__":
            start += 1
        node.body[start:start] = [_placed(statement, node.body[0]) for statement in added]

    def function(self, node: Function) -> None:
        self.block(node, None)
        doc = self.indented_docstring(node)
        given = node.args
        arguments = [*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg]
        is_annotated = node.returns or any(one and one.annotation for one in arguments)
        if doc or (self.is_eager and is_annotated):
            call = ast.Call(_name(DECORATOR, ast.Load()), [ast.Constant(doc)], [])
            node.decorator_list.append(_placed(call, node))

    def block(self, node: ast.AST, owner: ast.Module | ast.ClassDef | None) -> bool:
        """Translates the statements in `node`. Returns whether any annotates a name of `owner`."""
        annotates = False
        for field in ("body", "orelse", "finalbody", "handlers", "cases"):
            translated: list[ast.AST] = []
            for child in getattr(node, field, ()):
                if isinstance(child, ast.AnnAssign) and child.simple and owner and self.is_eager:
                    annotates = True
                    translated += _annotating(child, owner)
                    continue
                if isinstance(child, ast.ClassDef):
                    self.scope(child)
                elif isinstance(child, Function):
                    self.function(child)
                else:
                    annotates |= self.block(child, owner)
                translated.append(child)
            if translated:
                setattr(node, field, translated)
        return annotates


def _annotating(node: ast.AnnAssign, owner: ast.Module | ast.ClassDef) -> list[ast.stmt]:
    assert isinstance(node.target, ast.Name)
    name = node.target.id
    if isinstance(owner, ast.ClassDef) and name.startswith("__") and not name.endswith("__"):
        name = f"_{owner.name.lstrip('_')}{name}"
    entry = ast.Subscript(_name("__annotations__", ast.Load()), ast.Constant(name), ast.Store())
    statements = [_assign(node.target, node.value)] if node.value else []
    return [_placed(one, node) for one in [*statements, _assign(entry, node.annotation)]]


def _name(name: str, context: ast.expr_context) -> ast.Name:
    return ast.Name(name, context)


def _assign(target: ast.expr, value: ast.expr) -> ast.stmt:
    return ast.Assign([target], value)


def _placed(node: Any, place: ast.stmt) -> Any:
    node.lineno = node.end_lineno = place.lineno
    node.col_offset = node.end_col_offset = place.col_offset
    return ast.fix_missing_locations(node)
