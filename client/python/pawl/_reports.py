"""What the cell reports of its locks, sessions, quotas and replicas. The fields are those of the
structs in pawl_operations.h."""

from dataclasses import dataclass

from ._values import Named


class ClaimState(Named):
    HOLDING = 0
    WAITING = 1
    DELAY = 2


class Role(Named):
    UNKNOWN = 0
    MASTER = 1
    FOLLOWER = 2
    CANDIDATE = 3
    LEARNER = 4
    FORMING = 5


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A holder, a waiter or a lock-delay. The host, pid and label are what its session says."""

    path: str
    state: ClaimState
    shared: bool
    limit: int
    delay_left_ms: int
    token: int
    session: int
    since_ms: int
    principal: str
    host: str
    label: str
    pid: int


@dataclass(frozen=True, kw_only=True)
class SessionEntry:
    session: int
    since_ms: int
    lease_ms: int
    lease_left_ms: int
    handles: int
    principal: str
    host: str
    label: str
    pid: int
    evicted: bool
    gateway: str


@dataclass(frozen=True, kw_only=True)
class Quota:
    nodes: int
    bytes: int
    sessions: int
    handles: int
    watches: int
    connections: int


@dataclass(frozen=True, kw_only=True)
class Account:
    principal: str
    limit: Quota
    used: Quota


@dataclass(frozen=True, kw_only=True)
class Identity(Account):
    roles: list[str]
    """An administrator's begin with "admin"."""
    certificate_expires_s: int


@dataclass(frozen=True, kw_only=True)
class Replica:
    id: int
    address: str
    message: str
    """Why it did not answer; empty if it did."""
    voting: bool
    replaces: int
    linked: bool
    role: Role
    epoch: int
    slot: int
    revision: int
    sessions: int
    nodes: int
    cell_version: int
    supported_version: int
    release: str
    certificate_expires_s: int
    authority_expires_s: int
    checksum: int
    """Only from `verify`."""
    master: int
    """The master that it is or hears; zero for none."""
    behind: bool
    certificate_due_s: int


@dataclass(frozen=True, kw_only=True)
class CellStatus:
    id: int
    lineage: int
    epoch: int
    master: int
    """Zero if there is none."""
    changing: bool
    """A change of members is unfinished."""
    replicas: list[Replica]
    freeze_left_ms: int
    root_readable: bool
    """By everyone, as with the next."""
    root_writable: bool
    budget_replica: int
    budget_bytes: int
    budget_used_bytes: int


@dataclass(frozen=True, kw_only=True)
class Verification:
    """It is true if every replica answered and their checksums agree."""

    agrees: bool
    slot: int
    replicas: list[Replica]

    def __bool__(self) -> bool:
        return self.agrees
