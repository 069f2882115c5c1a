"""pytest as a component of the `oracle` world.

componentize-py imports this package while it builds the component and keeps the
memory that results. So whatever happens at import costs nothing at run time, and
a module that is not imported by then does not exist later.
"""

import gc
import os
import random
import sys

import wit_world
from componentize_py_types import Err
from wit_world import exports

from . import bytecode, lacks, session, shadowing, snapshot

TREE = "/tree"
SITE = "/site"
ROOT_OPTION = "--root="


class Runner(exports.Runner):
    def run(self, args: list[str]) -> None:
        """`args` are the tests, and one `--root=DIR` for each further import root."""
        tests = [arg for arg in args if not arg.startswith(ROOT_OPTION)]
        roots = [TREE] + [
            os.path.normpath(f"{TREE}/{arg.removeprefix(ROOT_OPTION)}")
            for arg in args
            if arg.startswith(ROOT_OPTION)
        ]
        os.chdir(TREE)
        # The snapshot holds the seed of whoever built it.
        random.seed(os.urandom(32))
        sys.argv = ["pytest", *tests]
        sys.path[:] = [*roots, SITE]
        sys.path_importer_cache.clear()
        shadowing.let_the_tree_win(TREE, sys.path)
        bytecode.install()
        try:
            problem = session.run(tests, TREE)
        finally:
            for stream in (sys.__stdout__, sys.__stderr__):
                if stream and not stream.closed:
                    stream.flush()
        if problem is not None:
            raise Err(problem)


class WitWorld(wit_world.WitWorld):
    def compile(self, path: str, source: bytes, rewrite: bool) -> bytes | None:
        return bytecode.marshalled(path, source, rewrite)


snapshot.import_everything()
lacks.install()
sys.dont_write_bytecode = True
# A collection would otherwise walk, and so copy, every page of the snapshot.
gc.collect()
gc.freeze()
