"""Waiting for a recipe's next state. A thread leaves the whole wait to libpawl. A task waits on a
watch, and has libpawl only try after each change, so that it needs no thread while it waits."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Awaitable, Callable
from ctypes import byref
from typing import Any, TypeVar

from ._arguments import text
from ._client import Client, Helper
from ._library import FOREVER, Constant, lib
from ._pointers import Made
from ._recipes import Agents, Options
from ._spares import ENDED
from ._streams import Stream
from ._values import ChangeType, Leader, read_leader, read_stat, read_text
from ._waiting import Deadline, check_needs_answer
from ._watches import Feed
from ._errors import Closed, HistoryGone, NoLeader, NotFound, NotSent, TimedOut

T = TypeVar("T")


def _trying(deadline: Deadline) -> Options:
    """For one try within a wait. Like the wait, it goes on through an outage."""
    forever = {"timeout_ms": FOREVER} if deadline.timeout is None else {}
    return Options(deadline.for_call(), Constant.TRY, can_try=True, **forever)


class Follower:
    """Runs the waits of one stream, which any thread may stop."""

    def __init__(self, client: Client, path: bytes, flags: int) -> None:
        self.is_closed = False
        self.agents: list[Helper] = []  # Those that are in a call for it.
        self._client, self._path, self._flags = client, path, flags
        self._feeds: list[Feed] = []

    def check_open(self) -> None:
        if self.is_closed:
            raise Closed("the stream was closed")

    def stop(self) -> None:
        self.is_closed = True
        for agent in list(self.agents):
            agent.stop()
        for feed in list(self._feeds):
            feed.close()

    async def on_changes(self, attempt: Callable[[Feed], Awaitable[T]], deadline: Deadline) -> T:
        """Runs `attempt` now and after each change, for as long as it raises TimedOut. The watch
        lasts only for this call, so a stream that is dropped leaves none behind."""
        self._feeds.append(feed := Feed(self._client, self._path, self._flags, True))
        has_waited = False
        try:
            self.check_open()
            await feed.open(deadline)
            while True:
                try:
                    with contextlib.suppress(TimedOut):
                        return await attempt(feed)
                    has_waited = True
                    await feed.fill(deadline)
                    feed.take_all()
                except (HistoryGone, *ENDED):
                    await feed.open(deadline)
        except NotSent:
            if not has_waited:
                raise
            raise TimedOut(f"gave up waiting for a change in {read_text(self._path)}") from None
        finally:
            self._feeds.remove(feed)
            feed.close()


def follow(
    agents: Agents,
    function: Callable[..., int],
    directory: str,
    watched: tuple[bytes, int],
    describe: Callable[[Made], object],
    read: Callable[[Made], T],
) -> Stream[T]:
    """`watched` is what the recipe watches: the end of its path, and its flags. `describe` tells
    `function` which state has been seen."""
    path, client = text("directory", directory), agents.client
    top = b"" if path == b"/" and watched[0] else path
    follower = Follower(client, top + watched[0], watched[1])
    known = Made(lib.pawl_set_free)

    async def ask(given: Options) -> Made:
        found = Made(lib.pawl_set_free)

        async def work() -> None:
            follower.agents.append(agent := agents.borrow())
            try:
                follower.check_open()
                await agents.run_on(agent, function, path, describe(known), given, byref(found))
            finally:
                follower.agents.remove(agent)
                if follower.is_closed:
                    agent.stop()
                agents.give_back(agent)

        await agents.in_turn(None, given.deadline, work)
        return found

    async def get(timeout: float | None) -> T:
        nonlocal known
        given = Options(timeout, can_try=False)
        if client.blocking:
            known = await ask(given)
        else:
            known = await follower.on_changes(
                lambda _: ask(_trying(given.deadline)), given.deadline
            )
        return read(known)

    return Stream(client, get, follower.stop)


def follow_leader(client: Client, path: bytes) -> Stream[Leader | None]:
    follower = Follower(client, path, Constant.LEADERS)
    known: list[Leader | None] = []

    async def get(timeout: float | None) -> Leader | None:
        check_needs_answer(timeout)
        deadline = Deadline(timeout)

        def ask(feed: Feed, *rest: object) -> Any:
            follower.check_open()
            return lib.pawl_leader(feed.session, path, *rest)

        async def attempt(feed: Feed) -> Leader | None:
            found = None
            with contextlib.suppress(NoLeader, NotFound):
                found = await client.call(ask, (feed,), read_leader, deadline.for_call())
            if known == [found]:
                raise TimedOut()
            return found

        known[:] = [await follower.on_changes(attempt, deadline)]
        return known[0]

    return Stream(client, get, follower.stop)


async def wait(agents: Agents, path: bytes, absent: bool, count: int, timeout: float | None) -> int:
    """A task replays the changes as pawl_wait does, so a state of one revision counts."""
    client, given = agents.client, Options(timeout, can_try=True)
    present = Constant.UNTIL_CHILDREN if count else Constant.UNTIL_EXISTS
    arguments = lib.pawl_wait, path, Constant.UNTIL_ABSENT if absent else present, count
    if client.blocking or given.deadline.only_tries:
        return await agents.revision_of(*arguments, given, fenced=False)

    def is_met(exists: bool, children: int) -> bool:
        return not exists if absent else exists and children >= count

    async def replay(feed: Feed, deadline: Deadline) -> int:
        revision = await feed.open(deadline)
        exists, children, may_be_childless = False, 0, False
        with contextlib.suppress(NotFound):
            stat = await client.call(
                lib.pawl_node_stat,
                (feed.session, path),
                lambda result: read_stat(result.stat.contents),
                deadline.for_call(),
                revision=revision,
            )
            exists, children, may_be_childless = True, stat.child_count, not stat.is_directory
        if may_be_childless and count > children:
            with contextlib.suppress(TimedOut):  # It refuses a file that can never have a child.
                return await agents.revision_of(*arguments, _trying(deadline), fenced=False)
        while not is_met(exists, children):
            await feed.fill(deadline)
            for revision, changes in itertools.groupby(feed.take_all(), lambda each: each.revision):
                for change in changes:
                    step = (change.type == ChangeType.CREATED) - (change.type == ChangeType.DELETED)
                    if change.path != read_text(path):
                        children = max(children + step, 0)
                    elif step:
                        exists = step > 0
                if is_met(exists, children):
                    break
        return revision

    feed = Feed(client, path, Constant.CHILDREN if count else 0, True)
    try:
        while True:
            with contextlib.suppress(HistoryGone, *ENDED):
                return await replay(feed, given.deadline)
    finally:
        feed.close()
