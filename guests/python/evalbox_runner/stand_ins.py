"""Stands in for modules that load natively and cannot load here.

A test file or `conftest.py` often imports one for the sake of a few tests. Its import then
works, and only the tests that use the module are unsupported. An installed package still gets
an `ImportError` wherever it may have a pure fallback.
"""

import contextlib
import dis
import importlib.metadata
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import PathFinder
from types import FrameType, ModuleType
from typing import Any, NoReturn

from . import lacks
from .request import SITE, TREE

# The stand-ins by name. They stay out of `sys.modules`, where a package would find them.
MODULES: dict[str, ModuleType] = {}
# What can be done with a value, apart from naming it in an annotation or an `except`.
USES = (
    "bool iter len getitem setitem contains int float index str format fspath enter "
    "lt le gt ge neg invert add radd sub rsub mul rmul truediv rtruediv mod pow and rand xor"
)

# pytest imports in these what a test or the project's settings name.
PYTEST_IMPORTERS = ("importorskip", "_resolve_warning_category")
# What these lack here, they have on Linux.
SYSTEM_MODULES = ("errno", "os", "select", "signal", "socket")


class Placeholder(type):
    """The type of whatever a stand-in holds. Each is a class, and refuses to be used."""

    evalbox_feature: str

    def __getattr__(cls, name: str) -> type:
        return _placeholder(cls, name, cls.evalbox_feature)

    def __call__(cls, *args: object, **kwargs: object) -> type:
        # A package may prepare something as it loads, such as a TLS context, that no test uses.
        if not lacks.is_package_loading():
            lacks.refuse(cls.evalbox_feature)
        return _placeholder(cls, "result", cls.evalbox_feature)

    def __eq__(cls, other: object) -> bool:
        if other is not cls and lacks.Watch.in_check and not isinstance(other, type | None):
            lacks.note(cls.evalbox_feature)
        return other is cls

    __hash__ = type.__hash__


def _refuse_use(cls: Placeholder, *args: object, **kwargs: object) -> NoReturn:
    lacks.refuse(cls.evalbox_feature)


for _use in USES.split():
    setattr(Placeholder, f"__{_use}__", _refuse_use)


def _placeholder(owner: Any, name: str, feature: str) -> type:
    # Python and pytest look for such names on every module and class that they meet.
    if name.startswith(("__", "_pytest", "pytest", "_is_protocol")):
        raise AttributeError(name, name=name, obj=owner)
    # Even a value that is only passed along could change how a test ends.
    if lacks.Watch.in_check:
        lacks.Watch.in_passing.add(feature)
    # As a warning it can stand in an `except`, and in a filter of warnings.
    made = Placeholder(name, (Warning,), {"evalbox_feature": feature})
    setattr(owner, name, made)
    return made


def _stand_in(name: str, feature: str) -> ModuleType:
    module = MODULES[name] = ModuleType(name)
    vars(module).update(
        __path__=[],
        __getattr__=lambda attribute: _placeholder(module, attribute, feature),
        evalbox_feature=feature,
    )
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        vars(module)["__version__"] = importlib.metadata.version(name)
    parent, _, last = name.rpartition(".")
    if parent in MODULES:
        setattr(MODULES[parent], last, module)
    return module


class CompiledModules:
    """A finder that says why a compiled extension is not found."""

    def __init__(self, files: list[str]) -> None:
        stems = (path.partition(".")[0] for path in files)
        # Some packages ship the source beside what they compiled it to.
        alone = (stem for stem in stems if not os.path.exists(f"{SITE}/{stem}.py"))
        self.names = {stem.replace("/", ".") for stem in alone}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> None:
        if name in self.names:
            error = ModuleNotFoundError(f"No module named {name!r}", name=name)
            setattr(error, lacks.MARK, f"the compiled extension `{name}`")
            raise error


def _importer() -> FrameType:
    """The frame that asked for the import which is under way."""
    frame = sys._getframe(2)
    while frame.f_back and "importlib" in frame.f_code.co_filename:
        frame = frame.f_back
    return frame


def _is_in_try(frame: FrameType) -> bool:
    entries = vars(dis)["_parse_exception_table"](frame.f_code)
    return any(entry.start <= frame.f_lasti < entry.end for entry in entries)


def _is_for_the_tree(frame: FrameType) -> bool:
    code = frame.f_code
    return code.co_filename.startswith(f"{TREE}/") or code.co_name in PYTEST_IMPORTERS


def _came_through_the_tree(error: BaseException) -> bool:
    trace = error.__traceback__
    while trace and not trace.tb_frame.f_code.co_filename.startswith(f"{TREE}/"):
        trace = trace.tb_next
    return trace is not None


def _known_feature(name: str) -> str | None:
    """What is lacking, if this module or a package above it has a stand-in."""
    while name and name not in MODULES:
        name = name.rpartition(".")[0]
    return MODULES[name].evalbox_feature if name else None


def _explain(error: BaseException) -> str | None:
    """Built-in code rejects a placeholder by its type, without using it."""
    if isinstance(error, AttributeError) and any(error.obj is one for one in MODULES.values()):
        return str(vars(error.obj)["evalbox_feature"])
    if isinstance(error, TypeError) and Placeholder.__name__ in lacks.first_text(error):
        return " or ".join(sorted({module.evalbox_feature for module in MODULES.values()}))
    return None


def install(compiled_files: list[str]) -> None:
    # Otherwise a folder of type stubs with the same name would be found in its place.
    sys.meta_path.insert(sys.meta_path.index(PathFinder), CompiledModules(compiled_files))
    lacks.Watch.explainers.append(_explain)
    machinery = vars(importlib)["_bootstrap"]
    real = machinery._find_and_load

    def find_and_load(name: str, import_: Callable[..., Any]) -> Any:
        importer = _importer()
        is_for_the_tree = _is_for_the_tree(importer)
        if is_for_the_tree and (feature := _known_feature(name)) and name not in sys.modules:
            return MODULES.get(name) or _stand_in(name, feature)
        try:
            return real(name, import_)
        except Exception as error:
            is_standard = lacks.is_absent_here(name) and not name.startswith("_")
            if is_standard and (is_for_the_tree or not _is_in_try(importer)):
                feature = f"the module `{name.partition('.')[0]}`"
            elif is_for_the_tree and not _came_through_the_tree(error):
                feature = _lack_behind(error)
            else:
                feature = None
            if feature is None:
                raise
        # `import a.b` binds `a`, which may have failed to load as well.
        parts = name.split(".")
        for count in range(1, len(parts) + 1):
            package = ".".join(parts[:count])
            if package not in MODULES and package not in sys.modules:
                _stand_in(package, feature)
        return MODULES[name]

    # Warnings and tracebacks pass over the frames of this file.
    code = find_and_load.__code__
    find_and_load.__code__ = code.replace(co_filename=real.__code__.co_filename)
    machinery._find_and_load = find_and_load


def _lack_behind(error: BaseException) -> str | None:
    """Only a sure sign counts, since a package that is broken natively must fail here too."""
    for one in lacks.chain(error):
        if marked := vars(one).get(lacks.MARK):
            return str(marked)
        if isinstance(one, ImportError) and lacks.is_absent_here(one.name):
            return f"the module `{one.name}`"
        if isinstance(one, AttributeError) and getattr(one.obj, "__name__", "") in SYSTEM_MODULES:
            return f"`{one.obj.__name__}.{one.name}`"  # type: ignore[attr-defined]
    return None
