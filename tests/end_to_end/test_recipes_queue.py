"""`pawl queue`, and the library's queues under load."""

import json
import os
import signal
import subprocess

import pytest

from harness import program, wait_until
from harness.locks import claims, start_holder
from harness.recipes import names, pause_past_lease, resume, session_of, watch_count

ECHO_AND_STAY = ["sh", "-c", "cat; echo; exec sleep 600"]


def put(cell, queue, *values):
    for value in values:
        cell.pawl("queue", "put", queue, value)


def start_in_line(cell, turnstile, *arguments):
    process = cell.spawn_pawl("queue", *arguments)
    wait_until(lambda: process.pid in [claim["pid"] for claim in claims(cell, turnstile)])
    return process


def test_items_come_out_in_order_and_exactly(shared_cell, path):
    values = [b"first", b"", b"\0\xff\n", b"x" * (1 << 20)]
    for value in values:
        shared_cell.pawl("queue", "put", path, "-", input=value)
    assert [shared_cell.pawl("queue", "take", path, text=False).stdout for _ in values] == values
    shared_cell.pawl("queue", "take", path, "--try", status=75)
    shared_cell.pawl("queue", "take", path, "--wait", "1s", status=75)


def test_the_longest_path_that_put_accepts_can_be_taken(shared_cell, path):
    longest, dead = f"{path}/".ljust(991, "q"), f"{path}/".ljust(991, "d")
    assert "991" in shared_cell.pawl("queue", "put", longest + "q", "a", status=2).stderr
    put(shared_cell, longest, "a")
    take = ["queue", "take", longest, "--attempts", 1, "--dead"]
    assert "991" in shared_cell.pawl(*take, dead + "d", "--", "false", status=2).stderr
    assert shared_cell.pawl(*take, dead, "--", "sh", "-c", "cat; false", status=1).stdout == "a"
    assert shared_cell.pawl("queue", "take", dead, "--try").stdout == "a"


@pytest.mark.parametrize("quota", ["nodes", "bytes"])
def test_a_queue_that_has_filled_its_quota_can_be_emptied(make_cell, quota):
    cell = make_cell(replicas=1)
    put(cell, "/q", "a", "b")
    (account,) = cell.pawl_json("quota", "get", "admin")["quotas"]
    cell.pawl("quota", "set", "admin", f"--{quota}", account["used"][quota])
    assert "quota" in cell.pawl("queue", "put", "/q", "c", status=1).stderr
    assert cell.pawl("queue", "take", "/q", "--", "cat").stdout == "a"
    assert cell.pawl("queue", "take", "/q", "--try").stdout == "b"


def test_a_stray_file_does_not_block_a_queue(shared_cell, path):
    shared_cell.pawl("set", "-p", f"{path}/items/.note", "not an item")
    put(shared_cell, path, "a")
    assert shared_cell.pawl("queue", "take", path, "--try").stdout == "a"


def test_an_item_stays_unless_it_was_dealt_with(shared_cell, path):
    put(shared_cell, path, "a", "b")
    shared_cell.pawl("queue", "take", path, "--", "sh", "-c", "exit 3", status=3)
    shared_cell.pawl("queue", "take", path, "--", "no-such-command", status=127)
    with open("/dev/full", "w") as full:
        shared_cell.pawl("queue", "take", path, stdout=full, status=1)
    done = shared_cell.pawl("queue", "take", path, "--", "sh", "-c", 'cat; echo "$PAWL_ATTEMPT"')
    assert done.stdout == "a3\n"
    assert shared_cell.pawl_json("queue", "take", path)["value"] == "b"


def test_a_command_that_cannot_start_uses_up_no_attempt(shared_cell, path, tmp_path):
    queue, script = f"{path}/q", tmp_path / "script"
    script.write_text("#!/no/such/shell\n")
    script.chmod(0o755)
    put(shared_cell, queue, "a", "b")
    item = f"{queue}/items/{names(shared_cell, f'{queue}/items')[0]}"
    shared_cell.pawl("acl", "set", "-r", queue, "--read", "everyone")
    shared_cell.pawl("acl", "set", item, "--read", "admin")
    take = ["queue", "take", queue, "--attempts", 2, "--dead", f"{path}/dead", "--"]
    for attempt in 1, 2:
        for command, status in ("./nosuch", 127), (script, 127), (tmp_path, 126):
            shared_cell.pawl(*take, command, status=status)
        assert shared_cell.pawl_json("acl", "get", item)["read"] == "admin"
        failed = shared_cell.pawl(*take, "sh", "-c", "cat; echo $PAWL_ATTEMPT; false", status=1)
        assert failed.stdout == f"a{attempt}\n"
    assert shared_cell.pawl("queue", "take", f"{path}/dead", "--try").stdout == "a"


