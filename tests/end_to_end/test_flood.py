"""One principal does its worst to a cell with little memory, and another is not disturbed."""

import contextlib
import os
import re
import resource
import select
import ssl
from pathlib import Path

import msgpack
import pytest

from harness import PAWLD, wait_until
from harness.locks import start_holder
from harness.monitoring import metrics, start_monitored
from harness.principals import config_of, issue, open_root
from harness.waiting import PATIENCE_S
from harness.raw import (
    CREATE,
    DO_GET,
    DO_SET,
    READ,
    Connection,
    Refused,
    Session,
    Status,
    tls_context,
)

MIB = 1 << 20
MEMORY_CAP = 768 * MIB
# A sanitizer reserves terabytes, and keeps what was freed.
SANITIZED = re.search(rb"__[at]san_init", PAWLD.read_bytes())


class Siege:
    """Three capped replicas, the principal `greedy`, and a lock that `modest` holds."""

    def __init__(self, make_cell, connections, **settings):
        self.cell = cell = start_monitored(make_cell, replicas=3, settings=settings)
        for replica in [] if SANITIZED else cell.replicas.values():
            resource.prlimit(replica.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        open_root(cell)
        self.modest = (*config_of(issue(cell, "modest")), "--timeout", PATIENCE_S)
        self.holder = start_holder(cell, "/lock", *self.modest)
        self.context = tls_context(cell, issue(cell, "greedy"))
        self.master = cell.master()
        self.connections = connections

    def dial(self):
        connection = Connection(self.cell.addresses[self.master], self.context)
        return self.connections.enter_context(connection)

    def session(self):
        return Session(self.dial().hello())

    def await_log(self, words):
        wait_until(lambda: words in self.cell.log(self.master), f"{words!r} in the log")

    def assert_unharmed(self):
        assert len(self.cell.running()) == 3
        self.cell.pawl("set", "/modest", "x", "--sequencer", self.holder.sequencer, *self.modest)
        assert self.cell.pawl("get", "/modest", *self.modest).stdout == "x"
        assert (self.holder.poll(), self.holder.errors()) == (None, "")
        assert self.cell.master() == self.master
        status = Path(f"/proc/{self.cell.replicas[self.master].pid}/status").read_text()
        print("the master's peak memory:", re.search(r"VmHWM:\s*(.*)", status)[1])


@pytest.fixture
def besiege(make_cell):
    # A busy test machine must not be taken for a dead master.
    with contextlib.ExitStack() as connections:
        yield lambda **settings: Siege(make_cell, connections, suspect_after="5s", **settings)


def ignoring_a_close():
    return contextlib.suppress(ConnectionError, ssl.SSLError)


def assert_over_limit(words, attempt, times=1):
    with pytest.raises(Refused, match=words) as refusal:
        for number in range(1, times + 1):
            attempt(number)
    assert refusal.value.status == Status.OVER_LIMIT


def test_each_quota_is_named_and_measured(besiege):
    siege = besiege()
    session = siege.session()
    connection = session.connection
    for quota, limit, attempt in [
        ("nodes", 20, lambda n: session.call("create", f"/node-{n}")),
        ("bytes", 2000, lambda n: session.call("set", 0, "/node-1", 0, bytes(100 * n))),
        ("handles", 20, lambda n: session.call("open", n, "/node-1", READ)),
        ("watches", 20, lambda n: session.call("watch", n, "/node-1")),
        ("sessions", 20, lambda n: Session(connection)),
        ("connections", 20, lambda n: siege.dial().hello()),
    ]:
        assert metrics(siege.cell, siege.master)["pawl_quota_use_ratio"] < 0.1
        siege.cell.pawl("quota", "set", "greedy", f"--{quota}", limit)
        assert_over_limit(f"quota of {limit} {quota}", attempt, times=21)
        assert metrics(siege.cell, siege.master)["pawl_quota_use_ratio"] > 0.9
        siege.assert_unharmed()
        siege.cell.pawl("quota", "set", "greedy", f"--{quota}", 1_000_000)


def test_a_full_quota_is_measured_after_its_principal_has_gone(make_cell):
    cell = start_monitored(make_cell, replicas=1)
    open_root(cell)
    cell.pawl("quota", "set", "cron", "--nodes", 2)
    cell.pawl("set", "/a", "x", *config_of(issue(cell, "cron")))
    wait_until(lambda: metrics(cell, 1)["pawl_client_connections"] == 0)
    assert metrics(cell, 1)["pawl_quota_use_ratio"] == 0.5


def test_the_default_quotas_leave_room_for_a_large_cell(shared_cell):
    (account,) = shared_cell.pawl_json("quota", "get", "admin")["quotas"]
    limit = account["limit"]
    share = shared_cell.status()["memory_budget_bytes"] * 3 // 4
    assert limit["nodes"] > 1_000_000 and limit["bytes"] == min(4 << 30, share)
    assert limit["sessions"] > 100_000 and limit["handles"] > 1_000_000


def test_each_fixed_limit_is_named(besiege):
    siege = besiege()
    session = siege.session()
    call, epoch = session.call, session.epoch
    large = bytes(MIB)
    call("set", 0, "/large", CREATE, large)
    for words, attempt in {
        "limit of 1 MiB": lambda _: call("set", 0, "/large", 0, large + b"x"),
        "1024 bytes": lambda _: call("create", "/" + "a" * 1024),
        "limit of 10000": lambda _: call("transact", [], [[DO_GET, "/a"]] * 10_001),
        "limit of 4 MiB: split": lambda _: call("transact", [], [[DO_SET, "/a", 0, 0, large]] * 5),
        "limit of 4 MiB: read": lambda _: call("transact", [], [[DO_GET, "/large"]] * 5),
        "at most 256 bytes": lambda _: session.connection.call(
            "create_session", epoch, os.urandom(16), 0, "", 0, "a" * 257
        ),
    }.items():
        assert_over_limit(words, attempt)
    assert_over_limit("16 MiB", lambda _: call("transact", [], [[DO_GET, "/large"]]), times=17)

    waiting = siege.dial().hello()
    waiting.send(*[[0, 1, "locate", [epoch, 5000]]] * 65)
    assert_over_limit("64 calls", lambda _: waiting.result())

    hasty = siege.session()
    hasty.connection.send(*[hasty.request("release", 1) for _ in range(1025)])
    hasty.connection.read_to_the_end()
    siege.await_log("window of 1024 requests")

    def is_logged(connection, limit):
        connection.socket.sendall(msgpack.packb([0, 1, "hello", [bytes(limit)]])[:100])
        connection.read_to_the_end()
        return f"limit of {limit} bytes" in siege.cell.log(siege.master)

    # The log takes such lines at a bounded rate.
    wait_until(lambda: is_logged(siege.dial(), 4096))
    wait_until(lambda: is_logged(siege.dial().hello(), 6 * MIB))
    siege.assert_unharmed()


@pytest.mark.parametrize("greets", [True, False])
def test_one_principal_cannot_take_every_connection(besiege, greets):
    siege = besiege(max_connections=64)
    for _ in range(64):
        with contextlib.suppress(Refused):
            connection = siege.dial()
            if greets:
                connection.hello()
    assert_over_limit("one principal may have 60 of .* 64", lambda _: siege.dial().hello())
    assert re.search(
        r"warning: refused \S+ at 127.*one principal may have", siege.cell.log(siege.master)
    )
    siege.assert_unharmed()


def leave_requests_unfinished(siege):
    start = msgpack.packb([0, 1, "set", [bytes(5 * MIB)]])[:-1]
    return lambda session: session.connection.socket.sendall(start)


def leave_reads_unread(siege):
    return lambda session: session.connection.send(*[session.request("get", 0, "/large")] * 1000)


def leave_replays_unread(siege):
    owner = siege.session()
    request = owner.request("transact", [], [[DO_GET, "/large"]] * 3)
    owner.connection.send(request)
    owner.connection.result()
    attempts = iter(range(1, 1 << 20))

    def flood(session):
        session.connection.call("attach", owner.id, owner.epoch, 0, next(attempts))
        session.connection.send(*[request] * 10)
        select.select([session.connection.socket], [], [], PATIENCE_S)

    return flood


def write_without_pause(siege):
    operations = [[DO_SET, "/large", 0, 0, os.urandom(MIB)]] * 3
    return lambda session: session.connection.send(session.request("transact", [], operations))


def ask_without_pause(siege):
    def flood(session):
        renewal = [0, 1, "keepalive", [session.id, session.epoch]]
        writes = [session.request("set", 0, "/small", CREATE, b"x") for _ in range(200)]
        session.connection.send(*writes, *[renewal, [0, 1, "status", []]] * 200)

    return flood


LONG = pytest.mark.long
AT_THE_LIMIT = "unfinished requests are over the limit of 128 MiB"


@pytest.mark.parametrize(
    "abuse, connections, logged",
    [
        (leave_requests_unfinished, 160, AT_THE_LIMIT),
        (leave_replays_unread, 140, AT_THE_LIMIT),
        (leave_reads_unread, 230, AT_THE_LIMIT),
        (ask_without_pause, 100, ""),
        pytest.param(leave_requests_unfinished, 900, AT_THE_LIMIT, marks=LONG),
        pytest.param(leave_replays_unread, 900, AT_THE_LIMIT, marks=LONG),
        pytest.param(leave_reads_unread, 900, AT_THE_LIMIT, marks=LONG),
        pytest.param(write_without_pause, 400, "", marks=LONG),
        pytest.param(ask_without_pause, 900, "", marks=LONG),
    ],
)
def test_a_flood_over_many_connections_fits_in_memory(besiege, abuse, connections, logged):
    siege = besiege()
    siege.cell.pawl("set", "/large", "-", input=os.urandom(MIB))
    dialed = [siege.dial().hello() for _ in range(connections)]
    for connection in dialed:
        Session.ask(connection)
    flood = abuse(siege)
    for number, session in enumerate([Session(each, asked=True) for each in dialed], 1):
        with ignoring_a_close():
            flood(session)
        if number % 80 == 0:
            siege.assert_unharmed()
    # Connections that are merely stuck are closed when their principal is next heard from.
    wait_until(lambda: siege.dial().hello() and logged in siege.cell.log(siege.master))
    siege.assert_unharmed()

    siege.connections.close()
    assert len(siege.session().call("get", 0, "/large")[2]) == MIB
