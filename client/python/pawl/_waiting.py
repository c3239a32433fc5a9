"""Each call is written once, as a coroutine. Under asyncio its waits yield to the event loop. In a
blocking session they block instead, so one step runs the coroutine to its end."""

import asyncio
import contextlib
import functools
import threading
import time
from collections.abc import Callable, Coroutine, Generator, Iterator
from contextlib import AbstractAsyncContextManager
from typing import Any, ParamSpec, TypeVar

from ._arguments import milliseconds

T = TypeVar("T")
P = ParamSpec("P")

# Python runs a signal's handler only in the main thread and between C calls. Even a wait on a lock
# sleeps through a signal that came just before it, or that went to another thread.
SIGNAL_CHECK_S = 0.1


class Deadline:
    def __init__(self, timeout: float | None) -> None:
        milliseconds("timeout", timeout)
        self._end = None if timeout is None else time.monotonic() + timeout

    def left(self) -> float | None:
        return None if self._end is None else max(self._end - time.monotonic(), 0)

    def naps(self) -> Iterator[float]:
        """How long a thread may block each time, until the deadline."""
        is_main = threading.current_thread() is threading.main_thread()
        longest = SIGNAL_CHECK_S if is_main else 3600
        while (left := self.left()) != 0:
            yield longest if left is None else min(left, longest)


class Latch:
    """Set once, from any thread. Threads and tasks can wait for it, and Ctrl-C stops them."""

    def __init__(self) -> None:
        self.is_set = False
        self._wakers: set[Callable[[], object]] = set()

    def set(self) -> None:
        self.is_set = True
        for wake in list(self._wakers):
            # A waiter may have been woken already, or have left with its event loop.
            with contextlib.suppress(RuntimeError):
                wake()

    async def wait(self, blocking: bool, timeout: float | None = None) -> bool:
        wake: Callable[[], object]
        if blocking:
            gate = threading.Lock()
            gate.acquire()
            wake = gate.release
        else:
            loop = asyncio.get_running_loop()
            woken: asyncio.Future[None] = loop.create_future()
            wake = functools.partial(loop.call_soon_threadsafe, woken.cancel)
        self._wakers.add(wake)
        try:
            if blocking:
                for nap in Deadline(timeout).naps():
                    if self.is_set or gate.acquire(timeout=nap):
                        break
            elif not self.is_set:
                await asyncio.wait([woken], timeout=timeout)
            return self.is_set
        finally:
            self._wakers.discard(wake)


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a call of a blocking session."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("a blocking call yielded")


class Opening(Coroutine[Any, Any, T]):
    """A coroutine whose result is a context manager, so `async with` needs no `await`."""

    _opened: AbstractAsyncContextManager[Any]

    def __init__(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        self._coroutine = coroutine

    def __await__(self) -> Generator[Any, None, T]:
        return self._coroutine.__await__()

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *exception: Any) -> Any:
        return self._coroutine.throw(*exception)

    def close(self) -> None:
        self._coroutine.close()

    async def __aenter__(self) -> T:
        self._opened = await self._coroutine
        entered: T = await self._opened.__aenter__()
        return entered

    async def __aexit__(self, *exception: Any) -> None:
        await self._opened.__aexit__(*exception)


def opening(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Opening[T]]:
    @functools.wraps(function)
    def start(*arguments: P.args, **options: P.kwargs) -> Opening[T]:
        return Opening(function(*arguments, **options))

    return start
