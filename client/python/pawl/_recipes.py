"""libpawl's recipes. Each call blocks, so it runs on a thread, with an agent that can be poisoned
to stop it. An agent has a session of its own, and replaces it if it expires."""

from __future__ import annotations

import concurrent.futures
import ctypes
import threading
from collections.abc import Callable, Iterable, Mapping
from ctypes import byref, c_char_p, c_uint64, c_void_p
from typing import Any, TypeVar

from ._arguments import Value, check, contents, milliseconds, sized, text
from ._client import Client, Helper
from ._library import (
    Constant,
    lib,
    pawl_entry,
    pawl_item,
    pawl_mode,
    pawl_options,
    pawl_session_options,
    pawl_set,
)
from ._streams import Stream
from ._transactions import Do, build
from ._values import Version, read_contents, read_text
from ._waiting import Deadline, Latch
from ._errors import Closed, Error, Invalid, NotFound, NotHolder, TimedOut

T = TypeVar("T")

IDLE_AGENTS = 4
REGISTRATION_CHECK_S = 0.02


class Made(c_void_p):
    """A struct that libpawl made, which is freed with this object."""

    def __init__(self, kind: type[ctypes.Structure], free: Callable[[c_void_p], None]) -> None:
        super().__init__()
        self._kind, self._free = kind, free

    def __del__(self) -> None:
        self._free(self)

    def read(self) -> Any:
        return self._kind.from_address(self.value or 0)


def options(timeout: float | None, flags: int = 0, *, can_try: bool, **fields: Any) -> object:
    if timeout == 0 and not can_try:
        raise Invalid("this call needs the cell's answer, so its timeout must be above zero")
    flags |= Constant.TRY * (timeout == 0)
    return sized(pawl_options, timeout_ms=milliseconds("timeout", timeout), flags=flags, **fields)


def read_entries(made: Made) -> list[tuple[str, bytes]]:
    found = made.read()
    return [(read_text(each.name), read_contents(each)) for each in found.entries[: found.count]]


def read_version(made: Made) -> Version:
    found = made.read()
    modes = {read_text(each.name): each.mode for each in found.modes[: found.mode_count]}
    return Version(revision=found.revision, files=dict(read_entries(made)), modes=modes)


def read_members(made: Made) -> list[bytes]:
    return [value for _, value in read_entries(made)]


class Agents:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._idle: list[Helper] = []

    def borrow(self) -> Helper:
        with self.client.using():
            if self._idle:
                return self._idle.pop()
            agent = Helper(self.client, lib.pawl_agent_close, lib.pawl_agent_poison)
            settings = sized(pawl_session_options, **self.client.settings)
            check(lib.pawl_agent_open(self.client.pointer, settings, byref(agent.pointer)))
            return agent

    def give_back(self, agent: Helper) -> None:
        if agent.is_open and len(self._idle) < IDLE_AGENTS:
            self._idle.append(agent)
        else:
            agent.stop()

    async def run_on(self, agent: Helper, function: Callable[..., int], *arguments: object) -> None:
        """Unless the call ends cleanly the agent is stopped, which gives up whatever it claims."""
        outcome: concurrent.futures.Future[None] = concurrent.futures.Future()
        done = Latch()

        def work() -> None:
            try:
                with agent.in_use:
                    if not agent.is_open:
                        raise Closed("it was closed")
                    check(function(agent.pointer, *arguments))
                outcome.set_result(None)
            except Exception as error:
                outcome.set_exception(error)
            done.set()

        try:
            with self.client.using():
                threading.Thread(target=work, name="pawl", daemon=True).start()
            await done.wait(self.client.blocking)
        except BaseException:
            agent.stop()
            raise
        if not isinstance(outcome.exception(), (type(None), NotFound, TimedOut)):
            agent.stop()
        outcome.result()

    async def run(self, function: Callable[..., int], *arguments: object) -> None:
        agent = self.borrow()
        try:
            await self.run_on(agent, function, *arguments)
        finally:
            self.give_back(agent)

    async def revision_of(self, function: Callable[..., int], *arguments: object) -> int:
        revision = c_uint64()
        await self.run(function, *arguments, byref(revision))
        return revision.value

    async def set_of(self, function: Callable[..., int], *arguments: object) -> Made:
        made = Made(pawl_set, lib.pawl_set_free)
        await self.run(function, *arguments, byref(made))
        return made


