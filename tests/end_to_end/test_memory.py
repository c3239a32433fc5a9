"""Replicas with 128 MiB outlive whatever one principal stores, asks for or leaves unread."""

import contextlib
import os
import re
import ssl
from pathlib import Path

import msgpack
import pytest

from harness import PAWLD, wait_until
from harness.locks import start_holder
from harness.monitoring import metrics
from harness.principals import config_of, issue, open_root
from harness.raw import CREATE, DO_GET, DO_SET, READ, Connection, Refused, Session, tls_context
from harness.waiting import PATIENCE_S

MIB = 1 << 20
MEMORY = 128 * MIB
BUDGET = 20 * MIB
# A sanitizer reserves terabytes, so its replicas are only told how much they have.
SANITIZED = re.search(rb"__[at]san_init", PAWLD.read_bytes())


def start_small(cell, *numbers):
    for number in numbers:
        if SANITIZED:
            cell.configure(number, memory=MEMORY)
        cap = [] if SANITIZED else ["prlimit", "--core=0", f"--data={MEMORY}"]
        config = cell.replica_folder(number) / "pawld.conf"
        cell.replicas[number] = cell.servers.spawn(*cap, PAWLD, "--config", config)


class SmallCell:
    """Three small replicas, the principal `greedy`, and a lock that `modest` holds."""

    def __init__(self, cell, connections):
        self.cell, self.connections = cell, connections
        cell.metrics_addresses = {number: cell.new_address() for number in cell.addresses}
        for number, address in cell.metrics_addresses.items():
            cell.configure(number, metrics=address)
        start_small(cell, *cell.addresses)
        cell.wait_until_whole()
        open_root(cell)
        self.modest = (*config_of(issue(cell, "modest")), "--timeout", PATIENCE_S)
        self.holder = start_holder(cell, "/lock", *self.modest)
        self.greedy = issue(cell, "greedy")
        self.context = tls_context(cell, self.greedy)
        self.master = cell.master()

    def dial(self, stem=None):
        context = tls_context(self.cell, stem) if stem else self.context
        connection = Connection(self.cell.addresses[self.master], context)
        return self.connections.enter_context(connection).hello()

    def session(self, stem=None):
        return ConfirmingSession(self.dial(stem))

    def fill(self, prefix, stem=None):
        """Writes files of 1 MiB until one is refused, and returns the refusal."""
        session = self.session(stem)
        return refusal_of(lambda n: session.call("set", 0, f"{prefix}{n}", CREATE, os.urandom(MIB)))

    def assert_unharmed(self):
        self.cell.pawl("set", "/modest", "x", "--sequencer", self.holder.sequencer, *self.modest)
        self.cell.wait_until_whole()
        assert (self.holder.poll(), self.holder.errors()) == (None, "")
        for number, replica in self.cell.replicas.items():
            status = Path(f"/proc/{replica.pid}/status").read_text()
            print(f"replica {number}'s peak memory:", re.search(r"VmHWM:\s*(.*)", status)[1])


class ConfirmingSession(Session):
    def call(self, method, *parameters):
        confirmed = self.number
        request = self.request(method, *parameters)
        request[3][3] = confirmed
        self.connection.send(request)
        return self.connection.result()


@pytest.fixture
def small(make_cell):
    # A busy test machine must not be taken for a dead master.
    cell = make_cell(start=False, replicas=3, settings={"suspect_after": "5s"})
    with contextlib.ExitStack() as connections:
        yield SmallCell(cell, connections)


def refusal_of(attempt, times=200):
    with pytest.raises(Refused) as refusal:
        for number in range(1, times + 1):
            attempt(number)
    return refusal.value.message


def pipelined(session, request_for, count=500):
    """An attempt that sends `count` requests at once, having confirmed all earlier ones."""

    def attempt(number):
        confirmed = session.number
        requests = [session.request(*request_for(number * count + i)) for i in range(count)]
        for request in requests:
            request[3][3] = confirmed
        session.connection.send(*requests)
        for _ in requests:
            session.connection.result()

    return attempt


def ignoring_a_close():
    return contextlib.suppress(ConnectionError, ssl.SSLError)


