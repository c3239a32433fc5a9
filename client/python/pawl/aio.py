"""Pawl for asyncio: the calls of `pawl`, as coroutines. Cancelling one leaves nothing behind.

    async with pawl.aio.connect() as s, s.lock("/job") as held:
        await work(held.token)
"""

import asyncio
import contextlib
import os
from collections.abc import Callable

from ._arguments import callback
from ._cells import Cell
from ._client import Client
from ._handles import Handle
from ._held import opening
from ._items import Item
from ._locks import Lock
from ._once import Job
from ._registrations import Registration
from ._session import Session
from ._streams import Stream
from ._values import Event
from ._views import View
from ._watches import Watch

__all__ = [
    "Cell",
    "Handle",
    "Item",
    "Job",
    "Lock",
    "Registration",
    "Session",
    "Stream",
    "View",
    "Watch",
    "connect",
    "open_cell",
]


@opening
def connect(
    config: str | os.PathLike[str] | None = None,
    *,
    lease: float | None = None,
    grace: float | None = None,
    label: str = "",
    on_event: Callable[[Event], object] | None = None,
    login: str | None = None,
    secret: bytes | None = None,
    resume: int | None = None,
    renew_on_request: bool = False,
    renewal_events: bool = False,
    timeout: float | None = 10,
) -> Session:
    """As pawl.connect, but `on_event` runs in this event loop."""
    callback("on_event", on_event)
    loops: list[asyncio.AbstractEventLoop] = []

    def tell(event: Event | None) -> None:
        if on_event is not None and event is not None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loops[0].call_soon_threadsafe(on_event, event)

    client = Client(
        False,
        config,
        lease,
        grace,
        label,
        tell,
        login,
        secret,
        resume,
        renew_on_request,
        renewal_events,
    )
    return Session(client, timeout, lambda: loops.append(asyncio.get_running_loop()))


@opening
def open_cell(config: str | os.PathLike[str] | None = None) -> Cell:
    """As pawl.open_cell."""
    return Cell(Client(False, config))
