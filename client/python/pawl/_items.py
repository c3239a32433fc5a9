"""A claimed item of a queue."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ._arguments import each_of, guards, switch, text
from ._claims import AgentClaim, Settle, TaskClaim
from ._held import Held
from ._library import pawl_item
from ._recipes import Agents, Options
from ._transactions import Do
from ._values import read_contents, read_text
from ._errors import Denied, Error, NotHolder, OverLimit, Unsupported


@dataclass(frozen=True, kw_only=True)
class QueueEntry:
    """An item in a listing, claimed or not."""

    path: str
    value: bytes
    attempts: int
    """How often it has been claimed."""
    created_ms: int
    session: int
    """That has claimed it; zero while it is free."""
    claimed_ms: int


class Item(Held):
    """A claimed item of a queue. Settle it once: finish, release or move it. It serves one `with`
    block, and leaving that finishes it, or on an exception releases it. If settling fails, the
    claim is given up."""

    _noun = "queue item"

    def __init__(
        self, agents: Agents, directory: str, sequencer: str | None, timeout: float | None
    ) -> None:
        super().__init__(agents.client)
        self.path, self.value, self.token = "", b"", 0
        self.attempt = 0
        """How often it has been claimed, counting this time."""
        self._agents, self._directory, self._timeout = agents, directory, timeout
        self._sequencer = sequencer
        self._claim: AgentClaim | TaskClaim = AgentClaim(agents)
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
        await self._settle(Settle.FINISH, each_of("also", also, Do), None, timeout)

    async def release(self, *, untried: bool = False, timeout: float | None = None) -> None:
        """Leaves it in its place for the next taker. With `untried`, for work that never began,
        this claim counts as no attempt."""
        how = Settle.UNTRIED if switch("untried", untried) else Settle.RELEASE
        await self._settle(how, [], None, timeout)

    async def move(self, directory: str, *, timeout: float | None = None) -> None:
        """Moves it to the end of a queue, such as one for items that keep failing."""
        await self._settle(Settle.MOVE, [], text("directory", directory), timeout)

    def _check_unsettled(self) -> None:
        if self._is_settled:
            raise NotHolder(f"{self.path} was already finished, released or moved")

    async def _settle(
        self, how: Settle, also: list[Do], directory: bytes | None, timeout: float | None
    ) -> None:
        def begin() -> None:
            self._check_unsettled()
            self._is_settled = True

        sequencer = self._sequencer if how in (Settle.FINISH, Settle.MOVE) else None
        given = Options(timeout, can_try=False, **guards(None, sequencer))
        self._client.locked(begin)
        try:
            fenced = self._was_taken_under_lock or bool(self._client.locks)
            await self._claim.settle(how, also, directory, given, fenced)
        except BaseException:
            self._let_go()
            raise

    async def _open(self) -> None:
        path = text("directory", self._directory)
        given = Options(self._timeout, can_try=True, **guards(None, self._sequencer))
        # A worker with no lock has only its claim to lose, so it may outlast its session.
        fenced = self._was_taken_under_lock = bool(self._client.locks)
        if not self._client.blocking:
            self._claim = TaskClaim(self._client)
            try:
                await self._claim.take(path, given, fenced)
            except (
                Unsupported,
                Denied,
                OverLimit,
            ):  # The cell cannot choose, so an agent searches.
                self._claim.give_up()
                self._claim = AgentClaim(self._agents)
        if isinstance(self._claim, AgentClaim):
            await self._claim.take(path, given, fenced)
        item = self._claim.item.read(pawl_item)
        self.path, self.value = read_text(item.path), read_contents(item)
        self.attempt, self.token = item.attempt, item.token

    def _check_open(self) -> None:
        self._client.locked(self._check_unsettled)

    def _admit(self) -> None:
        def check_claim() -> None:
            self._check_unsettled()
            self._claim.check()

        self._reap()
        self._client.locked(check_claim)

    async def _conclude(self) -> None:
        if not self._is_settled:
            await self.finish()

    def _let_go(self) -> None:
        def stop() -> None:
            self._is_settled = True
            self._claim.give_up()

        if not self._client.is_forked:
            self._client.exclusively(stop)

    async def _wait_until_gone(self, blocking: bool, timeout: float | None) -> None:
        await self._claim.wait_until_gone(blocking, timeout)
