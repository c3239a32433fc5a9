"""An exception for each of libpawl's statuses. The message gives the cause and the remedy."""

from typing import ClassVar


class Error(Exception):
    """The base of the rest, and what a status from a later release is raised as."""

    status: ClassVar[int] = 0
    detail: int = 0
    """WrongRevision: the node's revision. HistoryGone: the oldest revision kept. In a transaction:
    the place of the operation that failed, from 1."""


class NotFound(Error):
    status = 1


class Exists(Error):
    status = 2


class NotEmpty(Error):
    status = 3


class NotDirectory(Error):
    status = 4


class WrongRevision(Error):
    status = 5


class StaleSequencer(Error):
    status = 6


class TimedOut(Error, TimeoutError):
    """A wait ran out, and left nothing behind."""

    status = 63


class LockHeld(TimedOut):
    """The lock was busy, and the timeout was zero."""

    status = 7


class Deadlock(LockHeld):
    """The thread or task has that lock already, and would have waited for itself."""


class LockMismatch(Error):
    """Holders or waiters use another limit."""

    status = 9


class NoLeader(Error):
    status = 10


class Lost(Error):
    """The base of every reason to stop relying on a lock or a claim."""


class NotHolder(Lost):
    status = 8


class NodeDeleted(Lost):
    status = 11


class Closed(Lost):
    """The session, lock or watch was closed by this program."""

    status = 12


class SessionExpired(Lost):
    """Final: close the session and connect again."""

    status = 13


class SessionEvicted(Lost):
    """An operator asks you to stop work and close the session."""

    status = 14


class SessionMoved(Lost):
    """Another client has resumed the session. Final: close it here."""

    status = 24


class InDoubt(Lost):
    """The lease ran out. It may yet be renewed, with every lock standing."""

    status = 64


class WrongMode(Error):
    """The handle was not opened for that."""

    status = 15


class Denied(Error):
    status = 16


class OverLimit(Error):
    status = 17


class Invalid(Error, ValueError):
    status = 18


class WrongType(Invalid, TypeError):
    """An argument is of the wrong type. The message names it, and says what it must be."""


class BadAclList(Invalid):
    """It is empty, or has an unknown scheme or a malformed id."""

    status = 23


class HistoryGone(Error):
    status = 19


class Unsafe(Error):
    """A change of members that the cell might not survive, or a version that a host refused."""

    status = 20


class Unsupported(Error):
    status = 21


class WrongCell(Error):
    status = 22


class NotSent(Error):
    """The cell was not reached in time. The request had no effect, and never will."""

    status = 60


class OutcomeUnknown(Error):
    """The change left, but no answer came. It may have taken effect, or may yet."""

    status = 62


class Forked(Error):
    """The session belongs to the parent process."""

    status = 66


class BadConfig(Error):
    status = 67


class BadCertificate(Error):
    status = 68


class SystemFailure(Error):
    """This host refused a thread or a descriptor."""

    status = 69


_PENDING, _POISONED = 61, 65
_BY_STATUS: dict[int, type[Error]] = {
    **{
        kind.status: kind
        for kind in list(globals().values())
        if isinstance(kind, type) and issubclass(kind, Error) and vars(kind).get("status")
    },
    _PENDING: OutcomeUnknown,
    _POISONED: Closed,
}


def wrong_type(what: str, wanted: str, given: object) -> WrongType:
    found = "None" if given is None else f"the {type(given).__name__} {given!r:.60}"
    return WrongType(f"{what} must be {wanted}, not {found}")


def from_status(status: int, message: bytes, detail: int = 0) -> Error:
    error = _BY_STATUS.get(status, Error)(message.decode(errors="replace"))
    error.detail = detail
    return error
