"""pawl-gateway import-zookeeper, from a real ZooKeeper server."""

import contextlib
import json
import os
import pty
import shutil
import socket
import struct
import threading
import zlib
from typing import NamedTuple

import pytest
from kazoo.exceptions import BadVersionError, NoAuthError
from kazoo.protocol.serialization import Create, Delete, Transaction
from kazoo.security import OPEN_ACL_UNSAFE, make_acl, make_digest_acl

from harness import wait_until
from harness.ensemble import PORT, SUPERUSER, Ensemble, connected
from harness.gateway import GATEWAY, Gateway
from harness.principals import config_of, issue
from harness.waiting import PATIENCE_S

ANN = make_digest_acl("ann", "secret", all=True)
READERS = make_acl("world", "anyone", read=True)
SYNC, CREATE_CONTAINER, CREATE_TTL = 9, 19, 21
DAY_MS = 86_400_000


@pytest.fixture(scope="module")
def ensemble(tmp_path_factory):
    with Ensemble(tmp_path_factory.mktemp("ensemble")) as made:
        made.start()
        yield made


@pytest.fixture
def source(ensemble):
    """The superuser's client. The ensemble is emptied after the test."""
    with connected(ensemble.address, SUPERUSER) as client:
        yield client
        paths = [path for path in walk(client) if path != "/"]
        in_batches(client, "delete", paths[::-1])
        client.set_acls("/", OPEN_ACL_UNSAFE)
        client.set("/", b"")


@pytest.fixture
def cell(make_cell):
    return make_cell(replicas=1)


@pytest.fixture
def as_superuser(tmp_path):
    file = tmp_path / "logins"
    file.write_bytes(f"\ufeff# Saved on Windows.\r\n\r\n  {SUPERUSER} \r\n".encode())
    return "--logins", file


def walk(client):
    """Every path outside /zookeeper, parents first."""
    paths, level = [], ["/"]
    while level:
        paths += level
        listings = [(path.rstrip("/"), client.get_children_async(path)) for path in level]
        level = [f"{path}/{name}" for path, names in listings for name in names.get()]
        level = [path for path in level if path != "/zookeeper"]
    return paths


def in_batches(client, operation, paths):
    for start in range(0, len(paths), 1000):
        transaction = client.transaction()
        for path in paths[start : start + 1000]:
            getattr(transaction, operation)(path)
        assert not any(isinstance(each, Exception) for each in transaction.commit())


class CreateLapsing(NamedTuple):
    """kazoo can make neither a container nor a TTL node."""

    path: str
    ttl_ms: int = 0
    deserialize = Create.deserialize

    @property
    def type(self):
        return CREATE_TTL if self.ttl_ms else CREATE_CONTAINER

    def serialize(self):
        request = Create(self.path, b"", OPEN_ACL_UNSAFE, 5 if self.ttl_ms else 4).serialize()
        return request + (struct.pack("!q", self.ttl_ms) if self.ttl_ms else b"")


class Multi:
    """A transaction whose results kazoo does not try to read."""

    type = Transaction.type

    def __init__(self, operations):
        self.serialize = Transaction(operations).serialize
        self.deserialize = lambda *_: []


def call(client, request):
    result = client.handler.async_result()
    client._call(request, result)
    result.get(timeout=PATIENCE_S)


def create_lapsing(client, path, ttl_ms=0):
    call(client, CreateLapsing(path, ttl_ms))


def run_import(cell, address, *options, status=0, **more):
    return cell.run(GATEWAY, "import-zookeeper", address, *options, status=status, **more)


def import_json(cell, address, *options, **more):
    return json.loads(run_import(cell, address, "--json", *options, **more).stdout)


def problems(result):
    return {
        each["problem"]: sorted(node["path"] for node in each["nodes"])
        for each in result["problems"]
    }


