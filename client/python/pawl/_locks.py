"""A lock that is held."""

from __future__ import annotations

import asyncio
import contextlib
import threading
import weakref
from collections.abc import Callable
from typing import Any

from ._arguments import Value, check, contents, lock_delay_ms, lock_mode, text
from ._client import CLIENTS, Client, Closing
from ._held import Held
from ._host import refuse_green_threads
from ._library import Constant, lib
from ._pointers import Pointer
from ._values import read_text
from ._waiting import Deadline, Latch
from ._errors import Closed, Deadlock, Error, Forked, InDoubt, LockHeld, Lost, NotHolder
from ._errors import StaleSequencer, WrongCell

DEFAULT_LOCK_DELAY_S = Constant.DEFAULT_LOCK_DELAY_MS / 1000

_this_thread = threading.local()


def _present_thread() -> object:
    """Not its ident, which a later thread may be given."""
    return vars(_this_thread).setdefault("identity", object())


def _present_task() -> object:
    """Weakly, so that a task that is dropped in its block can still be collected."""
    loop = asyncio._get_running_loop()
    task = None if loop is None else asyncio.current_task(loop)
    return None if task is None else weakref.ref(task)


async def wait_for_doubt(client: Client, holds: Callable[[], bool], timeout: float | None) -> bool:
    refuse_green_threads()
    deadline = Deadline(timeout)
    while True:
        client.listeners.add(changed := Latch())
        try:
            if not holds():
                return True
            if deadline.left() == 0:
                return False
            await client.wait_for_news(changed, deadline)
        finally:
            client.listeners.discard(changed)


class Lock(Held):
    """Held until it is released or its session ends. It serves one `with` block, which does not
    start unless it is held. Leaving the block releases it, and raises if it was lost or in doubt by
    then without the program having learned so."""

    _noun = "lock"

    def __init__(
        self,
        client: Client,
        path: str,
        value: bytes | None,
        shared: bool,
        limit: int | None,
        lock_delay: float,
        timeout: float | None,
    ) -> None:
        super().__init__(client)
        self.path = path
        self.token = 0
        """Larger than that of every earlier grant: give it to whatever the lock protects."""
        self.sequencer = ""
        """Names this grant, for the `sequencer` of a write, in any process."""
        self._value, self._shared, self._limit = value, shared, limit
        self._lock_delay, self._timeout = lock_delay, timeout
        self._handle = Pointer()
        self._closing = Closing(client)
        self._keys: list[tuple[object, str]] = []  # Where it is in `client.locks`.
        self._warned = False

    def check(self) -> None:
        """Raises a kind of Lost unless the lock is certainly held now. Asks no one."""
        self._warned = True
        self._reap()
        self._client.locked(self._check_grant)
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
        return await wait_for_doubt(self._client, lambda: self.holding, timeout)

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
        await self._close()

    def _check_unreleased(self) -> None:
        if self._handle.closing:
            raise NotHolder(f"the lock on {self.path} was released: call `lock` again to have it")

    def _check_grant(self) -> None:
        self._check_unreleased()
        check(lib.pawl_holding(self._handle, None))
        check(lib.pawl_session_state(self._client.session))

    def _unlist(self) -> None:
        for key in self._keys:
            self._client.locks.get(key, set()).discard(self)
            if not self._client.locks.get(key):
                self._client.locks.pop(key, None)

    def _list_as_callers(self) -> None:
        self._check_unreleased()
        self._unlist()
        owners = _present_thread(), _present_task()
        self._keys = [(owner, self.path) for owner in owners if owner is not None]
        for key in self._keys:
            self._client.locks.setdefault(key, set()).add(self)

    async def _is_blocked_by(self, other: Lock, timeout: float | None) -> bool:
        """Whether `other`, which the caller took or entered, stands until the caller goes on."""
        other._reap()
        is_same_session = other._client is self._client
        if other._handle.closing or not (is_same_session or other._is_in_block()):
            return False
        if not other.token:
            return is_same_session  # It is in the queue, and the caller has interrupted its wait.
        try:
            other._client.locked(other._check_grant)
            if not is_same_session:  # It may be in another cell.
                arguments = self._client.session, text("sequencer", other.sequencer)
                await self._client.call(lib.pawl_check_sequencer, arguments, id, timeout)
        except InDoubt:
            return is_same_session
        except (Forked, Lost, StaleSequencer, WrongCell):
            return False
        return True

    async def _would_wait_for_caller(self, deadline: Deadline) -> bool:
        # A blocking wait stops every task of its thread; a task's wait stops only that task.
        key = (_present_thread() if self._client.blocking else _present_task()), self.path
        others = [each for client in list(CLIENTS) for each in list(client.locks.get(key, ()))]
        own = [each for each in others if await self._is_blocked_by(each, deadline.for_call())]
        if self._limit is not None and {each._limit for each in own} <= {self._limit}:
            return len(own) >= self._limit
        return bool(own)

    async def _open(self) -> None:
        client, deadline = self._client, Deadline(self._timeout)
        published = () if self._value is None else contents(self._value)
        arguments = client.session, text("path", self.path), *published
        mode, delay_ms = lock_mode(self._shared, self._limit), lock_delay_ms(self._lock_delay)
        # Such a lock may still be free for the taking, as a second shared one often is.
        must_not_wait = await self._would_wait_for_caller(deadline)
        client.locked(self._list_as_callers)

        def read(result: Any) -> None:
            self.sequencer, self.token = read_text(result.sequencer), result.token

        try:
            await client.call(
                lib.pawl_lock if self._value is None else lib.pawl_elect,
                arguments,
                read,
                deadline.for_call(),
                self._handle,
                flags=Constant.TRY * (must_not_wait or self._timeout == 0),
                lock_delay_ms=delay_ms,
                events=Constant.EVENT_INVALID,
                # Not by **: Python runs signal handlers after such a call, before its await.
                mode=mode["mode"],
                limit=mode["limit"],
            )
        except LockHeld:
            if not must_not_wait or self._timeout == 0:
                raise
            raise Deadlock(
                f"this {'thread' if client.blocking else 'task'} already has the lock on "
                f"{self.path}, and would wait for itself: locks are not re-entrant, so release "
                "that one first"
            ) from None

    def _check_open(self) -> None:
        self._client.locked(self._check_unreleased)

    def _admit(self) -> None:
        self.check()
        self._client.locked(self._list_as_callers)

    async def _conclude(self) -> None:
        if not self._warned and not self._handle.closing:
            self.check()

    def _let_go(self) -> None:
        def close() -> None:
            self._handle.closing = True
            self._closing.start(self._handle)
            self._unlist()

        with contextlib.suppress(Closed, Forked):
            self._client.locked(close)
            self._client.announce_change()

    async def _wait_until_gone(self, blocking: bool, timeout: float | None) -> None:
        await self._closing.wait(blocking, timeout)
