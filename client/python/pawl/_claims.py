"""The two ways of claiming an item of a queue. A thread does so through an agent, with a session of
its own. Tasks do so by the steps in pawl_queues.h, all on one session and with no thread.

Both take once, settle once, and can `give_up` at any point, on any thread, any number of times. A
claim is `fenced` if its taker has a lock: it then writes only through the program's session."""

from __future__ import annotations

import contextlib
import enum
import functools
from ctypes import byref, c_void_p
from typing import Any

from ._arguments import check, sized
from ._client import Client, Closing, Helper
from ._host import spawn
from ._library import FOREVER, Constant, lib, pawl_item, pawl_options
from ._pointers import Made, Pointer
from ._recipes import Agents, Options
from ._spares import ENDED, is_alive
from ._transactions import Do, build
from ._values import read_text
from ._waiting import Latch
from ._errors import NodeDeleted, NotHolder, NotSent, OutcomeUnknown, OverLimit, SessionEvicted
from ._errors import TimedOut

# The cell refuses a claim while the session has too many large items on their way to it. That soon
# passes, unlike a full quota.
MOST_REFUSALS = 20


class Settle(enum.IntEnum):
    FINISH = 0
    RELEASE = 1
    MOVE = 2
    UNTRIED = 3


def _lost(item: Made) -> NotHolder:
    path = read_text(item.read(pawl_item).path)
    return NotHolder(f"the claim on {path} has ended, so the item is for another taker")


async def _settle_through(
    client: Client,
    session: Pointer,
    item: Made,
    how: Settle,
    also: list[Do],
    directory: bytes | None,
    given: Options,
) -> None:
    with build([], also, []) as made:
        check(lib.pawl_transaction_settle(made, item, how, directory))
        if not await client.call(
            lib.pawl_transact,
            (session, made),
            lambda result: bool(result.succeeded),
            given.deadline.for_call(),
            **given.fields,
        ):
            raise _lost(item)


class AgentClaim:
    def __init__(self, agents: Agents) -> None:
        self.item = Made(lib.pawl_item_free)
        self._agents, self._client = agents, agents.client
        self._agent: Helper | None = None  # It has the claim, which ends if it is stopped.

    async def take(self, path: bytes, given: Options, fenced: bool) -> None:
        async def work() -> None:
            agent = self._agent = self._agents.borrow()
            try:
                await self._agents.run_on(
                    agent, lib.pawl_queue_take, path, given, byref(self.item), fenced=fenced
                )
            except TimedOut:
                self._return_agent()
                raise

        line = None if given.deadline.only_tries else ("take", path)
        await self._agents.in_turn(line, given.deadline, work)

    def check(self) -> None:
        """Call it under `locked`."""
        check(lib.pawl_queue_holding(self._own_agent().pointer, self.item))

    async def settle(
        self, how: Settle, also: list[Do], directory: bytes | None, given: Options, fenced: bool
    ) -> None:
        def settle(agent: c_void_p) -> Any:
            if how == Settle.RELEASE:
                return lib.pawl_queue_release(agent, self.item, given)
            if how == Settle.MOVE:
                return lib.pawl_queue_move(agent, self.item, directory, given)
            with build([], also, []) as made:
                return lib.pawl_queue_finish(agent, self.item, made if also else None, given)

        client = self._client
        if how == Settle.UNTRIED:  # No call of an agent's does this.
            await _settle_through(client, client.session, self.item, how, [], None, given)
        else:
            await self._agents.run_on(self._own_agent(), settle, fenced=fenced)
        self._return_agent()

    def give_up(self) -> None:
        # Ending its session frees the claim, and cannot fail or hang on a cell that is away.
        if self._agent is not None:
            self._agent.stop()

    async def wait_until_gone(self, blocking: bool, timeout: float | None) -> None:
        if (agent := self._agent) is not None:
            await agent.closed.wait(blocking, timeout)

    def _own_agent(self) -> Helper:
        if self._agent is None:
            raise _lost(self.item)
        return self._agent

    def _return_agent(self) -> None:
        def detach() -> Helper | None:
            agent, self._agent = self._agent, None
            return agent

        if (agent := self._client.exclusively(detach)) is not None:
            self._agents.give_back(agent)


