"""Watches, which may go on from one session to the next."""

from __future__ import annotations

import collections
from ctypes import byref
from typing import Any

from ._arguments import check_started, sized
from ._client import Client
from ._library import FOREVER, Constant, lib, pawl_options
from ._pointers import Made, Pointer
from ._spares import ENDED
from ._streams import Stream
from ._values import Change, read_changes, read_revision
from ._waiting import Deadline, Latch, check_needs_answer
from ._errors import Closed


class Feed:
    """The changes at a path, for one reader. If it `resumes`, then whenever its session ends it
    watches again on the next, from the first revision that it has not had. The cell refuses that
    with HistoryGone if it no longer has one of those changes, so none is skipped in silence."""

    def __init__(self, client: Client, path: bytes, flags: int, resumes: bool) -> None:
        self.unread: collections.deque[Change] = collections.deque()  # Whole revisions are added.
        self.session = Pointer()  # The one that it is on; NULL between two.
        self.call = Made(lib.pawl_call_free)  # Its latest wait.
        self._client, self._path, self._flags, self._resumes = client, path, flags, resumes
        self._pointer = Pointer()
        self._position = 0  # Where it goes on, while it has no watch.
        self._is_closed = False

    async def open(self, deadline: Deadline, start: int = 0) -> int:
        """Starts afresh. Without `start`, it starts just after the revision that this returns."""
        check_needs_answer(deadline.timeout)
        while True:
            self._client.locked(self._drop)
            self.unread.clear()
            try:
                return await self._client.call(
                    self._open_watch,
                    (),
                    read_revision,
                    deadline.for_call(),
                    self._pointer,
                    flags=self._flags,
                    revision=start,
                )
            except ENDED:
                if not self._resumes:
                    raise

    async def fill(self, deadline: Deadline) -> None:
        """Waits until `unread` has a change."""
        self._check_open()
        while not self.unread:
            self.call = Made(lib.pawl_call_free)
            try:
                await self._client.call(
                    self._next,
                    (),
                    lambda result: self.unread.extend(read_changes(result)),
                    deadline.for_call(),
                    kept=(self.call, Latch()),
                    flags=Constant.TRY * deadline.only_tries,
                )
            except ENDED:
                if not self._resumes:
                    raise
                self._client.locked(self._drop)

    def take_all(self) -> list[Change]:
        changes = list(self.unread)
        self.unread.clear()
        return changes

    def position(self) -> int:
        def find() -> int:
            return int(lib.pawl_watch_position(self._pointer)) or self._position

        return self.unread[0].revision if self.unread else self._client.locked(find)

    def close(self) -> None:
        self._is_closed = True
        self._client.unless_gone(self._drop)

    # The rest run under the client's `locked`.

    def _check_open(self) -> None:
        if self._is_closed:
            raise Closed("the watch was closed")

    def _open_watch(self, *rest: object) -> Any:
        self._check_open()
        client = self._client
        client.spares.give_back(self, self.session)
        self.session = client.session
        if self._resumes:
            self.session = client.spares.borrow(self, prefer_own=True)
        return lib.pawl_watch_open(self.session, self._path, *rest)

    def _next(self, *rest: object) -> Any:
        self._check_open()
        if not self._pointer:
            # It does not wait for the answer: a refusal ends the watch, and the next call says so.
            fields = {"flags": self._flags, "revision": self._position}
            options = sized(pawl_options, pipelined=1, timeout_ms=FOREVER, **fields)
            self._client.objects.add(self._pointer)
            check_started(self._open_watch(options, byref(self._pointer), None))
        return lib.pawl_watch_next(self._pointer, *rest)

    def _drop(self) -> None:
        self._position = lib.pawl_watch_position(self._pointer) or self._position
        self._pointer.consume(lib.pawl_watch_close)
        self._client.objects.discard(self._pointer)
        session, self.session = self.session, Pointer()
        self._client.spares.give_back(self, session)


class Watch(Stream[Change]):
    """The changes at a path, once each and in order. It is a Stream."""

    _noun = "watch"

    def __init__(self, client: Client, feed: Feed, start: int, timeout: float | None) -> None:
        async def get(timeout: float | None) -> Change:
            await feed.fill(Deadline(timeout))
            return feed.unread.popleft()

        async def begin() -> None:
            await feed.open(Deadline(timeout), start)

        super().__init__(client, get, feed.close, begin)
        self._feed = feed

    @property
    def position(self) -> int:
        """The `start` at which a later watch would miss nothing. If you have read only part of a
        revision's changes, that part would come again."""
        return self._feed.position()
