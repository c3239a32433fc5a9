"""A session's calls for access, quotas, and finding out who holds what."""

from __future__ import annotations

import math
import time
from ctypes import byref
from typing import Any

from ._arguments import flags, guards, integer, number, optional_text, seconds, switch, text
from ._audit import AuditEvent, Trail
from ._held import Held
from ._library import Constant, lib, pawl_acl, pawl_quota
from ._pages import read_pages
from ._reports import Account, Claim, Identity, SessionEntry
from ._streams import Stream
from ._values import Acl, read_array, read_revision, read_struct, read_text
from ._waiting import Deadline
from ._errors import Invalid


def acl_names(read: str | None, write: str | None, change: str | None) -> object:
    given = {"read": read, "write": write, "change": change}
    names = [optional_text(what, name) for what, name in given.items()]
    if not any(names):
        raise Invalid("give at least one of read, write and change")
    return byref(pawl_acl(*names))


def read_acl(result: Any) -> Acl:
    return read_struct(Acl, result.acl.contents)


class OperationCalls(Held):
    async def _report(
        self,
        function: Any,
        arguments: tuple[object, ...],
        field: str,
        read: Any,
        timeout: float | None,
        **options: Any,
    ) -> list[Any]:
        """Reads every entry of the result's list `field`, from all pages."""
        entries: list[Any] = []

        def read_page(page: Any) -> None:
            entries.extend(map(read, read_array(getattr(page, field), page.count)))

        arguments = self._client.session, *arguments
        await read_pages(self._client, function, arguments, read_page, Deadline(timeout), **options)
        return entries

    async def acl(self, path: str, *, timeout: float | None = None) -> Acl:
        """The node's three ACL names."""
        arguments = self._client.session, text("path", path)
        return await self._client.call(lib.pawl_node_get_acl, arguments, read_acl, timeout)

    async def set_acl(
        self,
        path: str,
        *,
        read: str | None = None,
        write: str | None = None,
        change: str | None = None,
        if_revision: int | None = None,
        sequencer: str | None = None,
        timeout: float | None = None,
    ) -> int:
        """Sets the names that are given, each that of a file in /pawl/acl. Returns the revision."""
        guarded = guards(if_revision, sequencer)
        arguments = self._client.session, text("path", path), acl_names(read, write, change)
        return await self._client.call(
            lib.pawl_node_set_acl, arguments, read_revision, timeout, **guarded
        )

    async def locks(
        self, path: str = "/", *, recursive: bool = True, timeout: float | None = None
    ) -> list[Claim]:
        """The holders, waiters and lock-delays at the path, and if `recursive` beneath it."""
        return await self._report(
            lib.pawl_list_locks,
            (text("path", path),),
            "claims",
            lambda each: read_struct(Claim, each, shared=each.mode == Constant.SHARED),
            timeout,
            flags=flags(recursive=(recursive, Constant.RECURSIVE)),
        )

    async def sessions(self, *, timeout: float | None = None) -> list[SessionEntry]:
        """Those that this principal may see."""
        return await self._report(
            lib.pawl_list_sessions,
            (),
            "sessions",
            lambda each: read_struct(SessionEntry, each),
            timeout,
        )

    def audit(
        self, path: str = "/", *, start: int | None = None, follow: bool = False
    ) -> Stream[AuditEvent]:
        """Who did what at and beneath the path, from the revision `start` or the oldest event kept.
        It ends at the present, unless it is to `follow`. It skips nothing, through any outage, or
        raises HistoryGone."""
        chosen = text("path", path), number("start", start), switch("follow", follow)
        return Trail(self._client, *chosen).stream()

    async def whoami(self, *, timeout: float | None = None) -> Identity:
        """Who the cell takes this session for."""

        def read(result: Any) -> Identity:
            account = result.accounts[0].contents
            return read_struct(Identity, account, roles=read_text(account.roles).split())

        return await self._client.call(lib.pawl_whoami, (self._client.session,), read, timeout)

    async def evict(self, session: int, *, timeout: float | None = None) -> None:
        """Stops the renewals of the session with that id, and tells it so. Its locks are freed when
        it closes or its lease ends."""
        arguments = self._client.session, integer("session", session, 1, 2**64 - 1)
        await self._client.call(lib.pawl_evict, arguments, id, timeout)

    async def quotas(
        self, principal: str | None = None, *, timeout: float | None = None
    ) -> list[Account]:
        """The limits and use of one principal, or of all that this one may see."""
        return await self._report(
            lib.pawl_list_quotas,
            (optional_text("principal", principal),),
            "accounts",
            lambda each: read_struct(Account, each),
            timeout,
        )

    async def set_quota(
        self,
        principal: str,
        *,
        nodes: int | None = None,
        bytes: int | None = None,
        sessions: int | None = None,
        handles: int | None = None,
        watches: int | None = None,
        connections: int | None = None,
        reset: bool = False,
        timeout: float | None = None,
    ) -> None:
        """Sets the limits that are given; with `reset`, the others go back to the default. The
        principal "*" stands for all who are not administrators and have none of their own."""
        given = {"nodes": nodes, "bytes": bytes, "sessions": sessions, "handles": handles}
        given |= {"watches": watches, "connections": connections}
        limits = {what: number(what, limit) for what, limit in given.items()}
        arguments = self._client.session, text("principal", principal), byref(pawl_quota(**limits))
        resets = flags(reset=(reset, Constant.RESET))
        if not any(limits.values()) and not resets:
            raise Invalid(f"give at least one of {', '.join(given)}, or reset")
        await self._client.call(lib.pawl_set_quota, arguments, id, timeout, flags=resets)

    async def revoke_certificates(
        self, principal: str, *, issued_before: float | None = None, timeout: float | None = None
    ) -> None:
        """Makes the cell refuse the principal's certificates that were issued before that time, in
        seconds since 1970; by default, before now."""
        before = time.time() if issued_before is None else seconds("issued_before", issued_before)
        if not 0 < before < 2**35:
            raise Invalid(f"issued_before must be in seconds since 1970, not {issued_before}")
        arguments = self._client.session, text("principal", principal), math.ceil(before * 1e6)
        await self._client.call(lib.pawl_revoke, arguments, id, timeout)
