"""A handle: a session's hold on one instance of a node, with its cache, its events and its lock."""

from __future__ import annotations

import collections
import ctypes
from typing import Any

from ._arguments import (
    Value,
    check,
    contents,
    contents_options,
    flags,
    generation_guard,
    guards,
    lock_mode,
    number,
    optional_text,
    sized,
    text,
)
from ._client import Client, Closing
from ._held import Held
from ._library import FOREVER, Constant, lib, pawl_options
from ._locks import wait_for_doubt
from ._operations import acl_names, read_acl
from ._pages import list_children, read_pages
from ._pointers import Pointer
from ._streams import Stream
from ._values import (
    Acl,
    HandleEvent,
    Listing,
    Node,
    On,
    Stat,
    read_array,
    read_node,
    read_revision,
    read_stat,
    read_struct,
    read_text,
)
from ._waiting import Deadline, Latch
from ._errors import Closed, Error, HistoryGone, Invalid, TimedOut, from_status

# More unread events than this are replaced by one On.MISSED.
MOST_EVENTS = 10_000


class Handle(Held):
    """One instance of a node. It is stale for good once the node is deleted or the session ends. It
    serves one `with` block, and leaving that closes it, which gives up its lock."""

    _noun = "handle"

    def __init__(
        self, client: Client, path: str, events: int, options: dict[str, Any], timeout: float | None
    ) -> None:
        super().__init__(client)
        self.path = path
        self.created = False
        """Whether opening it made the node."""
        self._wanted, self._options, self._timeout = events, options, timeout
        self._handle = Pointer()
        self._closing = Closing(client)
        self._events: collections.deque[HandleEvent] = collections.deque()
        self._events_end: Error | None = None
        self._readers: set[Latch] = set()

    # The node

    async def get(
        self, child: str | None = None, *, at: int | None = None, timeout: float | None = None
    ) -> Node:
        """The node, from memory if the handle caches it. Such a handle can also get a child by its
        name, and remembers which children are absent."""
        options: dict[str, Any] = {
            "child": optional_text("child", child),
            "revision": number("at", at),
        }
        path = self.path if child is None else f"{self.path.rstrip('/')}/{child}"
        return await self._client.call(
            lib.pawl_get_contents, self._own(), lambda got: read_node(path, got), timeout, **options
        )

    async def stat(
        self, child: str | None = None, *, at: int | None = None, timeout: float | None = None
    ) -> Stat:
        """As `get`, without the value."""
        return await self._client.call(
            lib.pawl_get_stat,
            self._own(),
            lambda result: read_stat(result.stat.contents),
            timeout,
            child=optional_text("child", child),
            revision=number("at", at),
        )

    async def names(self, *, timeout: float | None = None) -> list[str]:
        """Of its children, in order; from memory if the handle caches them."""
        names: list[str] = []

        def read(page: Any) -> None:
            names.extend(read_text(each.name) for each in read_array(page.nodes, page.count))

        def read_if_whole(page: Any) -> bool:
            if not page.more:
                read(page)
            return not page.more

        client, deadline = self._client, Deadline(timeout)
        if self._options["flags"] & Constant.CACHE and await client.call(
            lib.pawl_read_dir, self._own(), read_if_whole, timeout, flags=Constant.CACHE
        ):
            return names
        await read_pages(client, lib.pawl_read_dir, self._own(), read, deadline, revision=0)
        return names

    async def children(
        self,
        *,
        recursive: bool = False,
        values: bool = False,
        with_stat: bool = False,
        at: int | None = None,
        timeout: float | None = None,
    ) -> Listing:
        """As a session's `children`. It always asks the cell."""
        chosen = flags(
            recursive=(recursive, Constant.RECURSIVE),
            values=(values, Constant.WITH_CONTENTS),
            with_stat=(with_stat, Constant.WITH_STAT),
        )
        functions = lib.pawl_read_dir, lib.pawl_get_stat
        return await list_children(
            self._client, *functions, self._own(), chosen, number("at", at), timeout
        )

    async def set(
        self,
        value: Value,
        *,
        if_holding: bool = False,
        publish: bool = False,
        null: bool = False,
        if_revision: int | None = None,
        if_generation: int | None = None,
        sequencer: str | None = None,
        timeout: float | None = None,
    ) -> int:
        """Overwrites the node, and returns the revision. `if_holding` requires this handle's lock.
        So does `publish`, which also makes it the leader's value."""
        chosen = flags(
            if_holding=(if_holding, Constant.IF_HOLDING),
            publish=(publish, Constant.PUBLISH),
            null=(null, Constant.NULL_CONTENTS),
        )
        options = guards(if_revision, sequencer) | generation_guard(if_generation, chosen)
        arguments = *self._own(), *contents(value)
        return await self._client.call(
            lib.pawl_set_contents, arguments, read_revision, timeout, **options
        )

    async def delete(
        self,
        *,
        if_holding: bool = False,
        if_revision: int | None = None,
        if_generation: int | None = None,
        sequencer: str | None = None,
        timeout: float | None = None,
    ) -> int:
        """Removes the node, which ends this handle's lock too, and returns the revision."""
        chosen = flags(if_holding=(if_holding, Constant.IF_HOLDING))
        options = guards(if_revision, sequencer) | generation_guard(if_generation, chosen)
        return await self._client.call(
            lib.pawl_delete, self._own(), read_revision, timeout, **options
        )

    async def acl(self, *, timeout: float | None = None) -> Acl:
        return await self._client.call(lib.pawl_get_acl, self._own(), read_acl, timeout)

    async def set_acl(
        self,
        *,
        read: str | None = None,
        write: str | None = None,
        change: str | None = None,
        if_revision: int | None = None,
        sequencer: str | None = None,
        timeout: float | None = None,
    ) -> int:
        """As a session's `set_acl`. The handle must have been opened with `change_acl`."""
        arguments = *self._own(), acl_names(read, write, change)
        return await self._client.call(
            lib.pawl_set_acl, arguments, read_revision, timeout, **guards(if_revision, sequencer)
        )

    async def set_sequencer(self, sequencer: str | None, *, timeout: float | None = None) -> None:
        """Makes its later calls fail once that grant has ended. None undoes this."""
        arguments = *self._own(), optional_text("sequencer", sequencer)
        await self._client.call(lib.pawl_set_sequencer, arguments, id, timeout)

    # Its lock

    async def acquire(
        self,
        *,
        shared: bool = False,
        limit: int | None = None,
        value: Value | None = None,
        timeout: float | None = None,
    ) -> int:
        """Waits its turn for the lock, and returns the token. A timeout of zero only tries. `value`
        is published with the grant, as by `elect`."""
        options, deadline = lock_mode(shared, limit), Deadline(timeout)
        if value is not None:
            options |= contents_options(value) | {"flags": Constant.PUBLISH}
        function = lib.pawl_try_acquire if deadline.only_tries else lib.pawl_acquire
        tokens: list[int] = []
        try:
            await self._client.call(
                function,
                self._own(),
                lambda result: tokens.append(result.token),
                deadline.for_call(),
                **options,
            )
            self._client.locks[self, self.path] = {self}
        except BaseException:
            if tokens:  # The wait was interrupted just as the grant came.
                self._client.unless_gone(self._start_release)
            raise
        return tokens[0]

    async def release(self, *, timeout: float | None = None) -> None:
        """Gives up the lock, or a place in its queue; NotHolder if it has neither. It goes ahead
        even if the timeout passes."""
        try:
            await self._client.call(lib.pawl_release, self._own(), id, timeout)
        finally:
            self._note_release()

    def check(self) -> None:
        """Raises a kind of Lost unless the lock is certainly held now. Asks no one."""

        def check_grant() -> None:
            check(lib.pawl_holding(*self._own(), None))
            check(lib.pawl_session_state(self._client.session))

        self._reap()
        self._client.locked(check_grant)

    @property
    def holding(self) -> bool:
        """Whether `check` would pass."""
        try:
            self.check()
        except Error:
            return False
        return True

    @property
    def sequencer(self) -> str:
        """Names its grant. If it has none, this raises a kind of Lost."""
        room = ctypes.create_string_buffer(Constant.MAX_SEQUENCER)
        self._client.locked(lambda: check(lib.pawl_get_sequencer(*self._own(), room, len(room))))
        return read_text(room.value)

    async def wait_for_doubt(self, timeout: float | None = None) -> bool:
        """True as soon as `holding` is false; False if the timeout passes first."""
        return await wait_for_doubt(self._client, lambda: self.holding, timeout)

    # The rest

    def events(self) -> Stream[HandleEvent]:
        """The events that `open` asked for, from the open on. Once no more can come, as when the
        node has been deleted, it raises the cause."""
        if not self._wanted:
            raise Invalid("this handle asked for no events: give `events` to `open`")
        closed = Latch()

        async def get(timeout: float | None) -> HandleEvent:
            client, deadline = self._client, Deadline(timeout)
            while True:
                client.listeners.add(changed := Latch())
                self._readers.add(changed)
                try:
                    self._check_open()
                    if closed.is_set:
                        raise Closed("the stream was closed")
                    end = self._events_end  # First, since it is set after the last event has come.
                    if self._events:
                        return self._events.popleft()
                    if end is not None:
                        raise end.with_traceback(None)
                    if deadline.left() == 0:
                        raise TimedOut(f"nothing happened to {self.path} in that time")
                    await client.wait_for_news(changed, deadline)
                finally:
                    self._readers.discard(changed)
                    client.listeners.discard(changed)

        def stop() -> None:
            closed.set()
            self._client.announce_change()

        return Stream(self._client, get, stop)

    async def close(self) -> None:
        """Never fails. If the cell is away, a lock goes when it is back, or with the session."""
        await self._close()

    def _own(self) -> tuple[Pointer]:
        if self._handle.closing:
            raise Closed(f"the handle on {self.path} was closed: open another")
        return (self._handle,)

    def _note_release(self) -> None:
        self._client.locks.pop((self, self.path), None)
        self._client.announce_change()

    def _start_release(self) -> None:
        lib.pawl_release(self._handle, sized(pawl_options, pipelined=1, timeout_ms=FOREVER), None)
        self._note_release()

    def _take_event(self, event: Any) -> None:
        if event.type & (self._wanted | On.MISSED):
            if len(self._events) < MOST_EVENTS:
                self._events.append(read_struct(HandleEvent, event))
            elif self._events[-1].type != On.MISSED:
                self._events.append(HandleEvent(type=On.MISSED, path=self.path))
        if event.status and not (event.type == On.MISSED and event.status == HistoryGone.status):
            cause = lib.pawl_status_description(event.status)
            self._events_end = from_status(event.status, event.path + b": " + cause)
        for reader in list(self._readers):
            reader.set()

    async def _open(self) -> None:
        client = self._client

        def read(result: Any) -> None:
            self.path, self.created = read_text(result.path) or self.path, bool(result.created)

        arguments = client.session, text("path", self.path)
        self._options |= client.events_for(self._take_event)
        await client.call(
            lib.pawl_open,
            arguments,
            read,
            self._timeout,
            self._handle,
            events=self._wanted | On.INVALID,
            **self._options,
        )

    def _check_open(self) -> None:
        self._client.locked(self._own)

    def _let_go(self) -> None:
        def close() -> None:
            self._handle.closing = True
            self._closing.start(self._handle)
            self._client.event_takers.pop(self._options.get("event_context", 0), None)
            self._note_release()

        self._client.unless_gone(close)

    async def _wait_until_gone(self, blocking: bool, timeout: float | None) -> None:
        await self._closing.wait(blocking, timeout)
