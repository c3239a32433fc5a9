"""The blocking face of the coroutines in pawl.aio, with their signatures and their docstrings."""

from __future__ import annotations

import functools
import inspect
import logging
import os
import queue
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from . import aio
from ._client import Client
from ._held import Held, Opening, exit_method
from ._host import is_finalizing
from ._statements import make_guard, on_drop, passes_result_to_with
from ._values import Change, Event, Version
from ._waiting import run
from ._errors import Closed, SystemFailure

T = TypeVar("T")
H = TypeVar("H", bound=Held)
W = TypeVar("W")
P = ParamSpec("P")
Self = TypeVar("Self", bound="Face")

NAMES = ("__name__", "__qualname__", "__doc__")
# Python's last act is to set each module's names to None. A __del__ that runs after that can close
# nothing, and its session is left to expire.
IS_LOADED = True


def blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]
) -> Callable[Concatenate[Any, P], T]:
    @functools.wraps(method, assigned=NAMES)
    def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> T:
        return run(method, self._inner, *arguments, **options)

    return call


def closing(method: Callable[[Any], Coroutine[Any, Any, None]]) -> Callable[[Any], None]:
    @functools.wraps(method, assigned=NAMES)
    def call(self: Any) -> None:
        if IS_LOADED:
            run(method, self._inner)

    return call


def wrapping(
    method: Callable[Concatenate[Any, P], Opening[H]], wrap: Callable[[H], W]
) -> Callable[Concatenate[Any, P], W]:
    make = inspect.unwrap(method)

    @functools.wraps(method, assigned=NAMES)
    def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> W:
        return _take(make(self._inner, *arguments, **options), wrap)

    return call


class _Block:
    """Stands in for an object that goes straight from its call to a `with` statement. Its guard is
    set before anything is acquired, and the statement enters it without running any Python.
    """

    __slots__ = ("__enter__", "__exit__")
    __enter__: Callable[[], object]
    __exit__: Callable[..., None]


def _open_block(held: H, wrap: Callable[[H], object]) -> Any:
    block = _Block()
    try:
        block.__exit__ = make_guard(_leave, held)
        held._begin(on_drop(block.__exit__, held._reap))
        block.__enter__ = [wrap(run(held._take))].pop
        held._admit()
        return block
    finally:
        del block  # No traceback may keep the guard.


def _take(held: H, wrap: Callable[[H], W]) -> W:
    """Opens it for the caller's caller, which is the program."""
    try:
        if passes_result_to_with(sys._getframe(1).f_back):
            return _open_block(held, wrap)  # type: ignore[no-any-return]
        return wrap(run(held._take))
    except BaseException:
        held._abandon()
        raise


def _leave(held: Held, kind: object, *_: object) -> None:
    try:
        if IS_LOADED:
            run(held._exit, kind)
    except BaseException:
        held._abandon()
        raise


class Face:
    _inner: Any

    def __enter__(self: Self) -> Self:
        self._inner._enter()
        return self

    @exit_method
    def __exit__(self, kind: object, *_: object) -> None:
        if IS_LOADED:
            _leave(self._inner, kind)


class Lock(Face):
    __doc__ = aio.Lock.__doc__

    def __init__(self, inner: aio.Lock) -> None:
        self._inner: aio.Lock = inner
        self.path, self.token, self.sequencer = inner.path, inner.token, inner.sequencer

    def check(self) -> None:
        """Raises a kind of Lost unless the lock is certainly held now. Asks no one."""
        self._inner.check()

    @property
    def holding(self) -> bool:
        """Whether `check` would pass."""
        return self._inner.holding

    wait_for_doubt = blocking(aio.Lock.wait_for_doubt)
    publish = blocking(aio.Lock.publish)
    release = closing(aio.Lock.release)


class Stream(Face, Generic[T]):
    __doc__ = aio.Stream.__doc__

    def __init__(self, inner: aio.Stream[T]) -> None:
        self._inner: aio.Stream[T] = inner

    def next(self, timeout: float | None = None) -> T:
        """The next one, or TimedOut."""
        return run(self._inner.next, timeout)

    def close(self) -> None:
        if IS_LOADED:
            self._inner.close()

    def __iter__(self) -> Stream[T]:
        return self

    def __next__(self) -> T:
        try:
            return self.next()
        except Closed:
            raise StopIteration from None


class Item(Face):
    __doc__ = aio.Item.__doc__

    def __init__(self, inner: aio.Item) -> None:
        self._inner: aio.Item = inner
        self.path, self.value = inner.path, inner.value
        self.attempt, self.token = inner.attempt, inner.token

    @property
    def holding(self) -> bool:
        """Whether the claim certainly stands now. Asks no one."""
        return self._inner.holding

    finish = blocking(aio.Item.finish)
    release = blocking(aio.Item.release)
    move = blocking(aio.Item.move)


