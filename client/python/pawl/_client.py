"""One libpawl client and its session: making calls, and freeing everything safely.

C forbids the use of an object once its closing has begun. So every use is under `locked`, never
blocks, and passes the one Pointer that closing sets to NULL. The last matters when a signal handler
closes a session in the middle of a call, since the mutex does not keep out its own thread.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import select
import threading
from collections.abc import Callable
from ctypes import byref, c_void_p
from typing import Any, TypeVar

from ._arguments import check, milliseconds, number, sized, switch, text
from ._host import is_finalizing, refuse_green_threads, spawn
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
from ._pointers import Made, Pointer
from ._spares import Spares
from ._values import Event
from ._waiting import SIGNAL_CHECK_S, Deadline, Latch, check_needs_answer, run
from ._errors import Closed, Forked, Invalid, SystemFailure, WrongType, from_status, wrong_type

T = TypeVar("T")

HASTY_CLOSE_MS = 100
EVENTS = {event.value: event for event in Event}
CLIENTS: set[Client] = set()  # Those that are open.


def block_on(call: c_void_p, deadline: Deadline) -> None:
    while nap := deadline.nap():
        if lib.pawl_call_wait(call, math.ceil(nap * 1000)) != Constant.PENDING:
            break


class Helper:
    """An object of the recipes. Its calls and its closing block, so they get threads."""

    def __init__(self, client: Client, close: Any, poison: Any = None) -> None:
        self.pointer = Pointer()
        self.in_use = threading.Lock()  # Held by the thread that calls it, or closes it.
        self.is_open = True
        self.closed = Latch()
        self._client, self._close, self._poison = client, close, poison
        client.helpers.add(self)

    def stop(self) -> None:
        """Begins to close it, and ends the call that it is in."""
        if self._client.is_forked or self.closed.is_set:
            return
        if self.is_open:
            self._client.exclusively(self._end_call)
        if spawn(self._finish):
            return
        if is_finalizing() and self.in_use.locked():
            self.closed.set()  # Its thread will never return it, so its session is left to expire.
        else:
            self._finish()

    def _end_call(self) -> None:
        if self.is_open and self._poison:
            self._poison(self.pointer)
        self.is_open = False

    def _finish(self) -> None:
        with self.in_use:
            self.pointer.consume(self._close)
        self._client.helpers.discard(self)
        self.closed.set()


class Closing:
    """The close of a handle. It goes on by itself, and if it never reaches the cell, the session's
    expiry frees the lock."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._call = Made(lib.pawl_call_free)
        self._done = Latch()

    def start(self, handle: Pointer) -> None:
        """Call it under `locked`."""
        if handle:
            self.start_with(handle.consume, lib.pawl_close)
        self._client.objects.discard(handle)

    def start_with(self, function: Callable[..., object], *arguments: object) -> None:
        """For any other call that lets something go."""
        notice = self._client.notice_for(self._done)
        options = sized(pawl_options, pipelined=1, timeout_ms=FOREVER, **notice)
        function(*arguments, options, byref(self._call))

    def if_refused(self, work: Callable[[], object]) -> None:
        """Under asyncio only. `work` must not block, and may run twice."""
        call = self._call
        self._done.when_set(lambda: lib.pawl_call_wait(call, 0) == Constant.OK or work())

    async def wait(self, blocking: bool, timeout: float | None) -> None:
        """Waits no longer than the lease lasts."""
        if not self._call or lib.pawl_call_wait(self._call, 0) != Constant.PENDING:
            return
        lease_left = self._client.exclusively(self._client.lease_left_ms) / 1000
        longest = lease_left if timeout is None else min(timeout, lease_left)
        if blocking:
            block_on(self._call, Deadline(longest))
        else:
            await self._done.wait(False, longest)


