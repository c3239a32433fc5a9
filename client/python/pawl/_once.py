"""A job that many hosts start and one runs."""

import contextlib
from ctypes import byref
from dataclasses import dataclass
from typing import Any

from ._arguments import integer, long_milliseconds, optional_text, text
from ._held import Held
from ._library import lib, pawl_run
from ._locks import Lock
from ._pointers import Made
from ._recipes import Agents, Options
from ._values import Named, read_struct
from ._waiting import Deadline
from ._errors import Error, Invalid, NotFound, NotHolder

# How long a block that has failed waits to record that. If it cannot, the run shows as lost.
RECORD_FAILURE_S = 2


class RunState(Named):
    RUNNING = 0
    SUCCEEDED = 1
    FAILED = 2
    LOST = 3


@dataclass(frozen=True, kw_only=True)
class Run:
    key: str
    """Empty for a run that was begun with `min_gap`."""
    principal: str
    host: str
    pid: int
    token: int
    began_ms: int
    ended_ms: int
    state: RunState
    status: int


class Job(Held):
    """Your turn at a job. Do the work only if `is_due`; you then hold the job's lock. It serves one
    `with` block, and leaving that records a success, or on an exception a failure."""

    _noun = "job"
    run: Run
    """Yours if it is due; else the success that makes yours needless."""

    def __init__(
        self,
        agents: Agents,
        lock: Lock,
        key: str | None,
        min_gap: float | None,
        timeout: float | None,
    ) -> None:
        super().__init__(agents.client)
        self.is_due, self.token, self.sequencer = False, 0, ""
        self._agents, self._lock, self._timeout = agents, lock, timeout
        self._key = optional_text("key", key)
        self._min_gap_ms = long_milliseconds("min_gap", min_gap)
        if (key is None) == (min_gap is None):
            raise Invalid("give either key or min_gap, to say when the job need not run again")
        self._made = Made(lib.pawl_run_free)
        self._has_ended = False

    @property
    def holding(self) -> bool:
        """Whether the job's lock is certainly held now. Asks no one."""
        return self._lock.holding

    async def wait_for_doubt(self, timeout: float | None = None) -> bool:
        """True as soon as `holding` is false; False if the timeout passes first."""
        return await self._lock.wait_for_doubt(timeout)

    async def finish(self, status: int = 0, *, timeout: float | None = None) -> None:
        """Records the run's end, where a `status` of zero is a success, and releases the lock. If
        the lock was lost it raises, and nothing is recorded."""
        ending = integer("status", status, 0, 255), Options(timeout, can_try=False)
        if not self.is_due or self._has_ended:
            raise NotHolder(f"the job {self._lock.path} is not yours to finish")
        self._has_ended = True
        try:
            await self._agents.run(lib.pawl_once_end, self._made, *ending, fenced=False)
        finally:
            self._let_go()

    async def _ask(self, function: Any, *arguments: object) -> None:
        path = text("path", self._lock.path)
        await self._agents.run(function, path, *arguments, byref(self._made), fenced=False)
        self.run = read_struct(Run, self._made.read(pawl_run))

    async def _open(self) -> None:
        deadline = Deadline(self._timeout)
        if self._key is not None:
            with contextlib.suppress(NotFound):
                given = Options(deadline.for_call(), can_try=False)
                return await self._ask(lib.pawl_once_find, self._key, given)
        if not deadline.only_tries:
            self._lock._timeout = deadline.for_call()
        await self._lock._take()
        sequencer = text("sequencer", self._lock.sequencer)
        given = Options(deadline.for_call(), can_try=False, sequencer=sequencer)
        await self._ask(lib.pawl_once_begin, self._key, self._min_gap_ms, given)
        self.is_due = self.run.state == RunState.RUNNING
        if self.is_due:
            self.token, self.sequencer = self._lock.token, self._lock.sequencer
        else:
            self._let_go()

    def _admit(self) -> None:
        if self.is_due:
            self._lock.check()

    async def _conclude(self) -> None:
        if self.is_due and not self._has_ended:
            await self.finish()

    async def _record_failure(self) -> None:
        if self.is_due and not self._has_ended:
            with contextlib.suppress(Error):
                await self.finish(1, timeout=RECORD_FAILURE_S)

    def _let_go(self) -> None:
        self._lock._abandon()

    async def _wait_until_gone(self, blocking: bool, timeout: float | None) -> None:
        await self._lock._wait_until_gone(blocking, timeout)