@contextlib.contextmanager
def relayed(ensemble, before_sync=None, action=None, words=None):
    """An address for the ensemble, which calls `action` before it passes that sync request on. An
    import sends one before it reads, one before it writes, and one after it has verified. The
    relay answers four-letter words itself, from `words`."""

    def pass_replies(server, client):
        with contextlib.suppress(OSError):
            while data := server.recv(1 << 16):
                client.sendall(data)

    def serve():
        client = listener.accept()[0]
        threading.Thread(target=answer_words, daemon=True).start()
        with client, socket.create_connection((ensemble.host, PORT)) as server:
            threading.Thread(target=pass_replies, args=(server, client), daemon=True).start()
            syncs = 0
            with contextlib.suppress(OSError), client.makefile("rb") as requests:
                while length := requests.read(4):
                    frame = requests.read(int.from_bytes(length, "big"))
                    is_sync = frame[4:8] == SYNC.to_bytes(4, "big")
                    syncs += is_sync
                    if is_sync and syncs == before_sync:
                        action()
                    server.sendall(length + frame)

    def answer_words():
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as asker:
                    asker.sendall((words or {}).get(asker.recv(4).decode(), "").encode())

    with socket.create_server((ensemble.host, 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield "%s:%d" % listener.getsockname()


def contents_of(client):
    """All that a client can see of the lasting nodes, but for zxids."""
    seen = {}
    for path in walk(client)[1:]:
        data, stat = client.get(path)
        if not stat.ephemeralOwner:
            created = (stat.cversion + stat.numChildren) // 2
            counters = stat.version, stat.aversion, stat.ctime, stat.mtime, created
            seen[path] = data, counters, client.get_acls(path)[0]
    return seen


def test_clients_go_on_through_the_gateway(cell, tmp_path, as_superuser):
    gateway = Gateway(cell)
    with contextlib.ExitStack() as stack:
        ensemble = stack.enter_context(Ensemble(tmp_path))
        ensemble.start()
        client = stack.enter_context(connected(ensemble.address, "ann:secret"))
        client.create("/app/null", None, makepath=True)
        client.create("/app/grüße 名", bytes(range(256)) * 4000)
        client.create("/app/config", b"one")
        client.set("/app/config", b"two")
        client.set_acls("/app/config", [READERS, ANN, make_acl("ip", "10.0.0.0/8", write=True)])
        client.create("/app/private", b"hidden", [ANN])
        client.create("/app/private/open", b"shown")
        items = [client.create("/queue/item-", sequence=True, makepath=True) for _ in range(5)]
        client.delete(items[0])
        client.delete(items[4])
        lock = client.Lock("/lock")
        for _ in range(3):
            with lock:
                pass
        client.create("/lock/held", ephemeral=True)
        client.set_acls("/", [READERS, ANN])
        before, old_session = contents_of(client), client.client_id[0]

        said = run_import(cell, ensemble.address, *as_superuser).stdout
        assert "1 ephemeral" in said and "/zookeeper" in said and "Containers: 0" in said
        old_zxid = client.last_zxid
        client.set_hosts(gateway.address)
        ensemble.stop()
        gateway.start()
        wait_until(lambda: (client.client_id or [old_session])[0] != old_session, "a new session")

        assert contents_of(client) == before
        assert client.get_acls("/")[0] == [READERS, ANN]
        assert client.get_children("/lock") == []
        assert client.create("/queue/item-", sequence=True) == "/queue/item-0000000005"
        with lock:
            assert lock.node.endswith("0000000004")
        with pytest.raises(BadVersionError):
            client.set("/app/config", b"three", version=0)
        assert client.set("/app/config", b"three", version=1).mzxid > old_zxid
        with connected(gateway.address) as stranger:
            assert stranger.get("/app/private/open")[0] == b"shown"
            for denied in (
                lambda: stranger.get("/app/private"),
                lambda: stranger.set("/app/config", b""),
                lambda: stranger.create("/new"),
            ):
                with pytest.raises(NoAuthError):
                    denied()
        assert cell.pawl("get", "/zk/app/config").stdout == "three"


def test_every_obstacle_is_named_before_anything_is_written(cell, ensemble, source):
    long_path = "/" + "x" * 1021
    source.create("/closed", acl=[ANN])
    source.create("/masked", acl=[READERS, ANN])
    source.create("/kerberos", acl=[READERS, make_acl("sasl", "ann", all=True)])
    source.create("/sha256", acl=[*OPEN_ACL_UNSAFE, make_acl("digest", f"a:{'A' * 43}=", all=True)])
    source.create("/large", bytes(2**20 + 1))
    source.create(long_path)
    cell.pawl("quota", "set", "admin", "--nodes", "5")

    result = import_json(cell, ensemble.address, status=1)
    assert problems(result) == {
        "unreadable": ["/closed"],
        "hidden_hash": ["/masked"],
        "acl_list": ["/kerberos", "/sha256"],
        "contents": ["/large"],
        "path": [long_path],
        "no_room": ["/"],
    }
    said = run_import(cell, ensemble.address, status=1).stderr
    assert all(each["remedy"] in said for each in result["problems"]) and "sasl" in said
    assert cell.pawl("ls", "/").stdout == "pawl\n"
    assert cell.status()["revision"] < 100


def test_a_dry_run_copies_nothing(cell, ensemble, source):
    source.create("/a")
    assert "Would copy 2 nodes" in run_import(cell, ensemble.address, "--dry-run").stdout
    assert cell.pawl("ls", "/").stdout == "pawl\n"


def test_only_an_administrator_may_import(cell, ensemble):
    cell.pawl("acl", "grant", "app", "/zk")
    refusal = run_import(cell, ensemble.address, *config_of(issue(cell, "app")), status=77)
    assert "app is no administrator" in refusal.stderr
    assert cell.pawl("ls", "/zk").stdout == ""


def test_a_root_that_a_grant_or_a_gateway_made_is_taken_over(cell, ensemble, source, as_superuser):
    source.set("/", b"top")
    source.set_acls("/", [ANN])
    source.create("/a", b"x")
    cell.pawl("acl", "grant", "app", "/zk")
    app = config_of(issue(cell, "app"))
    with connected(Gateway(cell, *app).start().address, "ann:secret") as client:
        run_import(cell, ensemble.address, *as_superuser)
        assert (client.get("/")[0], client.get("/a")[0]) == (b"top", b"x")
        assert client.get_acls("/")[0] == [ANN]
    cell.pawl("ls", "/zk", *app, status=77)


@pytest.mark.parametrize(
    "command, path",
    [
        (["set", "/zk/a/b", "newer"], "/a/b"),
        (["set", "/zk/a/b", "x"], "/a/b"),
        (["set", "/zk/a/c", "new"], "/a"),
        (["rm", "/zk/a/b"], "/a/b"),
        (["set", "/zk", "top"], "/"),
    ],
)
def test_a_second_import_undoes_nothing(cell, ensemble, source, command, path):
    source.create("/a/b", b"x", makepath=True)
    run_import(cell, ensemble.address)
    cell.pawl(*command)
    before = cell.pawl_json("tree", "/zk")["nodes"]
    assert problems(import_json(cell, ensemble.address, status=1)) == {"other_data": [path]}
    assert cell.pawl_json("tree", "/zk")["nodes"] == before


@pytest.mark.parametrize(
    "write, path",
    [
        (lambda client: client.set("/a", b""), "/a"),
        (lambda client: client.set_acls("/a", OPEN_ACL_UNSAFE), "/a"),
        (lambda client: client.delete("/a"), "/a"),
        (lambda client: client.delete(client.create("/a/", ephemeral=True, sequence=True)), "/a"),
    ],
    ids=["set", "set-acl", "delete", "sequence"],
)
def test_a_write_to_the_ensemble_fails_the_import(cell, ensemble, source, write, path):
    source.create("/a")
    with relayed(ensemble, 3, lambda: write(source)) as address:
        result = import_json(cell, address, "--all-permanent", status=1)
    assert problems(result) == {"written": [path]} and result["written"]


def test_a_session_that_ends_meanwhile_is_no_write(cell, ensemble, source):
    with connected(ensemble.address) as leaving:
        leaving.create("/members/one", ephemeral=True, makepath=True)
        with relayed(ensemble, 3, leaving.stop) as address:
            assert import_json(cell, address, "--all-permanent")["skipped_ephemerals"] == 1
    assert source.get_children("/members") == []


def test_an_interrupted_import_is_finished_by_the_next(cell, ensemble, source):
    source.create("/many", acl=[*OPEN_ACL_UNSAFE, ANN])
    in_batches(source, "create", [f"/many/{number}" for number in range(1000)])

    def leave_room_for_half():
        cell.pawl("quota", "set", "admin", "--nodes", "500")

    with relayed(ensemble, 2, leave_room_for_half) as address:
        assert "run it again" in run_import(cell, address, "--all-permanent", status=1).stderr
    assert 0 < len(cell.pawl("ls", "/zk/many").stdout.split()) < 500
    cell.pawl("quota", "set", "admin", "--nodes", "2000")
    for _ in range(2):
        assert import_json(cell, ensemble.address)["nodes"] == 1002
        stat = cell.pawl_json("stat", "/zk/many")
        assert stat["child_count"] == stat["children_created"] == 1000


def test_a_protected_node_has_its_list_from_its_first_revision(
    cell, ensemble, source, as_superuser
):
    source.create("/private", b"hidden", [ANN])
    run_import(cell, ensemble.address, *as_superuser)
    born = cell.pawl_json("stat", "/zk/private")["instance"]
    assert cell.pawl_json("stat", "/zk/private", "--at", born)["has_acl_list"]


def test_the_servers_files_give_containers_and_ttl_nodes_their_lifetimes(
    cell, ensemble, source, tmp_path
):
    def snapshots():
        return set(ensemble.data.glob("version-2/snapshot.*"))

    stale = shutil.copytree(ensemble.data, tmp_path / "stale")
    for where in "/snapshot", "/log":
        source.create(where)
        create_lapsing(source, f"{where}/container")
        create_lapsing(source, f"{where}/ttl", DAY_MS)
        old = snapshots()
        while where == "/snapshot" and len(snapshots() - old) < 2:
            for result in [source.set_async(where, b"") for _ in range(100)]:
                result.get()
    permanent = Create("/multi", b"", OPEN_ACL_UNSAFE, 0)
    call(source, Multi([permanent, Delete("/multi", -1), CreateLapsing("/multi")]))
    create_lapsing(source, "/emptied")
    source.create("/emptied/held", ephemeral=True)
    create_lapsing(source, "/overdue", 1)
    create_lapsing(source, "/kept", 1)
    source.create("/kept/child")

    refused = import_json(cell, ensemble.address, "--data-dir", stale, status=1)
    assert "/multi" in problems(refused)["not_in_data_dir"]
    result = import_json(cell, ensemble.address, "--data-dir", ensemble.data)
    assert (result["containers"], result["ttl_nodes"]) == (4, 4)
    for where in "/zk/snapshot", "/zk/log":
        assert cell.pawl_json("stat", f"{where}/container")["lifetime"] == "container"
        assert cell.pawl_json("stat", f"{where}/ttl")["ttl_ms"] == DAY_MS
    lasting = ["kept", "log", "multi", "snapshot", "zookeeper"]
    wait_until(lambda: cell.pawl("ls", "/zk").stdout.split() == lasting)


def test_lifetimes_are_found_without_a_flag_or_else_nothing_is_copied(cell, ensemble, source):
    create_lapsing(source, "/container")
    create_lapsing(source, "/ttl", DAY_MS)

    def from_afar(root, *options, status=0, **words):
        with relayed(ensemble, words=words) as address:
            return import_json(cell, address, "--root", root, *options, status=status)

    refused = from_afar("/no", status=1, srvr="Zookeeper version: 3.10.0\n")
    assert problems(refused) == {"unknown_lifetimes": ["/"]}
    assert cell.pawl("ls", "/").stdout == "pawl\n"

    run_import(cell, ensemble.address, "--root", "/near")
    folder = ensemble.data / "version-2"
    from_afar("/asked", conf=f"clientPort=1\ndataDir={folder}\ndataLogDir={folder}\n")
    for root in "/near", "/asked":
        assert cell.pawl_json("stat", f"{root}/container")["lifetime"] == "container"
        assert cell.pawl_json("stat", f"{root}/ttl")["ttl_ms"] == DAY_MS
    from_afar("/told", "--all-permanent")
    assert cell.pawl_json("stat", "/told/ttl")["lifetime"] == "permanent"
    assert from_afar("/old", "--dry-run", srvr="Zookeeper version: 3.4.14\n")["ok"]


def test_another_servers_files_are_not_believed(cell, ensemble, source, tmp_path):
    """A server on another host names a folder that exists on this one too."""
    create_lapsing(source, "/twin", DAY_MS)
    czxid, ctime = source.exists("/twin").czxid, source.exists("/twin").ctime

    def dry_run(status, twins_ctime=None):
        snapshot = struct.pack("!4siqii", b"ZKSN", 2, -1, 0, 0)
        if twins_ctime:
            stat = czxid, czxid, twins_ctime, twins_ctime, 0, 0, 0, 0, czxid
            snapshot += struct.pack("!i5siq4q3i2q", 5, b"/twin", 0, -1, *stat)
        snapshot += struct.pack("!is", 1, b"/")
        (tmp_path / "snapshot.0").write_bytes(snapshot + struct.pack("!q", zlib.adler32(snapshot)))
        words = {"conf": f"\ndataDir={tmp_path}\ndataLogDir={tmp_path}\n"}
        with relayed(ensemble, words=words) as address:
            return problems(import_json(cell, address, "--dry-run", status=status))

    assert dry_run(0, ctime) == {}
    assert dry_run(1, ctime - 1) == dry_run(1) == {"not_in_data_dir": ["/twin"]}


def test_a_wrong_password_is_called_that(cell, ensemble, source, tmp_path):
    source.create("/closed", acl=[ANN])
    source.create("/masked", acl=[READERS, ANN])
    (tmp_path / "logins").write_text("ann:hunter2\n")
    said = run_import(cell, ensemble.address, "--logins", tmp_path / "logins", status=1).stderr
    assert "/closed: no login opens it; look for a wrong password" in said
    assert "/masked: ann may administer it, but not with that password" in said
    assert "hunter2" not in said


def test_progress_is_shown_only_on_a_terminal(cell, ensemble):
    near, far = pty.openpty()
    with open(near, "rb", buffering=0) as screen:
        run_import(cell, ensemble.address, stderr=far)
        os.close(far)
        assert b"Reading the ensemble" in screen.read(4096)
    assert run_import(cell, ensemble.address).stderr == ""


def test_bad_input_is_named_and_no_password_is_shown(cell, ensemble, tmp_path):
    (tmp_path / "logins").write_text("ann:secret\nhunter2\n")
    for arguments, status, words in [
        (["a:2181,b:2181"], 2, "name one server"),
        (["localhost"], 2, "such as localhost:2181"),
        ([ensemble.address, "--root", "/pawl/zk"], 2, "apart from /pawl"),
        ([ensemble.address, "--logins", tmp_path / "logins"], 2, "line 2"),
        ([ensemble.address, "--data-dir", tmp_path], 2, "no whole, uncompressed snapshot"),
        ([cell.new_address()], 69, "cannot reach the ensemble"),
        ([cell.addresses[1]], 69, "plain-text client port"),
    ]:
        said = run_import(cell, *arguments, status=status).stderr
        assert words in said and "hunter2" not in said


@pytest.mark.long
def test_a_wide_directory_is_imported_across_a_kill_and_a_fail_over(make_cell, ensemble, source):
    cell = make_cell(replicas=3)
    source.create("/wide")
    in_batches(source, "create", [f"/wide/{number:021}" for number in range(200_000)])

    def start_and_await(condition):
        process = cell.spawn(GATEWAY, "import-zookeeper", ensemble.address, "--timeout", "60s")
        wait_until(lambda: process.poll() is not None or condition(), timeout=300)
        return process

    def stat():
        return json.loads(cell.pawl("stat", "/zk/wide", "--json", status=None).stdout or "{}")

    start_and_await(lambda: stat().get("child_count")).kill_tree()
    process = start_and_await(lambda: stat()["child_count"] == 200_000)
    cell.kill(cell.master())
    assert process.finish(300) == 0
    assert "Copied and verified 200002 nodes" in process.output()
    assert "children of /wide are over 4 MiB" in process.errors()
