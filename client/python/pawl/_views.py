"""A copy of a subtree that keeps itself up to date."""

from __future__ import annotations

import asyncio
import contextlib
import posixpath
import threading
import weakref
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any, TypeVar

from ._arguments import text
from ._client import Client
from ._held import Held
from ._host import spawn
from ._library import Constant, lib
from ._pages import read_pages
from ._spares import ENDED
from ._streams import Stream
from ._values import Change, ChangeType, read_array, read_contents, read_revision, read_text
from ._waiting import Deadline, Latch, check_needs_answer, run
from ._watches import Feed
from ._errors import Closed, Error, HistoryGone, Invalid, NotFound, NotSent
from ._errors import SystemFailure, TimedOut, WrongRevision

T = TypeVar("T")

# Paths and their values, with None for a node that is absent.
Edits = dict[str, bytes | None]

# How soon `sync` looks again while the view is busy or between sessions.
SYNC_CHECK_S = 0.01


class Snapshot(dict[str, bytes]):
    """A view's nodes at one revision."""

    revision: int = 0


class Follower:
    def __init__(self, paths: KeysView[str]) -> None:
        # For each path that now differs, the value that it last gave. So it holds no more than the
        # view did then and does now, however long it goes unread.
        self.given: Edits = dict.fromkeys(paths)
        self.is_new = True
        self.is_closed = False


