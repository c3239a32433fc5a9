"""Many copies of `pawl lock` at once."""

import concurrent.futures
import time

import pytest

from harness import wait_until
from harness.locks import HOLD, await_grant, claims, start_holder, start_waiter


def repeat(cell, times, *command):
    script = f'for _ in $(seq {times}); do "$@" || exit; done'
    return cell.spawn("sh", "-c", script, "sh", *command)


@pytest.mark.parametrize(
    "copies, times, kills", [(10, 8, 2), pytest.param(50, 20, 8, marks=pytest.mark.long)]
)
def test_a_counter_stays_exact_while_masters_are_killed(cell, tmp_path, copies, times, kills):
    counter, tokens = tmp_path / "counter", tmp_path / "tokens"
    counter.write_text("0\n")
    tokens.touch()
    add = f"read n <{counter}; sleep 0.02; echo $((n + 1)) >{counter}; echo $PAWL_TOKEN >>{tokens}"
    adders = [
        repeat(cell, times, "pawl", "lock", "/counter", "--", "sh", "-c", add)
        for _ in range(copies)
    ]
    for kill in range(kills):
        wait_until(lambda: len(tokens.read_text().split()) > kill * copies * times / (kills + 1))
        cell.restart(cell.master())
    assert [adder.finish(timeout=300) for adder in adders] == [0] * copies
    assert int(counter.read_text()) == copies * times
    granted = [int(token) for token in tokens.read_text().split()]
    assert granted == sorted(set(granted))


def test_a_limit_of_three_admits_three_and_never_four(shared_cell, path):
    running = [start_holder(shared_cell, path, "--limit", 3) for _ in range(3)]
    waiting = [start_waiter(shared_cell, path, "--limit", 3) for _ in range(3)]
    while waiting:
        assert len(claims(shared_cell, path, "holding")) == 3
        assert [waiter.output() for waiter in waiting] == [""] * len(waiting)
        running.pop(0).terminate()
        running.append(await_grant(waiting.pop(0)))


def test_another_limit_is_refused(shared_cell, path):
    start_holder(shared_cell, path, "--limit", 3)
    assert "limit" in shared_cell.pawl("lock", path, "--limit", 4, "--", "true", status=2).stderr


def test_shared_holders_do_not_starve_an_exclusive_waiter(shared_cell, path):
    readers = [start_holder(shared_cell, path, "--shared") for _ in range(2)]
    writer = start_waiter(shared_cell, path)
    latecomer = start_waiter(shared_cell, path, "--shared")
    for reader in readers:
        reader.terminate()
    await_grant(writer)
    assert latecomer.output() == ""
    writer.terminate()
    await_grant(latecomer)


def test_paths_named_in_opposite_orders_do_not_deadlock(shared_cell, path):
    paths = [f"{path}/a", f"{path}/b", f"{path}/c"]
    orders = [paths, paths[::-1], paths[1:] + paths[:1]]
    copies = [repeat(shared_cell, 8, "pawl", "lock", *order, "--", "true") for order in orders]
    assert [copy.finish() for copy in copies] == [0, 0, 0]


def test_a_try_that_fails_on_one_path_keeps_none(shared_cell, path):
    start_holder(shared_cell, f"{path}/b")
    busy = shared_cell.pawl("lock", f"{path}/a", f"{path}/b", "--try", "--", *HOLD, status=75)
    assert f"{path}/b" in busy.stderr
    assert [claim["path"] for claim in claims(shared_cell, path)] == [f"{path}/b"]


@pytest.mark.parametrize("apart_s", [0, pytest.param(3, marks=pytest.mark.long)])
def test_five_copies_of_a_cron_line_run_a_quick_job_once(shared_cell, path, apart_s):
    line = ["lock", path, "--try", "--hold", "30s", "--", "echo", "ran"]
    first = shared_cell.spawn_pawl(*line)
    first.wait_for_lines()
    for _ in range(4):
        time.sleep(apart_s)
        assert shared_cell.pawl(*line, status=75).stdout == ""


def test_hold_ends_by_itself_with_the_commands_status(shared_cell, path):
    began = time.monotonic()
    shared_cell.pawl("lock", path, "--hold", "1s", "--", "sh", "-c", "exit 7", status=7)
    assert time.monotonic() - began >= 1
    assert claims(shared_cell, path) == []


def test_a_command_that_cannot_start_does_not_keep_its_hold(shared_cell, path):
    for program, status in (("no-such-command", 127), ("/dev/null", 126)):
        shared_cell.pawl("lock", path, "--try", "--hold", "1h", "--", program, status=status)
    assert claims(shared_cell, path) == []


@pytest.mark.parametrize("count", [40, pytest.param(10_000, marks=pytest.mark.long)])
def test_locks_on_many_paths_leave_nothing_behind(cell, count):
    def leftovers():
        sessions = cell.pawl_json("sessions")["sessions"]
        return cell.pawl("tree", "/").stdout, sessions, claims(cell, "/")

    before = leftovers()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        paths = (f"/objects/{number % 7}/{number}" for number in range(count))
        list(pool.map(lambda path: cell.pawl("lock", path, "--", "true"), paths))
    assert leftovers() == before == (before[0], [], [])
