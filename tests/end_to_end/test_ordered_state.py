"""Pipelines, transactions, history, watches and the cache, on real processes and under faults."""

import json
import os
import signal
import subprocess

import pytest

from harness import program, wait_until
from harness.locks import start_holder
from harness.recipes import (
    fail_over,
    read_folder,
    resume,
    session_of,
    transact,
    write_folder,
)

MIB = 1 << 20


def full_size(*values):
    return pytest.param(*values, marks=pytest.mark.long)


@pytest.mark.parametrize("rounds", [3, full_size(12)])
def test_a_ready_marker_guards_5000_pipelined_writes_as_masters_die(cell, rounds):
    reader = cell.spawn(program("ready_marker"), "read", rounds, 5000)
    expected = reader.wait_for_lines(1)
    for number in range(1, rounds + 1):
        master = cell.master()
        cell.run(program("ready_marker"), "write", number, 5000, cell.replicas[master].pid)
        assert cell.replicas[master].finish() == -signal.SIGKILL
        cell.start(master)
        expected += [f"warned {number - 1}"] * (number > 1) + [f"whole {number}"]
        assert reader.wait_for_lines(len(expected)) == expected
    assert reader.finish() == 0


@pytest.mark.long
def test_a_ready_marker_guards_5000_pipelined_writes_in_a_calm_cell(cell):
    """With -s this shows how long each round takes."""
    for number in range(1, 6):
        print(cell.run(program("ready_marker"), "write", number, 5000).stdout, end="")
    assert cell.pawl("get", "/configuration/4999").stdout == "5"


@pytest.mark.parametrize("rounds, transfers", [(1, 50), full_size(4, 200)])
def test_transfers_keep_their_total_and_a_replayed_copy_matches(make_cell, rounds, transfers):
    cell = make_cell(proxied=True)
    cell.pawl("mkdir", "/bank")
    opened = transact(cell, [{"op": "set", "path": f"/bank/{n}", "value": "100"} for n in range(8)])
    auditor = cell.spawn(program("bank"), "audit", opened)
    tellers = [cell.spawn(program("bank"), "transfer", seed) for seed in range(3)]

    def await_progress():
        goal = int(auditor.wait_for_lines()[-1]) + transfers
        wait_until(lambda: auditor.poll() is not None or int(auditor.lines()[-1]) >= goal)
        assert auditor.poll() is None

    for _ in range(rounds):
        await_progress()
        fail_over(cell)
        await_progress()
        master = cell.master()
        cell.pause(master)
        await_progress()
        cell.resume(master)
        cell.isolate(cell.master())
        await_progress()
        cell.heal()
        cell.restart(*cell.running())
    await_progress()
    cell.pawl("create", "/bank/closed")
    assert [each.finish() for each in [auditor, *tellers]] == [0] * 4
    assert int(auditor.lines()[-1]) == 1 + sum(int(teller.output()) for teller in tellers)


def start_cached_reader(cell, path, lease_ms):
    return cell.spawn(program("cached_reader"), path, lease_ms, stdin=subprocess.PIPE, bufsize=0)


def read_through(reader, count=1, timeout_ms=0):
    """The outcome of its last read, and the bytes that it sent."""

    def reads():
        return [line.split()[1:] for line in reader.lines() if line.startswith("read")]

    before = len(reads())
    reader.stdin.write(f"{count} {timeout_ms}\n".encode())
    ((outcome, sent),) = wait_until(lambda: reads()[before:])
    return outcome, int(sent)


def test_a_cached_read_sends_nothing_and_is_never_stale(shared_cell, path):
    shared_cell.pawl("set", path, "old")
    reader = start_cached_reader(shared_cell, path, 12_000)
    outcome, sent = read_through(reader)
    assert outcome == "old" and sent > 0
    # A renewal may fall within one run of reads, but not within each.
    assert ("old", 0) in [read_through(reader, 10_000) for _ in range(3)]
    shared_cell.pawl("set", path, "new")
    assert read_through(reader)[0] == "new"


def test_a_dead_cacher_delays_only_its_own_paths_and_only_for_its_lease(shared_cell, path):
    for name in ("cached", "other"):
        shared_cell.pawl("set", "-p", f"{path}/{name}", "old")
    reader = start_cached_reader(shared_cell, f"{path}/cached", 5000)
    read_through(reader)
    reader.send_signal(signal.SIGSTOP)
    writer = shared_cell.spawn_pawl("set", f"{path}/cached", "new", "--timeout", "30s")
    wait_until(lambda: session_of(shared_cell, writer))
    shared_cell.pawl("set", f"{path}/other", "new")
    assert shared_cell.pawl("get", f"{path}/cached").stdout == "old"
    assert writer.poll() is None
    wait_until(lambda: not session_of(shared_cell, reader))
    assert writer.finish() == 0
    resume(reader)
    assert read_through(reader)[0] == "session_expired"


