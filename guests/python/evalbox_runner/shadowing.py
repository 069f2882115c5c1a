"""Lets the tree's modules win over the snapshot's of the same name.

Otherwise the oracle of a tree that holds, say, `packaging` would check our copy.
"""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from wit_world.imports import tree

# A native interpreter has these before it looks at `sys.path`, or pytest is made of them.
NEVER_SHADOWED = {"__main__", "_pytest", "encodings", "pytest", "wit_world"}


class SetAside:
    """Gives a snapshot module back if nothing on `sys.path` has its name after all."""

    def __init__(self) -> None:
        self.packages: dict[str, dict[str, ModuleType]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self.packages else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules.update(self.packages[module.__name__])


def let_the_tree_win(root: str, import_roots: list[str]) -> None:
    """Any directory that is no package may be put on `sys.path` later, so all count."""
    paths = {f"{root}/{path}" for path in tree.paths() if path.endswith(".py")}
    for directory in import_roots:
        if not directory.startswith(root):
            names = os.listdir(directory)
            found = (f"{directory}/{name}{end}" for name in names for end in ("", "/__init__.py"))
            paths.update(path for path in found if path.endswith(".py") and os.path.exists(path))
    aside = SetAside()
    for path in sorted(paths):
        directory, _, name = path.removesuffix(".py").removesuffix("/__init__").rpartition("/")
        importable = directory in import_roots or f"{directory}/__init__.py" not in paths
        if importable and _can_be_shadowed(name):
            family = [key for key in sys.modules if key.partition(".")[0] == name]
            aside.packages[name] = {key: sys.modules.pop(key) for key in family}
    if aside.packages:
        sys.meta_path.insert(sys.meta_path.index(PathFinder) + 1, aside)


def _can_be_shadowed(name: str) -> bool:
    spec = getattr(sys.modules.get(name), "__spec__", None)
    built_in = spec is None or spec.origin in ("built-in", "frozen")
    return not built_in and name not in NEVER_SHADOWED
