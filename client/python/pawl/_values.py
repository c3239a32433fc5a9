"""What calls give: plain copies, which outlive their session."""

import ctypes
import dataclasses
import enum
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from ._library import Constant
from ._errors import BadAclList, wrong_type

T = TypeVar("T")


def _name_of(member: Any) -> str:
    """Python 3.10 has no name for several flags together."""
    bits = [each.name for each in type(member) if each & member and each.bit_count() == 1]
    return str(member.name or "|".join(bits) or int(member))


def _format(member: Any, format_spec: str) -> str:
    wants_number = format_spec.endswith(tuple("bcdeEfFgGnoxX%"))
    return format(int(member) if wants_number else str(member), format_spec)


class Named(enum.IntEnum):
    """A number that prints as its name."""

    __str__ = _name_of
    __format__ = _format


class NamedFlag(enum.IntFlag):
    """A set of bits that prints as their names."""

    __str__ = _name_of
    __format__ = _format


class Event(Named):
    """What can happen to a session."""

    JEOPARDY = 1 << 0
    SAFE = 1 << 1
    EXPIRED = 1 << 2
    EVICTED = 1 << 3
    FAILED_OVER = 1 << 4
    RENEWED = 1 << 5


class On(NamedFlag):
    """What can happen to a handle. Ask for several with `|`."""

    FAILED_OVER = 1 << 4
    QUEUED = 1 << 6
    ACQUIRED = 1 << 7
    CONFLICT = 1 << 8
    """Someone wants the lock that it holds."""
    INVALID = 1 << 9
    """Its node was deleted, or its session expired."""
    CONTENTS_CHANGED = 1 << 10
    CHILD_ADDED = 1 << 11
    CHILD_REMOVED = 1 << 12
    CHILD_CHANGED = 1 << 13
    MISSED = 1 << 14
    """Some events were lost, so read the node again. It comes without being asked for."""


class ChangeType(Named):
    CREATED = 0
    CHANGED = 1
    DELETED = 2
    ELECTED = 3
    VACATED = 4


class Lifetime(Named):
    PERMANENT = 0
    EPHEMERAL = 1
    WITH_SESSION = 2
    CONTAINER = 3
    WITH_TTL = 4


class Right(NamedFlag):
    """What an entry of an ACL list allows. CREATE and DELETE are about the node's children."""

    READ = 1 << 0
    WRITE = 1 << 1
    CREATE = 1 << 2
    DELETE = 1 << 3
    ADMINISTER = 1 << 4
    ALL = 31


@dataclass(frozen=True)
class Allow:
    """An entry of an ACL list, such as Allow("world", "anyone", Right.READ). Allow("auth") stands
    for this session's logins."""

    scheme: str
    id: str = ""
    rights: Right = Right.ALL

    def __post_init__(self) -> None:
        for what in "scheme", "id":
            if not isinstance(getattr(self, what), str):
                raise wrong_type(what, "a str", getattr(self, what))
        wanted = "from pawl.Right, such as Right.READ | Right.WRITE"
        if not isinstance(self.rights, int):
            raise wrong_type("rights", wanted, self.rights)
        if not 0 <= self.rights <= Right.ALL:
            raise BadAclList(f"rights must be {wanted}, not {self.rights:d}")


@dataclass(frozen=True, kw_only=True)
class Acl:
    """The names of the files in /pawl/acl that say who may read a node, write it, and change
    these names. Grants follow a name, as in "admin+billing"."""

    read: str
    write: str
    change: str


@dataclass(frozen=True, kw_only=True)
class HandleEvent:
    type: On
    path: str
    """Of the node or the child."""
    revision: int = 0
    """Of the change."""
    token: int = 0
    """Of the grant."""
    ahead: int = 0
    """For QUEUED, the number of waiters before it."""


@dataclass(frozen=True, kw_only=True)
class Stat:
    is_directory: bool
    owner: int
    instance: int
    revision: int
    children_revision: int
    content_generation: int
    lock_generation: int
    acl_generation: int
    length: int
    checksum: int
    child_count: int
    children_created: int
    created_ms: int
    modified_ms: int
    ttl_ms: int = 0
    lifetime: int = Lifetime.PERMANENT
    """One of Lifetime, or a number from a later release."""
    is_null: bool = False
    has_acl_list: bool = False
    writer: str = ""
    """The principal that last wrote it; empty if that was before cell version 2."""


