"""Iterators that wait: watches, and the successive states of a recipe."""

from __future__ import annotations

import collections
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

from ._arguments import number, text
from ._client import Client
from ._held import Held
from ._library import Constant, lib
from ._pointers import Pointer
from ._values import Change, read_changes
from ._errors import Closed

T = TypeVar("T")


class Stream(Held, Generic[T]):
    """An iterator for one reader at a time. It ends when it or its session is closed, which any
    thread may do. A wait that times out or is interrupted loses nothing."""

    _noun = "stream"

    def __init__(
        self,
        client: Client,
        get: Callable[[float | None], Awaitable[T]],
        stop: Callable[[], None],
        start: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        super().__init__(client)
        self._get, self._stop, self._start = get, stop, start

    async def next(self, timeout: float | None = None) -> T:
        """The next one, or TimedOut."""
        return await self._get(timeout)

    def close(self) -> None:
        self._stop()

    def __aiter__(self) -> Stream[T]:
        return self

    async def __anext__(self) -> T:
        try:
            return await self.next()
        except Closed:
            raise StopAsyncIteration from None

    async def _open(self) -> None:
        if self._start is not None:
            await self._start()

    def _let_go(self) -> None:
        self._stop()


def watch(
    client: Client, path: str, flags: int, start: int | None, timeout: float | None
) -> Stream[Change]:
    pointer = Pointer()
    unread: collections.deque[Change] = collections.deque()

    def keep(result: Any) -> None:
        unread.extend(read_changes(result))

    async def get(timeout: float | None) -> Change:
        if pointer.closing:
            raise Closed("the watch was closed")
        if not unread:
            tries = Constant.TRY * (timeout == 0)
            await client.call(lib.pawl_watch_next, (pointer,), keep, timeout or None, flags=tries)
        return unread.popleft()

    async def open_watch() -> None:
        arguments = (client.session, text("path", path))
        revision = number("start", start)
        await client.call(
            lib.pawl_watch_open, arguments, id, timeout, pointer, flags=flags, revision=revision
        )

    return Stream(client, get, lambda: client.close_watch(pointer), open_watch)
