"""The audit trail: who did what."""

from __future__ import annotations

import collections
from dataclasses import dataclass
from typing import Any

from ._client import Client
from ._library import Constant, lib
from ._pointers import Pointer
from ._spares import ENDED
from ._streams import Stream
from ._values import Acl, Named, read_array, read_struct
from ._waiting import Deadline, Latch, check_needs_answer
from ._errors import Closed, NotSent, TimedOut

# The cell does not say when the trail grows, so a follower asks this often.
FOLLOW_PAUSE_S = 0.1


class AuditType(Named):
    CREATED = 0
    CHANGED = 1
    DELETED = 2
    ACL = 3
    GRANTED = 4
    RELEASED = 5
    EXPIRED = 6
    EVICTED = 7
    QUOTA = 8
    REVOKED = 9
    ADDED = 10
    REMOVED = 11


@dataclass(frozen=True, kw_only=True)
class AuditEvent:
    revision: int
    type: AuditType
    path: str
    principal: str
    session: int
    time_ms: int
    token: int
    """Of a lock's grant, as is `shared`."""
    shared: bool
    subject: str
    """Whose session, quota, certificates or membership of an ACL file it is about."""
    subject_session: int
    acl: Acl | None
    """For AuditType.ACL, the node's names afterwards."""


def _read_event(event: Any) -> AuditEvent:
    acl = read_struct(Acl, event.acl.contents) if event.acl else None
    return read_struct(AuditEvent, event, shared=event.mode == Constant.SHARED, acl=acl)


class Trail:
    """A place in the trail, which outlasts any session. For one reader."""

    def __init__(self, client: Client, path: bytes, start: int, follows: bool) -> None:
        self._client, self._path, self._start, self._follows = client, path, start, follows
        self._unread: collections.deque[AuditEvent] = collections.deque()
        self._after: bytes | None = None
        self._last = 0  # The cell's revision at the first page, where it ends unless it follows.
        self._has_all = self._is_current = False
        self._session = Pointer()
        self._closed = Latch()

    def stream(self) -> Stream[AuditEvent]:
        return Stream(self._client, self._next, self._closed.set)

    async def _next(self, timeout: float | None) -> AuditEvent:
        check_needs_answer(timeout)
        deadline, has_waited = Deadline(timeout), False
        while not self._unread and not self._has_all and not self._closed.is_set:
            if has_waited:
                await self._closed.wait(self._client.blocking, FOLLOW_PAUSE_S)
            try:
                await self._fetch(deadline)
            except NotSent:
                if not has_waited:
                    raise
            has_waited = self._is_current and not self._unread
            if has_waited and self._follows and deadline.left() == 0:
                raise TimedOut("the audit trail did not grow in that time")
        if self._closed.is_set or not self._unread:
            raise Closed("the audit trail was closed, or has been read to its end")
        return self._unread.popleft()

    async def _fetch(self, deadline: Deadline) -> None:
        client = self._client

        def ask(*rest: object) -> Any:
            self._session = client.spares.borrow(self, prefer_own=True)
            return lib.pawl_audit(self._session, self._path, *rest)

        try:
            await client.call(
                ask, (), self._read, deadline.for_call(), revision=self._start, after=self._after
            )
        except ENDED:
            pass  # It is asked again, on the next session.
        finally:
            client.unless_gone(lambda: client.spares.give_back(self, self._session))

    def _read(self, page: Any) -> None:
        self._last = self._last or page.revision
        events = map(_read_event, read_array(page.events, page.count))
        self._unread.extend(each for each in events if self._follows or each.revision <= self._last)
        self._after, self._is_current = bytes(page.next), not page.more
        self._has_all = not self._follows and page.position > self._last