def test_a_try_says_whether_the_queue_is_missing_or_empty(shared_cell, path):
    assert "no queue at" in shared_cell.pawl("queue", "take", path, "--try", status=75).stderr
    put(shared_cell, path, "a")
    shared_cell.pawl("queue", "take", path)
    assert "is empty" in shared_cell.pawl("queue", "take", path, "--try", status=75).stderr


def test_workers_run_side_by_side_and_a_dead_ones_item_comes_back(shared_cell, path):
    put(shared_cell, path, "a", "b")
    worker = shared_cell.spawn_pawl("queue", "take", path, "--lease", "3s", "--", *ECHO_AND_STAY)
    assert worker.wait_for_lines() == ["a"]
    assert shared_cell.pawl("queue", "take", path).stdout == "b"
    waiter = shared_cell.spawn_pawl("queue", "take", path)
    worker.kill()
    assert (waiter.finish(), waiter.output()) == (0, "a")


def test_a_paused_workers_completion_is_refused(shared_cell, path):
    put(shared_cell, path, "a")
    until_told = ["sh", "-c", f"echo started; pawl wait {path}-go; echo ended"]
    options = ["--lease", "2s", "--on-doubt", "continue"]
    slow = shared_cell.spawn_pawl("queue", "take", path, *options, "--", *until_told)
    slow.wait_for_lines()
    pause_past_lease(shared_cell, slow)
    other = shared_cell.spawn_pawl("queue", "take", path, "--", *ECHO_AND_STAY)
    assert other.wait_for_lines() == ["a"]
    shared_cell.pawl("create", f"{path}-go")
    slow.wait_for_lines(2)
    resume(slow)
    assert slow.finish() == 79
    (item,) = names(shared_cell, f"{path}/items")
    owner = shared_cell.pawl("get", f"{path}/items/{item}/claim").stdout
    assert int(owner) == session_of(shared_cell, other)


def test_an_item_is_set_aside_after_its_attempts(shared_cell, path):
    take = ["queue", "take", path, "--attempts", 2, "--dead", f"{path}-dead"]
    put(shared_cell, path, "fails", "kills", "good")
    for _ in range(2):
        assert shared_cell.pawl(*take, "--", "sh", "-c", "cat; false", status=1).stdout == "fails"
    for _ in range(2):
        worker = shared_cell.spawn_pawl(*take, "--lease", "1s", "--", *ECHO_AND_STAY)
        assert worker.wait_for_lines() == ["kills"]
        worker.kill()
        wait_until(lambda: "claim" not in shared_cell.pawl("tree", path).stdout)
    assert shared_cell.pawl(*take).stdout == "good"
    dead = [shared_cell.pawl("queue", "take", f"{path}-dead", "--try").stdout for _ in range(2)]
    assert dead == ["fails", "kills"]
    assert names(shared_cell, f"{path}/items") == []


def test_a_full_queue_holds_producers_back(shared_cell, path):
    put(shared_cell, path, "a")
    shared_cell.pawl("queue", "put", path, "x", "--max", 1, "--try", status=75)
    for value in "bc":
        start_in_line(shared_cell, f"{path}/producers", "put", path, value, "--max", 1)
    assert len(names(shared_cell, f"{path}/items")) == 1
    assert [shared_cell.pawl("queue", "take", path).stdout for _ in range(3)] == list("abc")


def test_a_put_honours_its_guard(shared_cell, path):
    revision = shared_cell.pawl_json("queue", "put", path, "a", "--if-revision", 0)["revision"]
    shared_cell.pawl("queue", "put", path, "b", "--if-revision", revision)
    shared_cell.pawl("queue", "put", path, "c", "--if-revision", revision, status=1)
    assert len(names(shared_cell, f"{path}/items")) == 2


def test_a_former_holder_neither_claims_nor_removes_an_item(shared_cell, path, tmp_path):
    put(shared_cell, path, "a", "b")
    holder = start_holder(shared_cell, f"{path}/boss")
    take = ["take", path, "--sequencer", holder.sequencer]
    assert shared_cell.pawl("queue", *take).stdout == "a"

    gate = tmp_path / "gate"
    os.mkfifo(gate)
    worker = shared_cell.spawn_pawl("queue", *take, "--", "sh", "-c", 'echo; cat "$0"', gate)
    worker.wait_for_lines()
    holder.send_signal(signal.SIGTERM)
    holder.finish()
    gate.write_text("")
    assert worker.finish() == 79
    assert shared_cell.pawl("queue", *take, status=1).stdout == ""
    item = shared_cell.pawl_json("queue", "take", path)
    assert (item["value"], item["attempt"]) == ("b", 2)