@dataclass(frozen=True, kw_only=True)
class Node:
    path: str
    value: bytes
    stat: Stat
    cell_revision: int
    """The revision that it was read at."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def revision(self) -> int:
        """Of its last write: what `if_revision` is compared with."""
        return self.stat.revision


class Listing(list[Node]):
    cell_revision: int = 0
    """The revision that it was read at. Watch from the next one to miss nothing."""
    stat: Stat | None = None
    """Of the listed node, with `with_stat`."""


@dataclass(frozen=True, kw_only=True)
class Change:
    revision: int
    type: ChangeType
    path: str
    value: bytes
    token: int
    """Of the grant that began or ended, for ELECTED and VACATED."""
    is_directory: bool = dataclasses.field(default=False, compare=False)
    writer: str = dataclasses.field(default="", compare=False)
    """The principal that made it; empty if that was before cell version 2."""


@dataclass(frozen=True, kw_only=True)
class Leader:
    value: bytes
    token: int
    sequencer: str


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """Of a transaction. It is true if every condition held."""

    revision: int
    failed_condition: int | None
    """The place of the first that did not hold, from 1."""
    nodes: list[Node | None]
    """For each operation that ran. A create's has only the path, and a write's has a stat only with
    `with_stat`. An absent node's get is None."""

    def __bool__(self) -> bool:
        return self.failed_condition is None


@dataclass(frozen=True, kw_only=True)
class Version:
    revision: int
    files: dict[str, bytes]
    modes: dict[str, int] = dataclasses.field(default_factory=dict, compare=False)
    """Of each file and folder. A folder's name ends in "/", and the top folder's is empty."""
    groups: dict[str, str] = dataclasses.field(default_factory=dict, compare=False)
    """The group that a mode speaks of, where the group's rights differ from other users'."""


def read_text(string: bytes) -> str:
    return string.decode(errors="surrogateescape")


def read_contents(struct: Any) -> bytes:
    return ctypes.string_at(struct.contents, struct.contents_size) if struct.contents_size else b""


def _read_named(kind: type[enum.IntEnum], number: int) -> int:
    """A number from a later release stays a number."""
    try:
        return kind(number)
    except ValueError:
        return number


def _reader_of(kind: Any) -> Callable[[Any], object]:
    if dataclasses.is_dataclass(kind):
        return functools.partial(read_struct, kind)
    if isinstance(kind, type) and issubclass(kind, enum.IntEnum):
        return functools.partial(_read_named, kind)
    return read_text if kind is str else kind


@functools.cache
def _readers_of(kind: Any) -> dict[str, Callable[[Any], object]]:
    return {name: _reader_of(hint) for name, hint in get_type_hints(kind).items()}


def read_struct(kind: type[T], struct: Any, **given: object) -> T:
    """Makes a dataclass. Each field that is not given is read from the struct's of that name, as
    the field's type says: int, bool, str, an enum or another dataclass."""
    for name, read in _readers_of(kind).items():  # type: ignore[arg-type]
        if name not in given:
            given[name] = read(getattr(struct, name))
    return kind(**given)


def read_array(pointers: Any, count: int) -> list[Any]:
    return [pointers[place].contents for place in range(count)]


def read_stat(stat: Any) -> Stat:
    return read_struct(
        Stat,
        stat,
        is_directory=stat.kind == Constant.KIND_DIRECTORY,
        lifetime=_read_named(Lifetime, stat.lifetime),
        writer=read_text(stat.writer or b""),
        is_null=bool(stat.marks & Constant.IS_NULL),
        has_acl_list=bool(stat.marks & Constant.HAS_ACL_LIST),
    )


def read_revision(result: Any) -> int:
    return int(result.revision)


def read_node(path: str, result: Any) -> Node:
    value, stat = read_contents(result), read_stat(result.stat.contents)
    return Node(path=path, value=value, stat=stat, cell_revision=result.revision)


def read_leader(result: Any) -> Leader:
    return read_struct(Leader, result, value=read_contents(result))


def read_nodes(result: Any) -> list[Node]:
    return [
        Node(
            path=read_text(node.path),
            value=read_contents(node),
            stat=read_stat(node.stat),
            cell_revision=result.revision,
        )
        for node in read_array(result.nodes, result.count)
    ]


def read_changes(result: Any) -> list[Change]:
    return [
        read_struct(
            Change,
            change,
            value=read_contents(change),
            is_directory=change.kind == Constant.KIND_DIRECTORY,
        )
        for change in read_array(result.changes, result.count)
    ]
