"""A lock that is held."""

from __future__ import annotations

from typing import Any

from ._arguments import Value, check, contents, milliseconds, number, text
from ._client import Client, Pointer
from ._library import Constant, lib
from ._values import read_text
from ._waiting import Deadline, Latch
from ._errors import Error, Forked, NotHolder


class Lock:
    """Held until it is released or its session ends. Leaving a `with` block releases it, and
    raises if it was lost or in doubt by then without the program having learned so."""

    def __init__(self, client: Client, handle: Pointer, path: str, result: Any) -> None:
        self.path = path
        self.token: int = result.token
        """Larger than that of every earlier grant: give it to whatever the lock protects."""
        self.sequencer = read_text(result.sequencer)
        """Names this grant, for the `sequencer` of a write, in any process."""
        self._client, self._handle = client, handle
        self._warned = False

    def check(self) -> None:
        """Raises a kind of Lost unless the lock is certainly held now. Asks no one."""
        self._warned = True
        with self._client.using():
            if self._handle.closing:
                raise NotHolder(f"the lock on {self.path} was released")
            check(lib.pawl_holding(self._handle, None))
            check(lib.pawl_session_state(self._client.session))
        self._warned = False

    @property
    def holding(self) -> bool:
        """Whether `check` would pass."""
        try:
            self.check()
        except Error:
            return False
        return True

    async def wait_for_doubt(self, timeout: float | None = None) -> bool:
        """True as soon as `holding` is false; False if the timeout passes first."""
        deadline = Deadline(timeout)
        while True:
            self._client.listeners.add(changed := Latch())
            try:
                if not self.holding:
                    return True
                if deadline.left() == 0:
                    return False
                await changed.wait(self._client.blocking, deadline.left())
            finally:
                self._client.listeners.discard(changed)

    async def publish(self, value: Value, *, timeout: float | None = None) -> None:
        """Makes `value` the one that `leader` gives, for as long as this grant stands."""
        if self._handle.closing:
            self.check()
        arguments = (self._handle, *contents(value))
        await self._client.call(
            lib.pawl_set_contents, arguments, id, timeout, flags=Constant.PUBLISH
        )

    async def release(self) -> None:
        """Never fails. If the cell is away, the lock goes when it is back, or with the session."""
        await self._client.close_handle(self._handle, wait=True)

    async def __aenter__(self) -> Lock:
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        try:
            if kind is None and not self._warned and not self._handle.closing:
                self.check()
        except Forked:
            pass
        finally:
            await self.release()


async def acquire(
    client: Client,
    path: str,
    value: Value | None,
    shared: bool,
    limit: int | None,
    lock_delay: float,
    timeout: float | None,
) -> Lock:
    handle = Pointer()
    published = () if value is None else contents(value)
    try:
        return await client.call(
            lib.pawl_lock if value is None else lib.pawl_elect,
            (client.session, text("path", path), *published),
            lambda result: Lock(client, handle, path, result),
            timeout or None,
            handle,
            flags=Constant.TRY * (timeout == 0),
            mode=Constant.SHARED * (shared or limit is not None),
            limit=number("limit", limit, 32),
            lock_delay_ms=milliseconds("lock_delay", lock_delay),
            events=Constant.EVENT_INVALID,
        )
    except BaseException:
        await client.close_handle(handle, wait=False)
        raise
