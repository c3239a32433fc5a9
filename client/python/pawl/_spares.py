"""A session for what must outlast the program's own: watches that resume, and tasks' claims. They
all share one spare, which is replaced whenever it ends. Call everything here under the client's
`locked`."""

from __future__ import annotations

from ctypes import byref
from typing import Any, Protocol, runtime_checkable

from ._arguments import check_started, sized
from ._library import FOREVER, Constant, lib, pawl_options, pawl_session_options
from ._pointers import Pointer
from ._errors import SessionEvicted, SessionExpired, SessionMoved

# What a call raises if it is worth making again on the next session.
ENDED = (SessionExpired, SessionEvicted, SessionMoved)

_HASTY_CLOSE_MS = 100


def is_alive(session: Pointer) -> bool:
    return lib.pawl_session_state(session) in (Constant.OK, Constant.PENDING, Constant.IN_DOUBT)


@runtime_checkable
class Claimant(Protocol):
    """A user that can lose something with its session. The others just go on with the next."""

    def may_have_claim(self) -> bool:
        """Whether it has a claim, or has asked for one."""


class Spares:
    def __init__(self, client: Pointer, own: Pointer, settings: dict[str, Any]) -> None:
        self._client, self._own, self._settings = client, own, settings
        self._current = Pointer()
        # Closing a session frees its watches and handles, so one that has ended is kept until the
        # last user has left it.
        self._users: dict[Pointer, set[object]] = {}

    def borrow(self, user: object, *, prefer_own: bool) -> Pointer:
        """A session that can be used at once. If it fails to open, its calls say why. With
        `prefer_own` it is the program's, while that lives."""
        if prefer_own and is_alive(self._own):
            return self._own
        if not is_alive(self._current):
            former, spare = self._current, Pointer()
            self._users[spare] = set()
            self._current = spare
            self._close_if_unused(former)
            settings = sized(pawl_session_options, **self._settings)
            options = sized(pawl_options, pipelined=1, timeout_ms=FOREVER)
            check_started(
                lib.pawl_session_open(self._client, settings, options, byref(spare), None)
            )
        self._users[self._current].add(user)
        return self._current

    def give_back(self, user: object, session: Pointer) -> None:
        self._users.get(session, set()).discard(user)
        self._close_if_unused(session)

    def retire(self, session: Pointer) -> None:
        """For a spare with a claim that nothing but its end can free. It is lent no more, and is
        ended once its other claims have been settled."""
        if session is self._current:
            self._current = Pointer()
            self._close_if_unused(session)

    def is_former(self, session: Pointer) -> bool:
        return session is not self._current and session in self._users

    def close(self) -> None:
        for session in list(self._users):
            self._close(session)

    def _close_if_unused(self, session: Pointer) -> None:
        if not self.is_former(session):
            return
        users = self._users[session]
        if not users:
            self._close(session)
        elif is_alive(session) and not any(
            isinstance(each, Claimant) and each.may_have_claim() for each in users
        ):
            # Evicting it makes those who only wait on it leave.
            options = sized(pawl_options, pipelined=1, timeout_ms=FOREVER)
            lib.pawl_evict(session, lib.pawl_session_id(session), options, None)

    def _close(self, session: Pointer) -> None:
        lib.pawl_session_poison(session)  # Or the close would wait for its reads.
        # If the cell is not reached within part of the lease, the session expires there instead.
        left_ms = max(lib.pawl_session_lease_end_ms(session) - lib.pawl_now_ms(), 0)
        options = sized(pawl_options, pipelined=1, timeout_ms=_HASTY_CLOSE_MS + left_ms // 4)
        session.consume(lib.pawl_session_close, options, None)
        self._users.pop(session, None)
