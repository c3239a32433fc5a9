"""A session's calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _recipes, _streams
from ._arguments import Value, contents, generation_guard, guards, number, text
from ._client import Client
from ._held import Held, opening
from ._items import Item
from ._library import Constant, lib, pawl_set
from ._locks import DEFAULT_LOCK_DELAY_S, Lock
from ._queries import Answers, Ask, query_array, read_answers
from ._recipes import options
from ._registrations import Registration
from ._streams import Stream
from ._transactions import Do, If, build
from ._values import (
    Allow,
    Change,
    Leader,
    Listing,
    Node,
    Outcome,
    Stat,
    Version,
    read_contents,
    read_nodes,
    read_stat,
    read_text,
)
from ._waiting import Deadline
from ._errors import Error, Invalid, NotDirectory, StaleSequencer


def _read_revision(result: Any) -> int:
    return int(result.revision)


class Session(Held):
    """A lease on the cell, which owns locks and watches. Times are in seconds. With no timeout a
    call waits for as long as the session lives. A `str` value is written as UTF-8."""

    _noun = "session"

    def __init__(self, client: Client, timeout: float | None, prepare: Callable[[], None]) -> None:
        """`prepare` runs as it opens, before the first event."""
        super().__init__(client)
        self.id = 0
        self._agents = _recipes.Agents(client)
        self._timeout, self._prepare = timeout, prepare

    def check(self) -> None:
        """Raises a kind of Lost, such as InDoubt, unless all is well. Asks no one."""
        self._client.check()

    async def close(self) -> None:
        """Releases its locks, and ends its waits, watches, claims and registrations. Never fails:
        a session that cannot reach the cell expires there instead."""
        await self._close()

    async def abandon(self) -> None:
        """Closes it in this process only. In the cell it lives on, with its nodes and locks, until
        its lease ends or it is resumed."""
        self._client.abandons = True
        await self._close()

    def renew(self, *others: Session) -> None:
        """Asks for a new lease for this session and the others, which `renew_on_request` needs. It
        does not wait. If one has ended, that is raised after the rest have been asked for."""
        failure = None
        for session in self, *others:
            try:
                session._client.renew()
            except Error as error:
                failure = failure or error
        if failure is not None:
            raise failure

    async def _open(self) -> None:
        self._prepare()
        await self._client.open(self._timeout)
        self.id = lib.pawl_session_id(self._client.session)

    def _let_go(self) -> None:
        self._client.begin_closing()

    async def _wait_until_gone(self, blocking: bool, timeout: float | None) -> None:
        await self._client.wait_until_closed(blocking, timeout)

    def _at(self, path: str) -> tuple[object, ...]:
        return self._client.session, text("path", path)

    # Locks

    @opening
    def lock(
        self,
        path: str,
        *,
        shared: bool = False,
        limit: int | None = None,
        lock_delay: float = DEFAULT_LOCK_DELAY_S,
        timeout: float | None = None,
    ) -> Lock:
        """Waits its turn for the lock. `limit` makes it a semaphore. If this session expires while
        holding it, nobody gets it for `lock_delay`. A timeout of zero only tries. A thread or
        task that would wait for itself gets Deadlock."""
        return Lock(self._client, path, None, shared, limit, lock_delay, timeout)

    @opening
    def elect(
        self,
        path: str,
        value: Value,
        *,
        lock_delay: float = DEFAULT_LOCK_DELAY_S,
        timeout: float | None = None,
    ) -> Lock:
        """As `lock`, and publishes `value` with the grant, for `leader` to find."""
        value = contents(value)[0]
        return Lock(self._client, path, value, False, None, lock_delay, timeout)

    async def leader(self, path: str, *, timeout: float | None = None) -> Leader:
        """The present leader, never a former one; else NoLeader."""

        def read(result: Any) -> Leader:
            sequencer = read_text(result.sequencer)
            return Leader(value=read_contents(result), token=result.token, sequencer=sequencer)

        return await self._client.call(lib.pawl_leader, self._at(path), read, timeout)

    async def check_sequencer(self, sequencer: str, *, timeout: float | None = None) -> bool:
        """Whether that grant still stands."""
        arguments = self._client.session, text("sequencer", sequencer)
        try:
            await self._client.call(lib.pawl_check_sequencer, arguments, id, timeout)
        except StaleSequencer:
            return False
        return True

    # Files

    async def get(self, path: str, *, at: int | None = None, timeout: float | None = None) -> Node:
        """The node now, or as it was at the revision `at`."""

        def read(result: Any) -> Node:
            value, stat = read_contents(result), read_stat(result.stat.contents)
            return Node(path=path, value=value, stat=stat, cell_revision=result.revision)

        return await self._client.call(
            lib.pawl_node_get, self._at(path), read, timeout, revision=number("at", at)
        )

    async def stat(self, path: str, *, at: int | None = None, timeout: float | None = None) -> Stat:
        """As `get`, without the value."""
        return await self._client.call(
            lib.pawl_node_stat,
            self._at(path),
            lambda result: read_stat(result.stat.contents),
            timeout,
            revision=number("at", at),
        )

    async def children(
        self,
        path: str,
        *,
        recursive: bool = False,
        values: bool = False,
        with_stat: bool = False,
        at: int | None = None,
        timeout: float | None = None,
    ) -> Listing:
        """All of them at one revision, in order of name. Values are empty unless asked for. A
        file that has never had a child is NotDirectory, unless `with_stat`. A child whose ACL list
        denies reading has no value, and zeros in its stat."""
        listing, deadline = Listing(), Deadline(timeout)
        listing.cell_revision = number("at", at)

        def read(page: Any) -> bytes | None:
            listing.extend(read_nodes(page))
            listing.cell_revision = page.revision
            if with_stat:
                listing.stat = read_stat(page.stat.contents)
            return bytes(page.next) if page.more else None

        flags = recursive * Constant.RECURSIVE | values * Constant.WITH_CONTENTS
        flags |= with_stat * Constant.WITH_STAT
        after: bytes | None = b""
        while after is not None:
            try:
                after = await self._client.call(
                    lib.pawl_node_list,
                    self._at(path),
                    read,
                    timeout and deadline.for_call(),
                    flags=flags,
                    revision=listing.cell_revision,
                    after=after or None,
                )
            except NotDirectory:
                stat = await self.stat(path, at=at, timeout=deadline.for_call())
                if not stat.children_created or flags & Constant.WITH_STAT:
                    raise
                flags |= Constant.WITH_STAT
        return listing

    async def read(self, *asks: Ask, timeout: float | None = None) -> Answers:
        """Reads up to 10,000 things, and 4 MiB, at one revision."""
        arguments = self._client.session, *query_array(asks)
        return await self._client.call(
            lib.pawl_read, arguments, lambda result: read_answers(asks, result), timeout
        )

    async def acl_list(self, path: str, *, timeout: float | None = None) -> list[Allow]:
        """A node that has no list gives [Allow("world", "anyone")]."""
        answer: list[Allow] | Error = (await self.read(Ask.acl_list(path), timeout=timeout))[0]
        if isinstance(answer, Error):
            raise answer
        return answer

    async def set_acl_list(
        self,
        path: str,
        acl_list: Iterable[Allow],
        *,
        if_generation: int | None = None,
        timeout: float | None = None,
    ) -> int:
        """Replaces the node's list, and returns the revision. `if_generation` is compared with
        `acl_generation`."""
        step = Do.set_acl_list(path, acl_list, if_generation=if_generation)
        return (await self.transact(then=[step], timeout=timeout)).revision

    async def create(
        self,
        path: str,
        value: Value = b"",
        *,
        directory: bool = False,
        parents: bool = False,
        sequential: bool = False,
        ten_digits: bool = False,
        with_session: bool = False,
        container: bool = False,
        ttl: float | None = None,
        acl_list: Iterable[Allow] | None = None,
        null: bool = False,
        if_revision: int | None = None,
        sequencer: str | None = None,
        timeout: float | None = None,
    ) -> str:
        """Makes a node and returns its path, to which `sequential` appends a rising number; or
        raises Exists. `with_session` makes it go when this session does, `container` soon after
        its last child, and `ttl` once it has no child and has not been written for that long.
        `null` marks an empty value as null. `if_revision` is compared with the parent's."""
        step = Do.create(
            path,
            value,
            directory=directory,
            parents=parents,
            sequential=sequential,
            ten_digits=ten_digits,
            with_session=with_session,
            container=container,
            ttl=ttl,
            acl_list=acl_list,
            null=null,
        )
        return await self._client.call(
            lib.pawl_node_create,
            (*self._at(path), *step._contents),
            lambda result: read_text(result.path),
            timeout,
            None,
            lifetime=step._lifetime,
            **step._options,
            **guards(if_revision, sequencer),
        )

    async def set(
        self,
        path: str,
        value: Value,
        *,
        parents: bool = False,
        null: bool = False,
        if_revision: int | None = None,
        if_generation: int | None = None,
        sequencer: str | None = None,
        timeout: float | None = None,
    ) -> int:
        """Creates or overwrites, and returns the revision. With `if_revision`, or with
        `if_generation`, which is compared with `content_generation`, it never creates."""
        step = Do.set(path, value, parents=parents, if_generation=if_generation, null=null)
        return await self._client.call(
            lib.pawl_node_set,
            (*self._at(path), *step._contents),
            _read_revision,
            timeout,
            None,
            **step._options,
            **guards(if_revision, sequencer),
        )

    async def delete(
        self,
        path: str,
        *,
        if_revision: int | None = None,
        if_generation: int | None = None,
        sequencer: str | None = None,
        timeout: float | None = None,
    ) -> int:
        """Removes a node that has no children, and returns the revision."""
        guarded = guards(if_revision, sequencer) | generation_guard(if_generation)
        return await self._client.call(
            lib.pawl_node_delete, self._at(path), _read_revision, timeout, None, **guarded
        )

    async def transact(
        self,
        *,
        when: Iterable[If] = (),
        then: Iterable[Do] = (),
        otherwise: Iterable[Do] = (),
        timeout: float | None = None,
    ) -> Outcome:
        """Does `then` if every condition holds, else `otherwise`, under one revision. If an
        operation fails, its error is raised and nothing changes."""
        branches = list(then), list(otherwise)

        def read(result: Any) -> Outcome:
            steps = zip(branches[not result.succeeded], read_nodes(result))
            return Outcome(
                revision=result.revision,
                failed_condition=None if result.succeeded else result.position,
                nodes=[
                    None if step._type == Constant.DO_GET and not node.stat.instance else node
                    for step, node in steps
                ],
            )

        with build(when, *branches) as made:
            arguments = self._client.session, made
            return await self._client.call(lib.pawl_transact, arguments, read, timeout)

    @opening
    def watch(
        self,
        path: str,
        *,
        children: bool = False,
        recursive: bool = False,
        leaders: bool = False,
        values: bool = True,
        start: int | None = None,
        timeout: float | None = None,
    ) -> Stream[Change]:
        """Every change to a node, existing or not, once and in order, from now or from the revision
        `start`. With `leaders`, the changes are of leader instead."""
        flags = children * Constant.CHILDREN | recursive * Constant.RECURSIVE
        flags |= leaders * Constant.LEADERS | values * Constant.WITH_CONTENTS
        return _streams.watch(self._client, path, flags, start, timeout)

    # Recipes. They read and wait on sessions of their own, and so ride out any outage.

    async def publish(
        self,
        directory: str,
        files: Mapping[str, Value],
        *,
        modes: Mapping[str, int] | None = None,
        groups: Mapping[str, str] | None = None,
        keep: int | None = None,
        allow_empty: bool = False,
        if_revision: int | None = None,
        sequencer: str | None = None,
        timeout: float | None = None,
    ) -> int:
        """Makes the files the current version, all at once, and returns its revision. A file that
        is not in `modes` gets 0o600, and `groups` names the group that a mode such as 0o640 is for.
        `keep=1` deletes every older version. One with no file is Invalid, unless `allow_empty`.
        """
        path = text("directory", directory)
        flags = Constant.ALLOW_EMPTY if allow_empty else 0
        if keep is not None and not 1 <= keep <= 5:
            raise Invalid(f"keep must be from 1 to 5, not {keep}")
        guarded = guards(if_revision, sequencer)
        given = options(timeout, flags, can_try=False, limit=keep or 0, **guarded)
        arrays = *_recipes.entries(files), *_recipes.mode_array(modes or {}, groups or {})
        return await self._agents.revision_of(
            lib.pawl_publish_with_modes, path, *arrays, given, fenced=True
        )

    async def fetch(
        self, directory: str, *, at: int | None = None, timeout: float | None = None
    ) -> Version:
        """One whole version: the current one, or the one that was current at the revision `at`."""
        given = options(timeout, can_try=False, revision=number("at", at))
        made = await self._agents.set_of(lib.pawl_fetch, text("directory", directory), given)
        return _recipes.read_version(made)

    def follow_versions(self, directory: str) -> Stream[Version]:
        """The current version once there is one, and then the newest after each change."""
        return _recipes.follow(
            self._agents,
            lib.pawl_fetch_next,
            directory,
            lambda known: known.read(pawl_set).revision if known else 0,
            _recipes.read_version,
        )

    @opening
    def register(
        self, directory: str, value: Value, *, timeout: float | None = None
    ) -> Registration:
        """Lists `value` in a group, and returns once it is listed."""
        return Registration(self._client, directory, value, timeout)

    async def members(self, directory: str, *, timeout: float | None = None) -> list[bytes]:
        """The group's values, sorted."""
        given = options(timeout, can_try=False)
        made = await self._agents.set_of(lib.pawl_members, text("directory", directory), given)
        return _recipes.read_members(made)

    def follow_members(self, directory: str) -> Stream[list[bytes]]:
        """The group's values now, and after each change. No directory is no members."""
        return _recipes.follow(
            self._agents,
            lib.pawl_members_next,
            directory,
            lambda known: known,
            _recipes.read_members,
        )

    async def queue_put(
        self,
        directory: str,
        value: Value,
        *,
        limit: int | None = None,
        sequencer: str | None = None,
        timeout: float | None = None,
    ) -> int:
        """Adds an item, waiting while the queue has `limit` of them. Returns the revision."""
        most = number("limit", limit, 32)
        given = options(timeout, 0, can_try=True, limit=most, **guards(None, sequencer))
        path = text("directory", directory)
        return await self._agents.revision_of(
            lib.pawl_queue_put, path, *contents(value), given, fenced=True
        )

    @opening
    def queue_take(self, directory: str, *, timeout: float | None = None) -> Item:
        """Waits for the oldest unclaimed item, and claims it. A timeout of zero only tries."""
        return Item(self._agents, directory, timeout)

    async def wait(
        self,
        path: str,
        *,
        absent: bool = False,
        children: int | None = None,
        timeout: float | None = None,
    ) -> int:
        """Waits until the node exists, is absent, or has at least that many children. Returns a
        revision at which it was so."""
        if absent and children is not None:
            raise Invalid("give either absent or children: an absent node has no children")
        count = number("children", children or None)
        present = Constant.UNTIL_CHILDREN if count else Constant.UNTIL_EXISTS
        until = Constant.UNTIL_ABSENT if absent else present
        given = options(timeout, can_try=True)
        return await self._agents.revision_of(
            lib.pawl_wait, text("path", path), until, count, given, fenced=False
        )
