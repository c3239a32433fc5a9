"""Who did what: writers, and `pawl audit`."""

import datetime
import json
import signal
import socket

from harness import wait_until
from harness.locks import start_holder
from harness.principals import Ordinary

SECRET = "hunter2"


def audit(client, *arguments):
    return [json.loads(line) for line in client.pawl("audit", *arguments).stdout.splitlines()]


def deeds(events):
    return [(event["principal"], event["type"], event["path"]) for event in events]


def test_stat_and_watch_name_the_writer(shared_cell, ada, path):
    file = f"{path}/file"
    first = shared_cell.pawl_json("stat", path)["cell_revision"] + 1
    ada.pawl("set", f"{file}/child", "", "--parents")
    assert shared_cell.pawl_json("stat", file)["writer"] == "ada"
    shared_cell.pawl("set", file, "x")
    assert ada.pawl_json("get", file)["writer"] == "admin"
    ada.pawl("rm", f"{file}/child")
    watcher = ada.spawn_pawl("watch", "-r", path, "--from", first, "--json")
    writers = [json.loads(line)["writer"] for line in watcher.wait_for_lines(4)]
    assert writers == ["ada", "ada", "admin", "ada"]


def test_the_trail_says_who_wrote_locked_and_changed_access_but_not_what(shared_cell, ada, path):
    file = f"{path}/password"
    ada.pawl("set", file, SECRET)
    token = int(ada.pawl("lock", file, "--", "printenv", "PAWL_TOKEN").stdout)
    holder = start_holder(ada, file, "--lease", "1s", "--lock-delay", "0s")
    holder.kill_tree()
    wait_until(lambda: audit(shared_cell, file)[-1]["type"] == "expired", "the expiry")
    shared_cell.pawl("acl", "grant", "bea", file, "--read-only")
    shared_cell.pawl("rm", file)

    events = audit(shared_cell, file)
    by_ada = [("ada", kind) for kind in ("created", "granted", "released", "granted", "expired")]
    assert deeds(events) == [
        (*did, file) for did in [*by_ada, ("admin", "acl"), ("admin", "deleted")]
    ]
    assert [event["token"] for event in events[1:5]] == [token] * 2 + [holder.token] * 2
    assert events[5]["read"] == "admin+ada+bea" and SECRET not in repr(events)
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(events[0]["time"])
    assert datetime.timedelta(0) <= age < datetime.timedelta(minutes=5)
    assert audit(ada, file, "--from", events[3]["revision"], "--json") == events[3:]
    assert audit(ada, file, "--from", 2**62) == []

    shared_cell.pawl("acl", "revoke", "ada", path)
    ada.pawl("audit", file, status=77)


def test_each_write_is_a_whole_line_so_a_killed_shipper_leaves_no_part_of_one(shared_cell, path):
    shared_cell.pawl("mkdir", "--parents", path + "/directory" * 40)
    reader, writer = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with reader:
        with writer:
            shared_cell.pawl("audit", f"{path}/directory", stdout=writer)
        writes = list(iter(lambda: reader.recv(65536), b""))
    assert [json.loads(each)["type"] for each in writes] == ["created"] * 40
    assert all(each.endswith(b"\n") for each in writes)


def test_a_follower_skips_and_repeats_nothing_through_a_snapshot_fail_overs_and_restarts(make_cell):
    cell = make_cell(
        replicas=3, settings=dict(log_keep="1KiB", log_retain="1KiB", log_replay="1KiB")
    )
    follower = cell.spawn_pawl("audit", "/f", "--follow")
    written = []

    def write():
        written.append(f"/f/{len(written)}")
        cell.pawl("set", written[-1], "x" * 4096, "--parents")

    late = cell.followers()[0]
    cell.kill(late)
    for _ in range(20):
        write()
    cell.start_all()
    assert "snapshot" in cell.log(late)
    cell.pawl("cell", "handover", late)
    write()
    assert [event["path"] for event in audit(cell, "/f", "--from", 0)] == ["/f", *written]
    cell.kill_all()
    cell.start_all()
    write()
    follower.wait_for_lines(len(written) + 1)
    follower.send_signal(signal.SIGTERM)
    assert [json.loads(line) for line in follower.lines()] == audit(cell, "/f")
    assert [event["path"] for event in audit(cell, "/f")] == ["/f", *written]


def test_a_reader_whose_events_are_gone_exits_76(make_cell):
    cell = make_cell(replicas=1, settings=dict(audit_size="1KiB"))
    shipper = Ordinary(cell, "shipper", "/unused")
    cell.pawl("role", "grant", "shipper", "audit")
    follower = shipper.spawn_pawl("audit", "--follow")
    follower.wait_for_lines()
    # One revision that is larger than the whole trail.
    cell.pawl("mkdir", "--parents", "/d" * 500)
    cell.pawl("set", "/last", "")
    assert follower.finish() == 76 and '"/d' not in follower.output()
    refusal = shipper.pawl("audit", "--from", 1, status=76)
    assert refusal.stdout == "" and "audit_size" in refusal.stderr
    assert deeds(audit(shipper)) == [("admin", "created", "/last")]
    assert "has nothing from before revision" in shipper.pawl("audit").stderr
