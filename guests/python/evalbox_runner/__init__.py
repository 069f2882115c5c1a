"""pytest and unittest as a component of the `oracle` world.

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

from . import (
    bytecode,
    command,
    descriptors,
    event_loop,
    lacks,
    request,
    session,
    snapshot,
    time_zones,
)


class Runner(exports.Runner):
    def run(self, args: list[str]) -> None:
        asked = request.parse(args[0])
        roots = [os.path.normpath(f"{request.TREE}/{root}") for root in [".", *asked.roots]]
        # The snapshot holds the seed of whoever built it.
        random.seed(os.urandom(32))
        sys.path_importer_cache.clear()
        bytecode.install()
        if asked.command is not None:
            wit_world.exit_status(command.run(asked.command, roots, asked.mutation))
        elif (problem := session.run(asked.tests, roots, asked.mutation)) is not None:
            raise Err(problem)


class WitWorld(wit_world.WitWorld):
    def compile(self, path: str, source: bytes, rewrite: bool, minor: int) -> bytes | None:
        return bytecode.marshalled(path, source, rewrite, minor)


snapshot.import_everything()
descriptors.install()
event_loop.install()
time_zones.install()
lacks.install()
sys.dont_write_bytecode = True
# A collection would otherwise walk, and so copy, every page of the snapshot.
gc.collect()
gc.freeze()
# Collecting takes a twentieth of a suite's time if it is as frequent as usual.
gc.set_threshold(20_000)