def entries(files: Mapping[str, Value]) -> tuple[object, int]:
    values = [contents(value)[0] for value in files.values()]
    array = (pawl_entry * len(files))()
    for entry, name, value in zip(array, files, values):
        entry.name = text("a file's name", name)
        entry.contents, entry.contents_size = ctypes.cast(c_char_p(value), c_void_p), len(value)
    setattr(array, "values", values)  # It holds only their addresses, so keep them alive.
    return array, len(files)


def mode_array(modes: Mapping[str, int]) -> tuple[object, int]:
    array = (pawl_mode * len(modes))()
    for entry, (name, mode) in zip(array, modes.items()):
        if not 0 <= mode < 2**16:
            raise Invalid(f"the mode of {name!r} is not a file mode: {mode}")
        entry.name, entry.mode = text("a mode's name", name), mode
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
    known = Made(pawl_set, lib.pawl_set_free)
    busy: list[Helper] = []
    closed = Latch()

    async def get(timeout: float | None) -> T:
        nonlocal known
        found, given = Made(pawl_set, lib.pawl_set_free), options(timeout, can_try=False)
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

    return Stream(get, stop)


class Item:
    """A claimed item of a queue. Settle it once: finish, release or move it. Leaving a `with` block
    finishes it, or on an exception releases it. If settling fails, the claim is given up.
    """

    def __init__(self, agents: Agents, agent: Helper, item: Made) -> None:
        self.path = read_text(item.read().path)
        self.value = read_contents(item.read())
        self.attempt: int = item.read().attempt
        """How often it has been claimed, counting this time."""
        self.token: int = item.read().token
        self._agents, self._item = agents, item
        self._agent: Helper | None = agent

    @property
    def holding(self) -> bool:
        """Whether the claim certainly stands now. Asks no one."""
        try:
            with self._agents.client.using():
                agent = self._agent
                return agent is not None and lib.pawl_queue_holding(agent.pointer, self._item) == 0
        except Error:
            return False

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

    def _take_agent(self) -> Helper:
        with self._agents.client.using():
            agent, self._agent = self._agent, None
        if agent is None:
            raise NotHolder(f"{self.path} was already finished, released or moved")
        return agent

    async def _settle(self, function: Callable[..., int], *arguments: object) -> None:
        agent = self._take_agent()
        try:
            await self._agents.run_on(agent, function, self._item, *arguments)
        except BaseException:
            agent.stop()
            raise
        self._agents.give_back(agent)

    async def __aenter__(self) -> Item:
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        if self._agent is None or self._agents.client.is_forked:
            return
        if kind is None:
            await self.finish()
        else:
            # Ending its session frees the claim, and cannot fail or hang on a cell that is away.
            agent, self._agent = self._agent, None
            agent.stop()
            await agent.closed.wait(self._agents.client.blocking)


async def take(agents: Agents, directory: str, timeout: float | None) -> Item:
    item = Made(pawl_item, lib.pawl_item_free)
    arguments = (
        text("directory", directory),
        options(timeout, can_try=True),
        byref(item),
    )
    agent = agents.borrow()
    try:
        await agents.run_on(agent, lib.pawl_queue_take, *arguments)
    except BaseException:
        agents.give_back(agent)
        raise
    return Item(agents, agent, item)


class Registration:
    """Keeps a value listed in a group, through any outage, until it is closed."""

    def __init__(self, client: Client, helper: Helper) -> None:
        self._client, self._helper = client, helper

    async def close(self) -> None:
        if not self._client.is_forked:
            self._helper.stop()
            await self._helper.closed.wait(self._client.blocking)

    async def __aenter__(self) -> Registration:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


async def register(
    client: Client, directory: str, value: Value, timeout: float | None
) -> Registration:
    deadline = Deadline(timeout)
    settings = sized(pawl_session_options, **client.settings)
    arguments = client.pointer, text("directory", directory), *contents(value), settings
    helper = None
    try:
        with client.using():
            helper = Helper(client, lib.pawl_registration_close)
            check(lib.pawl_register(*arguments, byref(helper.pointer)))
        # Its wait cannot be poisoned, so only look.
        while True:
            with client.using():
                if (status := lib.pawl_registration_wait(helper.pointer, 0)) != Constant.PENDING:
                    check(status)
                    return Registration(client, helper)
            if deadline.left() == 0:
                raise TimedOut(f"gave up waiting to be listed in {directory}")
            await Latch().wait(client.blocking, REGISTRATION_CHECK_S)
    except BaseException:
        if helper is not None:
            helper.stop()
        raise
