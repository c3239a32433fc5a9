"""Each call is written once, as a coroutine. Under asyncio its waits yield to the event loop. In a
blocking session they block instead, so one step runs the coroutine to its end."""

import asyncio
import contextlib
import functools
import itertools
import operator
import threading
import time
from _thread import allocate_lock, get_ident
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from ._arguments import milliseconds

T = TypeVar("T")

# Python runs a signal's handler only in the main thread and between C calls. Even a wait on a lock
# sleeps through a signal that came just before it, or that went to another thread.
SIGNAL_CHECK_S = 0.1


class Deadline:
    def __init__(self, timeout: float | None) -> None:
        milliseconds("timeout", timeout)
        self._only_tries = timeout == 0
        self._end = None if timeout is None else time.monotonic() + timeout

    def left(self) -> float | None:
        return None if self._end is None else max(self._end - time.monotonic(), 0)

    def for_call(self) -> float | None:
        """The timeout of a call that is part of the wait. A try has none: it needs an answer."""
        left = self.left()
        return None if left is None or self._only_tries else max(left, 1e-6)

    def nap(self) -> float:
        """How long a thread may block now: zero once the deadline has passed."""
        longest = SIGNAL_CHECK_S if get_ident() == threading.main_thread().ident else 3600
        left = self.left()
        return longest if left is None else min(left, longest)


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
            gate = allocate_lock()
            gate.acquire()
            wake = gate.release
        else:
            loop = asyncio.get_running_loop()
            woken: asyncio.Future[None] = loop.create_future()
            wake = functools.partial(loop.call_soon_threadsafe, woken.cancel)
        self._wakers.add(wake)
        try:
            if blocking:
                deadline = Deadline(timeout)
                while nap := deadline.nap():
                    if self.is_set or gate.acquire(timeout=nap):
                        break
            elif not self.is_set:
                await asyncio.wait([woken], timeout=timeout)
            return self.is_set
        finally:
            self._wakers.discard(wake)


def run(function: Callable[..., Coroutine[Any, Any, T]], /, *arguments: Any, **options: Any) -> T:
    """Runs a call of a blocking session. Built-ins make the coroutine and start it, since an
    interrupt between the two would print that it was never awaited."""
    coroutines = itertools.starmap(functools.partial(function, **options), [arguments])
    try:
        next(map(operator.methodcaller("send", None), coroutines))
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("a blocking call yielded")
