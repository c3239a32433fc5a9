"""One libpawl client and its session: making calls, and freeing everything safely.

C forbids the use of an object once its closing has begun. So every use is under `using`, never
blocks, and passes the one Pointer that closing sets to NULL. The last matters when a signal handler
closes a session in the middle of a call, since the mutex does not keep out its own thread.
"""

import contextlib
import itertools
import math
import os
import select
import threading
from collections.abc import Callable, Iterator
from ctypes import byref, c_void_p
from typing import Any, TypeVar

from ._arguments import check, milliseconds, sized, text
from ._library import (
    FOREVER,
    Constant,
    DoneCallback,
    EventCallback,
    lib,
    lib_under_gil,
    pawl_client_options,
    pawl_options,
    pawl_session_options,
)
from ._values import Event
from ._waiting import Deadline, Latch, run
from ._errors import Closed, Forked, Invalid, from_status

T = TypeVar("T")

HASTY_CLOSE_MS = 100
EVENTS = {event.value: event for event in Event}


class Pointer(c_void_p):
    closing = False
    __hash__ = object.__hash__


class Helper:
    """An object of the recipes. Its calls and its closing block, so they get threads."""

    def __init__(self, client: "Client", close: Any, poison: Any = None) -> None:
        self.pointer = Pointer()
        self.in_use = threading.Lock()  # Held by the thread that calls it, or closes it.
        self.is_open = True
        self.closed = Latch()
        self._client, self._close, self._poison = client, close, poison
        client.helpers.add(self)

    def stop(self) -> None:
        """Begins to close it, and ends the call that it is in."""
        if self._client.is_forked or not self.is_open:
            return
        with self._client.mutex:
            if self.is_open:
                if self._poison:
                    self._poison(self.pointer)
                try:
                    threading.Thread(target=self._finish, name="pawl", daemon=True).start()
                finally:
                    self.is_open = False

    def _finish(self) -> None:
        with self.in_use:
            address, self.pointer.value = self.pointer.value, None
            self._close(address)
        self._client.helpers.discard(self)
        self.closed.set()


