"""libpawl's recipes. Each call blocks, so it runs on a thread, with an agent that can be poisoned
to stop it. An agent reads, waits and claims on a session of its own, and replaces it if it expires.
A call that is `fenced` writes through the caller's session, so only while that has its locks.

Tasks take turns at a few agents, so however many there are, they use few threads and sessions. A
task that has to wait for a change does so on a watch, between calls that only try."""

from __future__ import annotations

import ctypes
from collections.abc import Awaitable, Callable, Mapping
from ctypes import byref, c_char_p, c_uint64, c_void_p
from typing import Any

from ._arguments import Value, check, contents, integer, mapping, milliseconds, sized, text
from ._client import Client, Helper
from ._host import refuse_green_threads, spawn
from ._library import (
    Constant,
    lib,
    pawl_entry,
    pawl_mode,
    pawl_options,
    pawl_session_options,
    pawl_set,
)
from ._pointers import Made
from ._values import Version, read_contents, read_text
from ._waiting import Deadline, Latch, Turns, check_needs_answer
from ._errors import Closed, Invalid, NotFound, NotSent, SessionExpired, SystemFailure, TimedOut

IDLE_AGENTS = 4  # It is also how many calls the tasks of a session make at once.


class Options:
    """A recipe's options. Its timeout counts from now, though the call may have to await its turn.
    ctypes takes it as a pointer."""

    def __init__(self, timeout: float | None, flags: int = 0, *, can_try: bool, **fields: Any):
        if not can_try:
            check_needs_answer(timeout)
        self.deadline = Deadline(timeout)
        self.fields: dict[str, Any] = {
            "flags": flags | Constant.TRY * self.deadline.only_tries,
            **fields,
        }

    @property
    def _as_parameter_(self) -> object:
        fields = {"timeout_ms": milliseconds("timeout", self.deadline.for_call()), **self.fields}
        return sized(pawl_options, **fields)


def read_entries(made: Made) -> list[tuple[str, bytes]]:
    found = made.read(pawl_set)
    return [(read_text(each.name), read_contents(each)) for each in found.entries[: found.count]]


def read_version(made: Made) -> Version:
    found = made.read(pawl_set)
    listed = found.modes[: found.mode_count]
    return Version(
        revision=found.revision,
        files=dict(read_entries(made)),
        modes={read_text(each.name): each.mode for each in listed},
        groups={read_text(each.name): read_text(each.group) for each in listed if each.group},
    )


def read_members(made: Made) -> list[bytes]:
    return [value for _, value in read_entries(made)]


class Agents:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._idle: list[Helper] = []
        self._lines: dict[object, Turns] = {}

    async def in_turn(
        self, line: object, deadline: Deadline, work: Callable[[], Awaitable[None]]
    ) -> None:
        """Tasks that name one `line` do work that may wait for long, one at a time. With None, it
        is the line for short work. Threads need not line up: each brings its own."""
        if self.client.blocking:
            return await work()
        ticket = Latch()

        def join() -> None:
            self._lines.setdefault(line, Turns(IDLE_AGENTS if line is None else 1)).join(ticket)

        def leave() -> None:
            if (turns := self._lines.get(line)) is not None and turns.leave(ticket):
                self._lines.pop(line, None)

        try:
            self.client.locked(join)
            if not await ticket.wait(False, deadline.for_call()):
                kind = NotSent if line is None else TimedOut
                raise kind("the time ran out behind this session's earlier calls")
            await work()
        finally:
            if not self.client.is_forked:
                self.client.exclusively(leave)

    def borrow(self) -> Helper:
        def find() -> Helper:
            if self._idle:
                return self._idle.pop()
            agent = Helper(self.client, lib.pawl_agent_close, lib.pawl_agent_poison)
            settings = sized(pawl_session_options, **self.client.settings)
            check(lib.pawl_agent_open(self.client.pointer, settings, byref(agent.pointer)))
            return agent

        return self.client.locked(find)

    def give_back(self, agent: Helper) -> None:
        if agent.is_open and len(self._idle) < IDLE_AGENTS:
            self._idle.append(agent)
        else:
            agent.stop()

    async def run_on(
        self, agent: Helper, function: Callable[..., int], *arguments: object, fenced: bool = False
    ) -> None:
        """Unless the call ends cleanly the agent is stopped, which gives up whatever it claims."""
        client, done = self.client, Latch()
        failures: list[Exception] = []

        def prepare() -> None:
            if agent.is_open:
                check(lib.pawl_agent_act_for(agent.pointer, client.session if fenced else None))

        def work() -> None:
            try:
                with agent.in_use:
                    if not agent.is_open:
                        raise Closed("it was closed")
                    check(function(agent.pointer, *arguments))
            except Exception as error:
                failures.append(error)
            done.set()

        try:
            refuse_green_threads()
            client.locked(prepare)
            if not spawn(work):
                # A __del__ or an atexit function may get no thread, and has nobody to stop it.
                if not client.blocking:
                    raise SystemFailure("Python could not start a thread for this call")
                work()
            await done.wait(client.blocking)
        except BaseException:
            agent.stop()
            raise
        if not failures:
            return
        if not isinstance(failures[0], (NotFound, TimedOut)):
            agent.stop()
        if client.is_closing and isinstance(failures[0], SessionExpired):
            raise Closed("the session was closed")
        raise failures.pop()

    async def run(
        self, function: Callable[..., int], *arguments: object, fenced: bool, line: object = None
    ) -> None:
        """One of the arguments is the call's Options."""

        async def work() -> None:
            agent = self.borrow()
            try:
                await self.run_on(agent, function, *arguments, fenced=fenced)
            finally:
                self.give_back(agent)

        (given,) = [each for each in arguments if isinstance(each, Options)]
        await self.in_turn(line, given.deadline, work)

    async def revision_of(
        self, function: Callable[..., int], *arguments: object, fenced: bool, line: object = None
    ) -> int:
        revision = c_uint64()
        await self.run(function, *arguments, byref(revision), fenced=fenced, line=line)
        return revision.value

    async def made_by(self, function: Callable[..., int], free: Any, *arguments: object) -> Made:
        """For a call that only reads, and gives a struct."""
        made = Made(free)
        await self.run(function, *arguments, byref(made), fenced=False)
        return made


def entries(files: Mapping[str, Value]) -> tuple[object, int]:
    mapping("files", files, "bytes or str")
    values = [contents(value, f"files[{name!r:.200}]")[0] for name, value in files.items()]
    array = (pawl_entry * len(files))()
    for entry, name, value in zip(array, files, values):
        entry.name = text("a file's name", name)
        entry.contents, entry.contents_size = ctypes.cast(c_char_p(value), c_void_p), len(value)
    setattr(array, "values", values)  # It holds only their addresses, so keep them alive.
    return array, len(files)


def mode_array(modes: Mapping[str, int], groups: Mapping[str, str]) -> tuple[object, int]:
    mapping("modes", modes, "modes such as 0o640")
    mapping("groups", groups, "the names of groups")
    if strays := groups.keys() - modes.keys():
        raise Invalid(f"{min(strays)!r} has a group but no mode: give it one in `modes`")
    array = (pawl_mode * len(modes))()
    for entry, (name, mode) in zip(array, modes.items()):
        entry.name = text("a mode's name", name)
        entry.mode = integer(f"the mode of {name!r}", mode, 0, 2**16 - 1)
        if name in groups:
            entry.group = text("a group", groups[name])
    return array, len(modes)
