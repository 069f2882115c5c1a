"""Puts back the names that old packages commonly use, and that a later Python removed."""

import ast
import importlib.abc
import importlib.resources.abc
import importlib.util
import pkgutil
from typing import Any

CONSTANT_NODES: dict[str, tuple[type, ...]] = {
    "Bytes": (bytes,),
    "Ellipsis": (type(...),),
    "NameConstant": (bool, type(None)),
    "Num": (int, float, complex),
    "Str": (str,),
}


class ConstantNode(type):
    """The type of `ast.Str` and its like, which stand for a constant of certain types."""

    def __instancecheck__(cls, node: object) -> bool:
        return isinstance(node, ast.Constant) and type(node.value) in CONSTANT_NODES[cls.__name__]

    def __call__(cls, *args: Any, **fields: Any) -> ast.Constant:
        value = args[0] if args else fields.pop("s", fields.pop("n", fields.pop("value", ...)))
        return ast.Constant(value, **fields)


def _find_loader(name: str) -> Any:
    spec = importlib.util.find_spec(name)
    return spec and spec.loader


def install(minor: int) -> None:
    if minor < 14:
        for name in ("ResourceReader", "Traversable", "TraversableResources"):
            setattr(importlib.abc, name, getattr(importlib.resources.abc, name))
        vars(ast).update({name: ConstantNode(name, (), {}) for name in CONSTANT_NODES})
        for name in ("n", "s"):
            setattr(ast.Constant, name, property(lambda node: node.value))
        vars(pkgutil).update(find_loader=_find_loader, get_loader=_find_loader)
