"""Every method of the protocol, tried by every kind of principal."""

import os
import re
import socket
import ssl
import time

import pytest

from harness import ROOT, Cell, wait_until
from harness.cell import host_and_port
from harness.locks import start_holder
from harness.principals import config_of, expire_in, issue, open_root
from harness.waiting import PATIENCE_S
from harness.raw import (
    CHANGE_ACL,
    CHANGES,
    DIRECTORY,
    DO_GET,
    DO_SET,
    PUBLISH,
    READ,
    READS,
    RECURSIVE,
    TRY,
    WITH_CONTENTS,
    WRITE,
    Connection,
    Refused,
    Session,
    Status,
    tls_context,
)

SECRET = b"the secret"
# What a principal that has lost its rights gets: a refusal, or an answer that gives nothing away.
DENIED, OPEN = "denied", "open"


class Scene:
    """A new principal, which was an administrator when it locked FILE through handle 1 and opened
    SPARE as handle 2. Only administrators may use those nodes. Its first certificate was revoked.
    """

    def __init__(self, cell, name, address):
        self.cell, self.name = cell, name
        self.file, self.spare, self.folder = f"/{name}/file", f"/{name}/spare", f"/{name}"
        self.address = address
        self.admin = Session(self.connect(cell.folder / "client").hello())
        self.revoked = issue(cell, name)
        self.admin.call("revoke", name, time.time_ns() // 1000)
        self.stem = issue(cell, name)
        self.admin.call("create", self.folder, DIRECTORY)
        self.admin.call("set_acl", 0, self.folder, ["admin"] * 3)
        self.admin.call("create", self.file, 0, 0, SECRET)
        self.admin.call("create", self.spare, 0, 0, SECRET)
        self.set_administrators(name)
        self.session = Session(self.connect(self.stem).hello())
        self.session.call("open", 1, self.file, READ | WRITE | CHANGE_ACL)
        self.session.call("open", 2, self.spare, READ | WRITE | CHANGE_ACL)
        self.sequencer = self.session.call("acquire", 1, PUBLISH, 0, 0, SECRET)[1]
        self.victim = Session(self.admin.connection)

    def connect(self, stem):
        return Connection(self.address, tls_context(self.cell, stem))

    def set_administrators(self, *names):
        self.admin.call("set", 0, "/pawl/acl/admin", 0, "\n".join(["admin", *names]).encode())

    def request(self, method, make_parameters):
        if method in READS + CHANGES:
            return self.session.request(method, *make_parameters(self))
        return [0, 1, method, make_parameters(self)]

    def attempt(self, request):
        if request[2] == "handover":
            # A master that steps down closes the connections that have sessions.
            with self.connect(self.stem).hello() as connection:
                return connection.call("handover", *request[3])
        self.session.connection.send(request)
        return self.session.connection.result()

    def state(self):
        """All that a refused request might have changed, but for the number of the revision."""
        admin = self.admin
        return (
            admin.call("list", 0, self.folder, WITH_CONTENTS)[1],
            [claim[:6] for claim in admin.call("locks", self.folder, RECURSIVE)[1]],
            admin.call("quotas", "other")[1],
            admin.connection.call("keepalive", self.victim.id, admin.epoch)[1],
            admin.connection.call("hello", 1),
        )


def newcomer(scene):
    address = scene.cell.new_address()
    return [scene.admin.connection.call("add_member", address)[1]]


def resumable(scene):
    epoch, secret = scene.session.epoch, os.urandom(16)
    creation = epoch, os.urandom(16), 60_000, "", 0, "", 0, secret
    return [scene.session.connection.call("create_session", *creation)[0], epoch, secret, 1]


def carried(scene):
    """A new carried session's id and secret. It has a carrier of its own to make it."""
    secret = os.urandom(16)
    return [Session(scene.session.connection).call("begin", secret, 60_000)[0], secret]


OPERATIONS = [
    ("hello", OPEN, lambda s: [1]),
    ("locate", OPEN, lambda s: [0, 0]),
    ("status", OPEN, lambda s: []),
    ("create_session", OPEN, lambda s: [s.session.epoch, os.urandom(16)]),
    ("attach", OPEN, lambda s: [s.session.id, s.session.epoch, 0, 1]),
    ("keepalive", OPEN, lambda s: [s.session.id, s.session.epoch]),
    ("resume", OPEN, resumable),
    ("revocation", OPEN, lambda s: [s.name]),
    ("identify", OPEN, lambda s: [[["digest", "user:password"]]]),
    ("set_counters", DENIED, lambda s: [s.file, [7]]),
    ("read", OPEN, lambda s: [[[DO_GET, s.file]]]),
    ("begin", OPEN, lambda s: [os.urandom(16)]),
    ("renew", OPEN, carried),
    ("lock", DENIED, lambda s: [s.spare, 0, 0, 0, b"", 0, carried(s)]),
    ("claim", OPEN, lambda s: [*carried(s), s.file]),
    ("unlock", OPEN, lambda s: [s.file, 0, 0, carried(s)]),
    ("end", OPEN, lambda s: [carried(s)]),
    ("close_session", OPEN, lambda s: []),
    ("open", DENIED, lambda s: [3, s.file, READ]),
    ("open", DENIED, lambda s: [3, s.file, WRITE]),
    ("open", DENIED, lambda s: [3, s.file, CHANGE_ACL]),
    ("close", OPEN, lambda s: [1]),
    ("create", DENIED, lambda s: [f"{s.folder}/new"]),
    ("set", DENIED, lambda s: [0, s.file, 0, b"x"]),
    ("set", DENIED, lambda s: [1, "", 0, b"x"]),
    ("set", DENIED, lambda s: [0, "/pawl/acl/admin", 0, s.name.encode()]),
    ("delete", DENIED, lambda s: [0, s.spare]),
    ("delete", DENIED, lambda s: [2]),
    ("acquire", DENIED, lambda s: [2, TRY]),
    ("release", OPEN, lambda s: [1]),
    ("withdraw", OPEN, lambda s: [s.sequencer]),
    ("set_sequencer", OPEN, lambda s: [2, s.sequencer]),
    ("set_acl", DENIED, lambda s: [0, s.file, ["everyone"]]),
    ("set_acl", DENIED, lambda s: [1, "", ["everyone"]]),
    ("edit_acls", DENIED, lambda s: [s.folder, 0, ["nobody"]]),
    ("edit_acls", DENIED, lambda s: [s.folder, 1, [s.name, s.name]]),
    ("edit_acls", DENIED, lambda s: [f"{s.folder}/new", 1, [s.name]]),
    ("transact", DENIED, lambda s: [[[3, s.file, 0, SECRET]]]),
    ("transact", DENIED, lambda s: [[], [[DO_GET, s.file]]]),
    ("transact", DENIED, lambda s: [[[1, "/"]], [], [[DO_SET, s.file, 0, 0, b"x"]]]),
    ("evict", DENIED, lambda s: [s.victim.id]),
    ("evict", OPEN, lambda s: [Session(s.session.connection).id]),
    ("set_quota", DENIED, lambda s: ["other", [s.victim.id]]),
    ("revoke", DENIED, lambda s: ["other", 1]),
    ("get", DENIED, lambda s: [0, s.file]),
    ("get", DENIED, lambda s: [1]),
    ("get", DENIED, lambda s: [0, s.file, 0, s.victim.id]),
    ("stat", DENIED, lambda s: [0, s.file]),
    ("stat", DENIED, lambda s: [1]),
    ("list", DENIED, lambda s: [0, s.folder]),
    ("list", OPEN, lambda s: [0, "/", RECURSIVE | WITH_CONTENTS]),
    ("get_acl", DENIED, lambda s: [0, s.file]),
    ("check", OPEN, lambda s: [s.sequencer]),
    ("leader", DENIED, lambda s: [s.file]),
    ("locks", DENIED, lambda s: [s.file]),
    ("locks", OPEN, lambda s: ["/", RECURSIVE]),
    ("sessions", OPEN, lambda s: []),
    ("quotas", OPEN, lambda s: [s.name]),
    ("quotas", DENIED, lambda s: ["admin"]),
    ("watch", DENIED, lambda s: [1, s.file, WITH_CONTENTS]),
    ("unwatch", OPEN, lambda s: [1]),
    ("audit", DENIED, lambda s: [s.file]),
    ("audit", OPEN, lambda s: ["/"]),
    ("whoami", OPEN, lambda s: []),
    ("add_member", DENIED, lambda s: [s.cell.new_address()]),
    ("remove_member", DENIED, newcomer),
    ("verify", DENIED, lambda s: []),
    ("checksum", DENIED, lambda s: [s.admin.connection.call("verify")[0], 60_000]),
    ("backup", DENIED, lambda s: [0]),
    ("handover", DENIED, lambda s: [0]),  # Last, since it moves the master.
]


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    """A running cell, and another that was only made."""
    with Cell(tmp_path_factory.mktemp("ours"), replicas=3) as ours:
        with Cell(tmp_path_factory.mktemp("theirs"), replicas=1) as theirs:
            ours.init()
            theirs.init()
            ours.start_all()
            open_root(ours)
            yield ours, theirs


@pytest.fixture(scope="module")
def strangers(cells):
    """Each would be `admin` if it were let in, by the alert that it gets instead."""
    ours, theirs = cells
    return {
        "CERTIFICATE_EXPIRED": expire_in(ours, issue(ours, "admin"), -60),
        "UNKNOWN_CA": theirs.folder / "client",
        "CERTIFICATE_REQUIRED": None,
    }


def answers_to(connection, *messages):
    with connection:
        try:
            connection.send(*messages)
        except (ConnectionError, ssl.SSLError):
            return []
        return connection.read_to_the_end()


def test_the_table_has_every_method_of_the_protocol():
    manual = (ROOT / "docs" / "use" / "protocol.md").read_text()
    tables = re.findall(r"(?m)^\| (?:Method|Change|Read) \|.*\n(?:\|.*\n)+", manual)
    methods = set(re.findall(r"(?m)^\| `(\w+)`", "".join(tables)))
    assert methods == {method for method, _, _ in OPERATIONS}


def try_operation(scene, strangers, method, verdict, parameters):
    request = scene.request(method, parameters)
    before = scene.state()
    for stem in strangers.values():
        assert answers_to(scene.connect(stem), [0, 1, "hello", [1]], request) == []
    for greeting in [[0, 1, "hello", [1]]], []:
        answers = answers_to(scene.connect(scene.revoked), *greeting, request)
        expected = Status.DENIED if greeting or method == "hello" else Status.INVALID
        assert [error[0] for _, _, error, _ in answers] == [expected]
    assert scene.state() == before

    if verdict == DENIED:
        scene.set_administrators()
        with pytest.raises(Refused) as refusal:
            scene.attempt(request)
        assert refusal.value.status == Status.DENIED
        assert scene.state() == before
        scene.set_administrators(scene.name)
        if method in CHANGES:
            request = scene.request(method, parameters)
    else:
        scene.set_administrators()
    result = repr(scene.attempt(request))
    if verdict == OPEN:
        assert SECRET.decode() not in result and scene.file not in result
        assert method != "sessions" or "admin" not in result


def test_every_operation_obeys_every_kind_of_principal(cells, strangers):
    cell = cells[0]
    address = cell.addresses[cell.master()]
    for row, (method, verdict, parameters) in enumerate(OPERATIONS):
        print("trying row", row, method)
        scene = Scene(cell, f"user{row}", address)
        with scene.admin.connection, scene.session.connection:
            try_operation(scene, strangers, method, verdict, parameters)
        if method == "add_member":
            cell.pawl("cell", "remove", cell.pawl_json("cell", "config")["replicas"][-1]["id"])


def test_each_stranger_is_told_why_it_is_shut_out(cells, strangers):
    cell = cells[0]
    for alert, stem in strangers.items():
        with Connection(cell.addresses[1], tls_context(cell, stem)) as connection:
            with pytest.raises(ssl.SSLError, match=alert):
                connection.receive()
    expired = config_of(strangers["CERTIFICATE_EXPIRED"])
    assert "expired" in cell.pawl("ls", *expired, status=77).stderr


def test_a_session_cannot_be_used_by_another_principal(shared_cell):
    address = shared_cell.addresses[shared_cell.master()]
    owner = Connection(address, tls_context(shared_cell, shared_cell.folder / "client"))
    thief = Connection(address, tls_context(shared_cell, issue(shared_cell, "thief")))
    with owner.hello(), thief.hello():
        session = Session(owner)
        for method in ["attach", "keepalive", *READS, *CHANGES]:
            with pytest.raises(Refused, match="another principal"):
                thief.call(method, session.id, session.epoch, 1, 1)
        session.call("close_session")


@pytest.mark.parametrize("cause", ["has expired", "was revoked"])
def test_live_connections_end_with_their_certificate(make_cell, cause):
    cell = make_cell(replicas=3)
    stem = issue(cell, "alice")
    if cause == "has expired":
        expire_in(cell, stem, 5)
    context = tls_context(cell, stem)
    connections = [Connection(address, context).hello() for address in cell.addresses.values()]
    if cause == "was revoked":
        cell.pawl("cert", "revoke", "alice")
    for number, connection in zip(cell.addresses, connections):
        assert answers_to(connection) == []
        wait_until(lambda: f"its certificate {cause}" in cell.log(number))


def test_a_client_cannot_act_as_a_replica(make_cell):
    cell = make_cell(replicas=3)
    master = cell.master()
    absent = cell.followers()[0]
    cell.kill(absent)
    for stem in cell.folder / "client", issue(cell, f"replica-{absent}"):
        context = tls_context(cell, stem)
        for message in [2, "px.prepare", []], [2, "ping", [0]]:
            assert answers_to(Connection(cell.addresses[master], context), message) == []
            assert answers_to(Connection(cell.addresses[master], context).hello(), message) == []

    # Nor is it believed when it answers at a replica's address.
    with pytest.raises(ssl.SSLError), listen_as(cell, absent, cell.folder / "client") as listener:
        for _ in range(5):
            with listener.accept()[0] as dialer:
                assert dialer.recv(1) == b""


def listen_as(cell, number, stem):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{stem}.crt", f"{stem}.key")
    listener = socket.create_server(host_and_port(cell.addresses[number]))
    listener.settimeout(PATIENCE_S)
    return context.wrap_socket(listener, server_side=True)


def test_a_replica_cannot_act_as_a_client(make_cell):
    cell = make_cell(start=False, replicas=3)
    cell.start(1)
    wait_until(lambda: "listening on" in cell.log(1))
    context = tls_context(cell, cell.replica_folder(2) / "replica")
    answers = answers_to(Connection(cell.addresses[1], context), [0, 1, "hello", [1]])
    assert [answer for answer in answers if answer[0] == 1] == []


def test_a_removed_member_is_turned_away_and_learns_nothing(make_cell):
    cell = make_cell(replicas=4)
    holder = start_holder(cell, "/lock")
    removed = cell.followers()[0]
    cell.kill(removed)
    cell.pawl("cell", "remove", removed)
    cell.pawl("set", "/later", SECRET)
    epoch = cell.status()["epoch"]

    context = tls_context(cell, cell.replica_folder(removed) / "replica")
    with Connection(cell.addresses[cell.master()], context) as spy:
        header = [1, 1 << 60 | removed, 0]
        spy.send([2, "px.fetch", [header, 1, True]], [2, "px.refuse", [header, 0, True]])
        cell.pawl("set", "/later", SECRET)
        assert SECRET.decode() not in repr(spy.read_to_the_end())

    cell.start(removed)
    assert cell.replicas[removed].finish() == 2
    assert "removed" in cell.log(removed)
    stored = [file for file in cell.replica_folder(removed).rglob("*") if file.is_file()]
    assert not any(SECRET in file.read_bytes() for file in stored)
    assert cell.status()["epoch"] == epoch and len(cell.running()) == 3
    cell.pawl("check", holder.sequencer)