class View(Held, Mapping[str, bytes]):
    """A read-only dict from the path of each node in a subtree, the top included, to its value. It
    follows the cell through any outage, and moves from one whole revision to a later one. Reading
    it asks no one. If it has stopped following, reading it raises the cause."""

    _noun = "view"

    def __init__(self, client: Client, path: str, timeout: float | None) -> None:
        super().__init__(client)
        self.path, self._path, self._timeout = path, text("path", path), timeout
        flags = Constant.RECURSIVE | Constant.WITH_CONTENTS | Constant.CACHE
        self._feed = Feed(client, self._path, flags, True)
        self._mutex = threading.RLock()  # For the next three.
        self._nodes: dict[str, bytes] = {}
        self._revision = 0
        self._followers: weakref.WeakSet[Follower] = weakref.WeakSet()
        self._listeners: set[Latch] = set()
        self._failure: Exception | None = None
        self._task: asyncio.Task[None] | None = None
        self._is_outrun = False  # The history moved on before a reading of the subtree ended.

    def __getitem__(self, path: str) -> bytes:
        return self._read(lambda: self._nodes[path])

    def __len__(self) -> int:
        return self._read(lambda: len(self._nodes))

    def __iter__(self) -> Iterator[str]:
        return iter(self.snapshot())

    def __repr__(self) -> str:
        return f"<pawl view of {self.path} at revision {self._revision}>"

    def keys(self) -> KeysView[str]:
        return self.snapshot().keys()

    def values(self) -> ValuesView[bytes]:
        return self.snapshot().values()

    def items(self) -> ItemsView[str, bytes]:
        return self.snapshot().items()

    def snapshot(self) -> Snapshot:
        """A copy that does not change. Use it to read several nodes that belong together."""

        def copy() -> Snapshot:
            made = Snapshot(self._nodes)
            made.revision = self._revision
            return made

        return self._read(copy)

    @property
    def revision(self) -> int:
        """The view shows the subtree as it was at this revision."""
        return self._revision

    @property
    def is_connected(self) -> bool:
        """False once the cell has not been heard for a lease, while writes come too fast for the
        view to finish reading the subtree, and once it has stopped."""
        try:
            state = self._client.locked(lambda: int(lib.pawl_session_state(self._feed.session)))
        except Error:
            return False
        return state == Constant.OK and not self._is_outrun

    async def sync(self, timeout: float | None = None) -> None:
        """Waits until the view has every change that was made before this call."""
        check_needs_answer(timeout)
        deadline, target = Deadline(timeout), 0

        def is_idle(call: object) -> bool:
            return bool(lib.pawl_call_wait(call, 0) == Constant.PENDING)

        # The master sends a session's watches their changes before it answers a read. So the view
        # is current if one wait lasted through a whole read, or once it has that read's revision.
        while True:
            self._check_open()
            call, arguments = self._feed.call, (self._feed.session, self._path)
            was_idle = is_idle(call)
            try:
                if was_idle or not target:
                    with contextlib.suppress(NotFound):
                        read_at = await self._client.call(
                            lib.pawl_node_stat, arguments, read_revision, deadline.for_call()
                        )
                        target = target or read_at
                if (was_idle and is_idle(call)) or 0 < target <= self._revision:
                    return
            except (*ENDED, Invalid, Closed):
                pass  # It has left that session, or has stopped.
            if deadline.left() == 0:
                raise NotSent(f"the view of {self.path} did not catch up in time")
            await Latch().wait(self._client.blocking, SYNC_CHECK_S)

    def changes(self) -> Stream[Edits]:
        """Gives a dict of every node, and from then on of those that differ from what it last gave,
        with None for one that has gone. Changes in quick succession may come as one."""
        follower = self._read(self._add_follower)

        def collect() -> Edits | None:
            if not follower.given and not follower.is_new:
                return None
            edits = {path: self._nodes.get(path) for path in follower.given}
            follower.given, follower.is_new = {}, False
            return edits

        async def get(timeout: float | None) -> Edits:
            deadline = Deadline(timeout)
            while True:
                self._listeners.add(changed := Latch())
                try:
                    if follower.is_closed:
                        raise Closed("the stream was closed")
                    if (edits := self._read(collect)) is not None:
                        return edits
                    if deadline.left() == 0:
                        raise TimedOut(f"nothing in {self.path} changed in that time")
                    await self._client.wait_for_news(changed, deadline)
                finally:
                    self._listeners.discard(changed)

        def stop() -> None:
            follower.is_closed = True
            self._announce()

        return Stream(self._client, get, stop)

    async def close(self) -> None:
        await self._close()

    def _read(self, work: Callable[[], T]) -> T:
        self._check_open()
        with self._mutex:
            return work()

    def _add_follower(self) -> Follower:
        self._followers.add(follower := Follower(self._nodes.keys()))
        return follower

    def _announce(self) -> None:
        for listener in list(self._listeners):
            listener.set()

    def _apply(self, edits: Edits, revision: int) -> None:
        with self._mutex:
            followers = [each for each in self._followers if not each.is_closed]
            for path, value in edits.items():
                for follower in followers:
                    if follower.given.setdefault(path, self._nodes.get(path)) == value:
                        del follower.given[path]
                if value is None:
                    self._nodes.pop(path, None)
                else:
                    self._nodes[path] = value
            self._revision = revision
        self._announce()

    async def _list(self, revision: int, deadline: Deadline) -> Edits:
        found: Edits = {}
        client, arguments = self._client, (self._feed.session, self._path)

        def read_top(result: Any) -> int:
            found[self.path] = read_contents(result)
            return int(result.stat.contents.child_count)

        def read_page(page: Any) -> None:
            for node in read_array(page.nodes, page.count):
                if node.stat.instance:  # Otherwise its ACL list denies reading.
                    found[read_text(node.path)] = read_contents(node)

        with contextlib.suppress(NotFound):
            timeout, flags = deadline.for_call(), Constant.RECURSIVE | Constant.WITH_CONTENTS
            if await client.call(
                lib.pawl_node_get, arguments, read_top, timeout, revision=revision
            ):
                options = {"flags": flags, "revision": revision}
                await read_pages(
                    client, lib.pawl_node_list, arguments, read_page, deadline, **options
                )
        return found

    async def _load(self, deadline: Deadline) -> None:
        while True:
            revision = await self._feed.open(deadline)
            with contextlib.suppress(HistoryGone, *ENDED):
                found = await self._list(revision, deadline)
                self._is_outrun = False
                return self._apply(dict.fromkeys(self._nodes) | found, revision)
            self._is_outrun = True

    def _edits_of(self, changes: list[Change]) -> Edits:
        edits: Edits = {}
        for each in changes:
            # A watch reports what is beneath a node that an ACL list hides. A listing does not.
            parent = posixpath.dirname(each.path)
            if each.path == self.path or edits.get(parent, self._nodes.get(parent)) is not None:
                edits[each.path] = None if each.type == ChangeType.DELETED else each.value
        return edits

    async def _follow(self) -> None:
        try:
            while True:
                try:
                    await self._feed.fill(Deadline(None))
                except (HistoryGone, WrongRevision):  # It is too far behind, or access changed.
                    await self._load(Deadline(None))
                    continue
                changes = self._feed.take_all()
                self._apply(self._edits_of(changes), changes[-1].revision)
        except Exception as error:
            self._failure = self._failure or error

    async def _open(self) -> None:
        await self._load(Deadline(self._timeout))

        def follow_to_the_end() -> None:
            run(self._follow)
            self._let_go()

        if not self._client.blocking:
            self._task = asyncio.create_task(self._follow(), name=f"pawl's view of {self.path}")
            self._task.add_done_callback(lambda _: self._let_go())
        elif not spawn(follow_to_the_end):
            raise SystemFailure("Python could not start a thread for the view")

    def _check_open(self) -> None:
        self._client.check_not_forked()
        if self._failure is not None:
            raise self._failure.with_traceback(None)
        if self._client.is_closing:
            raise Closed("the session was closed")

    def _let_go(self) -> None:
        if self._client.is_forked:
            return
        self._failure = self._failure or Closed(f"the view of {self.path} was closed")
        self._feed.close()
        self._announce()
        if self._task is not None:
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    async def _wait_until_gone(self, blocking: bool, timeout: float | None) -> None:
        task = self._task
        if task is not None and not blocking and task.get_loop() is asyncio.get_running_loop():
            await asyncio.wait([task])