class TaskClaim:
    def __init__(self, client: Client) -> None:
        self.item = Made(lib.pawl_item_free)
        self._client = client
        self._session = Pointer()  # NULL once there is nothing to give up.
        self._place = Pointer()  # In the queue's line of takers.
        self._call, self._answered = Made(lib.pawl_call_free), Latch()  # Of its latest claim.
        self._releasing = Closing(client)

    async def take(self, path: bytes, given: Options, fenced: bool) -> None:
        client, deadline = self._client, given.deadline
        has_waited, refusals = False, 0

        def choose_session() -> Pointer:
            spares = client.spares
            if spares.is_former(self._session):
                self._leave_session()
            if not self._session:
                self._session = client.session if fenced else spares.borrow(self, prefer_own=False)
            return self._session

        def claim(*rest: object) -> Any:
            status = lib.pawl_queue_claim(choose_session(), path, *rest)
            self._leave_line()  # Only now, or the item would wake the next in line too.
            return status

        def line_up(*rest: object) -> Any:
            session = choose_session()
            client.objects.add(self._place)  # Leaving a session takes it out.
            return lib.pawl_queue_line_up(session, path, *rest)

        while True:
            try:
                self._call, self._answered = Made(lib.pawl_call_free), Latch()
                await client.call(
                    claim,
                    (),
                    id,
                    deadline.for_call(),
                    kept=(self._call, self._answered),
                    sequencer=given.fields["sequencer"],
                )
                self.item.value = lib.pawl_queue_claimed(self._call)
                if self.item:
                    return
                if deadline.only_tries:
                    raise TimedOut(f"the queue {read_text(path)} has no item that is free")
                has_waited = True
                with contextlib.suppress(NodeDeleted):
                    await client.call(line_up, (), id, deadline.for_call(), self._place)
            except OverLimit:
                refusals += 1
                if refusals == MOST_REFUSALS:
                    raise
            except (*ENDED, OutcomeUnknown, NotSent, TimedOut) as error:
                if fenced and isinstance(error, ENDED):
                    raise
                if isinstance(error, ENDED) or not client.locked(lambda: is_alive(self._session)):
                    client.locked(self._leave_session)  # Any claim has ended with it.
                elif deadline.only_tries or (isinstance(error, NotSent) and not has_waited):
                    raise
                else:
                    raise TimedOut(f"gave up waiting for an item in {read_text(path)}") from None

    def check(self) -> None:
        """Call it under `locked`."""
        state = lib.pawl_session_state(self._session)
        if state not in (Constant.OK, Constant.IN_DOUBT):
            raise _lost(self.item)
        check(state)

    async def settle(
        self, how: Settle, also: list[Do], directory: bytes | None, given: Options, fenced: bool
    ) -> None:
        client = self._client
        is_fenced = fenced and how in (Settle.FINISH, Settle.MOVE)
        session = client.session if is_fenced else self._session
        try:
            await _settle_through(client, session, self.item, how, also, directory, given)
        except ENDED:
            if is_fenced:
                raise
            raise _lost(self.item) from None
        client.unless_gone(self._leave_session)

    def give_up(self) -> None:
        self._client.unless_gone(self._give_back)

    async def wait_until_gone(self, blocking: bool, timeout: float | None) -> None:
        await self._releasing.wait(blocking, timeout)

    # The rest run under the client's `locked`.

    def may_have_claim(self) -> bool:
        return not self._place

    def _leave_line(self) -> None:
        options = sized(pawl_options, pipelined=1, timeout_ms=FOREVER)
        self._place.consume(lib.pawl_close, options, None)
        self._client.objects.discard(self._place)

    def _leave_session(self) -> None:
        self._leave_line()
        session, self._session = self._session, Pointer()
        self._client.spares.give_back(self, session)

    def _give_back(self) -> None:
        if not self._session:
            return
        self._leave_line()
        if lib.pawl_call_wait(self._call, 0) == Constant.PENDING:
            # The claim has been sent and may yet win. The thread that runs callbacks must not take
            # the mutex, so another comes back here.
            self._answered.when_set(lambda: spawn(self.give_up))
            return
        was_seen = bool(self.item)
        if not was_seen and self._call:
            self.item.value = lib.pawl_queue_claimed(self._call)
        if self.item:
            # The release is in case the cell refuses the first. Otherwise it changes nothing.
            self._release([Settle.RELEASE] if was_seen else [Settle.UNTRIED, Settle.RELEASE])
        self._leave_session()

    def _release(self, ways: list[Settle]) -> None:
        session, spares, user = self._session, self._client.spares, object()
        if lib.pawl_session_state(session) == SessionEvicted.status:  # It may change nothing.
            session = spares.borrow(user, prefer_own=False)
        for how in ways:
            with build([], [], []) as made:
                if lib.pawl_transaction_settle(made, self.item, how, None) == Constant.OK:
                    self._releasing = Closing(self._client)
                    self._releasing.start_with(lib.pawl_transact, session, made)
        spares.give_back(user, session)
        # It is refused if the taker has lost its access to the queue.
        retire = functools.partial(spares.retire, self._session)
        self._releasing.if_refused(lambda: spawn(lambda: self._client.unless_gone(retire)))