def test_idle_takers_line_up_and_none_watches(make_cell):
    cell = make_cell(replicas=1)
    takers = [start_in_line(cell, "/q/takers", "take", "/q") for _ in range(4)]
    assert [claim["state"] for claim in claims(cell, "/q/takers")] == ["waiting"] * 4
    assert watch_count(cell) == 0
    takers[0].send_signal(signal.SIGTERM)
    assert takers[0].finish() == -signal.SIGTERM
    assert not session_of(cell, takers[0])
    for taker, value in zip(takers[1:], "abc"):
        put(cell, "/q", value)
        assert (taker.finish(), taker.output()) == (0, value)


def test_waiting_ends_outlive_their_sessions_and_the_cell(make_cell):
    cell = make_cell(replicas=1)
    put(cell, "/full", "a")
    options = ["--lease", "1s", "--timeout", "100ms"]
    taker = start_in_line(cell, "/empty/takers", "take", "/empty", *options)
    producer = start_in_line(cell, "/full/producers", "put", "/full", "b", "--max", 1, *options)
    pause_past_lease(cell, taker, producer)
    cell.kill_all()
    resume(taker, producer)
    cell.pawl("queue", "take", "/empty", "--try", "--timeout", "300ms", status=69)
    cell.pawl("queue", "put", "/empty", "x", "--timeout", "300ms", status=69)
    cell.start_all()
    put(cell, "/empty", "c")
    assert (taker.finish(), taker.output()) == (0, "c")
    assert [cell.pawl("queue", "take", "/full").stdout for _ in range(2)] == ["a", "b"]
    assert producer.finish() == 0


@pytest.mark.parametrize("is_up", [True, False])
def test_a_deadline_or_another_thread_ends_a_wait(make_cell, is_up):
    cell = make_cell(replicas=1, start=is_up)
    waiter = cell.spawn(program("conveyor"), "give-up", stdin=subprocess.PIPE)
    outcomes = set(waiter.wait_for_lines(3))
    assert outcomes <= ({"timed_out", "not_sent"} if is_up else {"not_sent"})
    if is_up:
        wait_until(lambda: claims(cell, "/queue/takers"))
    waiter.stdin.close()
    assert (waiter.finish(), waiter.lines()[3:]) == (0, ["poisoned"] * 2)


@pytest.mark.parametrize(
    "count, bound, kills", [(600, 10, 1), pytest.param(10_000, 100, 5, marks=pytest.mark.long)]
)
def test_items_are_done_once_within_the_bound_as_workers_and_masters_die(cell, count, bound, kills):
    cell.pawl("mkdir", "/done")
    events = cell.spawn_pawl("watch", "/queue/items", "--children", "--from", 1, "--json")
    conveyor = program("conveyor")
    producers = [cell.spawn(conveyor, "put", who, count // 4, bound) for who in "abcd"]
    cell.pawl("wait", "/queue/items", "--children", bound)
    holder = cell.spawn_pawl("queue", "take", "/queue", "--lease", "1s", "--", *ECHO_AND_STAY)
    holder.wait_for_lines()
    workers = [cell.spawn(conveyor, "work") for _ in range(4)]
    holder.kill()
    for kill in range(kills):
        master = cell.master()
        cell.pawl("wait", "/done", "--children", count * (kill + 1) // (kills + 3), timeout=300)
        assert workers[0].poll() is None
        workers.pop(0).kill()
        cell.kill(master)
        workers.append(cell.spawn(conveyor, "work"))
        cell.start(master)
    assert [producer.finish(300) for producer in producers] == [0] * 4
    wait_until(lambda: not names(cell, "/queue/items"))
    assert [worker.poll() for worker in workers] == [None] * 4

    done = sorted(name.split("-")[0] for name in names(cell, "/done"))
    assert done == sorted(f"{who}{n}" for who in "abcd" for n in range(count // 4))
    wait_until(lambda: events.output().count('"deleted"') == count)
    length = longest = 0
    for event in map(json.loads, events.lines()):
        if event["path"] != "/queue/items":
            length += 1 if event["type"] == "created" else -1
            longest = max(longest, length)
    assert longest == bound
