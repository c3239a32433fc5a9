"""A session's calls."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable

from . import _follows
from ._arguments import (
    Value,
    contents,
    contents_options,
    each_of,
    flags,
    generation_guard,
    guards,
    lock_delay_ms,
    number,
    switch,
    text,
)
from ._client import Client
from ._handles import Handle
from ._held import opening
from ._library import Constant, lib
from ._locks import DEFAULT_LOCK_DELAY_S, Lock
from ._operations import OperationCalls
from ._pages import list_children
from ._queries import Answers, Ask, query_array, read_answers
from ._recipe_calls import RecipeCalls
from ._streams import Stream
from ._transactions import Do, If, build, read_outcome
from ._values import (
    Allow,
    Leader,
    Lifetime,
    Listing,
    Node,
    On,
    Outcome,
    Stat,
    read_leader,
    read_node,
    read_revision,
    read_stat,
    read_text,
)
from ._views import View
from ._watches import Feed, Watch
from ._errors import Error, Invalid, StaleSequencer, wrong_type


class Session(RecipeCalls, OperationCalls):
    """A lease on the cell, which owns locks and watches. Times are in seconds. With no timeout a
    call waits for as long as the session lives. A `str` value is written as UTF-8."""

    _noun = "session"

    def __init__(self, client: Client, timeout: float | None, prepare: Callable[[], None]) -> None:
        """`prepare` runs as it opens, before the first event."""
        super().__init__(client)
        self.id = 0
        self._timeout, self._prepare = timeout, prepare

    def check(self) -> None:
        """Raises a kind of Lost, such as InDoubt, unless all is well. Asks no one."""
        self._client.check()

    @property
    def lease_left(self) -> float:
        """For at least this long, the cell gives its locks to nobody else. Asks no one."""
        return self._client.locked(self._client.lease_left_ms) / 1000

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
        for session in self, *each_of("others", others, Session):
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
        return await self._client.call(lib.pawl_leader, self._at(path), read_leader, timeout)

    def follow_leader(self, path: str) -> Stream[Leader | None]:
        """The leader now and after each change, or None for a vacancy, through any outage."""
        return _follows.follow_leader(self._client, text("path", path))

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
        return await self._client.call(
            lib.pawl_node_get,
            self._at(path),
            lambda result: read_node(path, result),
            timeout,
            revision=number("at", at),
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
        chosen = flags(
            recursive=(recursive, Constant.RECURSIVE),
            values=(values, Constant.WITH_CONTENTS),
            with_stat=(with_stat, Constant.WITH_STAT),
        )
        functions = lib.pawl_node_list, lib.pawl_node_stat
        return await list_children(
            self._client, *functions, self._at(path), chosen, number("at", at), timeout
        )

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
            read_revision,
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
            lib.pawl_node_delete, self._at(path), read_revision, timeout, None, **guarded
        )

    async def transact(
        self,
        *,
        when: Iterable[If] = (),
        then: Iterable[Do] = (),
        otherwise: Iterable[Do] = (),
        sequencer: str | None = None,
        timeout: float | None = None,
    ) -> Outcome:
        """Does `then` if every condition holds, else `otherwise`, under one revision. If an
        operation fails, its error is raised and nothing changes."""
        branches = each_of("then", then, Do), each_of("otherwise", otherwise, Do)
        guarded = guards(None, sequencer)
        read = functools.partial(read_outcome, *branches)
        with build(each_of("when", when, If), *branches) as made:
            arguments = self._client.session, made
            return await self._client.call(lib.pawl_transact, arguments, read, timeout, **guarded)

    # Watches and handles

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
        resume: bool = False,
        timeout: float | None = None,
    ) -> Watch:
        """Every change to a node, existing or not, once and in order, from now or from the revision
        `start`. With `leaders`, the changes are of leader instead. With `resume` it outlasts this
        session, and any outage. HistoryGone says that it fell too far behind, and is final."""
        chosen = flags(
            children=(children, Constant.CHILDREN),
            recursive=(recursive, Constant.RECURSIVE),
            leaders=(leaders, Constant.LEADERS),
            values=(values, Constant.WITH_CONTENTS),
        )
        feed = Feed(self._client, text("path", path), chosen, switch("resume", resume))
        return Watch(self._client, feed, number("start", start), timeout)

    @opening
    def view(self, path: str, *, timeout: float | None = None) -> View:
        """A dict of the subtree's paths and values that keeps itself up to date. The path need not
        exist. It outlasts this session, and any outage."""
        return View(self._client, path, timeout)

    @opening
    def open(
        self,
        path: str,
        *,
        read: bool = True,
        write: bool = False,
        change_acl: bool = False,
        cache: bool = False,
        events: On | None = None,
        create: bool = False,
        must_create: bool = False,
        value: Value = b"",
        directory: bool = False,
        parents: bool = False,
        sequential: bool = False,
        ten_digits: bool = False,
        ephemeral: bool = False,
        with_session: bool = False,
        lock_delay: float | None = None,
        if_revision: int | None = None,
        sequencer: str | None = None,
        timeout: float | None = None,
    ) -> Handle:
        """A handle on the node. It needs `write` to lock. With `cache` it reads from memory, and
        never stale data; the session's lease must then be at most 12 seconds. With `create` it
        makes the node if that is absent. An `ephemeral` one goes once it has no handle or child."""
        chosen = flags(
            read=(read, Constant.READ),
            write=(write, Constant.WRITE),
            change_acl=(change_acl, Constant.CHANGE_ACL),
            cache=(cache, Constant.CACHE),
            create=(create, Constant.CREATE),
            must_create=(must_create, Constant.MUST_CREATE),
            directory=(directory, Constant.DIRECTORY),
            parents=(parents, Constant.PARENTS),
            sequential=(sequential, Constant.SEQUENTIAL),
            ten_digits=(ten_digits, Constant.TEN_DIGITS),
        )
        lifetime = flags(
            ephemeral=(ephemeral, Lifetime.EPHEMERAL),
            with_session=(with_session, Lifetime.WITH_SESSION),
        )
        if ephemeral and with_session:
            raise Invalid("a node has one lifetime: give either ephemeral or with_session")
        if events is not None and not isinstance(events, On):
            raise wrong_type("events", "from pawl.On, such as On.CHILD_ADDED | On.INVALID", events)
        options = guards(if_revision, sequencer) | contents_options(value)
        options |= {"flags": chosen, "lifetime": lifetime}
        options["lock_delay_ms"] = lock_delay_ms(lock_delay)
        return Handle(self._client, path, events or 0, options, timeout)
