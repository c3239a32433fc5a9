"""Backups of a cell that is in use, and what comes of restoring them."""

import concurrent.futures
import itertools
import os
import threading
import time

from harness import PAWL, wait_until
from harness.locks import start_holder
from harness.monitoring import metrics, start_monitored
from harness.principals import config_of, issue
from harness.raw import CREATE, DO_SET, RECURSIVE, WITH_CONTENTS, Connection, Session, tls_context

FILES = 40


def connect(cell):
    context = tls_context(cell, cell.folder / "client")
    return Connection(cell.addresses[cell.master()], context).hello()


def churn(cell, revisions, stop):
    """Rewrites files from all over the tree in each transaction, and notes its revision."""
    with connect(cell) as connection:
        session = Session(connection)
        for count in itertools.takewhile(lambda _: not stop.is_set(), range(1000)):
            paths = [f"/data/{number}-count" for number in range(count % 3, FILES, 3)]
            writes = [[DO_SET, path, CREATE, 0, b"%d" % count] for path in paths]
            revisions.append(session.call("transact", [], writes)[0])


def everything_under(cell, path, revision=0):
    """Each node's path, stat and contents."""
    with connect(cell) as connection:
        session = Session(connection)
        nodes, more, after = [], True, ""
        while more:
            page = session.call("list", 0, path, RECURSIVE | WITH_CONTENTS, revision, after)
            revision, found, more, after = page[:4]
            nodes += found
        return nodes


def restore(cell, backup, *options):
    cell.kill_all()
    old = cell.folder.rename(cell.folder.with_name("old"))
    cell.init("--restore", backup, "--ca", old / "ca", *options)
    cell.start_all()


def test_a_backup_under_load_restores_one_revision_and_larger_tokens(make_cell, tmp_path):
    cell = make_cell(replicas=3)
    cell.pawl("mkdir", "/data")
    with connect(cell) as connection:
        session = Session(connection)
        for number in range(FILES):
            session.call("create", f"/data/{number}-bulk", 0, 0, os.urandom(200_000))
    holder = start_holder(cell, "/lock")
    backup, revisions, stop = tmp_path / "backup", [], threading.Event()
    with concurrent.futures.ThreadPoolExecutor() as threads:
        writer = threads.submit(churn, cell, revisions, stop)
        try:
            wait_until(lambda: len(revisions) >= 5)
            acknowledged = revisions[-1]
            revision = cell.pawl_json("backup", backup)["revision"]
            wait_until(lambda: revisions[-1] > revision, "a write that the backup lacks")
        finally:
            stop.set()
        writer.result()
    assert revision >= acknowledged
    expected = everything_under(cell, "/data", revision)
    assert len(expected) == 2 * FILES and expected != everything_under(cell, "/data")
    token = ("--", "printenv", "PAWL_TOKEN")
    last_token = int(cell.pawl("lock", "/later", *token).stdout)

    restore(cell, backup, "--no-wait")
    assert everything_under(cell, "/data") == expected
    cell.pawl("check", holder.sequencer, status=1)
    for path in "/lock", "/later":
        assert int(cell.pawl("lock", path, "--try", *token).stdout) > last_token
    assert holder.finish() == 79
    assert cell.pawl_json("cell", "verify")["agree"]


def test_a_restored_cell_keeps_its_rules_and_lets_old_holders_run_out(make_cell, tmp_path):
    cell = make_cell(replicas=1)
    alice, bob = config_of(issue(cell, "alice")), config_of(issue(cell, "bob"))
    cell.pawl("acl", "grant", "alice", "/")
    cell.pawl("set", "/private", "x")
    cell.pawl("acl", "set", "/private", "--read", "admin")
    cell.pawl("quota", "set", "alice", "--bytes", 10)
    cell.pawl("cert", "revoke", "bob")
    cell.pawl("backup", tmp_path / "backup")

    restore(cell, tmp_path / "backup")
    cell.pawl("get", "/private", *alice, status=77)
    assert "quota" in cell.pawl("set", "/large", "x" * 10, *alice, status=1).stderr
    cell.pawl("ls", *bob, status=77)
    cell.pawl("lock", "/a", "--try", "--", "true", status=75)


def records_of(backup):
    """Its magic, then each record whole."""
    parts, start = [backup[:12]], 12
    while start < len(backup):
        sizes = (int.from_bytes(backup[at : at + 4], "big") for at in (start, start + 4))
        parts.append(backup[start : start + 16 + sum(sizes)])
        start += len(parts[-1])
    return parts


def damaged_copies(whole):
    parts = records_of(whole)
    yield from (whole + b"\0", whole + whole, whole.replace(b"\n", b"\r\n"))
    for index in 0, 1, len(parts) // 2, len(parts) - 1:
        before, part, after = b"".join(parts[:index]), parts[index], b"".join(parts[index + 1 :])
        yield from (before, before + part[:-1], before + after, before + part + part + after)
        for at in 0, 4, 8, len(part) - 1:
            yield before + part[:at] + bytes([part[at] ^ 0x40]) + part[at + 1 :] + after
    yield b"".join([*parts[:2], parts[3], parts[2], *parts[4:]])


def test_no_cut_or_altered_backup_is_restored_even_in_part(make_cell, processes, tmp_path):
    cell = make_cell(replicas=1)
    backup, parent = tmp_path / "backup", tmp_path / "parent"
    parent.mkdir()
    cell.pawl("backup", backup)
    whole = backup.read_bytes()
    line = (PAWL, "init", parent / "cell", "--replicas", "a:1,b:1,c:1", "--restore", backup)
    for damaged in damaged_copies(whole):
        backup.write_bytes(damaged)
        result = processes.run(*line, status=None)
        assert result.returncode in (1, 2) and str(backup) in result.stderr
        assert os.listdir(parent) == []
    backup.write_bytes(whole)
    processes.run(*line)


def test_a_backup_that_is_abandoned_frees_its_place(shared_cell, path, tmp_path):
    shared_cell.pawl("set", path, "-", input=os.urandom(1 << 20))
    for _ in range(5):
        with connect(shared_cell) as connection:
            assert connection.call("backup", 0)[2]
    shared_cell.pawl("backup", tmp_path / "backup")


def test_the_time_of_the_last_stored_backup_outlasts_masters_and_restarts(make_cell, tmp_path):
    cell = start_monitored(make_cell, replicas=3)

    def times(cell):
        name = "pawl_last_backup_timestamp_seconds"
        return {metrics(cell, number)[name] for number in cell.running()}

    (tmp_path / "notes").write_text("not a backup")
    cell.pawl("backup", tmp_path / "notes", status=2)
    with open("/dev/full", "wb") as full:
        cell.pawl("backup", "-", stdout=full, status=1)
    assert times(cell) == {0}

    began = int(time.time())
    cell.pawl("role", "grant", "keeper", "backup")
    piped = cell.pawl("backup", "-", *config_of(issue(cell, "keeper")), text=False).stdout
    assert "is whole" in cell.pawl("backup", "--check", "-", input=piped).stdout
    taken = max(times(cell))
    assert began <= taken <= time.time()
    cell.kill(cell.master())
    cell.master()
    wait_until(lambda: times(cell) == {taken})
    cell.kill_all()
    cell.start_all()
    wait_until(lambda: times(cell) == {taken})

    cell.pawl("backup", tmp_path / "backup")
    drill = start_monitored(make_cell, replicas=1, init_options=["--restore", tmp_path / "backup"])
    assert times(drill) == {0}
