"""ZooKeeper's client protocol on a bare socket, for what no client library would send or show.

    link = Link(address)
    assert link.call(create("/a")) == "/a"
    assert link.call(create("/a")) == Error.NODE_EXISTS

The functions at the end make requests. A reply must have exactly the fields that its request
calls for.
"""

import base64
import contextlib
import enum
import hashlib
import io
import itertools
import socket
import struct
from collections import namedtuple

from .cell import host_and_port
from .waiting import PATIENCE_S

Stat = namedtuple(
    "Stat", "czxid mzxid ctime mtime version cversion aversion owner length children pzxid"
)
Request = namedtuple("Request", "name arguments")
Reply = namedtuple("Reply", "xid zxid value")
Event = namedtuple("Event", "kind path")


class Error(enum.Enum):
    ROLLED_BACK = 0
    NOT_TRIED = -2
    MARSHALLING = -5
    UNIMPLEMENTED = -6
    BAD_ARGUMENTS = -8
    NO_NODE = -101
    NO_AUTH = -102
    BAD_VERSION = -103
    EPHEMERAL_PARENT = -108
    NODE_EXISTS = -110
    NOT_EMPTY = -111
    SESSION_EXPIRED = -112
    INVALID_ACL = -114
    AUTH_FAILED = -115
    SESSION_MOVED = -118
    NO_WATCHER = -121
    RECONFIG_DISABLED = -123
    QUOTA_EXCEEDED = -125
    CLOSED = "the connection closed"


EPHEMERAL, SEQUENTIAL, CONTAINER, WITH_TTL, SEQUENTIAL_WITH_TTL = 1, 2, 4, 5, 6
READ, WRITE, CREATE, DELETE, ADMINISTER, ALL = 1, 2, 4, 8, 16, 31
OPEN = ((ALL, "world", "anyone"),)
PERSISTENT, RECURSIVE = 0, 1
CHILD_WATCH, DATA_WATCH, ANY_WATCH, PERSISTENT_WATCH, RECURSIVE_WATCH = 1, 2, 3, 4, 5
EVENT_KINDS = {1: "created", 2: "deleted", 3: "changed", 4: "children"}
CONNECTED = 3

# Each request's opcode, its fields, and those of its reply.
RECORDS = {
    "create": (1, "text buffer acl int", "text"),
    "delete": (2, "text int", ""),
    "exists": (3, "text flag", "stat"),
    "get": (4, "text flag", "buffer stat"),
    "put": (5, "text buffer int", "stat"),
    "get_acl": (6, "text", "acl stat"),
    "set_acl": (7, "text acl int", "stat"),
    "children": (8, "text flag", "texts"),
    "sync": (9, "text", "text"),
    "ping": (11, "", ""),
    "children2": (12, "text flag", "texts stat"),
    "check": (13, "text int", ""),
    "multi": (14, "operations", "results"),
    "create2": (15, "text buffer acl int", "text stat"),
    "reconfig": (16, "text text text long", "buffer stat"),
    "check_watches": (17, "text int", ""),
    "remove_watches": (18, "text int", ""),
    "create_container": (19, "text buffer acl int", "text stat"),
    "create_ttl": (21, "text buffer acl int long", "text stat"),
    "multi_read": (22, "operations", "results"),
    "unknown": (77, "", ""),
    "log_in": (100, "int text buffer", ""),
    "set_watches": (101, "long texts texts texts", ""),
    "sasl": (102, "buffer", "buffer"),
    "ephemerals": (103, "text", "texts"),
    "count": (104, "text", "int"),
    "set_watches2": (105, "long texts texts texts texts texts", ""),
    "add_watch": (106, "text int", "int"),
    "who_am_i": (107, "", "identities"),
    "close": (-11, "", ""),
}
REPLY_FIELDS = {opcode: fields for opcode, _, fields in RECORDS.values()}
FIXED_XIDS = {"ping": -2, "log_in": -4, "set_watches": -8, "set_watches2": -8}
EVENT_XID = -1
NUMBERS = {"flag": ">?", "int": ">i", "long": ">q"}


def pack(fields, *values):
    return b"".join(_pack(*pair) for pair in zip(fields.split(), values, strict=True))


def _pack(field, value):
    if field in NUMBERS:
        return struct.pack(NUMBERS[field], value)
    if value is None:
        return _pack("int", -1)
    if field == "operations":
        parts = [pack("int flag int", RECORDS[op.name][0], False, -1) + body(op) for op in value]
        return b"".join(parts) + pack("int flag int", -1, True, -1)
    if field == "texts":
        return _pack("int", len(value)) + b"".join(_pack("text", each) for each in value)
    if field == "acl":
        return _pack("int", len(value)) + b"".join(pack("int text text", *each) for each in value)
    value = value.encode() if isinstance(value, str) else value
    return _pack("int", len(value)) + value


def body(request):
    return pack(RECORDS[request.name][1], *request.arguments)


def unpack(fields, stream):
    """None for no fields, the value of one, and a tuple of more."""
    values = tuple(_unpack(field, stream) for field in fields.split())
    return values if len(values) > 1 else values[0] if values else None