class Client:
    def __init__(
        self,
        blocking: bool,
        config: str | os.PathLike[str] | None,
        lease: float | None,
        grace: float | None,
        label: str,
        tell: Callable[[Event | None], None],
    ) -> None:
        """`tell` must not block. It gets each event, and then None."""
        self.blocking = blocking
        self.settings: dict[str, Any] = {
            "lease_ms": milliseconds("lease", lease),
            "grace_ms": 1 if grace == 0 else milliseconds("grace", grace),
            "label": text("label", label),
        }
        if lease == 0:
            raise Invalid("lease must be from 1 to 60 seconds, not 0")
        self.pointer, self.session = Pointer(), Pointer()
        self.mutex = threading.RLock()
        self.objects = {self.session}
        self.helpers: set[Helper] = set()
        self.listeners: set[Latch] = set()  # Set whenever a lock's standing may have changed.
        self._tell = tell
        self._pid = os.getpid()
        self._closing = False
        self._closed = Latch()
        self._numbers = itertools.count(1)
        self._awaited: dict[int, Latch] = {}
        self._on_done = DoneCallback(lambda number, _: self._awaited.get(number, Latch()).set())
        self._on_event = EventCallback(self._note_event)
        file = None if config is None else text("config", os.fspath(config))
        options = sized(pawl_client_options, config=file, manual_dispatch=1)
        check(lib.pawl_client_open(options, byref(self.pointer)))
        try:
            self._stopping, self._stop = os.pipe()
            threading.Thread(target=self._dispatch, name="pawl", daemon=True).start()
        except (OSError, RuntimeError):
            lib.pawl_client_close(self.pointer)
            raise

    async def open(self, timeout: float | None) -> None:
        try:
            options = sized(pawl_session_options, on_event=self._on_event, **self.settings)
            await self.call(
                lib.pawl_session_open,
                (self.pointer, options),
                id,
                timeout,
                self.session,
            )
        except BaseException:
            self._begin_closing()
            raise

    @property
    def is_forked(self) -> bool:
        return self._pid != os.getpid()

    @contextlib.contextmanager
    def using(self) -> Iterator[None]:
        # Before the mutex, which a thread that the child lacks may have held.
        if self.is_forked:
            raise Forked("this session belongs to the parent process; connect again in the child")
        with self.mutex:
            if self._closing:
                raise Closed("the session was closed")
            yield

    async def call(
        self,
        function: Any,
        arguments: tuple[object, ...],
        read: Callable[[Any], T],
        timeout: float | None,
        opens: Pointer | None = None,
        **options: Any,
    ) -> T:
        """Makes a call, and gives its result to `read`: even if the wait was interrupted just as
        the result came, so that a watch loses nothing."""
        deadline = Deadline(timeout)
        if timeout == 0:
            raise Invalid("this call needs the cell's answer, so its timeout must be above zero")
        call, done, number = c_void_p(), Latch(), next(self._numbers)
        try:
            if not self.blocking:
                self._awaited[number] = done
                options.update(on_done=self._on_done, context=number)
            given = sized(pawl_options, pipelined=1, timeout_ms=FOREVER, **options)
            with self.using():
                if opens is not None:
                    self.objects.add(opens)
                outputs = [byref(each) for each in (opens, call) if each is not None]
                status = function(*arguments, given, *outputs)
            if status == Constant.PENDING and self.blocking:
                for nap in deadline.naps():
                    if lib.pawl_call_wait(call, math.ceil(nap * 1000)) != Constant.PENDING:
                        break
            elif status == Constant.PENDING:
                await done.wait(False, deadline.left())
        finally:
            self._awaited.pop(number, None)
            if call:
                try:
                    lib.pawl_call_cancel(call)
                    result = lib.pawl_call_result(call).contents
                    if result.status == Constant.OK:
                        value = read(result)
                    status, message, detail = (
                        result.status,
                        result.message,
                        result.detail,
                    )
                finally:
                    lib.pawl_call_free(call)
        if status != Constant.OK:
            raise from_status(status, message, detail)
        return value

    def lease_left_ms(self) -> int:
        with self.mutex:
            return max(int(lib.pawl_session_lease_end_ms(self.session) - lib.pawl_now_ms()), 0)

    def close_object(self, pointer: Pointer, close: Callable[[Pointer], object]) -> None:
        with contextlib.suppress(Closed, Forked), self.using():
            if not pointer.closing:
                pointer.closing = True
                close(pointer)
                pointer.value = None
                self.objects.discard(pointer)

    async def close_handle(self, handle: Pointer, wait: bool) -> None:
        """Waits no longer than the lease lasts. The close goes on by itself, and if it never
        reaches the cell, the session's expiry frees the lock."""
        done, number = Latch(), next(self._numbers)
        options = sized(pawl_options, timeout_ms=FOREVER, on_done=self._on_done, context=number)
        statuses: list[int] = []
        self._awaited[number] = done
        try:
            self.close_object(handle, lambda it: statuses.append(lib.pawl_close(it, options, None)))
            if statuses:
                self._announce_change()
            if wait and statuses == [Constant.PENDING]:
                await done.wait(self.blocking, self.lease_left_ms() / 1000)
        finally:
            del self._awaited[number]

    async def close(self) -> None:
        if not self.is_forked:
            self._begin_closing()
            await self._closed.wait(self.blocking)

    def _begin_closing(self) -> None:
        with contextlib.suppress(Closed), self.using():
            self._closing = True
            try:
                timeout_ms = self.lease_left_ms() + HASTY_CLOSE_MS
                session = self.session.value
                for pointer in self.objects:
                    pointer.value = None
                options = sized(pawl_options, pipelined=1, timeout_ms=timeout_ms)
                lib.pawl_session_close(session, options, None)
                for helper in list(self.helpers):
                    helper.stop()
            finally:
                os.write(self._stop, b".")

    def _announce_change(self) -> None:
        for listener in list(self.listeners):
            listener.set()

    def _note_event(self, _: int, event: Any) -> None:
        self._announce_change()
        if not event.contents.handle and event.contents.type in EVENTS:
            self._tell(EVENTS[event.contents.type])

    def _dispatch(self) -> None:
        """Runs libpawl's callbacks, and in the end closes the client. Callbacks only wake others,
        so nothing that a program does can hold up the news of jeopardy."""
        poller = select.poll()
        poller.register(lib.pawl_client_descriptor(self.pointer), select.POLLIN)
        poller.register(self._stopping, select.POLLIN)
        while self._stopping not in dict(poller.poll()):
            lib_under_gil.pawl_client_dispatch(self.pointer, 0)
        self._announce_change()
        for helper in list(self.helpers):
            helper.stop()
            run(helper.closed.wait(True))
        address, self.pointer.value = self.pointer.value, None
        lib.pawl_client_close(address)
        os.close(self._stopping)
        os.close(self._stop)
        self._tell(None)
        self._closed.set()
