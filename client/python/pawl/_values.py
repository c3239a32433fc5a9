"""What calls give: plain copies, which outlive their session."""

import ctypes
import dataclasses
import enum
from dataclasses import dataclass
from typing import Any

from ._library import Constant


class Event(enum.IntEnum):
    """What can happen to a session."""

    JEOPARDY = 1 << 0
    SAFE = 1 << 1
    EXPIRED = 1 << 2
    EVICTED = 1 << 3
    FAILED_OVER = 1 << 4


class ChangeType(enum.IntEnum):
    CREATED = 0
    CHANGED = 1
    DELETED = 2
    ELECTED = 3
    VACATED = 4


class Lifetime(enum.IntEnum):
    PERMANENT = 0
    EPHEMERAL = 1
    WITH_SESSION = 2
    CONTAINER = 3
    WITH_TTL = 4


class Right(enum.IntFlag):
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


_STAT_NUMBERS = [field.name for field in dataclasses.fields(Stat) if field.type is int]
_LIFETIMES = {each.value: each for each in Lifetime}


def read_text(string: bytes) -> str:
    return string.decode(errors="surrogateescape")


def read_contents(struct: Any) -> bytes:
    return ctypes.string_at(struct.contents, struct.contents_size) if struct.contents_size else b""


def read_stat(stat: Any) -> Stat:
    numbers = {name: getattr(stat, name) for name in _STAT_NUMBERS}
    numbers["lifetime"] = _LIFETIMES.get(stat.lifetime, stat.lifetime)
    return Stat(
        is_directory=stat.kind == Constant.KIND_DIRECTORY,
        is_null=bool(stat.marks & Constant.IS_NULL),
        has_acl_list=bool(stat.marks & Constant.HAS_ACL_LIST),
        **numbers
    )


def read_nodes(result: Any) -> list[Node]:
    return [
        Node(
            path=read_text(node.path),
            value=read_contents(node),
            stat=read_stat(node.stat),
            cell_revision=result.revision,
        )
        for node in (result.nodes[place].contents for place in range(result.count))
    ]


def read_changes(result: Any) -> list[Change]:
    return [
        Change(
            revision=change.revision,
            type=ChangeType(change.type),
            path=read_text(change.path),
            value=read_contents(change),
            token=change.token,
        )
        for change in (result.changes[place].contents for place in range(result.count))
    ]
