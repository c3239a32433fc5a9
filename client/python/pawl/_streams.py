"""Iterators that wait."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from ._client import Client
from ._held import Held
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
        self._client.check_not_forked()  # Or what has already come would be read twice.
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
