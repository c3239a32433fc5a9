"""A queue's pool of workers, as docs/use/queues.md has it, and `pawl queue ls`."""

import gzip
import os
import re
import signal
import socket
import subprocess

from harness import ROOT, program, wait_until
from harness.locks import claims
from harness.principals import Ordinary
from harness.recipes import fail_over, session_of

MANUAL = (ROOT / "docs" / "use" / "queues.md").read_text()
TOUR, WORKER, PRODUCER = re.findall(r"(?s)```sh\n(.*?)```", MANUAL)


def listed(cell, queue):
    return cell.pawl_json("queue", "ls", queue)["items"]


def attempts(cell, queue):
    return [(item["value"], item["attempts"]) for item in listed(cell, queue)]


def test_the_manuals_first_example_prints_what_it_says(make_cell):
    printed = make_cell(replicas=1).run("bash", "-ec", TOUR).stdout
    assert printed.split() == " ".join(re.findall(r"# prints (.*)", TOUR)).split()


def test_the_manuals_pool_compresses_every_file_as_a_host_and_the_master_die(make_cell, tmp_path):
    cell = make_cell(replicas=3)
    worker = WORKER.replace("--lease 10s", "--lease 3s").replace("sleep 1", ":")
    slow = tmp_path / "slow"
    os.mkfifo(slow)
    doomed = cell.spawn("sh", "-c", worker)
    cell.pawl("queue", "put", "/jobs/gzip", slow)
    wait_until(lambda: listed(cell, "/jobs/gzip")[0]["claim"])
    for _ in range(3):
        cell.spawn("sh", "-c", worker)
    wait_until(lambda: len(claims(cell, "/jobs/gzip/takers")) == 3)
    doomed.kill_tree()
    fail_over(cell)

    logs = {tmp_path / f"day {number}.log": os.urandom(1000) for number in range(8)}
    for log, contents in logs.items():
        log.write_bytes(contents)
    cell.run("sh", "-ec", PRODUCER, cwd=tmp_path)
    cell.pawl("queue", "put", "/jobs/gzip", tmp_path / "absent")
    wait_until(lambda: attempts(cell, "/jobs/gzip") == [(str(slow), 2)])
    logs[slow] = b"at last"
    slow.write_bytes(logs[slow])
    wait_until(lambda: not listed(cell, "/jobs/gzip"))
    assert {log: gzip.open(f"{log}.gz").read() for log in logs} == logs
    assert attempts(cell, "/jobs/gzip-failed") == [(str(tmp_path / "absent"), 0)]


def test_ls_shows_the_items_and_who_has_claimed_which(shared_cell, path):
    assert "no queue at" in shared_cell.pawl("queue", "ls", path, status=1).stderr
    values = ["first", "a\tb\n\x1b[2J", "x" + "é" * 100]
    for value in values:
        shared_cell.pawl("queue", "put", path, value)
    shared_cell.pawl("set", f"{path}/items/note", "not an item")
    worker = shared_cell.spawn_pawl("queue", "take", path, "--", "sh", "-c", "echo; exec sleep 600")
    worker.wait_for_lines()
    session = session_of(shared_cell, worker)

    assert attempts(shared_cell, path) == list(zip(values, [1, 0, 0]))
    claim, *free = [item["claim"] for item in listed(shared_cell, path)]
    assert free == [None, None] and claim.pop("age_ms") >= 0
    host = socket.gethostname()
    assert claim == {"session": session, "principal": "admin", "host": host, "pid": worker.pid}
    _, claimed, odd, long = shared_cell.pawl("queue", "ls", path).stdout.splitlines()
    assert claimed.split()[2:6] == ["1", str(session), host, str(worker.pid)]
    assert odd.isprintable() and long.endswith(" x" + "é" * 29 + "...")

    other = Ordinary(shared_cell, "lister", path)
    assert set(listed(other, path)[0]["claim"]) == {"session", "age_ms"}
    assert other.pawl("queue", "ls", path).stdout.splitlines()[1].split()[4:6] == ["?", "?"]


