"""libpawl's recipes. Each call blocks, so it runs on a thread, with an agent that can be poisoned
to stop it. An agent reads, waits and claims on a session of its own, and replaces it if it expires.
A call that is `fenced` writes through the caller's session, so only while that has its locks."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from ctypes import byref, c_char_p, c_uint64, c_void_p
from typing import Any, TypeVar

from ._arguments import Value, check, contents, milliseconds, sized, text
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
from ._streams import Stream
from ._values import Version, read_contents, read_text
from ._waiting import Latch
from ._errors import Closed, Invalid, NotFound, SessionExpired, SystemFailure, TimedOut

T = TypeVar("T")

IDLE_AGENTS = 4


def options(timeout: float | None, flags: int = 0, *, can_try: bool, **fields: Any) -> object:
    if timeout == 0 and not can_try:
        raise Invalid("this call needs the cell's answer, so its timeout must be above zero")
    flags |= Constant.TRY * (timeout == 0)
    return sized(pawl_options, timeout_ms=milliseconds("timeout", timeout), flags=flags, **fields)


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

    async def run(self, function: Callable[..., int], *arguments: object, fenced: bool) -> None:
        agent = self.borrow()
        try:
            await self.run_on(agent, function, *arguments, fenced=fenced)
        finally:
            self.give_back(agent)

    async def revision_of(
        self, function: Callable[..., int], *arguments: object, fenced: bool
    ) -> int:
        revision = c_uint64()
        await self.run(function, *arguments, byref(revision), fenced=fenced)
        return revision.value

    async def set_of(self, function: Callable[..., int], *arguments: object) -> Made:
        made = Made(lib.pawl_set_free)
        await self.run(function, *arguments, byref(made), fenced=False)
        return made


def entries(files: Mapping[str, Value]) -> tuple[object, int]:
    values = [contents(value)[0] for value in files.values()]
    array = (pawl_entry * len(files))()
    for entry, name, value in zip(array, files, values):
        entry.name = text("a file's name", name)
        entry.contents, entry.contents_size = ctypes.cast(c_char_p(value), c_void_p), len(value)
    setattr(array, "values", values)  # It holds only their addresses, so keep them alive.
    return array, len(files)


def mode_array(modes: Mapping[str, int], groups: Mapping[str, str]) -> tuple[object, int]:
    if strays := groups.keys() - modes.keys():
        raise Invalid(f"{min(strays)!r} has a group but no mode: give it one in `modes`")
    array = (pawl_mode * len(modes))()
    for entry, (name, mode) in zip(array, modes.items()):
        if not 0 <= mode < 2**16:
            raise Invalid(f"the mode of {name!r} is not a file mode: {mode}")
        entry.name, entry.mode = text("a mode's name", name), mode
        if name in groups:
            entry.group = text("a group", groups[name])
    return array, len(modes)


def follow(
    agents: Agents,
    function: Callable[..., int],
    directory: str,
    describe: Callable[[Made], object],
    read: Callable[[Made], T],
) -> Stream[T]:
    """`describe` tells `function` which state has been seen."""
    path = text("directory", directory)
    known = Made(lib.pawl_set_free)
    busy: list[Helper] = []
    closed = Latch()

    async def get(timeout: float | None) -> T:
        nonlocal known
        found, given = Made(lib.pawl_set_free), options(timeout, can_try=False)
        busy.append(agent := agents.borrow())
        try:
            if closed.is_set:
                raise Closed("the stream was closed")
            await agents.run_on(agent, function, path, describe(known), given, byref(found))
        finally:
            busy.remove(agent)
            if closed.is_set:
                agent.stop()
            agents.give_back(agent)
        known = found
        return read(found)

    def stop() -> None:
        closed.set()
        for agent in list(busy):
            agent.stop()

    return Stream(agents.client, get, stop)
