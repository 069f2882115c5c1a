"""Lets `asyncio` run without sockets: its loop only ever waits for its own timers."""

import asyncio.selector_events
import asyncio.unix_events
import selectors
from collections.abc import Mapping
from time import sleep
from typing import Any, NoReturn

from . import lacks


class TimersOnly(selectors.BaseSelector):
    def register(self, fileobj: Any, events: int, data: Any = None) -> NoReturn:
        lacks.refuse("waiting for a file or socket in `asyncio`")

    def unregister(self, fileobj: Any) -> NoReturn:
        raise KeyError(fileobj)

    def select(self, timeout: float | None = None) -> list[Any]:
        if timeout is None:
            lacks.refuse("a thread, socket or signal to wake `asyncio`")
        if timeout > 0:
            sleep(timeout)
        return []

    def get_map(self) -> Mapping[Any, selectors.SelectorKey]:
        return {}


def install() -> None:
    loop: Any = asyncio.selector_events.BaseSelectorEventLoop
    start = loop.__init__

    def start_without_sockets(self: Any, selector: selectors.BaseSelector | None = None) -> None:
        start(self, TimersOnly())

    loop.__init__ = start_without_sockets
    # These serve the pair of sockets by which another thread wakes the loop.
    for name in ("_make_self_pipe", "_close_self_pipe", "_write_to_self"):
        setattr(loop, name, lambda self: None)
    unix_loop = vars(asyncio.unix_events)["_UnixSelectorEventLoop"]
    unix_loop.add_signal_handler = lambda *args: lacks.refuse(lacks.SIGNALS)