def _unpack(field, stream):
    if field in NUMBERS:
        return struct.unpack(NUMBERS[field], stream.read(struct.calcsize(NUMBERS[field])))[0]
    if field == "stat":
        return Stat(*unpack("long long long long int int int long int int long", stream))
    if field == "results":
        results = []
        while not (head := unpack("int flag int", stream))[1]:
            failed = head[0] == -1
            value = unpack("int" if failed else REPLY_FIELDS[head[0]], stream)
            assert head[2] == (value if failed else 0)
            results.append(Error(value) if failed else value)
        return results
    size = _unpack("int", stream)
    if size == -1:
        return None
    if field == "acl":
        return tuple(unpack("int text text", stream) for _ in range(size))
    if field in ("texts", "identities"):  # ZooKeeper gives these in no order.
        each = "text" if field == "texts" else "text text"
        return sorted(unpack(each, stream) for _ in range(size))
    value = stream.read(size)
    assert len(value) == size
    return value.decode() if field == "text" else value


def digest_id(login):
    """How an ACL names whoever logs in with this "user:password"."""
    hashed = base64.b64encode(hashlib.sha1(login.encode()).digest()).decode()
    return f"{login.partition(':')[0]}:{hashed}"


def four_letter_word(address, word):
    with socket.create_connection(host_and_port(address), PATIENCE_S) as connection:
        connection.sendall(word.encode())
        return connection.makefile().read()


class Link:
    """One connection. `greeting` is the reply to its connect, or None if there was none."""

    def __init__(
        self, address, timeout_ms=30000, session=0, password=bytes(16), zxid=0, read_only=False
    ):
        """`address` may be a connected socket. With read_only=None that field is left out, as old
        clients do."""
        self.socket = address
        if isinstance(address, str):
            self.socket = socket.create_connection(host_and_port(address), PATIENCE_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.events = []  # Those that came while `call` waited.
        self.zxid = zxid  # The latest in a reply.
        self._input = self.socket.makefile("rb")
        self._xids = itertools.count(1)
        self._asked = {}
        hello = pack("int long int long buffer", 0, zxid, timeout_ms, session, password)
        self.send_frames(hello + (b"" if read_only is None else pack("flag", read_only)))
        self.greeting = self._frame()
        if self.greeting:
            fields = unpack("int int long buffer", io.BytesIO(self.greeting))
            _, self.timeout_ms, self.session, self.password = fields

    def drop(self):
        """Closes the connection, and not the session."""
        self._input.close()
        self.socket.close()

    def send_frames(self, *frames):
        with contextlib.suppress(ConnectionError):
            self.socket.sendall(b"".join(pack("buffer", frame) for frame in frames))

    def _frame(self):
        with contextlib.suppress(ConnectionError):
            if len(head := self._input.read(4)) == 4:
                return self._input.read(struct.unpack(">i", head)[0])

    def send(self, *requests):
        """Sends them in one write, and returns their xids."""
        xids = [FIXED_XIDS.get(request.name) or next(self._xids) for request in requests]
        frames = []
        for xid, request in zip(xids, requests):
            opcode, _, self._asked[xid] = RECORDS[request.name]
            frames.append(pack("int int", xid, opcode) + body(request))
        self.send_frames(*frames)
        return xids

    def receive(self):
        """The next Reply or Event, or None once the connection has closed."""
        if (frame := self._frame()) is None:
            return None
        stream = io.BytesIO(frame)
        xid, zxid, error = unpack("int long int", stream)
        if xid == EVENT_XID:
            kind, state, path = unpack("int int text", stream)
            assert (error, state) == (0, CONNECTED)
            message = Event(EVENT_KINDS[kind], path)
        else:
            message = Reply(xid, zxid, Error(error) if error else unpack(self._asked[xid], stream))
            self.zxid = max(self.zxid, zxid)
        assert not stream.read(), f"bytes follow {message}"
        return message

    def converse(self, *requests):
        """Sends them at once. Returns the events and the replies' values, in their order."""
        heard = []
        for xid in self.send(*requests):
            while isinstance(message := self.receive(), Event):
                heard.append(message)
            assert message is None or message.xid == xid, f"{message} is out of order"
            heard.append(message.value if message else Error.CLOSED)
        return heard

    def call(self, request):
        *events, value = self.converse(request)
        self.events += events
        return value

    def heard(self):
        """Takes the events of every change that anyone has made so far."""
        assert self.call(sync("/")) == "/"
        events, self.events = self.events, []
        return events


def request(name, *arguments):
    return Request(name, arguments)


def create(path, data=b"", flags=0, acl=OPEN, name="create"):
    return request(name, path, data, acl, flags)


def create_container(path):
    return create(path, flags=CONTAINER, name="create_container")


def create_ttl(path, ttl_ms, flags=WITH_TTL):
    return request("create_ttl", path, b"", OPEN, flags, ttl_ms)


def delete(path, version=-1):
    return request("delete", path, version)


def exists(path, watch=False):
    return request("exists", path, watch)


def get(path, watch=False):
    return request("get", path, watch)


def put(path, data=b"x", version=-1):
    return request("put", path, data, version)


def children(path, watch=False):
    return request("children", path, watch)


def set_acl(path, acl, version=-1):
    return request("set_acl", path, acl, version)


def check(path, version):
    return request("check", path, version)


def multi(*operations):
    return request("multi", operations)


def sync(path):
    return request("sync", path)


def log_in(login, scheme="digest"):
    return request("log_in", 0, scheme, login.encode())


def set_watches(zxid, data=(), absent=(), children=(), persistent=(), recursive=()):
    return request("set_watches2", zxid, data, absent, children, persistent, recursive)


PING, CLOSE = request("ping"), request("close")
