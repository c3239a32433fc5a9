"""Each call is written once, as a coroutine. Under asyncio its waits yield to the event loop. In a
blocking session they block instead, so one step runs the coroutine to its end."""

import asyncio
import collections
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
from ._errors import Invalid

T = TypeVar("T")

# Python runs a signal's handler only in the main thread and between C calls. Even a wait on a lock
# sleeps through a signal that came just before it, or that went to another thread.
SIGNAL_CHECK_S = 0.1


def check_needs_answer(timeout: float | None) -> None:
    if timeout == 0:
        raise Invalid("this call needs the cell's answer, so its timeout must be above zero")


class Deadline:
    def __init__(self, timeout: float | None) -> None:
        milliseconds("timeout", timeout)
        self.timeout, self.only_tries = timeout, timeout == 0
        self._end = None if timeout is None else time.monotonic() + float(timeout)

    def left(self) -> float | None:
        return None if self._end is None else max(self._end - time.monotonic(), 0)

    def for_call(self) -> float | None:
        """The timeout of a call that is part of the wait. A try has none: it needs an answer."""
        left = self.left()
        return None if left is None or self.only_tries else max(left, 1e-6)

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

    def when_set(self, work: Callable[[], object]) -> None:
        """`work` must not block, and may run twice."""
        self._wakers.add(work)
        if self.is_set:
            work()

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


class Turns:
    """Lets so many tasks go on at a time, in order of arrival. A task joins with a Latch, waits for
    that, and must leave whether or not its turn came. Call both under the client's mutex."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._inside: set[Latch] = set()
        self._waiting: collections.OrderedDict[Latch, None] = collections.OrderedDict()

    def join(self, ticket: Latch) -> None:
        self._waiting[ticket] = None
        self._admit()

    def leave(self, ticket: Latch) -> bool:
        """True if nobody is left."""
        self._inside.discard(ticket)
        self._waiting.pop(ticket, None)
        self._admit()
        return not self._inside

    def _admit(self) -> None:
        while self._waiting and len(self._inside) < self._room:
            ticket, _ = self._waiting.popitem(last=False)
            self._inside.add(ticket)
            ticket.set()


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