class Client:
    def __init__(
        self,
        blocking: bool,
        config: str | os.PathLike[str] | None,
        lease: float | None = None,
        grace: float | None = None,
        label: str = "",
        tell: Callable[[Event | None], None] = lambda _: None,
        login: str | None = None,
        secret: bytes | None = None,
        resume: int | None = None,
        renew_on_request: bool = False,
        renewal_events: bool = False,
    ) -> None:
        """`tell` must not block. It gets each event, and then None."""
        refuse_green_threads()
        self.settings: dict[str, Any] = {
            "lease_ms": milliseconds("lease", lease),
            "grace_ms": 1 if grace == 0 else milliseconds("grace", grace),
            "label": text("label", label),
        }
        if lease == 0:
            raise Invalid("lease must be from 1 to 60 seconds, not 0")
        if secret is not None and not isinstance(secret, bytes):
            raise WrongType(f"secret must be 16 random bytes, not {type(secret).__name__}")
        if secret is not None and len(secret) != Constant.SECRET_SIZE:
            raise Invalid("secret must be 16 random bytes, as from secrets.token_bytes(16)")
        # Unlike `settings`, these are not for the sessions of recipes.
        self._own_settings: dict[str, Any] = {
            "secret": secret,
            "resume": number("resume", resume),
            "renews_on_request": switch("renew_on_request", renew_on_request),
            "events": Event.RENEWED * switch("renewal_events", renewal_events),
        }
        # `text` would quote the password.
        if login is not None and not isinstance(login, str):
            raise WrongType(f'login must be a str, as "user:password", not {type(login).__name__}')
        if login is not None and "\0" in login:
            raise Invalid("login must not contain a NUL")
        if config is not None and not isinstance(config, (str, os.PathLike)):
            raise wrong_type("config", "the path of a client.conf", config)
        self._login = None if login is None else text("login", login)
        # A resume that fails or is interrupted must not end the session.
        self.abandons = resume is not None
        self.pointer, self.session = Pointer(), Pointer()
        self.objects: set[Pointer] = set()  # Handles and watches.
        self.spares = Spares(self.pointer, self.session, self.settings)
        # By the `event_context` of a handle, what takes its events. It must not block.
        self.event_takers: dict[int, Callable[[Any], None]] = {}
        self.helpers: set[Helper] = set()
        self.listeners: set[Latch] = set()  # Set whenever a lock's standing may have changed.
        # Those that are held or awaited, by path and by the thread or task that has them.
        self.locks: dict[tuple[object, str], set[Any]] = {}
        self.is_closing = False
        self._blocking = blocking
        self._config = None if config is None else text("config", os.fspath(config))
        self._tell = tell
        self._pid = os.getpid()
        self._mutex = threading.RLock()
        self._session_closing = Made(lib.pawl_call_free)
        self._closed = Latch()
        self._numbers = itertools.count(1)
        self._awaited: dict[int, Latch] = {}
        self._on_done = DoneCallback(lambda key, _: self._awaited.pop(key, Latch()).set())
        self._on_event = EventCallback(self._note_event)
        self._dispatcher = threading.Lock()  # Taken for good by the thread that runs `_dispatch`.
        self._is_in_callbacks = False
        self._stop_pipe: tuple[int, int] | None = None  # A byte in it ends `_dispatch`.
        self._stop: int | None = None  # Its writing end, until that byte has been written.

    async def open(self, timeout: float | None) -> None:
        self.locked(self.start)
        options = sized(
            pawl_session_options, on_event=self._on_event, **self.settings, **self._own_settings
        )
        await self.call(lib.pawl_session_open, (self.pointer, options), id, timeout, self.session)
        self.abandons = False

    def start(self) -> None:
        """Opens the client alone, with no session. Call it under `locked`."""
        options = sized(
            pawl_client_options, config=self._config, manual_dispatch=1, login=self._login
        )
        check(lib.pawl_client_open(options, byref(self.pointer)))
        CLIENTS.add(self)
        try:
            pipe = os.pipe()
        except OSError as error:
            raise SystemFailure(f"cannot start a client: {error.strerror}") from None
        self._stop_pipe, self._stop = pipe, pipe[1]
        if not spawn(self._dispatch) and not is_finalizing():
            raise SystemFailure("cannot start a client: Python could not start a thread")

    @property
    def blocking(self) -> bool:
        """Coroutines block too while Python finalizes, since no thread is left to wake them."""
        return self._blocking or is_finalizing()

    @property
    def is_forked(self) -> bool:
        return self._pid != os.getpid()

    def check_not_forked(self) -> None:
        if self.is_forked:
            raise Forked("this session belongs to the parent process; connect again in the child")

    def exclusively(self, work: Callable[[], T]) -> T:
        if is_finalizing():  # A daemon thread may have been stopped with the mutex.
            return work()
        # One line, because a debugger that raises between two would leave the mutex held.
        # fmt: off
        with self._mutex: return work()  # noqa: E701
        # fmt: on

    def locked(self, work: Callable[[], T]) -> T:
        """Runs `work` while the session is open and cannot be closed by another thread."""
        self.check_not_forked()  # Before the mutex: a thread that the child lacks may have held it.

        def unless_closed() -> T:
            if self.is_closing:
                raise Closed("the session was closed")
            return work()

        return self.exclusively(unless_closed)

    def notice_for(self, done: Latch) -> dict[str, Any]:
        """The options that make a call set `done`, if a task will wait for it."""
        if self.blocking:
            return {}
        key = next(self._numbers)
        self._awaited[key] = done
        return {"on_done": self._on_done, "context": key}

    def events_for(self, take: Callable[[Any], None]) -> dict[str, Any]:
        """The options that give a handle's events to `take`, until it leaves `event_takers`."""
        key = next(self._numbers)
        self.event_takers[key] = take
        return {"on_event": self._on_event, "event_context": key}

    async def call(
        self,
        function: Any,
        arguments: tuple[object, ...],
        read: Callable[[Any], T],
        timeout: float | None,
        opens: Pointer | None = None,
        *,
        kept: tuple[Made, Latch] | None = None,
        **options: Any,
    ) -> T:
        """Makes a call, and gives its result to `read`: even if the wait was interrupted just as
        the result came, so that a watch loses nothing. With `kept`, the call is left there rather
        than freed, and under asyncio the latch is set when it ends, however late that is."""
        refuse_green_threads()
        deadline = Deadline(timeout)
        check_needs_answer(timeout)
        call, done = kept or (c_void_p(), Latch())
        notice = self.notice_for(done)
        given = sized(pawl_options, pipelined=1, timeout_ms=FOREVER, **options, **notice)

        def start() -> int:
            if opens is not None and opens is not self.session:
                self.objects.add(opens)
            outputs = [byref(each) for each in (opens, call) if each is not None]
            return int(function(*arguments, given, *outputs))

        try:
            status = self.locked(start)
            if status == Constant.PENDING and self.blocking:
                block_on(call, deadline)
            elif status == Constant.PENDING:
                await done.wait(False, deadline.left())
        finally:
            if kept is None or lib.pawl_call_wait(call, 0) != Constant.PENDING:
                self._awaited.pop(notice.get("context", 0), None)
            if call:
                try:
                    lib.pawl_call_cancel(call)
                    result = lib.pawl_call_result(call).contents
                    if result.status == Constant.OK:
                        value = read(result)
                    status, message, detail = (result.status, result.message, result.detail)
                finally:
                    if kept is None:
                        lib.pawl_call_free(call)
        if status != Constant.OK:
            raise from_status(status, message, detail)
        return value

    def check(self) -> None:
        self.locked(lambda: check(lib.pawl_session_state(self.session)))

    def renew(self) -> None:
        self.locked(lambda: check(lib.pawl_sessions_renew(byref(self.session), 1)))

    def lease_left_ms(self) -> int:
        return max(int(lib.pawl_session_lease_end_ms(self.session) - lib.pawl_now_ms()), 0)

    async def wait_for_news(self, listener: Latch, deadline: Deadline) -> None:
        """It may return early."""
        # While Python finalizes, nothing sets the listeners.
        await listener.wait(self.blocking, SIGNAL_CHECK_S if is_finalizing() else deadline.left())

    def unless_gone(self, work: Callable[[], object]) -> None:
        """As `locked`, for letting go: it does nothing if the session is closed or inherited."""
        with contextlib.suppress(Closed, Forked):
            self.locked(work)

    def begin_closing(self) -> None:
        """It may be repeated, and takes up where an interrupt stopped it."""
        if self.is_forked or self._closed.is_set:
            return
        # A thread that Python stopped in a callback never returns, and libpawl would wait for it.
        if is_finalizing() and self._is_in_callbacks:
            self.is_closing = True
            return
        self.exclusively(self._close_session)
        if not self._dispatcher.locked() and not is_finalizing() and not spawn(self._dispatch):
            self._dispatch()

    def _close_session(self) -> None:
        self.is_closing = True
        # First, so that a recipe's change that has not left is withdrawn.
        for helper in list(self.helpers):
            helper.stop()
        for pointer in self.objects:
            pointer.value = None
        self.spares.close()
        timeout_ms = self.lease_left_ms() + HASTY_CLOSE_MS
        options = sized(pawl_options, pipelined=1, timeout_ms=timeout_ms)
        if self.abandons:
            self.session.consume(lib.pawl_session_abandon)
        self.session.consume(lib.pawl_session_close, options, byref(self._session_closing))
        # As in Pointer.consume. It is written only once, because the reader then closes it.
        # fmt: off
        was, self._stop = self._stop, None; was is None or os.write(was, b".")  # noqa: E702
        # fmt: on

    async def wait_until_closed(self, blocking: bool, timeout: float | None) -> None:
        if not is_finalizing():
            await self._closed.wait(blocking, timeout)
        elif self._session_closing:
            block_on(self._session_closing, Deadline(timeout))

    def announce_change(self) -> None:
        for listener in list(self.listeners):
            listener.set()

    def _note_event(self, key: int | None, event: Any) -> None:
        if take := self.event_takers.get(key or 0):
            take(event.contents)
        if not take or event.contents.type == Constant.EVENT_INVALID:
            self.announce_change()
        if not event.contents.handle and event.contents.type in EVENTS:
            self._tell(EVENTS[event.contents.type])

    def _run_callbacks(self) -> None:
        self._is_in_callbacks = True
        lib_under_gil.pawl_client_dispatch(self.pointer, 0)
        self._is_in_callbacks = False

    def _dispatch(self) -> None:
        """Runs libpawl's callbacks, and in the end closes the client. Callbacks only wake others,
        so nothing that a program does can hold up the news of jeopardy. It never takes the mutex,
        with which a signal handler may be waiting for it."""
        if not self._dispatcher.acquire(blocking=False):
            return
        if self._stop_pipe is not None:
            stop = self._stop_pipe[0]
            poller = select.poll()
            poller.register(lib.pawl_client_descriptor(self.pointer), select.POLLIN)
            poller.register(stop, select.POLLIN)
            while stop not in dict(poller.poll()):
                self._run_callbacks()
            for end in self._stop_pipe:
                os.close(end)
        CLIENTS.discard(self)
        self.announce_change()
        for helper in list(self.helpers):
            run(helper.closed.wait, True)
        # The last callbacks run here: closing would run them even after Python has ended.
        lib.pawl_call_wait(self._session_closing, FOREVER)
        self._run_callbacks()
        self.pointer.consume(lib.pawl_client_close)
        self._tell(None)
        self._closed.set()