def test_a_stalled_subscriber_serves_nothing_stale_and_catches_up(make_cell, tmp_path):
    cell = make_cell(replicas=1, proxied=True)
    cell.pawl("publish", "/c", write_folder(tmp_path / "old", {"a": b"old"}))
    follower = cell.spawn_pawl("fetch", "/c", tmp_path / "live", "--follow", "--lease", "2s")
    follower.wait_for_lines(1)
    reader = start_cached_reader(cell, "/c/current", 2000)
    assert read_through(reader, 2)[0] == cell.pawl("get", "/c/current").stdout
    cell.cut_off(reader)
    cell.cut_off(follower)
    cell.pawl("publish", "/c", write_folder(tmp_path / "new", {"a": b"new"}))
    assert read_through(reader, timeout_ms=100)[0] == "not_sent"
    assert "jeopardy" in reader.lines()
    assert read_folder(tmp_path / "live") == {"a": b"old"}
    cell.heal()
    assert read_through(reader)[0] in ("session_expired", cell.pawl("get", "/c/current").stdout)
    follower.wait_for_lines(2)
    assert read_folder(tmp_path / "live") == {"a": b"new"}


@pytest.mark.parametrize("trims", [False, True])
def test_a_stalled_watcher_gets_the_deletion_or_is_told_that_it_fell_behind(make_cell, trims):
    cell = make_cell(replicas=3, settings={"history_size": "1MiB"})
    cell.pawl("create", "-p", "/d/child")
    watcher = cell.spawn_pawl("watch", "/d", "--recursive", "--initial", "--json")
    watcher.wait_for_lines(2)
    watcher.send_signal(signal.SIGSTOP)
    # Otherwise the deletion would just wait in its socket.
    fail_over(cell)
    cell.pawl("rm", "/d/child")
    for _ in range(4 if trims else 0):
        cell.pawl("set", "/filler", "-", input=bytes(MIB))
    fail_over(cell)
    resume(watcher)
    if trims:
        assert watcher.finish() == 76 and "oldest" in watcher.errors()
    else:
        event = json.loads(watcher.wait_for_lines(3)[2])
        assert (event["type"], event["path"]) == ("deleted", "/d/child")


def peak_bytes(process):
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


@pytest.mark.parametrize("count, writes", [(8, 8000), full_size(50, 100_000)])
def test_watchers_that_stop_reading_cost_bounded_memory(make_cell, count, writes):
    """With -s this shows the writer's time without them and with them."""
    cell = make_cell(replicas=1, settings={"history_size": "4MiB"})
    flood = [program("idle_watchers"), "write", writes]
    print(cell.run(*flood, timeout=600).stdout, end="")
    # Otherwise ASan would keep what the watchers free, and that would count as theirs.
    env = {"ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:quarantine_size_mb=1"}
    renewing, stopped = groups = [
        cell.spawn(program("idle_watchers"), "watch", count, stdin=subprocess.PIPE, env=env)
        for _ in range(2)
    ]
    for group in groups:
        group.wait_for_lines(1)
    stopped.send_signal(signal.SIGSTOP)
    before = {each: peak_bytes(each) for each in (renewing, cell.replicas[1])}
    print(cell.run(*flood, timeout=600).stdout, end="")
    # A queue for each watcher would take 2,000 bytes a write. The store's own buffers vary.
    assert peak_bytes(renewing) - before[renewing] < count * 4 * MIB
    assert peak_bytes(cell.replicas[1]) - before[cell.replicas[1]] < (64 + count * 2) * MIB

    resume(stopped)
    for group, endings in [(renewing, set()), (stopped, {"session_expired"})]:
        group.stdin.close()
        assert group.finish() == 0 and len(group.lines()) == 1 + count
        for line in group.lines()[1:]:
            assert line == f"ok {writes}" or line.split()[0] in {"history_gone", *endings}


@pytest.mark.parametrize("count, lease", [(20_000, "3s"), full_size(300_000, "1s")])
def test_a_huge_directory_is_listed_watched_and_removed_while_leases_hold(make_cell, count, lease):
    cell = make_cell(replicas=3, settings={"history_size": "256MiB"})
    cell.pawl("mkdir", "/huge")
    cell.pawl("quota", "set", "admin", "--nodes", 2 * count)
    paths = [f"/huge/{n:07}" for n in range(count)]
    for start in range(0, count, 5000):
        transact(cell, [{"op": "create", "path": each} for each in paths[start:][:5000]])
    holder = start_holder(cell, "/lock", "--lease", lease)

    assert cell.pawl("ls", "/huge").stdout.split() == [each[6:] for each in paths]
    watcher = cell.spawn_pawl("watch", "/huge", "--recursive", "--initial")
    watcher.wait_for_lines(count + 1)
    cell.pawl("rm", "-r", "/huge", timeout=600)
    events = [line.split()[1:3] for line in watcher.wait_for_lines(2 * count + 2)]
    for kind in ("created", "deleted"):
        assert sorted(path for each, path in events if each == kind) == ["/huge", *paths]
    assert holder.poll() is None
    cell.pawl("check", holder.sequencer)
