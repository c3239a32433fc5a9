"""The blocking face of the coroutines in pawl.aio, with their signatures and their docstrings."""

from __future__ import annotations

import functools
import inspect
import logging
import os
import queue
import sys
import threading
from collections.abc import Callable, Coroutine, ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from . import aio
from ._arguments import callback, each_of
from ._client import Client
from ._held import Held, Opening, exit_method
from ._host import is_finalizing
from ._statements import make_guard, on_drop, passes_result_to_with
from ._values import Change, Event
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


def _plain(method: Callable[Concatenate[Any, P], T]) -> Callable[Concatenate[Any, P], T]:
    """For a method that never waits."""

    @functools.wraps(method, assigned=NAMES)
    def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> T:
        return method(self._inner, *arguments, **options)

    return call


def _streaming(
    method: Callable[Concatenate[Any, P], aio.Stream[T]]
) -> Callable[Concatenate[Any, P], Stream[T]]:
    @functools.wraps(method, assigned=NAMES)
    def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> Stream[T]:
        return Stream(method(self._inner, *arguments, **options))

    return call


class _shown(Generic[T]):
    """A property of the inner object."""

    def __init__(self, inner: Callable[[Any], T]) -> None:
        self._inner: Any = inner
        self.__doc__ = inner.__doc__

    def __get__(self, face: Any, owner: object = None) -> T:
        value: T = self._inner if face is None else self._inner.fget(face._inner)
        return value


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

    pause = _plain(aio.Registration.pause)
    resume = _plain(aio.Registration.resume)
    close = closing(aio.Registration.close)


class Watch(Stream[Change]):
    __doc__ = aio.Watch.__doc__
    _inner: aio.Watch

    position = _shown(aio.Watch.position)


class View(Face, Mapping[str, bytes]):
    __doc__ = aio.View.__doc__

    def __init__(self, inner: aio.View) -> None:
        self._inner: aio.View = inner
        self.path = inner.path

    def __getitem__(self, path: str) -> bytes:
        return self._inner[path]

    def __len__(self) -> int:
        return len(self._inner)

    def __iter__(self) -> Iterator[str]:
        return iter(self._inner)

    def __repr__(self) -> str:
        return repr(self._inner)

    def keys(self) -> KeysView[str]:
        return self._inner.keys()

    def values(self) -> ValuesView[bytes]:
        return self._inner.values()

    def items(self) -> ItemsView[str, bytes]:
        return self._inner.items()

    snapshot = _plain(aio.View.snapshot)
    changes = _streaming(aio.View.changes)
    revision = _shown(aio.View.revision)
    is_connected = _shown(aio.View.is_connected)
    sync = blocking(aio.View.sync)
    close = closing(aio.View.close)


class Handle(Face):
    __doc__ = aio.Handle.__doc__

    def __init__(self, inner: aio.Handle) -> None:
        self._inner: aio.Handle = inner
        self.path, self.created = inner.path, inner.created

    check = _plain(aio.Handle.check)
    events = _streaming(aio.Handle.events)
    holding = _shown(aio.Handle.holding)
    sequencer = _shown(aio.Handle.sequencer)
    get = blocking(aio.Handle.get)
    stat = blocking(aio.Handle.stat)
    names = blocking(aio.Handle.names)
    children = blocking(aio.Handle.children)
    set = blocking(aio.Handle.set)
    delete = blocking(aio.Handle.delete)
    acl = blocking(aio.Handle.acl)
    set_acl = blocking(aio.Handle.set_acl)
    set_sequencer = blocking(aio.Handle.set_sequencer)
    acquire = blocking(aio.Handle.acquire)
    release = blocking(aio.Handle.release)
    wait_for_doubt = blocking(aio.Handle.wait_for_doubt)
    close = closing(aio.Handle.close)


class Job(Face):
    __doc__ = aio.Job.__doc__

    def __init__(self, inner: aio.Job) -> None:
        self._inner: aio.Job = inner
        self.is_due, self.run = inner.is_due, inner.run
        self.token, self.sequencer = inner.token, inner.sequencer

    holding = _shown(aio.Job.holding)
    wait_for_doubt = blocking(aio.Job.wait_for_doubt)
    finish = blocking(aio.Job.finish)


