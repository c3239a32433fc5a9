"""What sessions, locks, items, registrations and streams share: each serves one `with` block, and
is let go however that block ends."""

from __future__ import annotations

import functools
import inspect
import sys
import types
import weakref
from collections.abc import Callable, Coroutine, Generator
from threading import get_ident
from typing import Any, ParamSpec, TypeVar, cast

from ._client import Client
from ._errors import Invalid
from ._host import is_finalizing, is_own_thread
from ._statements import is_starting_with, make_guard, on_drop

F = TypeVar("F", bound=Callable[..., Any])
H = TypeVar("H", bound="Held")
P = ParamSpec("P")

# How long closing waits for the cell where it must block an event loop, or a program's exit.
WAIT_IN_LOOP_S = 0.1
WAIT_AT_EXIT_S = 2.0


class _ExitMethod:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __get__(self, instance: Any, owner: type | None = None) -> Callable[..., Any]:
        if instance is None:
            return self._function
        if not is_starting_with(sys._getframe().f_back):
            return types.MethodType(self._function, instance)
        guard = make_guard(self._function, instance)
        held = instance if isinstance(instance, Held) else instance._inner
        held._guards[get_ident()] = weakref.ref(guard)
        return guard


def exit_method(function: F) -> F:
    """Makes `__exit__` or `__aexit__` give each `with` statement a guard: see _statements."""
    return cast(F, _ExitMethod(function))


class Held:
    """It is made holding nothing, and then opened. So there is no moment at which something has
    been acquired and `_let_go` cannot find it."""

    _noun: str

    def __init__(self, client: Client) -> None:
        self._client = client
        # By thread, the guard of a `with` statement that is about to enter.
        self._guards: dict[int, weakref.ref[Any]] = {}
        # Under the key "block": a weak reference to the block's guard, or any other object for a
        # block that has none, or None once it is let go. A dict, because setdefault is atomic.
        self._entry: dict[str, object] = {}
        self._opening: object = None  # A weak reference to a guard that lasts as long as `_take`.

    # What each kind provides.

    async def _open(self) -> None:
        raise NotImplementedError

    def _check_open(self) -> None:
        """Raises if it is inherited or has been let go."""
        self._client.locked(lambda: None)

    def _admit(self) -> None:
        """Raises if the block must not run."""

    async def _conclude(self) -> None:
        """Runs when the block ends without an exception."""

    async def _record_failure(self) -> None:
        """Runs when the block ends with one, if it can still wait."""

    def _let_go(self) -> None:
        """Starts the release, which then goes on by itself. It never waits, and may be repeated or
        interrupted at any point, on any thread."""
        raise NotImplementedError

    async def _wait_until_gone(self, blocking: bool, timeout: float | None) -> None:
        """Waits for the release to reach the cell."""

    # The rest is the same for all.

    async def _take(self: H) -> H:
        guard = make_guard(id, None)  # In case a second interrupt stops `_abandon`.
        try:
            self._opening = on_drop(guard, self._abandon)
            await self._open()
            self._opening = None
            return self
        except BaseException:
            self._abandon()
            raise
        finally:
            del guard

    def _abandon(self) -> None:
        self._let_go()
        self._entry["block"] = self._opening = None

    async def _close(self, can_suspend: bool = True) -> None:
        try:
            self._abandon()
        except BaseException:
            self._abandon()
            raise
        if self._client.is_forked or is_own_thread():
            return
        if is_finalizing():
            await self._wait_until_gone(True, WAIT_AT_EXIT_S)
        elif self._client.blocking or can_suspend:
            await self._wait_until_gone(self._client.blocking, None)
        else:
            await self._wait_until_gone(True, WAIT_IN_LOOP_S)

    def _is_in_block(self) -> bool:
        return self._entry.get("block") is not None

    def _reap(self) -> None:
        """Lets go if its block has ended without doing so."""
        block = self._entry.get("block")
        if isinstance(block, weakref.ref) and block() is None:
            self._abandon()

    def _new_block(self) -> object:
        offered = self._guards.pop(get_ident(), None)
        guard = None if offered is None else offered()
        return object() if guard is None else on_drop(guard, self._reap)

    def _begin(self, block: object) -> None:
        if self._entry.setdefault("block", block) is not block:
            raise Invalid(
                f"this {self._noun} has already been used in a `with` statement, and serves only "
                "one: get a new one for each block"
            )

    def _enter(self) -> None:
        block = self._new_block()
        try:
            self._reap()
            self._check_open()
            self._begin(block)
            self._admit()
        except BaseException:
            # A refused block must leave alone the one that is running.
            if self._entry.setdefault("block", block) is block:
                self._abandon()
            raise

    async def _exit(self, kind: object) -> None:
        try:
            if kind is None and not self._client.is_forked:
                await self._conclude()
            elif kind is not GeneratorExit and not self._client.is_forked:
                await self._record_failure()
        except GeneratorExit:
            kind = GeneratorExit
            raise
        finally:
            await self._close(can_suspend=kind is not GeneratorExit)

    def _start_exit(self, kind: object) -> Coroutine[Any, Any, None]:
        """`async with` drops its guard before it awaits the exit, so that becomes the guard."""
        leaving = self._exit(kind)
        try:
            if isinstance(self._entry.get("block"), weakref.ref):
                self._entry["block"] = on_drop(leaving, self._reap)
            return leaving
        except BaseException:
            del leaving  # No traceback may keep the guard.
            self._abandon()
            raise

    async def __aenter__(self: H) -> H:
        self._enter()
        return self

    @exit_method
    def __aexit__(self, kind: object, *_: object) -> Coroutine[Any, Any, None]:
        return self._start_exit(kind)


class Opening(Coroutine[Any, Any, H]):
    """A coroutine whose result is a context manager, so `async with` needs no `await`."""

    def __init__(self, held: H) -> None:
        self._inner = held
        self._coroutine = held._take()
        self._coroutine.__qualname__ = f"pawl's {held._noun}"  # For "was never awaited".

    def _check_unused(self) -> None:
        if inspect.getcoroutinestate(self._coroutine) != inspect.CORO_CREATED:
            raise Invalid(
                f"this call for a {self._inner._noun} has already been awaited or used in "
                "`async with`: call again for each block"
            )

    def __await__(self) -> Generator[Any, None, H]:
        self._check_unused()
        return self._coroutine.__await__()

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *exception: Any) -> Any:
        return self._coroutine.throw(*exception)

    def close(self) -> None:
        self._coroutine.close()

    async def __aenter__(self) -> H:
        held = self._inner
        self._check_unused()
        held._begin(held._new_block())
        try:
            await self._coroutine
            held._admit()
            return held
        except BaseException:
            held._abandon()
            raise

    @exit_method
    def __aexit__(self, kind: object, *_: object) -> Coroutine[Any, Any, None]:
        return self._inner._start_exit(kind)


def opening(function: Callable[P, H]) -> Callable[P, Opening[H]]:
    """`function` makes the object, and awaiting the result opens it."""

    @functools.wraps(function)
    def start(*arguments: P.args, **options: P.kwargs) -> Opening[H]:
        return Opening(function(*arguments, **options))

    return start
