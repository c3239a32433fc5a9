"""Pawl for asyncio: the calls of `pawl`, as coroutines. Cancelling one leaves nothing behind.

    async with pawl.aio.connect() as s, s.lock("/job") as held:
        await work(held.token)
"""

import asyncio
import contextlib
import os
from collections.abc import Callable

from ._client import Client
from ._locks import Lock
from ._recipes import Item, Registration
from ._session import Session
from ._streams import Stream
from ._values import Event
from ._waiting import opening

__all__ = ["Item", "Lock", "Registration", "Session", "Stream", "connect"]


@opening
async def connect(
    config: str | os.PathLike[str] | None = None,
    *,
    lease: float | None = None,
    grace: float | None = None,
    label: str = "",
    on_event: Callable[[Event], object] | None = None,
    timeout: float | None = 10,
) -> Session:
    """As pawl.connect, but `on_event` runs in this event loop."""
    loop = asyncio.get_running_loop()

    def tell(event: Event | None) -> None:
        if on_event is not None and event is not None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(on_event, event)

    client = Client(False, config, lease, grace, label, tell)
    await client.open(timeout)
    return Session(client)