class Cell(Face):
    __doc__ = aio.Cell.__doc__

    def __init__(self, inner: aio.Cell) -> None:
        self._inner = inner

    status = blocking(aio.Cell.status)
    verify = blocking(aio.Cell.verify)
    add = blocking(aio.Cell.add)
    remove = blocking(aio.Cell.remove)
    handover = blocking(aio.Cell.handover)
    backup = blocking(aio.Cell.backup)
    close = closing(aio.Cell.close)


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
        self._inner.renew(*(other._inner for other in each_of("others", others, Session)))

    lease_left = _shown(aio.Session.lease_left)
    close = closing(aio.Session.close)
    abandon = closing(aio.Session.abandon)
    lock = wrapping(aio.Session.lock, Lock)
    elect = wrapping(aio.Session.elect, Lock)
    leader = blocking(aio.Session.leader)
    follow_leader = _streaming(aio.Session.follow_leader)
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
    watch = wrapping(aio.Session.watch, Watch)
    view = wrapping(aio.Session.view, View)
    open = wrapping(aio.Session.open, Handle)
    publish = blocking(aio.Session.publish)
    fetch = blocking(aio.Session.fetch)
    follow_versions = _streaming(aio.Session.follow_versions)
    report_version = blocking(aio.Session.report_version)
    wait_for_hosts = blocking(aio.Session.wait_for_hosts)
    versions = blocking(aio.Session.versions)
    register = wrapping(aio.Session.register, Registration)
    members = blocking(aio.Session.members)
    follow_members = _streaming(aio.Session.follow_members)
    queue_put = blocking(aio.Session.queue_put)
    queue_take = wrapping(aio.Session.queue_take, Item)
    queue_items = blocking(aio.Session.queue_items)
    wait = blocking(aio.Session.wait)
    once = wrapping(aio.Session.once, Job)
    runs = blocking(aio.Session.runs)
    acl = blocking(aio.Session.acl)
    set_acl = blocking(aio.Session.set_acl)
    locks = blocking(aio.Session.locks)
    sessions = blocking(aio.Session.sessions)
    audit = _streaming(aio.Session.audit)
    whoami = blocking(aio.Session.whoami)
    evict = blocking(aio.Session.evict)
    quotas = blocking(aio.Session.quotas)
    set_quota = blocking(aio.Session.set_quota)
    revoke_certificates = blocking(aio.Session.revoke_certificates)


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
    renewal_events: bool = False,
    timeout: float | None = 10,
) -> Session:
    """Opens a session, or raises NotSent if the cell is not reached within `timeout`.

    `config` is the path of a client.conf; by default $PAWL_CONFIG, pawl/client.conf in the XDG
    config folder, or /etc/pawl/client.conf. `lease` is 12 seconds unless given, and `grace`, for
    which the session may be in doubt before it expires, 45. `label` is shown beside its locks.
    `on_event` runs on a thread of its own, and may block or use the session. It gets Event.RENEWED
    only with `renewal_events`.

    `login` is "user:password", for ACL lists; by default it is in the file $PAWL_LOGIN_FILE, or in
    $PAWL_LOGIN. With a `secret` of 16 random bytes, any process of this principal can take the
    session over, by giving its id as `resume` and the same secret. With `renew_on_request`, it
    lives only as long as you call `renew` within each lease.
    """
    callback("on_event", on_event)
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
        True,
        config,
        lease,
        grace,
        label,
        tell,
        login,
        secret,
        resume,
        renew_on_request,
        renewal_events,
    )
    return _take(aio.Session(client, timeout, start_delivery), Session)


def open_cell(config: str | os.PathLike[str] | None = None) -> Cell:
    """For operating the cell. It makes no session, and sends nothing yet. `config` is as for
    `connect`."""
    return _take(aio.Cell(Client(True, config)), Cell)
