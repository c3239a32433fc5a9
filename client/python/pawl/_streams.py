"""Iterators that wait: watches, and the successive states of a recipe."""

from __future__ import annotations

import collections
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

from ._arguments import number, text
from ._client import Client, Pointer
from ._library import Constant, lib
from ._values import Change, read_changes
from ._errors import Closed

T = TypeVar("T")


class Stream(Generic[T]):
    """An iterator for one reader at a time. It ends when it or its session is closed, which any
    thread may do. A wait that times out or is interrupted loses nothing."""

    def __init__(self, get: Callable[[float | None], Awaitable[T]], stop: Callable[[], None]):
        self._get, self._stop = get, stop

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

    async def __aenter__(self) -> Stream[T]:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


async def watch(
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

    def stop() -> None:
        client.close_object(pointer, lib.pawl_watch_close)

    arguments = (client.session, text("path", path))
    revision = number("start", start)
    try:
        await client.call(
            lib.pawl_watch_open,
            arguments,
            id,
            timeout,
            pointer,
            flags=flags,
            revision=revision,
        )
    except BaseException:
        stop()
        raise
    return Stream(get, stop)