class Registration(Face):
    __doc__ = aio.Registration.__doc__

    def __init__(self, inner: aio.Registration) -> None:
        self._inner = inner

    close = closing(aio.Registration.close)


def _watch(inner: aio.Stream[Change]) -> Stream[Change]:
    return Stream(inner)


class Session(Face):
    __doc__ = aio.Session.__doc__

    def __init__(self, inner: aio.Session) -> None:
        self._inner: aio.Session = inner
        self.id = inner.id

    def check(self) -> None:
        """Raises a kind of Lost, such as InDoubt, unless all is well. Asks no one."""
        self._inner.check()

    def renew(self, *others: Session) -> None:
        """Asks for a new lease for this session and the others, which `renew_on_request` needs. It
        does not wait. If one has ended, that is raised after the rest have been asked for."""
        self._inner.renew(*(other._inner for other in others))

    def follow_versions(self, directory: str) -> Stream[Version]:
        """The current version once there is one, and then the newest after each change."""
        return Stream(self._inner.follow_versions(directory))

    def follow_members(self, directory: str) -> Stream[list[bytes]]:
        """The group's values now, and after each change. No directory is no members."""
        return Stream(self._inner.follow_members(directory))

    close = closing(aio.Session.close)
    abandon = closing(aio.Session.abandon)
    lock = wrapping(aio.Session.lock, Lock)
    elect = wrapping(aio.Session.elect, Lock)
    leader = blocking(aio.Session.leader)
    check_sequencer = blocking(aio.Session.check_sequencer)
    get = blocking(aio.Session.get)
    stat = blocking(aio.Session.stat)
    children = blocking(aio.Session.children)
    read = blocking(aio.Session.read)
    acl_list = blocking(aio.Session.acl_list)
    set_acl_list = blocking(aio.Session.set_acl_list)
    create = blocking(aio.Session.create)
    set = blocking(aio.Session.set)
    delete = blocking(aio.Session.delete)
    transact = blocking(aio.Session.transact)
    watch = wrapping(aio.Session.watch, _watch)
    publish = blocking(aio.Session.publish)
    fetch = blocking(aio.Session.fetch)
    register = wrapping(aio.Session.register, Registration)
    members = blocking(aio.Session.members)
    queue_put = blocking(aio.Session.queue_put)
    queue_take = wrapping(aio.Session.queue_take, Item)
    wait = blocking(aio.Session.wait)


def _deliver(events: queue.SimpleQueue[Event | None], on_event: Callable[[Event], object]) -> None:
    while (event := events.get()) is not None:
        try:
            on_event(event)
        except Exception:
            logging.getLogger("pawl").exception("on_event failed on %s", event.name)


def connect(
    config: str | os.PathLike[str] | None = None,
    *,
    lease: float | None = None,
    grace: float | None = None,
    label: str = "",
    on_event: Callable[[Event], object] | None = None,
    login: str | None = None,
    secret: bytes | None = None,
    resume: int | None = None,
    renew_on_request: bool = False,
    timeout: float | None = 10,
) -> Session:
    """Opens a session, or raises NotSent if the cell is not reached within `timeout`.

    `config` is the path of a client.conf; by default $PAWL_CONFIG, pawl/client.conf in the XDG
    config folder, or /etc/pawl/client.conf. `lease` is 12 seconds unless given, and `grace`, for
    which the session may be in doubt before it expires, 45. `label` is shown beside its locks.
    `on_event` runs on a thread of its own, and may block or use the session.

    `login` is "user:password", for ACL lists; by default it is in the file $PAWL_LOGIN_FILE, or in
    $PAWL_LOGIN. With a `secret` of 16 random bytes, any process of this principal can take the
    session over, by giving its id as `resume` and the same secret. With `renew_on_request`, it
    lives only as long as you call `renew` within each lease.
    """
    events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()

    def tell(event: Event | None) -> None:
        if on_event is not None:
            events.put(event)

    def start_delivery() -> None:
        if on_event is None or is_finalizing():
            return
        thread = threading.Thread(
            target=_deliver, args=(events, on_event), name="pawl", daemon=True
        )
        try:
            thread.start()
        except RuntimeError as error:
            raise SystemFailure(f"cannot start a thread for on_event: {error}") from None

    client = Client(
        True, config, lease, grace, label, tell, login, secret, resume, renew_on_request
    )
    return _take(aio.Session(client, timeout, start_delivery), Session)