def test_a_taker_gets_past_an_item_that_is_hidden_from_it(shared_cell, path):
    taker = Ordinary(shared_cell, "taker", path)
    for value in "secret", "open":
        shared_cell.pawl("queue", "put", path, value)
    shared_cell.pawl("acl", "set", listed(shared_cell, path)[0]["path"], "--read", "admin")
    assert attempts(taker, path) == [("open", 0)]
    assert taker.pawl("queue", "take", path).stdout == "open"
    taker.pawl("queue", "take", path, "--try", status=75)


def test_a_taker_that_waits_behind_a_hidden_item_holds_up_no_other_principal(shared_cell, path):
    """Two principals share a dead-letter queue, in which each may read only its own items."""
    dead = f"{path}/dead"
    owners = {name: Ordinary(shared_cell, name, f"{path}/{name}") for name in ("ann", "bob")}
    for name in owners:
        shared_cell.pawl("acl", "grant", name, dead)

    def fail_an_item_of(name):
        shared_cell.pawl("queue", "put", f"{path}/{name}", name)
        options = "--attempts", "1", "--dead", dead
        shared_cell.pawl("queue", "take", f"{path}/{name}", *options, "--", "false", status=1)

    def start_taker(principal):
        taker = principal.spawn_pawl("queue", "take", dead)
        wait_until(lambda: taker.pid in [claim["pid"] for claim in claims(shared_cell, dead)])
        return taker

    fail_an_item_of("admin")
    anns, anns_second, bobs = (start_taker(owners[name]) for name in ("ann", "ann", "bob"))
    assert len(claims(shared_cell, dead, "waiting")) == 1
    fail_an_item_of("bob")
    assert (bobs.finish(), bobs.output()) == (0, "bob")

    assert shared_cell.pawl("queue", "take", dead).stdout == "admin"
    admins = start_taker(shared_cell)
    fail_an_item_of("admin")
    assert (admins.finish(), admins.output()) == (0, "admin")
    for taker in anns, anns_second:
        fail_an_item_of("ann")
        assert (taker.finish(), taker.output()) == (0, "ann")


def test_a_frozen_idle_worker_neither_stops_the_others_nor_uses_an_attempt(shared_cell, path):
    takers = []
    for _ in range(2):
        takers.append(shared_cell.spawn_pawl("queue", "take", path, "--lease", "60s"))
        wait_until(lambda: len(claims(shared_cell, f"{path}/takers")) == len(takers))
    takers[0].send_signal(signal.SIGSTOP)
    for value in "ab":
        shared_cell.pawl("queue", "put", path, value)
    assert (takers[1].finish(), takers[1].output()) == (0, "a")
    assert attempts(shared_cell, path) == [("b", 0)]
    takers[0].send_signal(signal.SIGCONT)
    assert (takers[0].finish(), takers[0].output()) == (0, "b")


def test_a_claim_that_is_made_after_its_taker_gave_up_is_released(make_cell):
    cell = make_cell(replicas=1)
    taker = cell.spawn(program("conveyor"), "late", stdin=subprocess.PIPE, bufsize=0)
    taker.wait_for_lines()
    cell.pawl("queue", "put", "/queue", "a")
    cell.pause(1)
    taker.stdin.write(b"\n")
    assert taker.wait_for_lines(2) == ["timed_out", "not_sent"]
    cell.resume(1)
    wait_until(lambda: attempts(cell, "/queue") == [("a", 1)])
    assert cell.pawl("queue", "take", "/queue").stdout == "a"
    assert session_of(cell, taker)


def test_a_hundred_takers_wait_and_work_on_one_session(make_cell):
    cell = make_cell(replicas=1)
    cell.run(program("conveyor"), "steps")
    assert attempts(cell, "/queue") == [("1", 1), ("3", 0)]
    assert attempts(cell, "/moved") == [("2", 0)]


def test_one_request_finishes_an_item_and_claims_the_next(make_cell):
    cell = make_cell(replicas=1)
    cell.run(program("conveyor"), "put", "item", 3, 0)
    assert cell.run(program("conveyor"), "drain").stdout.split() == ["item0", "item1", "item2"]
    assert attempts(cell, "/queue") == []
