"""A claimed item of a queue."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from ctypes import byref, c_void_p

from ._arguments import check, text
from ._client import Helper
from ._held import Held
from ._library import lib, pawl_item
from ._pointers import Made
from ._recipes import Agents, options
from ._transactions import Do, build
from ._values import read_contents, read_text
from ._errors import Error, NotHolder, TimedOut


class Item(Held):
    """A claimed item of a queue. Settle it once: finish, release or move it. It serves one `with`
    block, and leaving that finishes it, or on an exception releases it. If settling fails, the
    claim is given up."""

    _noun = "queue item"

    def __init__(self, agents: Agents, directory: str, timeout: float | None) -> None:
        super().__init__(agents.client)
        self.path, self.value, self.token = "", b"", 0
        self.attempt = 0
        """How often it has been claimed, counting this time."""
        self._agents, self._directory, self._timeout = agents, directory, timeout
        self._item = Made(lib.pawl_item_free)
        self._agent: Helper | None = None  # It has the claim, which ends if it is stopped.
        self._is_settled = False
        self._was_taken_under_lock = False

    @property
    def holding(self) -> bool:
        """Whether the claim certainly stands now. Asks no one."""
        try:
            self._admit()
        except Error:
            return False
        return True

    async def finish(self, also: Iterable[Do] = (), *, timeout: float | None = None) -> None:
        """Removes it, in one step with the operations in `also`. NotHolder if the claim ended."""
        operations = list(also)

        def finish(agent: c_void_p, item: Made, given: object) -> int:
            with build((), operations, ()) as made:
                return int(lib.pawl_queue_finish(agent, item, made if operations else None, given))

        await self._settle(finish, options(timeout, can_try=False))

    async def release(self, *, timeout: float | None = None) -> None:
        """Leaves it in its place for the next taker."""
        await self._settle(lib.pawl_queue_release, options(timeout, can_try=False))

    async def move(self, directory: str, *, timeout: float | None = None) -> None:
        """Moves it to the end of a queue, such as one for items that keep failing."""
        path = text("directory", directory)
        await self._settle(lib.pawl_queue_move, path, options(timeout, can_try=False))

    def _unsettled_agent(self) -> Helper:
        if self._is_settled or self._agent is None:
            raise NotHolder(f"{self.path} was already finished, released or moved")
        return self._agent

    def _return_agent(self) -> None:
        def detach() -> Helper | None:
            agent, self._agent = self._agent, None
            return agent

        if (agent := self._client.exclusively(detach)) is not None:
            self._agents.give_back(agent)

    async def _settle(self, function: Callable[..., int], *arguments: object) -> None:
        def begin() -> Helper:
            agent = self._unsettled_agent()
            self._is_settled = True
            return agent

        agent = self._client.locked(begin)
        try:
            fenced = self._was_taken_under_lock or bool(self._client.locks)
            await self._agents.run_on(agent, function, self._item, *arguments, fenced=fenced)
            self._return_agent()
        except BaseException:
            self._let_go()
            raise

    async def _open(self) -> None:
        path, given = text("directory", self._directory), options(self._timeout, can_try=True)
        # A worker with no lock has only its claim to lose, so it may outlast its session.
        fenced = self._was_taken_under_lock = bool(self._client.locks)
        agent = self._agent = self._agents.borrow()
        try:
            await self._agents.run_on(
                agent, lib.pawl_queue_take, path, given, byref(self._item), fenced=fenced
            )
        except TimedOut:
            self._return_agent()
            raise
        item = self._item.read(pawl_item)
        self.path, self.value = read_text(item.path), read_contents(item)
        self.attempt, self.token = item.attempt, item.token

    def _check_open(self) -> None:
        self._client.locked(self._unsettled_agent)

    def _admit(self) -> None:
        self._reap()
        self._client.locked(
            lambda: check(lib.pawl_queue_holding(self._unsettled_agent().pointer, self._item))
        )

    async def _conclude(self) -> None:
        if not self._is_settled:
            await self.finish()

    def _let_go(self) -> None:
        def stop() -> None:
            self._is_settled = True
            # Ending its session frees the claim, and cannot fail or hang on a cell that is away.
            if self._agent is not None:
                self._agent.stop()

        if not self._client.is_forked:
            self._client.exclusively(stop)

    async def _wait_until_gone(self, blocking: bool, timeout: float | None) -> None:
        if (agent := self._agent) is not None:
            await agent.closed.wait(blocking, timeout)