def test_a_full_cell_refuses_growth_and_still_deletes_locks_and_restarts(small):
    cell = small.cell
    cell.pawl("queue", "put", "/queue", "item", *small.modest)
    assert "greedy would pass its share of the cell's memory budget, 15 MiB" in small.fill("/a")
    small.assert_unharmed()
    assert metrics(cell, small.master)["pawl_quota_use_ratio"] > 0.9

    second = issue(cell, "second")
    assert "the cell would pass its memory budget of 20 MiB" in small.fill("/b", second)
    topping = small.session(second)
    refusal_of(lambda n: topping.call("set", 0, f"/c{n}", CREATE, bytes(16384)))
    refusal_of(lambda n: topping.call("create", f"/d{n}"))
    status = cell.status()
    assert status["memory_budget_bytes"] == BUDGET
    assert BUDGET - 1024 < status["memory_used_bytes"] <= BUDGET
    assert any("memory budget" in warning for warning in status["warnings"])
    assert "of a budget of 20 MiB" in cell.pawl("status").stdout
    for number in cell.addresses:
        assert metrics(cell, number)["pawl_memory_budget_bytes"] == BUDGET
        assert metrics(cell, number)["pawl_memory_limit_bytes"] == MEMORY
        assert metrics(cell, number)["pawl_max_client_connections"] <= 682
    cell.pawl("queue", "take", "/queue", *small.modest, "--", "true")
    cell.pawl("lock", "/another/lock", *small.modest, "--", "true")

    # A follower that missed more than the log keeps has to hold two copies of a full state.
    follower = cell.followers()[0]
    cell.kill(follower)
    session = small.session()
    for number in range(1, 15):
        session.call("set", 0, f"/a{number}", 0, os.urandom(MIB))
    start_small(cell, follower)
    wait_until(lambda: "installed a snapshot" in cell.log(follower))
    small.assert_unharmed()

    cell.kill_all()
    start_small(cell, *cell.addresses)
    cell.wait_until_whole()
    assert "memory budget" in cell.pawl("set", "/more", "x" * 8192, status=None).stderr
    cell.pawl("rm", "/a1", *config_of(small.greedy))
    cell.pawl("set", "/more", "x" * 8192, *small.modest)


def test_the_budget_follows_the_smallest_voter_even_while_it_is_down(make_cell):
    cell = make_cell(start=False, replicas=3, settings={"memory": "256MiB"})
    start_small(cell, 3)
    cell.start_all()

    def budget():
        status = cell.status()
        return status.get("memory_budget_bytes"), status.get("memory_budget_replica")

    wait_until(lambda: budget() == (BUDGET, 3))
    cell.kill_all()
    cell.start(1, 2)
    cell.pawl("set", "/a", "x", "--timeout", PATIENCE_S)
    assert budget() == (BUDGET, 3)
    cell.configure(3, memory="1GiB")
    cell.start_all()
    wait_until(lambda: budget() == (52 * MIB, 1))


def make_empty_nodes(small):
    session = small.session()

    def creations(n):
        return [[DO_SET, f"/{n}-{i}", CREATE] for i in range(5000)]

    assert "share" in refusal_of(lambda n: session.call("transact", [], creations(n)))


def open_handles(small):
    attempt = pipelined(small.session(), lambda n: ("open", n, "/", READ))
    assert "share" in refusal_of(attempt)


def open_watches(small):
    attempt = pipelined(small.session(), lambda n: ("watch", n, f"/{n}/" + "w" * 250))
    assert "memory for watches" in refusal_of(attempt)


def open_sessions(small):
    connection = small.dial()

    def attempt(_):
        for _ in range(500):
            Session.ask(connection)
        for _ in range(500):
            connection.result()

    assert "share" in refusal_of(attempt)


def keep_large_results(small):
    small.session().call("set", 0, "/large", CREATE, bytes(MIB))
    reads = [[DO_GET, "/large"]] * 3
    message = refusal_of(lambda _: Session(small.dial()).call("transact", [], reads))
    assert "unconfirmed results" in message


def keep_refusals(small):
    """Each is kept until it is confirmed, so the master must stop taking their requests."""
    absent = "/" + "/".join(["a" * 99] * 5)
    sessions = [Session(small.dial()) for _ in range(100)]
    for session in sessions:
        with ignoring_a_close():
            session.connection.send(*[session.request("delete", 0, absent) for _ in range(1000)])

    def changes():
        return metrics(small.cell, small.master)["pawl_changes_total"]

    wait_until(lambda: changes() > 5000)
    small.assert_unharmed()
    assert changes() * len(absent) < 8 * MIB


def write_from_many_connections(small):
    contents = os.urandom(MIB)
    for session in [Session(small.dial()) for _ in range(50)]:
        with ignoring_a_close():
            writes = [session.request("set", 0, "/large", CREATE, contents) for _ in range(3)]
            session.connection.send(*writes)


def leave_requests_unfinished(small):
    start = msgpack.packb([0, 1, "set", [bytes(5 * MIB)]])[:-1]
    for stem in [issue(small.cell, f"greedy-{number}") for number in range(10)]:
        for _ in range(3):
            with ignoring_a_close():
                small.dial(stem).socket.sendall(start)
    wait_until(lambda: "no more room for unread replies" in small.cell.log(small.master))


def leave_reads_unread(small):
    small.session().call("set", 0, "/large", CREATE, bytes(MIB))
    for session in [small.session() for _ in range(100)]:
        with ignoring_a_close():
            session.connection.send(*[session.request("get", 0, "/large")] * 1000)


def open_connections(small):
    assert "client connections" in refusal_of(lambda _: small.dial(), times=700)


@pytest.mark.parametrize(
    "flood",
    [
        make_empty_nodes,
        open_handles,
        open_watches,
        open_sessions,
        keep_large_results,
        keep_refusals,
        write_from_many_connections,
        leave_requests_unfinished,
        leave_reads_unread,
        pytest.param(open_connections, marks=pytest.mark.long),
    ],
)
def test_no_flood_exhausts_a_replica(small, flood):
    filler = small.session(issue(small.cell, "filler"))
    for number in range(4):
        filler.call("set", 0, f"/filler-{number}", CREATE, os.urandom(MIB))
    flood(small)
    small.assert_unharmed()
